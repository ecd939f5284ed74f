"""The response and covariates of a nonparametric model, from a formula or from arrays."""

import ast
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy

from statsmodels_zeta.adapters.columns import (
    as_numbers,
    check_finite,
    check_response,
    listed,
    make_covariates,
    named_columns,
)
from statsmodels_zeta.adapters.formulas.bars import split_outside
from statsmodels_zeta.adapters.formulas.expressions import callee, column_name, parse
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.rows import (
    as_table,
    complete_rows,
    make_rows,
    one_column,
    shared_labels,
)
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Covariate, Rows


@dataclass(frozen=True, eq=False)
class _Term:
    """One term of a formula, with what it needs besides the data, in a form that pickles."""

    name: str
    factor: bool = False
    code: str | None = None  # None for a plain column
    modules: Mapping[str, str] = field(default_factory=dict)
    objects: Mapping[str, Any] = field(default_factory=dict)
    # The class and attributes of each of patsy's transforms, which themselves refuse to pickle.
    transforms: Mapping[str, tuple[type, dict[str, Any]]] = field(default_factory=dict)

    def evaluate(self, table: Any) -> Any:
        if self.code is None:
            if self.name in table or self.name in self.objects:
                return table[self.name] if self.name in table else self.objects[self.name]
            raise ValueError(f"the data has no column {self.name!r}")
        modules = {alias: import_module(name) for alias, name in self.modules.items()}
        scope: Any = ChainMap({}, table, self.objects, modules, vars(patsy.builtins))  # type: ignore
        scope["Q"] = scope.__getitem__
        for alias, (kind, state) in self.transforms.items():
            scope[alias] = kind()
            vars(scope[alias]).update(state)
        try:
            return eval(self.code, {}, scope)
        except (NameError, KeyError) as error:
            raise ValueError(f"the data lacks a column of {self.name!r}: {error}") from None


def _read_term(code: str, table: Any, namespace: Mapping[str, Any]) -> _Term:
    node: Any = parse(code)
    factor = callee(node) == "C"
    if factor:
        node = node.args[0]
        code = ast.unparse(node)
    if (name := column_name(node)) is not None:
        outside = name not in table and name in namespace
        return _Term(name, factor, objects={name: namespace[name]} if outside else {})
    # patsy's own protocol, so that center(x) and standardize(x) remember their constants.
    term, state = patsy.EvalFactor(code), {}  # type: ignore[var-annotated]
    for number in range(term.memorize_passes_needed(state, patsy.EvalEnvironment([namespace]))):
        term.memorize_chunk(state, number, table)
        term.memorize_finish(state, number)
    names = {item.id for item in ast.walk(node) if isinstance(item, ast.Name)}
    used = {name: namespace[name] for name in names if name in namespace and name not in table}
    modules = {key: value.__name__ for key, value in used.items() if isinstance(value, ModuleType)}
    objects = {key: value for key, value in used.items() if key not in modules}
    transforms = {alias: (type(item), vars(item)) for alias, item in state["transforms"].items()}
    return _Term(code, factor, state["eval_code"], modules, objects, transforms)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Evaluates a model's covariates on new data. It pickles, and holds none of the rows."""

    terms: tuple[_Term, ...]  # all that were supplied, constant ones included
    levels: Mapping[str, tuple[Any, ...] | None]  # of the covariates that were kept
    from_formula: bool

    def __call__(self, data: Any) -> FloatArray:
        """Return a column for each covariate, coded as in the fit, with NaN where missing.

        ``data`` is a frame or dict with the original columns, or an array of the covariates.
        """
        columns = self._columns(data)
        return np.column_stack(
            np.broadcast_arrays(*(self._encode(name, columns[name]) for name in self.levels))
        )

    def _columns(self, data: Any) -> Mapping[str, Any]:
        if isinstance(data, pd.Series) and all(name in data.index for name in self.levels):
            data = data.to_dict()
        elif isinstance(data, pd.Series) and self.from_formula and len(self.terms) == 1:
            data = data.to_frame() if str(data.name) in (self.terms[0].code or "") else data
        if isinstance(data, pd.DataFrame | Mapping) or hasattr(data, "to_pandas"):
            table = {
                name: pd.Series([column]) if np.ndim(column) == 0 else pd.Series(column)
                for name, column in named_columns(data, "the new data").items()
            }
            if self.from_formula or not table.keys().isdisjoint(self.levels):
                wanted = (term for term in self.terms if term.name in self.levels)
                return {term.name: term.evaluate(table) for term in wanted}
            columns = list(table.values())
        else:
            array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
            one_row = array.ndim < 2 and len(self.levels) > 1
            columns = list(
                named_columns(np.atleast_2d(array) if one_row else np.atleast_1d(array)).values()
            )
        for names in (list(self.levels), [term.name for term in self.terms]):
            if len(columns) == len(names):
                return dict(zip(names, columns, strict=True))
        raise ValueError(
            f"the new data needs {len(self.levels)} column(s) ({listed(self.levels)}), "
            f"received {len(columns)}"
        )

    def _encode(self, name: str, values: Any) -> FloatArray:
        column, levels = one_column(name, values), self.levels[name]
        if levels is None:
            numbers = as_numbers(name, column)
            if np.isinf(numbers).any():
                check_finite(name, numbers)
            return numbers
        codes, labels = pd.factorize(column)
        known = {level: code for code, level in enumerate(levels)}
        for label in pd.Index(labels, tupleize_cols=False).tolist():
            if label not in known:
                raise ValueError(
                    f"{name!r} has the level {label!r}, which the model has not seen; "
                    f"its levels are {listed(map(repr, levels))}"
                )
        return np.array([*(known[label] for label in pd.Index(labels)), np.nan])[codes]


