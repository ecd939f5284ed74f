"""Exact local sums, pair by pair, for any kernel and any number of covariates and factors."""

from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.local.terms import Request, Sums, Window, monomials

_BATCH = 256


def candidates(
    points: FloatArray, targets: FloatArray, window: Window
) -> tuple[IntArray, IntArray]:
    """Return the range of the sorted points within reach of each target on the first axis."""
    reach = window.widths[0] * window.kernel.reach * (1 + 1e-9) if window.dimension else np.inf
    first, at = points[0], targets[0]
    return first.searchsorted(at - reach, "left"), first.searchsorted(at + reach, "right")


def direct_sums(points: FloatArray, request: Request, targets: FloatArray) -> Sums:
    """Take the sums of ``request`` over ``points``, which are sorted along their first axis."""
    window, counts = request.window, request.counts
    terms = monomials(window.dimension, max(request.orders))
    moments = np.zeros((request.width, targets.shape[1]))
    _add_pairs(
        points,
        request.values,
        counts,
        targets,
        *candidates(points, targets, window),
        window.widths,
        window.ratios,
        window.kernel.inner,
        window.kernel.outer,
        request.units,
        terms.parents,
        terms.axes,
        np.empty((len(terms.axes) + window.dimension + 3, _BATCH)),
        np.empty(_BATCH, dtype=np.uint64),
        moments,
    )
    return Sums(moments, np.zeros(targets.shape[1]))


def weight_matrix(points: FloatArray, window: Window) -> FloatArray:
    """Return the kernel weights between a few points."""
    weights = np.empty((points.shape[1], points.shape[1]))
    kernel = window.kernel
    _weigh_all(points, window.widths, window.ratios, kernel.inner, kernel.outer, weights)
    return weights


@compiled
def _weigh_all(
    points: FloatArray,
    widths: FloatArray,
    ratios: FloatArray,
    inner: int,
    outer: int,
    weights: FloatArray,
) -> None:
    start: Any = np.int64(0)  # a literal would compile a second signature
    for i in range(len(weights)):
        _weigh(points, start, len(weights), points, i, widths, ratios, inner, outer, weights[i])


@compiled
def _weigh(
    points: FloatArray,
    start: int,
    size: int,
    targets: FloatArray,
    target: int,
    widths: FloatArray,
    ratios: FloatArray,
    inner: int,
    outer: int,
    weight: FloatArray,
) -> None:
    """Fill ``weight`` with a target's kernel weights for ``size`` points from ``start``."""
    for j in range(size):
        weight[j] = 0.0 if inner == 0 else 1.0
    for axis in range(len(widths)):
        x, centre, width = points[axis, start:], targets[axis, target], widths[axis]
        scale = 1 / width
        if inner == 0:
            for j in range(size):
                weight[j] -= 0.5 * ((x[j] - centre) * scale) ** 2
            continue
        for j in range(size):
            weight[j] = weight[j] if abs(x[j] - centre) <= width else 0.0
        for _ in range(outer):
            for j in range(size):
                u = abs(x[j] - centre) * scale
                weight[j] *= 1 - u * (u if inner > 1 else 1.0) * (u if inner > 2 else 1.0)
    if inner == 0:
        for j in range(size):
            weight[j] = np.exp(weight[j]) if weight[j] > -80 else 0.0
    for factor in range(len(ratios)):
        x, level = points[len(widths) + factor, start:], targets[len(widths) + factor, target]
        ratio = ratios[factor]
        for j in range(size):
            weight[j] *= 1.0 if x[j] == level else ratio


@compiled
def _add_pairs(
    points: FloatArray,
    values: FloatArray,
    counts: IntArray,
    targets: FloatArray,
    starts: IntArray,
    stops: IntArray,
    widths: FloatArray,
    ratios: FloatArray,
    inner: int,
    outer: int,
    units: FloatArray,
    parents: IntArray,
    axes: IntArray,
    scratch: FloatArray,
    inside: IntArray,
    moments: FloatArray,
) -> None:
    terms = len(axes)
    weight, value = scratch[-1], scratch[-2]
    for target in range(len(starts)):
        for start in range(starts[target], stops[target], _BATCH):
            size = min(_BATCH, stops[target] - start)
            _weigh(points, start, size, targets, target, widths, ratios, inner, outer, weight)
            kept = 0
            for j in range(size):
                inside[np.uint64(kept)] = j
                kept += weight[j] > 0
            for j in range(kept):
                scratch[0, j] = weight[inside[j]]
            for axis in range(len(widths)):
                x, centre, scale = points[axis, start:], targets[axis, target], 1 / units[axis]
                u = scratch[terms + axis]
                for j in range(kept):
                    u[j] = (x[inside[j]] - centre) * scale
            for k in range(1, terms):
                term, parent, u = scratch[k], scratch[parents[k]], scratch[terms + axes[k]]
                for j in range(kept):
                    term[j] = parent[j] * u[j]
            row = 0
            for channel in range(len(values)):
                source = values[channel, start:]
                for j in range(kept):
                    value[j] = source[inside[j]]
                for k in range(counts[channel]):
                    total = 0.0
                    for j in range(kept):
                        total += scratch[k, j] * value[j]
                    moments[row, target] += total
                    row += 1
