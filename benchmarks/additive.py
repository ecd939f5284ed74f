"""Accuracy of AdditiveModel, and the coverage of its 95% bands, by simulation.

python -m benchmarks.additive [runs] [text that a design's name contains]
"""

import sys

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

import statsmodels_zeta as smz

CURVES = [
    (lambda x: np.sin(2 * np.pi * x), lambda x: 2 * np.pi * np.cos(2 * np.pi * x)),
    (lambda x: 3 * (x - 0.5) ** 2, lambda x: 6 * (x - 0.5)),
    (lambda x: x, np.ones_like),
]
SKEWED_CURVES = [
    (np.log, lambda x: 1 / x),
    (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    (lambda x: 0.2 * x, lambda x: 0.2 + 0 * x),
]


def normals(rng, nobs, rho):
    return np.sqrt(rho) * rng.normal(size=(nobs, 1)) + np.sqrt(1 - rho) * rng.normal(size=(nobs, 3))


def autoregression(rng, nobs, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=nobs + 200))[200:]


def plain(rng, nobs=500, rho=0.3):
    return ndtr(normals(rng, nobs, rho)), rng.normal(size=nobs), CURVES, {}


def changing_variance(rng):
    x = ndtr(normals(rng, 500, 0.3))
    return x, (0.2 + 1.4 * x[:, 0]) * rng.standard_t(5, 500) / 1.3, CURVES, {}


def skewed(rng):
    return np.exp(normals(rng, 500, 0.5)), rng.normal(size=500), SKEWED_CURVES, {}


def trend(rng, phi):
    x = ndtr(normals(rng, 600, 0.3))
    x[:, 0], x[:, 1] = np.linspace(0, 1, 600), ndtr(autoregression(rng, 600, 0.9))
    return x, autoregression(rng, 600, phi), CURVES, {}


def clusters(rng):
    groups = np.repeat(np.arange(75), 8)
    x = ndtr(normals(rng, 600, 0.3))
    x[:, 0] = rng.random(75)[groups]
    errors = (rng.normal(size=75)[groups] + rng.normal(size=600)) / np.sqrt(2)
    return x, errors, CURVES, {"cov_type": "cluster", "cov_kwds": {"groups": groups}}


def panel(rng, declared):
    """60 units of 10 periods, with effects of their own and AR(0.6) errors."""
    units, periods = np.divmod(np.arange(600), 10)
    x = ndtr(normals(rng, 600, 0.3))
    x[:, 0] = ndtr((rng.normal(size=60)[units] + autoregression(rng, 600, 0.8)) / np.sqrt(2))
    within = np.concatenate([autoregression(rng, 10, 0.6) for _ in range(60)])
    errors = (rng.normal(size=60)[units] + within) / np.sqrt(2)
    options = {"cov_type": "hac-panel", "cov_kwds": {"groups": units, "time": periods}}
    return x, errors, CURVES, options if declared else {}


def discrete(rng, draw, centre, size):
    x = ndtr(normals(rng, 600, 0.3))
    curves = [
        (lambda x, f=f: size * f(x) + centre / 3, lambda x, g=g: size * g(x)) for f, g in CURVES
    ]
    mean = sum(curve(column) for (curve, _), column in zip(curves, x.T, strict=True))
    return x, (draw(mean) - mean) / 0.5, curves, {}


def weighted(rng):
    x, weights = ndtr(normals(rng, 500, 0.3)), rng.lognormal(size=500)
    return x, rng.normal(size=500) / np.sqrt(weights), CURVES, {"weights": weights}


DESIGNS = {
    "n = 200": lambda rng: plain(rng, 200),
    "n = 500": plain,
    "n = 5,000": lambda rng: plain(rng, 5000),
    "correlation 0.9": lambda rng: plain(rng, rho=0.9),
    "changing variance, t(5)": changing_variance,
    "log-normal covariates": skewed,
    "trend, AR(0.6) errors": lambda rng: trend(rng, 0.6),
    "trend, AR(0.8) errors": lambda rng: trend(rng, 0.8),
    "75 clusters of 8": clusters,
    "panel, hac-panel": lambda rng: panel(rng, True),
    "panel, undeclared": lambda rng: panel(rng, False),
    "binary response": lambda rng: discrete(rng, lambda p: rng.binomial(1, p), 0.3, 0.24),
    "Poisson response": lambda rng: discrete(rng, rng.poisson, 1.1, 1.0),
    "log-normal weights": weighted,
}


def one_run(design, rng):
    x, errors, curves, options = design(rng)
    truth = np.column_stack([curve(c) for (curve, _), c in zip(curves, x.T, strict=True)])
    slopes = np.column_stack([slope(c) for (_, slope), c in zip(curves, x.T, strict=True)])
    weights = options.pop("weights", None)
    result = smz.AdditiveModel(truth.sum(axis=1) + 0.5 * errors, x, weights=weights).fit(**options)
    centred = truth - np.average(truth, axis=0, weights=weights)
    low, high = np.quantile(x, [0.1, 0.9], axis=0)
    interior = (x > low) & (x < high)
    figures = [np.mean((result.fittedvalues - truth.sum(axis=1)) ** 2), result.edf.sum()]
    for kind, target in [("components", centred), ("slopes", slopes)]:
        bands = result.bands(kind)
        lower, upper = (
            bands.xs(end, axis=1, level=1).to_numpy() for end in ("ci_lower", "ci_upper")
        )
        figures.extend(((lower <= target) & (target <= upper)).mean(axis=0, where=interior))
    return figures


def main(runs="200", only=""):
    print(f"{'design':26} RMSE    edf  coverage of components, and of slopes")
    for name, design in DESIGNS.items():
        if only in name:
            streams = (np.random.default_rng([run, 31]) for run in range(int(runs)))
            mse, edf, *coverage = np.mean([one_run(design, rng) for rng in streams], axis=0)
            print(f"{name:26} {np.sqrt(mse):.3f} {edf:5.1f}  {np.round(coverage, 3)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
