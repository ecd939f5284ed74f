"""Local sums by linear binning and separable convolution, for up to three covariates.

Only the kernel weights are interpolated. The monomials are those of the rows themselves, so each
result is still a weighted least-squares fit: it reproduces polynomials, and sees ties as ties.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil, sqrt

import numpy as np
from scipy.linalg import toeplitz

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import row_blocks, thread_map
from statsmodels_zeta.smoothing.binning import Bins
from statsmodels_zeta.smoothing.kernels import Kernel
from statsmodels_zeta.smoothing.local.solve import recentre
from statsmodels_zeta.smoothing.local.terms import Request, Sums, monomials

_ROW_BLOCK, _NODE_BLOCK, _CACHED_ENTRIES = 8192, 32, 2**17


@lru_cache
def nodes_per_width(kernel: Kernel, resolution: float) -> int:
    """Return the grid steps in one bandwidth that match ``resolution`` steps of Epanechnikov's."""
    # The Gaussian has no corner, which is where interpolation errs most.
    return ceil(resolution * (1 / 3 if kernel.is_gaussian else sqrt(0.2) / kernel.sd) - 1e-9)


def grid_shape(extent: FloatArray, steps: int) -> tuple[int, ...]:
    """Return the nodes along each axis of a box whose ``extent`` is given in bandwidths."""
    return tuple(int(min(side * steps, 1e6)) + 2 for side in extent.tolist())


def grid_sums(
    points: FloatArray, request: Request, low: FloatArray, high: FloatArray, resolution: float
) -> Callable[[FloatArray], Sums]:
    """Return a function that takes the sums at targets in the box from ``low`` to ``high``."""
    window, counts, units = request.window, request.counts, request.units
    steps = nodes_per_width(window.kernel, resolution)
    shape = grid_shape((high - low) / window.widths, steps)
    place = partial(Bins.on_grid, low=low, step=window.widths / steps, shape=shape)
    middle = (low + high) / 2
    grid = np.zeros((request.width, *shape))
    for rows in row_blocks(points.shape[1], _ROW_BLOCK):
        offsets = (points[:, rows] - middle[:, None]) / units[:, None]
        place(points[:, rows]).spread(_times_monomials(request, rows, offsets), out=grid)
    _convolve(grid, _taps(window.kernel, steps))
    lever = float(np.max((high - low) / units)) / 2

    def at(targets: FloatArray) -> Sums:
        moments = place(targets).gather(grid)
        offsets = (targets - middle[:, None]) / units[:, None]
        for order, stop, count in zip(request.orders, counts.cumsum(), counts, strict=True):
            recentre(moments[stop - count : stop], offsets, order)
        return Sums(moments, np.full(targets.shape[1], lever))

    return at


def _times_monomials(request: Request, rows: slice, offsets: FloatArray) -> FloatArray:
    """Return each value of the request times each of its monomials, for some rows."""
    terms = monomials(len(offsets), max(request.orders))
    entries, first = np.empty((request.width, offsets.shape[1])), 0
    for values, count in zip(request.values, request.counts.tolist(), strict=True):
        entries[first] = values[rows]
        for k in range(1, count):
            np.multiply(
                entries[first + terms.parents[k]], offsets[terms.axes[k]], entries[first + k]
            )
        first += count
    return entries


def _convolve(grid: FloatArray, taps: FloatArray) -> None:
    """Convolve each table in place along every axis, as products with a banded matrix.

    Unlike an FFT, this leaves the sums of an empty window exactly 0.
    """
    longest, reach = max(grid.shape[1:]), len(taps) - 2
    matrix = toeplitz(np.append(taps, np.zeros(longest))[:longest])

    def smooth(part: slice) -> None:
        source, spare = grid[part], np.empty_like(grid[part])
        for size in grid.shape[:0:-1]:
            # Each pass smooths the last axis, and moves it to the front.
            lines = source.reshape(len(source), -1, size).transpose(0, 2, 1)
            smoothed = spare.reshape(lines.shape)
            for block in row_blocks(size, _NODE_BLOCK):
                near = slice(max(block.start - reach, 0), min(block.stop + reach, size))
                np.matmul(matrix[block, near], lines[:, near], out=smoothed[:, block])
            source, spare = spare, source
        if grid.ndim % 2 == 0:
            grid[part] = source

    if grid[0].ndim == 1:
        grid[:] = grid @ matrix
    else:
        thread_map(smooth, row_blocks(len(grid), _CACHED_ENTRIES // grid[0].size + 1))


@lru_cache
def _taps(kernel: Kernel, steps: int) -> FloatArray:
    """Return weights by lag, ending in 0, that act like the kernel once they are interpolated.

    Binning and interpolation add a third of a squared step to the variance, which sets the fit's
    bias, and lower a row's weight on itself, which sets its degrees of freedom. Both are put right
    without negative weights, which could make a window singular.
    """
    lags = np.arange(ceil(steps * kernel.reach) + 2)
    variance = steps**2 * kernel.moment(2) - 1 / 3
    if kernel.is_gaussian or kernel.outer > 1:
        taps = kernel(lags * kernel.sd / sqrt(variance))
        taps[-1] = 0
    else:
        taps, sides = kernel(lags / steps), np.where(lags, 2, 1)
        last, excess = np.flatnonzero(taps)[-1], sides * (lags**2 - variance)
        for _ in range(4):
            taps[last] -= excess @ taps / excess[last]
            taps[0] = (3 * kernel.peak * (sides @ taps) / steps - taps[1]) / 2
    return taps / ((2 * taps[0] + taps[1]) / 3)
