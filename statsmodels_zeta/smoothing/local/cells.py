"""Rows that share their covariates are smoothed once, as a cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import group_totals
from statsmodels_zeta.core.ties import distinct_values

_NORMAL_STEP = 0.158  # the median distance between adjacent twentieths of a standard normal


class Cells(NamedTuple):
    """Distinct points, sorted along their first axis, and the cell of each row."""

    points: FloatArray
    codes: IntArray

    def total(self, values: FloatArray | None) -> FloatArray:
        """Sum ``values`` by cell, or count the rows for None."""
        values = np.ones(len(self.codes)) if values is None else values
        return group_totals(self.codes, as_floats(values)[None], self.points.shape[1])[0]


def collapse(columns: FloatArray | Sequence[FloatArray]) -> Cells:
    """Find the distinct rows of the covariates, which are given one after another."""
    count = len(columns[0])
    order, ranks = _ranks(columns[0])
    for column in columns[1:]:
        if ranks[-1] == count - 1:
            break
        order, ranks = _ranks(_by_row(order, ranks) * count + _by_row(*_ranks(column)))
    first = order if ranks[-1] == count - 1 else order[np.diff(ranks, prepend=-1) > 0]
    return Cells(as_floats([column[first] for column in columns]), _by_row(order, ranks))


def _ranks(values: np.ndarray) -> tuple[IntArray, IntArray]:
    order = np.argsort(values)
    ordered = values[order]
    ranks = np.zeros(len(values), dtype=np.int64)
    np.cumsum(ordered[1:] != ordered[:-1], out=ranks[1:])
    return order, ranks


def _by_row(order: IntArray, ranks: IntArray) -> IntArray:
    codes = np.empty_like(ranks)
    codes[order] = ranks
    return codes


def spread(values: FloatArray) -> float:
    """Return the standard deviation, or the smaller one that the central 80% imply."""
    low, high = np.quantile(values, [0.1, 0.9])
    sd = float(np.std(values - low))
    return min(sd, (high - low) / 2.563) or sd


def local_spread(values: FloatArray) -> float:
    """Return the standard deviation of normal values that typically lie as close as these.

    Neither a gap nor a tail enlarges it.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> round(local_spread(x), 1), round(local_spread(x + 1000 * (x > 0)), 1)
    (1.0, 1.0)
    """
    distinct = distinct_values(values)
    ranks = np.linspace(0, len(distinct) - 1, 21)
    below, above = distinct[np.floor(ranks).astype(int)], distinct[np.ceil(ranks).astype(int)]
    twentieths = below + ranks % 1 * (above - below)
    return float(np.median(np.diff(twentieths))) / _NORMAL_STEP
