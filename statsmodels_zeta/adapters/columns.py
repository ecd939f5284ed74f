"""From columns of any dtype to numbers and covariates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from statsmodels_zeta.adapters.rows import aligner_of, as_column, as_table
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.records import Covariate, Rows

Found = tuple[tuple[Covariate, ...], tuple[str, ...]]  # covariates, and notes on them

NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal"}
_TIMES = {"datetime", "datetime64", "date", "period"}
_SCREEN = 64  # values looked at before a pass over all of them


def _object_kind(column: Any) -> str:
    return infer_dtype(column, skipna=True) if column.dtype == object else ""


def is_time(column: Any) -> bool:
    """Whether a column holds timestamps, dates or periods."""
    return (
        column.dtype.kind == "M"
        or isinstance(column.dtype, pd.PeriodDtype)
        or _object_kind(column) in _TIMES
    )


def is_text(column: Any) -> bool:
    """Whether a column holds labels other than those of a categorical."""
    if column.dtype == object:
        return _object_kind(column) not in NUMBER_KINDS | _TIMES | {"boolean"}
    return not (
        column.dtype.kind in "biufcmM"
        or isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype)
        or pd.api.types.is_numeric_dtype(column.dtype)
    )


def _days(column: Any) -> FloatArray:
    stamps = pd.Index(column)
    if isinstance(stamps, pd.PeriodIndex):
        stamps = stamps.to_timestamp()
    moments = pd.DatetimeIndex(pd.to_datetime(stamps, utc=True)).tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def as_numbers(name: str, values: Any) -> FloatArray:
    """Return a column as floats: NaN where it is missing, and days for times and durations."""
    column = as_column(values)
    if isinstance(column, pd.Categorical):
        column = np.asarray(column)
    if is_time(column):
        return _days(column)
    if column.dtype.kind == "m":
        return pd.to_timedelta(column).to_numpy() / np.timedelta64(1, "D")
    if column.dtype.kind in "biuf" and isinstance(column, np.ndarray):
        return as_floats(column)
    if pd.api.types.is_numeric_dtype(column.dtype) and column.dtype.kind != "c":
        return as_floats(column.to_numpy(dtype=float, na_value=np.nan))
    if column.dtype.kind == "b" or _object_kind(column) in NUMBER_KINDS | {"boolean"}:
        return as_floats(np.where(pd.isna(column), np.nan, column))
    held = "complex numbers" if column.dtype.kind == "c" else "text"
    raise ValueError(
        f"{name!r} must hold real numbers, but holds {held}; convert it with pandas.to_numeric"
    )


def check_finite(name: str, values: FloatArray) -> tuple[float, float]:
    """Refuse infinite and missing values, and return the least and the greatest."""
    low, high = float(values.min()), float(values.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    if infinite := np.count_nonzero(np.isinf(values)):
        raise ValueError(
            f"{name!r} has {infinite} infinite value(s); drop those rows or set them to NaN, "
            "and fit again"
        )
    raise _missing(name, np.count_nonzero(np.isnan(values)))


def check_response(name: str, values: FloatArray) -> tuple[float, float]:
    """Refuse a response that is not finite or is constant; return the least and the greatest."""
    low, high = check_finite(name, values)
    if low == high:
        raise ValueError(
            f"the response {name!r} is constant, so any share of its variation is 0/0; "
            "check which rows are used"
        )
    return low, high


def _missing(name: str, count: Any) -> ValueError:
    return ValueError(
        f"{name!r} is missing on {count} of the rows that the fit used; fill it in, or drop "
        f"those rows (data.dropna(subset=[{name!r}])) and fit again"
    )


def _numeric(name: str, column: Any) -> Covariate | None:
    values = as_numbers(name, column)
    low, high = check_finite(name, values)
    if low == high:
        return None
    covariate = Covariate(name, values, is_time=is_time(column))
    if all(((part == low) | (part == high)).all() for part in (values[:_SCREEN], values)):
        codes = values == high
        levels = pd.Index(column[[np.argmin(codes), np.argmax(codes)]]).tolist()
        return replace(covariate, values=as_floats(codes), levels=tuple(levels), is_time=False)
    return covariate


def _codes(column: Any) -> tuple[Any, Any]:
    """Return codes, -1 where missing, and sorted levels of which some may be unused."""
    if isinstance(column, pd.Categorical):
        return column.codes, column.categories
    if isinstance(column, np.ndarray) and column.dtype.kind == "i":
        low, high = int(column.min()), int(column.max())
        if high - low < len(column):  # counting is several times faster than hashing
            return np.subtract(column, low, dtype=np.int64), np.arange(low, high + 1)
    return pd.factorize(column, sort=True)


def _factor(name: str, column: Any) -> Covariate | None:
    codes, levels = _codes(column)
    if codes.min() < 0:
        raise _missing(name, np.count_nonzero(codes < 0))
    used = np.bincount(codes, minlength=len(levels)) > 0
    if not used.all():
        codes, levels = (np.cumsum(used) - 1)[codes], levels[used]
    if len(levels) < 2:
        return None
    return Covariate(name, as_floats(codes), tuple(pd.Index(levels, tupleize_cols=False).tolist()))


def _is_number(label: Any) -> bool:
    try:
        float(str(label).replace(",", "").strip("$€£% "))
    except ValueError:
        return False
    return True


def refuse_numbers_as_text(name: str, levels: Sequence[Any]) -> None:
    """Refuse labels that are numbers, but for a few marks such as "n/a"."""
    sample = levels[:: len(levels) // _SCREEN + 1]
    if len(levels) > 2 and sum(map(_is_number, sample)) >= 0.8 * len(sample):
        raise ValueError(
            f"{name!r} holds numbers stored as text, such as {sample[len(sample) // 2]!r}; convert "
            f"it with pandas.to_numeric or, if these are labels, write C({name}) or use "
            "astype('category')"
        )


def make_covariate(name: str, values: Any, factor: bool = False) -> Covariate | None:
    """Return the covariate that a column holds, or None if it is constant.

    Text, booleans, categoricals and two-valued columns are factors, whatever ``factor`` says.
    """
    column = as_column(values)
    if factor or isinstance(column, pd.Categorical):
        return _factor(name, column)
    if not is_text(column):
        return _numeric(name, column)
    covariate = _factor(name, column)
    if covariate is not None:
        refuse_numbers_as_text(name, covariate.levels or ())
    return covariate


def make_covariates(columns: Mapping[str, Any], factors: Collection[str] = ()) -> Found:
    """Return the covariates in ``columns`` (kept rows only), and a note on any constant ones."""
    made = {name: make_covariate(name, column, name in factors) for name, column in columns.items()}
    constant = [name for name, covariate in made.items() if covariate is None]
    notes = (f"Dropped as constant: {listed(constant)}.",) if constant else ()
    return tuple(covariate for covariate in made.values() if covariate is not None), notes


def joined(columns: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Return both sets of columns. A name that is taken by other values gets a suffix."""
    both = dict(columns)
    for name, values in extra.items():
        if not np.array_equal(both.setdefault(name, values), values):
            both[f"{name} (2)"] = values
    return both


