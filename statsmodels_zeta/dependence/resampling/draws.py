"""Random signs, and resamples of rows, whose schemes differ only in how they draw units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray

Draw = Callable[[np.random.Generator, int, int, float], IntArray]


def random_signs(rng: np.random.Generator, reps: int, count: int) -> FloatArray:
    """Draw reps × count values of ±1, at one random bit each."""
    octets = rng.integers(256, size=(reps, -(-count // 8)), dtype=np.uint8)
    return (np.unpackbits(octets, axis=1, count=count).view(np.int8) * 2 - 1).astype(np.float64)


def draw_singly(rng: np.random.Generator, reps: int, size: int, length: float) -> IntArray:
    """Draw reps × size indices independently."""
    return rng.integers(size, size=(reps, size))


def draw_moving_blocks(rng: np.random.Generator, reps: int, size: int, length: float) -> IntArray:
    """Draw runs of a fixed length, which wrap around so that the ends are drawn as often."""
    whole = round(length)
    starts = rng.integers(size, size=(reps, -(-size // whole), 1))
    return _wrapped((starts + np.arange(whole)).reshape(reps, -1)[:, :size], size)


def draw_stationary(rng: np.random.Generator, reps: int, size: int, length: float) -> IntArray:
    """Draw runs of geometric length with mean ``length`` (Politis and Romano 1994)."""
    fresh = rng.random((reps, size), dtype=np.float32) < 1 / length
    fresh[:, 0] = True
    firsts = np.flatnonzero(fresh)
    offsets = rng.integers(size, size=len(firsts)) - firsts
    indices = np.repeat(offsets, np.diff(firsts, append=fresh.size)) + np.arange(fresh.size)
    return _wrapped(indices.reshape(reps, size), size)


def _wrapped(indices: IntArray, size: int) -> IntArray:
    return np.subtract(indices, size, out=indices, where=indices >= size)


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws units with replacement: rows, clusters or periods.

    Attributes
    ----------
    size : int
        The number of units.
    codes : ndarray or None
        Each row's unit, in time order for blocks; None if rows are the units.
    draw : callable
    length : float
        The (mean) length of a block.

    Examples
    --------
    >>> clusters = Resampler(2, codes=np.array([0, 0, 1]))
    >>> counts = clusters.counts(np.random.default_rng(0), 50)
    >>> bool(np.all(counts[:, 0] == counts[:, 1]))
    True
    """

    size: int
    codes: IntArray | None = None
    draw: Draw = draw_singly
    length: float = 1.0

    def counts(self, rng: np.random.Generator, reps: int) -> FloatArray:
        """Return how often each row occurs in each resample, as reps × n."""
        indices = self.draw(rng, reps, self.size, self.length)
        indices += self.size * np.arange(reps)[:, None]
        counts = np.bincount(indices.ravel(), minlength=reps * self.size).reshape(reps, -1)
        return (counts if self.codes is None else counts.take(self.codes, axis=1)).astype(float)


@dataclass(frozen=True, eq=False)
class CrossedResampler:
    """Draws each way of clustering on its own, and multiplies the counts (Owen 2007)."""

    ways: tuple[Resampler, ...]

    def counts(self, rng: np.random.Generator, reps: int) -> FloatArray:
        """Return how often each row occurs in each resample, as reps × n."""
        return reduce(np.multiply, (way.counts(rng, reps) for way in self.ways))


@dataclass(frozen=True, eq=False)
class FrequencyResampler:
    """Draws single observations where each row stands for several."""

    frequencies: FloatArray

    def counts(self, rng: np.random.Generator, reps: int) -> FloatArray:
        """Return the factor by which each resample multiplies each row's frequency."""
        total = self.frequencies.sum()
        return rng.multinomial(round(total), self.frequencies / total, reps) / self.frequencies


def shuffle_runs(rng: np.random.Generator, sizes: IntArray) -> tuple[IntArray, IntArray]:
    """Permute consecutive runs of rows; return the rows' new order and where each run starts."""
    order = rng.permutation(len(sizes))
    moved = sizes[order]
    starts = np.cumsum(moved) - moved
    origins = (np.cumsum(sizes) - sizes)[order]
    return np.repeat(origins - starts, moved) + np.arange(sizes.sum()), starts
