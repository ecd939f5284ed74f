"""The rows that lie far out in a covariate, beyond which misfit may not have been sampled."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.row_passes import map_rows, sum_rows


class Tail(NamedTuple):
    """Those rows, and each one's share of the variation, less that of a row at the tail's edge."""

    rows: IntArray
    leverage: FloatArray

    @classmethod
    def of(cls, values: FloatArray) -> "Tail":
        """Find the rows on both sides."""
        mean, edge = values.mean(), tuning.FAR_DEVIATIONS**2 / len(values)
        total = sum_rows(lambda x: (centred := x - mean) @ centred, values)
        rows = np.flatnonzero(map_rows(lambda x: np.abs(x - mean) > sqrt(edge * total), values))
        return cls(rows, (values[rows] - mean) ** 2 / total - edge)
