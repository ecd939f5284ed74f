"""Formulas, functions and data as people write them."""

import numba
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from statsmodels_zeta import NonlinearModel
from statsmodels_zeta.adapters.fits.reading import read_fit

DECAY, START = "y ~ a * exp(-b * x)", {"a": 1.0, "b": 1.0}


def decay(x, a, b):
    return a * np.exp(-b * x)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.integers(1, 6, 80)
    y = decay(x, 3, 0.4) + rng.normal(0, 0.1, 80)
    return pd.DataFrame({"x": x, "y": y, "z": rng.normal(size=80), "g": list("ab") * 40})


@pytest.fixture
def expected(data):
    return NonlinearModel.from_formula(DECAY, data, START).fit()


def names_of(fit, **options):
    return [covariate.name for covariate in read_fit(fit, **options).covariates]


@pytest.mark.parametrize(
    "right",
    [
        "a * np.exp(-b * x)",
        "a * np.e^(-b * x)",
        "decay(x, b=b, a=a)",
        'a * exp(-b * Q("x ^ 1"))',
        "a * exp(-b * exp)",
        "a * exp(-b * log(exp(exp)))",
        "a * exp(-b * sqrt(power(x, power)))",
        "a * exp(-b * `x ^ 1`)",
        "a * exp(-b * outside / two)",
        "a * exp(-b * exp(log(x)))",
        "a * exp(-x.clip(0, None) * b)",
        "np.prod([a + 0 * x, exp(-b * x)], axis=0)",
    ],
)
def test_ways_to_write_one_model(data, expected, right):
    outside, two, power = 2 * data.x.to_numpy(), 2, 2  # noqa: F841
    data = data.assign(**{"x ^ 1": data.x, "exp": data.x, "a": 5.0})
    fit = NonlinearModel.from_formula(f"y ~ {right}", data, START).fit()
    assert_allclose(fit.summary_frame(), expected.summary_frame(), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["Int64", "int8", "float32", "int64[pyarrow]", "object"])
def test_dtypes_missing_rows_and_repeated_labels(data, expected, dtype):
    messy = pd.concat([data, data.head(2).assign(y=np.nan)]).astype({"x": dtype})
    formula = "y ~ a * exp(-b * sqrt(x * x * 100) / 10)"
    for model in (
        NonlinearModel.from_formula(formula, messy, START),
        NonlinearModel(messy.y, messy.x, decay, START),
    ):
        fit = model.fit()
        assert_allclose(fit.params, expected.params)
        assert fit.resid.index.equals(data.index)
        assert "2 dropped" in fit.summary().as_text()


@pytest.mark.parametrize(
    ("layout", "func"),
    [
        (lambda d: d[["x", "z"]], lambda x, a, b: decay(x["x"], a, b)),
        (lambda d: {"x": d.x, "g": d.g}, lambda x, a, b: decay(x["x"], a, b) * (x["g"] != "c")),
        (lambda d: d[["x", "z"]].to_numpy(), lambda x, a, b: decay(x[:, 0], a, b)),
        (lambda d: (d.x, d.z), lambda x, a, b: decay(x[0], a, b)),
        (lambda d: d.x.tolist(), lambda x, *p: decay(x, *p)),
    ],
)
def test_layouts_of_exog(data, expected, layout, func):
    fit = NonlinearModel(data.y, layout(data), func, [1, 1]).fit()
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.predict(layout(data.head(3))), expected.fittedvalues[:3])


def test_a_function_may_index_by_an_integer_column_or_work_in_single_precision(data, expected):
    indexed = NonlinearModel(
        data.y, data[["x"]], lambda d, a, b: decay(np.arange(6), a, b)[d.x], START
    )
    single = NonlinearModel(data.y, data.x, lambda x, a, b: decay(x, a, b).astype("f4"), START)
    assert_allclose(indexed.fit().params, expected.params)
    assert_allclose(single.fit().tvalues, expected.tvalues, rtol=1e-3)


def test_start_sets_the_order_and_a_jacobian_is_checked(data, expected):
    def slopes(x, a, b):
        return [np.exp(-b * x), -x * decay(x, a, b)]

    fit = NonlinearModel(data.y, data.x, decay, {"b": 1, "a": 2}, jacobian=slopes).fit()
    pd.testing.assert_frame_equal(fit.summary_frame(), expected.summary_frame().loc[["b", "a"]])
    wrong = NonlinearModel(
        data.y, data.x, decay, START, jacobian=lambda x, a, b: [np.exp(-b * x), x]
    )
    with pytest.raises(ValueError, match="disagrees with func for b"):
        wrong.fit()


def test_a_lag_is_taken_before_rows_are_dropped_and_is_the_covariate(data):
    data.loc[10, "x"] = np.nan
    formula = "y ~ a * y.shift(1) + b * log(x) + c * (g == 'a')"
    fit = NonlinearModel.from_formula(formula, data, START | {"c": 0}).fit()
    ols = smf.ols("y ~ 0 + y.shift(1) + np.log(x) + I(1.0 * (g == 'a'))", data).fit()
    assert_allclose(fit.params, ols.params)
    assert names_of(fit) == ["y.shift(1)", "x", "g"]
    assert names_of(fit, covariates=["z", "v"], data=data.assign(v=data.z**3)) == ["z", "v"]


