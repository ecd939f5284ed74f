"""Large samples, over mean functions and covariate laws."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks import designs
from benchmarks.peers import bam
from benchmarks.speed.inadequacy import analysis, least_squares
from benchmarks.timing import Case

# Each is a function of two standardised covariates, which are the same one if d = 1.
MEANS = {
    "none": lambda a, b: 0 * a,
    "weak": lambda a, b: 0.15 * np.cos(a + b),
    "wave": lambda a, b: np.sin(2 * a) + 0.3 * a * np.tanh(b),
    "strong": lambda a, b: 3 * np.tanh(2 * (a + b)),
    "rough": lambda a, b: (a > 0.3) + np.sin(9 * b),
}
LAWS = ("uniform", "normal", "lognormal")


def simulate(n, d, mean, law):
    rng = np.random.default_rng(1)
    x = getattr(designs, law)(rng, n, d)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    y = z.sum(axis=1) + MEANS[mean](z[:, 0], z[:, min(1, d - 1)]) + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x"), pd.Series(y, name="y")


def over_designs(prepare, n, d):
    return {", ".join(each): partial(prepare, n, d, *each) for each in product(MEANS, LAWS)}


def beside(ours, peer, *design):
    x, y = simulate(*design)
    return ours(x, y), peer(x, y)


def panel(n, *design):
    """An unbalanced panel of ten years, clustered by firm, beside its own fit."""
    from pyfixest import feols

    (x, y), rng = simulate(n, *design), np.random.default_rng(2)
    firm, year = np.divmod(np.arange(n), 10)
    data = x.assign(y=y + rng.normal(size=n)[firm], firm=firm, year=year)[rng.random(n) < 0.97]
    refit = partial(feols, "y ~ x0 + x1 | firm + year", data, vcov={"CRV1": "firm"})
    fit = refit()
    return lambda: smz.ZetaTest(fit).fit(), refit


_BAM, _OLS = partial(beside, analysis, bam), partial(beside, analysis, least_squares)
_ONESTEP = partial(beside, partial(analysis, method="onestep"), bam)
CASES = [
    Case(name, f"n = {n:,}, d = {d}", peer, over_designs(prepare, n, d), target)
    for name, peer, prepare, n, dimensions, target in [
        ("ZetaTest", "mgcv::bam", _BAM, 100_000, (1, 2), 3),
        ("ZetaTest", "mgcv::bam", _BAM, 1_000_000, (1, 2), 5),
        ("ZetaTest", "OLS from a formula", _OLS, 1_000_000, (3, 10), 1 / 8),
        ("ZetaTest, 100,000 effects", "feols", panel, 1_000_000, (2,), 1 / 3),
        ("onestep", "mgcv::bam", _ONESTEP, 100_000, (2,), 1),
    ]
    for d in dimensions
]
