"""Sums over rows of products of Chebyshev polynomials, a few rows at a time.

A term is a tuple of (coordinate, order) pairs, and stands for the product of those polynomials.
The matrix of terms by rows is never held whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import even_blocks, thread_map
from statsmodels_zeta.core.row_passes import for_rows
from statsmodels_zeta.smoothing.sieve import series_sums
from statsmodels_zeta.smoothing.sieve.layout import Layout, Tiling, aligned, lay_out, new_room
from statsmodels_zeta.smoothing.sieve.layout import Term as Term
from statsmodels_zeta.smoothing.sieve.moments import Factored, products_from_moments
from statsmodels_zeta.smoothing.sieve.series_sums import STRIP

_BLOCK_POINTS = 504  # at 512, a block's rows would collide in the processor's cache
_CACHED_ENTRIES = 100_000
_MANY_POINTS, _FEW_FACTORS = 5000, 4
_TASK_WORK = 5_000_000  # in products of a term with a vector; below it, a thread does not pay
_MOST_TASKS, _COPIED_ENTRIES = 16, 1 << 16
_ROUNDING = 1e-12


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
    # The sums of single terms that have been taken, by their main and multiplying coordinates.
    _moments: dict[tuple[bytes, bytes], FloatArray] = field(default_factory=dict)

    @property
    def point_count(self) -> int:
        """The number of points, which sets the cost of each sum."""
        return self.coordinates.shape[1]

    def with_coordinates(
        self, count: int, function: Callable[..., Any], *arrays: FloatArray
    ) -> "SeriesDesign":
        """Return the design with ``count`` more coordinates. Old terms keep their meaning.

        ``function`` yields them from the entries of ``arrays`` on any block of points.
        """
        if not count:
            return self

        def store(out: FloatArray, old: FloatArray, *parts: FloatArray) -> None:
            out[: len(old)] = old
            for row, values in zip(out[len(old) :], function(*parts), strict=True):
                row[:] = values

        coordinates = np.empty((len(self.coordinates) + count, self.point_count))
        for_rows(store, coordinates, self.coordinates, *arrays)
        return replace(self, coordinates=coordinates, _moments=self._moments.copy())

    def gram(self, terms: Sequence[Term], known: int = 0) -> FloatArray:
        """Return the weighted inner products of ``terms[known:]`` with all of ``terms``."""
        layout, count = lay_out(tuple(terms)), len(terms)
        if self.point_count < _MANY_POINTS or not (parts := Factored.of(layout)).has_moments:
            old, new = slice(known), slice(known, count)
            return np.hstack(self._from_blocks(layout, [(new, old), (new, new)]))
        main, others = np.flatnonzero(parts.is_main), np.flatnonzero(~parts.is_main)
        if not len(others):
            return self._from_moments(parts, parts.orders[:, known:], main, others)[0]
        return self._mixed_gram(layout, parts, main, others, known)

    def _mixed_gram(
        self, layout: Layout, parts: Factored, main: IntArray, others: IntArray, known: int
    ) -> FloatArray:
        """A few terms in further coordinates, such as waves, do not cost the rest their moments."""
        gram = np.empty((len(layout), len(layout)))
        new_main, new_others = main[main >= known], others[others >= known]

        def store(first: IntArray, second: IntArray, products: FloatArray) -> None:
            gram[np.ix_(first, second)], gram[np.ix_(second, first)] = products, products.T

        if len(new_main):
            orders = parts.orders[:, new_main]
            store(new_main, main, self._from_moments(parts, orders, main, others[:0])[0])
        needed = main if len(new_others) else new_main
        if parts.multiplier[others].min() >= 0:
            multipliers, which = np.unique(parts.multiplier[others], return_inverse=True)
            orders, kind = np.unique(parts.orders[:, others], axis=1, return_inverse=True)
            products = self._from_moments(parts, orders, needed, multipliers)
            store(others, needed, products[which, kind.ravel()])
            needed = new_main = main[:0]
        if len(new_main) or len(new_others):
            places = np.append(needed, others)
            first, split = len(needed), len(places) - len(new_others)
            new = slice(split, len(places))
            pairs = [(new, slice(split)), (new, new)]
            pairs.append((slice(first, split), slice(first - len(new_main), first)))
            for pair, products in zip(pairs, self._from_blocks(layout[places], pairs), strict=True):
                store(places[pair[0]], places[pair[1]], products)
        return gram[known:]

    def _from_moments(
        self, parts: Factored, orders: IntArray, terms: IntArray, multipliers: IntArray
    ) -> FloatArray:
        """Return inner products with ``terms``, of polynomials times any ``multipliers``."""
        vectors = [self.coordinates[c] for c in multipliers]
        vectors = vectors or [np.broadcast_to(1.0, self.point_count)]
        key = parts.main.tobytes(), multipliers.tobytes()
        known = self._moments.get(key, np.empty((len(vectors), *[0] * len(parts.main))))
        project = partial(self._sums, vectors=vectors, roots=2)
        products, self._moments[key] = products_from_moments(
            parts.main, orders, parts.orders[:, terms], project, known
        )
        return products

    def _from_blocks(self, layout: Layout, pairs: list[tuple[slice, slice]]) -> list[FloatArray]:
        """Return the inner products between each pair of runs of terms."""
        shapes = [[len(range(len(layout))[run]) for run in pair] for pair in pairs]
        ends, size = np.cumsum(np.prod(shapes, axis=1)), _BLOCK_POINTS * (1 + len(layout) // 200)

        def matrices(flat: FloatArray) -> list[FloatArray]:
            return list(map(np.reshape, np.split(flat, ends[:-1]), shapes))

        def products(task: slice) -> FloatArray:
            totals = matrices(flat := np.zeros(ends[-1]))
            for _, block in self._weighted_blocks(layout, task, size):
                for total, (first, second) in zip(totals, pairs, strict=True):
                    total += block[first] @ block[second].T
            return flat

        return matrices(self._sum(products, 4 * len(layout) + int(ends[-1]) // 2))

    def evaluate(self, terms: Sequence[Term], coefficients: FloatArray) -> FloatArray:
        """Return the functions with one row of ``coefficients`` each, on every row of data."""
        layout, values = lay_out(tuple(terms)), np.empty((len(coefficients), self.point_count))
        if not coefficients.size:
            return np.zeros_like(values)
        if tiling := self._tiling(layout, len(coefficients)):
            weights = tiling.by_entry(coefficients)

        def store(task: slice) -> int:
            if tiling:
                series_sums.store_functions(
                    self.coordinates,
                    tiling.table.recipe,
                    tiling.tiles,
                    task.start,
                    task.stop,
                    tiling.table.new_strip(),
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

        self._sum(store, (len(coefficients) + 2) * (len(layout) + 20))
        return values

    def _tiling(self, layout: Layout, vectors: int) -> Tiling | None:
        """Return the tiles if they pay. Few points do without, and spare their compilation."""
        return layout.tiling(vectors) if self.point_count >= _MANY_POINTS else None

    def blocks(
        self, terms: Sequence[Term]
    ) -> Callable[[IntArray], Iterator[tuple[slice, FloatArray]]]:
        """Return a function that yields the terms on any points, a few at a time.

        Each block overwrites the last.
        """
        layout = lay_out(tuple(terms))

        def at(points: IntArray) -> Iterator[tuple[slice, FloatArray]]:
            root = None if self.root is None else self.root[points]
            part = SeriesDesign(self.coordinates.take(points, axis=1), root)
            return part._weighted_blocks(layout, slice(0, len(points)))

        return at

    def _weighted_blocks(
        self, layout: Layout, task: slice, size: int | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        for rows, block in self._blocks(layout, task, size):
            yield rows, block if self.root is None else np.multiply(block, self.root[rows], block)

    def _blocks(
        self, layout: Layout, task: slice, size: int | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Do the same without the weights, by default in blocks that stay in the cache."""
        count, (recipe, factors) = len(layout), layout.table
        size = size or 8 * max(_CACHED_ENTRIES // (8 * (count + len(recipe))), 8)
        size = min(size, self.point_count)
        room, strip = aligned(count, size).ravel(), layout.table.new_strip(size)
        for first in range(task.start, task.stop, size):
            rows = slice(first, min(first + size, task.stop))
            block = room[: count * (rows.stop - first)].reshape(count, rows.stop - first)
            series_sums.fill(self.coordinates, recipe, factors, first, strip, block)
            yield rows, block

    def project(self, terms: Sequence[Term], vectors: Sequence[FloatArray]) -> FloatArray:
        """Return the inner product of each term with each of ``vectors``."""
        return self._sums(lay_out(tuple(terms)), vectors).T

    def scores(self, terms: Sequence[Term], resid: FloatArray, errors: FloatArray) -> FloatArray:
        """Return each term's inner product with ``resid``, and its variance given ``errors``."""
        layout = lay_out(tuple(terms))
        if self.point_count >= _MANY_POINTS and layout.orders.shape[1] <= _FEW_FACTORS:
            squares, parts = layout.squares
            moments = self._sums(squares, [errors], roots=2, is_squared=True)[0]
            variances = moments[parts].mean(axis=1).clip(min=_ROUNDING * moments.max())
            return np.array([self._sums(layout, [resid])[0], variances])

        def work(task: slice) -> FloatArray:
            sums = np.zeros((2, len(layout)))
            for rows, block in self._blocks(layout, task):
                root = 1 if self.root is None else self.root[rows]
                sums[0] += block @ (resid[rows] * root)
                sums[1] += np.square(block, out=block) @ (errors[rows] * root) ** 2
            return sums

        return self._sum(work, 6 * len(layout))

    def _sums(
        self,
        layout: Layout,
        vectors: Sequence[FloatArray],
        roots: int = 1,
        is_squared: bool = False,
    ) -> FloatArray:
        """Sum each vector, or its square, times each term and a power of the ``root``."""
        tiling = self._tiling(layout, len(vectors))

        size = STRIP * max(_COPIED_ENTRIES // (STRIP * len(vectors)), 1)

        def chunks(task: slice) -> Iterator[tuple[slice, FloatArray]]:
            room = aligned(len(vectors), min(size, task.stop - task.start)).ravel()
            for first in range(task.start, task.stop, size):
                rows = slice(first, min(first + size, task.stop))
                part = room[: len(vectors) * (rows.stop - first)]
                np.concatenate([vector[rows] for vector in vectors], out=part)
                part = part.reshape(len(vectors), -1)
                if is_squared:
                    part *= part
                if self.root is not None:
                    part *= self.root[rows] ** roots
                yield rows, part

        def work(task: slice) -> FloatArray:
            sums = np.zeros(tiling.shape if tiling else (len(vectors), len(layout)))
            if tiling:
                recipe, strip, room = tiling.table.recipe, tiling.table.new_strip(), new_room()
                for rows, part in chunks(task):
                    series_sums.add_sums(
                        self.coordinates, recipe, tiling.tiles, rows.start, strip, room, part, sums
                    )
                return sums
            for chunk, part in chunks(task):
                for rows, block in self._blocks(layout, chunk):
                    sums += part[:, rows.start - chunk.start : rows.stop - chunk.start] @ block.T
            return sums

        sums = self._sum(work, (len(vectors) + 2) * (len(layout) + 20))
        return tiling.by_term(sums) if tiling else sums

    def _sum(self, work: Callable[[slice], Any], cost: int) -> Any:
        """Add up ``work`` over ranges of points, which depend on its ``cost`` for a point alone."""
        pairs = min(cost * self.point_count // (2 * _TASK_WORK), _MOST_TASKS // 2)
        tasks = even_blocks(self.point_count, max(2 * pairs, 1))
        return reduce(np.add, thread_map(work, tasks))
