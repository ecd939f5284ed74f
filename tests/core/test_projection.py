"""Orthonormal bases, against Legendre polynomials and NumPy's least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statsmodels_zeta.core.projection import ColumnSpace, orthonormal_basis


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("origin", "step", "degree"), [(1990, 1, 3), (1.7e9, 86400, 2), (0, 1, 9)])
def test_powers_of_years_and_timestamps_span_the_polynomials(origin, step, degree, weighted):
    rng = np.random.default_rng(0)
    steps = rng.integers(31, size=2000)
    weights = rng.integers(4, size=2000).astype(float) if weighted else None
    columns = orthonormal_basis(np.vander(origin + step * 1.0 * steps, degree + 1), weights).columns
    tests = columns if weights is None else columns * weights[:, None]
    assert_allclose(tests.T @ columns, np.eye(degree + 1), atol=1e-11)
    legendre = np.polynomial.legendre.legvander(steps / 15 - 1, degree)
    assert_allclose(columns @ (tests.T @ legendre), legendre, atol=1e-7)


@pytest.mark.parametrize("rows", [4, 500])
def test_redundant_columns_take_the_shortest_solution(rows):
    rng = np.random.default_rng(1)
    a, b, y = rng.normal(size=(3, rows))
    design = np.column_stack(
        [a, np.full(rows, 2.0), b + 9, a - b, np.zeros(rows), a, np.ones(rows)]
    )
    columns, to_params = orthonormal_basis(design)
    assert columns.shape == (rows, 3)
    assert_allclose(design @ to_params, columns, atol=1e-12)
    assert_allclose(to_params @ (y @ columns), np.linalg.pinv(design, 1e-12) @ y, atol=1e-11)


@pytest.mark.parametrize(("gap", "rank"), [(1e-3, 3), (1e-7, 3), (1e-11, 3), (1e-13, 2), (0, 2)])
def test_rank_is_resolved_beyond_the_root_of_the_rounding_error(gap, rank):
    a, b, c = np.random.default_rng(2).normal(size=(3, 5000))
    space = ColumnSpace(np.column_stack([a * 1e9, b * 1e-9, a + b + gap * c]))
    assert space.rank == rank
    assert_allclose(space.basis.T @ space.basis, np.eye(rank), atol=1e-9)
    assert_allclose(space.coordinates(c), c @ space.basis, atol=1e-9)


def test_no_columns():
    assert orthonormal_basis(np.empty((5, 0))).columns.shape == (5, 0)
