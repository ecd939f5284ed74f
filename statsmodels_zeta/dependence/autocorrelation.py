"""Tests of whether rows are serially dependent, or only look so because they were sorted.

Rows sorted by a variable are independent given that variable, though the mean and the spread of
their residuals drift with it. So if any variable is sorted, each short run of rows is first
cleared of a quadratic in it, and only the correlation left between neighbours counts. Otherwise
the ordinary autocorrelations are tested.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.block_length import lagged_products

_FEWEST_ROWS = 10
_SEED = 8_675_211  # unlikely to be the one that simulated the user's data
_STRETCHES, _STRETCH_ROWS = 32, (1024, 8192)  # the first are enough to see a correlation of 0.02


class Detection(NamedTuple):
    """What is serially correlated.

    Attributes
    ----------
    levels : bool
        The errors.
    squares : bool
        Their squares only, as under GARCH.
    misfit : bool
        The residuals but not the errors: the model misses along a persistent covariate.
    """

    levels: bool = False
    squares: bool = False
    misfit: bool = False


def critical_score(tests: float = 1) -> float:
    """Return the one-sided critical value for each of several tests that share the level."""
    return float(-ndtri(tuning.DEPENDENCE_LEVEL / tests))


def is_timed(fit: MeanFit) -> bool:
    """Whether dates, a time-series model or lags say that the rows are in time order."""
    dates = (np.diff(c.values) for c in fit.covariates if c.is_time)
    return (
        fit.is_time_series
        or labels.is_dated(fit.rows)
        or any((steps > 0).all() or (steps < 0).all() for steps in dates)
    )


def serial_evidence(
    fit: MeanFit,
    noise: FloatArray | None,
    order: IntArray | slice,
    timed: bool,
    suspect: float = np.inf,
) -> Detection:
    """Test the residuals, or the ``noise`` that smooth misfit leaves of them, in that order."""
    variables = [covariate.values for covariate in fit.covariates] or list(fit.jacobian.T)
    covariates = [values[order] for values in variables]

    def detect(added: FloatArray | None) -> Detection:
        resid, errors = fit.resid, noise
        if added is not None:
            resid, errors = resid + added, None if noise is None else noise + added
        errors = None if errors is None else errors[order]
        return detect_serial(fit.response[order], resid[order], covariates, errors, timed, suspect)

    found = detect(None)
    if found.levels and (fit.absorbed or len(fit.params) >= tuning.MANY_LEVELS):
        # Fixed effects alone make neighbouring residuals negatively correlated.
        return detect(_absorbed_noise(fit))
    return found


def _absorbed_noise(fit: MeanFit) -> FloatArray:
    """Draw the like of what the parameters took out of independent errors."""
    within = Within.of(fit)
    rank = len(fit.params) + (0 if within is None else within.absorption.rank)
    spread = np.sqrt(np.sum(fit.resid**2) / max(fit.nobs - rank, 1))
    draws = np.random.default_rng(_SEED).normal(0, spread, fit.nobs)
    design = fit.jacobian / np.maximum(np.abs(fit.jacobian).max(axis=0), 1e-300)
    with serial_blas():
        left = draws if within is None else within(draws[:, None])[:, 0]
        design = design if within is None else within(design)
        params = np.linalg.lstsq(design.T @ design, left @ design, rcond=1e-12)[0]
        return draws - left + design @ params


def detect_serial(
    response: FloatArray,
    resid: FloatArray,
    covariates: Sequence[FloatArray] = (),
    noise: FloatArray | None = None,
    timed: bool = False,
    suspect: float = np.inf,
) -> Detection:
    """Test for serial dependence.

    Parameters
    ----------
    response, resid, covariates
        In time order.
    noise : ndarray, optional
        The residuals net of smooth misfit.
    timed : bool
        Whether that order is known to be time, and so is no sorting by the response.
    suspect : float
        A correlation between neighbours along a sorted covariate that counts even if the series is
        too short to prove it.

    Examples
    --------
    >>> x = np.linspace(0, 1, 300)
    >>> errors = np.random.default_rng(0).normal(size=300)
    >>> misfit = 3 * np.sin(9 * x)
    >>> detect_serial(misfit + errors, misfit + errors, [x]).levels
    False
    >>> detect_serial(errors.cumsum(), errors.cumsum(), [x]).levels
    True
    """
    if len(resid) < _FEWEST_ROWS:
        return Detection()
    # What short stretches of a long series show may be chance, so longer ones test it again.
    for rows in _STRETCH_ROWS:
        y, e, *given = (_stretches(values, rows) for values in (response, resid, *covariates))
        left = None if noise is None else _stretches(noise, rows)
        found = _detect(y, e, given, left, timed, suspect)
        if not any(found) or len(e) == len(resid):
            break
    return found


def _detect(
    response: FloatArray,
    resid: FloatArray,
    given: list[FloatArray],
    noise: FloatArray | None,
    timed: bool,
    suspect: float,
) -> Detection:
    errors = resid if noise is None else noise
    if np.ptp(errors) == 0:
        return Detection()
    fitted = response - resid
    # Surveys often list the rows with a zero response, such as non-workers, together.
    outcomes = [] if timed else [response, resid, np.abs(resid), response == response.min()]
    variables = np.array([*given, fitted, *outcomes], np.float64)
    rises = np.count_nonzero(variables[:, 1:] > variables[:, :-1], axis=1)
    falls = np.count_nonzero(variables[:, 1:] < variables[:, :-1], axis=1)
    half, reversals = len(resid) // 2, np.minimum(rises, falls)
    # Long runs of equal values are sorted in effect, in whatever order the runs come.
    unequal = 2 * np.count_nonzero(variables[:, :half] != variables[:, -half:], axis=1)
    is_sorted = reversals < tuning.SORTED_SHARE * unequal - 1
    is_coarse = rises + falls < tuning.SORTED_SHARE * len(resid)
    is_outcome = np.arange(len(variables)) > len(given)
    if np.any(is_sorted & is_coarse & is_outcome & (reversals == 0)):
        return Detection()  # stacked by the response, as treated rows on controls
    if not is_sorted.any():
        return _detect_unsorted(errors, None if noise is None else resid)
    finest = int(np.argmax(np.where(is_sorted, np.abs(rises - falls), -1)))
    groups = [
        j for j in np.flatnonzero(is_sorted & is_coarse & ~is_outcome).tolist() if j != finest
    ]
    keys = [variables[j] for j in (finest, *groups[:2])]
    if not is_outcome[finest]:
        return _detect_within_runs(errors, keys, suspect)
    # Sorting by the response ties residuals together whatever the errors are. Only in a time
    # series would the fitted values move smoothly too.
    return Detection(levels=_neighbour_score(fitted, keys) > critical_score(4))


def _stretches(values: FloatArray, rows: int) -> FloatArray:
    """Return evenly spread stretches of a long series."""
    spacing = len(values) // _STRETCHES
    if spacing <= rows:
        return values
    return values[: spacing * _STRETCHES].reshape(_STRETCHES, -1)[:, :rows].ravel()


def _detect_unsorted(errors: FloatArray, resid: FloatArray | None) -> Detection:
    if _is_correlated(errors):
        return Detection(levels=True)
    sizes = np.sqrt(np.abs(errors - errors.mean()))
    return Detection(
        squares=_slow_score(_lag_scores(sizes)) > critical_score(4),
        misfit=resid is not None and _is_correlated(resid),
    )


def _lag_scores(values: FloatArray) -> FloatArray:
    """Return each short lag's autocorrelation over its error, allowing for changing variance."""
    centred, stop = (values - values.mean()) / (np.ptp(values) or 1), tuning.NEIGHBOURS + 1
    products = lagged_products(centred, 0, stop)
    variances = np.maximum(lagged_products(centred**2, 1, stop), products[0] ** 2 / len(centred))
    return (products[1:] + products[0] / len(centred)) / np.sqrt(variances + 1e-300)


