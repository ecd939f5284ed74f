"""The lowest minimum from any start, and an honest verdict on it."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from statsmodels.tools.sm_exceptions import (
    CollinearityWarning,
    ConvergenceWarning,
    EstimationWarning,
)

from statsmodels_zeta import NonlinearModel
from statsmodels_zeta.models.nonlinear.expression import FUNCTIONS
from statsmodels_zeta.models.nonlinear.projection import Projection

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.EstimationWarning")

# A mean, its true parameters, the range of x and the errors' standard deviation.
CASES = [
    ("a * sin(w * x + p) + c", {"a": 2, "w": 3.3, "p": 1, "c": 5}, (0, 20), 0.5),
    ("c + a * exp(-((x - m) / s)**2)", {"c": 1, "a": 5, "m": 5320, "s": 12}, (5200, 5500), 0.3),
    ("t * x**h / (k**h + x**h)", {"t": 100, "h": 2, "k": 3e-7}, (0, 2e-6), 3),
    ("a * exp(-e / (8.314 * x))", {"a": 1e9, "e": 6e4}, (280, 380), 0.05),
    ("k / (1 + exp(-r * (x - m)))", {"k": 300, "r": 0.1, "m": 1990}, (1950, 2020), 5),
    ("a + b * maximum(x - k, 0)", {"a": 1, "b": 0.02, "k": 140}, (0, 200), 0.1),
    ("a * log(x - b) + c", {"a": 2, "b": 95, "c": 1}, (100, 200), 0.05),
]


def simulate(right, truth, span, sd, nobs=80):
    """Return the mean as a function, data, and SciPy's fit from the truth."""

    def func(x, *params):
        return eval(right, FUNCTIONS | dict(zip(truth, params, strict=True), x=x))

    rng = np.random.default_rng(nobs)
    x = rng.uniform(*span, nobs)
    y = func(x, *truth.values()) + rng.normal(0, sd, nobs)
    best = least_squares(lambda p: func(x, *p) - y, [*truth.values()], x_scale="jac")
    return func, {"x": x, "y": y}, 2 * best.cost


def fit_of(formula, x, y, start, **options):
    return NonlinearModel.from_formula(formula, {"x": x, "y": y}, start).fit(**options)


@pytest.mark.parametrize("nobs", [60, 900])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_names_alone_or_all_ones_reach_the_optimum(case, nobs):
    (func, data, least), names = simulate(*case, nobs), list(case[1])
    for model in (
        NonlinearModel.from_formula(f"y ~ {case[0]}", data, names),
        NonlinearModel(data["y"], data["x"], func, dict.fromkeys(names, 1)),
    ):
        fit = model.fit()
        assert fit.converged
        assert fit.ssr <= least * (1 + 1e-6)


def test_a_function_of_scalars_that_raises_needs_no_start():
    def func(x, a, k):
        return [a * math.exp(-math.sqrt(k) * value) for value in x]

    x = np.linspace(0, 900, 12)
    assert_allclose(NonlinearModel(func(x, 40, 1e-5), x, func).fit().params, [40, 1e-5])


@pytest.mark.parametrize(
    ("right", "linear"),
    [
        ("a + b * exp(c * x)", "ab"),
        ("a * (x + b) / (x + c)", "a"),
        ("a - b * x - arctan(c / x)", "ab"),
        ("abs(a) * x + b + 1e-9 * sin(c * x)", "b"),
    ],
)
def test_projection_finds_the_linear_parameters_and_solves_for_them(right, linear):
    rng = np.random.default_rng(0)
    data = {"x": rng.uniform(1, 2, 20), "y": rng.normal(size=20)}
    problem = NonlinearModel.from_formula(f"y ~ {right}", data, list("abc")).problem()
    projection = Projection(problem, rng.normal(size=(24, 3)))
    assert "".join("abc"[index] for index in projection.linear) == linear
    found = projection.project(np.full((1, 3), 0.7))
    assert_allclose(found.ssr, problem.ssr(found.params[0]))
    slopes = problem.residuals(found.params[0]) @ problem.jacobian(found.params[0])
    assert_allclose(slopes[projection.linear], 0, atol=1e-8)


def test_a_start_that_leads_elsewhere_is_reported_and_can_be_kept():
    x = np.linspace(0, 10, 101)
    y = 2 * np.exp(-((x - 2) ** 2)) + 3 * np.exp(-((x - 8) ** 2))
    arguments = "y ~ a * exp(-(x - m)**2)", x, y, {"a": 2, "m": 2}
    with pytest.warns(EstimationWarning, match=r"different, local minimum \(a = 2, m = 2\)"):
        fit = fit_of(*arguments)
    local = fit_of(*arguments, search=False)
    assert_allclose([fit.params, local.params], [[3, 8], [2, 2]], atol=1e-3)
    assert_allclose(fit.other_minimum, local.params)
    assert "local minimum" in fit.summary().extra_txt
    assert local.other_minimum is None
    assert fit.params.equals(fit_of(*arguments).params)


def test_a_pattern_in_the_residuals_prompts_a_search():
    x = np.linspace(0, 10, 101)
    y = 9 * x + 6 * np.exp(-((x - 2) ** 2)) + 20 * np.exp(-((x - 7) ** 2))
    fit = fit_of("y ~ b * x + a * exp(-(x - m)**2)", x, y, {"b": 9, "a": 6, "m": 2})
    assert fit.params["m"] == pytest.approx(7, abs=0.1)


