"""Smooth backfitting (Mammen, Linton and Nielsen 1999), solved at once and not by iteration.

The estimate minimises Σᵢ ∫ [yᵢ − Σⱼ pⱼ(xⱼ; Xᵢⱼ)]² Πⱼ K(xⱼ, Xᵢⱼ) dx over local polynomials pⱼ.
Other terms see term j only through gⱼ(X) = ∫ pⱼ(x; X) K(x, X) dx. If Sⱼ = RⱼRⱼ' maps partial
residuals to gⱼ, then gⱼ = Rⱼbⱼ, and the normal equations for b are symmetric and positive. Each
component is then the local fit of its partial residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, eigh, lapack

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.smoothing.backfitting.basis import HatBasis
from statsmodels_zeta.smoothing.backfitting.terms import TermSmoother

_NEGLIGIBLE = 1e-9  # of a smoother's eigenvalues, which lie in [0, 1]
_SINGULAR, _CONFOUNDED = 1e-8, 1e-5  # eigenvalues of the normal equations, whose diagonal is 1
_FEW_ROWS = 8


@dataclass(frozen=True, eq=False)
class TermMaps:
    """One term's maps from sums of partial residuals at its nodes."""

    block: slice
    root: FloatArray
    value: FloatArray
    slope: FloatArray
    is_smooth: bool


def term_maps(
    basis: HatBasis, block: slice, smoother: TermSmoother | None, nodes: FloatArray
) -> TermMaps:
    """Return the maps of a smooth term or, without a smoother, of a linear term or a factor."""
    counts = basis.counts[block]
    if smoother is None:
        projection = value = np.diag(1 / counts)
        slope = np.gradient(value, nodes, axis=0)
    else:
        projection, (value, slope) = smoother.projection(), smoother.estimates()
    # The constant belongs to the intercept.
    size = np.sqrt(counts)
    scaled = (projection - 1 / basis.nobs) * np.outer(size, size)
    factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=_NEGLIGIBLE, lower=1)
    root = np.tril(factor)[np.argsort(pivots), :rank] / size[:, None]
    return TermMaps(block, root, value, slope, smoother is not None)


class Backfit:
    """The linear map from sums of a centred response to the components of some of the terms."""

    def __init__(self, basis: HatBasis, parts: Sequence[TermMaps]) -> None:
        self.basis, self.parts = basis, parts
        self._ends = np.cumsum([part.root.shape[1] for part in parts])[:-1]
        self._coupling = np.hstack([basis.overlap[:, p.block] @ p.root for p in parts])
        normal = self._reduced(self._coupling)
        normal[np.diag_indices_from(normal)] += 1
        self._factor, failure = lapack.dpotrf(normal, lower=1)
        self._weak = np.empty((0, len(normal)))
        if failure or lapack.dpocon(self._factor, 1.0, uplo="L")[0] < 3 * _CONFOUNDED:
            # Terms share equally what the data cannot assign. ``confounded`` says which they are.
            values, vectors = eigh(normal, subset_by_value=(-np.inf, _CONFOUNDED))
            null, self._weak = vectors[:, values < _SINGULAR], vectors.T
            self._factor = cholesky(normal + null @ null.T, lower=True)

    def _reduced(self, sums: FloatArray) -> FloatArray:
        return np.concatenate([part.root.T @ sums[part.block] for part in self.parts])

    def partial_sums(self, sums: FloatArray) -> FloatArray:
        """Return each node's sum of the response less the other terms."""
        solution = cho_solve((self._factor, True), self._reduced(sums), check_finite=False)
        return sums - self._coupling @ solution

    def components(self, sums: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the centred heights and the slopes at the nodes, for each column of ``sums``."""
        partial = self.partial_sums(sums)
        heights, slopes = np.zeros_like(partial), np.zeros_like(partial)
        for part in self.parts:
            block = part.block
            heights[block] = self.basis.centred(part.value @ partial[block], block)
            slopes[block] = part.slope @ partial[block]
        return heights, slopes

    def own_leverage(self) -> FloatArray:
        """Return the weight of a row at each node on its own component, beyond the intercept's."""
        leverage = np.zeros(self.basis.size)
        for part in self.parts:
            leverage[part.block] = np.diag(part.value) - 1 / self.basis.nobs
        return leverage

    def confounded(self) -> list[int]:
        """Return the parts that can trade a function between them.

        Smooth terms that share only a few outlying rows do not count.
        """
        found: set[int] = set()
        for vector in self._weak:
            pieces = np.split(vector, self._ends)
            sizes = np.array([piece @ piece for piece in pieces])
            sharing = np.flatnonzero(sizes > 1e-3 * sizes.max()).tolist()
            largest = self.parts[int(sizes.argmax())]
            squares = (largest.root @ pieces[sizes.argmax()]) ** 2
            counts = self.basis.counts[largest.block]
            is_wide = (counts @ squares) ** 2 > _FEW_ROWS * (counts @ squares**2)
            if is_wide or not any(self.parts[k].is_smooth for k in sharing):
                found.update(sharing)
        return sorted(found)
