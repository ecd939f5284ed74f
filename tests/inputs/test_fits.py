"""What fits really contain, through every entry point that takes one."""

import pickle

import lmfit
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.optimize import curve_fit
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.othermod.betareg import BetaModel
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.tsa.api import ARDL, UECM, AutoReg

import statsmodels_zeta as smz
from statsmodels_zeta.core.errors import UnsupportedFitError
from tests.inputs.entries import (
    INDICES,
    ROWS,
    SERIES,
    TAKE_COVARIATES,
    TAKE_FITS,
    TESTS,
    figures,
    measure,
    run,
    sample,
    through,
    usual,
    words,
)

POISSON, BINOMIAL = sm.families.Poisson(), sm.families.Binomial()


def outcomes():
    """Return responses of every kind, whose means are all far from monotone in x."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, ROWS)
    index, w = np.cos(2 * x) * 1.5 + x / 4, rng.uniform(0.5, 2, ROWS)
    chance, firm = 1 / (1 + np.exp(-2 * index)), np.arange(ROWS) // 6
    columns = {
        "y": 5 + index + rng.normal(0, 0.5, ROWS) + rng.normal(0, 0.4, ROWS)[firm],
        "hit": rng.binomial(1, chance),
        "wins": rng.binomial(5, chance),
        "events": rng.poisson(3 * w * np.exp(index) * rng.gamma(8, 1 / 8, ROWS)),
        "part": rng.beta(10 * chance + 1, 11 - 10 * chance),
    }
    return pd.DataFrame(columns).assign(
        x=x, w=w, firm=firm, k=1 + firm % 3, z=rng.normal(size=ROWS)
    )


def counts(kind, rows="events >= 0"):
    return lambda d: kind.from_formula("events ~ x", d.query(rows)).fit(disp=0, maxiter=300)


def growth(x, a, b):
    return a * np.exp(b * x)


def predictions(d, **options):
    fit = sm.OLS(d.y, np.vander(d.x, 2)).fit()
    options = {"params": fit.params, "jacobian": fit.model.exog} | options
    return smz.from_predictions(d.y, fit.fittedvalues, d.x, **options)


LEAST_SQUARES = {
    "OLS": lambda d: smf.ols("y ~ x", d).fit(),
    "WLS": lambda d: smf.wls("y ~ x", d, weights=d.w).fit(),
    "AutoReg": lambda d: AutoReg(d.y, 2, exog=d[["x"]]).fit(),
    "ARDL": lambda d: ARDL(d.y, 1, d[["x"]], 1).fit(),
    "NonlinearModel": lambda d: smz.NonlinearModel(d.y, d.x, growth, [5, 0]).fit(),
    "lmfit": lambda d: lmfit.Model(growth).fit(d.y, x=d.x, a=5, b=0.1, weights=d.w),
    "curve_fit": lambda d: smz.from_curve_fit(growth, d.x, d.y, curve_fit(growth, d.x, d.y)[0]),
    "predictions": predictions,
    "UECM": lambda d: UECM(d.y.cumsum(), 1, d[["x"]].cumsum(), 1).fit(),
}
OTHERS = {
    "GLS": lambda d: smf.gls("y ~ x", d, sigma=toeplitz(0.2 ** np.arange(ROWS))).fit(),
    "GLSAR": lambda d: smf.glsar("y ~ x", d, rho=2).iterative_fit(),
    "RLM": lambda d: smf.rlm("y ~ x", d).fit(),
    "exposure": lambda d: smf.glm("events ~ x", d, family=POISSON, exposure=d.w).fit(),
    "two columns": lambda d: smf.glm("wins + I(5 - wins) ~ x", d, family=BINOMIAL).fit(),
    "frequencies": lambda d: smf.glm("hit ~ x", d, family=BINOMIAL, freq_weights=d.k).fit(),
    "Logit": lambda d: smf.logit("hit ~ x", d, offset=d.w / 3).fit(disp=0),
    "Probit": lambda d: smf.probit("hit ~ x", d).fit(disp=0),
    "Poisson": counts(sm.Poisson),
    "NegativeBinomial": counts(sm.NegativeBinomial),
    "NegativeBinomialP": counts(sm.NegativeBinomialP),
    "GeneralizedPoisson": counts(sm.GeneralizedPoisson),
    "ZeroInflatedPoisson": counts(sm.ZeroInflatedPoisson),
    "TruncatedLFPoisson": counts(sm.TruncatedLFPoisson, "events > 0"),
    "Hurdle": lambda d: sm.HurdleCountModel(d.events, sm.add_constant(d.x)).fit(disp=0),
    "BetaModel": lambda d: BetaModel.from_formula("part ~ x", d).fit(disp=0),
    "GEE": lambda d: smf.gee("events ~ x", "firm", d, family=POISSON).fit(),
    "MixedLM": lambda d: smf.mixedlm("y ~ x", d, groups="firm").fit(),
    "GLMGam": lambda d: GLMGam.from_formula(
        "y ~ x", d, smoother=BSplines(d[["z"]], df=[4], degree=[3]), alpha=[3]
    ).fit(),
    "regularized": lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=0.01, L1_wt=0),
}


@pytest.mark.parametrize("kind", LEAST_SQUARES | OTHERS)
def test_each_class_of_fit_through_each_tool(kind):
    data = outcomes()
    fit = (LEAST_SQUARES | OTHERS)[kind](data)
    for entry in INDICES:
        assert measure(entry, model=fit).min() > 0.2, entry
    assert [run(entry, model=fit).pvalue for entry in TESTS[:2]] == [0.01, 0.01]
    assert run("decomposition", model=fit).share.max() > 0.2
    assert run("reweighting", model=fit).statistic > 2
    assert (run("bootstrap", model=fit).bse > 0).all()
    assert smz.local_autocorrelation(fit, 1, reps=19).nobs > ROWS / 2
    if kind in LEAST_SQUARES:
        assert run("rav", model=fit).rav.between(0.5, 2).all()
    else:
        with pytest.raises(UnsupportedFitError, match="use sandwich_decomposition or bootstrap"):
            run("rav", model=fit)
    pd.testing.assert_frame_equal(data, outcomes())


@through(["bootstrap", "reweighting"])
def test_coefficients_that_were_not_given_are_asked_for(entry):
    with pytest.raises(ValueError, match="params="):
        run(entry, model=predictions(outcomes(), params=None))


def removed(data):
    fit = smf.ols("y ~ x + z", data).fit()
    fit.remove_data()
    return fit


REFUSED = {
    "structural equation": lambda d: IV2SLS(d.y, d[["x"]], d[["z"]]).fit(),
    "removed by remove_data": removed,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_fits_that_cannot_be_read_are_refused_with_the_reason(reason):
    fit = REFUSED[reason](sample())
    for entry in TAKE_FITS:
        with pytest.raises(ValueError, match=reason):
            run(entry, model=fit)
    with pytest.raises(ValueError, match=reason):
        smz.local_autocorrelation(fit)


@through(TAKE_FITS)
@pytest.mark.parametrize("edit", ["sort", "rescale"])
def test_a_frame_edited_after_the_fit_misleads_no_tool(entry, edit):
    data = sample()
    fit = smf.ols("y ~ x + z", data).fit()
    if edit == "sort":
        data[["y", "x", "z"]] = data.sort_values("x")[["y", "x", "z"]].to_numpy()
    else:
        data["x"] *= 2
    if entry in TAKE_COVARIATES:
        with pytest.raises(ValueError, match=r"(?i)fit (the model )?again"):
            run(entry, model=fit)
    else:
        assert_allclose(measure(entry, model=fit), usual(entry))


def with_holes(data):
    """Put incomplete rows between the others, and repeat the labels."""
    longer = pd.concat([data, data.head(9).assign(z=np.nan)]).sort_index(kind="stable")
    # formulaic cannot fit a frame in which a complete row has an incomplete one's label.
    return longer.set_axis(np.where(longer.z.isna(), -1, np.arange(len(longer)) % 50))


def from_namespace(data):
    outside = data.pop("z").to_numpy()  # noqa: F841
    return smf.ols("y ~ Q('x 1') + outside", data.rename(columns={"x": "x 1"})).fit()


SAME_FIT = {
    "arrays": lambda d: sm.OLS(d.y.to_numpy(), sm.add_constant(d[["x", "z"]].to_numpy())).fit(),
    "repeated labels": lambda d: smf.ols("y ~ x + z", with_holes(d)).fit(),
    "quotes and namespace": from_namespace,
    "unpickled": lambda d: pickle.loads(pickle.dumps(smf.ols("y ~ x + z", d).fit())),
}


@through(TAKE_FITS)
@pytest.mark.parametrize("way", SAME_FIT)
def test_the_way_a_fit_was_made_changes_nothing(entry, way):
    assert_allclose(measure(entry, model=SAME_FIT[way](sample())), usual(entry), rtol=1e-6)


@through(TAKE_COVARIATES)
@pytest.mark.parametrize(
    ("terms", "raw"),
    [
        ("x + I(x**2) + x:z", ["x", "z"]),
        ("bs(x, df=4)", ["x"]),
        ("x + square", ["x"]),
        ("x + first + second", ["x", "third"]),
        ("y.shift(1) + x", ["lag", "x"]),
    ],
)
def test_tools_smooth_on_the_raw_variables(entry, terms, raw):
    data = (sample() / 1e4).assign(y=lambda d: d.y + np.sin(4 * d.x) + d.z.shift(1, fill_value=0))
    level = np.arange(ROWS) % 3
    data = data.assign(square=data.x**2, lag=data.y.shift(1), third=pd.Categorical(level))
    data = data.assign(first=1.0 * (level == 1), second=1.0 * (level == 2))
    fit = smf.ols(f"y ~ {terms}", data).fit()
    found, chosen = (measure(entry, model=fit, covariates=names) for names in (None, raw))
    assert_allclose(np.sort(found), np.sort(chosen), rtol=1e-6)


SETTINGS = {"HAC": {"maxlags": 4}, "cluster": {"groups": np.arange(ROWS) // 6}}


@through(TAKE_FITS)
@pytest.mark.parametrize("cov_type", SETTINGS)
def test_the_covariance_of_a_fit_is_inherited(entry, cov_type):
    model = smf.ols("y ~ x + z", sample())
    options = {"cov_type": cov_type, "cov_kwds": SETTINGS[cov_type]}
    inherited, given = (
        run(entry, model=model.fit(**options)),
        run(entry, model=model.fit(), **options),
    )
    pd.testing.assert_frame_equal(inherited.summary_frame(), given.summary_frame())
    assert not given.summary_frame().equals(run(entry, model=model.fit()).summary_frame())


@through(but=["LatticeAR", *SERIES])
def test_a_misspelt_key_is_refused(entry):
    with pytest.raises(ValueError, match=r"unknown key 'maxlag'.*Did you mean 'maxlags'"):
        run(entry, sample(), cov_type="HAC", cov_kwds={"maxlag": 4})


@through(TAKE_FITS)
def test_results_outlive_the_fit(entry):
    data = sample()
    endog, exog = np.array(data.y), np.column_stack([np.ones(ROWS), data.x, data.z])
    fit = sm.OLS(endog, exog).fit()
    result = run(entry, model=fit)
    before = words(run(entry, model=fit))
    endog[:], exog[:] = 0, 0
    fit.remove_data()
    assert words(result) == before
    assert_allclose(figures(entry, result), usual(entry))
    assert b"statsmodels.regression" not in pickle.dumps(result) or entry == "suggest"


def test_a_curve_without_covariates_serves_the_tools_that_need_none():
    data = sample()
    fit = smz.NonlinearModel(data.y, np.ones(ROWS), lambda x, a: a * x, [1]).fit()
    assert run("bootstrap", model=fit).bse["a"] == pytest.approx(data.y.sem(), rel=0.3)
    with pytest.raises(ValueError, match="covariates="):
        run("debiased", model=fit)
