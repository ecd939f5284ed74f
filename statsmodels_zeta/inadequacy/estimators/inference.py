"""From an estimate to its limits and p-values.

Each law gives one normal score for every hypothesised value of the index. Intervals, bounds and
tests all come from that score, so they cannot disagree.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import cbrt, copysign, log1p, sqrt

from scipy.optimize import brentq
from scipy.special import ndtri

_NEAR_ONE = 1 - 1e-15
_GRID = [(k / 24) ** 3 for k in range(24)]


@dataclass(frozen=True)
class WaldLaw:
    """The published normal approximation. Its error is NaN where the paper gives none."""

    estimate: float
    error: float

    def score(self, index: float) -> float:
        """Return the normal score of the estimate, if ``index`` were the truth."""
        difference = self.estimate - index
        return difference / self.error if self.error else copysign(float("inf"), difference)

    def limit(self, score: float) -> float:
        """Return the index under which the estimate has that score."""
        return self.estimate - score * self.error

    def with_more_rows(self, factor: float) -> "WaldLaw":
        """Return the law of the same estimate from ``factor`` times the rows."""
        return replace(self, error=self.error / sqrt(factor))


@dataclass(frozen=True)
class InvertedLaw:
    """The law of −log(1 − ζ̂²), evaluated at the hypothesised index and so valid at 0 too.

    Attributes
    ----------
    estimate : float
        In [0, 1].
    centre : float
        The unclipped estimate, on that scale.
    upper_centre : float
        The same for upper limits. It is higher where misfit may have been overlooked.
    squares, mixed, cross : float
        The long-run covariance of the means of d² − v² and d·v, for standardised misfit d and
        noise v.
    spiky, seen : float
        The part of ``squares`` that is due to misfit at a few rows, and the index up to which that
        shape is borne out. A larger misfit would lie at more rows.
    scatter, freedom : float
        The variance and the χ² degrees of freedom of the noise that the smoother absorbed.
    dof, squares_dof : float
        The degrees of freedom of the variance estimates. Those of ``squares`` are few where a few
        rows dominate it.
    """

    estimate: float
    centre: float
    upper_centre: float
    squares: float
    mixed: float
    cross: float
    spiky: float
    seen: float
    scatter: float
    freedom: float
    dof: float
    squares_dof: float

    @property
    def error(self) -> float:
        """The standard error at the estimate."""
        return (1 - self.estimate) * sqrt(self._variance(self.estimate))

    def _from_squares(self, index: float) -> float:
        return index * (index * (self.squares - self.spiky) + min(index, self.seen) * self.spiky)

    def _variance(self, index: float) -> float:
        squares, cross = self._from_squares(index), 4 * index * (1 - index) * self.cross
        correlation = self.mixed / sqrt(self.squares * self.cross) if self.mixed else 0.0
        return max(squares + cross + 2 * correlation * sqrt(squares * cross), 0) + self.scatter

    @cached_property
    def _grid(self) -> list[tuple[float, float]]:
        return [(index, self._pointwise(index)) for index in _GRID]

    def score(self, index: float) -> float:
        """Return the normal score of the estimate, if ``index`` were the truth.

        A value is rejected only as firmly as all those beyond it, so the score falls throughout.
        """
        score = self._pointwise(index)
        if score < 0:
            return max([score, *(other for at, other in self._grid if at > index)])
        return min([score, *(other for at, other in self._grid if at < index)])

    def _pointwise(self, index: float) -> float:
        variance = self._variance(index)
        if variance == 0:
            return copysign(float("inf"), self.estimate - index) if index != self.estimate else 0.0
        value = -log1p(-min(index, _NEAR_ONE))
        # An estimate far below zero is an accident, and no evidence for the model.
        upper_centre = max(self.upper_centre, self.centre, -sqrt(self.scatter))
        distance = max(self.centre - value, 0) + min(upper_centre - value, 0)
        ratio = distance / sqrt(variance)
        third = (
            sqrt(8 / self.freedom) * self.scatter**1.5 + 24 * index * (1 - index) * self.cross**2
        )
        skew = min(third / variance**1.5, 2.0) * (1 if ratio > 0 else 0.5)
        if skew > 1e-6:
            # Wilson and Hilferty's cube root makes a χ² nearly normal.
            ratio = 6 / skew * (cbrt(1 + skew * ratio / 2) - 1) + skew / 6 * min(1, abs(ratio))
        # Wallace's approximation turns Student's t into a normal score, far into the tail.
        dof = 1 / (
            1 / self.dof + min(self._from_squares(index) / variance, 1) ** 2 / self.squares_dof
        )
        return copysign(sqrt(dof * log1p(ratio**2 / dof)) * (8 * dof + 1) / (8 * dof + 3), ratio)

    def limit(self, score: float) -> float:
        """Return the index under which the estimate has that score, cut off at 0 and 1."""
        if self._variance(0.5) == 0:
            return self.estimate
        if self.score(0.0) <= score:
            return 0.0
        if self.score(_NEAR_ONE) >= score:
            return 1.0
        return float(brentq(lambda index: self.score(index) - score, 0.0, _NEAR_ONE, xtol=1e-13))

    def with_more_rows(self, factor: float) -> "InvertedLaw":
        """Return the law of the same estimate from ``factor`` times the rows."""
        centre = -log1p(-min(self.estimate, _NEAR_ONE))
        return InvertedLaw(
            self.estimate,
            centre,
            centre,
            self.squares / factor,
            self.mixed / factor,
            self.cross / factor,
            self.spiky / factor,
            self.seen,
            # The search grows with the rows too.
            self.scatter / factor**1.6,
            self.freedom * factor**0.4,
            self.dof * factor,
            self.squares_dof * factor,
        )


Law = WaldLaw | InvertedLaw

LEVEL = 0.05
_CRITICAL = float(ndtri(1 - LEVEL))
_MOST_GROWTH = 1000


def verdict_of(law: Law, tolerance: float) -> str:
    """Return the verdict of the two one-sided tests at ``tolerance``."""
    score = law.score(tolerance)
    if score < -_CRITICAL:
        return "adequate"
    return "inadequate" if score > _CRITICAL else "inconclusive"


def rows_factor(law: Law, tolerance: float) -> float | None:
    """Return how many times the rows would settle an inconclusive verdict; None if none would."""
    factor = 1.0
    while verdict_of(law, tolerance) == "inconclusive" and factor < _MOST_GROWTH:
        factor *= 1.1
        if verdict_of(law.with_more_rows(factor), tolerance) != "inconclusive":
            return factor
    return None
