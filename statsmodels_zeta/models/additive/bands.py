"""The sampling distribution of an additive model's nodes, from which its bands are built."""

from dataclasses import dataclass

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import row_blocks, serial_blas
from statsmodels_zeta.models.additive.fit import AdditiveFit
from statsmodels_zeta.models.additive.noise import sandwich_covariance, weighted_errors
from statsmodels_zeta.models.bands import Band

_ROW_BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Heights or slopes at the nodes, and last the intercept, with their sampling distribution.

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

    def band(self, nodes: IntArray, weights: FloatArray) -> Band:
        """Return the band of a weighted sum of nodes, for each column of the two arrays."""
        estimate, centre = (np.sum(v[nodes] * weights, 0) for v in (self.estimate, self.corrected))
        variances = [_quadratic_forms(matrix, nodes, weights) for matrix in self.covariances]
        # Each node's degrees of freedom count as much as that node adds to the error.
        shares = np.abs(weights) * np.sqrt(np.diag(self.covariances[0]).clip(min=1e-300))[nodes]
        dof = shares.sum(axis=0) / np.sum(shares / self.dof[nodes], axis=0)
        return Band(estimate, centre, np.sqrt(np.max(variances, axis=0).clip(min=0)), dof)


def _quadratic_forms(matrix: FloatArray, nodes: IntArray, weights: FloatArray) -> FloatArray:
    forms = np.zeros(nodes.shape[1])
    for rows in row_blocks(len(forms), _ROW_BLOCK):
        at, shares = nodes[:, rows], weights[:, rows]
        for node, share in zip(at, shares, strict=True):
            forms[rows] += share * np.sum(matrix[node, at] * shares, axis=0)
    return forms


def measure_uncertainty(fit: AdditiveFit) -> tuple[Uncertainty, Uncertainty]:
    """Return the uncertainty of the heights, and that of the slopes."""
    basis = fit.design.basis
    errors = weighted_errors(basis, fit.resid, fit.leverage)
    mean = (np.arange(basis.size) < basis.blocks[0].stop) / basis.nobs
    counts, squares = basis.counts, basis.sums(basis.weights**2)
    results = []
    with serial_blas():
        noises = [sandwich_covariance(basis, fit.dependence, errors)]
        if fit.shared is not None:
            noises.append(basis.gram(errors**2) + fit.shared)
        maps = fit.cubic.components(np.eye(basis.size))
        for estimate, weights in zip((fit.heights, fit.slopes), maps, strict=True):
            dof = [_effective_rows(weights[b, b], counts[b], squares[b]) for b in basis.blocks]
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


def _effective_rows(maps: FloatArray, counts: FloatArray, squares: FloatArray) -> FloatArray:
    """``counts`` and ``squares`` are the sums of the rows' weights, and of their squares."""
    shares = (maps / np.abs(maps).max(axis=1, keepdims=True)) ** 2
    return (shares @ counts) ** 2 / (shares**2 @ squares)
