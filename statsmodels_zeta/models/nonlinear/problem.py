"""A nonlinear least-squares problem on arrays, and its geometry at a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.derivatives import complex_step, differentiate

# How much of the residuals' length a further Gauss-Newton step may promise to remove.
_CONVERGED, _POLISHED = 1e-6, 1e-9
_REJECTED = 1e140  # stands in for a residual that is not finite
_WELL_CONDITIONED = 1e-4  # cross-products lose at most four digits above this eigenvalue


@dataclass(frozen=True, eq=False)
class Problem:
    """The sum of squares of ``root * (response - mean(params))``, within bounds.

    Attributes
    ----------
    gradient : callable or None
        A known Jacobian of ``mean``.
    exact : bool
        Whether complex steps are believed to work.
    eps : float
        The precision in which ``mean`` computes.
    """

    mean: Callable[[Any], Any]
    response: FloatArray
    root: FloatArray
    lower: FloatArray
    upper: FloatArray
    gradient: Callable[[FloatArray], FloatArray] | None = None
    exact: bool = True
    eps: float = float(np.finfo(float).eps)

    def residuals(self, params: FloatArray) -> FloatArray:
        """Return weighted residuals, which are NaN outside the function's domain."""
        try:
            return self.root * (self.mean(params) - self.response)
        except (ArithmeticError, ValueError):
            return np.full(len(self.response), np.nan)

    def finite_residuals(self, params: FloatArray) -> FloatArray:
        """Return residuals that make an optimiser step back from outside the domain."""
        values = self.residuals(params)
        return values if values @ values < _REJECTED**2 else np.full_like(values, _REJECTED)

    def pinned(self, which: BoolArray, params: FloatArray) -> "Problem":
        """Return the problem with some parameters fixed at these values."""
        lower, upper = np.where(which, params, [self.lower, self.upper])
        return replace(self, lower=lower, upper=upper)

    def jacobian(self, params: FloatArray) -> FloatArray:
        """Return the Jacobian of the unweighted mean, with zeros where it does not exist."""
        if self.gradient is not None:
            matrix: Any = self.gradient(params)
        else:
            matrix = complex_step(self.mean, params) if self.exact else None
        if matrix is not None and np.isfinite(matrix).all():
            return matrix
        # Overflow can spoil a derivative where the mean itself is finite.
        differences = differentiate(self.mean, params, try_complex=False).matrix
        matrix = (
            differences if matrix is None else np.where(np.isfinite(matrix), matrix, differences)
        )
        return np.where(np.isfinite(matrix), matrix, 0.0)

    def differences(self, params: FloatArray) -> FloatArray:
        """Return forward differences of the mean: cheap, and good to about half of the digits."""
        centre = np.array(self.mean(params), dtype=float)
        matrix = np.empty((len(params), len(centre)))
        for index, column in enumerate(matrix):
            shifted = params.copy()
            shifted[index] += self.eps**0.5 * (abs(params[index]) or 1.0)
            try:
                np.subtract(self.mean(shifted), centre, out=column)
            except (ArithmeticError, ValueError):
                column[:] = np.nan
            column /= shifted[index] - params[index]
        return matrix.T

    def weighted_jacobian(self, params: FloatArray) -> FloatArray:
        """Return the Jacobian of the residuals."""
        matrix = self.jacobian(params)
        matrix *= self.root[:, None]
        return matrix

    @cached_property
    def bounded(self) -> bool:
        """Whether any parameter has a limit."""
        return bool(np.isfinite([self.lower, self.upper]).any())

    @property
    def precision(self) -> float:
        """The relative size below which a direction of the Jacobian is taken for rounding."""
        return 1e-12 if self.exact else 1e-8


