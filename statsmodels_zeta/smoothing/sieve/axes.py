"""Map a covariate to [−1, 1], so that polynomials in the result resolve it evenly.

Where the covariate is dense, the map stretches it, as a variable bandwidth would. The map is
analytic, since any kink in it would be a kink in every function that it is asked to fit.
"""

from dataclasses import dataclass, field

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.compute import compiled, row_blocks, thread_map

# Resolution follows this power of the density: 1 would be ranks, and blind to the tails.
_DENSITY_POWER = 0.7
# Between plain polynomials (0), which spend their detail on the ends, and cosines (1).
_END_EASING = 0.8
_NO_STEPS = np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Axis:
    """The scale on which one covariate is smoothed.

    Attributes
    ----------
    low, high : float
        The range of the values.
    distinct : int
        How many different values there are.
    levels : ndarray or None
        The values, if they are few enough for each to be told apart.
    steps : ndarray
        Centre, width and height of the sigmoids whose sum spreads the values out.
    slope : float
        The weight of the plain linear scale beside the sigmoids.
    span : float
        The range that the covariate would have if it were everywhere as dense as at its centre.
    """

    low: float
    high: float
    distinct: int
    span: float
    levels: FloatArray | None = None
    steps: FloatArray = field(default_factory=lambda: _NO_STEPS)
    slope: float = 1.0

    @property
    def is_plain(self) -> bool:
        """Whether the values are spread evenly enough as they are."""
        return self.levels is None and len(self.steps) == 0

    @property
    def highest_order(self) -> int:
        """The order past which polynomials can add nothing."""
        return self.distinct - 1 if self.levels is not None else 2 * self.distinct

    def linear(self, values: FloatArray) -> FloatArray:
        """Return the values scaled to [−1, 1], and cut off there."""
        scaled = values - self.low
        scaled *= 2 / (self.high - self.low)
        scaled -= 1
        return np.clip(scaled, -1, 1, out=scaled)

    def position(self, values: FloatArray) -> FloatArray:
        """Return the values spread evenly over [−1, 1]."""
        if self.levels is not None:
            ranks = np.searchsorted(self.levels, values).clip(max=self.distinct - 1)
            return (2 * ranks + 1) / self.distinct - 1
        scaled = self.linear(values)
        if not self.is_plain:
            blocks = row_blocks(len(scaled), 1 << 16)
            thread_map(lambda rows: _spread(scaled[rows], self.steps, self.slope), blocks)
        return scaled

    def argument(self, position: FloatArray) -> FloatArray:
        """Turn positions, in place, into the argument of the Chebyshev polynomials."""
        if self.levels is not None:
            # Cosines are orthogonal on the levels, so they stay distinct up to the last order.
            return np.sin(np.pi / 2 * position, out=position)
        _ease_ends(position, _END_EASING * np.pi / 2)
        return position


def factor_axis(codes: FloatArray) -> Axis:
    """Return the axis of a factor's codes, whose polynomials are a full set of contrasts."""
    levels = np.flatnonzero(np.bincount(codes.astype(np.int64))).astype(np.float64)
    return Axis(levels[0], levels[-1], len(levels), levels[-1] - levels[0], levels)


def numeric_axis(values: FloatArray, most_levels: int = 0) -> Axis:
    """Return the axis that suits ``values``; up to ``most_levels`` tied values are kept apart."""
    ordered = np.sort(values)
    rises = ordered[1:] != ordered[:-1]
    distinct = int(np.count_nonzero(rises)) + 1
    low, high = float(ordered[0]), float(ordered[-1])
    if distinct <= max(3, min(most_levels, len(values) // 3)):
        return Axis(low, high, distinct, high - low, np.append(low, ordered[1:][rises]))
    plain = Axis(low, high, distinct, high - low)
    steps, slope = _density_steps(ordered, plain)
    if slope == 1:
        return plain
    quartiles = ordered[[len(values) // 4, -1 - len(values) // 4]]
    moved = plain.linear(quartiles)
    _spread(moved, steps, slope)
    span = 2 * np.ptp(quartiles) / np.ptp(moved) if np.ptp(moved) > 0 else high - low
    return Axis(low, high, distinct, float(span), None, steps, slope)


def _density_steps(ordered: FloatArray, plain: Axis) -> tuple[FloatArray, float]:
    count = len(ordered)
    pieces = int(np.clip(2 * round(1.1 * count**0.25), 4, 16))
    lower = ((count - 1) * np.sin(np.linspace(0, np.pi / 4, pieces // 2 + 1)) ** 2).astype(int)
    knots = np.unique(ordered[np.append(lower, count - 1 - lower[:-1])])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    mass = np.diff(ranks) / (ranks[-1] - ranks[0])
    knots = plain.linear(knots)
    width = np.maximum(np.diff(knots), 1e-15)
    log_density = np.log(mass / width)
    unevenness = mass @ (log_density - mass @ log_density) ** 2
    # Unevenness that is slight, or due to chance, is better left alone.
    slope = (0.02 + 2.5 * pieces / count) / max(unevenness, 1e-300)
    if slope >= 1:
        return _NO_STEPS, 1.0
    # A far outlier must not claim the resolution that the rest needs.
    height = mass**_DENSITY_POWER * np.minimum(width, 30 * np.median(width)) ** (1 - _DENSITY_POWER)
    steps = np.column_stack([knots[:-1] + width / 2, 0.8 * width, height])
    return as_floats(steps), float(slope) ** 2


@compiled
def _spread(scaled: FloatArray, steps: FloatArray, slope: float) -> None:
    total = np.zeros(len(scaled))
    bottom = top = 0.0
    for k in range(len(steps)):
        centre, squared, height = steps[k, 0], steps[k, 1] ** 2, steps[k, 2]
        bottom -= height * (1 + centre) / np.sqrt(squared + (1 + centre) ** 2)
        top += height * (1 - centre) / np.sqrt(squared + (1 - centre) ** 2)
        for i in range(len(scaled)):
            offset = scaled[i] - centre
            total[i] += height * offset / np.sqrt(squared + offset * offset)
    for i in range(len(scaled)):
        spread = 2 * (total[i] - bottom) / (top - bottom) - 1
        scaled[i] = slope * scaled[i] + (1 - slope) * spread


@compiled
def _ease_ends(position: FloatArray, angle: float) -> None:
    # Three terms of the sine's series serve as well as the sine, and vectorise.
    third, fifth = -(angle**2) / 6, angle**4 / 120
    for i in range(len(position)):
        square = position[i] * position[i]
        position[i] *= (1 + square * (third + square * fifth)) / (1 + third + fifth)
