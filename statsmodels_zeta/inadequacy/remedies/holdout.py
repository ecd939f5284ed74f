"""Residuals of rows that a linear fit did not see, without fitting it again."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.leverage import corrected_resid
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.sample import Sample

_RIDGE = 1e-6  # for rows that fit themselves, as a group with a dummy of its own does


def folds_of(dependence: Dependence, count: int) -> IntArray | None:
    """Return folds that keep dependent rows together, or None if each row can be its own."""
    return None if dependence.is_independent else dependence.folds(count, np.random.default_rng(0))


def jointly_held_out(
    sample: Sample, rows: FloatArray, left: FloatArray, few: IntArray
) -> FloatArray:
    """Return the residuals of a ``few`` rows when all of them are left out at once.

    ``rows`` are vectors whose outer products add up to the fit's hat matrix beyond the model's,
    and ``left`` is what that fit leaves.
    """
    own = np.vstack([sample.span.basis[:, few], rows[:, few]])
    if len(few) <= len(own):
        return as_floats(np.linalg.solve(np.eye(len(few)) * (1 + _RIDGE) - own.T @ own, left[few]))
    outside = np.eye(len(own)) * (1 + _RIDGE) - own @ own.T
    return left[few] + np.linalg.solve(outside, own @ left[few]) @ own


def held_out_resid(sample: Sample, rows: FloatArray, folds: IntArray | None) -> FloatArray:
    """Return scaled residuals when each fold, or else each row, is predicted from the others."""
    left = sample.scaled_resid - (rows @ sample.scaled_resid) @ rows
    if folds is None:
        return corrected_resid(
            left, sample.span.leverage + np.einsum("ki,ki->i", rows, rows), "HC3"
        )
    resid, order = np.empty(len(left)), np.argsort(folds, kind="stable")
    for few in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1):
        resid[few] = jointly_held_out(sample, rows, left, few)
    return resid
