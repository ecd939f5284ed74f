"""Projection off fixed effects, without their dummies.

The set with most levels has diagonal normal equations, and is eliminated exactly. What is left for
the other sets, the Schur complement, is factorised if it is small, and else solved iteratively.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, lapack, solve_triangular

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.core.records import Covariate, MeanFit

_MOST_DENSE_LEVELS = 2000
_MOST_LEVERAGE_LEVELS = 200  # each costs a pass over the rows
_MOST_ITERATIONS = 400
_REDUNDANT = 1e-11  # the share of a dummy's squared length that the others leave
_RIDGE = 1e-14
_TOLERANCE = 1e-13


@compiled
def _totals(levels: IntArray, loadings: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
    totals = np.zeros((len(vectors), count))
    for b in range(len(vectors)):
        for i in range(len(levels)):
            value = vectors[b, i] * loadings[i]
            for s in range(levels.shape[1]):
                totals[b, levels[i, s]] += value
    return totals


@compiled
def _add_block(
    levels: IntArray, loadings: FloatArray, block: FloatArray, totals: FloatArray
) -> None:
    """Add many vectors on a few rows to ``totals``, in which a level's sums lie together."""
    row = np.empty(len(block))
    for i in range(len(levels)):
        for b in range(len(block)):
            row[b] = block[b, i] * loadings[i]
        for s in range(levels.shape[1]):
            level = levels[i, s]
            for b in range(len(block)):
                totals[level, b] += row[b]


@compiled
def _subtract(
    levels: IntArray, slopes: FloatArray, effects: FloatArray, vectors: FloatArray
) -> FloatArray:
    rest = np.empty_like(vectors)
    for b in range(len(vectors)):
        for i in range(len(levels)):
            total = 0.0
            for s in range(levels.shape[1]):
                total += effects[b, levels[i, s]]
            rest[b, i] = vectors[b, i] - slopes[i] * total
    return rest


class Footprint(NamedTuple):
    """Vectors' products with the largest set's unit columns, and with the others net of those."""

    largest: FloatArray
    others: FloatArray


