"""A working correlation of the errors, fitted to what a smoother leaves of them.

A smoother absorbs far more of correlated noise than of independent noise, and what it absorbs is
missing from its residuals. So the fit alternates: match the residuals' products, work out what the
smoother must have absorbed under that correlation, add it back, and match again.

Vectors are the rows of each matrix here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, singledispatch
from typing import Protocol

import numpy as np
from scipy import fft
from scipy.optimize import nnls

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.dependence.base import Dependence, Partition, random_signs
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.serial import GroupSum, Serial
from statsmodels_zeta.dependence.spatial import Spatial

# Multiplies vectors by the off-diagonal part of a correlation matrix.
Operator = Callable[[FloatArray], FloatArray]

_MOST_LAGS = 24
_MOST_ROUNDS = 40
_DECAYS = np.tanh(np.linspace(-1.5, 3.8, 160))
_SPATIAL_RANGES = (0.25, 0.5, 1.0, 2.0)


class Pattern(Protocol):
    """Classes of pairs of rows, and the correlations that they can have."""

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Sum left[i]·right[j] over the pairs i ≠ j of each class, and over the vectors."""

    def match(self, sums: FloatArray) -> Operator:
        """Return the correlation whose expected ``sums`` are nearest, for unit variances."""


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
            floor = ((squares * (level @ target) - cross * (shapes @ target)) / determinant).clip(
                0, 1
            )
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
            longer = _autoregression(seen, pairs[0] / 2, int(np.ptp(self.times)))
            if longer is not None and longer.sum() > size[best] * reach:
                return partial(self._convolved, longer)
        parts = [(size[best], partial(self._decayed, _DECAYS[best]))]
        return partial(
            _combined, parts + [(floor[best], partial(self._decayed, 1.0))] * self.unit_effects
        )

    def _decayed(self, decay: float, vectors: FloatArray) -> FloatArray:
        pooled = self._pooled(vectors)
        return self._unpooled(_decay(pooled, self._gaps, decay), pooled, vectors)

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
        return as_ints(np.concatenate([[0], np.diff(self.times) * (np.diff(self.units) == 0), [0]]))


def _autoregression(seen: FloatArray, pairs: float, span: int) -> FloatArray | None:
    """Return the correlations at lags 1 to ``span`` of the autoregression that BIC chooses.

    Return None if that has at most one lag, or if the series is mostly gaps.
    """
    from scipy.signal import lfilter
    from statsmodels.tsa.stattools import levinson_durbin

    with np.errstate(all="ignore"):
        *_, partials, _, coefficients = levinson_durbin(np.append(1, seen), len(seen), isacov=True)
    partials = partials[1:][np.cumprod(np.abs(partials[1:]) < 1) > 0]
    order = int(np.argmin(np.cumsum([0, *(pairs * np.log1p(-(partials**2)) + np.log(pairs))])))
    # Later lags may fit the very gap that the smoother left at low frequencies, so are optional.
    order = int(np.argmax(np.cumsum([0, *np.arctanh(partials[:order])])))
    if order < 2 or span > 4 * pairs:
        return None
    polynomial, known = np.append(1, -coefficients[1 : order + 1, order]), np.append(1, seen)
    start = np.convolve(polynomial, known[: order + 1])[: order + 1]
    return np.asarray(lfilter(start, polynomial, np.arange(span + 1) == 0)[1:])


@singledispatch
def pattern_of(dependence: Dependence, used: FloatArray, model: FloatArray) -> Pattern | None:
    """Return the pairs of rows whose errors may be correlated, or None.

    ``used`` is one row of ones and zeros, and ``model`` holds the model's orthonormal directions.
    """
    return None


@pattern_of.register
def _serial(dependence: Serial, used: FloatArray, model: FloatArray) -> Pattern:
    order, units = dependence.order, dependence.units
    effects = units is not None and not _is_absorbed(units, used, model)
    sorted_units = np.zeros(used.size, np.int64) if units is None else as_ints(units[order])
    cells = None if isinstance(order, slice) else as_ints(np.argsort(order))
    most = _MOST_LAGS if effects else int(np.clip(2 * dependence.length, 4, _MOST_LAGS))
    return Lags(cells, as_ints(dependence.times[order]), sorted_units, most, effects, used)


