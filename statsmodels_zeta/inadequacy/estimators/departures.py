"""Stage 1: the departures from the model that can be searched, as terms of a sieve."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement, groupby
from math import comb, sqrt

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, as_ints
from statsmodels_zeta.core.compute import thread_map
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.axes import Axis, factor_axis, numeric_axis
from statsmodels_zeta.smoothing.sieve.model_span import ModelSpan
from statsmodels_zeta.smoothing.sieve.periodic import find_waves, waves_at
from statsmodels_zeta.smoothing.sieve.ridge import Sieve
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign, Term
from statsmodels_zeta.smoothing.sieve.terms import Catalogue, Variable, list_terms, rank_of

MOST_COVARIATES, MOST_POWERS, MOST_TERMS = 100, 2000, 600
_SCREENING_WORK, _FEWEST_CANDIDATES = 1e7, 100  # rows × terms, and terms, for each dimension


@dataclass(frozen=True, eq=False)
class Departures:
    """The candidate terms for one sample.

    Attributes
    ----------
    sample : Sample
    smoother : str
        "local" for a surface in all covariates, "additive" for curves, and "structured" for
        curves, pairs, triples and the fitted direction.
    axes : tuple of Axis
        One for each covariate, and perhaps a last one for the fitted direction.
    catalogue : Catalogue
        Its variables are the axes, less factors with many levels.
    sieve : Sieve
    fixed : dict
        Terms that are fitted without a penalty, with the covariates that each is a function of.
    """

    sample: Sample
    smoother: str
    axes: tuple[Axis, ...]
    catalogue: Catalogue
    sieve: Sieve
    fixed: dict[Term, tuple[int, ...]]

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        """The sample's covariates."""
        return self.sample.fit.covariates

    @property
    def dimension(self) -> float:
        """The number of dimensions that the floor is to resolve."""
        return _dimension(self.axes[: len(self.covariates)])

    @cached_property
    def is_contrast(self) -> np.ndarray:
        """Which terms are main effects of factors, which the model usually holds already."""
        families = self.catalogue.families
        alone = [len(family) == 1 and self.axes[family[0]].is_factor for family in families]
        return np.array(alone, bool)[self.catalogue.family]

    def roughness(self, steps: FloatArray | None = None) -> FloatArray:
        """Return each term's roughness. Among many covariates, interactions are rougher."""
        count = sum(not is_large(axis) for axis in self.axes[: len(self.covariates)])
        cost = sqrt(max(count / tuning.FULL_SURFACE, 1))
        return self.catalogue.roughness(cost, steps)

    def ranks(self, roughness: FloatArray) -> FloatArray:
        """Number the terms from smooth to rough. Factors' main effects come first, and are free."""
        counted = rank_of(roughness, 1.0 - self.is_contrast)
        return np.where(self.is_contrast, 1, np.maximum(counted, 1))


def is_large(axis: Axis) -> bool:
    """Whether the axis is a factor with too many levels for the sieve."""
    return axis.is_factor and len(axis.values) > tuning.MANY_LEVELS


def _dimension(axes: tuple[Axis, ...]) -> float:
    total = sum(axis.dimension for axis in axes if not is_large(axis))
    return min(max(total, 1.0), tuning.FULL_SURFACE)


