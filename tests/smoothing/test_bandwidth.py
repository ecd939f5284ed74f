import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from statsmodels_zeta.core.ties import find_copies
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.local import bandwidth as search
from statsmodels_zeta.smoothing.local.bandwidth import select_bandwidth
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother
from tests.smoothing.naive_local import covariates_of, equivalent_weights


def curve(count, dimension=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(count, dimension))
    return x, np.sin(8 * x[:, 0]) + rng.normal(size=count) / 2


def chosen(x, y, levels=None, **options):
    return select_bandwidth(LocalSmoother(covariates_of(x, levels)), y, **options).bandwidth


@pytest.mark.parametrize(
    ("degree", "rule", "bandwidth", "score", "fitted"),
    [
        (0, "cv", 1.507586142, 0.2812213395, [-0.9598660833, 0.3187608955, -1.016069374]),
        (0, "aic", 1.732906917, -0.2524297887, [-0.9420690187, 0.3263104567, -0.9980071449]),
        (1, "cv", 2.037410731, 0.2776463783, [-0.9037628691, 0.2956950824, -0.9661322222]),
        (1, "aic", 2.143140817, -0.2593088069, [-0.8947795328, 0.2913483898, -0.9563293071]),
    ],
)
def test_equals_r_np(degree, rule, bandwidth, score, fitted):
    """The figures are from npregbw and npreg of np 0.60-20."""
    x, y = curve(200)
    smoother = LocalSmoother(covariates_of((40 * x).round()), degree=degree, kernel="gaussian")
    selection = select_bandwidth(smoother, y, rule, observed=y)
    assert_allclose(selection.bandwidth, bandwidth, rtol=1e-4)
    assert_allclose(selection.score, score, rtol=1e-7)
    assert_allclose(smoother.fit(y, [bandwidth]).fitted[[0, 99, 199]], fitted, rtol=1e-8)


@pytest.mark.parametrize("blocks", [None, 6])
def test_score_equals_refitting_without_the_row_or_its_fold(blocks):
    x, y = curve(150, 2)
    x, weights = x.round(1), np.random.default_rng(1).uniform(0.5, 2, 150)
    labels = np.arange(150) % (blocks or 150)
    smoother = LocalSmoother(covariates_of(x), weights, kernel="gaussian")
    h, score = select_bandwidth(smoother, y, folds=labels if blocks else None)
    errors = [
        y[i]
        - equivalent_weights(x, x[[i]], h, 1, "gaussian", weights * (labels != label))[0, 0] @ y
        for i, label in enumerate(labels)
    ]
    assert_allclose(score, np.average(np.square(errors), weights=weights))


def test_irrelevant_covariates_are_smoothed_out_unless_the_multiple_is_common():
    x, y = curve(400, 2)
    factors = np.random.default_rng(2).integers(3, size=(400, 2))
    h = chosen(np.hstack([x, factors]), y + 2 * factors[:, 0], [0, 0, 3, 3])
    assert h[0] < 0.2 < 0.8 < h[1]
    assert h[2] < 0.02 < 0.4 < h[3]
    common = chosen(x * [1, 100], y, common=True)
    assert_allclose(common[1] / common[0], 100 * x[:, 1].std() / x[:, 0].std())


def test_units_and_order_do_not_matter():
    x, y = curve(300, 2)
    order = np.random.default_rng(3).permutation(300)
    moved = chosen((x * [1e-8, 1] + [0, 1e6])[order], 1e9 + 1e4 * y[order])
    assert_allclose(moved, chosen(x, y) * [1e-8, 1], rtol=1e-3)


def test_copies_are_left_out_together():
    x, y = curve(200)
    repeated = np.tile(y, 3)
    assert_allclose(chosen(np.tile(x, (3, 1)), repeated, observed=repeated), chosen(x, y))
    assert chosen(np.tile(x, (3, 1)), repeated) < chosen(x, y) / 2


def test_chance_ties_are_not_copies():
    rng = np.random.default_rng(4)
    x = rng.integers(30, size=2000).astype(float)
    for y in (rng.poisson(x), rng.uniform(size=2000) < x / 30, rng.normal(x).round(2)):
        assert find_copies([x.astype(float)], y.astype(float)) is None


def test_folds_keep_cluster_effects_from_narrowing_the_window():
    rng = np.random.default_rng(5)
    groups = np.repeat(np.arange(50), 8)
    x = (rng.uniform(size=50)[groups] + rng.normal(size=400) / 1000)[:, None]
    y = rng.normal(size=50)[groups] + rng.normal(size=400) / 2
    assert chosen(x, y) < 0.03 < 0.2 < chosen(x, y, folds=groups)


def test_a_far_outlier_does_not_set_the_bandwidth():
    x, y = curve(300)
    assert_allclose(chosen(np.vstack([x, [[1e4]]]), np.r_[y, 3.0]), chosen(x, y), rtol=0.1)


def test_search_on_boxes_agrees_with_search_on_rows(monkeypatch):
    x, y = curve(30_000)
    merged = chosen(x, y)
    monkeypatch.setitem(search._BOXES, 1, len(y))
    assert_allclose(merged, chosen(x, y), rtol=0.05)


def test_too_few_rows():
    with pytest.raises(ValueError, match="at least 6 distinct rows, received 4"):
        chosen(*curve(4, 2))


@pytest.mark.parametrize(
    "given",
    [
        [2, 0, 3],
        np.array([2.0, 3.0]),
        {"income": 3, "age": 2},
        pd.Series({"income": 3, "age": pd.Timedelta(hours=48), "female": 0}),
    ],
)
def test_ways_to_write_a_bandwidth(given):
    assert list(read_bandwidth(given, ["age", "female", "income"], [0, 2, 0])) == [2, 0, 3]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1], r"needs 2 values \(age, income\), received 1"),
        ({"age": 1, "incme": 1}, "Did you mean 'income'"),
        ({"age": 1}, "no value for income"),
        (0, "positive and finite"),
        ([1, np.nan], "income must be positive"),
        (None, "must be a number"),
        ("silverman", "one of 'cv', 'aic'"),
    ],
)
def test_bad_bandwidths(given, message):
    with pytest.raises(ValueError, match=message):
        read_bandwidth(given, ["age", "income"], [0, 0])
