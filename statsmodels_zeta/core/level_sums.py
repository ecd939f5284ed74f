"""The compiled loops behind :mod:`statsmodels_zeta.core.absorption`.

``levels`` has a row for each row of data, which holds its level in each set of effects.
"""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import compiled


@compiled
def subtract_effects(
    levels: IntArray, slopes: FloatArray, effects: FloatArray, vectors: FloatArray, out: FloatArray
) -> None:
    """Write each vector, less its rows' effects times the slopes, into ``out``."""
    for b in range(len(vectors)):
        for i in range(len(levels)):
            total = 0.0
            for s in range(levels.shape[1]):
                total += effects[b, levels[i, s]]
            out[b, i] = vectors[b, i] - slopes[i] * total


@compiled
def add_block(
    levels: IntArray, loadings: FloatArray, block: FloatArray, totals: FloatArray
) -> None:
    """Add many vectors on a few rows to ``totals``, in which a level's sums lie together."""
    row = np.empty(len(block))
    for i in range(len(levels)):
        for b in range(len(block)):
            row[b] = block[b, i] * loadings[i]
        for s in range(levels.shape[1]):
            level = levels[i, s]
            for b in range(len(block)):
                totals[level, b] += row[b]


@compiled
def take_means(levels: IntArray, shares: FloatArray, means: FloatArray, totals: FloatArray) -> None:
    """Take each row's share of its first level's ``means`` out of its other levels' ``totals``."""
    for i in range(len(levels)):
        own, share = levels[i, 0], shares[i]
        for s in range(1, levels.shape[1]):
            level = levels[i, s]
            for b in range(means.shape[1]):
                totals[level, b] -= share * means[own, b]


@compiled
def sort_rows(codes: IntArray, starts: IntArray, order: IntArray) -> None:
    """Write the rows into ``order``, each code's from its start on. This uses up ``starts``."""
    for i in range(len(codes)):
        order[starts[codes[i]]] = i
        starts[codes[i]] += 1


@compiled
def add_explained(
    levels: IntArray,
    values: FloatArray,
    inverse: FloatArray,
    order: IntArray,
    bounds: IntArray,
    explained: FloatArray,
) -> None:
    """Add up, for each run of rows in ``order``, its squared totals by level times ``inverse``."""
    totals = np.zeros(len(inverse))
    for group in range(len(explained)):
        for k in range(bounds[group], bounds[group + 1]):
            for s in range(levels.shape[1]):
                totals[levels[order[k], s]] += values[order[k]]
        found = 0.0
        for k in range(bounds[group], bounds[group + 1]):
            for s in range(levels.shape[1]):
                level = levels[order[k], s]
                found += totals[level] * totals[level] * inverse[level]
                totals[level] = 0.0
        explained[group] += found
