"""From a start, or from none, to the lowest minimum."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.derivatives import differentiate
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.probing import probing
from statsmodels_zeta.models.nonlinear.groups import GroupedMean, Mean
from statsmodels_zeta.models.nonlinear.problem import Point, Problem
from statsmodels_zeta.models.nonlinear.search import find_minima
from statsmodels_zeta.models.nonlinear.solver import SearchResult, lowest, solve, solve_from_pilot

_MOST_SEARCHED = 40  # parameters of one curve
_PILOT_ROWS, _SEARCH_ROWS, _BINS = 4000, 300, 100
_MANY_ROWS = 3 * _PILOT_ROWS
_NEAR = 4.0  # a parameter that ends within this factor of its start was well guessed
_LITTLE = 0.01  # of the response's variation, left for another minimum to explain
_CLOSE = 1.1  # a rough minimum this near to the best may yet overtake it
_MOST_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Regression:
    """A mean with its rows and bounds. ``eps`` is the precision in which it computes."""

    mean: Mean
    inputs: Mapping[str, Any]
    response: FloatArray
    weights: FloatArray
    lower: FloatArray
    upper: FloatArray
    eps: float = float(np.finfo(float).eps)

    @cached_property
    def problem(self) -> Problem:
        """The least-squares problem."""
        mean, gradient = self.mean.bind(self.inputs, len(self.response))
        root = np.sqrt(self.weights)
        return Problem(mean, self.response, root, self.lower, self.upper, gradient, eps=self.eps)

    @property
    def columns(self) -> list[FloatArray]:
        """The numeric inputs."""
        arrays = (np.asarray(column) for column in self.inputs.values())
        return [np.asarray(array, dtype=float) for array in arrays if array.dtype.kind in "fiu"]

    def take(self, rows: Any) -> "Regression":
        """Return the regression on some of the rows."""
        inputs = {key: column[rows] for key, column in self.inputs.items()}
        return replace(
            self, inputs=inputs, response=self.response[rows], weights=self.weights[rows]
        )

    def sampled(self, count: int, params: FloatArray) -> "Regression | None":
        """Return a sample of the rows, if the mean at ``params`` keeps its values there."""
        rows = np.random.default_rng(0).choice(len(self.response), count, replace=False)
        sample, params = self.take(rows), np.nan_to_num(params, nan=1.0)
        with probing("a sample of the rows"):
            if sample.problem.gradient is not None:
                sample.problem.gradient(params)
            values, whole = sample.problem.mean(params), self.problem.mean(params)[rows]
            return sample if np.allclose(values, whole, 1e-6, 0, equal_nan=True) else None
        return None

    def _condensed(self) -> "Regression":
        """Return the means over ties or narrow ranges of the one input, which a curve follows."""
        ((key, x),) = self.inputs.items()
        edges = np.unique(x[:: len(x) // 100_000 + 1])
        if len(edges) > _BINS:
            # Even spacing resolves a sparse tail, and quantiles a crowded start.
            even = np.linspace(edges[0], edges[-1], _BINS // 2)
            edges = np.union1d(even, edges[:: 2 * len(edges) // _BINS])
        codes = edges.searchsorted(x, side="right")
        total, low = as_floats(np.bincount(codes, self.weights)), x.min()
        used = total > 0
        across, up = (
            np.bincount(codes, self.weights * v)[used] / total[used]
            for v in (x - low, self.response)
        )
        return replace(self, inputs={key: low + across}, response=up, weights=total[used])

    def _checked(self, problem: Problem, params: FloatArray) -> Problem:
        """Find out whether complex steps work here, and refuse a wrong Jacobian from the user."""
        found = differentiate(problem.mean, params)
        if problem.gradient is None:
            return replace(problem, exact=found.exact)
        # A quantile, because the rows beside a corner have no agreed derivative.
        gaps = np.quantile(
            np.abs(problem.gradient(params) - found.matrix), 0.9, axis=0, method="lower"
        )
        wrong = gaps > 1e-4 * np.abs(found.matrix).max(axis=0) + 1e-300
        if wrong.any():
            raise ValueError(
                f"jacobian disagrees with func for {listed(np.array(self.mean.param_names)[wrong])}"
                "; correct it, or leave it out"
            )
        return problem

    def descend(self, start: FloatArray, maxiter: int, persist: bool = False) -> SearchResult:
        """Return the minimum that ``start`` leads to; ``persist`` is as in ``solve``."""
        problem = self.problem
        # The chain rule needs no check.
        trusted = problem.gradient is not None and self.mean.is_formula
        if len(self.response) > _MANY_ROWS and (sample := self.sampled(_PILOT_ROWS, start)):
            pilot = sample.problem if trusted else self._checked(sample.problem, start)
            found = solve_from_pilot(replace(problem, exact=pilot.exact), pilot, start, maxiter)
            if found is not None and (trusted or found.point.has_right_slopes()):
                return found
        if trusted:
            return solve(problem, start, maxiter, persist)
        problem = self._checked(problem, start)
        solution = solve(problem, start, maxiter, persist)
        if not problem.exact or (solution.converged and solution.point.has_right_slopes()):
            return solution
        # A term that spoils the complex step may have been switched off at the start.
        end = solution.point.params
        problem = self._checked(problem, end)
        return solution if problem.exact else solve(problem, end, maxiter, persist)

    def explore(self, start: FloatArray, maxiter: int) -> Iterator[SearchResult]:
        """Yield the lowest minima of a wide search. ``start`` is NaN where it is not given."""
        if isinstance(self.mean, GroupedMean):
            yield from _explore_groups(self, self.mean, start, maxiter)
            return
        few, call, names = self, self.mean.call, self.mean.param_names
        if call is not None and len(self.inputs) == 1:
            few = self._condensed()
        elif len(self.response) > _SEARCH_ROWS:
            few = self.sampled(_SEARCH_ROWS, start) or self
        proposed = None
        if call is not None:
            proposed = call.trials(few.inputs, names)
            positive = call.is_positive(names) & (self.upper > 0) & ~(start < 0)
            few = replace(few, lower=np.where(positive, self.lower.clip(0), self.lower))
        with warnings.catch_warnings(action="ignore"):  # about trials that the user never chose
            found = find_minima(few.problem, few.columns, start, maxiter, proposed)
        exact = self.eps * (few.weights @ few.response**2)
        for params in found.params[found.ssr <= _CLOSE * found.ssr[:1]]:
            if call is not None:
                usual = call.conventional(params, names)
                # Bounds can forbid the mirror image, and near infinity rounding can spoil it.
                same = few.problem.ssr(usual) <= few.problem.ssr(params) * (1 + 1e-6) + exact
                if same and ((self.lower <= usual) & (usual <= self.upper)).all():
                    params = usual
            if self.problem.is_defined(params):
                # The valley has been followed already, so that few steps remain.
                yield self.descend(params, maxiter // 10 + 1)


def _explore_groups(
    whole: Regression, mean: GroupedMean, start: FloatArray, maxiter: int
) -> Iterator[SearchResult]:
    """Search group by group, from the pooled fit and from separate fits, and finish jointly."""
    cells = mean.cells(whole.inputs)
    inputs = mean.without_groups(whole.inputs)
    own = np.bincount(np.ravel([index for _, index in cells]), minlength=len(start)) == 1

    def alone(rows: Any, index: Any, params: FloatArray, held: Any = False) -> SearchResult | None:
        lower, upper = np.where(held, params, [whole.lower, whole.upper])[:, index]
        part = replace(whole, mean=mean.curve, inputs=inputs, lower=lower, upper=upper)
        return lowest(part.take(rows).explore(params[index], maxiter))

    separate = [alone(rows, index, start) for rows, index in cells]
    table = np.full((len(cells), len(start)), np.nan)
    for row, (_, index), found in zip(table, cells, separate, strict=True):
        row[index] = np.nan if found is None else found.point.params
    medians = np.nanmedian(table, axis=0)
    if (own | (whole.lower == whole.upper)).all():  # no group has a say in another's fit
        if len(parts := [part for part in separate if part is not None]) == len(cells):
            problem = replace(whole.problem, exact=all(part.point.problem.exact for part in parts))
            stationary = all(part.stationary for part in parts)
            yield SearchResult(
                Point(problem, medians), stationary, any(p.degenerate for p in parts)
            )
        return
    starts = [medians]
    if (pooled := alone(slice(None), cells[0][1], start)) is not None:
        starts.append(np.clip(pooled.point.params[mean.origins], whole.lower, whole.upper))
    for params in starts:
        best = None
        for _ in range(_MOST_SWEEPS):
            params = params.copy()
            for rows, index in cells:
                if own[index].any() and (found := alone(rows, index, params, ~own)) is not None:
                    params[index] = found.point.params
            if not whole.problem.is_defined(params):
                break
            if best is not None and whole.problem.ssr(params) > best.point.ssr * (1 - 1e-6):
                break
            yield (best := whole.descend(params, maxiter // 10 + 1))
            params = best.point.params


def _is_settled(regression: Regression, solution: SearchResult, start: FloatArray) -> bool:
    """Whether the start was near to a minimum that leaves too little for another to explain."""
    point, problem = solution.point, solution.point.problem
    if not solution.converged:
        return False
    ratios = point.params / start
    if (far := ~((ratios > 1 / _NEAR) & (ratios < _NEAR))).any():
        # The start does not matter for a parameter that enters linearly.
        move = far * (start - point.params)
        change = problem.residuals(point.params + move) - point.residuals
        if not np.linalg.norm(change - point.matrix @ move) <= 1e-6 * np.linalg.norm(change):
            return False
    weights, response = regression.weights, regression.response
    total = weights @ (response - weights @ response / weights.sum()) ** 2
    share = point.ssr / total
    if not _LITTLE < share < 0.5:  # a curve that explains less than half may miss the main feature
        return bool(share <= _LITTLE)
    rows = slice(None, None, len(response) // _PILOT_ROWS + 1)
    residuals = point.residuals[rows]
    # Their autocorrelation along a covariate is the share of the residuals that is a pattern.
    chance = min(0.3, 2.5 / np.sqrt(len(residuals)))
    limit = max(chance, _LITTLE / share) * (residuals @ residuals)
    ordered = (residuals[np.argsort(x[rows], kind="stable")] for x in regression.columns)
    return all(series[1:] @ series[:-1] < limit for series in ordered)


class Outcome(NamedTuple):
    """The lowest point found, the user's start, where that led, and what else was tried."""

    best: SearchResult
    start: FloatArray
    local: SearchResult | None
    searched: bool = False
    obstacle: str = ""


