"""A mean function written as an expression in parameters and terms of the data."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import special

from statsmodels_zeta.adapters.columns import NUMBER_KINDS, as_numbers, listed
from statsmodels_zeta.adapters.formulas.expressions import raw_variables
from statsmodels_zeta.adapters.formulas.scopes import Expression
from statsmodels_zeta.adapters.formulas.syntax import parse
from statsmodels_zeta.adapters.new_data import as_new_table, by_name, by_position
from statsmodels_zeta.adapters.rows import one_column
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.models.nonlinear.curves import Curve
from statsmodels_zeta.models.nonlinear.gradient import chain_rule

_NUMPY = "exp expm1 log log1p log2 log10 sqrt power abs sign minimum maximum where clip"
_ANGLES = "sin cos tan arcsin arccos arctan sinh cosh tanh"
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in f"{_NUMPY} {_ANGLES}".split()},
    **{name: getattr(special, name) for name in ("erf", "expit", "ndtr")},
    "atan": np.arctan,
    "I": lambda value: value,
}
# Prefixed, so that a column may be called exp or log.
_GLOBALS = {f"_{name}": function for name, function in FUNCTIONS.items()}
_FILLS_GAPS = re.compile(r"\b(fillna|isna|notna|isnull|notnull|isnan|nan_to_num)\(")


@lru_cache(256)
def _compile(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


def bind_code(
    code: str, size: int, columns: Mapping[str, Any], constants: Mapping[str, Any], count: int
) -> tuple[Any, Any]:
    """Return ``code`` as a function of the parameters _p0, _p1, ..., and its Jacobian or None."""
    keys, names = [f"_p{index}" for index in range(size)], {**_GLOBALS, **constants, **columns}
    function = eval(_compile(f"lambda {', '.join(keys)}: {code}"), names)
    return lambda params: function(*params), chain_rule(code, keys, columns, names, count)


def for_arithmetic(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return Series with one index, and in floats, so that integers cannot overflow."""
    index = next((c.index for c in columns.values() if isinstance(c, pd.Series)), None)
    found = {}
    for name, values in columns.items():
        column = values if isinstance(values, pd.Series) else pd.Series(values, index)
        boxed = column.dtype == object and infer_dtype(column) in NUMBER_KINDS
        if boxed or (column.dtype.kind in "iuf" and column.dtype != np.float64):
            column = pd.Series(as_numbers(name, column), column.index)
        found[name] = column
    return found


def _numbers(term: Expression, table: Mapping[str, Any]) -> Any:
    """Return a term as floats, or as booleans if it is a condition."""
    column = one_column(term.name, term.evaluate(table))
    return column if column.dtype == bool else as_numbers(term.name, column)


@dataclass(frozen=True, eq=False)
class CurveCall:
    """A call of a self-starting curve. Its argument is the term ``key``, shown as ``label``."""

    curve: Curve
    key: str
    label: str
    param_names: tuple[str, ...]
    origin: float = 0.0
    unit: float = 1.0

    def argument(self, inputs: Mapping[str, Any]) -> FloatArray:
        """Return the curve's x."""
        return (inputs[self.key] - self.origin) / self.unit

    def trials(self, inputs: Mapping[str, Any], names: Sequence[str]) -> FloatArray | None:
        """Return the curve's trial values in columns by ``names``, with NaN in the others."""
        x = np.unique(self.argument(inputs))
        if np.count_nonzero(x) < 2:
            return None
        grid = self.curve.trials(x)
        table = np.full((len(next(iter(grid.values()))), len(names)), np.nan)
        for own, values in grid.items():
            table[:, names.index(self.param_names[self.curve.param_names.index(own)])] = values
        return table

    def is_positive(self, names: Sequence[str]) -> BoolArray:
        """Mark the parameter among ``names`` that the curve takes to be positive."""
        own = dict(zip(self.param_names, self.curve.param_names, strict=True))
        return np.array([own.get(name) == self.curve.positive for name in names])

    def conventional(self, params: FloatArray, names: Sequence[str]) -> FloatArray:
        """Return the same curve in its conventional form, such as with the fast decay first."""
        params, index = params.copy(), [names.index(name) for name in self.param_names]
        if self.curve.mirror is not None:
            params[index] = self.curve.mirror(*params[index])
        return params


@dataclass(frozen=True, eq=False)
class FormulaMean:
    """The right-hand side of a formula."""

    param_names: tuple[str, ...]
    code: str
    terms: Mapping[str, Expression]
    constants: Mapping[str, Any]
    call: CurveCall | None
    is_formula = True

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the terms use."""
        return list(dict.fromkeys(n for term in self.terms.values() for n in term.columns))

    def bind(self, inputs: Mapping[str, Any], count: int) -> tuple[Any, Any]:
        """Return the mean on these inputs and its Jacobian, as ``bind_code`` does."""
        columns = dict(inputs)
        if self.call is not None:
            columns["_x"] = self.call.argument(inputs)
        mean, gradient = bind_code(self.code, len(self.param_names), columns, self.constants, count)
        return mean if self.terms else lambda params: np.full(count, mean(params)), gradient

    def inputs(self, table: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of the terms."""
        return {key: _numbers(term, table) for key, term in self.terms.items()}

    def variables(self, table: Mapping[str, Any]) -> dict[str, Any]:
        """Return the raw variables; a lag or a difference is a variable of its own."""
        found = {}
        for term in self.terms.values():
            if term.is_column or _FILLS_GAPS.search(term.code):
                found[term.name] = term.evaluate(table)
            else:
                raw = raw_variables(parse(term.code), term.scope(table))
                raw |= {name: table[name] for name in term.columns if name in raw}
                found |= {term.name if key == term.code else key: v for key, v in raw.items()}
        return found

    def read(self, data: Any) -> tuple[dict[str, Any], int]:
        """Return the inputs on new data, and their length."""
        table = as_new_table(data, names := self.columns)
        columns = by_position(data, names) if table is None else by_name(table, names)
        return self.inputs(columns), len(next(iter(columns.values()), data))

    def with_axis(self, inputs: Mapping[str, Any], given: Collection[str]) -> "FormulaMean":
        """Give a curve an origin and a unit for these inputs that leave ``given`` as written."""
        if (call := self.call) is None:
            return self
        pairs = zip(call.curve.param_names, call.param_names, strict=True)
        origin, unit = call.curve.axis(inputs[call.key], [a for a, b in pairs if b in given])
        return replace(self, call=replace(call, origin=origin, unit=unit))

    @property
    def notes(self) -> list[str]:
        """What the formula alone does not say: the curve's equation, and outside constants."""
        notes = []
        if (call := self.call) is not None:
            equation, x = call.curve.written(call.param_names), call.label
            x = f"{x} {'+-'[call.origin > 0]} {abs(call.origin)!r}" if call.origin else x
            x = f"({x}) / {call.unit:.15g}" if call.unit != 1 else x
            notes.append(f"The curve is {equation}{'' if x == 'x' else f', where x is {x}'}.")
        constants = dict(self.constants)
        for term in self.terms.values():
            constants |= term.constants
        fixed = [
            f"{name} = {value:g}"
            for name, value in constants.items()
            if isinstance(value, int | float) and name != "pi" and re.fullmatch(r"(?!_)\w+", name)
        ]
        return notes + [f"Not estimated, but taken as given: {listed(fixed)}."] * bool(fixed)
