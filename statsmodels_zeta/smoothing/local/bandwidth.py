"""Choose a local polynomial's bandwidths from the data."""

from collections.abc import Callable
from functools import cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, IntArray, as_floats
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.ties import find_copies, label_rows
from statsmodels_zeta.smoothing.binning import merge_in_boxes
from statsmodels_zeta.smoothing.local.bandwidth_criteria import (
    MOST_FOLDS,
    Criterion,
    Score,
    SearchSample,
)
from statsmodels_zeta.smoothing.local.cells import Cells, collapse, local_spread, spread
from statsmodels_zeta.smoothing.local.paths import EXACT, ROUGH, check_cost, pair_cost
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother
from statsmodels_zeta.smoothing.local.terms import Request, term_count

RULES = ("cv", "aic")
# By number of numeric covariates: how many boxes stand for a large sample during the search.
_BOXES = {1: 1000, 2: 8000, 3: 20000}
_MOST_LEVEL_COMBINATIONS = 12
_EXACT_COST, _MOST_COST = 4e6, 2e7
_LEAST_ODDS = 1e-4
_SCAN_STEP, _AXIS_STEP = 0.35, 1.0
_MOST_SEPARATE = 14


class ChosenBandwidth(NamedTuple):
    """A bandwidth or λ for each covariate, and the criterion's value on the rows searched."""

    bandwidth: FloatArray
    score: float


def select_bandwidth(
    smoother: LocalSmoother,
    response: FloatArray,
    rule: str = "cv",
    *,
    common: bool = False,
    folds: IntArray | None = None,
    observed: FloatArray | None = None,
) -> ChosenBandwidth:
    """Minimise cross-validation (``"cv"``) or the corrected AIC (``"aic"``).

    Parameters
    ----------
    smoother : LocalSmoother
    response : ndarray
    rule : str
    common : bool
        Whether every numeric bandwidth is the same multiple of its covariate's spread.
    folds : ndarray of int, optional
        A label of each row's block or cluster. Rows are then predicted without the others of their
        label, under either rule. More than ten labels are dealt in turn into ten folds.
    observed : ndarray, optional
        The response as observed, of which ``response`` may be the residuals. If it shows whole
        rows to be repeated, a row is left out together with its copies.

    Examples
    --------
    >>> from statsmodels_zeta.core.records import Covariate
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> smoother = LocalSmoother([Covariate("x", x)])
    >>> bool(0.3 < select_bandwidth(smoother, np.sin(2 * x) + noise / 2).bandwidth[0] < 1)
    True
    """
    rule = check_choice("bandwidth", rule, RULES)
    sample = _sample(smoother, response, folds, observed)
    dimension, count = len(smoother.numeric), sample.cells.points.shape[1]
    if len(sample.response) < (least := term_count(dimension, smoother.degree) + 3):
        raise ValueError(
            f"choosing a bandwidth for degree {smoother.degree} in {dimension} numeric covariates "
            f"needs at least {least} distinct rows, received {len(sample.response)}; lower the "
            "degree or use fewer covariates"
        )
    if dimension > _MOST_SEPARATE and not common:
        raise LimitError(
            f"separate bandwidths are chosen for at most {_MOST_SEPARATE} numeric covariates, "
            f"received {dimension}; use fewer, or an additive smoother"
        )
    search = _BandwidthSearch(smoother, rule, common)
    with serial_blas():
        if count**2 * search.pair_cost <= _EXACT_COST:
            return search.run(sample)
        levels = sample.cells.points[dimension:]
        combinations = label_rows(levels).max() + 1 if len(levels) else 1
        if dimension in _BOXES and combinations <= _MOST_LEVEL_COMBINATIONS:
            return search.on_boxes(sample, _BOXES[dimension])
        if dimension not in _BOXES:
            check_cost(count**2 * search.pair_cost / 2, count)
        return search.on_subset(sample)


