"""The rows, weights and residuals that the index is measured on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.compute import thread_map
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.records import Covariate, MeanFit, Rows
from statsmodels_zeta.core.row_passes import map_rows
from statsmodels_zeta.core.ties import find_copies, without_repeats
from statsmodels_zeta.inadequacy.tails import Tail
from statsmodels_zeta.smoothing.sieve.model_span import ModelSpan

MOST_EXPANDED_ROWS = 30_000_000
PRECISION = 1e-7  # of a Jacobian that comes from differences
_FEWEST_SPARE_ROWS = 8
# The arrays of a fit that have an entry for each row, and that repeating a row leaves as they are.
BY_ROW = (
    "response",
    "fitted",
    "jacobian",
    "weights",
    "link_slope",
    "unit_variance",
    "index_values",
)


@dataclass(frozen=True, eq=False)
class Sample:
    """A fit made ready for the index.

    Attributes
    ----------
    fit : MeanFit
        With frequencies expanded and copies merged, so that each row is one observation.
    region : ndarray or None
        The weight function φ on those rows.
    source, origin : ndarray or None
        If the rows differ from the user's: the user's row behind each row of ``fit``, and the row
        of ``fit`` that stands for each of the user's.
    copies : ndarray or None
        If copies were merged, the row of ``fit`` that each observation went to.
    dummies : tuple of Covariate
        Fixed effects that the model holds as dummies, and that are not smoothed on.
    """

    fit: MeanFit
    region: FloatArray | None = None
    source: IntArray | None = None
    origin: IntArray | None = None
    copies: IntArray | None = None
    dummies: tuple[Covariate, ...] = ()

    @cached_property
    def weights(self) -> FloatArray | None:
        """The weight of each squared residual."""
        if self.region is None:
            return self.fit.weights
        return self.region**2 * (1 if self.fit.weights is None else self.fit.weights)

    @cached_property
    def root(self) -> FloatArray | None:
        """The square root of ``weights``."""
        return None if self.weights is None else np.sqrt(self.weights)

    def scaled(self, values: FloatArray) -> FloatArray:
        """Return ``values``, whose last axis runs over rows, times the root of the weights."""
        return values if self.root is None else values * self.root

    def unscaled(self, values: FloatArray) -> FloatArray:
        """Undo :meth:`scaled`, with 0 outside the region."""
        return values if self.root is None else values / np.where(self.root > 0, self.root, np.inf)

    def inside(self, values: FloatArray) -> FloatArray:
        """Return the entries of the rows in the region."""
        return values if self.region is None else values[self.region > 0]

    @property
    def used(self) -> FloatArray:
        """One row that has a 1 for each row in the region, and 0 elsewhere."""
        return (np.ones(self.fit.nobs) if self.region is None else np.sign(self.region))[None]

    @cached_property
    def count(self) -> int:
        """The number of rows in the region."""
        return len(self.inside(self.fit.response))

    @property
    def spare(self) -> int:
        """The number of those rows beyond the model's parameters."""
        return self.count - self.span.rank

    @property
    def effects(self) -> tuple[Covariate, ...]:
        """The fixed effects that are not smoothed on, absorbed or not."""
        return (*self.fit.absorbed, *self.dummies)

    @cached_property
    def term_scale(self) -> FloatArray | None:
        """What multiplies a function of the covariates, to give a direction of scaled misfit.

        Behind a link, the same wrong form gives more misfit where a fixed effect is larger.
        """
        slope = self.fit.link_slope
        return self.scaled(slope) if self.effects and slope is not None else self.root

    @property
    def units(self) -> IntArray | None:
        """Each row's level in the model's largest factor, if it has one."""
        factors = [c for c in (*self.effects, *self.fit.covariates) if c.levels is not None]
        return as_ints(max(factors, key=lambda c: c.level_count).values) if factors else None

    @cached_property
    def tails(self) -> dict[Covariate, Tail]:
        """The tail of each numeric covariate, among the rows in the region."""
        return {c: Tail.of(self.inside(c.values)) for c in self.fit.covariates if c.levels is None}

    @cached_property
    def _within(self) -> Within | None:
        fit = self.fit
        if not fit.absorbed:
            return None
        slope = fit.link_slope
        weights = self.weights if slope is None else self.scaled(self.scaled(slope))
        return Within(fit.absorbed, weights, slope, fit.absorption)

    @cached_property
    def jacobian(self) -> FloatArray:
        """The Jacobian, net of absorbed effects."""
        return self._net_jacobian()

    def _net_jacobian(self) -> FloatArray:
        if self._within is None:
            return self.fit.jacobian
        columns = self._within(self.fit.jacobian)
        before, after = (np.linalg.norm(x, axis=0) for x in (self.fit.jacobian, columns))
        columns *= after > 1e-10 * before
        return columns

    @cached_property
    def span(self) -> ModelSpan:
        """The directions that the model has fitted."""
        effects = None if self._within is None else self._within.absorption
        return ModelSpan(self.scaled(self.basis), effects)

    @cached_property
    def basis(self) -> FloatArray:
        """Rows that span the Jacobian's columns, orthonormal under the weights."""
        # Most analyses need nothing else of the Jacobian, so it is not kept for them.
        jacobian = self.jacobian if "jacobian" in vars(self) else self._net_jacobian()
        return orthonormal_basis(jacobian, self.weights, PRECISION).columns.T

    @cached_property
    def least_squares_resid(self) -> FloatArray:
        """The residuals after the parameters move to the weighted least-squares optimum."""
        resid = self._given_resid
        weighted = resid if self.weights is None else resid * self.weights
        step = self.basis @ weighted
        return map_rows(lambda resid, basis: resid - step @ basis, resid, self.basis)

    @cached_property
    def scaled_resid(self) -> FloatArray:
        """Those, scaled."""
        return self.scaled(self.least_squares_resid)

    @cached_property
    def _given_resid(self) -> FloatArray:
        resid = self.fit.resid
        return resid if self._within is None else self._within(resid[:, None])[:, 0]

    @property
    def resid(self) -> FloatArray:
        """The residuals whose index is wanted: other estimators are measured as they stand."""
        return self.least_squares_resid if self.fit.sensitivity is None else self._given_resid

    @property
    def is_exact(self) -> bool:
        """Whether no residual variation is left."""
        resid, response = self.scaled(self.resid), self.scaled(self.fit.response)
        is_constant = np.ptp(self.inside(self.fit.response)) == 0
        return bool(is_constant or resid @ resid <= 1e-31 * (response @ response))

    @property
    def whole_resid(self) -> FloatArray:
        """The residuals, scaled by the fit's own weights but not by the region."""
        return self.resid if self.fit.weights is None else self.resid * np.sqrt(self.fit.weights)

    def influence(self, index: float, noise: FloatArray) -> FloatArray:
        """Return the paper's ξ, for that index and those errors."""
        scaled = self.scaled(self.resid)
        influence = (1 - index) * scaled**2 - self.scaled(noise) ** 2
        if self.fit.sensitivity is not None:
            influence -= 2 * (1 - index) * self.parameter_effect(self.resid) * self.whole_resid
        return influence * (self.fit.nobs / (scaled @ scaled))

    def parameter_effect(self, misfit: FloatArray) -> FloatArray:
        """Return b such that Σ b·e, on scaled residuals, is the effect of estimation on Σ misfit·e.

        It is zero for least squares, where the misfit is orthogonal to the Jacobian.
        """
        assert self.fit.sensitivity is not None
        effect = self.fit.sensitivity() @ (self.scaled(self.scaled(misfit)) @ self.jacobian)
        return effect if self.fit.weights is None else effect / np.sqrt(self.fit.weights)

    def span_loadings(self) -> FloatArray:
        """Return the rows L for which Lε is the noise that the estimator leaves in its own span."""
        assert self.fit.sensitivity is not None
        weighted = self.scaled(self.span.basis)
        loadings = weighted - (weighted @ self.jacobian) @ self.fit.sensitivity().T
        return loadings if self.fit.weights is None else loadings / np.sqrt(self.fit.weights)

    def for_user(self, values: Any) -> Any:
        """Return one value for each of the user's rows."""
        return values if self.origin is None else values[self.origin]

    def shared_out(self, values: FloatArray) -> FloatArray:
        """Return one value for each of the user's rows, where copies divide theirs among them."""
        if self.origin is None:
            return values
        copies = np.bincount(self.origin, minlength=len(values))[self.origin]
        return values[self.origin] * max(len(self.origin) / len(values), 1) / copies

    def eta2(self, index: float, is_adjusted: bool) -> float:
        """Return Pearson's η² given ζ², with or without a correction for degrees of freedom."""
        response = self.fit.response - np.average(self.fit.response, weights=self.weights)
        left, whole = (float(x @ x) for x in map(self.scaled, (self.resid, response)))
        unexplained = (1 - index) * left / whole
        if not is_adjusted:
            return 1 - unexplained
        return max(0.0, 1 - unexplained * (self.count - 1) / self.spare)


