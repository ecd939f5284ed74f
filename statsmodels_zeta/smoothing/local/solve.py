"""Algebra on local sums. Targets lie along the last axis, so that the loops vectorise."""

from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.smoothing.local.terms import Sums, monomials, products, shift_steps

# A term is dropped from a window where the earlier terms leave less than this share of it.
_DEPENDENT = 1e-12
_ROUNDING = 1e-13
_BATCH = 128


class InverseRows(NamedTuple):
    """Leading rows of each window's inverse moment matrix.

    Attributes
    ----------
    rows : ndarray, (outputs, terms, targets)
        Output 0 is the level, and output k the slope along covariate k − 1.
    determined : ndarray, (outputs, targets)
        Whether the window's points fix that output.
    """

    rows: FloatArray
    determined: BoolArray


def recentre(moments: FloatArray, offsets: FloatArray, order: int) -> None:
    """Turn sums of z^α into sums of (z − offset)^α, in place."""
    _recentre(moments, offsets, shift_steps(len(offsets), order))


@compiled
def _recentre(moments: FloatArray, offsets: FloatArray, steps: IntArray) -> None:
    for step in range(len(steps)):
        term, quotient = moments[steps[step, 0]], moments[steps[step, 1]]
        offset = offsets[steps[step, 2]]
        for t in range(len(term)):
            term[t] -= offset[t] * quotient[t]


def solve(sums: Sums, dimension: int, degree: int, outputs: int) -> InverseRows:
    """Invert the moment matrices, dropping terms that a window's points cannot tell apart."""
    pairs = products(dimension, degree)
    count = len(sums.lever)
    rows = np.empty((outputs, len(pairs), count))
    determined = np.ones((outputs, count), dtype=np.bool_)
    scratch = np.empty((len(pairs) + 3, len(pairs), _BATCH))
    degrees = monomials(dimension, degree).degrees
    _solve(sums.moments, sums.lever, pairs, degrees, scratch, rows, determined)
    return InverseRows(rows, determined)


@compiled
def _solve(
    moments: FloatArray,
    lever: FloatArray,
    pairs: IntArray,
    degrees: IntArray,
    scratch: FloatArray,
    rows: FloatArray,
    determined: BoolArray,
) -> None:
    """Factor as L D L', with 0 for 1/D at a dropped term, and substitute unit vectors."""
    terms = len(pairs)
    # scratch[i, j] holds L below the diagonal, and L D transposed on and above it.
    inverse, least, work = scratch[terms], scratch[terms + 1], scratch[terms + 2]
    for start in range(0, len(lever), _BATCH):
        size = min(_BATCH, len(lever) - start)
        mass, arm = moments[0, start:], lever[start:]
        for j in range(terms):
            diagonal = moments[pairs[j, j], start:]
            for t in range(size):
                least[j, t] = _ROUNDING * abs(mass[t])
            for _ in range(2 * degrees[j]):
                for t in range(size):
                    least[j, t] *= arm[t]
            for t in range(size):
                least[j, t] += _DEPENDENT * abs(diagonal[t]) + 1e-300
            for i in range(j, terms):
                entry, source = scratch[j, i], moments[pairs[i, j], start:]
                for t in range(size):
                    entry[t] = source[t]
                for k in range(j):
                    _subtract(entry, scratch[i, k], scratch[k, j], size)
                if i == j:
                    for t in range(size):
                        inverse[j, t] = 1 / entry[t] if entry[t] > least[j, t] else 0.0
                else:
                    for t in range(size):
                        scratch[i, j, t] = entry[t] * inverse[j, t]
        for output in range(len(rows)):
            scale, fixed = moments[pairs[output, output], start:], determined[output, start:]
            for j in range(terms):
                for t in range(size):
                    work[j, t] = 1.0 if j == output else 0.0
                for k in range(output, j):
                    _subtract(work[j], scratch[j, k], work[k], size)
                # What is left at a dropped term is the part of the output that depends on it.
                for t in range(size):
                    free = j == output or work[j, t] ** 2 * scale[t] > 1e3 * least[j, t]
                    if inverse[j, t] == 0 and free:
                        fixed[t] = False
            for j in range(terms - 1, -1, -1):
                for t in range(size):
                    work[j, t] *= inverse[j, t]
                for k in range(j + 1, terms):
                    _subtract(work[j], scratch[k, j], work[k], size)
                row = rows[output, j, start:]
                for t in range(size):
                    row[t] = work[j, t]


@compiled
def _subtract(total: FloatArray, a: FloatArray, b: FloatArray, size: int) -> None:
    for t in range(size):
        total[t] -= a[t] * b[t]
