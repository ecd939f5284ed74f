"""Where the compiled loops find each term: as the product of two rows of a table."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from math import sqrt
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.smoothing.sieve.series_sums import SIDE, STRIP

Term = tuple[tuple[int, int], ...]

_ONES, _ZEROS = 0, 1  # rows of every table
_LINE = 8  # numbers in a cache line
_FILLING = 12  # the cost of writing a term out, in products of a term with a vector
_LONG_CURVE = 24  # orders beyond the table, from which it pays to reach them in strides


class Table(NamedTuple):
    """Polynomials and their products, of which row 0 holds ones and row 1 zeros.

    Attributes
    ----------
    recipe : ndarray
        For each row (a, b, c): twice row a times row b, less row c. If c is −1 it is their plain
        product, and if a is −1 it is coordinate b.
    factors : ndarray
        The two rows of each term.
    """

    recipe: IntArray
    factors: IntArray

    def new_strip(self, points: int = STRIP) -> FloatArray:
        """Return room for the table on one strip, or on fewer ``points``."""
        strip = aligned(len(self.recipe), min(points, STRIP))
        strip[_ONES], strip[_ZEROS] = 1, 0
        return strip


class Tiling(NamedTuple):
    """The products of terms with vectors, in tiles of four left rows by four right ones.

    Attributes
    ----------
    table : Table
    tiles : tuple of ndarray
        Groups of four (vector, left row), where each group's tiles begin, and their right rows.
        After those comes a 0 if a tile needs only the first left row, as a short curve's terms do.
    places : ndarray
        By vector and pair of factors, the place among all the tiles' entries.
    strided : ndarray
        The terms from which the product of a further pair is subtracted. Those pairs come last.
    """

    table: Table
    tiles: tuple[IntArray, IntArray, IntArray]
    places: IntArray
    strided: IntArray

    @property
    def shape(self) -> tuple[int, int]:
        """The number of tiles, and of entries in each."""
        return len(self.tiles[2]), SIDE * SIDE

    def by_term(self, sums: FloatArray) -> FloatArray:
        """Turn the sums of the tiles' entries into those of each vector with each term."""
        found, count = sums.ravel()[self.places], self.places.shape[1] - len(self.strided)
        found[:, self.strided] -= found[:, count:]
        return found[:, :count]

    def by_entry(self, coefficients: FloatArray) -> FloatArray:
        """Turn the terms' coefficients into those of the tiles' entries."""
        signed = np.hstack([coefficients, -coefficients[:, self.strided]]).ravel()
        weights = np.bincount(self.places.ravel(), signed, np.prod(self.shape))
        return np.asarray(weights, np.float64).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Layout:
    """Terms as arrays, with a row for each term and at least two columns.

    Attributes
    ----------
    coordinates, orders : ndarray
        Of the polynomials that are multiplied. The order 0 pads a term.
    """

    coordinates: IntArray
    orders: IntArray
    _tilings: dict[int, Tiling] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.orders)

    def __getitem__(self, terms: np.ndarray) -> "Layout":
        return Layout(self.coordinates[terms], self.orders[terms])

    @cached_property
    def table(self) -> Table:
        """The table in which each term is a single product."""
        return _table(self, may_stride=False)[0]

    def tiling(self, vectors: int) -> Tiling | None:
        """Return the tiles for so many vectors, or None if BLAS on whole terms is faster."""
        if not 0 < vectors <= 2 * _FILLING or not len(self):
            return None
        if vectors not in self._tilings:
            self._tilings[vectors] = _tiling(*self._strided_table, vectors)
        found = self._tilings[vectors]
        return found if np.prod(found.shape) < len(self) * (_FILLING + vectors) else None

    @cached_property
    def _strided_table(self) -> tuple[Table, IntArray]:
        return _table(self, may_stride=True)

    @cached_property
    def squares(self) -> tuple["Layout", IntArray]:
        """Other terms, and in each row those whose mean is a term's square: 2·Tₖ² = T₀ + T₂ₖ."""
        width = self.orders.shape[1]
        orders = (self.orders[:, None] * np.array([*product((0, 2), repeat=width)])).reshape(
            -1, width
        )
        coordinates = np.where(orders, self.coordinates.repeat(2**width, axis=0), -1)
        order = np.argsort(coordinates, axis=1)
        coordinates, orders = (np.take_along_axis(x, order, 1) for x in (coordinates, orders))
        codes = label_rows([*coordinates.T, *orders.T])
        first = np.unique(codes, return_index=True)[1]
        return Layout(coordinates[first].clip(min=0), orders[first]), codes.reshape(len(self), -1)


def new_room() -> FloatArray:
    """Return room for a tile's left rows."""
    return aligned(SIDE, STRIP)


def aligned(rows: int, length: int) -> FloatArray:
    """Return memory that begins on a cache line. A load across two takes twice as long."""
    memory = np.empty(rows * length + _LINE)
    start = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[start : start + rows * length].reshape(rows, length)


