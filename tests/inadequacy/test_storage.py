"""Saving, loading and pickling."""

import datetime
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal, assert_series_equal

from statsmodels_zeta import ZetaResults, ZetaTest

SAVED = Path(__file__).parent / "saved"
DAYS = pd.date_range("2020-03-01", periods=400)
# pandas 2 cannot use the zones of dateutil 4.
TOKYO = "Asia/Tokyo" if pd.__version__.startswith("2.") else "dateutil/Asia/Tokyo"
INDEXES = {
    "range": pd.RangeIndex(5, 805, 2, name="id"),
    "repeated": pd.Index(np.arange(400) // 3),
    "text": pd.Index([f"größe {k}" for k in range(400)]),
    "days": DAYS,
    "zoned": DAYS.tz_localize("Europe/Oslo"),
    "dateutil": DAYS.tz_localize(TOKYO),
    "named offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=-3), "BRT")),
    "zoned level": pd.MultiIndex.from_arrays([np.arange(400) % 4, DAYS.tz_localize(TOKYO)]),
    "arrow": pd.Index(range(400), dtype="int64[pyarrow]"),
    "timedeltas": DAYS - DAYS[0],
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
    copy = reloaded(res)
    assert str(copy.summary()) == str(res.summary())
    assert copy.misfit.tolist() == res.misfit.tolist()
    assert (
        list(map(str, copy.misfit.index)) == list(map(str, res.misfit.index))
        or name == "zoned level"
    )
    assert (copy.misfit.index == res.misfit.index).all()


@pytest.mark.parametrize("options", OPTIONS)
def test_loaded_and_unpickled_results_are_whole(frame, options):
    frame["bin"] = pd.qcut(frame.z, 3)
    fit = smf.rlm("y ~ x + bin", frame).fit()
    res = ZetaTest(fit, region={"x": (0.1, 1)}).fit(**options)
    for copy in (reloaded(res), pickle.loads(pickle.dumps(res))):
        assert_same(copy, res)
        assert_series_equal(copy.breakdown().parts, res.breakdown().parts)
        assert copy.get_robustcov_results("iid").zeta2 == res.get_robustcov_results("iid").zeta2
    assert [panel.get_xlabel() for panel in copy.plot().axes] == ["x"]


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


def test_any_damaged_byte_gives_the_one_error_or_the_same_results(frame):
    res, buffer = ZetaTest("y ~ x", frame[:40]).fit(), io.BytesIO()
    res.save(buffer)
    whole, messages = buffer.getvalue(), set()
    for place in range(0, len(whole), 37):
        broken = bytearray(whole)
        broken[place] ^= 0xFF
        try:
            copy = ZetaResults.load(io.BytesIO(broken))
        except ValueError as error:
            messages.add(str(error))
        else:
            assert_same(copy, res)
    assert [text[:19] for text in messages] == ["the file is damaged"]


def test_arrays_that_do_not_belong_together_are_refused(frame, tmp_path):
    path = tmp_path / "result.npz"
    ZetaTest("y ~ x", frame).fit().save(path)
    with np.load(path) as saved:
        arrays = dict(saved)
    np.savez(path, **arrays | {"array0": arrays["array0"][:-1]})
    with pytest.raises(ValueError, match="damaged"):
        ZetaResults.load(path)


def test_copies_frequencies_and_effects_are_saved_as_they_were_given(frame):
    counts = np.random.default_rng(0).poisson(np.exp(frame.x))
    glm = smf.glm(
        "counts ~ x",
        frame.assign(counts=counts),
        family=sm.families.Poisson(),
        freq_weights=1 + frame.firm % 3,
    )
    for test in (
        ZetaTest("y ~ x", pd.concat([frame] * 2)),
        ZetaTest(glm.fit()),
        ZetaTest("y ~ x | firm", frame),
    ):
        res = test.fit()
        assert_same(copy := reloaded(res), res)
        assert copy.get_robustcov_results("iid").zeta2 == pytest.approx(
            test.fit(cov_type="iid").zeta2
        )


def figures(res):
    found = [
        res.zeta2,
        res.bse,
        res.upper_bound(),
        res.eta2,
        res.misfit.iloc[0],
        res.influence.iloc[-1],
    ]
    return [
        *found,
        *res.conf_int(),
        res.pvalue,
        res.rows_needed or 0,
        res.nobs,
        res.upper_bound(0.123),
    ]


@pytest.mark.parametrize("name", ["iid", "HAC", "cluster", "hac-groupsum", "spatial"])
def test_files_of_format_1_still_open(name):
    """The saved files were written once, and must never be regenerated."""
    res = ZetaResults.load(SAVED / f"v1_{name}.zeta")
    assert figures(res)[:5] == pytest.approx(
        json.loads((SAVED / "v1.json").read_text())[name], rel=1e-9
    )
    assert (res.cov_type, res.covariates) == (name, ["g", "x"])
    assert res.conclusion.startswith("The")


@pytest.mark.parametrize(
    ("name", "expected"), json.loads((SAVED / "figures.json").read_text()).items()
)
def test_saved_files_keep_their_figures_and_can_be_analysed_again(name, expected):
    res = ZetaResults.load(SAVED / f"{name}.zeta")
    assert figures(res)[:-1] == pytest.approx(expected[:-1], rel=1e-8, abs=1e-12, nan_ok=True)
    assert figures(res)[-1] == pytest.approx(expected[-1], abs=1e-5, nan_ok=True)
    assert_same(reloaded(res), res)
    assert len(res.plot().axes) == len(res.covariates)
    assert abs(res.get_robustcov_results("auto").zeta2 - res.zeta2) <= np.nan_to_num(
        2 * res.bse, nan=0.1
    )
