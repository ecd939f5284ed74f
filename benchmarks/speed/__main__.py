"""Time every public entry point beside its peer.

    python -m benchmarks.speed [TOPIC ...]

Prints the Markdown tables of docs/speed.md. R's packages need ``Rscript`` on the path or in the
variable ``RSCRIPT``. Run it on an idle machine.
"""

import pkgutil
import sys
import warnings
from importlib import import_module

from benchmarks import speed
from benchmarks.timing import best_time


def row(case):
    ours, peer = case.prepare()
    ours()  # compile
    mine = best_time(ours)
    try:
        with warnings.catch_warnings(action="ignore"):
            theirs = best_time(peer)
    except FileNotFoundError:
        return case.name, case.size, f"{mine:.3g}", case.peer, "R is missing", "", ""
    ratio = f"{theirs / mine:.3g}"
    if case.target and theirs / mine < case.target:
        ratio = f"**{ratio}**"
    target = f"{case.target:.3g}" if case.target else ""
    return case.name, case.size, f"{mine:.3g}", case.peer, f"{theirs:.3g}", ratio, target


def main():
    every = [m.name for m in pkgutil.iter_modules(speed.__path__) if not m.name.startswith("_")]
    for topic in sys.argv[1:] or every:
        print(f"\n### {topic.replace('_', ' ').capitalize()}\n")
        print("| entry point | size | ours, s | beside | its time, s | ratio | target |")
        print("|---|---|--:|---|--:|--:|--:|")
        for case in import_module(f"{speed.__name__}.{topic}").CASES:
            print(f"| {' | '.join(row(case))} |", flush=True)


if __name__ == "__main__":
    main()
