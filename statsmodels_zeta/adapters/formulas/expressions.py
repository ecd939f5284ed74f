"""The raw variables inside one expression of a formula.

A function that works row by row is looked through: ``np.log(x)`` holds ``x``. Anything that
reaches across rows, such as a lag, is a variable of its own.
"""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import is_text
from statsmodels_zeta.adapters.formulas.scopes import Scope
from statsmodels_zeta.adapters.formulas.syntax import LAG_METHODS, callee, column_name, names_in
from statsmodels_zeta.adapters.rows import as_column
from statsmodels_zeta.core.probing import probing

# This list only saves time: other functions are tried on shuffled rows.
_ROWWISE = {"I", "C", "bs", "cr", "cc", "te", "poly", "center", "standardize", "scale"}
# These summarise a column that is not itself a sensible covariate: a group, or a calendar date.
_SUMMARIES = {"groupby", "dt"}
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.List, ast.Tuple)


def _parts(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        if callee(node) == "C":
            return node.args[:1]
        return [*receiver, *node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _is_rowwise(node: ast.expr, value: Any, scope: Scope) -> bool:
    """Whether shuffling the rows shuffles the value, and does no more."""
    if any(getattr(part, "attr", None) in LAG_METHODS | _SUMMARIES for part in ast.walk(node)):
        return False
    order = np.random.default_rng(0).permutation(scope.length)
    with probing("shuffled rows"):
        before, after = np.asarray(value)[order], np.asarray(scope.on(order).evaluate(node))
        if before.dtype.kind == "f":
            return np.allclose(before, after, 1e-9, 1e-9 * np.nanstd(before), equal_nan=True)
        return pd.DataFrame(before).equals(pd.DataFrame(after))
    return False


def _columns_named(node: ast.expr, scope: Scope) -> set[str]:
    return {name for name in names_in(node).variables if name in scope.table}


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
