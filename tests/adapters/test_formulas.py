"""Raw variables behind formula fits, and frames that changed after the fit."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from statsmodels_zeta import from_curve_fit, from_predictions
from statsmodels_zeta.adapters.fits import reading
from statsmodels_zeta.adapters.formulas.namespaces import reads_formulas
from statsmodels_zeta.core.errors import LimitError, NoCovariatesError

read_fit = reads_formulas(reading.read_fit)  # as a public function calls it

FORMULAIC = (
    getattr(getattr(statsmodels.formula, "options", None), "formula_engine", "") == "formulaic"
)


pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")


def found(fit, *args, **options):
    return {c.name: c for c in read_fit(fit, *args, **options).covariates}


def previous(values):
    return np.r_[np.nan, np.asarray(values)[:-1]]


def squash(values):
    return values / (1 + abs(values))


@pytest.mark.parametrize(
    ("terms", "numeric", "factors"),
    [
        ("x + I(x**2)", ["x"], []),
        ("bs(x, df=4)", ["x"], []),
        ("bs(x, df=4):g", ["x"], ["g"]),
        ("cr(x, df=4) - 1", ["x"], []),
        ("x:z", ["x", "z"], []),
        ("g:x", ["x"], ["g"]),
        ("g * flag", [], ["g", "flag"]),
        ("np.log(x) + center(z)", ["x", "z"], []),
        ("I(x - x.mean()) + I(z / w.max())", ["x", "z"], []),
        ('Q("a b") + I(Q("a b")**2)', ["a b"], []),
        ("C(k)", [], ["k"]),
        ("C(k, Sum)", [], ["k"]),
        ("C(g, Treatment('south'))", [], ["g"]),
        ("C(k) + k:x", ["k", "x"], []),
        ("C(x > 2)", ["x"], []),
        ("I(g == 'north')", [], ["g"]),
        ("np.where(z > 0, x, 0)", ["x", "z"], []),
        ("squash(z)", ["z"], []),
        ("z.clip(0, 1)", ["z"], []),
        ("C(day.dt.month)", [], ["day.dt.month"]),
        ("y.shift(1) + I(y.shift(1)**2)", ["y.shift(1)"], []),
        ("np.log(x.shift(2)) + x", ["x", "x.shift(2)"], []),
        ("x.diff()", ["x.diff()"], []),
        ("I(x - x.shift(1))", ["x - x.shift(1)"], []),
        ("previous(y)", ["previous(y)"], []),
        ("y.groupby(firm).shift(1)", ["y.groupby(firm).shift(1)"], []),
        ("I(y / x) + z", ["y / x", "z"], []),
    ],
)
def test_raw_variables(any_size, terms, numeric, factors):
    if FORMULAIC and "groupby" in terms:
        pytest.skip("formulaic cannot parse chained calls")
    covariates = found(smf.ols(f"y ~ {terms}", any_size).fit())
    assert sorted(n for n, c in covariates.items() if c.levels is None) == sorted(numeric)
    assert sorted(n for n, c in covariates.items() if c.levels) == sorted(factors)
    for name in covariates.keys() & set(any_size):
        kept = any_size[name].iloc[-len(covariates[name].values) :]
        assert_array_equal(covariates[name].decode(covariates[name].values), kept)


def test_namespace_variables(data):
    outside, matrix, power = data.w.to_numpy(), data[["x", "z"]].to_numpy(), 3
    fit = read_fit(smf.ols("y ~ np.log(outside) + I(matrix[:, 1]**power)", data).fit())
    covariates = {covariate.name: covariate for covariate in fit.covariates}
    assert list(covariates) == ["outside", "matrix[:, 1]"]
    assert_array_equal(covariates["outside"].values, outside)
    assert_array_equal(covariates["matrix[:, 1]"].values, matrix[:, 1])
    fit = read_fit("y ~ squash(outside) + I(x**power)", data)
    assert [covariate.name for covariate in fit.covariates] == ["outside", "x"]
    assert_allclose(fit.jacobian[:, 2], data.x**power)


def test_variables_of_a_function_that_has_returned(data):
    def fit():
        hidden = data.w.to_numpy()  # noqa: F841
        return smf.ols("y ~ x + hidden + I(hidden**2)", data).fit()

    covariates = found(fit())
    assert list(covariates) == ["x", "hidden"]
    assert_array_equal(covariates["hidden"].values, data.w)


@pytest.mark.skipif(not hasattr(statsmodels.formula, "options"), reason="needs statsmodels 0.15")
def test_backticks_and_lag(data, monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    fit = smf.ols("y ~ np.exp(`a b`) + poly(x, 2) + lag(z, 1)", data).fit()
    assert list(found(fit)) == list(found(fit.model.formula, data)) == ["a b", "x", "lag(z, 1)"]


def test_the_response_is_never_a_covariate(data):
    assert list(found(smf.ols("y ~ x + np.log(y)", data).fit())) == ["x"]
    assert list(found(smf.ols("I(y / x) ~ x", data).fit())) == ["x"]
    assert list(found(smf.ols("y.diff() ~ y.shift(1)", data).fit())) == ["y.shift(1)"]
    with pytest.raises(ValueError, match="'y', which is the response"):
        read_fit("y ~ x", data, covariates=["x", "y"])


@pytest.mark.parametrize("as_string", [False, True])
def test_terms_are_evaluated_before_rows_are_dropped(data, as_string):
    if as_string or not FORMULAIC:  # with formulaic, statsmodels cannot fit such labels
        data.index = np.arange(len(data)) // 3
    data.iloc[[4, 50], data.columns.get_loc("x")] = np.nan
    formula = "y ~ x + z.shift(1)"
    fit = read_fit(formula, data) if as_string else read_fit(smf.ols(formula, data).fit())
    positions = np.delete(np.arange(len(data)), [0, 4, 50])
    assert_array_equal(fit.rows.positions, positions)
    assert fit.rows.supplied == len(data)
    assert fit.rows.labels.equals(data.index[positions])
    assert_array_equal(fit.covariates[1].values, data.z.to_numpy()[positions - 1])


def test_subset_and_dict(data):
    fit = read_fit(smf.ols("y ~ np.log(x)", data, subset=data.z > 0).fit())
    assert_array_equal(fit.covariates[0].values, data.x[data.z > 0])
    table = {"y": data.y.to_numpy(), "x": data.x.where(data.z > -1).to_numpy()}
    with warnings.catch_warnings(action="ignore"):  # statsmodels 0.15 deprecates dicts
        fit = smf.ols("y ~ np.log(x)", table).fit()
    for model in (fit, "y ~ np.log(x)"):
        assert_array_equal(found(model, table)["x"].values, data.x[data.z > -1])


def test_ordered_categories_keep_their_order(data):
    order = ["west", "unused", "north", "south"]
    data["g"] = pd.Categorical(data.g, order, ordered=True)
    assert found("y ~ g + x", data)["g"].levels == ("west", "north", "south")


EDITS = {
    "sort": lambda d: d.sort_values("w", inplace=True),
    "sort and renumber": lambda d: d.sort_values("w", inplace=True, ignore_index=True),
    "drop rows": lambda d: d.drop(index=[1, 2], inplace=True),
    "drop columns": lambda d: d.drop(columns=["x", "g"], inplace=True),
}


@pytest.mark.parametrize("terms", ["x", "np.log(x)", "bs(x, df=4)", "g", "x:g", "bs(x, df=4):g"])
@pytest.mark.parametrize("edit", EDITS)
def test_a_changed_frame_is_refused(any_size, terms, edit):
    original = any_size.copy()
    fit = smf.ols(f"y ~ {terms}", any_size).fit()
    EDITS[edit](any_size)
    with pytest.raises(ValueError, match="changed since the model was fitted"):
        read_fit(fit)
    with pytest.raises(ValueError, match="changed since the model was fitted"):
        read_fit(fit, covariates=["z"])
    assert_array_equal(found(fit, covariates=original.z)["z"].values, original.z)
    assert found(fit, original).keys() <= {"x", "g"}


@pytest.mark.parametrize("terms", ["x", "np.log(x)", "I(x**2):z", "bs(x, df=4)"])
def test_a_rescaled_column_is_refused(any_size, terms):
    fit = smf.ols(f"y ~ {terms}", any_size).fit()
    any_size["x"] *= 1.01
    with pytest.raises(ValueError, match="changed since"):
        read_fit(fit)


def test_harmless_changes_are_accepted(data):
    data.loc[5, "x"] = np.nan
    fit = smf.ols("y ~ x", data).fit()
    expected = data.z.drop(5).to_numpy()
    data["new"] = data.z
    data.index = data.index[::-1]
    assert_array_equal(found(fit, covariates="new")["new"].values, expected)
    data.dropna(inplace=True)
    assert_array_equal(found(fit, covariates="new")["new"].values, expected)


def test_a_sort_is_seen_through_the_response(data):
    fit = smf.ols("y ~ 1", data).fit()
    shuffled = data.sort_values("x", ignore_index=True)
    with pytest.raises(ValueError, match="does not line up"):
        read_fit(fit, shuffled, covariates="x")
    assert_array_equal(found(fit, data.sort_values("x"), covariates="x")["x"].values, data.x)
    data.sort_values("x", inplace=True, ignore_index=True)
    with pytest.raises(ValueError, match="changed since"):
        read_fit(fit, covariates="x")


def test_edited_arrays_are_refused(data):
    exog = sm.add_constant(data[["x", "z"]].to_numpy())
    fit = sm.OLS(data.y.to_numpy(), exog).fit()
    exog[:, 1] *= 100
    with pytest.raises(ValueError, match="arrays have changed"):
        read_fit(fit)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
def test_single_precision_arrays_are_not_taken_for_edited(data):
    exog = sm.add_constant(data[["x", "z"]].to_numpy() + 1000).astype(np.float32)
    results = sm.OLS((data.y + 1000).to_numpy(np.float32), exog).fit()
    assert_allclose(read_fit(results).resid, results.resid, atol=1e-3)


def test_a_later_sort_does_not_move_named_columns(data):
    fit, expected = read_fit(smf.ols("y ~ x", data).fit()), data.z.to_numpy().copy()
    data.sort_values("x", inplace=True, ignore_index=True)
    assert_array_equal(fit.rows.align("z", "z"), expected)


def test_a_boolean_response(data):
    assert_array_equal(read_fit("flag ~ x", data).response, data.flag)


def test_unpickled_and_emptied_fits(data):
    fit = smf.ols("y ~ bs(x, df=4) + g", data).fit()
    assert list(found(pickle.loads(pickle.dumps(fit)))) == list(found(fit))
    fit.remove_data()
    with pytest.raises(ValueError, match="remove_data"):
        read_fit(fit)


def test_intercept_only_and_constant_covariates(data):
    fit = smf.ols("y ~ 1", data).fit()
    with pytest.raises(NoCovariatesError, match="covariates="):
        read_fit(fit)
    assert read_fit(fit, need_covariates=False).covariates == ()
    record = read_fit("y ~ x + one", data.assign(one=3.0))
    assert [c.name for c in record.covariates] == ["x"]
    assert record.notes == ("Dropped as constant: one.",)


def test_a_formula_is_fitted_as_statsmodels_would(data):
    formula = "np.log(y) ~ x * g + bs(z, df=4)"
    ours, theirs = read_fit(formula, data), smf.ols(formula, data).fit()
    assert ours.param_names == tuple(theirs.params.index)
    assert_allclose(ours.params, theirs.params, atol=1e-10)
    assert_allclose(ours.resid, theirs.resid, atol=1e-12)
    assert_allclose([ours.aic, ours.bic], [theirs.aic, theirs.bic])


@pytest.mark.parametrize(
    "dtypes",
    [
        {"x": "float32", "k": "int32"},
        {"x": "Float64", "k": "Int64", "g": "string", "y": "Float64", "flag": "boolean"},
        {"x": "float64[pyarrow]", "k": "int32[pyarrow]", "g": pd.ArrowDtype(pyarrow.string())},
        {"x": object, "g": "category"},
    ],
)
def test_dtypes_with_missing_values(data, dtypes):
    data.loc[3, "x"], data.loc[9, "g"] = np.nan, None
    formula = "y ~ x + k + g + flag"
    clean, other = read_fit(formula, data), read_fit(formula, data.astype(dtypes))
    assert_allclose(other.resid, clean.resid, atol=1e-6)
    theirs = {c.name: c.values for c in other.covariates}
    for covariate in clean.covariates:
        assert_allclose(theirs[covariate.name], covariate.values, rtol=1e-6)


def test_units(data):
    data["k"] = data.k + data.firm
    clean = read_fit("y ~ x + k", data)
    moved = read_fit("y ~ x + k", data.assign(x=data.x * 1e-8, k=data.k + 1e14))
    assert_allclose(moved.resid, clean.resid, atol=1e-9)
    assert_allclose(
        read_fit("y ~ x + k", data.assign(y=data.y + 1e14)).resid, clean.resid, atol=0.04
    )
    tiny = read_fit(smf.ols("y ~ x + k", data.assign(y=data.y * 1e-8)).fit())
    assert_allclose(tiny.resid, clean.resid * 1e-8)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("name", ["x", "y"])
def test_a_huge_shift_keeps_the_residuals_of_the_fit(data, name):
    data[name] += 1e14
    for fit in (smf.ols("y ~ x", data).fit(), sm.OLS(data.y, sm.add_constant(data.x)).fit()):
        assert_allclose(read_fit(fit).resid, fit.resid)


def test_timestamps(data):
    fit = read_fit("y ~ day", data)
    assert_allclose(fit.resid, read_fit("y ~ t", data.assign(t=data.index)).resid, atol=1e-10)
    for covariate in (fit.covariates[0], found("y ~ x", data, covariates="day")["day"]):
        assert (covariate.decode(covariate.values) == data.day).all()
    assert found("y ~ day", data, covariates="day")["day"].is_time


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(y=1 + 2 * d.x), "fits exactly"),
        (lambda d: d.assign(y=1e6 + 2 * d.x), "fits exactly"),
        (lambda d: d.head(2), "2 parameters, 2 rows"),
        (lambda d: d.assign(y=4.0), "'y' is constant"),
        (lambda d: d.assign(x=d.x.astype(str)), "'x' holds numbers stored as text"),
        (lambda d: d.assign(x=d.k.astype(str)), "'x' holds numbers stored as text"),
    ],
)
def test_degenerate_data(data, change, message):
    data = change(data)
    for model in ("y ~ x", smf.ols("y ~ x", data).fit()):
        with pytest.raises(ValueError, match=message):
            read_fit(model, data)


def test_errors_of_a_formula(data):
    for name in "xy":
        with pytest.raises(ValueError, match=f"'{name}' has 1 infinite"):
            read_fit("y ~ x", data.assign(**{name: data[name].where(data.index != 3, np.inf)}))
    with pytest.raises(ValueError, match="is infinite on some rows"):
        read_fit("y ~ I(1 / k)", data)
    with pytest.raises(ValueError, match=r"'np.log\(k\)' has \d+ infinite"):
        read_fit("y ~ np.log(k)", data)
    with pytest.raises(ValueError, match="'y' holds numbers stored as text"):
        read_fit("y ~ x", data.astype({"y": str}))
    with pytest.raises(ValueError, match="needs data="):
        read_fit("y ~ x")
    with pytest.raises(ValueError, match="needs a response"):
        read_fit("x + z", data)
    with pytest.raises(ValueError, match="no row"):
        read_fit("y ~ x", data.assign(x=np.nan))
    assert found("y ~ C(k)", data.astype({"k": str}))["k"].levels == ("0", "1", "2", "3")


def test_the_data_is_not_modified(data):
    data = data.astype({"x": "Float32"})
    before = data.copy()
    read_fit("y ~ x + day + g", data).refit(data.z.to_numpy(), None)
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize("term", ["bs(x, df=4)", "cr(x, df=4)", "center(x)", "standardize(x)"])
def test_a_missing_value_under_a_stateful_transform(data, term):
    data.loc[5, "x"] = np.nan
    fit = read_fit(f"y ~ {term} + z", data)
    assert_allclose(fit.resid, read_fit(f"y ~ {term} + z", data.dropna()).resid, atol=1e-9)
    assert [covariate.name for covariate in fit.covariates] == ["x", "z"]
    assert fit.notes == ()


def test_a_stateful_transform_of_a_lag(data):
    fit = read_fit("y ~ bs(x.shift(1), df=4)", data)
    lagged = data.assign(lag=data.x.shift(1)).dropna()
    assert_allclose(fit.resid, smf.ols("y ~ bs(lag, df=4)", lagged).fit().resid, atol=1e-9)
    assert_allclose(fit.covariates[0].values, lagged.lag)


@pytest.mark.parametrize("which", ["Intercept", "g[T.south]", "w"])
def test_columns_dropped_from_a_design(data, which):
    results = smf.ols("y ~ g + w + np.log(x) + z", data, drop_cols=[which]).fit()
    fit = read_fit(results)
    assert_allclose(fit.resid, results.resid)
    assert {c.name for c in fit.covariates} == {"g", "w", "x", "z"} - {which}


def test_too_many_parameters_are_refused_before_any_work_on_them(monkeypatch):
    y = np.random.default_rng(0).normal(size=20)
    wide = np.broadcast_to(y[:, None], (20, 3001))
    results = sm.regression.linear_model.OLSResults(sm.OLS(y, wide, hasconst=False), np.ones(3001))
    labels = pd.DataFrame({"y": np.resize(y, 4000), "firm": np.arange(4000)})
    monkeypatch.delattr(np.linalg, "eigh")
    monkeypatch.setattr(sm.OLS, "from_formula", None)
    for read in (
        lambda: from_predictions(y, y / 2, y, jacobian=wide),
        lambda: from_curve_fit(None, y, y, np.ones(3001)),
        lambda: read_fit(results),
        lambda: read_fit("y ~ C(firm)", labels),
    ):
        with pytest.raises(LimitError, match="the limit is 3000; absorb"):
            read()


def test_a_timestamp_in_brackets_is_a_trend(data):
    expected = read_fit("y ~ g + (t + x):g", data.assign(t=data.index))
    assert_allclose(read_fit("y ~ g + (day + x):g", data).resid, expected.resid, atol=1e-8)
