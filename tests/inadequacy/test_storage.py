"""Saving, loading and pickling."""

import datetime
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal, assert_series_equal

from statsmodels_zeta import ZetaResults, ZetaTest

SAVED = Path(__file__).parent / "saved"
DAYS = pd.date_range("2020-03-01", periods=400)
INDEXES = {
    "range": pd.RangeIndex(5, 805, 2, name="id"),
    "repeated": pd.Index(np.arange(400) // 3),
    "text": pd.Index([f"größe {k}" for k in range(400)]),
    "days": DAYS,
    "zoned": DAYS.tz_localize("Europe/Oslo"),
    "periods": DAYS.to_period("D"),
    "panel": pd.MultiIndex.from_product([list("abcd"), DAYS[:100]], names=["unit", "day"]),
    "categories": pd.CategoricalIndex(list("abcd") * 100, ordered=True),
    "dates": pd.Index([datetime.date(2000 + k % 20, 1, 1) for k in range(400)]),
    "mixed": pd.Index([1, "a", 2.5, (1, 2)] * 100),
    "nullable": pd.Index(range(400), dtype="Int64"),
    "intervals": pd.interval_range(0, 400),
}
OPTIONS = [
    {"method": "onestep", "bandwidth": {"x": 0.2}},
    {"method": "naive"},
    {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "kernel": "parzen"}},
    {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
    {"cov_type": "hac-groupsum", "cov_kwds": {"time": "firm", "maxlags": 2}},
    {"cov_type": "spatial", "cov_kwds": {"coords": ["x", "z"], "cutoff": 0.2}},
]


def reloaded(res):
    buffer = io.BytesIO()
    res.save(buffer)
    return ZetaResults.load(io.BytesIO(buffer.getvalue()))


def assert_same(left, right):
    assert str(left.summary()) == str(right.summary())
    assert_frame_equal(left.summary_frame(0.01), right.summary_frame(0.01), check_exact=True)
    assert_series_equal(left.misfit, right.misfit, check_exact=True)
    assert_series_equal(left.influence, right.influence, check_exact=True)


@pytest.mark.parametrize("name", INDEXES)
def test_any_row_labels_survive(frame, name):
    res = ZetaTest("y ~ x + g", frame.set_axis(INDEXES[name])).fit()
    assert_same(reloaded(res), res)


@pytest.mark.parametrize("options", OPTIONS)
def test_loaded_and_unpickled_results_are_whole(frame, options):
    frame["bin"] = pd.qcut(frame.z, 3)
    fit = smf.rlm("y ~ x + bin", frame).fit()
    res = ZetaTest(fit, region={"x": (0.1, 1)}).fit(**options)
    for copy in (reloaded(res), pickle.loads(pickle.dumps(res))):
        assert_same(copy, res)
        assert_series_equal(copy.breakdown().parts, res.breakdown().parts)
        assert copy.get_robustcov_results("iid").zeta2 == res.get_robustcov_results("iid").zeta2
    assert len(copy.plot().axes) == 2


def test_columns_that_the_model_did_not_use_are_not_written(frame, tmp_path):
    res = ZetaTest("y ~ x", frame.assign(patient="confidential")).fit()
    res.save(tmp_path / "result")
    assert b"confidential" not in (tmp_path / "result").read_bytes() + pickle.dumps(res)


def test_a_failed_save_leaves_the_old_file(frame, tmp_path, monkeypatch):
    res, path = ZetaTest("y ~ x", frame).fit(), tmp_path / "result.zeta"
    res.save(path)
    before = path.read_bytes()

    def fail(stream, **_):
        stream.write(b"half")
        raise OSError("the disk is full")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="full"):
        res.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_foreign_damaged_and_future_files_are_refused(frame, tmp_path):
    res, path = ZetaTest("y ~ x", frame).fit(), tmp_path / "result.npz"
    res.save(path)
    whole, arrays = path.read_bytes(), {}
    with np.load(path) as saved:
        arrays.update(saved)
    for content in (b"", pickle.dumps(res), whole[: len(whole) // 2]):
        with pytest.raises(ValueError, match="damaged"):
            ZetaResults.load(io.BytesIO(content))
    np.savez(path, **arrays | {"array0": np.array([print], dtype=object)})
    with pytest.raises(ValueError, match="damaged"):
        ZetaResults.load(path)
    header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="version 99"):
        ZetaResults.load(path)


@pytest.mark.parametrize("name", ["iid", "HAC", "cluster", "hac-groupsum", "spatial"])
def test_files_of_format_1_still_open(name):
    """These files were written once, and must never be regenerated."""
    res = ZetaResults.load(SAVED / f"v1_{name}.zeta")
    expected = json.loads((SAVED / "v1.json").read_text())[name]
    found = [res.zeta2, res.bse, res.upper_bound(), res.eta2, res.misfit.iloc[0]]
    assert found == pytest.approx(expected, rel=1e-9)
    assert (res.cov_type, res.covariates) == (name, ["g", "x"])
    assert res.conclusion.startswith("The")
    assert res.breakdown().parts.sum() == pytest.approx(res.zeta2)
