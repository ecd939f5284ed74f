"""Coverage, error and false alarms of the default analysis, beside their targets.

    python -m benchmarks.calibration [--runs 1000] [--only WORD] [--jobs -1]

Prints the Markdown tables of docs/calibration.md, and exits with 1 if a target is missed.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import designs as dg
from benchmarks.designs import Design
from benchmarks.studies import Tables, at_least, at_most, measure, read_arguments
from statsmodels_zeta import ZetaTest


def analyse(design, rng, **options):
    """Draw one sample, fit its model, and return the results."""
    y, x, declared = design.draw(rng)
    frame = pd.DataFrame(x).add_prefix("x")
    factors = frame.columns[len(frame.columns) - design.factors :]
    frame = frame.astype(dict.fromkeys(factors, "category"))
    region = design.inside(x) if design.unit_region else None
    test = ZetaTest(design.model(y, x), covariates=frame, region=region, resid=design.resid)
    return test.fit(**declared | options)


def simulate(design, runs, jobs=1):
    """Return the measures of one design."""
    key = design.n, *design.name.encode()
    return measure(partial(analyse, design), design.truth, key, runs, jobs)


def sine(x):
    return np.sin(2 * x[:, 0])


def paper_cells():
    for d in (1, 2, 3):
        for cell, printed in zip(dg.PAPER_CELLS, dg.PAPER_RMSE[d], strict=True):
            targets = at_least(coverage=0.9 if d == 3 else 0.92) | at_most(RMSE=0.0105 * printed)
            yield dg.paper_design(d, *cell), targets
    for cell in dg.PAPER_CELLS:
        yield dg.paper_design(3, *cell, n=2000), at_least(coverage=0.92)


def correct_cells():
    for n in (200, 2000):
        for d in (1, 2, 3):
            bound = 0.025 if n == 2000 else 0.18 if d == 3 else 0.12
            design = replace(dg.paper_design(d, 0, 1, n), name=f"d = {d}")
            yield design, at_most(mean_bound=bound, false_alarms=0.06)


def _right_and_wrong(designs, indices, coverage, mean, false_alarms):
    seen = set()
    for design in designs:
        # Right models differ only in their covariates and errors.
        if (kind := (type(design), design.covariates, design.errors)) not in seen:
            yield design, at_most(mean=mean, false_alarms=false_alarms)
        seen.add(kind)
        for index in indices:
            yield replace(design, index=index), at_least(coverage=coverage)


def skewed_cells():
    both = partial(dg.growing, errors=dg.student)
    designs = [
        Design("log-normal x", 500, dg.lognormal, sine),
        Design("log-normal x, logarithm", 500, dg.lognormal, lambda x: np.log(x[:, 0])),
        Design("log-normal x, root", 500, dg.lognormal, lambda x: np.sqrt(x[:, 0])),
        Design("sd growing with x", 500, errors=dg.growing),
        Design("log-normal x, sd growing", 500, dg.lognormal, sine, dg.growing),
        Design(
            "two log-normal x, growing t(5)", 500, partial(dg.lognormal, d=2, sigma=0.6), sine, both
        ),
        Design("t(5) errors", 500, errors=dg.student),
        Design("five values of x", 500, dg.five_values),
        Design("85% zeros", 500, dg.mostly_zero),
    ]
    yield from _right_and_wrong(designs, [0.2], 0.91, 0.03, 0.07)


def dependent_cells():
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(600) // 8}}
    half = partial(dg.by_cluster, share=0.5)
    designs = [
        Design("AR(0.8), trend", 600, dg.trend, errors=dg.serial),
        Design("AR(0.8), AR(0.95) x", 600, dg.persistent, sine, dg.serial),
        Design("GARCH", 600, errors=dg.garch),
        Design("clusters, x by cluster", 600, dg.by_cluster, sine, dg.clustered, options=clusters),
        Design("clusters, x half so", 600, half, sine, dg.clustered, options=clusters),
        dg.SpatialDesign("field, x is longitude", 600),
        dg.SpatialDesign("field, x is a field", 600, dg.normal, sine, along_axis=False),
    ]
    yield from _right_and_wrong(designs, [0.1, 0.4], 0.9, 0.04, 0.08)
    undeclared = Design("undeclared clusters", 600, dg.by_cluster, sine, dg.clustered)
    yield undeclared, at_most(false_alarms=0.1)
    yield replace(undeclared, index=0.4), at_least(coverage=0.9)
    lagged = dg.LaggedDesign("lagged response", 600, departure=lambda y: np.sin(2 * y), size=0)
    yield lagged, at_most(mean=0.04, false_alarms=0.08)
    yield replace(lagged, size=0.7), at_least(coverage=0.9)


def many_cells():
    design = Design("correct", 1000, dg.mixed, factors=3)
    yield design, at_least(adequate=0.6)
    departures = {
        "a parabola": lambda x: x[:, 0] ** 2,
        "a wave": lambda x: np.sin(3 * x[:, 1]),
        "a product": lambda x: x[:, 0] * x[:, 3],
        "a wave in a product": lambda x: np.sin(x[:, 0] * x[:, 3]),
        "a slope at one level": lambda x: x[:, 0] * (x[:, 8] == 1),
    }
    targets = at_most(adequate=0.05) | at_least(inadequate=0.8)
    for name, departure in departures.items():
        yield replace(design, name=name, departure=departure, index=0.15), targets
    wide = partial(dg.mixed, d=30)
    for name in ("a wave", "a product"):
        yield (
            Design(f"30 covariates, {name}", 1000, wide, departures[name], index=0.15, factors=3),
            {},
        )


def two_sided_cells():
    departures = {"wave": dg.wave, "bump": lambda x: np.exp(-np.sum((x - 0.4) ** 2, axis=1) / 0.03)}
    for d in (1, 2):
        for name, departure in departures.items():
            for index in (0.05, 0.3, 0.6, 0.9):
                x = partial(dg.uniform, d=d)
                yield (
                    Design(f"d = {d}, {name}", 2000, x, departure, index=index),
                    {"two-sided": (0.92, 0.98)},
                )


def link_cells():
    kinds = {
        "logit": "auto",
        "Poisson with exposure": "auto",
        "the same, response scale": "response",
    }
    for name, resid in kinds.items():
        for size in (0, 0.8, 2):
            design = dg.LinkDesign(name, 1000, size=size, resid=resid, poisson=name != "logit")
            yield design, at_least(coverage=0.92) if size else at_most(false_alarms=0.07)


def hard_cells():
    """Designs past the method's reach, which have no targets."""

    def jump(x):
        return 1.0 * (x.mean(axis=1) > 0.4)

    def square(x):
        return x[:, 0] ** 2

    designs = [
        Design("a jump", 2000, departure=jump, index=0.3),
        Design("a jump along a diagonal", 2000, partial(dg.uniform, d=2), jump, index=0.3),
        Design(
            "x², log-normal(0, 0.5) x", 500, partial(dg.lognormal, sigma=0.5), square, index=0.2
        ),
        Design("x², log-normal(0, 1) x", 500, dg.lognormal, square, index=0.2),
        Design(
            "three-way product of 10",
            1000,
            dg.mixed,
            lambda x: x[:, :3].prod(1),
            index=0.15,
            factors=3,
        ),
        Design("AR(0.6), short trend", 100, dg.trend, errors=partial(dg.serial, rho=0.6)),
        Design(
            "AR(4) with a root of 0.96, trend",
            600,
            dg.trend,
            errors=partial(dg.filtered, polynomial=[1, -0.5, 0, 0, -0.4]),
        ),
        Design(
            "seasonal AR(12), trend",
            600,
            dg.trend,
            errors=partial(dg.filtered, polynomial=[1, *[0] * 11, -0.7]),
        ),
        Design(
            "two random walks", 500, dg.random_walk, errors=partial(dg.filtered, polynomial=[1, -1])
        ),
    ]
    return ((design, {}) for design in designs)


