"""The working correlations, against dense matrices and simulated truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.designs import autoregression
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.correlation import fit_correlation
from statsmodels_zeta.dependence.serial import Serial


def pattern(dependence, count):
    return dependence.pattern(np.ones((1, count)), np.ones((1, count)) / np.sqrt(count))


def test_lag_sums_and_decay_respect_gaps_units_and_order():
    rng = np.random.default_rng(0)
    kept = rng.permutation(3000)[:2500]
    times, units = kept % 1500, kept // 1500
    lags = pattern(Serial(times=times, units=units, length=3), 2500)
    apart = np.where(units[:, None] == units, np.abs(times[:, None] - times), -1)
    left, right = rng.normal(size=(2, 2, 2500))
    expected = [np.sum(left @ (apart == lag) * right) for lag in range(1, 6)]
    assert_allclose(lags.sums(left, right)[:6], [0, *expected], atol=1e-9)
    matrix = np.where(apart > 0, 0.7 ** np.abs(apart), 0)
    assert_allclose(lags._decayed(0.7, left), left @ matrix, atol=1e-12)


def recovered(errors, functions, dependence):
    """Return the mean fitted correlation of neighbours, after ``functions`` are projected out."""
    basis = np.linalg.qr(functions)[0].T
    count, found = len(functions), []
    for each in errors:
        rest = each - (basis @ each) @ basis
        operator, _ = fit_correlation(pattern(dependence, count), rest, basis, True, count)
        found.append(operator(np.eye(count)[[16]])[0, 17])
    return np.mean(found)


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.8])
def test_autocorrelation_is_recovered_after_a_trend_absorbs_some(rho):
    rng = np.random.default_rng(1)
    waves = np.cos(np.outer(np.arange(400) + 0.5, np.arange(25)) * np.pi / 400)
    errors = [autoregression(rng, 400, rho) for _ in range(25)]
    assert recovered(errors, waves, Serial(times=np.arange(400), length=10)) == pytest.approx(
        rho, abs=0.035
    )


def test_cluster_correlation_is_recovered_after_half_the_clusters_are_absorbed():
    rng, codes = np.random.default_rng(2), np.arange(400) // 8
    errors = [rng.normal(size=50)[codes] + rng.normal(size=400) for _ in range(40)]
    found = recovered(errors, rng.normal(size=(50, 25))[codes], Clustered(codes=codes))
    assert found == pytest.approx(0.5, abs=0.05)
