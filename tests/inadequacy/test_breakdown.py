"""Where the misfit lies: the breakdown, the plot, and the advice in the summary."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

from statsmodels_zeta import ZetaTest


def normals(seed, n, names="abc", correlation=0.0):
    rng = np.random.default_rng([51, seed])
    x = np.sqrt(1 - correlation) * rng.normal(size=(n, len(names)))
    data = pd.DataFrame(x + np.sqrt(correlation) * rng.normal(size=(n, 1)), columns=list(names))
    labels = {"g": rng.choice(list("pqr"), n), "state": rng.integers(40, size=n).astype(str)}
    return data.assign(noise=rng.normal(size=n), uniform=rng.random(n), **labels)


def words(summary):
    return " ".join(str(summary).split())


def curve(panel, number=0):
    lines = [
        line for line in panel.lines if line.get_linestyle() == "-" and len(line.get_xdata()) > 2
    ]
    return lines[number].get_data()


def test_the_parts_are_those_of_the_true_mean():
    data = normals(0, 20_000, "abcd")
    data["y"] = data.eval("a**2 / 2**0.5 + 0.7 * b * d + 0.5 * a * b * c + noise")
    res = ZetaTest("y ~ d + a + b + c", data).fit()
    found = res.breakdown()
    expected = pd.Series({"a": 1, "d:b": 0.49, "b": 0, "c": 0, "(other)": 0.25}) / 2.74
    assert_allclose(found.parts[expected.index], expected, atol=0.02)
    assert list(found.parts.index[[0, 1, -1]]) == ["a", "d:b", "(other)"]
    assert "more flexible term in a" in words(found.summary())
    assert len(found.plot().axes[0].get_yticklabels()) == len(found.parts)
    assert f"d:b {found.parts['d:b']:.4f}" in words(res.summary())


def test_a_parts_error_is_about_its_spread():
    found = []
    for seed in range(40):
        data = normals(seed, 1000).eval("y = 0.3 * a * b + noise")
        found.append(ZetaTest("y ~ a + b + c", data).fit().breakdown().summary_frame().loc["a:b"])
    found = pd.DataFrame(found)
    assert found.zeta2.mean() == pytest.approx(0.09 / 1.09, abs=0.02)
    assert found.bse.mean() == pytest.approx(found.zeta2.std(), rel=0.35)


def test_curves_in_correlated_covariates_are_not_taken_for_a_pair():
    data = normals(1, 5000, correlation=0.7).eval("y = a**2 + abs(b) + noise")
    found = ZetaTest("y ~ a + b + c", data).fit().breakdown()
    assert found.parts[list(found.pairs)].sum() < 0.003


@pytest.mark.parametrize(
    ("mean", "pair"),
    [
        (lambda d: d.a * (d.g == "q"), "a:g"),
        (lambda d: d.b * np.sin(d.state.astype(int)), "b:state"),
        (lambda d: np.sin(3 * d.a) * np.sin(3 * d.c), "a:c"),
    ],
)
def test_pairs_of_every_kind_are_named_and_drawn(mean, pair):
    data = normals(2, 4000)
    res = ZetaTest("y ~ a + b + c + g + C(state)", data.assign(y=mean(data) + data.noise)).fit()
    table = res.breakdown().summary_frame()
    assert table.index[0] == pair
    assert table.share.iloc[0] > 0.7
    assert res.plot().axes[0].get_title().startswith(pair)


def test_a_pair_is_found_among_a_hundred_covariates():
    data = normals(3, 1500, [f"x{k}" for k in range(100)]).eval("y = 0.4 * x17 * x62 + noise")
    res = ZetaTest("y ~ " + " + ".join(data.columns[:100]), data).fit()
    assert res.breakdown().parts.index[0] == "x17:x62"
    assert res.suggest().terms[0] == "x17:x62"


def test_each_curve_is_net_of_the_others_and_fitted_factors_get_no_panel():
    data = normals(4, 5000, correlation=0.7).eval("y = a**2 + noise")
    res = ZetaTest("y ~ g + b + a", data).fit()
    first, second = res.plot().axes
    assert (first.get_xlabel(), second.get_xlabel()) == ("a", "b")
    (a, along_a), (b, along_b) = curve(first), curve(second)
    assert np.abs(along_a - (a**2 - 1))[np.abs(a) < 2].max() < 0.25
    assert np.abs(along_b)[np.abs(b) < 2].max() < 0.25
    assert res.plot("g").axes[0].get_xlabel() == "g"
    with pytest.raises(ValueError, match="unknown key 'a:z'"):
        res.plot("a:z")
    _, axes = plt.subplots(3)
    res.plot(ax=axes)
    assert [each.axison for each in axes] == [True, True, False]


def test_pairs_are_curves_by_level_or_maps():
    data = normals(5, 6000)
    data["y"] = data.a * data.b + 2 * data.c * ((data.g == "q") - 1 / 3) + data.noise
    map_panel, by_level, _ = ZetaTest("y ~ a + b + c + g", data).fit().plot(["a:b", "g:c"]).axes
    cells = map_panel.collections[0].get_array()
    assert min(cells[0, 0], cells[-1, -1]) > 2 > -2 > max(cells[0, -1], cells[-1, 0])
    slopes = [np.polyfit(*curve(by_level, k), 1)[0] for k in range(3)]
    assert_allclose(slopes, [-2 / 3, 4 / 3, -2 / 3], atol=0.15)


def test_the_misfit_sets_the_axis():
    data = normals(6, 4000)
    data["y"] = 1 * (data.uniform < expit(data.a + 0.3 * np.sin(3 * data.b)))
    panel = ZetaTest(smf.logit("y ~ a + b", data).fit(disp=0)).fit().plot().axes[0]
    assert np.abs(panel.get_ylim()).max() < 0.3
    data.loc[0, "b"] = 300
    panel = ZetaTest("I(0.3 * np.sin(3 * b) + noise) ~ b", data).fit().plot().axes[0]
    assert np.abs(panel.get_ylim()).max() < 1
    assert np.abs(panel.get_xlim()).max() < 8


def test_a_model_of_factors_draws_their_cells_or_says_that_nothing_is_left():
    data = normals(7, 500).assign(h=lambda d: d.a > 0)
    assert ZetaTest("noise ~ g + h", data).fit().plot().axes[0].get_title().startswith("g:h")
    (panel,) = ZetaTest("noise ~ g", data).fit().plot().axes
    assert "no misfit is left" in panel.texts[0].get_text()


def test_long_labels_do_not_collide():
    names = [f"a_covariate_with_a_very_long_descriptive_name_{k}" for k in range(3)]
    data = normals(8, 3000, names)
    data["label"] = data.state.map(lambda code: f"a long label for region number {int(code) % 11}")
    data["y"] = data[names].prod(axis=1) + data[names[0]] * data[names[1]] + data.noise
    data[names] = 1e5 * data[names] + 5e5
    figure = ZetaTest("y ~ " + "+".join(names), data, covariates=[*names, "label"]).fit().plot()
    figure.draw_without_rendering()
    boxes = []
    for panel in figure.axes:
        ticks = [t for axis in (panel.xaxis, panel.yaxis) for t in axis._update_ticks()]
        texts = [panel.title, panel.xaxis.label, panel.yaxis.label, *(t.label1 for t in ticks)]
        boxes += [t.get_window_extent() for t in texts if t.get_text() and t.get_visible()]
    assert len(boxes) > 30
    assert max(box.count_overlaps(boxes) for box in boxes) == 1


def test_an_open_verdict_comes_with_its_cause_and_a_call_that_helps():
    data = normals(9, 2000)
    assert "Few rows widen" in words(ZetaTest("noise ~ a + b", data[:100]).fit().summary())
    groups = np.arange(2000) // 100
    shared = data.assign(
        a=data.a[groups].to_numpy() + data.b / 5, noise=data.noise + data.c[groups].to_numpy()
    )
    res = ZetaTest("noise ~ a", shared).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert "Dependence widens" in words(res.summary())
    skewed = data.assign(x=np.exp(1.5 * data.a)).eval("y = noise + 0.2 * log(x)")
    text = words(ZetaTest("y ~ x", skewed[:500]).fit().summary())
    assert "A heavy tail in x widens the bound" in text
    region = eval(text.partition("region=")[2].partition("}")[0] + "}")
    assert skewed.x.between(*region["x"]).mean() > 0.95
    assert "widens" not in words(ZetaTest("noise ~ a + b", data).fit().summary())


def test_outliers_are_told_from_functional_form():
    data = normals(10, 3000)
    stray = data.assign(y=data.noise + 15 * (data.uniform < 0.005))
    bent = data.assign(y=data.noise + 30 * np.maximum(data.a - 2.3, 0))
    assert "these are outliers" in words(ZetaTest("y ~ a + b", stray).fit().summary())
    text = words(ZetaTest("y ~ a + b", bent).fit().summary())
    assert "that is functional form" in text
    assert "outlier" not in text
    assert "rows hold" not in words(ZetaTest("noise ~ a + b", data).fit().summary())
