"""lmfit, curve_fit and models known only by their predictions."""

import pickle
from dataclasses import replace

import lmfit
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.optimize import curve_fit

from statsmodels_zeta import from_curve_fit, from_predictions
from statsmodels_zeta.adapters.fits.reading import read_fit


def growth(x, level, rate):
    return level * np.exp(rate * x)


def gradient(x, level, rate):
    return np.column_stack([np.exp(rate * x), level * x * np.exp(rate * x)])


def test_lmfit_with_weights_and_omitted_rows(data):
    x, y, root = data.x.where(data.index != 4).to_numpy(), data.y.to_numpy(), data.w.to_numpy()
    model = lmfit.Model(growth, nan_policy="omit")
    result = model.fit(y, x=x, level=5, rate=0.1, weights=root)
    fit, kept = read_fit(result), data.index != 4
    assert_allclose(fit.resid, (y - result.best_fit)[kept])
    assert_allclose(fit.weights @ fit.resid**2, result.chisqr)
    assert_allclose(fit.jacobian, gradient(x[kept], *fit.params), rtol=1e-7)
    assert (fit.sensitivity, len(fit.notes), fit.rows.supplied) == (None, 1, 240)
    other = model.fit(y + x, x=x, level=5, rate=0.1, weights=root)
    refit = fit.refit((y + x)[kept], None)
    assert_allclose(refit.params, list(other.params.valuesdict().values()), rtol=1e-5)
    assert_array_equal(read_fit(result, data, covariates="z").covariates[0].values, data.z[kept])
    assert_array_equal(fit.params, list(result.params.valuesdict().values()))


def test_lmfit_with_constraints_and_bounds(data):
    x, model = data.x.to_numpy(), lmfit.Model(growth)
    params = model.make_params(level=5, rate={"expr": "level / 50"})
    tied = read_fit(model.fit(data.y, params, x=x))
    both = gradient(x, tied.params[0], tied.params[0] / 50)
    assert_allclose(tied.jacobian[:, 0], both @ [1, 1 / 50], rtol=1e-7)
    bounded = read_fit(
        model.fit(data.y, model.make_params(level=5, rate={"value": 0, "max": 0.05}), x=x)
    )
    assert_allclose(bounded.jacobian, gradient(x, *bounded.params), rtol=1e-7)
    assert "not at a least-squares optimum" in bounded.notes[0]
    assert bounded.refit(bounded.response, None).params[1] == pytest.approx(0.05)


def test_curve_fit(data):
    data.loc[6, "x"] = np.nan
    kept = data.dropna()
    popt, pcov = curve_fit(growth, kept.x, kept.y, sigma=kept.w, absolute_sigma=True)
    fit = pickle.loads(pickle.dumps(from_curve_fit(growth, data.x, data.y, popt, data.w)))
    assert read_fit(fit) is fit
    assert fit.rows.labels.equals(kept.index)
    assert_allclose(np.linalg.inv(fit.jacobian.T * fit.weights @ fit.jacobian), pcov, rtol=1e-4)
    half = kept[kept.flag]
    expected = curve_fit(growth, half.x, half.y, sigma=half.w)[0]
    assert_allclose(fit.refit(fit.response, kept.flag.to_numpy(float)).params, expected, rtol=1e-5)
    assert fit.sensitivity is None
    assert "optimum" in from_curve_fit(growth, data.x, data.y, popt).notes[0]


