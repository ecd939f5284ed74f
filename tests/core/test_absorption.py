"""The projection off fixed effects, against dummies."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statsmodels_zeta.core import absorption, schur
from statsmodels_zeta.core.absorption import Absorption, Within
from statsmodels_zeta.core.records import Covariate

ROWS = 600
_rng, _row = np.random.default_rng(0), np.arange(ROWS)
_firm, _year, _other = (_rng.integers(count, size=ROWS) for count in (90, 7, 6))
_cohort = _firm % 5
DESIGNS = {
    "one": [_firm],
    "two": [_year, _firm],
    "three": [_year, _firm, _other],
    "nested": [_firm // 10, _firm],
    "disconnected": [_firm, _year + 7 * (_firm % 3)],
    "chain": [_row // 4, (_row + 2) // 4],
    "age, period, cohort": [_year - _cohort + 4, _year, _firm],
    "gravity": [_cohort * 7 + _year, _other * 7 + _year, _cohort * 6 + _other],
}


def dummies(codes, loadings):
    return np.hstack([np.eye(each.max() + 1)[each] for each in codes]) * loadings[:, None]


@pytest.mark.parametrize("solver", ["dense", "iterative", "sparse"])
@pytest.mark.parametrize("name", DESIGNS)
def test_equals_the_projection_off_dummies(name, solver, monkeypatch):
    if solver != "dense":
        monkeypatch.setattr(schur, "_MOST_DENSE_LEVELS", 0)
    if solver == "sparse":
        monkeypatch.setattr(schur, "_MOST_ITERATIONS", 0)
    rng, codes = np.random.default_rng(1), DESIGNS[name]
    loadings = rng.lognormal(size=ROWS) * (rng.random(ROWS) > 0.05) * (codes[0] != 2)
    columns, vectors = dummies(codes, loadings), rng.normal(size=(3, ROWS))
    expected = vectors - (columns @ np.linalg.lstsq(columns, vectors.T, rcond=1e-11)[0]).T
    found = Absorption(codes, loadings)
    assert_allclose(found.residualise(vectors), expected, atol=1e-10)
    # The totals of a residual are rounding errors, which no effects need give.
    assert_allclose(pickle.loads(pickle.dumps(found)).residualise(expected), expected, atol=1e-10)
    totals = found.totals(vectors)
    assert_allclose(totals, vectors @ columns, atol=1e-10)
    assert_allclose(vectors - found.solve(totals) @ columns.T, expected, atol=1e-10)
    monkeypatch.setattr(absorption, "_CHUNK_ROWS", 1 if name == "one" else 70)
    overlap = found.overlap(lambda rows: [(slice(None), vectors.take(rows, axis=1))], 3, 1)
    assert_allclose(overlap, (vectors - expected)[1:] @ vectors.T, atol=1e-8)
    cut = (np.eye(6)[_other] * vectors[0, :, None]).T @ columns
    by_level = np.divide(cut**2, (columns**2).sum(axis=0), out=0 * cut, where=cut != 0)
    assert_allclose(found.explained(vectors[0], _other), by_level.sum(axis=1))
    rank = np.linalg.matrix_rank(columns)
    assert found.rank == rank if solver == "dense" or len(codes) < 3 else found.rank >= rank


def test_a_known_projection_is_used_again_only_if_it_is_the_right_one():
    factors = [Covariate("f", 1.0 * codes) for codes in (_firm, _year)]
    known = Within(factors, None).absorption
    assert Within(factors, np.ones(ROWS), known=known).absorption is known
    others = [(factors, 1.0 + _year), (factors[:1], None), (factors[::-1], None)]
    assert all(Within(*each, known=known).absorption is not known for each in others)


def exact_leverage(codes, loadings):
    columns = dummies(codes, loadings)
    return np.einsum("ij,ji->i", columns, np.linalg.pinv(columns, rcond=1e-10))


@pytest.mark.parametrize("name", DESIGNS)
def test_leverage_is_exact_beside_small_sets(name):
    loadings = np.random.default_rng(3).lognormal(size=ROWS) * (_row % 50 > 0)
    found = Absorption(DESIGNS[name], loadings).leverage
    assert_allclose(found, exact_leverage(DESIGNS[name], loadings), atol=1e-9)


@pytest.mark.parametrize(
    ("codes", "error"), [([_row // 6, _row % 6], 1e-12), (DESIGNS["three"], 0.02)]
)
def test_approximate_leverage(codes, error, monkeypatch):
    monkeypatch.setattr(absorption, "_MOST_LEVERAGE_LEVELS", 0)
    expected = exact_leverage(codes, np.ones(ROWS))
    assert_allclose(Absorption(codes, None).leverage, expected, atol=error)


def test_a_long_chain_is_solved():
    row, rng = np.arange(40_000), np.random.default_rng(2)
    codes = [row // 4, (row + 2) // 4]
    noise = np.repeat(rng.normal(size=20_000), 2) * (-1.0) ** row  # sums to zero in each cell
    effects = sum(rng.normal(size=10_001).cumsum()[each] for each in codes)
    found = Absorption(codes, None)
    assert_allclose(found.residualise((noise + effects)[None])[0], noise, atol=1e-9)
    assert found.rank == 20_000


def test_vectors_of_another_length_are_refused():
    with pytest.raises(ValueError, match="needs 600 columns"):
        Absorption([_firm], None).totals(np.ones((1, 5)))
