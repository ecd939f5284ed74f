"""Run, or take over, the analyses that a report describes."""

from collections.abc import Callable, Hashable, Iterator, Mapping, ValuesView
from dataclasses import dataclass
from functools import partial
from typing import Any

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.fits.solutions import AS_IT_STANDS
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.inadequacy.comparison import compare
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults
from statsmodels_zeta.inadequacy.model import ZetaTest
from statsmodels_zeta.inadequacy.remedies.breakdown import Breakdown
from statsmodels_zeta.inadequacy.remedies.effects import Effects
from statsmodels_zeta.inadequacy.remedies.suggestion import Suggestion
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.reporting.coefficients import Coefficients, robust_coefficients

MOST_EFFECTS = 10
_MODEL_OPTIONS = ("covariates", "region", "target", "variance", "resid")
_NOT_KEPT = "Results do not keep their model's coefficients; give report the fit itself for these."
_SHRUNK = "The coefficients are penalised or unfinished, so sandwich errors give no valid tests."


@dataclass(frozen=True, eq=False)
class Finding:
    """All that is reported of one model. A part that cannot be had is a sentence that says why.

    In a comparison, only the best model has a remedy and effects.
    """

    results: ZetaResults
    breakdown: Breakdown | str | None
    coefficients: Coefficients | str
    suggestion: Suggestion | str | None
    effects: Effects | str | None


def _analyse(model: Any, data: Any, options: Mapping[str, Any]) -> ZetaResults:
    """Run :class:`ZetaTest`, with the options of its constructor and of its ``fit`` together."""
    first = {key: value for key, value in options.items() if key in _MODEL_OPTIONS}
    rest = {key: value for key, value in options.items() if key not in first}
    return ZetaTest(model, data, **first, eval_env=caller_namespace()).fit(**rest)


def gather(
    models: Any, data: Any, options: Mapping[str, Any]
) -> tuple[dict[Hashable, Finding], ComparisonResults | None]:
    """Return the findings by name, and their comparison if any. ``options`` are those given."""
    comparison = models if isinstance(models, ComparisonResults) else None
    named = _named(models if comparison is None else comparison.results)
    finished = [isinstance(model, ZetaResults) for model in named.values()]
    if any(finished):
        if not all(finished):
            raise TypeError("models mixes fits and ZetaResults; give all fits, or all results")
        if unused := [*options, *["data"] * (data is not None)]:
            raise ValueError(
                f"{', '.join(unused)} cannot change finished results; give report the fit "
                "instead, or leave the option out"
            )
        results = named
    elif len(named) > 1 and not {"target", "variance"} & set(options):
        comparison = compare(named, data, **options, eval_env=caller_namespace())
        results = comparison.results
    else:
        results = {name: _analyse(model, data, options) for name, model in named.items()}
    fits = {
        name: read_fit(model, data, covariates=options.get("covariates"), need_covariates=False)
        for name, model in named.items()
        if not any(finished)
    }
    # In a comparison, the dependence that one model declares holds for all.
    declared = [fit for fit in fits.values() if comparison is not None and fit.cov_type != "auto"]
    findings: dict[Hashable, Finding] = {}
    for name, each in results.items():
        coefficients: Coefficients | str = _NOT_KEPT
        if fits and AS_IT_STANDS in fits[name].notes:
            coefficients = _SHRUNK
        elif fits:
            coefficients = _coefficients(fits[name], [*declared, fits[name]][0], each, options)
        is_told = comparison is None or not findings
        findings[name] = Finding(
            each,
            _attempt(each.breakdown, "The index is not split") if each.covariates[1:] else None,
            coefficients,
            _attempt(each.suggest, "No terms are suggested") if is_told else None,
            _effects(each) if is_told and each.target == "mean" else None,
        )
    return findings, comparison if len(findings) > 1 else None


def _named(models: Any) -> dict[Hashable, Any]:
    """Name the models of a list by their place, as the columns of a regression table are."""
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        is_many = isinstance(models, list | tuple | Iterator | ValuesView)
        named = {f"Model {k}": model for k, model in enumerate(models if is_many else [models], 1)}
    if not named:
        raise ValueError("models is empty; give at least one fit")
    return named


def _attempt(call: Callable[[], Any], refusal: str) -> Any:
    try:
        return call()
    except ValueError as error:
        return f"{refusal}: {error}."


def _effects(results: ZetaResults) -> Effects | str:
    """Compare the coefficients of the first few covariates, as each costs two analyses."""
    names = results.covariates
    if len(names) <= MOST_EFFECTS:
        return _attempt(results.effects, "They are not compared")
    own = [n for n in results._inputs.param_names if n.partition("[")[0] in names][:MOST_EFFECTS]
    return _attempt(partial(results.effects, own), "They are not compared")


def _coefficients(
    fit: MeanFit, declaring: MeanFit, results: ZetaResults, options: Mapping[str, Any]
) -> Coefficients | str:
    if not len(fit.params):
        return "The model has no estimated coefficients."
    try:
        with serial_blas():
            return robust_coefficients(fit, _dependence(declaring, results, options))
    except ValueError as error:
        return f"No robust errors are given: {error}."


def _dependence(fit: MeanFit, results: ZetaResults, options: Mapping[str, Any]) -> Dependence:
    """Return the index's dependence on the fit's own rows, which it may have merged or expanded."""
    dependence, keywords = results._estimate.dependence, dict(options.get("cov_kwds") or {})
    if results.target != "mean":
        # The lengths that suit the squared residuals are not the mean's.
        return choose_dependence(fit, options.get("cov_type", "auto"), keywords)
    sample = results._sample()
    if sample.source is None:
        return dependence
    if dependence.evidence in ("panel", "ties"):
        keywords["groups"] = [sample.for_user(way.codes) for way in dependence.partitions[:2]]
    keywords |= dependence.length_options
    return choose_dependence(fit, results.cov_type, keywords)
