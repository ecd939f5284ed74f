"""One term of an additive model: its nodes, and the kernel weights between them."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.kernels import Kernel

_KNOTS = 24
# Windows narrow as a power of the density. A fifth is best where curvature is even, whereas over a
# long tail curves tend to flatten, as a logarithm does. 1 would be ranks, and blind to the tails.
_LEAST_POWER, _MOST_POWER = 0.2, 0.8
_LONG_TAIL = 5.5  # in standard deviations from the quartiles; normal samples stay within it
_MANY_VALUES, _THIN_TAIL = 20_000, 3.5  # narrow windows leave no nodes to spare for a tail
_GAP, _NEIGHBOURS = 5.0, 10  # a gap is so many times the span of so many steps; chance is 1e-8
_REPLICATED = 5.0  # rows at a node
_STEPS_PER_BANDWIDTH, _FEWEST_STEPS = 6, 60
_DEPENDENT = 1e-14  # the share of a power's square below which it adds nothing in a window


@dataclass(frozen=True, eq=False)
class AdditiveTerm:
    """The values at which a component is held. It is linear in between.

    Attributes
    ----------
    nodes : ndarray
        Increasing values that occur in the data: a factor's codes, a linear term's two ends, or
        a spread of a smooth term's values.
    scale : ndarray or None
        Where each node lies on the scale of the kernel. None if the term is not smoothed.
    is_exact : bool
        Whether every value is a node.
    is_adaptive : bool
        Whether the scale shrinks where rows are sparse, which widens the windows there.
    """

    nodes: FloatArray
    scale: FloatArray | None = None
    is_exact: bool = True
    is_adaptive: bool = False


def smooth_term(
    distinct: FloatArray, scale: FloatArray, count: int, is_adaptive: bool
) -> AdditiveTerm:
    """Pick at most ``count`` of the sorted values, evenly on ``scale``, with both ends of gaps."""
    if len(distinct) <= count:
        return AdditiveTerm(distinct, scale, True, is_adaptive)
    targets = np.linspace(scale[0], scale[-1], count)
    above = scale.searchsorted(targets).clip(1, len(scale) - 1)
    is_gap = scale[above] - scale[above - 1] > targets[1] - targets[0]
    nearest = above - (targets - scale[above - 1] < scale[above] - targets)
    chosen = np.unique(np.concatenate([nearest, above[is_gap], above[is_gap] - 1]))
    return AdditiveTerm(distinct[chosen], scale[chosen], False, is_adaptive)


def adaptive_scale(distinct: FloatArray) -> FloatArray:
    """Return a scale in the variable's units at its median density, shorter where it is sparse."""
    distinct = _with_short_gaps(distinct)
    at = np.unique(np.linspace(0, len(distinct) - 1, _KNOTS + 1).round().astype(np.int64))
    # The outer knots halve the rows that remain, so that they follow a tail.
    tail = at[1] >> np.arange(1, max(1, int(at[1]).bit_length() - 2))
    at = np.unique(np.concatenate([at, tail, at[-1] - tail]))
    widths, rows = np.diff(distinct[at]), np.diff(at)
    density = rows / widths
    order = np.argsort(density)
    typical = density[order][np.cumsum(rows[order]).searchsorted(at[-1] / 2)]
    power = np.clip(0.16 * np.log(_tail_length(distinct) / 1.3), _LEAST_POWER, _MOST_POWER)
    lengths = widths * (density / typical) ** power
    return np.interp(distinct, distinct[at], np.concatenate([[0.0], np.cumsum(lengths)]))


def is_uneven(distinct: FloatArray) -> bool:
    """Whether a long tail or wide gaps mean that no one bandwidth suits the whole range."""
    empty = np.sum(distinct[(gaps := _gaps(distinct)) + 1] - distinct[gaps])
    longest = _LONG_TAIL if len(distinct) < _MANY_VALUES else _THIN_TAIL
    return empty > (distinct[-1] - distinct[0]) / 2 or _tail_length(distinct) > longest


def _gaps(distinct: FloatArray) -> IntArray:
    """Return the values after which comes a step far longer than its neighbours on both sides."""
    steps, last = np.diff(distinct), len(distinct) - 1
    at = np.flatnonzero((steps > (distinct[-1] - distinct[0]) / 1000) & (last > _KNOTS))
    before = distinct[at] - distinct[np.maximum(at - _NEIGHBOURS, 0)]
    after = distinct[np.minimum(at + 1 + _NEIGHBOURS, last)] - distinct[at + 1]
    return at[steps[at] > _GAP * np.maximum(before, after)]


def _with_short_gaps(distinct: FloatArray) -> FloatArray:
    """Shorten gaps to a quarter of the mean clump, which still keeps narrow windows apart."""
    steps, gaps = np.diff(distinct), _gaps(distinct)
    steps[gaps] = np.minimum(steps[gaps], np.delete(steps, gaps).sum() / (4 * (len(gaps) + 1)))
    return np.append(0.0, np.cumsum(steps))


