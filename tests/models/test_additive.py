import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import norm

from benchmarks.additive import DESIGNS, one_run
from statsmodels_zeta import AdditiveModel
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.models.additive import noise as additive_noise
from statsmodels_zeta.smoothing.kernels import get_kernel


def simulate(nobs=400, seed=0):
    rng = np.random.default_rng(seed)
    x, u, w = rng.random((3, nobs))
    data = pd.DataFrame({"x": x, "z": np.where(w < 0.3, x + 0.1 * u, 1.1 * u)})
    data["w"], data["g"] = w + x**2, rng.choice(list("abc"), nobs)
    data["truth"] = np.sin(5 * x) + data["z"] ** 2
    return data.assign(y=data["truth"] + rng.normal(0, 0.3, nobs))


def naive_backfitting(y, columns, bandwidth, degree, kernel, size):
    """Iterate the published equations on unbinned rows; return the components at the rows."""
    kernel, powers = get_kernel(kernel), np.arange(degree + 1)
    quadrature = np.r_[0.5, np.ones(size - 2), 0.5]
    grids = [np.linspace(x.min(), x.max(), size) for x in columns]

    def window(j, at):
        x = columns[j]
        totals = quadrature @ kernel((grids[j][:, None] - x) / bandwidth)
        offsets = x - at[:, None]
        return kernel(offsets / bandwidth) / totals, offsets[..., None] ** powers

    def local_fit(weights, design, response):
        weighted = (weights[..., None] * design).transpose(0, 2, 1)
        return np.linalg.solve(weighted @ design, (weighted @ response)[..., None])[..., 0]

    windows = [window(j, grid) for j, grid in enumerate(grids)]
    seen = np.zeros((len(columns), len(y)))
    for _ in range(25):
        for j, (weights, design) in enumerate(windows):
            fits = local_fit(weights, design, y - y.mean() - seen.sum(axis=0) + seen[j])
            seen[j] = quadrature @ (weights * np.einsum("gip,gp->gi", design, fits))
    rest = y - seen.sum(axis=0)
    curves = [local_fit(*window(j, x), rest + seen[j])[:, 0] for j, x in enumerate(columns)]
    return np.column_stack(curves) - np.mean(curves, axis=1)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize(
    ("nobs", "kernel", "bandwidth", "size", "tolerance"),
    [
        (90, "epanechnikov", 0.25, 61, 1e-7),  # the same quadrature, and a node on every row
        (90, "gaussian", 0.1, 61, 1e-7),
        (500, "epanechnikov", 0.15, 201, 3e-3),  # binned, against a finer quadrature
        (500, "gaussian", 0.08, 201, 1e-3),
    ],
)
def test_equals_a_naive_version(degree, nobs, kernel, bandwidth, size, tolerance):
    data = simulate(nobs)
    options = {"degree": degree, "kernel": kernel, "bandwidth": bandwidth}
    result = AdditiveModel.from_formula("y ~ x + z", data, **options).fit()
    y, *columns = data[["y", "x", "z"]].to_numpy().T
    assert_allclose(
        result.components, naive_backfitting(y, columns, size=size, **options), atol=tolerance
    )


def test_agrees_with_fdapace(reference_data):
    data = pd.read_csv(reference_data / "oracles" / "sbf_input.csv")
    oracle = pd.read_csv(reference_data / "oracles" / "sbf_fdapace.csv")
    result = AdditiveModel.from_formula("y ~ x1 + x2 + x3", data, degree=0, bandwidth=0.15).fit()
    for j in "123":
        expected = np.interp(data[f"x{j}"], oracle["grid"], oracle[f"f.{j}"])
        assert_allclose(result.components[f"x{j}"], expected, atol=0.008)
    assert_allclose(result.intercept, oracle["mY"][0])


