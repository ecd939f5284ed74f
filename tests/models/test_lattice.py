"""LatticeAR against dense algebra, the periodogram, simulation and Mercer and Hall's wheat."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.iolib.summary2 import summary_col
from statsmodels.tools.sm_exceptions import ConvergenceWarning

import statsmodels_zeta as smz
from statsmodels_zeta import LatticeAR, lattice_neighbours, simulate_lattice
from statsmodels_zeta.core.errors import LimitError

ORDERS = {"sar": 2, "car": 1}


def dense_precision(shape, coefs, kind):
    places = np.indices(shape).reshape(len(shape), -1)
    gaps = np.abs(places[:, :, None] - places[:, None, :])
    weights = np.tensordot(coefs, gaps * (gaps.sum(axis=0) == 1), 1)
    return np.linalg.matrix_power(np.eye(len(weights)) - weights, ORDERS[kind])


@pytest.fixture
def grid():
    return simulate_lattice((14, 17), [0.25, -0.1], rng=0)


@pytest.fixture
def wheat(reference_data):
    return pd.read_csv(reference_data / "lattice" / "wheat.tsv", sep="\t")


@pytest.mark.parametrize("kind", ORDERS)
@pytest.mark.parametrize("shape", [(30,), (6, 7)])
def test_the_exact_likelihood_equals_a_dense_one(kind, shape):
    axes, x = len(shape), np.random.default_rng(1).normal(size=shape)
    y = 2 + x + simulate_lattice(shape, [0.2] * axes, kind, boundary="zero", rng=2)
    fit = LatticeAR(y, kind, exog=x).fit(method="exact")
    design = np.c_[np.ones(x.size), x.ravel()]

    def covariance(point):
        return point[-1] * np.linalg.inv(dense_precision(shape, point[:axes], kind))

    def llf(point):
        return stats.multivariate_normal(design @ point[axes:-1], covariance(point)).logpdf(
            y.ravel()
        )

    point = np.append(fit.params, fit.scale)
    steps = 1e-6 * np.eye(len(point))
    assert_allclose(fit.llf, llf(point), rtol=1e-11)
    assert_allclose([llf(point + h) - llf(point - h) for h in steps], 0, atol=1e-10)
    precision = np.linalg.inv(covariance(point))
    changes = [precision @ (covariance(point + h) - covariance(point - h)) / 2e-6 for h in steps]
    information = np.einsum("aij,bji->ab", changes, changes) / 2
    information[axes:-1, axes:-1] += design.T @ precision @ design
    assert_allclose(fit.cov_params(), np.linalg.inv(information)[:-1, :-1], atol=1e-8)
    filtered = dense_precision(shape, point[:axes], "car") @ (y - fit.trend).ravel()
    assert_allclose(fit.resid.ravel(), filtered)


@pytest.mark.parametrize("kind", ORDERS)
def test_whittle_without_correction_equals_the_periodogram_sum(kind):
    y = simulate_lattice((40, 45), [0.2, -0.1], kind, rng=0)
    periodogram = np.abs(np.fft.fft2(y - y.mean())) ** 2 / y.size
    down, across = np.ix_(*(2 * np.cos(2 * np.pi * np.fft.fftfreq(side)) for side in y.shape))

    def loss(point):
        density = point[2] / (1 - point[0] * down - point[1] * across) ** ORDERS[kind]
        return np.sum(np.log(2 * np.pi * density) + periodogram / density) / 2

    best = optimize.minimize(loss, [0.1, -0.1, 1], method="Nelder-Mead", tol=1e-8)
    fit = LatticeAR(y, kind).fit(edge="none")
    assert_allclose([*fit.params[:2], fit.scale, -fit.llf], [*best.x, best.fun], rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "shape", "coefs"),
    [("sar", (400,), [0.35]), ("sar", (30, 30), [-0.3, 0.17]), ("car", (30, 30), [0.25, 0.15])],
)
def test_intervals_cover(kind, shape, coefs):
    rng = np.random.default_rng(0)
    fits = [
        LatticeAR(simulate_lattice(shape, coefs, kind, rng=rng), kind).fit() for _ in range(300)
    ]
    scores = np.array([(fit.params - [*coefs, 0]) / fit.bse for fit in fits])
    assert_allclose(np.mean(np.abs(scores) < 1.96, axis=0), 0.95, atol=0.035)


def test_ols_is_inconsistent_for_the_simultaneous_model_only():
    line = LatticeAR(simulate_lattice(200_000, 0.3, rng=0)).fit().compare_ols().iloc[0]
    root = 1 / 3  # the line process is a one-sided AR(2) with this double root
    first = 2 * root / (1 + root**2)
    limit = first / (1 + 2 * root * first - root**2)
    assert_allclose(line[["coef", "ols", "ols_limit"]], [0.3, limit, limit], atol=0.003)
    for kind, biased in (("sar", True), ("car", False)):
        table = (
            LatticeAR(simulate_lattice((300, 300), [0.2, 0.1], kind, rng=0), kind)
            .fit()
            .compare_ols()
        )
        assert_allclose(table["coef"], [0.2, 0.1], atol=0.01)
        assert_allclose(table["ols"], table["ols_limit"], atol=0.01)
        assert (table["ols"].iloc[0] > 0.3) == biased


@pytest.mark.parametrize("kind", ORDERS)
@pytest.mark.parametrize("boundary", ["zero", "stationary"])
def test_simulated_fields_have_the_models_covariance(kind, boundary):
    rng, coefs, margin = np.random.default_rng(0), [0.25, -0.15], 0 if boundary == "zero" else 9
    options = {"scale": 2, "boundary": boundary, "rng": rng}
    draws = [simulate_lattice((2, 3), coefs, kind, **options).ravel() for _ in range(3000)]
    inside = np.pad(np.ones((2, 3), bool), margin)
    whole = 2 * np.linalg.inv(dense_precision(inside.shape, coefs, kind))
    expected = whole[inside.ravel()][:, inside.ravel()]
    assert_allclose(np.cov(draws, rowvar=False), expected, atol=0.08 * expected.max())


class UnitDraws(np.random.Generator):
    """Draws each unit vector in turn, so that the fields' outer products add up to a covariance."""

    count, size = 0, np.inf

    def normal(self, loc, scale, size):
        self.count, self.size = self.count + 1, np.prod(size)
        return scale * np.eye(1, self.size, self.count - 1).reshape(size)


