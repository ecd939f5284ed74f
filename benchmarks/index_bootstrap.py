"""Whether resampling inflates ζ², and how often its 95% bootstrap interval covers the truth.

Usage: python -m benchmarks.index_bootstrap [runs]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.robust_inference import clustered, normal
from benchmarks.serial_detection import autoregression
from statsmodels_zeta.diagnostics.robust.bootstrap import bootstrap

NOBS = 400
SCHEMES = {
    "pairs": (normal, {}),
    "wild": (normal, {}),
    "cluster": (clustered, {"groups": np.arange(NOBS) // 8}),
    "block": (lambda rng, n: autoregression(rng, n, 0.6), {}),
}


def study(scheme, truth, runs, reps=99):
    """Average the estimate, its replications and its coverage, where ζ² is ``truth``."""
    rng, (variable, options), rows = np.random.default_rng(0), SCHEMES[scheme], []
    for _ in range(runs):
        x = ndtr(variable(rng, NOBS))
        misfit = np.sqrt(2 * truth) * np.cos(2 * np.pi * x)
        data = {"x": x, "y": x + misfit + np.sqrt(1 - truth) * variable(rng, NOBS)}
        result = bootstrap("y ~ x", scheme, data=data, reps=reps, zeta2=True, rng=rng, **options)
        estimate, error, low, high = result.zeta2_frame().iloc[0]
        rows.append([estimate, result.zeta2_draws.mean(), error, low <= truth <= high])
    table = pd.DataFrame(rows, columns=["estimate", "replications", "bse", "coverage"])
    return pd.Series({**table.mean(), "sd": table["estimate"].std()})


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    cells = {(name, truth): study(name, truth, runs) for name in SCHEMES for truth in (0, 0.4)}
    print(pd.DataFrame(cells).T.round(3).to_string())
