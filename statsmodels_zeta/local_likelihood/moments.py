"""Gaussian-weighted moments of a sample about given points, exact or from a fine grid."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled, row_blocks
from statsmodels_zeta.core.errors import LimitError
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
    if sample.shape[1] == 1:
        sample, points = (np.column_stack([a, np.zeros(len(a))]) for a in (sample, points))
        table = kernel_moments(sample, points, np.append(bandwidth, 1.0), powers, weights)
        return table[:, :, :1] * _NORMAL_MOMENTS[:powers]
    weights = np.ones(len(sample)) if weights is None else as_floats(weights)
    columns = [as_floats(column) for column in sample.T]
    pairs = len(sample) * len(points)
    if pairs > _FEW_PAIRS:
        nodes = [_nodes(*axis) for axis in zip(columns, points.T, bandwidth, strict=True)]
        (_, _, across), (_, _, down) = nodes
        if across * down <= min(_MOST_NODES, 100 * len(sample)):
            counts = _spread(columns[0], columns[1], weights, *nodes[0], *nodes[1])
            axes = [start + step * np.arange(count) for start, step, count in nodes]
            return _weighted_sums(axes, counts, points, bandwidth, powers)
    if pairs > _MOST_PAIRS:
        raise LimitError(
            f"at so narrow a bandwidth, rows times points is limited to {_MOST_PAIRS:,}, received "
            f"{pairs:,}; widen the bandwidth or give fewer points"
        )
    table = np.zeros((len(points), powers, powers))
    for rows in row_blocks(len(sample), _ROW_BLOCK):
        axes = [column[rows] for column in columns]
        table += _weighted_sums(axes, weights[rows], points, bandwidth, powers)
    return table


def _nodes(values: FloatArray, centres: FloatArray, bandwidth: float) -> tuple[float, float, int]:
    """Return the start, step and size of a grid over the values that any centre can see."""
    low = max(values.min(), centres.min() - _REACH * bandwidth)
    high = max(low, min(values.max(), centres.max() + _REACH * bandwidth))
    step = float(min(bandwidth, values.std() or bandwidth) / _NODES_PER_BANDWIDTH)
    return float(low - step * _STENCIL / 2), step, int((high - low) / step) + _STENCIL + 2


def _weighted_sums(
    axes: list[FloatArray],
    weights: FloatArray,
    points: FloatArray,
    bandwidth: FloatArray,
    powers: int,
) -> FloatArray:
    """Sum over rows (a vector of weights) or over a grid (a matrix), one axis at a time."""
    table = np.empty((len(points), powers, powers))
    for block in row_blocks(len(points), _POINT_BLOCK):
        (xs, x_at), (ys, y_at) = (np.unique(c, return_inverse=True) for c in points[block].T)
        left = kernel_powers(axes[0], xs, bandwidth[0], powers)
        if weights.ndim == 1:
            left *= weights
        else:
            left = (left.reshape(-1, len(weights)) @ weights).reshape(len(xs), powers, -1)
        right = kernel_powers(axes[1], ys, bandwidth[1], powers)
        table[block] = _paired_products(left, right, as_ints(x_at), as_ints(y_at))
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


@compiled
def _stencil(position: float, shares: FloatArray) -> int:
    """Fill in the Lagrange weights of the six nodes about ``position``; return the first node."""
    cell = int(position)
    t = position - cell
    low, middle, high = (t + 2) * (t + 1), t * (t - 1), (t - 2) * (t - 3)
    shares[0] = (t + 1) * middle * high * (-1 / 120)
    shares[1] = (t + 2) * middle * high * (1 / 24)
    shares[2] = low * (t - 1) * high * (-1 / 12)
    shares[3] = low * t * high * (1 / 12)
    shares[4] = low * middle * (t - 3) * (-1 / 24)
    shares[5] = low * middle * (t - 2) * (1 / 120)
    return cell - 2


@compiled
def _spread(
    x: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    x_start: float,
    x_step: float,
    x_count: int,
    y_start: float,
    y_step: float,
    y_count: int,
) -> FloatArray:
    counts = np.zeros((x_count, y_count))
    across, down = np.empty(_STENCIL), np.empty(_STENCIL)
    for i in range(len(x)):
        u, v = (x[i] - x_start) / x_step, (y[i] - y_start) / y_step
        if 2 <= u < x_count - 3 and 2 <= v < y_count - 3:
            row, column = _stencil(u, across), _stencil(v, down)
            for a in range(_STENCIL):
                share = weights[i] * across[a]
                for b in range(_STENCIL):
                    counts[row + a, column + b] += share * down[b]
    return counts
