import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.smoothing.kernels import KERNELS
from statsmodels_zeta.smoothing.local.paths import EXACT, FINE
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother
from tests.smoothing.naive_local import covariates_of, equivalent_weights, kernel_weights

ALWAYS_BINNED = FINE._replace(exact_cost=1e6)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_kernel_constants_equal_their_integrals(kernel):
    def integral(function):
        return 2 * quad(function, 0, kernel.reach)[0]

    assert_allclose(integral(kernel), 1)
    assert_allclose(integral(lambda u: u**4 * kernel(u)), kernel.moment(4))


def check_against_naive(x, bandwidth, degree, kernel="epanechnikov", levels=None):
    rng = np.random.default_rng(1)
    y, weights, noise = rng.normal(size=(len(x), 2)), *rng.uniform(0.5, 2, size=(2, len(x)))
    smoother = LocalSmoother(covariates_of(x, levels), weights, degree=degree, kernel=kernel)
    new = np.where(np.array(levels or 0) > 0, x[:15], 0.9 * x[:15] + 0.05)
    for at in (None, new):
        fit = smoother.fit(y, bandwidth, at=at, slopes=degree > 0, variances=noise)
        points = x[:40] if at is None else at
        w = equivalent_weights(x, points, bandwidth, degree, kernel, weights, levels)
        assert_allclose(fit.fitted[:40], w[:, 0] @ y, atol=1e-9, rtol=0)
        assert_allclose(fit.variances[:40, 0], w[:, 0] ** 2 @ noise, rtol=1e-7)
        if degree:
            assert_allclose(fit.slopes[:40], w[:, 1:] @ y, atol=1e-8, rtol=1e-9)
            assert_allclose(fit.variances[:40, 1:], w[:, 1:] ** 2 @ noise, rtol=1e-7)
        if at is None:
            assert_allclose(fit.leverage[:40], w[:, 0].diagonal(), atol=1e-9)


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("dimension", range(1, 5))
def test_equals_weighted_least_squares(dimension, degree):
    x = np.random.default_rng(dimension).uniform(size=(400, dimension))
    check_against_naive(x, np.linspace(0.2, 0.24, dimension) * dimension, degree)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("dimension", "degree"), [(1, 1), (1, 3), (2, 2)])
def test_every_kernel_with_ties(kernel, dimension, degree):
    x = np.random.default_rng(2).integers(65, size=(500, dimension)) / 64
    check_against_naive(x, [0.125 * dimension**2] * dimension, degree, kernel)


@pytest.mark.parametrize("lambdas", [(0.0, 0.2), (0.5, 0.1)])
@pytest.mark.parametrize(("count", "numeric"), [(300, 0), (300, 2), (4000, 1)])
def test_factors(count, numeric, lambdas):
    rng = np.random.default_rng(3)
    columns = [rng.integers(3, size=count), *rng.uniform(size=(numeric, count))]
    x = np.column_stack([*columns, rng.integers(2, size=count)])
    bandwidth = [lambdas[0], *[0.5] * numeric, lambdas[1]]
    check_against_naive(x, bandwidth, min(numeric, 1), levels=[3, *[0] * numeric, 2])


def test_running_sums_keep_their_digits_in_tight_clusters_far_from_zero():
    rng = np.random.default_rng(4)
    x = 1e6 + rng.integers(5, size=3000) + 1e-3 * rng.normal(size=3000)
    y = rng.normal(size=3000)
    fit = LocalSmoother(covariates_of(x[:, None]), degree=3).fit(y, [0.5])
    scaled = 1e3 * (x[:, None] - 1e6)
    expected = equivalent_weights(scaled, scaled[:50], [500], 3)[:, 0] @ y
    assert_allclose(fit.fitted[:50], expected, atol=1e-9)


