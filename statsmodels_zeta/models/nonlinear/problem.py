"""A nonlinear least-squares problem on arrays, and its geometry at a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.derivatives import complex_step, differentiate
from statsmodels_zeta.core.projection import ColumnSpace

# How much of the residuals' length a further Gauss-Newton step may promise to remove.
_CONVERGED, _POLISHED = 1e-6, 1e-9
_EPS = float(np.finfo(float).eps)
_REJECTED = 1e140  # stands in for a residual that is not finite


def _differences(mean: Callable[[Any], Any], params: FloatArray, eps: float) -> FloatArray:
    # SciPy's approx_fprime takes 1.4 to 3.5 times the CPU time (on 20,000 and 200 rows).
    centre = np.array(mean(params), dtype=float)
    matrix = np.empty((len(params), len(centre)))
    for index, column in enumerate(matrix):
        shifted = params.copy()
        shifted[index] += eps**0.5 * (abs(params[index]) or 1.0)
        try:
            np.subtract(mean(shifted), centre, out=column)
        except (ArithmeticError, ValueError):
            column[:] = np.nan
        column /= shifted[index] - params[index]
    return matrix.T


def finite_jacobian(mean: Callable[[Any], Any], params: FloatArray, matrix: Any) -> FloatArray:
    """Fill the gaps in a Jacobian (or all of None) by differences, or with zeros if those fail."""
    if matrix is not None:
        if (finite := np.isfinite(matrix)).all():
            return matrix
        # A row at its limit, such as a dose of 0, does not move, but its formula gives 0 * inf.
        matrix = np.where(~finite & (_differences(mean, params, _EPS) == 0), 0.0, matrix)
        if (finite := np.isfinite(matrix)).all():
            return matrix
    differences = differentiate(mean, params, try_complex=False).matrix
    matrix = differences if matrix is None else np.where(finite, matrix, differences)
    return np.where(np.isfinite(matrix), matrix, 0.0)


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
    eps: float = _EPS

    def residuals(self, params: FloatArray) -> FloatArray:
        """Return weighted residuals, which are NaN outside the function's domain."""
        try:
            return self.root * (self.mean(params) - self.response)
        except (ArithmeticError, ValueError):
            return np.full(len(self.response), np.nan)

    def ssr(self, params: FloatArray) -> float:
        """Return the sum of squares."""
        residuals = self.residuals(params)
        return float(np.real(residuals @ residuals))

    def is_defined(self, params: FloatArray) -> bool:
        """Whether a search can begin here."""
        return self.ssr(params) < _REJECTED**2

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
        return finite_jacobian(self.mean, params, matrix)

    def differences(self, params: FloatArray) -> FloatArray:
        """Return forward differences of the mean: cheap, and good to about half of the digits."""
        return _differences(self.mean, params, self.eps)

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
        self.tangent = ColumnSpace(free, problem.precision)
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

    def _is_noise(self) -> bool:
        """Whether cancellation inside the mean hides what the next step promises to gain."""
        sums = [self.problem.ssr(self.params + t * self.step) for t in np.linspace(-1, 1, 13)]
        # Fourth differences remove the smooth part, and their median ignores a corner.
        noise = np.median(np.abs(np.diff(sums, 4)))
        return bool(self.offset**2 <= noise <= 1e-4 * self.ssr)

    def _is_hollow(self) -> bool:
        """Whether the sum of squares rises both ways along each direction, unlike on a plateau."""
        problem, noise = self.problem, self.rounding * (np.sqrt(self.ssr) + self.rounding)
        reach, lengths = np.sqrt(1e-4 * self.ssr + 1e3 * noise), self.tangent.lengths
        # A parameter with next to no effect is also moved alone, as others can hide its plateau.
        faint = (lengths > 0) & (lengths * np.abs(self.params[~self.held]) < reach)
        directions = np.vstack([self.tangent.inverse.T, np.diag(1 / lengths)[faint]])
        moves = np.zeros((len(directions), len(self.params)))
        moves[:, ~self.held] = reach * directions
        probes = self.params + np.concatenate([moves, -moves])
        allowed = ((problem.lower <= probes) & (probes <= problem.upper)).all(axis=1)
        return not any(problem.ssr(probe) < self.ssr + noise for probe in probes[allowed])

    @cached_property
    def level(self) -> bool:
        """Whether the slope is nil; parameters that run to infinity take huge, useless steps."""
        if not np.isfinite(self.rounding):  # a parameter underflows, or its derivative overflows
            return False
        if self.polished:
            return True
        still = bool((self.moves <= 1e-2 * np.sqrt(self.ssr)).all())
        return still and (self.within(max(_CONVERGED, self.problem.eps**0.5)) or self._is_noise())

    @cached_property
    def stationary(self) -> bool:
        """Whether this is a minimum."""
        return self.level and self._is_hollow()