@pattern_of.register
def _group_sum(dependence: GroupSum, used: FloatArray, model: FloatArray) -> Pattern | None:
    if _is_absorbed(dependence.codes, used, model):
        # Units that are left out whole need no model.
        if dependence.units is None or dependence.partitions[0].codes is not None:
            return None
        return _clusters([dependence.units], used, model)
    times = as_ints(dependence.periods.times)
    most = int(np.clip(2 * dependence.length, 2, min(_MOST_LAGS, max(2, len(times) // 4))))
    return Lags(as_ints(dependence.codes), times, np.zeros_like(times), most, False, used)


@pattern_of.register
def _clustered(dependence: Clustered, used: FloatArray, model: FloatArray) -> Pattern:
    return _clusters(dependence.ways, used, model)


@pattern_of.register
def _spatial(dependence: Spatial, used: FloatArray, model: FloatArray) -> Pattern:
    kernels = [replace(dependence, cutoff=dependence.cutoff * r) for r in _SPATIAL_RANGES]
    shapes = [partial(_near, k) for k in kernels if k.mean_weight < 0.2 or k is kernels[0]]
    # Random signs estimate the shapes' inner products. They follow place, not row order.
    probes = random_signs(
        np.random.default_rng(0), int(np.clip(60_000 // used.size, 1, 100)), used.size
    )
    probes = probes[:, np.argsort(np.lexsort(dependence.coords.T))] * used
    images = np.array([(shape(probes) * used).ravel() for shape in shapes])
    return Shapes(shapes, images @ images.T / len(probes))


def _clusters(ways: Sequence[IntArray], used: FloatArray, model: FloatArray) -> Pattern:
    free = [as_ints(codes) for codes in ways if not _is_absorbed(codes, used, model)]

    def pairs(first: IntArray, second: IntArray) -> float:
        both = first * (second.max() + 1) + second
        sizes = np.bincount(
            first if first is second else np.unique(both, return_inverse=True)[1], used[0]
        )
        return float(sizes @ (sizes - 1))

    gram = np.array([[pairs(a, b) for a in free] for b in free]).reshape(len(free), len(free))
    shapes = [partial(_shared, codes) for codes in free]
    if not free:
        return Shapes([np.zeros_like], np.ones((1, 1)))
    return Shapes(shapes, gram)


def _is_absorbed(codes: IntArray, used: FloatArray, model: FloatArray) -> bool:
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
    images += vectors
    return images


def _combined(parts: Sequence[tuple[float, Operator]], vectors: FloatArray) -> FloatArray:
    total = None
    for size, shape in parts:
        part = shape(vectors)
        part *= size
        total = part if total is None else np.add(total, part, out=total)
    return np.zeros_like(vectors) if total is None else total


def _shared(codes: IntArray, vectors: FloatArray) -> FloatArray:
    return Partition(codes).totals(vectors).take(codes, axis=1) - vectors


def _near(kernel: Spatial, vectors: FloatArray) -> FloatArray:
    return kernel.apply_kernel(vectors.T).T - vectors


@compiled
def _decay(vectors: FloatArray, gaps: IntArray, decay: float) -> FloatArray:
    """Multiply by decay^|s − t| for s ≠ t within units, sweeping both ways at once."""
    links = np.empty(len(gaps))
    for i in range(len(gaps)):
        links[i] = decay if gaps[i] == 1 else decay ** gaps[i] if gaps[i] else 0.0
    spread, last = np.zeros_like(vectors), vectors.shape[1] - 1
    for b in range(len(vectors)):
        values, out = vectors[b], spread[b]
        ahead = behind = 0.0
        for i in range(last + 1):
            j = last - i
            out[i] += ahead
            out[j] += behind
            ahead = ahead * links[i + 1] + values[i] * links[i + 1]
            behind = behind * links[j] + values[j] * links[j]
    return spread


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
