"""The default estimator: the share of the residuals that smooth functions explain beyond noise."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt, sqrt

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.compute import thread_map
from statsmodels_zeta.dependence.base import Dependence, Independent
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.dependence.correlation import Pattern, pattern_of
from statsmodels_zeta.dependence.serial import Serial
from statsmodels_zeta.inadequacy.estimators.calibration import debiased_law, misfit_of, rival_law
from statsmodels_zeta.inadequacy.estimators.cross_fit import cross_fit
from statsmodels_zeta.inadequacy.estimators.estimate import SATURATED, Estimate
from statsmodels_zeta.inadequacy.estimators.inference import InvertedLaw
from statsmodels_zeta.inadequacy.estimators.noise import Split
from statsmodels_zeta.inadequacy.estimators.search import (
    GROSS_MISFIT,
    MOST_SHARE,
    SLIGHT_SHARE,
    Search,
    measure,
    refine,
    start,
)
from statsmodels_zeta.inadequacy.estimators.space import MOST_TERMS, Space, build_space
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.kernels import get_kernel
from statsmodels_zeta.smoothing.sieve.series import Term

_LEAST_ORDER = 2
_MOST_FOR_WAVES = 0.15  # of the rows; more terms would use up true autocorrelation too
_THREADED_ROWS = 20_000


def estimate_debiased(
    sample: Sample, options: Options, dependence: Dependence | None = None
) -> Estimate:
    """Estimate the index, under ``dependence`` if it is known already."""
    return estimate_rivals([sample], options, dependence)[0]


def estimate_rivals(
    samples: Sequence[Sample], options: Options, dependence: Dependence | None = None
) -> list[Estimate]:
    """Estimate the index of several models of the same rows, from the noise of the first."""
    space, search, dependence = search_misfit(samples[0], options, dependence)
    if options.regressor is not None:
        space, search = _search_beside_regressor(space, search, dependence, options)
    first = describe(space, search, dependence, options, space.sample is not samples[0])

    def estimate(rival: Sample) -> Estimate:
        if rival is space.sample:
            return first
        assert isinstance(first.law, InvertedLaw)
        law, scores = rival_law(first.law, search, rival, dependence)
        influence = influence_of(law.estimate, scores, rival)
        misfit = rival.resid - space.sample.resid + first.misfit
        return replace(first, law=law, misfit=misfit, influence=influence)

    run = thread_map if space.sample.fit.nobs > _THREADED_ROWS else map
    return list(run(estimate, samples))


def search_misfit(
    sample: Sample, options: Options, dependence: Dependence | None = None
) -> tuple[Space, Search, Dependence]:
    """Smooth the residuals at the resolution that the options or the data call for."""
    space = build_space(sample, "auto" if options.regressor is not None else options.smoother)
    orders = _given_orders(space, options)
    terms = space.floor(options.degree) if orders is None else _terms_at(space, orders, options)
    split = Split(sample, space.project(terms))
    _check_rows(split)
    is_open = dependence is None and options.cov_type == sample.fit.cov_type == "auto"
    dependence = dependence or _dependence(sample, options, split.rest)
    search, pattern = _search(space, split, dependence, may_grow=orders is None)
    is_found = is_open and pattern is not None and orders is None and not options.cov_kwds
    if is_found and search.spent > SLIGHT_SHARE:
        search, dependence = _search_past_waves(space, split, options) or (search, dependence)
    return space, search, dependence


def _search_beside_regressor(
    space: Space, search: Search, dependence: Dependence, options: Options
) -> tuple[Space, Search]:
    """Search again without the cross-fitted predictions, and keep that if less noise is left.

    A regressor alone would miss part of the misfit, and so could validate a wrong model.
    """
    sample = space.sample
    resid = sample.least_squares_resid
    learned = cross_fit(options.regressor, sample, resid, dependence, options.rng)
    scaled = sample.scaled(learned)
    products = scaled * sample.scaled(resid)
    if products.sum() <= 2.5 * sqrt(dependence.long_run(products)[0, 0]):
        return space, search
    fitted = sample.fit.response - resid + products.sum() / (scaled @ scaled) * learned
    helped = replace(sample, fit=replace(sample.fit, fitted=fitted, sensitivity=None))
    other_space, other, _ = search_misfit(helped, options, dependence)
    return (other_space, other) if other.noise.total < search.noise.total else (space, search)


def _search(
    space: Space, split: Split, dependence: Dependence, may_grow: bool
) -> tuple[Search, Pattern | None]:
    sample = space.sample
    pattern = None
    if not isinstance(dependence, Independent):
        pattern = pattern_of(dependence, sample.used, sample.scaled(sample.basis))
    first = (
        start(space, split, dependence, pattern)
        if may_grow
        else measure(split, dependence, pattern)
    )
    return refine(space, first, dependence, pattern, MOST_SHARE * may_grow), pattern


def _search_past_waves(
    space: Space, floor: Split, options: Options
) -> tuple[Search, Dependence] | None:
    """Return the search for independent rows, if fast waves alone made them look dependent.

    That is so where a few more terms remove much of the rest, and all of its autocorrelation.
    """
    sample, before = space.sample, floor.rest @ floor.rest
    independent = Independent(nobs=sample.fit.nobs, cov_type="block")
    search = refine(space, measure(floor, independent, None), independent, None, _MOST_FOR_WAVES)
    rest = search.split.rest
    if search.overlooked or rest @ rest > (1 - GROSS_MISFIT) * before:
        return None
    if getattr(_dependence(sample, options, rest), "autocorrelated", False):
        return None
    return _search(space, floor, independent, may_grow=True)[0], independent


def describe(
    space: Space, search: Search, dependence: Dependence, options: Options, is_helped: bool
) -> Estimate:
    """Turn a finished search into an estimate. ``is_helped`` says that a regressor found more."""
    sample, split = space.sample, search.split
    law, scores = debiased_law(search, dependence)
    orders, notes = _given_orders(space, options), [_searched(space, search, options, is_helped)]
    reached = space.orders_reached(split.projection.seen)
    if orders is None:
        orders = reached
    elif np.any((reached < np.floor(orders) - 1) & _is_continuous(space)):
        notes.append("The bandwidth was widened to what the number of rows can support.")
        orders = np.minimum(orders, reached)
    if search.overlooked > 0.05:
        notes.append("Misfit remains at a finer scale than was searched; the bound allows for it.")
    return Estimate(
        law=law,
        misfit=_misfit_everywhere(space, search),
        influence=influence_of(law.estimate, scores, sample),
        dependence=dependence,
        smoother=space.smoother if options.regressor is None else type(options.regressor).__name__,
        bandwidth=_spans(space, options) / np.maximum(orders, 1e-300),
        degree=options.degree,
        terms=split.searched,
        notes=tuple(notes),
    )


def influence_of(index: float, scores: FloatArray, sample: Sample) -> FloatArray:
    """Return ξ̂ from each row's two scores."""
    weights = np.array([index, 2 * sqrt(index * (1 - index))])
    return scores @ (weights * ((1 - index) * sample.fit.nobs / sample.count))