@pytest.mark.parametrize("coef", [0.4999999, -0.4999999])
def test_a_line_at_the_limit_of_stationarity_has_the_exact_covariance(coef):
    rng, fields = UnitDraws(np.random.PCG64()), []
    while rng.count < rng.size:
        fields.append(simulate_lattice(30, coef, "car", rng=rng))
    assert rng.size < 1000
    root = np.sqrt(1 - 4 * coef**2)
    expected = ((1 - root) / (2 * coef)) ** np.arange(30) / root
    assert_allclose((np.transpose(fields) @ fields)[0], expected, rtol=1e-7)


@pytest.mark.parametrize("shape", [(10, 10), (6, 4000)])
def test_a_grid_at_the_limit_of_stationarity_has_white_innovations(shape):
    rng, shocks = np.random.default_rng(0), []
    for _ in range(1 + 4000 // np.prod(shape)):
        sites = lattice_neighbours(simulate_lattice(shape, [0.25, -0.2499999], rng=rng))
        shocks += [*sites.eval("y - 0.25 * (north + south) + 0.2499999 * (west + east)")]
    assert_allclose([np.var(shocks), np.mean(np.diff(shocks) ** 2) / 2], 1, atol=0.1)


def test_coordinates_need_an_order_and_even_steps(grid):
    rows, cols = np.indices(grid.shape).reshape(2, -1)
    table = pd.DataFrame({"y": grid.ravel(), "c": cols})

    def params(row, kept=slice(None)):
        return LatticeAR.from_formula("y ~ 1", table.assign(r=row)[kept], ["r", "c"]).fit().params

    text = rows.astype(str)
    ordered = pd.Categorical(text, pd.unique(text), ordered=True)
    months = pd.date_range("2020", periods=14, freq="MS")[rows]
    for row in (ordered, months, months.to_period("M"), rows.astype(object), pd.Categorical(rows)):
        assert_allclose(params(row), params(rows))
        with pytest.raises(ValueError, match="'r' is not evenly spaced"):
            params(row, rows != 4)
    for row in (text, pd.Categorical(text), pd.array(text, "string"), np.char.add("r", text)):
        with pytest.raises(ValueError, match="'r' holds text"):
            params(row)
    wide = table.assign(r=text).pivot(index="r", columns="c", values="y")
    for call in (LatticeAR, lattice_neighbours):
        with pytest.raises(ValueError, match="sorted as text"):
            call(wide)
    assert_allclose(LatticeAR(wide.loc[pd.unique(text)]).fit().params, params(rows))


@pytest.mark.parametrize(("kind", "expected"), [("sar", [0.219, 0.097]), ("car", [0.365, 0.109])])
def test_wheat(wheat, kind, expected):
    model = LatticeAR.from_formula("grain ~ 1", wheat, ["row", "col"], kind)
    assert_allclose(model.fit(edge="pairs").params[:2], expected, atol=0.001)
    assert_allclose(model.fit().params[:2], expected, atol=0.006)


@pytest.mark.parametrize("kind", ORDERS)
@pytest.mark.parametrize("method", ["whittle", "exact"])
def test_units_reflections_and_signs(grid, kind, method):
    def coefs(values, **options):
        return LatticeAR(values, kind, **options).fit(method).params.to_numpy()[:2]

    assert_allclose(coefs(1e-9 * grid[::-1].T)[::-1], coefs(grid))
    assert_allclose(coefs(grid + 1e11), coefs(grid), atol=1e-5)
    flipped = grid * (-1) ** np.arange(grid.shape[1])
    assert_allclose(coefs(flipped, constant=False) * [1, -1], coefs(grid, constant=False))


def test_every_layout_gives_the_same_fit(grid):
    x = np.random.default_rng(3).normal(size=grid.shape)
    expected = LatticeAR(grid, exog={"x": x}).fit()
    rows, cols = np.indices(grid.shape).reshape(2, -1)
    long = pd.DataFrame({"y": grid.ravel(), "x": x.ravel(), "r": 0.1 * rows, "c": cols})
    models = [
        *(LatticeAR(grid, exog=exog) for exog in (x, x[..., None], x.ravel(), long[["x"]])),
        LatticeAR(grid, exog=np.c_[np.ones(x.size), x.ravel()]),
        LatticeAR(pd.DataFrame(grid, dtype="Float64"), exog=pd.DataFrame(x)),
        LatticeAR.from_formula("y ~ x", long.sample(frac=1, random_state=0), ["r", "c"]),
    ]
    for model in models:
        fit = pickle.loads(pickle.dumps(model.fit()))
        assert_allclose(fit.summary_frame(), expected.summary_frame(), rtol=1e-6)
    assert fit.resid.index.name == fit.simulate(0).index.name == "r"
    assert_allclose(fit.resid, expected.resid, atol=1e-8)
    assert "axis1" in summary_col([fit]).as_text()
    with pytest.raises(ValueError, match="exactly one complete row"):
        LatticeAR.from_formula("y ~ x", long[1:], ["r", "c"])
    with pytest.raises(ValueError, match="not evenly spaced"):
        LatticeAR.from_formula("y ~ x", long[long.c != 4], ["r", "c"])


def test_a_trend_is_reported_and_cured_by_a_regressor(grid):
    slope = np.indices(grid.shape).sum(axis=0)
    with pytest.warns(ConvergenceWarning, match="limit of stationarity"):
        assert LatticeAR(grid + 3 * slope, "car").fit().converged
    assert LatticeAR(grid + 3 * slope, "car", exog=slope).fit().params["x1"] == pytest.approx(
        3, 0.05
    )


@pytest.mark.parametrize("kind", ORDERS)
def test_a_likelihood_without_a_maximum_is_reported(kind):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        fit = LatticeAR((-1.0) ** np.indices((10, 10)).sum(axis=0), kind).fit()
    assert fit.bse.isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: LatticeAR(g, "ar"), "kind must be one of"),
        (lambda g: LatticeAR(g[:1]), "pass a line as a 1-D array"),
        (lambda g: LatticeAR(np.where(g == g.max(), np.nan, g)), "missing at 1 site"),
        (lambda g: LatticeAR(np.where(g == g.max(), np.inf, g)), "1 infinite"),
        (lambda g: LatticeAR(g.astype(str)), "holds text"),
        (lambda g: LatticeAR(0 * g + 0.1).fit(), "constant"),
        (lambda g: LatticeAR(g, exog={"a": g.T}), r"needs the shape \(14, 17\)"),
        (lambda g: LatticeAR(g, exog={"a": g**2, "b": 1 - g**2}).fit(), "collinear; remove b"),
        (lambda g: LatticeAR(g).fit("exact", edge="pairs"), "only to method='whittle'"),
        (lambda g: simulate_lattice(g.shape, [0.3, -0.2]), "less than 0.5"),
        (lambda g: simulate_lattice(g.shape, 0.3), "needs 2 value"),
    ],
)
def test_bad_input_is_explained(grid, call, message):
    with pytest.raises(ValueError, match=message):
        call(grid)


