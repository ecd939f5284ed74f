"""The way in for every fit."""

from dataclasses import replace
from functools import cache
from importlib import import_module
from inspect import signature
from pkgutil import iter_modules
from typing import Any

from statsmodels_zeta.adapters.fits import readers
from statsmodels_zeta.adapters.fits.drafts import (
    OTHERWISE,
    Draft,
    finish,
    reader_for,
    with_covariates,
)
from statsmodels_zeta.adapters.fits.formula_fit import fit_formula
from statsmodels_zeta.adapters.fits.weighting import on_scale
from statsmodels_zeta.adapters.rows import with_table
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.records import MeanFit


def read_fit(
    model: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    need_covariates: bool = True,
    resid: str = "response",
) -> MeanFit:
    """Turn a fit, or a formula with its data, into the record that every analysis uses.

    Parameters
    ----------
    model : fit, str or MeanFit
        A result of statsmodels, pyfixest, linearmodels or lmfit; a formula to fit by OLS, with any
        effects to absorb after a bar; or any object with the method
        ``as_mean_fit(covariates=None, data=None)``, which gets ``need_covariates`` if it takes it.
    data : DataFrame or dict, optional
        The data of a formula. With a fit, column names are looked up here first.
    covariates : str, list of str, DataFrame, Series or array, optional
        Used as they are, in place of the raw variables behind the model. They may not be missing
        on a row that a fit used; with a formula, such rows are dropped before fitting.
    need_covariates : bool
        If False, a fit is read without covariates.
    resid : {"response", "pearson", "auto"}
        ``"pearson"`` divides the weights by the family's variance function. ``"auto"`` does so for
        Poisson, negative binomial, Gamma, inverse Gaussian and Tweedie models.

    Raises
    ------
    UnsupportedFitError
        If ``model`` does not estimate a conditional mean or quantile.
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
    resid = check_choice("resid", resid, ["auto", "response", "pearson"])
    if hasattr(model, "as_mean_fit"):
        return on_scale(_own_record(model, data, covariates, need_covariates), resid)
    if isinstance(model, MeanFit):
        return on_scale(_again(model, data, covariates if need_covariates else None), resid)
    draft = fit_formula(model, data, covariates) if isinstance(model, str) else _draft(model, data)
    fit = finish(draft, covariates, need_covariates)
    return on_scale(fit, resid, draft.variance, draft.prefers_pearson)


@cache
def load_readers() -> None:
    """Import each file of readers, which registers them."""
    for module in iter_modules(readers.__path__):
        import_module(f"{readers.__name__}.{module.name}")


def _unknown(thing: Any) -> UnsupportedFitError:
    """Return the error for an object that no reader knows."""
    name = type(getattr(thing, "model", thing)).__name__
    if hasattr(thing, "fit") and not hasattr(thing, "model") and not hasattr(thing, "get_params"):
        return UnsupportedFitError(f"the {name} model has not been fitted; pass model.fit()")
    if callable(thing) and not hasattr(thing, "predict"):
        return UnsupportedFitError(
            "a function needs its data and parameters; use from_curve_fit(func, xdata, ydata, popt)"
        )
    return UnsupportedFitError(
        f"cannot read a conditional mean from {name}; pass a result of statsmodels, pyfixest, "
        f"linearmodels or lmfit, or a formula with data=. For any other model, {OTHERWISE}"
    )


def _draft(model: Any, data: Any) -> Draft:
    load_readers()
    results = getattr(model, "_results", model)  # the wrapper would make a Series of each array
    fitted: Any = getattr(results, "model", results)
    reader = reader_for(fitted, is_results=fitted is results)
    if reader is None:
        raise _unknown(model)
    if hasattr(fitted, "endog") and fitted.endog is None:
        raise ValueError(
            "the fit's data was removed by remove_data() or save(remove_data=True), and the "
            "residuals with it; fit the model again"
        )
    return reader(results, data)


def _own_record(model: Any, data: Any, covariates: Any, need_covariates: bool) -> MeanFit:
    options = {"covariates": covariates, "data": data}
    if "need_covariates" in signature(model.as_mean_fit).parameters:
        options["need_covariates"] = need_covariates
    fit = model.as_mean_fit(**options)
    # Covariates that the user chose are used as they are, so only the fit is left to check.
    own = need_covariates and (covariates is None or not fit.covariates)
    return with_covariates(Draft(fit, lambda: (fit.covariates, ())), need_covariates=own)


def _again(fit: MeanFit, data: Any, covariates: Any) -> MeanFit:
    if data is not None:
        fit = replace(fit, rows=with_table(fit.rows, data))
    if covariates is None:
        return fit
    factors = [covariate.name for covariate in fit.covariates if covariate.levels]
    return with_covariates(Draft(fit, lambda: (fit.covariates, ()), factors), covariates)
