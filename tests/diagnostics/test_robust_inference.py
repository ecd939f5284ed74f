"""RAV, reweighting and the bootstrap: published figures, naive versions and known truths."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import statsmodels_zeta as smz
from benchmarks.index_bootstrap import study
from benchmarks.robust_inference import DESIGNS, rejections
from benchmarks.serial_detection import autoregression
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.diagnostics.robust import refits
from statsmodels_zeta.diagnostics.robust.influence import measure_influence

TOOLS = ["rav", "reweighting", "bootstrap"]


@pytest.fixture(scope="module")
def homeless(reference_data):
    tracts = pd.read_csv(reference_data / "buja/la_county.csv")
    return smf.ols("StreetTotal ~ " + " + ".join(tracts.columns[1:]), tracts).fit()


@pytest.fixture
def data():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"x": rng.normal(size=300), "z": rng.random(300)})
    frame["g"] = rng.choice(list("abc"), 300)
    frame["y"] = frame["x"] + frame["x"] ** 2 / 2 + rng.normal(size=300)
    frame["count"] = rng.poisson(np.exp(frame["x"] / 2))
    return frame.assign(w=rng.integers(1, 4, 300), firm=np.arange(300) // 6)


def test_rav_on_los_angeles(homeless, reference_data):
    expected = pd.read_csv(reference_data / "buja/computed.csv")
    found = smz.rav(homeless, cov_type="iid", reps=20_000).summary_frame()
    for ours, theirs in [("rav", "RAV"), ("se_sandwich", "HC1"), ("se_classical", "se_lin")]:
        np.testing.assert_allclose(found[ours], expected[theirs], rtol=1e-9)
    np.testing.assert_allclose(
        found[["null_lower", "null_upper"]], expected[["perm_lo", "perm_hi"]], rtol=0.08
    )


def test_bootstrap_errors_of_table_1(homeless, reference_data):
    table = pd.read_csv(reference_data / "buja/table1_published.csv")
    found = smz.bootstrap(homeless, scheme="pairs", reps=10_000)
    np.testing.assert_allclose(found.bse, table["se_boot"], rtol=0.025)
    wild = smz.bootstrap(homeless, scheme="wild", cov_type="iid", reps=10_000)
    np.testing.assert_allclose(wild.bse, table["se_sand"], rtol=0.025)


def test_rav_of_a_weighted_fit(data):
    fit = smf.wls("y ~ x + z", data, weights=data["w"]).fit()
    np.testing.assert_allclose(smz.rav(fit, reps=99).rav, (fit.HC1_se / fit.bse) ** 2)


def test_rotations_of_sorted_rows_are_as_good_as_permutations():
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=5000))
    fit = sm.OLS(rng.normal(size=5000), x).fit()
    draws = smz.rav(fit, reps=2000).draws.iloc[:, 0]
    squares = fit.resid**2 / np.mean(fit.resid**2)
    assert draws.var() == pytest.approx(
        squares.var() * (x**2).var() * 5000 / (x @ x) ** 2, rel=0.12
    )


def test_frequency_weights_count_as_rows(data):
    expanded = data.loc[data.index.repeat(data["w"])]
    counted = smf.glm("y ~ x", data, freq_weights=data["w"]).fit()
    plain = smf.ols("y ~ x", expanded).fit()
    for scheme in ("pairs", "wild"):
        found = smz.bootstrap(counted, scheme, reps=3000).bse
        np.testing.assert_allclose(found, plain.HC2_se, rtol=0.06)
    np.testing.assert_allclose(smz.rav(counted, reps=99).rav, (plain.HC1_se / plain.bse) ** 2)


@pytest.mark.parametrize("poisson", [False, True])
def test_reweighting_equals_weighted_refits(data, poisson):
    formula = "count ~ x + z" if poisson else "y ~ x + z"
    family = sm.families.Poisson() if poisson else sm.families.Gaussian()
    traces = smz.reweighting(smf.glm(formula, data, family=family).fit(), reps=19).traces
    for step in (0, 4, 8):
        centre = data["x"].quantile((step + 1) / 10)
        weights = np.exp(-0.5 * ((data["x"] - centre) / data["x"].std()) ** 2)
        expected = smf.glm(formula, data, family=family, var_weights=weights).fit()
        found = traces.loc["x"].xs(step, level="step").loc[expected.params.index]
        np.testing.assert_allclose(found["coef"], expected.params, atol=1e-6)
        if not poisson:
            errors = smf.wls(formula, data, weights=weights).fit().HC2_se
            np.testing.assert_allclose(found["bse"], errors, rtol=1e-6)


def test_reweighting_finds_the_bent_covariate_and_its_bands_agree(data):
    sandwich = smz.reweighting("y ~ x + z + g", data)
    assert sandwich.pvalue == 0.001
    assert sandwich.summary_frame().loc["x", "covariate"] == "x"
    assert smz.reweighting("y ~ x + I(x**2) + z + g", data).pvalue > 0.05
    resampled = smz.reweighting("y ~ x + z + g", data, bands="bootstrap")
    np.testing.assert_allclose(resampled.traces["bse"], sandwich.traces["bse"], rtol=0.15)


def test_a_saturated_model_cannot_move(data):
    result = smz.reweighting("y ~ g", data)
    assert result.pvalue == 1
    assert "saturated" in str(result.summary())


@pytest.mark.parametrize("stored", [0, 2**24])
def test_batched_refits_equal_single_ones(data, monkeypatch, stored):
    monkeypatch.setattr(refits, "_MOST_STORED", stored)
    data["rare"] = 1.0 * (data.index == 0)
    fit = smf.wls("y ~ I(1e4 * x + 1e6) + rare", data, weights=data["w"]).fit()
    counts = np.random.default_rng(0).poisson(1, (12, 300)).astype(float)
    found = refits.Refitter(measure_influence(read_fit(fit))).counted(counts)
    assert np.array_equal(np.isnan(found), np.outer(counts[:, 0] == 0, [0, 0, 1]))
    for row, params in zip(counts, found, strict=True):
        terms = "x + rare" if row[0] else "x"
        expected = smf.wls(f"y ~ {terms}", data, weights=data["w"] * row).fit().params["x"]
        assert params[1] * 1e4 == pytest.approx(expected, rel=1e-6)


def test_cluster_and_block_schemes_match_their_sandwiches():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({name: autoregression(rng, 1500, 0.7) for name in "xy"})
    model, groups = smf.ols("y ~ x", frame), np.arange(1500) // 25
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    for result in smz.bootstrap(clustered), smz.bootstrap(model.fit(), "cluster", groups=groups):
        assert result.scheme == "cluster"
        np.testing.assert_allclose(result.bse, clustered.bse, rtol=0.08)
    for scheme in ("auto", "block", "stationary", "wild"):
        result = smz.bootstrap(model.fit(), scheme)
        hac = model.fit(cov_type="HAC", cov_kwds={"maxlags": result.block_length - 1})
        assert result.block_length > 8
        np.testing.assert_allclose(result.bse, hac.bse, rtol=0.12)


@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_bootstrap_of_other_estimators(data, scheme):
    curve = smz.NonlinearModel.from_formula("count ~ exp(a + b * x)", data, start={"a": 0, "b": 0})
    for model in (smf.glm("count ~ x", data, family=sm.families.Poisson()), curve):
        fit = model.fit(cov_type="HC0")
        np.testing.assert_allclose(smz.bootstrap(fit, scheme, reps=300).bse, fit.bse, rtol=0.2)


@pytest.mark.parametrize("name", ["normal errors", "AR(0.6) errors, trend", "40 clusters of 8"])
def test_right_models_are_seldom_rejected(name):
    assert rejections(DESIGNS[name], 100, reps=99).drop("RESET").max() <= 0.12


@pytest.mark.parametrize("tool", TOOLS)
def test_results_display_pickle_and_ignore_workers(data, tool):
    fit = smf.ols("y ~ Q('a<b $x$') + g", data.rename(columns={"x": "a<b $x$"})).fit()
    result = pickle.loads(pickle.dumps(getattr(smz, tool)(fit, reps=599, rng=1)))
    assert list(result.summary_frame().index) == list(fit.params.index)
    assert str(result.summary()).endswith(".")
    assert "a&lt;b" in result.summary().as_html()
    result.plot().canvas.draw()
    with joblib.parallel_config(backend="threading"):
        again = getattr(smz, tool)(fit, reps=599, rng=1, n_jobs=2)
    pd.testing.assert_frame_equal(again.summary_frame(), result.summary_frame(), check_exact=True)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("formula", "message"), [("y ~ x + I(2 * x)", r"I\(2 \* x\) can be"), ("thrice ~ x", "exact")]
)
def test_degenerate_fits_are_refused(data, tool, formula, message):
    with pytest.raises(ValueError, match=message):
        getattr(smz, tool)(formula, data=data.assign(thrice=3 * data["x"]))


@pytest.mark.parametrize("tool", [*TOOLS, "sandwich_decomposition"])
def test_copies_of_rows_are_weights(data, tool):
    weighted = getattr(smz, tool)(smf.wls("y ~ x + z", data, weights=data["w"]).fit())
    repeated = getattr(smz, tool)("y ~ x + z", data.loc[data.index.repeat(data["w"])])
    pd.testing.assert_frame_equal(repeated.summary_frame(), weighted.summary_frame())
    assert "are copies" in " ".join(str(repeated.summary()).split())


def test_a_fit_with_copies_is_refitted_with_their_weights(data):
    data["y"], family = np.exp(data["y"] / 4), sm.families.Gamma(sm.families.links.Log())
    weighted = smf.glm("y ~ x", data, family=family, var_weights=data["w"]).fit()
    repeated = smf.glm("y ~ x", data.loc[data.index.repeat(data["w"])], family=family).fit()
    found, expected = (smz.bootstrap(fit, reps=20).draws for fit in (repeated, weighted))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert smz.bootstrap(repeated, reps=200, cov_type="iid").bse["x"] < 0.85 * found["x"].std()


def test_bootstrap_takes_data_and_scheme_by_position_or_name(data):
    expected = smz.bootstrap(smf.ols("y ~ x", data).fit(), "wild", reps=9).draws
    for result in (
        smz.bootstrap("y ~ x", data, scheme="wild", reps=9),
        smz.bootstrap("y ~ x", data, "wild", reps=9),
        smz.bootstrap("y ~ x", "wild", data=data, reps=9),
    ):
        pd.testing.assert_frame_equal(result.draws, expected)
    with pytest.raises(TypeError, match="once each"):
        smz.bootstrap("y ~ x", data, "wild", 999)


def test_bad_options(data):
    fit = smf.ols("y ~ x", data).fit()
    for options, message in [
        ({"scheme": "jackknife"}, "scheme must be one of"),
        ({"scheme": "cluster"}, "needs groups="),
        ({"scheme": "pairs", "block_length": 4}, "needs scheme='block'"),
        ({"scheme": "block", "cov_type": "cluster", "cov_kwds": {"groups": "firm"}}, "in time"),
        ({"reps": 1}, "at least 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            smz.bootstrap(fit, **options)
    with pytest.raises(UnsupportedFitError, match="sandwich_decomposition"):
        smz.rav(smf.poisson("count ~ x", data).fit(disp=0))


@pytest.mark.parametrize("scheme", ["pairs", "wild", "cluster", "block"])
def test_duplicates_do_not_inflate_the_index(scheme):
    found = study(scheme, 0, runs=4, reps=50)
    assert abs(found["replications"] - found["estimate"]) < 0.02


def test_the_index_is_resampled_with_the_coefficients(data):
    fit = smf.ols("y ~ x", data).fit()
    index, result = smz.ZetaTest(fit).fit(), smz.bootstrap(fit, reps=200, zeta2=True)
    assert result.zeta2 == index.zeta2
    assert result.zeta2_draws.std() == pytest.approx(index.bse, rel=0.35)
    plain = smz.bootstrap(fit, reps=200)
    pd.testing.assert_frame_equal(result.draws, plain.draws)
    assert "ζ²" in str(result.summary())
    assert len(result.plot().axes) == 3
    with pytest.raises(ValueError, match="zeta2=True"):
        plain.zeta2_frame()


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_sandwich_errors_equal_those_of_statsmodels(data, kind):
    fit = smf.wls("y ~ x + g", data, weights=data["w"]).fit()
    found = smz.sandwich_decomposition(fit, cov_type=kind).bse
    np.testing.assert_allclose(found, getattr(fit, f"{kind}_se"), rtol=1e-5)


def test_sandwich_errors_of_table_1(homeless, reference_data):
    table = pd.read_csv(reference_data / "buja/table1_published.csv")
    frame = smz.sandwich_decomposition(homeless, cov_type="HC2").summary_frame()
    np.testing.assert_allclose(frame["se_sandwich"], table["se_sand"], atol=6e-4)


@pytest.mark.parametrize("bend", [0.0, 1.0])
@pytest.mark.parametrize("poisson", [False, True])
def test_decomposition_recovers_the_known_shares(bend, poisson):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 6000)
    mean = np.exp(0.5 + x / 4) + bend * x**2
    y = rng.poisson(mean)
    family = sm.families.Poisson() if poisson else sm.families.Gaussian()
    fit = sm.GLM(y, sm.add_constant(x), family).fit()
    loadings = (fit.model.exog @ fit.normalized_cov_params) ** 2
    wrong, noise = (mean - fit.predict()) ** 2 @ loadings, mean @ loadings
    result = smz.sandwich_decomposition(fit)
    np.testing.assert_allclose(result.share, wrong / (wrong + noise), atol=0.03)
    np.testing.assert_allclose(result.bse, fit.model.fit(cov_type="HC0").bse, rtol=1e-4)
    assert str(pickle.loads(pickle.dumps(result)).summary()).endswith(".")
    result.plot().canvas.draw()


def test_a_wrong_curve_gets_the_full_hessian(data):
    data["y"] = np.exp(2 * data["z"]) + 2 * np.cos(7 * data["z"]) + data["x"]
    fit = smz.NonlinearModel.from_formula("y ~ exp(b * z)", data, start={"b": 1}).fit(
        cov_type="HC0"
    )
    z, mean, resid = data["z"], fit.fittedvalues, fit.resid
    hessian = np.sum((z * mean) ** 2 - resid * z**2 * mean)
    expected = np.linalg.norm(z * mean * resid) / hessian
    assert smz.sandwich_decomposition(fit).bse["b"] == pytest.approx(expected, rel=1e-4)
    assert fit.bse["b"] != pytest.approx(expected, rel=5e-3)
