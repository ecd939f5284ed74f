"""A model of the conditional variance, as a model of the mean of the squared residuals."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.columns import as_numbers
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.dependence.labels import implied_periods
from statsmodels_zeta.inadequacy.sample import take_rows

LAST_RESIDUAL = "resid.shift(1)"


def variance_fit(fit: MeanFit, variance: Any, add_covariates: bool) -> MeanFit:
    """Return the fit of ``variance``, or of a constant, to the squares of ``fit``'s residuals.

    With ``add_covariates``, a given variance joins the covariates, and so does the last residual
    if the mean has no covariates.
    """
    if fit.scale_name == "exceedance":
        raise ValueError("a quantile fit has no model of the variance; use target='mean'")
    resid = fit.resid if fit.weights is None else fit.resid * np.sqrt(fit.weights)
    squares, covariates = resid**2, fit.covariates
    if np.ptp(squares) <= 1e-12 * squares.max():
        raise ValueError("the squared residuals are constant, so the variance's index is 0/0")
    needs_lag = add_covariates and not covariates
    periods = implied_periods(fit.rows)
    order = np.argsort(periods, kind="stable")
    if needs_lag:
        covariates = (Covariate(LAST_RESIDUAL, np.roll(resid[order], 1)[np.argsort(order)]),)
    if variance is None:
        fitted, jacobian, sensitivity = (
            np.full(fit.nobs, squares.mean()),
            np.ones((fit.nobs, 1)),
            None,
        )
    else:
        fitted = np.array(as_numbers("variance", fit.rows.align("variance", variance)))
        if fitted.shape != (fit.nobs,) or not np.isfinite(fitted).all() or fitted.min() <= 0:
            raise ValueError(
                "variance must give each row one finite, positive conditional variance"
            )
        if add_covariates and np.ptp(fitted) > 0:
            covariates += (Covariate("variance", fitted),)
        if fit.weights is not None:
            fitted = fitted * fit.weights
        jacobian = np.empty((fit.nobs, 0))
        sensitivity = partial(np.asarray, jacobian)
    squared = replace(
        fit,
        response=squares,
        fitted=fitted,
        jacobian=jacobian,
        params=fitted[: jacobian.shape[1]],
        param_names=("variance",)[: jacobian.shape[1]],
        covariates=covariates,
        formula=None,
        response_name=f"squared residual of {fit.response_name}",
        model_name="constant variance" if variance is None else "given variance",
        weights=None,
        sensitivity=sensitivity,
        linear=True,
        refit=None,
        simulate=None,
        aic=np.nan,
        bic=np.nan,
        is_time_series=fit.is_time_series or needs_lag,
        absorbed=(),
        link_slope=None,
        scale_name="response",
        unit_variance=None,
        influence=None,
    )
    if not needs_lag:
        return squared
    rows = np.sort(order[1:][np.diff(periods[order]) == 1])
    taken = take_rows(squared, rows)
    return replace(taken, rows=replace(taken.rows, positions=fit.rows.positions[rows]))
