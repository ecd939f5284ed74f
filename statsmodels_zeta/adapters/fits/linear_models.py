"""Readers of statsmodels' models whose mean is linear in the parameters."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from statsmodels_zeta.adapters.fits.design import Design
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.equations import Robust
from statsmodels_zeta.adapters.fits.estimators import (
    IndexEstimator,
    LeastSquares,
    gaussian_criteria,
    sum_of_squares,
)
from statsmodels_zeta.adapters.fits.settings import (
    convergence_notes,
    criteria,
    free_directions,
    inherited_dependence,
    is_regularized,
)
from statsmodels_zeta.core.arrays import FloatArray


def _estimate(design: Design, params: Any) -> dict[str, Any]:
    params = np.array(params, dtype=float).ravel()
    with np.errstate(all="ignore"):
        return {"exog": design.exog, "params": params, "index": design.exog @ params}


def linear_draft(design: Design, estimator: LeastSquares, **fields: Any) -> Draft:
    """Return the draft of a fit that ``estimator`` describes, measured as it stands."""
    common: dict[str, Any] = {
        "fitted": estimator.index,
        "params": estimator.params,
        "weights": estimator.weights,
        "refit": estimator.refit,
        "sensitivity": estimator.sensitivity,
    }
    return design.draft(**common | fields)


def _check_unchanged(design: Design, estimator: LeastSquares, resid: FloatArray) -> None:
    """Refuse an array fit whose arrays, which it shares with the user, were edited since."""
    fitted, weights = estimator.index, estimator.weights
    overlap = abs(np.einsum("i,i", fitted, resid if weights is None else resid * weights))
    length, left = sum_of_squares(fitted, weights), sum_of_squares(resid, weights)
    if not overlap > 1e-4 * np.sqrt(length * left) + 1e-9 * length:
        return
    # Residuals that are not orthogonal may also be statsmodels' rounding, which would recur.
    root = np.ones(len(resid)) if weights is None else np.sqrt(weights)
    again = np.linalg.pinv(design.exog * root[:, None], rcond=1e-15) @ (design.response * root)
    if sum_of_squares(design.exog @ again - fitted, weights) > 1e-4 * left + 1e-12 * length:
        raise ValueError(
            "the arrays have changed since the model was fitted: its parameters no longer "
            "minimise the squared residuals. Were they edited in place? Fit the model again"
        )


def _least_squares(results: Any, data: Any, weights: Any) -> Draft:
    model = results.model
    design = Design(model, data, None if weights is None else weights > 0)
    estimate = _estimate(design, results.params)
    free = free_directions(results, estimate["params"])
    estimator = LeastSquares(**estimate, weights=design.weights(weights), free=free)
    if is_regularized(results):
        return linear_draft(design, estimator, refit=None, notes=convergence_notes(results))
    with np.errstate(all="ignore"):
        resid = design.response - estimator.index
        if design.formula is None and np.float32 not in (model.exog.dtype, model.endog.dtype):
            _check_unchanged(design, estimator, resid)
    return linear_draft(
        design,
        estimator,
        sensitivity=None,
        **gaussian_criteria(resid, estimator.weights, results.df_model + model.k_constant),
        **inherited_dependence(results, design.take),
    )


@reads("OLS")
def _ols(results: Any, data: Any) -> Draft:
    return _least_squares(results, data, None)


@reads("WLS")
def _wls(results: Any, data: Any) -> Draft:
    return _least_squares(results, data, results.model.weights)


def _generalised(
    results: Any, design: Design, instruments: FloatArray, take: Any, **fields: Any
) -> Draft:
    estimator = LeastSquares(**_estimate(design, results.params), instruments=instruments)
    fields |= criteria(results) | inherited_dependence(results, take)
    return linear_draft(design, estimator, **fields)


@reads("GLS")
def _gls(results: Any, data: Any) -> Draft:
    model, sigma = results.model, results.model.sigma
    if sigma is None or sigma.ndim < 2:
        return _least_squares(results, data, None if sigma is None else 1 / sigma)
    if np.count_nonzero(sigma) == len(sigma):
        return _least_squares(results, data, 1 / sigma.diagonal())
    design = Design(model, data)
    return _generalised(results, design, model.cholsigmainv.T @ model.wexog, design.take)


@reads("GLSAR")
def _glsar(results: Any, data: Any) -> Draft:
    """Keep every row: the first have no whitened residual, but they do have a mean."""
    model = results.model
    design, order = Design(model, data), model.order
    whitened, instruments = model.whiten(design.exog), np.zeros(design.exog.shape)
    for lag, coefficient in enumerate([1.0, *-np.ravel(model.rho)]):
        instruments[order - lag : len(instruments) - lag] += coefficient * whitened

    def padded(values: Any) -> Any:
        return np.asarray(values)[np.maximum(np.arange(len(instruments)) - order, 0)]

    return _generalised(results, design, instruments, padded, is_time_series=True)


@reads("AutoReg")
def _autoregression(results: Any, data: Any) -> Draft:
    """Read AutoReg, ARDL and UECM, whose lags are columns of a least-squares design."""
    model = results.model
    count = len(model.data.endog)
    design = Design(model, data, np.arange(count) >= count - len(model._x), (model._y, model._x))
    estimator = LeastSquares(**_estimate(design, results.params))
    return linear_draft(
        design, estimator, sensitivity=None, is_time_series=True, **criteria(results)
    )


@reads("RLM")
def _robust(results: Any, data: Any) -> Draft:
    design = Design(results.model, data)
    estimator = IndexEstimator(
        **_estimate(design, results.params),
        response=design.response,
        equation=Robust(results.model.M, float(results.scale)),
    )
    return linear_draft(design, estimator)


@reads("MixedLM")
def _mixed(results: Any, data: Any) -> Draft:
    """Measure the fixed effects, which are the mean over the random ones."""
    model = results.model
    design = Design(model, data)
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
    estimator = LeastSquares(**_estimate(design, results.fe_params), instruments=instruments)
    fields = criteria(results) | {"notes": convergence_notes(results)}
    if model.n_groups > 1:
        fields |= {"cov_type": "cluster", "cov_kwds": {"groups": np.asarray(model.groups)}}
    else:
        fields["notes"] += ("The random effects are crossed, so declare the clusters in cov_kwds.",)
    return linear_draft(design, estimator, **fields)
