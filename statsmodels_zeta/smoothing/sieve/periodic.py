"""Waves in one covariate that are too fast for the sieve, such as a weekly cycle in dates."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.row_passes import sum_rows
from statsmodels_zeta.smoothing.sieve.axes import Axis

_MOST_BINS, _MOST_WAVES = 1 << 15, 8
_BINS_IN_A_CYCLE = 8
_PADDING = 2


def find_waves(axis: Axis, covariate: FloatArray, values: FloatArray, level: float) -> FloatArray:
    """Return the frequencies, in cycles over the range, at which the periodogram has a clear peak.

    The strongest comes first, and its harmonics last.

    Parameters
    ----------
    axis : Axis
        Half of the number of its values is the highest frequency.
    covariate : ndarray
    values : ndarray
        Residuals times their weights.
    level : float
        The chance that noise alone, white or not, gives a peak.

    Examples
    --------
    >>> x, noise = np.linspace(-1, 1, 900), np.random.default_rng(0).normal(size=900)
    >>> find_waves(Axis(x), x, np.sin(100 * np.pi * x) + noise, 0.01).round().tolist()
    [100.0, 200.0, 300.0, 400.0]
    """
    distinct = len(axis.values)
    bins = min(fft.next_fast_len(_BINS_IN_A_CYCLE * distinct // 2), _MOST_BINS)

    def binned(covariate: FloatArray, values: FloatArray) -> np.ndarray:
        # The offset keeps the points of a lattice away from the bins' edges, and so from rounding.
        places = axis.linear(covariate) * (bins / 2) + (bins / 2 + 0.318)
        return np.bincount(places.astype(np.int64), values, bins + 1)

    sums = sum_rows(binned, covariate, values)
    power = np.abs(fft.rfft(sums, _PADDING * bins)) ** 2
    highest, near = _PADDING * bins // _BINS_IN_A_CYCLE + 1, _PADDING * tuning.NEIGHBOURS
    # A peak must stand above both of its sides, so that a sloping spectrum shows none.
    guard = 2 * _PADDING
    running = np.cumsum(np.pad(power[: highest + near + guard + 1], (near + guard, 0), "reflect"))
    sides = (running[near:] - running[:-near]) / near
    count = min(highest, len(sides) - near - 2 * guard) - 1
    local = np.maximum(sides[1:][:count], sides[near + 2 * guard + 1 :][:count])
    ratio = power[1:][:count] / np.maximum(local, values @ values)
    # The ratio of an exponential variable to the mean of NEIGHBOURS others has this quantile.
    critical = tuning.NEIGHBOURS * ((max(count, 1) / level) ** (1 / tuning.NEIGHBOURS) - 1)
    peaks = np.flatnonzero(ratio > critical) + 1
    peaks = peaks[(power[peaks] > power[peaks - 1]) & (power[peaks] >= power[peaks + 1])]
    peaks = peaks[np.argsort(-power[peaks])[:_MOST_WAVES]]
    before, top, after = (np.sqrt(power[peaks + step]) for step in (-1, 0, 1))
    cycles = (peaks + (after - before) / (2 * (2 * top - before - after))) / _PADDING
    # A cycle is seldom a pure sine, and its harmonics may be too weak to show alone.
    multiples = np.arange(2, min(_MOST_WAVES, distinct // (2 * tuning.NEIGHBOURS)) + 1)
    harmonics = np.outer(cycles[:1], multiples).ravel()
    is_new = np.all(np.abs(harmonics[:, None] - cycles) > 1, axis=1)
    return np.append(cycles, harmonics[is_new & (harmonics < distinct / 2 + 1)])


def waves_at(position: FloatArray, frequencies: FloatArray) -> Iterator[FloatArray]:
    """Yield the cosine and the sine of each frequency, at positions from −1 to 1."""
    for cycles in frequencies:
        # One tangent of the half angle gives both, several times as fast as they come alone.
        tangent = np.tan(np.pi / 2 * cycles * position)
        scale = 2 / (1 + tangent * tangent)
        yield scale - 1
        yield scale * tangent
