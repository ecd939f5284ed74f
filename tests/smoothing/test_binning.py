import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from statsmodels_zeta.smoothing.binning import Bins, merge_in_boxes


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_gathering_interpolates_and_spreading_is_its_transpose(dimension):
    rng = np.random.default_rng(dimension)
    shape = (5, 7, 4)[:dimension]
    points, table = rng.random((dimension, 1200)), rng.normal(size=(2, *shape))
    points[:, 0], points[:, 1] = 0, 1
    nodes = [np.linspace(0, 1, size) for size in shape]
    expected = [RegularGridInterpolator(nodes, layer)(points.T) for layer in table]
    on_grid = Bins.on_grid(points, np.zeros(dimension), 1 / (np.array(shape) - 1), shape)
    values = rng.normal(size=(2, 1200))
    for bins in (on_grid, Bins.among(nodes, points)):
        assert_allclose(bins.gather(table), expected, atol=1e-12)
        assert_allclose(np.vdot(bins.spread(values), table), np.vdot(values, expected))


def test_a_higher_order_keeps_more_moments_and_gaps_get_no_nodes():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2, 1000))
    points[0, :30] = 1e6
    bins, (x, y) = Bins.on_occupied_nodes(points, np.array([0.1, 0.2]), 6)
    assert len(x) < 100
    (table,) = bins.spread(np.ones((1, 1000)))
    near = x < 100
    assert_allclose(x[near] ** 5 @ table[near] @ y**4, points[0, 30:] ** 5 @ points[1, 30:] ** 4)
    assert_allclose(table[~near].sum(), 30)


def test_boxes_keep_the_mean_and_keep_levels_apart():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.lognormal(size=(2, 5000)), rng.integers(3, size=5000)])
    weights = rng.random(5000)
    boxes = merge_in_boxes(points, weights, np.ones(2), 200)
    assert 100 < len(boxes.mass) < 300
    assert_allclose(boxes.centres @ boxes.mass, points @ weights)
    distance = np.abs(boxes.centres[:, boxes.labels] - points).max(axis=1)
    assert (distance <= [boxes.side, boxes.side, 0]).all()
