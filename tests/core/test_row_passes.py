"""Passes over blocks of rows, against whole arrays."""

from threading import get_ident
from time import sleep

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from statsmodels_zeta.core.compute import thread_map
from statsmodels_zeta.core.row_passes import for_rows, map_rows, paired, self_products, sum_rows


@pytest.mark.parametrize("count", [0, 5, 4097, 300_001])
@pytest.mark.parametrize("width", [0, 1, 3, 12])
def test_blocks_equal_whole_arrays(width, count):
    rng = np.random.default_rng(count)
    vectors, weights = rng.normal(size=(width, count)), rng.random(count)
    assert_array_equal(map_rows(np.multiply, vectors, weights), vectors * weights)
    assert_array_equal(map_rows(lambda x: x > 0.5, weights), weights > 0.5, strict=True)
    assert_allclose(sum_rows(np.matmul, vectors, weights), vectors @ weights, atol=1e-9)
    assert_allclose(paired(vectors, vectors), np.sum(vectors**2, axis=0))
    assert_allclose(self_products(vectors), vectors @ vectors.T, atol=1e-8)
    expected = vectors + weights
    for_rows(lambda out, part: np.add(out, part, out=out), vectors, weights)
    assert_array_equal(vectors, expected)


def test_threads_change_neither_the_rounding_nor_what_is_warned_of(monkeypatch):
    values, sums = np.random.default_rng(0).normal(size=1_000_000), set()
    for threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        sums.add(sum_rows(np.sum, values))
        with np.errstate(invalid="ignore"):
            assert np.isnan(map_rows(np.sqrt, values)).sum() == np.sum(values < 0)
    assert len(sums) == 1


def test_nested_work_shares_the_threads(monkeypatch):
    def inner_threads(_):
        return len(set(thread_map(lambda _: sleep(0.005) or get_ident(), range(12))))

    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 6)
    assert max(thread_map(inner_threads, range(3))) <= 2 < inner_threads(None)
