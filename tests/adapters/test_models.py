"""Each model class against statsmodels' own predictions and refits."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.tsa.api import ARDL, UECM, AutoReg

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.errors import UnsupportedFitError

families = sm.families
TIGHT = {"disp": 0, "method": "bfgs", "gtol": 1e-7, "maxiter": 500}


def counts(model, **options):
    return lambda d: model.from_formula("events ~ x + z", d, exposure=d.w, **options).fit(**TIGHT)


def gam(d):
    smoother = BSplines(d[["z"]], df=[6], degree=[3])
    family = families.Poisson()
    return GLMGam.from_formula(
        "events ~ np.log(x)", d, smoother=smoother, alpha=[3], family=family
    ).fit()


# Fits without nuisance parameters, so that repeated rows give statsmodels' own answer.
PLAIN = {
    "ols": lambda d: smf.ols("y ~ x + z", d).fit(),
    "wls": lambda d: smf.wls("y ~ x + z", d, weights=d.w).fit(),
    "diagonal gls": lambda d: smf.gls("y ~ x + z", d, sigma=np.diag(d.w)).fit(),
    "gaussian": lambda d: smf.glm("y ~ x + z", d, var_weights=d.w, offset=d.x**2).fit(),
    "gamma": lambda d: smf.glm("y ~ x + z", d, family=families.Gamma(families.links.Log())).fit(),
    "exposure": lambda d: smf.glm(
        "events ~ x + z", d, family=families.Poisson(), exposure=d.w
    ).fit(),
    "frequencies": lambda d: smf.glm(
        "hit ~ x + z", d, family=families.Binomial(), freq_weights=d.k + 1
    ).fit(),
    "two columns": lambda d: smf.glm("wins + losses ~ x + z", d, family=families.Binomial()).fit(),
    "constrained": lambda d: smf.glm(
        "events ~ x + z", d, family=families.Poisson()
    ).fit_constrained("x + z = 0.5"),
    "logit": lambda d: smf.logit("hit ~ x + z", d, offset=d.w / 3).fit(disp=0),
    "probit": lambda d: smf.probit("hit ~ x + z", d).fit(disp=0),
    "poisson": counts(sm.Poisson),
    "geometric": counts(sm.NegativeBinomial, loglike_method="geometric"),
}
OTHERS = {
    "nb2": counts(sm.NegativeBinomial),
    "nb1": counts(sm.NegativeBinomial, loglike_method="nb1"),
    "nbp": counts(sm.NegativeBinomialP, p=1),
    "gls": lambda d: smf.gls("y ~ x + z", d, sigma=toeplitz(0.5 ** np.arange(len(d)))).fit(),
    "glsar": lambda d: smf.glsar("y ~ x + z", d, rho=2).iterative_fit(),
    "rlm": lambda d: smf.rlm("y ~ x + z", d).fit(tol=1e-12),
    "gee": lambda d: smf.gee(
        "events ~ x + z",
        "firm",
        d,
        family=families.Poisson(),
        exposure=d.w,
        cov_struct=sm.cov_struct.Exchangeable(),
    ).fit(),
    "mixed": lambda d: smf.mixedlm("y ~ x + z", d, groups="firm").fit(),
    "components": lambda d: smf.mixedlm(
        "y ~ x + z", d, groups=d.firm // 4, vc_formula={"firm": "0 + C(firm)"}
    ).fit(),
    "gam": gam,
}
MODELS = PLAIN | OTHERS
pytestmark = pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning"
)


@pytest.mark.parametrize("name", MODELS)
def test_mean_jacobian_and_refit(data, name):
    results = MODELS[name](data)
    fit, model, params = read_fit(results), results.model, np.asarray(results.params)
    assert_allclose(fit.resid, model.endog - model.predict(params), atol=1e-10)
    assert {c.name for c in fit.covariates} - {"offset", "exposure"} == {"x", "z"}
    for index in range(len(fit.params)):
        step = 1e-6 * (np.arange(len(params)) == index)
        slope = (model.predict(params + step) - model.predict(params - step)) / 2e-6
        assert_allclose(fit.jacobian[:, index], slope, atol=1e-6)
    again = pickle.loads(pickle.dumps(fit)).refit(fit.response, None)
    assert_allclose(again.params, fit.params, atol=2e-5)
    assert name not in PLAIN or not any("converge" in note for note in fit.notes)
    assert_allclose(again.fitted, fit.fitted, rtol=1e-4)


@pytest.mark.parametrize("name", PLAIN)
def test_refit_equals_a_fit_on_repeated_rows(data, name):
    times = np.random.default_rng(1).poisson(1.0, len(data))
    resample = data.loc[data.index.repeat(times)].reset_index(drop=True)
    fit = read_fit(PLAIN[name](data))
    expected = PLAIN[name](resample).params
    assert_allclose(fit.refit(fit.response, times.astype(float)).params, expected, atol=2e-5)


@pytest.mark.parametrize(
    "name", sorted(MODELS.keys() - {"ols", "wls", "diagonal gls", "gaussian", "nb1", "nbp"})
)
def test_sensitivity_is_the_effect_of_reweighting_rows(data, name):
    fit = read_fit(MODELS[name](data))
    tilt = np.random.default_rng(2).normal(0, 1e-3, fit.nobs)
    up, down = (fit.refit(fit.response, 1 + sign * tilt).params for sign in (1, -1))
    assert_allclose(fit.sensitivity().T @ (tilt * fit.resid), (up - down) / 2, rtol=0.01, atol=2e-7)


def test_sensitivity_gives_the_sandwich_of_statsmodels(data):
    probit = smf.probit("hit ~ x + z", data).fit(disp=0, cov_type="HC0")
    for results, groups in [(probit, data.index), (MODELS["gee"](data), data.firm)]:
        fit = read_fit(results)
        scores = fit.sensitivity() * fit.resid[:, None]
        sums = np.array([np.bincount(groups, column) for column in scores.T])
        assert_allclose(sums @ sums.T, results.cov_params(), rtol=1e-4)


def test_weights_by_model_class(data):
    read = {
        name: read_fit(MODELS[name](data))
        for name in ["gaussian", "frequencies", "two columns", "rlm", "diagonal gls"]
    }
    assert_allclose(read["gaussian"].weights, data.w)
    assert_allclose(read["diagonal gls"].weights, 1 / data.w)
    assert_allclose(read["two columns"].weights, data.wins + data.losses)
    assert_allclose(read["two columns"].response, data.wins / (data.k + 2))
    assert_allclose(read["frequencies"].frequencies, data.k + 1)
    assert read["frequencies"].weights is None
    assert read["rlm"].weights is None
    assert read["gaussian"].sensitivity is None


def test_offset_and_exposure_are_covariates(data):
    assert_allclose(read_fit(MODELS["poisson"](data)).covariates[2].values, data.w)
    assert_allclose(read_fit(MODELS["logit"](data)).covariates[2].values, data.w / 3)
    assert len(read_fit(MODELS["gaussian"](data)).covariates) == 2  # its offset is x squared


@pytest.mark.parametrize(
    ("name", "variance"),
    [
        ("logit", lambda mean, fit, alpha: mean * (1 - mean)),
        ("two columns", lambda mean, fit, alpha: mean * (1 - mean) / fit.weights),
        ("exposure", lambda mean, fit, alpha: mean),
        ("nb2", lambda mean, fit, alpha: mean + alpha * mean**2),
        ("nb1", lambda mean, fit, alpha: mean + alpha * mean),
    ],
)
def test_simulated_responses(data, name, variance):
    results, rng = MODELS[name](data), np.random.default_rng(3)
    fit = read_fit(results)
    spread = np.sqrt(variance(fit.fitted, fit, results.params.iloc[-1]))
    standard = (np.array([fit.simulate(rng) for _ in range(300)]) - fit.fitted) / spread
    assert abs(standard.mean()) < 0.015
    assert abs(standard.var() - 1) < 0.04


def test_no_simulation_outside_the_family(data):
    assert (
        read_fit(smf.glm("I(x / 4) ~ z", data, family=families.Binomial()).fit()).simulate is None
    )
    quasi = smf.glm("events ~ x", data, family=families.Poisson()).fit(scale="X2")
    assert read_fit(quasi).simulate is None


def test_mixed_models_use_marginal_residuals_and_clusters(data):
    results = MODELS["mixed"](data)
    fit = read_fit(results)
    assert fit.resid.var() > 1.2 * results.resid.var()
    assert fit.cov_type == "cluster"
    assert_array_equal(fit.cov_kwds["groups"], data.firm)


def test_smooth_terms_of_an_array_fit_keep_apart_from_linear_ones(data):
    smoother = BSplines(data[["x", "z"]].to_numpy(), df=[6, 6], degree=[3, 3])
    model = GLMGam(data.y.to_numpy(), sm.add_constant(data.w.to_numpy()), smoother, alpha=[1, 1])
    values = np.column_stack([c.values for c in read_fit(model.fit()).covariates])
    assert_array_equal(values, data[["w", "x", "z"]])


def test_lags_are_aligned(data):
    series = data.set_index("day").asfreq("D")
    y, x = series.y, series[["x"]]
    for results, first, names in [
        (AutoReg(y, [1, 3], trend="ct", exog=x).fit(), 3, ["trend", "y.L1", "y.L3", "x"]),
        (AutoReg(y, 1, hold_back=5, seasonal=True).fit(), 5, ["season", "y.L1"]),
        (ARDL(y, 1, x, 2).fit(), 2, ["y.L1", "x.L0", "x.L1", "x.L2"]),
        (UECM(y, 1, x, 1).fit(), 1, ["y.L1", "x.L1", "D.x.L0"]),
    ]:
        fit = read_fit(results)
        covariates = {covariate.name: covariate.values for covariate in fit.covariates}
        assert list(covariates) == names
        assert fit.rows.labels.equals(series.index[first:])
        assert_array_equal(covariates["y.L1"], y.shift(1).iloc[first:])
        assert_array_equal(fit.rows.align("z", data.z.to_numpy()), data.z[first:])
        assert_allclose(fit.resid @ fit.jacobian, 0, atol=1e-6)
    plain = AutoReg(y.to_numpy(), 2).fit()
    assert_allclose(read_fit(plain).resid, plain.resid)


def test_regularized_fits_are_measured_as_given(data):
    for results in [
        smf.ols("y ~ x + z + w", data).fit_regularized(alpha=0.3),
        smf.ols("y ~ x + z", data).fit_regularized(alpha=0.3, L1_wt=0),
        smf.glm("events ~ x + z", data, family=families.Poisson()).fit_regularized(alpha=0.2),
        smf.logit("hit ~ x + z", data).fit_regularized(alpha=8, disp=0),
    ]:
        fit = read_fit(results)
        assert_allclose(fit.fitted, results.model.predict(np.asarray(results.params)))
        assert fit.refit is None
        assert_array_equal(fit.sensitivity().any(axis=0), fit.params != 0)


def test_other_likelihoods(data):
    inflation = sm.add_constant(data[["z"]])
    data["events"] *= data.z < 0.5 + data["a b"]
    for results, names in [
        (
            sm.ZeroInflatedPoisson.from_formula("events ~ x", data, exog_infl=inflation).fit(
                **TIGHT
            ),
            ["x", "z"],
        ),
        (sm.GeneralizedPoisson.from_formula("events ~ np.log(x)", data).fit(**TIGHT), ["x"]),
        (sm.ZeroInflatedPoisson(data.events, sm.add_constant(data.x)).fit(**TIGHT), ["x"]),
        (BetaModel.from_formula("I(y / 20) ~ x", data).fit(disp=0), ["x"]),
    ]:
        fit = read_fit(results)
        assert [covariate.name for covariate in fit.covariates] == names
        assert_allclose(fit.fitted, results.predict())
        assert fit.param_names == tuple(results.params.index)
        recovered = fit.jacobian @ (fit.sensitivity().T @ fit.jacobian)
        assert_allclose(recovered, fit.jacobian, atol=1e-8)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
def test_refits_with_redundant_or_absent_columns(data):
    exog = np.column_stack([np.ones(len(data)), data.flag, ~data.flag, data.x])
    fit = read_fit(sm.OLS(data.y, exog).fit())
    assert_allclose(fit.refit(data.z.to_numpy(), None).params, sm.OLS(data.z, exog).fit().params)
    fit = read_fit(smf.ols("y ~ x + g", data).fit())
    params = fit.refit(fit.response, (data.g != "west").to_numpy(float)).params
    expected = smf.ols("y ~ x + g", data[data.g != "west"]).fit().params
    assert_allclose(params, expected.reindex(fit.param_names))


@pytest.mark.parametrize("model", [smf.logit, smf.probit])
def test_a_far_outlier_with_a_certain_outcome_changes_nothing(data, model):
    clean = read_fit(model("hit ~ x", data.iloc[1:]).fit(disp=0))
    data.loc[0, ["x", "hit"]] = 1e4, 1
    with np.errstate(all="ignore"):
        results = model("hit ~ x", data).fit(disp=0, start_params=clean.params)
    fit = read_fit(results)
    assert_allclose(fit.sensitivity()[1:], clean.sensitivity(), rtol=1e-4, atol=1e-8)
    assert_array_equal(fit.jacobian[0], 0)
    assert_allclose(fit.refit(fit.response, None).params, clean.params, rtol=1e-6)


def test_a_fit_that_did_not_converge_says_so(data):
    fit = read_fit(smf.logit("hit ~ x + z", data).fit(disp=0, maxiter=1))
    assert "did not converge" in fit.notes[0]


def test_refusals(data):
    exog = sm.add_constant(data[["x"]])
    for thing, reason in [
        (
            IV2SLS(data.y, exog, sm.add_constant(data[["w"]])).fit(),
            "first stage or the reduced form",
        ),
        (sm.MNLogit(data.k, exog).fit(disp=0), "several categories"),
        (OrderedModel(data.k, data[["x"]]).fit(disp=0), "several categories"),
        (sm.PHReg(data.y, data[["x"]]).fit(), "hazard"),
        (sm.tsa.ARIMA(data.y, order=(1, 0, 0)).fit(), "whole past"),
        (smf.ols("y ~ x", data), "OLS model has not been fitted"),
        (data, "from DataFrame"),
        (None, "from NoneType"),
        (np.exp, "from_curve_fit"),
    ]:
        with pytest.raises(UnsupportedFitError, match=reason):
            read_fit(thing)
    with pytest.raises(ValueError, match="several responses"):
        read_fit(sm.OLS(data[["y", "z"]], exog).fit())


def test_models_that_put_their_rows_in_time(data):
    y, x = data.y, data[["x"]]
    for results in [AutoReg(y, 1).fit(), ARDL(y, 1, x, 1).fit(), UECM(y, 1, x, 1).fit()]:
        assert read_fit(results).is_time_series
    assert read_fit(MODELS["glsar"](data)).is_time_series
    assert read_fit(smf.ols("y ~ x.shift(1)", data).fit()).is_time_series
    assert read_fit("y.diff() ~ x", data).is_time_series
    assert not read_fit("y ~ shift + np.log(x)", data.assign(shift=data.z)).is_time_series
    assert not read_fit(MODELS["gls"](data)).is_time_series
