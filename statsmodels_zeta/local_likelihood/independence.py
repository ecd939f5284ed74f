"""Local Gaussian auto- and cross-correlation, and tests of independence built on them."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.rows import aligner_of
from statsmodels_zeta.core.arrays import FloatArray, IntArray, Seed
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.dependence.block_length import whole_length
from statsmodels_zeta.dependence.labels import implied_periods
from statsmodels_zeta.dependence.resampling.runner import batch_size, replicate
from statsmodels_zeta.local_likelihood.estimate import grid_points
from statsmodels_zeta.local_likelihood.independence_results import LocalDependenceResults
from statsmodels_zeta.local_likelihood.inputs import (
    MARGINS,
    DensitySample,
    checked_sample,
    one_column,
    read_points,
    read_sample,
)
from statsmodels_zeta.local_likelihood.lagged import pair_up, shuffled_blocks
from statsmodels_zeta.models.additive.results import AdditiveResults
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.local.cells import spread

_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_WIDTH = 2.5  # times n^(−1/6); a rule that ignores the order keeps the permutation test exact
_FEWEST_PAIRS = 10
_MOST_FITS = 50_000_000
_MOST_CENTRES = 50
# Dependence cut at the joins of blocks inflates the size, whereas long blocks cost little.
_BLOCK_STRETCH = 4


def local_autocorrelation(
    series: Any,
    lags: Any = 5,
    *,
    points: Any = None,
    bandwidth: Any = "auto",
    margins: str = "normal",
    scheme: str = "permutation",
    block_length: int | None = None,
    reps: int = 999,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> LocalDependenceResults:
    """Estimate the local correlation of a series with its past, and test serial independence.

    Parameters
    ----------
    series : array_like or fit
        A series in time order, or a fit for its residuals. Missing values are gaps in time.
    lags : int or sequence of int
        The largest lag, or the lags themselves.
    points : array_like, optional
        Pairs (present value, lagged value). The default crosses five quantiles of each.
    bandwidth : "auto", number or pair
        The kernel's standard deviation; by default 2.5 n^(−1/6) times the spread.
    margins : {"normal", "raw"}
        The scale of the fits, of ``points`` and of ``bandwidth``.
    scheme : {"permutation", "block"}
        Permutation tests that the rows are independent. Blocks test only the given lags, and
        allow for dependence at others.
    block_length : int, optional
    reps : int
    rng : int, Generator or None
    n_jobs : int, optional

    Returns
    -------
    LocalDependenceResults

    Examples
    --------
    >>> shocks = np.random.default_rng(0).normal(size=501)
    >>> uncorrelated = shocks[1:] * shocks[:-1]
    >>> local_autocorrelation(uncorrelated, lags=2, reps=199).pvalue
    0.005
    """
    sample = _read_series("series", series)
    names = [sample.names[0], f"lagged {sample.names[0]}"]
    sample = replace(sample, values=np.tile(sample.values, 2), names=names)
    options = points, bandwidth, margins, scheme, block_length, reps, rng, n_jobs
    return _analyse(sample, True, lags, *options)


def local_crosscorrelation(
    x: Any,
    y: Any,
    lags: Any = 5,
    *,
    points: Any = None,
    bandwidth: Any = "auto",
    margins: str = "normal",
    scheme: str = "block",
    block_length: int | None = None,
    reps: int = 999,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> LocalDependenceResults:
    """Estimate the local correlation of x[t] with y[t − lag], and test their independence.

    Parameters
    ----------
    x, y : array_like or fit
        Series, or fits for their residuals. Labelled ones are matched by their labels.
    lags : int or sequence of int
        A number k stands for −k to k.
    scheme : {"block", "permutation"}
        Blocks keep each series' own dependence. Permutation is exact if one series has none.
    points, bandwidth, margins, block_length, reps, rng, n_jobs
        As for :func:`local_autocorrelation`.

    Returns
    -------
    LocalDependenceResults

    Examples
    --------
    >>> y, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> x = np.roll(y, 2) ** 2 + noise
    >>> int(local_crosscorrelation(x, y, lags=3, reps=99).summary_frame()["mean_rho2"].idxmax())
    2
    """
    sample = _joined(_read_series("x", x), _read_series("y", y))
    options = points, bandwidth, margins, scheme, block_length, reps, rng, n_jobs
    return _analyse(sample, False, lags, *options)


def _read_series(argument: str, values: Any) -> DensitySample:
    if pd.api.types.is_list_like(values):
        return read_sample([one_column(argument, values)])
    if isinstance(values, str):
        raise ValueError(f"{argument} must be a series or a fit, received the text {values!r}")
    if isinstance(values, AdditiveResults):
        name = f"residuals of {values.response_name}"
        return checked_sample([values.resid.to_numpy()], [name], values.rows)
    fit = read_fit(values, need_covariates=False)
    if fit.scale_name == "exceedance":
        raise ValueError(
            "the exceedances of a quantile fit take two values, and have no local correlation; "
            "pass its residuals as a series"
        )
    resid = fit.resid if fit.weights is None else fit.resid * np.sqrt(fit.weights)
    return checked_sample([resid], [f"residuals of {fit.response_name}"], fit.rows)


def _joined(x: DensitySample, y: DensitySample) -> DensitySample:
    """Keep the rows that both series have, by label if both have labels, or else by position."""
    left, right = aligner_of(x.rows), aligner_of(y.rows)
    if left.labelled and right.labelled and left.labels.is_unique and right.labels.is_unique:
        found = right.labels.get_indexer(left.labels)
    elif left.supplied == right.supplied:
        found = pd.Index(right.positions).get_indexer(left.positions)
    else:
        raise ValueError(
            f"x has {left.supplied} rows, but y has {right.supplied}; align them first"
        )
    both = found >= 0
    rows = replace(x.rows, labels=left.labels[both], positions=left.positions[both])
    names = x.names + y.names if x.names != y.names else [f"{x.names[0]} ({k})" for k in (1, 2)]
    return checked_sample([x.values[both, 0], y.values[found[both], 0]], names, rows)


def _read_lags(lags: Any, is_auto: bool, nobs: int) -> IntArray:
    listed = list(lags) if pd.api.types.is_list_like(lags) else [lags]
    if not listed or not all(isinstance(lag, Integral) for lag in listed):
        raise ValueError(f"lags must be a whole number or a list of them, received {lags!r}")
    if (longest := max(map(abs, listed))) > nobs - _FEWEST_PAIRS:
        raise ValueError(f"lag {longest} leaves fewer than {_FEWEST_PAIRS} pairs of {nobs} rows")
    if is_auto or not pd.api.types.is_list_like(lags):
        check_count("lags", min(listed), int(is_auto))
    if pd.api.types.is_list_like(lags):
        return np.unique(np.array(listed, dtype=np.int64))
    return np.arange(1 if is_auto else -longest, longest + 1)


def _block_length(values: FloatArray, scheme: str, given: int | None) -> int:
    if check_choice("scheme", scheme, ["permutation", "block"]) == "permutation":
        if given is not None:
            raise ValueError("block_length needs scheme='block'")
        return 1
    if given is None:
        automatic = whole_length(*values.T, *np.abs(values - np.median(values, axis=0)).T)
        return max(2, min(_BLOCK_STRETCH * automatic, len(values) // 3))
    if check_count("block_length", given) > len(values) // 2:
        raise ValueError(
            f"block_length must be at most {len(values) // 2} (half of the rows), received {given}"
        )
    return given


def _analyse(
    sample: DensitySample,
    is_auto: bool,
    lags: Any,
    points: Any,
    bandwidth: Any,
    margins: str,
    scheme: str,
    block_length: int | None,
    reps: int,
    rng: Seed,
    n_jobs: int | None,
) -> LocalDependenceResults:
    margins = check_choice("margins", margins, MARGINS)
    times = implied_periods(sample.rows)
    order = np.argsort(times, kind="stable")
    values, nobs = sample.on_margins(margins).values[order], len(order)
    lags = _read_lags(lags, is_auto, nobs)
    length = _block_length(values, scheme, block_length)
    widths = read_bandwidth(bandwidth, sample.names, [0, 0], rules=["auto"])
    if isinstance(widths, str):
        # Normal scores with heavy ties have a small spread, yet values that lie far apart.
        spreads = [1.0 if margins == "normal" else spread(column) for column in values.T]
        widths = _WIDTH * nobs ** (-1 / 6) * np.array(spreads)
    if points is None:
        at = grid_points([np.unique(np.quantile(column, _QUANTILES)) for column in values.T])
    else:
        at = read_points(points, sample.names)
    _check_work(check_count("reps", reps) * len(lags), at)
    pairs = pair_up(values, times[order], lags, at, widths)
    if pairs.pairs.min() < _FEWEST_PAIRS:
        raise ValueError(
            f"gaps in time leave fewer than {_FEWEST_PAIRS} pairs at lag "
            f"{lags[pairs.pairs.argmin()]}; choose other lags, or drop the index"
        )
    with serial_blas():
        observed = pairs.correlations(None, np.arange(nobs)[None])
    if np.isnan(observed).all():
        raise ValueError(
            "no point has a local fit: too few rows lie near the points, or the rows lie on a "
            "line; widen the bandwidth or move the points"
        )

    def task(generator: np.random.Generator, count: int) -> FloatArray:
        orders = shuffled_blocks(generator, count, nobs, length)
        return pairs.correlations(orders if is_auto and length == 1 else None, orders)

    batch = batch_size(len(pairs.slots) * pairs.terms[1].shape[1])
    draws = replicate(task, reps, rng=rng, n_jobs=n_jobs, batch=batch, label="Independence test")
    return LocalDependenceResults(
        np.concatenate([observed, draws]),
        is_auto,
        sample.rows.supplied - nobs,
        sample.names,
        lags,
        at,
        widths,
        margins,
        length,
        nobs,
    )


def _check_work(rounds: int, points: FloatArray) -> None:
    if rounds * len(points) > _MOST_FITS:
        raise LimitError(
            f"reps times lags times points is limited to {_MOST_FITS:,}, "
            f"received {rounds * len(points):,}"
        )
    if (centres := max(len(np.unique(axis)) for axis in points.T)) > _MOST_CENTRES:
        raise LimitError(
            f"points is limited to {_MOST_CENTRES} distinct values an axis, received {centres}; "
            "for a fine map of one lag, use local_gaussian"
        )
