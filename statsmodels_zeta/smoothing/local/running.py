"""Exact local sums in linear time, for one covariate and a polynomial kernel."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.local.solve import recentre
from statsmodels_zeta.smoothing.local.terms import Request, Sums

_WHOLE, _LEFT, _RIGHT = 0, -1, 1
_BATCH = 512


def running_sums(points: FloatArray, request: Request, targets: FloatArray) -> Sums:
    """Take the sums of ``request``. Both ``points`` and ``targets`` are sorted.

    The kernel is a polynomial on each side of its centre, so its sums are combinations of plain
    power sums over the window, which change little from one target to the next.
    """
    kernel, width = request.window.kernel, request.window.widths[0]
    coefficients, count = kernel.coefficients, targets.shape[1]
    lengths = request.counts + (len(coefficients) - 1)
    moments = np.zeros((request.width, count))
    powers, offsets, lever = np.empty((lengths.sum(), count)), np.empty((1, count)), np.zeros(count)
    for side in (_LEFT, _RIGHT) if kernel.inner % 2 else (_WHOLE,):
        signed = coefficients * (side or 1) ** np.arange(len(coefficients))
        _slide(
            points[0], request.values, lengths, targets[0], width, side, powers, offsets[0], lever
        )
        row = first = 0
        for order, length in zip(request.orders, lengths.tolist(), strict=True):
            recentre(powers[first : first + length], offsets, length - 1)
            _combine(powers[first : first + length], signed, moments[row : row + order + 1])
            row, first = row + order + 1, first + length
    return Sums(moments, lever)


@compiled
def _slide(
    x: FloatArray,
    values: FloatArray,
    lengths: IntArray,
    targets: FloatArray,
    width: float,
    side: int,
    powers: FloatArray,
    offsets: FloatArray,
    lever: FloatArray,
) -> None:
    """Sum powers about an anchor, which moves before the sums can lose their digits."""
    totals, scratch = np.zeros(len(powers)), np.empty((2, _BATCH))
    scale = 1 / width
    low = high = most = 0
    anchor, widest = np.inf, 0.0
    for t in range(len(targets)):
        centre = targets[t]
        start, stop = low, high
        while start < len(x) and (
            x[start] < centre if side == _RIGHT else centre - x[start] > width
        ):
            start += 1
        stop = max(start, stop)
        while stop < len(x) and (x[stop] < centre if side == _LEFT else x[stop] - centre <= width):
            stop += 1
        span = max(centre - x[start], x[stop - 1] - centre) if stop > start else 0.0
        widest, most = max(widest, span), max(most, stop - start)
        if abs(centre - anchor) > 0.3 * span or span < 0.5 * widest or stop - start < most // 16:
            anchor, widest, most = centre + 0.25 * span, span, stop - start
            low, high = start, stop
            _sum_afresh(x, values, lengths, start, stop, anchor, scale, scratch, totals)
        entering = stop - high
        for move in range(entering + start - low):
            j = np.uint64(high + move if move < entering else low + move - entering)
            z, sign, row = (x[j] - anchor) * scale, 1.0 if move < entering else -1.0, 0
            for channel in range(len(lengths)):
                term = sign * values[channel, j]
                for _ in range(lengths[channel]):
                    totals[np.uint64(row)] += term
                    term *= z
                    row += 1
        low, high = start, stop
        for k in range(len(totals)):
            powers[k, t] = totals[k]
        offsets[t] = (centre - anchor) * scale
        lever[t] = max(lever[t], widest * scale)


@compiled
def _sum_afresh(
    x: FloatArray,
    values: FloatArray,
    lengths: IntArray,
    start: int,
    stop: int,
    anchor: float,
    scale: float,
    scratch: FloatArray,
    totals: FloatArray,
) -> None:
    """Sum a whole window, in loops over rows that vectorise."""
    z, term = scratch[0], scratch[1]
    for row in range(len(totals)):
        totals[row] = 0.0
    for first in range(start, stop, _BATCH):
        size, row, near = min(_BATCH, stop - first), 0, x[first:]
        for j in range(size):
            z[j] = (near[j] - anchor) * scale
        for channel in range(len(lengths)):
            source = values[channel, first:]
            for j in range(size):
                term[j] = source[j]
            for _ in range(lengths[channel]):
                total = 0.0
                for j in range(size):
                    total += term[j]
                    term[j] *= z[j]
                totals[row] += total
                row += 1


@compiled
def _combine(powers: FloatArray, coefficients: FloatArray, moments: FloatArray) -> None:
    for order in range(len(moments)):
        for k in range(len(coefficients)):
            if coefficients[k] != 0:
                for t in range(moments.shape[1]):
                    moments[order, t] += coefficients[k] * powers[order + k, t]
