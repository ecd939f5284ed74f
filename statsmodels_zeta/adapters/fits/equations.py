"""Estimating equations by row, and draws from the families that have them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma

from statsmodels_zeta.adapters.fits.estimators import Working
from statsmodels_zeta.core.arrays import FloatArray


def mean_and_slope(link: Any, index: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the inverse link and its derivative, which overflows to NaN where it is flat."""
    with np.errstate(all="ignore"):
        mean, slope = link.inverse(index), link.inverse_deriv(index)
    flat = np.isnan(slope)
    return mean, np.where(flat, 0.0, slope) if flat.any() else slope


@dataclass(frozen=True)
class QuasiLikelihood:
    """The equation of a generalised linear model."""

    link: Any
    variance: Any  # None if instruments already hold the weighting

    def __call__(self, response: FloatArray, index: FloatArray) -> Working:
        mean, slope = mean_and_slope(self.link, index)
        gain = np.ones_like(mean) if self.variance is None else slope / self.variance(mean)
        return Working(mean, gain * (response - mean), gain, gain * slope)


@dataclass(frozen=True)
class NegativeBinomialLikelihood:
    """The score of counts with a log link and the variance mean + alpha * mean**power."""

    alpha: float
    power: float

    def size(self, mean: FloatArray) -> FloatArray:
        return mean ** (2 - self.power) / self.alpha

    def __call__(self, response: FloatArray, index: FloatArray) -> Working:
        mean = np.exp(index)
        size = self.size(mean)
        gain = size / (size + mean)
        score = gain * (response - mean)
        if self.power != 2:  # the size then moves with the mean
            by_size = digamma(response + size) - digamma(size) + np.log(gain) - score / size
            score = score + (2 - self.power) * size * by_size
        return Working(mean, score, gain, gain * mean)


@dataclass(frozen=True)
class Robust:
    """The equation of an M-estimator at a fixed scale."""

    norm: Any
    scale: float

    def __call__(self, response: FloatArray, index: FloatArray) -> Working:
        resid = response - index
        gain = np.asarray(self.norm.weights(resid / self.scale))
        return Working(index, gain * resid, gain, gain)


def draw_binomial(mean: FloatArray, trials: Any, rng: np.random.Generator) -> FloatArray:
    """Draw shares of successes."""
    return rng.binomial(trials, mean.clip(0, 1)) / trials


def draw_poisson(mean: FloatArray, exposure: Any, rng: np.random.Generator) -> FloatArray:
    """Draw counts for each unit of exposure."""
    return rng.poisson(mean.clip(min=0) * exposure) / exposure


def draw_negative_binomial(mean: FloatArray, size: Any, rng: np.random.Generator) -> FloatArray:
    """Draw counts whose variance is mean + mean**2 / size."""
    return rng.poisson(rng.gamma(size, mean / size)).astype(float)
