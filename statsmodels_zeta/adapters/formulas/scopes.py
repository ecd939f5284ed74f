"""What the names in a formula stand for: a column of the data, or else the caller's variable."""

import ast
import builtins
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from statsmodels_zeta.adapters.columns import as_numbers
from statsmodels_zeta.adapters.formulas.syntax import (
    callee,
    column_name,
    names_in,
    parse,
    quoted,
    rewritten,
)
from statsmodels_zeta.adapters.rows import PANDAS, as_column, find_column
from statsmodels_zeta.core.arrays import IntArray


def chained(*namespaces: Any) -> Mapping[str, Any]:
    """Return the names of each namespace in turn, and then Python's own."""
    return ChainMap(*namespaces, vars(builtins))


@lru_cache(1024)
def _compiled(node: ast.expr) -> CodeType:
    """Number the variables, so that any may have an awkward name, or that of a function."""
    numbered = {name: ast.Name(f"_v{k}") for k, name in enumerate(names_in(node).variables)}
    code = ast.unparse(rewritten(node, lambda part: numbered.get(column_name(part) or "")))
    return compile(code, "<formula>", "eval")


@dataclass(frozen=True, eq=False)
class Scope(Mapping[str, Any]):
    """Columns of the data, then other variables, on all ``length`` rows or on some."""

    table: Any
    namespace: Mapping[str, Any]
    length: int = 0
    rows: IntArray | None = None
    functions: Mapping[str, Any] = field(default_factory=dict)  # which no variable hides

    def __getitem__(self, name: str) -> Any:
        if name in self.table:
            value = self.table[name]
        else:
            value = self.__getitem__ if name == "Q" else self.namespace[name]
        if self.rows is None or not self.has_rows(value):
            return value
        return value.iloc[self.rows] if isinstance(value, PANDAS) else as_column(value)[self.rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.table)

    def has_rows(self, value: Any) -> bool:
        """Whether ``value`` has an entry for each row of the data."""
        if isinstance(value, list | tuple | range):
            return len(value) == self.length
        shape = getattr(value, "shape", ())
        return isinstance(shape, tuple) and shape[:1] == (self.length,)

    def on(self, rows: IntArray) -> "Scope":
        """Return the same variables on ``rows``."""
        return replace(self, rows=rows)

    def evaluate(self, node: ast.expr) -> Any:
        """Return the value of an expression. KeyError gives a name that stands for nothing."""
        if (name := column_name(node)) is not None:
            return self[name]
        variables, functions = names_in(node)
        names = {f"_v{number}": self[name] for number, name in enumerate(variables)}
        for name in functions:
            names[name] = self.functions[name] if name in self.functions else self[name]
        with np.errstate(all="ignore"):
            return eval(_compiled(node), names)


@dataclass(frozen=True, eq=False)
class Expression:
    """A function of the data's columns, for new data too. It pickles, and holds none of the rows.

    Attributes
    ----------
    name : str
        As the user wrote it.
    code : str
    columns : tuple of str
    functions, constants, modules : mapping
        The other names in ``code``, with their values or the names of their modules.
    prepare : callable
        Converts the columns, by name, before any arithmetic on them.
    """

    name: str
    code: str
    columns: tuple[str, ...]
    functions: Mapping[str, Any]
    constants: Mapping[str, Any]
    modules: Mapping[str, str]
    prepare: Callable[[dict[str, Any]], dict[str, Any]] = dict

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        """Return the expression that is one column as it stands."""
        return cls(name, quoted(name), (name,), {}, {}, {})

    @property
    def is_column(self) -> bool:
        """Whether it is one column as it stands."""
        return self.columns == (self.name,)

    def scope(self, table: Mapping[str, Any]) -> Scope:
        """Return what its names stand for, with the columns of ``table``."""
        columns = self.prepare({name: table[name] for name in self.columns})
        modules = {alias: import_module(name) for alias, name in self.modules.items()}
        length = max(map(len, columns.values()), default=0)
        return Scope(
            columns,
            chained(self.constants, modules, self.functions),
            length,
            functions=self.functions,
        )

    def evaluate(self, table: Mapping[str, Any]) -> Any:
        """Return its values, in whichever dtype they come."""
        if self.is_column:
            return table[self.name]
        try:
            return self.scope(table).evaluate(parse(self.code))
        except TypeError as error:
            for name in self.columns:
                as_numbers(name, table[name])  # names a column of text
            raise ValueError(f"{self.name!r} cannot be evaluated: {error}") from error


class Lookup:
    """Turns the parts of a formula into expressions, and collects the ``columns`` that they use.

    A caller's vector counts as a column if it is as long as the first column found. ``functions``
    come before the caller's variables, and ``prepare`` is as in :class:`Expression`.
    """

    def __init__(
        self,
        table: Any,
        namespace: Mapping[str, Any],
        functions: Mapping[str, Any],
        prepare: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    ) -> None:
        self.table, self.namespace, self.prepare = table, chained(namespace), prepare
        self.functions = chained(functions, namespace)
        self.columns: dict[str, Any] = {}

    def is_column(self, name: str) -> bool:
        """Whether a name stands for a column."""
        if name in self.columns:
            return True
        if (column := find_column(self.table, name)) is None:
            column = self.namespace.get(name)
            if not (isinstance(column, np.ndarray | pd.Series | list) and np.ndim(column) == 1):
                return False
            if len(column) != len(next(iter(self.columns.values()), column)):
                return False
        self.columns[name] = column
        return True

    def unknown(self, node: ast.expr) -> list[str]:
        """Return the names in an expression that stand for nothing."""
        variables, functions = names_in(node)
        absent = [name for name in functions if name not in self.functions]
        return absent + [v for v in variables if not (self.is_column(v) or v in self.namespace)]

    def _bound(self, name: str, node: ast.expr, statistics: Mapping[str, Any]) -> Expression:
        variables, functions = names_in(node)
        columns = tuple(v for v in variables if v not in statistics and self.is_column(v))
        known = chained(statistics, self.namespace)
        called = {key: self.functions[key] for key in functions}
        others = {key: known[key] for key in variables if key not in columns}
        modules = {key: v.__name__ for key, v in others.items() if isinstance(v, ModuleType)}
        constants = {key: value for key, value in others.items() if key not in modules}
        return Expression(
            name, ast.unparse(node), columns, called, constants, modules, self.prepare
        )

    def expression(self, node: ast.expr, name: str | None = None) -> Expression:
        """Return an expression whose statistics, such as ``x.mean()``, stay as they are now."""
        if (plain := column_name(node)) is not None and self.is_column(plain):
            return Expression.of_column(plain)
        statistics: dict[str, Any] = {}

        def frozen(part: Any) -> Any:
            if isinstance(part, ast.Lambda) or hasattr(part, "generators"):
                return part
            if column_name(part) or not isinstance(part, ast.Call | ast.Subscript | ast.Attribute):
                return None
            if isinstance(self.functions.get(callee(part)), np.ufunc):
                return None
            inner = self._bound(text := ast.unparse(part), part, {})
            if not (inner.columns and is_scalar(value := inner.evaluate(self.columns))):
                return None
            statistics[text] = value
            return parse(quoted(text))

        return self._bound(name or ast.unparse(node), rewritten(node, frozen), statistics)
