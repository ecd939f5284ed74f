"""From the text of a nonlinear formula to its response, parameters and terms.

Each largest part of the expression that holds no parameter is a term, evaluated once on all the
rows supplied. So ``y.shift(1)`` lags before rows are dropped, and the search sees plain arrays.
"""

import ast
import builtins
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from inspect import isfunction
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import is_time, listed
from statsmodels_zeta.adapters.rows import as_column, find_column
from statsmodels_zeta.models.nonlinear.curves import CURVES
from statsmodels_zeta.models.nonlinear.expression import FUNCTIONS, CurveCall, FormulaMean, Term

_CARET = re.compile(r"""("[^"]*"|'[^']*')|\^""")


@lru_cache(256)
def parse_arithmetic(side: str) -> Any:
    """Return the syntax tree of an expression in which ``^`` is a power."""
    code = _CARET.sub(lambda match: match[1] or "**", side.replace("\n", " ").strip())
    try:
        return ast.parse(code, mode="eval").body
    except SyntaxError as error:
        pointer = " " * max((error.offset or len(code)) - 1, 0) + "^"
        raise ValueError(f"the formula cannot be read ({error.msg}):\n{code}\n{pointer}") from None


def _names(node: Any) -> tuple[str, ...]:
    """Return the names in an expression, which ``_rebuild`` has usually collected already."""
    if isinstance(node, ast.Name):
        return (node.id,)
    return node.names if hasattr(node, "names") else _rebuild(node, lambda part: part).names


def _called(node: Any) -> str:
    return getattr(getattr(node, "func", None), "id", "")


def _is_curve(node: Any) -> bool:
    """``power(x)`` is the curve, and ``power(x, b)`` is NumPy's function."""
    return _called(node) in CURVES and not (_called(node) in FUNCTIONS and len(node.args) == 2)