def _slow_score(scores: FloatArray) -> float:
    weights = 1 / np.arange(1, len(scores) + 1)
    return float(weights @ scores / np.linalg.norm(weights))


def _is_correlated(values: FloatArray) -> bool:
    """Look at the first lag, at slow decay, and at any one lag such as a season's."""
    centred = values - values.mean()
    # The signed root pulls in outliers, which would hide the other rows' correlation.
    scores = _lag_scores(np.copysign(np.sqrt(np.abs(centred)), centred))
    return bool(
        abs(scores[0]) > critical_score(8)
        or _slow_score(scores) > critical_score(4)
        or scores.max() > critical_score(8 * len(scores))
    )


def _detect_within_runs(errors: FloatArray, keys: list[FloatArray], suspect: float) -> Detection:
    errors = errors / np.ptp(errors)
    highest = min(critical_score(), suspect * len(errors) ** 0.5)
    if not -critical_score(8) < _neighbour_score(errors, keys) < highest:
        return Detection(levels=True)
    # A season shows in the differences, whose own correlation adds half to a score's variance.
    steps = np.diff(errors)
    seasons = _lag_scores(np.copysign(np.sqrt(np.abs(steps)), steps))[1:] / 1.5**0.5
    if seasons.max() > critical_score(8 * len(seasons)):
        return Detection(levels=True)
    # Differences of disjoint pairs are free of the misfit, and independent of each other.
    sizes, reach = np.sqrt(np.abs(errors[1::2] - errors[:-1:2])), tuning.NEIGHBOURS
    enough, keys = len(sizes) >= reach, [key[1::2] for key in keys]
    return Detection(squares=enough and _neighbour_score(sizes, keys, reach) > critical_score(8))


