"""Prewhitening (Andrews and Monahan 1992): weighted sums of errors, as sums of innovations.

Blocks and HAC kernels miss part of a strong autocorrelation. What an AR(1) filter leaves is weak.
"""

from dataclasses import dataclass, replace

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.dependence.autocorrelation import detect_serial
from statsmodels_zeta.dependence.base import Dependence, Independent
from statsmodels_zeta.dependence.serial import Serial

_STRONGEST = 0.97


@dataclass(frozen=True, eq=False)
class Whitened:
    """Residuals with their first-order autocorrelation taken out.

    Attributes
    ----------
    innovations : ndarray
    dependence : Dependence
        What is left between the innovations.
    links : ndarray or None
        In time order, the share of the row before that each row carries on.
    order : ndarray or slice
        The index that puts rows in time order.
    """

    innovations: FloatArray
    dependence: Dependence
    links: FloatArray | None = None
    order: IntArray | slice | None = None

    def loadings(self, weights: FloatArray) -> FloatArray:
        """Return the L for which ``L.T @ innovations`` equals ``weights.T @ resid``."""
        if self.links is None:
            return weights
        from scipy.linalg import solve_banded

        bands = np.array([-self.links, np.ones(len(self.links))])
        loadings = np.empty_like(weights)
        loadings[self.order] = solve_banded((0, 1), bands, weights[self.order])
        return loadings


def whiten(dependence: Dependence, resid: FloatArray, basis: FloatArray) -> Whitened:
    """Filter serially correlated residuals, and leave others as they are.

    ``basis`` spans the fit's Jacobian, orthonormally.
    """
    if not isinstance(dependence, Serial) or not dependence.autocorrelated:
        return Whitened(resid, dependence)
    ordered, basis, gaps = (
        resid[dependence.order],
        basis[dependence.order],
        np.diff(dependence.clock),
    )
    adjacent = (gaps == 1) & (dependence.length > 1)
    if not adjacent.any():
        return Whitened(resid, dependence)
    rho = np.mean((ordered[1:] * ordered[:-1])[adjacent]) / np.mean(ordered**2)
    # Fitting persistent regressors takes away some of the residuals' autocorrelation.
    persistence = np.sum(basis[1:][adjacent] * basis[:-1][adjacent])
    rho += ((1 + rho) * persistence + 2 * rho) / adjacent.sum()
    links = np.concatenate([[0], np.clip(rho, -_STRONGEST, _STRONGEST) ** gaps])
    links[1:][gaps >= dependence.length] = 0
    filtered = ordered - links * np.roll(ordered, 1)
    innovations = np.empty_like(resid)
    innovations[dependence.order] = filtered
    left: Dependence = replace(dependence, autocorrelated=False)
    if not (dependence.declared or detect_serial(filtered, filtered).levels):
        left = Independent(nobs=len(resid))
    return Whitened(innovations, left, links, dependence.order)