@dataclass(frozen=True, eq=False)
class Variables:
    """The data of a nonparametric model, on its complete rows.

    Attributes
    ----------
    response : ndarray
        Like the covariates' values, it may share memory with the user's data.
    response_name : str
    covariates : tuple of Covariate
    rows : Rows
    notes : tuple of str
    encode : Encoder
        ``encode(new_data)`` returns an array with a column for each covariate.
    formula : str or None
    """

    response: FloatArray
    response_name: str
    covariates: tuple[Covariate, ...]
    rows: Rows
    notes: tuple[str, ...]
    encode: Encoder
    formula: str | None = None


def _assemble(
    response_name: str,
    response: Any,
    columns: Mapping[_Term, Any],
    table: Any,
    formula: str | None = None,
) -> Variables:
    numbers = as_numbers(response_name, one_column(response_name, response))
    arrays = {term.name: one_column(term.name, values) for term, values in columns.items()}
    named = [(term.name, values) for term, values in columns.items()]
    labels, response = shared_labels([(response_name, response), *named]), numbers
    keep = complete_rows([response, *arrays.values()])
    rows = make_rows(labels, keep, [table])
    if len(rows.labels) < 3:
        raise ValueError(f"only {len(rows.labels)} row(s) are complete; at least 3 are needed")
    if len(rows.labels) < rows.supplied:
        response, arrays = response[keep], {name: array[keep] for name, array in arrays.items()}
    check_response(response_name, response)
    covariates, notes = make_covariates(arrays, {term.name for term in columns if term.factor})
    if not covariates:
        raise ValueError("the model needs at least one covariate that is not constant")
    levels = {covariate.name: covariate.levels for covariate in covariates}
    encoder = Encoder(tuple(columns), levels, formula is not None)
    return Variables(response, response_name, covariates, rows, notes, encoder, formula)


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
    table = {} if data is None else as_table(data)
    namespace = caller_namespace() if namespace is None else namespace
    if len(split_outside(formula, "|")) > 1:
        raise ValueError(
            f"this model cannot absorb the effects after the bar in {formula!r}; add them as "
            "factors with C(), and write a logical or as I(a | b)"
        )
    description = patsy.ModelDesc.from_formula(formula)
    if len(description.lhs_termlist) != 1:
        raise ValueError(f"the formula needs one response, as in 'y ~ x', received {formula!r}")
    terms = []
    for term in description.lhs_termlist + description.rhs_termlist:
        if len(term.factors) > 1:
            raise ValueError(
                f"the term {term.name()!r} is an interaction; join the covariates with +, "
                "or write a product as I(a * b)"
            )
        terms += [_read_term(factor.code, table, namespace) for factor in term.factors]
    response, *rest = terms
    names = [term.name for term in terms]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} occurs twice in {formula!r}")
    columns = {term: term.evaluate(table) for term in rest}
    return _assemble(response.name, response.evaluate(table), columns, table, formula)


def read_arrays(endog: Any, exog: Any) -> Variables:
    """Read a response and covariates given as arrays, Series or frames.

    Examples
    --------
    >>> read_arrays([1, 2, np.nan, 3], [0.5, 1.5, 2.5, 4.0]).rows.positions
    array([0, 1, 3])
    """
    name = endog.columns[0] if isinstance(endog, pd.DataFrame) else getattr(endog, "name", None)
    named = named_columns(exog)
    columns = {_Term(key): column for key, column in named.items()}
    table = exog if isinstance(exog, pd.DataFrame) else named
    return _assemble("y" if name is None else str(name), endog, columns, table)