def test_differs_from_wsbackfit_only_by_its_shortcuts(reference_data):
    """One iteration of the local constant equations gives our curves, or with shortcuts theirs."""
    data = pd.read_csv(reference_data / "oracles" / "sbf_input.csv")
    theirs = pd.read_csv(reference_data / "oracles" / "sbf_wsbackfit.csv").to_numpy()
    columns = data[["x1", "x2", "x3"]].to_numpy().T
    y = data["y"].to_numpy() - theirs[:, 0] + theirs[:, 1:].sum(axis=1)  # less their linear part

    def curves(shortcuts):
        grids = np.linspace(columns.min(axis=1), columns.max(axis=1), 100).T
        steps = np.outer(grids[:, 1] - grids[:, 0], np.r_[0.5, np.ones(98), 0.5])
        kernels = norm.pdf(distance := grids[..., None] - columns[:, None], scale=0.08)
        if shortcuts:
            kernels *= np.abs(distance) < 0.08 * np.sqrt(6)
        else:
            kernels /= steps[:, None] @ kernels
        heights = kernels @ y / kernels.sum(axis=2)
        for j in [0, 1, 2] * (2 if shortcuts else 20):
            seen = np.einsum("jg,jgi->ji", steps * heights, kernels)
            heights[j] = kernels[j] @ (y - seen.sum(axis=0) + seen[j]) / kernels[j].sum(axis=1)
        for x, values in zip(columns, map(np.interp, columns, grids, heights), strict=True):
            yield values - np.polyval(np.polyfit(x, values, int(shortcuts)), x)

    ours = AdditiveModel(y, columns.T, degree=0, kernel="gaussian", bandwidth=0.08).fit()
    assert_allclose(sum(curves(False)), ours.components.sum(axis=1), atol=0.002)
    assert_allclose(sum(curves(True)), theirs[:, 1:].sum(axis=1), atol=0.005)


def test_whole_weights_fit_as_repeated_rows_do():
    data = simulate(90).assign(count=np.arange(90) % 3 + 1)
    options = {"formula": "y ~ x + z + w + g", "linear": "w", "bandwidth": 0.3}
    weighted = AdditiveModel.from_formula(data=data, weights="count", **options).fit()
    copies = data.loc[data.index.repeat(data["count"])]
    repeated = AdditiveModel.from_formula(data=copies, **options).fit()
    assert_allclose(weighted.components.loc[copies.index], repeated.components, atol=1e-8)
    assert_allclose(weighted.edf, repeated.edf)
    assert_allclose(weighted.rsquared, repeated.rsquared)


def test_weights_discount_noisy_rows():
    data = simulate(1000)
    sd = np.where(np.arange(1000) % 2, 0.05, 2.0)
    data["y"] = data["truth"] + np.random.default_rng(1).normal(0, sd)
    plain, weighted = (
        AdditiveModel.from_formula("y ~ x + z", data, weights=weights).fit()
        for weights in (None, sd**-2)
    )
    errors = [np.std(fit.fittedvalues - data["truth"]) for fit in (weighted, plain)]
    assert errors[0] < 0.02 < 0.06 < errors[1]


