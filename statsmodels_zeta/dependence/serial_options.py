"""From the ``cov_kwds`` of ``"block"``, ``"HAC"`` and ``"hac-panel"`` to times, units and lags."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.autocorrelation import is_timed, serial_evidence
from statsmodels_zeta.dependence.base import (
    Dependence,
    Independent,
    reads_cov_type,
)
from statsmodels_zeta.dependence.block_length import whole_length
from statsmodels_zeta.dependence.serial import Serial, time_order

_HALF = "half of the rows"
# Weights as functions of lag / (maxlags + 1). Bartlett's need none.
_KERNELS: dict[str, Callable[[FloatArray], FloatArray] | None] = {
    "bartlett": None,
    "uniform": np.ones_like,
    "parzen": lambda u: np.where(u <= 0.5, 1 - 6 * u**2 * (1 - u), 2 * (1 - u) ** 3),
}


@reads_cov_type("block")
def _block(
    fit: MeanFit, noise: FloatArray | None, block_length: Any = None, time: Any = None
) -> Dependence:
    times = _series_times(fit, time)
    length, autocorrelated = _serial_length(fit, noise, times, time, block_length is None)
    if block_length is not None:
        length = check_count("block_length", block_length)
        _check_reach("block_length", length, max(1, fit.nobs // 2))
    if length == 1:
        return Independent(nobs=fit.nobs, cov_type="block")
    declared = block_length is not None
    return Serial(times=times, length=length, autocorrelated=autocorrelated, declared=declared)


@reads_cov_type("HAC")
def _hac(
    fit: MeanFit,
    noise: FloatArray | None,
    maxlags: Any = None,
    kernel: Any = "bartlett",
    time: Any = None,
) -> Dependence:
    times = _series_times(fit, time)
    length, autocorrelated = _serial_length(fit, noise, times, time, maxlags is None)
    if maxlags is not None:
        length = lag_length(maxlags, fit.nobs // 2)
    return lagged("HAC", times, None, length, kernel, maxlags, autocorrelated)


@reads_cov_type("hac-panel")
def _panel(
    fit: MeanFit,
    noise: FloatArray | None,
    groups: Any = None,
    time: Any = None,
    maxlags: Any = None,
    kernel: Any = "bartlett",
) -> Dependence:
    if groups is None and time is None:
        raise ValueError("cov_type='hac-panel' needs 'groups' or 'time' in cov_kwds")
    if time is not None:
        times = labels.read_times(fit.rows, time)
    if groups is None:
        # As in statsmodels, a new unit starts wherever time fails to advance.
        units = as_ints(np.cumsum(np.diff(times, prepend=times[0] - 1) <= 0))
    else:
        units = labels.read_groups(fit.rows, groups)
    if time is None:
        times = _times_within(units, fit.rows.positions)
    _check_distinct(times, units)
    if maxlags is None:
        errors = (fit.resid if noise is None else noise)[time_order(times, units)]
        length = min(whole_length(errors, errors**2), int(np.ptp(times)) + 1)
    else:
        length = lag_length(maxlags, fit.nobs // 2)
    return lagged("hac-panel", times, units, length, kernel, maxlags)


def _series_times(fit: MeanFit, time: Any) -> IntArray:
    if time is None:
        return labels.implied_periods(fit.rows)
    times = labels.read_times(fit.rows, time)
    _check_distinct(times, None)
    return times


def _times_within(units: IntArray, positions: IntArray) -> IntArray:
    """Count each unit's periods from its rows' positions, whether units are stacked or mixed."""
    order = np.argsort(units, kind="stable")
    continues = np.diff(units[order], prepend=-1) == 0
    steps = np.zeros(len(units), np.int64)
    steps[continues] = labels.whole_steps(np.diff(positions[order], prepend=0)[continues])
    elapsed = np.cumsum(steps)
    times = np.empty_like(elapsed)
    times[order] = elapsed - elapsed[~continues][units[order]]
    return times


def _serial_length(
    fit: MeanFit, noise: FloatArray | None, times: IntArray, time: Any, automatic: bool
) -> tuple[int, bool]:
    """Return the automatic length, if it is wanted, and whether the errors are autocorrelated."""
    order = time_order(times)
    found = serial_evidence(fit, noise, order, time is not None or is_timed(fit))
    if not (automatic and any(found)):
        return 1, found.levels
    series = (fit.resid if noise is None or found.misfit else noise)[order]
    return max(2, whole_length(series, series**2)), found.levels


def lagged(
    cov_type: str,
    times: IntArray,
    units: IntArray | None,
    length: int,
    kernel: Any,
    maxlags: Any,
    autocorrelated: bool = True,
) -> Serial:
    """Return the dependence that weighs lags by a kernel. It is declared if ``maxlags`` was."""
    return Serial(
        cov_type=cov_type,
        times=times,
        units=units,
        length=length,
        lag_weights=_lag_weights(kernel, length),
        autocorrelated=autocorrelated,
        declared=maxlags is not None,
    )


def _lag_weights(kernel: Any, length: int) -> FloatArray | None:
    """Evaluate a named kernel, or a function of ``maxlags`` such as statsmodels takes."""
    fractions = np.arange(length) / length
    if not callable(kernel):
        shape = _KERNELS[check_choice("kernel", kernel, _KERNELS)]
        return None if shape is None else shape(fractions)
    weights = np.asarray(kernel(length - 1), np.float64)
    if weights.shape != (length,) or not np.isfinite(weights).all():
        raise ValueError(f"kernel must return {length} finite weights, for lags 0 to {length - 1}")
    return None if np.allclose(weights, 1 - fractions) else weights


def _check_distinct(times: IntArray, units: IntArray | None) -> None:
    order = time_order(times, units)
    repeats = np.diff(times[order]) == 0
    if units is not None:
        repeats &= np.diff(units[order]) == 0
    if repeats.any():
        where = "" if units is None else " within a unit"
        remedy = "'hac-panel'" if units is None else "'cluster'"
        raise ValueError(
            f"time repeats{where} in {repeats.sum()} rows; use cov_type={remedy} or 'hac-groupsum'"
        )


def lag_length(maxlags: Any, most: int, meaning: str = _HALF) -> int:
    """Check ``maxlags``, and return it plus one."""
    lags = check_count("maxlags", maxlags, 0)
    _check_reach("maxlags", lags, most, meaning)
    return lags + 1


def _check_reach(name: str, value: int, most: int, meaning: str = _HALF) -> None:
    if value > most:
        raise ValueError(f"{name} must be at most {most} ({meaning}), received {value}")
