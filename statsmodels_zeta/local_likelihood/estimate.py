"""Local Gaussian parameters, densities and standard errors at given points. Arrays only."""

from dataclasses import dataclass

import numpy as np

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, as_floats
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.local_likelihood.likelihood import maximise, sensitivities
from statsmodels_zeta.local_likelihood.moments import FIRST, SECOND, kernel_moments

FEWEST_ROWS = 3.0  # of kernel weight, where a row on the point itself counts 1
_MULTIPLIER_DRAWS = 200


@dataclass(frozen=True, eq=False)
class LocalGaussianFit:
    """The maxima at several points, in units of the bandwidth about each."""

    sample: FloatArray
    points: FloatArray
    bandwidth: FloatArray
    nobs: float | FloatArray
    moments: FloatArray
    natural: FloatArray
    standard: FloatArray

    @property
    def count(self) -> FloatArray:
        """The rows near each point, weighted by the kernel."""
        return np.maximum(self.moments[:, 0] * self.nobs, 0.0)

    @property
    def usable(self) -> BoolArray:
        """Where the fit converged on enough data."""
        return (self.count >= FEWEST_ROWS) & np.isfinite(self.standard[:, 4])

    @property
    def status(self) -> np.ndarray:
        """``"ok"``, ``"thin"`` or ``"failed"`` for each point."""
        return np.where(self.usable, "ok", np.where(self.count < FEWEST_ROWS, "thin", "failed"))

    @property
    def params(self) -> FloatArray:
        """The means, the standard deviations and, in two dimensions, the correlation."""
        params = self._in_sample_units(self.standard)
        params[:, : len(self.bandwidth)] += self.points
        return params

    @property
    def density(self) -> FloatArray:
        """The fitted density, which at a point that is not usable is at most the kernel's own."""
        m1, m2, s1, s2, rho = self.standard.T
        u, v, slack = m1 / s1, m2 / s2, 1 - rho**2
        height = np.exp(-0.5 * u**2) / s1
        if len(self.bandwidth) == 2:
            height *= np.exp(-0.5 * (v - rho * u) ** 2 / slack) / (s2 * np.sqrt(slack))
        height = np.where(self.usable, height, np.fmin(height, self.count / self.nobs))
        return height / np.prod(np.sqrt(2 * np.pi) * self.bandwidth)

    def standard_errors(self, dependence: Dependence) -> FloatArray:
        """Return sandwich errors of ``params``, for the bandwidth and the margins as given."""
        slopes = sensitivities(self.natural, self.moments, len(self.bandwidth) - 1.0)
        meat = self._moment_covariance(dependence)
        variances = np.einsum("pkj,pkj->pk", slopes @ meat, slopes)
        return self._in_sample_units(np.sqrt(np.maximum(variances, 0.0)))

    def _moment_covariance(self, dependence: Dependence) -> FloatArray:
        nobs = len(self.sample)
        if dependence.is_independent:
            # A squared kernel is a kernel that is narrower by √2.
            table = kernel_moments(self.sample, self.points, self.bandwidth / np.sqrt(2), 5)
            first, second = np.add.outer(FIRST, FIRST), np.add.outer(SECOND, SECOND)
            narrowed = first + second * (len(self.bandwidth) - 1)
            squares = table[:, first, second] * 0.5 ** (narrowed / 2) / nobs
            return (squares - self.moments[:, :, None] * self.moments[:, None, :]) / (nobs - 1)
        rng = np.random.default_rng(0)
        total = np.zeros((len(self.points), 6, 6))
        for _ in range(_MULTIPLIER_DRAWS):
            (weights,) = dependence.multipliers(rng, 1)
            weights = (weights - weights.mean()) / nobs
            table = kernel_moments(self.sample, self.points, self.bandwidth, weights=weights)
            moved = table[:, FIRST, SECOND]
            total += moved[:, :, None] * moved[:, None, :]
        return total / _MULTIPLIER_DRAWS * (1 + 1 / dependence.dof)

    def _in_sample_units(self, values: FloatArray) -> FloatArray:
        values = np.where(self.usable[:, None], values, np.nan)
        if len(self.bandwidth) == 1:
            return values[:, [0, 2]] * self.bandwidth
        return values * np.concatenate([self.bandwidth, self.bandwidth, [1.0]])


def fit_locally(
    sample: FloatArray, points: FloatArray, bandwidth: FloatArray, own: FloatArray | None = None
) -> LocalGaussianFit:
    """Fit at each point, leaving out the ``own`` rows that lie exactly on it."""
    sums = kernel_moments(sample, points, bandwidth)[:, FIRST, SECOND]
    nobs: float | FloatArray = float(len(sample))
    if own is not None:
        sums -= np.outer(own, [1, 0, 0, 0, 0, len(bandwidth) == 1])
        nobs = nobs - own
    moments = as_floats(sums / np.reshape(nobs, (-1, 1)))
    natural, standard = maximise(moments, len(bandwidth) - 1.0)
    return LocalGaussianFit(sample, points, bandwidth, nobs, moments, natural, standard)


def grid_points(axes: list[FloatArray]) -> FloatArray:
    """Return every combination of the axes' values, the last varying fastest."""
    return np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes, indexing="ij")])
