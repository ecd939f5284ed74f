import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from joblib import parallel_config
from numpy.testing import assert_allclose

from benchmarks.local_gaussian import arch, autoregression
from statsmodels_zeta import (
    AdditiveModel,
    local_autocorrelation,
    local_crosscorrelation,
    local_gaussian,
)
from statsmodels_zeta.core.errors import LimitError

RAW = {"points": [(0, 0), (1, -0.5), (-1, -1)], "bandwidth": 0.8, "margins": "raw"}


def test_each_lag_equals_the_fit_on_its_pairs_and_gaps_stay_gaps():
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    x[[40, 41, 100]] = y[[40, 41, 100]] = np.nan
    x, y = pd.Series(x), pd.Series(y)
    auto = local_autocorrelation(x, [1, 4], reps=1, **RAW)
    cross = local_crosscorrelation(x, y, 2, reps=1, **RAW)
    assert list(cross.lags) == [-2, -1, 0, 1, 2]
    for result, other in [(auto, x), (cross, y)]:
        for lag, rho in result.rho.iterrows():
            assert_allclose(rho, local_gaussian(x, other.shift(lag), **RAW).rho, atol=1e-8)


def test_size_on_independent_data():
    rng = np.random.default_rng(0)
    pvalues = [
        local_autocorrelation(rng.standard_t(4, 100), 2, reps=19, rng=rng, n_jobs=1).pvalue
        for _ in range(600)
    ]
    assert 0.03 <= np.mean(np.array(pvalues) <= 0.05) <= 0.07


def test_blocks_keep_the_size_where_permutation_does_not():
    rng = np.random.default_rng(0)
    rejected = {"block": 0, "permutation": 0}
    for _ in range(150):
        x, y = (autoregression(rng, 0.8, 200) for _ in "xy")
        for scheme in rejected:
            result = local_crosscorrelation(x, y, 0, scheme=scheme, reps=19, rng=rng, n_jobs=1)
            rejected[scheme] += result.pvalue <= 0.05
    assert rejected["block"] <= 14 < 25 <= rejected["permutation"]


@pytest.mark.parametrize("scheme", ["permutation", "block"])
def test_finds_arch_in_the_residuals_of_a_fit(scheme):
    data = pd.DataFrame({"y": arch(np.random.default_rng(0), 0.5, 1000)})
    fit = smf.ols("y ~ y.shift(1)", data).fit()
    result = local_autocorrelation(fit, scheme=scheme, reps=199)
    assert result.pvalue <= 0.01
    assert "lag 1 shows most dependence" in str(result.summary())
    assert result.pvalue == local_autocorrelation(fit.resid, scheme=scheme, reps=199).pvalue
    low, _, high, *opposite = result.summary_frame().iloc[0, 2:]
    assert min(low, high) > 0 > max(opposite)


def test_residuals_of_an_additive_model_keep_their_gaps():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    y[::7] = np.nan
    fit = AdditiveModel(y, x).fit()
    expected = local_autocorrelation(fit.resid.reindex(range(200)), reps=1).rho
    assert_allclose(local_autocorrelation(fit, reps=1).rho, expected)


def test_series_are_matched_by_label_and_put_in_time_order():
    dates = pd.date_range("2000", periods=120, freq="MS")
    x, y = (pd.Series(v, dates) for v in np.random.default_rng(0).normal(size=(2, 120)))
    plain = local_crosscorrelation(x.to_numpy()[5:], y.to_numpy()[5:], 1, reps=19)
    labelled = local_crosscorrelation(x.sample(frac=1, random_state=0), y[5:], 1, reps=19)
    assert_allclose(labelled.rho, plain.rho)
    assert labelled.pvalue == plain.pvalue


def test_same_answer_for_any_number_of_workers():
    series = np.random.default_rng(0).normal(size=500)
    with parallel_config("threading"):
        one, two = (local_autocorrelation(series, 1, reps=199, n_jobs=jobs) for jobs in (1, 2))
    assert one.statistic == two.statistic


@pytest.mark.parametrize("kind", ["binary", "zeros"])
def test_ties(kind):
    rng = np.random.default_rng(0)
    flags = autoregression(rng, 0.7) > (0 if kind == "binary" else 1)
    series = flags if kind == "binary" else flags * rng.exponential(size=500)
    assert local_autocorrelation(series, 2, reps=99).pvalue == 0.01
    assert local_autocorrelation(rng.permutation(series), 2, reps=99).pvalue > 0.05


def test_results_print_plot_and_pickle():
    series = pd.Series(np.random.default_rng(0).normal(size=100), name="a<b")
    result = pickle.loads(pickle.dumps(local_autocorrelation(series, reps=19)))
    assert "H0: successive values of a&lt;b are" in result.summary().as_html()
    assert len(result.plot().axes) == 5


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lags": 0}, ValueError, "at least 1"),
        ({"lags": 1.5}, ValueError, "whole number"),
        ({"lags": 10**12}, ValueError, "fewer than 10 pairs"),
        ({"block_length": 5}, ValueError, "needs scheme='block'"),
        ({"scheme": "block", "block_length": 60}, ValueError, "at most 50"),
        ({"points": [(40, 40)]}, ValueError, "no point has a local fit"),
        ({"reps": 10**7}, LimitError, "limited to"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        local_autocorrelation(np.random.default_rng(0).normal(size=100), **options)
