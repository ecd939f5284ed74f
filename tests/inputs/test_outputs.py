"""Results keep to themselves, pickle, and print users' names as text."""

import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import statsmodels_zeta as smz
from tests.inputs.entries import SHAPE, TAKE_FITS, figures, run, sample, through, usual, words


@through()
def test_results_pickle_and_share_nothing_with_the_data(entry):
    data = sample()
    result = run(entry, data)
    pd.testing.assert_frame_equal(data, sample())
    data.iloc[:, :] = 0
    restored = pickle.loads(pickle.dumps(result))
    assert_allclose(figures(entry, restored), usual(entry))
    assert words(restored) == words(result) == words(run(entry, sample()))


@through(TAKE_FITS)
def test_the_fit_is_not_modified(entry):
    data = sample().assign(w=lambda d: 1.0 + d.col)
    fit = smf.wls("y ~ x + z", data, weights=data.w).fit()
    owners = [fit._results, fit.model, fit.model.data]

    def arrays():
        pairs = (
            (k, name, value)
            for k, owner in enumerate(owners)
            for name, value in vars(owner).items()
        )
        return {
            (k, name): np.array(value)
            for k, name, value in pairs
            if hasattr(value, "shape") and np.ndim(value)
        }

    before = arrays()
    run(entry, model=fit).summary()
    after = arrays()
    for key, value in before.items():
        assert_array_equal(after[key], value, err_msg=str(key))


# Each name, and how HTML and LaTeX must write it.
NAMES = {
    "a<b & c_1": ("a&lt;b &amp; c_1", r"\& c\_1"),
    "$x$": ("$x$", r"\$x\$"),
    "=SUM(A1)": ("=SUM(A1)", "=SUM(A1)"),
    "größe": ("größe", "e"),
}
TAG, DOLLARS, FORMULA, UMLAUT = NAMES


def plane(x, *params):
    return x.to_numpy() @ params


BY_NAME = {
    "compare": lambda y, x: smz.compare(dict.fromkeys([y.name, *x], sm.OLS(y, x).fit())),
    "LocalPolynomial": lambda y, x: smz.LocalPolynomial(y, x, bandwidth=2e4).fit(),
    "AdditiveModel": lambda y, x: smz.AdditiveModel(y, x).fit(),
    "NonlinearModel": lambda y, x: smz.NonlinearModel(y, x, plane, dict.fromkeys(x, 1)).fit(),
    "LatticeAR": lambda y, x: smz.LatticeAR(y, exog=x).fit(),
    "LatticeAR on a grid": lambda y, x: smz.LatticeAR(
        pd.DataFrame(y.to_numpy().reshape(SHAPE)).rename_axis(index=TAG, columns=DOLLARS),
        exog=x.assign(**{y.name: np.sin(y)}),
    ).fit(),
}
IN_PAIRS = {
    "local_gaussian": lambda x, y: smz.local_gaussian(x, y, gridsize=3, bandwidth=2e4),
    "density": lambda x, y: smz.LocalLikelihoodDensity(
        pd.concat([x, y], axis=1), bandwidth=2e4
    ).fit(gridsize=4),
    "autocorrelation": lambda x, y: smz.local_autocorrelation(
        x.rename(f"{x.name} {y.name}"), 1, reps=19
    ),
    "crosscorrelation": lambda x, y: smz.local_crosscorrelation(x, y, 1, reps=19),
}


def check_text(result, names):
    summary = result.summary()
    html, latex = summary.as_html(), summary.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    for name in names:
        assert NAMES[name][0] in html
        assert NAMES[name][1] in latex
        assert any(name in cell for cell in cells)
    assert "a<b" not in html + latex
    assert "$x$" not in latex
    assert not any(cell.lstrip().startswith("=") for cell in cells)
    figure = result.plot()
    figure.draw_without_rendering()
    labels = " ".join(text.get_text() for text in figure.findobj(Text))
    assert "$x$" not in labels  # which matplotlib would set as mathematics


def test_names_stay_text_in_suggested_terms():
    data = sample()
    x = pd.DataFrame({TAG: data.x, DOLLARS: data.z, FORMULA: sample(1).x})
    y = data.y + (x**2).sum(axis=1) / 1e4
    check_text(run("suggest", model=sm.OLS(y.rename(UMLAUT), sm.add_constant(x)).fit()), NAMES)


@through(TAKE_FITS | BY_NAME, but=["suggest"])
def test_names_stay_text_in_a_regression(entry):
    data = sample()
    y = data.y.rename(UMLAUT)
    x = pd.DataFrame({TAG: data.x, DOLLARS: data.z, FORMULA: sample(1).x})
    result = BY_NAME[entry](y, x) if entry in BY_NAME else run(entry, model=sm.OLS(y, x).fit())
    check_text(result, NAMES)


@through(IN_PAIRS)
@pytest.mark.parametrize("names", [(FORMULA, DOLLARS), (TAG, UMLAUT)])
def test_names_stay_text_in_a_pair(entry, names):
    data = sample()
    check_text(IN_PAIRS[entry](data.x.rename(names[0]), data.y.rename(names[1])), names)


@through(["debiased", "reweighting", "LocalPolynomial", "AdditiveModel"])
def test_levels_and_the_response_stay_text(entry):
    data = sample().assign(g=lambda d: np.array(list(NAMES))[d.col % 4])
    result = run(entry, data.rename(columns={"y": DOLLARS}), f"Q({DOLLARS!r}) ~ x + g")
    check_text(result, [DOLLARS])
