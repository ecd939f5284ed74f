"""The raw variables behind a formula fit, checked against the design that was fitted.

The fit holds the user's live frame, which may have been sorted or rescaled since.
"""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import (
    Found,
    as_numbers,
    is_text,
    joined,
    listed,
    make_covariates,
    refuse_numbers_as_text,
)
from statsmodels_zeta.adapters.formulas.engines import Factor, FormulaTerm
from statsmodels_zeta.adapters.formulas.expressions import raw_variables
from statsmodels_zeta.adapters.formulas.scopes import Scope, chained
from statsmodels_zeta.adapters.formulas.syntax import (
    callee,
    column_name,
    names_in,
    parse,
    parse_or_none,
    sides,
    unwrapped,
)
from statsmodels_zeta.adapters.rows import as_column, complete_rows, spread_rows
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.probing import REFUSALS, probing

_CHECKED_ROWS = 1024  # of a transformed or categorical term; plain columns are checked whole


class StaleFrameError(ValueError):
    """The frame is no longer the one that was fitted."""

    def __str__(self) -> str:
        return (
            f"the data has changed since the model was fitted: {self.args[0]}. Was it sorted, "
            "rescaled or edited in place? Fit the model again, or pass the data as it was in data="
        )


def _values(factor: Factor, scope: Scope) -> Any:
    node = parse(factor.code)
    plain = factor.categorical or column_name(node) is not None
    return as_column(scope.evaluate(unwrapped(node)) if plain else factor.evaluate(scope))


def _explained_within(cells: IntArray, columns: list[FloatArray], target: FloatArray) -> bool:
    """Whether ``target`` is a linear combination of ``columns`` in each cell."""
    rest, size = [*columns, target], np.abs(target).max()
    for original in columns:
        column = rest.pop(0)
        length = np.bincount(cells, column**2)
        length[length <= 1e-22 * np.bincount(cells, original**2)] = np.inf
        rest = [
            item - column * (np.bincount(cells, column * item) / length)[cells] for item in rest
        ]
    return bool(np.abs(rest[0]).max() <= 1e-6 * size)


def _term_matches(term: FormulaTerm, values: Sequence[Any], design: FloatArray) -> bool:
    """Whether the values of a term's factors give its columns of the design."""
    cells, numbers = np.zeros(len(design), np.int64), np.ones((len(design), 1))
    for factor, column in zip(term.factors, values, strict=True):
        if factor.categorical:
            codes = pd.factorize(column.ravel() if column.ndim > 1 else column)[0]
            if codes.min() < 0:
                return False
            cells = pd.factorize(cells * len(design) + codes)[0]
        else:
            block = as_numbers(factor.code, column).reshape(len(design), -1)
            numbers = (block[:, :, None] * numbers[:, None, :]).reshape(len(design), -1)
    if numbers.shape == design.shape and not cells.any():
        return np.allclose(numbers, design, rtol=1e-6, atol=1e-9 * np.abs(design).max())
    # Whatever the contrasts, the columns are the same functions of the numbers within a cell.
    mixture = design @ np.sqrt(np.arange(2.0, design.shape[1] + 2))
    return _explained_within(cells, list(numbers.T), mixture)


def response_node(formula: str | None) -> ast.expr | None:
    """Return the left-hand side of a formula, if it can be read as Python."""
    return parse_or_none(sides(formula)[0])


def _response_scope(terms: Sequence[FormulaTerm], table: Any, length: int) -> Scope:
    """Guess what the left-hand side could see, since the fit does not keep its functions."""
    namespaces = (factor.namespace for term in terms for factor in term.factors)
    return Scope(table, chained({"np": np}, *namespaces), length)


def complete_in_formula(terms: Sequence[FormulaTerm], formula: Any, table: Any, length: int) -> Any:
    """Return which rows have every term of the formula."""
    factors = {factor for term in terms for factor in term.factors}
    with np.errstate(all="ignore"):
        columns = [_values(factor, Scope(table, factor.namespace, length)) for factor in factors]
    if (node := response_node(formula)) is not None:
        with suppress(KeyError):
            columns.append(_response_scope(terms, table, length).evaluate(node))
    return complete_rows([np.zeros(length), *columns])


