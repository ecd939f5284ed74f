"""The products of polynomials that can be searched, from smooth to rough."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb, prod
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.smoothing.sieve.series import Term

_MOST_CONTRASTS = 6000  # in all pairs, and a quarter of that in all triples


class Variable(NamedTuple):
    """What the choice of terms needs to know about an axis."""

    highest_order: int
    is_factor: bool = False
    interacts: bool = True


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Candidate terms. A family holds those in one set of variables: a curve, a pair and so on.

    Attributes
    ----------
    terms : tuple of Term
    families : tuple of tuple
        The variables of each family.
    family : ndarray
        Each term's family.
    orders : ndarray
        Each term's order in each variable of its family, padded with zeros. All the contrasts of
        a factor with L levels have the order √(L − 1).
    position : ndarray
        How many terms of its family are at most as rough as each.
    """

    terms: tuple[Term, ...]
    families: tuple[tuple[int, ...], ...]
    family: IntArray
    orders: FloatArray
    position: FloatArray

    def roughness(self, cost: float, steps: FloatArray | None = None) -> FloatArray:
        """Return the norm of each term's orders, times ``cost`` for each variable but one.

        ``steps`` is the worth of an order in each variable, by default 1.
        """
        orders = self.orders
        if steps is not None:
            width = orders.shape[1]
            padded = np.array([f + (0,) * (width - len(f)) for f in self.families])
            orders = orders * steps[padded[self.family]]
        return np.linalg.norm(orders, axis=1) * cost ** (np.count_nonzero(self.orders, axis=1) - 1)


def rank_of(roughness: FloatArray, counts: FloatArray | float = 1.0) -> FloatArray:
    """Return how many terms precede each, plus half of those that tie with it."""
    _, tie = np.unique(roughness.round(9), return_inverse=True)
    sizes = np.bincount(tie, np.broadcast_to(counts, tie.shape))
    return (np.cumsum(sizes) - (sizes - 1) / 2)[tie]


@lru_cache(maxsize=64)
def list_terms(variables: tuple[Variable, ...], most_ways: int, budget: int) -> Catalogue:
    """List about ``budget`` curves, as many pairs, and so on up to ``most_ways`` variables.

    Every pair gets at least its smoothest product, unless its factors have too many contrasts.
    """
    joining = [j for j, variable in enumerate(variables) if variable.interacts]
    ways = min(most_ways, max(len(joining), 1))
    terms: list[Term] = []
    families: list[tuple[int, ...]] = []
    rows: list[tuple[float, ...]] = []
    positions: list[float] = []
    for size in range(1, ways + 1):
        among = range(len(variables)) if size == 1 else joining
        count = comb(len(among), size)
        if size > 2 and count > budget:
            break
        for chosen in combinations(among, size):
            members = tuple(variables[j] for j in chosen)
            if members[0].highest_order == 0:
                continue
            width = prod(v.highest_order for v in members if v.is_factor)
            if width > 1 and size > 1 and width * count > _MOST_CONTRASTS / (size - 1) ** 2:
                continue
            degrees, orders, position = _smoothest(members, budget // (count + (size == 1 < ways)))
            terms += (tuple(zip(chosen, each, strict=True)) for each in degrees)
            rows += ((len(families), *each, *[0.0] * (ways - size)) for each in orders)
            positions += position
            families.append(chosen)
    table = np.reshape(rows, (-1, ways + 1))
    family = table[:, 0].astype(np.int64)
    return Catalogue(tuple(terms), tuple(families), family, table[:, 1:], np.array(positions))


@lru_cache(maxsize=4096)
def _smoothest(
    variables: tuple[Variable, ...], most: int
) -> tuple[list[tuple[int, ...]], list[list[float]], list[float]]:
    """Return the degrees, orders and positions of a family's ``most`` first terms, with ties."""
    numeric = sum(not variable.is_factor for variable in variables)
    reach = round((2 * max(most, 1)) ** (1 / max(numeric, 1)))
    tops = [v.highest_order if v.is_factor else min(v.highest_order, reach) for v in variables]
    degrees = np.indices(tops).reshape(len(tops), -1).T + 1
    orders = np.where([v.is_factor for v in variables], np.sqrt(tops), degrees)
    norms = np.sum(orders**2, axis=1).round(9)
    ordered = np.sort(norms)
    kept = np.flatnonzero(norms <= ordered[min(max(most, 1), len(norms)) - 1])
    position = ordered.searchsorted(norms[kept], "right")
    return list(map(tuple, degrees[kept].tolist())), orders[kept].tolist(), position.tolist()
