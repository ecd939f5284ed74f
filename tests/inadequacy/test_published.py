"""The paper's estimators, against dense versions and its printed tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import norm

from benchmarks import designs
from benchmarks.calibration import analyse
from benchmarks.paper_tables import TABLE_1, TABLE_1_MODELS, table_1_row
from statsmodels_zeta import ZetaTest


def local_linear(x, values, width):
    fitted = []
    for at in x:
        root = np.sqrt(np.clip(1 - ((x - at) / width) ** 2, 0, None))
        fitted.append(np.polyfit(x - at, values, 1, w=root)[1])
    return np.array(fitted)


@pytest.mark.parametrize("length", [1, 7])
@pytest.mark.parametrize("low", [0.0, 0.25])
def test_onestep_and_naive_follow_the_papers_equations(frame, low, length):
    x, y = frame.x.to_numpy(), frame.y.to_numpy()
    phi = 1.0 * (x >= low)
    e = y - np.polyval(np.polyfit(x, y, 1, w=phi), x)
    delta, total = local_linear(x, e, 0.15), np.mean(e**2 * phi)
    index = np.mean((2 * e * delta - delta**2) * phi) / total
    xi = ((1 - index) * e**2 - (e - delta) ** 2) * phi / total
    blocks = np.convolve(xi, np.ones(length) / length, "valid")
    error = np.sqrt(length * blocks.var() / 400)

    test = ZetaTest("y ~ x", frame, region={"x": (low, None)})
    options = {"bandwidth": 0.15, "cov_type": "block", "cov_kwds": {"block_length": length}}
    res = test.fit(method="onestep", **options)
    assert_allclose([res.zeta2, res.bse], [index, error], rtol=1e-8)
    assert_allclose(np.column_stack([res.misfit, res.influence]), np.c_[delta, xi], atol=1e-8)
    assert res.upper_bound() == pytest.approx(index + norm.ppf(0.95) * error)
    assert res.test(0.2).pvalue == pytest.approx(norm.cdf((index - 0.2) / error))
    naive = test.fit(method="naive", **options)
    assert naive.zeta2 == pytest.approx(np.mean(delta**2 * phi) / total)
    assert np.isnan(naive.bse)
    assert naive.verdict == "inconclusive"


def test_the_jacobian_correction_matches_a_numerical_influence():
    rng = np.random.default_rng(3)
    x = rng.integers(6, size=3000).astype(float)
    y = rng.poisson(3 + 2 * np.sin(x) + x)

    def index(weights):
        fitted = (
            sm.GLM(y, sm.add_constant(x), sm.families.Poisson(), var_weights=weights)
            .fit(tol=1e-13)
            .mu
        )
        means = (np.bincount(x.astype(int), weights * y) / np.bincount(x.astype(int), weights))[
            x.astype(int)
        ]
        return 1 - weights @ (y - means) ** 2 / (weights @ (y - fitted) ** 2)

    fit = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    res = ZetaTest(fit, resid="response").fit(method="onestep", bandwidth=0.5, degree=0)
    nudges = 1e-3 * np.eye(3000)[:6]
    numerical = [3000 * (index(1 + nudge) - index(1 - nudge)) / 2e-3 for nudge in nudges]
    assert_allclose(res.influence[:6], numerical, atol=1e-3)
    assert_allclose(ZetaTest(fit, resid="response").fit().influence[:6], numerical, atol=0.03)


@pytest.mark.parametrize("row", TABLE_1)
def test_table_1_from_a_large_sample(row):
    found = table_1_row(*row[:4], n=60_000)
    assert_allclose(found, row[4:], atol=1.2)
    assert len(found) == 1 + len(TABLE_1_MODELS)


@pytest.mark.parametrize("cell", [0, 4])
def test_table_2_for_one_covariate(cell):
    design = designs.paper_design(1, *designs.PAPER_CELLS[cell])
    rng = np.random.default_rng(cell)
    found = np.array([analyse(design, rng, method="onestep").zeta2 for _ in range(150)])
    rmse = 100 * np.sqrt(np.mean((found - design.truth) ** 2))
    assert rmse == pytest.approx(designs.PAPER_RMSE[1][cell], rel=0.15)


def test_every_smoother_finds_the_same_wave(frame):
    from sklearn.neighbors import KNeighborsRegressor

    test = ZetaTest(smf.ols("I(y - z) ~ x", frame).fit())
    smoothers = ["local", "additive", KNeighborsRegressor(25)]
    found = pd.Series([test.fit(method="onestep", smoother=each).zeta2 for each in smoothers])
    assert found.between(test.fit().zeta2 - 0.07, test.fit().zeta2 + 0.07).all()


def test_an_additive_smoother_takes_weights():
    rng = np.random.default_rng(0)
    x, w = rng.uniform(-1, 1, 3000), rng.choice([0.1, 1.0], 3000)
    data = pd.DataFrame({"x": x, "y": x**2 * (w == 1) + 0.3 * rng.normal(size=3000)})
    test = ZetaTest(smf.wls("y ~ x", data, weights=w).fit())
    additive, local = (test.fit(method="onestep", smoother=s).zeta2 for s in ("additive", "local"))
    assert additive == pytest.approx(local, abs=0.01)
