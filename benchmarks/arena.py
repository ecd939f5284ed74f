"""The default analysis on real regressions whose index is known.

    python -m benchmarks.arena [--runs 200] [--only WORD] [--jobs -1]

Prints tables for docs/calibration.md, and exits with 1 if a target is missed.
"""

import sys
from functools import partial

import pandas as pd

from benchmarks import worlds
from benchmarks.studies import Tables, at_least, at_most, measure, read_arguments
from statsmodels_zeta import ZetaTest

SIZES = (500, 2000)
_COLUMNS = ["n", "truth", "mean", "excess", "coverage", "too high", "wrong"]
_COLUMNS += ["right: bound", "right: adequate", "right: false alarms"]
_MEAN_TARGETS = {
    500: at_most(excess=0.075) | {"right: bound": (0, 0.07)},
    2000: at_most(excess=0.04) | {"right: bound": (0, 0.028), "right: adequate": (0.88, 1)},
}


def _analyse(world, n, rng):
    return ZetaTest(world.draw(rng, n)).fit()


def score(name, n, runs, jobs=1):
    """Return the measures of a world, and of its twin in which the formula is right."""
    world, key = worlds.load(name), (n, *name.encode())
    real = measure(partial(_analyse, world, n), world.truth, key, runs, jobs)
    right = measure(partial(_analyse, world.made_right(), n), 0.0, key, runs, jobs)
    return real | {
        "wrong": max(real["wrong"], right["wrong"]),
        "right: bound": right["mean bound"],
        "right: adequate": right["adequate"],
        "right: false alarms": right["false alarms"],
    }


def main():
    arguments, tables = read_arguments(__doc__, 200), Tables()
    for title, names in [("Development", worlds.DEVELOPMENT), ("Held out", worlds.HELD_OUT)]:
        if arguments.only.lower() not in title.lower():
            continue
        tables.start(title, _COLUMNS, "world")
        for n in SIZES:
            targets = at_least(coverage=0.85 if n == 500 else 0.9) | at_most(
                too_high=0.1, wrong=0.05
            )
            found = []
            for name in names:
                found.append(score(name, n, arguments.runs, arguments.jobs))
                tables.row(name, found[-1] | {"n": n}, targets | {"right: false alarms": (0, 0.1)})
            targets = _MEAN_TARGETS[n] | at_least(coverage=0.94) | at_most(too_high=0.04)
            tables.row("*mean*", dict(pd.DataFrame(found).mean()) | {"n": n}, targets)
    return tables.finish()


if __name__ == "__main__":
    sys.exit(main())