class Absorption:
    """The orthogonal projection off the columns dummy × ``loadings``.

    Vectors are the rows of 2-D arrays, already scaled by the root of the weights. Levels are
    numbered through the sets in their order.

    Parameters
    ----------
    codes : sequence of ndarray
        For each set of effects, each row's level: 0, 1, ...
    loadings : ndarray or None
        √weight × slope on each row, which may be zero. None means 1.

    Examples
    --------
    >>> Absorption([np.array([0, 0, 1, 1])], None).residualise(np.array([[1.0, 3, 5, 9]]))
    array([[-1.,  1., -2.,  2.]])
    """

    def __init__(self, codes: Sequence[IntArray], loadings: FloatArray | None) -> None:
        sets = [as_ints(each) for each in codes]
        self._starts = np.cumsum([0, *(each.max() + 1 for each in sets)])
        self._levels = np.column_stack(sets)
        self._levels += self._starts[:-1]
        self._count = int(self._starts[-1])
        self._loadings = np.ones(len(sets[0])) if loadings is None else as_floats(loadings)
        self._mass = self.totals(self._loadings[None])[0]
        self._inverse = 1 / np.where(self._mass > 0, self._mass, np.inf)
        self._order = np.argsort(-np.diff(self._starts), kind="stable")
        self._largest = slice(*self._starts[self._order[0] :][:2])

    def totals(self, vectors: FloatArray, loadings: FloatArray | None = None) -> FloatArray:
        """Return the inner products with the columns, or with the dummies times ``loadings``."""
        loadings = self._loadings if loadings is None else loadings
        if np.shape(vectors)[1:] != loadings.shape:  # compiled code checks no bounds
            raise ValueError(f"vectors needs {len(loadings)} columns, received {np.shape(vectors)}")
        return _totals(self._levels, loadings, as_floats(vectors), self._count)

    def solve(self, totals: FloatArray) -> FloatArray:
        """Return effects that solve the normal equations. Redundant levels get zero."""
        effects = np.zeros(totals.shape)
        np.multiply(
            totals[:, self._largest], self._inverse[self._largest], effects[:, self._largest]
        )
        if not len(self._free):
            return effects
        own = totals[:, self._free] * np.sqrt(self._inverse[self._free])
        others = self._schur.solve(own - effects[:, self._largest] @ self._schur.cross)
        return self._with_others(effects, others)

    def _with_others(self, effects: FloatArray, others: FloatArray) -> FloatArray:
        """Enter the other sets' scaled effects, and take their means from the largest set's."""
        effects[:, self._largest] -= others @ self._schur.means.T
        effects[:, self._free] = others * np.sqrt(self._inverse[self._free])
        return effects

    def footprint(self, blocks: Iterable[tuple[slice, FloatArray]], count: int) -> Footprint:
        """Return that of ``count`` vectors, which are given on a few rows at a time."""
        totals = np.zeros((self._count, count))
        for rows, block in blocks:
            _add_block(self._levels[rows], self._loadings[rows], block, totals)
        root, largest = np.sqrt(self._inverse)[:, None], totals[self._largest]
        others = totals[self._free] * root[self._free]
        if len(others):
            others -= self._schur.means.T @ largest
        largest *= root[self._largest]
        return Footprint(largest, others)

    def overlap(self, first: Footprint, second: Footprint) -> FloatArray:
        """Return the inner products of two sets of vectors' projections on the columns."""
        products = first.largest.T @ second.largest
        if len(first.others):
            products += self._schur.solve(first.others.T) @ second.others
        return products

    def residualise(self, vectors: FloatArray) -> FloatArray:
        """Return the part of each vector that is orthogonal to the columns."""
        effects = self.solve(self.totals(vectors))
        return _subtract(self._levels, self._loadings, effects, as_floats(vectors))

    def tabulate(self, labels: IntArray, values: FloatArray) -> sparse.csr_array:
        """Sum ``values`` by label (rows) and level (columns)."""
        sets = self._levels.shape[1]
        places = np.repeat(labels, sets), self._levels.ravel()
        return sparse.csr_array((np.repeat(values, sets), places), (labels.max() + 1, self._count))

    def explained(self, vector: FloatArray, groups: IntArray) -> FloatArray:
        """Return what the sets, each alone, explain of ``vector`` cut down to each group."""
        return self.tabulate(groups, vector * self._loadings).power(2) @ self._inverse

    @cached_property
    def rank(self) -> int:
        """The number of independent columns.

        With three or more sets, and over 2,000 levels outside the largest, it is an upper bound.
        """
        rest = self._schur.rank if len(self._order) > 2 and len(self._free) else len(self._free)
        return int(np.count_nonzero(self._mass[self._largest])) + rest

    @property
    def has_exact_leverage(self) -> bool:
        """Whether the sets other than the largest have at most 200 independent levels."""
        return len(self._free) <= _MOST_LEVERAGE_LEVELS

    @cached_property
    def leverage(self) -> FloatArray:
        """The diagonal of the projection on the columns.

        Unless ``has_exact_leverage``, it is 1 − Π(1 − h) over each set's own leverage h, as in a
        balanced panel. The part beyond the largest set's is cut if the total would exceed ``rank``.
        """
        own = np.minimum(self._loadings[:, None] ** 2 * self._inverse[self._levels], 1)
        first, zeros = own[:, self._order[0]], np.zeros((1, len(own)))
        if self.has_exact_leverage:
            extra = zeros[0].copy()
            for direction in self._schur.directions() if len(self._free) else ():
                effects = self._with_others(np.zeros((1, self._count)), direction[None])
                extra += _subtract(self._levels, self._loadings, effects, zeros)[0] ** 2
        else:
            extra = (1 - first) * (1 - np.prod(1 - own[:, self._order[1:]], axis=1))
            extra /= max(extra.sum() / (self.rank - first.sum()), 1)
        return np.clip(first + extra, 0, 1)

    @cached_property
    def _gram(self) -> sparse.csr_array:
        """The rows of the normal equations for all sets but the largest."""
        rows, sets = self._levels.shape
        others = self._levels[:, np.sort(self._order[1:])]

        def dummies(levels: IntArray, values: FloatArray) -> sparse.csr_array:
            index = np.int32 if rows * sets < 2**31 else np.int64
            starts = np.arange(0, levels.size + 1, levels.shape[1], dtype=index)
            return sparse.csr_array(
                (values, levels.ravel().astype(index), starts), (rows, self._count)
            )

        # A product of sparse matrices adds up the rows of each cell without sorting them.
        weighted = dummies(others, np.repeat(self._loadings**2, sets - 1)).T.tocsr()
        gram = weighted @ dummies(self._levels, np.ones(rows * sets, np.int8))
        gram.eliminate_zeros()
        return gram

    @cached_property
    def _free(self) -> IntArray:
        """The other sets' levels, less one in each component that links them to a larger set."""
        from scipy.sparse.csgraph import connected_components

        sets = [np.arange(*self._starts[s : s + 2]) for s in self._order]
        sets = [levels[self._mass[levels] > 0] for levels in sets]
        free = [np.empty(0, np.int64)]
        for number, levels in enumerate(sets[1:], 1):
            levels = levels[np.argsort(-self._mass[levels])]  # the best reference is the heaviest
            references = []
            for larger in sets[:number]:
                graph = self._gram[levels][:, np.concatenate([levels, larger])]
                graph.resize(graph.shape[1], graph.shape[1])
                components = connected_components(graph, directed=False)[1][: len(levels)]
                references.append(np.unique(components, return_index=True)[1])
            free.append(np.delete(levels, max(references, key=len)))
        return np.sort(np.concatenate(free))

    @cached_property
    def _schur(self) -> "_SchurComplement":
        root = _diagonal(np.sqrt(self._inverse[self._free]))
        rows = root @ self._gram[self._free]
        cross = rows[:, self._largest].T.tocsr()
        means = _diagonal(self._inverse[self._largest]) @ cross
        return _SchurComplement(rows[:, self._free] @ root, cross, means)