def test_a_huge_simulation_is_refused():
    with pytest.raises(LimitError):
        simulate_lattice((15_000, 15_000), [0.2, 0.1])


@pytest.mark.parametrize(("shape", "coefs"), [((30_000,), [0.4]), ((200, 200), [0.3, -0.1])])
def test_the_plot_and_summary_show_a_right_model_fitting(shape, coefs):
    fit = LatticeAR(simulate_lattice(shape, coefs, rng=0)).fit()
    table = fit.correlogram()
    assert_allclose(table["sample"], table["model"], atol=0.035)
    assert_allclose(fit.plot().axes[1].lines[0].get_ydata(), table["model"][0])
    assert "inconsistent" in fit.summary(ols=True).as_text()


def test_neighbours_are_those_of_each_complete_site(grid):
    grid[5, 5] = np.nan
    frame = lattice_neighbours(grid, "v", diagonals=True)
    assert len(frame) == 12 * 15 - 9
    for name, (down, across) in {"v": (0, 0), "north": (-1, 0), "southeast": (1, 1)}.items():
        assert_allclose(frame[name], grid[frame.row + down, frame.col + across])
    assert lattice_neighbours([1, 2, 4]).iloc[0].to_dict() == {
        "y": 2,
        "left": 1,
        "right": 4,
        "site": 1,
    }


