"""Estimates and inference, against NIST, statsmodels and SciPy."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, minimize_scalar
from statsmodels.iolib.summary2 import summary_col
from statsmodels.tools.sm_exceptions import (
    CollinearityWarning,
    ConvergenceWarning,
    EstimationWarning,
)

from statsmodels_zeta import NonlinearModel
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.derivatives import jacobian
from statsmodels_zeta.core.errors import UnsupportedFitError
from tests.models.nist import NAMES, as_function, read_nist

DECAY, START = "y ~ a * exp(-b * x)", {"a": 1.0, "b": 1.0}
LINE, LINE_START = "y ~ a + b * x + c * z", {"a": 0, "b": 0, "c": 0}


def decay(x, a, b):
    return a * np.exp(-b * x)


def fit_of(formula, data, start=START, **options):
    return NonlinearModel.from_formula(formula, data, start, **options).fit()


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 120)
    columns = {"x": x, "z": rng.normal(size=120), "w": rng.uniform(0.5, 2, 120)}
    columns |= {"y": decay(x, 3, 0.7) + rng.normal(0, 0.1, 120), "g": np.repeat(np.arange(20), 6)}
    return pd.DataFrame(columns, index=np.arange(120) + 1000)


@pytest.mark.parametrize("name", NAMES)
def test_nist_from_both_starts_and_from_all_ones(reference_data, name):
    problem = read_nist(reference_data, name)
    columns, func = dict(problem.data.drop(columns="y")), as_function(problem)
    for start in problem.starts:
        written = NonlinearModel.from_formula(problem.formula, problem.data, start)
        for fit in (written.fit(), NonlinearModel(written.endog, columns, func, start).fit()):
            assert fit.converged
            assert_allclose(fit.params, problem.params, rtol=1e-7)
            # The residuals of Lanczos1 are 1e-13, so doubles hold three of their digits.
            assert_allclose(fit.bse, problem.bse, rtol=5e-3 if name == "Lanczos1" else 1e-6)
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        fit = written.fit(np.ones(len(problem.params)))
    assert fit.converged
    assert fit.ssr <= written.problem().ssr(problem.params) * (1 + 1e-6) + 1e-20


@pytest.mark.parametrize(
    ("cov_type", "options"),
    [
        *((name, None) for name in ("nonrobust", "HC0", "HC1", "HC2", "HC3")),
        ("HAC", {"maxlags": 3}),
        ("HAC", {"maxlags": 3, "use_correction": True}),
        ("cluster", {"groups": np.repeat(np.arange(20), 6)}),
        ("cluster", {"groups": np.repeat(np.arange(20), 6), "use_correction": False}),
        ("hac-panel", {"groups": np.repeat(np.arange(20), 6), "maxlags": 2}),
    ],
)
def test_a_linear_mean_equals_wls(data, cov_type, options):
    model = NonlinearModel.from_formula(LINE, data, LINE_START, weights="w")
    ours = model.fit(cov_type=cov_type, cov_kwds=options)
    theirs = smf.wls("y ~ x + z", data, weights=data.w).fit(cov_type=cov_type, cov_kwds=options)
    names = "params bse pvalues resid ssr llf aic bic rsquared rsquared_adj df_resid df_model"
    for name in names.split():
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1))
    new = data.head(4)
    assert_allclose(
        *(fit.get_prediction(new, weights=new.w).summary_frame() for fit in (ours, theirs))
    )


def test_agrees_with_curve_fit(data):
    fit = NonlinearModel(data.y, data.x, decay, [1, 1], weights=data.w).fit()
    params, covariance = curve_fit(decay, data.x, data.y, sigma=data.w**-0.5, xtol=1e-14)
    assert_allclose(fit.params, params, rtol=1e-6)
    assert_allclose(fit.cov_params(), covariance, rtol=1e-4)
    assert_allclose(fit.jacobian[:, 1], -data.x * fit.fittedvalues)


@pytest.mark.parametrize(
    "term",
    ["expm1(b * x)", "log(b + x)", "log1p(b * x)", "sqrt(b + x)", "sin(b * x) * cos(b + x)",
     "arctan(b * x) / b", "tanh(b * x)", "expit(b - x)", "x ** b", "(x - b) ** 2", "b ** -x"],
)  # fmt: skip
def test_each_chain_rule_equals_numerical_derivatives(data, term):
    data.loc[1000, "x"] = 0
    problem = NonlinearModel.from_formula(f"y ~ a * {term} - a", data, START).problem()
    point = np.array([1.3, 0.8])
    assert_allclose(problem.gradient(point), jacobian(problem.mean, point), atol=1e-8)


@pytest.mark.parametrize(("across", "up"), [(1e-8, 1e9), (1e9, 1e-9)])
@pytest.mark.parametrize("bounds", [None, {"a": (0, None)}])
def test_units_do_not_matter(data, across, up, bounds):
    scaled = data.assign(x=data.x * across, y=data.y * up)
    fit = fit_of(DECAY, scaled, {"a": up, "b": 1 / across}, bounds=bounds)
    assert_allclose(fit.tvalues, fit_of(DECAY, data).tvalues, rtol=1e-7)


@pytest.mark.parametrize("bounds", [{"b": (None, 0.5)}, {"b": (0.5, 0.5)}, (0, [9, 0.5])])
def test_an_active_bound(data, bounds):
    fit = fit_of(DECAY, data, {"a": 1, "b": 0.1}, bounds=bounds)
    given = smf.ols("y ~ 0 + np.exp(-0.5 * x)", data).fit()
    assert fit.converged
    assert fit.at_bounds == ["b"]
    assert_allclose(fit.params, [given.params.iloc[0], 0.5])
    assert_allclose(fit.bse, [given.bse.iloc[0], np.nan], rtol=0.01)
    assert read_fit(fit).param_names == ("a",)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("hinge", ["abs(x - k)", "maximum(x - k, 0)"])
def test_a_breakpoint_converges_even_on_a_data_point(seed, hinge):
    rng = np.random.default_rng(seed)
    x = np.repeat(np.arange(11.0), 3)
    data = {"x": x, "y": np.abs(x - 5) + rng.normal(0, 0.5, len(x))}
    fit = fit_of(f"y ~ a + b * x + c * {hinge}", data, {"a": 0, "b": 0, "c": 0, "k": 4.6})

    def profile(k):
        return np.linalg.lstsq(np.c_[x**0, x, np.abs(x - k)], data["y"], rcond=None)[1][0]

    k = fit.params["k"]
    best = minimize_scalar(profile, bounds=(k - 1e-3, k + 1e-3), options={"xatol": 1e-12})
    assert fit.converged
    assert fit.ssr <= best.fun * (1 + 1e-7)


def test_redundant_parameters_are_named(data):
    with pytest.warns(CollinearityWarning, match="cannot tell a, c apart"):
        fit = fit_of("y ~ a * exp(c - b * x)", data, START | {"c": 0.5})
    plain = fit_of(DECAY, data)
    assert fit.converged
    assert_allclose(fit.bse, [np.nan, plain.bse["b"], np.nan])
    assert_allclose([fit.aic, fit.params["c"]], [plain.aic, 0.5])
    assert_allclose(*(f.get_prediction([1.0, 9.0]).se_mean for f in (fit, plain)))
    assert "Redundant parameters" in fit.summary().as_text()
    assert read_fit(fit).param_names == ("a", "b")


@pytest.mark.parametrize(
    ("formula", "start", "maxiter", "message"),
    [
        (DECAY, {"a": 100, "b": -3}, 2, "still moving"),
        ("y ~ a * exp(-(x - b)**2)", {"a": 1, "b": 1000}, 100, "does not depend on a, b"),
        ("I(x**2) ~ a * (1 - exp(-exp(b) * z**2 * w)) + 0 * y", START, 1, "did not converge"),
    ],
)
def test_failure_is_loud(data, formula, start, maxiter, message):
    with pytest.warns(ConvergenceWarning, match=message):
        fit = NonlinearModel.from_formula(formula, data, start).fit(search=False, maxiter=maxiter)
    assert not fit.converged
    assert "NOT CONVERGED" in fit.summary().as_text()
    with pytest.raises(UnsupportedFitError, match="did not converge"):
        read_fit(fit)


def test_data_without_noise_converge(data):
    fit = fit_of(DECAY, data.assign(y=decay(data.x, 3, 0.7)))
    assert fit.converged
    assert_allclose(fit.params, [3, 0.7], rtol=1e-12)


@pytest.mark.parametrize("width", [1.0, 0.0005])
def test_many_rows_give_the_same_fit_as_a_search_on_all(width):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 20_000)

    def peak(x, a, m, s):
        return a * np.exp(-(((x - m) / s) ** 2))

    y, start = peak(x, 9, 2, width) + rng.normal(size=len(x)), {"a": 5, "m": 2, "s": 2 * width}
    fit = fit_of("y ~ a * exp(-((x - m) / s)**2)", {"x": x, "y": y}, start)
    assert_allclose(fit.params, NonlinearModel(y, x, peak, start).fit().params, rtol=1e-6)


def test_the_record_refits_and_inherits_clusters(data):
    data.loc[1003, "x"] = np.nan
    model = NonlinearModel.from_formula(DECAY, data, START, weights="w")
    record = read_fit(model.fit(cov_type="cluster", cov_kwds={"groups": "g"}))
    kept = data.dropna()
    assert (record.cov_type, record.linear) == ("cluster", False)
    assert_allclose(record.cov_kwds["groups"], kept.g)
    counts = np.random.default_rng(0).integers(0, 3, len(kept))
    again = pickle.loads(pickle.dumps(record.refit))(record.response + 0.1, counts.astype(float))
    repeated = kept.assign(y=kept.y + 0.1).loc[kept.index.repeat(counts)]
    assert_allclose(again.params, fit_of(DECAY, repeated, weights="w").params)
    assert_allclose(again.fitted, decay(kept.x, *again.params))


def test_summary_col(data):
    table = summary_col([fit_of(DECAY, data), smf.ols("y ~ x", data).fit()], stars=True).tables[0]
    assert table.loc["b"].iloc[0] == f"{fit_of(DECAY, data).params['b']:.4f}***"


def test_results_pickle_with_a_lambda_or_a_module(data):
    by_lambda = NonlinearModel(data.y, data.x, lambda x, a, b: a * np.exp(-b * x), START).fit()
    for fit in (by_lambda, fit_of("y ~ a * np.exp(-b * x)", data)):
        loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
        assert_allclose(loaded.predict([2.0]), decay(2.0, *fit.params))


def test_plots(data):
    fit = fit_of(DECAY, data)
    x, y = fit.plot().axes[0].lines[1].get_data()
    assert_allclose(y, decay(x, *fit.params))
    assert fit_of(LINE, data, LINE_START).plot().axes[0].get_xlabel() == "fitted value"


MANY = np.random.default_rng(3).uniform(0, 4, 20_000)
LARGE = {
    "row by row": decay,
    "spoils the complex step": lambda x, a, b: a * np.exp(-np.abs(b) * x),
    "spoils it on one row": lambda x, a, b: decay(x, a, b) + np.abs(b) * (x == MANY[7]),
    "holds a whole column": lambda x, a, b: decay(MANY, a, b),
    "reaches across rows": lambda x, a, b: decay(x - x.mean(), a, b),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_function_on_many_rows_matches_scipy(name):
    func = LARGE[name]
    y = func(MANY, 3, 0.5) + np.random.default_rng(4).normal(0, 0.3, len(MANY))
    fit = NonlinearModel(y, MANY, func, [1, 1]).fit()
    params, covariance = curve_fit(func, MANY, y, [1, 1], ftol=1e-14, xtol=1e-14)
    assert_allclose(fit.params, params, rtol=1e-7)
    assert_allclose(fit.cov_params(), covariance, rtol=1e-5)
    assert_allclose(fit.jacobian, jacobian(lambda b: func(MANY, *b), fit.params), atol=1e-7)
