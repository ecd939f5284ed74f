"""A formula and its data, fitted by least squares."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy
import statsmodels.formula
from statsmodels.regression.linear_model import OLS
from statsmodels.tools.sm_exceptions import MissingDataError

from statsmodels_zeta.adapters.columns import (
    as_numbers,
    check_finite,
    chosen_columns,
    is_text,
    is_time,
    refuse_numbers_as_text,
)
from statsmodels_zeta.adapters.fits.criteria import gaussian_criteria
from statsmodels_zeta.adapters.fits.design import Design
from statsmodels_zeta.adapters.fits.drafts import Draft, Found
from statsmodels_zeta.adapters.fits.estimators import LeastSquares
from statsmodels_zeta.adapters.fits.linear_models import linear_draft
from statsmodels_zeta.adapters.fits.panels.effects import absorbed_draft, read_factors
from statsmodels_zeta.adapters.fits.refusals import INSTRUMENTED
from statsmodels_zeta.adapters.formulas.bars import effect_columns, split_outside
from statsmodels_zeta.adapters.formulas.expressions import has_lags
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.transforms import skipping_missing
from statsmodels_zeta.adapters.rows import aligner_of, as_column, as_table, complete_rows
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.projection import orthonormal_basis


def _mentions(formula: str, name: Any, before: str = "", after: str = "") -> bool:
    if not isinstance(name, str) or name not in formula:
        return False
    return re.search(rf"{before}(?<![\w.]){re.escape(name)}(?!\w){after}", formula) is not None


def _stands_alone(formula: str, name: str) -> bool:
    """Whether a column is a term or a response as it is, rather than the argument of a call."""
    return _mentions(formula, name, r"(^|[~+*:/-])\s*(Q\(['\"]|`)?", r"(['\"]\)|`)?\s*($|[~+*:/-])")


def _readable(formula: str, name: str, values: Any) -> Any:
    """Return a column in a dtype that both formula engines read as its owner means it, or None."""
    column = as_column(values)
    if isinstance(column, pd.Categorical):
        return None
    if column.dtype.kind == "b" and name == formula.partition("~")[0].strip():
        return as_numbers(name, column)
    if is_time(column) or column.dtype.kind == "m":
        if _stands_alone(formula, name) and _mentions(formula, name, after=r"\.dt\b"):
            raise ValueError(
                f"{name!r} is used both as a trend and through .dt; put those parts of the date "
                "in columns of their own"
            )
        return as_numbers(name, column) if _stands_alone(formula, name) else None
    if is_text(column):
        if _stands_alone(formula, name):  # before each number becomes a dummy
            refuse_numbers_as_text(name, list(pd.Series(column).dropna().unique()))
        missing = pd.isna(column)
        if missing.any() or isinstance(column.dtype, pd.ArrowDtype):
            return np.where(missing, np.array(None), np.asarray(column, dtype=object))
        return None
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        narrow = column.dtype.kind in "iuf" and column.dtype.itemsize < 8
        return column.astype(float if column.dtype.kind == "f" else np.int64) if narrow else None
    return as_numbers(name, column)


def _prepared(formula: str, table: Any) -> tuple[Any, set[str]]:
    """Return a shallow copy of the data with readable columns, and the names of timestamps."""
    used = [name for name in table if _mentions(formula, name)]
    changes = {
        name: new for name in used if (new := _readable(formula, name, table[name])) is not None
    }
    times = {name for name in changes if is_time(as_column(table[name]))}
    if changes:
        table = table.copy(deep=False)
        for name, column in changes.items():
            table[name] = column
    return table, times


def _build(formula: str, table: Any) -> Any:
    options = getattr(statsmodels.formula, "options", None)  # new in statsmodels 0.15
    if options and options.formula_engine == "formulaic" and not table.index.is_unique:
        # formulaic drops incomplete rows by label, and with them all that share the label.
        model = _build(formula, table.reset_index(drop=True))
        model.data.frame = table
        model.data.orig_endog.index = table.index[model.data.orig_endog.index]
        return model
    visible = caller_namespace()
    names = {name: visible[name] for name in re.findall(r"[^\W\d]\w*", formula) if name in visible}
    if has_lags(formula) or any(
        _mentions(formula, c) and table[c].isna().any(axis=None) for c in table
    ):
        names |= skipping_missing(formula, names, getattr(options, "formula_engine", "patsy"))
    try:
        with np.errstate(all="ignore"):
            model = OLS.from_formula(
                formula, table, eval_env=names if options else patsy.EvalEnvironment([names])
            )
    except MissingDataError:
        for name in table:
            if _mentions(formula, name) and (column := as_column(table[name])).dtype.kind == "f":
                check_finite(name, column[~np.isnan(column)])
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
    model.data.context = names  # which formulaic would not keep
    return model


def _split(formula: str) -> tuple[str, str | None]:
    """Return the regression, and the effects after its bar."""
    regression, *rest = split_outside(formula, "|")
    if "~" not in regression or regression.startswith("~"):
        raise ValueError(f"the formula needs a response, as in 'y ~ x', received {formula!r}")
    if any(len(split_outside(part, "~")) > 1 for part in rest) or re.search(
        r"\[[^]'\"]*~", formula
    ):
        raise UnsupportedFitError(f"the formula {formula!r} {INSTRUMENTED}")
    if len(rest) > 1:
        raise ValueError(f"the formula takes one bar, as in 'y ~ x | a + b', received {formula!r}")
    return regression, rest[0] if rest else None


def _ordinary(design: Design) -> Draft:
    # A centred and scaled basis keeps the directions that statsmodels' pinv loses to large units.
    basis = orthonormal_basis(design.exog)
    level = design.response.mean() if "Intercept" in design.names else 0.0
    coordinates = (design.response - level) @ basis.columns
    params = basis.to_params @ coordinates + level * (np.array(design.names) == "Intercept")
    estimator = LeastSquares(
        exog=design.exog, params=params, index=level + basis.columns @ coordinates
    )
    criteria = partial(gaussian_criteria, design.response - estimator.index, None, len(coordinates))
    return linear_draft(design, estimator, criteria, solved=True)


def fit_formula(formula: str, data: Any, covariates: Any) -> Draft:
    """Fit by OLS. Rows that lack an effect or one of ``covariates`` are dropped with the rest."""
    regression, effects = _split(formula)
    if data is None:
        raise ValueError(f"the formula {formula!r} needs data=, a frame with its variables")
    data = as_table(data)
    data = pd.DataFrame(dict(data)) if isinstance(data, Mapping) else data
    table, times = _prepared(regression, data)
    model = _build(regression, table)
    # Names that the user gives later refer to the columns as they were.
    original = data if times else None
    design = Design(model, original)
    labels = {} if effects is None else effect_columns(effects, aligner_of(design.rows))
    chosen = {} if covariates is None else chosen_columns(covariates, design.rows)
    if needed := [*labels.values(), *chosen.values()]:
        complete = complete_rows(needed)
        design = design if complete.all() else Design(model, original, complete)
    for name, column in zip(
        (model.endog_names, *design.names), (design.response, *design.exog.T), strict=True
    ):
        check_finite(name, column)
    if labels:
        factors = read_factors({name: column[complete] for name, column in labels.items()})
        draft = absorbed_draft(design, factors, formula=formula)
    else:
        draft = _ordinary(design)

    def variables() -> Found:
        found, notes = draft.variables()
        stamped = (
            replace(c, is_time=True) if c.name in times and not c.levels else c for c in found
        )
        return tuple(stamped), notes

    return replace(draft, variables=variables)
