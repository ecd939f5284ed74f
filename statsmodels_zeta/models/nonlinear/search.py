"""A search for the lowest minimum, over values at the scales of the data. Its draws are seeded."""

from collections.abc import Sequence

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.models.nonlinear.problem import Problem
from statsmodels_zeta.models.nonlinear.projection import Projection, Trials

_PROBES = 24
_MOST_COLUMNS = 4  # whose scales enter one draw
_DRAWS, _FINALISTS = 768, 32  # in a round
_SCALAR_SHARE = 4  # a function that takes one trial at a time gets a quarter of them
_KEPT = 4  # minima that pass to the next round
_FIRST_STEPS, _LAST_STEPS = 12, 100
_MOST_ROUNDS, _MOST_IDLE = 16, 6
_SAME = 1e-6  # sums of squares this close belong to one minimum, or to its mirror images


class Scales:
    """Random parameters of the kinds that means have: places, widths, rates, powers and levels.

    ``start`` is NaN where the user gave no value.
    """

    def __init__(self, problem: Problem, columns: Sequence[FloatArray], start: FloatArray) -> None:
        self.problem, self.start, self.rng = problem, start, np.random.default_rng(0)
        distinct = [np.unique(column) for column in columns]
        self.columns = [x for x in distinct if len(x) > 2] or [np.arange(3.0)]

    def _between(self, low: float, high: float, count: int) -> FloatArray:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), count))

    def _from_column(self, x: FloatArray, count: int) -> list[FloatArray]:
        span, gap, rng = x[-1] - x[0], float(np.median(np.diff(x))), self.rng
        signs = rng.choice([1, -1], count, p=[0.65, 0.35])
        width = signs * self._between(gap / 2, 10 * np.abs(x).max(), count)
        place = np.interp(rng.uniform(0, len(x) - 1, count), np.arange(len(x)), x)
        frequency = rng.uniform(0, np.pi / gap, count) * rng.choice([1, 0.2], count)
        number = signs * self._between(0.1, 10, count)
        level = number * (np.abs(self.problem.response).max() or 1.0) ** rng.choice([1, -1], count)
        rare = [width**2, signs / width**2, 1 / width**3, np.exp(-1 / width), -np.log(abs(width))]
        rare += [frequency, 2 * np.pi / frequency, x[0] + span * rng.uniform(-1, 2, count), level]
        return [place, width, 1 / width, number] * 3 + rare

    def draw(self, count: int) -> FloatArray:
        """Return ``count`` rows of parameters within the bounds."""
        rng, lower, upper = self.rng, self.problem.lower, self.problem.upper
        shape = count, len(self.start)
        chosen = rng.permutation(len(self.columns))[:_MOST_COLUMNS]
        pool = np.ravel([self._from_column(self.columns[k], count) for k in chosen])
        draws = rng.choice(pool, shape)
        # Each row trusts the start's signs and sizes to its own degree.
        near = self.start * 100 ** (rng.uniform(-1, 1, shape) * rng.uniform(size=(count, 1)) ** 0.5)
        trusted = rng.uniform(size=shape) < rng.uniform(-0.5, 1.2, (count, 1))
        draws = np.where(trusted & (np.abs(near) > 0), near, draws)
        inside = np.where(np.isfinite(lower), lower + np.abs(draws), upper - np.abs(draws))
        spread = lower + (upper - lower) * rng.uniform(size=shape)
        inside = np.where(np.isfinite(spread), spread, inside)
        return np.where((lower <= draws) & (draws <= upper), draws, inside)

    def redraw(self, parents: FloatArray, searched: IntArray, count: int) -> FloatArray:
        """Return runs of copies of ``parents``; in each run, one to three parameters are new."""
        runs = count // (_DRAWS // _FINALISTS)
        ranks = self.rng.permuted(np.tile(np.arange(len(searched)), (runs, 1)), axis=1)
        new = np.zeros((runs, len(self.start)), dtype=bool)
        new[:, searched] = ranks <= self.rng.integers(3, size=(runs, 1))
        run = np.arange(count) * runs // count
        copies, rng = parents[run % len(parents)], self.rng
        # Values like those of other parameters let two terms share what one has covered.
        borrowed = np.take_along_axis(copies, rng.choice(searched, copies.shape), axis=1)
        borrowed = np.clip(
            borrowed * rng.lognormal(0, 0.3, copies.shape), self.problem.lower, self.problem.upper
        )
        values = np.where(run[:, None] % 3 == 0, borrowed, self.draw(count))
        return np.where(new[run], values, copies)


