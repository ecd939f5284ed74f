"""Orthonormal bases for the columns of a design or a Jacobian, whatever their units.

They come from cross-products, which on tall matrices cost a fraction of a QR decomposition. Where
squaring loses digits, a second pass over the nearly orthonormal columns restores them, as in
CholeskyQR2.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.row_passes import map_rows, self_products, sum_rows

_WELL_CONDITIONED = 1e-4  # cross-products lose at most four digits above this eigenvalue
_EPS = float(np.finfo(float).eps)


def _cosines(rows: FloatArray, weights: FloatArray | None) -> tuple[FloatArray, ...]:
    """Return the rows' lengths, a divisor for each, and the roots and vectors of their cosines."""
    if weights is not None:
        rows = rows * np.sqrt(weights)
    gram = self_products(rows)
    lengths = np.sqrt(gram.diagonal())
    scale = np.where(lengths > 0, lengths, 1.0)
    cosines = gram / scale / scale[:, None]
    cosines[~np.isfinite(cosines)] = 0.0  # a row whose square overflows spans nothing
    values, vectors = np.linalg.eigh(cosines)
    return lengths, scale, np.sqrt(np.maximum(values, _EPS * len(values))), vectors


class ColumnSpace:
    """The directions that the columns of a matrix span.

    Parameters
    ----------
    matrix : ndarray
    precision : float
        A combination of unit columns that is shorter than this is taken for rounding.
    weights : ndarray, optional
        Of the inner product, one for each row. They may be zero.

    Attributes
    ----------
    lengths : ndarray
        Of the columns.
    rank : int
    inverse : ndarray
        Maps coordinates in ``basis`` to coefficients of the columns.

    Examples
    --------
    >>> space = ColumnSpace(np.array([[1.0, 0, 2], [1, 1, 2], [1, 5, 2]]))
    >>> space.rank, space.independent().tolist(), space.estimable(np.eye(3)).tolist()
    (2, [True, True, False], [False, True, False])
    """

    def __init__(
        self, matrix: FloatArray, precision: float = 1e-12, weights: FloatArray | None = None
    ) -> None:
        self._rows = matrix.T
        self.lengths, self._scale, roots, vectors = _cosines(self._rows, weights)
        self._rotation = self.inverse = vectors / roots / self._scale[:, None]
        self.rank, self._null = len(roots), vectors[:0]
        if roots.min(initial=1) ** 2 < _WELL_CONDITIONED:
            self._rows = self._rotation.T @ self._rows
            _, scale, second_roots, second = _cosines(self._rows, weights)
            # The unit columns are an orthonormal matrix times this factor.
            factor = (second * second_roots).T @ ((vectors * roots * scale).T)
            left, singular, right = np.linalg.svd(factor)
            self.rank = int(np.count_nonzero(singular > precision))
            self._rotation = second / second_roots / scale[:, None] @ left[:, : self.rank]
            self.inverse = right[: self.rank].T / singular[: self.rank] / self._scale[:, None]
            self._null = right[self.rank :]

    @cached_property
    def basis(self) -> FloatArray:
        """Orthonormal columns that span the directions. Each is contiguous."""
        return (self._rotation.T @ self._rows).T

    @property
    def null(self) -> FloatArray:
        """Columns of coefficients whose combinations vanish."""
        return (self._null / self._scale).T

    def coordinates(self, vector: FloatArray) -> FloatArray:
        """Return ``vector @ basis``, without forming the basis."""
        return self._rows @ vector @ self._rotation

    def estimable(self, gradients: FloatArray) -> BoolArray:
        """Return which rows of ``gradients`` belong to functions that the data determine."""
        scaled = gradients / self._scale
        lost = np.linalg.norm(scaled @ self._null.T, axis=1)
        return ~(lost > 1e-6 * np.linalg.norm(scaled, axis=1))

    def independent(self) -> BoolArray:
        """Mark ``rank`` columns that span the rest, leaving out late ones where possible."""
        keep, null = np.ones(len(self.lengths), dtype=bool), self._null
        while len(null):
            reach = np.abs(null).max(axis=0)
            column = np.flatnonzero(reach > 0.1 * reach.max())[-1]
            row = np.abs(null[:, column]).argmax()
            keep[column] = False
            null = np.delete(
                null - np.outer(null[:, column] / null[row, column], null[row]), row, 0
            )
        return keep


class Basis(NamedTuple):
    """Orthonormal columns, equal to ``design @ to_params``. ``columns.T`` is contiguous."""

    columns: FloatArray
    to_params: FloatArray


def orthonormal_basis(
    design: FloatArray, weights: FloatArray | None = None, precision: float = 1e-12
) -> Basis:
    """Span the columns of ``design``. Redundant parameters take the shortest solution.

    The arguments are those of :class:`ColumnSpace`. If a column is constant, the others are centred
    first, so that years, timestamps and their powers keep their digits.

    Examples
    --------
    >>> year = np.arange(1990.0, 2020)
    >>> columns = orthonormal_basis(np.vander(year, 4), weights=np.full(30, 2.0)).columns
    >>> np.allclose(2 * columns.T @ columns, np.eye(4))
    True
    """
    first = design[0]
    constant = (first != 0) & (first == design[-1])
    constant[constant] = [(design[:, k] == first[k]).all() for k in np.flatnonzero(constant)]
    transform = np.eye(len(first))
    if constant.any():
        totals = sum_rows(lambda part: np.einsum("ji->j", part, dtype=float), design.T)
        centre = np.where(constant, 0.0, totals / len(design))
        design = map_rows(lambda part: np.subtract(part, centre[:, None], order="C"), design.T).T
        transform[constant.argmax()] -= centre / first[constant.argmax()]
    space = ColumnSpace(design, precision, weights)
    to_params = transform @ space.inverse
    if space.rank < len(first):
        redundant = np.linalg.qr(transform @ space.null)[0]
        to_params -= redundant @ (redundant.T @ to_params)
    return Basis(space.basis, to_params)
