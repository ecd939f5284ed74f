"""Coverage of 95% intervals for derived quantities and inverse predictions.

Run as ``python -m benchmarks.nonlinear_intervals [runs]``.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from statsmodels_zeta import NonlinearModel

DOSES = np.repeat([0, 0, 0.94, 1.88, 3.75, 7.5, 15, 30], 3)
SUBSTRATE = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
STATES = np.repeat(["a", "b"], len(SUBSTRATE))

# The curve, its covariates, the varying parameters, the truth, the errors' standard deviation,
# the quantities, and a covariate to recover. The first two are ryegrass and Puromycin as fitted.
DESIGNS = [
    (
        "log_logistic", {"x": DOSES}, None, [0.48, 7.79, 3.06, 2.98], 0.52,
        {"ED10": "ed50 / 9^(1 / slope)", "ED50": "ed50", "ED90": "ed50 * 9^(1 / slope)"},
        {"x": 3.0},
    ),
    (
        "michaelis_menten", {"x": np.tile(SUBSTRATE, 2), "g": STATES}, {"vmax": "g", "km": "g"},
        [213, 160, 0.064, 0.048], 10.4,
        {"vmax / km": "vmax[a] / km[a]", "ratio of km": "km[a] / km[b]"}, {"x": 0.1, "g": "a"},
    ),
    (
        "exponential", {"x": np.linspace(0, 10, 12)}, None, [10, -0.23], 0.5,
        {"half-life": "-log(2) / b"}, {"x": 3.0},
    ),
]  # fmt: skip


def study(curve, data, vary, truth, sd, quantities, unknown, runs):
    def model(y):
        return NonlinearModel.from_formula(f"y ~ {curve}(x)", data | {"y": y}, vary=vary)

    rng, nobs = np.random.default_rng(0), len(data["x"])
    mean = model(np.zeros(nobs)).problem().mean(np.array(truth, float))
    exact = model(mean).fit()
    values, given = (
        exact.derived(quantities).estimate,
        {k: v for k, v in unknown.items() if k != "x"},
    )
    for _ in range(runs):
        fit = model(mean + rng.normal(0, sd, nobs)).fit()
        if not fit.converged:
            yield curve, "(not converged)", "wald", 1.0
            continue
        for method in ("wald", "profile"):
            for name, (low, high) in fit.derived(quantities).conf_int(method=method).iterrows():
                yield curve, name, method, low <= values[name] <= high
        found = fit.inverse_predict(exact.predict(unknown) + rng.normal(0, sd), given).iloc[0]
        yield (
            curve,
            "x of a new reading",
            "inverse",
            found.ci_lower <= unknown["x"] <= found.ci_upper,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    rows = [row for design in DESIGNS for row in study(*design, runs)]
    table = pd.DataFrame(rows, columns=["curve", "quantity", "method", "covered"])
    # A fit that did not converge counts as a miss.
    print((table.groupby(["curve", "quantity", "method"]).covered.sum() / runs).to_string())
