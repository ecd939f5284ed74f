"""p-values from replications, singly and allowing for having looked at many statistics."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray

_TIE = 1e-9


def upper_tails(observed: FloatArray | float, draws: FloatArray) -> FloatArray:
    """Return the share of draws at least as large as ``observed``, which counts as one of them."""
    return (1 + np.sum(draws >= observed - _TIE * np.abs(observed), axis=0)) / (len(draws) + 1)


def two_sided_tests(observed: FloatArray, draws: FloatArray) -> tuple[FloatArray, float]:
    """Return each column's two-sided p-value, and that of the smallest (Westfall and Young)."""
    values = np.vstack([observed, draws]).T
    tails = np.empty_like(values)
    for tail, column, ordered in zip(tails, values, np.sort(values), strict=True):
        slack = _TIE * np.abs(column)
        below = ordered.searchsorted(column + slack, "right")
        tail[:] = np.minimum(below, len(column) - ordered.searchsorted(column - slack))
    smallest = tails.min(axis=0)
    return np.minimum(2 * tails[:, 0] / values.shape[1], 1), float(np.mean(smallest <= smallest[0]))
