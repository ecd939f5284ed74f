"""Every public entry point behind one signature, so that a kind of input can go through all."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import statsmodels_zeta as smz

ROWS, SHAPE = 240, (15, 16)


def sample(seed=0, bend=1.0):
    """Return whole numbers, which every dtype holds exactly. ``y ~ x + z`` misses ``bend``."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-2, 2, (2, ROWS))
    y = x + z + bend * x**2 / 2 + rng.normal(size=ROWS)
    data = (1e4 * pd.DataFrame({"y": y, "x": x, "z": z})).round()
    data["row"], data["col"] = np.unravel_index(np.arange(ROWS), SHAPE)
    return data


class Entry(NamedTuple):
    """``run(model, data, **options)``, and figures of its result that no unit should change."""

    run: Callable[..., Any]
    figures: Callable[[Any], Any]


def _terms(formula):
    return formula.partition("~")[2].replace("+", " ").split()


def _zeta(method, model, data=None, covariates=None, **options):
    return smz.ZetaTest(model, data, covariates=covariates).fit(method=method, **options)


def _remedy(name, model, data=None, covariates=None, **options):
    return getattr(_zeta("debiased", model, data, covariates, **options), name)()


def _compare(model, data=None, **options):
    return smz.compare({"first": model, "second": model}, data, **options)


def _bootstrap(model, data=None, reps=49, **options):
    return smz.bootstrap(model, data=data, reps=reps, **options)


def _smoother(kind, formula, data, bandwidth="cv", **options):
    return kind.from_formula(formula, data, bandwidth=bandwidth).fit(**options)


def _nonlinear(formula, data, **options):
    first, *others = _terms(formula)
    inner = "".join(f" + c{k} * {name}" for k, name in enumerate(others))
    start = {"a": 0, "b": 1} | {f"c{k}": 1 for k in range(len(others))}
    return smz.NonlinearModel.from_formula(f"y ~ a + b * ({first}{inner})", data, start).fit(
        **options
    )


def _density(formula, data, **options):
    return smz.LocalLikelihoodDensity(data["x"]).fit(gridsize=9, **options)


def _unexplained(result):
    return np.std(result.resid) / np.std(result.resid + result.fittedvalues)


def _score(result):
    return result.scores[:, 0].max()


def _rho(result):
    return result.rho.to_numpy()


TAKE_FITS = {
    "debiased": Entry(partial(_zeta, "debiased"), lambda r: r.zeta2),
    "onestep": Entry(partial(_zeta, "onestep"), lambda r: r.zeta2),
    "suggest": Entry(partial(_remedy, "suggest"), lambda r: r.table["gain"].sum()),
    "effects": Entry(
        partial(_remedy, "effects"), lambda r: r.summary_frame().eval("flexible / bse")
    ),
    "compare": Entry(_compare, lambda r: r.summary_frame()["zeta2"]),
    "hardle_mammen": Entry(partial(smz.hardle_mammen, reps=99), _score),
    "zheng": Entry(partial(smz.zheng, reps=99), _score),
    "decomposition": Entry(smz.sandwich_decomposition, lambda r: r.share.iloc[1:]),
    "reweighting": Entry(partial(smz.reweighting, reps=99), lambda r: r.statistics.iloc[1:]),
    "rav": Entry(partial(smz.rav, reps=99), lambda r: r.rav.iloc[1:]),
    "bootstrap": Entry(_bootstrap, lambda r: (r.params / r.bse).iloc[1:]),
}
ENTRIES = TAKE_FITS | {
    "LocalPolynomial": Entry(partial(_smoother, smz.LocalPolynomial), _unexplained),
    "AdditiveModel": Entry(partial(_smoother, smz.AdditiveModel), _unexplained),
    "NonlinearModel": Entry(_nonlinear, _unexplained),
    "LatticeAR": Entry(
        lambda formula, data: smz.LatticeAR.from_formula(formula, data, ["row", "col"]).fit(),
        lambda r: r.params.iloc[:2],
    ),
    "local_gaussian": Entry(
        lambda formula, data, **options: smz.local_gaussian("x", "y", data, gridsize=3, **options),
        lambda r: r.rho,
    ),
    "density": Entry(_density, lambda r: r.density * r.bandwidth),
    "autocorrelation": Entry(
        lambda formula, data, **options: smz.local_autocorrelation(
            data["y"], 1, reps=19, **options
        ),
        _rho,
    ),
    "crosscorrelation": Entry(
        lambda formula, data, **options: smz.local_crosscorrelation(
            data["x"], data["y"], 1, reps=19, **options
        ),
        _rho,
    ),
}
INDICES = ["debiased", "onestep", "compare"]
TESTS = ["hardle_mammen", "zheng", "reweighting"]
REMEDIES = ["suggest", "effects"]
TAKE_COVARIATES = [*INDICES, *REMEDIES, *TESTS, "decomposition"]
SMOOTHERS = ["LocalPolynomial", "AdditiveModel"]
SERIES = ["autocorrelation", "crosscorrelation"]
LOCAL = ["local_gaussian", "density", *SERIES]


def through(names=ENTRIES, but=()):
    """Run a test for each of these entry points, which it takes as ``entry``."""
    return pytest.mark.parametrize("entry", [name for name in names if name not in but])


def run(entry, data=None, model="y ~ x + z", **options):
    return ENTRIES[entry].run(model, data, **options)


def figures(entry, result):
    return np.ravel(ENTRIES[entry].figures(result)).astype(float)


def measure(entry, *args, **options):
    return figures(entry, run(entry, *args, **options))


@cache
def usual(entry):
    """Return the figures on the plain sample."""
    found = measure(entry, sample())
    assert np.nanmax(np.abs(found)) > 0.01
    return found


def words(result):
    """Return the summary on one line."""
    return " ".join(str(result.summary()).split())
