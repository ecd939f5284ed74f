"""LocalPolynomial with its bandwidth search, beside other kernel smoothers with theirs."""

from functools import partial

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.peers import fast_lpr, kern_smooth, kernel_reg, r_np
from benchmarks.timing import Case


def simulate(n, d):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(size=(n, d)), columns=[f"x{k}" for k in range(d)])
    return x, np.sin(6 * x).sum(axis=1).rename("y") + rng.normal(size=n)


def prepare(peer, n, d):
    x, y = simulate(n, d)
    return lambda: smz.LocalPolynomial(y, x).fit(), peer(x, y)


def prepare_awkward(law, frequency):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x0": getattr(rng, law)(size=100_000)})
    y = np.sin(frequency * x["x0"]).rename("y") + rng.normal(size=100_000)
    return lambda: smz.LocalPolynomial(y, x).fit(), kern_smooth(x, y)


CASES = [
    Case("LocalPolynomial", f"n = {n:,}, d = {d}", name, partial(prepare, peer, n, d), 2)
    for name, peer, sizes in [
        ("KernelReg", kernel_reg, [(200, 1), (2000, 1)]),
        ("np::npregbw", r_np, [(200, 1), (2000, 2), (2000, 3)]),
        ("fastlpr, 20 bandwidths", fast_lpr, [(2000, 1), (2000, 2), (100_000, 1)]),
        ("KernSmooth", kern_smooth, [(100_000, 1), (1_000_000, 1)]),
    ]
    for n, d in sizes
] + [
    Case(
        "LocalPolynomial",
        f"n = 100,000, {law} x, sin({frequency}x)",
        "KernSmooth",
        partial(prepare_awkward, law, frequency),
        2,
    )
    for law, frequency in [("normal", 0), ("normal", 6), ("normal", 40)]
]