@pytest.mark.parametrize("weights", [np.ones(400), np.linspace(1, 9, 400)], ids=["OLS", "WLS"])
@pytest.mark.parametrize("cov_type", ["HC2", "cluster"])
def test_lines_and_factors_alone_are_least_squares(cov_type, weights):
    data = simulate()
    kwds = {"groups": np.arange(400) // 4} if cov_type == "cluster" else None
    ols = smf.wls("y ~ x + z + g", data, weights=weights).fit(cov_type=cov_type, cov_kwds=kwds)
    model = AdditiveModel.from_formula("y ~ x + z + g", data, linear=["x", "z"], weights=weights)
    result = model.fit(cov_type=cov_type, cov_kwds=kwds)
    assert_allclose(result.fittedvalues, ols.fittedvalues, atol=1e-10)
    assert_allclose(result.params, ols.params[result.params.index], atol=1e-10)
    assert_allclose(result.bse, ols.bse[result.params.index], rtol=0.01 if kwds is None else 0.1)
    new = pd.DataFrame({"x": [0.5, 3.0], "z": [0.2, -1.0], "g": ["a", "c"]})
    ours, theirs = (fit.get_prediction(new).summary_frame() for fit in (result, ols))
    assert_allclose(ours["mean"], theirs["mean"])
    assert_allclose(ours["mean_se"], theirs["mean_se"], rtol=0.01 if kwds is None else 0.1)


def test_local_linear_fit_reproduces_a_plane_inside_and_outside_the_data():
    data = simulate().eval("y = 1 + 2 * x - 3 * z")
    for bandwidth in (0.1, "cv"):
        result = AdditiveModel.from_formula("y ~ x + z", data).fit(bandwidth=bandwidth)
        assert_allclose(result.slopes, np.tile([2, -3], (400, 1)), atol=1e-5)
        new = pd.DataFrame({"x": [0.5, 4, np.nan], "z": [0.5, -2, 0.5]}, index=list("abc"))
        frame = result.get_prediction(new).summary_frame()
        assert_allclose(frame["mean"], [0.5, 15, np.nan], atol=1e-4)
        assert frame["mean_se"].notna().to_dict() == {"a": True, "b": False, "c": False}


def test_partly_linear_model():
    data = simulate(20_000)
    data["y"] += 0.7 * data["w"] + 0.4 * (data["g"] == "c")
    result = AdditiveModel.from_formula("y ~ x + z + w + g", data, linear="w").fit()
    assert list(result.params.index) == ["w", "g[T.b]", "g[T.c]"]
    assert (abs(result.params - [0.7, 0, 0.4]) < 3 * result.bse).all()
    assert_allclose(result.intercept + result.components.sum(axis=1), result.fittedvalues)
    assert_allclose(result.predict(data), data["y"] - result.resid, atol=1e-10)
    assert np.median(abs(result.slopes["x"] - 5 * np.cos(5 * data["x"]))) < 0.2


@pytest.mark.parametrize(
    ("design", "most_rmse"),
    [
        ("correlation 0.9", 0.11),
        ("changing variance, t(5)", 0.1),
        ("log-normal covariates", 0.12),
        ("trend, AR(0.6) errors", 0.17),
        ("trend, AR(0.8) errors", 0.23),
        ("75 clusters of 8", 0.16),
        ("panel, hac-panel", 0.14),
        ("Poisson response", 0.24),
        ("log-normal weights", 0.09),
    ],
)
def test_accuracy_and_coverage(design, most_rmse):
    rng = np.random.default_rng(0)
    mse, _, *coverage = np.mean([one_run(DESIGNS[design], rng) for _ in range(16)], axis=0)
    assert np.sqrt(mse) < most_rmse
    assert 0.9 < np.mean(coverage[:3]) < 0.99
    assert 0.9 < np.mean(coverage[3:]) < 0.99


def test_dependence_widens_the_windows():
    x, errors, _, _ = DESIGNS["trend, AR(0.8) errors"](np.random.default_rng(0))
    model = AdditiveModel(x[:, 0] + errors, x)
    assert model.fit().edf["x1"] < 4 < 15 < model.fit(cov_type="iid").edf["x1"]


def test_multiplier_draws_agree_with_the_exact_sandwich(monkeypatch):
    model = AdditiveModel.from_formula("y ~ x + z", simulate(), bandwidth=0.3)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(400) // 4}}
    exact = model.fit(**options).summary_frame()
    monkeypatch.setattr(additive_noise, "_MOST_SCORES", 0)
    assert_allclose(model.fit(**options).summary_frame()["bse"], exact["bse"], rtol=0.12)


def test_units_order_and_missing_rows_change_nothing():
    data = simulate()
    base = AdditiveModel.from_formula("y ~ x + z + g", data).fit(cov_type="iid")
    moved = data.sort_values("x").assign(y=1e-8 * data["y"], z=1e3 * data["z"] + 1e9)
    moved["x"] = pd.Timestamp("2020") + pd.to_timedelta(1000 * moved["x"], unit="D")
    moved = moved.astype({"z": "Float64"}).reindex([*moved.index, 400, 401])
    result = AdditiveModel.from_formula("y ~ x + z + g", moved).fit(cov_type="iid")
    assert_allclose(result.bandwidth, 1e3 * base.bandwidth, rtol=1e-6)
    assert_allclose(1e8 * result.components.sort_index(), base.components, atol=1e-6)
    assert_allclose(1e8 * result.bands().sort_index(), base.bands(), atol=1e-5)
    result.plot().canvas.draw()


def test_the_reported_bandwidth_gives_the_same_fit():
    model = AdditiveModel.from_formula("y ~ x + z", simulate())
    result = model.fit()
    assert_allclose(model.fit(bandwidth=result.bandwidth).fittedvalues, result.fittedvalues)


def test_repeated_rows_are_not_read_as_signal():
    data = simulate()
    base = AdditiveModel.from_formula("y ~ x + z", data).fit()
    repeated = pd.concat([data] * 4).sample(frac=1, random_state=0)
    result = AdditiveModel.from_formula("y ~ x + z", repeated).fit()
    assert_allclose(result.edf, base.edf, rtol=0.3)


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: np.where(x == x.max(), 1e9, x),
        lambda x: x + 1000 * (x > 0.5),
        lambda x: np.exp(12 * x),
    ],
    ids=["outlier", "gap", "skew"],
)
def test_awkward_covariates(distort):
    data = simulate(1000)
    result = AdditiveModel.from_formula("y ~ x + z", data.assign(x=distort(data["x"]))).fit()
    assert result.adaptive == ["x"]
    assert np.std(result.fittedvalues - data["truth"]) < 0.07
    assert np.isfinite(result.summary_frame()).all(axis=None)


