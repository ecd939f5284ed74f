"""Draw errors like a fit's own: as unequal in variance, and as dependent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.dependence.base import Dependence, Independent, random_signs
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.labels import whole_steps
from statsmodels_zeta.dependence.serial import Serial

_ENOUGH_UNITS = 12
_LONGEST_GAP = 12
_MOST_LAGS = 24
_PARAMETER_DRAWS = 64
# Refits understate the estimate's error, as they start from a model that is too little persistent.
_CAUTION = 1.4
_LONG_SERIES = 20_000  # from here on, the error of an autoregression's fit is negligible

Filter = Callable[[FloatArray], FloatArray]


class WildErrors(NamedTuple):
    """``draw(rng, count)`` returns a row of errors for each replication."""

    draw: Callable[[np.random.Generator, int], FloatArray]
    description: str


def error_dependence(dependence: Dependence) -> Dependence:
    """Return the dependence that the levels of the errors need."""
    if isinstance(dependence, Serial):
        if dependence.units is not None and dependence.units.max() >= _ENOUGH_UNITS:
            return Clustered(codes=dependence.units)
        # Random signs already keep a variance that changes over time.
        if not (dependence.autocorrelated or dependence.declared):
            return Independent(nobs=len(dependence.times))
    return dependence


def wild_errors(
    dependence: Dependence,
    errors: FloatArray,
    residualise: Filter,
    scale: FloatArray,
    rng: np.random.Generator,
) -> WildErrors:
    """Return a way to draw errors.

    A single time series is rebuilt from an autoregression's innovations with random signs, because
    tapered multipliers understate a long-run variance. Other rows take multipliers.

    Parameters
    ----------
    dependence : Dependence
    errors : ndarray
        Estimated errors.
    residualise : callable
        Removes from each row of its argument what a flexible fit of the mean would absorb.
    scale : ndarray
        A rough standard deviation of each error, up to a constant.
    rng : Generator
    """
    if not isinstance(dependence, Serial) or dependence.units is not None:
        plain = isinstance(dependence, Independent)
        return WildErrors(
            lambda generator, count: dependence.multipliers(generator, count) * errors,
            "wild" if plain else f"wild, {dependence.description}",
        )
    order = as_ints(np.arange(len(errors))[dependence.order])

    def standardised(rows: FloatArray) -> FloatArray:
        return as_floats((residualise(rows) / scale).take(order, axis=1))

    steps = np.minimum(whole_steps(np.diff(dependence.times[order])), _LONGEST_GAP)
    slots, rank = np.concatenate([[0], np.cumsum(steps)]), np.arange(len(order))
    past = rank - np.maximum.accumulate(rank * np.concatenate([[True], steps > 1]))
    series = standardised(errors[None])[0]
    partials, innovations = _burg(series, past, _lag_count(series, past))
    # The series runs on through a gap, on innovations of the usual size.
    shocks = np.full(slots[-1] + 1, np.sqrt(np.mean(innovations**2)))
    shocks[slots] = innovations
    model = _Autoregression(partials[None], shocks, slots, order, scale)
    if len(errors) < _LONG_SERIES:
        # Reflecting refits about the estimate removes its bias and carries its uncertainty.
        refits = [
            _burg(row, past, len(partials))[0] for row in standardised(model(rng, _PARAMETER_DRAWS))
        ]
        misses = np.arctanh(refits) - np.arctanh(partials)
        reflected = np.tanh(np.arctanh(partials) - _CAUTION * misses)
        model = _Autoregression(reflected, shocks, slots, order, scale)
    return WildErrors(model, f"wild, AR({len(partials)})")


@dataclass(frozen=True, eq=False)
class _Autoregression:
    partials: FloatArray  # a row of partial autocorrelations for each candidate model
    innovations: FloatArray  # for every period
    slots: IntArray  # the period of each row in ``order``
    order: IntArray
    scale: FloatArray

    def __call__(self, rng: np.random.Generator, count: int) -> FloatArray:
        partials = self.partials[rng.integers(len(self.partials), size=count)]
        series = random_signs(rng, count, len(self.innovations)) * self.innovations
        _colour(series, partials)
        errors = np.empty((count, len(self.order)))
        errors[:, self.order] = series.take(self.slots, axis=1)
        return errors * self.scale


def _lag_count(series: FloatArray, past: IntArray) -> int:
    """Choose the order by the Bayesian information criterion."""
    most = min(_MOST_LAGS, max(len(series) // 40, 1))
    series, past = series[:_LONG_SERIES], past[:_LONG_SERIES]
    partials = _burg(series, past, most)[0]
    sizes = [np.count_nonzero(past >= lag) + lag for lag in range(1, most + 1)]
    steps = sizes * np.log1p(-(partials**2)) + np.log(len(series))
    return int(np.cumsum(steps).argmin()) + 1


def _burg(series: FloatArray, past: IntArray, lags: int) -> tuple[FloatArray, FloatArray]:
    """Return Burg's partial autocorrelations, and the innovations.

    ``past`` counts the rows that precede each row without a gap.
    """
    partials, forward, backward = np.empty(lags), series.copy(), series.copy()
    for k in range(lags):
        linked = past > k
        ahead, behind = forward * linked, np.roll(backward, 1) * linked
        ratio = float(2 * (ahead @ behind) / (ahead @ ahead + behind @ behind + 1e-300))
        partials[k] = partial = min(max(ratio, -0.999), 0.999)
        backward = behind - partial * ahead
        forward = np.where(linked, ahead - partial * behind, forward * np.sqrt(1 - partial**2))
    return partials, forward


@compiled
def _colour(series: FloatArray, partials: FloatArray) -> None:
    """Turn each row of innovations into a stationary series, by a lattice filter."""
    lags = partials.shape[1]
    for row in range(len(series)):
        backward = np.zeros(lags + 1)
        for t in range(series.shape[1]):
            value = series[row, t]
            for k in range(lags - 1, -1, -1):
                partial = partials[row, k]
                if k >= t:
                    value /= np.sqrt(1 - partial**2)
                else:
                    value += partial * backward[k]
                    backward[k + 1] = backward[k] - partial * value
            series[row, t] = backward[0] = value
