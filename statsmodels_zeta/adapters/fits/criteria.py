"""AIC and BIC by one convention, that of statsmodels' OLS and GLM.

The likelihood is that of all the rows, and an error variance or a scale is not counted.
"""

from typing import Any

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import gammaln, xlog1py, xlogy

from statsmodels_zeta.adapters.fits.estimators import product, sum_of_squares
from statsmodels_zeta.core.arrays import FloatArray


def criteria(loglike: float, parameters: float, count: float) -> dict[str, Any]:
    """Return ``aic`` and ``bic``, for ``count`` observations."""
    deviance = -2 * loglike
    return {
        "aic": float(deviance + 2 * parameters),
        "bic": float(deviance + np.log(count) * parameters),
    }


def gaussian_criteria(
    resid: FloatArray,
    weights: FloatArray | None,
    parameters: float,
    frequencies: FloatArray | None = None,
) -> dict[str, Any]:
    """Return the criteria of a least-squares fit."""
    count = len(resid) if frequencies is None else frequencies.sum()
    with np.errstate(all="ignore"):
        variance = sum_of_squares(resid, product(weights, frequencies)) / count
        loglike = -count / 2 * (np.log(2 * np.pi * variance) + 1)
    if weights is not None:
        loglike += np.average(np.log(weights), weights=frequencies) * count / 2
    return criteria(loglike, parameters, count)


def binomial_criteria(
    shares: FloatArray, mean: FloatArray, trials: FloatArray, parameters: float
) -> dict[str, Any]:
    """Return the criteria of successes in ``trials``, however those were passed to the model."""
    won, lost = shares * trials, (1 - shares) * trials
    ways = gammaln(trials + 1) - gammaln(won + 1) - gammaln(lost + 1)
    return criteria(np.sum(ways + xlogy(won, mean) + xlog1py(lost, -mean)), parameters, len(mean))


def autoregressive_criteria(resid: FloatArray, rho: FloatArray, rank: float) -> dict[str, Any]:
    """Return the criteria of stationary AR errors, the first rows included; else none."""
    from statsmodels.tsa.arima_process import ArmaProcess

    process, order = ArmaProcess(np.r_[1, -rho]), len(rho)
    if not process.isstationary:
        return {}
    factor = np.linalg.cholesky(toeplitz(process.acovf(order + 1)))[:order, :order]
    first = np.linalg.solve(factor, resid[:order])
    innovations = np.r_[first, np.convolve(resid, process.ar, "valid")]
    found = gaussian_criteria(innovations, None, rank + order)
    return {name: value + 2 * np.log(factor.diagonal()).sum() for name, value in found.items()}
