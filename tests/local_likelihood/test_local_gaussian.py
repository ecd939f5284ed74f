import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.signal import lfilter

from statsmodels_zeta import LocalLikelihoodDensity, local_gaussian
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.local_likelihood import moments
from statsmodels_zeta.local_likelihood.moments import FIRST, SECOND, kernel_moments

POINTS = np.array([(0.0, 0.0), (1.0, 1.0), (-1.0, 0.5)])


def parabola(nobs, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, nobs))
    return x, x**2 - 1 + noise


def test_agrees_with_localgauss(reference_data):
    data = pd.read_csv(reference_data / "oracles" / "localgauss_input.csv")
    oracle = pd.read_csv(reference_data / "oracles" / "localgauss_out.csv")
    for (name, width), rows in oracle.groupby(["y", "b"]):
        result = local_gaussian("x", name, data, points=rows[["x0", "y0"]], bandwidth=width)
        assert_allclose(result.params, rows[["mu_1", "mu_2", "sig_1", "sig_2", "rho"]], atol=1e-6)


def test_one_dimension_equals_a_direct_maximisation():
    x = np.random.default_rng(0).gamma(3, size=300)
    result = LocalLikelihoodDensity(x, bandwidth=0.8).fit(points=[1.0, 2.5, 6.0])
    for (point,), params, density in zip(
        result.points, result.params.to_numpy(), result.density, strict=True
    ):

        def loss(theta, point=point):
            mean, sd = theta[0], np.exp(theta[1])
            seen = np.mean(stats.norm.pdf(x, point, 0.8) * stats.norm.logpdf(x, mean, sd))
            return stats.norm.pdf(point, mean, np.hypot(sd, 0.8)) - seen

        mean, log_sd = optimize.minimize(loss, [3, 0.5], tol=1e-11, jac="3-point").x
        assert_allclose(params, [mean, np.exp(log_sd)], rtol=1e-5)
        assert_allclose(density, stats.norm.pdf(point, mean, np.exp(log_sd)), rtol=1e-5)


@pytest.mark.parametrize("width", [0.2, 1.0, 300.0])
def test_binned_moments_equal_direct_sums(width):
    sample = np.column_stack(parabola(30_000))
    points = np.random.default_rng(1).uniform(-1, 1, (40, 2))
    z = (sample - points[:, None]) / width
    weights = np.exp(-0.5 * (z**2).sum(axis=2))[..., None]
    terms = weights * z[..., :1] ** FIRST * z[..., 1:] ** SECOND
    binned = kernel_moments(sample, points, np.array([width, width]))[:, FIRST, SECOND]
    assert np.abs((binned - terms.sum(axis=1)) / np.abs(terms).sum(axis=1)).max() < 1e-6


@pytest.mark.parametrize("dimension", [1, 2])
def test_a_far_code_changes_neither_the_bulk_nor_the_work(dimension, monkeypatch):
    clean = np.random.default_rng(5).normal(size=(4000, dimension))
    coded = np.vstack([clean, clean[:120]])
    coded[4000:, 0] = 999
    points = np.vstack([clean[:400], coded[-1]])
    expected = kernel_moments(clean, points, np.full(dimension, 0.3))
    monkeypatch.setattr(moments, "_MOST_PAIRS", 0)  # sums over pairs of rows are now refused
    found = kernel_moments(coded, points, np.full(dimension, 0.3))
    assert_allclose(found[:-1], expected[:-1], atol=1e-3)
    assert found[-1, 0, 0] > 1


@pytest.mark.parametrize("gap", [30, 1e4])
def test_a_wide_gap_does_not_blur_the_density(gap):
    values = np.random.default_rng(6).gamma(3, size=3000) + gap * (np.arange(3000) % 2)
    density = LocalLikelihoodDensity(values).fit(at := [0.3, 1, 2, 5]).density
    assert_allclose(2 * density, stats.gamma(3).pdf(at), atol=0.05)


def test_gaussian_data_has_constant_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    result = local_gaussian(x, 0.6 * x + 0.8 * noise, gridsize=50)
    assert result.rho.shape == (2500,)
    assert_allclose(result.rho, 0.6, atol=0.04)
    law = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    assert_allclose(result.density, law.pdf(result.points), atol=0.003)


def test_a_wide_bandwidth_gives_the_global_fit():
    x, y = parabola(400)
    result = local_gaussian(x, y, points=(0.5, 0.5), bandwidth=1e4)
    expected = [x.mean(), y.mean(), x.std(), y.std(), np.corrcoef(x, y)[0, 1]]
    assert_allclose(result.params.iloc[0], expected, atol=1e-5)


@pytest.mark.parametrize("dimension", [1, 2])
def test_errors_equal_the_jackknife(dimension):
    data = np.column_stack(parabola(400))[:, :dimension]
    options = {"points": POINTS[:, :dimension], "bandwidth": 1.0, "cov_type": "iid"}
    left_out = [
        LocalLikelihoodDensity(np.delete(data, i, 0)).fit(**options).params for i in range(400)
    ]
    bse = LocalLikelihoodDensity(data).fit(**options).bse
    assert_allclose(bse, np.sqrt(399 * np.var(left_out, axis=0)), rtol=0.06)


