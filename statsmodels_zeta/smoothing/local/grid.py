"""Local sums by linear binning and separable convolution, for up to three covariates.

Only the kernel weights are interpolated. The monomials are those of the rows themselves, so each
result is still a weighted least-squares fit: it reproduces polynomials, and sees ties as ties.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, sqrt

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.kernels import Kernel
from statsmodels_zeta.smoothing.local.solve import recentre
from statsmodels_zeta.smoothing.local.terms import Request, Sums, monomials


def nodes_per_width(kernel: Kernel, resolution: float) -> int:
    """Return the grid steps in one bandwidth that match ``resolution`` steps of Epanechnikov's."""
    # The Gaussian has no corner, which is where interpolation errs most.
    return ceil(resolution * (1 / 3 if kernel.is_gaussian else sqrt(0.2) / kernel.sd) - 1e-9)


def grid_shape(extent: FloatArray, steps: int) -> IntArray:
    """Return the nodes along each axis of a box whose ``extent`` is given in bandwidths."""
    return as_ints(np.minimum(extent * steps, 1e6)) + 2


def grid_sums(
    points: FloatArray, request: Request, low: FloatArray, high: FloatArray, resolution: float
) -> Callable[[FloatArray], Sums]:
    """Return a function that takes the sums at targets in the box from ``low`` to ``high``."""
    window, counts, units = request.window, request.counts, request.units
    steps = nodes_per_width(window.kernel, resolution)
    shape = grid_shape((high - low) / window.widths, steps)
    strides = as_ints(np.cumprod([1, *shape[:0:-1]])[::-1])
    layout = (low, steps / window.widths, strides)
    middle = (low + high) / 2
    terms = monomials(window.dimension, max(request.orders))
    grid = np.zeros((shape.prod(), counts.sum()))
    _spread(points, request.values, counts, middle, units, terms.parents, terms.axes, *layout, grid)
    for size, stride in zip(shape, strides, strict=True):
        lines = grid.reshape(-1, size, stride * counts.sum())
        grid = (_weights(window.kernel, steps, size) @ lines).reshape(grid.shape)
    lever = float(np.max((high - low) / units)) / 2

    def at(targets: FloatArray) -> Sums:
        moments = np.empty((grid.shape[1], targets.shape[1]))
        _gather(targets, *layout, grid, moments)
        offsets = (targets - middle[:, None]) / units[:, None]
        for order, stop, count in zip(request.orders, counts.cumsum(), counts, strict=True):
            recentre(moments[stop - count : stop], offsets, order)
        return Sums(moments, np.full(targets.shape[1], lever))

    return at


def _weights(kernel: Kernel, steps: int, size: int) -> FloatArray:
    taps, lags = _taps(kernel, steps), np.arange(size)
    return taps[np.minimum(lags, len(taps) - 1)][np.abs(lags[:, None] - lags)]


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


@compiled
def _corners(
    points: FloatArray,
    j: int,
    low: FloatArray,
    scales: FloatArray,
    strides: IntArray,
    nodes: IntArray,
    shares: FloatArray,
) -> None:
    nodes[0], shares[0] = 0, 1.0
    for axis in range(len(low)):
        position = (points[axis, j] - low[axis]) * scales[axis]
        # Rounding must not carry a point on the far edge past the last cell.
        cell = int(position * (1 - 1e-12))
        share, done = position - cell, 1 << axis
        for corner in range(done):
            nodes[corner] += cell * strides[axis]
            nodes[done + corner] = nodes[corner] + strides[axis]
            shares[done + corner] = shares[corner] * share
            shares[corner] *= 1 - share


@compiled
def _spread(
    points: FloatArray,
    values: FloatArray,
    counts: IntArray,
    middle: FloatArray,
    units: FloatArray,
    parents: IntArray,
    axes: IntArray,
    low: FloatArray,
    scales: FloatArray,
    strides: IntArray,
    grid: FloatArray,
) -> None:
    nodes, shares = np.empty(1 << len(low), np.int64), np.empty(1 << len(low))
    z, entries = np.empty(len(low)), np.empty(grid.shape[1])
    for j in range(points.shape[1]):
        for axis in range(len(low)):
            z[axis] = (points[axis, j] - middle[axis]) / units[axis]
        first = 0
        for channel in range(len(values)):
            entries[first] = values[channel, j]
            for k in range(1, counts[channel]):
                entries[first + k] = entries[first + parents[k]] * z[axes[k]]
            first += counts[channel]
        _corners(points, j, low, scales, strides, nodes, shares)
        for corner in range(len(nodes)):
            node, share = np.uint64(nodes[corner]), shares[corner]
            for k in range(len(entries)):
                grid[node, k] += share * entries[k]


@compiled
def _gather(
    targets: FloatArray,
    low: FloatArray,
    scales: FloatArray,
    strides: IntArray,
    grid: FloatArray,
    moments: FloatArray,
) -> None:
    nodes, shares = np.empty(1 << len(low), np.int64), np.empty(1 << len(low))
    for t in range(targets.shape[1]):
        _corners(targets, t, low, scales, strides, nodes, shares)
        for k in range(len(moments)):
            total = 0.0
            for corner in range(len(nodes)):
                total += shares[corner] * grid[np.uint64(nodes[corner]), k]
            moments[k, t] = total
