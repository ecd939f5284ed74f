"""What holds for every kind of fit, checked against the library that made it."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import lmfit
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.othermod.betareg import BetaModel
from statsmodels.tsa.api import ARDL, UECM, AutoReg

import statsmodels_zeta as smz
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.diagnostics.robust.influence import measure_influence
from tests.adapters.panels import absorbing, fixest, library, linear, panel, quietly

families = sm.families
TIGHT = {"disp": 0, "method": "bfgs", "gtol": 1e-8, "maxiter": 900}


class Case(NamedTuple):
    """How to fit, and the library's residuals and robust errors, without small-sample factors."""

    make: Callable[[Any], Any]
    resid: Callable[[Any], Any] = lambda r: r.model.endog - r.model.predict(np.asarray(r.params))
    errors: Callable[[Any], Any] | None = lambda r: r.bse
    refits: bool = True
    tolerance: float = 1e-4


def clusters(d):
    return {"cov_type": "cluster", "cov_kwds": {"groups": d.firm, "use_correction": False}}


def glm(formula, family, **columns):
    def make(d):
        options = {key: d[name] for key, name in columns.items()}
        return smf.glm(formula, d, family=family, **options).fit(tol=1e-12, **clusters(d))

    return Case(make)


def likelihood(kind, formula="events ~ x + z", refits=True, tolerance=1e-3, **options):
    def make(d):
        return kind.from_formula(formula, d, **options).fit(cov_type="HC0", **TIGHT)

    return Case(make, refits=refits, tolerance=tolerance)


def lagged(make):
    return Case(lambda d: make(d.reset_index()).fit(cov_type="HC0"), lambda r: r.resid)


def gam(d):
    smoother, family = BSplines(d[["z"]], df=[6], degree=[3]), families.Binomial()
    model = GLMGam.from_formula("won + lost ~ x", d, smoother=smoother, alpha=[3], family=family)
    return model.fit(weights=d.w.to_numpy())


def pyfixest(method, formula, **options):
    def make(d):
        plain = library("pyfixest").ssc(k_adj=False, G_adj=False)
        return fixest(method, formula, d, ssc=plain, **options)

    return Case(make, lambda r: r.resid(), lambda r: r.se(), tolerance=1e-3)


def linearmodels(kind, formula, resid=lambda r: r.resids, **fit):
    fit |= {"debiased": False} | (
        {"auto_df": False, "count_effects": False} if kind == "PanelOLS" else {}
    )
    return Case(lambda d: linear(kind, formula, d, fit, "w"), resid, lambda r: r.std_errors)


def growth(x, a, b):
    return a * np.exp(b * x)


def scipy_curve(d):
    return smz.from_curve_fit(growth, d.x, d.cost, curve_fit(growth, d.x, d.cost, [1, 0])[0])


