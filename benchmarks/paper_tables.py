"""Tables 1 to 6 of El Ghouch, Genton and Bouezmarni (2013), beside the printed values.

    python -m benchmarks.paper_tables [--runs 400] [--jobs -1]

Each cell reads "ours (printed)". Starred figures use the best of a grid of fixed bandwidths.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import designs as dg
from statsmodels_zeta import ZetaTest, compare

TABLE_1_MODELS = ["x1", "x2", "x3", "x1 + x2", "x1 + x3", "x2 + x3", "x1 + x2 + x3"]
# β1, β2, λ, τ, then 100 η² and 100 ζ²/η² for each model.
TABLE_1 = [
    (0.5, 1.5, 0, 0.5, 45.44, 94.28, 16.92, 100, 0, 94.28, 16.92, 0),
    (2, 2, 0, 0.5, 72.73, 78.57, 78.57, 100, 0, 78.57, 78.57, 0),
    (2, 2, 0, 1, 40.00, 62.49, 62.49, 100, 0, 62.49, 62.49, 0),
    (2, 2, 1, 1, 59.25, 89.20, 89.20, 89.20, 74.38, 74.38, 74.38, 52.76),
]
# With λ = 0, τ changes nothing, so its three rows are one.
CELLS = [(0, 1), *dg.PAPER_CELLS]
PRINTED = {
    "Table 2: 100 RMSE": {d: [r, *dg.PAPER_RMSE[d]] for d, r in ((1, 1.70), (2, 3.14), (3, 4.36))},
    "Table 2: 100 RMSE*": {
        1: [0.28, 4.48, 4.97, 3.05, 2.28, 4.74, 4.88, 0.97, 2.92, 5.11],
        2: [0.30, 4.07, 4.36, 2.59, 2.14, 4.15, 4.27, 1.37, 2.54, 4.53],
        3: [0.31, 4.81, 4.03, 2.38, 5.01, 4.93, 4.00, 9.57, 3.10, 4.24],
    },
    "Table 2: 100 RMSE, naive": {
        1: [1.04, 9.65, 7.29, 4.09, 8.30, 9.57, 6.98, 6.39, 8.95, 9.22],
        2: [1.87, 19.35, 10.62, 4.66, 21.59, 18.70, 9.84, 19.36, 21.72, 16.56],
        3: [2.35, 30.50, 15.26, 5.71, 38.67, 29.15, 14.16, 39.61, 37.28, 24.96],
    },
    "Table 3: MSE, local constant over linear": {
        1: [0.87, 1.17, 1.28, 1.43, 1.26, 1.17, 1.19, 1.13, 1.17, 1.10],
        2: [11.03, 3.94, 3.28, 3.58, 2.22, 3.86, 3.40, 2.72, 2.29, 3.43],
        3: [35.00, 3.50, 5.25, 13.87, 1.59, 4.09, 5.72, 0.82, 2.11, 4.97],
    },
    "Table 4: 100 RMSE of the variance": {
        1: [3.86, 12.43, 18.84, 13.66, 3.31, 13.60, 18.74, 0.65, 5.34, 16.28],
        2: [6.97, 19.97, 29.56, 16.82, 4.21, 22.02, 28.71, 0.65, 7.32, 27.03],
        3: [8.47, 18.98, 35.35, 20.83, 3.06, 21.54, 35.18, 2.18, 4.77, 28.27],
    },
    "Table 5: coverage": {
        1: [1.00, 0.96, 0.93, 0.83, 0.98, 0.96, 0.93, 0.99, 0.98, 0.96],
        2: [1.00, 0.95, 0.89, 0.69, 0.96, 0.94, 0.88, 0.95, 0.95, 0.93],
        3: [0.98, 0.98, 0.96, 0.96, 1.00, 0.93, 0.94, 0.98, 0.99, 0.94],
    },
}
# λ, τ, then the printed 100 RMSE*, 100 RMSE and coverage.
TABLE_6 = [(0, 1, 0.28, 1.78, 1.00), (2.5, 0.5, 8.73, 12.92, 0.95), (2.5, 1, 6.86, 12.33, 0.94)]
_WIDTHS = [0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.36, 0.45, 0.6, 0.99]


def table_1_row(first, second, size, sd, n):
    """Return 100 η², then 100 ζ²/η² of each model, from the default estimator."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((n, 3)), columns=["x1", "x2", "x3"])
    curve = 2 * data.x3 + np.sin(3 * np.pi * data.x3 + np.pi)
    data["y"] = 6 + first * data.x1 + second * data.x2 + size * curve + sd * rng.normal(size=n)
    found = compare({terms: f"y ~ {terms}" for terms in TABLE_1_MODELS}, data)
    return [100 * found["x1"].eta2, *(100 * found[terms].relative for terms in TABLE_1_MODELS)]


