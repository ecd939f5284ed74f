"""Absorbed effects by every route, against dummies."""

import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import statsmodels_zeta as smz
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.errors import UnsupportedFitError
from tests.adapters.panels import (
    EFFECTS,
    absorbing,
    fixest,
    library,
    linear,
    panel,
    quietly,
    with_dummies,
)

TERMS = "y ~ np.log(x) + z"


def names(variables):
    return [variable.name for variable in variables]


def panel_ols(data, effects, weights):
    terms = f"{TERMS} + 1 + EntityEffects" + " + TimeEffects" * ("year" in effects)
    return linear("PanelOLS", terms, data, weights=weights)


ROUTES = {
    "formula": lambda d, effects, weights: f"{TERMS} | {effects}",
    "feols": lambda d, effects, weights: fixest(
        "feols", f"{TERMS} | {effects}", d, weights=weights, fixef_rm="none"
    ),
    "PanelOLS": panel_ols,
    "AbsorbingLS": absorbing,
}


@pytest.mark.parametrize(
    ("route", "effects"),
    [(r, e) for r in ROUTES for e in EFFECTS if r != "PanelOLS" or "trade" not in e],
)
def test_each_route_equals_dummies(route, effects):
    data, weights = panel(), None if route == "formula" else "w"
    fit = read_fit(ROUTES[route](data, effects, weights), data)
    kept = data.dropna()
    dummies = smf.wls(with_dummies(TERMS, effects), kept, weights=kept.w if weights else 1).fit()
    assert_allclose(fit.resid, dummies.resid, atol=2e-5)
    assert_allclose(fit.params, dummies.params[["np.log(x)", "z"]], atol=1e-6)
    assert_allclose(fit.jacobian, np.column_stack([np.log(kept.x), kept.z]))
    assert_allclose([fit.aic, fit.bic], [dummies.aic, dummies.bic])
    assert (names(fit.covariates), names(fit.absorbed)) == (["x", "z"], effects.split(" + "))
    assert_array_equal(fit.absorbed[0].decode(fit.absorbed[0].values), kept.firm)
    assert_array_equal(fit.rows.align("k", "k"), kept.k)
    assert (fit.sensitivity, fit.rows.supplied) == (None, len(data))
    assert "2 row(s) are alone" in " ".join(fit.notes)
    times = np.random.default_rng(0).poisson(1, fit.nobs) + 0.01
    counted = times * (kept.w if weights else 1)
    again = smf.wls(with_dummies(TERMS, effects), kept, weights=counted).fit()
    assert_allclose(fit.refit(fit.response, times).fitted, again.fittedvalues, atol=1e-8)


@pytest.mark.parametrize("effects", EFFECTS[:2])
def test_fepois_equals_dummies(effects):
    data = panel().assign(size=lambda d: np.log(d.w))
    terms = "events ~ np.log(x) + z"
    model = fixest("fepois", f"{terms} | {effects}", data, offset="size", weights="k")
    fit = read_fit(model, data, resid="auto")
    kept = data.loc[fit.rows.labels]
    assert not kept.firm.isin([0, 1, 5]).any()  # singletons, and a firm with no events

    def glm(weights):
        options = {"family": sm.families.Poisson(), "offset": kept["size"], "var_weights": weights}
        return smf.glm(with_dummies(terms, effects), kept, **options).fit(tol=1e-12)

    dummies = read_fit(glm(kept.k), resid="auto")
    assert_allclose(fit.fitted, dummies.fitted, rtol=1e-4)
    assert_allclose(fit.weights, dummies.weights, rtol=1e-4)
    assert_allclose(fit.sensitivity(), dummies.sensitivity()[:, -2:], atol=1e-6)
    assert_allclose(fit.jacobian, dummies.jacobian[:, -2:], rtol=1e-4)
    assert_array_equal(fit.link_slope, fit.fitted)
    assert (fit.aic, names(fit.covariates)) == (pytest.approx(dummies.aic), ["x", "z", "size"])
    times = np.random.default_rng(0).exponential(size=fit.nobs)
    assert_allclose(fit.refit(fit.response, times).params, glm(kept.k * times).params[-2:], 1e-6)


def test_effects_after_the_bar():
    data = panel().assign(size=lambda d: d.firm % 7 * 1.5, name=lambda d: "f" + d.firm.astype(str))
    data.iloc[40, data.columns.get_loc("name")] = None
    before = data.copy()
    fit = read_fit("y ~ x + size + I((w > 1.5) | (w < 1)) | C(name) + year^trade", data)
    kept = data.dropna(subset="name")
    expected = smf.ols("y ~ x + I((w > 1.5) | (w < 1)) + name + C(10 * year + trade)", kept).fit()
    assert_allclose(fit.resid, expected.resid, atol=1e-9)
    assert names(fit.absorbed) == ["name", "year^trade"]
    assert ("size" in fit.param_names, "size" in names(fit.covariates)) == (False, True)
    assert "not estimated: size" in " ".join(fit.notes)
    assert data.equals(before)
    plain = read_fit("y ~ x | firm + year", data)
    moved = read_fit("y ~ x | firm + year", data.assign(x=data.x * 1e-8, y=data.y + 1e9))
    assert_allclose(moved.resid, plain.resid, atol=1e-5)
    assert read_fit("y ~ 1 | firm", data, covariates="x").jacobian.shape == (len(data), 0)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("y ~ x | frim", "Did you mean 'firm'"),
        ("y ~ x | firm[z]", "Put slopes before the bar"),
        ("y ~ x | ", "must be a column"),
        ("y ~ x | firm | year", "one bar"),
        ("y ~ 1 | firm | x ~ z", "first stage or the reduced form"),
        ("y ~ 1 + [x ~ z]", "first stage or the reduced form"),
        ("I(2 * x + firm) ~ x | firm", "fits exactly"),
    ],
)
def test_formulas_that_are_refused(formula, reason):
    with pytest.raises(ValueError, match=reason):
        read_fit(formula, panel())