def _finalists(projection: Projection, params: FloatArray, count: int) -> FloatArray:
    """Return the best trial in each run, and in each range of one parameter.

    The very best would all lie in one valley.
    """
    ssr = np.concatenate([projection.project(part).ssr for part in np.array_split(params, 4)])
    ranked = np.argsort(params[:, projection.searched[-1]], kind="stable")
    strata = np.array_split(np.arange(len(ssr)), count) + np.array_split(ranked, count // 2)
    return params[np.unique([rows[np.argmin(ssr[rows])] for rows in strata if len(rows)])]


def _distinct(projection: Projection, trials: Trials, start: FloatArray) -> Trials:
    """Return one of each set of trials that fit equally well, best first.

    It is the one whose mean is least sensitive to its parameters, which rules out aliased
    frequencies, and then the one nearest to the start, which chooses among mirror images.
    """
    values, home = trials.params[:, projection.searched], start[projection.searched]
    home = np.where(np.abs(home) > 0, home, 1.0)
    sensitivity = np.linalg.norm(projection.slopes(trials.params) * values[:, :, None], axis=(1, 2))
    distance = (np.log(np.abs(values / home) + 1e-9) ** 2 + 10 * (values * home < 0)).sum(axis=1)
    cost = np.log(sensitivity + 1e-300) + 0.05 * np.log1p(distance)
    exact = _SAME**4 * np.sum((projection.problem.root * projection.problem.response) ** 2)
    # Rounding of a very sensitive parameter can lower a sum by luck.
    ssr = (np.sqrt(trials.ssr) + 10 * projection.problem.eps * sensitivity) ** 2
    ranked = np.sort(ssr)
    sets = np.cumsum(np.diff(ranked, prepend=-np.inf) > _SAME * ranked + exact)
    sets = sets[np.argsort(np.argsort(ssr))]
    order = np.lexsort((cost, sets))
    return trials.take(order[np.unique(sets[order], return_index=True)[1]])


def find_minima(
    problem: Problem,
    columns: Sequence[FloatArray],
    start: FloatArray,
    maxiter: int,
    proposed: FloatArray | None = None,
) -> Trials:
    """Return the lowest minima that were found, roughly and best first.

    Parameters
    ----------
    problem : Problem
        On few rows.
    columns : list of ndarray
        The covariates, which give the scales.
    start : ndarray
        NaN where there is no starting value.
    maxiter : int
    proposed : ndarray, optional
        A curve's own trials, with NaN for the parameters that it leaves open.
    """
    scales = Scales(problem, columns, start)
    params = scales.draw(_DRAWS if proposed is None else len(proposed))
    if proposed is not None:
        params = np.where(
            (problem.lower <= proposed) & (proposed <= problem.upper), proposed, params
        )
    projection = Projection(problem, scales.rng.choice(params, _PROBES))
    searched, share = projection.searched, 1 if projection.vectorised else _SCALAR_SHARE
    count, finalists = _DRAWS // share, _FINALISTS // share
    kept = np.where(np.isnan(start), params[:1], start)
    if not len(searched):
        return projection.refine(projection.project(kept), 0)
    # Rounds to try without a gain: the more parameters are drawn at random, the more valleys.
    patience = len(searched) if proposed is None else np.isnan(proposed[0, searched]).sum()
    params = params[: len(params) // share]
    least, idle = np.inf, 0
    for _ in range(_MOST_ROUNDS):
        entrants = np.vstack([kept, _finalists(projection, params, finalists)])
        found = projection.refine(projection.project(entrants), min(_FIRST_STEPS, maxiter))
        if len(found.ssr):
            found = _distinct(projection, found, start).take(slice(finalists // 4))
            found = projection.refine(found, min(_LAST_STEPS, maxiter), is_last=True)
            found = _distinct(projection, found, start).take(slice(_KEPT))
            idle = 0 if found.ssr[0] < least * (1 - 1e3 * _SAME) else idle + 1
            least, kept = found.ssr[0], found.params
            if idle >= min(patience, _MOST_IDLE):
                break
        params = np.vstack([scales.redraw(kept, searched, count // 2), scales.draw(count // 2)])
    return found
