"""Zero-inflated, hurdle, truncated and beta models, whose scores are not multiples of residuals."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.fits.design import ModelDesign
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.estimators import LeastSquares, is_balanced
from statsmodels_zeta.adapters.fits.settings import (
    convergence_notes,
    inherited_dependence,
    own_criteria,
)
from statsmodels_zeta.adapters.fits.solutions import AS_IT_STANDS
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.derivatives import differentiate
from statsmodels_zeta.core.projection import ColumnSpace


def _influence(model: Any, params: FloatArray) -> FloatArray:
    return np.linalg.solve(-model.hessian(params), model.score_obs(params).T).T


def likelihood_influence(results: Any) -> FloatArray | None:
    """Return each row's score times the inverse Hessian, or None if that is singular."""
    model, params = results.model, np.array(results.params, dtype=float)
    try:
        with np.errstate(all="ignore"):
            if hasattr(model, "model2"):  # a hurdle, whose second part sees only positive counts
                split = model.exog.shape[1] + model.k_extra1
                influence = np.zeros((len(model.endog), len(params)))
                influence[:, :split] = _influence(model.model1, params[:split])
                influence[model.endog > 0, split:] = _influence(model.model2, params[split:])
            else:
                influence = _influence(model, params)
    except np.linalg.LinAlgError:
        return None
    return influence if np.isfinite(influence).all() else None


def _design(model: Any, data: Any) -> ModelDesign:
    numbered = [f"x{number}" for number in range(model.exog.shape[1])]
    names = list(getattr(model.data.orig_exog, "columns", numbered))
    # A truncated model drops rows from its arrays, but not from its data.
    keep = np.ravel(model.data.endog) > model.trunc if hasattr(model, "trunc") else None
    return ModelDesign(model, data, keep, names=names)


def _inflation_variables(design: ModelDesign) -> dict[str, FloatArray]:
    model, variables = design.model, {}
    if getattr(model, "exog_infl", None) is not None:
        columns = np.asarray(model.exog_infl, dtype=float).reshape(len(design.exog), -1).T
        for name, column in zip(model.exog_names, columns, strict=False):
            if np.ptp(column) > 0 and not (design.exog == column[:, None]).all(axis=0).any():
                variables[name.removeprefix("inflate_")] = column
    return variables


@reads("CountModel", "BetaModel")
def _likelihood(results: Any, data: Any) -> Draft:
    """Read the mean from the model's own ``predict``."""
    model, params = results.model, np.array(results.params, dtype=float)
    design, fitted = _design(model, data), as_floats(model.predict(params))
    jacobian = differentiate(model.predict, params, try_complex=False).matrix
    # A dispersion does not move the mean, and a constant inflation only repeats the intercept.
    used = ColumnSpace(jacobian[:, ::-1], 1e-7).independent()[::-1]
    # For the effect of estimation on the mean, weighted least squares stands in.
    free = np.eye(len(params))[:, used]
    estimator = LeastSquares(
        exog=jacobian, params=params, index=fitted, weights=1 / fitted, free=free
    )
    basis = estimator.basis.columns
    # The error of differencing must not pass for a direction of its own.
    jacobian[:, ~used] = basis @ (estimator.tests.T @ jacobian[:, ~used])
    influence, notes = likelihood_influence(results), convergence_notes(results)
    solved = influence is None or is_balanced(influence, np.ones(len(fitted)))
    names = [*model.exog_names, *(f"b{k}" for k in range(len(model.exog_names), len(params)))]
    draft = design.draft(
        design.offsets()[1] | _inflation_variables(design),
        fitted=fitted,
        jacobian=jacobian,
        params=params,
        param_names=tuple(map(str, names[: len(params)])),
        linear=False,
        sensitivity=estimator.sensitivity,
        influence=influence,
        notes=notes if solved else (*notes, AS_IT_STANDS),
        **own_criteria(results, len(params), len(fitted)) if solved else {},
        **inherited_dependence(results, design.take),
    )
    return replace(draft, variance=partial(model.predict, params, which="var"))