def _dependence(sample: Sample, options: Options, noise: FloatArray) -> Dependence:
    dependence = choose_dependence(sample.fit, options.cov_type, options.cov_kwds, noise)
    match dependence:
        case Serial(declared=False, units=None, lag_weights=None):
            # The length that estimates a variance best is too short for bounds that must cover.
            return replace(dependence, length=max(dependence.length, isqrt(sample.fit.nobs)))
    return dependence


def _spans(space: Space, options: Options) -> FloatArray:
    """Return each covariate's bandwidth times its order; 0 for a factor, whose levels stay apart.

    A kernel smoother that is applied twice keeps about the waves that this order does.
    """
    spans = [
        axis.span * (c.levels is None)
        for axis, c in zip(space.axes, space.covariates, strict=False)
    ]
    return np.array(spans) / (2 * get_kernel(options.kernel).sd)


def _is_continuous(space: Space) -> BoolArray:
    return np.array([axis.levels is None for axis in space.axes[: len(space.covariates)]])


def _given_orders(space: Space, options: Options) -> FloatArray | None:
    covariates = space.covariates
    names, levels = [c.name for c in covariates], [c.level_count for c in covariates]
    widths = read_bandwidth(options.bandwidth, names, levels)
    if isinstance(widths, str):
        return None
    orders = _spans(space, options) / np.maximum(widths, 1e-300)
    # A factor's interactions reach as far as the other covariates' curves.
    return np.where(levels, max(orders.max(), len(covariates)), orders)


