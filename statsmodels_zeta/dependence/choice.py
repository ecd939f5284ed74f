"""From ``cov_type`` and ``cov_kwds`` to a description of the dependence between rows.

A variance is one function under ``@_variance``. Its keyword arguments are its ``cov_kwds``.
"""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from numbers import Real
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.checks import check_choice, check_count, check_keys
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.base import Dependence, Independent, group_sums
from statsmodels_zeta.dependence.block_length import whole_length
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.evidence import is_timed, serial_evidence
from statsmodels_zeta.dependence.serial import GroupSum, Serial, time_order
from statsmodels_zeta.dependence.spatial import MOST_AXES, Spatial

Builder = Callable[..., Dependence]

_VARIANCES: dict[str, tuple[Builder, dict[str, bool]]] = {}
_ALIASES = dict.fromkeys(["nonrobust", "HC0", "HC1", "HC2", "HC3"], "iid")
_FEWEST_GROUPS = 4

# Weights as functions of lag / (maxlags + 1). Bartlett's need none.
_KERNELS: dict[str, Callable[[FloatArray], FloatArray] | None] = {
    "bartlett": None,
    "uniform": np.ones_like,
    "parzen": lambda u: np.where(u <= 0.5, 1 - 6 * u**2 * (1 - u), 2 * (1 - u) ** 3),
}


def choose_dependence(
    fit: MeanFit,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    noise: FloatArray | None = None,
) -> Dependence:
    """Return the dependence that the user declared, or that the fit declared, or that is found.

    Parameters
    ----------
    fit : MeanFit
    cov_type : str
        ``"auto"``, ``"iid"``, ``"block"``, ``"HAC"``, ``"cluster"``, ``"hac-panel"``,
        ``"hac-groupsum"`` or ``"spatial"``.
    cov_kwds : mapping, optional
        Its options. They add to the fit's own, if the fit declared the same type.
    noise : ndarray, optional
        The residuals net of smooth misfit, from which automatic lengths are chosen.

    Returns
    -------
    Dependence
        Blocks of length 1 are returned as ``Independent``.
    """
    if not isinstance(cov_kwds, Mapping | None):
        raise ValueError(f"cov_kwds must be a dict, received {type(cov_kwds).__name__}")
    name = check_choice("cov_type", cov_type, ["auto", *_VARIANCES, *_ALIASES])
    inherited = "block" if fit.cov_type in ("auto", *_ALIASES) else fit.cov_type
    name = inherited if name == "auto" else _ALIASES.get(name, name)
    build, required = _VARIANCES[name]
    check_keys(f"cov_kwds for cov_type={name!r}", cov_kwds or {}, required)
    options = {k: v for k, v in fit.cov_kwds.items() if name == inherited and k in required}
    options.update(cov_kwds or {})
    if absent := [key for key in required if required[key] and options.get(key) is None]:
        raise ValueError(f"cov_type={name!r} needs {' and '.join(map(repr, absent))} in cov_kwds")
    return build(fit, noise, **options)


