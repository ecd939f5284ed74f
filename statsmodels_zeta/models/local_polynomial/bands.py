"""A fitted local polynomial at any points, with its bands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.compute import row_blocks
from statsmodels_zeta.core.leverage import estimated_errors
from statsmodels_zeta.dependence.base import Dependence, WildErrors
from statsmodels_zeta.models.bands import Band
from statsmodels_zeta.smoothing.local.smoother import LocalFit, LocalSmoother
from statsmodels_zeta.smoothing.local.terms import MOST_TERMS, term_count

_DRAWS, _DRAWS_FOR_MANY_ROWS, _MANY_ROWS = 400, 100, 20_000
_BATCH_VALUES = 2**21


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
        return smoother.fit(response, self.bandwidth, at=at, slopes=True).slopes

    def bands(self, at: FloatArray | None = None) -> tuple[list[Band], BoolArray]:
        """Return the bands of the mean and of each slope, and where a window was widened."""
        smoother, response = self.smoother, self.response
        fit = smoother.fit(response, self.bandwidth, at=at, slopes=smoother.degree > 0)
        slopes = fit.slopes if smoother.degree else self.slopes(response, at)
        # The order of the level's bias falls at even degrees, and that of a slope's at odd ones.
        degree = smoother.degree // 2 * 2 + 2
        level, level_se = self._corrected(degree, at, slopes=False)
        terms = term_count(len(smoother.numeric), degree + 1)
        is_affordable = terms <= min(MOST_TERMS, len(response) / 4)
        slope, slope_se = self._corrected(degree + is_affordable, at, slopes=True)
        bands = [Band(fit.fitted, level.fitted, level_se[:, 0], self._dof(level))]
        for parts in zip(slopes.T, slope.slopes.T, slope_se.T[1:], strict=True):
            bands.append(Band(*parts, dof=self._dof(slope)))
        return bands, fit.widened | level.widened | slope.widened

    def _corrected(
        self, degree: int, at: FloatArray | None, slopes: bool
    ) -> tuple[LocalFit, FloatArray]:
        """Return a fit of higher degree, and the standard errors of its outputs."""
        smoother = self.smoother.with_degree(degree)
        variances = self._errors**2 if self.dependence.is_independent else None
        fit = smoother.fit(self.response, self.bandwidth, at=at, slopes=slopes, variances=variances)
        if fit.variances is None:
            return fit, np.sqrt(self._dependent_variances(smoother, at, slopes))
        return fit, np.sqrt(fit.variances)

    def _dof(self, fit: LocalFit) -> FloatArray:
        # A variance from the few rows of one window is itself uncertain.
        return np.clip(1 / np.maximum(fit.leverage, 1e-12), 2, max(self.dependence.dof, 2))

    @cached_property
    def _errors(self) -> FloatArray:
        roots = 1.0 if self.smoother.weights is None else np.sqrt(self.smoother.weights)
        resid, leverage = self.response - self.smooth.fitted, self.smooth.leverage
        if leverage.sum() > len(resid) - 1:  # an interpolation says nothing of the errors' size
            return np.full(len(resid), self.response.std())
        return estimated_errors(roots * resid, leverage, "HC3") / roots

    def _wild_errors(self, rng: np.random.Generator) -> WildErrors:
        def residualise(rows: FloatArray) -> FloatArray:
            return rows - self.smoother.fit(rows.T, self.bandwidth).fitted.T

        sizes = np.abs(self._errors)
        scale = self.smoother.with_degree(0).fit(sizes, self.bandwidth).fitted
        scale = np.maximum(scale, 0.3 * sizes.mean() + 1e-300)
        return self.dependence.wild_errors(self._errors, residualise, scale, rng)

    def _dependent_variances(
        self, smoother: LocalSmoother, at: FloatArray | None, slopes: bool
    ) -> FloatArray:
        """Average the squared fits to draws of the errors."""
        rng, rows = np.random.default_rng(self.seed), len(self.response)
        draw, total = self._wild_errors(rng).draw, np.zeros(())
        reps = _DRAWS if rows < _MANY_ROWS else _DRAWS_FOR_MANY_ROWS
        batch = min(100, _BATCH_VALUES // max(rows, 0 if at is None else len(at)) + 1)
        for block in row_blocks(reps, batch):
            errors = draw(rng, block.stop - block.start).T
            fit = smoother.fit(errors, self.bandwidth, at=at, slopes=slopes)
            total = total + np.sum(fit.outputs**2, axis=2)
        return total / reps
