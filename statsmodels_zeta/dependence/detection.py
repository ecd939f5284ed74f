"""Whether rows are serially dependent, or only look so because they were sorted.

Rows sorted by a variable are independent given that variable, though the mean and the spread of
their residuals drift with it. So if any variable is sorted, each short run of rows is first
cleared of a quadratic in it, and only the correlation left between neighbours counts. Otherwise
the ordinary autocorrelations are tested.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.block_length import lagged_products

_FEWEST_ROWS = 10
_STRETCHES, _STRETCH_ROWS = 32, 1024  # enough to see a correlation of 0.02
_RUN_ROWS = 16
_MOST_REVERSALS = 0.15  # allows sorting within groups of seven rows or more
_MOST_RESPONSE_REVERSALS = 0.03  # stricter, because many time series nearly always rise
_LAG_WEIGHTS = 0.8 ** np.arange(12) / np.linalg.norm(0.8 ** np.arange(12))

# Which pairs of a run count as neighbours. Volatility is slow, so it needs longer runs and lags.
_LAGS = np.abs(np.subtract.outer(np.arange(56), np.arange(56)))
_LEVEL_BAND = 1.0 * (_LAGS[:_RUN_ROWS, :_RUN_ROWS] == 1)
_SIZE_BAND = 0.7**_LAGS * (_LAGS > 0)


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


def detect_serial(
    response: FloatArray,
    resid: FloatArray,
    covariates: Sequence[FloatArray] = (),
    noise: FloatArray | None = None,
) -> Detection:
    """Test for serial dependence, with about 2% of false detections.

    Parameters
    ----------
    response, resid, covariates
        In time order.
    noise : ndarray, optional
        The residuals net of smooth misfit.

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
    response, resid = _sample(response), _sample(resid)
    errors = resid if noise is None else _sample(noise)
    # Surveys often list the rows with a zero response, such as non-workers, together.
    covariates = [*map(_sample, covariates), response == response.min()]
    variables = np.array([resid, np.abs(resid), response, response - resid, *covariates])
    changes, reversals = _steps(variables)
    if np.ptp(errors) == 0:
        return Detection()
    if reversals[:2].min() == 0:
        # Residuals in order were sorted, unless the fitted values too move smoothly.
        key = variables[reversals[:2].argmin()]
        return Detection(levels=_neighbour_score(variables[3], [key], _LEVEL_BAND) > 3.0)
    keys = _sort_keys(variables[2:], changes[2:], reversals[2:])
    by_response = any(np.shares_memory(key, variables[j]) for key in keys for j in (2, -1))
    smooth = min(4.0, len(resid) / 50)  # a short series cannot score high
    if by_response and _neighbour_score(variables[3], keys, _LEVEL_BAND) < smooth:
        # Sorting by the response ties residuals together whatever the errors are, and a false
        # alarm would hide any misfit. A time series would have smooth fitted values.
        return Detection()
    if keys:
        return _detect_within_runs(errors, keys)
    if _levels_correlated(errors):
        return Detection(levels=True)
    sizes = np.abs(_clipped(errors))
    return Detection(
        squares=bool(_LAG_WEIGHTS @ _lag_scores(sizes - sizes.mean()) > 2.6),
        misfit=noise is not None and _levels_correlated(resid),
    )


def _sample(values: FloatArray) -> FloatArray:
    """Return evenly spread stretches of a long series."""
    spacing = len(values) // _STRETCHES
    if spacing <= _STRETCH_ROWS:
        return values
    return values[: spacing * _STRETCHES].reshape(_STRETCHES, -1)[:, :_STRETCH_ROWS].ravel()


