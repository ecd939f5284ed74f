"""Gaussian-weighted moments of a sample about given points, exact or from a fine grid."""

from math import prod

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled, row_blocks
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.smoothing.binning import Bins
from statsmodels_zeta.smoothing.kernels import KERNELS

# The powers of the two coordinates in the six moments that the likelihood needs.
FIRST, SECOND = np.array([0, 1, 0, 2, 1, 0]), np.array([0, 0, 1, 0, 1, 2])

_REACH = KERNELS["gaussian"].reach
_NORMAL_MOMENTS = np.array([1.0, 0.0, 1.0, 0.0, 3.0])
_STENCIL = 6  # quintic interpolation: at 8 nodes a bandwidth, moments keep six digits
_NODES_PER_BANDWIDTH = 8
_MOST_NODES = 4_000_000
_FEW_PAIRS = 1_000_000
_MOST_PAIRS = 20_000_000_000
_POINT_BLOCK, _ROW_BLOCK = 256, 1024


def kernel_moments(
    sample: FloatArray,
    points: FloatArray,
    bandwidth: FloatArray,
    powers: int = 3,
    weights: FloatArray | None = None,
) -> FloatArray:
    """Return Σ exp(−|z|²/2) z₁^p z₂^q, where z = (row − point)/bandwidth, for p + q < ``powers``.

    The result is indexed by point, p and q. A sample of one column is given a second that is
    standard normal and has no kernel, so that one solver serves both dimensions.
    """
    weights = np.ones(len(sample)) if weights is None else weights
    axes, pairs = as_floats(sample.T), len(sample) * len(points)
    if pairs > _FEW_PAIRS:
        steps = np.array([min(h, x.std() or h) for x, h in zip(axes, bandwidth, strict=True)])
        reach = _REACH * bandwidth
        low, high = points.min(axis=0) - reach, points.max(axis=0) + reach
        is_near = ((axes >= low[:, None]) & (axes <= high[:, None])).all(axis=0)
        if not is_near.any():
            return np.zeros((len(points), powers, powers))
        axes, weights = axes.compress(is_near, axis=1), weights[is_near]
        bins, nodes = Bins.on_occupied_nodes(axes, steps / _NODES_PER_BANDWIDTH, _STENCIL)
        if prod(bins.shape) <= min(_MOST_NODES, 100 * len(sample)):
            return _weighted_sums(nodes, bins.spread(weights[None])[0], points, bandwidth, powers)
    if pairs > _MOST_PAIRS:
        raise LimitError(
            f"at so narrow a bandwidth, rows times points is limited to {_MOST_PAIRS:,}, received "
            f"{pairs:,}; widen the bandwidth or give fewer points"
        )
    order, table = np.argsort(axes[0]), np.zeros((len(points), powers, powers))
    for block in row_blocks(len(order), _ROW_BLOCK):
        rows = order[block]
        table += _weighted_sums([x[rows] for x in axes], weights[rows], points, bandwidth, powers)
    return table


def _weighted_sums(
    axes: list[FloatArray],
    weights: FloatArray,
    points: FloatArray,
    bandwidth: FloatArray,
    powers: int,
) -> FloatArray:
    """Sum over rows (a vector of weights) or a grid (a matrix), sorted along the first axis."""
    table, order = np.zeros((len(points), powers, powers)), np.argsort(points[:, 0], kind="stable")
    reach = _REACH * bandwidth[0] * np.array([-1, 1])
    for block in row_blocks(len(points), _POINT_BLOCK):
        at = order[block]
        near = slice(*axes[0].searchsorted(points[at[[0, -1]], 0] + reach))
        if near.start == near.stop:
            continue
        xs, x_at = np.unique(points[at, 0], return_inverse=True)
        left = kernel_powers(axes[0][near], xs, bandwidth[0], powers)
        if len(axes) == 1:
            table[at] = (left @ weights[near])[x_at, :, None] * _NORMAL_MOMENTS[:powers]
            continue
        if weights.ndim == 1:
            left, across = left * weights[near], axes[1][near]
        else:
            left = left.reshape(len(xs) * powers, -1) @ weights[near]
            left, across = left.reshape(len(xs), powers, -1), axes[1]
        ys, y_at = np.unique(points[at, 1], return_inverse=True)
        right = kernel_powers(across, ys, bandwidth[1], powers)
        table[at] = _paired_products(left, right, as_ints(x_at), as_ints(y_at))
    return table


@compiled
def kernel_powers(
    values: FloatArray, centres: FloatArray, bandwidth: float, powers: int
) -> FloatArray:
    """Return exp(−z²/2) z^p by centre, power and value."""
    out = np.zeros((len(centres), powers, len(values)))
    for c in range(len(centres)):
        for i in range(len(values)):
            z = (values[i] - centres[c]) / bandwidth
            if abs(z) < _REACH:
                term = np.exp(-0.5 * z * z)
                for p in range(powers):
                    out[c, p, i] = term
                    term *= z
    return out


@compiled
def _paired_products(
    left: FloatArray, right: FloatArray, left_at: IntArray, right_at: IntArray
) -> FloatArray:
    powers = left.shape[1]
    table = np.zeros((len(left_at), powers, powers))
    for k in range(len(left_at)):
        a, b = left[left_at[k]], right[right_at[k]]
        for p in range(powers):
            for q in range(powers - p):
                total = 0.0
                for i in range(a.shape[1]):
                    total += a[p, i] * b[q, i]
                table[k, p, q] = total
    return table
