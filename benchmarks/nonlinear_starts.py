"""How often NIST's 27 problems are solved from poor starts, beside lmfit and ``curve_fit``.

Run as ``python -m benchmarks.nonlinear_starts [random starts] [seed]``, with the reference data
in ``ZETA_REFERENCE_DATA``. A run succeeds if it ends within 1e-6 of the certified sum of squares.
"""

import os
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit, least_squares

from statsmodels_zeta import NonlinearModel
from tests.models.nist import NAMES, as_function, read_nist

EVALUATIONS = 20_000  # for the peers, whose defaults are lower or about the same


def by_curve_fit(func, x, y, start):
    return curve_fit(lambda _, *b: func(x, *b), y, y, [*start.values()], maxfev=EVALUATIONS)[0]


def by_lmfit(func, x, y, start):
    def residuals(params):
        return func(x, *np.array(params)) - y

    found = lmfit.minimize(residuals, lmfit.create_params(**start), max_nfev=EVALUATIONS)
    return np.array(found.params)


def run(problem, start):
    func, x = as_function(problem), {k: v.to_numpy() for k, v in problem.data.items()}
    model = NonlinearModel.from_formula(problem.formula, problem.data, start)
    y, row = model.endog, {}

    def ssr(params):
        return np.sum((func(x, *params) - y) ** 2)

    # The second term is for Lanczos1, whose residuals are rounding errors.
    target = ssr(problem.params) * (1 + 1e-6) + 1e-20
    began = time.process_time()
    fit = model.fit()
    row["seconds"] = time.process_time() - began
    row["ours"] = fit.converged and fit.ssr <= target
    for name, peer in (("lmfit", by_lmfit), ("curve_fit", by_curve_fit)):
        row[name] = False
        with suppress(ValueError, RuntimeError):
            row[name] = ssr(peer(func, x, y, start)) <= target
    row["elsewhere"] = fit.converged and not row["ours"]
    row["no minimum"] = False
    if row["elsewhere"]:
        nudged = fit.params * (1 + 1e-5 * np.random.default_rng(0).normal(size=len(start)))
        again = least_squares(lambda b: func(x, *b) - y, nudged, x_scale="jac", ftol=1e-14)
        row["no minimum"] = 2 * again.cost < fit.ssr * (1 - 1e-6)
    return row


def study(folder, count, seed):
    rng, rows = np.random.default_rng(seed), []
    for name in NAMES:
        problem = read_nist(folder, name)
        factors = 100 ** rng.uniform(-1, 1, (count, len(problem.params)))
        for index, values in enumerate([np.ones_like(problem.params), *factors * problem.params]):
            start = dict(zip(problem.starts[0], values, strict=True))
            rows.append({"problem": name, "start": "random" if index else "ones"})
            rows[-1] |= run(problem, start) | {"runs": 1}
    return pd.DataFrame(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count, seed = [*map(int, sys.argv[1:]), *(20, 0)[len(sys.argv) - 1 :]]
    table = study(Path(os.environ["ZETA_REFERENCE_DATA"]), count, seed)
    for key in ("problem", "start"):
        print(table.groupby(key).sum(numeric_only=True).round(1).to_string(), end="\n\n")
    print(f"median seconds a fit: {table.seconds.median():.3f}")
