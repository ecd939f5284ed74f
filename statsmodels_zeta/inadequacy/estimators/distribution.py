"""From an estimate to its limits and p-values.

Every estimator ends in one normal score for each hypothesised index. Intervals, bounds and tests
are all read from that curve, so they cannot disagree.
"""

from dataclasses import dataclass
from math import isnan, log1p, sqrt

import numpy as np
from scipy.special import ndtri

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray

LEVEL = 0.05
CRITICAL = float(ndtri(1 - LEVEL))
_STEPS = np.sinh(np.linspace(-1, 1, 161) * np.arcsinh(40))
_EVERYWHERE = np.append(0, np.geomspace(1e-4, 35, 80))
_MOST_GROWTH = 1000


@dataclass(frozen=True, eq=False)
class ScoreCurve:
    """The normal score of the estimate, if each of some indices were the truth.

    ``indices`` rise and ``scores`` fall, and both are linear in between. The p-value of
    H0: ζ² ≥ index is Φ(score).
    """

    indices: FloatArray
    scores: FloatArray

    @classmethod
    def wald(cls, estimate: float, error: float) -> "ScoreCurve":
        """Return the normal approximation. Its error is NaN where there is none."""
        scores = np.array([1e6, 40, 0, -40, -1e6])
        return cls(estimate - error * scores, scores)

    def score(self, index: float) -> float:
        """Return the score under that index."""
        if isnan(self.indices[0]):
            return np.nan
        return float(np.interp(index, self.indices, self.scores))

    def limit(self, score: float) -> float:
        """Return the index under which the estimate has that score."""
        return float(np.interp(-score, -self.scores, self.indices))

    def verdict(self, tolerance: float) -> str:
        """Return the verdict of the two one-sided tests at ``tolerance``."""
        score = self.score(tolerance)
        if score < -CRITICAL:
            return "adequate"
        return "inadequate" if score > CRITICAL else "inconclusive"

    def widened(self, other: "ScoreCurve", both_sides: bool = False) -> "ScoreCurve":
        """Reject a larger index, or with ``both_sides`` any, only if ``other`` rejects it too."""
        indices = np.union1d(self.indices, other.indices)
        own, others = (np.interp(indices, c.indices, c.scores) for c in (self, other))
        above = np.minimum(own, np.maximum(others, 0)) if both_sides else own
        return ScoreCurve(indices, np.where(own > 0, above, np.maximum(own, np.minimum(others, 0))))

    def raised(self, allowance: float) -> "ScoreCurve":
        """Add an allowance to −log(1 − ζ²) in the upper limits."""
        higher = 1 - (1 - self.indices) * np.exp(-allowance)
        return self.widened(ScoreCurve(higher, self.scores))

    def rows_factor(self, estimate: float, tolerance: float) -> float | None:
        """Return how many times the rows would settle an inconclusive verdict, if any would."""
        if self.verdict(tolerance) != "inconclusive" or estimate == tolerance:
            return None
        margin = self.limit(CRITICAL if estimate > tolerance else -CRITICAL) - estimate
        # A margin shrinks as n^−0.5, but near zero, where the second order rules, as n^−0.8.
        rate = 0.5 + 0.3 * min(max(1 - estimate / tolerance, 0), 1)
        factor = abs(margin / (tolerance - estimate)) ** (1 / rate)
        return factor if factor < _MOST_GROWTH else None


NO_EVIDENCE = ScoreCurve(np.array([0.0, 1.0]), np.zeros(2))


@dataclass(frozen=True)
class SamplingDistribution:
    """That of T = −log(1 − ζ̂²), under any hypothesised index z, and so valid at 0 too.

    Attributes
    ----------
    index : float
        The unclipped estimate.
    allowance : float
        What upper limits add to T, for misfit that was not seen.
    found, even : tuple of float
        The variances of the means of d² − v² and of d·v, for standardised misfit d and noise v:
        for misfit of the shape that was found, and for misfit spread evenly over the rows.
    correlation : float
        Between those two means.
    variance, freedom : float
        The second-order variance, and the degrees of freedom of its χ² law.
    dof : float
        Those of the estimated variances.
    """

    index: float
    allowance: float
    found: tuple[float, float]
    even: tuple[float, float]
    correlation: float
    variance: float
    freedom: float
    dof: float

    def _variances(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the variance of T, and its part that is linear in the errors."""
        # The further z lies above the estimate, the less is known of the misfit's shape.
        seen = np.minimum(max(self.index, 0) / np.maximum(z, 1e-100), 1) ** tuning.SHAPE_DECAY
        squares, cross = (
            seen * found + (1 - seen) * min(found, even)
            for found, even in zip(self.found, self.even, strict=True)
        )
        squares, cross = z * z * squares, 4 * z * (1 - z) * cross
        first = squares + cross + 2 * self.correlation * np.sqrt(squares * cross)
        return np.maximum(first, 0) + self.variance + 1e-300, cross

    @property
    def error(self) -> float:
        """The standard error of the estimate."""
        estimate = max(self.index, 0)
        return (1 - estimate) * sqrt(self._variances(np.array([estimate]))[0][0])

    def curve(self) -> ScoreCurve:
        """Invert the test on a grid that is finest around the limits."""
        centre = -log1p(-min(self.index, 1 - 1e-15))
        # An estimate far below zero is an accident, and no evidence for the model.
        upper = max(centre + self.allowance, -tuning.NEGLIGIBLE * sqrt(self.variance))
        step = self.error / max(1 - max(self.index, 0), 1e-15) * _STEPS
        grid = np.concatenate([max(centre, 0) + step, max(upper, 0) + step, _EVERYWHERE])
        z = np.unique(-np.expm1(-grid.clip(0, _EVERYWHERE[-1])))
        value, (variance, cross) = -np.log1p(-z), self._variances(z)
        ratio = (np.maximum(centre - value, 0) + np.minimum(upper - value, 0)) / np.sqrt(variance)
        # The skewness of a noncentral χ², which Wilson and Hilferty's cube root removes.
        third = sqrt(8 * self.variance / self.freedom) * (self.variance + 1.5 * cross)
        third *= np.where(ratio > 0, 1, tuning.SHORT_TAIL)
        skew = np.clip(third / variance / np.sqrt(variance), 1e-6, 2)
        rooted = np.cbrt(1 + skew * ratio / 2) - 1
        ratio = 6 / skew * rooted + skew / 6 * np.minimum(abs(ratio), 1)
        # Wallace's (1959) approximation turns Student's t into a normal score.
        dof = self.dof
        scores = np.sqrt(dof * np.log1p(ratio**2 / dof)) * (8 * dof + 1) / (8 * dof + 3)
        scores = np.copysign(scores, ratio)
        # An index is rejected only as firmly as all those beyond it.
        above, below = np.minimum.accumulate(scores), np.maximum.accumulate(scores[::-1])[::-1]
        return ScoreCurve(np.append(z[:-1], 1.0), np.where(scores > 0, above, below))
