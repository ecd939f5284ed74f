"""Users' cluster labels, times and coordinates, as plain arrays on the rows of a fit."""

from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.records import Rows

_REGULAR_SHARE = 0.9
_LONGEST_GAP = 10**6
_FEWEST_GROUPS = 4


def read_columns(rows: Rows, name: str, values: Any) -> list[pd.Series]:
    """Return the columns in ``values``: names, arrays, a table, or a list of those."""
    aligned = rows.align(name, values)
    return [pd.Series(column) for column in aligned.reshape(len(aligned), -1).T]


def read_column(rows: Rows, name: str, values: Any) -> pd.Series:
    """Return the one column in ``values``."""
    columns = read_columns(rows, name, values)
    if len(columns) != 1:
        raise ValueError(f"{name} needs 1 column, received {len(columns)}")
    return columns[0]


def label_codes(labels: pd.Series | IntArray) -> IntArray:
    """Number labels in sorted order, so that the codes do not depend on the order of the rows."""
    try:
        return as_ints(pd.factorize(labels, sort=True)[0])
    except TypeError:
        return as_ints(pd.factorize(pd.Series(labels).map(repr), sort=True)[0])


def read_groups(rows: Rows, values: Any) -> IntArray:
    """Return the codes of one column of ``groups``."""
    return label_codes(read_column(rows, "groups", values))


def check_enough(count: int, what: str, remedy: str) -> None:
    """Refuse too few clusters or periods for a variance."""
    if count < _FEWEST_GROUPS:
        raise ValueError(
            f"the variance needs at least {_FEWEST_GROUPS} {what}, received {count}; {remedy}"
        )


def read_numbers(name: str, column: pd.Series) -> FloatArray:
    """Return a column of finite numbers."""
    if not pd.api.types.is_numeric_dtype(column := column.infer_objects()):
        raise ValueError(f"{name} must hold numbers, received {column.dtype}; use pd.to_numeric")
    numbers = column.to_numpy(np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} has infinite values; drop those rows and fit again")
    return numbers


def read_times(rows: Rows, values: Any) -> IntArray:
    """Return the period of each row, from one column of ``time``."""
    return _periods(read_column(rows, "time", values))


def _periods(times: pd.Series) -> IntArray:
    """Count periods from the first time, taking the usual step between times as one period."""
    codes, distinct = pd.factorize(times, sort=True)
    steps = whole_steps(_time_steps(pd.Index(distinct)))
    return as_ints(np.concatenate([[0], np.cumsum(steps)])[codes])


def whole_steps(steps: FloatArray) -> IntArray:
    """Round positive steps to multiples of the usual one. Months of any length count as one."""
    if len(steps) == 0:
        return as_ints(steps)
    usual = np.quantile(steps, 0.5, method="lower")
    return as_ints(np.clip(np.rint(steps / usual), 1, _LONGEST_GAP))


def _time_steps(distinct: pd.Index) -> FloatArray:
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    if distinct.dtype.kind == "m":
        distinct = pd.Index(pd.TimedeltaIndex(distinct).total_seconds())
    if distinct.dtype.kind == "M" or distinct.inferred_type in ("date", "datetime"):
        dates = pd.DatetimeIndex(distinct)
        days = np.asarray((dates[1:] - dates[:-1]) / pd.Timedelta(days=1))
        if len(days) and days.min() > 0.9 and np.median(days) < 1.1 and dates.day_of_week.max() < 5:
            # Where nothing happens at weekends, Monday follows Friday.
            stamps = dates.tz_localize(None).to_numpy().astype("datetime64[D]")
            return np.busday_count(stamps[:-1], stamps[1:]).astype(np.float64)
        return days
    if distinct.inferred_type == "string":
        raise ValueError("time holds text, whose order is unclear; convert it with pd.to_datetime")
    numbers = read_numbers("time", distinct.to_series())
    if 1500_01_01 < numbers[0] <= numbers[-1] < 2200_01_01 and not (numbers % 1).any():
        dates = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:  # days as 20191231
            return _time_steps(dates)
    for base, parts in ((100, 12), (10, 4)):  # months as 201912, quarters as 20194
        year, part = np.divmod(numbers, base)
        if np.isin(part, range(1, parts + 1)).all() and 1500 < year[0] <= year[-1] < 2500:
            return np.diff(parts * year + part)
    return np.diff(numbers)


def is_dated(rows: Rows) -> bool:
    """Whether the rows are labelled by distinct dates or periods."""
    labels = rows.labels
    dated = isinstance(labels, pd.PeriodIndex) or labels.dtype.kind == "M"
    return dated and not labels.hasnans and labels.is_unique


def implied_periods(rows: Rows) -> IntArray:
    """Return each row's period from an index of distinct dates, or else from its position."""
    labels = rows.labels
    if not is_dated(rows):
        return rows.positions
    if getattr(labels, "freq", None) is not None and isinstance(labels, pd.DatetimeIndex):
        return rows.positions if labels[0] < labels[-1] else rows.positions[-1] - rows.positions
    periods = _periods(pd.Series(labels))
    if np.mean(np.diff(np.sort(periods)) == 1) >= _REGULAR_SHARE:
        return periods
    # Irregular events, such as trades, depend on the event before however long ago it was.
    return rows.positions if labels.is_monotonic_increasing else label_codes(periods)
