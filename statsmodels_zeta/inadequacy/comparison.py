"""Several models of one response, each measured on the covariates of them all."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.fits.drafts import simplify
from statsmodels_zeta.adapters.fits.extension import Recipe, recipe_of
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.adapters.rows import aligner_of
from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.compute import serial_blas, thread_map
from statsmodels_zeta.core.errors import NoCovariatesError
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.inadequacy.analysis import Question
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults, Entry
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.region import read_region
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.inadequacy.sample import Sample, refitted


@reads_formulas
def compare(
    models: Mapping[Hashable, Any] | Iterable[Any],
    data: Any = None,
    *,
    covariates: Any = None,
    region: Any = None,
    resid: str = "auto",
    method: str = "debiased",
    smoother: Any = "auto",
    bandwidth: Any = "cv",
    degree: int | None = None,
    kernel: str = "epanechnikov",
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    tolerance: float = 0.05,
    rng: Seed = 0,
    eval_env: EvalEnv = 0,
) -> ComparisonResults:
    """Rank models of the same response and rows, nested or not, by their index.

    Each gets the result that :class:`ZetaTest` gives it on the union of their covariates.

    Parameters
    ----------
    models : dict or list
        Fits or formulas, by name. A list is named by its formulas.
    data, covariates, region, resid
        As for :class:`ZetaTest`. Pearson residuals all use the best such model's variances.
    method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, tolerance, rng
        As for :meth:`ZetaTest.fit`.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    ComparisonResults

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> data = {"x": x, "y": x + x**2 + noise}
    >>> table = compare({"line": "y ~ x", "parabola": "y ~ x + I(x**2)"}, data)
    >>> table.summary_frame().index.tolist()
    ['parabola', 'line']
    >>> table.difference("line", "parabola").conf_int()[0] > 0
    True
    """
    options = Options(
        method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, tolerance, rng
    )
    fits, recipes = _read_all(models, data, covariates, resid)
    _check_alike(fits)
    names = sorted(fits, key=lambda name: _adjusted_error(fits[name]))
    is_chosen, ranked = covariates is not None, [fits[name] for name in names]
    best = next((fit for fit in ranked if fit.unit_variance is not None), ranked[0])
    if options.cov_type == "auto":
        best = _with_dependence(best, fits)
    union, notes = (best.covariates, ()) if is_chosen else _union(fits)
    weights = read_region(region, replace(best, covariates=union))
    questions = [
        Question(
            refitted(_like(fits[name], best, union, notes), weights),
            weights,
            "mean",
            is_chosen,
            recipe=recipes[name],
        )
        for name in names
    ]
    with serial_blas():
        found = thread_map(partial(ZetaResults.of, options=options), questions, best.nobs)
        if options.method != "debiased" and options.regressor is None:
            # A good model's own bandwidth is wide, and would hide the misfit of the others.
            options = replace(options, bandwidth=np.min([each.bandwidth for each in found], axis=0))
            found = thread_map(partial(ZetaResults.of, options=options), questions, best.nobs)
    return ComparisonResults(
        {
            name: Entry(results, _mean_squared_error(fits[name]), fits[name].aic, fits[name].bic)
            for name, results in zip(names, found, strict=True)
        }
    )


def _like(
    fit: MeanFit, best: MeanFit, union: tuple[Covariate, ...], notes: tuple[str, ...]
) -> MeanFit:
    """Give a model the covariates, the weights and the dependence that all of them share."""
    if fit.sensitivity is None and fit.unit_variance is not best.unit_variance:
        # Under another model's weights it is no least-squares fit, and is measured as it stands.
        own = Sample(fit)
        inverse: Any = np.linalg.pinv(own.scaled(own.jacobian.T))
        fit = replace(fit, sensitivity=partial(np.asarray, own.scaled(inverse.T).T))
    absorbed = {c.name for c in fit.absorbed} - {c.name for c in fit.covariates}
    shared = ("weights", "unit_variance", "scale_name", "cov_type", "cov_kwds", "rows")
    return replace(
        fit,
        **{name: getattr(best, name) for name in shared},
        covariates=tuple(c for c in union if c.name not in absorbed) or union,
        notes=tuple(dict.fromkeys(fit.notes + notes)),
    )


def _read_all(
    models: Any, data: Any, covariates: Any, resid: str
) -> tuple[dict[Hashable, MeanFit], dict[Hashable, Recipe | None]]:
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise TypeError(
            f"models must be a dict or a list of fits, received {type(models).__name__}"
        )
    is_named = isinstance(models, Mapping)
    pairs = models.items() if isinstance(models, Mapping) else enumerate(models, 1)
    fits: dict[Hashable, MeanFit] = {}
    recipes = {}
    for key, model in pairs:
        try:
            fit = read_fit(model, data, covariates=covariates, resid=resid)
        except NoCovariatesError:
            fit = read_fit(model, data, need_covariates=False, resid=resid)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is model {key!r} of the comparison.")
            raise
        name = key if is_named else fit.formula or f"{fit.model_name} {key}"
        name = f"{name} ({key})" if name in fits else name
        fits[name], recipes[name] = fit, recipe_of(model, data)
    if not fits:
        raise ValueError("models is empty; give at least one fit")
    return fits, recipes


def _check_alike(fits: Mapping[Hashable, MeanFit]) -> None:
    (first_name, first), *others = fits.items()
    for name, fit in others:
        pair = f"{first_name!r} and {name!r}"
        if fit.nobs != first.nobs or not fit.rows.labels.equals(first.rows.labels):
            # Arrays have no labels, and are taken to be in order if their responses agree.
            labelled = aligner_of(fit.rows).labelled and aligner_of(first.rows).labelled
            if fit.nobs != first.nobs or labelled:
                raise ValueError(
                    f"{pair} were fitted on different rows ({first.nobs} and {fit.nobs}), or in "
                    "another order; drop incomplete rows first, and fit all on one frame"
                )
        if "exceedance" in (fit.scale_name, first.scale_name):
            if fit.response_name != first.response_name or not _same(fit.fitted, first.fitted):
                raise ValueError(
                    f"{pair} are not models of the same quantile of one response, so their "
                    "residuals are not comparable; run ZetaTest on each"
                )
        elif not _same(fit.response, first.response):
            raise ValueError(
                f"{pair} have different responses ({first.response_name} and "
                f"{fit.response_name}), whose residuals are not comparable; run ZetaTest on each"
            )
        if not (
            _same(fit.prior_weights, first.prior_weights)
            and _same(fit.frequencies, first.frequencies)
        ):
            raise ValueError(f"{pair} have different weights; fit all with the same ones")


def _same(left: FloatArray | None, right: FloatArray | None) -> bool:
    if left is None or right is None:
        given = left if right is None else right
        return given is None or np.allclose(given, 1)
    return np.array_equal(left, right) or np.allclose(left, right, 1e-12, 1e-7 * np.ptp(left))


def _mean_squared_error(fit: MeanFit) -> float:
    weights = fit.prior_weights
    squares = fit.resid**2 if weights is None else weights * fit.resid**2
    return float(np.average(squares, weights=fit.frequencies))


def _adjusted_error(fit: MeanFit) -> float:
    count = len(fit.params) + sum(factor.level_count for factor in fit.absorbed)
    return _mean_squared_error(fit) / max(1 - count / fit.nobs, 1 / fit.nobs)


def _union(fits: Mapping[Hashable, MeanFit]) -> tuple[tuple[Covariate, ...], tuple[str, ...]]:
    """Return every variable that a model uses, absorbed or not, and notes on those left out."""
    union: dict[str, Covariate] = {}
    for key, fit in fits.items():
        for covariate in fit.covariates:
            known = union.get(covariate.name)
            if known is not None and not np.array_equal(known.values, covariate.values):
                covariate = replace(covariate, name=f"{covariate.name} ({key})")
            union.setdefault(covariate.name, covariate)
    found = tuple(union.values())
    notes: tuple[str, ...] = ()
    if all(len(fit.covariates) < len(union) for fit in fits.values()):
        found, notes = simplify(list(found))
    if not found:
        raise NoCovariatesError("no model has a covariate that varies; name some with covariates=")
    effects = {c.name: c for fit in fits.values() for c in fit.absorbed if c.name not in union}
    return (*found, *effects.values()), notes


def _with_dependence(best: MeanFit, fits: Mapping[Hashable, MeanFit]) -> MeanFit:
    """Give the best fit the dependence that any model declared."""
    declared = {name: fit for name, fit in fits.items() if fit.cov_type != "auto"}
    if not declared:
        return best
    (first_name, first), *others = declared.items()
    for name, fit in others:
        shared = set(fit.cov_kwds) & set(first.cov_kwds)
        if fit.cov_type != first.cov_type or not all(
            np.array_equal(fit.cov_kwds[key], first.cov_kwds[key]) for key in shared
        ):
            raise ValueError(
                f"{first_name!r} and {name!r} declare different dependence between rows; choose "
                "one with cov_type= and cov_kwds="
            )
    return replace(best, cov_type=first.cov_type, cov_kwds=first.cov_kwds)
