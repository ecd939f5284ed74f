"""A formula and its data, fitted by least squares."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import Found, check_finite, chosen_columns
from statsmodels_zeta.adapters.fits.criteria import gaussian_criteria
from statsmodels_zeta.adapters.fits.design import ModelDesign
from statsmodels_zeta.adapters.fits.drafts import INSTRUMENTED, Draft
from statsmodels_zeta.adapters.fits.effects import absorbed_draft, read_factors
from statsmodels_zeta.adapters.fits.estimators import LeastSquares
from statsmodels_zeta.adapters.fits.regressors import linear_draft
from statsmodels_zeta.adapters.formulas.bars import effect_columns, is_instrumented, split_bar
from statsmodels_zeta.adapters.formulas.matrices import build_model
from statsmodels_zeta.adapters.formulas.syntax import sides
from statsmodels_zeta.adapters.rows import aligner_of, as_table, complete_rows
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.projection import orthonormal_basis


def _ordinary(design: ModelDesign) -> Draft:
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
    if not sides(formula)[0]:
        raise ValueError(f"the formula needs a response, as in 'y ~ x', received {formula!r}")
    if is_instrumented(formula):
        raise UnsupportedFitError(f"the formula {formula!r} {INSTRUMENTED}")
    regression, effects = split_bar(formula)
    if data is None:
        raise ValueError(f"the formula {formula!r} needs data=, a frame with its variables")
    data = as_table(data)
    data = data if isinstance(data, pd.DataFrame) else pd.DataFrame(dict(data))
    model, context, times = build_model(regression, data)
    # Names that the user gives later refer to the columns as they were.
    read = partial(ModelDesign, model, data if times else None, context=context)
    design = read()
    labels = {} if effects is None else effect_columns(effects, aligner_of(design.rows))
    chosen = {} if covariates is None else chosen_columns(covariates, design.rows)
    if needed := [*labels.values(), *chosen.values()]:
        complete = complete_rows(needed)
        design = design if complete.all() else read(complete)
    for name, column in zip(
        (model.endog_names, *design.names), (design.response, *design.exog.T), strict=True
    ):
        check_finite(name, column)
    if labels:
        factors = read_factors({name: column[complete] for name, column in labels.items()})
        draft = absorbed_draft(design, Within(factors, None), formula=formula)
    else:
        draft = _ordinary(design)

    def variables() -> Found:
        found, notes = draft.variables()
        stamped = (
            replace(c, is_time=True) if c.name in times and not c.levels else c for c in found
        )
        return tuple(stamped), notes

    return replace(draft, variables=variables)
