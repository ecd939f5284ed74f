"""A fitted local polynomial at any points, with bands that allow for smoothing bias.

A bandwidth that predicts well leaves a bias as large as the standard error, so a band about the fit
itself misses too often. As in Calonico, Cattaneo and Farrell (2018), the band is that of a
polynomial of higher degree in the same window, whose bias is of smaller order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.core.compute import row_blocks
from statsmodels_zeta.dependence.base import Dependence, Independent
from statsmodels_zeta.dependence.wild_errors import WildErrors, wild_errors
from statsmodels_zeta.smoothing.local.smoother import LocalFit, LocalSmoother
from statsmodels_zeta.smoothing.local.terms import MOST_TERMS, term_count

_MOST_LEVERAGE = 0.9
_DRAWS, _DRAWS_FOR_MANY_ROWS, _MANY_ROWS = 400, 100, 20_000
_BATCH_VALUES = 2**21


class Band(NamedTuple):
    """Estimates, with a row for each point: the level, and then each slope."""

    estimate: FloatArray
    centre: FloatArray
    error: FloatArray
    dof: FloatArray
    widened: BoolArray

    def limits(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper limits."""
        # Rounded, so that a few quantiles serve all the points.
        codes, logs = pd.factorize(np.log(self.dof).round(2).ravel(), use_na_sentinel=False)
        quantiles = stdtrit(np.exp(logs), 1 - check_fraction("alpha", alpha) / 2)
        margin = quantiles[codes].reshape(self.dof.shape) * self.error
        return self.centre - margin, self.centre + margin

    def curves(self, output: int, alpha: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return one output's estimates and limits."""
        low, high = self.limits(alpha)
        return self.estimate[:, output], low[:, output], high[:, output]


@dataclass(frozen=True, eq=False)
class Surface:
    """A smoother with its response, its bandwidth and its fit at the rows."""

    smoother: LocalSmoother
    response: FloatArray
    bandwidth: FloatArray
    smooth: LocalFit
    dependence: Dependence
    seed: int

    def slopes(self, response: FloatArray, at: FloatArray | None = None) -> FloatArray:
        """Return local slopes. A local constant fit has none, so a local linear one gives them."""
        smoother = self.smoother.with_degree(max(self.smoother.degree, 1))
        fit = smoother.fit(response, self.bandwidth, at=at, slopes=True)
        return _outputs(fit.fitted, fit.slopes)[:, 1:]

    def band(self, at: FloatArray | None = None) -> Band:
        """Return the level and slopes at new points, or at the rows."""
        response, bandwidth = self.response, self.bandwidth
        fit = self.smoother.fit(response, bandwidth, at=at, slopes=self.smoother.degree > 0)
        slopes = self.slopes(response, at) if fit.slopes is None else fit.slopes
        # The order of the level's bias falls at even degrees, and that of a slope's at odd ones.
        degree, dimension = self.smoother.degree // 2 * 2 + 2, len(self.smoother.numeric)
        level = self._corrected(degree, at, slopes=False)
        affordable = term_count(dimension, degree + 1) <= min(MOST_TERMS, len(response) / 4)
        slope = self._corrected(degree + affordable, at, slopes=True)
        parts = (np.hstack([a[:, :1], b[:, 1:]]) for a, b in zip(level[:3], slope[:3], strict=True))
        centre, error, dof = parts
        widened = fit.widened | level[3] | slope[3]
        return Band(np.column_stack([fit.fitted, slopes]), centre, error, dof, widened)

    def _corrected(
        self, degree: int, at: FloatArray | None, slopes: bool
    ) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        """Return a fit of higher degree, its errors, their freedom, and where it was widened."""
        smoother = self.smoother.with_degree(degree)
        variances = self._errors**2 if isinstance(self.dependence, Independent) else None
        fit = smoother.fit(self.response, self.bandwidth, at=at, slopes=slopes, variances=variances)
        if fit.variance is None:
            variance = self._dependent_variance(smoother, at, slopes)
        else:
            variance = _outputs(fit.variance, fit.slope_variance)
        # A variance from the few rows of one window is itself uncertain.
        dof = np.clip(1 / np.maximum(fit.leverage, 1e-12), 2, max(self.dependence.dof, 2))
        dof = np.broadcast_to(dof[:, None], variance.shape)
        return _outputs(fit.fitted, fit.slopes), np.sqrt(variance), dof, fit.widened

    @cached_property
    def _errors(self) -> FloatArray:
        """Residuals at the scale of the errors. A row that fits itself takes the others' size."""
        leverage, resid = self.smooth.leverage, self.response - self.smooth.fitted
        thin = leverage > _MOST_LEVERAGE
        errors = resid / (1 - np.where(thin, 0, leverage))
        errors[thin] = self.response.std() if thin.all() else errors[~thin].std()
        return errors

    def _error_law(self, rng: np.random.Generator) -> WildErrors:
        def residualise(rows: FloatArray) -> FloatArray:
            return rows - self.smoother.fit(rows.T, self.bandwidth).fitted.T

        sizes = np.abs(self._errors)
        scale = self.smoother.with_degree(0).fit(sizes, self.bandwidth).fitted
        scale = np.maximum(scale, 0.3 * sizes.mean() + 1e-300)
        return wild_errors(self.dependence, self._errors, residualise, scale, rng)

    def _dependent_variance(
        self, smoother: LocalSmoother, at: FloatArray | None, slopes: bool
    ) -> FloatArray:
        """Average the squared fits to draws of the errors."""
        rng, rows = np.random.default_rng(self.seed), len(self.response)
        draw, total = self._error_law(rng).draw, np.zeros(())
        reps = _DRAWS if rows < _MANY_ROWS else _DRAWS_FOR_MANY_ROWS
        batch = min(100, _BATCH_VALUES // max(rows, 0 if at is None else len(at)) + 1)
        for block in row_blocks(reps, batch):
            errors = draw(rng, block.stop - block.start).T
            fit = smoother.fit(errors, self.bandwidth, at=at, slopes=slopes)
            total = total + np.sum(_outputs(fit.fitted, fit.slopes) ** 2, axis=2)
        return total / reps


def _outputs(level: FloatArray, slopes: FloatArray | None) -> FloatArray:
    return level[:, None] if slopes is None else np.concatenate([level[:, None], slopes], axis=1)
