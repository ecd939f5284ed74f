"""Rows that depend on each other within clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.base import (
    Dependence,
    Partition,
    Pattern,
    deal_groups,
    group_sums,
    is_positive,
    reads_cov_type,
)
from statsmodels_zeta.dependence.correlation import cluster_pattern
from statsmodels_zeta.dependence.resampling.draws import random_signs

# Signs alone give too few distinct draws from a dozen clusters, so Webb's six values replace them.
_FEW_CLUSTERS = 12
_SIX_VALUES = np.outer([-1, 1], np.sqrt([0.5, 1.0, 1.5])).ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustered(Dependence):
    """One-way or two-way clusters.

    Attributes
    ----------
    codes : ndarray
        Each row's cluster, numbered in the order of the sorted labels.
    second : ndarray or None
        The codes of a second way of clustering. Multipliers and folds follow the way that has
        fewer clusters.
    name : str
        The variable behind clusters that were inferred.
    """

    codes: IntArray
    second: IntArray | None = None
    name: str = ""
    cov_type: str = "cluster"
    bootstrap_scheme = "cluster"

    @property
    def ways(self) -> list[IntArray]:
        return [self.codes] if self.second is None else [self.codes, self.second]

    @cached_property
    def coarsest(self) -> IntArray:
        """The codes of the way with the fewest clusters."""
        return min(self.ways, key=np.max)

    @property
    def description(self) -> str:
        return " by ".join(str(codes.max() + 1) for codes in self.ways) + " clusters"

    @property
    def explanation(self) -> str:
        text = (
            "Variances allow for any dependence within a cluster, after Liang and Zeger (1986): "
            f"{self.description}."
        )
        if self.second is not None:
            text += " The two ways were combined as in Cameron, Gelbach and Miller (2011)."
        return text

    @property
    def dof(self) -> float:
        return float(self.coarsest.max())

    @property
    def groups(self) -> IntArray:
        return self.codes

    @property
    def margins(self) -> list[Dependence]:
        return [Clustered(codes=codes) for codes in self.ways]

    @cached_property
    def _cells(self) -> IntArray:
        return label_rows(self.ways)

    @property
    def partitions(self) -> list[Partition]:
        ways = list(map(Partition, self.ways))
        if self.second is None:
            return ways
        is_one_each = self._cells.max() + 1 == len(self.codes)
        return [*ways, Partition(None if is_one_each else self._cells, -1)]

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        return (nobs - 1) / df_resid

    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray:
        return self.cluster_sums(scores - means)

    def cluster_sums(self, scores: FloatArray, corrected: bool = True) -> FloatArray:
        """Return :meth:`long_run` without centring; unless ``corrected``, without G / (G − 1)."""

        def one_way(codes: IntArray) -> FloatArray:
            sums = group_sums(codes, scores)
            return sums.T @ sums * (len(sums) / (len(sums) - 1) if corrected else 1)

        total = np.sum([one_way(codes) for codes in self.ways], axis=0)
        if self.second is None:
            return total
        # Rows that share both clusters were counted twice. Leaving them so is the safe repair.
        net = total - one_way(self._cells)
        return net if is_positive(net) else total

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        count = int(self.coarsest.max()) + 1
        few = count <= _FEW_CLUSTERS
        draws = rng.choice(_SIX_VALUES, (reps, count)) if few else random_signs(rng, reps, count)
        return draws.take(self.coarsest, axis=1)

    def blocks(self) -> IntArray:
        return self.coarsest

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        return deal_groups(self.coarsest, count, rng)

    def pattern(self, used: FloatArray, model: FloatArray) -> Pattern:
        return cluster_pattern(self.ways, used, model)


@reads_cov_type("cluster")
def _cluster(fit: MeanFit, noise: FloatArray | None, groups: Any) -> Dependence:
    ways = [labels.label_codes(way) for way in labels.read_columns(fit.rows, "groups", groups)]
    if len(ways) not in (1, 2):
        raise ValueError(f"groups needs 1 or 2 columns, received {len(ways)}")
    for codes in ways:
        labels.check_enough(codes.max() + 1, "clusters", "cluster at a finer level")
    return Clustered(codes=ways[0], second=ways[1] if len(ways) == 2 else None)