@pytest.mark.parametrize("dimension", [1, 2])
def test_sparse_windows_keep_the_rows_and_widen_for_the_rest(dimension):
    rng = np.random.default_rng(5)
    x = np.vstack([rng.uniform(size=(200, dimension)), np.full((2, dimension), 9.0)])
    y = 2 * x.sum(axis=1) + np.r_[np.zeros(200), -1, 1]
    smoother = LocalSmoother(covariates_of(x))
    fit = smoother.fit(y, [0.3] * dimension, slopes=True)
    assert_allclose(fit.fitted, 2 * x.sum(axis=1))
    assert_allclose(fit.leverage[-2:], 0.5)
    assert_allclose(fit.slopes, 2)
    assert list(np.flatnonzero(fit.widened)) == [200, 201]
    gap = smoother.fit(y, [0.3] * dimension, at=np.full((1, dimension), 4.0))
    assert gap.widened.all()
    assert_allclose(gap.fitted, 8 * dimension)


def test_fewer_distinct_values_than_terms_give_the_cell_means():
    x = np.repeat([0.1, 0.2, 0.3], 10)
    y = np.random.default_rng(6).normal(size=30)
    for width in (0.05, 0.1, 5.0):
        fit = LocalSmoother(covariates_of(x[:, None]), degree=3).fit(y, [width], slopes=True)
        assert_allclose(fit.fitted, np.repeat(y.reshape(3, 10).mean(axis=1), 10))
        assert np.abs(fit.slopes).max() < 100


def draw(shape, rng, size):
    if shape == "skewed":
        return rng.lognormal(size=size)
    if shape == "clustered":
        return 5 * rng.integers(3, size=(size[0], 1)) + rng.normal(size=size) / 2
    return rng.uniform(0, 4, size=size) * (rng.uniform(size=size) < 0.7)


@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize("shape", ["skewed", "clustered", "zeros"])
@pytest.mark.parametrize(
    ("dimension", "kernel", "width"),
    [(1, "gaussian", 0.2), (2, "epanechnikov", 0.6), (3, "epanechnikov", 1.2)],
)
def test_binning_moves_the_index_by_under_a_tenth_of_its_error(
    dimension, kernel, width, shape, signal
):
    rng = np.random.default_rng(7)
    x = draw(shape, rng, (6000, dimension))
    e = signal * np.sin(x.sum(axis=1)) + rng.normal(size=len(x))
    smoother = LocalSmoother(covariates_of(x), kernel=kernel)
    exact, binned = (
        (e - smoother.fit(e, [width] * dimension, accuracy=accuracy).fitted) ** 2 / np.mean(e**2)
        for accuracy in (EXACT, ALWAYS_BINNED)
    )
    error = np.std(exact - exact.mean() * e**2 / np.mean(e**2)) / np.sqrt(len(e))
    assert 1e-12 < abs(exact.mean() - binned.mean()) < 0.1 * error


def test_binning_reproduces_polynomials_and_variances_with_a_factor():
    rng = np.random.default_rng(8)
    x = np.column_stack([rng.normal(size=(6000, 2)), rng.integers(2, size=6000)])
    y = x[:, 0] * x[:, 1] - x[:, 1] ** 2
    smoother = LocalSmoother(covariates_of(x, [0, 0, 2]), degree=2)
    exact, binned = (
        smoother.fit(y, [1.5, 2, 0.2], slopes=True, variances=np.ones(6000), accuracy=accuracy)
        for accuracy in (EXACT, ALWAYS_BINNED)
    )
    assert_allclose(binned.fitted, y, atol=1e-8)
    assert_allclose(binned.slopes[:, 0], x[:, 1], atol=1e-8)
    assert 1e-9 < np.abs(binned.variances[:, 0] / exact.variances[:, 0] - 1).mean() < 0.01


def test_density():
    rng = np.random.default_rng(9)
    x = np.column_stack([rng.normal(size=(200, 2)).round(1), rng.integers(3, size=200)])
    bandwidth, levels = [0.7, 1.1, 0.3], [0, 0, 3]
    expected = [kernel_weights(x, point, bandwidth, levels=levels).mean() for point in x]
    assert_allclose(LocalSmoother(covariates_of(x, levels)).density(bandwidth), expected)


def test_explosive_requests_are_refused():
    x = np.random.default_rng(10).normal(size=(100_000, 12))
    with pytest.raises(LimitError, match="degree 9 in 12"):
        LocalSmoother(covariates_of(x), degree=9)
    with pytest.raises(LimitError, match="limit of 1 min"):
        LocalSmoother(covariates_of(x[:, :5])).fit(x[:, 5], [3.0] * 5)