def test_a_good_start_costs_few_evaluations_unless_a_search_is_asked_for():
    func, data, _ = simulate(*CASES[4])
    calls = []

    def counted(x, *params):
        calls.append(max(map(np.size, params)))
        return func(x, *params)

    model = NonlinearModel(data["y"], data["x"], counted, [50, 0.12, 1985])
    quick, cost = model.fit(), sum(calls)
    assert cost < 150
    assert model.fit(search=True).params.equals(quick.params)
    assert sum(calls) > 10 * cost


def test_an_aliased_frequency_is_not_chosen():
    x = np.arange(60.0)
    y = np.sin(2 * np.pi * x / 12) + np.random.default_rng(0).normal(0, 0.1, 60)
    fit = fit_of("y ~ a * sin(2 * pi * x / p)", x, y, ["a", "p"])
    assert fit.params["p"] == pytest.approx(12, abs=0.1)


def test_the_search_keeps_within_bounds():
    x = np.linspace(0, 10, 101)
    y = 2 * np.exp(-((x - 2) ** 2)) + 3 * np.exp(-((x - 8) ** 2)) - 5 * np.exp(-((x - 5) ** 2))
    for bounds, place in (({}, 5), ({"a": (0, None)}, 8), ({"a": (0, 9), "m": (None, 6)}, 2)):
        model = NonlinearModel.from_formula(
            "y ~ a * exp(-(x - m)**2)", {"x": x, "y": y}, {"a": None, "m": None}, bounds=bounds
        )
        assert model.fit().params["m"] == pytest.approx(place, abs=0.2)


DECAY_X = np.arange(62.5, 300, 25)
DECAY_Y = [211.94, 139.30, 80.09, 48.29, 26.94, 12.12, 3.99, 1.02, 0.09, 0.02]


@pytest.mark.parametrize("rate", [1, 2, 9])
def test_a_decay_started_as_growth(rate):
    fit = fit_of("y ~ a * exp(b * x)", DECAY_X, DECAY_Y, {"a": 1, "b": rate})
    assert fit.ssr == pytest.approx(216.712, rel=1e-5)
    assert "search" in fit.summary().extra_txt


@pytest.mark.parametrize(
    ("formula", "x", "y", "start", "search"),
    [
        ("y ~ a * exp(b * x)", DECAY_X, DECAY_Y, {"a": 1, "b": 1}, False),
        ("y ~ a * x^b", DECAY_X + 9e3, np.exp(DECAY_X / 40), {"a": 1, "b": 1}, "auto"),
        ("y ~ expit((x - m) / s)", range(6), [0, 0, 0, 1, 1, 1], {"m": 2.4, "s": 0.5}, "auto"),
        ("y ~ 1 - exp(-b * x)", range(1, 6), [1, 1, 1, 1, 1], {"b": 3}, "auto"),
        ("y ~ logistic(x)", range(9), [2] * 9, None, "auto"),
        ("y ~ a * x / (b + x)", range(1, 7), np.arange(1.0, 7), ["a", "b"], "auto"),
    ],
    ids=["one row left", "underflow", "step", "plateau", "constant", "line"],
)
def test_what_is_not_a_minimum_is_neither_converged_nor_redundant(formula, x, y, start, search):
    with pytest.warns(ConvergenceWarning):
        fit = fit_of(formula, np.array(x), np.array(y), start, search=search)
    assert not fit.converged
    assert not fit.redundant


def test_real_redundancy_survives_a_search():
    with pytest.warns(CollinearityWarning, match="cannot tell a, c apart"):
        fit = fit_of("y ~ a * exp(c + b * x)", DECAY_X, DECAY_Y, ["a", "b", "c"])
    assert fit.ssr == pytest.approx(216.712, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_minimum_is_recognised_through_cancellation(seed):
    """The second formula is the same mean, computed without loss of digits."""
    x = np.linspace(1, 57, 12)
    y = 7 + np.log10(-np.expm1(4e4 * np.log1p(-(10 ** (-0.19 * x)))))
    y += np.random.default_rng(seed).normal(0, 0.1, 12)
    start = {"n": 7, "k": -0.18, "m": 3e4}
    noisy = fit_of("y ~ n + log10(1 - (1 - 10^(k*x))^m)", x, y, start)
    clean = fit_of("y ~ n + log10(-expm1(m * log1p(-10^(k*x))))", x, y, start)
    assert noisy.converged
    assert_allclose(noisy.ssr, clean.ssr, rtol=1e-3)


def test_options_of_the_search_are_checked():
    with pytest.raises(ValueError, match="search=False needs a starting value for b"):
        fit_of("y ~ a * exp(b * x)", DECAY_X, DECAY_Y, {"a": 1, "b": None}, search=False)
    with pytest.raises(ValueError, match="search must be"):
        fit_of("y ~ a * exp(b * x)", DECAY_X, DECAY_Y, ["a", "b"], search="wide")
    x = np.random.default_rng(0).normal(size=(100, 42))
    model = NonlinearModel(x[:, 0], x[:, 1:], lambda x, *b: np.tanh(x @ b / 99), np.zeros(41))
    with pytest.raises(ValueError, match="limited to 40 parameters, received 41"):
        model.fit(search=True)
    x = np.linspace(0, 4, 20_000)
    model = NonlinearModel(np.exp(-x), x, lambda _, k: np.exp(-k * x), [30])
    assert "lower minimum may exist" in model.fit().summary().extra_txt
