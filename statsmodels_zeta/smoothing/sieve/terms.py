"""Which products of polynomials to search, simplest first.

Each variable has two coordinates: its spread-out scale, and its own units. Low powers in its own
units are searched too, since those follow a skewed variable into its tail.
"""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, combinations, combinations_with_replacement, groupby, product
from math import inf, prod, sqrt
from typing import NamedTuple

from statsmodels_zeta.smoothing.sieve.series import Term

# The order of each variable in a product. A factor's order 1 stands for all of its contrasts.
Orders = tuple[tuple[int, int], ...]

# A product's complexity is this norm of its orders: at 2, no direction is favoured.
_NORM = 2


class Variable(NamedTuple):
    """What the choice of terms needs to know about a variable."""

    highest_order: int
    is_factor: bool = False
    is_plain: bool = False

    @property
    def has_units(self) -> bool:
        """Whether powers in the variable's own units differ from those on its spread-out scale."""
        return not self.is_factor and self.highest_order > 2


@dataclass(frozen=True, eq=False)
class Family:
    """One kind of departure from the model, as terms of rising complexity.

    Attributes
    ----------
    variables : tuple of int
        The variables that it is a function of.
    terms : tuple of Term
    ends : tuple of int
        The lengths at which ``terms`` can be cut without favouring a variable or a level.
    """

    variables: tuple[int, ...]
    terms: tuple[Term, ...]
    ends: tuple[int, ...]

    def cut(self, length: float) -> int:
        """Return the first place to cut at or after ``length``."""
        return self.ends[min(bisect_left(self.ends, length), len(self.ends) - 1)]

    def groups(self) -> Iterator[tuple[Term, ...]]:
        """Yield the terms between one cut and the next."""
        return (self.terms[a:b] for a, b in zip((0, *self.ends), self.ends, strict=False))


@dataclass(frozen=True)
class Catalogue:
    """The terms of some variables, whose coordinates are numbered in order."""

    variables: tuple[Variable, ...]

    @cached_property
    def starts(self) -> list[int]:
        """Each variable's first coordinate, then the number of coordinates."""
        return [0, *accumulate(1 + variable.has_units for variable in self.variables)]

    @cached_property
    def owners(self) -> list[int]:
        """The variable of each coordinate."""
        return [j for j, v in enumerate(self.variables) for _ in range(1 + v.has_units)]

    def orders(self, term: Term) -> Orders:
        """Return the variables of a term with their orders."""
        pairs = ((self.owners[coordinate], order) for coordinate, order in term)
        return tuple((j, 1 if self.variables[j].is_factor else order) for j, order in pairs)

    def complexity(self, term: Term) -> float:
        """Return a number that orders terms from smooth to rough."""
        return sum(order**_NORM for _, order in self.orders(term))

    def expand(self, orders: Orders, in_units: bool = False) -> list[Term]:
        """Return the terms of one product: one for each combination of its factors' contrasts."""
        choices = []
        for j, order in orders:
            variable, start = self.variables[j], self.starts[j]
            if variable.is_factor:
                choices.append([(start, k + 1) for k in range(variable.highest_order)])
            else:
                own = variable.has_units and (in_units or (variable.is_plain and order == 1))
                choices.append([(start + own, order)])
        return list(product(*choices))

    def powers(self, among: Iterable[int], degree: int) -> list[Term]:
        """Return the products of exactly that degree, in the variables' own units."""
        terms = []
        for chosen in combinations_with_replacement(among, degree):
            orders = tuple((j, len(list(same))) for j, same in groupby(chosen))
            if all(order <= self._top(j) for j, order in orders) and self._width(orders) <= 64:
                terms += self.expand(orders, in_units=True)
        return terms

    def within(self, limits: Sequence[float], most: int) -> list[Term]:
        """Return the products whose orders, as shares of ``limits``, have a norm of at most 1."""
        steps = {j: 1 / limit for j, limit in enumerate(limits)}
        terms: list[Term] = []
        for cost, orders in self._ascending(steps):
            if cost > 1 + 1e-9 or len(terms) > most:
                break
            terms += self.expand(orders)
        return terms

    @lru_cache(maxsize=4096)  # noqa: B019  (catalogues are small, and equal ones share entries)
    def family(self, among: tuple[int, ...], most: int, mixed_only: bool = False) -> Family:
        """Return about ``most`` terms in ``among``: in all of them at once if ``mixed_only``."""
        steps = {j: sqrt(self._width(((j, 1),))) for j in among}
        terms: list[Term] = []
        if mixed_only and self._width(tuple((j, 1) for j in among)) <= most:
            terms = self.expand(tuple((j, 1) for j in among), in_units=True)
        ends = [len(terms)]
        for _, tied in groupby(self._ascending(steps), key=lambda pair: round(pair[0], 9)):
            products = [o for _, o in tied if not mixed_only or len(o) == len(among)]
            if len(terms) + sum(map(self._width, products)) > most:
                break
            terms = list(dict.fromkeys(terms + [t for o in products for t in self.expand(o)]))
            ends.append(len(terms))
        return Family(among, tuple(terms), tuple(sorted(set(ends) - {0})) or (0,))

    def pairs(self, among: Iterable[int], most: int) -> list[Family]:
        """Return the interaction of each pair of variables."""
        return [self.family(pair, most, True) for pair in combinations(among, 2)]

    def _top(self, j: int) -> int:
        return 1 if self.variables[j].is_factor else self.variables[j].highest_order

    def _width(self, orders: Orders) -> int:
        factors = (self.variables[j] for j, _ in orders if self.variables[j].is_factor)
        return prod(factor.highest_order for factor in factors)

    def _ascending(self, steps: dict[int, float]) -> Iterator[tuple[float, Orders]]:
        """Yield every product in the variables of ``steps``, by the norm of order × step."""
        heap: list[tuple[float, Orders]] = [(0.0, ())]
        while heap:
            cost, orders = heapq.heappop(heap)
            if orders:
                yield cost, orders
            last, order = orders[-1] if orders else (-inf, 0)
            # Raising only the last variable, or a later one, reaches each product once.
            for j, step in steps.items():
                if j > last:
                    heapq.heappush(heap, (cost + step**_NORM, (*orders, (j, 1))))
                elif j == last and order < self._top(j):
                    rise = ((order + 1) ** _NORM - order**_NORM) * step**_NORM
                    heapq.heappush(heap, (cost + rise, (*orders[:-1], (j, order + 1))))
