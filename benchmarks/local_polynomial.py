"""Coverage of LocalPolynomial's 95% bands, and the accuracy of its binned sums.

python -m benchmarks.local_polynomial [runs] [text that a design's name contains]
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import statsmodels_zeta as smz
from benchmarks.additive import autoregression
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.smoothing.local.bandwidth import select_bandwidth
from statsmodels_zeta.smoothing.local.paths import EXACT, FINE
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother

UNITS, PERIODS = np.divmod(np.arange(500), 10)
COVARIATES = {
    "uniform": lambda rng, n: rng.uniform(-1.7, 1.7, size=(n, 1)),
    "log-normal": lambda rng, n: rng.lognormal(size=(n, 1)),
    "2 normal": lambda rng, n: rng.normal(size=(n, 2)),
    "AR(0.9)": lambda rng, n: autoregression(rng, n, 0.9)[:, None],
    "trend": lambda rng, n: np.linspace(-1.7, 1.7, n)[:, None],
    "panel": lambda rng, n: panel_series(rng, n, 0.8)[:, None],
}
# Each takes the covariates and the curve, and returns a response whose mean is that curve.
RESPONSES = {
    "normal": lambda rng, x, m: m + rng.normal(size=len(m)) / 2,
    "skewed": lambda rng, x, m: m + (rng.exponential(size=len(m)) - 1) / 2,
    "unequal t(5)": lambda rng, x, m: m + (0.2 + abs(x[:, 0])) * rng.standard_t(5, len(m)) / 2,
    "AR(0.6)": lambda rng, x, m: m + autoregression(rng, len(m), 0.6) / 2,
    "AR(0.8)": lambda rng, x, m: m + autoregression(rng, len(m), 0.8) / 2,
    "panel": lambda rng, x, m: m + panel_series(rng, len(m), 0.6) / 2,
    "binary": lambda rng, x, m: (rng.binomial(1, 0.5 + 0.4 * m) - 0.5) / 0.4,
    "Poisson": lambda rng, x, m: rng.poisson(1.3 + m) - 1.3,
}
OPTIONS = {
    "auto": None,
    "cluster": {"groups": UNITS},
    "hac-panel": {"groups": UNITS, "time": PERIODS},
}
DESIGNS = [
    ("uniform", "normal", 100, 1, "auto"),
    ("uniform", "normal", 500, 1, "auto"),
    ("uniform", "normal", 500, 0, "auto"),
    ("uniform", "unequal t(5)", 500, 1, "auto"),
    ("log-normal", "skewed", 500, 1, "auto"),
    ("2 normal", "normal", 500, 1, "auto"),
    ("uniform", "binary", 500, 1, "auto"),
    ("uniform", "Poisson", 500, 1, "auto"),
    ("AR(0.9)", "AR(0.6)", 500, 1, "auto"),
    ("trend", "AR(0.6)", 500, 1, "auto"),
    ("trend", "AR(0.8)", 500, 1, "auto"),
    *(("panel", "panel", 500, 1, cov_type) for cov_type in OPTIONS),
]
SHAPES = {
    "log-normal": lambda rng, size: rng.lognormal(size=size),
    "clustered": lambda rng, size: (
        rng.normal(size=size) / 2 + 5 * rng.integers(3, size=(size[0], 1))
    ),
    "uniform": lambda rng, size: rng.uniform(0, 4, size),
}


def panel_series(rng, n, phi):
    """Units of 10 periods: half of the variance is the unit's, and half an autoregression's."""
    shocks = rng.normal(size=(n // 10, 10))
    shocks[:, 1:] *= np.sqrt(1 - phi**2)
    return (rng.normal(size=(n // 10, 1)) + lfilter([1], [1, -phi], shocks)).ravel() / np.sqrt(2)


def coverage(covariate, response, n, degree, cov_type, runs):
    """Return the mean and the least coverage at nine deciles, for the curve and for its slope."""
    at = np.quantile(COVARIATES[covariate](np.random.default_rng(0), 10**5), np.r_[1:10] / 10, 0)
    truth = {"mean": np.sin(2 * at).sum(axis=1), "slope[x1]": 2 * np.cos(2 * at[:, 0])}
    hits = np.zeros((2, len(at)))
    for run in range(runs):
        rng = np.random.default_rng([run, 31])
        x = COVARIATES[covariate](rng, n)
        y = RESPONSES[response](rng, x, np.sin(2 * x).sum(axis=1))
        frame = pd.DataFrame(x, columns=["x1", "x2"][: x.shape[1]])
        fit = smz.LocalPolynomial(y, frame, degree).fit(
            cov_type=cov_type, cov_kwds=OPTIONS[cov_type]
        )
        bands = fit.get_prediction(at).summary_frame()
        for row, (name, true) in zip(hits, truth.items(), strict=True):
            row += (bands[f"{name}_ci_lower"] <= true) & (true <= bands[f"{name}_ci_upper"])
    return 100 / runs * np.column_stack([hits.mean(axis=1), hits.min(axis=1)]).ravel()


def binning_error(shape, dimension, signal, n=60_000):
    """Return the change in 1 − Σ(e − Δ̂)²/Σe² from binning, in its standard errors."""
    rng = np.random.default_rng(0)
    x = SHAPES[shape](rng, (n, dimension))
    curve, noise = np.sin(2 * x).sum(axis=1), rng.normal(size=n)
    smoother = LocalSmoother([Covariate(f"x{k}", column) for k, column in enumerate(x.T)])
    bandwidth, e = select_bandwidth(smoother, curve + noise).bandwidth, signal * curve + noise
    exact, binned = (
        (e - smoother.fit(e, bandwidth, accuracy=accuracy).fitted) ** 2 / np.mean(e**2)
        for accuracy in (EXACT, FINE)
    )
    error = np.std(exact - exact.mean() * e**2 / np.mean(e**2)) / np.sqrt(n)
    return (exact.mean() - binned.mean()) / error


def main(runs="100", only=""):
    rates = {design: coverage(*design, int(runs)) for design in DESIGNS if only in str(design)}
    print(pd.DataFrame(rates, ["curve", "least", "slope", "least"]).T.round(1).to_string())
    if not only:
        errors = {(s, d): [binning_error(s, d, k) for k in (0, 1)] for s in SHAPES for d in (2, 3)}
        print(pd.DataFrame(errors, ["noise", "signal"]).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