def list_departures(sample: Sample, smoother: str, degree: int | None = None) -> Departures:
    """Scale the covariates, and list the terms. ``degree`` adds polynomials in their own units."""
    covariates = sample.fit.covariates
    if len(covariates) > MOST_COVARIATES:
        raise LimitError(
            f"there are {len(covariates)} covariates, and the limit is {MOST_COVARIATES}; choose "
            "among them with covariates="
        )
    axes = tuple(thread_map(partial(_axis, sample), covariates, sample.count))
    if smoother == "auto":
        is_few = len(axes) <= tuning.FULL_SURFACE and not any(map(is_large, axes))
        smoother = "local" if is_few else "structured"
    budget = _dimension(axes) * max(_SCREENING_WORK / sample.fit.nobs, _FEWEST_CANDIDATES)
    budget = int(min(budget, MOST_TERMS))
    most = min(budget, sample.count // 2)
    variables = [Variable(min(a.highest_order, most), a.is_factor, not is_large(a)) for a in axes]
    variables = [v if v.interacts else v._replace(highest_order=0) for v in variables]
    coordinates = np.empty((len(axes) + (smoother == "structured"), sample.fit.nobs))
    for row, axis, covariate in zip(coordinates, axes, covariates, strict=False):
        axis.argument(covariate.values, out=row)
    design = SeriesDesign(coordinates[: len(axes)], sample.term_scale)
    if smoother == "structured" and (index := _fitted_index(sample, axes, design)) is not None:
        axes += (numeric_axis(np.sort(sample.inside(index))),)
        axes[-1].argument(index, out=coordinates[-1])
        design = SeriesDesign(coordinates, sample.term_scale)
        variables.append(Variable(min(axes[-1].highest_order, most), interacts=False))
    ways = {"additive": 1, "structured": tuning.FULL_SURFACE, "local": len(axes)}[smoother]
    catalogue = list_terms(tuple(variables), ways, budget)
    sieve = Sieve(design, sample.span, sample.scaled(sample.least_squares_resid))
    found = Departures(sample, smoother, axes, catalogue, sieve, {})
    return _with_powers(found, degree) if degree else found


def _axis(sample: Sample, covariate: Covariate) -> Axis:
    if covariate.levels is not None:
        return factor_axis(sample.inside(covariate.values))
    is_whole = sample.region is None
    return numeric_axis(covariate.ordered if is_whole else np.sort(sample.inside(covariate.values)))


def _fitted_index(
    sample: Sample, axes: tuple[Axis, ...], design: SeriesDesign
) -> FloatArray | None:
    """Return the part of the fitted values that is additive in the covariates.

    The fitted values themselves may depend on variables that are not to be smoothed on.
    """
    fit = sample.fit
    values = fit.fitted if fit.index_values is None else fit.index_values
    values = values - values.mean()
    if len(axes) == 1 or np.ptp(values) <= 1e-9 * sample.resid.std():
        return None
    pairs = list(zip(axes, fit.covariates, strict=True))
    numeric = [j for j, axis in enumerate(axes) if not axis.is_factor]
    orders = [0 if is_large(a) else a.highest_order if a.is_factor else 2 for a in axes]
    terms: list[Term] = [((j, k + 1),) for j, order in enumerate(orders) for k in range(order)]
    terms += [((len(axes) + k, 1),) for k in range(len(numeric))]
    # Effects are fitted along with the rest, so that they do not bend it.
    large = tuple(c for axis, c in pairs if is_large(axis))
    span = ModelSpan.of_factors([as_ints(c.values) for c in (*large, *sample.effects)], fit.nobs)
    design = _with_lines(SeriesDesign(design.coordinates), axes, fit.covariates, numeric)
    sieve = Sieve(design, span, values)
    additive = replace(sieve, resid=span.residualise(values)).fit(terms, np.zeros(len(terms)))
    index = additive.sieve.design.evaluate(
        additive.terms, (additive.coefficients / additive.norms)[None]
    )[0]
    if large:
        span = ModelSpan.of_factors([as_ints(c.values) for c in large], fit.nobs)
        index = values - span.residualise(values - index)
    # Rounding error must not split ties, nor pass for a direction.
    size = np.ptp(sample.inside(index))
    return np.round((index - index.mean()) / size, 7) if size > 1e-6 * np.ptp(values) else None


def _with_lines(
    design: SeriesDesign,
    axes: tuple[Axis, ...],
    covariates: tuple[Covariate, ...],
    chosen: list[int],
) -> SeriesDesign:
    def lines(*columns: FloatArray) -> Iterator[FloatArray]:
        return (axes[j].linear(values) for j, values in zip(chosen, columns, strict=True))

    return design.with_coordinates(len(chosen), lines, *(covariates[j].values for j in chosen))


def _with_terms(
    found: Departures, design: SeriesDesign, terms: dict[Term, tuple[int, ...]]
) -> Departures:
    return replace(found, sieve=replace(found.sieve, design=design), fixed=found.fixed | terms)


def _with_powers(found: Departures, degree: int) -> Departures:
    numeric = [j for j, c in enumerate(found.covariates) if c.levels is None]
    groups = [[j] for j in numeric] if found.smoother == "additive" else [numeric]
    count = sum(comb(len(group) + degree, degree) for group in groups)
    if count > MOST_POWERS:
        raise LimitError(
            f"degree {degree} in {len(numeric)} covariates needs {count:,} terms, and the limit is "
            f"{MOST_POWERS:,}; lower the degree or use fewer covariates"
        )
    first, terms = len(found.sieve.design.coordinates), {}
    for group in groups:
        for total in range(1, degree + 1):
            for chosen in combinations_with_replacement(group, total):
                powers = ((first + numeric.index(j), len([*same])) for j, same in groupby(chosen))
                terms[tuple(powers)] = tuple(dict.fromkeys(chosen))
    design = _with_lines(found.sieve.design, found.axes, found.covariates, numeric)
    return _with_terms(found, design, terms)


def with_waves(found: Departures, resid: FloatArray) -> Departures:
    """Add a sine and a cosine for each clear peak in the periodogram along a covariate."""
    level, scale = tuning.SCREENING_LEVEL / len(found.covariates), found.sample.term_scale
    values = resid if scale is None else resid * scale

    def frequencies(j: int) -> FloatArray:
        axis = found.axes[j]
        if len(axis.values) <= 2 * tuning.NEIGHBOURS or axis.is_factor:
            return np.empty(0)
        return find_waves(axis, found.covariates[j].values, values, level)

    peaks = thread_map(frequencies, range(len(found.covariates)), len(resid))
    waving = [j for j, own in enumerate(peaks) if len(own)]

    def coordinates(*columns: FloatArray) -> Iterator[FloatArray]:
        for j, column in zip(waving, columns, strict=True):
            yield from waves_at(found.axes[j].linear(column), peaks[j])

    design, owners = found.sieve.design, [j for j in waving for _ in range(2 * len(peaks[j]))]
    terms: dict[Term, tuple[int, ...]] = {}
    for place, j in enumerate(owners, len(design.coordinates)):
        # The product with a line makes up for a small error in the frequency.
        terms |= {((place, 1),): (j,), ((j, 1), (place, 1)): (j,)}
    columns = (found.covariates[j].values for j in waving)
    return _with_terms(found, design.with_coordinates(len(owners), coordinates, *columns), terms)
