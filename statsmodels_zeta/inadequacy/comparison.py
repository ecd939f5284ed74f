"""Several models of one response, measured against the same noise."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.fits.drafts import simplify
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.rows import aligner_of
from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import NoCovariatesError
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.inadequacy.analysis import estimate_index, narrow_covariates
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults, Entry
from statsmodels_zeta.inadequacy.estimators.debiased import estimate_rivals
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.region import read_region
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.inadequacy.sample import Sample, prepare_sample
from statsmodels_zeta.inadequacy.snapshot import model_fields, take_snapshot


def compare(
    models: Mapping[Hashable, Any] | Iterable[Any],
    data: Any = None,
    *,
    covariates: Any = None,
    region: Any = None,
    method: str = "debiased",
    smoother: Any = "auto",
    bandwidth: Any = "cv",
    degree: int | None = None,
    kernel: str = "epanechnikov",
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    tolerance: float = 0.05,
    rng: Seed = 0,
) -> ComparisonResults:
    """Rank models of the same response and rows, nested or not, by their index.

    All are measured on the union of their covariates, at one bandwidth.

    Parameters
    ----------
    models : dict or list
        Fits or formulas, by name. A list is named by its formulas.
    data, covariates, region
        As for :class:`ZetaTest`.
    method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, tolerance, rng
        As for :meth:`ZetaTest.fit`.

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
    fits = _read_all(models, data, covariates)
    _check_alike(fits)
    names = sorted(fits, key=lambda name: _adjusted_error(fits[name]))
    best = _with_union(fits[names[0]], fits, covariates is not None)
    if options.cov_type == "auto":
        best = _with_dependence(best, fits)
    with serial_blas():
        first = prepare_sample(best, read_region(region, best), options.method == "debiased")
        first = narrow_covariates(first, options, covariates is not None)
        samples = [first, *(first.with_model(fits[name]) for name in names[1:])]
        estimates = _estimate_all(samples, options)
        shared, tables = take_snapshot(first, best.rows, "mean"), aligner_of(best.rows).tables
        entries = {}
        for name, sample, estimate in zip(names, samples, estimates, strict=True):
            snapshot, fit = replace(shared, **model_fields(sample)), fits[name]
            results = ZetaResults(snapshot, estimate, options, tables)
            mse = _squared_error(fit) / fit.nobs
            entries[name] = Entry(results, snapshot, estimate, mse, fit.aic, fit.bic)
    return ComparisonResults(entries)


def _estimate_all(samples: list[Sample], options: Options) -> list[Estimate]:
    if options.method == "debiased":
        return estimate_rivals(samples, options)
    found = [estimate_index(sample, options) for sample in samples]
    if options.regressor is None:
        # A good model's own bandwidth is wide, and would hide the misfit of the others.
        options = replace(options, bandwidth=np.min([each.bandwidth for each in found], axis=0))
    return [estimate_index(sample, options, found[0].dependence) for sample in samples]


def _read_all(models: Any, data: Any, covariates: Any) -> dict[Hashable, MeanFit]:
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise TypeError(
            f"models must be a dict or a list of fits, received {type(models).__name__}"
        )
    is_named = isinstance(models, Mapping)
    pairs = models.items() if isinstance(models, Mapping) else enumerate(models, 1)
    fits: dict[Hashable, MeanFit] = {}
    for key, model in pairs:
        try:
            fit = read_fit(model, data, covariates=covariates)
        except NoCovariatesError:
            fit = read_fit(model, data, need_covariates=False)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is model {key!r} of the comparison.")
            raise
        name = key if is_named else fit.formula or f"{fit.model_name} {key}"
        fits[f"{name} ({key})" if name in fits else name] = fit
    if not fits:
        raise ValueError("models is empty; give at least one fit")
    return fits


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
        if not _same(fit.response, first.response):
            raise ValueError(
                f"{pair} have different responses ({first.response_name} and "
                f"{fit.response_name}), whose residuals are not comparable; run ZetaTest on each"
            )
        if not (_same(fit.weights, first.weights) and _same(fit.frequencies, first.frequencies)):
            raise ValueError(f"{pair} have different weights; fit all with the same ones")


def _same(left: FloatArray | None, right: FloatArray | None) -> bool:
    if left is None or right is None:
        given = left if right is None else right
        return given is None or bool(np.all(given == 1))
    return np.array_equal(left, right) or np.allclose(left, right, 0, 1e-7 * np.ptp(left))


def _squared_error(fit: MeanFit) -> float:
    weighted = fit.resid
    for weights in (fit.weights, fit.frequencies):
        weighted = weighted if weights is None else weighted * weights
    return float(np.einsum("i,i", weighted, fit.resid))


def _adjusted_error(fit: MeanFit) -> float:
    return _squared_error(fit) / max(fit.nobs - len(fit.params), 1)


def _with_union(best: MeanFit, fits: Mapping[Hashable, MeanFit], is_chosen: bool) -> MeanFit:
    """Give the best fit every covariate that any model uses."""
    union: dict[str, Covariate] = {}
    for key, fit in fits.items():
        for covariate in () if is_chosen else fit.covariates:
            known = union.get(covariate.name)
            if known is not None and not np.array_equal(known.values, covariate.values):
                covariate = replace(covariate, name=f"{covariate.name} ({key})")
            union.setdefault(covariate.name, covariate)
    if {covariate.name for covariate in best.covariates} < set(union):
        found, notes = simplify(list(union.values()))
        best = replace(best, covariates=found, notes=best.notes + notes)
    if not best.covariates:
        raise NoCovariatesError("no model has a covariate that varies; name some with covariates=")
    return best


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