def _tail_length(distinct: FloatArray) -> float:
    """Return the longer tail, in robust standard deviations."""
    last = len(distinct) - 1
    low, middle, high = distinct[[last // 4, last // 2, last - last // 4]]
    spread = min(middle - low, high - middle) / 0.6745
    return float(max(middle - distinct[0], distinct[-1] - middle) / spread)


def half_width(kernel: Kernel) -> float:
    """Return the half-width of the Epanechnikov window that smooths as this kernel does."""
    return float(np.sqrt(5) * kernel.sd)


@dataclass(frozen=True, eq=False)
class TermSmoother:
    """A local polynomial with weights that integrate to one for every row, even near an end."""

    nodes: FloatArray
    counts: FloatArray
    degree: int
    kernel: Kernel
    position: FloatArray  # in bandwidths
    grid: FloatArray
    grid_weights: FloatArray
    total_weights: FloatArray

    def projection(self) -> FloatArray:
        """Return the map from sums at the nodes to the local fits, averaged over the kernel."""
        centres = np.interp(self.grid, self.position, self.nodes)
        basis = _local_fits(self.grid_weights, self.counts, self.nodes, centres, self.degree)[0]
        flat = basis.reshape(-1, len(self.nodes))
        return flat.T @ flat

    def estimates(self) -> tuple[FloatArray, FloatArray]:
        """Return the maps from sums at the nodes to the value and to the slope at each."""
        weights = self.kernel(np.subtract.outer(self.position, self.position)) / self.total_weights
        _, value, slope = _local_fits(weights, self.counts, self.nodes, self.nodes, self.degree)
        return value, slope if self.degree else np.gradient(value, self.nodes, axis=0)


def make_smoother(
    term: AdditiveTerm, counts: FloatArray, bandwidth: float, degree: int, kernel: Kernel
) -> TermSmoother:
    """Return the term's smoother. Gaps are shortened until each window can carry the fit."""
    assert term.scale is not None
    replicated = np.minimum(counts[1:], counts[:-1]) >= _REPLICATED
    sparse = 0.9 * min(kernel.support, 2.0) / max(degree, 1)
    longest = np.where(replicated, 0.9999 * min(kernel.support, 4.0), sparse)
    position = np.cumsum(np.append(0.0, np.minimum(np.diff(term.scale) / bandwidth, longest)))
    steps = ceil(_STEPS_PER_BANDWIDTH * position[-1] / half_width(kernel))
    grid = np.linspace(0, position[-1], max(steps, _FEWEST_STEPS) + 1)
    weights = kernel(np.subtract.outer(grid, position))
    weights[[0, -1]] /= 2
    totals = weights.sum(axis=0)
    weights /= totals
    nodes = as_floats(term.nodes - term.nodes[len(counts) // 2])
    return TermSmoother(nodes, as_floats(counts), degree, kernel, position, grid, weights, totals)


@compiled
def _local_fits(
    weights: FloatArray, counts: FloatArray, nodes: FloatArray, centres: FloatArray, degree: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each window's weighted orthonormal polynomials, and its value and slope weights.

    Gram-Schmidt keeps the digits beside a far outlier, and drops the powers that a window has too
    few values for.
    """
    windows, size = weights.shape
    basis = np.zeros((windows, degree + 1, size))
    value, slope = np.zeros((windows, size)), np.zeros((windows, size))
    powers = np.empty((degree + 1, size + 2))  # the value and the slope at the centre come last
    for g in range(windows):
        first, stop = 0, size
        while first < stop and weights[g, first] == 0:
            first += 1
        while first < stop and weights[g, stop - 1] == 0:
            stop -= 1
        width = stop - first
        kernel, rows, x = weights[g, first:stop], counts[first:stop], nodes[first:stop]
        for k in range(degree + 1):
            power = powers[k]
            for i in range(width):
                power[i] = powers[k - 1, i] * (x[i] - centres[g]) if k else 1.0
            power[width], power[width + 1] = 1.0 * (k == 0), powers[k - 1, width] if k else 0.0
            before = _inner(power, power, kernel, rows)
            for sweep in range(2 * k):
                earlier = powers[sweep % k]
                share = _inner(power, earlier, kernel, rows)
                for i in range(width + 2):
                    power[i] -= share * earlier[i]
            square = _inner(power, power, kernel, rows)
            if not square > _DEPENDENT * before:
                break
            for i in range(width + 2):
                power[i] *= 1 / np.sqrt(square)
            for i in range(width):
                weighted = kernel[i] * power[i]
                basis[g, k, first + i] = weighted
                value[g, first + i] += weighted * power[width]
                slope[g, first + i] += weighted * power[width + 1]
    return basis, value, slope


@compiled
def _inner(a: FloatArray, b: FloatArray, kernel: FloatArray, rows: FloatArray) -> float:
    total = 0.0
    for i in range(len(kernel)):
        total += a[i] * b[i] * kernel[i] * rows[i]
    return total
