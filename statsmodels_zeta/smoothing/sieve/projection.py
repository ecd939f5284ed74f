"""Least squares on a growing list of terms, each made orthogonal to those before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, as_floats
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign, Term

# A term is dropped if less than this share of it is new.
_LEAST_NOVELTY = 1e-7
# Many nearly dependent terms can be singular together, though none is dropped alone.
_RIDGE = 1e-11


@dataclass(frozen=True, eq=False)
class Projection:
    """The projection of one coordinate, the target, on the span of some terms.

    Attributes
    ----------
    design : SeriesDesign
    target : Term
    terms : tuple of Term
        The linearly independent terms, in order.
    seen : frozenset of Term
        Those and the terms that were dropped.
    gram : ndarray
        Inner products of the target, first, and of ``terms``.
    factor : ndarray
        The lower Cholesky factor of the terms' inner products.
    """

    design: SeriesDesign
    target: Term
    terms: tuple[Term, ...]
    seen: frozenset[Term]
    gram: FloatArray
    factor: FloatArray

    @classmethod
    def onto(cls, design: SeriesDesign, target: Term, terms: Iterable[Term]) -> "Projection":
        """Project ``target`` on ``terms``."""
        listed = tuple(dict.fromkeys(terms))
        return cls._factored(design, target, listed, listed, design.gram([target, *listed]))

    def extended(self, terms: Iterable[Term]) -> "Projection":
        """Return the projection on these terms too."""
        new = tuple(term for term in dict.fromkeys(terms) if term not in self.seen)
        if not new:
            return self
        known = len(self.gram)
        rows = self.design.gram([self.target, *self.terms, *new], known)
        gram = np.block([[self.gram, rows[:, :known].T], [rows]])
        return self._factored(self.design, self.target, self.terms + new, [*self.seen, *new], gram)

    def restricted(self, positions: Sequence[int]) -> "Projection":
        """Return the projection on the terms at ``positions``, in that order, from stored sums."""
        rows = [0, *(k + 1 for k in positions)]
        terms = tuple(self.terms[k] for k in positions)
        return self._factored(self.design, self.target, terms, terms, self.gram[np.ix_(rows, rows)])

    @classmethod
    def _factored(
        cls,
        design: SeriesDesign,
        target: Term,
        terms: tuple[Term, ...],
        seen: Iterable[Term],
        gram: FloatArray,
    ) -> "Projection":
        factor, keep = _cholesky(as_floats(gram[1:, 1:]))
        if not keep.all():
            rows = np.flatnonzero(np.append(True, keep))
            gram = gram[np.ix_(rows, rows)]
            terms = tuple(term for term, kept in zip(terms, keep, strict=True) if kept)
        rank = len(terms)
        return cls(design, target, terms, frozenset(seen), gram, factor[:rank, :rank])

    @cached_property
    def effects(self) -> FloatArray:
        """The target's inner product with each orthonormal direction."""
        return self.orthonormal(self.gram[1:, 0])

    def orthonormal(self, products: FloatArray) -> FloatArray:
        """Turn inner products with the terms into those with the orthonormal directions."""
        return solve_triangular(self.factor, products, lower=True, check_finite=False)

    def coefficients(self, effects: FloatArray) -> FloatArray:
        """Turn rows of weights on the orthonormal directions into weights on the terms."""
        return solve_triangular(self.factor, effects.T, lower=True, trans=1, check_finite=False).T

    def functions(self, effects: FloatArray) -> FloatArray:
        """Evaluate the combination of orthonormal directions in each row of ``effects``."""
        return self.design.evaluate(self.terms, self.coefficients(effects))


@compiled
def _cholesky(gram: FloatArray) -> tuple[FloatArray, BoolArray]:
    size = len(gram)
    factor = np.zeros((size, size))
    keep = np.zeros(size, dtype=np.bool_)
    kept = np.empty(size, dtype=np.int64)
    rank = 0
    for k in range(size):
        row = factor[rank]
        novelty = gram[k, k] * (1 + _RIDGE)
        for j in range(rank):
            earlier = factor[j]
            value = gram[k, kept[j]]
            for i in range(j):
                value -= row[i] * earlier[i]
            row[j] = value / earlier[j]
            novelty -= row[j] * row[j]
        # Through large weights on earlier terms, the ridge alone can make a term look new.
        weights, from_ridge = row[:rank].copy(), 0.0
        for j in range(rank - 1, -1, -1):
            earlier = factor[j]
            weight = weights[j] / earlier[j]
            from_ridge += _RIDGE * weight**2 * gram[kept[j], kept[j]]
            for i in range(j):
                weights[i] -= weight * earlier[i]
        if novelty > _LEAST_NOVELTY * gram[k, k] + 3 * from_ridge:
            row[rank] = np.sqrt(novelty)
            keep[k], kept[rank] = True, k
            rank += 1
    return factor, keep
