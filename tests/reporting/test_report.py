import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.iolib.summary2 import summary_col

import statsmodels_zeta as smz
from statsmodels_zeta.display.escaping import markdown_text

LINE, CURVE = "y ~ x + z", "y ~ x + z + I(z**2)"


def cells(text, label):
    """Return the cells of each Markdown table row that starts with ``label``."""
    rows = (line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| "))
    return [row[1:] for row in rows if row[0] == label]


def robust_error(text, term):
    section = text.split("## Coefficients")[1].split("\n## ")[0]
    return [float(row[-4]) for row in cells(section, term)]


def test_one_fit_reports_the_figures_of_its_own_test(data):
    fit = smf.ols(LINE, data).fit()
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}, "tolerance": 0.2}
    results, text = smz.ZetaTest(fit).fit(**options), smz.report(fit, **options).to_markdown()
    assert results.conclusion in text
    assert results.breakdown().conclusion in text
    error, interval, bound, *_ = cells(text, f"{results.zeta2:.3f}")[0]
    assert (error, bound) == (f"{results.bse:.3f}", f"{results.upper_bound():.3f}")
    assert interval == "{:.3f} to {:.3f}".format(*results.conf_int())
    assert "ζ² ≥ 0.2" in text


def test_a_report_tells_the_remedy_and_what_happens_to_the_coefficients(data):
    res = smz.ZetaTest(LINE, data).fit(cov_type="iid")
    better, effects = res.suggest(), res.effects()
    for document in (smz.report(LINE, data, cov_type="iid"), smz.report(res)):
        text = document.to_markdown()
        verdict = text.split("## The index")[0]
        assert better.conclusion in verdict
        assert effects.conclusion in verdict
        assert markdown_text(better.formula) in text
        assert (
            cells(text, markdown_text(better.terms[0]))[0][1] == f"{better.table.gain.iloc[0]:.3f}"
        )
        assert cells(text, "x")[-1][1] == f"{effects.summary_frame().flexible['x']:#.3g}"


def test_several_fits_are_ranked_as_compare_ranks_them(data):
    table = smz.compare({"Model 1": LINE, "Model 2": CURVE}, data)
    document = smz.report([LINE, smf.ols(CURVE, data).fit()], data)
    pd.testing.assert_frame_equal(document.comparison.summary_frame(), table.summary_frame())
    gap = f"{table.difference('Model 1', 'Model 2').estimate:.3f}"
    for text in (document.to_markdown(), smz.report(table).to_markdown()):
        assert table.conclusion in text
        assert cells(text, "Model 1")[-1][1] == gap


def test_finished_results_stand_side_by_side(data, tmp_path):
    smz.ZetaTest(LINE, data).fit().save(tmp_path / "saved")
    both = {
        "y": smz.ZetaResults.load(tmp_path / "saved"),
        "s": smz.ZetaTest("sales ~ x", data).fit(),
    }
    text = smz.report(both).to_markdown()
    assert all(results.conclusion in text for results in both.values())
    assert "not ranked" in text
    assert "give report the fit itself" in text
    assert "sandwich" not in text


@pytest.mark.parametrize("copies", [0, 12])
@pytest.mark.parametrize("kind", ["HC1", "cluster", "two-way", "HAC"])
def test_robust_errors_equal_those_of_statsmodels(data, kind, copies):
    frame = pd.concat([data, data.iloc[:copies]], ignore_index=True)
    keywords = {
        "cluster": {"groups": frame.firm},
        "two-way": {"groups": np.column_stack([frame.firm, frame.index % 8])},
        "HAC": {"maxlags": 5},
    }.get(kind)
    fit = smf.ols(LINE, frame).fit(cov_type=kind.replace("two-way", "cluster"), cov_kwds=keywords)
    # The plain fit takes its dependence from the other model.
    models = [smf.ols(LINE, frame).fit(), fit]
    text = smz.report(models, cov_type="iid" if kind == "HC1" else "auto").to_markdown()
    assert ("copies of other rows" in text) == (copies > 0 and kind != "HC1")
    assert robust_error(text, "z") == pytest.approx([fit.bse.z] * 2, rel=6e-4)


