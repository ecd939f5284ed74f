"""A working correlation of the errors, fitted to what a smoother leaves of them.

A smoother absorbs far more of correlated noise than of independent noise, and what it absorbs is
missing from its residuals. So the fit alternates: match the residuals' products, work out what the
smoother must have absorbed under that correlation, add it back, and match again.

Vectors are the rows of each matrix here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import iadd, imul

import numpy as np
from scipy import fft
from scipy.optimize import nnls

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled, for_vectors
from statsmodels_zeta.core.row_passes import for_rows
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.dependence.autoregression import extended_correlations
from statsmodels_zeta.dependence.base import Operator, Partition, Pattern

_MOST_ROUNDS = 40
_DECAYS = np.tanh(np.linspace(-1.5, 3.8, 160))


@dataclass(frozen=True, eq=False)
class Shapes:
    """A positive combination of fixed shapes, whose inner products are ``gram``."""

    shapes: Sequence[Operator]
    gram: FloatArray

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return np.array([np.vdot(left, shape(right)) for shape in self.shapes])

    def match(self, sums: FloatArray) -> Operator:
        root = np.linalg.cholesky(self.gram + 1e-9 * np.diag(1 + np.diag(self.gram)))
        sizes = nnls(root.T, np.linalg.solve(root, sums))[0]
        sizes /= max(1, sizes.sum() / 1.2)
        return partial(_combined, [p for p in zip(sizes, self.shapes, strict=True) if p[0] > 0])


@dataclass(frozen=True, eq=False)
class Lags:
    """A correlation a·ρ^lag + b between rows of a unit: an ARMA(1, 1), with unit effects.

    A single series gets a longer autoregression instead, if its long-run variance is larger.

    Attributes
    ----------
    cells : ndarray or None
        Each row's place in ``times``, if rows are out of order or share a period.
    times, units : ndarray
        Sorted by unit and time.
    most : int
        The longest lag that is matched.
    unit_effects : bool
        Whether b is free.
    used : ndarray
        One row that marks the rows in use.
    """

    cells: IntArray | None
    times: IntArray
    units: IntArray
    most: int
    unit_effects: bool
    used: FloatArray

    def _pooled(self, vectors: FloatArray) -> FloatArray:
        return as_floats(vectors) if self.cells is None else Partition(self.cells).totals(vectors)

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        sums = _lag_sums(self._pooled(left), self._pooled(right), self.times, self.units, self.most)
        sums[0] -= np.vdot(left, right)
        return sums

    @cached_property
    def _pairs(self) -> FloatArray:
        return self.sums(self.used, self.used)

    @cached_property
    def _slowest(self) -> float:
        return max(0.8, 1 - 20 * (self.units[-1] + 1) / len(self.times))

    def match(self, sums: FloatArray) -> Operator:
        lags = np.flatnonzero(self._pairs > 0.5)
        if len(lags) == 0:
            return np.zeros_like
        pairs = self._pairs[lags]
        seen = sums[lags] / pairs
        shapes = _DECAYS[:, None] ** lags
        # Errors in neighbouring autocorrelations move together; these differences nearly do not.
        whiten = np.eye(len(lags)) - np.clip(seen[0], 0, 0.95) * np.eye(len(lags), k=-1)
        whiten *= np.sqrt(pairs / pairs.max() / np.maximum(lags, 1))[:, None]
        target, shapes, level = whiten @ seen, shapes @ whiten.T, whiten.sum(axis=1)
        floor = np.zeros(len(shapes))
        if self.unit_effects:
            cross, squares = shapes @ level, np.sum(shapes**2, axis=1)
            determinant = squares * (level @ level) - cross**2 + 1e-12
            floor = (squares * (level @ target) - cross * (shapes @ target)) / determinant
            floor = floor.clip(0, 1)
        rest = target - floor[:, None] * level
        size = np.sum(shapes * rest, axis=1) / (np.sum(shapes**2, axis=1) + 1e-12)
        # A size above 1 mimics the rounded peak of a smooth series' autocorrelations.
        size = size.clip(0, 1 - floor + (1 - np.abs(_DECAYS)) * (lags[0] > 0))
        if seen[0] < 0.5:
            # A weak correlation that outlasts the series cannot be told from its mean.
            size[self._slowest < _DECAYS] = 0
        best = np.argmin(np.sum((rest - size[:, None] * shapes) ** 2, axis=1))
        if self.units[-1] == 0 and len(lags) == self.most and lags[0] == 1:
            # Seasons and slow alternation need more lags, which count if they add long-run noise.
            reach = np.minimum(_DECAYS[best] / (1 - _DECAYS[best]), len(self.times))
            longer = extended_correlations(seen, pairs[0] / 2, int(np.ptp(self.times)))
            if longer is not None and longer.sum() > size[best] * reach:
                return partial(self._convolved, longer)
        parts = [(size[best], partial(self._decayed, _DECAYS[best]))]
        return partial(
            _combined, parts + [(floor[best], partial(self._decayed, 1.0))] * self.unit_effects
        )

    def _decayed(self, decay: float, vectors: FloatArray) -> FloatArray:
        pooled, gaps = self._pooled(vectors), self._gaps
        spread = np.empty_like(pooled)
        for_vectors(lambda b: _decay(pooled[b], gaps, decay, spread[b]), pooled)
        return self._unpooled(spread, pooled, vectors)

    def _convolved(self, correlations: FloatArray, vectors: FloatArray) -> FloatArray:
        pooled, places = self._pooled(vectors), self.times - self.times[0]
        size = fft.next_fast_len(int(places[-1]) + len(correlations) + 1, real=True)
        grid = np.zeros((len(pooled), size))
        grid[:, places] = pooled
        gain = 2 * fft.rfft(np.append(0, correlations), size).real
        return self._unpooled(fft.irfft(fft.rfft(grid) * gain, size)[:, places], pooled, vectors)

    def _unpooled(self, spread: FloatArray, pooled: FloatArray, vectors: FloatArray) -> FloatArray:
        return (
            spread if self.cells is None else (spread + pooled).take(self.cells, axis=1) - vectors
        )

    @cached_property
    def _gaps(self) -> IntArray:
        """The time since the row before, or 0 where a unit starts; with a 0 at each end."""
        gaps = np.zeros(len(self.times) + 1, np.int64)
        np.subtract(
            self.times[1:], self.times[:-1], gaps[1:-1], where=self.units[1:] == self.units[:-1]
        )
        return gaps


def cluster_pattern(ways: Sequence[IntArray], used: FloatArray, model: FloatArray) -> Pattern:
    """Return equal correlations within the clusters of each way that the model does not absorb."""
    free = [as_ints(codes) for codes in ways if not is_absorbed(codes, used, model)]
    if not free:
        return Shapes([np.zeros_like], np.ones((1, 1)))

    def pairs(first: IntArray, second: IntArray) -> float:
        sizes = np.bincount(first if first is second else label_rows([first, second]), used[0])
        return float(sizes @ (sizes - 1))

    gram = np.array([[pairs(a, b) for a in free] for b in free])
    return Shapes([partial(_shared, codes) for codes in free], gram)


def is_absorbed(codes: IntArray, used: FloatArray, model: FloatArray) -> bool:
    """Whether the model has a fixed effect for each group, which leaves no group effect to see."""
    if len(model) < 0.8 * codes.max():
        return False
    return float(np.sum(Partition(as_ints(codes)).totals(model) ** 2)) > 0.8 * used.sum()


def fit_correlation(
    pattern: Pattern, resid: FloatArray, directions: FloatArray, is_exact: bool, count: int
) -> tuple[Operator, FloatArray]:
    """Return the working correlation Γ of ``count`` errors, from a smoother's residuals.

    If ``is_exact``, the outer products of ``directions`` add up to the smoother S. Otherwise they
    add up in expectation to 2S − S². They are returned too, multiplied by Γ.
    """
    seen = pattern.sums(resid[None], resid[None]) / (resid @ resid)
    operator, share = pattern.match(count * seen), 0.0
    for remaining in reversed(range(_MOST_ROUNDS)):
        lost = images = correlated(operator, directions)
        if is_exact:
            # The smoother takes SΓ + ΓS − SΓS from Γ; with many rows, (2S − S²)Γ is near enough.
            lost = 2 * images - images @ directions.T @ directions
        before, share = share, min(0.9, np.vdot(directions, lost) / count)
        if abs(share - before) < (1e-3 * share if before else 2e-3) or not remaining:
            break
        operator = pattern.match(count * (1 - share) * seen + pattern.sums(directions, lost))
    return operator, images


def correlated(correlation: Operator | None, vectors: FloatArray) -> FloatArray:
    """Multiply by a whole correlation matrix. None is the identity, and makes no copy."""
    if correlation is None:
        return vectors
    images = correlation(vectors)
    for_rows(lambda out, own: np.add(out, own, out=out), images, vectors)
    return images


def _combined(parts: Sequence[tuple[float, Operator]], vectors: FloatArray) -> FloatArray:
    scaled = (imul(shape(vectors), size) for size, shape in parts)
    return reduce(iadd, scaled) if parts else np.zeros_like(vectors)


def _shared(codes: IntArray, vectors: FloatArray) -> FloatArray:
    return Partition(codes).totals(vectors).take(codes, axis=1) - vectors


@compiled
def _decay(vectors: FloatArray, gaps: IntArray, decay: float, spread: FloatArray) -> None:
    """Multiply by decay^|s − t| for s ≠ t within units, sweeping both ways at once."""
    last = vectors.shape[1] - 1
    for b in range(len(vectors)):
        values, out = vectors[b], spread[b]
        ahead = behind = 0.0
        for i in range(last + 1):
            j = last - i
            out[i] = ahead + (out[i] if i > j else 0.0)
            out[j] = behind + (out[j] if i >= j else 0.0)
            forward, back = _link(decay, gaps[i + 1]), _link(decay, gaps[j])
            ahead = ahead * forward + values[i] * forward
            behind = behind * back + values[j] * back


@compiled
def _link(decay: float, gap: int) -> float:
    return decay if gap == 1 else decay**gap if gap else 0.0


@compiled
def _lag_sums(
    left: FloatArray, right: FloatArray, times: IntArray, units: IntArray, most: int
) -> FloatArray:
    """Sum left[i]·right[j] over the ordered pairs of a unit that are 0 to ``most`` apart."""
    count = len(times)
    sums = np.zeros(most + 1)
    for first in range(0, count, 1024):
        stop = min(first + 1024, count)
        last = min(stop + most, count) - 1
        regular = units[last] == units[first] and times[last] - times[first] == last - first
        for step in range(min(most, count - 1 - first) + 1):
            size = min(stop, count - step) - first
            for b in range(len(left)):
                a, c = left[b, first:], right[b, first:]
                later_a, later_c = a[step:], c[step:]
                if regular:
                    total = 0.0
                    for i in range(size):
                        total += a[i] * later_c[i] + later_a[i] * c[i]
                    sums[step] += total
                    continue
                for i in range(size):
                    lag = times[first + i + step] - times[first + i]
                    if lag <= most and units[first + i + step] == units[first + i]:
                        sums[lag] += a[i] * later_c[i] + later_a[i] * c[i]
    sums[0] /= 2
    return sums
