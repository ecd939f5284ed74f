"""The departures from the model that the default estimator can search."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import comb, log, prod

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.axes import Axis, factor_axis, numeric_axis
from statsmodels_zeta.smoothing.sieve.projection import Projection
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign, Term
from statsmodels_zeta.smoothing.sieve.terms import Catalogue, Family, Variable

MOST_TERMS = 2000
MOST_COVARIATES = 100
_FULL_SURFACE_COVARIATES = 3
_MOST_SCREENED = 1500  # enough for the three-way products of twenty dummies
# Rows share a point where their positions agree to this many parts.
_FINE_BINS = 4096


@dataclass(frozen=True, eq=False)
class Space:
    """The terms that can be searched, on one sample.

    Attributes
    ----------
    sample : Sample
    covariates, axes, columns
        What is smoothed on. After the covariates, the last two may hold the fitted direction.
    catalogue : Catalogue
    smoother : str
        "local" for a surface in all covariates, "additive" for curves, and "structured" for
        curves, pairs and the fitted direction.
    """

    sample: Sample
    covariates: tuple[Covariate, ...]
    axes: tuple[Axis, ...]
    columns: tuple[FloatArray, ...]
    catalogue: Catalogue
    smoother: str

    @cached_property
    def design(self) -> SeriesDesign:
        """The catalogue's coordinates, then the residuals and the model's directions."""
        sample = self.sample
        layout = sample, self.catalogue, self.axes, self.columns
        others = [sample.least_squares_resid, *sample.basis]
        design = _pooled(*layout, others)
        if design is None:
            design = _design(*layout, others)
            sample.share_memory(design.coordinates[-len(others) :])
        return design

    @property
    def indices(self) -> tuple[int, ...]:
        """The covariates' numbers."""
        return tuple(range(len(self.covariates)))

    def project(self, terms: Sequence[Term]) -> Projection:
        """Project the residuals on the model's directions, a constant and ``terms``."""
        numbers = range(self.catalogue.starts[-1], len(self.design.coordinates))
        target, *model = (((k, 1),) for k in numbers)
        return Projection.onto(self.design, target, [*model, (), *terms])

    def own_terms(self, terms: Iterable[Term]) -> list[Term]:
        """Return those of ``terms`` that are functions from the catalogue."""
        return [term for term in terms if term and term[0][0] < self.catalogue.starts[-1]]

    def curves(self, most: int) -> list[Family]:
        """Return a family for each covariate alone, and for the fitted direction."""
        return [
            self.catalogue.family((j,), max(most, self._contrasts(j)))
            for j in range(len(self.axes))
        ]

    def families(self, most: int) -> list[Family]:
        """Return every family that the search may follow."""
        count = len(self.covariates)
        found = self.curves(most if count == 1 else min(most, 150))
        if self.smoother != "additive" and count > 1:
            found.append(
                self.catalogue.family(self.indices, most if count <= 3 else _MOST_SCREENED)
            )
            if count > 2:
                found += self.catalogue.pairs(self.indices, min(most, 150 if count <= 12 else 50))
        return [family for family in found if family.terms]

    def powers(self, degree: int | None) -> list[Term]:
        """Return the polynomial, in the covariates' own units, that is always searched."""
        variables = self.catalogue.variables
        if degree is None:
            bent = [j for j, v in enumerate(variables) if v.has_units and not v.is_plain]
            return [t for j in bent for k in (1, 2) for t in self.catalogue.powers([j], k)]
        groups = [(j,) for j in self.indices] if self.smoother == "additive" else [self.indices]
        count = sum(comb(len(group) + degree, degree) for group in groups)
        if count > MOST_TERMS:
            raise LimitError(
                f"degree {degree} in {len(self.covariates)} covariates needs {count:,} terms, and "
                f"the limit is {MOST_TERMS:,}; lower the degree or use fewer covariates"
            )
        return [t for g in groups for k in range(degree) for t in self.catalogue.powers(g, k + 1)]

    def floor(self, degree: int | None) -> list[Term]:
        """Return the terms that are searched whatever the residuals look like, simplest first.

        They keep the bound from collapsing when a misfit is too faint to be noticed.
        """
        rows = self.sample.count - len(self.sample.basis)
        budget = _floor_budget(rows, sum(min(1, log(a.distinct) / log(8)) for a in self.axes))
        numeric = sum(not variable.is_factor for variable in self.catalogue.variables)
        share = 1.0 if self.smoother == "additive" or len(self.axes) == 1 else 0.3
        order = int(np.clip(share * budget / max(numeric, 1), 3, budget if share == 1 else 12))
        if numeric > 1 and 9 * numeric > rows:
            # There is room for no more than a parabola in each covariate, in its own units.
            return [t for j in self.indices for k in (1, 2) for t in self.catalogue.powers([j], k)]
        order = min(order, max(2, rows // (3 * max(numeric, 1))))
        chosen = dict.fromkeys(self.powers(degree))
        for family in self.curves(order):
            chosen.update(dict.fromkeys(family.terms))
        if len(self.axes) == 1 and self.axes[0].distinct <= 1.25 * budget:
            # So near to one term for each value, the pure-error estimate is within reach.
            chosen.update(dict.fromkeys(self.curves(self.axes[0].highest_order)[0].terms))
        if self.smoother != "additive" and len(self.covariates) > 1:
            # A factor's main effect is usually in the model already, and so costs nothing.
            budget += sum(self._contrasts(j) for j in self.indices)
            joint = self.catalogue.family(self.indices, 2 * budget)
            products = [t for t in self.catalogue.powers(self.indices, 2) if len(t) > 1]
            for group in chain([products], joint.groups()):
                new = [term for term in group if term not in chosen]
                if len(chosen) + len(new) / 2 > budget or len(chosen) + len(new) > 1.15 * budget:
                    # Part of a group favours some covariates, but is better than a bare floor.
                    chosen.update(dict.fromkeys(new[: max(0, 2 * budget // 3 - len(chosen))]))
                    break
                chosen.update(dict.fromkeys(new))
        return sorted(chosen, key=self.catalogue.complexity)

    def at_resolution(self, orders: Sequence[float], degree: int | None) -> list[Term]:
        """Return the terms for a given order in each covariate."""
        if self.smoother == "local":
            terms = self.catalogue.within(orders, MOST_TERMS)
        else:
            terms = self.catalogue.powers(self.indices, 2) if self.smoother == "structured" else []
            limits = [*orders, 5][: len(self.axes)]
            for j, order in enumerate(limits):
                terms += self.catalogue.family(
                    (j,), max(int(order + 1e-9), self._contrasts(j))
                ).terms
        return sorted(
            {*self.powers(degree), *terms}, key=lambda t: (self.catalogue.complexity(t), t)
        )

    def orders_reached(self, terms: frozenset[Term]) -> FloatArray:
        """Return the highest order searched in each covariate."""
        reached = np.zeros(len(self.axes))
        for term in self.own_terms(terms):
            for j, order in self.catalogue.orders(term):
                reached[j] = max(reached[j], order)
        return reached[: len(self.covariates)]

    def _contrasts(self, j: int) -> int:
        variable = self.catalogue.variables[j]
        return variable.highest_order if variable.is_factor else 0


def _floor_budget(rows: int, dimension: float) -> int:
    """Return how many terms to search in ``rows`` spare rows.

    More terms see finer misfit, but add 2·terms/rows² to the variance. These sizes resolve about
    three waves along each axis at 200 rows, and leave the bound of a right model near 0.1.
    """
    dimensions = [1, 2, 3, 6]
    at_200 = np.interp(dimension, dimensions, [20, 34, 70, 70])
    most = np.interp(dimension, dimensions, [60, 100, 180, 240])
    # With very many rows, scores find any finer misfit that matters, and cost far less.
    most *= np.clip((20_000 / rows) ** 0.5, 0.6, 1)
    share = np.interp(dimension, dimensions, [0.2, 0.3, 0.4, 0.33])
    return max(3, round(min(at_200 * (rows / 190) ** 0.4, most, share * rows)))


def build_space(sample: Sample, smoother: str) -> Space:
    """Choose the scale of each covariate, and the kinds of departure to search."""
    covariates = sample.fit.covariates
    if len(covariates) > MOST_COVARIATES:
        raise LimitError(
            f"there are {len(covariates)} covariates, and the limit is {MOST_COVARIATES}; choose "
            "among them with covariates="
        )
    for covariate in covariates:
        if covariate.level_count > MOST_TERMS:
            raise LimitError(
                f"{covariate.name} has {covariate.level_count:,} levels, and the limit is "
                f"{MOST_TERMS:,}; leave it out with covariates="
            )
    if smoother == "auto":
        smoother = "local" if len(covariates) <= _FULL_SURFACE_COVARIATES else "structured"
    columns = [covariate.values for covariate in covariates]
    axes = [covariate_axis(c, sample, 32 if len(covariates) == 1 else 10) for c in covariates]
    factors = [covariate.levels is not None for covariate in covariates]
    if smoother == "structured":
        direction = _fitted_direction(sample, axes, columns, factors)
        if direction is not None:
            axes.append(numeric_axis(sample.inside(direction)))
            columns.append(direction)
            factors.append(False)
    return Space(
        sample, covariates, tuple(axes), tuple(columns), _catalogue(axes, factors), smoother
    )


def covariate_axis(covariate: Covariate, sample: Sample, most_levels: int) -> Axis:
    """Return the scale of a covariate, from its rows in the region."""
    if covariate.levels is not None:
        return factor_axis(sample.inside(covariate.values))
    return numeric_axis(sample.inside(covariate.values), most_levels)


def _catalogue(axes: Sequence[Axis], factors: Sequence[bool]) -> Catalogue:
    return Catalogue(
        tuple(
            Variable(min(axis.highest_order, 10 * MOST_TERMS), factor, axis.is_plain)
            for axis, factor in zip(axes, factors, strict=True)
        )
    )


def _coordinates(
    catalogue: Catalogue, axes: Sequence[Axis], columns: Sequence[FloatArray]
) -> Iterator[FloatArray]:
    for variable, axis, values in zip(catalogue.variables, axes, columns, strict=True):
        yield axis.argument(axis.position(values))
        if variable.has_units:
            yield axis.linear(values)


def _design(
    sample: Sample,
    catalogue: Catalogue,
    axes: Sequence[Axis],
    columns: Sequence[FloatArray],
    others: Sequence[FloatArray],
) -> SeriesDesign:
    coordinates = np.empty((catalogue.starts[-1] + len(others), sample.fit.nobs))
    for k, values in enumerate(chain(_coordinates(catalogue, axes, columns), others)):
        coordinates[k] = values
    return SeriesDesign(coordinates, sample.weights)


def _pooled(
    sample: Sample,
    catalogue: Catalogue,
    axes: Sequence[Axis],
    columns: Sequence[FloatArray],
    others: Sequence[FloatArray],
) -> SeriesDesign | None:
    """Return a design with one point for rows that are tied, or nearly so, if that saves work."""
    bins = [_FINE_BINS if axis.levels is None else axis.distinct for axis in axes]
    if prod(bins) > sample.fit.nobs // 4:
        return None
    cells = np.zeros(sample.fit.nobs, dtype=np.int64)
    for axis, values, count in zip(axes, columns, bins, strict=True):
        cells *= count
        cells += ((axis.position(values) + 1) * (count / 2 * (1 - 1e-12))).astype(np.int64)
    weights = np.bincount(cells, sample.weights).astype(np.float64)
    divisor = np.where(weights > 0, weights, 1)

    def mean(values: FloatArray) -> FloatArray:
        return (
            np.bincount(cells, values if sample.weights is None else values * sample.weights)
            / divisor
        )

    means = np.array([mean(values) for values in others])
    # Pooling must not blur the model's own directions, as it would fixed effects.
    if np.any(means[1:] ** 2 @ weights < 1 - 1e-4):
        return None
    centres = []
    for axis, values in zip(axes, columns, strict=True):
        centre = mean(values - axis.low) + axis.low
        if axis.levels is not None:
            centre = axis.levels[np.searchsorted((axis.levels[1:] + axis.levels[:-1]) / 2, centre)]
        centres.append(centre)
    return SeriesDesign(np.vstack([*_coordinates(catalogue, axes, centres), means]), weights, cells)


def _fitted_direction(
    sample: Sample, axes: Sequence[Axis], columns: Sequence[FloatArray], factors: Sequence[bool]
) -> FloatArray | None:
    """Return the part of the fitted values that is additive in the covariates.

    The fitted values themselves may depend on variables that are not to be smoothed on.
    """
    fitted = sample.fit.fitted - sample.fit.fitted.mean()
    if np.ptp(fitted) <= 1e-9 * sample.resid.std():
        return None
    catalogue = _catalogue(axes, factors)
    design = _design(sample, catalogue, axes, columns, [fitted])
    terms = [t for j in range(len(axes)) for k in (1, 2) for t in catalogue.powers([j], k)]
    terms += [t for j, f in enumerate(factors) if not f for t in catalogue.expand(((j, 1),))]
    projection = Projection.onto(design, ((catalogue.starts[-1], 1),), [(), *terms])
    direction = projection.functions(projection.effects[None])[0]
    # Rounding error must not split ties, nor pass for a direction.
    size = np.ptp(sample.inside(direction))
    return np.round(direction / size, 9) if size > 1e-6 * np.ptp(fitted) else None