def markov_field(effect, side=60):
    """A Gibbs sample with the density exp(-Σy²/2 + Σ effect(y) effect(neighbour))."""
    rng, values = np.random.default_rng(0), np.linspace(-6, 6, 241)
    y, colours = np.zeros((side, side)), np.indices((side, side)).sum(axis=0) % 2
    for sweep in range(60):
        mine = colours == sweep % 2
        pull = sum(np.roll(effect(y), step, axis) for step in (-1, 1) for axis in (0, 1))[mine]
        total = np.exp(np.outer(pull, effect(values)) - values**2 / 2).cumsum(axis=1)
        y[mine] = values[(total < rng.uniform(size=(len(pull), 1)) * total[:, -1:]).sum(axis=1)]
    return lattice_neighbours(y)


def test_the_additive_conditional_model_finds_a_gaussian_fields_slopes():
    frame = lattice_neighbours(simulate_lattice((70, 70), [0.3, 0.1], "car", rng=0))
    fit = smz.AdditiveModel.from_formula("y ~ north + south + west + east", frame).fit()
    assert_allclose(np.median(fit.slopes, axis=0), [0.3, 0.3, 0.1, 0.1], atol=0.04)


@pytest.mark.parametrize(
    ("effect", "verdict"),
    [(lambda y: 0.45 * y, "adequate"), (lambda y: 1.1 * np.sin(2 * y), "inadequate")],
)
def test_zeta_judges_the_linear_conditional_model(effect, verdict):
    fit = smf.ols("y ~ north + south + west + east", markov_field(effect)).fit()
    options = {"coords": ["row", "col"], "cutoff": 5}
    assert smz.ZetaTest(fit).fit(cov_type="spatial", cov_kwds=options).verdict == verdict
