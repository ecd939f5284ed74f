"""Coverage of LocalPolynomial's 95% bands, and the accuracy of its binned sums.

python -m benchmarks.local_polynomial [runs]
"""

import sys

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.specification_tests import COVARIATES, ERRORS
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.smoothing.local.bandwidth import select_bandwidth
from statsmodels_zeta.smoothing.local.paths import EXACT, FINE
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother

DESIGNS = [
    ("uniform", "normal", 100, 1),
    ("uniform", "normal", 500, 1),
    ("uniform", "normal", 500, 0),
    ("uniform", "unequal t(5)", 500, 1),
    ("log-normal", "skewed", 500, 1),
    ("2 normal", "normal", 500, 1),
    ("AR(0.9)", "AR(0.6)", 500, 1),
    ("trend", "AR(0.6)", 500, 1),
]
SHAPES = {
    "log-normal": lambda rng, size: rng.lognormal(size=size),
    "clustered": lambda rng, size: (
        rng.normal(size=size) / 2 + 5 * rng.integers(3, size=(size[0], 1))
    ),
    "uniform": lambda rng, size: rng.uniform(0, 4, size),
}


def coverage(covariate, error, n, degree, runs):
    """Return the mean and the least coverage at nine deciles, for the curve and for its slope."""
    at = np.quantile(COVARIATES[covariate](np.random.default_rng(0), 10**5), np.r_[1:10] / 10, 0)
    truth = {"mean": np.sin(2 * at).sum(axis=1), "slope[x1]": 2 * np.cos(2 * at[:, 0])}
    hits = np.zeros((2, len(at)))
    for run in range(runs):
        rng = np.random.default_rng([run, 2])
        x = COVARIATES[covariate](rng, n)
        y = np.sin(2 * x).sum(axis=1) + ERRORS[error](rng, x) / 2
        frame = pd.DataFrame(x, columns=["x1", "x2"][: x.shape[1]])
        bands = smz.LocalPolynomial(y, frame, degree).fit().get_prediction(at).summary_frame()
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


if __name__ == "__main__":
    runs = int((sys.argv[1:] or [100])[0])
    rates = {design: coverage(*design, runs) for design in DESIGNS}
    print(pd.DataFrame(rates, ["curve", "least", "slope", "least"]).T.round(1).to_string())
    errors = {(s, d): [binning_error(s, d, k) for k in (0, 1)] for s in SHAPES for d in (2, 3)}
    print(pd.DataFrame(errors, ["noise", "signal"]).T.round(3).to_string())
