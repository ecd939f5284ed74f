"""The way in for every fit."""

from dataclasses import replace
from inspect import signature
from typing import Any

from statsmodels_zeta.adapters.fits import (
    curve_fits,  # noqa: F401
    linear_models,  # noqa: F401
    link_models,  # noqa: F401
    refusals,
)
from statsmodels_zeta.adapters.fits.drafts import Draft, finish, reader_for
from statsmodels_zeta.adapters.fits.formula_fit import fit_formula

# Importing a module of readers registers them.
from statsmodels_zeta.adapters.rows import with_table
from statsmodels_zeta.core.records import MeanFit


def read_fit(
    model: Any, data: Any = None, *, covariates: Any = None, need_covariates: bool = True
) -> MeanFit:
    """Turn a fit, or a formula with its data, into the record that every analysis uses.

    Parameters
    ----------
    model : fit, str or MeanFit
        A statsmodels or lmfit result, a formula to fit by OLS, or any object with the method
        ``as_mean_fit(covariates=None, data=None)``, which gets ``need_covariates`` if it takes it.
    data : DataFrame or dict, optional
        The data of a formula. With a fit, column names are looked up here first.
    covariates : str, list of str, DataFrame, Series or array, optional
        Used as they are, in place of the raw variables behind the model. They may not be missing
        on a row that a fit used; with a formula, such rows are dropped before fitting.
    need_covariates : bool
        If False, a fit is read without covariates.

    Raises
    ------
    UnsupportedFitError
        If ``model`` does not estimate a conditional mean.
    NoCovariatesError
        If covariates are needed and none varies.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> engel = sm.datasets.engel.load_pandas().data
    >>> fit = read_fit("foodexp ~ income + I(income ** 2)", engel)
    >>> fit.nobs, [covariate.name for covariate in fit.covariates]
    (235, ['income'])
    """
    if isinstance(model, str):
        return finish(fit_formula(model, data, covariates), covariates, need_covariates)
    if hasattr(model, "as_mean_fit"):
        options = {"covariates": covariates, "data": data}
        if "need_covariates" in signature(model.as_mean_fit).parameters:
            options["need_covariates"] = need_covariates
        fit = model.as_mean_fit(**options)
        # Covariates that the user chose are used as they are, so only the fit is left to check.
        own = need_covariates and (covariates is None or not fit.covariates)
        return finish(Draft(fit, lambda: (fit.covariates, ())), need_covariates=own)
    if isinstance(model, MeanFit):
        return _with_covariates(model, data, covariates if need_covariates else None)
    results = getattr(model, "_results", model)  # the wrapper would make a Series of each array
    fitted: Any = getattr(results, "model", None)
    reader = reader_for(fitted)
    if reader is None:
        raise refusals.unknown(model)
    if hasattr(fitted, "endog") and fitted.endog is None:
        raise ValueError(
            "the fit's data was removed by remove_data() or save(remove_data=True), and the "
            "residuals with it; fit the model again"
        )
    return finish(reader(results, data), covariates, need_covariates)


def _with_covariates(fit: MeanFit, data: Any, covariates: Any) -> MeanFit:
    if data is not None:
        fit = replace(fit, rows=with_table(fit.rows, data))
    if covariates is None:
        return fit
    factors = [covariate.name for covariate in fit.covariates if covariate.levels]
    return finish(Draft(fit, lambda: (fit.covariates, ()), factors), covariates)
