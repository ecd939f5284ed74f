"""From results to a suggestion: search for terms, write them, fit them, and test that fit."""

from collections.abc import Callable
from dataclasses import replace
from math import log, sqrt
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.fits.extension import Addition, Extended, Recipe, recipe_of
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import using_names
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.analysis import Question
from statsmodels_zeta.inadequacy.remedies.forms import Support
from statsmodels_zeta.inadequacy.remedies.pool import part_columns
from statsmodels_zeta.inadequacy.remedies.suggestion import Suggestion
from statsmodels_zeta.inadequacy.remedies.term_search import ChosenTerm, find_terms
from statsmodels_zeta.inadequacy.remedies.working_model import is_fitted
from statsmodels_zeta.inadequacy.remedies.writing import Writer
from statsmodels_zeta.inadequacy.sample import Sample

_PLAIN_KINDS = {"heap": "step", "log spline": "spline"}


def repair(
    original: Any, question: Question, max_terms: int, analyse: Callable[[Question], Any]
) -> Suggestion:
    """Return the suggestion for the ``original`` results of ``question``."""
    sample, estimate, recipe = original._sample(), original._estimate, question.recipe
    covariates, writer = sample.fit.covariates, _writer(question, sample)
    supports = [Support(j, c, sample.inside(c.values)) for j, c in enumerate(covariates)]
    chosen = find_terms(
        sample, supports, original._components, estimate.dependence, writer.allowed, max_terms
    )
    terms, formula = writer.write(chosen, has_constant=is_fitted(np.ones(sample.fit.nobs), sample))
    table = _table(chosen, original.covariates).set_axis(pd.Index(terms, dtype=object))
    check = None if terms else original
    found = Suggestion(terms, formula, None, check, table, original, max_terms)
    if recipe is None:
        return found
    addition = Addition(formula, _columns(chosen, supports, writer, sample))
    extended = recipe.refit(addition, _declaring(question.fit, sample, estimate.dependence))
    if extended is None or not terms:
        return replace(found, results=extended and extended.results)
    refit, recipe = _read(extended, recipe, question.fit, found)
    # The best of 1/weight terms takes up about 2 log(1/weight) times the noise of a given one.
    choices = -2 * sum(log(term.candidate.weight) for term in chosen)
    allowance = question.allowance + choices * estimate.noise_of_a_term
    # The estimate of the sieve's own scatter can be zero, but the scatter cannot.
    scatter = sqrt(2 * (estimate.terms or 0)) * estimate.noise_of_a_term
    unresolved = max(question.unresolved, estimate.unresolved, scatter)
    again = replace(question, fit=refit, recipe=recipe, allowance=allowance, unresolved=unresolved)
    return replace(found, results=extended.results, check=analyse(again))


def _writer(question: Question, sample: Sample) -> Writer:
    """Return the writer for the sample's covariates, on the user's rows."""
    by_name = {covariate.name: covariate for covariate in question.fit.covariates}
    fit = replace(question.fit, covariates=tuple(by_name[c.name] for c in sample.fit.covariates))
    if fit.model_name == "NonlinearModel":  # its formula is arithmetic, and not a list of terms
        fit = replace(fit, formula=None)
    return Writer(fit, question.recipe and question.recipe.table)


def _table(chosen: list[ChosenTerm], names: list[str]) -> pd.DataFrame:
    def kind(term: ChosenTerm) -> str:
        own, word = [names[j] for j in term.candidate.covariates], term.candidate.kind
        if len(own) != 1:
            return f"product of {' and '.join(own)}" if own else "intercept"
        return (
            f"{_PLAIN_KINDS.get(word, word)}{'s' * (word == 'kink' and term.size > 1)} in {own[0]}"
        )

    gains = np.array([term.gain for term in chosen])
    sizes = np.array([term.size for term in chosen], np.int64)
    return pd.DataFrame(
        {"kind": list(map(kind, chosen)), "df": sizes, "gain": gains, "cumulative": gains.cumsum()}
    )


def _columns(
    chosen: list[ChosenTerm], supports: list[Support], writer: Writer, sample: Sample
) -> pd.DataFrame:
    """Return the new columns on the user's rows."""
    columns: dict[str, Any] = {}
    for term in chosen:
        for part in term.parts:
            # A factor beside its own number has one column too many.
            values = sample.for_user(part_columns(part, supports, sample, {}).T).T[: term.size]
            name = writer.name(part)
            names = [f"{name}[{k}]" for k in range(len(values))] if len(values) > 1 else [name]
            columns |= dict(zip(names, values, strict=True))
    return pd.DataFrame(columns, range(writer.fit.nobs))


def _declaring(fit: MeanFit, sample: Sample, dependence: Dependence) -> MeanFit:
    """Return the fit with any clusters or lags of the analysis, as statsmodels takes them."""
    if dependence.ways and not dependence.evidence:
        groups = np.column_stack([sample.for_user(codes) for codes in dependence.ways])
        return replace(fit, cov_type="cluster", cov_kwds={"groups": groups.squeeze()})
    if dependence.cov_type == "HAC":
        return replace(fit, cov_type="HAC", cov_kwds=dependence.length_options)
    return replace(fit, cov_type="auto")


def _read(
    extended: Extended, recipe: Recipe, fit: MeanFit, found: Suggestion
) -> tuple[MeanFit, Recipe | None]:
    """Return the refit's record, with the covariates and dependence of ``fit``, and its recipe."""
    scale = "response" if fit.unit_variance is None else "pearson"
    with using_names(recipe.names):
        refit = read_fit(extended.model, extended.data, need_covariates=False, resid=scale)
        is_own = extended.model is extended.results
        again = recipe_of(extended.model if is_own else found.formula, recipe.table)
    is_quantile = fit.scale_name == "exceedance"
    if fit.nobs != refit.nobs or not (is_quantile or np.allclose(fit.response, refit.response)):
        raise ValueError(
            "the data has changed since the model was fitted, so it cannot be fitted with new "
            "terms. Was it sorted or edited in place? Fit the model again"
        )
    notes = (*refit.notes, f"Terms that were chosen on these rows: {listed(found.terms)}.")
    shared = {name: getattr(fit, name) for name in ("covariates", "rows", "cov_type", "cov_kwds")}
    return replace(refit, **shared, notes=notes, formula=found.formula), again
