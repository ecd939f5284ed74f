"""The complete rows of a nonlinear model, and its starting values and bounds."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers, check_finite, listed
from statsmodels_zeta.adapters.rows import (
    aligner_of,
    as_column,
    complete_rows,
    make_rows,
    shared_labels,
)
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.records import Rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Copies of the rows that a model uses.

    Attributes
    ----------
    inputs : dict
        What the mean function is evaluated on.
    raw : dict
        The variables behind the inputs, in their own dtypes.
    """

    response: FloatArray
    weights: FloatArray | None
    inputs: dict[str, Any]
    raw: dict[str, Any]
    rows: Rows


def read_sample(
    response_name: str,
    response: Any,
    inputs: Mapping[str, Any],
    raw: Mapping[str, Any],
    table: Any,
    weights: Any,
    missing: str,
) -> Sample:
    """Drop the rows that have a missing value or no weight."""
    missing = check_choice("missing", missing, ["drop", "raise"])
    supplied = shared_labels([(response_name, response), *raw.items()])
    # A shallow copy is not disturbed when the user later sorts or assigns to their frame.
    tables = [table.copy(deep=False) if isinstance(table, pd.DataFrame) else dict(table)]
    checked = {name: as_column(column) for name, column in raw.items()}
    checked[response_name] = numbers = as_numbers(response_name, response)
    if weights is not None:
        column = aligner_of(make_rows(supplied, None, tables)).column("weights", weights)
        checked["weights"] = weights = as_numbers("weights", column)
        if (weights < 0).any():
            raise ValueError(f"weights must not be negative, received {np.nanmin(weights):g}")
    keep = complete_rows([*checked.values(), *map(as_column, inputs.values())])
    if missing == "raise" and not keep.all():
        names = [name for name, column in checked.items() if pd.isna(column).any()]
        raise ValueError(
            f"{np.count_nonzero(~keep)} row(s) have missing values "
            f"({listed(names) or 'in a term'}); drop them, or pass missing='drop'"
        )
    if weights is not None:
        keep &= weights > 0
    if not keep.any():
        raise ValueError("no row is complete and has a positive weight")
    kept_inputs = {name: as_column(column)[keep] for name, column in inputs.items()}
    kept_raw = {name: checked[name][keep] for name in raw}
    for name, column in checked.items():
        if column.dtype.kind == "f":
            check_finite(name, as_numbers(name, column[keep]))
    rows = make_rows(supplied, keep, tables)
    return Sample(
        numbers[keep], None if weights is None else weights[keep], kept_inputs, kept_raw, rows
    )


def read_start(argument: str, start: Any, names: Sequence[str] = ()) -> dict[str, float]:
    """Return starting values by name, with NaN for a name that comes without one.

    ``start`` is a mapping, a list of names, or a value for each of ``names``.
    """
    if start is None:
        return {}
    if not isinstance(start, Mapping | pd.Series):
        values = sorted(start) if isinstance(start, Set) else np.ravel(start).tolist()
        if all(isinstance(value, str) for value in values):
            return dict.fromkeys(values, np.nan)
        if not names:
            raise ValueError(
                f"{argument} must be a dict that names the parameters, as in {{'b': 1.0}}, or a "
                "list of their names"
            )
        if len(values) != len(names):
            raise ValueError(
                f"{argument} needs {len(names)} values ({listed(names)}), received {len(values)}"
            )
        start = dict(zip(names, values, strict=True))
    for name, value in start.items():
        is_number = isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value)
        if not (is_number or value is None):
            raise ValueError(
                f"{argument} for {name} must be a finite number or None, received {value!r}"
            )
    return {str(name): np.nan if value is None else float(value) for name, value in start.items()}


def stem(name: str) -> str:
    """Return the curve's parameter behind a name such as ``vmax[treated]``."""
    return name.partition("[")[0]


def by_parameter(argument: str, given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the entries for ``names``; that for ``vmax`` serves ``vmax[a]`` if it has none."""
    check_keys(argument, given, dict.fromkeys([*map(stem, names), *names]))
    keys = {name: name if name in given else stem(name) for name in names}
    return {name: given[key] for name, key in keys.items() if key in given}


def read_bounds(bounds: Any, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """Return lower and upper limits from ``{name: (low, high)}`` or SciPy's ``(lower, upper)``."""
    limits = np.full((2, len(names)), np.nan)
    if isinstance(bounds, Mapping):
        bounds = by_parameter("bounds", bounds, names)
    try:
        if isinstance(bounds, Mapping):
            for name, (low, high) in bounds.items():
                limits[:, list(names).index(name)] = np.array([low, high], dtype=float)
        elif bounds is not None:
            limits[0], limits[1] = (np.array(side, dtype=float) for side in bounds)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be {{name: (low, high)}}, or (lower, upper) with {len(names)} values "
            f"each ({listed(names)}), received {bounds!r}"
        ) from None
    lower, upper = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
    if crossed := [name for name, wrong in zip(names, lower > upper, strict=True) if wrong]:
        raise ValueError(f"the lower bound exceeds the upper for {listed(crossed)}")
    return lower, upper
