"""A demonstration on Engel's household budgets: ``python -m statsmodels_zeta``."""

import numpy as np
import statsmodels.formula.api as smf
from statsmodels.datasets import engel

from statsmodels_zeta.inadequacy.comparison import compare
from statsmodels_zeta.inadequacy.model import ZetaTest


def main() -> None:
    """Check one model of food expenditure, and then compare it with a better one."""
    data = engel.load_pandas().data
    data = data.assign(log_food=np.log(data.foodexp), log_income=np.log(data.income))
    fit = smf.ols("log_food ~ income", data).fit()
    print("Is log food expenditure linear in income?\n")
    print(ZetaTest(fit).fit().summary())
    print("\nWould log income do better?\n")
    print(compare({"income": fit, "log income": "log_food ~ log_income"}, data).summary())


if __name__ == "__main__":
    main()