def _run(design, seed):
    y, x, _ = design.draw(np.random.default_rng([seed, *design.name.encode()]))
    test = ZetaTest(design.model(y, x), region=design.inside(x))
    fit = partial(test.fit, method="onestep")
    res = fit()
    naive = fit(method="naive", bandwidth=res.bandwidth)
    fixed = [fit(bandwidth=width).zeta2 for width in _WIDTHS]
    return res.zeta2, naive.zeta2, fit(degree=0).zeta2, res.bse, res.upper_bound(), *fixed


def _asymptotic_variance(design):
    rng = np.random.default_rng(0)
    y, x, _ = replace(design, n=400_000, sd=0).draw(rng)
    y, x = y[design.inside(x)], x[design.inside(x)]
    noise = design.sd * rng.normal(size=len(y))
    resid = design.model(y, x).resid + noise
    influence = ((1 - design.truth) * resid**2 - noise**2) / np.mean(resid**2)
    return influence.var() * 400_000 / len(y)


def measures(design, runs, jobs):
    """Return one cell of each table, in the order of ``PRINTED``."""
    found = np.array(Parallel(jobs)(delayed(_run)(design, seed) for seed in range(runs))).T
    rmse = 100 * np.sqrt(np.mean((found - design.truth) ** 2, axis=1))
    variance_error = np.sqrt(
        np.mean((design.n * found[3] ** 2 - _asymptotic_variance(design)) ** 2)
    )
    coverage = np.mean(found[4] >= design.truth)
    return (
        rmse[0],
        rmse[5:].min(),
        rmse[1],
        (rmse[2] / rmse[0]) ** 2,
        100 * variance_error,
        coverage,
    )


def _print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for label, ours, printed in rows:
        cells = (f"{a:.2f} ({b:.2f})" for a, b in zip(ours, printed, strict=True))
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    cell = partial(measures, runs=arguments.runs, jobs=arguments.jobs)

    rows = [(", ".join(map(str, r[:4])), table_1_row(*r[:4], n=500_000), r[4:]) for r in TABLE_1]
    _print_table("Table 1", ["β1, β2, λ, τ", "η²", *TABLE_1_MODELS], rows)

    found = np.array([[cell(dg.paper_design(d, *each)) for d in (1, 2, 3)] for each in CELLS])
    for k, (title, printed) in enumerate(PRINTED.items()):
        labels, values = (
            (f"{size}, {sd}" for size, sd in CELLS),
            np.transpose(list(printed.values())),
        )
        _print_table(
            title,
            ["λ, τ", "d = 1", "d = 2", "d = 3"],
            zip(labels, found[..., k], values, strict=True),
        )

    # The printed true values belong to ρ = 0.95, with innovations of variance τ².
    errors, spread = partial(dg.serial, rho=0.95), 1 / np.sqrt(1 - 0.95**2)
    rows = []
    for size, sd, *printed in TABLE_6:
        ours = cell(dg.paper_design(1, size, sd * spread, errors=errors))
        rows.append((f"{size}, {sd}", (ours[1], ours[0], ours[5]), printed))
    _print_table("Table 6", ["λ, τ", "100 RMSE*", "100 RMSE", "coverage"], rows)


if __name__ == "__main__":
    main()