def test_missing_values_hidden_by_a_comparison_or_filled_on_purpose(data):
    data.loc[3, "z"] = np.nan
    for term, rows in (("(z > 0)", 79), ("z.fillna(0)", 80)):
        assert NonlinearModel.from_formula(f"y ~ a + b * {term}", data, START).fit().nobs == rows


def test_predictions_reuse_statistics_of_the_data(data, expected):
    fit = NonlinearModel.from_formula("y ~ a * exp(-b * (x - x.mean()))", data, START).fit()
    for new in ({"x": 2.5}, [2.5], 2.5, pd.DataFrame({"x": [2.5]}), pd.Series({"x": 2.5})):
        assert_allclose(fit.predict(new), [decay(2.5, *expected.params)])
    assert np.isnan(fit.get_prediction([np.nan, 1]).se_mean).tolist() == [True, False]
    with pytest.raises(ValueError, match=r"lacks the column.* x"):
        fit.predict({"z": [1]})


def test_later_changes_to_the_data_do_not_reach_the_fit(data):
    fit = NonlinearModel.from_formula(DECAY, data, START).fit()
    before = data.copy()
    data.loc[:, "y"] = 0.0
    data["z"] = 1.0
    record = read_fit(fit, covariates=["z"])
    assert_allclose(np.c_[record.response, record.covariates[0].values], before[["y", "z"]])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a * x", {}, "must read like"),
        ("y ~ a * (b + x", {}, "cannot be read"),
        ("y ~ a * exp(-b * x) + c", {}, "uses c, found neither"),
        ("y ~ gompetz(x)", {"start": None}, "did you mean 'gompertz'"),
        ("y ~ a * x", {}, "start names b"),
        ("y / a ~ b * x", {}, "response cannot depend"),
        ("y ~ a + b * y", {}, "both sides"),
        ("y ~ a + b * g", {}, "'g' must hold real numbers"),
        ("y ~ a + b * log(g)", {}, "'g' must hold real numbers"),
        ("y ~ a + b * log(x - 1)", {}, r"'log\(x - 1\)' has \d+ infinite"),
        ("y ~ a * log(-b * b - x)", {}, r"undefined .* \(a = 1, b = 1\)"),
        ("y ~ gompertz(b * x)", {"start": {"b": 1}}, "without parameters"),
        ("y ~ gompertz(x, a)", {"start": None}, "name all its parameters"),
        (DECAY, {"start": [1, 1]}, "dict that names"),
        (DECAY, {"start": {"a": np.nan, "b": 1}}, "finite number"),
        (DECAY, {"vary": {"a": "h"}}, r"column\(s\) h, which the data lacks"),
        (DECAY, {"vary": {"c": "g"}}, "vary has the unknown key 'c'"),
        (DECAY, {"vary": ["a"]}, "must map parameters"),
        (DECAY, {"vary": {"a": "g"}, "bounds": {"a[c]": (0, 1)}}, r"unknown key 'a\[c\]'"),
        (DECAY, {"weights": "z"}, "not negative"),
        (DECAY, {"weights": [1, 2]}, "weights needs 80 values"),
        (DECAY, {"weights": [1] * 2 + [0] * 78}, "at least 3 complete rows"),
        (DECAY, {"bounds": {"c": (0, 1)}}, "unknown key 'c'"),
        (DECAY, {"bounds": {"a": (2, 1)}}, "exceeds the upper for a"),
        (DECAY, {"bounds": {"a": (2, 3)}}, "within its bounds"),
        ("y ~ a + b * x.shift()", {"missing": "raise"}, "1 row.* missing"),
    ],
)
def test_bad_input_is_explained(data, formula, options, message):
    with pytest.raises(ValueError, match=message):
        NonlinearModel.from_formula(formula, data, **{"start": START} | options).fit()


def test_bad_functions_and_options_are_explained(data):
    with pytest.raises(ValueError, match=r"start needs 2 values \(a, b\), received 3"):
        NonlinearModel(data.y, data.x, decay, [1, 1, 1])
    with pytest.raises(ValueError, match="must return 80 values"):
        NonlinearModel(data.y, data.x, lambda x, a: a * x[1:], [1]).fit()
    with pytest.raises(ValueError, match="Did you mean 'maxlags'"):
        NonlinearModel(data.y, data.x, decay, START).fit(cov_type="HAC", cov_kwds={"maxlag": 2})


def test_a_callers_array_goes_by_position_beside_a_shuffled_frame(data, expected):
    data = data.sample(frac=1, random_state=0)
    offset = data.x.to_numpy() - data.z.to_numpy()  # noqa: F841
    fit = NonlinearModel.from_formula("y ~ a * exp(-b * (z + offset))", data, START).fit()
    assert_allclose(fit.params, expected.params)


def test_a_fault_in_the_function_is_not_taken_for_a_refusal(data):
    def faulty(x, a, b):
        return decay(x, a, b) if np.isrealobj(b) else undefined  # noqa: F821

    with pytest.raises(NameError) as caught:
        NonlinearModel(data.y, data.x, faulty, START).fit()
    assert "complex parameters" in caught.value.__notes__[0]


def test_a_function_compiled_for_floats_is_differenced(data, expected):
    rate = numba.vectorize(["f8(f8, f8)"])(lambda x, b: np.exp(-b * x))
    fit = NonlinearModel(data.y, data.x, lambda x, a, b: a * rate(x, b), START).fit()
    assert_allclose(fit.params, expected.params)
