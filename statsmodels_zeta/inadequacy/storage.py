"""The file format of saved results: NumPy's zip of plain arrays, with a JSON description.

Only the record types listed here can be rebuilt, and nothing is unpickled. Their field names are
the format: changing one needs a new version, and a step that migrates older descriptions.
"""

import datetime
import json
import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from pathlib import Path
from typing import IO, Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Independent
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.serial import GroupSum, Serial
from statsmodels_zeta.dependence.spatial import Spatial
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.estimators.inference import InvertedLaw, WaldLaw
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.snapshot import Snapshot

FORMAT, VERSION = "statsmodels_zeta.ZetaResults", 1
File = str | os.PathLike[str] | IO[bytes]

_RECORDS = {
    record.__name__: record
    for record in (
        *(Snapshot, Covariate, Estimate, Options, WaldLaw, InvertedLaw),
        *(Independent, Serial, GroupSum, Clustered, Spatial),
    )
}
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


def save_parts(file: File, parts: tuple[Snapshot, Estimate, Options]) -> None:
    """Write ``parts``. A path is replaced only once the new file is whole."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "parts": _encode(parts, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, **arrays)
        return
    path = Path(file).resolve()
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            np.savez(stream, **arrays)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_parts(file: File) -> tuple[Snapshot, Estimate, Options]:
    """Read what :func:`save_parts` wrote."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return load_parts(stream)
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise KeyError(header["format"])
            if header["version"] <= VERSION:
                snapshot, estimate, options = _decode(header["parts"], arrays)
                return snapshot, estimate, options
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            "the file is damaged, or was not written by ZetaResults.save; save the results again"
        ) from error
    raise ValueError(
        f"the file has format version {header['version']}, and this release reads up to "
        f"{VERSION}; upgrade statsmodels_zeta"
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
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
        return {"index": kind, "parts": [_encode(x, arrays) for x in (tuple(value.names), *parts)]}
    if _RECORDS.get(type(value).__name__) is type(value):
        members = {
            field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)
        }
        return {"record": type(value).__name__, "fields": members}
    for name, (kind, split, _) in _LABELS.items():
        if isinstance(value, kind):
            return {"label": name, "parts": [_encode(part, arrays) for part in split(value)]}
    return str(value)


def _decode(value: Any, arrays: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "record" in value:
        members = {name: _decode(member, arrays) for name, member in value["fields"].items()}
        return _RECORDS[value["record"]](**members)
    parts = [_decode(part, arrays) for part in value["parts"]]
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
        zone = None if index.tz is None else str(index.tz)
        stamps = index if index.tz is None else index.tz_convert(None)
        # A custom calendar cannot be rebuilt from its name.
        return "datetime", (stamps.to_numpy(), zone, index.freq is not None)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        return "plain", (index.to_numpy(),)
    return "listed", (tuple(index), str(index.dtype))


def _datetimes(stamps: Any, zone: str | None, is_regular: bool) -> pd.Index:
    index = pd.DatetimeIndex(stamps)
    index = index if zone is None else index.tz_localize("UTC").tz_convert(zone)
    return pd.DatetimeIndex(index, freq="infer") if is_regular else index


_INDEXES: dict[str, Callable[..., pd.Index]] = {
    "range": pd.RangeIndex,
    "multi": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "categorical": lambda *parts: pd.CategoricalIndex(pd.Categorical.from_codes(*parts)),
    "period": lambda ordinals, dtype: pd.PeriodIndex(pd.arrays.PeriodArray(ordinals, dtype=dtype)),
    "datetime": _datetimes,
    "plain": pd.Index,
    "listed": lambda items, dtype: pd.Index(list(items), dtype=dtype, tupleize_cols=False),
}
