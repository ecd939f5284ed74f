"""Which rows a fit kept, and how to line other values up with them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import BoolArray, IntArray
from statsmodels_zeta.core.records import Rows

PANDAS = (pd.Series, pd.DataFrame)


def is_table(data: Any) -> bool:
    """Whether :func:`as_table` can read ``data``."""
    has_fields = bool(getattr(getattr(data, "dtype", None), "names", None))
    is_pandas = isinstance(data, pd.DataFrame | pd.Series)
    return is_pandas or isinstance(data, Mapping) or has_fields or hasattr(data, "to_pandas")


def as_table(data: Any) -> Any:
    """Return ``data`` as a DataFrame or a mapping of columns."""
    if data is None or isinstance(data, pd.DataFrame | Mapping):
        return data
    if not is_table(data):
        raise TypeError(
            f"data must be a DataFrame or a dict of columns, received {type(data).__name__}"
        )
    return as_table(data.to_pandas()) if hasattr(data, "to_pandas") else pd.DataFrame(data)


def find_column(table: Any, name: Hashable) -> Any:
    """Return the column or index level called ``name``, or None."""
    if name in table:
        column = table[name]
        if isinstance(column, pd.DataFrame):
            raise ValueError(f"the data has several columns called {name!r}; rename all but one")
        return column
    if isinstance(table, pd.DataFrame) and name in table.index.names:
        return pd.Series(table.index.get_level_values(name), index=table.index)
    return None


def as_column(values: Any) -> Any:
    """Return a NumPy array, or a pandas array where NumPy has no such dtype."""
    if isinstance(values, pd.Series | pd.Index):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    return values if isinstance(values, pd.api.extensions.ExtensionArray) else np.asarray(values)


def one_column(name: str, values: Any) -> Any:
    """Return a vector, from a vector or from a matrix with one column."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    column = as_column(values)
    if column.ndim == 2 and column.shape[1] == 1:
        return column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name!r} must be one column, but has the shape {column.shape}")
    return column


def spread_rows(count: int, most: int) -> IntArray:
    """Return up to ``most`` positions, spread by the golden ratio so as to follow no period."""
    if count <= most:
        return np.arange(count)
    return (np.arange(most) * 0.6180339887498949 % 1 * count).astype(np.int64)


def _as_numpy(column: Any) -> Any:
    if isinstance(column, pd.arrays.PeriodArray):
        return column.asi8
    if column.dtype.kind == "M" and not isinstance(column, np.ndarray):
        return pd.to_datetime(column, utc=True).tz_localize(None).to_numpy()
    return np.asarray(column)


