"""Find rows that are copies of each other, which a smoother would take for misfit."""

from collections.abc import Sequence

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import compiled

# Rounded data has equal rows by chance. Copies are this many times as common as that.
_EXCESS = 3.0
_HARMLESS_PAIRS = 0.02  # for each row; they would inflate a smoother's noise by twice that


def find_copies(
    columns: Sequence[FloatArray], response: FloatArray, resid: FloatArray | None = None
) -> IntArray | None:
    """Return a code that equal rows share, or None if there are no more than chance explains.

    If ``resid`` is given, copies must share it too: a model may use more than ``columns``.
    """
    ordered, count = np.sort(as_floats(response)), len(response)
    if np.all(ordered[1:] != ordered[:-1]):
        return None
    place = np.zeros(count, dtype=np.uint64)
    for column in columns:
        _mix(place, column)
    same_place = _equal_pairs(np.sort(place))
    if same_place == 0:
        return None
    whole = place.copy()
    _mix(whole, response)
    same_row = _equal_pairs(np.sort(whole))
    if same_row < _HARMLESS_PAIRS * count:
        return None
    apart = count * (count - 1) / 2 - same_place
    chance = (_equal_pairs((ordered + 0.0).view(np.uint64)) - same_row) / max(apart, 1)
    # A discrete response shows copies only by nearly never differing at the same place.
    differing = same_place * (1 - chance)
    if differing < 10 or same_place - same_row > 0.1 * differing:
        if same_row <= _EXCESS * same_place * chance + 1:
            return None
        if same_row <= _EXCESS * same_place * _rounding_chance(response, ordered, place) + 1:
            return None
    if resid is not None:
        _mix(whole, np.round(resid / np.abs(resid).max() * 1e6))
    return np.unique(whole, return_inverse=True)[1]


def _rounding_chance(response: FloatArray, ordered: FloatArray, place: np.ndarray) -> float:
    """Return how often two normal responses at one place would be rounded to the same value."""
    gaps = np.diff(ordered)
    step = np.median(gaps[gaps > 0])
    _, codes, counts = np.unique(place, return_inverse=True, return_counts=True)
    within = response - (np.bincount(codes, response) / counts)[codes]
    spread = np.sqrt(within @ within / (len(codes) - len(counts)))
    return float(step / max(2 * np.sqrt(np.pi) * spread, step))


@compiled
def _equal_pairs(ordered: np.ndarray) -> int:
    pairs = run = 0
    for i in range(1, len(ordered)):
        run = run + 1 if ordered[i] == ordered[i - 1] else 0
        pairs += run
    return pairs


def _mix(hashes: np.ndarray, values: FloatArray) -> None:
    # Adding zero makes −0 and 0 one value.
    _mix_bits(hashes, as_floats(values + 0.0).view(np.uint64))


@compiled
def _mix_bits(hashes: np.ndarray, bits: np.ndarray) -> None:
    for i in range(len(hashes)):
        value = hashes[i] ^ bits[i]
        for _ in range(2):
            value = (value ^ (value >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        hashes[i] = value ^ (value >> np.uint64(29))