def _rebuild(node: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of ``node`` with ``change`` applied to the expressions directly under it."""
    names: list[str] = []

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [visit(item) for item in value]
        if isinstance(value, ast.expr | ast.keyword):
            value = _rebuild(value, change) if isinstance(value, ast.keyword) else change(value)
            names.extend(_names(value))
        return value

    copy = type(node)(*[visit(getattr(node, field, None)) for field in node._fields])
    copy.original, copy.names = getattr(node, "original", node), tuple(names)
    return copy


class _Reader:
    """Gives parameters, columns and functions names that cannot clash, and cuts out the terms."""

    def __init__(self, source: Any, namespace: Mapping[str, Any]) -> None:
        self.source = source
        self.namespace: Any = ChainMap(namespace, {"pi": np.pi}, vars(builtins))  # type: ignore
        self.count: int | None = None  # of rows, once the response is read
        self.params: dict[str, str] = {}
        self.table: dict[str, Any] = {}
        self.aliases: dict[str, str] = {}
        self.constants: dict[str, Any] = {}
        self.terms: dict[str, Term] = {}
        self.unknown: list[str] = []
        self.curve_node: Any = None
        self.curve_params: list[str] = []
        self.call: CurveCall | None = None

    def find_curve(self, right: Any) -> None:
        """Note the call of a self-starting curve, unless the user has a function of that name."""
        alone = right if len(getattr(right, "args", ())) == 1 else None
        calls: list[Any] = [
            node
            for node in ast.walk(right)
            if _is_curve(node) and (not self._is_users(node) or node is alone)
        ]
        if len(calls) > 1:
            raise ValueError("a formula takes one self-starting curve; write the others out")
        for node in calls:
            self.curve_node, own = node, CURVES[_called(node)].param_names
            arguments = node.args
            names = [getattr(argument, "id", "") for argument in arguments[1:]] or own
            distinct = len(set(names) - {""}) == len(names) == len(own)
            if not (arguments and distinct) or node.keywords:
                raise ValueError(
                    f"write {_called(node)}(x), or name all its parameters, as in "
                    f"{_called(node)}(x, {', '.join(own)}); received {ast.unparse(node)}"
                )
            self.curve_params = names

    def _is_users(self, call: Any) -> bool:
        return isfunction(self.namespace.get(_called(call)))

    def _resolve_name(self, name: str) -> str:
        if name in self.params:
            return self.params[name]
        column = self.table[name] if name in self.table else find_column(self.source, name)
        if column is None:
            outside = self.namespace.get(name)
            if isinstance(outside, np.ndarray | pd.Series | list) and np.ndim(outside) == 1:
                column = outside if self.count in (None, len(outside)) else None
        if column is not None:
            self.table[name] = column
            alias = f"_c{list(self.table).index(name)}"
            self.aliases[alias] = name
            return alias
        if name in self.namespace:
            self.constants[name] = self.namespace[name]
        else:
            self.unknown.append(name)
        return name

    def resolve(self, node: Any) -> Any:
        """Return the expression in the names under which it is evaluated."""
        if node is self.curve_node:
            return self._expand(node)
        if isinstance(node, ast.Name):
            return ast.Name(self._resolve_name(node.id))
        if _called(node) == "Q":
            return ast.Name(self._resolve_name(ast.literal_eval(node.args[0])))
        if _called(node) in FUNCTIONS and not self._is_users(node):
            function = ast.Name(f"_{_called(node)}")
            return _rebuild(
                node, lambda part: function if part is node.func else self.resolve(part)
            )
        resolved = _rebuild(node, self.resolve)
        if isinstance(node, ast.Call) and self._is_data(resolved) and not self.unknown:
            # A statistic such as x.mean() keeps its value when the model predicts.
            value = self.term(resolved).evaluate(self.table)
            if pd.api.types.is_scalar(value):
                self.constants[key := f"_s{len(self.constants)}"] = value
                return ast.Name(key)
        return resolved

    def _is_data(self, node: Any) -> bool:
        names = set(_names(node))
        return not names.isdisjoint(self.aliases) and names.isdisjoint(self.params.values())

    def term(self, node: Any) -> Term:
        """Return the term that a resolved expression without parameters stands for."""
        columns = {key: self.aliases[key] for key in _names(node) if key in self.aliases}
        code = node.id if isinstance(node, ast.Name) else ast.unparse(node)
        label = columns[code] if code in columns else ast.unparse(getattr(node, "original", node))
        return Term(label, code, columns, self.constants)

    def cut(self, node: Any, whole: bool = True) -> Any:
        """Replace each term by its name. A method or a list is not a term, though its parts are."""
        if whole and self._is_data(node) and not isinstance(node, ast.List | ast.Tuple):
            term = self.term(node)
            known = {other.code: key for key, other in self.terms.items()}
            self.terms[key := known.get(term.code, f"_t{len(self.terms)}")] = term
            return ast.Name(key)
        return _rebuild(node, lambda part: self.cut(part, part is not getattr(node, "func", None)))

    def _expand(self, node: Any) -> Any:
        curve = CURVES[_called(node)]
        params, self.params = self.params, {}  # a column may have a default parameter's name
        argument = self.resolve(node.args[0])
        self.params = params
        if not self._is_data(argument) or not params.keys().isdisjoint(self.unknown):
            self.check_known()
            raise ValueError(f"the first argument of {curve.name} must be data, without parameters")
        term = self.terms[key := self.cut(argument).id]
        label = term.label + " in days since 1970" * is_time(as_column(term.evaluate(self.table)))
        self.call = CurveCall(curve, key, label, tuple(self.curve_params))
        return parse_arithmetic(curve.written([params[name] for name in self.curve_params], "_"))

    def check_known(self) -> None:
        """Refuse names that stand for nothing."""
        if unknown := [name for name in dict.fromkeys(self.unknown) if name not in self.params]:
            known = [*map(str, self.source), *self.params, *CURVES, *FUNCTIONS]
            near = [match for name in unknown for match in get_close_matches(name, known, 1, 0.7)]
            raise ValueError(
                f"the formula uses {listed(unknown)}, found neither in the data nor in start; list "
                f"each parameter there, as in start=[{unknown[0]!r}] or {{{unknown[0]!r}: 1.0}}."
                + (f" Or did you mean {near[0]!r}?" if near else "")
            )


def read_nonlinear_formula(
    formula: str, source: Any, given: Sequence[str], namespace: Mapping[str, Any]
) -> tuple[Term, FormulaMean, dict[str, Any]]:
    """Return the response, the mean, and the columns that they use.

    ``given`` names the parameters in ``start``.
    """
    left, tilde, right = formula.partition("~")
    if not (tilde and left.strip() and right.strip()):
        raise ValueError(f"the formula must read like 'y ~ a * exp(b * x)', received {formula!r}")
    reader, expression = _Reader(source, namespace), parse_arithmetic(right)
    response = reader.resolve(parse_arithmetic(left))
    if misplaced := [name for name in reader.unknown if name in given]:
        raise ValueError(f"the response cannot depend on the parameter(s) {listed(misplaced)}")
    reader.check_known()
    if not reader.table:
        raise ValueError(f"the response {left.strip()!r} is not a column of the data")
    response_term = reader.term(response)
    reader.count = len(next(iter(reader.table.values())))
    reader.find_curve(expression)
    unstarted = [] if set(reader.curve_params) <= set(given) else reader.curve_params
    names = tuple(dict.fromkeys([*unstarted, *given]))
    reader.params = {name: f"_p{index}" for index, name in enumerate(names)}
    resolved = reader.resolve(expression)
    reader.check_known()
    used = _names(resolved)
    if unused := [name for name, key in reader.params.items() if key not in used]:
        raise ValueError(f"start names {listed(unused)}, which the formula does not use")
    if not names:
        raise ValueError(
            "the formula has no parameters; name them in start, as in start={'b': 1.0}"
        )
    code = ast.unparse(reader.cut(resolved))
    return (
        response_term,
        FormulaMean(names, code, reader.terms, reader.constants, reader.call),
        reader.table,
    )
