"""Coefficients under flexible controls."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import statsmodels_zeta as smz
from statsmodels_zeta import ZetaTest

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # in pyfixest


def confounded(seed, n=1500):
    rng = np.random.default_rng([41, seed])
    a, b, u, noise = rng.normal(size=(4, n))
    data = pd.DataFrame({"a": a, "b": b, "noise": noise, "uniform": rng.random(n)})
    data = data.assign(g=rng.choice(list("pqr"), n), firm=np.arange(n) // 15, t=np.arange(n) % 15)
    data["hidden"] = np.cos(2 * a) + 0.5 * a * b
    data["d"] = data.hidden + u
    data["y"] = 0.4 * data.d + data.hidden + noise
    return data


def effect(model, data=None, name="d", **options):
    return ZetaTest(model, data).fit(**options).effects(name).summary_frame().iloc[0]


def test_the_flexible_value_is_that_of_the_true_controls():
    data = confounded(0, 4000)
    fit, oracle = (smf.ols(f"y ~ d + a + b{more}", data).fit() for more in ("", " + hidden"))
    row = effect(fit)
    assert list(row.index) == [
        *("model", "flexible", "bse", "ci_lower", "ci_upper", "shift", "shift_bse", "pvalue")
    ]
    assert row.model == pytest.approx(fit.params["d"])
    assert row.flexible == pytest.approx(oracle.params["d"], abs=0.5 * oracle.bse["d"])
    assert row.bse == pytest.approx(oracle.bse["d"], rel=0.1)
    assert (row["shift"], row.pvalue) == pytest.approx((row.flexible - row.model, 0))


def test_with_factors_alone_it_is_the_regression_on_their_cells():
    data = confounded(1).assign(h=lambda d: 1 * (d.a > 0))
    cell = data.h * (data.g == "q")
    data = data.assign(d=data.d + cell, y=data.noise + 2 * cell)
    cells = smf.ols("y ~ d + g * h", data).fit(cov_type="HC2")
    row = effect("y ~ d + g + h", data)
    assert (row.flexible, row.bse) == pytest.approx((cells.params["d"], cells.bse["d"]), abs=1e-4)


@pytest.mark.parametrize("is_clustered", [False, True])
def test_intervals_cover_and_the_test_has_its_size(is_clustered):
    errors, ratios = [], []
    for seed in range(60):
        data, rng = confounded(seed, 600), np.random.default_rng([42, seed])
        shared = is_clustered * rng.normal(size=(2, 40))[:, data.firm]
        data = data.assign(d=data.d + shared[0], noise=data.noise + shared[1])
        options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}} if is_clustered else {}
        row = effect("I(0.4 * d + hidden + noise) ~ d + a + b", data, **options)
        errors.append((row.flexible - 0.4) / row.bse)
        row = effect("I(0.4 * d + a + noise) ~ d + a + b", data, **options)
        ratios.append(row["shift"] / row.shift_bse)
    for scores in (errors, ratios):
        assert abs(np.mean(scores)) < 0.4
        assert 0.7 < np.std(scores) < 1.25


@pytest.mark.parametrize("model", [smf.logit, smf.probit])
def test_probabilities_compare_average_marginal_effects(model):
    data = confounded(2, 6000).assign(h=lambda d: 1 * (d.firm % 3 == 0))
    data["y"] = 1 * (data.uniform < expit(0.5 * data.d + data.hidden + data.h))
    fit = model("y ~ d + h + a + b", data).fit(disp=0, cov_type="HC0")
    given = fit.get_margeff(dummy=True)
    oracle = model("y ~ d + h + a + b + hidden", data).fit(disp=0).get_margeff(dummy=True)
    found = ZetaTest(fit).fit(cov_type="iid").effects(["d", "h"])
    table = found.summary_frame()
    assert_allclose(table.model, given.margeff[:2], rtol=1e-6)
    assert_allclose(found.estimates.model_bse, given.margeff_se[:2], rtol=0.03)
    assert np.all(np.abs(table.flexible - oracle.margeff[:2]) < 0.6 * oracle.margeff_se[:2])
    assert_allclose(table.bse, oracle.margeff_se[:2], rtol=0.1)
    assert "marginal effect of d" in found.conclusion


def test_counts_weights_and_absorbed_effects_match_the_true_controls():
    import pyfixest

    data = confounded(3, 3000).assign(w=lambda d: 0.5 + d.uniform)
    rate = np.exp(0.2 * data.d + 0.4 * data.hidden + np.sin(data.firm) / 2 + 1)
    data = data.assign(n=np.random.default_rng(0).poisson(rate), y=data.y + np.sin(data.firm))
    for fit in (
        lambda more: smf.wls(f"y ~ d + a + b{more}", data, weights=data.w).fit(),
        lambda more: smf.ols(f"y ~ d + a + b{more} + C(firm)", data).fit(
            cov_type="cluster", cov_kwds={"groups": data.firm}
        ),
        lambda more: pyfixest.feols(f"y ~ d + a + b{more} | firm", data),
        lambda more: pyfixest.fepois(f"n ~ d + a + b{more} | firm", data),
        lambda more: smf.poisson(f"n ~ d + a + b{more}", data).fit(disp=0),
    ):
        table, oracle = ZetaTest(fit("")).fit().effects().summary_frame(), fit(" + hidden")
        expected = (oracle.params if hasattr(oracle, "params") else oracle.coef())["d"]
        assert list(table.index) == ["d", "a", "b"]
        assert table.flexible["d"] == pytest.approx(expected, abs=0.7 * table.bse["d"])
        assert table.pvalue["d"] < 1e-6


@pytest.mark.parametrize(
    ("right", "name"),
    [
        ("treated + a + b", "treated"),
        ("I(a > 0) + a + b", "I(a > 0)[T.True]"),
        ("treated * a", "treated"),
        ("diagonal + a + b", "diagonal"),
    ],
)
def test_a_discontinuity_is_identified_by_the_form_alone(right, name):
    data = confounded(4).assign(treated=lambda d: 1 * (d.a > 0), diagonal=lambda d: 1 * (d.a > d.b))
    found = ZetaTest("y ~ " + right, data).fit().effects()
    table = found.summary_frame()
    name = name if name in table.index else "I(a > 0)"
    assert np.isfinite(table.model[name])
    assert table.loc[name].iloc[1:].isna().all()
    assert "only the functional form identifies" in found.conclusion


def test_a_factor_with_a_rare_reference_and_a_square_are_identified():
    data = confounded(5).assign(asq=lambda d: d.a**2)
    data.loc[:14, "g"] = "few"
    found = ZetaTest("y ~ g + a + asq + b + b:d + d", data).fit().effects()
    assert found.summary_frame().notna().all(axis=None)
    assert "several terms in a" in str(found.summary())
    assert len(ZetaTest("y ~ g + a", data).fit().effects("g").summary_frame()) == 3
    assert len(found.plot().axes[0].get_yticklabels()) == 8


def test_saved_results_and_array_fits_give_the_same_table():
    data = confounded(6)
    res = ZetaTest("y ~ d + a + b", data).fit()
    res.save(file := io.BytesIO())
    file.seek(0)
    arrays = sm.OLS(data.y, sm.add_constant(data[["d", "a", "b"]])).fit()
    for other in (smz.ZetaResults.load(file), ZetaTest(arrays).fit()):
        assert_allclose(other.effects().summary_frame(), res.effects().summary_frame(), atol=1e-7)


def test_what_cannot_be_compared_is_refused_with_the_cause():
    data = confounded(7, 300)
    with pytest.raises(ValueError, match="Did you mean 'firm'"):
        ZetaTest("y ~ d + firm", data).fit().effects("frim")
    with pytest.raises(ValueError, match="linear predictor"):
        ZetaTest(smf.quantreg("y ~ d + a", data).fit()).fit().effects()
    with pytest.raises(ValueError, match="target='mean'"):
        ZetaTest("y ~ d + a", data, target="variance").fit().effects()
    alone = ZetaTest("y ~ d", data).fit().effects()
    assert alone.summary_frame()["shift"].item() == 0
    assert "no other covariate" in str(alone.summary())


def test_a_mean_of_two_predictors_is_refused():
    rng = np.random.default_rng(0)
    exog = sm.add_constant(rng.normal(size=(400, 2)))
    counts = rng.poisson(np.exp(exog @ [1, 0.3, 0.2])) * (rng.random(400) > 0.3)
    fit = sm.ZeroInflatedPoisson(counts, exog).fit(disp=0, maxiter=200)
    with pytest.raises(ValueError, match="linear predictor"):
        ZetaTest(fit).fit().effects()


@pytest.mark.parametrize("seed", range(4))
def test_dummies_beside_discrete_controls_are_identified(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.integers(2, size=300), "b": rng.integers(3, size=300)})
    data = data.sort_values("b").assign(y=rng.normal(size=300))
    table = ZetaTest("y ~ a * C(b)", data).fit(cov_type="iid").effects().summary_frame()
    assert_allclose(table["flexible"], table["model"], atol=1e-8)
