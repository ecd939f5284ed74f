"""Sums over rows of products of Chebyshev polynomials, a few rows at a time.

A term is a tuple of (coordinate, order) pairs, and stands for the product of those polynomials.
The matrix of terms by rows is never held whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import compress
from math import prod
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, as_ints
from statsmodels_zeta.core.compute import row_blocks, thread_map
from statsmodels_zeta.smoothing.sieve import series_sums
from statsmodels_zeta.smoothing.sieve.series_sums import LANES, Layout

Term = tuple[tuple[int, int], ...]

_FEW_FUNCTIONS = 16  # are summed as the terms are made; for more, BLAS is faster
_BLOCK_POINTS = 512  # a block of terms by this many points stays in the processor's cache
_MANY_POINTS, _FEW_COORDINATES, _MOST_MOMENTS = 5000, 3, 4_000_000
_TASK_WORK = 2_500_000  # in products of a term with a lane; below it, a thread does not pay
_MOST_TASKS = 16


@dataclass(frozen=True, eq=False)
class SeriesDesign:
    """The coordinates on which terms are evaluated.

    Attributes
    ----------
    coordinates : ndarray
        One row for each coordinate, and one column for each point.
    root : ndarray or None
        The square root of each point's weight, by which every term is multiplied.
    """

    coordinates: FloatArray
    root: FloatArray | None = None

    @property
    def point_count(self) -> int:
        """The number of points, which sets the cost of each sum."""
        return self.coordinates.shape[1]

    @cached_property
    def _moments(self) -> dict[Term, float]:
        """The weighted sums of the terms that have been summed so far."""
        return {}

    def with_coordinates(self, rows: Sequence[FloatArray]) -> "SeriesDesign":
        """Return the design with further coordinates, in which all old terms keep their meaning."""
        return replace(self, coordinates=np.vstack([self.coordinates, *rows])) if rows else self

    def gram(self, terms: Sequence[Term], known: int = 0) -> FloatArray:
        """Return the weighted inner products of ``terms[known:]`` with all of ``terms``."""
        if (found := self._gram_from_moments(terms, known)) is not None:
            return found
        layout = self._layout(terms)

        def products(task: slice) -> FloatArray:
            total = np.zeros((len(terms) - known, len(terms)))
            for rows, block in self._blocks(layout, task):
                if self.root is not None:
                    block *= self.root[rows]
                new = block[known:]
                total[:, known:] += new @ new.T
                if known:
                    total[:, :known] += new @ block[:known].T
            return total

        return self._sum(products, len(terms) * (1 + (len(terms) - known) // 10))

    def _gram_from_moments(self, terms: Sequence[Term], known: int) -> FloatArray | None:
        """Use 2·Tⱼ·Tₖ = Tⱼ₊ₖ + T|ⱼ₋ₖ|, which in few coordinates leaves far fewer sums to take."""
        used = sorted({coordinate for term in terms for coordinate, _ in term})
        if self.point_count < _MANY_POINTS or not 0 < len(used) <= _FEW_COORDINATES:
            return None
        orders = np.array([[dict(term).get(c, 0) for term in terms] for c in used])
        shape = tuple(2 * orders.max(axis=1) + 1)
        if prod(shape) > _MOST_MOMENTS:
            return None
        places = [np.zeros((len(terms) - known, len(terms)), np.int64)]
        for own, size in zip(orders, shape, strict=True):
            pairs = own[known:, None] + own, np.abs(own[known:, None] - own)
            places = [place * size + pair for place in places for pair in pairs]
        moments = np.zeros(prod(shape))
        for place in places:
            moments[place] = 1
        needed = np.flatnonzero(moments)
        listed = np.transpose(np.unravel_index(needed, shape)).tolist()
        products = [tuple(compress(zip(used, row, strict=True), row)) for row in listed]
        if new := [term for term in products if term not in self._moments]:
            root = np.ones(self.point_count) if self.root is None else self.root
            self._moments.update(zip(new, self.scores(new, root, root)[0], strict=True))
        moments[needed] = [self._moments[term] for term in products]
        return np.mean([moments[place] for place in places], axis=0)

    def evaluate(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        """Return the functions with one row of ``coefficients`` each, on every row of data."""
        count, width = coefficients.shape
        if count > _FEW_FUNCTIONS and width:
            return self._scale(self._multiply(terms, coefficients))
        weights = np.zeros((count + -count % LANES, width + -width % LANES))
        weights[:count, :width] = coefficients
        layout, values = self._layout(terms), np.zeros((count, self.point_count))

        def store(task: slice) -> int:
            series_sums.combine(self.coordinates, layout, task.start, task.stop, weights, values)
            return 0

        if values.size and len(terms):
            self._sum(store, weights.size // LANES)
        return self._scale(values)

    def _multiply(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        layout, values = self._layout(terms), np.empty((len(coefficients), self.point_count))

        def store(task: slice) -> int:
            for rows, block in self._blocks(layout, task):
                np.matmul(coefficients, block, out=values[:, rows])
            return 0

        self._sum(store, coefficients.size // 10)
        return values

    def _scale(self, values: FloatArray) -> FloatArray:
        return values if self.root is None else np.multiply(values, self.root, out=values)

    def _blocks(self, layout: Layout, task: slice) -> Iterator[tuple[slice, FloatArray]]:
        """Yield the terms on a few points at a time, always in the same memory."""
        count = len(layout.factors)
        size = min(_BLOCK_POINTS * (1 + count // 200), self.point_count)
        room = np.empty(count * size)
        for first in range(task.start, task.stop, size):
            rows = slice(first, min(first + size, task.stop))
            block = room[: count * (rows.stop - first)].reshape(count, -1)
            series_sums.fill(self.coordinates, layout, first, block)
            yield rows, block

    def project(self, terms: Sequence[Term], vectors: Sequence[FloatArray]) -> FloatArray:
        """Return the inner product of each term with each of ``vectors``."""
        layout = self._layout(terms)

        def work(task: slice) -> FloatArray:
            part = self._scaled(vectors, task)
            return series_sums.inner_products(self.coordinates, layout, task.start, part)

        return self._sum(work, len(terms) * (1 + len(vectors) // LANES))[:, : len(vectors)]

    def scores(self, terms: Sequence[Term], resid: FloatArray, errors: FloatArray) -> FloatArray:
        """Return each term's inner product with ``resid``, and its variance given ``errors``."""
        layout = self._layout(terms)

        def work(task: slice) -> FloatArray:
            part = self._scaled([resid, errors], task)
            part[1] **= 2
            return series_sums.score_sums(self.coordinates, layout, task.start, part)

        return self._sum(work, len(terms))

    def _scaled(self, vectors: Sequence[FloatArray], task: slice) -> FloatArray:
        part = np.array([vector[task] for vector in vectors])
        return part if self.root is None else np.multiply(part, self.root[task], out=part)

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
