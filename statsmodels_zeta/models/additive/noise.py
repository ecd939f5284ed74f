"""The covariance of an additive model's errors, summed at its nodes."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import row_blocks
from statsmodels_zeta.dependence.base import Dependence, Independent, random_signs
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.correlation import Operator, fit_correlation, pattern_of
from statsmodels_zeta.dependence.resampling.runner import batch_size
from statsmodels_zeta.smoothing.backfitting.bins import Bins
from statsmodels_zeta.smoothing.backfitting.system import Backfit

_HIGH_LEVERAGE = 0.7
_NEGLIGIBLE_CORRELATION = 0.1  # summed over a row's neighbours
_MOST_SCORES = 10_000_000
_MULTIPLIER_DRAWS = 500


def error_variances(resid: FloatArray, leverage: FloatArray) -> FloatArray:
    """Return HC2 variances. A row that is fitted almost exactly borrows the others' variance."""
    squares, leverage = resid**2, leverage.clip(0, 1)
    variances = squares / (1 - np.minimum(leverage, _HIGH_LEVERAGE))
    high = leverage > _HIGH_LEVERAGE
    variances[high] = squares[high] + leverage[high] * squares.sum() / max(np.sum(1 - leverage), 1)
    return variances


def working_covariance(
    dependence: Dependence, backfit: Backfit, resid: FloatArray
) -> tuple[Operator, float] | None:
    """Return the errors' correlation between rows and their variance, or None if it is slight.

    Both are corrected for the noise that the fit absorbed, which no sandwich can see.
    """
    bins, nobs = backfit.tables.bins, len(resid)
    ones = np.ones((1, nobs))
    pattern = pattern_of(dependence, ones, ones / np.sqrt(nobs))
    if pattern is None or not resid.any():
        return None
    signs = random_signs(np.random.default_rng(0), int(np.clip(200_000 // nobs, 2, 64)), nobs)
    means = signs.mean(axis=1, keepdims=True)
    heights = backfit.components(np.array([bins.sums(row) for row in signs - means]).T)[0]
    absorbed = (np.array([bins.evaluate(row) for row in heights.T]) + means) / np.sqrt(len(signs))
    correlation, images = fit_correlation(pattern, resid, absorbed, False, nobs)
    if abs(correlation(ones).mean()) < _NEGLIGIBLE_CORRELATION:
        return None
    share = min(0.9, np.vdot(absorbed, images) / nobs)
    return correlation, float(resid @ resid / nobs / (1 - share))


def shared_covariance(bins: Bins, correlation: Operator, variance: float) -> FloatArray:
    """Return what the correlation between different rows adds to the covariance of the sums."""
    batches = row_blocks(bins.size, batch_size(bins.nobs))
    rows = [bins.sums(row) for nodes in batches for row in correlation(bins.dense(nodes))]
    return variance * np.array(rows)


def sandwich_covariance(bins: Bins, dependence: Dependence, errors: FloatArray) -> FloatArray:
    """Return the covariance of the sums, from multiplier draws where the scores would not fit."""
    if isinstance(dependence, Independent):
        return bins.gram(errors**2)
    if bins.nobs * bins.size <= _MOST_SCORES:
        return dependence.long_run((bins.dense(slice(0, bins.size)) * errors).T)
    if isinstance(dependence, Clustered) and dependence.second is not None:
        ways = (Clustered(codes=codes) for codes in dependence.ways)
        return np.sum([sandwich_covariance(bins, way, errors) for way in ways], axis=0)
    rng = np.random.default_rng(0)
    multipliers = (dependence.multipliers(rng, 1)[0] for _ in range(_MULTIPLIER_DRAWS))
    draws = np.array([bins.sums((row - row.mean()) * errors) for row in multipliers])
    return draws.T @ draws / _MULTIPLIER_DRAWS
