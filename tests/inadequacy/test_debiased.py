"""The default estimator, against dense versions and simulations with known truth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.dummy import DummyRegressor
from sklearn.tree import DecisionTreeRegressor

from benchmarks import calibration
from benchmarks import designs as dg
from statsmodels_zeta import ZetaTest
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.smoothing.sieve import ridge


def test_replicated_rows_give_the_pure_error_estimate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.repeat([1.0, 2, 4, 8, 16, 32], 40)})
    data["y"] = np.log(data.x) + rng.normal(size=240)
    line, cells = (smf.ols(formula, data).fit() for formula in ("y ~ x", "y ~ C(x)"))
    res = ZetaTest(line).fit(cov_type="iid")
    assert res.zeta2 == pytest.approx(1 - cells.scale / line.scale, abs=0.002)
    assert np.allclose(res.misfit, cells.fittedvalues - line.fittedvalues, atol=0.02)
    assert res.eta2 == pytest.approx(cells.rsquared_adj, abs=0.002)


def _dense_index(e, hat, once, ways):
    """Stage 3 of docs/method.md, with n × n matrices. ``ways`` has each sign and 0/1 matrix."""
    form = 2 * once - once @ once
    smooth, own, leverage = form @ e, 0, 0
    for sign, together in ways:
        size = together @ smooth**2
        free = 1 - together @ (smooth * ((hat * together) @ smooth)) / size
        own += sign * (form * together) @ e / free
        leverage += sign * together @ (smooth * ((form * together) @ smooth)) / (size * free)
    leverage = leverage.clip(0, 1)
    gain = 1 / (1 - np.minimum(leverage, 0.5))
    whole = ((1 - leverage) * gain) @ e**2
    index = (gain * e) @ (smooth - own) / whole
    if ways[0][1].sum() > len(e):
        return index
    h = np.diag(hat)
    spilled = (gain * (h * leverage - hat**2 @ leverage) / (1 - h) ** 2) @ e**2 / whole
    index = (index - spilled) / (1 - spilled)
    plug_in = 1 - gain @ (e - once @ e) ** 2 / (e @ e * np.mean((1 - leverage) * gain))
    return index + index**2 * (plug_in - index)


@pytest.mark.parametrize("groups", [[], ["firm"], ["firm", "shift"]])
def test_the_estimate_follows_the_equations_of_the_manual(frame, groups):
    frame["shift"], frame["w"] = np.arange(400) % 14 // 2, 0.5 + frame.x
    fit = smf.wls("y ~ x + z", frame, weights=frame.w).fit()
    options = (
        {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if groups else {"cov_type": "iid"}
    )
    res = ZetaTest(fit).fit(**options)
    found = search_misfit(res._sample(), res._options, res._estimate.dependence)[0].fit
    design = fit.model.wexog
    hat = design @ np.linalg.pinv(design)
    z = (np.eye(400) - hat) @ found.sieve.design.evaluate(found.terms, np.eye(len(found.terms))).T
    z /= np.linalg.norm(z, axis=0)
    once = z @ np.linalg.solve(z.T @ z + np.diag(found.penalties), z.T)
    same = [1.0 * np.equal.outer(*[frame[name].to_numpy()] * 2) for name in groups] or [np.eye(400)]
    ways = [(1, each) for each in same] + [(-1, same[0] * same[-1])] * (len(same) - 1)
    assert res.zeta2 == pytest.approx(
        _dense_index(fit.wresid.to_numpy(), hat, once, ways), abs=1e-8
    )


@pytest.mark.parametrize("covariates", [dg.uniform, dg.lognormal, dg.mostly_zero])
@pytest.mark.parametrize("index", [0.0, 0.3, 0.95])
@pytest.mark.parametrize("size", [1, 500])
def test_probes_stay_near_the_exact_traces(monkeypatch, covariates, index, size):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(30_000) // size}}
    design = dg.Design("", 30_000, covariates, lambda x: np.sin(5 * np.sqrt(x[:, 0])), dg.growing)
    design = replace(design, index=index, options=options if size > 1 else {})
    fast = calibration.analyse(design, np.random.default_rng(2))
    monkeypatch.setattr(ridge, "_PROBE_ENTRIES", 10**9)
    exact = calibration.analyse(design, np.random.default_rng(2))
    assert abs(fast.zeta2 - exact.zeta2) <= 0.4 * exact.bse
    assert fast.bse == pytest.approx(exact.bse, rel=0.2)


def _cell(study, name, truth_is_zero):
    return next(d for d, _ in study() if d.name == name and (d.truth == 0) == truth_is_zero)


@pytest.mark.parametrize(
    ("study", "name"),
    [
        (calibration.paper_cells, "d = 1, λ = 0.8, τ = 2"),
        (calibration.paper_cells, "d = 2, λ = 0.8, τ = 2"),
        (calibration.paper_cells, "d = 3, λ = 1.5, τ = 1"),
        (calibration.skewed_cells, "log-normal x"),
        (calibration.dependent_cells, "clusters, x by cluster"),
        (calibration.dependent_cells, "AR(0.8), trend"),
        (calibration.link_cells, "Poisson with exposure"),
    ],
)
def test_bounds_cover_wrong_models(study, name):
    found = calibration.simulate(_cell(study, name, False), 100)
    assert found["coverage"] >= 0.88
    assert found["mean"] == pytest.approx(found["truth"], abs=0.04)


@pytest.mark.parametrize(
    ("study", "name", "bound"),
    [
        (calibration.correct_cells, "d = 2", 0.13),
        (calibration.skewed_cells, "sd growing with x", 0.07),
        (calibration.dependent_cells, "AR(0.8), trend", 0.3),
        (calibration.dependent_cells, "clusters, x by cluster", 0.2),
        (calibration.dependent_cells, "lagged response", 0.05),
    ],
)
def test_right_models_are_not_condemned(study, name, bound):
    found = calibration.simulate(_cell(study, name, True), 100)
    assert found["false alarms"] <= 0.09
    assert found["mean"] <= 0.04
    assert found["mean bound"] <= bound


def test_a_spatial_field_is_not_misfit_once_declared():
    design = dg.SpatialDesign("", 800)
    declared, ignored = np.mean(
        [
            [
                calibration.analyse(design, np.random.default_rng(k), **extra).zeta2
                for extra in ({}, iid)
            ]
            for k in range(10)
            for iid in [{"cov_type": "iid", "cov_kwds": None}]
        ],
        axis=0,
    )
    assert declared < 0.03 < 0.06 < ignored


@pytest.mark.parametrize("name", ["a wave", "a product", "a slope at one level"])
def test_one_departure_among_ten_covariates_is_found(name):
    assert calibration.simulate(_cell(calibration.many_cells, name, False), 10)["inadequate"] >= 0.8


def test_one_interaction_among_thirty_covariates_is_found():
    design = dg.Design("", 1500, partial(dg.normal, d=30), lambda x: x[:, 11] * x[:, 23], index=0.2)
    res = calibration.analyse(design, np.random.default_rng(0))
    assert res.zeta2 == pytest.approx(0.2, abs=0.07)
    assert "an interaction in each pair" in " ".join(str(res.summary()).split())


@pytest.mark.parametrize("order", ["given", "x", "y"])
def test_waves_far_finer_than_the_floor_are_found_in_any_order(order):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.random(2000)})
    data["y"] = 2 * np.sin(200 * data.x) + rng.normal(size=2000)
    res = ZetaTest("y ~ x", data if order == "given" else data.sort_values(order)).fit()
    assert res.zeta2 == pytest.approx(2 / 3, abs=0.03)
    assert res.block_length == 1


def test_a_wide_bandwidth_cannot_validate_a_wrong_model(frame):
    res = ZetaTest("I(y - z) ~ x", frame).fit(bandwidth=50)
    assert res.verdict != "adequate"
    assert res.upper_bound() > 0.2


def test_a_narrow_bandwidth_is_widened_and_reported(frame):
    res = ZetaTest("y ~ x + z", frame).fit(bandwidth=1e-4)
    assert (res.bandwidth > 0.01).all()
    assert "widened" in str(res.summary())


def test_the_reported_bandwidth_gives_the_same_index_again(frame):
    test = ZetaTest("y ~ x", frame)
    res = test.fit()
    assert test.fit(bandwidth=res.bandwidth).zeta2 == pytest.approx(res.zeta2, abs=0.02 * res.bse)


def test_additive_search_sees_no_interaction_and_says_so(frame):
    frame["y"] = 4 * (frame.x - 0.5) * frame.z + np.random.default_rng(5).normal(size=400)
    additive, local = (ZetaTest("y ~ x + z", frame).fit(smoother=s) for s in ("additive", "local"))
    assert additive.zeta2 < 0.15 < 0.45 < local.zeta2
    assert "Interactions were not" in " ".join(str(additive.summary()).split())


def test_a_regressor_adds_what_it_finds_and_never_hides_misfit(frame):
    rng = np.random.default_rng(6)
    x = rng.random((1000, 6))
    y = np.all(x[:, :4] > 0.3, axis=1) + 0.1 * rng.normal(size=1000)
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    test, truth = ZetaTest(fit), 1 - 0.01 / fit.scale
    learned = test.fit(smoother=DecisionTreeRegressor(max_depth=4))
    assert test.fit().zeta2 + 0.1 < learned.zeta2 < truth + 0.02
    assert learned.zeta2 == test.fit(smoother=DecisionTreeRegressor(max_depth=4)).zeta2
    plain = ZetaTest("y ~ x + z", frame)
    assert plain.fit(smoother=DummyRegressor()).zeta2 == plain.fit().zeta2


def test_a_regressor_never_sees_the_cluster_that_it_predicts(frame):
    folds = []

    class Spy:
        def fit(self, x, y):
            self.seen = set(x[:, 1])

        def predict(self, x):
            folds.append(self.seen & set(x[:, 1]))
            return np.zeros(len(x))

    test = ZetaTest("y ~ x", frame, covariates=["x", "firm"])
    test.fit(smoother=Spy(), cov_type="cluster", cov_kwds={"groups": "firm"})
    assert folds == [set()] * 5


@pytest.mark.parametrize("cov_type", ["cluster", "hac-panel"])
def test_fixed_effects_are_left_out_of_the_covariates(frame, cov_type):
    frame["y"] += frame.firm % 7 - frame.z
    res = ZetaTest("y ~ x + C(firm)", frame).fit(cov_type=cov_type, cov_kwds={"groups": "firm"})
    assert res.covariates == ["x"]
    assert res.zeta2 == pytest.approx(
        ZetaTest("y ~ x + z + C(firm)", frame, covariates="x").fit().zeta2, abs=0.04
    )


def test_shocks_by_period_are_not_misfit_under_group_sums():
    periods, found = np.arange(600) // 10, []
    for rng in map(np.random.default_rng, range(10)):
        x, shock = (dg.autoregression(rng, 60, 0.6)[periods] for _ in range(2))
        test = ZetaTest("y ~ x", {"x": x, "y": x + shock + rng.normal(size=600)})
        declared = test.fit(cov_type="hac-groupsum", cov_kwds={"time": periods, "maxlags": 3})
        found.append([declared.zeta2, test.fit(cov_type="iid").zeta2])
    declared, ignored = np.mean(found, axis=0)
    assert declared < 0.05 < 0.15 < ignored


def test_more_rows_settle_an_inconclusive_verdict():
    design = dg.Design("", 100)
    needed = [calibration.analyse(design, np.random.default_rng(k)).rows_needed for k in range(30)]
    rows = int(np.median([count for count in needed if count]))
    assert 150 < rows < 1000
    assert calibration.simulate(replace(design, n=2 * rows), 30)["adequate"] > 0.6
