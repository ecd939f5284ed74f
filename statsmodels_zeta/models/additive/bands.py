"""Pointwise bands for an additive model that allow for smoothing bias.

They are centred on a local cubic fit and use its variance, which is the robust bias correction of
Calonico, Cattaneo and Farrell (2018), and are widened where needed to hold the estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.core.compute import row_blocks, serial_blas
from statsmodels_zeta.models.additive.fit import AdditiveFit
from statsmodels_zeta.models.additive.noise import error_variances, sandwich_covariance

_ROW_BLOCK = 16_384


class Band(NamedTuple):
    """Estimates, the errors of their bias-corrected versions, and limits."""

    estimate: FloatArray
    se: FloatArray
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Heights or slopes at the nodes, and last the intercept, with their sampling law.

    Attributes
    ----------
    corrected : ndarray
        The local cubic estimates.
    covariances : list of ndarray
        The sandwich and, for dependent rows, a working model's. The larger variance counts, since
        a sandwich misses the correlated noise that the fit absorbed.
    dof : ndarray
        Satterthwaite's degrees of freedom, which are few where few rows carry the weight.
    """

    estimate: FloatArray
    corrected: FloatArray
    covariances: list[FloatArray]
    dof: FloatArray

    def band(
        self, nodes: IntArray, weights: FloatArray, alpha: float, dof: FloatArray | None = None
    ) -> Band:
        """Return the band of a weighted sum of nodes, for each column of the two arrays."""
        level = 1 - check_fraction("alpha", alpha) / 2
        estimate, centre = (np.sum(v[nodes] * weights, 0) for v in (self.estimate, self.corrected))
        variances = [_quadratic_forms(matrix, nodes, weights) for matrix in self.covariances]
        se = np.sqrt(np.max(variances, axis=0).clip(min=0))
        if dof is None:
            # Each node's quantile counts as much as that node adds to the error.
            shares = np.abs(weights) * np.sqrt(np.diag(self.covariances[0]).clip(min=1e-300))[nodes]
            quantile = np.sum(shares * stdtrit(self.dof, level)[nodes], axis=0) / shares.sum(axis=0)
        else:
            quantile = stdtrit(dof, level)
        lower, upper = centre - quantile * se, centre + quantile * se
        return Band(estimate, se, np.minimum(lower, estimate), np.maximum(upper, estimate))


def _quadratic_forms(matrix: FloatArray, nodes: IntArray, weights: FloatArray) -> FloatArray:
    forms = np.zeros(nodes.shape[1])
    for rows in row_blocks(len(forms), _ROW_BLOCK):
        at, shares = nodes[:, rows], weights[:, rows]
        for node, share in zip(at, shares, strict=True):
            forms[rows] += share * np.sum(matrix[node, at] * shares, axis=0)
    return forms


def measure_uncertainty(fit: AdditiveFit) -> tuple[Uncertainty, Uncertainty]:
    """Return the uncertainty of the heights, and that of the slopes."""
    tables = fit.design.tables
    bins = tables.bins
    variances = error_variances(fit.resid, bins.evaluate(fit.leverage) + 1 / bins.nobs)
    mean = (np.arange(bins.size) < bins.starts[1]) / bins.nobs
    results = []
    with serial_blas():
        noises = [sandwich_covariance(bins, fit.dependence, np.copysign(variances**0.5, fit.resid))]
        if fit.shared is not None:
            noises.append(bins.gram(variances) + fit.shared)
        maps = fit.cubic.components(np.eye(bins.size))
        for estimate, weights in zip((fit.heights, fit.slopes), maps, strict=True):
            dof = [_effective_rows(weights[b, b], tables.counts[b]) for b in bins.blocks]
            extended = np.vstack([weights, mean])
            results.append(
                Uncertainty(
                    np.append(estimate, fit.intercept),
                    np.append(weights @ fit.sums, fit.intercept),
                    [extended @ noise @ extended.T for noise in noises],
                    np.concatenate([*dof, [np.inf]]).clip(1, fit.dependence.dof),
                )
            )
    return results[0], results[1]


def _effective_rows(weights: FloatArray, counts: FloatArray) -> FloatArray:
    squares = (weights / np.abs(weights).max(axis=1, keepdims=True)) ** 2
    return (squares @ counts) ** 2 / (squares**2 @ counts)