def check_sample(sample: Sample) -> None:
    """Refuse a sample that leaves nothing to measure."""
    rank = sample.span.rank if sample.count else 0
    if sample.count - rank < _FEWEST_SPARE_ROWS:
        where = "" if sample.region is None else " in the region"
        raise ValueError(
            f"too few rows: {sample.count} distinct observations{where} for {rank} parameters, and "
            f"at least {_FEWEST_SPARE_ROWS} more than parameters are needed; use more data"
        )
    if sample.is_exact:
        raise ValueError(
            "the model fits these rows exactly, so the index is 0/0; it needs residual variation"
        )


def take_rows(fit: MeanFit, rows: IntArray, counts: Any = 1.0) -> MeanFit:
    """Return the fit on ``rows``, each of which moves the parameters as ``counts`` old ones did.

    Groups, times and coordinates are still given for the old rows.
    """
    sensitivity = None
    if fit.sensitivity is not None:
        sensitivity = partial(np.asarray, fit.sensitivity()[rows] * np.reshape(counts, (-1, 1)))
    arrays: Any = {name: x[rows] for name in BY_ROW if (x := getattr(fit, name)) is not None}
    return replace(
        fit,
        **arrays,
        absorbed=tuple(replace(c, values=c.values[rows]) for c in fit.absorbed),
        rows=taken_rows(fit.rows, rows),
        covariates=tuple(replace(c, values=c.values[rows]) for c in fit.covariates),
        influence=None,
        frequencies=None,
        sensitivity=sensitivity,
        refit=None,
        simulate=None,
    )


