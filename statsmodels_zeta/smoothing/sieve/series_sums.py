"""The compiled loops behind :mod:`statsmodels_zeta.smoothing.sieve.series`.

Each works through the points from ``first`` on, in short strips. For a strip it builds a table of
polynomials, in which every term is the product of two rows.
"""

from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled

_STRIP = 256
# Vectors are handled this many at a time, and terms too when they are combined.
LANES = 4


class Layout(NamedTuple):
    """Where a list of terms finds its factors in the table, whose row 0 holds ones.

    Attributes
    ----------
    starts : ndarray
        The row of each coordinate's first polynomial, and last the row of the first product.
    products : ndarray
        The two earlier rows that each further row is the product of.
    factors : ndarray
        The two rows of each term.
    """

    starts: IntArray
    products: IntArray
    factors: IntArray


@compiled
def _new_table(layout: Layout) -> FloatArray:
    return np.ones((layout.starts[-1] + len(layout.products), _STRIP))


@compiled
def _tabulate(
    coordinates: FloatArray, layout: Layout, first: int, count: int, table: FloatArray
) -> None:
    starts = layout.starts
    for c in range(len(coordinates)):
        x = coordinates[c, first : first + count]
        for row in range(starts[c], starts[c + 1]):
            new = table[row]
            if row == starts[c]:
                for i in range(count):
                    new[i] = x[i]
                continue
            last, older = table[row - 1], table[row - 2 if row > starts[c] + 1 else 0]
            for i in range(count):
                new[i] = 2 * x[i] * last[i] - older[i]
    for k in range(len(layout.products)):
        new = table[starts[-1] + k]
        left, right = table[layout.products[k, 0]], table[layout.products[k, 1]]
        for i in range(count):
            new[i] = left[i] * right[i]


@compiled
def fill(coordinates: FloatArray, layout: Layout, first: int, block: FloatArray) -> None:
    """Write each term, on as many points as there is room for, into a row of ``block``."""
    table = _new_table(layout)
    for offset in range(0, block.shape[1], _STRIP):
        count = min(_STRIP, block.shape[1] - offset)
        _tabulate(coordinates, layout, first + offset, count, table)
        for k in range(len(block)):
            out = block[k, offset : offset + count]
            left, right = table[layout.factors[k, 0]], table[layout.factors[k, 1]]
            for i in range(count):
                out[i] = left[i] * right[i]


@compiled
def combine(
    coordinates: FloatArray,
    layout: Layout,
    first: int,
    stop: int,
    weights: FloatArray,
    values: FloatArray,
) -> None:
    """Write combinations of the terms into ``values``. ``weights`` is padded to whole lanes."""
    table, factors, last = _new_table(layout), layout.factors, len(layout.factors) - 1
    # One flat array, at fixed offsets, lets the compiler prove that its parts do not overlap.
    sums = np.empty(LANES * _STRIP)
    for start in range(first, stop, _STRIP):
        count = min(_STRIP, stop - start)
        _tabulate(coordinates, layout, start, count, table)
        for b in range(0, len(weights), LANES):
            sums[:] = 0.0
            for k in range(0, weights.shape[1], LANES):
                k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
                l0, r0 = table[factors[k, 0]], table[factors[k, 1]]
                l1, r1 = table[factors[k1, 0]], table[factors[k1, 1]]
                l2, r2 = table[factors[k2, 0]], table[factors[k2, 1]]
                l3, r3 = table[factors[k3, 0]], table[factors[k3, 1]]
                p, q = _lane(weights, b, k), _lane(weights, b + 1, k)
                r, s = _lane(weights, b + 2, k), _lane(weights, b + 3, k)
                for i in range(_STRIP):
                    t0, t1, t2, t3 = l0[i] * r0[i], l1[i] * r1[i], l2[i] * r2[i], l3[i] * r3[i]
                    sums[i] += p[0] * t0 + p[1] * t1 + p[2] * t2 + p[3] * t3
                    sums[i + _STRIP] += q[0] * t0 + q[1] * t1 + q[2] * t2 + q[3] * t3
                    sums[i + 2 * _STRIP] += r[0] * t0 + r[1] * t1 + r[2] * t2 + r[3] * t3
                    sums[i + 3 * _STRIP] += s[0] * t0 + s[1] * t1 + s[2] * t2 + s[3] * t3
            for lane in range(min(LANES, len(values) - b)):
                out, done = values[b + lane, start:], sums[lane * _STRIP :]
                for i in range(count):
                    out[i] = done[i]


