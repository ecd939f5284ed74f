"""Rows shared between neighbouring nodes, so that later work does not grow with their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import compiled


@dataclass(frozen=True, eq=False)
class Bins:
    """The sparse matrix B that interpolates every term's nodes to the rows.

    Attributes
    ----------
    cells, shares : ndarray
        By term and row: the node below the row, and the share of the node above.
    starts : ndarray
        Where each term's nodes begin in the list of all nodes, and then their number.
    """

    cells: IntArray
    shares: FloatArray
    starts: IntArray

    @property
    def nobs(self) -> int:
        """The number of rows."""
        return self.cells.shape[1]

    @property
    def size(self) -> int:
        """The number of nodes."""
        return int(self.starts[-1])

    @cached_property
    def blocks(self) -> list[slice]:
        """Each term's nodes."""
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def gram(self, weights: FloatArray | None = None) -> FloatArray:
        """Return B' diag(weights) B."""
        weights = np.ones(self.nobs) if weights is None else as_floats(weights)
        gram = np.empty((self.size, self.size))
        for j, down in enumerate(self.blocks):
            for k, across in enumerate(self.blocks[: j + 1]):
                table = _cross_table(self.cells, self.shares, self.starts, j, k, weights)
                gram[down, across], gram[across, down] = table, table.T
        return gram

    def sums(self, values: FloatArray) -> FloatArray:
        """Return B' values."""
        return _sums(self.cells, self.shares, as_floats(values), self.size)

    def evaluate(self, heights: FloatArray, term: int | None = None) -> FloatArray:
        """Return B heights, or one term's part of it."""
        chosen = slice(None) if term is None else slice(term, term + 1)
        return _evaluate(self.cells[chosen], self.shares[chosen], as_floats(heights))

    def dense(self, nodes: slice) -> FloatArray:
        """Return some columns of B, as rows."""
        units = np.eye(nodes.stop - nodes.start, self.size, nodes.start)
        terms = self.starts.searchsorted(np.arange(nodes.start, nodes.stop), "right") - 1
        return np.array([self.evaluate(*pair) for pair in zip(units, terms, strict=True)])


def locate(nodes: Sequence[FloatArray], columns: Sequence[FloatArray]) -> Bins:
    """Place each column among its nodes. A value beyond them gets a share outside [0, 1]."""
    starts = np.cumsum([0, *map(len, nodes)])
    cells = np.empty((len(nodes), len(columns[0])), np.int64)
    shares = np.empty(cells.shape)
    for j, column in enumerate(columns):
        _locate(as_floats(nodes[j]), as_floats(column), int(starts[j]), cells[j], shares[j])
    return Bins(cells, shares, starts)


@compiled
def _locate(
    nodes: FloatArray, values: FloatArray, start: int, cells: IntArray, shares: FloatArray
) -> None:
    # All rows take each step of the bisection together, which leaves no branch to mispredict.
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
        cells[i] += start


@compiled
def _cross_table(
    cells: IntArray, shares: FloatArray, starts: IntArray, j: int, k: int, weights: FloatArray
) -> FloatArray:
    table = np.zeros((starts[j + 1] - starts[j], starts[k + 1] - starts[k]))
    down, across, one = starts[j], starts[k], np.uint64(1)
    for i in range(len(weights)):
        a, b = np.uint64(cells[j, i] - down), np.uint64(cells[k, i] - across)
        upper, right = weights[i] * shares[j, i], shares[k, i]
        lower = weights[i] - upper
        table[a, b] += lower * (1 - right)
        table[a, b + one] += lower * right
        table[a + one, b] += upper * (1 - right)
        table[a + one, b + one] += upper * right
    return table


@compiled
def _sums(cells: IntArray, shares: FloatArray, values: FloatArray, size: int) -> FloatArray:
    sums = np.zeros(size)
    for j in range(len(cells)):
        for i in range(len(values)):
            upper = values[i] * shares[j, i]
            sums[np.uint64(cells[j, i])] += values[i] - upper
            sums[np.uint64(cells[j, i] + 1)] += upper
    return sums


@compiled
def _evaluate(cells: IntArray, shares: FloatArray, heights: FloatArray) -> FloatArray:
    values = np.zeros(cells.shape[1])
    for j in range(len(cells)):
        for i in range(len(values)):
            low, high = heights[np.uint64(cells[j, i])], heights[np.uint64(cells[j, i] + 1)]
            values[i] += low + shares[j, i] * (high - low)
    return values
