"""The monomials of a local polynomial, and the windows in which they are summed."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from math import comb, sqrt
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.checks import check_count
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.smoothing.kernels import Kernel

MOST_TERMS = 130
MOST_DEGREE = 7


def term_count(dimension: int, degree: int) -> int:
    """Return the number of monomials up to ``degree``."""
    return comb(dimension + degree, degree)


def choose_degree(degree: int | None, dimension: int) -> int:
    """Check ``degree``. For None, return the least p ≥ 1 with p > d/2 − 1.

    Examples
    --------
    >>> [choose_degree(None, d) for d in range(1, 7)]
    [1, 1, 1, 2, 2, 3]
    """
    degree = max(1, dimension // 2) if degree is None else check_count("degree", degree, 0)
    if degree > MOST_DEGREE or term_count(dimension, degree) > MOST_TERMS:
        raise LimitError(
            f"a local polynomial of degree {degree} in {dimension} numeric covariates is past the "
            f"limit of degree {MOST_DEGREE} and {MOST_TERMS} terms; lower the degree, or use "
            "fewer covariates or an additive smoother"
        )
    return degree


class Monomials(NamedTuple):
    """Monomials in order of degree: 1, then each covariate, and so on.

    Monomial ``k`` is monomial ``parents[k]`` times covariate ``axes[k]``.
    """

    degrees: IntArray
    parents: IntArray
    axes: IntArray


@cache
def _positions(dimension: int, degree: int) -> dict[tuple[int, ...], int]:
    # A monomial is the sorted tuple of its factors: (0, 0, 1) is x0² x1.
    terms = (
        term
        for order in range(degree + 1)
        for term in combinations_with_replacement(range(dimension), order)
    )
    return {term: position for position, term in enumerate(terms)}


@cache
def monomials(dimension: int, degree: int) -> Monomials:
    """Return the monomials up to ``degree``."""
    positions = _positions(dimension, degree)
    rows = [(len(term), positions[term[:-1]], term[-1] if term else 0) for term in positions]
    return Monomials(*map(as_ints, zip(*rows, strict=True)))


@cache
def products(dimension: int, degree: int) -> IntArray:
    """Return the position of the product of each pair of monomials up to ``degree``."""
    terms, doubled = _positions(dimension, degree), _positions(dimension, 2 * degree)
    return as_ints([[doubled[tuple(sorted(a + b))] for b in terms] for a in terms])


@cache
def shift_steps(dimension: int, degree: int) -> IntArray:
    """Return the steps (monomial, its quotient, axis) of Horner's change of origin."""
    positions = _positions(dimension, degree)
    steps = [
        (position, positions[term[: term.index(axis)] + term[term.index(axis) + 1 :]], axis)
        for axis in range(dimension)
        for least in range(1, degree + 1)
        for term, position in reversed(positions.items())
        if term.count(axis) >= least
    ]
    return as_ints(steps).reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Window:
    """A product kernel whose weight is 1 at its centre.

    Attributes
    ----------
    kernel : Kernel
    widths : ndarray
        The bandwidth of each numeric covariate.
    ratios : ndarray
        For each factor, the weight of another level relative to that of the same level.
    """

    kernel: Kernel
    widths: FloatArray
    ratios: FloatArray

    @property
    def dimension(self) -> int:
        """The number of numeric covariates."""
        return len(self.widths)

    def squared(self) -> "Window":
        """Return the window whose weights are the squares of these."""
        widths = self.widths / sqrt(2) if self.kernel.is_gaussian else self.widths
        return Window(replace(self.kernel, outer=2 * self.kernel.outer), widths, self.ratios**2)

    def widened(self) -> "Window":
        """Return a window twice as wide, which also borrows a little from other levels."""
        return Window(self.kernel, 2 * self.widths, np.clip(2 * self.ratios, 1e-3, 1))


class Request(NamedTuple):
    """The sums Σ_j K(x_j − t) (x_j − t)^α v_j to take at each target t.

    Each row of ``values`` is a v, and takes every monomial α up to its entry in ``orders``.
    Differences are measured in ``units``. The sums are stacked with a column for each target.
    """

    window: Window
    values: FloatArray
    orders: tuple[int, ...]
    units: FloatArray

    @property
    def counts(self) -> IntArray:
        """The number of sums for each row of ``values``."""
        return _counts(len(self.units), self.orders)

    @property
    def width(self) -> int:
        """The number of sums in all."""
        return sum(self.counts.tolist())


@lru_cache
def _counts(dimension: int, orders: tuple[int, ...]) -> IntArray:
    return as_ints([term_count(dimension, order) for order in orders])


class Sums(NamedTuple):
    """Local sums, and for each target the distance from which they were moved to it.

    A sum of order k carries a rounding error in proportion to ``lever ** k``.
    """

    moments: FloatArray
    lever: FloatArray