def _terms_at(space: Space, orders: FloatArray, options: Options) -> list[Term]:
    """Return the terms of those orders, lowered together until the rows can support them."""
    sample = space.sample
    most = min(MOST_TERMS // 2, MOST_SHARE * (sample.count - len(sample.basis)))
    orders = np.clip(orders, _LEAST_ORDER, most)
    while True:
        terms = space.at_resolution(orders.tolist(), options.degree)
        if len(terms) <= most or orders.max() <= _LEAST_ORDER:
            return terms
        orders = np.maximum(
            orders * min(0.9, (most / len(terms)) ** (1 / len(orders))), _LEAST_ORDER
        )


def _check_rows(split: Split) -> None:
    spare, covariates = split.sample.count - split.model_rank, split.sample.fit.covariates
    if split.searched > 0.75 * spare:
        raise ValueError(
            f"too few rows: {split.sample.count} leave {spare} beyond the model's parameters, and "
            f"the {len(covariates)} covariates need at least {split.searched * 4 // 3 + 1}; use "
            "more data, or name fewer with covariates="
        )


def _misfit_everywhere(space: Space, search: Search) -> FloatArray:
    """Return Δ̂. Rows outside the region get their own smooth, as the terms mean nothing there."""
    sample = space.sample
    misfit = misfit_of(search, sample)
    if sample.region is None or sample.region.all():
        return misfit.copy()  # a view would keep the probes alive
    whole = Sample(replace(sample.fit, fitted=sample.fit.response - sample.resid))
    wider = build_space(whole, "additive" if space.smoother == "additive" else "auto")
    projection = wider.project(wider.floor(None))
    smooth = projection.functions(projection.effects[None])[0]
    return np.where(sample.region > 0, misfit, smooth + sample.resid - whole.least_squares_resid)


def _searched(space: Space, search: Search, options: Options, is_helped: bool) -> str:
    """Say which departures were searched."""
    terms, count = search.split.projection.terms, len(space.covariates)
    if search.split.searched == 0:
        if all(axis.levels is not None for axis in space.axes) and space.smoother != "additive":
            return SATURATED
        return "The model already holds every departure that was searched."
    kinds = ["a curve in the covariate" if count == 1 else "a curve in each covariate"]
    if space.smoother == "local" and count > 1:
        kinds = ["a surface in all the covariates at once"]
    elif space.smoother == "structured":
        kinds.append("an interaction in each pair")
        kinds += ["a curve along the fitted values"] * (len(space.axes) > count)
        kinds += ["higher interactions"] * any(len(term) > 2 for term in terms)
    if options.regressor is not None:
        outcome = "more" if is_helped else "nothing more"
        kinds.append(f"a cross-fitted {type(options.regressor).__name__}, which found {outcome}")
    listed = kinds[0] if len(kinds) == 1 else f"{', '.join(kinds[:-1])} and {kinds[-1]}"
    caution = " Interactions were not." if space.smoother == "additive" and count > 1 else ""
    return f"Departures searched: {listed}.{caution}"