def _steps(variables: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Count each variable's changes, and the share of them that go against its direction."""
    rises = (variables[:, 1:] > variables[:, :-1]).sum(axis=1)
    falls = (variables[:, 1:] < variables[:, :-1]).sum(axis=1)
    return rises + falls, np.minimum(rises, falls) / np.maximum(rises + falls, 1)


def _sort_keys(
    variables: FloatArray, changes: FloatArray, reversals: FloatArray
) -> list[FloatArray]:
    """Return the variables that order the rows, finest first.

    ``variables`` holds the response, the fitted values and then the covariates.
    """
    nobs = variables.shape[1]
    half = nobs // 2
    unequal = (variables[:, :half] != variables[:, -half:]).sum(axis=1)
    # Long runs of equal values are sorted in effect, in whatever order the runs come.
    grouped = changes < 0.15 * unequal
    ordered = ((reversals < _MOST_REVERSALS) | grouped) & (unequal > 0.05 * half)
    coarse = changes < nobs / 4
    candidates = [j for j in range(2, len(variables)) if ordered[j]]
    candidates.sort(key=lambda j: (1 if coarse[j] else reversals[j], -changes[j]))
    groups_seen = max((changes[j] for j in candidates if coarse[j]), default=0)
    ordered[0] &= reversals[0] * changes[0] <= _MOST_RESPONSE_REVERSALS * changes[0] + groups_seen
    for j in (1, 0):
        # The fitted values, or the response, lead only where they explain the order better.
        if ordered[j] and (
            not candidates
            or reversals[j] < reversals[candidates[0]]
            or changes[j] > 2 * changes[candidates[0]]
        ):
            candidates.insert(0, j)
    groups = [j for j in candidates[1:] if coarse[j]]
    return [variables[j] for j in candidates[:1] + groups[:2]]


def _clipped(values: FloatArray) -> FloatArray:
    """Centre and scale, and pull in outliers, which would hide the other rows' correlation."""
    centred = values - values.mean()
    clipped = np.minimum(np.maximum(centred / np.abs(centred).mean(), -4.0), 4.0)
    return clipped - clipped.mean()


def _lag_scores(centred: FloatArray) -> FloatArray:
    """Return each short lag's autocorrelation over its error, allowing for changing variance."""
    stop = len(_LAG_WEIGHTS) + 1
    products = lagged_products(centred, 0, stop)
    variances = np.maximum(lagged_products(centred**2, 1, stop), products[0] ** 2 / len(centred))
    return (products[1:] + products[0] / len(centred)) / np.sqrt(variances + 1e-300)


def _levels_correlated(values: FloatArray) -> bool:
    """Look at the first lag, at slow decay, and at any one lag such as a season's."""
    scores = _lag_scores(_clipped(values))
    return bool(abs(scores[0]) > 2.75 or _LAG_WEIGHTS @ scores > 2.65 or scores.max() > 3.7)


def _detect_within_runs(errors: FloatArray, keys: list[FloatArray]) -> Detection:
    errors = errors / np.ptp(errors)
    # An evenly spaced key is probably time, and a short series has little power to spare.
    steps = np.diff(keys[0])
    is_short_trend = len(errors) < 250 and np.ptp(steps) < 0.2 * abs(steps.mean())
    if not -3.0 < _neighbour_score(errors, keys, _LEVEL_BAND) < (1.6 if is_short_trend else 2.25):
        return Detection(levels=True)
    # Differences of disjoint pairs are free of the misfit, and independent of each other.
    sizes = np.sqrt(np.abs(errors[1::2] - errors[:-1:2]))
    enough = len(sizes) >= _RUN_ROWS
    keys = [key[1::2] for key in keys]
    return Detection(squares=enough and _neighbour_score(sizes, keys, _SIZE_BAND) > 2.7)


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


def _neighbour_score(values: FloatArray, keys: list[FloatArray], band: FloatArray) -> float:
    """Pool the runs' Durbin-Watson ratios, each standardised by its exact normal moments.

    A ratio has no scale and is bounded, so neither changing variance nor a jump can dominate.
    """
    runs = max(1, round(len(values) / len(band)))
    size = min(len(values) // runs, len(band))
    rows = np.arange(runs)[:, None] * len(values) // runs + np.arange(size)
    values, band = values[rows], band[:size, :size]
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
