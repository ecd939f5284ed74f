"""Coverage, error and false alarms of the default analysis, beside their targets.

    python -m benchmarks.calibration [--runs 1000] [--only WORD] [--jobs -1]

Prints the Markdown tables of docs/calibration.md, and exits with 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import designs as dg
from benchmarks.designs import Design
from statsmodels_zeta import ZetaTest

_BATCH = 50


def analyse(design, rng, **options):
    """Draw one sample, fit its model, and return the results."""
    y, x, declared = design.draw(rng)
    frame = pd.DataFrame(x).add_prefix("x")
    factors = frame.columns[len(frame.columns) - design.factors :]
    frame = frame.astype(dict.fromkeys(factors, "category"))
    region = design.inside(x) if design.unit_region else None
    test = ZetaTest(design.model(y, x), covariates=frame, region=region)
    return test.fit(**declared | options)


def _batch(design, runs):
    rows = []
    for run in runs:
        # Each cell has its own stream, so that luck is not shared between them.
        res = analyse(design, np.random.default_rng([run, design.n, *design.name.encode()]))
        rows.append((res.zeta2, res.upper_bound(), *res.conf_int(), res.conf_int(0.1)[0]))
    return rows


def simulate(design, runs, jobs=1):
    """Return the measures of one design."""
    truth = design.truth
    batches = (range(first, min(first + _BATCH, runs)) for first in range(0, runs, _BATCH))
    found = Parallel(jobs)(delayed(_batch)(design, batch) for batch in batches)
    estimate, bound, low, high, least = np.concatenate(found).T
    return {
        "truth": truth,
        "mean": estimate.mean(),
        "RMSE": np.sqrt(np.mean((estimate - truth) ** 2)),
        "mean bound": bound.mean(),
        "coverage": np.mean(bound >= truth),
        "two-sided": np.mean((low <= truth) & (truth <= high)),
        "false alarms": np.mean(low > 0) if truth == 0 else np.nan,
        "adequate": np.mean(bound < 0.05),
        "inadequate": np.mean(least > 0.05),
    }


def at_least(**limits):
    return {name.replace("_", " "): (limit, np.inf) for name, limit in limits.items()}


def at_most(**limits):
    return {name.replace("_", " "): (-np.inf, limit) for name, limit in limits.items()}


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
    for name in ("logit", "Poisson with exposure"):
        for size in (0, 0.8, 2):
            design = dg.LinkDesign(name, 1000, size=size, poisson=name != "logit")
            yield design, at_least(coverage=0.92)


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
        Design("undeclared clusters", 600, dg.by_cluster, sine, dg.clustered),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="a quarter of it where no target")
    parser.add_argument("--only", default="", help="run the studies whose title has this word")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, misses = parser.parse_args(), 0
    for title, (cells, columns) in STUDIES.items():
        if arguments.only.lower() not in title.lower():
            continue
        print(f"\n### {title}\n\n| design | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for design, targets in cells():
            found = simulate(design, arguments.runs // (1 if targets else 4), arguments.jobs)
            found["of Table 2"] = 1.05 * found["RMSE"] / targets.get("RMSE", (0, np.nan))[1]
            text = {name: "" if np.isnan(x) else f"{x:.3f}" for name, x in found.items()}
            for name, (low, high) in targets.items():
                if not low <= found[name] <= high:
                    text[name], misses = f"**{text[name]}**", misses + 1
            text["n"] = f"{design.n:,}"
            print(f"| {design.name} | {' | '.join(text[name] for name in columns)} |", flush=True)
    print(f"\nTargets missed, in bold: {misses}.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
