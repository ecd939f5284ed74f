"""The series sums and their projection, against dense matrices."""

import numpy as np
import pytest
from numpy.polynomial.chebyshev import Chebyshev
from numpy.testing import assert_allclose

from statsmodels_zeta.smoothing.sieve.axes import factor_axis, numeric_axis
from statsmodels_zeta.smoothing.sieve.projection import Projection
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign
from statsmodels_zeta.smoothing.sieve.terms import Catalogue, Variable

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


@pytest.mark.parametrize("points", [7, 256, 1031, 700_001])
@pytest.mark.parametrize("vectors", [1, 4, 6])
def test_sums_equal_dense_products(points, vectors):
    rng = np.random.default_rng(points)
    coordinates, weights = rng.uniform(-1, 1, (4, points)), rng.random(points)
    design, matrix = SeriesDesign(coordinates, weights), dense(coordinates, TERMS)
    right, mixes = rng.normal(size=(vectors, points)), rng.normal(size=(vectors, len(TERMS)))
    close = {"rtol": 1e-9, "atol": 1e-9}
    assert_allclose(design.gram(TERMS, 2), (matrix[2:] * weights) @ matrix.T, **close)
    assert_allclose(design.evaluate(TERMS, mixes), mixes @ matrix, **close)
    assert_allclose(design.project(TERMS, right, weights), matrix @ (right * weights).T, **close)
    products = matrix * right[0]
    assert_allclose(
        design.scores(TERMS, right[0]), [products.sum(1), (products**2).sum(1)], **close
    )


def test_rows_that_share_a_point_sum_as_if_apart():
    rng = np.random.default_rng(0)
    coordinates, cells = rng.uniform(-1, 1, (4, 20)), rng.integers(20, size=500)
    pooled = SeriesDesign(coordinates, np.bincount(cells).astype(float), cells)
    apart, vectors = SeriesDesign(coordinates.take(cells, axis=1)), rng.normal(size=(2, 500))
    assert_allclose(pooled.gram(TERMS), apart.gram(TERMS))
    assert_allclose(pooled.project(TERMS, vectors), apart.project(TERMS, vectors))
    assert_allclose(pooled.scores(TERMS, vectors[0]), apart.scores(TERMS, vectors[0]))


def test_projection_is_least_squares_and_drops_dependent_terms():
    rng = np.random.default_rng(1)
    coordinates = rng.uniform(-1, 1, (6, 300))
    coordinates[4] = coordinates[0]
    design, target = SeriesDesign(coordinates), ((5, 1),)
    grown = Projection.onto(design, target, TERMS[:3]).extended([((4, 1),), *TERMS])
    assert list(grown.terms) == TERMS
    matrix = dense(coordinates, TERMS).T
    expected = matrix @ np.linalg.lstsq(matrix, coordinates[5], rcond=None)[0]
    assert_allclose(grown.functions(grown.effects[None])[0], expected, atol=1e-9)
    assert_allclose(grown.restricted([0, 1, 2]).effects, grown.effects[:3])


@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal", "standard_cauchy"])
def test_an_axis_rises_and_spreads_its_values(law):
    values = np.sort(getattr(np.random.default_rng(2), law)(size=2000))
    axis = numeric_axis(values)
    position = axis.position(values)
    assert_allclose(position[[0, -1]], [-1, 1], atol=1e-12)
    assert np.all(np.diff(position) >= 0)
    assert position[1500] - position[500] > 0.4
    assert axis.is_plain == (law == "uniform")


def test_a_factor_has_a_full_set_of_contrasts():
    axis = factor_axis(np.arange(60.0))
    coordinates = axis.argument(axis.position(np.arange(60.0)))[None]
    assert np.linalg.cond(dense(coordinates, [((0, k),) for k in range(60)])) < 2


def test_a_family_is_symmetric_in_its_variables_at_every_cut():
    catalogue = Catalogue((Variable(50), Variable(50), Variable(50)))
    family = catalogue.family((0, 1, 2), 200)
    assert len(set(family.terms)) == len(family.terms) > 150
    for end in family.ends:
        orders = {catalogue.orders(term) for term in family.terms[:end]}
        assert {tuple(sorted(((j + 1) % 3, k) for j, k in each)) for each in orders} == orders