def is_undeclared(fit: MeanFit, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> bool:
    """Whether neither the user nor the fit says how rows depend on each other."""
    return str(cov_type).lower() == fit.cov_type == "auto" and not cov_kwds


def is_independent(cov_type: str) -> bool:
    """Whether the user says that rows are independent, so that nothing is to be inferred."""
    return str(cov_type).lower() in ("iid", *map(str.lower, _ALIASES))


def _variance(name: str) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        options = list(signature(build).parameters.values())[2:]
        _VARIANCES[name] = build, {key.name: key.default is Parameter.empty for key in options}
        return build

    return register


@_variance("iid")
def _iid(fit: MeanFit, noise: FloatArray | None) -> Dependence:
    return Independent(nobs=fit.nobs)


@_variance("block")
def _block(
    fit: MeanFit, noise: FloatArray | None, block_length: Any = None, time: Any = None
) -> Dependence:
    times = _series_times(fit, time)
    length, autocorrelated = _serial_length(fit, noise, times, time, block_length is None)
    if block_length is not None:
        length = check_count("block_length", block_length)
        _check_reach("block_length", length, max(1, fit.nobs // 2), "half of the rows")
    if length == 1:
        return Independent(nobs=fit.nobs, cov_type="block")
    declared = block_length is not None
    return Serial(times=times, length=length, autocorrelated=autocorrelated, declared=declared)


@_variance("HAC")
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
        length = check_count("maxlags", maxlags, 0) + 1
        _check_reach("maxlags", maxlags, fit.nobs // 2, "half of the rows")
    return _lagged("HAC", times, None, length, kernel, maxlags, autocorrelated)


@_variance("cluster")
def _cluster(fit: MeanFit, noise: FloatArray | None, groups: Any) -> Dependence:
    ways = [labels.label_codes(way) for way in labels.read_columns(fit.rows, "groups", groups)]
    if len(ways) not in (1, 2):
        raise ValueError(f"groups needs 1 or 2 columns, received {len(ways)}")
    for codes in ways:
        _check_enough(codes.max() + 1, "clusters", "cluster at a finer level")
    return Clustered(codes=ways[0], second=ways[1] if len(ways) == 2 else None)


@_variance("hac-panel")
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
        times = labels.read_periods(labels.read_column(fit.rows, "time", time))
    if groups is None:
        # As in statsmodels, a new unit starts wherever time fails to advance.
        units = as_ints(np.cumsum(np.diff(times, prepend=times[0] - 1) <= 0))
    else:
        units = labels.label_codes(labels.read_column(fit.rows, "groups", groups))
    if time is None:
        times = _times_within(units, fit.rows.positions)
    _check_distinct(times, units)
    if maxlags is None:
        errors = (fit.resid if noise is None else noise)[time_order(times, units)]
        length = min(whole_length(errors, errors**2), int(np.ptp(times)) + 1)
    else:
        length = check_count("maxlags", maxlags, 0) + 1
        _check_reach("maxlags", maxlags, fit.nobs // 2, "half of the rows")
    return _lagged("hac-panel", times, units, length, kernel, maxlags)


@_variance("hac-groupsum")
def _group_sum(
    fit: MeanFit,
    noise: FloatArray | None,
    time: Any,
    groups: Any = None,
    maxlags: Any = None,
    kernel: Any = "bartlett",
) -> Dependence:
    row_times = labels.read_periods(labels.read_column(fit.rows, "time", time))
    codes = labels.label_codes(row_times)
    times = np.empty(codes.max() + 1, np.int64)
    times[codes] = row_times
    _check_enough(len(times), "periods", "use cov_type='cluster' with the units as groups")
    if maxlags is None:
        errors = fit.resid if noise is None else noise
        powers = np.column_stack([errors, errors**2])
        length = whole_length(*group_sums(codes, powers - powers.mean(axis=0)).T)
    else:
        length = check_count("maxlags", maxlags, 0) + 1
        _check_reach("maxlags", maxlags, len(times) - 1, "one less than the periods")
    units = None
    if groups is not None:
        units = labels.label_codes(labels.read_column(fit.rows, "groups", groups))
    periods = _lagged("hac-groupsum", times, None, length, kernel, maxlags)
    return GroupSum(periods=periods, codes=codes, units=units)


@_variance("spatial")
def _spatial(fit: MeanFit, noise: FloatArray | None, coords: Any, cutoff: Any) -> Dependence:
    axes = [
        labels.read_numbers("coords", c) for c in labels.read_columns(fit.rows, "coords", coords)
    ]
    if not 1 <= len(axes) <= MOST_AXES:
        raise ValueError(f"coords needs 1 to {MOST_AXES} columns, received {len(axes)}")
    if not isinstance(cutoff, Real) or not 0 < float(cutoff) < np.inf:
        raise ValueError(f"cutoff must be a positive distance, received {cutoff!r}")
    extent = max(map(np.ptp, axes))
    if extent > 1e15 * float(cutoff):
        raise ValueError(f"cutoff {cutoff:g} is below the precision of coords; check its units")
    spatial = Spatial(coords=np.column_stack(axes), cutoff=float(cutoff))
    if spatial.mean_weight > 0.5:
        raise ValueError(
            f"cutoff {cutoff:g} makes most rows neighbours, as coords span only {extent:g}; "
            "give a shorter one, in the units of coords"
        )
    return spatial


def _series_times(fit: MeanFit, time: Any) -> IntArray:
    if time is None:
        return labels.implied_periods(fit.rows)
    times = labels.read_periods(labels.read_column(fit.rows, "time", time))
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


def _lagged(
    cov_type: str,
    times: IntArray,
    units: IntArray | None,
    length: int,
    kernel: Any,
    maxlags: Any,
    autocorrelated: bool = True,
) -> Serial:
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


def _check_enough(count: int, what: str, remedy: str) -> None:
    if count < _FEWEST_GROUPS:
        raise ValueError(
            f"the variance needs at least {_FEWEST_GROUPS} {what}, received {count}; {remedy}"
        )


def _check_reach(name: str, value: int, most: int, meaning: str) -> None:
    if value > most:
        raise ValueError(f"{name} must be at most {most} ({meaning}), received {value}")
