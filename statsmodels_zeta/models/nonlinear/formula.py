"""From the text of a nonlinear formula to its response, parameters and terms.

Each largest part of the expression that holds no parameter is a term, evaluated once on all the
rows supplied. So ``y.shift(1)`` lags before rows are dropped, and the search sees plain arrays.
"""

import ast
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from inspect import isfunction
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.columns import is_time, listed
from statsmodels_zeta.adapters.formulas.scopes import Expression, Lookup, chained
from statsmodels_zeta.adapters.formulas.syntax import (
    callee,
    column_name,
    names_in,
    parse,
    rewritten,
    sides,
)
from statsmodels_zeta.adapters.rows import as_column
from statsmodels_zeta.models.nonlinear.curves import CURVES
from statsmodels_zeta.models.nonlinear.expression import (
    FUNCTIONS,
    CurveCall,
    FormulaMean,
    for_arithmetic,
)


class _MeanReader:
    """Rewrites the mean in the parameters _p0, _p1, ... and the terms _t0, _t1, ..."""

    def __init__(self, source: Any, namespace: Mapping[str, Any], right: Any) -> None:
        called = names_in(right).functions
        self.users = {name for name in called if isfunction(namespace.get(name))}
        functions = {name: f for name, f in FUNCTIONS.items() if name not in self.users}
        self.lookup = Lookup(source, chained(namespace, {"pi": np.pi}), functions, for_arithmetic)
        self.params: dict[str, str] = {}
        self.terms: dict[str, Expression] = {}
        self.constants: dict[str, Any] = {}
        self.call: CurveCall | None = None
        self.curve = self._find_curve(right) if CURVES.keys() & called else None

    def _find_curve(self, right: Any) -> Any:
        """Return the call of a self-starting curve, unless it is of the user's own function."""

        def is_curve(node: Any) -> bool:
            name = callee(node)
            if name not in CURVES or (name in FUNCTIONS and len(node.args) == 2):  # power(x, b)
                return False
            return name not in self.users or (node is right and len(node.args) == 1)

        calls = list(filter(is_curve, ast.walk(right)))
        if len(calls) > 1:
            raise ValueError("a formula takes one self-starting curve; write the others out")
        return calls[0] if calls else None

    def curve_params(self) -> list[str]:
        """Return the names that the formula gives to the parameters of its curve."""
        if (node := self.curve) is None:
            return []
        own = CURVES[callee(node)].param_names
        names = [getattr(argument, "id", "") for argument in node.args[1:]] or own
        if node.keywords or not (node.args and len(set(names) - {""}) == len(names) == len(own)):
            raise ValueError(
                f"write {callee(node)}(x), or name all its parameters, as in "
                f"{callee(node)}(x, {', '.join(own)}); received {ast.unparse(node)}"
            )
        return names

    def check_known(self, node: ast.expr, allowed: Collection[str] = ()) -> None:
        """Refuse names that stand for nothing."""
        if unknown := [name for name in self.lookup.unknown(node) if name not in allowed]:
            known = [*map(str, self.lookup.table), *self.params, *CURVES, *FUNCTIONS]
            near = [match for name in unknown for match in get_close_matches(name, known, 1, 0.7)]
            raise ValueError(
                f"the formula uses {listed(unknown)}, found neither in the data nor in start; list "
                f"each parameter there, as in start=[{unknown[0]!r}] or {{{unknown[0]!r}: 1.0}}."
                + (f" Or did you mean {near[0]!r}?" if near else "")
            )

    def _term(self, node: ast.expr) -> str:
        """Return the name of a part without parameters."""
        term = self.lookup.expression(node)
        if not term.columns:  # a statistic, such as x.mean()
            self.constants[key := f"_s{len(self.constants)}"] = term.evaluate({})
            return key
        known = {other.code: key for key, other in self.terms.items()}
        self.terms[key := known.get(term.code, f"_t{len(self.terms)}")] = term
        return key

    def _expanded(self, node: Any) -> Any:
        # A column may have the name of one of the curve's parameters.
        curve, names, argument = CURVES[callee(node)], self.curve_params(), node.args[0]
        if self.lookup.unknown(argument) or (key := self._term(argument)) not in self.terms:
            raise ValueError(f"the first argument of {curve.name} must be data, without parameters")
        term = self.terms[key]
        is_dated = is_time(as_column(term.evaluate(self.lookup.columns)))
        self.call = CurveCall(
            curve, key, term.name + " in days since 1970" * is_dated, tuple(names)
        )
        return parse(curve.written([self.params[name] for name in names], "_"))

    def change(self, node: Any) -> Any:
        """Return what replaces a part of the mean, or None if its own parts are to be tried."""
        if node is self.curve:
            return self._expanded(node)
        if (name := column_name(node)) in self.params:
            return ast.Name(self.params[name])
        variables = names_in(node).variables
        if (
            self.params.keys().isdisjoint(variables)
            and not isinstance(node, ast.List | ast.Tuple | ast.Starred | ast.Slice)
            and any(map(self.lookup.is_column, variables))
            and (self.curve is None or self.curve not in ast.walk(node))
        ):
            return ast.Name(self._term(node))
        if name is not None and name in self.lookup.namespace:
            self.constants[name] = self.lookup.namespace[name]
        elif (name := callee(node)) in FUNCTIONS and name not in self.users:
            return ast.Call(
                ast.Name(f"_{name}"), *rewritten([node.args, node.keywords], self.change)
            )
        elif name:
            self.constants[name] = self.lookup.functions[name]
        return None


def read_nonlinear_formula(
    formula: str, source: Any, given: Sequence[str], namespace: Mapping[str, Any]
) -> tuple[Expression, FormulaMean, dict[str, Any]]:
    """Return the response, the mean, and the columns that they use.

    ``given`` names the parameters in ``start``.
    """
    if not all(texts := sides(formula)):
        raise ValueError(f"the formula must read like 'y ~ a * exp(b * x)', received {formula!r}")
    left, right = (parse(text, caret="**") for text in texts)
    reader = _MeanReader(source, namespace, right)
    if misplaced := [name for name in reader.lookup.unknown(left) if name in given]:
        raise ValueError(f"the response cannot depend on the parameter(s) {listed(misplaced)}")
    reader.check_known(left)
    if not (response := reader.lookup.expression(left)).columns:
        raise ValueError(f"the response {texts[0]!r} is not a column of the data")
    own = reader.curve_params()
    names = tuple(dict.fromkeys(given if set(own) <= set(given) else [*own, *given]))
    reader.params = {name: f"_p{index}" for index, name in enumerate(names)}
    reader.check_known(right, [*names, callee(reader.curve)])
    mean = rewritten(right, reader.change)
    used = names_in(mean).variables
    if unused := [name for name, key in reader.params.items() if key not in used]:
        raise ValueError(f"start names {listed(unused)}, which the formula does not use")
    if not names:
        raise ValueError(
            "the formula has no parameters; name them in start, as in start={'b': 1.0}"
        )
    found = FormulaMean(names, ast.unparse(mean), reader.terms, reader.constants, reader.call)
    return response, found, reader.lookup.columns
