"""Where the compiled loops find each term: as the product of two rows of a table."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.smoothing.sieve.series_sums import SIDE, STRIP

Term = tuple[tuple[int, int], ...]

_LINE = 8  # numbers in a cache line
_FILLING = 12  # the cost of writing a term out, in products of a term with a vector


class Tiling(NamedTuple):
    """The products of terms with vectors, in tiles of four left rows by four right ones.

    Attributes
    ----------
    tiles : tuple of ndarray
        Groups of four (vector, left row), where each group's tiles begin, and their right rows.
        After those comes a 0 if a tile needs only the first left row, as a curve's terms do.
    places : ndarray
        By vector and term, the place among all the tiles' entries.
    """

    tiles: tuple[IntArray, IntArray, IntArray]
    places: IntArray

    @property
    def shape(self) -> tuple[int, int]:
        """The number of tiles, and of entries in each."""
        return len(self.tiles[2]), SIDE * SIDE


@dataclass(frozen=True, eq=False)
class Layout:
    """A table of polynomials, whose row 0 holds ones.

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
    _tilings: dict[int, Tiling] = field(default_factory=dict)

    def new_table(self, points: int = STRIP) -> FloatArray:
        """Return room for the table of one strip, or of fewer ``points``."""
        table = _aligned(len(self.recipe), min(points, STRIP))
        table[0] = 1
        return table

    def tiling(self, vectors: int) -> Tiling | None:
        """Return the tiles for so many vectors, or None if BLAS on whole terms is faster."""
        if not 0 < vectors <= 2 * _FILLING or not len(self.factors):
            return None
        if vectors not in self._tilings:
            self._tilings[vectors] = _tiling(self.factors, vectors)
        found = self._tilings[vectors]
        return found if np.prod(found.shape) < len(self.factors) * (_FILLING + vectors) else None


def new_room() -> FloatArray:
    """Return room for a tile's left rows."""
    return _aligned(SIDE, STRIP)


def _aligned(rows: int, length: int) -> FloatArray:
    """Return memory that begins on a cache line. A load across two takes twice as long."""
    memory = np.empty(rows * length + _LINE)
    start = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[start : start + rows * length].reshape(rows, length)


@lru_cache(maxsize=32)
def lay_out(terms: tuple[Term, ...]) -> Layout:
    """Return the table that the terms need."""
    orders: dict[int, int] = {}
    for term in terms:
        for coordinate, order in term:
            if order > orders.get(coordinate, 0):
                orders[coordinate] = order
    recipe, starts = [(0, 0, -1)], {}
    for coordinate, highest in sorted(orders.items()):
        starts[coordinate] = start = len(recipe)
        recipe.append((-1, coordinate, -1))
        recipe += ((start, start + k, start + k - 1 if k else 0) for k in range(highest - 1))
    products: dict[tuple[int, int], int] = {}
    factors = []
    for term in terms:
        left = right = 0
        for coordinate, order in term:
            if left:
                right = products.setdefault((left, right), len(recipe) + len(products))
            left, right = right, starts[coordinate] + order - 1
        factors.append((left, right))
    recipe += ((left, right, -1) for left, right in products)
    return Layout(as_ints(recipe), as_ints(factors).reshape(-1, 2))


def _by_use(rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows, most used first so that tiles are full, and each entry's rank."""
    distinct, codes, uses = np.unique(rows, return_inverse=True, return_counts=True)
    order = np.argsort(-uses, kind="stable")
    return distinct[order], np.argsort(order)[codes]


def _in_fours(rows: IntArray) -> IntArray:
    padded = np.concatenate([rows, np.zeros((-len(rows) % SIDE, *rows.shape[1:]), np.int64)])
    return padded.reshape(-1, SIDE, *rows.shape[1:])


def _tiling(factors: IntArray, vectors: int) -> Tiling:
    (lefts, down), (rights, across) = map(_by_use, factors.T)
    lanes = np.arange(vectors)
    groups = _in_fours(np.column_stack([np.tile(lanes, len(lefts)), lefts.repeat(vectors)]))
    fours, down = _in_fours(rights), down * vectors + lanes[:, None]
    used, tile = np.unique(down // SIDE * len(fours) + across // SIDE, return_inverse=True)
    bounds = (used // len(fours)).searchsorted(np.arange(len(groups) + 1))
    places = (tile.reshape(down.shape) * SIDE + down % SIDE) * SIDE + across % SIDE
    is_wide = np.bincount(tile.ravel(), down.ravel() % SIDE) > 0
    listed = np.column_stack([fours[used % len(fours)], is_wide])
    return Tiling((as_ints(groups), as_ints(bounds), as_ints(listed)), places)
