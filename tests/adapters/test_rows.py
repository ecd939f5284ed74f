"""Chosen covariates, aligned values and inherited dependence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from statsmodels_zeta.adapters.fits.reading import read_fit


@pytest.fixture
def holed(data):
    data.index = data.index[::-1] + 1000
    data.loc[[1003, 1100], "x"] = np.nan
    return data, data.dropna(), smf.ols("y ~ x", data).fit()


@pytest.mark.parametrize(
    "choose",
    [
        lambda d: "z",
        lambda d: ["z"],
        lambda d: d.columns[1:2],
        lambda d: d.z,
        lambda d: d.z.sort_values(),
        lambda d: d[["z"]].dropna(),
        lambda d: d.z.to_numpy(),
        lambda d: d.z.tolist(),
        lambda d: d.dropna()[["z"]].to_numpy(),
        lambda d: d.z.reset_index(drop=True),
        lambda d: {"z": d.z.astype("Float64")},
        lambda d: [d.z],
    ],
)
def test_ways_to_choose_covariates(holed, choose):
    data, kept, fit = holed
    (covariate,) = read_fit(fit, covariates=choose(data)).covariates
    assert_array_equal(covariate.values, kept.z)


def test_chosen_covariates_are_used_as_given(data):
    data["square"] = data.x**2
    fit = read_fit(smf.ols("y ~ x + C(k)", data).fit(), covariates=["x", "square", "k", "period"])
    assert [c.level_count for c in fit.covariates] == [0, 0, 4, 0]
    again = read_fit(fit, data.assign(other=data.z), covariates=["other", "k"])
    assert [(c.name, c.level_count) for c in again.covariates] == [("other", 0), ("k", 4)]


def test_missing_values_in_a_chosen_covariate(data):
    data.loc[[2, 8], "z"] = np.nan
    with pytest.raises(ValueError, match="'z' is missing on 2 of the rows that the fit used"):
        read_fit(smf.ols("y ~ x", data).fit(), covariates=["x", "z"])
    fit = read_fit("y ~ x", data, covariates=["x", "z"])
    assert_allclose(fit.resid, smf.ols("y ~ x", data.dropna()).fit().resid)
    assert (fit.nobs, fit.rows.supplied) == (238, 240)


def test_bad_choices(holed):
    data, _, fit = holed
    for covariates, message in [
        (["perod"], "Did you mean 'period'"),
        (np.arange(7.0), "238 values .* or 240"),
        ([], "empty"),
        (data.z.replace(data.z.iloc[0], np.inf), "'z' has 1 infinite"),
        (data.z.astype(str), "'z' holds numbers stored as text"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_fit(fit, covariates=covariates)


def test_align(holed):
    data, kept, fit = holed
    align = read_fit(fit).rows.align
    assert_array_equal(align("groups", "g"), kept.g)
    assert_array_equal(align("groups", data.g.tolist()), kept.g)
    assert_array_equal(align("groups", data.g.astype("category")), kept.g)
    assert_array_equal(align("time", data.day.dt.tz_localize("UTC")), kept.day)
    for pair in (
        ["w", "z"],
        data[["w", "z"]],
        (data.w, data.z.to_numpy()),
        data[["w", "z"]].values,
    ):
        assert_array_equal(align("coords", pair), kept[["w", "z"]])
    with pytest.raises(ValueError, match="groups has 1 missing"):
        align("groups", data.firm.where(data.index != 1050))


def test_array_fits(data):
    panel = data.set_index(["firm", "period"])
    panel.iloc[7, 0] = np.nan
    fit = read_fit(sm.OLS(panel.y, sm.add_constant(panel[["x", "z"]]), missing="drop").fit())
    assert [c.name for c in fit.covariates] == ["x", "z"]
    assert fit.notes == ()
    assert_array_equal(fit.rows.positions, np.delete(np.arange(240), 7))
    assert_array_equal(fit.rows.align("groups", "firm"), data.firm.drop(7))
    plain = sm.OLS(data.y.to_numpy(), sm.add_constant(data[["x", "z"]].to_numpy())).fit()
    assert_array_equal(read_fit(plain, covariates="x2").covariates[0].values, data.z)
    # Without labels of its own, a fit reads other columns by position.
    relabelled = data.set_axis(data.index[::-1])
    assert_array_equal(read_fit(plain, relabelled, covariates="w").covariates[0].values, data.w)


def test_rows_of_zero_weight_are_dropped(data):
    data.loc[3, "x"] = np.nan
    data.loc[[10, 20], "w"] = 0
    used, kept = data.dropna(), data.drop([3, 10, 20])
    fit = smf.wls("y ~ np.log(x)", data, weights=data.w).fit(
        cov_type="cluster", cov_kwds={"groups": used.firm}
    )
    record, clean = read_fit(fit), smf.wls("y ~ np.log(x)", kept, weights=kept.w).fit()
    assert record.rows.labels.equals(kept.index)
    assert_array_equal(record.weights, kept.w)
    assert_array_equal(record.covariates[0].values, kept.x)
    assert_array_equal(record.cov_kwds["groups"], kept.firm)
    assert_allclose([record.aic, record.bic], [clean.aic, clean.bic])
    for table in (data, used, kept):
        assert_array_equal(record.rows.align("z", table.z.to_numpy()), kept.z)


def test_inherited_dependence(data):
    model = smf.ols("y ~ x", data)
    firm, period, both = data.firm, data.period, data[["firm", "period"]].to_numpy()
    lags = {"maxlags": 2, "kernel": "bartlett"}
    for cov_type, declared, name, expected in [
        ("HC1", None, "auto", {}),
        ("hac", {"maxlags": 2}, "HAC", lags),
        ("HAC", {"maxlags": 3, "kernel": "uniform"}, "HAC", {"maxlags": 3, "kernel": "uniform"}),
        ("cluster", {"groups": firm}, "cluster", {"groups": firm}),
        ("cluster", {"groups": both}, "cluster", {"groups": both}),
        ("hac-panel", {"groups": firm, "maxlags": 2}, "hac-panel", {"groups": firm, **lags}),
        (
            "nw-groupsum",
            {"time": period.values, "maxlags": 2},
            "hac-groupsum",
            {"time": period, **lags},
        ),
    ]:
        fit = read_fit(model.fit(cov_type=cov_type, cov_kwds=declared))
        assert (fit.cov_type, fit.cov_kwds.keys()) == (name, expected.keys())
        for key, value in expected.items():
            assert_array_equal(fit.cov_kwds[key], value)
    assert read_fit(model.fit().get_robustcov_results("HAC", maxlags=4)).cov_kwds["maxlags"] == 4
    logit = smf.logit("hit ~ x", data).fit(disp=0, cov_type="cluster", cov_kwds={"groups": firm})
    assert_array_equal(read_fit(logit).cov_kwds["groups"], firm)


@pytest.mark.parametrize("labels", [np.arange(240), np.arange(240) // 2])
def test_gee_with_missing_rows(data, labels):
    data.loc[[5, 77], "x"] = np.nan
    data.loc[90, "y"] = np.nan
    results = smf.gee("y ~ np.log(x)", "firm", data).fit()
    data.index = pd.Index(labels)
    fit = read_fit(results)
    assert_array_equal(fit.rows.positions, np.delete(np.arange(240), [5, 77, 90]))
    assert_array_equal(fit.covariates[0].values, data.dropna().x)
    assert_array_equal(fit.cov_kwds["groups"], data.dropna().firm)