def _examined(regression: Regression, start: FloatArray) -> Regression:
    """Refuse a mean that no search could fit, and note its precision."""
    if (call := regression.mean.call) is not None:
        names = np.array(regression.mean.param_names)
        fixed = set(names[regression.lower == regression.upper])
        call.curve.check(call.argument(regression.inputs), len(set(call.param_names) - fixed))
    try:
        values = regression.problem.mean(np.nan_to_num(start, nan=1.0))
    except ArithmeticError:  # a poor start, from which the search may recover
        return regression
    if np.iscomplexobj(values):
        raise ValueError("the mean must be real, but the function returned complex numbers")
    single = values.dtype == np.float32
    return replace(regression, eps=float(np.finfo(np.float32).eps)) if single else regression


def _obstacle(regression: Regression, start: FloatArray) -> str:
    """Return why a wide search would take too much time or memory, or nothing."""
    size = len(getattr(regression.mean, "curve", regression.mean).param_names)
    if size > _MOST_SEARCHED:
        return f"A wide search is limited to {_MOST_SEARCHED} parameters, received {size}"
    if len(regression.response) > _MANY_ROWS and not regression.sampled(_SEARCH_ROWS, start):
        return f"A wide search is limited to {_MANY_ROWS:,} rows if the mean reaches across rows"
    return ""