def taken_rows(old: Rows, rows: IntArray) -> Rows:
    """Return the record of ``rows``. Those left out or repeated make no gap in time."""
    gaps = old.positions - np.arange(len(old.positions))
    positions = np.arange(len(rows)) + gaps[rows]
    return Rows(old.labels[rows], positions, old.supplied, partial(_aligned, old, rows))


def _aligned(old: Rows, rows: IntArray, name: str, values: Any) -> Any:
    return old.align(name, values)[rows]


def refitted(fit: MeanFit, region: FloatArray | None) -> MeanFit:
    """Move a nonlinear least-squares fit to its optimum in the region."""
    if region is None or fit.sensitivity is not None or fit.linear or fit.refit is None:
        return fit
    params, fitted = fit.refit(fit.response, region**2)
    if not (np.isfinite(params).all() and np.isfinite(fitted).all()):
        raise ValueError(
            "the model could not be fitted again inside the region, whose rows may not identify "
            "its parameters; widen the region"
        )
    return replace(fit, params=params, fitted=fitted)


def observations(fit: MeanFit, region: FloatArray | None) -> Sample:
    """Return the sample in which a row of frequency k is repeated k times."""
    sample = Sample(fit, region)
    if fit.frequencies is None:
        return sample
    repeats = np.round(fit.frequencies).astype(np.int64)
    if repeats.sum() > MOST_EXPANDED_ROWS:
        raise LimitError(
            f"the frequency weights add up to {repeats.sum():,} observations, and the limit is "
            f"{MOST_EXPANDED_ROWS:,}; use a sample of them"
        )
    rows = np.repeat(np.arange(fit.nobs), repeats)
    region = None if sample.region is None else sample.region[rows]
    return Sample(
        take_rows(fit, rows, 1 / repeats[rows]), region, rows, np.cumsum(repeats) - repeats
    )


def merged(sample: Sample) -> Sample:
    """Return the sample in which the copies of a row, if there are any, are its weight."""
    fit = sample.fit
    # The sieve needs these sorted anyway, and one without ties spares sorting the response.
    numeric = [c for c in fit.covariates if c.levels is None]
    if fit.nobs in thread_map(lambda c: len(without_repeats(c.ordered)), numeric, fit.nobs):
        return sample
    copies = find_copies(
        [c.values for c in (*fit.covariates, *fit.absorbed)], fit.response, fit.resid
    )
    return sample if copies is None else with_copies(sample, copies)


def with_copies(sample: Sample, target: IntArray) -> Sample:
    """Merge the rows that share a code. The codes are numbered in order of appearance."""
    fit, rows = sample.fit, np.unique(target, return_index=True)[1]
    weights = np.ones(fit.nobs) if fit.weights is None else fit.weights
    totals: Any = np.bincount(target, weights)
    single = replace(take_rows(fit, rows, totals / weights[rows]), weights=totals)
    note = (
        f"{fit.nobs - len(rows):,} rows are copies of other rows. They count as weights, not as "
        "new evidence."
    ) + " cov_type='iid' would count each." * (sample.source is None)
    region = sample.region
    if region is not None:
        region = np.sqrt(np.bincount(target, region**2 * weights) / totals)
    source = rows if sample.source is None else sample.source[rows]
    return Sample(
        replace(single, notes=(*fit.notes, note)),
        region,
        source,
        sample.for_user(target),
        copies=target,
    )
