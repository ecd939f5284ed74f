"""Rows that depend on their neighbours in time: one series, or the units of a panel."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from scipy.linalg import solve_banded

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.autocorrelation import detect_serial
from statsmodels_zeta.dependence.autoregression import MOST_LAGS, Autoregression, first_order
from statsmodels_zeta.dependence.base import (
    Dependence,
    Independent,
    Operator,
    Pattern,
    Whitened,
    WildErrors,
    deal_groups,
    is_positive,
)
from statsmodels_zeta.dependence.block_length import MOVING_OVER_STATIONARY
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.correlation import Lags, is_absorbed
from statsmodels_zeta.dependence.lag_sums import weighted_lags, window_moments
from statsmodels_zeta.dependence.resampling.draws import (
    Resampler,
    draw_moving_blocks,
    draw_stationary,
)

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
    bootstrap_scheme = "block"

    @cached_property
    def order(self) -> IntArray | slice:
        """The index that sorts rows by unit and time; a slice if they are sorted already."""
        return time_order(self.times, self.units)

    @cached_property
    def ranks(self) -> IntArray | slice:
        """The index that undoes ``order``."""
        return self.order if isinstance(self.order, slice) else as_ints(np.argsort(self.order))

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

    @property
    def centring_factor(self) -> float:
        # Centring costs about one block's share of the series.
        return 1 + 1.5 / self.dof

    def with_long_blocks(self) -> Dependence:
        is_automatic = not self.declared and self.units is None and self.lag_weights is None
        if not is_automatic or self.length == 1:
            return self
        return replace(self, length=max(self.length, isqrt(len(self.times))))

    def for_errors(self) -> Dependence:
        if (units := self.partitions[0].codes) is not None:
            return Clustered(codes=units)
        # Random signs already keep a variance that changes over time.
        return self if self.needs_correlation else Independent(nobs=len(self.times))

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        return 1.0 if self.units is None else nobs / df_resid

    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray:
        scores, clock, length = scores[self.order], self.clock, self.length
        if self.cov_type == "block":
            # Whole blocks only, about their own mean. Gaps leave some blocks with fewer rows.
            sums, products = window_moments(scores, means, clock, length, length - 1, clock[-1] + 1)
            centring = np.column_stack([np.eye(scores.shape[1]), -sums[:-1] / sums[-1]])
            return centring @ products @ centring.T * (len(scores) / sums[-1])
        if self.lag_weights is not None:
            weighted = weighted_lags(scores - means, clock, self.lag_weights)
            if is_positive(weighted):
                return weighted
        # Two rows share windows in proportion to Bartlett's weight, if windows overhang the ends.
        products = window_moments(scores, means, clock, length, 0, clock[-1] + length)[1]
        return products[:-1, :-1] / length

    @cached_property
    def _walk(self) -> tuple[FloatArray, IntArray, IntArray]:
        """The steps of a random walk seen only where a row's window starts or ends."""
        edges = np.union1d(self.clock, self.clock + self.length)
        starts = self.clock[self.ranks]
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
        count = min(max(nobs // (2 * self.length), 8), nobs)
        return np.arange(nobs)[self.ranks] * count // nobs

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        if self.units is not None and self.units.max() + 1 >= count:
            return deal_groups(self.units, count, rng)
        nobs = len(self.times)
        rounds = max(1, nobs // (_LENGTHS_IN_A_FOLD_BLOCK * self.length * count))
        # Each run of blocks visits every fold, so that no fold must extrapolate a trend far.
        dealt = rng.permuted(np.tile(np.arange(count), (rounds, 1)), axis=1).ravel()
        return dealt[np.arange(nobs)[self.ranks] * len(dealt) // nobs]

    def pattern(self, used: FloatArray, model: FloatArray) -> Pattern:
        order, units = self.order, self.units
        effects = units is not None and not is_absorbed(units, used, model)
        sorted_units = np.zeros(used.size, np.int64) if units is None else as_ints(units[order])
        cells = None if isinstance(self.ranks, slice) else self.ranks
        most = MOST_LAGS if effects else int(np.clip(2 * self.length, 4, MOST_LAGS))
        return Lags(cells, as_ints(self.times[order]), sorted_units, most, effects, used)

    def wild_errors(
        self, errors: FloatArray, residualise: Operator, scale: FloatArray, rng: np.random.Generator
    ) -> WildErrors:
        # Tapered multipliers understate a long-run variance, so a single series gets a model.
        if self.units is not None:
            return super().wild_errors(errors, residualise, scale, rng)
        order, ranks = self.order, self.ranks

        def observe(series: FloatArray) -> FloatArray:
            return as_floats((residualise(series[:, ranks] * scale) / scale)[:, order])

        steps = labels.whole_steps(np.diff(self.times[order]))
        model = Autoregression.fit((errors / scale)[order], steps, observe, rng)
        return WildErrors(
            lambda generator, count: model.draw(generator, count)[:, ranks] * scale,
            f"wild, AR({model.partials.shape[1]})",
        )

    def whitened(self, resid: FloatArray, basis: FloatArray) -> Whitened:
        # Blocks and kernels miss part of a strong autocorrelation. An AR(1) filter leaves little.
        order, ranks, gaps = self.order, self.ranks, np.diff(self.clock)
        if not self.autocorrelated or self.length == 1 or not np.any(gaps == 1):
            return Whitened(resid, self)
        rho = first_order(resid[order], basis[order], gaps)
        links = np.append(0, np.where(gaps < self.length, rho**gaps, 0))
        filtered = resid[order] - links * np.roll(resid[order], 1)
        left: Dependence = replace(self, autocorrelated=False)
        if not (self.declared or detect_serial(filtered, filtered).levels):
            left = Independent(nobs=len(resid))
        bands = np.array([-links, np.ones(len(links))])
        return Whitened(
            filtered[ranks],
            left,
            lambda weights: solve_banded((0, 1), bands, weights[order])[ranks],
        )

    def block_resampler(self, stationary: bool) -> Resampler:
        length, nobs = self.length, len(self.times)
        if stationary and not self.declared:
            length = max(1, round(length / MOVING_OVER_STATIONARY))
        draw = draw_stationary if stationary else draw_moving_blocks
        return Resampler(nobs, np.arange(nobs)[self.ranks], draw, length)


def time_order(times: IntArray, units: IntArray | None = None) -> IntArray | slice:
    """Return the index that sorts by unit and then time, or a slice if nothing would move."""
    key = times if units is None else units * (np.ptp(times) + 1) + times
    return slice(None) if np.all(key[1:] >= key[:-1]) else np.argsort(key, kind="stable")
