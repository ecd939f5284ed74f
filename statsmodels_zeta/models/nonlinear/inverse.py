"""Inverse prediction: the covariate at which a fitted curve takes a given value."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ValueWarning

from statsmodels_zeta.adapters.columns import as_numbers, listed, make_covariate
from statsmodels_zeta.adapters.rows import as_table
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.models.nonlinear.estimates import NonlinearEstimates

_GRID = 100
_HALVINGS = 45
_OUTWARD = np.geomspace(1e-6, 1e6, 120)  # distances from the estimate, in ranges of the data


def _unknown(fit: NonlinearEstimates, given: Any) -> Covariate:
    """Return the one numeric covariate that is not given."""
    raw, groups = fit.model.sample.columns, getattr(fit.model.mean, "levels", {})
    left = [name for name in fit.model.mean.columns if name not in given]
    if len(left) != 1 or left[0] in groups:
        raise ValueError(
            "exog must give the groups and all covariates but the one to solve for; it leaves "
            f"{listed(left) or 'none'}"
        )
    found = make_covariate(left[0], raw[left[0]]) if left[0] in raw else None
    if found is None or found.levels:
        raise ValueError(
            f"{left[0]} must be a numeric covariate with at least 3 values, and no lag"
        )
    return found


def _bisect(holds: Callable[[FloatArray], Any], true: FloatArray, false: FloatArray) -> FloatArray:
    """Return the boundary between points where a condition holds and points where it does not."""
    for _ in range(_HALVINGS):
        inside = holds(middle := (true + false) / 2)
        true, false = np.where(inside, middle, true), np.where(inside, false, middle)
    return true


class _Calibration:
    """A fitted curve less each response, at a row of points for each response."""

    def __init__(self, fit: NonlinearEstimates, y: FloatArray, exog: Any, weights: Any) -> None:
        given = {} if exog is None else dict(as_table(exog))
        self.fit, self.y, self.covariate = fit, y[:, None], _unknown(fit, given)
        for name, values in (*given.items(), ("weights", weights)):
            if np.size(values) not in (1, len(y)):
                raise ValueError(f"{name} needs 1 or {len(y)} values, received {np.size(values)}")
        if not (np.asarray(weights) > 0).all():
            raise ValueError(f"weights must be positive, received {np.min(weights)}")
        self.given = {name: np.resize(np.asarray(v), len(y)) for name, v in given.items()}
        self.noise = fit.scale / np.reshape(weights, (-1, 1))

    def _table(self, x: FloatArray) -> dict[str, Any]:
        # A curve takes a date as its number of days, which reaches further than a timestamp.
        values = x.ravel() if self.fit.model.mean.call else self.covariate.decode(x.ravel())
        others = {name: np.repeat(column, x.shape[1]) for name, column in self.given.items()}
        return others | {self.covariate.name: values}

    def gap(self, x: FloatArray) -> FloatArray:
        return self.fit.predict(self._table(x)).to_numpy().reshape(x.shape) - self.y

    def gap_and_error(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        found = self.fit.get_prediction(self._table(x))
        gap, variance = np.reshape([found.predicted_mean, found.var_pred_mean], (2, *x.shape))
        return gap - self.y, np.sqrt(variance + self.noise)

    def root(self, grid: FloatArray) -> FloatArray:
        """Return a column of the places where the gap is 0, or NaN if there is none."""
        gaps = self.gap(np.tile(grid, (len(self.y), 1)))
        below = gaps < 0
        crossed = (below[:, 1:] != below[:, :-1]) & ~np.isnan(gaps[:, 1:] + gaps[:, :-1])
        if (twice := crossed.sum(axis=1) > 1).any():
            raise ValueError(
                f"the curve equals {self.y[twice][0, 0]:g} at several values of "
                f"{self.covariate.name}; choose among them with limits=(low, high)"
            )
        at = crossed.argmax(axis=1)[:, None]
        rising = np.take_along_axis(below, at, axis=1)
        found = _bisect(lambda x: (self.gap(x) < 0) == rising, grid[at], grid[at + 1])
        return np.where(crossed.any(axis=1, keepdims=True), found, np.nan)

    def limit(self, root: FloatArray, steps: FloatArray, critical: float) -> FloatArray:
        """Return where the prediction interval first loses the response, or the curve ends."""

        def holds(x: FloatArray) -> Any:
            gap, error = self.gap_and_error(x)
            return np.abs(gap) <= critical * error

        points = root + np.append(0, steps)
        lost = ~holds(points[:, 1:])
        at = lost.argmax(axis=1)[:, None]
        found = _bisect(holds, *(np.take_along_axis(points, at + k, axis=1) for k in (0, 1)))
        found[np.abs(found) < 1e-12 * np.ptp(self.covariate.values)] = 0  # where doses end
        return np.where(lost.any(axis=1, keepdims=True), found, np.inf * steps[0])


def invert(
    fit: NonlinearEstimates, response: Any, exog: Any, alpha: float, weights: Any, limits: Any
) -> pd.DataFrame:
    """Return the table of :meth:`NonlinearResults.inverse_predict`."""
    y, critical = as_numbers("response", np.ravel(response)), fit.critical_value(alpha)
    curve = _Calibration(fit, y, exog, weights)
    covariate, x = curve.covariate, curve.covariate.values
    ends = (
        np.array([x.min(), x.max()]) if limits is None else as_numbers("limits", pd.Index(limits))
    )
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"limits must be finite, as (low, high), received {limits!r}")
    crowded = np.clip(np.quantile(x, np.linspace(0, 1, _GRID)), *ends)
    grid = np.union1d(np.linspace(ends[0], ends[1], _GRID), crowded)
    root = curve.root(grid)
    missed = np.isnan(root[:, 0])
    if (unreached := missed & ~np.isnan(y)).any():
        warnings.warn(
            f"the curve does not reach {listed(f'{value:g}' for value in y[unreached])} where "
            f"{covariate.name} has data or limits, so the result is NaN; wider limits extrapolate",
            ValueWarning,
            stacklevel=3,
        )
    root[missed] = np.median(x)
    steps = np.ptp(x) * _OUTWARD[(10 if covariate.is_time else np.inf) > _OUTWARD]
    low, high = (curve.limit(root, side * steps, critical) for side in (-1, 1))
    nudge = 1e-3 * np.minimum(np.minimum(root - low, high - root), np.ptp(x))
    slope = (curve.gap(root + nudge) - curve.gap(root - nudge)) / (2 * nudge)
    bse = curve.gap_and_error(root)[1] / np.abs(slope)
    table = np.hstack([root, bse, low, high])
    table[missed] = np.nan
    labels = response.index if isinstance(response, pd.Series) else y
    frame = pd.DataFrame(table, labels, ["estimate", "bse", "ci_lower", "ci_upper"])
    if covariate.is_time:
        for name in frame.columns.drop("bse"):
            frame[name] = covariate.decode(frame[name].where(np.isfinite).to_numpy())
    return frame
