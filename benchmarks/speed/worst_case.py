"""The default analysis over mean functions and covariate laws: the median and the worst ratio."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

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


def beside(peer, *design):
    x, y = simulate(*design)
    return analysis(x, y), peer(x, y)


CASES = [
    Case("ZetaTest", f"n = {n:,}, d = {d}", name, variants, target)
    for name, peer, n, dimensions, target in [
        ("mgcv::bam", bam, 100_000, (1, 2), 3),
        ("mgcv::bam", bam, 1_000_000, (1, 2), 5),
        ("OLS from a formula", least_squares, 1_000_000, (3, 10), 1 / 8),
    ]
    for d in dimensions
    for variants in [
        {", ".join(each): partial(beside, peer, n, d, *each) for each in product(MEANS, LAWS)}
    ]
]
