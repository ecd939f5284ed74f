"""LocalPolynomial with its bandwidth search, beside other kernel smoothers with theirs."""

from functools import partial

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.peers import fast_lpr, kern_smooth, kernel_reg, r_np
from benchmarks.speed.worst_case import beside, over_designs
from benchmarks.timing import Case


def simulate(n, d):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(size=(n, d)), columns=[f"x{k}" for k in range(d)])
    return x, np.sin(6 * x).sum(axis=1).rename("y") + rng.normal(size=n)


def prepare(peer, n, d):
    x, y = simulate(n, d)
    return lambda: smz.LocalPolynomial(y, x).fit(), peer(x, y)


def local_polynomial(x, y):
    return lambda: smz.LocalPolynomial(y, x).fit()


_DESIGNS = over_designs(partial(beside, local_polynomial, kern_smooth), 100_000, 1)
CASES = [
    Case("LocalPolynomial", f"n = {n:,}, d = {d}", name, partial(prepare, peer, n, d), 2)
    for name, peer, sizes in [
        ("KernelReg", kernel_reg, [(200, 1), (2000, 1)]),
        ("np::npregbw", r_np, [(200, 1), (1000, 2)]),
        ("fastlpr, 20 bandwidths", fast_lpr, [(2000, 1), (2000, 2), (100_000, 1)]),
        ("KernSmooth", kern_smooth, [(1_000_000, 1)]),
    ]
    for n, d in sizes
]
CASES.append(Case("LocalPolynomial", "n = 100,000, d = 1", "KernSmooth", _DESIGNS, 2))