def test_few_values_and_fast_curves_are_resolved():
    rng = np.random.default_rng(0)
    steps, x = rng.integers(5, size=20_000), rng.random(20_000)
    truth = (-1.0) ** steps + np.sin(100 * x)
    result = AdditiveModel(truth + rng.normal(0, 0.2, 20_000), np.c_[steps, x]).fit()
    assert np.std(result.fittedvalues - truth) < 0.03


def test_terms_that_cannot_be_told_apart():
    data = simulate().assign(x=lambda d: (30 * d["x"]).round())
    with pytest.raises(ValueError, match=r"x, z, I\(x - z\) cannot be told apart"):
        AdditiveModel.from_formula("y ~ x + z + I(x - z)", data).fit()
    with pytest.raises(ValueError, match="cannot be told apart"):
        AdditiveModel.from_formula("y ~ x + I(x ** 2)", data, linear="I(x ** 2)").fit()
    result = AdditiveModel.from_formula("y ~ x + I(x ** 2) + z", data).fit()
    assert "Only their sum" in result.summary().extra_txt
    assert result.bands()["x", "bse"].isna().all()
    assert result.bands()["z", "bse"].between(0.01, 0.3).all()
    assert 0.02 < np.median(result.get_prediction().se_mean) < 0.1
    result.plot().canvas.draw()


def test_results_print_plot_pickle_and_keep_their_own_arrays():
    data = simulate().rename(columns={"x": "$a<b$"})
    result = AdditiveModel(data["y"], data[["$a<b$", "z", "g"]], linear="z").fit()
    restored = pickle.loads(pickle.dumps(result))
    data.loc[:, ["y", "z", "$a<b$"]] = 0.0
    assert "$a&lt;b$" in result.summary().as_html()
    pd.testing.assert_frame_equal(restored.summary_frame(), result.summary_frame())
    assert [len(result.plot(kind).axes) for kind in ("components", "slopes")] == [3, 2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bandwidth": [1, 2, 3]}, ValueError, r"needs 2 values \(x, z\), received 3"),
        ({"bandwidth": -1}, ValueError, "positive"),
        ({"bandwidth": 1e-6}, LimitError, "widen the bandwidth"),
        ({"linear": "zz"}, ValueError, "Did you mean 'z'"),
        ({"weights": np.arange(6000)}, ValueError, "weights must be one positive number"),
        ({"degree": 2}, ValueError, "degree must be 0"),
        ({"kernel": "box"}, ValueError, "kernel must be one of"),
        ({"formula": "I(0 * y) ~ x"}, ValueError, "is constant"),
        ({"formula": "y ~ x + C(z)"}, LimitError, "the limit is 5,000"),
        ({"data": simulate(8)}, ValueError, "too few rows"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        AdditiveModel.from_formula(
            **{"formula": "y ~ x + z", "data": simulate(6000)} | options
        ).fit()
