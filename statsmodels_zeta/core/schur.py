"""The normal equations that are left once the largest set of fixed effects is eliminated."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, lapack, solve_triangular

from statsmodels_zeta.core.arrays import FloatArray

_MOST_DENSE_LEVELS = 2000
_MOST_ITERATIONS = 400
_REDUNDANT = 1e-11  # the share of a dummy's squared length that the others leave
_RIDGE = 1e-14
_TOLERANCE = 1e-13


def diagonal(values: FloatArray) -> sparse.csr_array:
    """Return the sparse diagonal matrix."""
    return sparse.diags_array(values, format="csr")


class SchurComplement:
    """The equations ``own − cross' means``, in which ``own`` has a unit diagonal."""

    def __init__(self, own: Any, cross: Any, means: Any) -> None:
        self.own, self.cross, self.means = own, cross, means
        self.rank = self.size = own.shape[0]
        self._sparse_factor: Any = None
        if self.size <= _MOST_DENSE_LEVELS:
            matrix = self._matrix().toarray()
            factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=_REDUNDANT)
            self.rank = int(rank) if matrix.diagonal().max() > _REDUNDANT else 0
            self._kept, self._factor = pivots[: self.rank] - 1, factor[: self.rank, : self.rank]

    def _matrix(self) -> Any:
        return self.own - self.cross.T @ self.means

    def _times(self, columns: FloatArray) -> FloatArray:
        return self.own @ columns - self.cross.T @ (self.means @ columns)

    def directions(self) -> FloatArray:
        """Return rows that are orthonormal under a small system's matrix, and span its range."""
        found = np.zeros((self.rank, self.size))
        if self.rank:
            found[:, self._kept] = solve_triangular(self._factor, np.eye(self.rank)).T
        return found

    def solve(self, targets: FloatArray) -> FloatArray:
        """Return a solution for each row of ``targets``."""
        found = np.zeros(targets.shape)
        if self.size > _MOST_DENSE_LEVELS:
            columns = np.ascontiguousarray(targets.T)
            limit = _TOLERANCE**2 * np.einsum("ij,ij->j", columns, columns)
            found = self._with_ridge(columns, limit)
            # A step of refinement takes the ridge's bias out.
            return (found + self._with_ridge(_RIDGE * found, limit)).T
        if self.rank:
            found[:, self._kept] = cho_solve((self._factor, False), targets[:, self._kept].T).T
        return found

    def _with_ridge(self, columns: FloatArray, limit: FloatArray) -> FloatArray:
        """Solve with a faint ridge, since three sets can have redundancies that no pair shows.

        Iteration is fast where the levels are well connected. Where it is slow they form chains,
        whose sparse factors have little fill.
        """
        if self._sparse_factor is None:
            found = _conjugate_gradients(lambda x: self._times(x) + _RIDGE * x, columns, limit)
            if found is not None:
                return found
            from scipy.sparse.linalg import splu

            matrix = (self._matrix() + diagonal(np.full(self.size, _RIDGE))).tocsc()
            options = {"SymmetricMode": True}
            self._sparse_factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options=options)
        return self._sparse_factor.solve(columns)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sparse_factor": None}  # SuperLU does not pickle


def _conjugate_gradients(
    times: Callable[[FloatArray], FloatArray], targets: FloatArray, limit: FloatArray
) -> FloatArray | None:
    """Bring each column's squared residual under ``limit``, or return None.

    SciPy's ``cg`` takes one column at a time, and about three times the CPU time for ten.
    """
    found, resid, direction = np.zeros(targets.shape), targets.copy(), targets.copy()
    size = np.einsum("ij,ij->j", resid, resid)
    for _ in range(_MOST_ITERATIONS):
        if not (active := size > limit).any():
            return found
        moved = times(direction)
        step = size / np.where(active, np.einsum("ij,ij->j", direction, moved), np.inf)
        found += step * direction
        resid -= step * moved
        last, size = size, np.einsum("ij,ij->j", resid, resid)
        direction = resid + direction * (size / np.where(active, last, np.inf))
    return None
