"""Nonlinear least squares from a formula, a function and a self-starting curve, beside lmfit."""

from functools import partial

import lmfit
import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.timing import Case

EXPRESSION, START = "exp(-b1*x)/(b2+b3*x)", {"b1": 0.1, "b2": 0.01, "b3": 0.02}


def response(x, b1, b2, b3):
    return np.exp(-b1 * x) / (b2 + b3 * x)


def prepare(way, n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 6, n)
    y = response(x, 0.19, 0.006, 0.01) + rng.normal(0, 3, n)
    data, from_formula = pd.DataFrame({"x": x, "y": y}), smz.NonlinearModel.from_formula
    return {
        "formula": (
            lambda: from_formula(f"y ~ {EXPRESSION}", data, START).fit(),
            lambda: lmfit.models.ExpressionModel(EXPRESSION).fit(y, x=x, **START),
        ),
        "function": (
            lambda: smz.NonlinearModel(y, x, response, START).fit(),
            lambda: lmfit.Model(response).fit(y, x=x, **START),
        ),
        # lmfit has no search and no such curve, so it is handed a rough start.
        "names alone": (
            lambda: from_formula(f"y ~ {EXPRESSION}", data, list(START)).fit(),
            lambda: lmfit.models.ExpressionModel(EXPRESSION).fit(y, x=x, **START),
        ),
        "gompertz(x)": (
            lambda: from_formula("y ~ gompertz(x)", data).fit(),
            lambda: lmfit.models.ExpressionModel("a*exp(-b*c**x)").fit(y, x=x, a=5, b=-3, c=0.5),
        ),
    }[way]


CASES = [
    Case(
        f"NonlinearModel, {way}",
        f"n = {n:,}",
        "lmfit",
        partial(prepare, way, n),
        1 if way == "formula" or (way == "function" and n <= 200) else None,
    )
    for way in ("formula", "function", "names alone", "gompertz(x)")
    for n in (20, 200, 200_000)
]
