"""Split the residuals into a smooth part and the rest, and weigh the noise in the smooth part."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.dependence.base import Dependence, random_signs
from statsmodels_zeta.dependence.correlation import Operator, Pattern, correlated, fit_correlation
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.projection import Projection
from statsmodels_zeta.smoothing.sieve.series_sums import LANES

# Traces are exact while the directions fit in this many numbers; past it, probes mix them.
_PROBE_ENTRIES = 600_000
_SANDWICH_ENTRIES = 20_000


class Working(NamedTuple):
    """A working correlation, or None, and its product with the model's basis and the probes."""

    correlation: Operator | None
    model: FloatArray
    probes: FloatArray


@dataclass(frozen=True, eq=False)
class Split:
    """The residuals, split by one projection. Vectors are scaled by the weights, unless said."""

    sample: Sample
    projection: Projection

    @property
    def model_rank(self) -> int:
        """The number of leading directions that belong to the model."""
        return len(self.sample.basis)

    @property
    def searched(self) -> int:
        """The number of directions beyond the model's."""
        return len(self.projection.terms) - self.model_rank

    @cached_property
    def mixing(self) -> FloatArray:
        """Give each searched direction to one probe, with a sign. The rows are the probes."""
        # With the smooth itself, the probes fill whole lanes.
        wanted = max(1, _PROBE_ENTRIES // self.sample.fit.nobs // LANES) * LANES - 1
        count, directions = min(self.searched, wanted), np.arange(self.searched)
        mixing = np.zeros((count, len(self.projection.terms)))
        signs = random_signs(np.random.default_rng(0), 1, self.searched)[0]
        mixing[directions % max(count, 1), self.model_rank + directions] = signs
        return mixing

    @cached_property
    def _functions(self) -> FloatArray:
        return self.projection.functions(np.vstack([self.projection.effects, self.mixing]))

    @property
    def smooth(self) -> FloatArray:
        """The fitted misfit, unscaled."""
        return self._functions[0]

    @cached_property
    def probes(self) -> FloatArray:
        """Vectors whose outer products add up, in expectation, to the searched projection."""
        probes = self._functions[1:]
        if self.sample.root is not None:
            probes *= self.sample.root
        return probes

    @cached_property
    def rest(self) -> FloatArray:
        """What the projection leaves."""
        return self.sample.scaled(self.sample.least_squares_resid - self.smooth)

    def release(self) -> None:
        """Free the vectors, before those of a finer split are made."""
        for name in ("_functions", "_fitted", "probes", "rest"):
            self.__dict__.pop(name, None)

    def under(self, correlation: Operator | None) -> Working:
        """Apply a given working correlation."""
        vectors = self.sample.scaled(self.sample.basis), self.probes
        return Working(correlation, *(correlated(correlation, each) for each in vectors))

    def working(self, pattern: Pattern | None) -> Working:
        """Fit the errors' working correlation, and apply it."""
        if pattern is None:
            return self.under(None)
        if pattern not in self._fitted:
            self._fitted[pattern] = self._fit(pattern)
        return self._fitted[pattern]

    @cached_property
    def _fitted(self) -> dict[Pattern, Working]:
        return {}

    def _fit(self, pattern: Pattern) -> Working:
        directions = np.vstack([self.sample.scaled(self.sample.basis), self.probes])
        is_exact, rank = len(self.probes) == self.searched, self.model_rank
        found, images = fit_correlation(pattern, self.rest, directions, is_exact, self.sample.count)
        return Working(found, images[:rank], images[rank:])

    def absorbed(self, correlation: Operator) -> FloatArray:
        """Return the share of the noise that each searched direction takes."""
        levels = self.by_direction(correlated(correlation, self.probes))[0]
        return levels.clip(min=0) / self.sample.count

    def by_direction(
        self, images: FloatArray, variances: FloatArray | None = None
    ) -> tuple[FloatArray, float]:
        """Return the diagonal and the squared norm of Q'ΓQ, from the correlated probes."""
        design, terms = self.projection.design, self.projection.terms
        scale = self.sample.root if variances is None else self.sample.scaled(variances)
        products = self.projection.orthonormal(design.project(terms, images, scale))
        diagonal = np.sum(products * self.mixing.T, axis=1)
        return diagonal[self.model_rank :], float(np.sum(products[self.model_rank :] ** 2))


@dataclass(frozen=True, eq=False)
class Noise:
    """How much of the residual variation is noise, and how sure that is.

    Attributes
    ----------
    share : float
        The estimate of 1 − ζ², corrected for degrees of freedom.
    guarded_share : float
        The same, from products of different rows only. It is unbiased for a right model whatever
        the variances, but overlooks misfit at isolated rows.
    deleted_share : float
        The same as ``share``, with each residual as it would be had the model not been fitted to
        its row. A model bends towards far rows, and so hides the misfit there.
    unevenness : float
        The error variance where leverage is high, over its mean. Near 1, ``share`` is unbiased.
    total : float
        The errors' sum of squares.
    levels : ndarray
        The noise in each searched direction's squared effect.
    scatter : float
        The variance that this noise adds to the logarithm of ``share``.
    freedom : float
        The degrees of freedom of the χ² law that it follows.
    correlation : callable or None
        The working correlation.
    """

    share: float
    guarded_share: float
    deleted_share: float
    unevenness: float
    total: float
    levels: FloatArray
    scatter: float
    freedom: float
    correlation: Operator | None


def weigh_noise(split: Split, dependence: Dependence | None, working: Working) -> Noise:
    """Measure the noise that a split absorbed, under a working correlation.

    A sandwich estimate under ``dependence``, if given, can raise it.
    """
    sample, probes, count = split.sample, split.probes, split.sample.count
    correlation, images, rest = working.correlation, working.probes, split.rest
    model_free = _paired(sample.scaled(sample.basis), working.model)
    np.subtract(1, model_free, out=model_free)
    if correlation is not None and dependence is not None and split.searched:
        excess = _excess(split, dependence, images, len(rest) - model_free.sum())
        images = images * excess if excess > 1 else images
    leverage, resid = _paired(probes, images), sample.scaled(sample.least_squares_resid)
    total = restored_sum(float(rest @ rest), model_free.sum() - leverage.sum(), sample)
    share = total / restored_sum(float(resid @ resid), model_free.sum(), sample)
    variances = np.empty(len(rest))
    sums = _row_variances(resid, rest, model_free, leverage, min(share, 1.0), variances)
    if split.searched == 0:
        return Noise(1.0, 1.0, 1.0, 1.0, total, np.empty(0), 0.0, 1.0, correlation)
    whole, guarded, deleted, rough, left, isolated, isolation = sums
    levels, squared_norm = split.by_direction(images, variances)
    # A row's product with itself is no part of the statistic.
    own_rows = np.einsum("i,i,i,i", variances, variances, leverage, leverage)
    if correlation is not None:
        # Its variance's own error spreads to its neighbours too. But a run of large errors looks
        # the same, so that may cancel only part of the norm.
        sizes = _paired(probes, probes), _paired(images, images)
        wider = np.einsum("i,i,i,i", variances, variances, *sizes)
        own_rows = max(own_rows, min(wider, 0.6 * squared_norm))
    levels = np.maximum(levels, 0.2 * abs(levels.mean()))
    # These floors matter only where the search has nearly exhausted the rows.
    left = max(left, 0.05 * rough)
    spread = max(squared_norm - own_rows, 0.25 * left / rough * levels.sum() ** 2 / len(levels))
    mean_free = max(1 - split.model_rank / count, 0.5)
    return Noise(
        share=share,
        guarded_share=float(rest @ rest) / max(guarded, 0.05 * whole),
        deleted_share=share if correlation else total / (deleted * mean_free),
        unevenness=isolated / max(isolation, 1e-9) * count / (total or 1),
        total=total,
        levels=levels,
        scatter=float(2 * spread / left**2),
        freedom=float(np.clip(levels.sum() ** 2 / squared_norm, 1, len(levels))),
        correlation=correlation,
    )


@compiled
def _row_variances(
    resid: FloatArray,
    rest: FloatArray,
    model_free: FloatArray,
    leverage: FloatArray,
    share: float,
    variances: FloatArray,
) -> tuple[float, ...]:
    """Write each row's rough error variance, and return the sums over rows that go with it."""
    whole = guarded = deleted = rough = left = isolated = isolation = 0.0
    for i in range(len(rest)):
        free = model_free[i] - leverage[i]
        square = resid[i] ** 2 / max(model_free[i], 0.05)
        # An isolated row's rest says little of its variance, so its whole residual fills in.
        variance = rest[i] ** 2 + share * square * min(max(1 - free, 0.0), 1.0)
        variances[i] = variance
        whole += square
        guarded += free * square
        deleted += square / max(model_free[i], 0.5)
        rough += variance
        left += free * variance
        isolated += leverage[i] * rest[i] ** 2
        isolation += leverage[i] * free
    return whole, guarded, deleted, rough, left, isolated, isolation


def _paired(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("bi,bi->i", left, right)


def restored_sum(squares: float, freedom: float, sample: Sample) -> float:
    """Estimate the errors' sum of squares from that of residuals with so much ``freedom``."""
    outside = sample.fit.nobs - sample.count
    return float(squares * sample.count / max(freedom - outside, 0.05 * sample.count))


def _excess(split: Split, dependence: Dependence, images: FloatArray, spent: float) -> float:
    """Return the factor by which a sandwich estimate finds more noise than the working model."""
    probes, rest = split.probes, split.rest
    affordable = 0.7 * (split.sample.count - spent) / max(float(np.vdot(probes, images)), 1e-300)
    # A sum of probes is a probe too, and with many rows a few of them are precise enough.
    count = min(len(probes), max(1, _SANDWICH_ENTRIES // len(rest)))
    sandwich = working = 0.0
    for first in range(count):
        scores = probes[first::count].sum(axis=0) * rest
        sandwich += dependence.long_run(scores)[0, 0]
        working += float(np.einsum("i,bi,i->", scores, images[first::count], rest))
    return float(max(1.0, min(sandwich / max(working, 1e-300), affordable)))
