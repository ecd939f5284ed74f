"""A mean written as a Python function, ``func(x, *params)``."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers, listed, named_columns
from statsmodels_zeta.adapters.new_data import as_new_table, by_name, by_position
from statsmodels_zeta.adapters.rows import as_column
from statsmodels_zeta.core.probing import positional_arguments
from statsmodels_zeta.models.nonlinear.starts import read_start, stem


def declared_params(func: Callable[..., Any]) -> dict[str, Any]:
    """Return the function's arguments after the first, each with its default or None."""
    return dict(list(positional_arguments(func).items())[1:])


def function_start(func: Any, start: Any) -> dict[str, float]:
    """Return the function's parameters, each with its starting value or NaN."""
    if not callable(func):
        raise TypeError(
            f"func must be a function or a curve's name, received {type(func).__name__}"
        )
    declared = declared_params(func)
    required = [name for name, default in declared.items() if default is None]
    start = declared if start is None else start
    count = len(start) if isinstance(start, Mapping) else np.size(start)
    names = list(declared)[: max(count, len(required))] or [f"b{k + 1}" for k in range(count)]
    if not (given := read_start("start", start, names)):
        raise ValueError("start needs a name or a value for each parameter of func")
    if len(given) != len(names) and set(map(stem, given)) != set(names):
        raise ValueError(
            f"start needs {len(names)} values ({listed(names)}), received {len(given)}"
        )
    return given


def split_exog(exog: Any, count: int) -> tuple[dict[str, Any], str]:
    """Return the columns of ``exog``, and the layout in which the function expects them."""
    if isinstance(exog, pd.DataFrame) or hasattr(exog, "to_pandas"):
        return named_columns(exog), "frame"
    if isinstance(exog, Mapping):
        return named_columns(exog), "mapping"
    if np.ndim(exog) == 2 and len(exog) != count and np.shape(exog)[1] == count:
        return {f"x{number}": column for number, column in enumerate(exog, 1)}, "rows"
    return named_columns(exog), "vector" if np.ndim(exog) == 1 else "columns"


def _protected(name: str, values: Any, keep_integers: bool) -> Any:
    """Return a copy that the function cannot change: floats, unless the values are labels."""
    column = as_column(values)
    is_label = column.dtype.kind in "bOSUT" and not isinstance(column[0], float | int)
    array = np.array(column if is_label else as_numbers(name, column))
    if keep_integers and column.dtype.kind in "iu" and not np.isnan(array).any():
        array = np.array(column, dtype=np.int64)  # a named column may serve as an index
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class FunctionMean:
    """The user's function, and the form of its first argument."""

    param_names: tuple[str, ...]
    func: Callable[..., Any]
    gradient: Callable[..., Any] | None
    columns: Sequence[str]
    layout: str
    call = None
    is_formula = False
    notes = ()

    @property
    def _order(self) -> list[int]:
        """Where each of the function's arguments stands in ``param_names``, if the names match."""
        declared = list(declared_params(self.func))[: len(self.param_names)]
        matched = set(declared) == set(self.param_names)
        return [
            self.param_names.index(name) for name in (declared if matched else self.param_names)
        ]

    def _argument(self, inputs: Mapping[str, Any]) -> Any:
        named = self.layout in ("frame", "mapping")
        arrays = {name: _protected(name, column, named) for name, column in inputs.items()}
        if named:
            return pd.DataFrame(arrays, copy=False) if self.layout == "frame" else arrays
        stacked = np.array(list(arrays.values()))
        stacked.flags.writeable = False
        return {"vector": stacked[0], "rows": stacked, "columns": stacked.T}[self.layout]

    def bind(self, inputs: Mapping[str, Any], count: int) -> tuple[Any, Any]:
        """Return the mean on these inputs and its Jacobian (or None), as functions of params."""
        x, order, given = self._argument(inputs), self._order, self.gradient

        def mean(params: Any) -> Any:
            values = np.asarray(self.func(x, *[params[index] for index in order]))
            if getattr(params[0], "ndim", 0):  # a search tries many values at once
                return values
            if values.shape not in ((), (count,), (count, 1)):
                raise ValueError(
                    f"func must return {count} values, returned the shape {values.shape}"
                )
            return values.reshape(count) if values.ndim else np.full(count, values)

        def gradient(params: Any) -> Any:
            assert given is not None
            values = given(x, *params[order])
            if isinstance(values, list | tuple) and len(values) == len(order):
                values = np.column_stack([np.broadcast_to(column, count) for column in values])
            matrix = np.asarray(values, dtype=float)
            if matrix.shape != (count, len(order)):
                raise ValueError(
                    f"jacobian must return the shape {(count, len(order))}, returned {matrix.shape}"
                )
            return matrix[:, np.argsort(order)]

        return mean, None if given is None else gradient

    def with_axis(self, inputs: Mapping[str, Any], given: Collection[str]) -> "FunctionMean":
        """Return the function as it is: only a self-starting curve has an axis to choose."""
        return self

    def read(self, data: Any) -> tuple[dict[str, Any], int]:
        """Return the inputs on new data, and their length."""
        table = as_new_table(data, self.columns)
        if table is None:
            rows = dict(enumerate(data)) if self.layout == "rows" else data
            columns = by_position(rows, self.columns)
        elif self.layout in ("frame", "mapping") or set(self.columns) <= set(map(str, table)):
            columns = by_name(table, self.columns)
        else:
            columns = by_position(table, self.columns)
        return columns, len(columns[self.columns[0]])