class Recovery:
    """The variables of a formula on the rows that were fitted.

    Parameters
    ----------
    terms : sequence of FormulaTerm
    table : DataFrame or mapping
    length : int
        The number of rows of ``table``.
    positions : ndarray
        Where in ``table`` each row of ``exog`` came from.
    exog : ndarray
    names : sequence of str
        Of the columns of ``exog``.

    Raises
    ------
    StaleFrameError
        If ``table`` does not give ``exog``.
    """

    def __init__(
        self,
        terms: Sequence[FormulaTerm],
        formula: Any,
        table: Any,
        length: int,
        positions: IntArray,
        exog: FloatArray,
        names: Sequence[str],
    ) -> None:
        self._table, self._length, self._exog, self._names = table, length, exog, names
        self._positions = positions
        self._pick = slice(None) if len(positions) == length else positions
        self._checked: set[str] = set()
        self._numeric: set[str] = set()
        self._unquoted: set[str] = set()  # categorical without C()
        self._lost: list[str] = []
        self.columns: dict[str, Any] = {}
        with np.errstate(all="ignore"):
            self._response = self._response_variables(formula, terms)
            # Plain columns come first, because they spare the checks of other terms.
            found = {term.columns.start: self._read(term) for term in sorted(terms, key=_effort)}
        for term in terms:
            self.columns.update(found[term.columns.start])
        # Formula engines reorder terms, but a list of bandwidths follows what the user wrote.
        self.columns = {
            k: self.columns[k] for k in sorted(self.columns, key=partial(_place, formula))
        }
        self._is_response = self._response if self._response <= self.columns.keys() else set()
        self.factors = {
            name
            for name, column in self.columns.items()
            if name not in self._numeric or is_text(column)
        }

    def _response_variables(self, formula: Any, terms: Sequence[FormulaTerm]) -> set[str]:
        node = response_node(formula)
        if node is None:
            return set()
        if (name := column_name(node)) is not None:
            return {name}
        with probing("the left-hand side"):
            return set(raw_variables(node, _response_scope(terms, self._table, self._length)))
        return {name for name in names_in(node).variables if name in self._table}

    def _scope(self, factor: Factor) -> Scope:
        return Scope(self._table, factor.namespace, self._length)

    def _read(self, term: FormulaTerm) -> dict[str, Any]:
        label = ":".join(factor.code for factor in term.factors)
        failure = None
        try:
            found = {}
            for factor in term.factors:
                found.update(self._variables(factor))
            if found.keys() <= self._checked or self._matches(term, found):
                return found
            cause = f"{label!r} no longer has the values that were fitted"
        except (*REFUSALS, NameError) as error:
            failure = error
            cause = f"{label!r} can no longer be evaluated ({type(error).__name__}: {error})"
        if not any(factor.guessed for factor in term.factors):
            raise StaleFrameError(cause) from failure
        if _effort(term) > 0:
            self._lost.append(label)
        self._numeric.update(self._names[term.columns])
        return dict(zip(self._names[term.columns], self._exog.T[term.columns], strict=True))

    def _variables(self, factor: Factor) -> dict[str, Any]:
        node, scope = parse(factor.code), self._scope(factor)
        inner = unwrapped(node)
        whole = column_name(inner) or ast.unparse(inner)
        found = raw_variables(node, scope)
        if len(found) > 1 and not self._response.isdisjoint(found):
            found = {whole: scope.evaluate(inner)}  # its parts would give the response away
        if not factor.categorical or found.keys() != {whole}:
            self._numeric.update(found)
        elif callee(node) != "C":
            self._unquoted.add(whole)
        columns = {}
        for name, values in found.items():
            array = as_column(values)[self._pick]
            if array.ndim == 1 or array.shape[1] == 1:
                columns[name] = array if array.ndim == 1 else array[:, 0]
            else:
                columns.update({f"{name}[{index}]": part for index, part in enumerate(array.T)})
                self._numeric.update(f"{name}[{index}]" for index in range(array.shape[1]))
        return columns

    def _matches(self, term: FormulaTerm, found: Mapping[str, Any]) -> bool:
        design = self._exog[:, term.columns]
        if _effort(term) == 0 and design.shape[1] == 1:
            ((name, column),) = found.items()
            if not (isinstance(column, np.ndarray) and column.dtype.kind in "biuf"):
                column = as_numbers(name, column)
            self._checked.add(name)
            return np.array_equal(column, design[:, 0])
        rows = spread_rows(len(design), _CHECKED_ROWS)
        positions, design = self._positions[rows], design[rows]
        if len(rows) < len(self._positions):
            with probing("some of the rows"):  # a lag or a mean needs all the rows
                values = [_values(f, self._scope(f).on(positions)) for f in term.factors]
                if _term_matches(term, values, design):
                    return True
        values = [_values(factor, self._scope(factor))[positions] for factor in term.factors]
        return _term_matches(term, values, design)

    def covariates(self, extra: Mapping[str, Any]) -> Found:
        """Return the variables and ``extra`` as covariates, with notes on any left out."""
        columns = {
            key: value for key, value in self.columns.items() if key not in self._is_response
        }
        found, notes = make_covariates(joined(columns, extra), self.factors)
        for covariate in found:
            if covariate.name in self._unquoted & self.factors:
                dtype = columns[covariate.name].dtype
                if dtype == object or is_text(columns[covariate.name]):  # noqa: E721
                    refuse_numbers_as_text(covariate.name, covariate.levels or ())
        if self._is_response:
            notes += (f"Left out as the response: {listed(sorted(self._is_response))}.",)
        if self._lost:
            notes += (
                f"The variables of {listed(self._lost)} are out of reach, so its columns are used "
                "as they were fitted; covariates= can name the raw ones.",
            )
        return found, notes


def _place(formula: Any, name: str) -> float:
    """Return where the right-hand side first mentions a variable, or infinity."""
    mention = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sides(formula)[1])
    return mention.start() if mention else inf


def _effort(term: FormulaTerm) -> int:
    """Return 0 for a term that is one numeric column as it stands, and 1 for any other."""
    first = term.factors[0]
    return int(len(term.factors) > 1 or first.categorical or not column_name(parse(first.code)))