@dataclass(frozen=True, eq=False)
class Aligner:
    """Picks the kept rows out of a named column, an array or a Series."""

    labels: pd.Index
    positions: IntArray
    supplied: int
    tables: tuple[Any, ...] = ()
    labelled: bool = True  # False if the labels are only row numbers
    inner: tuple[int, IntArray] | None = None  # a model's own row count, and which of those count

    def __call__(self, name: str, values: Any) -> Any:
        """Return a NumPy array, with a column for each of several names or arrays."""
        if isinstance(values, pd.DataFrame):
            return self._stack(name, [column for _, column in values.items()])
        if self.is_several(values):
            return self._stack(name, values)
        column = self.column(name, values)
        if missing := int(np.count_nonzero(pd.isna(column))):
            raise ValueError(
                f"{name} has {missing} missing value(s) on rows that the fit used; "
                "fill them in, or drop those rows and fit again"
            )
        return _as_numpy(column)

    def _stack(self, name: str, items: Sequence[Any]) -> Any:
        arrays = [self(name, item) for item in items]
        kinds = {array.dtype.kind for array in arrays}
        if len(kinds) > 1 and not kinds <= set("biuf"):
            arrays = [array.astype(object) for array in arrays]
        return np.column_stack(arrays)

    def is_several(self, values: Any) -> bool:
        """Tell a list of names or of columns from a list with one entry for each row."""
        lengths = (len(self.labels), self.supplied)
        return (
            isinstance(values, list | tuple)
            and 0 < len(values) not in lengths
            and all(
                isinstance(item, str) or (np.ndim(item) == 1 and len(item) in lengths)
                for item in values
            )
            and (len(values) < 100 or not isinstance(values[0], str) or self._has(values[0]))
        )

    def _has(self, key: str) -> bool:
        return any(find_column(table, key) is not None for table in self.tables)

    def column(self, name: str, values: Any) -> Any:
        """Return the kept rows of one column, in its own dtype, with any missing values."""
        if isinstance(values, str):
            values = self.lookup(name, values)
        column = as_column(values)
        if column.ndim == 0:
            raise ValueError(f"{name} must be a column name or an array, received {values!r}")
        if self.labelled and isinstance(values, PANDAS):
            found = self._by_label(values.index)
            if found is not None:
                return column[found]
        if len(column) == len(self.labels):
            return column
        if len(column) == self.supplied:
            return column[self.positions]
        if self.inner is not None and len(column) == self.inner[0]:
            return column[self.inner[1]]
        expected = f"{len(self.labels)} values (the rows that the fit used)"
        if self.supplied != len(self.labels):
            expected += f" or {self.supplied} (the rows supplied)"
        raise ValueError(f"{name} needs {expected}, received {len(column)}")

    def _by_label(self, index: pd.Index) -> IntArray | slice | None:
        if index.equals(self.labels):
            return slice(None)
        if len(index) == self.supplied and index[self.positions].equals(self.labels):
            return self.positions
        if index.is_unique and index.nlevels == self.labels.nlevels:
            found = index.get_indexer(self.labels)
            # Repeated labels beside a fresh 0, 1, 2, ... are a coincidence, not a key.
            plain = len(index) in (len(self.labels), self.supplied) and not self.labels.is_unique
            if found.min() >= 0 and not plain:
                return found
        return None

    def lookup(self, name: str, key: Hashable) -> Any:
        """Return the whole column ``key`` from the first table that has it."""
        for table in self.tables:
            column = find_column(table, key)
            if column is not None:
                return column
        known = [str(column) for table in self.tables for column in table]
        near = get_close_matches(str(key), known, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else "Pass its values, or a frame as data=."
        raise ValueError(f"{name} names {key!r}, which is not a column of the data. {hint}")


def make_rows(
    supplied: int | pd.Index, keep: BoolArray | None = None, tables: Sequence[Any] = ()
) -> Rows:
    """Record which rows were kept.

    Parameters
    ----------
    supplied : int or Index
        The labels of all the rows supplied, or their number if they have none.
    keep : ndarray of bool, optional
        Which of them were kept. The default is all.
    tables : sequence of DataFrame, mapping or None
        Where column names are looked up, in order.
    """
    labelled = isinstance(supplied, pd.Index)
    labels = supplied if isinstance(supplied, pd.Index) else pd.RangeIndex(supplied)
    count = len(labels)
    if keep is None or keep.all():
        positions = np.arange(count)
    else:
        positions = np.flatnonzero(keep)
        labels = labels[positions]
    present = tuple(as_table(table) for table in tables if table is not None)
    return rows_from(Aligner(labels, positions, count, present, labelled))


def rows_from(aligner: Aligner) -> Rows:
    """Return the record of the rows that ``aligner`` picks."""
    return Rows(aligner.labels, aligner.positions, aligner.supplied, aligner)


def aligner_of(rows: Rows) -> Aligner:
    """Return the aligner behind ``rows``."""
    if isinstance(rows.align, Aligner):
        return rows.align
    return Aligner(rows.labels, rows.positions, rows.supplied)


def with_table(rows: Rows, data: Any) -> Rows:
    """Return the same rows, with names looked up in ``data`` first if it is given."""
    if data is None:
        return rows
    aligner = aligner_of(rows)
    return rows_from(replace(aligner, tables=(as_table(data), *aligner.tables)))


def shared_labels(columns: Sequence[tuple[str, Any]]) -> pd.Index | int:
    """Return the index of named columns, or else their length, and refuse any that differ."""
    first, count = columns[0][0], len(columns[0][1])
    for name, values in columns:
        if len(values) != count:
            raise ValueError(f"{name!r} has {len(values)} rows, but {first!r} has {count}")
    indexes = [(name, values.index) for name, values in columns if isinstance(values, PANDAS)]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]!r} and {name!r} have different indexes; align them first"
            )
    return indexes[0][1] if indexes else count


def complete_rows(columns: Sequence[Any]) -> BoolArray:
    """Return which rows have no missing value in any of ``columns``."""
    missing = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        flags = np.asarray(pd.isna(column))
        missing |= flags if flags.ndim == 1 else flags.any(axis=1)
    return ~missing
