"""LocalPolynomial with its bandwidth search, beside other kernel smoothers with theirs."""

from functools import partial

import numpy as np
import pandas as pd

import statsmodels_zeta as smz
from benchmarks.timing import Case, RCall


def simulate(n, d):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(size=(n, d)), columns=[f"x{k}" for k in range(d)])
    return x, np.sin(6 * x).sum(axis=1).rename("y") + rng.normal(size=n)


def kernel_reg(x, y):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return lambda: KernelReg(y, x, "c" * x.shape[1], bw="cv_ls").fit()


def r_np(x, y):
    formula = "y ~ " + " + ".join(x)
    search = f"npregbw({formula}, data = d, regtype = 'll', ckertype = 'epanechnikov')"
    return RCall("np", f"options(np.messages = FALSE); npreg({search})", x.assign(y=y))


def kern_smooth(x, y):
    code = "fit <- locpoly(d$x0, d$y, bandwidth = dpill(d$x0, d$y)); approx(fit$x, fit$y, d$x0)"
    return RCall("KernSmooth", code, x.assign(y=y))


def fast_lpr(x, y):
    from fastlpr import cv_fastlpr

    widths = np.outer(np.geomspace(0.02, 1, 20), np.ones(x.shape[1]))
    return lambda: cv_fastlpr(x.to_numpy(), y.to_numpy(), widths, {"order": 1})


def prepare(peer, n, d):
    x, y = simulate(n, d)
    return lambda: smz.LocalPolynomial(y, x).fit(), peer(x, y)


CASES = [
    Case("LocalPolynomial", f"n = {n:,}, d = {d}", name, partial(prepare, peer, n, d), 2)
    for name, peer, sizes in [
        ("KernelReg", kernel_reg, [(200, 1), (2000, 1)]),
        ("np::npregbw", r_np, [(200, 1), (2000, 2), (2000, 3)]),
        ("fastlpr, 20 bandwidths", fast_lpr, [(2000, 1), (2000, 2), (100_000, 1)]),
        ("KernSmooth", kern_smooth, [(100_000, 1), (1_000_000, 1)]),
    ]
    for n, d in sizes
]
