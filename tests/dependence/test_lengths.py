"""Automatic block lengths, and the decision whether blocks are needed."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter

from benchmarks.serial_detection import DEPENDENT, INDEPENDENT, autoregression, rates
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.dependence.autocorrelation import detect_serial
from statsmodels_zeta.dependence.block_length import lagged_products, optimal_lengths, whole_length
from statsmodels_zeta.dependence.choice import choose_dependence


def automatic(formula, data):
    return choose_dependence(read_fit(smf.ols(formula, data).fit()))


@pytest.mark.parametrize(
    ("ma", "ar", "expected"),
    [
        ([1], [1], (0.983964548178, 1.12635823247)),
        ([1], [1, -0.5], (8.042045561327, 9.20584409331)),
        ([1], [1, -0.95], (32.263733594908, 36.93275536404)),
        ([1], [1, 0.6], (15.391850647199, 17.61927065510)),
        ([1, 0.8], [1], (3.948066692031, 4.51940817292)),
        ([1], [1, 0, 0, 0, -0.7], (26.958801513907, 30.86012405514)),
    ],
)
def test_lengths_equal_those_of_b_star_in_np_0_60(ma, ar, expected):
    series = lfilter(ma, ar, np.random.default_rng(0).normal(size=500))
    np.testing.assert_allclose(optimal_lengths(series), expected, rtol=1e-9)


@pytest.mark.parametrize("stop", [20, 400])
def test_lagged_products(stop):
    x = np.random.default_rng(0).normal(size=20_000)
    expected = [x[lag:] @ x[:-lag] for lag in range(3, stop)]
    np.testing.assert_allclose(lagged_products(x, 3, stop), expected, atol=1e-8)


@pytest.mark.parametrize("nobs", [1, 2, 3, 6, 7, 9, 30, 100_000])
def test_awkward_series_get_a_whole_length(nobs):
    steps = np.arange(nobs, dtype=float)
    for series in (np.full(nobs, 0.1), steps, (-1) ** steps, 1.0 * (steps == 0)):
        assert whole_length(series) in range(1, nobs + 1)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_sorting_is_not_dependence(name):
    assert rates(INDEPENDENT[name], 300, 100).sum() <= 0.07


@pytest.mark.parametrize("name", [name for name in DEPENDENT if "GARCH" not in name])
def test_autocorrelation_is_found(name):
    assert rates(DEPENDENT[name], 600, 20)[0] >= 0.9


def test_garch_is_found_in_the_squares_only():
    levels, squares = rates(DEPENDENT["GARCH, independent x"], 600, 40)
    assert levels <= 0.1
    assert squares >= 0.85


@pytest.mark.parametrize("name", ["AR(0.6), trend", "sorted by x", "unsorted"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_detection_ignores_units(name, scale):
    y, resid, covariates = (INDEPENDENT | DEPENDENT)[name](np.random.default_rng(0), 200)
    moved = [(x + 1e6) / scale for x in covariates]
    assert detect_serial(y * scale, resid * scale, moved) == detect_serial(y, resid, covariates)


def test_misfit_along_a_persistent_covariate_is_told_from_the_errors():
    rng = np.random.default_rng(0)
    x, noise = autoregression(rng, 600, 0.9), rng.normal(size=600)
    resid = x**2 - 1 + noise
    assert detect_serial(x + resid, resid, [x], noise) == (False, False, True)


@pytest.mark.parametrize(
    "formula", ["cpi ~ m1", "pop ~ unemp", "pop ~ realgdp", "realcons ~ realdpi", "infl ~ unemp"]
)
def test_macro_series_are_time_series(formula):
    dependence = automatic(formula, sm.datasets.macrodata.load().data)
    assert dependence.block_length > 5
    assert dependence.autocorrelated


@pytest.mark.parametrize("key", ["income", "foodexp"])
def test_a_sorted_cross_section_is_not(key):
    dependence = automatic("foodexp ~ income", sm.datasets.engel.load().data.sort_values(key))
    assert (dependence.cov_type, dependence.block_length) == ("block", 1)


def test_fixed_effects_do_not_pass_for_autocorrelation():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 2)), columns=["x", "y"])
    assert automatic("y ~ x + C(unit)", data.assign(unit=np.arange(400) // 4)).block_length == 1


def test_a_long_series_must_show_its_correlation_beyond_the_first_stretches():
    x, e = np.random.default_rng(2).normal(size=(2, 320_000))
    correlated = lfilter([1], [1, -0.035], e)
    assert detect_serial(x + correlated, correlated, [x]).levels
    # As if by chance, only the rows that are looked at first are correlated.
    first = np.arange(len(e)) % 10_000 < 1024
    e = np.where(first, correlated, e)
    assert detect_serial((x + e)[first], e[first], [x[first]]).levels
    assert not any(detect_serial(x + e, e, [x]))
