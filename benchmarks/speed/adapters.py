"""Reading a fit, beside making it."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import curve_fit

from benchmarks.timing import Case
from statsmodels_zeta import from_curve_fit, from_predictions
from statsmodels_zeta.adapters.fits.reading import read_fit


def _data(rows, width):
    rng = np.random.default_rng(0)
    names = [f"x{number}" for number in range(width)]
    data = pd.DataFrame(dict(zip(names, rng.uniform(1, 2, (width, rows)), strict=True)))
    data["y"] = data.sum(axis=1) + rng.normal(size=rows)
    return data, names


def _formula(rows, width, extra=""):
    data, names = _data(rows, width)
    data["square"], data["group"] = data.x0**2, np.arange(rows) % 5
    formula = f"y ~ {' + '.join(names)}{extra}"
    return partial(read_fit, smf.ols(formula, data).fit()), lambda: smf.ols(formula, data).fit()


def _predictions(rows):
    data, names = _data(rows, 2)
    exog = sm.add_constant(data[names])
    fitted = sm.OLS(data.y, exog).fit().fittedvalues
    ours = partial(from_predictions, data.y, fitted, data[names], jacobian=exog)
    return ours, lambda: sm.OLS(data.y, exog).fit()


def _growth(x, level, rate):
    return level * np.exp(rate * x)


def _curve(rows):
    data, _ = _data(rows, 1)
    peer = partial(curve_fit, _growth, data.x0.to_numpy(), data.y.to_numpy())
    return partial(from_curve_fit, _growth, data.x0, data.y, peer()[0]), peer


CASES = [
    *(
        Case("read_fit", f"{rows:,} × {width}", "OLS fit", partial(_formula, rows, width), 2)
        for rows, width in [(200, 2), (200, 30), (100_000, 2), (100_000, 30), (1_000_000, 2)]
    ),
    *(
        case
        for rows in (200, 1_000_000)
        for case in (
            Case(
                "read_fit, with a square and a factor",
                f"{rows:,} × 4",
                "OLS fit",
                partial(_formula, rows, 2, " + square + C(group)"),
                2,
            ),
            Case("from_predictions", f"{rows:,} × 2", "OLS fit", partial(_predictions, rows)),
            Case("from_curve_fit", f"{rows:,} × 1", "curve_fit", partial(_curve, rows)),
        )
    ),
]
