"""The piecewise linear basis of an additive model, through which backfitting sees the rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.smoothing.binning import Bins


@dataclass(frozen=True, eq=False)
class HatBasis:
    """The sparse matrix B that interpolates every term's nodes to the rows.

    Attributes
    ----------
    bins : Bins
        With an axis for each term.
    weights : ndarray
        The diagonal of W. Their mean is 1.
    """

    bins: Bins
    weights: FloatArray

    @property
    def nobs(self) -> int:
        """The number of rows."""
        return len(self.weights)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return sum(self.bins.shape)

    @cached_property
    def starts(self) -> IntArray:
        """Where each term's nodes begin in the list of all nodes."""
        return np.cumsum([0, *self.bins.shape[:-1]])

    @cached_property
    def blocks(self) -> list[slice]:
        """Each term's nodes."""
        return [slice(*ends) for ends in pairwise([*self.starts.tolist(), self.size])]

    @cached_property
    def counts(self) -> FloatArray:
        """The weight of the rows at each node."""
        return self._weighted_gram[self.blocks[0]].sum(axis=0)

    @cached_property
    def overlap(self) -> FloatArray:
        """B'WB less the counts on its diagonal, which a term's own smoother accounts for."""
        return self._weighted_gram - np.diag(self.counts)

    @cached_property
    def _weighted_gram(self) -> FloatArray:
        return self.gram(self.weights)

    def gram(self, values: FloatArray) -> FloatArray:
        """Return B' diag(values) B."""
        gram = np.empty((self.size, self.size))
        for j, down in enumerate(self.blocks):
            for k, across in enumerate(self.blocks[: j + 1]):
                (table,) = self.bins.spread(values[None], (j, k))
                gram[down, across], gram[across, down] = table, table.T
        return gram

    def sums(self, values: FloatArray) -> FloatArray:
        """Return B' values, for one vector or for each of a stack."""
        stack = np.atleast_2d(values)
        sums = np.hstack([self.bins.spread(stack, (j,)) for j in range(len(self.blocks))])
        return sums if values.ndim > 1 else sums[0]

    def evaluate(self, heights: FloatArray, term: int | None = None) -> FloatArray:
        """Return B heights, or one term's part of it, for one vector or for each of a stack."""
        stack = np.atleast_2d(heights)
        values = np.zeros((len(stack), self.nobs))
        for j in range(len(self.blocks)) if term is None else [term]:
            self.bins.gather(stack[:, self.blocks[j]], (j,), out=values)
        return values if heights.ndim > 1 else values[0]

    def columns(self, nodes: slice) -> FloatArray:
        """Return some columns of B, as rows."""
        units = np.eye(nodes.stop - nodes.start, self.size, nodes.start)
        terms = self.starts.searchsorted(np.arange(nodes.start, nodes.stop), "right") - 1
        return np.array([self.evaluate(*pair) for pair in zip(units, terms, strict=True)])

    def centred(self, heights: FloatArray, block: slice) -> FloatArray:
        """Return one term's heights, shifted to have mean zero over the rows."""
        return heights - self.counts[block] @ heights / self.nobs