@lru_cache(maxsize=32)
def lay_out(terms: tuple[Term, ...]) -> Layout:
    """Return the terms as arrays."""
    width = max([2, *map(len, terms)])
    pads = [((0, 0),) * (width - size) for size in range(width + 1)]
    numbers = [x for term in terms for pair in pads[len(term)] + term for x in pair]
    pairs = np.array(numbers, np.int64).reshape(len(terms), width, 2)
    return Layout(pairs[..., 0], pairs[..., 1])


def _table(layout: Layout, may_stride: bool) -> tuple[Table, IntArray]:
    """Return the terms' table, and those of them that are the difference of two products.

    A long curve needs only the first B polynomials, and a row for each further stride of B orders,
    since T(mB + r) = Uₘ(T(B))·T(r) − Uₘ₋₁(T(B))·T(B − r) for U of the second kind.
    """
    coordinates, orders = layout.coordinates, layout.orders
    count, is_curve = coordinates.max(initial=0) + 1, np.count_nonzero(orders, axis=1) == 1
    # Where all orders are even, the table holds polynomials in T₂.
    steps = 1 + (np.bincount(coordinates.ravel(), orders.ravel() % 2, count) == 0)
    orders = orders // steps[coordinates]
    highest, joint, starts, strides = np.zeros((4, count), np.int64)
    np.maximum.at(highest, coordinates.ravel(), orders.ravel())
    np.maximum.at(joint, coordinates[~is_curve].ravel(), orders[~is_curve].ravel())
    recipe, held = [(_ONES, _ONES, -1), (_ZEROS, _ZEROS, -1)], highest.copy()
    for c in np.flatnonzero(highest).tolist():
        top = int(highest[c])
        base = max(int(joint[c]), int(sqrt(top))) | (SIDE - 1)
        held[c] = base = base if may_stride and top - base >= _LONG_CURVE else top
        recipe.append((-1, c, -1))
        if steps[c] == 2:
            recipe.append((len(recipe) - 1, len(recipe) - 1, _ONES))
        starts[c] = first = len(recipe) - 1
        recipe += ((first, first + k, first + k - 1 if k else _ONES) for k in range(base - 1))
        strides[c], before = len(recipe), [_ZEROS, _ONES]
        for _ in range((top - 1) // base):
            recipe.append((first + base - 1, before[-1], before[-2]))
            before.append(len(recipe) - 1)

    def rows(first: IntArray, order: IntArray) -> IntArray:
        return np.where(order, first + order - 1, _ONES)

    left, *middle, right = rows(starts[coordinates], orders).T.copy()
    for column in middle:
        both, size = (left != _ONES) & (column != _ONES), len(recipe)
        pairs, codes = np.unique(left[both] * size + column[both], return_inverse=True)
        left += column
        left[both] = size + codes
        recipe += ((pair // size, pair % size, -1) for pair in pairs.tolist())
    factors, strided = np.column_stack([left, right]), np.empty(0, np.int64)
    if may_stride:
        # A curve stands on the side where its products do, so that they share tiles.
        is_left = joint > 0
        is_left[coordinates[~is_curve & (right != _ONES), -1]] = False
        curves = np.flatnonzero(is_curve)
        own, order = coordinates[curves, orders[curves].argmax(axis=1)], orders[curves].max(axis=1)
        stride, rest = np.divmod(order - 1, held[own])
        is_far = stride > 0
        near = rows(strides[own], stride), rows(starts[own], rest + 1)
        far = rows(strides[own], stride - 1), rows(starts[own], held[own] - rest - 1)
        firsts, seconds = (np.where(is_left[own], pair[::-1], pair).T for pair in (near, far))
        factors[curves], strided = firsts, curves[is_far]
        factors = np.vstack([factors, seconds[is_far]])
    return Table(as_ints(recipe), as_ints(factors)), strided


def _by_use(rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows, most used first so that tiles are full, and each entry's rank."""
    distinct, codes, uses = np.unique(rows, return_inverse=True, return_counts=True)
    order = np.argsort(-uses, kind="stable")
    return distinct[order], np.argsort(order)[codes]


def _in_fours(rows: IntArray) -> IntArray:
    padded = np.concatenate([rows, np.zeros((-len(rows) % SIDE, *rows.shape[1:]), np.int64)])
    return padded.reshape(-1, SIDE, *rows.shape[1:])


def _tiling(table: Table, strided: IntArray, vectors: int) -> Tiling:
    (lefts, down), (rights, across) = map(_by_use, table.factors.T)
    lanes = np.arange(vectors)
    groups = _in_fours(np.column_stack([np.tile(lanes, len(lefts)), lefts.repeat(vectors)]))
    fours, down = _in_fours(rights), down * vectors + lanes[:, None]
    used, tile = np.unique(down // SIDE * len(fours) + across // SIDE, return_inverse=True)
    bounds = (used // len(fours)).searchsorted(np.arange(len(groups) + 1))
    places = (tile.reshape(down.shape) * SIDE + down % SIDE) * SIDE + across % SIDE
    is_wide = np.bincount(tile.ravel(), down.ravel() % SIDE) > 0
    listed = np.column_stack([fours[used % len(fours)], is_wide])
    return Tiling(table, (as_ints(groups), as_ints(bounds), as_ints(listed)), places, strided)
