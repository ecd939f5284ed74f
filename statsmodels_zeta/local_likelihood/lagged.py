"""Local correlations of two series at several lags, under rearrangements of the series."""

from dataclasses import dataclass

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.dependence.resampling.draws import shuffle_runs
from statsmodels_zeta.local_likelihood.estimate import FEWEST_ROWS
from statsmodels_zeta.local_likelihood.likelihood import maximise
from statsmodels_zeta.local_likelihood.moments import FIRST, SECOND, kernel_powers


@dataclass(frozen=True, eq=False)
class LaggedPairs:
    """The kernel terms of each row, which a rearrangement pairs anew but does not change.

    Attributes
    ----------
    terms : list of ndarray
        For each series, a row for each time and three columns for each distinct centre. A last
        row of zeros stands for a gap.
    columns : list of ndarray
        For each series, the columns that make each point's six moments.
    slots : ndarray
        The row at each step of time.
    pairs : ndarray
        The number of complete pairs at each lag.
    """

    terms: list[FloatArray]
    columns: list[IntArray]
    slots: IntArray
    lags: IntArray
    pairs: FloatArray

    def correlations(self, first: IntArray | None, second: IntArray) -> FloatArray:
        """Return ρ by rearrangement, lag and point. None leaves the first series in its order."""
        right = self._arranged(1, second)
        if first is second and self.terms[0] is self.terms[1]:
            left = right
        else:
            left = self._arranged(0, np.arange(second.shape[1])[None] if first is None else first)
        sums = np.empty((len(second), len(self.lags), *self.columns[0].shape))
        for k, lag in enumerate(self.lags):
            now, before = _overlap(len(self.slots), lag)
            products = left[:, now].transpose(0, 2, 1) @ right[:, before]
            sums[:, k] = products[:, self.columns[0], self.columns[1]]
        moments = as_floats(sums / self.pairs[:, None, None]).reshape(-1, 6)
        rho = maximise(moments, 1.0)[1][:, 4].reshape(sums.shape[:3])
        return np.where(sums[..., 0] >= FEWEST_ROWS, rho, np.nan)

    def _arranged(self, series: int, orders: IntArray) -> FloatArray:
        with_gap = np.column_stack([orders, np.full(len(orders), orders.shape[1])])
        return self.terms[series].take(with_gap.take(self.slots, axis=1), axis=0)


def _overlap(length: int, lag: int) -> tuple[slice, slice]:
    ahead, behind = max(lag, 0), max(-lag, 0)
    return slice(ahead, length - behind), slice(behind, length - ahead)


def pair_up(
    values: FloatArray, times: IntArray, lags: IntArray, points: FloatArray, bandwidth: FloatArray
) -> LaggedPairs:
    """Prepare two columns in time order. Lag k pairs the first at t with the second at t − k."""
    terms, columns = [], []
    for series, at, width, powers in zip(
        values.T, points.T, bandwidth, (FIRST, SECOND), strict=True
    ):
        centres, codes = np.unique(at, return_inverse=True)
        table = kernel_powers(as_floats(series), centres, width, 3).reshape(-1, len(series))
        terms.append(as_floats(np.vstack([table.T, np.zeros(len(table))])))
        columns.append(3 * codes[:, None] + powers)
    if np.array_equal(terms[0], terms[1]):
        terms[1] = terms[0]
    clock = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), np.abs(lags).max() + 1))
    slots = np.full(clock[-1] + 1, len(times))
    slots[clock] = np.arange(len(times))
    seen = slots < len(times)
    overlaps = [_overlap(len(slots), lag) for lag in lags]
    pairs = np.array([np.count_nonzero(seen[a] & seen[b]) for a, b in overlaps], dtype=float)
    return LaggedPairs(terms, columns, slots, lags, pairs)


def shuffled_blocks(rng: np.random.Generator, reps: int, size: int, length: int) -> IntArray:
    """Cut a circle of rows into blocks from a random start, and put them in random order.

    Drawing without replacement keeps the margins, on which a local correlation also depends.
    """
    if length == 1:
        return rng.permuted(np.broadcast_to(np.arange(size), (reps, size)), axis=1)
    sizes = np.diff(np.arange(0, size, length), append=size)
    orders = np.array([shuffle_runs(rng, sizes)[0] for _ in range(reps)])
    return (orders + rng.integers(size, size=(reps, 1))) % size


def dependence_statistics(rho: FloatArray, lags: IntArray) -> tuple[FloatArray, ...]:
    """Return the mean ρ² and the statistic by draw and lag, and each draw's overall statistic.

    Two things are measured over the points: the mean of ρ², which sees correlation, and the
    variance of ρ, which sees dependence that changes sign. Overall, each is summed over the lags
    up to every distance, so that idle lags do not drown a near one, and the largest standardised
    sum counts. All draws, the observed among them, are treated alike, which keeps the test exact.
    """
    fitted = np.maximum(np.isfinite(rho).sum(axis=2), 1)
    mean, square = (np.nansum(power, axis=2) / fitted for power in (rho, rho**2))
    measures = np.array([square, np.maximum(square - mean**2, 0.0)])
    distance = np.abs(lags)
    sums = measures @ (distance[:, None] <= np.unique(distance))
    return square, _standardised(measures).max(axis=0), _standardised(sums).max(axis=(0, 2))


def _standardised(squares: FloatArray) -> FloatArray:
    # Cube roots of sums of squares are nearly normal, whatever their degrees of freedom.
    roots = np.cbrt(squares)
    return (roots - roots.mean(axis=1, keepdims=True)) / (roots.std(axis=1, keepdims=True) + 1e-12)
