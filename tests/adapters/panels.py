"""An unbalanced panel with weights, singletons and holes, and the libraries that fit it."""

import warnings

import numpy as np
import pandas as pd
import pytest

EFFECTS = ["firm", "firm + year", "firm + year + trade"]


def panel(firms=60, seed=0, bend=0.0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * 7), 7)
    data = pd.DataFrame({"firm": firm, "year": 2000 + year}, index=1000 + np.arange(len(firm)))
    data = data[(rng.random(len(data)) < 0.8) & (firm > 1) | (year == 0)]
    count, level = len(data), rng.normal(size=firms)[data.firm]
    data = data.assign(
        trade=rng.integers(4, size=count),
        x=np.exp(level / 4) * rng.uniform(1, 3, count),
        z=rng.normal(size=count),
        w=rng.uniform(0.5, 2, count),
        k=rng.integers(1, 4, count),
    )
    index = level / 2 + data.year % 3 / 5 + np.log(data.x) + data.z / 3 + bend * np.cos(2 * data.z)
    data = data.assign(y=index + rng.normal(size=count), events=rng.poisson(data.w * np.exp(index)))
    data.loc[data.firm == 5, "events"] = 0
    data.iloc[[9, 30], data.columns.get_loc("z")] = np.nan
    return data


def quietly(function, *args, **options):
    """Call past the libraries' warnings of dropped rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **options)


def library(name):
    return quietly(pytest.importorskip, name)


def fixest(method, formula, data, **options):
    return quietly(getattr(library("pyfixest"), method), formula, data, **options)


def linear(kind, formula, data, fit=None, weights=None, **options):
    frame = data.set_index(["firm", "year"])
    options |= {} if weights is None else {"weights": frame[weights]}
    model = quietly(getattr(library("linearmodels"), kind).from_formula, formula, frame, **options)
    return quietly(model.fit, **fit or {})


def absorbing(data, effects, weights=None, **options):
    exog = data.assign(x=np.log(data.x))[["x", "z"]]
    absorb = data[effects.split(" + ")].astype("category")
    kind, weights = library("linearmodels.iv").AbsorbingLS, weights and data[weights]
    return quietly(lambda: kind(data.y, exog, absorb=absorb, weights=weights).fit(**options))


def with_dummies(formula, effects):
    return formula + "".join(f" + C({name})" for name in effects.split(" + "))
