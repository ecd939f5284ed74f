"""The design of a linear formula, which statsmodels builds once the data is made readable."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy.builtins

from statsmodels_zeta.adapters.columns import (
    as_numbers,
    check_finite,
    is_text,
    is_time,
    refuse_numbers_as_text,
)
from statsmodels_zeta.adapters.formulas.engines import as_array
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.syntax import (
    callee,
    column_name,
    factors_in,
    has_lags,
    names_in,
    unwrapped,
)
from statsmodels_zeta.adapters.rows import as_column, complete_rows
from statsmodels_zeta.core.checks import MOST_PARAMETERS, check_parameters


def is_stateful(function: Any) -> bool:
    """Whether a function learns constants from the data, as ``bs`` and ``center`` do."""
    marks = ("__patsy_stateful_transform__", "__is_stateful_transform__")
    return any(hasattr(function, mark) for mark in marks)


def _on_complete_rows(transform: Callable[..., Any], *args: Any, **options: Any) -> Any:
    arrays = [np.shape(arg)[:1] == np.shape(args[0])[:1] for arg in args]
    keep = complete_rows([arg for arg, is_array in zip(args, arrays, strict=True) if is_array])
    cut = (np.asarray(a)[keep] if is_array else a for a, is_array in zip(args, arrays, strict=True))
    found = np.asarray(as_array(transform(*cut, **options)))
    values = np.full((len(keep), *found.shape[1:]), np.nan)
    values[keep] = found
    return values


def _skipping_missing(formula: str, names: Mapping[str, Any], is_patsy: bool) -> dict[str, Any]:
    """Return stand-ins for the stateful transforms, in which one NaN would spoil the whole term."""
    known = vars(patsy.builtins) if is_patsy else import_module("formulaic.transforms").TRANSFORMS
    called = {f: names.get(f, known.get(f)) for f in names_in(*factors_in(formula)).functions}
    return {
        name: partial(_on_complete_rows, function)
        for name, function in called.items()
        if name not in ("C", "Q") and is_stateful(function)
    }


def _readable(formula: str, name: str, column: Any) -> Any:
    """Return a column in a dtype that both formula engines read as its owner means it, or None."""
    factors = factors_in(formula)
    stands_alone = name in map(column_name, factors)
    if isinstance(column, pd.Categorical):
        return None
    if column.dtype.kind == "b" and name == column_name(factors[0]):  # the response
        return as_numbers(name, column)
    if is_time(column) or column.dtype.kind == "m":
        parts: Any = (part for factor in factors for part in ast.walk(factor))
        dated = (column_name(part.value) for part in parts if getattr(part, "attr", "") == "dt")
        if stands_alone and name in dated:
            raise ValueError(
                f"{name!r} is used both as a trend and through .dt; put those parts of the date "
                "in columns of their own"
            )
        return as_numbers(name, column) if stands_alone else None
    if is_text(column):
        if stands_alone:  # before each number becomes a dummy
            refuse_numbers_as_text(name, list(pd.Series(column).dropna().unique()))
        missing = pd.isna(column)
        if missing.any() or isinstance(column.dtype, pd.ArrowDtype):
            return np.where(missing, np.array(None), np.asarray(column, dtype=object))
        return None
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        narrow = column.dtype.kind in "iuf" and column.dtype.itemsize < 8
        return column.astype(float if column.dtype.kind == "f" else np.int64) if narrow else None
    return as_numbers(name, column)


def _refuse_too_many_dummies(formula: str, used: Mapping[str, Any]) -> None:
    """Refuse a factor that is too wide by itself, before its dummies fill the memory."""
    for factor in factors_in(formula):
        column = used.get(column_name(unwrapped(factor)) or "")
        if column is None or len(column) <= MOST_PARAMETERS:
            continue
        if callee(factor) == "C" or isinstance(column, pd.Categorical) or is_text(column):
            check_parameters(pd.Series(column).nunique(), at_least=True)


def _from_formula(formula: str, table: Any, used: Mapping[str, Any], names: Any) -> Any:
    from statsmodels.regression.linear_model import OLS
    from statsmodels.tools.sm_exceptions import MissingDataError

    try:
        with np.errstate(all="ignore"):
            return OLS.from_formula(formula, table, eval_env=names)
    except MissingDataError:
        for name, column in used.items():
            if column.dtype.kind == "f":
                check_finite(name, as_numbers(name, column[~pd.isna(column)]))
        raise ValueError(
            f"a term of {formula!r} is infinite on some rows, as 1 / 0 is; "
            "drop those rows or change the term"
        ) from None
    except ValueError as error:
        if "zero-size array" not in str(error):
            raise
        raise ValueError(
            f"no row has every term of {formula!r}; look for a column that is all missing"
        ) from None


class FormulaModel(NamedTuple):
    """An unfitted ``OLS``, the caller's variables in it, and its timestamps, which are now days."""

    model: Any
    context: Mapping[str, Any]
    times: set[str]


def build_model(formula: str, table: pd.DataFrame) -> FormulaModel:
    """Evaluate a formula with whichever engine statsmodels uses. ``table`` is left as it is."""
    options = getattr(import_module("statsmodels.formula"), "options", None)  # new in 0.15
    is_patsy = options is None or options.formula_engine == "patsy"
    variables, functions = names_in(*factors_in(formula))
    used = {name: as_column(table[name]) for name in variables if name in table}
    changes = {name: _readable(formula, name, column) for name, column in used.items()}
    _refuse_too_many_dummies(formula, used)
    if changes := {name: column for name, column in changes.items() if column is not None}:
        table = table.copy(deep=False)
        for name, column in changes.items():
            table[name] = column
    visible = caller_namespace()
    context = {name: visible[name] for name in variables + functions if name in visible}
    if functions and (has_lags(formula) or any(pd.isna(c).any() for c in used.values())):
        context |= _skipping_missing(formula, context, is_patsy)
    names = context if options else patsy.EvalEnvironment([context])
    if is_patsy or table.index.is_unique:
        model = _from_formula(formula, table, used, names)
    else:  # formulaic drops incomplete rows by label, and with them all that share the label
        model = _from_formula(formula, table.reset_index(drop=True), used, names)
        model.data.frame = table
        model.data.orig_endog.index = table.index[model.data.orig_endog.index]
    return FormulaModel(model, context, {name for name in changes if is_time(used[name])})
