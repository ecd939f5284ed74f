"""The data of the nonparametric models, and the same covariates on new data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from statsmodels_zeta.adapters.formulas.namespaces import using_names
from statsmodels_zeta.adapters.formulas.variables import read_arrays, read_formula


def test_each_term_is_a_covariate(data):
    data.loc[4, "x"], data.loc[9, "g"] = np.nan, None
    power = 2
    with using_names({"power": power}):
        read = read_formula(
            'np.log(y) ~ I(x**power) + C(k) + g + flag + Q("a b") + center(z)', data
        )
    kept = data.dropna()
    assert [c.level_count for c in read.covariates] == [0, 4, 3, 2, 0, 0]
    assert read.rows.labels.equals(kept.index)
    assert_allclose(read.response, np.log(kept.y))
    assert_allclose(read.covariates[0].values, kept.x**power)
    encode = pickle.loads(pickle.dumps(read.encode))
    expected = np.column_stack([c.values for c in read.covariates])
    assert_allclose(encode(kept.iloc[:7]), expected[:7])
    assert_allclose(encode(kept.iloc[0].to_dict()), expected[:1])
    assert np.isnan(encode(data.loc[[4, 9]])).sum() == 2


def test_bad_new_data(data):
    encode = read_formula("y ~ np.log(x) + g", data).encode
    for new, message in [
        ({"x": [1.0], "g": ["east"]}, "'g' has the level 'east'"),
        ({"x": [1.0]}, r"lacks the column\(s\) g"),
        ({"g": ["west"]}, r"lacks the column\(s\) x"),
        (np.ones((4, 3)), r"needs 2 column\(s\) \(np.log\(x\), g\), received 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            encode(new)


def test_bad_formulas(data):
    for formula, message in [
        ("y ~ x * z", "interaction"),
        ("y ~ 1", "at least one covariate"),
        ("y ~ y + x", "twice"),
        ("~ x", "one response"),
        ("y ~ bs(x, df=4)", "must be one column"),
        ("y ~ absent", "no column 'absent'"),
        ("g ~ x", "must hold real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_formula(formula, data)


def test_arrays(data):
    exog = data[["x", "day"]].assign(one=1).astype({"x": "Float64"})
    exog.loc[3, "x"] = pd.NA
    read = read_arrays(data.y, exog)
    assert read.notes == ("Dropped as constant: one.",)
    assert read.covariates[1].is_time
    assert_array_equal(read.encode(exog.iloc[:2])[:, 1], read.covariates[1].values[:2])
    plain = read_arrays(data.y.to_numpy(), data[["x", "z"]].to_numpy())
    assert_array_equal(plain.encode([2.0, 0.5]), [[2.0, 0.5]])
    assert_array_equal(read_arrays(data.y, data.x).encode(2.0), [[2.0]])
    with pytest.raises(ValueError, match="'x' has 5 rows, but 'y' has 240"):
        read_arrays(data.y, data.x[:5])
    with pytest.raises(ValueError, match="different indexes"):
        read_arrays(data.y, data.x.sort_values())


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x - x.mean())", lambda x: x - x.mean()),
        ("I(x / x.iloc[0])", lambda x: x / x.iloc[0]),
        ("center(np.log(x))", lambda x: np.log(x) - np.log(x).mean()),
        ("np.exp(standardize(x, ddof=1))", lambda x: np.exp((x - x.mean()) / x.std())),
        ("x.apply(lambda v: np.sqrt(v))", np.sqrt),
    ],
)
def test_statistics_pass_over_missing_values_and_stay_fixed_on_new_data(data, term, expected):
    data.loc[100, "x"] = np.nan
    read = read_formula(f"y ~ {term}", data)
    assert_allclose(read.covariates[0].values, expected(data.x).dropna())
    assert_allclose(read.encode(data[5:8])[:, 0], expected(data.x)[5:8])
