"""The model of serially correlated errors: an autoregression, by its partial autocorrelations.

It serves to draw errors, to prewhiten them, and to extend their working correlation to long lags.
Series are in time order here, and may have gaps.
"""

from dataclasses import dataclass, replace

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.dependence.base import Operator
from statsmodels_zeta.dependence.resampling.draws import random_signs

MOST_LAGS = 24
_LONGEST_GAP = 12
_PARAMETER_DRAWS = 64
# Refits understate the estimate's error, as they start from a model that is too little persistent.
_CAUTION = 1.4
_LONG_SERIES = 20_000  # from here on, the error of an autoregression's fit is negligible
_STRONGEST_FILTER = 0.97  # the bound of Andrews and Monahan (1992)


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Series rebuilt from a fit's innovations with random signs.

    Attributes
    ----------
    partials : ndarray
        A row of partial autocorrelations for each candidate model.
    innovations : ndarray
        For every period, those of the gaps included.
    periods : ndarray
        The periods that were observed.
    """

    partials: FloatArray
    innovations: FloatArray
    periods: IntArray

    @classmethod
    def fit(
        cls, errors: FloatArray, steps: IntArray, observe: Operator, rng: np.random.Generator
    ) -> "Autoregression":
        """Fit ``errors``, which are ``steps`` periods apart, with the order that BIC chooses.

        ``observe`` turns rows of true errors into what a flexible fit of the mean would leave.
        """
        past, observed = _unbroken_past(steps), observe(errors[None])[0]
        partials = burg(observed, past, _lag_count(observed, past))[0]
        # A large error that could pass for misfit must stay as large in the draws.
        innovations = burg(errors, past, len(partials), partials)[1]
        periods = np.append(0, np.cumsum(np.minimum(steps, _LONGEST_GAP)))
        # The series runs on through a gap, on innovations of the usual size.
        shocks = np.full(periods[-1] + 1, np.sqrt(np.mean(innovations**2)))
        shocks[periods] = innovations
        model = cls(partials[None], shocks, periods)
        if len(errors) >= _LONG_SERIES:
            return model
        # Reflecting refits about the estimate removes its bias and carries its uncertainty.
        series = observe(model.draw(rng, _PARAMETER_DRAWS))
        refits = [burg(row, past, len(partials))[0] for row in series]
        misses = np.arctanh(refits) - np.arctanh(partials)
        return replace(model, partials=np.tanh(np.arctanh(partials) - _CAUTION * misses))

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Return ``count`` series, each from a candidate model taken at random."""
        partials = self.partials[rng.integers(len(self.partials), size=count)]
        series = random_signs(rng, count, len(self.innovations)) * self.innovations
        colour(series, partials)
        return series.take(self.periods, axis=1)


def first_order(resid: FloatArray, basis: FloatArray, steps: IntArray) -> float:
    """Return the AR(1) coefficient of the errors, from residuals orthogonal to ``basis``."""
    adjacent = steps == 1
    rho = burg(resid, _unbroken_past(steps), 1)[0][0]
    # Fitting persistent regressors takes away some of the residuals' autocorrelation.
    persistence = np.sum(basis[1:][adjacent] * basis[:-1][adjacent])
    rho += ((1 + rho) * persistence + 2 * rho) / adjacent.sum()
    return float(np.clip(rho, -_STRONGEST_FILTER, _STRONGEST_FILTER))


def extended_correlations(seen: FloatArray, pairs: float, span: int) -> FloatArray | None:
    """Return the correlations at lags 1 to ``span`` of the autoregression that fits those seen.

    Return None if BIC gives it at most one lag, or if the series is mostly gaps.
    """
    from statsmodels.tsa.stattools import levinson_durbin

    with np.errstate(all="ignore"):
        partials = levinson_durbin(np.append(1, seen), len(seen), isacov=True)[2][1:]
    partials = partials[np.cumprod(np.abs(partials) < 1) > 0]
    order = _bic_order(partials, pairs, pairs)
    # Later lags may fit the very gap that the smoother left at low frequencies, so are optional.
    order = int(np.argmax(np.cumsum([0, *np.arctanh(partials[:order])])))
    if order < 2 or span > 4 * pairs:
        return None
    # A stationary series forecast from its first value alone follows its autocorrelations.
    forecast = np.eye(1, span + 1)
    colour(forecast, as_floats(partials[None, :order]))
    return forecast[0, 1:] / forecast[0, 0]


def _bic_order(partials: FloatArray, pairs: IntArray | float, nobs: float) -> int:
    """Return the order that minimises BIC, where each lag is estimated from so many ``pairs``."""
    return int(np.cumsum([0, *(pairs * np.log1p(-(partials**2)) + np.log(nobs))]).argmin())


def _lag_count(series: FloatArray, past: IntArray) -> int:
    most = min(MOST_LAGS, max(len(series) // 40, 1))
    series, past = series[:_LONG_SERIES], past[:_LONG_SERIES]
    pairs = np.array([np.count_nonzero(past >= lag) + lag for lag in range(1, most + 1)])
    # The first lag is always kept.
    return 1 + _bic_order(burg(series, past, most)[0][1:], pairs[1:], len(series))


def _unbroken_past(steps: IntArray) -> IntArray:
    rank = np.arange(len(steps) + 1)
    return rank - np.maximum.accumulate(rank * np.append(True, steps > 1))


def burg(
    series: FloatArray, past: IntArray, lags: int, given: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return Burg's partial autocorrelations, unless they are ``given``, and the innovations.

    ``past`` counts the rows that precede each row without a gap, which statsmodels cannot take.
    """
    partials, forward, backward = np.empty(lags), series, series
    for k in range(lags):
        linked = past > k
        ahead, behind = forward * linked, np.append(0, backward[:-1]) * linked
        ratio = float(2 * (ahead @ behind) / (ahead @ ahead + behind @ behind + 1e-300))
        partials[k] = partial = min(max(ratio, -0.999), 0.999) if given is None else given[k]
        backward = behind - partial * ahead
        forward = np.where(linked, ahead - partial * behind, forward * np.sqrt(1 - partial**2))
    return partials, forward


@compiled
def colour(series: FloatArray, partials: FloatArray) -> None:
    """Turn each row of innovations into a stationary series, by a lattice filter.

    Unlike ``scipy.signal.lfilter``, it takes a model for each row and needs no burn-in.
    """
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
