"""The local Gaussian methods, beside kernel densities and a test of independence."""

from functools import partial

import numpy as np
from scipy.stats import gaussian_kde
from statsmodels.tsa.stattools import bds

import statsmodels_zeta as smz
from benchmarks.timing import Case


def parabola(nobs):
    x, noise = np.random.default_rng(0).normal(size=(2, nobs))
    return x, x**2 + noise


def correlation_map(nobs):
    x, y = parabola(nobs)
    ours = partial(smz.local_gaussian, x, y, gridsize=50)
    points = ours().points.T
    return ours, lambda: gaussian_kde([x, y])(points)


def density(nobs):
    y = parabola(nobs)[1]
    points = np.linspace(-4, 10, 512)
    return lambda: smz.LocalLikelihoodDensity(y).fit(points), lambda: gaussian_kde(y)(points)


def serial_test(nobs):
    x = parabola(nobs)[0]
    return partial(smz.local_autocorrelation, x), partial(bds, x, 6)


def cross_test(nobs):
    x, y = parabola(nobs)
    return partial(smz.local_crosscorrelation, x, y, 2), partial(bds, x, 6)


CASES = [
    Case(name, f"{nobs:,} rows", peer, partial(prepare, nobs))
    for name, peer, prepare, sizes in [
        ("local_gaussian, 50 x 50", "gaussian_kde, no search", correlation_map, (500, 100_000)),
        ("LocalLikelihoodDensity", "gaussian_kde, no search", density, (500, 100_000)),
        ("local_autocorrelation, 999 draws", "bds, asymptotic", serial_test, (500, 5_000)),
        ("local_crosscorrelation, 999 draws", "bds, asymptotic", cross_test, (500, 5_000)),
    ]
    for nobs in sizes
]
