"""Both smoothers find a curve in sorted rows, and on either side of a gap."""

import numpy as np
import pytest

from benchmarks.additive import autoregression
from statsmodels_zeta import AdditiveModel, LocalPolynomial

pytestmark = pytest.mark.parametrize("model", [LocalPolynomial, AdditiveModel])


def rmse(fit, mean):
    return np.sqrt(np.mean((fit.fittedvalues - mean) ** 2))


def waves(x):
    return np.sin(x) + np.sin(2.3 * x)


@pytest.mark.parametrize(
    ("nobs", "curve", "noise", "phi"),
    [
        (30, waves, 0.2, 0),
        (50, waves, 0.3, 0),
        (100, waves, 0.02, 0),
        (300, lambda x: np.sin(12 * x), 0.3, 0),
        (200, lambda x: np.sin(x**2 / 2), 0.2, 0),
        (200, waves, 0.3, 0.5),
        (600, lambda x: np.sin(8 * x), 0.3, 0.5),
    ],
)
def test_a_sorted_wave_is_not_noise(model, nobs, curve, noise, phi):
    x = np.linspace(0, 10, nobs)
    fit = model(curve(x) + noise * autoregression(np.random.default_rng(11), nobs, phi), x).fit()
    assert rmse(fit, curve(x)) < noise


def test_serial_noise_is_not_a_wave(model):
    x, rng = np.linspace(0, 10, 300), np.random.default_rng(12)
    fits = [model(x + autoregression(rng, 300, 0.8), x).fit() for _ in range(5)]
    assert np.mean([rmse(fit, x) for fit in fits]) < 0.45


def test_a_wave_in_shuffled_rows_with_declared_times(model):
    rng = np.random.default_rng(13)
    time = rng.permutation(300)
    mean = np.sin(time / 5)
    y = mean + 0.3 * autoregression(rng, 300, 0.5)[time]
    assert rmse(model(y, time).fit(cov_type="HAC", cov_kwds={"time": time}), mean) < 0.25


@pytest.mark.parametrize(
    "shift",
    [
        lambda rng: 100 * rng.integers(2, size=1000),
        lambda rng: 1e6 * rng.integers(2, size=1000),
        lambda rng: 100 * rng.integers(5, size=1000),
        lambda rng: 999 * (rng.random(1000) < 0.2),
    ],
    ids=["gap", "huge gap", "clumps", "far minority"],
)
def test_gaps_in_one_covariate(model, shift):
    rng = np.random.default_rng(14)
    place, other = rng.uniform(0, 6, 1000), rng.normal(size=1000)
    mean = np.sin(2 * place)
    fit = model(mean + rng.normal(0, 0.3, 1000), np.c_[place + shift(rng), other]).fit()
    assert rmse(fit, mean) < 0.15


def test_fine_detail_in_one_covariate(model):
    rng = np.random.default_rng(15)
    x, z = rng.uniform(0, 6, 1000), rng.normal(size=1000)
    mean = np.sin(20 * x) + z
    assert rmse(model(mean + rng.normal(0, 0.3, 1000), np.c_[x, z]).fit(), mean) < 0.2
