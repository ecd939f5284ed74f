"""Sums over rows of products of Chebyshev polynomials, a few rows at a time.

A term is a tuple of (coordinate, order) pairs, and stands for the product of those polynomials.
The matrix of terms by rows is never held whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import group_totals, row_blocks, thread_map
from statsmodels_zeta.smoothing.sieve import series_sums
from statsmodels_zeta.smoothing.sieve.series_sums import LANES, Layout

Term = tuple[tuple[int, int], ...]

_GRAM_POINTS = 512  # a block of terms by this many points stays in the processor's cache
_TASK_WORK = 2_500_000  # in products of a term with a lane; below it, a thread does not pay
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
        layout = self._layout(terms)

        def products(task: slice) -> FloatArray:
            total, room = np.zeros((len(terms) - known, len(terms))), np.empty(len(terms) * size)
            for first in range(task.start, task.stop, size):
                count = min(size, task.stop - first)
                block = room[: len(terms) * count].reshape(len(terms), count)
                series_sums.fill(self.coordinates, layout, first, block)
                if self.weights is not None:
                    block *= np.sqrt(self.weights[first : first + count])
                new = block[known:]
                total[:, known:] += new @ new.T
                if known:
                    total[:, :known] += new @ block[:known].T
            return total

        size = min(_GRAM_POINTS * (1 + len(terms) // 200), self.point_count)
        return self._sum(products, len(terms) * (1 + (len(terms) - known) // 10))

    def evaluate(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        """Return the functions with one row of ``coefficients`` each, on every row of data."""
        count, width = coefficients.shape
        weights = np.zeros((count + -count % LANES, width + -width % LANES))
        weights[:count, :width] = coefficients
        layout, values = self._layout(terms), np.empty((count, self.point_count))

        def store(task: slice) -> int:
            series_sums.combine(self.coordinates, layout, task.start, task.stop, weights, values)
            return 0

        self._sum(store, weights.size // LANES)
        return values if self.cells is None else values.take(self.cells, axis=1)

    def project(
        self, terms: Sequence[Term], vectors: FloatArray, scale: FloatArray | None = None
    ) -> FloatArray:
        """Return the plain inner product of each term with each row of ``vectors`` × ``scale``."""
        return self._against(series_sums.inner_products, terms, vectors, scale)[:, : len(vectors)]

    def scores(self, terms: Sequence[Term], vector: FloatArray) -> FloatArray:
        """Return the sum, and the sum of squares, of each term times ``vector``."""
        both = np.empty((2, len(vector)))
        both[0] = vector
        np.square(vector, out=both[1])
        return self._against(series_sums.score_sums, terms, both, None)

    def _against(
        self,
        loop: Callable[..., Any],
        terms: Sequence[Term],
        vectors: FloatArray,
        scale: FloatArray | None,
    ) -> Any:
        layout = self._layout(terms)
        if self.cells is not None:
            vectors, scale = self._pooled(self.cells, vectors, scale), None

        def work(task: slice) -> Any:
            part = vectors[:, task] if scale is None else vectors[:, task] * scale[task]
            return loop(self.coordinates, layout, task.start, as_floats(part))

        return self._sum(work, len(terms) * (1 + len(vectors) // LANES))

    def _pooled(self, cells: IntArray, vectors: FloatArray, scale: FloatArray | None) -> Any:
        def totals(rows: slice) -> FloatArray:
            part = vectors[:, rows] if scale is None else vectors[:, rows] * scale[rows]
            return group_totals(cells[rows], as_floats(part), self.point_count)

        # Short blocks reuse their memory, which for long vectors costs more than the sums.
        return reduce(np.add, map(totals, row_blocks(len(cells), max(1 << 15, self.point_count))))

    def _layout(self, terms: Sequence[Term]) -> Layout:
        return _layout(tuple(terms), len(self.coordinates))

    def _sum(self, work: Callable[[slice], Any], cost: int) -> Any:
        """Add up ``work`` over ranges of points, which depend on its ``cost`` for a point alone."""
        pairs = min(cost * self.point_count // (2 * _TASK_WORK), _MOST_TASKS // 2)
        tasks = row_blocks(self.point_count, -(-self.point_count // max(2 * pairs, 1)))
        return reduce(np.add, thread_map(work, tasks))


@lru_cache(maxsize=32)
def _layout(terms: tuple[Term, ...], coordinate_count: int) -> Layout:
    orders = [0] * coordinate_count
    for term in terms:
        for coordinate, order in term:
            if order > orders[coordinate]:
                orders[coordinate] = order
    starts = np.cumsum([1, *orders]).tolist()
    products: dict[tuple[int, int], int] = {}
    factors = []
    for term in terms:
        left = right = 0
        for coordinate, order in term:
            if left:
                right = products.setdefault((left, right), starts[-1] + len(products))
            left, right = right, starts[coordinate] + order - 1
        factors.append((left, right))
    return Layout(as_ints(starts), as_ints(list(products)).reshape(-1, 2), as_ints(factors))
