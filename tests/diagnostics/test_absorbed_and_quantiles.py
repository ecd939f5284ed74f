"""The diagnostics of absorbed fits, against dummies, and of quantile fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import statsmodels_zeta as smz
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.diagnostics.robust.influence import measure_influence
from statsmodels_zeta.diagnostics.specification import kernel_tests
from statsmodels_zeta.diagnostics.specification.null import NullModel
from tests.adapters.panels import fixest, panel, with_dummies

SLOPES, IID = ["x", "z"], {"cov_type": "iid"}


def both(kind, effects):
    """Return an absorbed fit, and the same with dummies."""
    data = panel(30).dropna().query("firm > 5")
    if kind == "feols":
        dummies = smf.wls(with_dummies("y ~ x + z", effects), data, weights=data.w)
        return fixest(kind, f"y ~ x + z | {effects}", data, weights="w"), dummies.fit()
    dummies = smf.glm(with_dummies("events ~ x + z", effects), data, family=sm.families.Poisson())
    return fixest(kind, f"events ~ x + z | {effects}", data), dummies.fit(tol=1e-12)


@pytest.mark.parametrize("effects", ["firm", "firm + year"])
@pytest.mark.parametrize("kind", ["feols", "fepois"])
def test_tools_agree_with_dummies(kind, effects):
    fits = both(kind, effects)
    for scheme in ("pairs", "wild"):
        ours, theirs = (smz.bootstrap(fit, scheme, reps=8, **IID).draws[SLOPES] for fit in fits)
        assert_allclose(ours, theirs, rtol=1e-4)
    ours, theirs = (smz.reweighting(fit, covariates="z", reps=19, **IID) for fit in fits)
    traces = theirs.traces.loc[ours.traces.index]
    assert_allclose(ours.traces.coef, traces.coef, atol=1e-5)
    assert_allclose(ours.traces.bse, traces.bse, rtol=1e-4)
    assert_allclose(ours.statistics, theirs.statistics.loc[SLOPES], rtol=1e-4)
    errors = np.random.default_rng(0).normal(size=(2, read_fit(fits[0]).nobs))
    ours, theirs = (NullModel(read_fit(fit)).residuals_of(errors) for fit in fits)
    assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=1e-4)
    if kind == "feols":
        ours, theirs = (smz.rav(fit, reps=19, **IID).summary_frame().loc[SLOPES] for fit in fits)
        assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("clusters", ["firm", "trade"])
def test_effects_nested_in_clusters_are_not_counted(clusters):
    model = fixest("feols", "y ~ x + z | firm + year", panel(), vcov={"CRV1": clusters})
    fit = read_fit(model)
    influence, dependence = measure_influence(fit), choose_dependence(fit)
    factor = (fit.nobs - 1) / (fit.nobs - influence.parameter_count(dependence))
    assert_allclose(factor * influence.variances(dependence, fit.resid), model.se() ** 2, 1e-5)


def test_clustered_draws_are_not_inflated_by_nested_effects():
    data = panel(200).groupby("firm").head(2)
    model = fixest("feols", "y ~ x + z | firm", data, vcov={"CRV1": "firm"})
    for scheme in ("wild", "cluster"):
        assert_allclose(smz.bootstrap(model, scheme, reps=399).bse, model.se(), rtol=0.12)


def test_singletons_do_not_blind_the_reweighting_test_of_a_series():
    data = panel(bend=0.5).sort_values(["year", "firm"])
    data["y"] += np.sin(np.arange(len(data)) / 3)
    result = smz.reweighting("y ~ x + z | firm", data, reps=19, cov_type="HAC")
    assert result.statistic > 1


@pytest.mark.parametrize("grouped", [False, True])
def test_specification_tests_of_absorbed_fits(grouped, monkeypatch):
    if grouped:
        monkeypatch.setattr(kernel_tests, "_MOST_SINGLE_ROWS", 0)

    def pvalue(seed, bend=0.0):
        options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}} if seed % 2 else {}
        data = panel(seed=seed, bend=bend)
        return smz.zheng(
            "y ~ np.log(x) + z | firm + year", data, reps=39, rng=seed, **options
        ).pvalue

    assert 0.35 < np.mean([pvalue(seed) for seed in range(24)]) < 0.67
    assert max(pvalue(0, 0.7), pvalue(1, 0.7)) < 0.05


def test_what_absorbed_fits_cannot_have():
    with pytest.raises(ValueError, match="use the bootstrap"):
        smz.zheng("y ~ x | firm", panel(), reps=0)
    with pytest.raises(ValueError, match="use the limits of ZetaTest"):
        smz.bootstrap("y ~ x | firm", data=panel(), zeta2=True)


def test_a_quantile_is_tested_and_a_mean_is_not_mistaken_for_it():
    rng = np.random.default_rng(0)
    x, z, noise = rng.uniform(-1, 1, 1000), *rng.normal(size=(2, 1000))
    model = smf.quantreg(
        "y ~ x + z", pd.DataFrame({"x": x, "z": z, "y": z + (0.3 + 2 * x**2) * noise})
    )
    median, upper = model.fit(0.5), model.fit(0.9)
    for test in (smz.hardle_mammen, smz.zheng):
        assert test(upper, reps=99).pvalue == 0.01
        assert test(median, reps=99).pvalue > 0.05
    for tool in (smz.bootstrap, smz.rav, smz.reweighting, smz.sandwich_decomposition):
        with pytest.raises(ValueError, match="quantile fit are not smooth"):
            tool(upper)
    with pytest.raises(ValueError, match="take two values"):
        smz.local_autocorrelation(upper)
