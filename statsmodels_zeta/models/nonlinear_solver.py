"""Nonlinear least squares on arrays, with a verdict that does not rest on the optimiser's word."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.derivatives import complex_step, differentiate

_EPS = np.finfo(float).eps
# How much of the residuals' length a further Gauss-Newton step may promise to remove.
_CONVERGED, _POLISHED = 1e-6, 1e-11
_REJECTED = 1e100  # stands in for a residual that is not finite
_MOST_POLISHING_STEPS = 50


@dataclass(frozen=True, eq=False)
class Problem:
    """The sum of squares of ``root * (response - mean(params))``, within bounds.

    Attributes
    ----------
    gradient : callable or None
        The user's Jacobian of ``mean``.
    exact : bool
        Whether complex steps are believed to work.
    """

    mean: Callable[[Any], Any]
    response: FloatArray
    root: FloatArray
    lower: FloatArray
    upper: FloatArray
    gradient: Callable[[FloatArray], FloatArray] | None = None
    exact: bool = True

    def residuals(self, params: FloatArray) -> FloatArray:
        """Return weighted residuals, which are NaN outside the function's domain."""
        try:
            return self.root * (self.mean(params) - self.response)
        except (ArithmeticError, ValueError):
            return np.full(len(self.response), np.nan)

    def jacobian(self, params: FloatArray) -> FloatArray:
        """Return the Jacobian of the unweighted mean."""
        if self.gradient is not None:
            return self.gradient(params)
        stepped = complex_step(self.mean, params) if self.exact else None
        if stepped is not None and np.isfinite(stepped).all():
            return stepped
        return differentiate(self.mean, params, self.exact).matrix

    def weighted_jacobian(self, params: FloatArray) -> FloatArray:
        """Return the Jacobian of the residuals, with zeros where it does not exist."""
        matrix = self.jacobian(params) * self.root[:, None]
        return matrix if np.isfinite(matrix).all() else np.where(np.isfinite(matrix), matrix, 0.0)

    @property
    def precision(self) -> float:
        """The relative size below which a direction of the Jacobian is taken for rounding."""
        return 1e-12 if self.exact else 1e-8


class Tangent:
    """The directions that the columns of a Jacobian span, whatever their units."""

    def __init__(self, matrix: FloatArray, precision: float) -> None:
        self.lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        self._scale = np.where(self.lengths > 0, self.lengths, 1.0)
        left, values, right = np.linalg.svd(matrix / self._scale, full_matrices=False)
        self.rank = rank = int(np.count_nonzero(values > precision))
        self.basis = left[:, :rank]
        # Maps coordinates in the basis to changes in the parameters.
        self.inverse = right[:rank].T / values[:rank] / self._scale[:, None]
        self._null = right[rank:]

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

    def __init__(self, problem: Problem, params: FloatArray) -> None:
        self.problem, self.params = problem, params
        self.residuals = problem.residuals(params)
        self.ssr = float(self.residuals @ self.residuals)
        self.matrix = problem.weighted_jacobian(params)
        slope = self.residuals @ self.matrix
        self.held: BoolArray = ((params <= problem.lower) & (slope >= 0)) | (
            (params >= problem.upper) & (slope <= 0)
        )
        self.tangent = Tangent(self.matrix[:, ~self.held], problem.precision)
        coordinates = self.residuals @ self.tangent.basis
        self.offset = float(np.linalg.norm(coordinates))
        self.step = np.zeros_like(params)
        self.step[~self.held] = -self.tangent.inverse @ coordinates

    @cached_property
    def rounding(self) -> float:
        """The length of the residuals that rounding of the data and parameters can explain."""
        size = np.linalg.norm(self.problem.root * self.problem.response)
        return float(_EPS * (size + self.tangent.lengths @ np.abs(self.params[~self.held])))

    def within(self, tolerance: float) -> bool:
        """Bates and Watts' test that the residuals are orthogonal to the tangent plane."""
        return bool(self.offset <= tolerance * np.sqrt(self.ssr) + 4 * self.rounding)


@dataclass(frozen=True, eq=False)
class Solution:
    """Where a search ended.

    Attributes
    ----------
    stationary : bool
        Whether no small step lowers the sum of squares.
    degenerate : bool
        Whether parameters that the model can tell apart elsewhere cannot be told apart here.
    """

    point: Point
    stationary: bool
    degenerate: bool

    @property
    def converged(self) -> bool:
        """Whether this is a proper minimum."""
        return self.stationary and not self.degenerate


