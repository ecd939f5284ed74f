"""A demonstration on the 1996 American National Election Study: ``python -m statsmodels_zeta``."""

import statsmodels.formula.api as smf
from statsmodels.datasets import anes96

from statsmodels_zeta.inadequacy.model import ZetaTest


def main() -> None:
    """Diagnose a model of household income, repair it, and validate the repair."""
    fit = smf.ols("income ~ age + educ + TVnews", anes96.load_pandas().data).fit()
    res = ZetaTest(fit).fit()
    for question, answer in (
        ("Is a household's income bracket linear in age, education and news watching?", res),
        ("Does the misfit move the coefficients?", res.effects()),
        ("What would repair the model?", res.suggest()),
    ):
        print(f"\n{question}\n\n{answer.summary()}")


if __name__ == "__main__":
    main()
