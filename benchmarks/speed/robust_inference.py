"""Long-run variances, and the model-robust tools, beside statsmodels, arch and plain loops."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.stats.sandwich_covariance import S_hac_simple

import statsmodels_zeta as smz
from benchmarks.serial_detection import autoregression
from benchmarks.timing import Case
from statsmodels_zeta.dependence.block_length import optimal_lengths
from statsmodels_zeta.dependence.serial import Serial


def _model(nobs):
    x, z, noise = np.random.default_rng(1).normal(size=(3, nobs))
    return smf.ols("y ~ x + z", pd.DataFrame({"x": x, "z": z, "y": x + z**2 / 4 + noise}))


def _hac(nobs):
    scores = np.random.default_rng(0).normal(size=(nobs, 3))
    serial = Serial(cov_type="HAC", times=np.arange(nobs), length=31)
    return partial(serial.long_run, scores), partial(S_hac_simple, scores, 30)


def _block_length(nobs):
    from arch.bootstrap import optimal_block_length

    series = autoregression(np.random.default_rng(0), nobs, 0.8)
    return partial(optimal_lengths, series), partial(optimal_block_length, series)


def _bootstrap(nobs):
    from arch.bootstrap import IIDBootstrap

    model = _model(nobs)
    peer = IIDBootstrap(model.exog, model.endog, seed=0)
    return (
        partial(smz.bootstrap, model.fit(), "pairs", zeta2=False),
        partial(peer.apply, lambda x, y: np.linalg.lstsq(x, y, rcond=None)[0], 999),
    )


def _rav(nobs):
    fit = _model(nobs).fit()
    squares, adjusted = fit.resid.to_numpy() ** 2, np.linalg.pinv(fit.model.exog) ** 2
    rng = np.random.default_rng(0)
    return (
        partial(smz.rav, fit, reps=999),
        lambda: [adjusted @ rng.permutation(squares) for _ in range(999)],
    )


def _beside_ols(tool, nobs):
    return partial(getattr(smz, tool), _model(nobs).fit()), _model_fit(nobs)


def _model_fit(nobs):
    frame = _model(nobs).data.frame
    return lambda: smf.ols("y ~ x + z", frame).fit()


CASES = [
    Case(name, f"{nobs:,} rows", peer, partial(prepare, nobs), target)
    for name, peer, prepare, target, sizes in [
        ("HAC sums, 30 lags", "statsmodels", _hac, 2, (2000, 1_000_000)),
        ("block length", "arch", _block_length, 2, (2000, 100_000)),
        ("bootstrap of coefficients", "arch with lstsq", _bootstrap, 2, (2000, 100_000)),
        ("rav", "a loop of permutations", _rav, 2, (2000, 100_000)),
        ("reweighting", "the OLS fit", partial(_beside_ols, "reweighting"), None, (2000, 100_000)),
        (
            "sandwich_decomposition",
            "the OLS fit",
            partial(_beside_ols, "sandwich_decomposition"),
            None,
            (2000, 100_000),
        ),
    ]
    for nobs in sizes
]
