"""The serial model against statsmodels, and the draws and filters that rest on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acf
from statsmodels.tsa.stattools import pacf_burg

from statsmodels_zeta.dependence.autoregression import burg, colour, extended_correlations
from statsmodels_zeta.dependence.serial import Serial


def test_burg_is_that_of_statsmodels_and_the_lattice_filter_inverts_it():
    series = lfilter([1], [1, -0.5, 0.3], np.random.default_rng(6).normal(size=500))
    partials, innovations = burg(series, np.arange(len(series)), 3)
    assert_allclose(partials, pacf_burg(series, 3, demean=False)[0][1:])
    colour(innovations[None], partials[None])
    assert_allclose(innovations, series, atol=1e-12)


def test_correlations_are_extended_by_the_true_autoregression():
    expected = arma_acf([1, -0.3, 0, 0, -0.5], [1], 200)[1:]
    assert_allclose(extended_correlations(expected[:8], 1000, 199), expected, atol=1e-12)
    assert extended_correlations(0.6 ** np.arange(1, 9), 1000, 199) is None


@pytest.fixture
def shuffled():
    """Return an AR(0.7) of which four periods in six are seen, in random order."""
    rng = np.random.default_rng(0)
    times = rng.permutation(np.flatnonzero(np.arange(8000) % 6 < 4))
    return Serial(times=times, length=9), lfilter([1], [1, -0.7], rng.normal(size=8000))[times]


def test_drawn_series_keep_their_gaps(shuffled):
    (serial, errors), rng = shuffled, np.random.default_rng(1)
    sampler = serial.wild_errors(errors, np.array, np.ones(len(errors)), rng)
    draws = sampler.draw(rng, 20)[:, serial.order]
    products = np.mean(draws[:, 1:] * draws[:, :-1], axis=0) / draws.var()
    for step in (1, 3):
        assert products[np.diff(serial.clock) == step].mean() == pytest.approx(0.7**step, abs=0.04)


def test_whitening_removes_the_correlation_and_keeps_weighted_sums(shuffled):
    serial, errors = shuffled
    weights = np.random.default_rng(2).normal(size=(len(errors), 2))
    white = serial.whitened(errors, np.empty((len(errors), 0)))
    ordered = white.innovations[serial.order]
    assert abs(np.corrcoef(ordered[1:], ordered[:-1])[0, 1]) < 0.04
    assert_allclose(white.loadings(weights).T @ white.innovations, weights.T @ errors)
