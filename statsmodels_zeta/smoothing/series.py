"""Sums over rows of products of Chebyshev polynomials, one block of rows at a time.

A term is a tuple of (coordinate, order) pairs, and stands for the product of those polynomials.
The matrix of terms by rows is never held whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled, row_blocks, thread_map

Term = tuple[tuple[int, int], ...]

_BLOCK_ENTRIES = 60_000  # a block of terms stays in the processor's cache
_TASK_ENTRIES = 1_000_000  # below this, a thread costs more than it saves
_MOST_TASKS = 16


@dataclass(frozen=True, eq=False)
class SeriesDesign:
    """The coordinates on which terms are evaluated.

    Attributes
    ----------
    coordinates : ndarray
        One row for each coordinate, and one column for each point.
    weights : ndarray or None
        The weight of each point.
    cells : ndarray or None
        The point of each row of data, where several rows share one.
    """

    coordinates: FloatArray
    weights: FloatArray | None = None
    cells: IntArray | None = None

    @property
    def point_count(self) -> int:
        """The number of points, which sets the cost of each sum."""
        return self.coordinates.shape[1]

    def gram(self, terms: Sequence[Term], known: int = 0) -> FloatArray:
        """Return the weighted inner products of ``terms[known:]`` with all of ``terms``."""

        def products(block: FloatArray, points: slice) -> FloatArray:
            if self.weights is not None:
                block *= np.sqrt(self.weights[points])
            new = block[known:]
            return np.hstack([new @ block[:known].T, new @ new.T]) if known else new @ new.T

        return self._sum(terms, products, least_rows=512)

    def evaluate(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        """Return the functions with one row of ``coefficients`` each, on every row of data."""
        values = np.empty((len(coefficients), self.point_count))

        def store(block: FloatArray, points: slice) -> int:
            np.matmul(coefficients, block, out=values[:, points])
            return 0

        self._sum(terms, store)
        return values if self.cells is None else values.take(self.cells, axis=1)

    def project(self, terms: Sequence[Term], vectors: FloatArray) -> FloatArray:
        """Return the plain inner product of each term with each row of ``vectors``."""
        pooled = self._pooled(vectors)
        return self._sum(terms, lambda block, points: block @ pooled[:, points].T)

    def scores(self, terms: Sequence[Term], vector: FloatArray) -> FloatArray:
        """Return the sum, and the sum of squares, of each term times ``vector``."""
        plain, squared = self._pooled([vector, vector**2])
        return self._sum(
            terms, lambda block, points: _moments(block, plain[points], squared[points])
        )

    def _pooled(self, vectors: Any) -> Any:
        if self.cells is None:
            return vectors
        return np.array([np.bincount(self.cells, v, self.point_count) for v in vectors])

    def _sum(
        self, terms: Sequence[Term], work: Callable[[FloatArray, slice], Any], least_rows: int = 128
    ) -> Any:
        orders, starts, factors = _layout(terms, len(self.coordinates))
        height = max(len(terms), starts[-1])
        size = min(max(least_rows, _BLOCK_ENTRIES // height // 8 * 8), self.point_count)
        blocks = row_blocks(self.point_count, size)
        tasks = int(np.clip(height * self.point_count // _TASK_ENTRIES, 1, _MOST_TASKS))
        tasks += tasks % 2 if tasks > 1 else 0

        def run(task: slice) -> Any:
            table, room = np.empty((starts[-1], size)), np.empty(len(terms) * size)

            def one(points: slice) -> Any:
                block = room[: len(terms) * (points.stop - points.start)].reshape(len(terms), -1)
                _fill(self.coordinates, points.start, orders, starts, factors, table, block)
                return work(block, points)

            return reduce(_add, map(one, blocks[task]))

        return reduce(_add, thread_map(run, row_blocks(len(blocks), -(-len(blocks) // tasks))))


def _add(total: Any, part: Any) -> Any:
    total += part
    return total


def _layout(terms: Sequence[Term], coordinate_count: int) -> tuple[IntArray, IntArray, IntArray]:
    """Give each polynomial a row of a table whose row 0 holds ones, and each term its rows."""
    orders = [0] * coordinate_count
    for term in terms:
        for coordinate, order in term:
            if order > orders[coordinate]:
                orders[coordinate] = order
    starts = np.cumsum([1, *orders], dtype=np.int64)
    before = (starts - 1).tolist()
    width = max(2, *map(len, terms))
    factors = [
        [before[c] + order for c, order in term] + [0] * (width - len(term)) for term in terms
    ]
    return np.array(orders, dtype=np.int64), starts, np.array(factors, dtype=np.int64)


@compiled
def _fill(
    coordinates: FloatArray,
    first: int,
    orders: IntArray,
    starts: IntArray,
    factors: IntArray,
    table: FloatArray,
    block: FloatArray,
) -> None:
    count = block.shape[1]
    for i in range(count):
        table[0, i] = 1.0
    for c in range(len(orders)):
        if orders[c] == 0:
            continue
        x, linear = coordinates[c, first : first + count], table[starts[c]]
        for i in range(count):
            linear[i] = x[i]
        for k in range(1, orders[c]):
            row = starts[c] + k
            new, last, older = table[row], table[row - 1], table[row - 2 if k > 1 else 0]
            for i in range(count):
                new[i] = 2 * x[i] * last[i] - older[i]
    for k in range(len(factors)):
        out, left, right = block[k], table[factors[k, 0]], table[factors[k, 1]]
        for i in range(count):
            out[i] = left[i] * right[i]
        for j in range(2, factors.shape[1]):
            if factors[k, j]:
                right = table[factors[k, j]]
                for i in range(count):
                    out[i] *= right[i]


@compiled
def _moments(block: FloatArray, plain: FloatArray, squared: FloatArray) -> FloatArray:
    sums = np.empty((2, len(block)))
    for k in range(len(block)):
        row = block[k]
        first = second = 0.0
        for i in range(len(row)):
            first += row[i] * plain[i]
            second += row[i] * row[i] * squared[i]
        sums[0, k], sums[1, k] = first, second
    return sums
