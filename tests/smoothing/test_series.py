"""The series sums and their ridge fit, against dense matrices."""

import numpy as np
import pytest
from numpy.polynomial.chebyshev import Chebyshev
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from statsmodels_zeta.smoothing.sieve.axes import factor_axis, numeric_axis
from statsmodels_zeta.smoothing.sieve.model_span import ModelSpan
from statsmodels_zeta.smoothing.sieve.periodic import find_waves, waves_at
from statsmodels_zeta.smoothing.sieve.ridge import Sieve
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign
from statsmodels_zeta.smoothing.sieve.terms import Variable, list_terms, rank_of

TERMS = [
    (),
    ((0, 1),),
    ((1, 7),),
    ((0, 2), (2, 3)),
    ((0, 1), (1, 2), (2, 2)),
    ((0, 3), (1, 1), (2, 1), (3, 2)),
]


def dense(coordinates, terms):
    ones = np.ones(coordinates.shape[1])
    factors = ([Chebyshev.basis(order)(coordinates[c]) for c, order in term] for term in terms)
    return np.array([np.prod([ones, *each], axis=0) for each in factors])


@pytest.mark.parametrize("points", [7, 256, 1031, 200_001])
@pytest.mark.parametrize("vectors", [1, 6, 20])
def test_sums_equal_dense_products(points, vectors):
    rng = np.random.default_rng(points)
    coordinates, root = rng.uniform(-1, 1, (4, points)), rng.random(points)
    design, matrix = SeriesDesign(coordinates, root), dense(coordinates, TERMS) * root
    right, mixes = rng.normal(size=(vectors, points)), rng.normal(size=(vectors, len(TERMS)))
    close = {"rtol": 1e-9, "atol": 1e-9}
    assert_allclose(design.gram(TERMS, 2), matrix[2:] @ matrix.T, **close)
    # In three coordinates, many points take their inner products from moments.
    assert_allclose(design.gram(TERMS[:5], 1), matrix[1:5] @ matrix[:5].T, **close)
    assert_allclose(design.evaluate(TERMS, mixes), mixes @ matrix, **close)
    assert_allclose(design.project(TERMS, right), matrix @ right.T, **close)
    expected = [matrix @ right[0], matrix**2 @ right[-1] ** 2]
    assert_allclose(design.scores(TERMS, right[0], right[-1]), expected, **close)


@pytest.mark.parametrize("sets", [0, 1, 2])
def test_the_ridge_fit_equals_the_dense_smoother(sets):
    rng = np.random.default_rng(1)
    coordinates, codes = rng.uniform(-1, 1, (4, 300)), rng.integers(20, size=(sets, 300))
    model = np.column_stack([np.ones(300), *(np.eye(20)[each] for each in codes)])
    outside = np.eye(300) - model @ np.linalg.pinv(model)
    resid, penalties = outside @ rng.normal(size=300), rng.random(len(TERMS))
    sieve = Sieve(SeriesDesign(coordinates), ModelSpan.of_factors(list(codes), 300), resid)
    fit = sieve.with_terms(TERMS[2:4]).fit(TERMS, penalties)
    assert list(fit.terms) == TERMS[1:]
    z = outside @ dense(coordinates, TERMS[1:]).T
    z /= np.linalg.norm(z, axis=0)
    once = z @ np.linalg.solve(z.T @ z + np.diag(penalties[1:]), z.T)
    twice, probes = 2 * once - once @ once, fit.functions(fit.probes)
    assert_allclose(fit.fitted, once @ resid, atol=1e-9)
    assert_allclose(fit.functions(fit.twiced[None])[0], twice @ resid, atol=1e-9)
    assert_allclose(probes.T @ probes, twice, atol=1e-9)


@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal", "standard_cauchy"])
def test_an_axis_rises_spreads_its_values_and_has_no_direction(law):
    values = np.sort(getattr(np.random.default_rng(2), law)(size=2001))
    argument = numeric_axis(np.sort(values)).argument(values)
    assert_allclose(argument[[0, -1]], [-1, 1], atol=1e-12)
    assert np.all(np.diff(argument) >= 0)
    assert argument[1500] - argument[500] > 0.4
    assert_allclose(numeric_axis(np.sort(-values)).argument(-values), -argument, atol=1e-9)


