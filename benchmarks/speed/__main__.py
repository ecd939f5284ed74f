"""Time every public entry point beside its peer.

    python -m benchmarks.speed [TOPIC ...]

Prints the rows of docs/speed.md, with missed targets in bold. R's packages need ``Rscript`` on the
path or in the variable ``RSCRIPT``. Run it on an idle machine.
"""

import pkgutil
import sys
import warnings
from importlib import import_module
from subprocess import CalledProcessError

import numpy as np

from benchmarks import speed
from benchmarks.timing import best_time


def timed(prepare):
    """Return our time, and the peer's over it."""
    ours, peer = prepare()
    with warnings.catch_warnings(action="ignore"):
        ours()  # compile
        mine = best_time(ours)
        try:
            return mine, best_time(peer) / mine
        except CalledProcessError as error:  # KernSmooth finds no bandwidth in a long tail
            print(error.stderr.decode(), file=sys.stderr)
            return mine, np.nan


def rows(cases):
    """Yield a row for each entry point and peer, with the median and the least ratio."""
    groups = {}
    for case in cases:
        is_varied = isinstance(case.prepare, dict)
        key = case.name, case.peer, case.target, case.size * is_varied
        groups.setdefault(key, {}).update(case.prepare if is_varied else {case.size: case.prepare})
    for (name, peer, target, size), inputs in groups.items():
        times, ratios = np.transpose([timed(prepare) for prepare in inputs.values()])
        typical, worst = (
            f"**{figure(ratio)}**" if ratio < (target or 0) else figure(ratio)
            for ratio in (np.nanmedian(ratios), np.nanmin(ratios))
        )
        span = " to ".join(dict.fromkeys(map(figure, (times.min(), times.max()))))
        cells = [name + f", {size}" * bool(size), span, peer, typical, worst]
        yield [*cells, list(inputs)[np.nanargmin(ratios)], figure(target) if target else ""]


def figure(value):
    return f"{float(f'{value:.2g}'):,g}"


def main():
    every = [m.name for m in pkgutil.iter_modules(speed.__path__) if not m.name.startswith("_")]
    print("| entry point | ours, s | beside | typical | worst | worst at | target |")
    print("|---|--:|---|--:|--:|---|--:|")
    for topic in sys.argv[1:] or every:
        for row in rows(import_module(f"{speed.__name__}.{topic}").CASES):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