@compiled
def _lane(weights: FloatArray, b: int, k: int) -> tuple[float, float, float, float]:
    return weights[b, k], weights[b, k + 1], weights[b, k + 2], weights[b, k + 3]


@compiled
def inner_products(
    coordinates: FloatArray, layout: Layout, first: int, vectors: FloatArray
) -> FloatArray:
    """Return the inner product of each term with each vector, padded to whole lanes."""
    table, factors, last = _new_table(layout), layout.factors, len(vectors) - 1
    sums = np.zeros((len(factors) + 1, len(vectors) + LANES))
    for start in range(0, vectors.shape[1], _STRIP):
        count = min(_STRIP, vectors.shape[1] - start)
        _tabulate(coordinates, layout, first + start, count, table)
        for b in range(0, len(vectors), LANES):
            v0, v1 = vectors[b, start:], vectors[min(b + 1, last), start:]
            v2, v3 = vectors[min(b + 2, last), start:], vectors[min(b + 3, last), start:]
            for k in range(0, len(factors), 2):
                k1 = min(k + 1, len(factors) - 1)
                l0, r0 = table[factors[k, 0]], table[factors[k, 1]]
                l1, r1 = table[factors[k1, 0]], table[factors[k1, 1]]
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
                for i in range(count):
                    p, q = l0[i] * r0[i], l1[i] * r1[i]
                    p0, p1, p2, p3 = p0 + p * v0[i], p1 + p * v1[i], p2 + p * v2[i], p3 + p * v3[i]
                    q0, q1, q2, q3 = q0 + q * v0[i], q1 + q * v1[i], q2 + q * v2[i], q3 + q * v3[i]
                for lane, (own, after) in enumerate(((p0, q0), (p1, q1), (p2, q2), (p3, q3))):
                    sums[k, b + lane] += own
                    sums[k + 1, b + lane] += after
    return sums[: len(factors)]


@compiled
def score_sums(
    coordinates: FloatArray, layout: Layout, first: int, vectors: FloatArray
) -> FloatArray:
    """Return each term's inner product with one vector, and its square's with a second."""
    table, factors, last = _new_table(layout), layout.factors, len(layout.factors) - 1
    sums = np.zeros((2, len(factors) + LANES))
    for start in range(0, vectors.shape[1], _STRIP):
        count = min(_STRIP, vectors.shape[1] - start)
        _tabulate(coordinates, layout, first + start, count, table)
        plain, squared = vectors[0, start:], vectors[1, start:]
        for k in range(0, len(factors), LANES):
            k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            l0, r0 = table[factors[k, 0]], table[factors[k, 1]]
            l1, r1 = table[factors[k1, 0]], table[factors[k1, 1]]
            l2, r2 = table[factors[k2, 0]], table[factors[k2, 1]]
            l3, r3 = table[factors[k3, 0]], table[factors[k3, 1]]
            s0 = s1 = s2 = s3 = v0 = v1 = v2 = v3 = 0.0
            for i in range(count):
                t0, t1, t2, t3 = l0[i] * r0[i], l1[i] * r1[i], l2[i] * r2[i], l3[i] * r3[i]
                p, q = plain[i], squared[i]
                s0, s1, s2, s3 = s0 + t0 * p, s1 + t1 * p, s2 + t2 * p, s3 + t3 * p
                v0, v1 = v0 + t0 * t0 * q, v1 + t1 * t1 * q
                v2, v3 = v2 + t2 * t2 * q, v3 + t3 * t3 * q
            for lane, (total, spread) in enumerate(((s0, v0), (s1, v1), (s2, v2), (s3, v3))):
                sums[0, k + lane] += total
                sums[1, k + lane] += spread
    return sums[:, : len(factors)]
