"""The one way from a model and its options to an estimate, which every entry point takes."""

from dataclasses import dataclass, replace

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.fits.extension import Recipe
from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.core.ties import is_nested, label_rows
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence, is_independent
from statsmodels_zeta.inadequacy import wording
from statsmodels_zeta.inadequacy.estimators.debiased import estimate_debiased
from statsmodels_zeta.inadequacy.estimators.departures import Departures
from statsmodels_zeta.inadequacy.estimators.distribution import NO_EVIDENCE
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample, check_sample, merged, observations

_GROUPED = ("cluster", "hac-panel", "hac-groupsum")
_OUTLYING = 5  # standard deviations; in a handful of rows, any of them holds a large share


@dataclass(frozen=True, eq=False)
class Question:
    """A fit, and what its index is to be of.

    Attributes
    ----------
    fit : MeanFit
        On the user's rows, and refitted in the region if it needs that.
    region : ndarray or None
    target : {"mean", "variance"}
    is_chosen : bool
        Whether the user chose the covariates.
    allowance : float
        What upper limits add to −log(1 − ζ̂²), because terms were chosen on these rows.
    unresolved : float
        The misfit that may have been too fine for the sieve, before those terms were added.
    recipe : Recipe or None
        Fits the model with more terms.
    """

    fit: MeanFit
    region: FloatArray | None = None
    target: str = "mean"
    is_chosen: bool = False
    allowance: float = 0.0
    unresolved: float = 0.0
    recipe: Recipe | None = None


def analyse(question: Question, options: Options) -> tuple[Sample, Estimate]:
    """Return the rows that count, and their index under the options' reading of them."""
    sample = prepare(question, options)
    return sample, _estimate(question, sample, options, {})


def _estimate(
    question: Question, sample: Sample, options: Options, searched: dict[Sample, Departures]
) -> Estimate:
    estimate = estimate_index(sample, options, searched=searched)
    if options.method == "debiased":
        estimate = _without_dominant_row(sample, options, estimate)
    dependence, notes = estimate.dependence, estimate.notes
    if dependence.evidence:
        plain = replace(options, cov_type="iid")
        rows = sample if sample.copies is None else prepare(question, plain)
        independent = _estimate(question, rows, plain, searched)
        # Differences between the groups may be misfit, if the groups are defined by covariates.
        names = [covariate.name for covariate in sample.fit.covariates]
        needs_both = dependence.evidence == "ties" or dependence.name in names
        notes += (wording.other_reading(dependence, independent, options.tolerance, needs_both),)
        if needs_both:
            estimate = replace(estimate, curve=estimate.curve.widened(independent.curve))
    elif options.method == "debiased" and dependence.partitions[0].codes is not None:
        notes += (wording.CLUSTERS_ARE_NOISE,)
    if question.allowance:
        # Unless the terms were exactly right, such misfit is still there: as much as is seen.
        seen = max(estimate.index, 0) / max(1 - estimate.index, 1e-15)
        curve = estimate.curve.raised(question.allowance + min(question.unresolved, seen))
        estimate, notes = replace(estimate, curve=curve), (*notes, wording.SEARCH_ALLOWED_FOR)
    return replace(estimate, notes=notes)


def estimate_index(
    sample: Sample,
    options: Options,
    dependence: Dependence | None = None,
    searched: dict[Sample, Departures] | None = None,
) -> Estimate:
    """Run the estimator that the options name."""
    if options.method == "debiased":
        return estimate_debiased(sample, options, dependence, searched)
    from statsmodels_zeta.inadequacy.estimators.published import estimate_published

    return estimate_published(sample, options, dependence)


def prepare(question: Question, options: Options) -> Sample:
    """Make each row one observation, and keep the covariates that are to be smoothed on."""
    fit = question.fit
    sample = observations(fit, question.region)
    # Frequency weights declare their repeats, whereas other copies are only inferred.
    infers = not is_independent(options.cov_type) or fit.frequencies is not None
    if options.method == "debiased" and infers:
        sample = merged(sample)
    check_sample(sample)
    if sample.region is not None:
        flat = [c for c in sample.fit.covariates if np.ptp(sample.inside(c.values)) == 0]
        if len(flat) == len(fit.covariates):
            raise ValueError("no covariate varies in the region; widen it, or add covariates=")
        sample = _without(sample, flat, "Constant in the region, and so not smoothed on")
    effects = [] if question.is_chosen else _fixed_effects(sample, options)
    reason = "Fixed effects, which are projected out and not smoothed on"
    return replace(_without(sample, effects, reason), dummies=tuple(effects)) if effects else sample


def _fixed_effects(sample: Sample, options: Options) -> list[Covariate]:
    """Return the model's fixed effects, if it has some for the declared groups or periods.

    Beside those, periods and factors with many levels count as fixed effects too.
    """
    fit = sample.fit
    cov_type = fit.cov_type if str(options.cov_type).lower() == "auto" else options.cov_type
    factors = [covariate for covariate in fit.covariates if covariate.level_count > 2]
    if not factors or str(cov_type).lower() not in _GROUPED:
        return []
    dependence = choose_dependence(fit, options.cov_type, options.cov_kwds)
    partitions = dependence.dimensions
    nested = [c for c in factors if any(is_nested(as_ints(c.values), p) for p in partitions)]
    units = [as_ints(c.values) for c in (*nested, *fit.absorbed)]
    is_large = {c.name: bool(units) and c.level_count > tuning.MANY_LEVELS for c in factors}
    effects = [c for c in factors if c in nested or is_large[c.name] or _is_period(c, units)]
    # In a comparison, a factor may come from another model, and have no effects in this one.
    effects = [c for c in effects if c.level_count <= sample.span.rank]
    return effects if len(effects) < len(fit.covariates) else []


def _is_period(factor: Covariate, units: list[IntArray]) -> bool:
    """Whether each unit of some kind has each level at most once, as a panel's units do."""
    return any(label_rows([codes, factor.values]).max() + 1 == len(codes) for codes in units)


def _without(sample: Sample, dropped: list[Covariate], reason: str) -> Sample:
    if not dropped:
        return sample
    kept = tuple(covariate for covariate in sample.fit.covariates if covariate not in dropped)
    notes = (*sample.fit.notes, f"{reason}: {listed(c.name for c in dropped)}.")
    return replace(sample, fit=replace(sample.fit, covariates=kept, notes=notes))


def _without_dominant_row(sample: Sample, options: Options, estimate: Estimate) -> Estimate:
    """Widen the limits to hold those without a row that has much of the residual variation."""
    squares = sample.scaled_resid**2
    row = int(squares.argmax())
    share = squares[row] / (squares.sum() or 1)
    if share < tuning.DOMINANT_SHARE or sample.spare * share < _OUTLYING**2 * (1 - share):
        return estimate
    region = np.ones(len(squares)) if sample.region is None else sample.region.copy()
    region[row] = 0
    others, curve, index = replace(sample, region=region), NO_EVIDENCE, None
    varying = [c for c in sample.fit.covariates if np.ptp(others.inside(c.values)) > 0]
    if len(varying) == len(sample.fit.covariates) and not others.is_exact:
        found = estimate_index(others, options, estimate.dependence)
        curve, index = found.curve, found.index
    note = wording.dominant_row(sample.fit.rows.labels[row], share, index)
    curve = estimate.curve.widened(curve, both_sides=True)
    return replace(estimate, curve=curve, notes=(*estimate.notes, note))
