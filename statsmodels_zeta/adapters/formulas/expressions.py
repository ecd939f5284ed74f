"""The raw variables inside one expression of a formula.

A function that works row by row is looked through: ``np.log(x)`` holds ``x``. Anything that
reaches across rows, such as a lag, is a variable of its own.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import is_text
from statsmodels_zeta.adapters.rows import PANDAS, as_column
from statsmodels_zeta.core.arrays import IntArray

# Both lists only save time: other functions are tried on shuffled rows.
_ROWWISE = {"I", "C", "bs", "cr", "cc", "te", "poly", "center", "standardize", "scale"}
_ACROSS_ROWS = {"shift", "diff", "pct_change", "rolling", "ewm", "expanding", "cumsum"}
# These summarise a column that is not itself a sensible covariate: a group, or a calendar date.
_SUMMARIES = {"groupby", "dt"}
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.List, ast.Tuple)
_LAG_CALLS = "|".join(sorted(_ACROSS_ROWS | {"lag", "lead", "lagmat", "roll", "ediff1d"}))


def unquoted(text: str) -> str:
    """Blank out quoted names and strings. Everything else keeps its place."""
    return re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", lambda match: " " * len(match[0]), text)


def has_lags(formula: str | None) -> bool:
    """Whether a formula calls for a lag, a difference or a running summary."""
    return re.search(rf"\b({_LAG_CALLS})\(", unquoted(formula or "")) is not None


@lru_cache(maxsize=1024)
def parse(code: str) -> ast.expr:
    """Return the syntax tree of an expression."""
    return ast.parse(code, mode="eval").body


def callee(node: ast.AST) -> str | None:
    """Return the name of the plain function that ``node`` calls, if it does."""
    return getattr(node.func, "id", None) if isinstance(node, ast.Call) else None


def column_name(node: Any) -> str | None:
    """Return the name in ``x`` or ``Q("x")``, and None for any other expression."""
    if callee(node) == "Q" and isinstance(node.args[0], ast.Constant):
        return str(node.args[0].value)
    return node.id if isinstance(node, ast.Name) else None


def unwrapped(node: Any) -> ast.expr:
    """Return the ``x`` of ``C(x, ...)`` or ``I(x)``."""
    return unwrapped(node.args[0]) if callee(node) in ("C", "I") and node.args else node


class Scope(Mapping[str, Any]):
    """Columns of the data, then other variables, on all rows or on some."""

    def __init__(
        self, table: Any, namespace: Mapping[str, Any], length: int, rows: IntArray | None = None
    ) -> None:
        self.table, self.namespace, self.length, self.rows = table, namespace, length, rows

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
        shape = (
            (len(value),)
            if isinstance(value, list | tuple | range)
            else getattr(value, "shape", ())
        )
        return isinstance(shape, tuple) and shape[:1] == (self.length,)

    def on(self, rows: IntArray) -> "Scope":
        """Return the same variables on ``rows``."""
        return Scope(self.table, self.namespace, self.length, rows)

    def evaluate(self, node: ast.expr) -> Any:
        """Return the value of an expression."""
        if (name := column_name(node)) is not None:
            return self[name]
        return eval(compile(ast.Expression(node), "<formula>", "eval"), {}, self)


def _parts(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        if callee(node) == "C":
            return node.args[:1]
        return [*receiver, *node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _is_rowwise(node: ast.expr, value: Any, scope: Scope) -> bool:
    """Whether shuffling the rows shuffles the value, and does no more."""
    if any(getattr(part, "attr", None) in _ACROSS_ROWS | _SUMMARIES for part in ast.walk(node)):
        return False
    order = np.random.default_rng(0).permutation(scope.length)
    try:
        before, after = np.asarray(value)[order], np.asarray(scope.on(order).evaluate(node))
    except Exception:  # the user's function may insist on sorted rows in any way it likes
        return False
    if before.dtype.kind == "f":
        return np.allclose(before, after, rtol=1e-9, atol=1e-9 * np.nanstd(before), equal_nan=True)
    return pd.DataFrame(before).equals(pd.DataFrame(after))


def _columns_named(node: ast.expr, scope: Scope) -> set[str]:
    names = (column_name(part) for part in ast.walk(node))
    return {name for name in names if name is not None and name in scope.table}


def _is_difference(node: ast.expr, found: Mapping[str, Any], scope: Scope) -> bool:
    """Whether ``node`` compares one column at two times, as ``x - x.shift(1)`` does."""
    return (
        isinstance(getattr(node, "op", None), ast.Sub | ast.Div)
        and len(found) == 2
        and len(_columns_named(node, scope)) == 1
        and all(_columns_named(side, scope) for side in _parts(node))
    )


def _inside(node: ast.expr, scope: Scope) -> dict[str, Any]:
    return {
        name: value for part in _parts(node) for name, value in raw_variables(part, scope).items()
    }


def raw_variables(node: ast.expr, scope: Scope) -> dict[str, Any]:
    """Return the variables in an expression by name, on all the rows of the data."""
    if (name := column_name(node)) is not None:
        value = scope[name]
        return {name: value} if scope.has_rows(value) else {}
    if isinstance(node, ast.Constant | ast.Lambda | ast.Slice):
        return {}
    if (
        isinstance(node, _OPERATORS)
        or callee(node) in _ROWWISE
        or (isinstance(node, ast.Call) and isinstance(scope.evaluate(node.func), np.ufunc))
    ):
        found = _inside(node, scope)
        if _is_difference(node, found, scope):
            return {ast.unparse(node): scope.evaluate(node)}
        return found
    value = scope.evaluate(node)
    if not scope.has_rows(value):
        return {}
    found = _inside(node, scope)
    plain = all(np.ndim(inner) == 1 and not is_text(as_column(inner)) for inner in found.values())
    if found and plain and _is_rowwise(node, value, scope):
        return found
    return {ast.unparse(node): value}
