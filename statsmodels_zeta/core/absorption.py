"""Projection off fixed effects, without their dummies.

The set with most levels has diagonal normal equations, and is eliminated exactly. What is left for
the other sets, the Schur complement, is factorised if it is small, and else solved iteratively.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd

import numpy as np
from scipy import sparse

from statsmodels_zeta.core import level_sums
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import even_blocks, for_vectors, group_totals, thread_map
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.core.schur import SchurComplement, diagonal

Blocks = Callable[[IntArray], Iterable[tuple[slice, FloatArray]]]

_MOST_LEVERAGE_LEVELS = 200  # each costs a pass over the rows
_CHUNK_ROWS, _MOST_TASKS = 8192, 8


def _rows_by_code(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the rows sorted by their codes, and where each code's rows begin and end."""
    order, bounds = np.empty(len(codes), np.int64), np.append(0, np.cumsum(np.bincount(codes)))
    level_sums.sort_rows(as_ints(codes), bounds.copy(), order)
    return order, bounds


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
        self._levels: np.ndarray = np.stack(sets, axis=1, dtype=np.int32, casting="same_kind")
        self._levels += self._starts[:-1]
        self._count = int(self._starts[-1])
        self.loadings = np.ones(len(sets[0])) if loadings is None else as_floats(loadings)
        self._mass = self.totals(self.loadings[None])[0]
        self._inverse = 1 / np.where(self._mass > 0, self._mass, np.inf)
        self._order = np.argsort(-np.diff(self._starts), kind="stable")
        self._largest = slice(*self._starts[self._order[0] :][:2])

    def totals(self, vectors: FloatArray, loadings: FloatArray | None = None) -> FloatArray:
        """Return the inner products with the columns, or with the dummies times ``loadings``."""
        loadings = self.loadings if loadings is None else loadings
        if np.shape(vectors)[1:] != loadings.shape:  # compiled code checks no bounds
            raise ValueError(f"vectors needs {len(loadings)} columns, received {np.shape(vectors)}")
        return group_totals(self._levels, as_floats(vectors), self._count, loadings)

    def less_effects(
        self,
        vectors: FloatArray,
        effects: FloatArray,
        slopes: FloatArray | None = None,
        out: FloatArray | None = None,
    ) -> FloatArray:
        """Return each vector less its ``effects`` times the loadings, or times ``slopes``."""
        vectors, slopes = as_floats(vectors), self.loadings if slopes is None else slopes
        out = np.empty_like(vectors) if out is None else out

        def subtract(b: slice) -> None:
            level_sums.subtract_effects(self._levels, slopes, effects[b], vectors[b], out[b])

        for_vectors(subtract, vectors)
        return out

    def is_of(self, codes: Sequence[IntArray], loadings: FloatArray) -> bool:
        """Whether it is the projection that these arguments would give."""
        if len(codes) != self._levels.shape[1] or not np.array_equal(loadings, self.loadings):
            return False
        sets = zip(codes, self._levels.T, self._starts, strict=False)
        return all(np.array_equal(each + start, levels) for each, levels, start in sets)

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

    def overlap(self, blocks: Blocks, count: int, known: int = 0) -> FloatArray:
        """Return the inner products of the projections of some vectors on the columns.

        ``blocks(rows)`` yields the ``count`` vectors on those rows, a few at a time. The first
        ``known`` get no rows in the result. The largest set is summed in chunks.
        """
        first, size = self._largest.start, self._largest.stop - self._largest.start
        rest = self._count - size
        order, bounds = _rows_by_code(self._levels[:, self._order[0]] - first)
        cuts = np.unique([*bounds.searchsorted(range(0, len(order), _CHUNK_ROWS)), size]).tolist()

        def sums(chunks: list[tuple[int, int]]) -> FloatArray:
            # The other sets' totals are followed by those of a chunk of the largest set.
            totals = np.zeros((rest + max(high - low for low, high in chunks), count))
            products = np.zeros((count - known, count))
            for low, high in chunks:
                rows, own = order[bounds[low] : bounds[high]], totals[rest : rest + high - low]
                levels = self._levels.take(rows, axis=0).take(self._order, axis=1)
                levels[:, 1:] -= size * (levels[:, 1:] >= first)
                levels[:, 0] += rest - first - low
                own[:], loadings = 0, self.loadings[rows]
                for part, block in blocks(rows):
                    level_sums.add_block(levels[part], loadings[part], block, totals)
                means = own * self._inverse[first + low : first + high, None]
                products += means[:, known:].T @ own
                levels[:, 0] -= rest
                level_sums.take_means(levels, loadings**2, means, totals)
            return np.vstack([products, totals[:rest]])

        chunks = [*pairwise(cuts)]
        tasks = min(_MOST_TASKS, 1 + len(order) // (_CHUNK_ROWS + 40 * rest))
        runs = [chunks[run] for run in even_blocks(len(chunks), tasks)]
        products, others = np.split(reduce(iadd, thread_map(sums, runs)), [count - known])
        if len(free := self._free):
            others = others[free - size * (free >= first)] * np.sqrt(self._inverse[free, None])
            products += self._schur.solve(others[:, known:].T) @ others
        return products

    def residualise(self, vectors: FloatArray, out: FloatArray | None = None) -> FloatArray:
        """Return the part of each vector that is orthogonal to the columns."""
        return self.less_effects(vectors, self.solve(self.totals(vectors)), out=out)

    def tabulate(self, labels: IntArray, values: FloatArray) -> sparse.csr_array:
        """Sum ``values`` by label (rows) and level (columns)."""
        sets = self._levels.shape[1]
        places = np.repeat(labels, sets), self._levels.ravel()
        return sparse.csr_array((np.repeat(values, sets), places), (labels.max() + 1, self._count))

    def explained(self, vector: FloatArray, groups: IntArray) -> FloatArray:
        """Return what the sets, each alone, explain of ``vector`` cut down to each group."""
        order, bounds = _rows_by_code(groups)
        explained, values = np.zeros(len(bounds) - 1), vector * self.loadings
        level_sums.add_explained(self._levels, values, self._inverse, order, bounds, explained)
        return explained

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
        own = np.minimum(self.loadings[:, None] ** 2 * self._inverse[self._levels], 1)
        first, zeros = own[:, self._order[0]], np.zeros((1, len(own)))
        if self.has_exact_leverage:
            extra = zeros[0].copy()
            for direction in self._schur.directions() if len(self._free) else ():
                effects = self._with_others(np.zeros((1, self._count)), direction[None])
                extra += self.less_effects(zeros, effects)[0] ** 2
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
        weighted = dummies(others, np.repeat(self.loadings**2, sets - 1)).T.tocsr()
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
    def _schur(self) -> SchurComplement:
        root = diagonal(np.sqrt(self._inverse[self._free]))
        rows = root @ self._gram[self._free]
        del self._gram  # it is as large as the data, and nothing else needs it
        cross = rows[:, self._largest].T.tocsr()
        means = diagonal(self._inverse[self._largest]) @ cross
        return SchurComplement(rows[:, self._free] @ root, cross, means)


class Within:
    """The within transformation of unscaled columns, as an estimator with effects makes it.

    The effects solve Σ weight × residual = 0 in each level, as in least squares and in Poisson
    regression. ``slope`` is the derivative of the mean in an effect, and None means 1. A ``known``
    projection is used again if it is the right one.
    """

    def __init__(
        self,
        factors: Sequence[Covariate],
        weights: FloatArray | None,
        slope: FloatArray | None = None,
        known: Absorption | None = None,
    ) -> None:
        codes, is_plain = [as_ints(f.values) for f in factors], weights is None and slope is None
        ones = np.ones(len(codes[0]))
        self.factors, self.weights = factors, ones if weights is None else as_floats(weights)
        self.slope = ones if slope is None else as_floats(slope)
        loadings = ones if is_plain else np.sqrt(self.weights * self.slope)
        self.absorption = (
            known if known and known.is_of(codes, loadings) else Absorption(codes, loadings)
        )
        if is_plain:
            self.weights = self.slope = self.absorption.loadings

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
        return cls(fit.absorbed, weights, fit.link_slope, fit.absorption)

    def reweighted(self, extra: FloatArray) -> "Within":
        """Return the transformation with the weights multiplied by ``extra``."""
        return Within(self.factors, self.weights * extra, self.slope)

    def __call__(self, columns: FloatArray) -> FloatArray:
        """Return n × k ``columns`` net of the effects, on rows of weight zero too."""
        vectors, absorption = as_floats(columns.T), self.absorption
        effects = absorption.solve(absorption.totals(vectors, self.weights))
        return absorption.less_effects(vectors, effects, self.slope).T
