"""Binning, after which the work of a smoother no longer grows with the number of rows.

``Bins`` share each row between the nodes about it. ``Boxes`` merge nearby rows outright, which is
cruder but needs no grid. Arrays of points have a row for each axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled, group_totals
from statsmodels_zeta.core.ties import label_rows

_BATCH = 512


@dataclass(frozen=True, eq=False)
class Bins:
    """Where rows lie among the nodes of some axes.

    Attributes
    ----------
    cells, shares : ndarray
        By axis and row: the node below the row, and how far the row lies towards the next.
    shape : tuple of int
        The number of nodes on each axis.
    order : int
        The nodes that share a row on each axis, by Lagrange's weights. 2 is linear binning; a
        higher, even order needs evenly spaced nodes.

    Examples
    --------
    >>> bins = Bins.among([np.array([0.0, 1.0, 3.0])], [np.array([0.25, 2.0])])
    >>> bins.spread(np.ones((1, 2)))
    array([[0.75, 0.75, 0.5 ]])
    >>> bins.gather(np.array([[0.0, 10.0, 30.0]]))
    array([[ 2.5, 20. ]])
    """

    cells: IntArray
    shares: FloatArray
    shape: tuple[int, ...]
    order: int = 2

    @classmethod
    def among(cls, nodes: Sequence[FloatArray], points: Sequence[FloatArray]) -> "Bins":
        """Place points among increasing nodes. One beyond them gets a share outside [0, 1]."""
        cells = np.empty((len(nodes), len(points[0])), np.int64)
        shares = np.empty(cells.shape)
        for axis, values in enumerate(points):
            _bisect(as_floats(nodes[axis]), as_floats(values), cells[axis], shares[axis])
        return cls(cells, shares, tuple(map(len, nodes)))

    @classmethod
    def on_grid(
        cls, points: FloatArray, low: FloatArray, step: FloatArray, shape: tuple[int, ...]
    ) -> "Bins":
        """Place points on an even grid that covers them."""
        cells, shares = np.empty(points.shape, np.int64), np.empty(points.shape)
        for axis, size in enumerate(shape):
            values = as_floats(points[axis])
            _divide(values, low[axis], 1 / step[axis], size - 2, cells[axis], shares[axis])
        return cls(cells, shares, shape)

    @classmethod
    def on_occupied_nodes(
        cls, points: FloatArray, step: FloatArray, order: int
    ) -> tuple["Bins", list[FloatArray]]:
        """Place points on an even grid without its empty stretches, and return its nodes too."""
        origin = np.median(points[:, :: points.shape[1] // 100 + 1], axis=1)
        positions = (points - origin[:, None]) / step[:, None]
        below = np.floor(positions)
        cells, nodes = np.empty(points.shape, np.int64), []
        for axis, floors in enumerate(below):
            codes = label_rows([floors + 0.0])
            occupied = np.empty(codes.max() + 1)
            occupied[codes] = floors
            kept = np.unique(np.add.outer(occupied, np.arange(order) - (order // 2 - 1)))
            # Far enough out, neighbouring nodes round to one; each stencil must still fit.
            kept = np.pad(kept, order // 2, mode="edge")
            cells[axis] = (kept.searchsorted(occupied).clip(min=order // 2))[codes]
            nodes.append(origin[axis] + step[axis] * kept)
        return cls(cells, positions - below, tuple(map(len, nodes)), order), nodes

    def spread(
        self, values: FloatArray, axes: Sequence[int] = (), out: FloatArray | None = None
    ) -> FloatArray:
        """Sum each row of ``values`` at the nodes of ``axes`` (by default all), onto ``out``."""
        shape, layout = self._layout(axes)
        table = np.zeros((len(values), *shape)) if out is None else out
        _transfer(*layout, as_floats(values), table.reshape(len(values), prod(shape)), True)
        return table

    def gather(
        self, table: FloatArray, axes: Sequence[int] = (), out: FloatArray | None = None
    ) -> FloatArray:
        """Interpolate each of a stack of tables to the rows: the transpose of :meth:`spread`."""
        shape, layout = self._layout(axes)
        values = np.zeros((len(table), self.cells.shape[1])) if out is None else out
        _transfer(*layout, values, as_floats(table).reshape(len(table), prod(shape)), False)
        return values

    def _layout(
        self, axes: Sequence[int]
    ) -> tuple[list[int], tuple[IntArray, FloatArray, IntArray, int]]:
        axes = axes or range(len(self.shape))
        shape = [self.shape[axis] for axis in axes]
        return shape, (self.cells, self.shares, np.array([axes, shape], np.int64), self.order)


@compiled
def _bisect(nodes: FloatArray, values: FloatArray, cells: IntArray, shares: FloatArray) -> None:
    # All rows take each step together, which leaves no branch to mispredict.
    for i in range(len(values)):
        cells[i] = 0
    remaining = len(nodes) - 1
    while remaining > 1:
        half = remaining // 2
        for i in range(len(values)):
            cells[i] += half * (nodes[np.uint64(cells[i] + half)] <= values[i])
        remaining -= half
    for i in range(len(values)):
        below = cells[i]
        shares[i] = (values[i] - nodes[below]) / (nodes[below + 1] - nodes[below])


@compiled
def _divide(
    values: FloatArray, low: float, scale: float, last: int, cells: IntArray, shares: FloatArray
) -> None:
    for i in range(len(values)):
        position = (values[i] - low) * scale
        cells[i] = min(int(position), last)
        shares[i] = position - cells[i]


@compiled
def _transfer(
    cells: IntArray,
    shares: FloatArray,
    layout: IntArray,
    order: int,
    values: FloatArray,
    table: FloatArray,
    to_nodes: bool,
) -> None:
    """Add rows to nodes, or nodes to rows. ``layout`` holds the axes, and then their sizes."""
    count, corners, before = cells.shape[1], order ** layout.shape[1], order // 2 - 1
    first, offsets = np.empty(_BATCH, np.int64), np.empty(corners, np.int64)
    weights, factor = np.empty((corners, _BATCH)), np.empty(_BATCH)
    for start in range(0, count, _BATCH):
        size, done = min(_BATCH, count - start), 1
        offsets[0] = 0
        for i in range(size):
            first[i], weights[0, i] = 0, 1.0
        for k in range(layout.shape[1]):
            axis, length = layout[0, k], layout[1, k]
            cell, share = cells[axis, start:], shares[axis, start:]
            for i in range(size):
                first[i] = first[i] * length + cell[i] - before
            for node in range(order - 1, -1, -1):
                _lagrange(share, node, order, size, factor)
                for corner in range(done):
                    offsets[node * done + corner] = offsets[corner] * length + node
                    old, new = weights[corner], weights[node * done + corner]
                    if node:  # apart, as a loop whose arrays may overlap does not vectorise
                        for i in range(size):
                            new[i] = old[i] * factor[i]
                    else:
                        for i in range(size):
                            old[i] *= factor[i]
            done *= order
        for channel in range(len(values)):
            rows, nodes = values[channel, start:], table[channel]
            # Corners come in pairs, which halves the passes over the rows.
            for corner in range(0, corners, 2):
                left, right = nodes[offsets[corner] :], nodes[offsets[corner + 1] :]
                a, b = weights[corner], weights[corner + 1]
                if to_nodes:
                    for i in range(size):
                        at, value = np.uint64(first[i]), rows[i]
                        left[at] += a[i] * value
                        right[at] += b[i] * value
                else:
                    for i in range(size):
                        at = np.uint64(first[i])
                        rows[i] += a[i] * left[at] + b[i] * right[at]


@compiled
def _lagrange(shares: FloatArray, node: int, order: int, size: int, weights: FloatArray) -> None:
    """Fill in the weight of one of ``order`` nodes, whose middle two lie at 0 and 1."""
    for k in range(order - 1):
        other = k + (k >= node)
        place, scale = other - (order // 2 - 1), 1 / (node - other)
        for i in range(size):
            weights[i] = (weights[i] if k else 1.0) * (shares[i] - place) * scale


class Boxes(NamedTuple):
    """Rows merged with their neighbours.

    Attributes
    ----------
    labels : ndarray
        Each row's box, numbered in order of appearance.
    centres, mass : ndarray
        Each box's centre of mass, and its total weight.
    side : float
        Of a box, in the ``units`` that were given; 0 if only equal rows were merged.
    """

    labels: IntArray
    centres: FloatArray
    mass: FloatArray
    side: float


def merge_in_boxes(points: FloatArray, weights: FloatArray, units: FloatArray, most: int) -> Boxes:
    """Merge points in the finest boxes of which about ``most`` are occupied.

    ``units`` gives a box's proportions along the numeric axes, which come first. The other axes
    are factors, whose levels stay apart.

    Examples
    --------
    >>> points = np.linspace(0, 1, 1000)[None]
    >>> boxes = merge_in_boxes(points, np.ones(1000), np.ones(1), 10)
    >>> len(boxes.mass), float(boxes.mass.sum())
    (9, 1000.0)
    """
    labels, side = _box_labels(points, units, most) if len(units) else (label_rows(points), 0.0)
    mass = group_totals(labels, as_floats(weights)[None], labels.max() + 1)[0]
    centres = np.empty((len(points), len(mass)))
    for axis, (centre, values) in enumerate(zip(centres, points, strict=True)):
        # Measured from a member, so that equal points keep their value exactly.
        centre[labels] = values
        if axis < len(units):
            moments = weights * (values - centre[labels])
            centre += group_totals(labels, moments[None], len(mass))[0] / mass.clip(1e-300)
    return Boxes(labels, centres, mass, side)


def _box_labels(points: FloatArray, units: FloatArray, most: int) -> tuple[IntArray, float]:
    dimension = len(units)
    sample = points[:, :: points.shape[1] // max(4 * most, 8192) + 1]
    is_tied = len(np.unique(sample[0])) <= most and label_rows(sample).max() < most
    if is_tied and (distinct := label_rows(points)).max() < most:
        return distinct, 0.0
    origin = points[:dimension].mean(axis=1, keepdims=True)

    def labels(at: FloatArray, side: float) -> IntArray:
        keys = [
            *np.floor((at[:dimension] - origin) / (side * units[:, None]) + 0.5),
            *at[dimension:],
        ]
        # Sorted points come in long runs, of which only the first rows need be hashed.
        changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        heads = np.flatnonzero(np.append(True, changes))
        return as_ints(
            label_rows(key[heads] for key in keys).repeat(np.diff(heads, append=at.shape[1]))
        )

    side = 4 / most ** (1 / dimension)
    for _ in range(12):
        load = (labels(sample, side).max() + 1) / most
        if 0.6 < load < 1.2:
            break
        side *= min(2, (load / 0.9) ** (1 / dimension))
    # Rare values that the sample missed may occupy many more.
    while (found := labels(points, side)).max() > 3 * most and side < 100:
        side *= 1.5
    return found, side