def _diagonal(values: FloatArray) -> sparse.csr_array:
    return sparse.diags_array(values, format="csr")


class _SchurComplement:
    """The equations ``own − cross' means``, in which ``own`` has a unit diagonal."""

    def __init__(self, own: Any, cross: Any, means: Any) -> None:
        self.own, self.cross, self.means = own, cross, means
        self.rank = self.size = own.shape[0]
        self._sparse_factor: Any = None
        if self.size <= _MOST_DENSE_LEVELS:
            matrix = self._matrix().toarray()
            factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=_REDUNDANT)
            self.rank = int(rank) if matrix.diagonal().max() > _REDUNDANT else 0
            self._kept, self._factor = pivots[: self.rank] - 1, factor[: self.rank, : self.rank]

    def _matrix(self) -> Any:
        return self.own - self.cross.T @ self.means

    def _times(self, columns: FloatArray) -> FloatArray:
        return self.own @ columns - self.cross.T @ (self.means @ columns)

    def directions(self) -> FloatArray:
        """Return rows that are orthonormal under a small system's matrix, and span its range."""
        found = np.zeros((self.rank, self.size))
        if self.rank:
            found[:, self._kept] = solve_triangular(self._factor, np.eye(self.rank)).T
        return found

    def solve(self, targets: FloatArray) -> FloatArray:
        """Return a solution for each row of ``targets``."""
        found = np.zeros(targets.shape)
        if self.size > _MOST_DENSE_LEVELS:
            columns = np.ascontiguousarray(targets.T)
            limit = _TOLERANCE**2 * np.einsum("ij,ij->j", columns, columns)
            found = self._with_ridge(columns, limit)
            # A step of refinement takes the ridge's bias out.
            return (found + self._with_ridge(_RIDGE * found, limit)).T
        if self.rank:
            found[:, self._kept] = cho_solve((self._factor, False), targets[:, self._kept].T).T
        return found

    def _with_ridge(self, columns: FloatArray, limit: FloatArray) -> FloatArray:
        """Solve with a faint ridge, since three sets can have redundancies that no pair shows.

        Iteration is fast where the levels are well connected. Where it is slow they form chains,
        whose sparse factors have little fill.
        """
        if self._sparse_factor is None:
            found = _conjugate_gradients(lambda x: self._times(x) + _RIDGE * x, columns, limit)
            if found is not None:
                return found
            from scipy.sparse.linalg import splu

            matrix = (self._matrix() + _diagonal(np.full(self.size, _RIDGE))).tocsc()
            options = {"SymmetricMode": True}
            self._sparse_factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options=options)
        return self._sparse_factor.solve(columns)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sparse_factor": None}  # SuperLU does not pickle


