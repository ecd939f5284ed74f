"""Size and power of RAV, the reweighting test and bootstrap intervals, all at 5%.

Usage: python -m benchmarks.robust_inference [runs] [part of a design's name]
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.stats.diagnostic import linear_reset

from benchmarks.serial_detection import autoregression
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.diagnostics.robust.bootstrap import bootstrap
from statsmodels_zeta.diagnostics.robust.rav import rav
from statsmodels_zeta.diagnostics.robust.reweighting import reweighting


def linear(x, errors, nobs=200, columns=1, bend=None, clusters=None):
    """Return a design whose best linear fit has slopes of 1; ``bend`` makes the model wrong."""

    def draw(rng):
        exog = np.column_stack([x(rng, nobs) for _ in range(columns)])
        y = exog.sum(axis=1) + errors(rng, exog[:, 0]) + (bend(exog) if bend else 0)
        options = {}
        if clusters:
            options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(nobs) // clusters}}
        return sm.OLS(y, sm.add_constant(exog)).fit(), options

    return draw


def glm(family, nobs=400):
    def draw(rng):
        exog = sm.add_constant(rng.normal(size=(nobs, 2)))
        mean = family.link.inverse(exog @ [-0.5, 1, 0.5])
        binary = isinstance(family, sm.families.Binomial)
        y = rng.binomial(1, mean) if binary else rng.poisson(mean)
        return sm.GLM(y, exog, family).fit(), {}

    return draw


def panel(periods, rho=0.0, units=15, **lags):
    """Return a right model whose regressor and errors each share a shock in every period."""

    def draw(rng):
        time = np.repeat(np.arange(periods), units)
        x, u = (autoregression(rng, periods, rho)[time] + normal(rng, len(time)) for _ in "xu")
        options = {"cov_type": "hac-groupsum", "cov_kwds": {"time": time, **lags}}
        return sm.OLS(x + u, sm.add_constant(x)).fit(), options

    return draw


def normal(rng, n):
    return rng.normal(size=n)


def clustered(rng, n):
    return (np.repeat(rng.normal(size=n // 8), 8) + rng.normal(size=n)) / np.sqrt(2)


def white(rng, x):
    return rng.normal(size=len(x))


def serial(rng, x):
    return autoregression(rng, len(x), 0.6)


DESIGNS = {
    "normal errors": linear(normal, white),
    "n = 60, three covariates": linear(normal, white, 60, 3),
    "skewed errors": linear(normal, lambda rng, x: rng.exponential(size=len(x)) - 1, columns=2),
    "log-normal covariate": linear(lambda rng, n: rng.lognormal(size=n), white),
    "growing variance": linear(normal, lambda rng, x: white(rng, x) * np.exp(x / 2), columns=2),
    "AR(0.6) errors, independent x": linear(normal, serial),
    "AR(0.6) errors, AR(0.8) x": linear(lambda rng, n: autoregression(rng, n, 0.8), serial),
    "AR(0.6) errors, trend": linear(lambda rng, n: np.arange(n) / n, serial),
    "40 clusters of 8": linear(clustered, lambda rng, x: clustered(rng, len(x)), 320, clusters=8),
    "20 periods of 15": panel(20),
    "20 periods of 15, AR(0.5) shocks": panel(20, 0.5),
    "20 periods of 15, AR(0.5) shocks, 2 lags": panel(20, 0.5, maxlags=2),
    "logit": glm(sm.families.Binomial()),
    "Poisson": glm(sm.families.Poisson()),
    "wrong: parabola": linear(normal, white, bend=lambda x: 0.2 * x[:, 0] ** 2),
    "wrong: interaction": linear(
        normal, white, columns=3, bend=lambda x: 0.3 * x[:, 0] * (x[:, 1] - x[:, 2]) / np.sqrt(2)
    ),
}


def rejections(design, runs, reps=199):
    """The rate at which each test rejects, and at which intervals miss the first slope."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(runs):
        fit, options = design(rng)
        record, options = read_fit(fit), options | {"reps": reps, "rng": rng}
        row = {"reweighting": reweighting(record, **options).pvalue <= 0.05}
        if record.sensitivity is None:
            low, high = bootstrap(record, **options).conf_int().iloc[1]
            row["bootstrap"] = not low <= 1 <= high
            row["RAV"] = rav(record, **options).pvalues.iloc[1] <= 0.05
            row["RESET"] = linear_reset(fit, cov_type="HC3").pvalue <= 0.05
        rows.append(row)
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    part = sys.argv[2] if len(sys.argv) > 2 else ""
    table = {name: rejections(design, runs) for name, design in DESIGNS.items() if part in name}
    print((100 * pd.DataFrame(table).T).round(1).to_string())
