"""A formula finds the caller's names, or those of ``eval_env``, in every tool."""

import numpy as np
import pytest
from formulaic.errors import FormulaicError
from patsy import PatsyError

import statsmodels_zeta as smz
from tests.inputs.entries import sample

FORMULA = "y ~ halved(x) + z"
DATA = sample()
TOOLS = {
    "ZetaTest": (smz.ZetaTest, FORMULA, DATA),
    "from_formula": (smz.ZetaTest.from_formula, FORMULA, DATA),
    "compare": (smz.compare, [FORMULA, "y ~ x"], DATA),
    "report": (smz.report, FORMULA, DATA),
    "report of two": (smz.report, [FORMULA, "y ~ x"], DATA),
    "bootstrap": (smz.bootstrap, FORMULA, DATA),
    "rav": (smz.rav, FORMULA, DATA),
    "reweighting": (smz.reweighting, FORMULA, DATA),
    "decomposition": (smz.sandwich_decomposition, FORMULA, DATA),
    "hardle_mammen": (smz.hardle_mammen, FORMULA, DATA),
    "zheng": (smz.zheng, FORMULA, DATA),
    "LocalPolynomial": (smz.LocalPolynomial.from_formula, FORMULA, DATA),
    "AdditiveModel": (smz.AdditiveModel.from_formula, FORMULA, DATA),
    "LatticeAR": (smz.LatticeAR.from_formula, FORMULA, DATA, ["row", "col"]),
    "NonlinearModel": (smz.NonlinearModel.from_formula, "y ~ b * halved(x)", DATA, {"b": 1}),
}


def wrapped(tool, *arguments, **keywords):
    return tool(*arguments, **keywords)


@pytest.mark.parametrize("name", TOOLS)
def test_names_come_from_the_frame_or_the_mapping_that_is_named(name):
    calls = []

    def halved(values):
        calls.append(len(values))
        return np.asarray(values) / 2

    with pytest.raises((ValueError, PatsyError, FormulaicError), match="halved"):
        wrapped(*TOOLS[name])
    for eval_env in (1, {"halved": halved}):
        calls.clear()
        wrapped(*TOOLS[name], eval_env=eval_env)
        assert len(DATA) in calls
