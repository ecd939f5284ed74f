"""The default analysis of counts, costs and quantiles, and the routes to absorbed effects.

    python -m benchmarks.fits [--runs 400] [--only WORD] [--jobs -1]

Prints tables for docs/calibration.md, and exits with 1 if a target is missed.
"""

import sys

import numpy as np

from benchmarks import fit_designs as fd
from benchmarks.studies import Tables, at_least, at_most, measure, read_arguments

CELLS = [
    (fd.Family("Gamma, mean spans 100-fold", 3000, "gamma"), at_least(adequate=0.8)),
    (
        fd.Family("Poisson mean, negative binomial counts", 1000, "overdispersed"),
        at_most(inadequate=0.03),
    ),
    (fd.Family("fepois, 150 firms", 1500, "fepois"), at_most(false_alarms=0.07)),
    *((fd.Quantile(f"quantile {q}", 2000, q), at_most(false_alarms=0.07)) for q in (0.5, 0.95)),
    *(
        (design, at_least(coverage=0.92))
        for size in (0.25, 0.6)
        for design in [
            fd.Family("Poisson", 1000, "poisson", size / 2),
            fd.Family("Gamma", 1000, "gamma", size),
            fd.Family("fepois, 150 firms", 1500, "fepois", size / 2),
            *(fd.Quantile(f"quantile {q}", 2000, q, 2 * size) for q in (0.5, 0.95)),
        ]
    ),
]


def main():
    arguments, tables = read_arguments(__doc__, 400), Tables()
    columns = ["n", "truth", "mean", "mean bound", "coverage", "false alarms"]
    tables.start("Counts, costs and quantiles", [*columns, "adequate", "inadequate"])
    for design, targets in CELLS:
        if arguments.only in design.name:
            key = design.n, *design.name.encode()
            found = measure(design.analyse, design.truth, key, arguments.runs, arguments.jobs)
            tables.row(design.name, found | {"n": design.n}, targets)
    routes = ["formula", "feols", "PanelOLS", "AbsorbingLS"]
    tables.start("The largest distance from the dummies' estimate", routes, "sets of effects")
    for sets in (1, 2, 3):
        found = [fd.routes(np.random.default_rng([sets, run]), sets) for run in range(10)]
        gaps = {r: np.max([abs(f.get(r, np.nan)) for f in found]) for r in routes}
        tables.row(sets, gaps, {r: (0, 0.005) for r in routes if not np.isnan(gaps[r])})
    return tables.finish()


if __name__ == "__main__":
    sys.exit(main())
