"""Fits that are no solution of their equations, and the convention for AIC."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.optimize import curve_fit
from statsmodels.tsa.api import ARDL, AutoReg
from statsmodels.tsa.arima_process import arma_acovf

import statsmodels_zeta as smz
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.fits.solutions import AS_IT_STANDS
from tests.adapters.panels import fixest, quietly

POISSON = sm.families.Poisson()
UNSOLVED = {
    "applied": lambda d: AutoReg(d.y.cumsum(), 1).fit().apply(d.z),
    "appended": lambda d: AutoReg(d.y[:60], 1).fit().append(d.y[60:] + 3),
    "ARDL": lambda d: ARDL(d.y, 1, d[["x"]], 0).fit().apply(d.z, d[["x"]]),
    "no iterations": lambda d: smf.glm("y ~ x", d).fit(start_params=[5, -4], maxiter=0),
    "one iteration": lambda d: smf.poisson("events ~ x", d).fit(
        start_params=[0, 1], maxiter=1, disp=0
    ),
    "GEE": lambda d: smf.gee("events ~ x + z", "firm", d, family=POISSON).fit_regularized(0.9),
    "GLS": lambda d: smf.gls("y ~ x", d, sigma=toeplitz(0.5 ** np.arange(len(d)))).fit_regularized(
        alpha=0.2
    ),
    "MixedLM": lambda d: sm.MixedLM(
        *(d[c].to_numpy() for c in ("y", ["x", "z"], "firm"))
    ).fit_regularized(alpha=20),
    "inflated": lambda d: sm.ZeroInflatedPoisson.from_formula("events ~ x", d).fit(
        maxiter=1, disp=0
    ),
    "quantile": lambda d: smf.quantreg("y ~ x", d).fit(0.9, max_iter=1),
    "fepois": lambda d: fixest("fepois", "events ~ x | period", d, iwls_maxiter=1),
}


@pytest.mark.parametrize("name", UNSOLVED)
def test_a_fit_off_its_solution_is_measured_as_it_stands(data, name):
    fit = read_fit(quietly(UNSOLVED[name], data))
    assert AS_IT_STANDS in fit.notes
    assert (fit.refit, fit.sensitivity is None, np.isnan(fit.aic)) == (None, False, True)


def test_a_curve_is_refitted_only_from_its_own_optimum(data):
    def line(x, a, b):
        return a + b * x

    assert smz.from_curve_fit(line, data.x, data.y, [6, 2]).refit is None
    bounds = (-9, [9, 0.5])
    popt = curve_fit(line, data.x, data.y, bounds=bounds)[0]
    fit = smz.from_curve_fit(line, data.x, data.y, popt, bounds=bounds)
    assert_allclose(fit.refit(fit.response, None).params, popt, rtol=1e-5)


def test_a_truncated_model_keeps_the_rows_past_its_truncation(data):
    options = {"truncation": 1, "offset": data.w.to_numpy()}
    model = sm.TruncatedLFPoisson.from_formula("events ~ np.log(x)", data, **options)
    fit, kept = read_fit(model.fit(disp=0)), data[data.events > 1]
    assert fit.rows.labels.equals(kept.index)
    assert_allclose(np.transpose([c.values for c in fit.covariates]), kept[["x", "w"]])


def criteria(results):
    fit = read_fit(results)
    return pytest.approx((fit.aic, fit.bic))


def test_one_model_has_one_aic(data):
    lags = smf.ols("y ~ lag", data.assign(lag=data.y.shift())).fit()
    assert (lags.aic, lags.bic) == criteria(AutoReg(data.y, 1).fit())
    weighted = smf.wls("y ~ x", data, weights=data.w).fit()
    assert (weighted.aic, weighted.bic) == criteria(
        smf.glm("y ~ x", data, var_weights=data.w).fit()
    )
    repeated = smf.ols("y ~ x", data.loc[data.index.repeat(data.k + 1)]).fit()
    assert (repeated.aic, repeated.bic) == criteria(
        smf.glm("y ~ x", data, freq_weights=data.k + 1).fit()
    )
    for results in [
        smf.poisson("events ~ 0 + x", data).fit(disp=0),
        smf.glm("events ~ 0 + x", data, family=POISSON).fit(),
    ]:
        assert (2 - 2 * results.llf, np.log(240) - 2 * results.llf) == criteria(results)
    counts = smf.negativebinomial("events ~ x", data).fit(disp=0)
    assert (counts.aic, counts.bic) == criteria(counts)
    mixed = smf.mixedlm("y ~ x", data, groups="firm").fit(reml=False)
    assert (6 - 2 * mixed.llf, 3 * np.log(240) - 2 * mixed.llf) == criteria(mixed)


def test_the_likelihood_of_glsar_has_all_the_rows(data):
    results = smf.glsar("y ~ x", data, rho=2).iterative_fit()
    sigma = toeplitz(arma_acovf(np.r_[1, -results.model.rho], [1], len(data)))
    exact = smf.gls("y ~ x", data, sigma=sigma)
    assert read_fit(results).aic == pytest.approx(8 - 2 * exact.loglike(results.params))