def listed(names: Iterable[str], most: int = 8) -> str:
    """Join names for a sentence, and count those past the first few."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def named_columns(values: Any, argument: str = "exog") -> dict[str, Any]:
    """Split a frame, mapping, Series or array into columns; unnamed ones are x1, x2, ..."""
    if hasattr(values, "to_pandas") or getattr(getattr(values, "dtype", None), "names", None):
        values = as_table(values)
    if isinstance(values, pd.DataFrame | Mapping):
        pairs = list(values.items())
    elif isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        pairs = [(getattr(values, "name", None), values)]
    else:
        array = as_column(values)
        if array.ndim not in (1, 2):
            raise ValueError(f"{argument} must have 1 or 2 dimensions, received {array.ndim}")
        pairs = [(None, column) for column in np.atleast_2d(array.T)]
    columns = {
        f"x{number}" if name is None else str(name): column
        for number, (name, column) in enumerate(pairs, 1)
    }
    if len(columns) < len(pairs):
        raise ValueError(f"{argument} has several columns with one name; rename all but one")
    return columns


def chosen_columns(covariates: Any, rows: Rows) -> dict[str, Any]:
    """Return the kept rows of each column that the argument ``covariates`` names or holds."""
    aligner = aligner_of(rows)
    if isinstance(covariates, str):
        covariates = [covariates]
    elif isinstance(covariates, set | frozenset):
        covariates = sorted(covariates)
    elif isinstance(covariates, pd.Index | np.ndarray) and len(covariates) < len(rows.labels):
        covariates = list(covariates) if infer_dtype(covariates) == "string" else covariates
    if isinstance(covariates, list | tuple) and (not covariates or aligner.is_several(covariates)):
        columns = {}
        for number, item in enumerate(covariates, 1):
            name = item if isinstance(item, str) else getattr(item, "name", None)
            columns[f"x{number}" if name is None else str(name)] = item
    else:
        columns = named_columns(covariates, "covariates")
    if not columns:
        raise ValueError("covariates is empty; name at least one, or leave it as None")
    return {name: aligner.column("covariates", values) for name, values in columns.items()}
