"""The default estimator, a leave-out sieve. docs/method.md has its equations, stage by stage."""

from dataclasses import replace
from math import log1p, sqrt

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, as_ints
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence, is_undeclared
from statsmodels_zeta.dependence.evidence import cautious_reading
from statsmodels_zeta.inadequacy.estimators import bandwidths, scope
from statsmodels_zeta.inadequacy.estimators.cells import CellSearch, search_cells
from statsmodels_zeta.inadequacy.estimators.cross_fit import cross_fit
from statsmodels_zeta.inadequacy.estimators.departures import (
    MOST_COVARIATES,
    Departures,
    list_departures,
    with_waves,
)
from statsmodels_zeta.inadequacy.estimators.distribution import (
    CRITICAL,
    NO_EVIDENCE,
    SamplingDistribution,
    ScoreCurve,
)
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.estimators.limits import (
    as_given,
    sampling_distribution,
    unresolved_misfit,
)
from statsmodels_zeta.inadequacy.estimators.resolution import (
    Search,
    fit_at,
    floor_loads,
    search,
    supported,
)
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample


def estimate_debiased(
    sample: Sample,
    options: Options,
    dependence: Dependence | None = None,
    searched: dict[Sample, Departures] | None = None,
) -> Estimate:
    """Estimate the index, under ``dependence`` if it is known already.

    ``searched`` carries the sieve's sums from one call to the next, if only the dependence differs.
    """
    searched = {} if searched is None else searched
    found, cells, dependence = search_misfit(sample, options, dependence, searched.get(sample))
    searched[sample] = replace(found.departures, sieve=found.fit.sieve)
    if options.regressor is not None:
        found, cells = _beside_regressor(found, cells, dependence, options)
    split = as_given(cells.split, found.fit.sieve.resid, sample, dependence)
    distribution, influence = sampling_distribution(split, found, sample, dependence)
    curve, error = _curve(distribution, cells, found), distribution.error
    if is_saturated := scope.is_exhausted(found, cells) and split.index < 1e-9:
        curve, error = ScoreCurve.wald(0.0, 0.0), 0.0
    return Estimate(
        index=0.0 if is_saturated else max(split.index, 0.0),
        error=error,
        curve=curve,
        null_variance=split.variance,
        misfit=_everywhere(sample, sample.unscaled(split.misfit), found.departures.smoother),
        influence=influence,
        dependence=dependence,
        smoother=options.regressor_name or found.departures.smoother,
        bandwidth=bandwidths.equivalent_bandwidths(found.departures, found.loads, options),
        degree=options.degree,
        terms=round(found.fit.leverages.sum()),
        notes=scope.notes(found, cells, options, found.departures.sample is not sample),
        caveat=scope.caveat(found, cells),
        unresolved=unresolved_misfit(max(split.index, 0.0), split, found),
    )


def search_misfit(
    sample: Sample,
    options: Options,
    dependence: Dependence | None = None,
    searched: Departures | None = None,
) -> tuple[Search, CellSearch, Dependence]:
    """Smooth the residuals at the resolution that the options or the data call for."""
    smoother = "auto" if options.regressor is not None else options.smoother
    departures = searched or list_departures(sample, smoother, options.degree)
    given = bandwidths.given_loads(departures, options)
    if searched is None:
        _check_rows(sample, len(departures.fixed))
    loads = floor_loads(departures) if given is None else supported(given, sample.spare)
    fit = fit_at(departures, loads)
    if searched is None:
        departures = with_waves(replace(departures, sieve=fit.sieve), fit.rest)
        if departures.sieve.design is not fit.sieve.design:
            fit = fit_at(departures, loads)
    dependence = dependence or _read_dependence(sample, options, fit.rest)
    found = search(departures, loads, fit, dependence, adapts=given is None)
    return found, search_cells(found, dependence), dependence


def _rows_needed(sample: Sample, fixed: int = 0) -> int:
    return 4 * (len(sample.fit.covariates) + fixed) // 3 + 1


