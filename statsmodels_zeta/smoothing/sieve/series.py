"""Sums over rows of products of Chebyshev polynomials, a few rows at a time.

A term is a tuple of (coordinate, order) pairs, and stands for the product of those polynomials.
The matrix of terms by rows is never held whole.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from math import prod
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import row_blocks, thread_map
from statsmodels_zeta.smoothing.sieve import series_sums
from statsmodels_zeta.smoothing.sieve.layout import Layout, Tiling, lay_out, new_room
from statsmodels_zeta.smoothing.sieve.layout import Term as Term

_BLOCK_POINTS = 504  # at 512, a block's rows would collide in the processor's cache
_CACHED_ENTRIES = 100_000
_MANY_POINTS, _FEW_COORDINATES, _MOST_MOMENTS = 5000, 3, 4_000_000
_TASK_WORK = 10_000_000  # in products of a term with a vector; below it, a thread does not pay
_MOST_TASKS, _COPIED_POINTS = 16, 1 << 14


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
        if self.point_count < _MANY_POINTS:
            return self._gram_from_blocks(terms, known)
        uses = Counter(coordinate for term in terms for coordinate, _ in term)
        main = {c for c, count in uses.most_common(_FEW_COORDINATES) if count > len(terms) / 8}
        is_main = np.array([all(c in main for c, _ in term) for term in terms])
        own, others = (list(compress(terms, mask)) for mask in (is_main, ~is_main))
        if 2 * len(others) > len(own):
            return self._gram_from_blocks(terms, known)
        if (found := self._gram_from_moments(own, int(is_main[:known].sum()))) is None:
            return self._gram_from_blocks(terms, known)
        # A few terms in further coordinates, such as waves, need not cost the rest their moments.
        gram = np.empty((len(terms), len(terms)))
        gram[np.ix_(known + np.flatnonzero(is_main[known:]), is_main)] = found
        if others:
            first = known if is_main[known:].all() else 0
            needed = first + np.flatnonzero(is_main[first:])
            places = np.append(needed, np.flatnonzero(~is_main))
            cross = self._gram_from_blocks([terms[k] for k in places.tolist()], len(needed))
            gram[np.ix_(~is_main, places)], gram[np.ix_(places, ~is_main)] = cross, cross.T
        return gram[known:]

    def _gram_from_blocks(self, terms: Sequence[Term], known: int) -> FloatArray:
        def products(task: slice) -> FloatArray:
            total = np.zeros((len(terms) - known, len(terms)))
            for _, block in self.blocks(terms, task):
                new = block[known:]
                total[:, known:] += new @ new.T
                if known:
                    total[:, :known] += new @ block[:known].T
            return total

        return self._sum(products, len(terms) * (4 + (len(terms) - known) // 2))

    def _gram_from_moments(self, terms: Sequence[Term], known: int) -> FloatArray | None:
        """Use 2·Tⱼ·Tₖ = Tⱼ₊ₖ + T|ⱼ₋ₖ|, which in few coordinates leaves far fewer sums to take."""
        used = sorted({coordinate for term in terms for coordinate, _ in term})
        if not used or known == len(terms):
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
            self._moments.update(zip(new, self.project(new, [root])[:, 0].tolist(), strict=True))
        moments[needed] = [self._moments[term] for term in products]
        return np.mean([moments[place] for place in places], axis=0)

    def evaluate(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        """Return the functions with one row of ``coefficients`` each, on every row of data."""
        layout, values = lay_out(tuple(terms)), np.zeros((len(coefficients), self.point_count))
        if tiling := self._tiling(layout, len(coefficients)):
            weights = np.zeros(tiling.shape)
            np.add.at(weights.ravel(), tiling.places, coefficients)

        def store(task: slice) -> int:
            if tiling:
                series_sums.add_functions(
                    self.coordinates,
                    layout.recipe,
                    tiling.tiles,
                    task.start,
                    task.stop,
                    layout.new_table(),
                    new_room().ravel(),
                    weights,
                    values,
                )
            else:
                for rows, block in self._blocks(layout, task):
                    np.matmul(coefficients, block, out=values[:, rows])
            if self.root is not None:
                values[:, task] *= self.root[task]
            return 0

        if coefficients.size:
            self._sum(store, coefficients.size + 4 * len(layout.recipe))
        return values

    def _tiling(self, layout: Layout, vectors: int) -> Tiling | None:
        """Return the tiles if they pay. Few points do without, and spare their compilation."""
        return layout.tiling(vectors) if self.point_count >= _MANY_POINTS else None

    def blocks(
        self, terms: Sequence[Term], task: slice | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield the terms on a few points at a time. Each block overwrites the last."""
        task, size = task or slice(0, self.point_count), _BLOCK_POINTS * (1 + len(terms) // 200)
        for rows, block in self._blocks(lay_out(tuple(terms)), task, size):
            yield rows, block if self.root is None else np.multiply(block, self.root[rows], block)

    def _blocks(
        self, layout: Layout, task: slice, size: int | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Do the same without the weights, by default in blocks that stay in the cache."""
        count = len(layout.factors)
        size = size or 8 * max(_CACHED_ENTRIES // (8 * (count + len(layout.recipe))), 8)
        size = min(size, self.point_count)
        room, table = np.empty(count * size), layout.new_table(size)
        for first in range(task.start, task.stop, size):
            rows = slice(first, min(first + size, task.stop))
            block = room[: count * (rows.stop - first)].reshape(count, rows.stop - first)
            series_sums.fill(self.coordinates, layout.recipe, layout.factors, first, table, block)
            yield rows, block

    def project(self, terms: Sequence[Term], vectors: Sequence[FloatArray]) -> FloatArray:
        """Return the inner product of each term with each of ``vectors``."""
        return self._sums(terms, [vectors])[0].T

    def scores(self, terms: Sequence[Term], resid: FloatArray, errors: FloatArray) -> FloatArray:
        """Return each term's inner product with ``resid``, and its variance given ``errors``."""
        return self._sums(terms, [[resid], [errors]])[:, 0]

    def _sums(self, terms: Sequence[Term], stages: list[Sequence[FloatArray]]) -> FloatArray:
        """Sum each term times the first stage's vectors, and the squares of that for a second."""
        layout, count = lay_out(tuple(terms)), len(stages[0])
        tiling = self._tiling(layout, count)

        def scaled(rows: slice) -> FloatArray:
            part = np.array([[vector[rows] for vector in stage] for stage in stages])
            if self.root is not None:
                part *= self.root[rows]
            part[1:] **= 2
            return part

        def work(task: slice) -> FloatArray:
            if tiling:
                sums, table = np.zeros((len(stages), *tiling.shape)), layout.new_table()
                for first in range(task.start, task.stop, _COPIED_POINTS):
                    part = scaled(slice(first, min(first + _COPIED_POINTS, task.stop)))
                    series_sums.add_sums(
                        self.coordinates,
                        layout.recipe,
                        tiling.tiles,
                        first,
                        table,
                        new_room(),
                        part,
                        sums,
                    )
                return sums.reshape(len(stages), -1)[:, tiling.places]
            sums = np.zeros((len(stages), count, len(terms)))
            for rows, block in self._blocks(layout, task):
                for stage, part in enumerate(scaled(rows)):
                    sums[stage] += part @ (np.square(block, out=block) if stage else block).T
            return sums

        return self._sum(work, len(stages) * count * len(terms) + 4 * len(layout.recipe))

    def _sum(self, work: Callable[[slice], Any], cost: int) -> Any:
        """Add up ``work`` over ranges of points, which depend on its ``cost`` for a point alone."""
        pairs = min(cost * self.point_count // (2 * _TASK_WORK), _MOST_TASKS // 2)
        tasks = row_blocks(self.point_count, -(-self.point_count // max(2 * pairs, 1)))
        return reduce(np.add, thread_map(work, tasks))
