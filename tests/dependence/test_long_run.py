"""Each variance against a dense version, and against statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats import sandwich_covariance as sandwich

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.dependence import lag_sums
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.serial import Serial
from statsmodels_zeta.dependence.spatial import Spatial

KINDS = {
    "iid": ("iid", {}),
    "block": ("block", {"block_length": 6, "time": "tick"}),
    "HAC": ("HAC", {"maxlags": 4, "time": "tick"}),
    "parzen": ("HAC", {"maxlags": 4, "time": "tick", "kernel": "parzen"}),
    "cluster": ("cluster", {"groups": "firm"}),
    "two-way": ("cluster", {"groups": ["firm", "year"]}),
    "panel": ("hac-panel", {"groups": "firm", "time": "year", "maxlags": 2}),
    "groupsum": ("hac-groupsum", {"time": "year", "maxlags": 2}),
    "spatial": ("spatial", {"coords": ["east", "north"], "cutoff": 0.2}),
}


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.random((300, 3)), columns=["x", "east", "north"])
    frame["unit"], frame["year"] = np.divmod(np.arange(300), 15)
    shocks = rng.normal(size=20)[frame["unit"]] + rng.normal(size=15)[frame["year"]]
    frame["y"] = frame["x"] + shocks + rng.normal(size=300)
    return frame.assign(firm="f" + frame["unit"].astype(str), tick=np.arange(300))


def covariance(frame, cov_type, options):
    fit = read_fit(smf.ols("y ~ x", frame).fit())
    scores = np.linalg.pinv(fit.jacobian).T * fit.resid[:, None]
    return choose_dependence(fit, cov_type, options).long_run(scores)


@pytest.mark.parametrize("length", [1, 2, 7, 40])
def test_block_is_the_moving_block_formula(length):
    scores = np.random.default_rng(0).normal(3, size=(90, 3))
    means = np.array([scores[i : i + length].mean(axis=0) for i in range(91 - length)])
    expected = 90 * length * np.cov(means.T, bias=True)
    found = Serial(times=np.arange(90), length=length).long_run(scores)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_variances_equal_those_of_statsmodels(data):
    unit, year = data["unit"].to_numpy(copy=True), data["year"].to_numpy(copy=True)
    plain = {"use_correction": False}
    uniform = {"maxlags": 3, "kernel": sandwich.weights_uniform}
    for name, theirs, ours in [
        ("HC0", None, None),
        ("HAC", {"maxlags": 5}, {"maxlags": 5}),
        ("HAC", uniform, uniform),
        ("hac-panel", {"groups": unit, "maxlags": 3} | plain, {"groups": "firm", "maxlags": 3}),
        ("hac-panel", {"time": year, "maxlags": 3} | plain, {"time": "year", "maxlags": 3}),
        ("hac-groupsum", {"time": year, "maxlags": 2} | plain, {"time": "year", "maxlags": 2}),
        ("cluster", {"groups": unit}, {"groups": "firm"}),
        ("cluster", {"groups": np.column_stack([unit, year])}, {"groups": ["firm", "year"]}),
    ]:
        expected = smf.ols("y ~ x", data).fit(cov_type=name, cov_kwds=theirs).cov_params()
        lost = 298 / 299 if name == "cluster" else 1
        np.testing.assert_allclose(covariance(data, name, ours), expected * lost, rtol=1e-9)


def test_uncorrected_two_way_sums_equal_those_of_statsmodels(data):
    ways = data[["unit", "year"]].to_numpy(copy=True)
    options = {"groups": ways, "use_correction": False}
    fit = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds=options)
    scores = fit.model.pinv_wexog.T * fit.resid.to_numpy()[:, None]
    found = Clustered(codes=ways[:, 0], second=ways[:, 1]).cluster_sums(scores, corrected=False)
    np.testing.assert_allclose(found, fit.cov_params())


@pytest.mark.parametrize("weights", [None, np.array([1, 0.7, 0.2, 0.05])])
def test_gaps_and_units_match_a_dense_kernel(weights):
    rng = np.random.default_rng(1)
    units, times = np.divmod(rng.permutation(200)[:120], 40)
    scores = rng.normal(size=(120, 2))
    lags = np.minimum(np.abs(times[:, None] - times), 4)
    kernel = np.append(1 - np.arange(4) / 4 if weights is None else weights, 0)[lags]
    centred = scores - scores.mean(axis=0)
    serial = Serial(cov_type="hac-panel", times=times, units=units, length=4, lag_weights=weights)
    expected = centred.T @ (kernel * (units[:, None] == units)) @ centred
    np.testing.assert_allclose(serial.long_run(scores), expected, rtol=1e-10)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_spatial_kernel_is_close_to_conleys(axes):
    coords = np.random.default_rng(2).random((150, axes))
    kernel = Spatial(coords=coords, cutoff=0.3).apply_kernel(np.eye(150))
    exact = np.prod(np.maximum(1 - np.abs(coords[:, None] - coords) / 0.3, 0), axis=2)
    np.testing.assert_allclose(np.diag(kernel), 1)
    assert np.abs(kernel - exact).max() < 0.17
    assert kernel.sum() == pytest.approx(exact.sum(), rel=0.03)
    assert np.linalg.eigvalsh(kernel)[0] > -1e-10


def on_earth(data, latitude, longitude, cutoff):
    options = {"latitude": latitude, "longitude": longitude, "cutoff": cutoff}
    return choose_dependence(read_fit("y ~ x", data), "spatial", options)


@pytest.mark.parametrize("centre", [(0, 0), (62, 10), (-17, 180), (-45, -100)])
def test_degrees_give_the_kernel_of_a_map_in_km(data, centre):
    east, north = 600 * (data[["east", "north"]].to_numpy().T - 0.5)
    latitude = centre[0] + north / 111.195
    longitude = centre[1] + east / 111.195 / np.cos(np.radians(latitude))
    found = on_earth(data, latitude, (longitude + 180) % 360 - 180, 100)
    flat = Spatial(coords=np.column_stack([east, north]), cutoff=100)
    exact = np.prod([np.maximum(1 - np.abs(v[:, None] - v) / 100, 0) for v in (east, north)], 0)
    kernel = found.apply_kernel(np.eye(300))
    assert np.abs(kernel - exact).max() < 0.2
    assert kernel.sum() == pytest.approx(exact.sum(), rel=0.04)
    assert found.dof == pytest.approx(flat.dof, rel=0.04)
    assert found.description == "spatial, cutoff 100 km"


@pytest.mark.parametrize("south", [-1.0, 0.99], ids=["globe", "pole"])
def test_weights_fall_with_the_great_circle_distance(data, south):
    latitude, longitude = np.arcsin(south + (1 - south) * data.north), 2 * np.pi * data.east
    cutoff = 1500 * np.sqrt(1 - south)
    kernel = on_earth(data, np.degrees(latitude), np.degrees(longitude), cutoff).apply_kernel(
        np.eye(300)
    )
    a, b = latitude.to_numpy(), longitude.to_numpy()
    haversine = np.sin((a[:, None] - a) / 2) ** 2
    haversine += np.outer(np.cos(a), np.cos(a)) * np.sin((b[:, None] - b) / 2) ** 2
    cutoffs = 2 * 6371 * np.arcsin(np.sqrt(haversine)) / cutoff
    assert kernel[cutoffs < 0.2].min() > 0.6
    assert kernel[cutoffs > 1.75].max() == 0


def test_two_way_variance_is_never_negative():
    first, second = np.divmod(np.arange(36), 6)
    scores = (-1.0) ** (first + second) + 0.01 * first
    assert Clustered(codes=first, second=second).long_run(scores)[0, 0] > 0


@pytest.mark.parametrize("kind", KINDS)
def test_order_of_rows_does_not_matter(data, kind):
    shuffled = data.sample(frac=1, random_state=0)
    np.testing.assert_allclose(covariance(shuffled, *KINDS[kind]), covariance(data, *KINDS[kind]))


@pytest.mark.parametrize("kind", KINDS)
def test_multipliers_folds_and_pickling(data, kind):
    fit = read_fit(smf.ols("y ~ x", data.sample(frac=1, random_state=0)).fit())
    dependence = pickle.loads(pickle.dumps(choose_dependence(fit, *KINDS[kind])))
    rng = np.random.default_rng(0)
    draws = dependence.multipliers(rng, 4000)
    assert draws.shape == (4000, 300)
    assert np.abs(draws.mean(axis=0)).max() < 0.08
    assert np.abs(draws.var(axis=0) - 1).max() < 0.12
    if kind not in ("two-way", "parzen"):
        assert np.var(draws @ fit.resid) == pytest.approx(
            dependence.long_run(fit.resid)[0, 0], rel=0.15
        )
    folds = dependence.folds(3, rng)
    assert np.bincount(folds).min() > 60
    together = np.corrcoef(draws.T) > 0.7
    assert (folds[:, None] == folds)[together].mean() > 0.85
    assert 1 <= dependence.dof < 300


def test_dropped_rows_leave_gaps(data):
    data.loc[[10, 11, 150], "y"] = np.nan
    options = {"maxlags": 4}
    dated = covariance(data.dropna(), "HAC", options | {"time": "tick"})
    np.testing.assert_allclose(covariance(data, "HAC", options), dated)
    assert not np.allclose(covariance(data.dropna(), "HAC", options), dated, rtol=1e-5)
    by_name = covariance(data, "cluster", {"groups": "firm"})
    for groups in (data["unit"].to_numpy(), data.dropna()["firm"].tolist()):
        np.testing.assert_allclose(covariance(data, "cluster", {"groups": groups}), by_name)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000", periods=300, freq="MS"),
        pd.date_range("2000", periods=300, freq="B", tz="Europe/Oslo"),
        pd.period_range("1950Q1", periods=300, freq="Q"),
    ],
)
def test_dates_restore_the_order(data, index):
    expected = covariance(data, "HAC", {"maxlags": 4})
    shuffled = data.set_index(index).sample(frac=1, random_state=0)
    np.testing.assert_allclose(covariance(shuffled, "HAC", {"maxlags": 4}), expected)


def test_panel_stacked_by_period_needs_no_time(data):
    options = {"groups": "firm", "maxlags": 2}
    by_period = covariance(data.sort_values(["year", "unit"]), "hac-panel", options)
    np.testing.assert_allclose(by_period, covariance(data, "hac-panel", options))


@pytest.mark.parametrize(
    ("cov_type", "options", "message"),
    [
        ("HC9", None, "cov_type must be one of"),
        ("HAC", {"maxlag": 3}, "Did you mean 'maxlags'"),
        ("HAC", {"maxlags": -1}, "at least 0"),
        ("HAC", {"kernel": "box"}, "kernel must be one of"),
        ("block", {"block_length": 200}, "at most 150"),
        ("block", {"time": "year"}, "time repeats"),
        ("block", {"time": "firm"}, "time holds text"),
        ("cluster", None, "needs 'groups'"),
        ("cluster", {"groups": np.arange(300) % 2}, "at least 4 clusters, received 2"),
        ("cluster", {"groups": np.arange(7)}, "received 7"),
        ("hac-panel", {"maxlags": 2}, "'groups' or 'time'"),
        ("spatial", {"coords": ["east", "north"], "cutoff": 50}, "most rows neighbours"),
        ("spatial", {"coords": ["east", "north"], "cutoff": 0}, "positive distance"),
        ("spatial", {"coords": "firm", "cutoff": 1}, "must hold numbers"),
        ("spatial", {"latitude": "north", "cutoff": 1}, "both 'latitude' and 'longitude'"),
        (
            "spatial",
            {"coords": "x", "latitude": "north", "longitude": "east", "cutoff": 1},
            "or else",
        ),
        ("spatial", {"latitude": "tick", "longitude": "east", "cutoff": 1}, "from -90 to 90"),
        ("spatial", {"latitude": "north", "longitude": 2 * np.arange(300), "cutoff": 1}, "to 598"),
        ("spatial", {"latitude": "north", "longitude": "east", "cutoff": 9e3}, "one, in km"),
    ],
)
def test_bad_options(data, cov_type, options, message):
    with pytest.raises(ValueError, match=message):
        covariance(data, cov_type, options)


def test_auto_inherits_from_the_fit(data):
    hac = smf.ols("y ~ x", data).fit(cov_type="HAC", cov_kwds={"maxlags": 3})
    assert choose_dependence(read_fit(hac)).description == "HAC, 3 lags"
    assert choose_dependence(read_fit(hac), cov_kwds={"maxlags": 1}).description == "HAC, 1 lag"
    assert choose_dependence(read_fit(hac), "iid").cov_type == "iid"
    clustered = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds={"groups": data["unit"]})
    assert choose_dependence(read_fit(clustered)).dof == 19


@pytest.mark.parametrize("cov_type", ["block", "HAC"])
@pytest.mark.parametrize("length", [1, 4, 30])
def test_a_series_summed_in_stretches_equals_one_summed_whole(cov_type, length, monkeypatch):
    rng = np.random.default_rng(length)
    times, scores = np.cumsum(rng.choice([1, 1, 1, 2, 50], 1500)), rng.normal(3, size=(1500, 2))
    serial = Serial(times=rng.permutation(times), length=length, cov_type=cov_type)
    whole = serial.long_run(scores)
    monkeypatch.setattr(lag_sums, "_STRETCH_ROWS", 1)
    np.testing.assert_allclose(serial.long_run(scores), whole, rtol=1e-10)
