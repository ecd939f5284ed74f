"""Rows that depend on all those of the same or of nearby periods."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.autoregression import MOST_LAGS
from statsmodels_zeta.dependence.base import (
    Dependence,
    Pattern,
    group_sums,
    reads_cov_type,
)
from statsmodels_zeta.dependence.block_length import whole_length
from statsmodels_zeta.dependence.correlation import Lags, cluster_pattern, is_absorbed
from statsmodels_zeta.dependence.resampling.draws import (
    Resampler,
)
from statsmodels_zeta.dependence.serial import Serial
from statsmodels_zeta.dependence.serial_options import lag_length, lagged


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
    bootstrap_scheme = "block"

    @property
    def times(self) -> IntArray:
        """Each row's period."""
        return self.periods.times[self.codes]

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

    @property
    def centring_factor(self) -> float:
        return self.periods.centring_factor

    def with_units(self, units: IntArray) -> Dependence:
        return replace(self, units=units) if self.units is None else self

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        count = len(self.periods.times)
        return (nobs - 1) / df_resid * count / (count - 1)

    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray:
        return self.periods.long_run(group_sums(self.codes, scores - means))

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        return self.periods.multipliers(rng, reps).take(self.codes, axis=1)

    def blocks(self) -> IntArray:
        return self.periods.blocks()[self.codes]

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        return self.periods.folds(count, rng)[self.codes]

    def pattern(self, used: FloatArray, model: FloatArray) -> Pattern | None:
        if is_absorbed(self.codes, used, model):
            # Units that are left out whole need no model.
            if self.units is None or self.partitions[0].codes is not None:
                return None
            return cluster_pattern([self.units], used, model)
        times = as_ints(self.periods.times)
        most = int(np.clip(2 * self.periods.length, 2, min(MOST_LAGS, max(2, len(times) // 4))))
        return Lags(as_ints(self.codes), times, np.zeros_like(times), most, False, used)

    def block_resampler(self, stationary: bool) -> Resampler:
        return replace(self.periods.block_resampler(stationary), codes=self.codes)


@reads_cov_type("hac-groupsum")
def _group_sum(
    fit: MeanFit,
    noise: FloatArray | None,
    time: Any,
    groups: Any = None,
    maxlags: Any = None,
    kernel: Any = "bartlett",
) -> Dependence:
    row_times = labels.read_times(fit.rows, time)
    codes = labels.label_codes(row_times)
    times = np.empty(codes.max() + 1, np.int64)
    times[codes] = row_times
    labels.check_enough(len(times), "periods", "use cov_type='cluster' with the units as groups")
    if maxlags is None:
        errors = fit.resid if noise is None else noise
        powers = np.column_stack([errors, errors**2])
        length = whole_length(*group_sums(codes, powers - powers.mean(axis=0)).T)
    else:
        length = lag_length(maxlags, len(times) - 1, "one less than the periods")
    units = None if groups is None else labels.read_groups(fit.rows, groups)
    periods = lagged("hac-groupsum", times, None, length, kernel, maxlags)
    return GroupSum(periods=periods, codes=codes, units=units)