def test_errors_allow_for_dependence():
    x, y = parabola(300)
    options = {"points": POINTS, "bandwidth": 1.0}
    groups = {"groups": np.repeat(np.arange(300), 4)}
    repeated = local_gaussian(
        x.repeat(4), y.repeat(4), cov_type="cluster", cov_kwds=groups, **options
    )
    assert_allclose(repeated.bse, local_gaussian(x, y, **options).bse, rtol=0.2)
    x, y = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=(2, 2000)))
    plain = local_gaussian(x, y, cov_type="iid", **options)
    assert (local_gaussian(x, y, **options).bse["rho"] > 1.4 * plain.bse["rho"]).all()


def test_thin_and_failed_points_are_marked():
    x, y = parabola(500)
    result = local_gaussian(x, y, points=[(0, 0), (9, -9), (1e9, 0)], bandwidth=0.5)
    assert list(result.status) == ["ok", "thin", "thin"]
    assert np.isnan(result.rho[1:]).all()
    assert np.isnan(result.conf_int()[1:]).all()
    assert "2 point(s) are marked 'thin'" in str(result.summary())
    line = local_gaussian(x, 2 * x, points=[(0, 0)], bandwidth=0.5)
    assert list(line.status) == ["failed"]
    assert "marked 'failed'" in str(line.summary())


def test_units_order_and_missing_rows_change_nothing():
    x, y = parabola(300)
    base = local_gaussian(x, y, gridsize=5)
    order = np.random.default_rng(1).permutation(300)
    frame = pd.DataFrame({"a": 1e-8 * x[order], "b": 1e3 * y[order] + 1e9}, dtype="Float64")
    moved = local_gaussian("a", "b", frame.reindex(range(303)), gridsize=5)
    assert moved.nobs == 300
    assert_allclose(moved.rho, base.rho, atol=1e-6)
    assert_allclose(moved.bandwidth, base.bandwidth * [1e-8, 1e3], rtol=1e-6)


def test_normal_margins_ignore_monotone_changes():
    x, y = parabola(300)
    first, second = (local_gaussian(a, y, margins="normal", gridsize=4) for a in (x, np.exp(3 * x)))
    assert_allclose(first.rho, second.rho)


def test_repeats_and_rounding_do_not_shrink_the_bandwidth():
    x, y = np.random.default_rng(3).normal(size=(2, 300))
    base = local_gaussian(x, y, gridsize=2).bandwidth
    assert_allclose(local_gaussian(x.repeat(3), y.repeat(3), gridsize=2).bandwidth, base, rtol=0.1)
    assert local_gaussian(x.round(), y.round(), gridsize=2).bandwidth.min() >= 1


def test_density_of_a_mixture():
    rng = np.random.default_rng(0)
    result = LocalLikelihoodDensity(rng.normal(size=4000) + 5 * (rng.random(4000) < 0.3)).fit()
    (grid,) = result.grid
    truth = 0.7 * stats.norm.pdf(grid) + 0.3 * stats.norm.pdf(grid, 5)
    assert_allclose(result.density, truth, atol=0.02)
    assert_allclose(result.density.sum() * (grid[1] - grid[0]), 1, atol=0.03)
    assert_allclose(result.evaluate([grid[100], 1e6]), [result.density[100], 0], atol=1e-7)


def test_results_print_plot_and_pickle():
    frame = pd.DataFrame(dict(zip(["rho", "$a<b$"], parabola(200), strict=True)))
    results = [
        local_gaussian("rho", "$a<b$", frame, bandwidth=1),
        local_gaussian("rho", "$a<b$", frame, bandwidth=1, points=POINTS),
        LocalLikelihoodDensity(frame, bandwidth=1).fit(),
        LocalLikelihoodDensity(frame, bandwidth=1).fit(POINTS),
        LocalLikelihoodDensity(frame["$a<b$"], bandwidth=1).fit(),
    ]
    for result in results:
        assert "$a&lt;b$" in result.summary().as_html()
        result.plot().canvas.draw()
        restored = pickle.loads(pickle.dumps(result))
        pd.testing.assert_frame_equal(restored.summary_frame(), result.summary_frame())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"y": np.ones(50)}, ValueError, "'y' is constant"),
        ({"y": np.arange(49.0)}, ValueError, "'y' has 49 rows, but 'x' has 50"),
        ({"y": np.full(50, np.inf)}, ValueError, "infinite"),
        ({"y": ["1"] * 50}, ValueError, "to_numeric"),
        ({"y": "wage"}, ValueError, "data="),
        ({"bandwidth": [1, 2, 3]}, ValueError, r"needs 2 values \(x, y\), received 3"),
        ({"bandwidth": 0}, ValueError, "positive"),
        ({"points": [1, 2, 3]}, ValueError, "points needs 2 column"),
        ({"points": [(0, np.nan)]}, ValueError, "no missing"),
        ({"margins": "ranks"}, ValueError, "margins must be one of"),
        ({"gridsize": 10**6}, LimitError, "limited to 1,000,000 points"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        local_gaussian(**dict(zip("xy", parabola(50), strict=True)) | change)