def minimise(regression: Regression, start: FloatArray, maxiter: int, search: Any) -> Outcome:
    """Find the lowest minimum. ``start`` is NaN where it is not given; ``search`` is as in fit."""
    regression, names = _examined(regression, start), np.array(regression.mean.param_names)
    local, absent = None, np.isnan(start)
    if absent.any() and not search:
        raise ValueError(f"search=False needs a starting value for {listed(names[absent])}")
    if not absent.any() and regression.problem.is_defined(start):
        local = regression.descend(start, maxiter, persist=not search)
        if not search or (search == "auto" and _is_settled(regression, local, start)):
            return Outcome(local, start, local)
    obstacle = _obstacle(regression, start) if search else ""
    if obstacle and (absent.any() or search != "auto"):
        raise LimitError(f"{obstacle}; give every parameter a start, and pass search=False")
    wide = bool(search) and not obstacle
    best = lowest([*filter(None, [local]), *(regression.explore(start, maxiter) if wide else [])])
    if best is None:
        given = listed(f"{n} = {v:g}" for n, v in zip(names[~absent], start[~absent], strict=True))
        places = [f"at the starting values ({given})"] if given else []
        raise ValueError(
            f"the mean is undefined or overflows {' and '.join(places + ['in a search'] * wide)}; "
            "check the model, or choose other starting values"
        )
    if local and not best.converged:  # other kinds of step may get further from the start
        best = lowest([best, regression.descend(start, maxiter, persist=True)]) or best
    return Outcome(best, start, local, wide, obstacle)
