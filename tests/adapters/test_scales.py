"""Weights, the Pearson scale and the exceedances of a quantile."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import statsmodels_zeta as smz
from statsmodels_zeta.adapters.fits.reading import read_fit
from tests.adapters.panels import fixest, quietly

families, LOG = sm.families, sm.families.links.Log()


@pytest.mark.parametrize(
    ("response", "family", "automatic"),
    [
        ("events", families.Poisson(), "Pearson"),
        ("events", families.NegativeBinomial(alpha=0.4), "Pearson"),
        ("events", families.Tweedie(var_power=1.4), "Pearson"),
        ("y", families.Gamma(LOG), "Pearson"),
        ("y", families.InverseGaussian(LOG), "Pearson"),
        ("y", families.Gaussian(LOG), "response"),
        ("hit", families.Binomial(), "response"),
    ],
)
def test_pearson_residuals_are_those_of_statsmodels(data, response, family, automatic):
    results = smf.glm(f"{response} ~ x", data, family=family, var_weights=data.w).fit()
    fit = read_fit(results, resid="pearson")
    assert_allclose(fit.resid * np.sqrt(fit.weights), results.resid_pearson)
    assert read_fit(results, resid="auto").scale_name == automatic
    assert read_fit(results).unit_variance is None
    assert_allclose(read_fit(fit, resid="response").weights, data.w)
    assert read_fit(fit, resid="auto") is fit


def test_pearson_scale_of_other_models(data):
    for model in [smf.poisson, smf.negativebinomial]:
        results = model("events ~ x", data).fit(disp=0)
        fit = read_fit(results, resid="auto")
        assert_allclose(fit.resid / np.sqrt(fit.unit_variance), results.resid_pearson)
        assert fit.prior_weights is None
    inflated = sm.ZeroInflatedPoisson.from_formula("events ~ x", data).fit(disp=0)
    assert read_fit(inflated, resid="auto").weights is None
    assert_allclose(
        read_fit(inflated, resid="pearson").unit_variance, inflated.predict(which="var")
    )
    assert read_fit("y ~ x", data, resid="pearson").scale_name == "response"
    with pytest.raises(ValueError, match="has none"):
        read_fit(smf.quantreg("y ~ x", data).fit(), resid="pearson")
    with pytest.raises(ValueError, match="resid must be one of"):
        read_fit("y ~ x", data, resid="deviance")


def test_trials_have_one_reading_however_they_are_passed(data):
    data = data.assign(trials=data.k + 2, share=data.wins / (data.k + 2))
    options = {"data": data, "family": families.Binomial()}
    first = smf.glm("wins + losses ~ x", **options).fit()
    expected = read_fit(first)
    assert (expected.aic, expected.bic) == pytest.approx((first.aic, first.bic_llf))
    for keyword in ("var_weights", "freq_weights"):
        results = smf.glm("share ~ x", **options, **{keyword: data.trials}).fit()
        fit = read_fit(results)
        assert (fit.frequencies, fit.notes) == (None, expected.notes)
        assert_array_equal(fit.weights, data.trials)
        assert (fit.aic, fit.bic) == pytest.approx((expected.aic, expected.bic))
        assert_allclose(smz.bootstrap(results, reps=9).bse, smz.bootstrap(first, reps=9).bse, 1e-6)
        assert smz.zheng(results, reps=49).pvalue == smz.zheng(first, reps=49).pvalue


def test_notes_say_what_the_weights_count(data):
    def read(**weights):
        return read_fit(read_fit(smf.glm("y ~ x", data, **weights).fit()), covariates="z")

    assert read().notes == ()
    (note,) = read(var_weights=data.w).notes
    assert "Each of the 240 rows counts as one" in note
    (note,) = read(freq_weights=data.k + 1).notes
    assert f"240 rows count as {sum(data.k + 1)} observations" in note
    fractions = read(freq_weights=data.w)
    assert (fractions.frequencies, "sampling weights" in fractions.notes[0]) == (None, True)
    assert_array_equal(fractions.weights, data.w)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("route", ["statsmodels", "pyfixest"])
def test_a_quantile_fit_is_read_through_its_exceedances(data, route, level):
    if route == "pyfixest":
        results = fixest("quantreg", "y ~ x + z", data, quantile=level)
    else:
        results = smf.quantreg("y ~ x + z", data).fit(level, max_iter=5000)
    fit = read_fit(results, resid="auto")
    assert_allclose(
        data.y - fit.index_values,
        results.resid() if route == "pyfixest" else results.resid,
        atol=1e-9,
    )
    off = np.abs(data.y - fit.index_values) > 1e-3
    assert off.sum() >= len(data) - 4
    assert_allclose(fit.resid[off], level - (data.y <= fit.index_values)[off])
    assert_allclose(fit.resid @ sm.add_constant(data[["x", "z"]]), 0, atol=1e-4)
    assert (fit.scale_name, fit.refit, fit.notes) == ("exceedance", None, ())
    with pytest.raises(ValueError, match="which is the response"):
        read_fit(results, covariates=["x", "y"])


def test_the_density_and_the_errors_of_a_quantile_match_theory():
    rng, level = np.random.default_rng(0), 0.8
    x = rng.uniform(0, 2, 20_000)
    data = pd.DataFrame({"x": x, "y": x + (1 + x) * rng.normal(size=len(x))})
    fit = read_fit(smf.quantreg("y ~ x", data).fit(level))
    density, exog = norm.pdf(norm.ppf(level)) / (1 + x), sm.add_constant(x)
    assert_allclose(fit.jacobian[:, 0], density, rtol=0.15)
    bread = np.linalg.inv((exog.T * density) @ exog)
    errors = np.sqrt(level * (1 - level) * np.diag(bread @ exog.T @ exog @ bread))
    assert_allclose(np.linalg.norm(fit.sensitivity().T * fit.resid, axis=1), errors, rtol=0.1)


def test_ties_at_the_quantile_are_shared_out(data):
    fit = read_fit(quietly(smf.quantreg("events ~ g", data).fit))
    assert "has ties" in fit.notes[0]
    assert_allclose(pd.Series(fit.resid).groupby(data.g).mean(), 0, atol=1e-6)