@pytest.mark.parametrize("kind", ["hac-panel", "hac-groupsum"])
@pytest.mark.parametrize(("base", "parts"), [(12, 12), (100, 12), (10, 4)])
def test_panel_errors_equal_those_of_statsmodels_however_periods_are_coded(data, kind, base, parts):
    period = np.arange(len(data)) % 20
    time = period if base == parts else (2018 + period // parts) * base + period % parts + 1
    fit = smf.ols(LINE, data).fit(cov_type=kind, cov_kwds={"time": time, "maxlags": 4})
    assert robust_error(smz.report(fit).to_markdown(), "z") == pytest.approx([fit.bse.z], rel=6e-4)


def test_robust_errors_of_counts_with_frequencies(data):
    repeats = 1 + data.index % 3
    model = smf.glm("sales ~ x", data, family=sm.families.Poisson(), freq_weights=repeats)
    long = smf.poisson("sales ~ x", data.loc[data.index.repeat(repeats)])
    expected = long.fit(disp=0, cov_type="HC0").bse.x * np.sqrt(799 / 797)
    text = smz.report(model.fit(), cov_type="iid").to_markdown()
    assert robust_error(text, "x") == pytest.approx([expected], rel=6e-4)
    assert "not least squares" in text


def test_undeclared_blocks_reach_the_coefficients(data):
    document = smz.report(CURVE, data)
    (results,) = document.results.values()
    assert results.block_length > 1
    assert f"robust errors (block, length {results.block_length})" in document.to_markdown()


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        (
            {"cov_type": "iid"},
            ["ridge regression", "HC1"],
            ["Epanechnikov", "working corr", "Künsch"],
        ),
        ({}, ["working correlation", "Künsch", "Patton"], ["Gijbels", "HC1"]),
        ({"cov_kwds": {"block_length": 8}}, ["Künsch"], ["Patton"]),
        ({"bandwidth": 1.0}, ["bandwidth that was given"], ["grows where"]),
        (
            {"method": "onestep"},
            ["one-step", "Gijbels", "cross-validation"],
            ["ridge", "Hong"],
        ),
        ({"method": "onestep", "bandwidth": "aic"}, ["corrected AIC"], ["cross-validation"]),
        ({"method": "onestep", "smoother": "additive"}, ["Nielsen"], ["Gijbels"]),
        ({"method": "naive", "kernel": "gaussian"}, ["Gaussian", "n/a"], ["nan", "inconclusive |"]),
        ({"method": "onestep", "smoother": KNeighborsRegressor()}, ["KNeighbors"], ["kernel"]),
        ({"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}, ["Newey", "3 lags"], ["Künsch"]),
        ({"cov_type": "hac-groupsum", "cov_kwds": {"time": "firm"}}, ["Driscoll"], ["Newey"]),
        ({"cov_type": "hac-panel", "cov_kwds": {"groups": "firm"}}, ["Units"], ["Driscoll"]),
        (
            {"cov_type": "spatial", "cov_kwds": {"coords": "firm", "cutoff": 2}},
            ["Conley"],
            ["Liang"],
        ),
        ({"region": {"x": (-1, 1)}}, ["confined to a region"], ["conditional variance"]),
        ({"target": "variance"}, ["conditional variance", "those of the mean"], ["region"]),
    ],
)
def test_methods_say_what_ran_and_list_what_they_cite(data, options, present, absent):
    text = smz.report(LINE, data, **options).to_markdown()
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []
    methods, references = text.split("## Methods")[1].split("## References")
    cited = set(re.findall(r"(?:, |\()((?:19|20)\d\d)[);]", methods))
    assert cited == set(re.findall(r"\((\d{4})\)", references))


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_parts_that_cannot_be_had_are_explained(data):
    assert "not identified" in str(smz.report(smf.ols("y ~ x + I(2 * x)", data).fit()))
    assert "no estimated coefficients" in str(
        smz.report(smz.from_predictions(data.y, data.x, data.z))
    )
    assert "no valid tests" in str(smz.report(smf.ols(LINE, data).fit_regularized(alpha=0.1)))
    assert "Not shown: C(firm) (49 coefficients)" in str(smz.report("y ~ x + C(firm)", data))


def test_bad_input_is_refused_with_its_cause(data):
    results = smz.ZetaTest(LINE, data).fit()
    with pytest.raises(ValueError, match="tolerance cannot change finished results"):
        smz.report(results, tolerance=0.1)
    with pytest.raises(TypeError, match="mixes fits and ZetaResults"):
        smz.report([results, LINE], data)
    with pytest.raises(ValueError, match="different responses"):
        smz.report([LINE, "sales ~ x"], data)
    with pytest.raises(ValueError, match="empty"):
        smz.report({})
    with pytest.raises(TypeError, match="tolerence"):
        smz.report(LINE, data, tolerence=0.1)


def test_a_report_pickles(data):
    document = smz.report(["y ~ z", "y ~ I(z**2)"], data)
    assert pickle.loads(pickle.dumps(document)).to_html() == document.to_html()


def test_pyplot_and_the_backend_are_left_alone():
    script = """
import sys, matplotlib, statsmodels_zeta as smz
from statsmodels.datasets import engel
before = dict(dict.items(matplotlib.rcParams))
assert "image/png" in smz.report("foodexp ~ income", engel.load().data).to_html()
assert "matplotlib.pyplot" not in sys.modules
assert dict(dict.items(matplotlib.rcParams)) == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_summary_col_analyses_each_fit_once(data, monkeypatch):
    curve = smz.NonlinearModel.from_formula("y ~ a + b * z**2", data, start={"a": 0, "b": 1})
    fits = [smf.ols(LINE, data).fit(), smf.ols(CURVE, data).fit(), curve.fit()]
    expected = [smz.ZetaTest(fit).fit(cov_type="iid") for fit in fits]
    calls, real = [], smz.ZetaTest.fit
    monkeypatch.setattr(smz.ZetaTest, "fit", lambda *a, **k: calls.append(a) or real(*a, **k))
    table = summary_col(fits, info_dict=smz.summary_col_info(alpha=0.1, cov_type="iid"))
    rows = table.tables[0]
    assert rows.loc["zeta2"].tolist() == [f"{each.zeta2:.4f}" for each in expected]
    assert rows.loc["zeta2 90% bound"].tolist() == [f"{e.upper_bound(0.1):.4f}" for e in expected]
    assert len(calls) == 3
    assert r"90\% bound" in table.as_latex()