_BASE = ["n", "truth", "mean", "mean bound"]
STUDIES = {
    "The paper's misspecified cells": (paper_cells, [*_BASE, "coverage", "RMSE", "of Table 2"]),
    "Correct models": (correct_cells, [*_BASE, "false alarms"]),
    "Skew, unequal variances and ties": (skewed_cells, [*_BASE, "coverage", "false alarms"]),
    "Dependent rows": (dependent_cells, [*_BASE, "coverage", "false alarms"]),
    "Many covariates": (many_cells, [*_BASE, "adequate", "inadequate"]),
    "Two-sided intervals": (two_sided_cells, [*_BASE, "two-sided"]),
    "Logit and Poisson": (link_cells, [*_BASE, "coverage", "false alarms"]),
    "Past the method's reach": (hard_cells, [*_BASE, "coverage", "adequate", "false alarms"]),
}


def seen_tail(runs):
    """Return how often x² under a log-normal x is validated, if the rows themselves refute it."""
    design = next(d for d, _ in hard_cells() if d.name == "x², log-normal(0, 1) x")
    validated = []
    for run in range(runs):
        x = design.draw(np.random.default_rng([run, 1]))[1]
        misfit = design.model(design.scale * design.departure(x), x).ssr / design.n
        if misfit / (1 + misfit) > 0.05:
            validated.append(analyse(design, np.random.default_rng([run, 1])).verdict == "adequate")
    return {"samples": len(validated), "adequate": np.mean(validated)}


def main():
    arguments, tables = read_arguments(__doc__, 1000), Tables()
    for title, (cells, columns) in STUDIES.items():
        if arguments.only.lower() not in title.lower():
            continue
        tables.start(title, columns)
        for design, targets in cells():
            runs = arguments.runs if targets else min(arguments.runs, 250)
            found = simulate(design, runs, arguments.jobs)
            found["of Table 2"] = 1.05 * found["RMSE"] / targets.get("RMSE", (0, np.nan))[1]
            tables.row(design.name, found | {"n": design.n}, targets)
    if arguments.only.lower() in "a tail that was seen":
        tables.start("A tail that was seen", ["samples", "adequate"])
        tables.row("x², log-normal(0, 1) x", seen_tail(2 * arguments.runs), at_most(adequate=0.05))
    return tables.finish()


if __name__ == "__main__":
    sys.exit(main())
