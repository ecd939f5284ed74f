"""The whole default analysis beside peers that only smooth, and the rest beside that analysis."""

import io
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import statsmodels_zeta as smz
from benchmarks import designs as dg
from benchmarks.peers import bam, fast_lpr, kern_smooth, kernel_reg, r_np
from benchmarks.timing import Case


def simulate(n, d, law="uniform"):
    """The paper's departure on uniform covariates, or a wave and a product on others."""
    rng = np.random.default_rng(0)
    x = getattr(dg, law)(rng, n, d)
    departure = (
        dg.wave(x)
        if law == "uniform"
        else np.sin(2 * x[:, 0]) + 0.3 * x[:, 0] * x[:, min(1, d - 1)]
    )
    y = pd.Series(x.sum(axis=1) + 0.8 * departure + rng.normal(size=n), name="y")
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.astype(dict.fromkeys(frame.columns[7:], "category")), y


def least_squares(x, y, more=""):
    data = x.assign(y=y)
    return lambda: smf.ols("y ~ " + " + ".join(x) + more, data).fit()


def analysis(x, y, **options):
    fit = least_squares(x, y)()
    return lambda: smz.ZetaTest(fit).fit(**options)


def beside(peer, n, d, law="uniform", **options):
    x, y = simulate(n, d, law)
    return analysis(x, y, **options), peer(x, y)


def with_variance(cov_type, n, d):
    cov_kwds = {
        "block": {"block_length": 50},
        "HAC": {"maxlags": 20},
        "cluster": {"groups": np.arange(n) // 20},
        "spatial": {"coords": np.random.default_rng(1).random((n, 2)), "cutoff": 5 / np.sqrt(n)},
    }
    return beside(analysis, n, d, cov_type=cov_type, cov_kwds=cov_kwds[cov_type])


def ten_models(n, d):
    x, y = simulate(n, d)
    extras = ["", " + I(x0**2)", " + I(x0**2) + I(x0**3)", " + np.exp(x0)", " + np.sqrt(x0)"]
    fits = [
        least_squares(x, y, extra + wave)()
        for wave in ("", " + np.sin(9 * x0)")
        for extra in extras
    ]
    return partial(smz.compare, fits), lambda: [smz.ZetaTest(fit).fit() for fit in fits]


def on_results(method, n):
    whole = analysis(*simulate(n, 2))
    res = whole()
    calls = {
        "summary": lambda: str(res.summary()),
        "plot": lambda: res.plot(ax=Figure().subplots(2)),
        "save": lambda: res.save(io.BytesIO()),
    }

    def afresh():
        vars(res).pop("_components", None)
        return calls.get(method, getattr(res, method))()

    return afresh, whole


def size(n, d, law="uniform"):
    return f"n = {n:,}, d = {d}" + f", {law}" * (law != "uniform")


_OLS, _SMALL, _LARGE, _MILLION = "OLS from a formula", 2000, 100_000, 1_000_000
_PEERS = [
    ("KernelReg", kernel_reg, 2, [(200, 1), (_SMALL, 1)]),
    ("np::npregbw", r_np, 2, [(200, 1), (_SMALL, 2)]),
    ("fastlpr", fast_lpr, 2, [(_SMALL, 1), (_SMALL, 2), (_LARGE, 1)]),
    ("mgcv::bam", bam, 2, [(_SMALL, 1), (_SMALL, 2), (20_000, 1), (20_000, 2)]),
    ("KernSmooth", kern_smooth, 2, [(_LARGE, 1), (_MILLION, 1)]),
    (_OLS, least_squares, None, [(200, 1), (_SMALL, 2), (_LARGE, 2), (_MILLION, 1), (_MILLION, 2)]),
]
CASES = [
    *(
        Case("ZetaTest", size(*shape), name, partial(beside, peer, *shape), target)
        for name, peer, target, shapes in _PEERS
        for shape in shapes
    ),
    Case("onestep", size(200, 1), "np::npregbw", partial(beside, r_np, 200, 1, method="onestep")),
    *(
        Case(
            f"ZetaTest, {kind}", size(n, d), "ZetaTest", partial(with_variance, kind, n, d), target
        )
        for kind, n, d, target in [
            *((kind, _MILLION, d, 0.5) for kind in ("block", "HAC", "cluster") for d in (1, 2)),
            ("HAC", _SMALL, 2, 0.5),
            ("cluster", _SMALL, 2, 0.5),
            ("spatial", _LARGE, 2, None),
        ]
    ),
    *(
        Case("compare, 10 models", size(n, d), "10 × ZetaTest", partial(ten_models, n, d))
        for n, d in [(200, 1), (_SMALL, 2), (_LARGE, 2)]
    ),
    *(
        Case(method, size(n, 2), "ZetaTest", partial(on_results, method, n))
        for method in ("summary", "plot", "breakdown", "bandwidth_path", "save")
        for n in (_SMALL, _LARGE)
    ),
]
