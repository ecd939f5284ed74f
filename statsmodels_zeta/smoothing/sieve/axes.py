"""Map a covariate to [−1, 1], so that polynomials in the result resolve it evenly.

The map is analytic, since a kink in it would be a kink in every function that it is asked to fit.
"""

from dataclasses import dataclass
from math import log, pi

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.core.row_passes import for_rows
from statsmodels_zeta.core.ties import without_repeats


@dataclass(frozen=True, eq=False)
class Axis:
    """The scale on which one covariate is smoothed.

    Attributes
    ----------
    values : ndarray
        The distinct values, in order.
    steps : ndarray or None
        Centre, width and height of the sigmoids that add up to a smooth distribution function.
        A factor has none.
    """

    values: FloatArray
    steps: FloatArray | None = None

    @property
    def is_factor(self) -> bool:
        """Whether the values are unordered levels."""
        return self.steps is None

    @property
    def highest_order(self) -> int:
        """The order past which polynomials add nothing."""
        return len(self.values) - 1

    @property
    def dimension(self) -> float:
        """The share of a dimension that it spans: 1, or less if it has few values."""
        return min(1.0, log(len(self.values)) / log(tuning.QUANTILE_PIECES))

    @property
    def span(self) -> float:
        """The range that it would have if it were everywhere resolved as at its centre."""
        if self.steps is None:
            return 0.0
        centre, width, _ = self.steps[np.cumsum(self.steps[:, 2]).searchsorted(0.5)]
        ends = self.values[0] + (centre + np.array([1 - width / 2, 1 + width / 2])) * self._half
        return float(2 * np.ptp(ends) / np.ptp(np.arcsin(self.argument(ends)) * 2 / pi))

    @property
    def _half(self) -> float:
        return float(self.values[-1] - self.values[0]) / 2

    def linear(self, values: FloatArray) -> FloatArray:
        """Return the values scaled to [−1, 1], and cut off there."""
        scaled = values - self.values[0]
        scaled /= self._half
        scaled -= 1
        return np.clip(scaled, -1, 1, out=scaled)

    def argument(self, values: FloatArray, out: FloatArray | None = None) -> FloatArray:
        """Return the argument of the Chebyshev polynomials."""
        steps, count, angle = self.steps, len(self.values), tuning.END_EASING * pi / 2
        out = np.empty(len(values)) if out is None else out
        if steps is None:
            # At these nodes the polynomials are orthogonal contrasts, so no level is favoured.
            nodes = -np.cos(pi * (np.arange(count) + 0.5) / count)
            return nodes.take(np.searchsorted(self.values, values), out=out, mode="clip")

        def spread(part: FloatArray, total: FloatArray) -> None:
            total[:] = 0
            _spread(self.linear(part), total, steps, tuning.RANK_SHARE, angle)

        for_rows(spread, values, out)
        return out


def factor_axis(codes: FloatArray) -> Axis:
    """Return the axis of a factor's codes."""
    return Axis(np.flatnonzero(np.bincount(codes.astype(np.int64))).astype(np.float64))


def numeric_axis(ordered: FloatArray) -> Axis:
    """Return the axis of sorted numbers, with a sigmoid between each pair of their quantiles."""
    plain = Axis(without_repeats(ordered))
    # Counting from both ends makes the axis of −x the mirror image of that of x.
    pieces = tuning.QUANTILE_PIECES
    lower = np.arange(pieces // 2 + 1) * (len(ordered) - 1) // pieces
    upper = len(ordered) - 1 - lower
    middle = (ordered[lower[-1]] + ordered[upper[-1]]) / 2
    knots = np.unique([*ordered[lower[:-1]], middle, *ordered[upper[:-1]]])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    knots = plain.linear(knots)
    width = np.maximum(np.diff(knots), 1e-15)
    steps = np.column_stack([knots[:-1] + width / 2, width, np.diff(ranks) / np.ptp(ranks)])
    return Axis(plain.values, as_floats(steps))


@compiled
def _spread(
    scaled: FloatArray, total: FloatArray, steps: FloatArray, rank_share: float, angle: float
) -> None:
    bottom = top = 0.0
    for k in range(len(steps)):
        centre, squared, height = steps[k, 0], steps[k, 1] * steps[k, 1], steps[k, 2]
        bottom -= height * (1 + centre) / np.sqrt(squared + (1 + centre) * (1 + centre))
        top += height * (1 - centre) / np.sqrt(squared + (1 - centre) * (1 - centre))
        for i in range(len(scaled)):
            offset = scaled[i] - centre
            total[i] += height * offset / np.sqrt(squared + offset * offset)
    # Three terms of the sine's series serve as well as the sine, and vectorise.
    third, fifth = -angle * angle / 6, angle * angle * angle * angle / 120
    for i in range(len(scaled)):
        rank = 2 * (total[i] - bottom) / (top - bottom) - 1
        u = rank_share * rank + (1 - rank_share) * scaled[i]
        total[i] = u * (1 + u * u * (third + u * u * fifth)) / (1 + third + fifth)
