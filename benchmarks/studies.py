"""What the simulation studies share: running a cell, its measures, and Markdown tables."""

import argparse

import numpy as np
from joblib import Parallel, delayed

TOLERANCE = 0.05


def figures(res):
    """Return the estimate, the two one-sided bounds, and the two-sided interval."""
    return res.zeta2, res.lower_bound(), res.upper_bound(), *res.conf_int()


def _batch(analyse, key, runs):
    # Each cell has its own stream, so that luck is not shared between them.
    return [figures(analyse(np.random.default_rng([run, *key]))) for run in runs]


def measure(analyse, truth, key, runs, jobs=1):
    """Run ``analyse(rng)`` many times, from seeds that the integers in ``key`` set apart."""
    batches = np.array_split(np.arange(runs), 1 if jobs == 1 else 4)
    found = Parallel(jobs)(delayed(_batch)(analyse, key, batch.tolist()) for batch in batches)
    estimate, least, bound, low, high = np.concatenate(found).T
    adequate, inadequate = np.mean(bound < TOLERANCE), np.mean(least > TOLERANCE)
    return {
        "truth": truth,
        "mean": estimate.mean(),
        "RMSE": np.sqrt(np.mean((estimate - truth) ** 2)),
        "mean bound": bound.mean(),
        "excess": bound.mean() - truth,
        "coverage": np.mean(bound >= truth) if truth else np.nan,
        "two-sided": np.mean((low <= truth) & (truth <= high)),
        "too high": np.mean(low > truth),
        "false alarms": np.nan if truth else np.mean(low > 0),
        "adequate": adequate,
        "inadequate": inadequate,
        "wrong": inadequate if truth < TOLERANCE else adequate,
    }


def at_least(**limits):
    return {name.replace("_", " "): (limit, np.inf) for name, limit in limits.items()}


def at_most(**limits):
    return {name.replace("_", " "): (-np.inf, limit) for name, limit in limits.items()}


class Tables:
    """Prints Markdown tables row by row, with missed targets in bold, and counts those."""

    def __init__(self):
        self.columns, self.misses = [], 0

    def start(self, title, columns, first="design"):
        self.columns = columns
        print(f"\n### {title}\n\n| {first} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")

    def row(self, name, found, targets=None):
        text = {
            key: f"{x:,}" if isinstance(x, int) else "" if np.isnan(x) else f"{x:.3f}"
            for key, x in found.items()
        }
        for key, (low, high) in (targets or {}).items():
            if not low <= found[key] <= high:
                text[key], self.misses = f"**{text[key]}**", self.misses + 1
        print(f"| {name} | {' | '.join(text[key] for key in self.columns)} |", flush=True)

    def finish(self):
        print(f"\nTargets missed, in bold: {self.misses}.")
        return int(self.misses > 0)


def read_arguments(description, runs):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--only", default="", help="run the studies whose title has this word")
    parser.add_argument("--jobs", type=int, default=-1)
    return parser.parse_args()