BY_FIRM = {"cov_type": "clustered", "cluster_entity": True}
CASES = {
    "OLS": Case(lambda d: smf.ols("y ~ x + z", d).fit(cov_type="HAC", cov_kwds={"maxlags": 3})),
    "WLS": Case(lambda d: smf.wls("y ~ x + z", d, weights=d.w).fit(**clusters(d))),
    "GLS": Case(lambda d: smf.gls("y ~ x + z", d, sigma=d.w).fit(cov_type="HC0")),
    "GLSAR": Case(lambda d: smf.glsar("y ~ x + z", d, rho=2).iterative_fit(), errors=None),
    "RLM": Case(lambda d: smf.rlm("y ~ x + z", d).fit(), errors=None),
    "MixedLM": Case(lambda d: smf.mixedlm("y ~ x + z", d, groups="firm").fit(), errors=None),
    "Gaussian": glm("y ~ x + z", families.Gaussian(), var_weights="w"),
    "Poisson GLM": glm("events ~ x + z", families.Poisson(), exposure="w"),
    "Gamma": glm("cost ~ x + z", families.Gamma(families.links.Log()), var_weights="w"),
    "inverse Gaussian": glm("cost ~ x", families.InverseGaussian(families.links.Log())),
    "Tweedie": glm("events ~ x + z", families.Tweedie(var_power=1.5)),
    "negative binomial GLM": glm("events ~ x + z", families.NegativeBinomial(alpha=0.5)),
    "two columns": glm("won + lost ~ x + z", families.Binomial()),
    "shares": glm("share ~ x + z", families.Binomial(), freq_weights="trials"),
    "constrained": Case(
        lambda d: smf.glm("y ~ x + z", d).fit_constrained("x = z", **clusters(d)),
        errors=lambda r: np.sqrt(np.diag(r.cov_params_default)),
    ),
    "GEE": Case(lambda d: smf.gee("events ~ x + z", "firm", d, family=families.Poisson()).fit()),
    "GLMGam": Case(gam, errors=None),
    "Logit": likelihood(sm.Logit, "hit ~ x + z"),
    "Probit": likelihood(sm.Probit, "hit ~ x + z"),
    "Poisson": likelihood(sm.Poisson),
    "NB2": likelihood(sm.NegativeBinomial, tolerance=0.02),  # its dispersion is held fixed
    "NB1": likelihood(sm.NegativeBinomial, loglike_method="nb1"),
    "NBP": likelihood(sm.NegativeBinomialP, p=1),
    "generalised Poisson": likelihood(sm.GeneralizedPoisson, refits=False),
    "zero-inflated": likelihood(sm.ZeroInflatedPoisson, refits=False),
    "truncated": likelihood(sm.TruncatedLFPoisson, refits=False),
    "beta": likelihood(BetaModel, "I(cost / (1 + cost)) ~ x", refits=False),
    "hurdle": Case(
        lambda d: sm.HurdleCountModel(d.events, sm.add_constant(d.x)).fit(**TIGHT),
        errors=lambda r: np.concatenate(
            [part.fit(cov_type="HC0", **TIGHT).bse for part in (r.model.model1, r.model.model2)]
        ),
        refits=False,
        tolerance=1e-3,
    ),
    "AutoReg": lagged(lambda d: AutoReg(d.y, 2, exog=d[["x"]])),
    "ARDL": lagged(lambda d: ARDL(d.y, 1, d[["x"]], 1)),
    "UECM": lagged(lambda d: UECM(d.y, 1, d[["x"]], 1))._replace(
        resid=lambda r: r.model._y - r.model._x @ r.params
    ),
    "lmfit": Case(
        lambda d: lmfit.Model(growth).fit(d.cost, x=d.x, a=1, b=0.1),
        lambda r: r.data - r.best_fit,
        None,
    ),
    "curve_fit": Case(
        scipy_curve, lambda r: r.response - growth(r.covariates[0].values, *r.params), None
    ),
    "NonlinearModel": Case(
        lambda d: smz.NonlinearModel(d.cost, d.x, growth, [1, 0]).fit(), lambda r: r.resid, None
    ),
    "feols": pyfixest("feols", "y ~ x + z | firm + year", weights="w", vcov={"CRV1": "firm"}),
    "feols, no effects": pyfixest(
        "feols", "y ~ x + z", weights="k", weights_type="fweights", vcov="hetero"
    ),
    "feols, Driscoll-Kraay": pyfixest(
        "feols",
        "y ~ x + z | firm",
        vcov="DK",
        vcov_kwargs={"time_id": "year", "panel_id": "firm", "lag": 2},
    ),
    "feols, Newey-West": pyfixest(
        "feols", "y ~ x + z | firm", vcov="NW", vcov_kwargs={"time_id": "period", "lag": 2}
    ),
    "fepois": pyfixest("fepois", "events ~ x + z | firm + year", weights="w", vcov="hetero"),
    "fepois, no effects": pyfixest("fepois", "events ~ x + z", vcov={"CRV1": "firm"}),
    "PanelOLS": linearmodels("PanelOLS", "y ~ x + z + EntityEffects + TimeEffects", **BY_FIRM),
    "PooledOLS": linearmodels("PooledOLS", "y ~ 1 + x + z", cov_type="kernel", bandwidth=2),
    "RandomEffects": linearmodels(
        "RandomEffects",
        "y ~ 1 + x + z",
        lambda r: r.resids + r.estimated_effects.iloc[:, 0],
        **BY_FIRM,
    ),
    "AbsorbingLS": Case(
        lambda d: absorbing(d, "firm + trade", "w", cov_type="clustered", clusters=d.firm),
        lambda r: r.resids,
        lambda r: r.std_errors,
    ),
}


def sandwich(fit):
    """Return the robust errors under the dependence that the fit declared, with no factor."""
    dependence = choose_dependence(fit, "iid" if fit.cov_type == "auto" else "auto")
    variances = measure_influence(fit).variances(dependence, fit.resid)
    return np.sqrt(variances), dependence


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_residuals_refit_and_errors_equal_the_librarys(name, seed):
    rng, case, data = np.random.default_rng(seed), CASES[name], panel(seed=seed).dropna()
    data = data.assign(cost=rng.gamma(3, data.x), trials=data.k + 3, period=np.arange(len(data)))
    data["won"] = rng.binomial(data.trials, 1 / (1 + np.exp(-data.z)))
    data = data.assign(
        lost=data.trials - data.won, share=data.won / data.trials, hit=1 * (data.y > 1)
    )
    results = quietly(case.make, data)
    fit = read_fit(results)
    assert_allclose(fit.resid, np.ravel(case.resid(results)), atol=1e-8)
    assert (fit.refit is not None) == case.refits
    assert not any("as it stands" in note for note in fit.notes)
    if case.refits:
        refit = fit.refit if name == "lmfit" else pickle.loads(pickle.dumps(fit.refit))
        assert_allclose(refit(fit.response, None).params, fit.params, rtol=1e-4, atol=1e-5)
    if case.errors is not None:
        expected = np.asarray(quietly(case.errors, results))[: len(fit.params)]
        errors, dependence = sandwich(fit)
        factor = 1.0
        if fit.cov_type == "cluster":  # ours always has G / (G − 1)
            factor = np.sqrt(1 + 1 / dependence.dof)
        assert_allclose(errors, factor * expected, rtol=case.tolerance)
