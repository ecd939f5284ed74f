"""An independent search for each self-starting curve: a dense grid, then SciPy from its dips."""

from itertools import product

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.optimize import leastsq
from scipy.special import expit

# Response, covariate and group of R's classic data sets.
DATA_SETS = {
    "DNase": ("density", "conc", "Run"),
    "Puromycin": ("rate", "conc", "state"),
    "Loblolly": ("height", "age", "Seed"),
    "Orange": ("circumference", "age", "Tree"),
    "ChickWeight": ("weight", "Time", "Chick"),
    "Indometh": ("conc", "time", "Subject"),
    "Theoph": ("conc", "Time", "Subject"),
}

LOGS, PLACES = np.linspace(-4, 6, 40), np.linspace(-1, 2, 40)
RATES = np.sinh(np.linspace(-5, 5, 40))


def _hill(u, log_place, slope):
    return expit(slope * (log_place - np.log(u)))


# On u = x / max(x): the columns that enter linearly, and a grid for each other parameter.
FORMS = {
    "asymptotic": (lambda u, r: [1, np.exp(-np.exp(r) * u)], [LOGS]),
    "biexponential": (lambda u, *r: [np.exp(-np.exp(k) * u) for k in r], [LOGS, LOGS + 0.1]),
    "exponential": (lambda u, b: [np.exp(b * u)], [RATES]),
    "power": (lambda u, b: [u**b], [RATES / 4]),
    "gompertz": (lambda u, b, r: [np.exp(-b * np.exp(r * u))], [np.sinh(RATES / 8), RATES / 2]),
    "michaelis_menten": (lambda u, k: [u / (k + u)], [np.r_[np.exp(LOGS - 2), -1 - np.exp(LOGS)]]),
    "logistic": (lambda u, m, r: [expit(r * (u - m))], [PLACES, RATES]),
    "logistic4": (lambda u, m, r: [1, expit(np.exp(r) * (u - m))], [PLACES, LOGS]),
    "log_logistic": (lambda u, m, r: [1, _hill(u, m, np.exp(r))], [-LOGS, LOGS / 2]),
    "weibull": (lambda u, m, r: [1, np.exp(-((u / np.exp(m)) ** np.exp(r)))], [-LOGS, LOGS / 2]),
}


def least_ssr(curve, x, y, starts=6):
    """Return the least sum of squares that was found."""
    columns, grids = FORMS[curve]
    u, y = np.asarray(x, float) / np.max(x), np.asarray(y, float)

    def residuals(points):
        design = np.stack(np.broadcast_arrays(*columns(u, *points.T[..., None])), axis=-1)
        design = np.nan_to_num(design / np.abs(design).max(axis=-2, keepdims=True), posinf=0)
        # Columns that differ only by rounding would fit the noise.
        left, values, _ = np.linalg.svd(design, full_matrices=False)
        left *= values[..., None, :] > 1e-7 * values[..., None, :1]
        return y - (left @ (y @ left)[..., None])[..., 0]

    with np.errstate(all="ignore"):
        points = np.array(list(product(*grids)))
        ssr = (residuals(points) ** 2).sum(axis=1)
        dips = ssr == minimum_filter(ssr.reshape([len(grid) for grid in grids]), 3).ravel()
        chosen = points[dips][np.unique(ssr[dips].astype("f4"), return_index=True)[1][:starts]]
        ends = [leastsq(residuals, p, ftol=1e-11, maxfev=150, full_output=True)[0] for p in chosen]
        return min(np.sum(residuals(end) ** 2) for end in ends)
