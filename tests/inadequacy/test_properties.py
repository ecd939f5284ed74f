"""What must hold for any data."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from statsmodels_zeta import ZetaTest

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@st.composite
def regressions(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**20)))
    n, d = draw(st.integers(60, 500)), draw(st.sampled_from([1, 1, 2, 3, 5]))
    x = getattr(rng, draw(st.sampled_from(["uniform", "normal", "lognormal"])))(size=(n, d))
    if draw(st.booleans()):
        x[:, 0] = np.round(4 * x[:, 0])
    errors = rng.standard_t(draw(st.sampled_from([3, 30])), n) * (
        1 + draw(st.booleans()) * abs(x[:, 0])
    )
    return x.sum(axis=1) + draw(st.sampled_from([0, 0.5, 3, 50])) * np.sin(2 * x[:, -1]) + errors, x


def analyse(y, x, **options):
    return ZetaTest(sm.OLS(y, sm.add_constant(x)).fit()).fit(**options)


@seeded
@given(regressions(), st.sampled_from([1e-6, 3.7, 1e5]), st.sampled_from([0, -50, 1e4]))
def test_units_and_order_do_not_matter(data, scale, shift):
    y, x = data
    order = np.random.default_rng(0).permutation(len(y))
    plain = analyse(y, x, cov_type="iid")
    moved = analyse((y[order] + shift) / scale, (x[order] + shift) * scale, cov_type="iid")
    assert moved.zeta2 == pytest.approx(plain.zeta2, abs=1e-4)
    assert moved.upper_bound() == pytest.approx(plain.upper_bound(), abs=1e-3)
    assert moved.misfit.to_numpy() * scale == pytest.approx(
        plain.misfit.to_numpy()[order], abs=1e-2 * y.std()
    )


@seeded
@given(
    regressions(), st.sampled_from([0.01, 0.05, 0.2, 0.6]), st.sampled_from(["debiased", "onestep"])
)
def test_limits_pvalues_and_verdicts_agree(data, tolerance, method):
    res = analyse(data[0], data[1][:, :3], tolerance=tolerance, method=method)
    (low, high), bound = res.conf_int(0.1), res.upper_bound()
    assert bound == pytest.approx(high)
    assert res.conf_int()[0] <= low <= res.zeta2 <= high <= res.conf_int()[1]
    assert (res.pvalue < 0.05) == (bound < tolerance) == (res.verdict == "adequate")
    assert (res.pvalue > 0.95) == (low > tolerance) == (res.verdict == "inadequate")
    if 1e-9 < bound < 0.999999:
        assert res.test(bound).pvalue == pytest.approx(0.05, abs=1e-6)
    pvalues = [res.test(limit).pvalue for limit in np.linspace(0.01, 0.99, 15)]
    assert np.all(np.diff(pvalues) <= 1e-3)
    if method == "debiased":
        assert 0 <= low <= high <= 1
        assert 0 <= res.relative <= 1


def _large_index(_=None):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 2))
    y = np.sin(x[:, 0] * x[:, 1]) + rng.normal(size=60_000)
    with threadpool_limits(1):
        fit = sm.OLS(y, sm.add_constant(x)).fit()
    res = ZetaTest(fit).fit()
    return res.zeta2, res.upper_bound()


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    found = []
    for threads in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        found.append(_large_index())
    assert found[0] == found[1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_runs_under_threads_and_after_a_fork():
    expected = _large_index()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(_large_index, range(3))) == [pytest.approx(expected)] * 3
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(_large_index() != expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