def descend(problem: Problem, start: FloatArray, method: str, budget: int) -> FloatArray:
    """Run SciPy's optimiser once, in units in which the parameters and residuals are near 1."""
    free = problem.lower < problem.upper
    if not free.any():
        return start
    unit = np.where(start == 0, 1.0, np.abs(start))[free]
    size = float(np.linalg.norm(problem.residuals(start))) or 1.0

    def expand(scaled: FloatArray) -> FloatArray:
        params = start.copy()
        params[free] = scaled * unit
        return params

    def residuals(scaled: FloatArray) -> FloatArray:
        values = problem.residuals(expand(scaled)) / size
        return values if values @ values < _REJECTED else np.full_like(values, _REJECTED)

    lower, upper = problem.lower[free] / unit, problem.upper[free] / unit
    bounded = np.isfinite(lower).any() or np.isfinite(upper).any()
    found = least_squares(
        residuals,
        start[free] / unit,
        lambda scaled: problem.weighted_jacobian(expand(scaled))[:, free] * (unit / size),
        bounds=(lower, upper),
        method="lm" if method == "marquardt" and not bounded else "trf",
        x_scale=1.0 if method == "relative" else "jac",
        ftol=1e-12,
        xtol=1e-15,
        gtol=1e-15 if method == "marquardt" else None,
        max_nfev=budget,
    )
    return np.clip(expand(found.x), problem.lower, problem.upper)


def _onto_bounds(point: Point) -> Point:
    """Finish the approach to a bound, which the reflective method never quite reaches."""
    problem, slope = point.problem, point.residuals @ point.matrix
    bound = np.where(slope > 0, problem.lower, problem.upper)
    lengths = np.linalg.norm(point.matrix, axis=0)
    gap = np.abs(bound - point.params)
    reached = (gap * lengths**2 < np.abs(slope)) & (gap * lengths < 1e-4 * np.sqrt(point.ssr))
    if reached.any():
        moved = np.where(reached, bound, point.params)
        if _ssr(problem, moved) <= point.ssr * (1 + 1e-10):
            return Point(problem, moved)
    return point


def _ssr(problem: Problem, params: FloatArray) -> float:
    residuals = problem.residuals(params)
    return float(residuals @ residuals)


def _polish(point: Point) -> Point:
    """Take Gauss-Newton steps, which gain digits after the sum of squares has stopped falling."""
    problem = point.problem
    for _ in range(_MOST_POLISHING_STEPS):
        if point.within(_POLISHED):
            break
        params = np.clip(point.params + point.step, problem.lower, problem.upper)
        if not np.sqrt(_ssr(problem, params)) <= np.sqrt(point.ssr) * (1 + 1e-13) + point.rounding:
            break
        trial = Point(problem, params)
        if not trial.offset < point.offset:
            break
        point = trial
    return point


def _corners(point: Point) -> BoolArray:
    """Mark parameters whose minimum is a corner, as when a breakpoint lands on a data point."""
    nudge = 1e-6 * np.sqrt(point.ssr)
    shifts = np.diag(nudge / np.linalg.norm(point.matrix, axis=0))
    rises = [
        [_ssr(point.problem, point.params + side * shift) - point.ssr for side in (-1, 1)]
        for shift in np.nan_to_num(shifts, posinf=0.0)
    ]
    return (np.min(rises, axis=1) > 0) & (np.sum(rises, axis=1) > 20 * nudge**2)


def _is_degenerate(point: Point, start: FloatArray) -> bool:
    tangent, problem = point.tangent, point.problem
    if tangent.rank == len(tangent.lengths):
        return False
    if not tangent.lengths.all():
        return True
    spread = np.linspace(0.05, 0.3, len(start))
    for elsewhere in (start, np.where(start == 0, spread, start * (1 + spread))):
        params = np.clip(elsewhere, problem.lower, problem.upper)
        if np.isfinite(_ssr(problem, params)):
            matrix = problem.weighted_jacobian(params)[:, ~point.held]
            if Tangent(matrix, problem.precision).rank > tangent.rank:
                return True
    return False


def _settle(problem: Problem, params: FloatArray, start: FloatArray, budget: int) -> Solution:
    point = _polish(_onto_bounds(Point(problem, params)))
    stationary = point.within(_CONVERGED)
    if not stationary and (corners := _corners(point)).any():
        lower, upper = (np.where(corners, point.params, b) for b in (problem.lower, problem.upper))
        pinned = replace(problem, lower=lower, upper=upper)
        rest = _polish(
            _onto_bounds(Point(pinned, descend(pinned, point.params, "marquardt", budget)))
        )
        point = Point(problem, rest.params)
        stationary = rest.within(_CONVERGED) and bool(_corners(point)[corners].all())
    return Solution(point, stationary, _is_degenerate(point, start))


def _searches(problem: Problem, start: FloatArray, budget: int) -> Iterator[Solution]:
    """Try trust regions of different shapes, which fail from different starts."""
    for method in ("marquardt", "relative", "reflective"):
        solution = _settle(problem, descend(problem, start, method, budget), start, budget)
        yield solution
        if not solution.stationary:  # a fresh trust region often moves on
            params = descend(problem, solution.point.params, "marquardt", budget // 10 + 1)
            yield _settle(problem, params, start, budget)


def solve(problem: Problem, start: FloatArray, budget: int) -> Solution:
    """Return the first proper minimum that is no worse than a failed search, or the lowest point.

    ``budget`` limits the steps of each search.
    """
    best = None
    with np.errstate(all="ignore"):
        for solution in _searches(problem, start, budget):
            margin = 1 + 1e-9 * solution.converged
            if best is None or solution.point.ssr < best.point.ssr * margin:
                best = solution
            if best.converged:
                break
    assert best is not None
    return best
