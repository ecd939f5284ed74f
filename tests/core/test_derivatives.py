import math

import numpy as np
import pytest
from scipy import special

from statsmodels_zeta.core.derivatives import differentiate, jacobian

X = np.linspace(0.1, 3, 41)
DECAY = np.exp(-0.7 * X)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_an_analytic_function_is_exact_in_any_unit(unit):
    found = differentiate(lambda b: b[0] * np.exp(-b[1] * X * unit), [2, 0.7 / unit])
    assert found.exact
    np.testing.assert_allclose(found.matrix, np.c_[DECAY, -2 * X * unit * DECAY], rtol=1e-14)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda b: np.abs(X - b[0]), -np.sign(X - 0.7)),
        (lambda b: b[0] * X + np.abs(b[0]), X + 1),
        (lambda b: np.exp(-b[0] * X).astype(float), -X * DECAY),
        (lambda b: b[0] * np.exp(-np.real(b[0]) * X), DECAY * (1 - 0.7 * X)),
        (lambda b: np.conj(b[0]) * X, X),
        (lambda b: np.array([math.exp(-b[0] * x) for x in X]), -X * DECAY),
        (lambda b: special.expit(b[0] * X), X * DECAY / (1 + DECAY) ** 2),
        (lambda b: np.hypot(b[0], X), 0.7 / np.hypot(0.7, X)),
    ],
)
def test_functions_that_break_the_complex_step_get_differences(function, expected):
    found = differentiate(function, [0.7])
    assert not found.exact
    np.testing.assert_allclose(found.matrix[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("wrap", [lambda value: value, np.real])
def test_a_narrow_peak_far_from_zero(wrap):
    time = 1.7e9 + 10 * X
    found = jacobian(lambda b: 5 + np.exp(-((time - wrap(b[0])) ** 2) / 8), [1.7e9 + 14])
    gap = time - (1.7e9 + 14)
    np.testing.assert_allclose(found[:, 0], gap / 4 * np.exp(-(gap**2) / 8), atol=1e-7)


@pytest.mark.parametrize("value", [0, 1e-13])
def test_a_parameter_near_zero(value):
    found = jacobian(lambda b: 100 + np.sin(b[0].real * X), [value])
    np.testing.assert_allclose(found[:, 0], X, rtol=1e-7)


def test_the_edge_of_the_domain():
    found = jacobian(lambda b: X * math.sqrt(b[0]) ** 2, [0.0])
    np.testing.assert_allclose(found[:, 0], X, rtol=1e-8)


def test_single_precision():
    found = jacobian(lambda b: np.exp(-b[0] * X).astype(np.float32), [0.7])
    np.testing.assert_allclose(found[:, 0], -X * DECAY, atol=1e-4)


def test_overflow_in_complex_arithmetic_only():
    x = np.array([-1000.0, 0.5, 1])
    found = jacobian(lambda b: 1 / (1 + np.exp(-b[0] * x)), [1.0])
    np.testing.assert_allclose(found[:, 0], x * special.expit(x) * special.expit(-x), atol=1e-9)


def test_cancellation_inside_the_function_does_not_discredit_the_complex_step():
    tail = np.exp(-14 - X)
    found = differentiate(lambda b: b[0] + (7 - b[0]) / (1 + tail), [4e7])
    assert found.exact
    np.testing.assert_allclose(found.matrix[:, 0], tail / (1 + tail), rtol=1e-7)


def test_an_unused_parameter_has_a_zero_column():
    assert not jacobian(lambda b: b[0] * X, [1, 2])[:, 1].any()
