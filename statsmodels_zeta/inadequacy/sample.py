"""The rows, weights and residuals that the index is measured on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import MeanFit, Rows
from statsmodels_zeta.smoothing.copies import find_copies

MOST_EXPANDED_ROWS = 30_000_000
MOST_PARAMETERS = 3000
_FEWEST_SPARE_ROWS = 8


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
    """

    fit: MeanFit
    region: FloatArray | None = None
    source: IntArray | None = None
    origin: IntArray | None = None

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

    @cached_property
    def basis(self) -> FloatArray:
        """Rows that span the Jacobian's columns, orthonormal under the weights."""
        columns = np.array(self.fit.jacobian.T, dtype=np.float64, order="C")
        constant = (columns[:, :2].min(axis=1) == columns[:, :2].max(axis=1)) & (columns[:, 0] != 0)
        constant[constant] = [np.ptp(column) == 0 for column in columns[constant]]
        if constant.any():
            # Years, timestamps and their powers are nearly constant until they are centred.
            columns -= np.where(constant, 0, columns.mean(axis=1))[:, None]
        for least in (1e-15, 1e-6):
            scaled = self.scaled(columns)
            gram = scaled @ scaled.T
            size = np.sqrt(np.diag(gram)).clip(min=1e-300)
            values, vectors = np.linalg.eigh(gram / size / size[:, None])
            keep = values > least * len(values) * values.max(initial=0)
            columns = (vectors[:, keep] / np.sqrt(values[keep]) / size[:, None]).T @ columns
            # A second pass restores the digits that squaring an ill-conditioned matrix loses.
            if values[keep].min(initial=1) > 1e-4:
                break
        return columns

    @cached_property
    def least_squares_resid(self) -> FloatArray:
        """The residuals after the parameters move to the weighted least-squares optimum."""
        resid = self.fit.resid
        weighted = resid if self.weights is None else resid * self.weights
        return resid - (self.basis @ weighted) @ self.basis

    def share_memory(self, rows: FloatArray) -> None:
        """Keep ``rows``, a copy of the residuals and the basis, in place of the originals."""
        self.__dict__.update(least_squares_resid=rows[0], basis=rows[1:])

    @property
    def resid(self) -> FloatArray:
        """The residuals whose index is wanted: other estimators are measured as they stand."""
        return self.least_squares_resid if self.fit.sensitivity is None else self.fit.resid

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
        effect = self.fit.sensitivity() @ (self.scaled(self.scaled(misfit)) @ self.fit.jacobian)
        return effect if self.fit.weights is None else effect / np.sqrt(self.fit.weights)

    def for_user(self, values: Any) -> Any:
        """Return one value for each of the user's rows."""
        return values if self.origin is None else values[self.origin]

    def with_model(self, fit: MeanFit) -> "Sample":
        """Return the sample of another model of the same rows, response and weights."""
        if self.region is not None:
            fit = _refitted(fit, self.for_user(self.region))
        if self.source is not None:
            assert self.origin is not None
            copies = np.bincount(self.origin, minlength=len(self.source))
            counts = np.maximum(copies, 1) / np.bincount(self.source)[self.source]
            fit = take_rows(fit, self.source, counts)
        ours = self.fit
        return replace(self, fit=replace(fit, weights=ours.weights, covariates=ours.covariates))


def prepare_sample(fit: MeanFit, region: FloatArray | None, merge_copies: bool = True) -> Sample:
    """Make each row one observation, refit inside the region, and check what is left."""
    if fit.jacobian.shape[1] > MOST_PARAMETERS:
        raise LimitError(
            f"the model has {fit.jacobian.shape[1]} parameters, and the limit is "
            f"{MOST_PARAMETERS}; absorb fixed effects by demeaning before the fit"
        )
    sample = _expanded(Sample(fit if region is None else _refitted(fit, region), region))
    sample = _merged(sample) if merge_copies else sample
    rank = len(sample.basis) if sample.count else 0
    if sample.count - rank < _FEWEST_SPARE_ROWS:
        where = "" if region is None else " in the region"
        raise ValueError(
            f"too few rows: {sample.count} distinct observations{where} for {rank} parameters, and "
            f"at least {_FEWEST_SPARE_ROWS} more than parameters are needed; use more data"
        )
    resid, response = sample.scaled(sample.resid), sample.scaled(sample.fit.response)
    if (
        resid @ resid <= 1e-31 * (response @ response)
        or np.ptp(sample.inside(sample.fit.response)) == 0
    ):
        raise ValueError(
            "the model fits these rows exactly, so the index is 0/0; it needs residual variation"
        )
    return sample


def take_rows(fit: MeanFit, rows: IntArray, counts: Any = 1.0) -> MeanFit:
    """Return the fit on ``rows``, each of which moves the parameters as ``counts`` old ones did.

    Groups, times and coordinates are still given for the old rows.
    """
    sensitivity = None
    if fit.sensitivity is not None:
        sensitivity = partial(np.asarray, fit.sensitivity()[rows] * np.reshape(counts, (-1, 1)))
    return replace(
        fit,
        response=fit.response[rows],
        fitted=fit.fitted[rows],
        jacobian=fit.jacobian[rows],
        rows=taken_rows(fit.rows, rows),
        covariates=tuple(replace(c, values=c.values[rows]) for c in fit.covariates),
        weights=None if fit.weights is None else fit.weights[rows],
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


def _refitted(fit: MeanFit, region: FloatArray) -> MeanFit:
    """Move a nonlinear least-squares fit to its optimum in the region."""
    if fit.sensitivity is not None or fit.linear or fit.refit is None:
        return fit
    params, fitted = fit.refit(fit.response, region**2)
    if not (np.isfinite(params).all() and np.isfinite(fitted).all()):
        raise ValueError(
            "the model could not be fitted again inside the region, whose rows may not identify "
            "its parameters; widen the region"
        )
    return replace(fit, params=params, fitted=fitted)


def _expanded(sample: Sample) -> Sample:
    fit = sample.fit
    if fit.frequencies is None:
        return sample
    repeats = np.round(fit.frequencies).astype(np.int64)
    if not np.allclose(repeats, fit.frequencies):
        # Fractions count no observations: they are sampling weights.
        weights = fit.frequencies * (1 if fit.weights is None else fit.weights)
        return replace(sample, fit=replace(fit, weights=weights, frequencies=None))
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


def _merged(sample: Sample) -> Sample:
    fit = sample.fit
    groups = find_copies([c.values for c in fit.covariates], fit.response, fit.resid)
    if groups is None:
        return sample
    rows = np.sort(np.unique(groups, return_index=True)[1])
    target = np.argsort(groups[rows])[groups]
    weights = np.ones(fit.nobs) if fit.weights is None else fit.weights
    totals: Any = np.bincount(target, weights)
    merged = replace(take_rows(fit, rows, totals / weights[rows]), weights=totals)
    note = (
        f"{fit.nobs - len(rows):,} rows are copies of other rows. They count as weights, not as "
        "new evidence."
    )
    region = sample.region
    if region is not None:
        region = np.sqrt(np.bincount(target, region**2 * weights) / totals)
    source = rows if sample.source is None else sample.source[rows]
    return Sample(
        replace(merged, notes=(*fit.notes, note)), region, source, sample.for_user(target)
    )
