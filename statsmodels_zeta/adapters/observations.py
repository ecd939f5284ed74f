"""The rows of a response and its variables that are complete and have a positive weight."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers, check_finite, listed
from statsmodels_zeta.adapters.rows import (
    aligner_of,
    as_column,
    as_table,
    complete_rows,
    make_rows,
    one_column,
    shared_labels,
)
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.records import Rows


@dataclass(frozen=True, eq=False)
class Observations:
    """Copies of the rows that a model uses.

    Attributes
    ----------
    columns : dict
        The variables, in their own dtypes.
    inputs : dict
        What the model computes from them.
    """

    response: FloatArray
    response_name: str
    columns: dict[str, Any]
    inputs: dict[str, Any]
    weights: FloatArray | None
    rows: Rows


def name_of(endog: Any) -> str:
    """Return the name of a response that was given as a Series, a frame or an array."""
    name = endog.columns[0] if isinstance(endog, pd.DataFrame) else getattr(endog, "name", None)
    return "y" if name is None else str(name)


def observe(
    name: str,
    response: Any,
    columns: Mapping[str, Any],
    data: Any = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str = "drop",
) -> Observations:
    """Keep the rows that count. Names are looked up in ``data``, and then in ``columns``."""
    missing = check_choice("missing", missing, ["drop", "raise"])
    numbers = as_numbers(name, one_column(name, response))
    supplied = shared_labels([(name, response), *columns.items()])
    # A shallow copy is not disturbed when the user later sorts or assigns to their frame.
    data = {} if data is None else as_table(data)
    tables = [data.copy(deep=False) if isinstance(data, pd.DataFrame) else dict(data)]
    columns = {key: as_column(column) for key, column in columns.items()}
    inputs = {key: as_column(column) for key, column in (inputs or {}).items()}
    named = [*columns.items(), (name, numbers)]
    if weights is not None:
        column = aligner_of(make_rows(supplied, None, tables)).column("weights", weights)
        named.append(("weights", weights := as_numbers("weights", column)))
    keep = complete_rows([*(column for _, column in named), *inputs.values()])
    if missing == "raise" and not keep.all():
        names = [key for key, column in named if pd.isna(column).any()]
        raise ValueError(
            f"{np.count_nonzero(~keep)} row(s) have missing values "
            f"({listed(names) or 'in a term'}); drop them, or pass missing='drop'"
        )
    if weights is not None:
        if (wrong := keep & ((weights < 0) | np.isinf(weights))).any():
            raise ValueError(
                f"weights must be finite and not negative, received {weights[wrong][0]:g}"
            )
        keep &= weights > 0
    if not keep.any():
        raise ValueError("no row is complete and has a positive weight")
    is_all = keep.all()

    def kept(column: Any) -> Any:
        return column.copy() if is_all else column[keep]

    check_finite(name, numbers := kept(numbers))
    columns = {key: kept(column) for key, column in columns.items()}
    return Observations(
        numbers,
        name,
        columns,
        {key: kept(column) for key, column in inputs.items()},
        None if weights is None else kept(weights),
        make_rows(supplied, keep, [*tables, columns]),
    )
