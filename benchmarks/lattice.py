"""Bias and coverage of LatticeAR beside OLS. Run as ``python -m benchmarks.lattice [runs]``."""

import sys
import warnings

import numpy as np
import pandas as pd

from statsmodels_zeta import LatticeAR, simulate_lattice

DESIGNS = [
    ("sar", (500,), [0.3]),
    ("sar", (500,), [-0.45]),
    ("sar", (40, 40), [0.2, 0.1]),
    ("sar", (40, 40), [0.3, 0.17]),
    ("car", (500,), [0.4]),
    ("car", (40, 40), [0.3, 0.15]),
]
# Each likelihood is given data with the boundary that it assumes.
FITS = {
    "whittle": ("stationary", {}),
    "pairs": ("stationary", {"edge": "pairs"}),
    "exact": ("zero", {"method": "exact"}),
}


def study(kind, shape, coefs, boundary, options, runs):
    rng, truth, rows = np.random.default_rng(0), np.append(coefs, [1, 0.5]), []
    for _ in range(runs):
        x = rng.normal(size=shape)
        grid = 1 + 0.5 * x + simulate_lattice(shape, coefs, kind, boundary=boundary, rng=rng)
        fit = LatticeAR(grid, kind, exog=x).fit(**options)
        low, high = fit.conf_int().to_numpy().T
        rows.append(
            {"mean axis0": fit.params.iloc[0], "mean OLS": fit.compare_ols()["ols"].iloc[0]}
            | dict(zip(fit.params.index, (low < truth) & (truth < high), strict=True))
        )
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # troubled fits count like any other
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    table = {
        (" ".join(map(str, design)), name): study(*design, *settings, runs)
        for design in DESIGNS
        for name, settings in FITS.items()
    }
    columns = ["mean axis0", "mean OLS", "axis0", "axis1", "const", "x1"]
    print(pd.DataFrame(table).T[columns].round(3).to_string())
