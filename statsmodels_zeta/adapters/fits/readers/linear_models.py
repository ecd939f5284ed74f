"""Readers of statsmodels' models whose mean is linear in the parameters."""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from statsmodels_zeta.adapters.fits.criteria import autoregressive_criteria, gaussian_criteria
from statsmodels_zeta.adapters.fits.design import ModelDesign
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.equations import Robust
from statsmodels_zeta.adapters.fits.estimators import IndexEstimator, LeastSquares, sum_of_squares
from statsmodels_zeta.adapters.fits.regressors import linear_draft, linear_estimate
from statsmodels_zeta.adapters.fits.settings import (
    convergence_notes,
    inherited_dependence,
    is_regularized,
    own_criteria,
)
from statsmodels_zeta.core.arrays import FloatArray


def is_least_squares(results: Any, estimator: LeastSquares, response: FloatArray) -> bool:
    """Whether the fit is at the optimum, or as near as statsmodels' rounding lets it come."""
    if estimator.solves(response):
        return True
    if is_regularized(results):
        return False
    exog, fitted, weights = estimator.exog, estimator.index, estimator.weights
    left, arrays = sum_of_squares(response - fitted, weights), results.model.data
    is_single = any(np.asarray(each).dtype == np.float32 for each in (arrays.endog, arrays.exog))
    if is_single or not np.isfinite(left):  # the checks of every fit refuse the second
        return True
    # Its pinv loses directions to large units, and would lose them again.
    root = np.ones(len(response)) if weights is None else np.sqrt(weights)
    predictor = exog @ estimator.params
    again = np.linalg.pinv(exog * root[:, None], 1e-15) @ ((response - fitted + predictor) * root)
    gap = sum_of_squares(exog @ again - predictor, weights)
    return gap <= 1e-4 * left + 1e-12 * sum_of_squares(fitted, weights)


def _least_squares(results: Any, data: Any, weights: Any) -> Draft:
    model = results.model
    design = ModelDesign(model, data, None if weights is None else weights > 0)
    weights = design.weights(weights)
    estimator = LeastSquares(**linear_estimate(design, results.params), weights=weights)
    solved = is_least_squares(results, estimator, design.response)
    if not (solved or design.formula or is_regularized(results)):
        # An array fit shares its arrays with the user.
        raise ValueError(
            "the arrays have changed since the model was fitted: its parameters no longer "
            "minimise the squared residuals. Were they edited in place? Fit the model again"
        )

    def criteria() -> dict[str, Any]:
        rank = model.df_model + model.k_constant
        return gaussian_criteria(design.response - estimator.index, weights, rank)

    dependence = inherited_dependence(results, design.take)
    return linear_draft(
        design, estimator, criteria, convergence_notes(results), solved, **dependence
    )


@reads("OLS")
def _ols(results: Any, data: Any) -> Draft:
    return _least_squares(results, data, None)


@reads("WLS")
def _wls(results: Any, data: Any) -> Draft:
    return _least_squares(results, data, results.model.weights)


@reads("GLS")
def _gls(results: Any, data: Any) -> Draft:
    model, sigma = results.model, results.model.sigma
    if sigma is None or sigma.ndim < 2:
        return _least_squares(results, data, None if sigma is None else 1 / sigma)
    if np.count_nonzero(sigma) == len(sigma):
        return _least_squares(results, data, 1 / sigma.diagonal())
    design = ModelDesign(model, data)
    instruments = model.cholsigmainv.T @ model.wexog
    estimator = LeastSquares(**linear_estimate(design, results.params), instruments=instruments)
    criteria = partial(own_criteria, results, model.df_model + model.k_constant, len(sigma))
    return linear_draft(design, estimator, criteria, **inherited_dependence(results, design.take))


@reads("GLSAR")
def _glsar(results: Any, data: Any) -> Draft:
    """Keep every row: the first have no whitened residual, but they do have a mean."""
    model = results.model
    design, order = ModelDesign(model, data), model.order
    whitened, instruments = model.whiten(design.exog), np.zeros(design.exog.shape)
    for lag, coefficient in enumerate([1.0, *-np.ravel(model.rho)]):
        instruments[order - lag : len(instruments) - lag] += coefficient * whitened

    def padded(values: Any) -> Any:
        return np.asarray(values)[np.maximum(np.arange(len(instruments)) - order, 0)]

    estimator = LeastSquares(**linear_estimate(design, results.params), instruments=instruments)
    resid, rank = design.response - estimator.index, model.df_model + model.k_constant
    criteria = partial(autoregressive_criteria, resid, np.ravel(model.rho), rank)
    dependence = inherited_dependence(results, padded)
    return linear_draft(design, estimator, criteria, is_time_series=True, **dependence)


@reads("AutoReg")
def _autoregression(results: Any, data: Any) -> Draft:
    """Read AutoReg, ARDL and UECM, whose lags are columns of a least-squares design."""
    model = results.model
    count = len(model.data.endog)
    design = ModelDesign(
        model, data, np.arange(count) >= count - len(model._x), (model._y, model._x)
    )
    estimator = LeastSquares(**linear_estimate(design, results.params))
    resid = design.response - estimator.index
    solved = is_least_squares(results, estimator, design.response)
    criteria = partial(gaussian_criteria, resid, None, len(estimator.params))
    return linear_draft(design, estimator, criteria, solved=solved, is_time_series=True)


@reads("RLM")
def _robust(results: Any, data: Any) -> Draft:
    design = ModelDesign(results.model, data)
    estimator = IndexEstimator(
        **linear_estimate(design, results.params),
        response=design.response,
        equation=Robust(results.model.M, float(results.scale)),
    )
    return linear_draft(design, estimator)


@reads("MixedLM")
def _mixed(results: Any, data: Any) -> Draft:
    """Measure the fixed effects, which are the mean over the random ones."""
    model = results.model
    design = ModelDesign(model, data)
    instruments = np.empty(design.exog.shape)
    for number, label in enumerate(model.group_labels):
        rows = model.row_indices[label]
        parts = [group[number] for group in model.exog_vc.mats]
        parts = [part.toarray() if hasattr(part, "toarray") else part for part in parts]
        blocks = [v * np.eye(part.shape[1]) for v, part in zip(results.vcomp, parts, strict=True)]
        if model.k_re:
            parts, blocks = [model.exog_re[rows], *parts], [np.asarray(results.cov_re), *blocks]
        effects, exog = np.hstack(parts), design.exog[rows]
        spread = effects @ (block_diag(*blocks) if len(blocks) > 1 else blocks[0])
        inner = effects.T @ spread + results.scale * np.eye(effects.shape[1])
        instruments[rows] = exog - spread @ np.linalg.solve(inner, effects.T @ exog)  # Woodbury
    estimator = LeastSquares(**linear_estimate(design, results.fe_params), instruments=instruments)

    def criteria() -> dict[str, Any]:
        # A restricted likelihood does not compare models of the mean.
        count = len(results.params)
        return {} if getattr(results, "reml", True) else own_criteria(results, count, model.nobs)

    notes = convergence_notes(results)
    if model.n_groups == 1:
        notes += ("The random effects are crossed, so declare the clusters in cov_kwds.",)
        return linear_draft(design, estimator, criteria, notes)
    groups = {"groups": np.asarray(model.groups)}
    return linear_draft(design, estimator, criteria, notes, cov_type="cluster", cov_kwds=groups)
