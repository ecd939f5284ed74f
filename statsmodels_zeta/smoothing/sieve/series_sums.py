"""The compiled loops behind :mod:`statsmodels_zeta.smoothing.sieve.series`.

Each works through the points from ``first`` on, in short strips. For a strip it builds a table of
polynomials, in which every term is the product of two rows. Callers supply all memory, since
allocating it here would double the time that compilation takes.
"""

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled

STRIP = 512
SIDE = 4  # of a tile, whose sixteen sums stay in the processor's registers


@compiled
def _tabulate(
    coordinates: FloatArray, recipe: IntArray, first: int, count: int, table: FloatArray
) -> None:
    for row in range(2, len(recipe)):
        left, right, older = recipe[row, 0], recipe[row, 1], recipe[row, 2]
        if left < 0:
            x = coordinates[right, first:]
            for i in range(count):
                table[row, i] = x[i]
        elif older < 0:
            for i in range(count):
                table[row, i] = table[left, i] * table[right, i]
        else:
            for i in range(count):
                table[row, i] = 2 * table[left, i] * table[right, i] - table[older, i]


@compiled
def fill(
    coordinates: FloatArray,
    recipe: IntArray,
    factors: IntArray,
    first: int,
    table: FloatArray,
    block: FloatArray,
) -> None:
    """Write each term, on as many points as there is room for, into a row of ``block``."""
    for offset in range(0, block.shape[1], STRIP):
        rest = block.shape[1] - offset
        count = STRIP if rest > STRIP else rest  # min would be compiled apart
        _tabulate(coordinates, recipe, first + offset, count, table)
        for k in range(len(block)):
            out, left, right = block[k, offset:], factors[k, 0], factors[k, 1]
            for i in range(count):
                out[i] = table[left, i] * table[right, i]


@compiled
def add_sums(
    coordinates: FloatArray,
    recipe: IntArray,
    tiles: tuple[IntArray, IntArray, IntArray],
    first: int,
    table: FloatArray,
    room: FloatArray,
    vectors: FloatArray,
    sums: FloatArray,
) -> None:
    """Add the tiles' products with ``vectors`` to ``sums``."""
    lefts, bounds, rights = tiles
    for start in range(0, vectors.shape[1], STRIP):
        count = min(STRIP, vectors.shape[1] - start)
        _tabulate(coordinates, recipe, first + start, count, table)
        for group in range(len(lefts)):
            for a in range(SIDE):
                vector, left = vectors[lefts[group, a, 0], start:], lefts[group, a, 1]
                for i in range(count):
                    room[a, i] = vector[i] * table[left, i]
            for tile in range(bounds[group], bounds[group + 1]):
                _sum_tile(room, table, rights[tile], count, sums[tile])


@compiled
def _sum_tile(
    lefts: FloatArray, table: FloatArray, rights: IntArray, count: int, sums: FloatArray
) -> None:
    k0, k1, k2, k3 = rights[0], rights[1], rights[2], rights[3]
    p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = 0.0
    is_thin = rights[SIDE] == 0
    for i in range(count * is_thin):
        p = lefts[0, i]
        p0, p1 = p0 + p * table[k0, i], p1 + p * table[k1, i]
        p2, p3 = p2 + p * table[k2, i], p3 + p * table[k3, i]
    for i in range(0 if is_thin else count):
        p, q, r, s = lefts[0, i], lefts[1, i], lefts[2, i], lefts[3, i]
        t0, t1, t2, t3 = table[k0, i], table[k1, i], table[k2, i], table[k3, i]
        p0, p1, p2, p3 = p0 + p * t0, p1 + p * t1, p2 + p * t2, p3 + p * t3
        q0, q1, q2, q3 = q0 + q * t0, q1 + q * t1, q2 + q * t2, q3 + q * t3
        r0, r1, r2, r3 = r0 + r * t0, r1 + r * t1, r2 + r * t2, r3 + r * t3
        s0, s1, s2, s3 = s0 + s * t0, s1 + s * t1, s2 + s * t2, s3 + s * t3
    found = p0, p1, p2, p3, q0, q1, q2, q3, r0, r1, r2, r3, s0, s1, s2, s3
    for k in range(SIDE * SIDE):
        sums[k] += found[k]


@compiled
def store_functions(
    coordinates: FloatArray,
    recipe: IntArray,
    tiles: tuple[IntArray, IntArray, IntArray],
    first: int,
    stop: int,
    table: FloatArray,
    room: FloatArray,
    weights: FloatArray,
    values: FloatArray,
) -> None:
    """Write combinations of the terms into ``values``: the transpose of :func:`add_sums`."""
    lefts, bounds, rights = tiles
    for start in range(first, stop, STRIP):
        count = min(STRIP, stop - start)
        _tabulate(coordinates, recipe, start, count, table)
        for b in range(len(values)):
            out = values[b, start:]
            for i in range(count):
                out[i] = 0.0
        for group in range(len(lefts)):
            for i in range(SIDE * STRIP):
                room[i] = 0.0
            for tile in range(bounds[group], bounds[group + 1]):
                _combine_tile(weights[tile], table, rights[tile], room)
            for a in range(SIDE):
                out, left = values[lefts[group, a, 0], start:], lefts[group, a, 1]
                part = room[a * STRIP :]
                for i in range(count):
                    out[i] += part[i] * table[left, i]


@compiled
def _combine_tile(w: FloatArray, table: FloatArray, rights: IntArray, room: FloatArray) -> None:
    k0, k1, k2, k3 = rights[0], rights[1], rights[2], rights[3]
    p0, p1, p2, p3, q0, q1, q2, q3 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
    r0, r1, r2, r3, s0, s1, s2, s3 = w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15]
    if rights[SIDE] == 0:
        for i in range(STRIP):
            room[i] += p0 * table[k0, i] + p1 * table[k1, i] + p2 * table[k2, i] + p3 * table[k3, i]
        return
    # One flat array, at fixed offsets, lets the compiler prove that its parts do not overlap.
    for i in range(STRIP):
        t0, t1, t2, t3 = table[k0, i], table[k1, i], table[k2, i], table[k3, i]
        room[i] += p0 * t0 + p1 * t1 + p2 * t2 + p3 * t3
        room[i + STRIP] += q0 * t0 + q1 * t1 + q2 * t2 + q3 * t3
        room[i + 2 * STRIP] += r0 * t0 + r1 * t1 + r2 * t2 + r3 * t3
        room[i + 3 * STRIP] += s0 * t0 + s1 * t1 + s2 * t2 + s3 * t3
