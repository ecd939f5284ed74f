"""Automatic block lengths (Politis and White 2004; Patton, Politis and White 2009)."""

from math import ceil, log10, sqrt
from typing import NamedTuple

import numpy as np
from scipy import fft

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import row_blocks

MOVING_OVER_STATIONARY = 1.5 ** (1 / 3)
_NORMAL_QUANTILE = 1.959963984540054
_CACHED_ROWS = 8192  # short enough, too, that BLAS uses one thread
_MOST_DIRECT_LAGS = 256


class BlockLengths(NamedTuple):
    """Unrounded lengths: the mean for the stationary bootstrap, and that of moving blocks."""

    stationary: float
    moving: float


def optimal_lengths(series: FloatArray) -> BlockLengths:
    """Return the lengths that best estimate the variance of the mean of ``series``.

    Examples
    --------
    >>> from statsmodels.datasets import nile
    >>> round(optimal_lengths(nile.load().data["volume"].to_numpy()).moving, 2)
    14.12
    """
    nobs = len(series)
    run = max(5, ceil(log10(nobs)))
    if nobs <= run or (spread := np.ptp(series)) == 0:
        return BlockLengths(1.0, 1.0)
    most = ceil(sqrt(nobs)) + run
    centred = (series - series.mean()) / spread
    threshold = _NORMAL_QUANTILE * sqrt(log10(nobs) / nobs)

    # Lags are computed only until a run of them is negligible.
    products = lagged_products(centred, 0, min(most, 16) + 1)
    while True:
        large = np.abs(products[1 : most + 1]) >= threshold * products[0]
        quiet = np.flatnonzero(np.convolve(large, np.ones(run), "valid") == 0)
        if len(quiet) or len(large) == most:
            break
        products = _extended(centred, products, min(most, 2 * len(large)))
    reach = min(most, 2 * (quiet[0] + 1 if len(quiet) else np.flatnonzero(large)[-1] + 1))
    products = _extended(centred, products, reach)

    lags = np.arange(1, reach + 1)
    tapered = np.minimum(1, 2 - 2 * lags / reach) * products[1 : reach + 1]
    spectrum = max(abs(products[0] + 2 * tapered.sum()), 1e-12 * products[0])
    stationary = float(nobs * (2 * lags @ tapered / spectrum) ** 2) ** (1 / 3)
    longest = float(ceil(min(3 * sqrt(nobs), nobs / 3)))
    return BlockLengths(min(stationary, longest), min(stationary * MOVING_OVER_STATIONARY, longest))


def whole_length(*series: FloatArray) -> int:
    """Return the longest moving-block length that any of ``series`` needs, from 1 to n."""
    return max(1, *(round(optimal_lengths(values).moving) for values in series))


def lagged_products(series: FloatArray, first: int, stop: int) -> FloatArray:
    """Return the sum of x[t] x[t + lag] for each lag from ``first`` to ``stop - 1``."""
    if stop > _MOST_DIRECT_LAGS:
        size = fft.next_fast_len(len(series) + stop, real=True)
        return fft.irfft(np.abs(fft.rfft(series, size)) ** 2, size)[first:stop]
    padded = np.concatenate([series, np.zeros(stop)])
    products = np.zeros(stop - first)
    for rows in row_blocks(len(series), _CACHED_ROWS):
        products += np.correlate(padded[rows.start + first : rows.stop + stop - 1], series[rows])
    return products


def _extended(series: FloatArray, products: FloatArray, lag: int) -> FloatArray:
    """Return ``products`` up to ``lag`` at least. One FFT gives every lag that can be needed."""
    if lag < len(products):
        return products
    stop = lag + 1 if lag < _MOST_DIRECT_LAGS else 2 * ceil(sqrt(len(series)))
    return np.concatenate([products, lagged_products(series, len(products), stop)])