class Tangent:
    """The directions that the columns of a Jacobian span, whatever their units."""

    def __init__(self, matrix: FloatArray, precision: float) -> None:
        gram = matrix.T @ matrix
        self.matrix, self.lengths = matrix, np.sqrt(gram.diagonal())
        self._scale = np.where((self.lengths > 0) & (self.lengths < np.inf), self.lengths, 1.0)
        cosines = np.nan_to_num(gram / self._scale / self._scale[:, None], posinf=0, neginf=0)
        _, squares, right = np.linalg.svd(cosines)
        values, self._left = np.sqrt(squares), None
        if (squares < _WELL_CONDITIONED).any():
            self._left, values, right = np.linalg.svd(matrix / self._scale, full_matrices=False)
        self.rank = rank = int(np.count_nonzero(values > precision))
        # Maps coordinates in the basis to changes in the parameters.
        self.inverse = right[:rank].T / values[:rank] / self._scale[:, None]
        self._null = right[rank:]

    @property
    def basis(self) -> FloatArray:
        """Orthonormal columns that span the directions."""
        return self.matrix @ self.inverse if self._left is None else self._left[:, : self.rank]

    def coordinates(self, vector: FloatArray) -> FloatArray:
        """Return ``vector @ basis``, without forming the basis if that can be avoided."""
        return vector @ self.matrix @ self.inverse if self._left is None else vector @ self.basis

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


class Point:
    """The problem linearised at some parameters."""

    def __init__(self, problem: Problem, params: FloatArray, residuals: Any = None) -> None:
        self.problem, self.params = problem, params
        self.residuals = problem.residuals(params) if residuals is None else residuals
        self.ssr = float(self.residuals @ self.residuals)
        self.matrix = problem.weighted_jacobian(params)
        slope = self.residuals @ self.matrix
        self.held: BoolArray = ((params <= problem.lower) & (slope >= 0)) | (
            (params >= problem.upper) & (slope <= 0)
        )
        free = self.matrix[:, ~self.held] if self.held.any() else self.matrix
        self.tangent = Tangent(free, problem.precision)
        coordinates = self.tangent.coordinates(self.residuals)
        self.offset = float(np.linalg.norm(coordinates))
        self.step = np.zeros_like(params)
        self.step[~self.held] = -self.tangent.inverse @ coordinates

    @cached_property
    def rounding(self) -> float:
        """The length of the residuals that rounding of the data and parameters can explain."""
        size = np.linalg.norm(self.problem.root * self.problem.response)
        return self.problem.eps * float(
            size + self.tangent.lengths @ np.abs(self.params[~self.held])
        )

    def has_right_slopes(self) -> bool:
        """Whether a small move of all free parameters changes every row as the Jacobian says."""
        move, free = np.zeros_like(self.params), ~self.held
        # Uneven shares keep the errors of two columns from cancelling.
        shares = np.sqrt(np.arange(2, 2 + free.sum()))
        move[free] = 1e-4 * shares * np.sqrt(self.ssr) / self.tangent.lengths
        ahead, behind = (self.problem.residuals(self.params + step) for step in (move, -move))
        expected = self.matrix @ move
        return bool(np.abs((ahead - behind) / 2 - expected).max() <= 1e-6 * np.abs(expected).max())

    def within(self, tolerance: float) -> bool:
        """Bates and Watts' test that the residuals are orthogonal to the tangent plane."""
        return bool(self.offset <= tolerance * np.sqrt(self.ssr) + 4 * self.rounding)

    @property
    def polished(self) -> bool:
        """Whether further steps would change nothing that matters."""
        return self.within(_POLISHED)

    @property
    def moves(self) -> FloatArray:
        """How far the next step would move the mean through each free parameter alone."""
        return np.abs(self.step[~self.held]) * self.tangent.lengths

    @property
    def stationary(self) -> bool:
        """Whether this is a minimum; parameters that run to infinity take huge, useless steps."""
        still = bool((self.moves <= 1e-2 * np.sqrt(self.ssr)).all())
        tolerance = max(_CONVERGED, self.problem.eps**0.5)
        return self.polished or (still and self.within(tolerance))
