"""Inner products of terms in a few coordinates, from the sums of single terms.

Since 2·Tⱼ·Tₖ = Tⱼ₊ₖ + T|ⱼ₋ₖ|, there are far fewer of those sums than of pairs of terms.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, IntArray
from statsmodels_zeta.core.compute import row_blocks
from statsmodels_zeta.smoothing.sieve.layout import Layout

_FEW_COORDINATES, _MOST_MOMENTS = 3, 4_000_000
_CACHED_PAIRS = 8192


class Factored(NamedTuple):
    """Terms as polynomials in the main coordinates, times whatever else they hold.

    Attributes
    ----------
    main : ndarray
        The coordinates that many terms use.
    orders : ndarray
        A row for each of those, and a column for each term.
    is_main : ndarray
        The terms that hold nothing else.
    multiplier : ndarray
        The coordinate, if all else that a term holds is one coordinate itself; and otherwise −1.
    """

    main: IntArray
    orders: IntArray
    is_main: BoolArray
    multiplier: IntArray

    @classmethod
    def of(cls, terms: Layout) -> "Factored":
        """Find the main coordinates."""
        uses = np.bincount(terms.coordinates[terms.orders > 0])
        main = np.sort(np.argsort(-uses, kind="stable")[:_FEW_COORDINATES])
        main = main[uses[main] > len(terms) / 8]
        matches = terms.coordinates == main[:, None, None]
        rest = terms.orders * ~matches.any(axis=0)
        degree, other = rest.sum(axis=1), np.sum(terms.coordinates * rest, axis=1)
        orders = np.sum(terms.orders * matches, axis=2)
        return cls(main, orders, degree == 0, np.where(degree == 1, other, -1))

    @property
    def has_moments(self) -> bool:
        """Whether many terms are main ones, and their moments fit into a table."""
        size = prod((2 * self.orders.max(axis=1) + 1).tolist())
        return bool(len(self.main) and self.is_main.mean() >= 1 / 3 and size <= _MOST_MOMENTS)


def products_from_moments(
    main: IntArray,
    first: IntArray,
    second: IntArray,
    project: Callable[[Layout], FloatArray],
    known: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return, for each of some vectors, its sums with the products of two sets of terms.

    Parameters
    ----------
    main : ndarray
        The coordinates.
    first, second : ndarray
        The terms' orders in each.
    project : callable
        Returns each vector's sums with single terms.
    known : ndarray
        Those sums by vector and by the order in each coordinate, with NaN where none was taken.
        It is returned too, enlarged.
    """
    shape = tuple(np.maximum(first.max(axis=1) + second.max(axis=1) + 1, known.shape[1:]))
    table = np.full((len(known), *shape), np.nan)
    table[tuple(map(slice, known.shape))] = known
    strides = np.array([prod(shape[c + 1 :]) for c in range(len(shape))])
    moments, is_needed = table.reshape(len(known), -1), np.zeros(shape, bool)
    is_needed.ravel()[(strides @ first)[:, None] + strides @ second] = True
    # Differences of orders lie below their sums.
    for axis in range(len(shape)):
        backwards = np.flip(is_needed, axis)
        np.logical_or.accumulate(backwards, axis, out=backwards)
    if len(new := np.flatnonzero(is_needed.ravel() & np.isnan(moments[0]))):
        # With the longest coordinate last, the fewest products of the others are formed.
        by_reach = np.argsort([0, *shape], kind="stable")
        orders = np.transpose(np.unravel_index(new, (1, *shape)))[:, by_reach]
        coordinates = np.broadcast_to(np.append(0, main)[by_reach], orders.shape)
        moments[:, new] = project(Layout(coordinates, orders))
    products = np.zeros((len(known), first.shape[1], second.shape[1]))
    for rows in row_blocks(first.shape[1], 1 + _CACHED_PAIRS // second.shape[1]):
        places: list[Any] = [0]
        for own, other in zip(
            first[:, rows] * strides[:, None], second * strides[:, None], strict=True
        ):
            pairs = own[:, None] + other, np.abs(own[:, None] - other)
            places = [place + pair for place in places for pair in pairs]
        for place in places:
            products[:, rows] += moments.take(place, axis=1)
    products /= 2 ** len(shape)
    return products, table
