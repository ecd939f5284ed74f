"""Variable projection (Golub and Pereyra 1973), on many trial values at once."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.probing import probing
from statsmodels_zeta.models.nonlinear.problem import Problem

_RIDGE = 1e-13  # keeps the cross-products of collinear unit columns invertible
_LEAST_GAIN = 1e-8  # a relative fall in the sum of squares that is worth another step
_LEAST_PACE = 0.01  # of the gap to the best trial, which a step must close to catch up
_TINY = 1e-150  # a shorter vector's square underflows
_MOST_DAMPING = 1e6


class Trials(NamedTuple):
    """Rows of parameters, each with its weighted residuals and its linear part's unit columns."""

    params: FloatArray
    ssr: FloatArray
    residuals: FloatArray
    columns: FloatArray

    def take(self, rows: Any) -> "Trials":
        """Return some of the trials."""
        return Trials(*(part[rows] for part in self))


def _lengths(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def _regress(columns: FloatArray, targets: FloatArray, ridge: Any = _RIDGE) -> FloatArray:
    """Return each trial's coefficients. Columns and targets lie along the last axis."""
    across = columns.transpose(0, 2, 1)
    gram, sums = columns @ across + ridge * np.eye(columns.shape[1]), targets @ across
    if columns.shape[1] == 1:  # the usual case, in which LAPACK's overhead would be all the cost
        return sums / gram
    return np.linalg.solve(gram, sums.transpose(0, 2, 1)).transpose(0, 2, 1)


def _broadcasts(function: Callable[[Any], Any] | None, probes: FloatArray) -> bool:
    """Whether columns of parameters give what one call for each row gives."""
    with probing("arrays of parameters"):
        if function is not None:
            together = function(list(probes.T[:, :, None]))
            apart = np.array([function(row) for row in probes])
            return together.shape == apart.shape and np.allclose(together, apart, 1e-6, 0, True)
    return False


class Projection:
    """A problem in which the parameters that enter linearly are solved for, and not searched.

    Parameters
    ----------
    problem : Problem
    probes : ndarray
        Rows of varied parameters, on which the mean shows how it behaves.
    """

    def __init__(self, problem: Problem, probes: FloatArray) -> None:
        self.problem, free = problem, problem.lower < problem.upper
        self.vectorised = _broadcasts(problem.mean, probes[:3])
        self._has_gradient = _broadcasts(problem.gradient, probes[:3])
        linear = self._find_linear(probes, free)
        self._target = problem.root * problem.response
        self.linear, self.searched = np.flatnonzero(linear), np.flatnonzero(free & ~linear)

    def _one_mean(self, params: FloatArray) -> Any:
        with probing("extreme parameters"):
            if not np.iscomplexobj(values := self.problem.mean(params)):
                return values
        return np.full(len(self.problem.response), np.nan)

    def _means(self, values: Sequence[FloatArray]) -> FloatArray:
        """Return weighted means, from an array for each parameter whose last axis has length 1."""
        if self.vectorised:
            with probing("extreme parameters"):  # one trial may be refused
                return self.problem.mean(values) * self.problem.root
        points = np.concatenate(np.broadcast_arrays(*values), axis=-1)
        means = np.array([self._one_mean(row) for row in points.reshape(-1, len(values))])
        return means.reshape(*points.shape[:-1], -1) * self.problem.root

    def _find_linear(self, probes: FloatArray, free: BoolArray) -> BoolArray:
        """Mark parameters whose effect is the same wherever they and the others marked stand."""
        linear, eps = np.zeros(len(free), dtype=bool), self.problem.eps
        moves = np.roll(probes, 1, axis=0) - probes
        for index in np.flatnonzero(free):
            linear[index], move = True, moves * (np.arange(len(free)) == index)
            elsewhere = probes + 0.3 * linear * moves
            points = np.array([probes, probes + move, elsewhere, elsewhere + move])
            means = self._means(list(np.moveaxis(points, 2, 0)[..., None]))
            here, there = means[1::2] - means[::2]
            effect = _lengths(here) + _lengths(there)
            visible = effect > eps ** (1 / 3) * _lengths(means).max(axis=0)
            same = (_lengths(here - there) < eps**0.5 * effect)[visible]
            # Not all, as cancellation inside the mean can spoil a probe.
            linear[index] = same.sum() > 0.75 * len(same)
        return linear

    def _coefficients(self, columns: FloatArray, target: FloatArray, lengths: Any) -> FloatArray:
        """Solve for the linear parameters, holding each at the first bound that it crosses."""
        coefs = _regress(columns, target)
        if self.problem.bounded:
            low, high = (b[self.linear] * lengths for b in (self.problem.lower, self.problem.upper))
            held = np.zeros(coefs.shape, dtype=bool)
            while (crossed := ~held & ((coefs < low) | (coefs > high))).any():
                held |= crossed
                fixed = np.where(held, np.clip(coefs, low, high), 0)
                free = columns * ~held.transpose(0, 2, 1)
                coefs = fixed + _regress(free, target - fixed @ columns)
        return coefs

    def project(self, params: FloatArray) -> Trials:
        """Return the trials with their best linear parameters; undefined ones have ``ssr`` inf."""
        problem, count = self.problem, len(self.linear)
        if not count:
            residuals = self._target - self._means(list(params.T[:, :, None]))
            ssr = _lengths(residuals) ** 2
            ssr[np.isnan(ssr)] = np.inf
            return Trials(params.copy(), ssr, residuals, residuals[:, None][:, :0])
        values = list(params.T[:, :, None, None])
        for index, switch in zip(self.linear, np.eye(count + 1)[1:], strict=True):
            values[index] = switch[None, :, None]
        means = np.broadcast_to(self._means(values), (len(params), count + 1, len(self._target)))
        columns, target = means[:, 1:] - means[:, :1], self._target - means[:, :1]
        lengths = _lengths(columns)[:, None]
        usable = np.isfinite(lengths).all(axis=(1, 2))
        lengths[~(lengths > _TINY)] = 1.0
        columns /= lengths.transpose(0, 2, 1)
        columns[~usable] = 0.0
        coefs = self._coefficients(columns, target, lengths)
        residuals, params = (target - coefs @ columns)[:, 0], params.copy()
        params[:, self.linear] = (coefs / lengths)[:, 0]
        ssr = _lengths(residuals) ** 2
        ssr[~(usable & np.isfinite(ssr))] = np.inf
        return Trials(np.clip(params, problem.lower, problem.upper), ssr, residuals, columns)

    def slopes(self, params: FloatArray) -> FloatArray:
        """Return the weighted mean's derivatives, by trial, searched parameter and row."""
        problem, count = self.problem, len(self.searched)
        if self._has_gradient and problem.gradient is not None:
            matrix = problem.gradient(params.T[:, :, None])
            slopes = matrix.transpose(0, 2, 1)[:, self.searched] * problem.root
        else:
            sizes = np.abs(params[:, self.searched])
            steps = problem.eps**0.5 * np.where(sizes > 0, sizes, 1.0)
            points = np.repeat(params[:, None], count + 1, axis=1)
            points[:, np.arange(count) + 1, self.searched] += steps
            means = self._means(list(np.moveaxis(points, 2, 0)[..., None]))
            slopes = (means[:, 1:] - means[:, :1]) / steps[:, :, None]
        slopes[~np.isfinite(slopes)] = 0.0
        return slopes

    def _step(self, trials: Trials, damping: FloatArray) -> FloatArray:
        """Return the parameters after a Marquardt step on Kaufman's (1975) projected Jacobian."""
        params, problem = trials.params.copy(), self.problem
        slopes, values, columns = self.slopes(params), params[:, self.searched], trials.columns
        if problem.bounded:
            pull = np.zeros_like(params)
            pull[:, self.searched] = (slopes @ trials.residuals[:, :, None])[:, :, 0]
            held = (params <= problem.lower) & (pull <= 0) | (params >= problem.upper) & (pull >= 0)
            slopes = slopes * ~held[:, self.searched, None]
            columns = columns * ~held[:, self.linear, None]
        if len(self.linear):
            slopes = slopes - _regress(columns, slopes) @ columns
        # A parameter with little effect would otherwise leap onto a plateau.
        least = np.sqrt(trials.ssr)[:, None] / np.where(values == 0, np.inf, np.abs(values))
        scale = np.maximum(_lengths(slopes), 0.3 * least) + _TINY
        units = slopes / scale[:, :, None]
        units[~np.isfinite(units)] = 0.0
        step = _regress(units, trials.residuals[:, None], damping[:, None, None] + _RIDGE)
        params[:, self.searched] += step[:, 0] / scale
        return np.clip(params, problem.lower, problem.upper)

    def _are_sound(self, trials: Trials) -> BoolArray:
        """Mark the trials whose fit is not made of rounding errors, as it is near infinity."""
        if not len(self.linear):
            return np.isfinite(trials.ssr)
        target = self._target
        noise = _lengths(target - self._means(list(trials.params.T[:, :, None])) - trials.residuals)
        allowed = 1e-6 * np.sqrt(trials.ssr) + 1e3 * self.problem.eps * _lengths(target)
        return np.isfinite(trials.ssr) & (noise <= allowed)

    def refine(self, trials: Trials, steps: int, is_last: bool = False) -> Trials:
        """Move each trial downhill for at most ``steps`` steps, and return them best first.

        If ``is_last``, a trial stops once its pace could not catch the best in the steps left.
        """
        trials = trials.take(self._are_sound(trials))
        damping, active = np.full(len(trials.ssr), 1e-2), np.arange(len(trials.ssr))
        for left in range(steps, 0, -2):
            if not len(active):
                break
            moved, before = trials.take(active), trials.ssr[active]
            # The first step may climb the wall of a curved valley, which the second comes down.
            for _ in range(2):
                moved = self.project(self._step(moved, damping[active]))
                better = (moved.ssr < trials.ssr[active]) & self._are_sound(moved)
                for whole, part in zip(trials, moved, strict=True):
                    whole[active[better]] = part[better]
            damping[active] *= np.where(trials.ssr[active] < before, 0.1, 20.0)
            gain = np.maximum(before - trials.ssr[active], np.abs(before - moved.ssr))
            pace = 2 / left if is_last else _LEAST_PACE
            needed = np.maximum(_LEAST_GAIN * before, pace * (before - trials.ssr.min()))
            active = active[(gain > needed) & (damping[active] < _MOST_DAMPING)]
        return trials.take(np.argsort(trials.ssr, kind="stable"))
