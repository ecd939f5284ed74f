"""The data at which a fitted model is asked to predict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed, named_columns
from statsmodels_zeta.adapters.rows import as_table, find_column
from statsmodels_zeta.core.arrays import FloatArray


def as_new_table(data: Any, names: Sequence[str]) -> Any:
    """Return a frame, a dict or a row that has ``names`` as a table, and an array as None."""
    if isinstance(data, pd.Series):
        return data.to_dict() if all(name in data.index for name in names) else None
    is_table = isinstance(data, pd.DataFrame | Mapping) or hasattr(data, "to_pandas")
    return as_table(data) if is_table else None


def by_name(table: Any, names: Sequence[str]) -> dict[str, Any]:
    """Return the columns ``names``, of one length: a single value serves every row."""
    keys = {str(key): key for key in table}
    found = {name: find_column(table, keys.get(name, name)) for name in names}
    if absent := [name for name, column in found.items() if column is None]:
        raise ValueError(f"the new data lacks the column(s) {listed(absent)}")
    columns = {name: c if np.ndim(c) > 1 else pd.Series(c) for name, c in found.items()}
    count = max(map(len, columns.values()), default=0)
    for name, column in columns.items():
        if len(column) not in (1, count):
            raise ValueError(f"the new data has {len(column)} values of {name}, and {count} rows")
        if isinstance(table, Mapping) and column.ndim == 1:  # its rows go by position
            whole = column if len(column) == count else column.repeat(count)
            columns[name] = whole.reset_index(drop=True)
    return columns


def by_position(data: Any, *choices: Sequence[str]) -> dict[str, Any]:
    """Return the columns of an array or a table under the first of ``choices`` that fits them.

    A vector is a column if one is wanted, and otherwise a row.
    """
    names = choices[0]
    if len(names) > 1 and not isinstance(data, pd.DataFrame | Mapping):
        data = np.atleast_2d(np.asarray(data, object if isinstance(data, list | tuple) else None))
    elif not isinstance(data, pd.DataFrame | Mapping | pd.Series | pd.Index):
        data = np.atleast_1d(data)
    columns = named_columns(data, "the new data")
    for choice in choices:
        if len(columns) == len(choice):
            return by_name(dict(zip(choice, columns.values(), strict=True)), choice)
    raise ValueError(
        f"the new data needs {len(names)} column(s) ({listed(names)}), received {len(columns)}"
    )


def level_codes(name: str, column: Any, levels: Sequence[Any]) -> FloatArray:
    """Return each label's position among a factor's ``levels``, or NaN where it is missing."""
    codes, labels = pd.factorize(column)
    known = {level: code for code, level in enumerate(levels)}
    labels = pd.Index(labels, tupleize_cols=False).tolist()
    if unseen := [label for label in labels if label not in known]:
        raise ValueError(
            f"{name!r} has the level {unseen[0]!r}, which the fit has not seen; "
            f"its levels are {listed(map(repr, levels))}"
        )
    return np.array([*(known[label] for label in labels), np.nan])[codes]
