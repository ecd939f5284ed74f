"""The search for a minimum, with a verdict that does not rest on the optimiser's word."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares, leastsq, minimize_scalar

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.projection import ColumnSpace
from statsmodels_zeta.models.nonlinear.problem import Point, Problem

_MOST_POLISHING_STEPS = 50
_MOST_LEVERAGE = 0.1
_NUDGES = np.array([1e-7, 1e-6, 1e-5])  # of the mean, relative to the residuals' length


@dataclass(frozen=True, eq=False)
class SearchResult:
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

    def is_below(self, other: "SearchResult") -> bool:
        """Whether the sum of squares is lower than ``other``'s by more than rounding."""
        sizes = self.point.rounding, other.point.rounding if other.converged else 0.0
        rounding = sum(size for size in sizes if np.isfinite(size))
        return bool(np.sqrt(self.point.ssr) * (1 + 1e-8) + 4 * rounding < np.sqrt(other.point.ssr))


def descend(problem: Problem, start: FloatArray, method: str, budget: int) -> FloatArray:
    """Run SciPy's optimiser once, for at most ``budget`` steps."""
    free = problem.lower < problem.upper
    if not free.all():
        return _descend_in_part(problem, start, free, method, budget)
    if method == "marquardt" and not problem.bounded and len(problem.response) >= len(start):
        # The routine behind least_squares(method="lm"), whose wrapper doubles a small fit's time.
        return leastsq(
            problem.finite_residuals,
            start,
            Dfun=lambda params: problem.weighted_jacobian(params).T,
            col_deriv=True,
            full_output=True,
            ftol=1e-13,
            xtol=1e-15,
            maxfev=budget,
        )[0]
    # The reflective method has absolute thresholds, so parameters and residuals are made near 1.
    unit = np.where(start == 0, 1.0, np.abs(start))
    size = np.sqrt(problem.ssr(start)) or 1.0
    found = least_squares(
        lambda scaled: problem.finite_residuals(scaled * unit) / size,
        start / unit,
        lambda scaled: problem.weighted_jacobian(scaled * unit) * (unit / size),
        bounds=(problem.lower / unit, problem.upper / unit),
        x_scale=1.0 if method == "relative" else "jac",
        ftol=1e-13,
        xtol=1e-15,
        gtol=1e-15,
        max_nfev=budget,
    )
    return np.clip(found.x * unit, problem.lower, problem.upper)


def _descend_in_part(
    problem: Problem, start: FloatArray, free: BoolArray, method: str, budget: int
) -> FloatArray:
    def expand(part: Any) -> Any:
        params = start.astype(part.dtype)
        params[free] = part
        return params

    if not free.any():
        return start
    smaller = replace(
        problem,
        mean=lambda part: problem.mean(expand(part)),
        gradient=problem.gradient and (lambda part: problem.jacobian(expand(part))[:, free]),
        lower=problem.lower[free],
        upper=problem.upper[free],
    )
    return expand(descend(smaller, start[free], method, budget))


def _onto_bounds(point: Point) -> Point:
    """Finish the approach to a bound, which the reflective method never quite reaches."""
    problem = point.problem
    if not problem.bounded:
        return point
    slope = point.residuals @ point.matrix
    bound = np.where(slope > 0, problem.lower, problem.upper)
    lengths = np.linalg.norm(point.matrix, axis=0)
    gap = np.abs(bound - point.params)
    reached = (gap * lengths**2 < np.abs(slope)) & (gap * lengths < 1e-4 * np.sqrt(point.ssr))
    if reached.any():
        moved = np.where(reached, bound, point.params)
        if problem.ssr(moved) <= point.ssr * (1 + 1e-10):
            return Point(problem, moved)
    return point


def _polish(point: Point) -> Point:
    """Take Gauss-Newton steps, which gain digits after the sum of squares has stopped falling."""
    problem = point.problem
    for _ in range(_MOST_POLISHING_STEPS):
        if point.polished:
            break
        params = np.clip(point.params + point.step, problem.lower, problem.upper)
        residuals = problem.residuals(params)
        if not np.linalg.norm(residuals) <= np.sqrt(point.ssr) * (1 + 1e-13) + point.rounding:
            break
        trial = Point(problem, params, residuals)
        if not trial.offset < point.offset:
            break
        point = trial
    return point


def _nearby_corner(point: Point, index: int) -> float | None:
    """Return where one parameter's minimum is a corner, as when a breakpoint meets a data point."""
    problem, shift = point.problem, np.zeros_like(point.params)
    shift[index] = np.sqrt(point.ssr) / np.linalg.norm(point.matrix[:, index])
    if point.held[index] or not np.isfinite(shift[index]):
        return None

    def along(nudge: float) -> float:
        return problem.ssr(np.clip(point.params + nudge * shift, problem.lower, problem.upper))

    least = minimize_scalar(along, bounds=(-1e-2, 1e-2), options={"xatol": 1e-11})
    rises = np.array([[along(least.x - n), along(least.x + n)] for n in _NUDGES]) - least.fun
    both = rises.sum(axis=1)
    # A corner's rise grows like the nudge, a smooth minimum's like its square, and noise's not.
    growth, noise = both[1:] / both[:-1], point.rounding * np.sqrt(point.ssr)
    sharp = (
        both[0] > 10 * (point.ssr * _NUDGES[0] ** 2 + noise)
        and ((growth > 5) & (growth < 50)).all()
    )
    return point.params[index] + least.x * shift[index] if sharp and rises.min() > 0 else None


