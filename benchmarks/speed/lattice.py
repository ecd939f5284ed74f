"""Fits and simulation on a square grid, beside one FFT of it."""

from functools import partial

import numpy as np

import statsmodels_zeta as smz
from benchmarks.timing import Case


def prepare(job, side):
    simulate = partial(smz.simulate_lattice, (side, side), [0.3, 0.15], rng=0)
    grid = simulate()
    ours = simulate if job == "simulation" else lambda: smz.LatticeAR(grid).fit(job)
    return ours, partial(np.fft.fft2, grid)


CASES = [
    Case(
        f"LatticeAR, {job}",
        f"{side:,} × {side:,}",
        "numpy.fft.fft2",
        partial(prepare, job, side),
        1 / 20 if (job, side) == ("whittle", 1000) else None,
    )
    for job in ("whittle", "exact", "simulation")
    for side in (100, 1000)
]