def _sample(
    smoother: LocalSmoother,
    response: FloatArray,
    folds: IntArray | None,
    observed: FloatArray | None,
) -> SearchSample:
    cells = smoother.cells
    weights = np.ones(len(response)) if smoother.weights is None else smoother.weights
    if folds is not None:
        folds = np.unique(folds, return_inverse=True)[1] % MOST_FOLDS
    sample = SearchSample(cells, response, weights, folds)
    has_ties = cells.points.shape[1] < len(response)
    copies = find_copies(smoother.columns, observed) if has_ties and observed is not None else None
    if copies is not None:
        first, mass = (
            np.unique(copies, return_index=True)[1],
            as_floats(np.bincount(copies, weights)),
        )
        sample = sample.rows(first, Cells(cells.points, cells.codes[first]))._replace(weights=mass)
    if not sample.weights.all():
        sample = _subset(sample, np.flatnonzero(sample.weights))
    if sample.folds is not None and not np.ptp(sample.folds):
        raise ValueError("cross-validation needs at least 2 blocks or clusters, received 1")
    return sample


def _subset(sample: SearchSample, rows: IntArray) -> SearchSample:
    return sample.rows(rows, collapse(sample.cells.points[:, sample.cells.codes[rows]]))


class _BandwidthSearch:
    """A search over log multiples of each spread, followed by the log odds of each λ."""

    def __init__(self, smoother: LocalSmoother, rule: str, common: bool) -> None:
        self.smoother, self.rule = smoother, rule
        self.dimension = dimension = len(smoother.numeric)
        columns, others = smoother.columns[:dimension], smoother.level_counts[smoother.factors] - 1
        self.spreads = as_floats([(spread if common else local_spread)(x) for x in columns])
        self.separate = [] if common or dimension == 1 else range(dimension)
        self.ranges = as_floats([np.ptp(column) for column in columns])
        # At the top, a window weighs all rows almost alike.
        self.top = np.log([*(10 * self.ranges / self.spreads), *others])
        axes = np.eye(len(self.top))
        self.together = axes[:dimension].sum(axis=0)
        self.directions = list(axes[dimension if common else 0 :])
        if dimension > 1 or (common and dimension):
            self.directions.append(self.together)
        window = smoother.window(self.bandwidth(self.top))
        orders = (2 * smoother.degree, smoother.degree)
        self.pair_cost = pair_cost([Request(window, np.empty(0), orders, window.widths)])

    def bandwidth(self, position: FloatArray) -> FloatArray:
        smoother, values = self.smoother, np.exp(position)
        bandwidth, odds = np.empty(len(values)), values[self.dimension :]
        scale = self.spreads * sqrt(0.2) / smoother.kernel.sd
        bandwidth[smoother.numeric] = values[: self.dimension] * scale
        bandwidth[smoother.factors] = odds / (1 + odds) * (odds > 1.001 * _LEAST_ODDS)
        return bandwidth

    def on_boxes(self, sample: SearchSample, boxes: int) -> ChosenBandwidth:
        """Search with nearby rows merged, in finer boxes if the best window spans only a few."""
        cells, dimension, ceiling = sample.cells, self.dimension, np.inf
        while cells.points.shape[1] > 2 * boxes:
            labels, centres, _, side = merge_in_boxes(
                cells.points, cells.total(None), self.spreads, boxes
            )
            merged = collapse(centres)
            coarse = sample._replace(cells=Cells(merged.points, merged.codes[labels][cells.codes]))
            position, score = self.minimise(coarse, 1.5 * side, ceiling)
            if position[:dimension].min() > log((1 + 2 / dimension) * side) or boxes > 5e4:
                return ChosenBandwidth(self.bandwidth(position), score)
            boxes, ceiling = 4 * boxes, position[:dimension].max() + 1
        return self.run(sample)

    def on_subset(self, sample: SearchSample) -> ChosenBandwidth:
        """Search on evenly spaced cells, and shrink the result at the rate that theory gives."""
        count = sample.cells.points.shape[1]
        share = min(1.0, sqrt(_MOST_COST / self.pair_cost) / count)
        chosen = np.zeros(count, dtype=np.bool_)
        chosen[np.linspace(0, count - 1, round(share * count)).round().astype(np.int64)] = True
        position, score = self.minimise(_subset(sample, np.flatnonzero(chosen[sample.cells.codes])))
        order = 2 * (self.smoother.degree // 2 + 1)
        rates = np.where(self.together, 1, order) / (2 * order + self.dimension)
        position += rates * log(share) * (position < self.top - 0.1)
        return ChosenBandwidth(self.bandwidth(position), score)

    def run(self, sample: SearchSample) -> ChosenBandwidth:
        position, score = self.minimise(sample)
        return ChosenBandwidth(self.bandwidth(position), score)

    def minimise(
        self, sample: SearchSample, least: float = 0.0, ceiling: float = np.inf
    ) -> tuple[FloatArray, float]:
        """Scan a common multiple for the best valley, then descend in it.

        Multiples above ``ceiling`` have already lost, on coarser boxes.
        """
        points, smoother, dimension = sample.cells.points, self.smoother, self.dimension
        exact = not least and points.shape[1] ** 2 * self.pair_cost <= _EXACT_COST
        accuracy = EXACT if exact else ROUGH
        criterion = Criterion(sample, self.rule, smoother.degree, dimension, accuracy)
        # A window narrower than the usual gap between distinct values changes nothing more.
        gaps = [np.median(np.diff(np.unique(x), append=np.inf)) for x in points[:dimension]]
        floors = np.maximum(least, 0.5 * as_floats(gaps) / self.spreads)
        bottom = np.log([*floors, *[_LEAST_ODDS] * len(smoother.factors)])

        def inside(position: FloatArray) -> FloatArray:
            return np.minimum(np.maximum(position, bottom), self.top)

        @cache
        def evaluate(position: tuple[float, ...]) -> Score:
            return criterion(smoother.window(self.bandwidth(np.array(position))))

        def score(position: FloatArray) -> Score:
            return evaluate(tuple(inside(position).round(9)))

        position = np.where(self.together, self.top, log(0.25))
        if dimension:
            lowest, tolerance = bottom[:dimension].min(), 1e-4 if exact else 0.02
            position = _scan(score, position, self.together > 0, (lowest, ceiling), tolerance)
        # One covariate's detail may be far finer than the common multiple can afford.
        for k in self.separate:
            start = np.where(axis := np.arange(len(position)) == k, self.top, position)
            found = _scan(score, start, axis, (bottom[k], np.inf), np.inf, _AXIS_STEP)
            position = min(position, found, key=lambda place: score(place).value)
        if len(self.top) > 1 or not dimension:
            tolerance = 0.2 if len(self.directions) > 7 else 0.01 if exact else 0.08
            position = _descend(score, inside, position, self.directions, tolerance)
        return inside(position), score(position).value


def _scan(
    score: Callable[[FloatArray], Score],
    start: FloatArray,
    moving: BoolArray,
    limits: tuple[float, float],
    tolerance: float,
    step: float = _SCAN_STEP,
) -> FloatArray:
    """Lower the ``moving`` bandwidths together until the fit is too rough, and return the best."""

    def value(level: float) -> float:
        return min(score(np.where(moving, level, start)).value, 1e300)

    level, (bottom, ceiling) = float(start[moving].max()), limits
    levels, values = [], []
    while True:
        if level <= max(ceiling, bottom):
            levels.append(level)
            values.append(value(level))
            load = score(np.where(moving, level, start)).load
            if level <= bottom or load > (0.6 if values[-1] == min(values) else 0.15):
                break
        # Windows wider than the bulk of the data differ little.
        level -= max(step, (level - log(3)) / 2)
    best = int(np.argmin(values))
    level = levels[best]
    if best and values[best] < 1e300 and tolerance < step:
        bounds = (levels[min(best + 1, len(levels) - 1)], levels[best - 1])
        found = minimize_scalar(value, bounds=bounds, options={"xatol": tolerance})
        level = found.x if found.fun < values[best] else level
    return np.where(moving, level, start)


def _descend(
    score: Callable[[FloatArray], Score],
    inside: Callable[[FloatArray], FloatArray],
    position: FloatArray,
    directions: list[FloatArray],
    tolerance: float,
) -> FloatArray:
    """Compass search, whose strides grow while they gain and are halved when none does."""
    position, step = inside(position), 1.4
    best = score(position).value
    while step > tolerance:
        before = best
        for direction in directions:
            for stride in (-step, step):
                start = position
                while (value := score(trial := inside(position + stride * direction)).value) < best:
                    position, best, stride = trial, value, 1.5 * stride
                if position is not start:
                    break
        if not before - best > 1e-5 * abs(best):
            step /= 2
    return position
