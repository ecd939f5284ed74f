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

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.resampling.runner import replicate
from statsmodels_zeta.smoothing.local import LocalFit, LocalSmoother
from statsmodels_zeta.variance.dependence import Dependence, Independent
from statsmodels_zeta.variance.wild_errors import wild_errors

_MOST_LEVERAGE = 0.9
_DRAWS, _DRAWS_FOR_MANY_ROWS, _MANY_ROWS = 400, 100, 20_000
_BATCH_VALUES = 2**21


class Band(NamedTuple):
    """Estimates, with a row for each point: the level, and then each slope."""

    estimate: FloatArray
    centre: FloatArray
    error: FloatArray
    dof: FloatArray
    widened: np.ndarray

    def limits(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper limits."""
        # Rounded, so that a few quantiles serve all the points.
        codes, dofs = pd.factorize(np.exp(np.log(self.dof).round(2)), use_na_sentinel=False)
        quantiles = stdtrit(dofs, 1 - check_fraction("alpha", alpha) / 2)[codes, None]
        return self.centre - quantiles * self.error, self.centre + quantiles * self.error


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
        return _outputs(smoother.fit(response, self.bandwidth, at=at, slopes=True))[:, 1:]

    def band(self, at: FloatArray | None = None) -> Band:
        """Return the level and slopes at new points, or at the rows."""
        response, bandwidth = self.response, self.bandwidth
        fit = self.smoother.fit(response, bandwidth, at=at, slopes=self.smoother.degree > 0)
        slopes = self.slopes(response, at) if fit.slopes is None else fit.slopes
        independent = isinstance(self.dependence, Independent)
        variances = self._errors**2 if independent else None
        finer = self._finer.fit(response, bandwidth, at=at, slopes=True, variances=variances)
        if finer.variance is not None and finer.slope_variance is not None:
            variance = np.column_stack([finer.variance, finer.slope_variance])
        else:
            variance = self._dependent_variance(at)
        # A variance from the few rows of one window is itself uncertain.
        dof = np.clip(1 / np.maximum(finer.leverage, 1e-12), 2, max(self.dependence.dof, 2))
        estimate = np.column_stack([fit.fitted, slopes])
        return Band(estimate, _outputs(finer), np.sqrt(variance), dof, fit.widened | finer.widened)

    @cached_property
    def _finer(self) -> LocalSmoother:
        return self.smoother.with_degree(self.smoother.degree // 2 * 2 + 2)

    @cached_property
    def _errors(self) -> FloatArray:
        """Residuals at the scale of the errors. A row that fits itself takes the others' size."""
        leverage, resid = self.smooth.leverage, self.response - self.smooth.fitted
        thin = leverage > _MOST_LEVERAGE
        errors = resid / (1 - np.where(thin, 0, leverage))
        errors[thin] = self.response.std() if thin.all() else errors[~thin].std()
        return errors

    def _dependent_variance(self, at: FloatArray | None) -> FloatArray:
        def residualise(rows: FloatArray) -> FloatArray:
            return rows - self.smoother.fit(rows.T, self.bandwidth).fitted.T

        def squares(generator: np.random.Generator, count: int) -> FloatArray:
            fit = self._finer.fit(law.draw(generator, count).T, self.bandwidth, at=at, slopes=True)
            total[:] += np.sum(_outputs(fit) ** 2, axis=2)
            return np.empty(count)

        rng, rows = np.random.default_rng(self.seed), len(self.response)
        sizes = np.abs(self._errors)
        scale = self.smoother.with_degree(0).fit(sizes, self.bandwidth).fitted
        scale = np.maximum(scale, 0.3 * sizes.mean() + 1e-300)
        law = wild_errors(self.dependence, self._errors, residualise, scale, rng)
        total = np.zeros((rows if at is None else len(at), 1 + len(self.smoother.numeric)))
        reps = _DRAWS if rows < _MANY_ROWS else _DRAWS_FOR_MANY_ROWS
        batch = min(100, _BATCH_VALUES // max(rows, len(total)) + 1)
        replicate(squares, reps, rng=rng, n_jobs=1, batch=batch, label="Bands")
        return total / reps


def _outputs(fit: LocalFit) -> FloatArray:
    level = fit.fitted[:, None]
    return level if fit.slopes is None else np.concatenate([level, fit.slopes], axis=1)
