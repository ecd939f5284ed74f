"""What each tuning constant of the default estimator does, when it alone is changed.

    python -m benchmarks.ablation [--runs 40] [--only NAME] [--jobs -1]

Prints the table of docs/method.md. All settings see the same samples, so that small differences
mean something although the runs are few.
"""

from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import calibration, worlds
from benchmarks import designs as dg
from benchmarks.studies import Tables, figures, read_arguments
from statsmodels_zeta import ZetaTest
from statsmodels_zeta.core import tuning

SETTINGS = {
    "RANK_SHARE": (0.25, 1.0),
    "QUANTILE_PIECES": (4, 16),
    "END_EASING": (0.01, 1.0),
    "FULL_SURFACE": (2, 5),
    "MANY_LEVELS": (6, 80),
    "TAPER": (2.0, 8.0),
    "FLOOR_TERMS": (7.0, 28.0),
    "FLOOR_EXPONENT": (0.0, 0.5),
    "GROWTH": (0.0, 0.6),
    "SCREENING_LEVEL": (1e-8, 0.5),
    "NEGLIGIBLE": (0.0, 3.0),
    "MOST_LEVERAGE": (0.25, 0.8),
    "DOMINANT_SHARE": (0.05, 1.0),
    "SHORT_TAIL": (0.0, 1.0),
    "SHAPE_DECAY": (0.0, 20.0),
    "UNRESOLVED_SHARE": (0.0, 0.5),
    "FAR_DEVIATIONS": (2.0, 6.0),
    "TAIL_WEIGHT": (0.0, 150.0),
    "DEPENDENCE_LEVEL": (0.001, 0.2),
    "NEIGHBOURS": (8, 32),
    "SORTED_SHARE": (0.0, 0.4),
    "EVEN_GAPS": (0.2, 1.01),
    "HARMLESS_COPIES": (0.0, 0.5),
}


def _sorted(rng, n):
    return np.sort(rng.random((n, 1)), axis=0)


def _copied(rng):
    y, x, _ = dg.Design("", 300, partial(dg.uniform, d=2)).draw(rng)
    rows = np.arange(420) % 300
    return ZetaTest(dg.Design("", 0).model(y[rows], x[rows]))


def _gross(rng):
    design = dg.Design("", 500, partial(dg.lognormal, sigma=0.7))
    y, x, _ = design.draw(rng)
    y[x.argmax()] = 999
    return ZetaTest(design.model(y, x))


def _simulated(design, rng):
    y, x, _ = design.draw(rng)
    return ZetaTest(design.model(y, x), region=design.inside(x) if design.unit_region else None)


def _real(world, rng):
    return ZetaTest(world.draw(rng, 500))


def cells():
    """Yield the group of each cell, its truth, and how to draw a test."""
    for world in map(worlds.load, worlds.DEVELOPMENT):
        yield "right", 0.0, partial(_real, world.made_right())
        yield "real", world.truth, partial(_real, world)
    hard = [
        dg.paper_design(3, 2.5, 0.5),
        dg.Design("", 500, dg.lognormal, lambda x: np.sqrt(x[:, 0]), index=0.2),
        dg.Design("", 500, partial(dg.normal, d=12), lambda x: x[:, 0] * x[:, 5], index=0.2),
        dg.Design("", 200, _sorted, index=0.8),
    ]
    for design in hard:
        yield "hard", design.truth, partial(_simulated, design)
    traps = [
        dg.Design("", 600, dg.by_cluster, calibration.sine, dg.clustered),
        dg.Design("", 100, dg.trend, errors=partial(dg.serial, rho=0.6)),
    ]
    for draw in (_copied, _gross, *(partial(_simulated, design) for design in traps)):
        yield "traps", 0.0, draw


def _cell(number, settings, runs):
    group, truth, draw = list(cells())[number]
    usual, rows = {name: getattr(tuning, name) for name in SETTINGS}, []
    for run in range(runs):
        test = draw(np.random.default_rng([number, run]))
        for label, setting in settings.items():
            vars(tuning).update(usual | setting)
            estimate, _, bound, low, _ = figures(test.fit())
            rows.append(
                (label, group, bound - truth, bound >= truth, low > truth, estimate - truth)
            )
    vars(tuning).update(usual)
    return rows


def main():
    arguments, tables = read_arguments(__doc__, 40), Tables()
    settings = {"*as chosen*": {}} | {
        f"`{name}` {getattr(tuning, name):.2g} → {value:.3g}": {name: value}
        for name, values in SETTINGS.items()
        for value in values
        if arguments.only.upper() in name
    }
    jobs = (delayed(_cell)(k, settings, arguments.runs) for k in range(len(list(cells()))))
    rows = [row for found in Parallel(arguments.jobs)(jobs) for row in found]
    frame = pd.DataFrame(rows, columns=["label", "group", "excess", "covers", "alarm", "error"])
    means = frame.groupby(["label", "group"]).mean()
    columns = {
        "right: bound": ("right", "excess"),
        "real: excess": ("real", "excess"),
        "real: coverage": ("real", "covers"),
        "hard: bias": ("hard", "error"),
        "hard: coverage": ("hard", "covers"),
        "traps: alarms": ("traps", "alarm"),
    }
    tables.start("Ablation", list(columns), "constant")
    for label in settings:
        tables.row(label, {k: means.loc[(label, group), c] for k, (group, c) in columns.items()})


if __name__ == "__main__":
    main()