def test_curve_fit_with_several_covariates_or_a_covariance(data):
    def plane(xz, a, b, c):
        return a + b * xz[0] + c * xz[1]

    sigma = toeplitz(0.5 ** np.arange(len(data)))
    popt = curve_fit(plane, (data.x, data.z), data.y, sigma=sigma)[0]
    fit = from_curve_fit(plane, (data.x, data.z), data.y, popt, sigma)
    assert_array_equal(fit.covariates[1].values, data.z)
    assert_allclose(fit.sensitivity().T @ fit.response, popt, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:lmfit", "ignore:Using UFloat")
def test_redundant_parameters_are_named(data):
    def twice(x, a, b, c):
        return a * b * x + c

    slope, level = np.polyfit(data.x, data.y, 1)
    fit = from_curve_fit(twice, data.x, data.y, [2, slope / 2, level])
    assert fit.notes == ("Redundant parameters: a, b.",)
    result = lmfit.Model(twice).fit(data.y, x=data.x, a=1.3, b=0.7, c=1, calc_covar=False)
    assert read_fit(result).notes == fit.notes


def test_predictions_with_a_design_match_the_fit(data):
    exog = sm.add_constant(data[["x", "z"]]).assign(square=data.x**2)
    results = sm.WLS(data.y, exog, data.w).fit()
    ours = from_predictions(
        data.y, results.fittedvalues, exog, jacobian=exog, params=results.params, weights=data.w
    )
    theirs = read_fit(results)
    assert (ours.sensitivity, ours.param_names) == (None, theirs.param_names)
    assert [c.name for c in ours.covariates] == ["x", "z"]
    assert_allclose([ours.aic, *ours.resid], [theirs.aic, *theirs.resid])


def test_predictions_drop_rows_together_and_keep_their_own_copy(data):
    def refit(response, multiplicity):
        level = np.average(response, weights=multiplicity)
        return [level], np.full(len(data), level)

    data.loc[2, "x"] = np.nan
    kept = data.dropna()
    fitted, ones = np.full(len(data), kept.y.mean()), np.ones(len(data))
    fit = from_predictions(data.y, fitted, data[["x", "g"]], jacobian=ones, refit=refit)
    fitted[:] = 0
    assert_allclose(fit.resid, kept.y - kept.y.mean())
    assert_allclose(fit.refit(kept.z.to_numpy(), None).fitted, np.full(239, kept.z.mean()))
    assert from_predictions(data.y, data.z, data.x).sensitivity().shape == (239, 0)


def test_an_object_that_describes_itself_gets_the_same_checks(data):
    class Own:
        def __init__(self, fit):
            self.fit = fit

        def as_mean_fit(self, covariates=None, data=None):
            return self.fit

    fit = read_fit("y ~ x", data.assign(square=data.x**2), covariates=["x", "square"])
    assert [c.name for c in read_fit(Own(fit)).covariates] == ["x"]
    assert len(read_fit(Own(fit), covariates=["x", "square"]).covariates) == 2
    with pytest.raises(ValueError, match="fits exactly"):
        read_fit(Own(replace(fit, fitted=fit.response)))


def test_bad_predictions(data):
    for options, message in [
        ({"fitted": data.z.to_numpy()[:9]}, "fitted needs 240 values"),
        ({"jacobian": np.ones((9, 2))}, "jacobian needs a row for each of 240"),
        ({"params": [1, 2]}, "params has 2 values"),
        ({"weights": -data.w}, "not negative"),
        ({"fitted": data.y}, "fits exactly"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_predictions(**{"endog": data.y, "fitted": data.z, "exog": data.x, **options})


def test_curve_fit_on_a_mesh_a_dict_or_a_series():
    mesh = np.meshgrid(np.linspace(-1, 1, 12), np.linspace(0, 1, 10))
    u, v = (axis.ravel() for axis in mesh)
    y = u + 2 * v + np.random.default_rng(0).normal(size=120)
    for func, xdata, names in [
        (lambda p, a, b: (a * p[0] + b * p[1]).ravel(), mesh, ["p[0]", "p[1]"]),
        (lambda p, a, b: a * p["u"] + b * p["v"], {"u": u, "v": v}, ["u", "v"]),
        (lambda p, a, b: a * p.to_numpy() + b, pd.Series(u, name="u"), ["u"]),
    ]:
        popt = curve_fit(func, xdata, y)[0]
        fit = from_curve_fit(func, xdata, y, popt)
        assert [covariate.name for covariate in fit.covariates] == names
        assert_allclose(fit.covariates[0].values, u)
        assert_allclose(fit.fitted, func(xdata, *popt))
    with pytest.raises(ValueError, match="xdata needs 120 values"):
        from_curve_fit(func, u[:7], y, popt)