def has_enough_rows(sample: Sample) -> bool:
    """Whether the sieve can search the sample's covariates."""
    return len(sample.fit.covariates) <= MOST_COVARIATES and sample.spare >= _rows_needed(sample)


def _check_rows(sample: Sample, fixed: int) -> None:
    count = len(sample.fit.covariates)
    if sample.spare < (needed := _rows_needed(sample, fixed)):
        raise ValueError(
            f"too few rows: {sample.count} leave {sample.spare} beyond the model's parameters, and "
            f"the {count} covariates need at least {needed}; use more data, or name fewer with "
            "covariates="
        )


def _read_dependence(sample: Sample, options: Options, noise: FloatArray) -> Dependence:
    dependence = choose_dependence(sample.fit, options.cov_type, options.cov_kwds, noise)
    if is_undeclared(sample.fit, options.cov_type, options.cov_kwds):
        dependence = cautious_reading(sample.fit, dependence, noise)
    if (units := sample.units) is not None:
        dependence = dependence.with_units(units)
    return dependence.with_long_blocks()


def _beside_regressor(
    found: Search, cells: CellSearch, dependence: Dependence, options: Options
) -> tuple[Search, CellSearch]:
    """Search again without the cross-fitted predictions, and keep that if less noise is left.

    A regressor alone would miss part of the misfit, and so could validate a wrong model.
    """
    sample = found.departures.sample
    resid = sample.least_squares_resid
    learned = cross_fit(options.regressor, sample, resid, dependence, options.rng)
    scaled = sample.scaled(learned)
    products = scaled * sample.scaled_resid
    if products.sum() <= CRITICAL * sqrt(dependence.long_run(products)[0, 0]):
        return found, cells
    fitted = sample.fit.response - resid + products.sum() / (scaled @ scaled) * learned
    helped = replace(sample, fit=replace(sample.fit, fitted=fitted, sensitivity=None))
    other, other_cells, _ = search_misfit(helped, options, dependence)
    errors, before = other_cells.split.errors, cells.split.errors
    return (other, other_cells) if errors @ errors < before @ before else (found, cells)


def _curve(distribution: SamplingDistribution, cells: CellSearch, found: Search) -> ScoreCurve:
    """Reject a large index only if every family that was searched rejects it."""
    curve = distribution.curve()
    if scope.is_blind(found, cells):
        return curve.widened(NO_EVIDENCE)
    covariates, sample = found.departures.covariates, found.departures.sample
    large = {j for family in cells.found if family.is_promised for j in family.covariates}
    if large:
        # Firms or states are themselves a sample, and others would hold more misfit or less.
        squares = (
            cells.split.misfit**2 / np.sum(cells.split.misfit**2) - sample.used[0] / sample.count
        )
        levels = sum(
            np.sum(np.bincount(as_ints(covariates[j].values), squares) ** 2) for j in large
        )
        sampled = replace(
            distribution, found=(distribution.found[0] + levels, distribution.found[1])
        )
        curve = curve.widened(sampled.curve())
    if not (doubts := cells.doubts + found.screening.doubts):
        return curve
    share, variance = max(doubts, key=lambda doubt: doubt[0] + CRITICAL * sqrt(doubt[1]))
    doubtful = replace(
        distribution,
        allowance=distribution.allowance - log1p(-min(share, 0.99)),
        variance=distribution.variance + variance,
    )
    return curve.widened(doubtful.curve())


def _everywhere(sample: Sample, misfit: FloatArray, smoother: str) -> FloatArray:
    """Give the rows outside the region a smooth of their own, as the terms mean nothing there."""
    if sample.region is None or sample.region.all():
        return misfit
    whole = replace(sample, fit=replace(sample.fit, fitted=sample.fit.response - sample.resid))
    whole = replace(whole, region=None)
    departures = list_departures(whole, smoother)
    smooth = whole.unscaled(fit_at(departures, floor_loads(departures)).fitted)
    return np.where(sample.region > 0, misfit, smooth + sample.resid - whole.least_squares_resid)
