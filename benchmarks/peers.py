"""Other smoothers, each with its bandwidth search, on a frame ``x`` and a series ``y``."""

import numpy as np

from benchmarks.timing import RCall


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


def bam(x, y):
    smooth = "s(x0)" if x.shape[1] == 1 else f"te({', '.join(x)})"
    return RCall("mgcv", f"bam(y ~ {smooth}, data = d, discrete = TRUE)", x.assign(y=y))
