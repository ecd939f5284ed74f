"""Split the residuals into a smooth part and the rest, and weigh the noise in the smooth part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.projection import Projection
from statsmodels_zeta.variance.correlation import Operator, Pattern, fit_correlation
from statsmodels_zeta.variance.dependence import Dependence, random_signs

# Traces are exact while the directions fit in this many numbers; past it, probes mix them.
_PROBE_ENTRIES = 600_000
_FEWEST_PROBES = 4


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
        wanted = max(_FEWEST_PROBES, _PROBE_ENTRIES // self.sample.fit.nobs)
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

    def correlation(self, pattern: Pattern | None) -> Operator | None:
        """Fit the errors' working correlation."""
        if pattern is None:
            return None
        directions = np.vstack([self.sample.scaled(self.sample.basis), self.probes])
        is_exact = len(self.probes) == self.searched
        return fit_correlation(pattern, self.rest, directions, is_exact, self.sample.count)

    def absorbed(self, correlation: Operator) -> FloatArray:
        """Return the variance of each searched direction's effect, for errors of variance 1."""
        return self.by_direction(self.probes + correlation(self.probes))[0]

    def by_direction(self, images: FloatArray) -> tuple[FloatArray, float]:
        """Return the diagonal and the squared norm of Q'ΓQ, from Γ times the probes."""
        design, terms = self.projection.design, self.projection.terms
        products = self.projection.orthonormal(design.project(terms, self.sample.scaled(images)))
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
    unevenness : float
        The error variance where leverage is high, over its mean. Near 1, ``share`` is unbiased.
    total : float
        The errors' sum of squares.
    variances : ndarray
        Each row's error variance, very roughly.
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
    unevenness: float
    total: float
    variances: FloatArray
    levels: FloatArray
    scatter: float
    freedom: float
    correlation: Operator | None


def weigh_noise(split: Split, dependence: Dependence | None, correlation: Operator | None) -> Noise:
    """Measure the noise that a split absorbed, under a working correlation.

    A sandwich estimate under ``dependence``, if given, can raise it.
    """
    sample, probes, count = split.sample, split.probes, split.sample.count
    images = probes if correlation is None else probes + correlation(probes)
    model_free = model_freedom(sample, correlation)
    leverage = _paired(probes, images)
    rest_squares = split.rest**2
    if dependence is not None and correlation is not None and split.searched:
        excess = _excess(
            split, dependence, rest_squares @ leverage, np.sum(1 - model_free + leverage)
        )
        images *= excess
        leverage *= excess
    free = model_free - leverage
    squares = sample.scaled(sample.least_squares_resid) ** 2
    total = restored_sum(rest_squares, free, count)
    share = total / restored_sum(squares, model_free, count)
    squares /= np.maximum(model_free, 1e-6)
    guarded_share = rest_squares.sum() / max(free @ squares, 0.05 * squares.sum())
    # How much noisier than average the rows with high leverage are.
    unevenness = (leverage @ rest_squares) / max(leverage @ free, 1e-9) * count / (total or 1)
    # An isolated row's rest says little of its variance, so its whole residual fills in.
    variances = squares
    variances *= min(share, 1) * np.clip(1 - free, 0, 1)
    variances += rest_squares
    if split.searched == 0:
        return Noise(1.0, 1.0, 1.0, total, variances, np.empty(0), 0.0, 1.0, correlation)
    own_rows = variances**2 @ (_paired(probes, probes) * _paired(images, images))
    levels, squared_norm = split.by_direction(images * variances)
    levels = np.maximum(levels, 0.2 * abs(levels.mean()))
    left = max(free @ variances, 0.05 * variances.sum())
    spread = max(
        squared_norm - own_rows, 0.25 * left / variances.sum() * levels.sum() ** 2 / len(levels)
    )
    freedom = float(np.clip(levels.sum() ** 2 / squared_norm, 1, len(levels)))
    return Noise(
        share,
        guarded_share,
        unevenness,
        total,
        variances,
        levels,
        2 * spread / left**2,
        freedom,
        correlation,
    )


def model_freedom(sample: Sample, correlation: Operator | None) -> FloatArray:
    """Return the share of each row's error variance that the model's own fit leaves."""
    model = sample.scaled(sample.basis)
    return 1 - _paired(model, model if correlation is None else model + correlation(model))


def _paired(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("bi,bi->i", left, right)


def restored_sum(squares: FloatArray, free: FloatArray, count: int) -> float:
    """Estimate a sum of squares from residuals, each of which keeps the share ``free`` of it."""
    outside = len(free) - count
    return float(squares.sum()) * count / max(float(free.sum()) - outside, 0.05 * count)


def _excess(split: Split, dependence: Dependence, working: float, absorbed: float) -> float:
    """Return the factor by which a sandwich estimate finds more noise than the working model."""
    sandwich = sum(dependence.long_run(probe * split.rest)[0, 0] for probe in split.probes)
    return float(
        np.clip(sandwich / max(working, 1e-300), 1, 0.7 * split.sample.count / absorbed).clip(min=1)
    )
