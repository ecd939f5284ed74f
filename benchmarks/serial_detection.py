"""How often serial dependence is found, in rows that have it and in rows that only seem to."""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from statsmodels_zeta.dependence.autocorrelation import detect_serial


def autoregression(rng, nobs, rho):
    """A stationary AR(1) series of unit variance."""
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=nobs + 200))[200:]


def garch(rng, nobs):
    values, variance = rng.normal(size=nobs), 1.0
    for t in range(nobs):
        values[t] *= np.sqrt(variance)
        variance = 0.05 + 0.15 * values[t] ** 2 + 0.8 * variance
    return values


def _fitted(y, *covariates):
    design = np.column_stack([np.ones(len(y)), *covariates])
    return y, y - design @ np.linalg.lstsq(design, y, rcond=None)[0], list(covariates)


def independent(order, covariate="uniform", errors="normal", misfit=2.0):
    def draw(rng, n):
        x = {
            "uniform": rng.random(n),
            "skewed": rng.lognormal(size=n) / 4,
            "five values": rng.integers(5, size=n) / 4,
        }[covariate]
        z, group = rng.normal(size=n), rng.integers(4, size=n)
        noise = {
            "normal": rng.normal(size=n),
            "growing": rng.normal(size=n) * (0.1 + 3 * x),
            "skewed": rng.lognormal(size=n),
            "t(3)": rng.standard_t(3, size=n),
        }[errors]
        y = 3 * x + z + misfit * np.sin(7 * x) + noise
        y, resid, covariates = _fitted(y, x, z, group)
        keys = {
            "none": np.arange(n),
            "x": x,
            "y": y,
            "residual": resid,
            "fitted": y - resid,
            "group, x": group * 1e3 + x,
            "group, y": group * 1e3 + y,
        }
        rows = np.argsort(keys[order], kind="stable")
        return y[rows], resid[rows], [values[rows] for values in covariates]

    return draw


def zeros_last(rng, n):
    x = rng.normal(size=n)
    y = np.maximum(x / 2 + rng.normal(size=n), 0)
    rows = np.argsort(y == 0, kind="stable")
    return _fitted(y[rows], x[rows])


def series(covariate, errors):
    def draw(rng, n):
        x = np.arange(n) / n if covariate == "trend" else autoregression(rng, n, covariate)
        noise = garch(rng, n) if errors == "GARCH" else autoregression(rng, n, errors)
        return _fitted(x + noise, x)

    return draw


def rising_series(rng, n):
    prices = np.cumsum(np.exp(0.5 * autoregression(rng, n, 0.8)))
    return _fitted(prices, prices + 5 * autoregression(rng, n, 0.9))


INDEPENDENT = {
    "unsorted": independent("none"),
    "unsorted, skewed errors": independent("none", errors="skewed"),
    "sorted by x": independent("x"),
    "sorted by x, ζ² near 1": independent("x", misfit=30),
    "sorted by x, growing variance": independent("x", errors="growing"),
    "sorted by x, skewed errors": independent("x", errors="skewed"),
    "sorted by skewed x, t(3) errors": independent("x", "skewed", "t(3)"),
    "sorted by x with five values": independent("x", "five values", "growing"),
    "sorted by y": independent("y"),
    "sorted by residual": independent("residual"),
    "sorted by fitted value": independent("fitted"),
    "sorted by group, then x": independent("group, x", misfit=1),
    "sorted by group, then y": independent("group, y"),
    "zero responses last": zeros_last,
}
DEPENDENT = {
    "AR(0.3), independent x": series(0, 0.3),
    "AR(0.3), trend": series("trend", 0.3),
    "AR(0.6), trend": series("trend", 0.6),
    "AR(0.8), AR(0.95) x": series(0.95, 0.8),
    "AR(-0.5), trend": series("trend", -0.5),
    "a response that always rises": rising_series,
    "GARCH, independent x": series(0, "GARCH"),
    "GARCH, trend": series("trend", "GARCH"),
}


def rates(design, nobs, runs):
    """The shares of runs in which levels, and only squares, are found correlated."""
    rng = np.random.default_rng(nobs)
    return np.mean([detect_serial(*design(rng, nobs))[:2] for _ in range(runs)], axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    table = {
        name: np.concatenate([rates(design, nobs, runs) for nobs in (50, 200, 1000)])
        for name, design in (INDEPENDENT | DEPENDENT).items()
    }
    columns = pd.MultiIndex.from_product([(50, 200, 1000), ("levels", "squares")])
    print((100 * pd.DataFrame(table, index=columns).T).round(1).to_string())
