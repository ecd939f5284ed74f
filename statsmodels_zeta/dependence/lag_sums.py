"""Sums of lagged cross-products, of rows that are sorted by the times in ``clock``."""

from itertools import pairwise

import numpy as np
from scipy import fft

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled, thread_map
from statsmodels_zeta.core.errors import LimitError

_MOST_PERIODS = 100_000_000
_STRETCH_ROWS = 1 << 15


def window_moments(
    scores: FloatArray, means: FloatArray, clock: IntArray, length: int, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """Sum S and SS' over the windows that end at times ``first`` to ``stop - 1``.

    S holds a window's column sums about ``means``, and then its number of rows.
    """
    size = max(_STRETCH_ROWS, 8 * length)
    ends = np.unique([first, *clock[size::size].clip(first, stop), stop]).tolist()

    def stretch(times: tuple[int, int]) -> tuple[FloatArray, FloatArray]:
        rows = slice(*clock.searchsorted([times[0] - length + 1, times[1]]))
        centred, start = np.subtract(scores[rows], means, order="C"), int(clock[rows.start])
        return _window_moments(centred, clock[rows] - start, length, *(t - start for t in times))

    sums, products = zip(*thread_map(stretch, [*pairwise(ends)]), strict=True)
    return np.sum(sums, axis=0), np.sum(products, axis=0)


@compiled
def _window_moments(
    scores: FloatArray, clock: IntArray, length: int, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """Update S only when a row enters or leaves, so that neither length nor gaps cost time."""
    nobs, width = scores.shape
    window = np.zeros(width + 1)
    sums = np.zeros(width + 1)
    products = np.zeros((width + 1, width + 1))
    entered = left = now = 0
    while now < stop:
        if entered < nobs and clock[entered] == now:
            for a in range(width):
                window[a] += scores[entered, a]
            entered += 1
        if clock[left] + length == now:
            for a in range(width):
                window[a] -= scores[left, a]
            left += 1
        window[width] = entered - left
        change = min(clock[left] + length, clock[entered] if entered < nobs else stop)
        repeats = change - max(now, first)
        if repeats > 0:
            for a in range(width + 1):
                total = repeats * window[a]
                sums[a] += total
                for b in range(a + 1):
                    products[a, b] += total * window[b]
        now = change
    for a in range(width + 1):
        for b in range(a):
            products[b, a] = products[a, b]
    return sums, products


def weighted_lags(scores: FloatArray, clock: IntArray, weights: FloatArray) -> FloatArray:
    """Sum the lagged cross-products under any weights, as a filter applied by FFT."""
    if clock[-1] > _MOST_PERIODS:
        raise LimitError(
            f"this HAC kernel is limited to {_MOST_PERIODS:,} periods, gaps included, and the data "
            f"span {clock[-1]:,}; use kernel='bartlett'"
        )
    size = fft.next_fast_len(int(clock[-1]) + len(weights), real=True)
    gain = 2 * fft.rfft(weights, size).real - weights[0]
    filtered = [
        fft.irfft(fft.rfft(np.bincount(clock, column), size) * gain, size)[clock]
        for column in scores.T
    ]
    products = np.array(filtered) @ scores
    return (products + products.T) / 2