def test_a_factor_has_orthogonal_contrasts():
    coordinates = factor_axis(np.arange(12.0)).argument(np.arange(12.0))[None]
    contrasts = dense(coordinates, [((0, k),) for k in range(1, 12)])
    assert_allclose(contrasts @ contrasts.T, 6 * np.eye(11), atol=1e-12)


def test_ranks_favour_no_variable():
    catalogue = list_terms((Variable(50),) * 3, 3, 200)
    ranks = dict(zip(catalogue.terms, rank_of(catalogue.roughness(1.0)), strict=True))
    assert len(ranks) == len(catalogue.terms) > 400
    for term, rank in ranks.items():
        assert ranks[tuple(sorted(((j + 1) % 3, k) for j, k in term))] == rank


@pytest.mark.parametrize("rho", [0.0, 0.9])
def test_noise_of_any_colour_has_no_waves_and_a_planted_one_is_found(rho):
    position, rng = np.linspace(-1, 1, 1500), np.random.default_rng(3)
    axis, noises = numeric_axis(position), lfilter([1], [1, -rho], rng.normal(size=(100, 1500)))
    assert sum(find_waves(axis, position, noise, 0.01).any() for noise in noises) <= 3
    wave = np.cos(np.pi * 211.3 * position) * noises.std()
    assert find_waves(axis, position, wave + noises[0], 0.01)[0] == pytest.approx(211.3, abs=0.1)


@pytest.mark.parametrize("is_general", [False, True])
@pytest.mark.parametrize("known", [0, 20, 38, 51, 60, 81])
def test_a_surface_beside_a_few_other_terms_equals_dense_products(known, is_general):
    rng = np.random.default_rng(known)
    coordinates, root = rng.uniform(-1, 1, (6, 6001)), rng.random(6001)
    terms = [tuple((c, o) for c, o in enumerate(divmod(k, 9)) if o) for k in range(1, 80)]
    terms[35:35] = [((2, 1),), ((3, 1),), ((0, 1), (4, 1))]
    terms[50:50] = [((5, 2),), ((1, 2), (5, 3))] * is_general
    design, matrix = SeriesDesign(coordinates, root), dense(coordinates, terms) * root
    vectors, mixes = rng.normal(size=(3, 6001)), rng.normal(size=(3, len(terms)))
    assert_allclose(design.gram(terms, known), matrix[known:] @ matrix.T, atol=1e-9)
    assert_allclose(design.project(terms, vectors), matrix @ vectors.T, atol=1e-9)
    assert_allclose(design.evaluate(terms, mixes), mixes @ matrix, atol=1e-9)


@pytest.mark.parametrize("vectors", [1, 5])
@pytest.mark.parametrize("joint", [0, 3, 11])
def test_long_curves_and_waves_equal_dense_products(joint, vectors):
    rng = np.random.default_rng(joint)
    coordinates, root = np.cos(rng.uniform(0, np.pi, (4, 5003))), rng.random(5003)
    terms = [((0, k),) for k in range(1, 131)] + [((1, k),) for k in range(2, 99, 2)]
    terms += [((0, j + 1), (1, 2 * k + 2)) for j in range(joint) for k in range(joint)]
    terms[20:20] = [((2, 1),), ((3, 1),), ((0, 1), (2, 1)), ((0, 1), (3, 1))]
    design, matrix = SeriesDesign(coordinates, root), dense(coordinates, terms) * root
    right, mixes = rng.normal(size=(vectors, 5003)), rng.normal(size=(vectors, len(terms)))
    # Later calls find some of their moments taken already.
    for known, count in [(0, 20), (20, 24), (24, 90), (90, len(terms))]:
        expected = matrix[known:count] @ matrix[:count].T
        assert_allclose(design.gram(terms[:count], known), expected, atol=1e-8)
    assert_allclose(design.project(terms, right), matrix @ right.T, atol=1e-8)
    assert_allclose(design.evaluate(terms, mixes), mixes @ matrix, atol=1e-8)
    expected = [matrix @ right[0], matrix**2 @ right[-1] ** 2]
    assert_allclose(design.scores(terms, right[0], right[-1]), expected, atol=1e-8)


def test_waves_are_cosines_and_sines():
    position, frequencies = np.linspace(-1, 1, 1001), np.array([0.3, 1.0, 250.0, 4001.7])
    expected = [f(np.pi * cycles * position) for cycles in frequencies for f in (np.cos, np.sin)]
    assert_allclose([*waves_at(position, frequencies)], expected, atol=1e-11)
