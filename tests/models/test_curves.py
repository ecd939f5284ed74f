"""Self-starting curves, on the ultrasonic data and against searches begun at the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from statsmodels.tools.sm_exceptions import CollinearityWarning, ConvergenceWarning

from statsmodels_zeta import NonlinearModel
from statsmodels_zeta.models.nonlinear.curves import CURVES
from tests.models.nist import read_nist

TRUTHS = [
    ("asymptotic", lambda u, a, b, c: a + b * np.exp(-c * u), [2, -1, 4]),
    ("biexponential", lambda u, a, b, c, d: a * np.exp(-b * u) + c * np.exp(-d * u), [2, 20, 1, 2]),
    (
        "biexponential",
        lambda u, a, b, c, d: a * np.exp(-b * u) + c * np.exp(-d * u),
        [-1, 15, 1, 2],
    ),
    ("gompertz", lambda u, a, b, c: a * np.exp(-b * np.exp(c * u)), [1, 20, -8]),
    ("gompertz", lambda u, a, b, c: a * np.exp(-b * np.exp(c * u)), [1, 0.02, 7]),
    ("gompertz", lambda u, a, b, c: a * np.exp(-b * np.exp(c * u)), [1, -2, -4]),
    ("michaelis_menten", lambda u, a, b: a * u / (b + u), [1, 0.1]),
    ("weibull", lambda u, a, b, c, d: a - b * np.exp(-((u / c) ** d)), [2, 1, 0.4, 3]),
    ("logistic", lambda u, a, b, c: a / (1 + np.exp((b - u) / c)), [1, 0.4, 0.08]),
    ("logistic", lambda u, a, b, c: a / (1 + np.exp((b - u) / c)), [1, 0.7, -0.05]),
    ("logistic4", lambda u, z, a, b, c: z + a / (1 + np.exp((b - u) / c)), [5, 1, 0.4, 0.08]),
]


@pytest.fixture
def ultrasonic(reference_data):
    return read_nist(reference_data, "Chwirut1").data


def test_every_curve_has_a_case():
    assert {name for name, *_ in TRUTHS} == set(CURVES)


@pytest.mark.parametrize(("name", "truth", "params"), TRUTHS)
@pytest.mark.parametrize(
    ("across", "up", "origin", "nobs"),
    [(1, 1, 0, 30), (1e-8, -1e9, 0, 400), (1e7, 1e-9, 0, 60), (60, -1, 1.7e9, 60)],
)
def test_curves_start_themselves_in_any_direction_and_unit(
    name, truth, params, across, up, origin, nobs
):
    rng = np.random.default_rng(nobs)
    u = np.append(0, rng.uniform(size=nobs))
    y = truth(u, *params) + rng.normal(0, 0.01, len(u))
    best = least_squares(lambda p: truth(u, *p) - y, params, ftol=1e-14)
    x = u * across + origin * (name not in ("weibull", "michaelis_menten"))
    fit = NonlinearModel(y * up, x, name).fit()
    assert fit.converged
    assert_allclose(fit.ssr / up**2, 2 * best.cost, rtol=1e-5)
    assert_allclose(fit.predict(x[:3]), fit.fittedvalues[:3])


@pytest.mark.parametrize(
    ("right", "start", "mse", "aic"),
    [
        ("exp(-b1*x)/(b2+b3*x)", {"b1": 0.1, "b2": 0.01, "b3": 0.02}, 11.1, 1131.2),
        ("biexponential(x)", None, 10.6, 1123.1),
        ("asymptotic(x)", None, 11.2, 1132.1),
        ("gompertz(x)", None, 10.6, 1120.8),
        ("michaelis_menten(x)", None, 158, 1697.7),
        ("weibull(x)", None, 10.7, 1123.7),
    ],
)
def test_table_7_of_el_ghouch_genton_and_bouezmarni(ultrasonic, right, start, mse, aic):
    fit = NonlinearModel.from_formula(f"y ~ {right}", ultrasonic, start).fit()
    assert fit.ssr / fit.nobs == pytest.approx(mse, rel=0.005)
    assert fit.aic + 2 == pytest.approx(aic, abs=0.1)  # the table counts the error variance


def test_the_papers_asymptotic_model_has_a_parameter_too_many(ultrasonic):
    start = {"b1": 5, "b2": 100, "b3": 1, "b4": 0}
    model = NonlinearModel.from_formula("y ~ b1 + (b2 - b3) * exp(-exp(b4) * x)", ultrasonic, start)
    with pytest.warns(CollinearityWarning, match="b2, b3"):
        assert model.fit().aic + 2 == pytest.approx(1132.1, abs=0.1)


@pytest.mark.parametrize("name", ["logistic", "logistic4"])
def test_a_curve_whose_parameters_run_to_infinity_has_not_converged(ultrasonic, name):
    with pytest.warns(ConvergenceWarning):
        assert not NonlinearModel(ultrasonic.y, ultrasonic.x, name).fit().converged


def test_a_curve_with_named_parameters_other_terms_and_dates():
    rng = np.random.default_rng(0)
    days, z = np.arange(100), rng.normal(size=100)
    y = 9 - 5 * np.exp(-days / 20) + 0.3 * z + rng.normal(0, 0.01, 100)
    data = pd.DataFrame({"y": y, "z": z, "t": pd.date_range("2020-01-01", periods=100)})
    fit = NonlinearModel.from_formula("y ~ asymptotic(t, top, y0, k) + c * z", data, {"c": 0}).fit()
    assert_allclose(fit.params[["top", "y0", "k", "c"]], [9, 4, -np.log(20), 0.3], rtol=0.01)
    assert "x is t in days since 1970 - 18262" in fit.summary().extra_txt
    assert_allclose(fit.predict(data.tail(2)), fit.fittedvalues[-2:])


def test_unsuitable_covariates_are_explained():
    with pytest.raises(ValueError, match="at least 3 distinct"):
        NonlinearModel(np.arange(8), [1, 2] * 4, "gompertz").fit()
    with pytest.raises(ValueError, match="at least 0"):
        NonlinearModel(np.arange(8), np.arange(8) - 1, "weibull").fit()