def _run_basis(keys: list[FloatArray]) -> FloatArray:
    """Return orthonormal rows for each run; one that adds nothing there is zero."""
    finest, *coarse = (key - key[:, :1] for key in keys)
    runs, size = finest.shape
    basis = np.zeros((runs, 3 + len(coarse), size))
    basis[:, 0] = size**-0.5
    for j, term in enumerate([finest, finest**2, *coarse], start=1):
        rest = _project_out(term, basis[:, :j])
        squares = _dots(rest, rest)
        squares[squares <= 1e-12 * _dots(term, term)] = np.inf
        basis[:, j] = rest / np.sqrt(squares)[:, None]
    return basis


def _project_out(values: FloatArray, basis: FloatArray) -> FloatArray:
    return values - np.einsum("rj,rji->ri", np.einsum("rji,ri->rj", basis, values), basis)


def _dots(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("ri,ri->r", left, right)


def _neighbour_score(values: FloatArray, keys: list[FloatArray], reach: int = 1) -> float:
    """Pool the runs' Durbin-Watson ratios, each standardised by its exact normal moments.

    A ratio has no scale and is bounded, so neither changing variance nor a jump can dominate.
    """
    runs = max(1, round(len(values) / (tuning.NEIGHBOURS * reach**0.5)))
    size = len(values) // runs
    lags = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    band = ((lags > 0) & (lags <= reach)) / np.maximum(lags, 1)
    rows = np.arange(runs)[:, None] * len(values) // runs + np.arange(size)
    values = values[rows]
    basis = _run_basis([key[rows] for key in keys])
    rough = _project_out(values, basis)
    squares = _dots(rough, rough)
    informative = squares > 1e-16 * _dots(values, values)
    if not informative.any():
        return 0.0
    ratios = _dots(rough @ band, rough) / np.where(informative, squares, 1)

    shifted = basis @ band
    inner = shifted @ basis.transpose(0, 2, 1)
    dof = size - _squared_norms(basis)
    trace = -np.einsum("rjj->r", inner)
    square_trace = np.sum(band**2) - 2 * _squared_norms(shifted) + _squared_norms(inner)
    variances = 2 * (dof * square_trace - trace**2) / (dof**2 * (dof + 2))
    scores = ((ratios - trace / dof) / np.sqrt(variances))[informative]
    return float(scores.sum() / np.sqrt(len(scores)))


def _squared_norms(matrices: FloatArray) -> FloatArray:
    return np.einsum("rij,rij->r", matrices, matrices)
