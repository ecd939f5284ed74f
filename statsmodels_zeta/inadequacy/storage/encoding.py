"""Records, arrays and row labels as JSON and plain arrays, and back. Nothing is pickled."""

import datetime
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

# Each type of label, its parts, and how it is rebuilt from them. Subclasses come first.
_LABELS: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *items: items),
    "NA": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": (datetime.datetime, lambda x: [x.isoformat()], pd.Timestamp),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: [pd.Timedelta(x).value], pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], pd.Period),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
}


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return a description of ``value`` that JSON can hold, and put its arrays into ``arrays``."""
    if isinstance(value, np.generic):
        value = pd.Index([value])[0] if value.dtype.kind in "mM" else value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, pd.Index):
        kind, parts = _index_parts(value)
        return {"index": kind, "parts": [encode(x, arrays) for x in (tuple(value.names), *parts)]}
    if is_dataclass(value) and type(value).__module__.startswith("statsmodels_zeta."):
        members = {
            field.name: encode(getattr(value, field.name), arrays) for field in fields(value)
        }
        return {"record": type(value).__name__, "fields": members}
    for name, (kind, split, _) in _LABELS.items():
        if isinstance(value, kind):
            return {"label": name, "parts": [encode(part, arrays) for part in split(value)]}
    return str(value)


def decode(value: Any, arrays: Any, records: Mapping[str, Callable[..., Any]]) -> Any:
    """Undo :func:`encode`. Only ``records`` can be rebuilt, each from its fields."""
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "record" in value:
        members = {
            name: decode(member, arrays, records) for name, member in value["fields"].items()
        }
        return records[value["record"]](**members)
    parts = [decode(part, arrays, records) for part in value["parts"]]
    if "index" in value:
        return _INDEXES[value["index"]](*parts[1:]).set_names(list(parts[0]))
    return _LABELS[value["label"]][2](*parts)


def _index_parts(index: pd.Index) -> tuple[str, tuple[Any, ...]]:
    if isinstance(index, pd.RangeIndex):
        return "range", (index.start, index.stop, index.step)
    if isinstance(index, pd.MultiIndex):
        return "multi", tuple(index.get_level_values(k) for k in range(index.nlevels))
    if isinstance(index, pd.CategoricalIndex):
        return "categorical", (np.asarray(index.codes), index.categories, index.ordered)
    if isinstance(index, pd.PeriodIndex):
        return "period", (index.asi8, str(index.dtype))
    if isinstance(index, pd.DatetimeIndex):
        zone = None if index.tz is None else _zone_name(index)
        stamps = index if index.tz is None else index.tz_convert(None)
        # A custom calendar cannot be rebuilt from its name.
        return "datetime", (stamps.to_numpy(), zone, index.freq is not None)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        return "plain", (index.to_numpy(),)
    return "listed", (tuple(index), str(index.dtype))


def _zone_name(index: pd.DatetimeIndex) -> str:
    """Return a name under which pandas finds a zone with the same clock; failing that, UTC."""
    path = str(getattr(index.tz, "_filename", "")).replace("\\", "/")
    offset = index[0].strftime("%z")
    for name in (str(index.tz), path.rpartition("zoneinfo/")[2], f"UTC{offset[:3]}:{offset[3:5]}"):
        with suppress(KeyError, ValueError, OSError):
            if name and index.tz_convert(name).tz_localize(None).equals(index.tz_localize(None)):
                return name
    return "UTC"


def _datetimes(stamps: Any, zone: str | None, is_regular: bool) -> pd.Index:
    index = pd.DatetimeIndex(stamps)
    if zone is not None:
        index = index.tz_localize("UTC")
        # The instants are right in any zone, and this machine may not know the name.
        with suppress(KeyError, ValueError, OSError):
            index = index.tz_convert(zone)
    return pd.DatetimeIndex(index, freq="infer") if is_regular else index


def _listed(items: tuple[Any, ...], dtype: str) -> pd.Index:
    index = pd.Index(list(items), dtype=object, tupleize_cols=False)
    # Some dtypes cannot be rebuilt from their names. The labels themselves are what matters.
    with suppress(TypeError, ValueError, ImportError, NotImplementedError):
        return index.astype(dtype)
    return index


_INDEXES: dict[str, Callable[..., pd.Index]] = {
    "range": pd.RangeIndex,
    "multi": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "categorical": lambda *parts: pd.CategoricalIndex(pd.Categorical.from_codes(*parts)),
    "period": lambda ordinals, dtype: pd.PeriodIndex(pd.arrays.PeriodArray(ordinals, dtype=dtype)),
    "datetime": _datetimes,
    "plain": pd.Index,
    "listed": _listed,
}
