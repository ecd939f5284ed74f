"""Likelihood cross-validation of a local Gaussian fit's bandwidth."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.local_likelihood.estimate import fit_locally, grid_points
from statsmodels_zeta.smoothing.local.cells import local_spread

_SEARCH_ROWS = {1: 5000, 2: 2000}
_MOST_CELLS = {1: 2000, 2: 64}
_WIDTHS = 2.0 * 2 ** (-np.arange(15) / 2)  # in robust standard deviations
_TRIMMED = 0.01
_PATIENCE = 3
_CLEAR_GAIN = 2.0  # in log likelihood; a narrower window must earn its noise


def cross_validate(sample: FloatArray) -> FloatArray:
    """Return a bandwidth for each column: one multiple of the columns' spreads.

    A long sample is searched through a fixed draw of its distinct rows, and the result is scaled
    to its length.
    """
    dimension = sample.shape[1]
    keys = sample[:, 0] if dimension == 1 else sample[:, 0] + 1j * sample[:, 1]
    keys, copies = np.unique(keys, return_counts=True)
    rows, shrink = np.column_stack([keys.real, keys.imag])[:, :dimension], 1.0
    floor = np.array([_resolution(column) for column in sample.T])
    if len(rows) > (most := _SEARCH_ROWS[dimension]):
        drawn = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
        shrink = (most / len(rows)) ** (1 / (4 + dimension))
        rows, copies = rows[drawn], copies[drawn]
    searched = np.repeat(rows, copies, axis=0)
    spreads = np.array([min(column.std(), local_spread(column)) or 1.0 for column in searched.T])
    low, high = np.quantile(searched, [_TRIMMED, 1 - _TRIMMED], axis=0)
    low, high = low - floor / 2, high + floor / 2
    inside = ((rows >= low) & (rows <= high)).all(axis=1)
    # Rows that are mere repeats of others bring no more evidence.
    evidence = len(rows) if floor.max() < 0.02 * spreads.min() else len(searched)

    best, best_score, misses = np.maximum(_WIDTHS[0] * spreads, floor), -np.inf, 0
    for width in _WIDTHS:
        bandwidth = np.maximum(width * spreads, floor)
        # Ties that come from rounding are data; copies of a whole row leave with it.
        own = copies[inside] if evidence < len(searched) else np.ones(inside.sum())
        log_density = _log_density(searched, rows[inside], bandwidth, own, np.prod(high - low))
        score = copies[inside] @ log_density / len(searched) - _mass(searched, bandwidth, low, high)
        if score > best_score + _CLEAR_GAIN / evidence:
            best, best_score, misses = bandwidth, score, 0
        elif width < 0.5 and score < best_score and (misses := misses + 1) == _PATIENCE:
            break
    return np.maximum(best * shrink, floor)


def _resolution(values: FloatArray) -> float:
    """Return the step to which values were rounded. A narrower kernel would fit the rounding."""
    steps = np.diff(np.unique(values))
    return float(np.median(steps)) if len(steps) else 0.0


def _log_density(
    sample: FloatArray, rows: FloatArray, bandwidth: FloatArray, own: FloatArray, volume: float
) -> FloatArray:
    # The floor keeps one isolated row from deciding the bandwidth.
    floor = 0.01 / (len(sample) * volume)
    return np.log(fit_locally(sample, rows, bandwidth, own).density + floor)


def _mass(sample: FloatArray, bandwidth: FloatArray, low: FloatArray, high: FloatArray) -> float:
    """Integrate the estimate over a box. It is not exactly a density, and must not gain by it."""
    most = _MOST_CELLS[len(bandwidth)]
    axes, widths = [], []
    for column, start, stop, step in zip(sample.T, low, high, bandwidth, strict=True):
        edges = np.linspace(start, stop, int(np.clip(1.5 * (stop - start) / step, 24, most)) + 1)
        if edges[1] - edges[0] > step:  # long tails: spend cells where the rows are
            quantiles = np.quantile(column, np.linspace(0, 1, most // 2))
            edges = np.union1d(edges, np.clip(quantiles, start, stop))
        axes.append((edges[1:] + edges[:-1]) / 2)
        widths.append(np.diff(edges))
    density = fit_locally(sample, grid_points(axes), bandwidth).density
    return float(density @ grid_points(widths).prod(axis=1))
