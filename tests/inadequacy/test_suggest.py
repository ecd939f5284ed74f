"""Suggested terms: what is found, how it is written, and how the model is fitted again."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import statsmodels_zeta as smz
from statsmodels_zeta import ZetaTest
from statsmodels_zeta.inadequacy.remedies.forms import roundest

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # in pyfixest

ENGINES = ["patsy", "formulaic"] if hasattr(statsmodels.formula, "options") else [None]
BASE = "y ~ x + z + income + k + g + d"


def draw(seed, n=3000):
    rng = np.random.default_rng([31, seed])
    return pd.DataFrame(
        {
            "x": rng.uniform(0, 10, n),
            "z": rng.normal(size=n),
            "income": rng.lognormal(3, 0.8, n),
            "k": rng.integers(1, 8, n),
            "g": rng.choice(["north", "south", "it's west"], n),
            "d": rng.integers(2, size=n),
            "firm": np.arange(n) // 10,
            "year": rng.integers(2001, 2009, n),
            "w": rng.uniform(0.5, 2, n),
            "noise": rng.normal(size=n),
        }
    )


def suggested(model, data=None, **options):
    return ZetaTest(model, data, **options).fit().suggest()


def assert_runs_in_both_engines(better, data, monkeypatch):
    for engine in ENGINES:
        if engine:
            monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
        again = smf.ols(better.formula, data).fit()
        exog = again.model.exog
        assert np.linalg.matrix_rank(exog / np.linalg.norm(exog, axis=0)) == exog.shape[1]
        assert_allclose(again.fittedvalues, better.results.fittedvalues, atol=1e-6)


@pytest.mark.parametrize(
    ("mean", "term"),
    [
        (lambda d: 2 * np.log(d.income), "np.log(income)"),
        (lambda d: 0.6 * d.z**2, "I(z**2)"),
        (lambda d: np.maximum(d.x - 6, 0), "np.maximum(x - 6, 0)"),
        (lambda d: 2.0 * (d.x >= 3.7), "I(x >= 3.7)"),
        (lambda d: 1.5 * (d.k > 5), "I(k > 5)"),
        (lambda d: d.k % 2 + 0.5 * (d.k == 4), "C(k)"),
        (lambda d: np.sin(d.x), "cr(x, df="),
        (lambda d: 0.2 * d.x * d.z, "x:z"),
        (lambda d: d.z * (d.g == "south"), "z:g"),
        (lambda d: d.z * d.d, "z:d"),
        (lambda d: 1.5 * d.d * (d.g == "south"), "g:d"),
        (lambda d: 2 * np.log(d.income) * d.d, "np.log(income) * d"),
        (
            lambda d: np.abs(d.x - 3) - np.abs(d.x - 7),
            "np.maximum(x - 3, 0) + np.maximum(x - 7, 0)",
        ),
    ],
)
def test_a_planted_term_is_the_one_suggested(mean, term, monkeypatch):
    data = draw(len(term))
    data["y"] = data.x + mean(data) + 0.5 * data.noise
    better = suggested(BASE, data)
    assert better.terms[0].startswith(term)
    assert better.summary_frame()["gain"].iloc[1:].sum() < 0.005
    assert better.check.verdict == "adequate"
    assert_runs_in_both_engines(better, data, monkeypatch)


@pytest.mark.parametrize(
    "right",
    [
        "x * g + z + k + d",
        "center(x) + z + C(g, Treatment('south')) + k + C(d)",
        "0 + x + z + k",
        "np.sqrt(x) + I(z**2) + z + g + Q('is d') + k",
        "(x + z + k) ** 2 + g + flag",
        "bs(x, df=4) + z + g + C(k) + d",
        "x + z + south + west + k + small",
    ],
)
def test_any_formula_is_extended_at_full_rank(right, monkeypatch):
    data = draw(len(right))
    data = data.assign(south=1 * (data.g == "south"), west=1 * (data.g == "it's west"))
    data = data.assign(flag=data.d == 1, small=(25 * data.w).astype("int8"), **{"is d": data.d})
    data["y"] = data.eval(
        "5 + sin(x) * (1 + south) + z * z * d + x * west / 3 + k % 2 + (small / 20.0) ** 2 + noise"
    )
    res = ZetaTest(smf.ols("y ~ " + right, data).fit()).fit()
    better = res.suggest()
    assert better.check.zeta2 < min(0.4 * res.zeta2, 0.06)
    gain = 1 - better.results.ssr / smf.ols("y ~ " + right, data).fit().ssr
    assert better.table["gain"].sum() == pytest.approx(gain, abs=0.02)
    assert_runs_in_both_engines(better, data, monkeypatch)


def test_right_models_are_mostly_left_alone():
    silent = 0
    for seed in range(30):
        data = draw(seed, 600)
        data["y"] = data.x + data.noise * np.exp(data.z / 2)
        better = suggested(BASE, data)
        silent += not better.terms
        if not better.terms:
            assert (better.formula, better.check) == (BASE, better.original)
            assert better.results.nobs == 600
    assert silent >= 26


def test_noise_that_clusters_share_is_not_fitted():
    wrongly = {"cluster": 0, "iid": 0}
    for seed in range(10):
        rng = np.random.default_rng([32, seed])
        groups = np.arange(1200) // 30
        x, y = rng.normal(size=(2, 40))[:, groups] + 0.3 * rng.normal(size=(2, 1200))
        test = ZetaTest("y ~ x", {"x": x, "y": y})
        wrongly["iid"] += bool(test.fit(cov_type="iid").suggest().terms)
        res = test.fit(cov_type="cluster", cov_kwds={"groups": groups})
        wrongly["cluster"] += bool(res.suggest().terms)
    assert wrongly["cluster"] <= 1 < 6 <= wrongly["iid"]


def test_gains_are_those_of_fitting_without_each_row():
    data = draw(1, 150)
    data["y"] = data.z**2 + 0.3 * data.x * data.z + 0.5 * data.noise
    better = suggested("y ~ x + z", data)

    def error(terms):
        model = smf.ols(" + ".join(["y ~ x + z", *terms]), data)
        x, y = model.exog, model.endog
        fits = (np.linalg.lstsq(np.delete(x, i, 0), np.delete(y, i))[0] for i in range(150))
        return sum((y[i] - x[i] @ params) ** 2 for i, params in enumerate(fits))

    errors = np.array([error(better.terms[:k]) for k in range(3)])
    assert sorted(better.terms) == ["I(z**2)", "x:z"]
    assert_allclose(better.summary_frame()["gain"], -np.diff(errors) / errors[0], rtol=1e-4)


def test_the_check_has_the_refits_estimate_and_a_higher_bound():
    data = draw(2, 800)
    data["y"] = np.sin(data.x) + data.z**2 + data.noise
    better = suggested("y ~ x + z", data)
    plain = ZetaTest(better.results).fit()
    assert better.check.zeta2 == pytest.approx(plain.zeta2)
    assert better.check.lower_bound() == pytest.approx(plain.lower_bound())
    assert better.check.upper_bound() > plain.upper_bound() + 0.01
    better.check.save(file := io.BytesIO())
    file.seek(0)
    again = smz.ZetaResults.load(file).get_robustcov_results("iid")
    assert again.upper_bound() == pytest.approx(better.check.upper_bound())


def _counts(data, effect=0):
    rate = np.exp(0.1 * data.x - 0.4 * data.z**2 + effect) * data.w
    return np.random.default_rng(0).poisson(rate)


def _binary(data):
    return 1 * (np.random.default_rng(0).random(len(data)) < expit(1 - 1.2 * data.z**2))


def _clustered(data):
    return {"cov_type": "cluster", "cov_kwds": {"groups": data.firm}}


FITS = {
    "clustered": lambda f, d: smf.ols(f, d).fit(**_clustered(d)),
    "HAC": lambda f, d: smf.ols(f, d).fit(cov_type="HAC", cov_kwds={"maxlags": 3}, use_t=True),
    "WLS": lambda f, d: smf.wls(f, d, weights=d.w).fit(cov_type="HC3"),
    "zero weights": lambda f, d: smf.wls(f, d, weights=1.0 * (d.w > 0.7)).fit(),
    "missing": lambda f, d: smf.wls(f, d.assign(z=d.z.where(d.w > 0.6)), weights=d.w).fit(),
    "RLM": lambda f, d: smf.rlm(f, d, M=sm.robust.norms.TukeyBiweight()).fit(),
    "quantile": lambda f, d: smf.quantreg(f, d).fit(0.7),
    "GEE": lambda f, d: smf.gee(f, "firm", d, cov_struct=sm.cov_struct.Exchangeable()).fit(),
    "mixed": lambda f, d: smf.mixedlm(f, d.assign(y=d.y + np.sin(d.firm)), groups="firm").fit(),
    "logit": lambda f, d: smf.logit(f, d.assign(y=_binary(d))).fit(disp=0),
    "probit": lambda f, d: smf.probit(f, d.assign(y=_binary(d))).fit(disp=0, **_clustered(d)),
    "Poisson": lambda f, d: smf.poisson(f, d.assign(y=_counts(d)), exposure=d.w).fit(disp=0),
    "quasi-Poisson": lambda f, d: smf.glm(
        f, d.assign(y=_counts(d)), family=sm.families.Poisson(), offset=np.log(d.w)
    ).fit(scale="X2"),
    "Gamma": lambda f, d: smf.glm(
        f,
        d.assign(y=np.exp(-0.3 * d.z**2 + d.noise / 2)),
        family=sm.families.Gamma(sm.families.links.Log()),
        var_weights=d.w,
    ).fit(),
    "frequencies": lambda f, d: smf.glm(f, d, freq_weights=1 + d.d).fit(),
}


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
@pytest.mark.parametrize("kind", FITS)
def test_the_refit_is_what_the_user_would_get_from_the_formula(kind):
    data = draw(3, 2000)
    data["y"] = data.x + 0.7 * data.z**2 + data.noise
    better = suggested(FITS[kind]("y ~ x + z", data))
    expected = FITS[kind](better.formula, data)
    assert "z" in better.terms[0]
    assert type(better.results.model) is type(expected.model)
    assert_allclose(better.results.params, expected.params, rtol=1e-5)
    assert_allclose(better.results.bse, expected.bse, rtol=1e-4)
    assert_allclose(better.results.pvalues, expected.pvalues, rtol=1e-3, atol=1e-12)
    assert better.check.zeta2 < 0.25 * better.original.zeta2


def test_lags_and_the_callers_functions_survive():
    data = draw(4, 1500).assign(y=0.0)
    y = np.zeros(1500)
    for t in range(1, 1500):
        y[t] = -0.8 * abs(y[t - 1]) + data.noise[t]

    def halved(x):
        return x / 2

    res = ZetaTest(smf.ols("y ~ y.shift(1) + halved(z)", data.assign(y=y)).fit()).fit()
    better = (lambda: res.suggest())()
    assert better.terms == ["np.maximum(y.shift(1), 0)"]
    assert better.results.params.iloc[-1] == pytest.approx(-1.6, abs=0.25)


def test_absorbed_effects_give_the_fit_with_dummies_in_every_library():
    import pyfixest
    from linearmodels import AbsorbingLS, PanelOLS

    data = draw(5, 1500).assign(year=np.arange(1500) % 10)
    data["y"] = np.sin(data.firm) + 0.7 * data.z**2 + data.noise
    expected = smf.ols("y ~ x + z + I(z**2) + C(firm)", data).fit()
    panel = data.set_index(["firm", "year"])
    factors = data[["firm"]].astype("category")
    fits = [
        "y ~ x + z | firm",
        pyfixest.feols("y ~ x + z | firm", data, vcov="iid"),
        PanelOLS(panel.y, panel[["x", "z"]], entity_effects=True).fit(),
        AbsorbingLS(data.y, data[["x", "z"]], absorb=factors).fit(),
    ]
    for k, fit in enumerate(fits):
        better = suggested(fit, data if k == 0 else None)
        refit = better.results
        assert better.terms == ["I(z**2)"]
        assert better.formula == ("y ~ x + z + I(z**2) | firm" if k < 2 else None)
        params = refit.coef() if k == 1 else refit.params
        assert_allclose(params, expected.params[["x", "z", "I(z ** 2)"]], rtol=1e-5)
        if k < 3:
            errors = refit.se() if k == 1 else getattr(refit, "std_errors" if k else "bse")
            assert errors.iloc[-1] == pytest.approx(expected.bse["I(z ** 2)"], rel=1e-5)
        assert better.check.zeta2 < 0.03


def test_pyfixest_keeps_its_family_weights_and_clusters_with_a_spline():
    import pyfixest

    data = draw(6, 2000)
    data["y"] = _counts(data, np.sin(data.x) + np.sin(data.firm) + 1)

    def fit(formula):
        return pyfixest.fepois(formula, data, vcov={"CRV1": "firm"}, weights="w")

    better = suggested(fit("y ~ x * d + z | firm"))
    assert "np.eye" in better.formula
    assert_allclose(better.results.se(), fit(better.formula).se())
    assert better.check.zeta2 < 0.1 * better.original.zeta2


def test_an_array_fit_gets_terms_and_a_refit_but_no_formula():
    data = draw(7)
    exog, y = sm.add_constant(data[["x", "k"]].to_numpy()), np.sin(data.x) + data.k % 2 + data.noise
    res = ZetaTest(sm.OLS(y.to_numpy(), exog).fit(cov_type="HC1")).fit()
    better = res.suggest()
    assert (better.formula, better.results.cov_type) == (None, "HC1")
    assert "C(x2)" in better.terms
    assert np.linalg.matrix_rank(better.results.model.exog) == len(better.results.params)
    assert better.check.verdict == "adequate"
    exog[:, 1] **= 2
    with pytest.raises(ValueError, match="arrays have changed"):
        res.suggest()


def test_nonlinear_and_saved_results_get_the_terms_alone():
    data = draw(8)
    data["y"] = np.exp(data.x / 5) + data.z**2 + data.noise
    curve = smz.NonlinearModel.from_formula(
        "y ~ exp(b * x) + a * z + c", data, {"a": 0, "b": 0.1, "c": 0}
    )
    better = suggested(curve.fit())
    assert (better.terms, better.formula, better.results) == (["I(z**2)"], None, None)
    res = ZetaTest("y ~ x + z", data).fit()
    saved = pickle.loads(pickle.dumps(res)).suggest()
    assert (saved.formula, saved.results, saved.check) == (res.suggest().formula, None, None)
    assert "Fit the model with them" in " ".join(str(saved.summary()).split())


def test_the_data_is_neither_changed_nor_followed():
    data = draw(9)
    data["y"] = data.z**2 + data.noise
    before, res = data.copy(), ZetaTest(smf.ols("y ~ z + x", data).fit()).fit()
    expected = res.suggest().results.params
    pd.testing.assert_frame_equal(data, before)
    data.sort_values("x", inplace=True)
    assert_allclose(res.suggest().results.params, expected)


def test_a_large_sample_is_searched_in_part_and_fitted_whole():
    data = draw(10, 40_000)
    data["y"] = 0.3 * np.abs(data.x - 4) + 0.1 * data.z * data.k + data.noise
    better = suggested(BASE, data)
    assert better.terms[:2] == ["np.maximum(x - 4, 0)", "z:k"]
    assert better.results.nobs == 40_000


def test_max_terms_limits_them_and_the_conclusion_says_so():
    data = draw(11)
    data["y"] = data.z**2 + np.sin(data.x) + data.noise
    res = ZetaTest(BASE, data).fit()
    better = res.suggest(max_terms=1)
    assert better.terms == ["I(z**2)"]
    assert "still inadequate" in better.conclusion
    assert "max_terms=2" in better.conclusion
    assert better.check.suggest().check.verdict == "adequate"
    (panel,) = better.plot().axes
    assert panel.patches[0].get_width() == better.table["gain"].iloc[0]
    with pytest.raises(ValueError, match="max_terms must be"):
        res.suggest(0)


@given(st.floats(-1e9, 1e9), st.floats(1e-6, 1e3))
@settings(max_examples=200, derandomize=True, deadline=None)
def test_no_number_in_the_interval_is_rounder(low, width):
    high = low + width * (1 + abs(low) * 1e-6)
    found = roundest(low, high)
    assert low < found <= high
    if found:
        last = next(digits for digits in range(-12, 20) if round(found, digits) == found)
        unit = 10.0 ** (1 - last)
        assert np.floor(low / unit + 1e-6) >= np.floor(high / unit - 1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_square_is_written_in_units_that_statsmodels_can_fit(unit):
    x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    data = pd.DataFrame({"x": x * unit, "y": 3 + x + x**2 + noise})
    better = ZetaTest("y ~ x", data).fit().suggest()
    assert better.terms == [f"I((x / {unit:g})**2)"]
    expected = np.polyval(np.polyfit(x, data.y, 2), x)
    assert_allclose(smf.ols(better.formula, data).fit().fittedvalues, expected, atol=1e-5)


def test_a_product_of_steps_beside_one_of_them_has_full_rank():
    a, b, noise = np.random.default_rng(0).uniform(0, 2, (3, 3000))
    data = pd.DataFrame({"a": a, "b": b, "y": (a >= 1) * (2 + (b >= 1)) + noise / 2})
    better = ZetaTest("y ~ a + b + I(a >= 1)", data).fit().suggest()
    exog = better.results.model.exog
    assert exog.shape[1] == np.linalg.matrix_rank(exog) == 5
