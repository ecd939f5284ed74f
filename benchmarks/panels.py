"""The default analysis of panels with fixed effects, whose index within the effects is known.

    python -m benchmarks.panels [--runs 200] [--only WORD] [--jobs -1]

Prints tables for docs/calibration.md, and exits with 1 if a target is missed.
"""

import sys
from dataclasses import replace
from functools import partial

from benchmarks.panel_designs import Panel
from benchmarks.studies import Tables, at_least, at_most, measure, read_arguments

PANELS = [
    *(Panel(*size, ways) for size in [(30, 30), (200, 10), (1000, 4)] for ways in (False, True)),
    Panel(48, 17, False, "state output"),
    Panel(48, 17, True, "state output", route="dummies"),
    Panel(46, 30, True, "cigarette sales"),
    Panel(30, 30, False, "cigarette sales", route="dummies"),
    Panel(48, 17, True, route="undeclared"),
    Panel(1000, 4, False, route="undeclared"),
    Panel(48, 17, True, route="Driscoll-Kraay"),
]


def simulate(panel, runs, jobs=1):
    return measure(partial(Panel.analyse, panel), panel.index, panel.name.encode(), runs, jobs)


def main():
    arguments, tables = read_arguments(__doc__, 200), Tables()
    columns = ["right: mean", "right: bound", "false alarms", "mean", "mean bound", "coverage"]
    tables.start("Panels, right and with an index of 0.2", columns, "panel")
    for panel in PANELS:
        if arguments.only in panel.name:
            right, wrong = (
                simulate(replace(panel, index=index), arguments.runs, arguments.jobs)
                for index in (0.0, 0.2)
            )
            found = {"right: mean": right["mean"], "right: bound": right["mean bound"]}
            found = wrong | found | {"false alarms": right["false alarms"]}
            tables.row(panel.name, found, at_most(false_alarms=0.07) | at_least(coverage=0.9))
    return tables.finish()


if __name__ == "__main__":
    sys.exit(main())