def test_a_bar_is_never_silently_a_logical_or():
    data = panel()
    with pytest.raises(ValueError, match="cannot absorb"):
        smz.LocalPolynomial.from_formula("y ~ k | firm", data)
    with pytest.raises(ValueError, match="cannot absorb"):
        smz.LatticeAR.from_formula("y ~ x | trade", data, ["firm", "year"])
    model = sm.OLS(data.y, data.k | data.firm)
    model.formula = "y ~ k | firm"  # as patsy reads it
    assert "logical or" in read_fit(model.fit()).notes[0]


def test_pyfixest_terms_rows_and_weights():
    data = panel()
    formula = "y ~ i(k, z, ref=1) + i(trade, ref=0) + I(x**2) | firm + year^trade"
    model = fixest(
        "feols", formula, data, weights="k", weights_type="fweights", vcov={"CRV1": "firm + year"}
    )
    fit = read_fit(model)
    kept = data.iloc[fit.rows.positions]
    assert_allclose(fit.resid, model.resid())
    assert_array_equal(fit.response, kept.y)
    assert [(c.name, c.level_count) for c in fit.covariates] == [
        ("k", 3),
        ("z", 0),
        ("trade", 4),
        ("x", 0),
    ]
    assert_array_equal(fit.frequencies, kept.k)
    assert_array_equal(fit.cov_kwds["groups"], kept[["firm", "year"]])
    for values in ("w", data.w, data.w.to_numpy()):
        assert_array_equal(fit.rows.align("w", values), kept.w)
    with pytest.raises(ValueError, match="does not line up"):
        read_fit(model, data.sort_values("x"))


def test_pyfixest_fits_that_need_their_frame():
    data = panel()
    for model, reason in [
        (fixest("feols", "y ~ x | firm", data, store_data=False), "store_data=False"),
        (fixest("feols", "y ~ x.shift(1) + z | firm", data), "which a lag needs"),
    ]:
        with pytest.raises(ValueError, match=reason):
            read_fit(model)
        assert_allclose(read_fit(model, data).resid, model.resid())
    part = fixest("feols", "y ~ x | firm", data, split="trade").to_list()[1]
    assert (data.trade[read_fit(part, data).rows.labels] == 1).all()


def test_linearmodels_terms_rows_and_singletons():
    data = panel().sample(frac=1, random_state=0)
    terms = "y ~ np.log(x) + C(k):z + EntityEffects"
    model = linear("PanelOLS", terms, data, singletons=False)
    kept = data.dropna().query("firm > 1")
    for frame in (data, data.set_index(["firm", "year"]).sort_index()):
        fit = read_fit(model, frame)
        assert names(fit.covariates) == ["x", "k", "z"]
        assert_array_equal(fit.covariates[0].values, kept.x)
    assert "pass the frame as data=" in " ".join(read_fit(model).notes)
    with pytest.raises(ValueError, match="does not line up"):
        read_fit(model, data.assign(x=data.x + 1))
    other = linear("PanelOLS", TERMS, data, other_effects=data.set_index(["firm", "year"]).trade)
    assert_allclose(read_fit(other).resid, read_fit(f"{TERMS} | trade", data).resid, atol=1e-9)


def test_random_effects_use_marginal_residuals_and_clusters():
    data = panel()
    model = linear("RandomEffects", f"{TERMS} + 1", data)
    fit = read_fit(model)
    assert_allclose(fit.fitted, model.fitted_values.iloc[:, 0])
    assert (fit.cov_type, fit.absorbed) == ("cluster", ())
    assert_array_equal(fit.cov_kwds["groups"], data.dropna().firm)


def test_fits_of_other_libraries_that_are_refused():
    data, iv = panel().dropna(), library("linearmodels.iv")
    first_stage = "first stage or the reduced form"
    for model, reason in [
        (fixest("feols", "y ~ 1 | firm | x ~ z", data), first_stage),
        (iv.IV2SLS.from_formula("y ~ 1 + [x ~ z]", data).fit(), first_stage),
        (iv.IVGMM.from_formula("y ~ 1 + [x ~ z]", data).fit(), first_stage),
        (fixest("feols", "y + events ~ x", data), "several fits"),
        (fixest("feglm", "y ~ x", data, family="gaussian"), "use feols or fepois"),
        (linear("BetweenOLS", "y ~ x", data), "use PanelOLS"),
        (quietly(iv.AbsorbingLS(data.y, data.x, absorb=data[["firm"]]).fit), "astype"),
    ]:
        with pytest.raises(UnsupportedFitError, match=reason):
            read_fit(model)
    with pytest.raises(ValueError, match="lean=True"):
        read_fit(fixest("feols", "y ~ x | firm", data, lean=True))


def test_neither_library_is_imported_for_a_formula():
    code = (
        "import sys; from statsmodels_zeta.adapters.fits.reading import read_fit;"
        "read_fit('y ~ x | g', {'y': [1, 3, 2, 9, 4], 'x': [1, 2, 4, 3, 7], 'g': list('aaabb')});"
        "assert not {'pyfixest', 'linearmodels'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
