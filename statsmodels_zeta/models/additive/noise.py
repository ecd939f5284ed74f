"""The covariance of an additive model's weighted errors, summed at its nodes."""

from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import row_blocks, thread_map
from statsmodels_zeta.core.leverage import estimated_errors
from statsmodels_zeta.dependence.base import Dependence, Operator, random_signs
from statsmodels_zeta.dependence.correlation import fit_correlation
from statsmodels_zeta.dependence.resampling.runner import batch_size
from statsmodels_zeta.smoothing.backfitting.basis import HatBasis
from statsmodels_zeta.smoothing.backfitting.system import Backfit

_NEGLIGIBLE_CORRELATION = 0.1  # summed over a row's neighbours
_MOST_SCORES = 10_000_000
_MULTIPLIER_DRAWS = 500


def weighted_errors(basis: HatBasis, resid: FloatArray, leverage: FloatArray) -> FloatArray:
    """Return each row's weight times its HC2 error, given the terms' ``leverage`` at the nodes."""
    roots = np.sqrt(basis.weights)
    own = basis.weights * (basis.evaluate(leverage) + 1 / basis.nobs)
    return roots * estimated_errors(roots * resid, own)


class WorkingCovariance(NamedTuple):
    """The correlation between different rows' errors, and the variance at a weight of 1."""

    correlation: Operator
    variance: float

    def at_nodes(self, basis: HatBasis) -> FloatArray:
        """Return what that correlation adds to the covariance of the sums."""
        roots = np.sqrt(basis.weights)

        def sums(nodes: slice) -> FloatArray:
            return basis.sums(roots * self.correlation(roots * basis.columns(nodes)))

        rows = thread_map(sums, row_blocks(basis.size, batch_size(basis.nobs)), basis.nobs)
        return self.variance * np.vstack(rows)


def working_covariance(
    dependence: Dependence, backfit: Backfit, resid: FloatArray
) -> WorkingCovariance | None:
    """Fit a working covariance to a fit's residuals, or return None if its correlation is slight.

    It is corrected for the noise that the fit absorbed, which no sandwich can see.
    """
    basis, nobs = backfit.basis, len(resid)
    ones, roots = np.ones((1, nobs)), np.sqrt(basis.weights)
    pattern = dependence.pattern(ones, ones / np.sqrt(nobs))
    if pattern is None or not resid.any():
        return None
    signs = random_signs(np.random.default_rng(0), int(np.clip(200_000 // nobs, 2, 64)), nobs)
    means = np.mean(roots * signs, axis=1, keepdims=True)
    heights = backfit.components(basis.sums(roots * signs - basis.weights * means).T)[0]
    absorbed = roots * (basis.evaluate(heights.T) + means) / np.sqrt(len(signs))
    correlation, images = fit_correlation(pattern, roots * resid, absorbed, False, nobs)
    if abs(correlation(ones).mean()) < _NEGLIGIBLE_CORRELATION:
        return None
    share = min(0.9, np.vdot(absorbed, images) / nobs)
    return WorkingCovariance(correlation, float(basis.weights @ resid**2 / nobs / (1 - share)))


def sandwich_covariance(basis: HatBasis, dependence: Dependence, errors: FloatArray) -> FloatArray:
    """Return the covariance of the sums, from multiplier draws where the scores would not fit."""
    if dependence.is_independent:
        return basis.gram(errors**2)
    if basis.nobs * basis.size <= _MOST_SCORES:
        return dependence.long_run((basis.columns(slice(0, basis.size)) * errors).T)
    rng = np.random.default_rng(0)
    multipliers = (
        margin.multipliers(rng, 1)[0]
        for margin in dependence.margins
        for _ in range(_MULTIPLIER_DRAWS)
    )
    draws = np.array([basis.sums((row - row.mean()) * errors) for row in multipliers])
    return draws.T @ draws / _MULTIPLIER_DRAWS