def _conjugate_gradients(
    times: Callable[[FloatArray], FloatArray], targets: FloatArray, limit: FloatArray
) -> FloatArray | None:
    """Bring each column's squared residual under ``limit``, or return None.

    SciPy's ``cg`` takes one column at a time, and about three times the CPU time for ten.
    """
    found, resid, direction = np.zeros(targets.shape), targets.copy(), targets.copy()
    size = np.einsum("ij,ij->j", resid, resid)
    for _ in range(_MOST_ITERATIONS):
        if not (active := size > limit).any():
            return found
        moved = times(direction)
        step = size / np.where(active, np.einsum("ij,ij->j", direction, moved), np.inf)
        found += step * direction
        resid -= step * moved
        last, size = size, np.einsum("ij,ij->j", resid, resid)
        direction = resid + direction * (size / np.where(active, last, np.inf))
    return None


class Within:
    """The within transformation of unscaled columns, as an estimator with effects makes it.

    The effects solve Σ weight × residual = 0 in each level, as in least squares and in Poisson
    regression. ``slope`` is the derivative of the mean in an effect, and None means 1.
    """

    def __init__(
        self,
        factors: Sequence[Covariate],
        weights: FloatArray | None,
        slope: FloatArray | None = None,
    ) -> None:
        ones = np.ones(len(factors[0].values))
        self.factors, self.weights = factors, ones if weights is None else as_floats(weights)
        self.slope = ones if slope is None else as_floats(slope)
        codes = [as_ints(factor.values) for factor in factors]
        plain = weights is None and slope is None
        self.absorption = Absorption(codes, ones if plain else np.sqrt(self.weights * self.slope))

    @property
    def precisions(self) -> FloatArray:
        """The weights under which the transformation is an orthogonal projection."""
        return self.weights / self.slope

    @classmethod
    def of(cls, fit: MeanFit) -> "Within | None":
        """Return the transformation of a fit, or None if it absorbs nothing."""
        if not fit.absorbed:
            return None
        weights = fit.prior_weights
        if fit.frequencies is not None:
            weights = fit.frequencies * (1 if weights is None else weights)
        return cls(fit.absorbed, weights, fit.link_slope)

    def reweighted(self, extra: FloatArray) -> "Within":
        """Return the transformation with the weights multiplied by ``extra``."""
        return Within(self.factors, self.weights * extra, self.slope)

    def __call__(self, columns: FloatArray) -> FloatArray:
        """Return n × k ``columns`` net of the effects, on rows of weight zero too."""
        vectors, absorption = as_floats(columns.T), self.absorption
        effects = absorption.solve(absorption.totals(vectors, self.weights))
        return _subtract(absorption._levels, self.slope, effects, vectors).T
