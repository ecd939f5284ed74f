"""Rows that depend on their neighbours in time: one series, a panel, or period sums."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.dependence.base import (
    Dependence,
    Independent,
    deal_groups,
    group_sums,
    is_positive,
)
from statsmodels_zeta.dependence.clustered import Clustered

_MOST_PERIODS = 100_000_000
_LENGTHS_IN_A_FOLD_BLOCK = 5
_SOURCES = {
    "block": "Variances allow for serial dependence through the moving blocks of Künsch (1989)",
    "HAC": "Variances allow for serial dependence, after Newey and West (1987)",
    "hac-panel": "Units were taken as independent, and variances allow for serial dependence "
    "within each, after Newey and West (1987)",
    "hac-groupsum": "Variances allow for any dependence within a period and for serial dependence "
    "between periods, after Driscoll and Kraay (1998)",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Serial(Dependence):
    """Dependence in time, for ``"block"``, ``"HAC"`` and ``"hac-panel"``.

    Attributes
    ----------
    times : ndarray
        Each row's period. They need not be sorted, and do not repeat within a unit.
    units : ndarray or None
        Each row's unit in a panel. Units are independent.
    length : int
        The block length, or the largest lag plus one.
    lag_weights : ndarray or None
        The weights of lags 0 to ``length - 1``; None for Bartlett's.
    autocorrelated : bool
        Whether the errors' levels are correlated, and not merely their squares or the misfit.
    declared : bool
        Whether the user gave the length.
    """

    times: IntArray
    length: int
    units: IntArray | None = None
    lag_weights: FloatArray | None = None
    autocorrelated: bool = True
    declared: bool = True
    cov_type: str = "block"

    @cached_property
    def order(self) -> IntArray | slice:
        """The index that sorts rows by unit and time; a slice if they are sorted already."""
        return time_order(self.times, self.units)

    @cached_property
    def clock(self) -> IntArray:
        """The sorted rows' times on one line, with gaps and changes of unit cut to ``length``."""
        steps = np.minimum(np.diff(self.times[self.order]), self.length)
        if self.units is not None:
            steps[np.diff(self.units[self.order]) != 0] = self.length
        return as_ints(np.concatenate([[0], np.cumsum(steps)]))

    @property
    def description(self) -> str:
        if self.cov_type == "block":
            return f"block, length {self.length}"
        return f"{self.cov_type}, {self.length - 1} lag{'s' * (self.length != 2)}"

    @property
    def explanation(self) -> str:
        text = f"{_SOURCES[self.cov_type]}: {self.description}."
        if self.lag_weights is not None:
            text += " The lags were weighted by the kernel that was given, not by Bartlett's."
        if not self.declared:
            text += (
                " That length was chosen from the data, starting from the rule of Patton, Politis "
                "and White (2009)."
            )
        return text

    @property
    def dof(self) -> float:
        weights = 1 - np.arange(self.length) / self.length
        if self.lag_weights is not None:
            weights = self.lag_weights
        independent = len(self.times) / (2 * weights @ weights - weights[0] ** 2)
        units = 0 if self.units is None else self.units.max()
        return float(max(independent - 1, units, 1))

    @property
    def block_length(self) -> int | None:
        return self.length if self.cov_type == "block" else None

    @property
    def length_options(self) -> dict[str, Any]:
        return super().length_options or {"maxlags": self.length - 1}

    @property
    def dimensions(self) -> list[IntArray]:
        return [self.times] if self.units is None else [self.units, self.times]

    @property
    def groups(self) -> IntArray | None:
        return self.units

    @property
    def needs_correlation(self) -> bool:
        return (self.autocorrelated or self.declared) and self.partitions[0].codes is None

    def for_errors(self) -> Dependence:
        if (units := self.partitions[0].codes) is not None:
            return Clustered(codes=units)
        # Random signs already keep a variance that changes over time.
        return self if self.needs_correlation else Independent(nobs=len(self.times))

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        return 1.0 if self.units is None else nobs / df_resid

    def _centred_long_run(self, scores: FloatArray) -> FloatArray:
        scores, clock, length = as_floats(scores[self.order]), self.clock, self.length
        if self.cov_type == "block":
            # Whole blocks only, about their own mean. Gaps leave some blocks with fewer rows.
            sums, products = _window_moments(scores, clock, length, length - 1, clock[-1] + 1)
            centring = np.column_stack([np.eye(scores.shape[1]), -sums[:-1] / sums[-1]])
            return centring @ products @ centring.T * (len(scores) / sums[-1])
        if self.lag_weights is not None:
            weighted = _weighted_lags(scores, clock, self.lag_weights)
            if is_positive(weighted):
                return weighted
        # Two rows share windows in proportion to Bartlett's weight, if windows overhang the ends.
        return _window_moments(scores, clock, length, 0, clock[-1] + length)[1][:-1, :-1] / length

    @cached_property
    def _walk(self) -> tuple[FloatArray, IntArray, IntArray]:
        """The steps of a random walk seen only where a row's window starts or ends."""
        edges = np.union1d(self.clock, self.clock + self.length)
        starts = np.empty_like(self.clock)
        starts[self.order] = self.clock
        steps = np.sqrt(np.diff(edges, prepend=0) / self.length)
        return steps, edges.searchsorted(starts), edges.searchsorted(starts + self.length)

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        steps, starts, ends = self._walk
        walk = rng.standard_normal((reps, len(steps)))
        walk *= steps
        np.cumsum(walk, axis=1, out=walk)
        return walk.take(ends, axis=1) - walk.take(starts, axis=1)

    def blocks(self) -> IntArray:
        nobs = len(self.times)
        blocks = np.empty(nobs, np.int64)
        blocks[self.order] = np.arange(nobs) * min(max(nobs // (2 * self.length), 8), nobs) // nobs
        return blocks

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        if self.units is not None and self.units.max() + 1 >= count:
            return deal_groups(self.units, count, rng)
        nobs = len(self.times)
        rounds = max(1, nobs // (_LENGTHS_IN_A_FOLD_BLOCK * self.length * count))
        # Each run of blocks visits every fold, so that no fold must extrapolate a trend far.
        dealt = rng.permuted(np.tile(np.arange(count), (rounds, 1)), axis=1).ravel()
        folds = np.empty(nobs, np.int64)
        folds[self.order] = dealt[np.arange(nobs) * len(dealt) // nobs]
        return folds


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupSum(Dependence):
    """Driscoll and Kraay's variance: rows of the same or of nearby periods may be dependent.

    Attributes
    ----------
    periods : Serial
        The dependence between the distinct periods, in order.
    codes : ndarray
        Each row's position in ``periods``.
    units : ndarray or None
        Each row's unit, if it was declared.
    """

    periods: Serial
    codes: IntArray
    units: IntArray | None = None
    cov_type: str = "hac-groupsum"

    @property
    def times(self) -> IntArray:
        """Each row's period."""
        return self.periods.times[self.codes]

    @property
    def length(self) -> int:
        """The largest lag plus one."""
        return self.periods.length

    @property
    def description(self) -> str:
        return self.periods.description

    @property
    def explanation(self) -> str:
        return self.periods.explanation

    @property
    def length_options(self) -> dict[str, Any]:
        return self.periods.length_options

    @property
    def dimensions(self) -> list[IntArray]:
        return [self.times] if self.units is None else [self.units, self.times]

    @property
    def dof(self) -> float:
        return self.periods.dof

    @property
    def groups(self) -> IntArray | None:
        return self.units

    @property
    def needs_correlation(self) -> bool:
        return True

    def with_units(self, units: IntArray) -> Dependence:
        return replace(self, units=units) if self.units is None else self

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        count = len(self.periods.times)
        return (nobs - 1) / df_resid * count / (count - 1)

    def _centred_long_run(self, scores: FloatArray) -> FloatArray:
        return self.periods.long_run(group_sums(self.codes, scores))

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        return self.periods.multipliers(rng, reps).take(self.codes, axis=1)

    def blocks(self) -> IntArray:
        return self.periods.blocks()[self.codes]

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        return self.periods.folds(count, rng)[self.codes]


def time_order(times: IntArray, units: IntArray | None = None) -> IntArray | slice:
    """Return the index that sorts by unit and then time, or a slice if nothing would move."""
    key = times if units is None else units * (np.ptp(times) + 1) + times
    return slice(None) if np.all(key[1:] >= key[:-1]) else np.argsort(key, kind="stable")


@compiled
def _window_moments(
    scores: FloatArray, clock: IntArray, length: int, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """Sum S and SS' over the windows that end at times ``first`` to ``stop - 1``.

    S holds a window's column sums and then its number of rows. It changes only when a row enters
    or leaves, so the cost depends on neither the length nor the gaps.
    """
    nobs, width = scores.shape
    window = np.zeros(width + 1)
    sums = np.zeros(width + 1)
    products = np.zeros((width + 1, width + 1))
    entered = left = now = 0
    while now < stop:
        if entered < nobs and clock[entered] == now:
            for a in range(width):
                window[a] += scores[entered, a]
            entered += 1
        if clock[left] + length == now:
            for a in range(width):
                window[a] -= scores[left, a]
            left += 1
        window[width] = entered - left
        change = min(clock[left] + length, clock[entered] if entered < nobs else stop)
        repeats = change - max(now, first)
        if repeats > 0:
            for a in range(width + 1):
                total = repeats * window[a]
                sums[a] += total
                for b in range(a + 1):
                    products[a, b] += total * window[b]
        now = change
    for a in range(width + 1):
        for b in range(a):
            products[b, a] = products[a, b]
    return sums, products


def _weighted_lags(scores: FloatArray, clock: IntArray, weights: FloatArray) -> FloatArray:
    """Sum the lagged cross-products under any weights, as a filter applied by FFT."""
    from scipy import fft

    if clock[-1] > _MOST_PERIODS:
        raise LimitError(
            f"this HAC kernel is limited to {_MOST_PERIODS:,} periods, gaps included, and the data "
            f"span {clock[-1]:,}; use kernel='bartlett'"
        )
    size = fft.next_fast_len(int(clock[-1]) + len(weights), real=True)
    gain = 2 * fft.rfft(weights, size).real - weights[0]
    filtered = [
        fft.irfft(fft.rfft(np.bincount(clock, column), size) * gain, size)[clock]
        for column in scores.T
    ]
    products = np.array(filtered) @ scores
    return (products + products.T) / 2
