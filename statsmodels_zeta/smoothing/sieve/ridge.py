"""Ridge regression on a sieve, after the model's own directions are projected out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrsm

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.row_passes import map_rows
from statsmodels_zeta.smoothing.sieve.model_span import ModelSpan
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign, Term

_IN_THE_MODEL = 1e-9  # the share of a term that rounding error can leave
_ROUNDING = 1e-10
_PROBE_ENTRIES, _FEWEST_PROBES = 400_000, 3


@dataclass(frozen=True, eq=False)
class Sieve:
    """Terms, with the inner products that a fit of the residuals needs.

    Vectors are rows, and are scaled by the square root of the weights.

    Attributes
    ----------
    design : SeriesDesign
    model : ModelSpan
    resid : ndarray
        Orthogonal to the model.
    terms : tuple of Term
    gram : ndarray
        The inner products of the terms, net of the model's absorbed effects.
    squares : ndarray
        The terms' squared norms before that.
    products : ndarray
        A term's inner products with the residuals, and then with the model's basis, in each row.
    """

    design: SeriesDesign
    model: ModelSpan
    resid: FloatArray
    terms: tuple[Term, ...] = ()
    gram: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    squares: FloatArray = field(default_factory=lambda: np.empty(0))
    products: FloatArray = field(default_factory=lambda: np.empty(0))

    def with_terms(self, terms: Sequence[Term]) -> "Sieve":
        """Return the sieve that also has ``terms``. Sums already taken are not taken again."""
        joined, known = tuple(dict.fromkeys((*self.terms, *terms))), len(self.terms)
        if not (new := joined[known:]):
            return self
        rows = self.design.gram(joined, known)
        squares = np.append(self.squares, np.diag(rows[:, known:]))
        if (effects := self.model.effects) is not None:
            rows -= effects.overlap(self.design.blocks(joined), len(joined), known)
        products = self.design.project(new, [self.resid, *self.model.basis])
        return replace(
            self,
            terms=joined,
            gram=np.block([[self.gram, rows[:, :known].T], [rows]]),
            squares=squares,
            products=np.vstack([self.products, products]) if known else products,
        )

    def fit(self, terms: Sequence[Term], penalties: FloatArray) -> "RidgeFit":
        """Fit ``terms``, each of unit norm once the model is projected out, with penalties."""
        sieve = self.with_terms(terms)
        place = {term: k for k, term in enumerate(sieve.terms)}
        places = np.array([place[term] for term in terms], np.int64)
        products = sieve.products[places].reshape(len(places), 1 + len(self.model.basis))
        loadings = products[:, 1:]
        squares = np.diag(sieve.gram)[places] - np.einsum("kb,kb->k", loadings, loadings)
        novelty = squares / np.maximum(sieve.squares[places], 1e-300)
        live = np.flatnonzero(novelty > _IN_THE_MODEL)
        norms, gram = np.sqrt(squares[live]), sieve.gram.take(places[live], 0).take(places[live], 1)
        gram -= loadings[live] @ loadings[live].T
        gram /= norms
        gram /= norms[:, None]
        return RidgeFit(
            sieve=sieve,
            terms=tuple(terms[k] for k in live.tolist()),
            live=live,
            norms=norms,
            gram=gram,
            products=products[live] / norms[:, None],
            # A term that is nearly in the model has lost digits, which its penalty must cover.
            penalties=np.maximum(penalties[live], _ROUNDING / novelty[live]),
        )


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """The smoother S = Z(Z′Z + Λ)⁻¹Z′, and the quadratic form A = 2S − S² = RR′.

    Attributes
    ----------
    sieve : Sieve
    terms, live
        The terms that the model does not hold already, and their places among those given.
    norms : ndarray
        By which they are divided to give Z.
    gram, products, penalties : ndarray
        Z′Z, the rows of ``Sieve.products``, and the diagonal of Λ.
    more_probes : int
        A multiple of the usual memory for :attr:`probes`.
    """

    sieve: Sieve
    terms: tuple[Term, ...]
    live: IntArray
    norms: FloatArray
    gram: FloatArray
    products: FloatArray
    penalties: FloatArray
    more_probes: int = 1

    def _cholesky(self, penalties: FloatArray) -> FloatArray:
        matrix = self.gram.copy()
        matrix.flat[:: len(matrix) + 1] += penalties
        # The transpose is the same matrix, in the order that LAPACK overwrites.
        return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    @cached_property
    def _factor(self) -> FloatArray:
        """L, for which LL′ = Z′Z + Λ."""
        return self._cholesky(self.penalties)

    def _divided(self, columns: FloatArray, is_transposed: bool = False) -> FloatArray:
        """Return L⁻¹ or its transpose, times ``columns``."""
        if not self.terms:
            return columns
        return dtrsm(1.0, self._factor, columns, lower=True, trans_a=is_transposed)

    def _solved(self, products: FloatArray) -> FloatArray:
        return self._divided(self._divided(products[:, None]), True)[:, 0]

    @cached_property
    def smoother_root(self) -> FloatArray:
        """The coefficients of vectors whose outer products add up to S."""
        return self._divided(np.eye(len(self.terms)))

    @cached_property
    def coefficients(self) -> FloatArray:
        """Those of Se."""
        return self._solved(self.products[:, 0])

    @cached_property
    def twiced(self) -> FloatArray:
        """Those of Ae."""
        return self.coefficients + self._solved(self.penalties * self.coefficients)

    @cached_property
    def _half_root(self) -> FloatArray:
        return self._divided(self._cholesky(2 * self.penalties))

    @cached_property
    def root(self) -> FloatArray:
        """The coefficients of the columns of R."""
        return self._divided(self._half_root, True)

    @property
    def weights(self) -> FloatArray:
        """The weight of each term in A, if the terms were orthogonal."""
        return 1 - (self.penalties / (1 + self.penalties)) ** 2

    @cached_property
    def leverages(self) -> FloatArray:
        """The squared norm of each column of R. Their sum is the trace of A."""
        half, root = self._half_root, self.root
        penalised = np.einsum("k,kl,kl->l", self.penalties, root, root)
        return np.maximum(np.einsum("kl,kl->l", half, half) - penalised, 0)

    @cached_property
    def _probe(self) -> IntArray:
        """Deal the columns of R among as many probes as memory allows."""
        count = max(_FEWEST_PROBES, self.more_probes * _PROBE_ENTRIES // len(self.sieve.resid))
        return np.arange(len(self.terms)) % count

    @cached_property
    def probes(self) -> FloatArray:
        """The coefficients of vectors whose outer products add up, in expectation, to A.

        In all but large samples they are the columns of R, and the sum is exact.
        """
        size, count = len(self.terms), self._probe.max(initial=-1) + 1
        if count == size:
            return self.root.T
        signs = np.random.default_rng(0).choice([-1.0, 1.0], size)
        return ((self._probe == np.arange(count)[:, None]) * signs) @ self.root.T

    @property
    def unmixed(self) -> FloatArray:
        """Σa²/(Σa)² over the directions in each probe, by which its own square overcounts."""
        squares, sums = (np.bincount(self._probe, self.leverages**power) for power in (2, 1))
        return squares / np.maximum(sums**2, 1e-300)

    def functions(self, coefficients: FloatArray) -> FloatArray:
        """Evaluate, on every row, the function that each row of ``coefficients`` gives."""
        values = self.sieve.design.evaluate(self.terms, coefficients / self.norms)
        return self.sieve.model.subtract(values, coefficients @ self.products[:, 1:])

    @cached_property
    def fitted(self) -> FloatArray:
        """Se."""
        return self.functions(self.coefficients[None])[0]

    @cached_property
    def rest(self) -> FloatArray:
        """(I − S)e."""
        return map_rows(np.subtract, self.sieve.resid, self.fitted)

    def forget_rows(self) -> None:
        """Free the vectors that are cached. They are computed again if they are wanted."""
        for name in ("fitted", "rest"):
            vars(self).pop(name, None)
