"""The response and covariates of a nonparametric model, from a formula or from arrays."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from statsmodels_zeta.adapters.columns import (
    as_numbers,
    check_finite,
    check_response,
    listed,
    make_covariates,
    named_columns,
)
from statsmodels_zeta.adapters.formulas.matrices import is_stateful
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.scopes import Expression, Lookup
from statsmodels_zeta.adapters.formulas.syntax import callee, has_bar, parse, rewritten
from statsmodels_zeta.adapters.new_data import as_new_table, by_name, by_position, level_codes
from statsmodels_zeta.adapters.observations import name_of, observe
from statsmodels_zeta.adapters.rows import as_table, one_column
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Covariate, Rows


@dataclass(frozen=True, eq=False)
class Encoder:
    """Evaluates a model's covariates on new data. It pickles, and holds none of the rows."""

    terms: tuple[Expression, ...]  # all that were supplied, constant ones included
    levels: Mapping[str, tuple[Any, ...] | None]  # of the covariates that were kept
    from_formula: bool

    def __call__(self, data: Any) -> FloatArray:
        """Return a column for each covariate, coded as in the fit, with NaN where missing.

        ``data`` is a frame or dict with the original columns, or an array of the covariates.
        """
        terms = [term for term in self.terms if term.name in self.levels]
        names = list(dict.fromkeys(name for term in terms for name in term.columns))
        table = as_new_table(data, names)
        if table is None and isinstance(data, pd.Series) and [data.name] == names:
            table = data.to_frame()
        if table is not None and (self.from_formula or any(str(key) in names for key in table)):
            table = by_name(table, names)
            columns = {term.name: term.evaluate(table) for term in terms}
        else:
            choices = list(self.levels), [term.name for term in self.terms]
            columns = by_position(data if table is None else table, *choices)
        return np.column_stack([self._encode(name, columns[name]) for name in self.levels])

    def _encode(self, name: str, values: Any) -> FloatArray:
        column, levels = one_column(name, values), self.levels[name]
        if levels is not None:
            return level_codes(name, column, levels)
        if np.isinf(numbers := as_numbers(name, column)).any():
            check_finite(name, numbers)
        return numbers


@dataclass(frozen=True, eq=False)
class Variables:
    """The data of a nonparametric model, on its complete rows.

    Attributes
    ----------
    encode : Encoder
        ``encode(new_data)`` returns an array with a column for each covariate.
    """

    response: FloatArray
    response_name: str
    covariates: tuple[Covariate, ...]
    rows: Rows
    notes: tuple[str, ...]
    encode: Encoder
    formula: str | None = None


def _assemble(
    name: str,
    response: Any,
    terms: Sequence[Expression],
    table: Mapping[str, Any],
    data: Any,
    factors: Collection[str] = (),
    formula: str | None = None,
) -> Variables:
    sample = observe(name, response, {term.name: term.evaluate(table) for term in terms}, data)
    if len(sample.response) < 3:
        raise ValueError(f"only {len(sample.response)} row(s) are complete; at least 3 are needed")
    check_response(name, sample.response)
    columns = {key: one_column(key, column) for key, column in sample.columns.items()}
    covariates, notes = make_covariates(columns, factors)
    if not covariates:
        raise ValueError("the model needs at least one covariate that is not constant")
    levels = {covariate.name: covariate.levels for covariate in covariates}
    encoder = Encoder(tuple(terms), levels, formula is not None)
    return Variables(sample.response, name, covariates, sample.rows, notes, encoder, formula)


def _mean(x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> float:
    return float(np.nanmean(as_numbers("x", x))) if center else 0.0


def _spread(x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> float:
    return float(np.nanstd(as_numbers("x", x), ddof=ddof)) if rescale else 1.0


def _term(code: str, lookup: Lookup) -> Expression:
    """Read a term, with patsy's ``center`` and ``standardize`` written out as arithmetic."""

    def written_out(node: Any) -> Any:
        if not is_stateful(function := lookup.functions.get(callee(node))):
            return None
        if function not in (patsy.builtins.center, patsy.builtins.standardize) or not node.args:
            raise ValueError(
                f"each term must be one column, which {callee(node)}() does not give; write the "
                "variable itself, and the model smooths it"
            )
        arguments = list(map(ast.unparse, rewritten([*node.args, *node.keywords], written_out)))
        x, call = arguments[0], ", ".join(arguments)
        spread = "1" if function is patsy.builtins.center else f"_spread({call})"
        return parse(f"(({x}) - _mean({call})) / {spread}")

    node = parse(code)
    if callee(node) == "C":
        node = node.args[0]
        code = ast.unparse(node)
    if unknown := lookup.unknown(node):
        raise ValueError(f"the data has no column {listed(map(repr, unknown))}")
    return lookup.expression(rewritten(node, written_out), code)


def read_formula(formula: str, data: Any, namespace: Mapping[str, Any] | None = None) -> Variables:
    """Read a formula in which each right-hand term is one covariate.

    ``C(x)``, text, booleans and categoricals are factors. Names that are not in ``data`` come from
    ``namespace``, by default that of the caller.

    Examples
    --------
    >>> data = pd.DataFrame({"y": [1, 2, 4, 3], "x": [1, 2, 4, 8], "g": list("abab")})
    >>> read_formula("y ~ np.log2(x) + g", data).encode({"x": [16], "g": ["b"]})
    array([[4., 1.]])
    """
    if has_bar(formula):
        raise ValueError(
            f"this model cannot absorb the effects after the bar in {formula!r}; add them as "
            "factors with C(), and write a logical or as I(a | b)"
        )
    description = patsy.ModelDesc.from_formula(formula)
    if len(description.lhs_termlist) != 1:
        raise ValueError(f"the formula needs one response, as in 'y ~ x', received {formula!r}")
    codes = []
    for term in description.lhs_termlist + description.rhs_termlist:
        if len(term.factors) > 1:
            raise ValueError(
                f"the term {term.name()!r} is an interaction; join the covariates with +, "
                "or write a product as I(a * b)"
            )
        codes += [factor.code for factor in term.factors]
    table = {} if data is None else as_table(data)
    namespace = caller_namespace() if namespace is None else namespace
    own = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
    functions = {name: f for name, f in own.items() if not callable(namespace.get(name))}
    lookup = Lookup(table, namespace, functions | {"_mean": _mean, "_spread": _spread})
    terms = [_term(code, lookup) for code in codes]
    names = [term.name for term in terms]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} occurs twice in {formula!r}")
    factors = [name for name, code in zip(names, codes, strict=True) if callee(parse(code)) == "C"]
    response = terms[0].evaluate(lookup.columns)
    return _assemble(names[0], response, terms[1:], lookup.columns, table, factors, formula)


def read_arrays(endog: Any, exog: Any) -> Variables:
    """Read a response and covariates given as arrays, Series or frames.

    Examples
    --------
    >>> read_arrays([1, 2, np.nan, 3], [0.5, 1.5, 2.5, 4.0]).rows.positions
    array([0, 1, 3])
    """
    columns = named_columns(exog)
    terms = [Expression.of_column(name) for name in columns]
    data = exog if isinstance(exog, pd.DataFrame) else None
    return _assemble(name_of(endog), endog, terms, columns, data)
