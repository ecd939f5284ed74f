"""AdditiveModel, with its bandwidth search, beside mgcv."""

from functools import partial

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.timing import Case, RCall

NAMES = list("abcde")


def prepare(nobs, bands):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((nobs, 5)), columns=NAMES)
    data["y"] = data.eval("sin(6 * a) + b ** 2 + exp(c) + abs(d - 0.5)") + rng.normal(0, 0.5, nobs)

    def ours():
        result = smz.AdditiveModel.from_formula("y ~ " + " + ".join(NAMES), data).fit()
        return result.summary_frame() if bands else result.fittedvalues

    smooths = " + ".join(f"s({name})" for name in NAMES)
    return ours, RCall("mgcv", f"bam(y ~ {smooths}, data = d, discrete = TRUE)", data)


CASES = [
    Case(name, f"{nobs:,} rows, 5 covariates", "mgcv::bam", partial(prepare, nobs, bands), target)
    for name, nobs, bands, target in [
        ("AdditiveModel", 2_000, False, None),
        ("AdditiveModel", 100_000, False, 2.0),
        ("AdditiveModel, with bands", 100_000, True, None),
    ]
]