def _rest_in_corner(point: Point, budget: int) -> Point | None:
    """Return the minimum over the other parameters, if some stay in a corner throughout."""
    problem, params = point.problem, point.params.copy()
    corners = np.zeros(len(params), dtype=bool)
    for index in range(len(params)):
        if (corner := _nearby_corner(point, index)) is not None:
            corners[index], params[index] = True, corner
    if not corners.any():
        return None
    pinned = problem.pinned(corners, params)
    rest = _polish(_onto_bounds(Point(pinned, descend(pinned, params, "marquardt", budget))))
    point = Point(problem, rest.params)
    stays = all(_nearby_corner(point, index) is not None for index in corners.nonzero()[0].tolist())
    return point if rest.stationary and stays else None


def _is_degenerate(point: Point, start: FloatArray) -> bool:
    tangent, problem = point.tangent, point.problem
    if tangent.rank == len(tangent.lengths):
        return False
    if not tangent.lengths.all():
        return True
    # True redundancy holds everywhere, also where smaller values keep the mean from underflow.
    spread = np.linspace(0.05, 0.3, len(start))
    uneven = np.where(start == 0, spread, start * (1 + spread))
    for elsewhere in (start, *(uneven * 100.0**-power for power in range(6)), spread):
        params = np.clip(elsewhere, problem.lower, problem.upper)
        if problem.is_defined(params):
            matrix = problem.weighted_jacobian(params)[:, ~point.held]
            if ColumnSpace(matrix, 100 * problem.precision).rank > tangent.rank:
                return True
    return False


def _settle(problem: Problem, params: FloatArray, start: FloatArray, budget: int) -> SearchResult:
    point = _polish(_onto_bounds(Point(problem, params)))
    minimum = point if point.stationary else _rest_in_corner(point, budget)
    return SearchResult(
        minimum or point, minimum is not None, _is_degenerate(minimum or point, start)
    )


def _without_drift(solution: SearchResult, start: FloatArray, budget: int) -> SearchResult:
    """Hold redundant parameters at their starts, or they can wander until digits are lost."""
    point, spare = solution.point, np.zeros(len(start), dtype=bool)
    if point.tangent.rank == len(point.tangent.lengths):
        return solution
    spare[~point.held] = ~point.tangent.independent()
    params = descend(point.problem.pinned(spare, start), start, "marquardt", budget)
    again = _settle(point.problem, params, start, budget)
    as_good = np.sqrt(again.point.ssr) <= np.sqrt(point.ssr) * (1 + 1e-9) + point.rounding
    return again if again.converged and as_good else solution


def _searches(
    problem: Problem, start: FloatArray, budget: int, persist: bool
) -> Iterator[SearchResult]:
    """Try trust regions of different shapes, which fail from different starts."""
    for method in ("marquardt", "relative", "reflective") if persist else ("marquardt",):
        solution = _settle(problem, descend(problem, start, method, budget), start, budget)
        yield _without_drift(solution, start, budget)
        if not solution.stationary:  # a fresh trust region often moves on
            params = descend(problem, solution.point.params, "marquardt", budget // 10 + 1)
            yield _settle(problem, params, start, budget)


def solve_from_pilot(
    problem: Problem, pilot: Problem, start: FloatArray, budget: int
) -> SearchResult | None:
    """Search on a sample of the rows and finish on all, or return None if that is unsafe."""
    found = solve(pilot, start, budget, persist=False)
    with np.errstate(all="ignore"):
        # A feature that rests on a few rows, such as a narrow peak, may be missed by a sample.
        for tangent in (Point(pilot, start).tangent, found.point.tangent):
            leverage = np.square(tangent.basis).sum(axis=1).max()
            if tangent.rank < len(tangent.lengths) or leverage > _MOST_LEVERAGE:
                return None
        params, residuals = found.point.params, None
        if problem.gradient is None:
            # Differences cost a fraction of complex steps, which then need only confirm the end.
            rough = _polish(Point(replace(problem, gradient=problem.differences), params))
            params, residuals = rough.params, rough.residuals
        point = _polish(Point(problem, params, residuals))
    sound = found.converged and point.level and point.tangent.rank == len(point.tangent.lengths)
    return SearchResult(point, stationary=True, degenerate=False) if sound else None


def lowest(solutions: Iterable[SearchResult]) -> SearchResult | None:
    """Return the lowest. Among equals, return a proper minimum, and then the first."""
    best = None
    for solution in solutions:
        gains = solution.converged and best and not (best.converged or best.is_below(solution))
        if best is None or gains or solution.is_below(best):
            best = solution
    return best


def solve(problem: Problem, start: FloatArray, budget: int, persist: bool = True) -> SearchResult:
    """Return the first proper minimum that is no worse than a failed search, or the lowest point.

    ``budget`` limits the steps of each search, and ``persist`` allows other kinds after the first.
    """
    found: list[SearchResult] = []
    with np.errstate(all="ignore"):
        for solution in _searches(problem, start, budget, persist):
            found.append(solution)
            if (best := lowest(found)) and best.converged:
                break
    assert best is not None
    return best
