"""Local Gaussian parameters at a set of points: what densities and correlations share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.display.summary import format_cell
from statsmodels_zeta.local_likelihood.estimate import FEWEST_ROWS, LocalGaussianFit
from statsmodels_zeta.models.bands import critical_values

_PARAMETERS = {1: ["mu", "sigma"], 2: ["mu_1", "mu_2", "sigma_1", "sigma_2", "rho"]}


@dataclass(frozen=True, eq=False, repr=False)
class LocalResults:
    """Local Gaussian fits, one for each row of ``points``.

    Attributes
    ----------
    names : list of str
    grid : list of ndarray or None
        The axes, if the points are a grid. The last axis varies fastest.
    """

    _fit: LocalGaussianFit
    _dependence: Dependence
    names: list[str]
    grid: list[FloatArray] | None
    _dropped: int
    _rule: str

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self._fit.sample)

    @property
    def cov_type(self) -> str:
        """The kind of dependence between rows that ``bse`` allows for."""
        return self._dependence.cov_type

    @property
    def bandwidth(self) -> FloatArray:
        """The kernel's standard deviation along each axis."""
        return self._fit.bandwidth.copy()

    @property
    def points(self) -> FloatArray:
        """Where the fits were made, one row each."""
        return self._fit.points.copy()

    @cached_property
    def params(self) -> pd.DataFrame:
        """The local means, standard deviations and correlation; NaN unless ``status`` is ok."""
        return pd.DataFrame(self._fit.params, columns=_PARAMETERS[len(self.names)])

    @cached_property
    def bse(self) -> pd.DataFrame:
        """The standard errors of ``params``."""
        with serial_blas():
            errors = self._fit.standard_errors(self._dependence)
        return pd.DataFrame(errors, columns=self.params.columns)

    @property
    def density(self) -> FloatArray:
        """The density at each point."""
        return self._fit.density

    @property
    def status(self) -> np.ndarray:
        """``"ok"``, ``"thin"`` (too few rows nearby) or ``"failed"`` (no maximum was found)."""
        return self._fit.status

    def _critical_values(self, alpha: float) -> FloatArray:
        """Student quantiles, as a fit on a few nearby rows has a noisy standard error."""
        return critical_values(np.clip(self._fit.count / 2, 1.0, self._dependence.dof), alpha)

    def _frame(self, *parts: pd.DataFrame) -> pd.DataFrame:
        where = pd.DataFrame(self._fit.points, columns=self.names)
        rest = {"density": self.density, "count": self._fit.count, "status": self.status}
        return pd.concat([where, *parts, pd.DataFrame(rest)], axis=1)

    def _facts(self) -> list[tuple[str, object]]:
        return [
            ("Variables", ", ".join(self.names)),
            ("No. Observations", self.nobs),
            ("Rows dropped", self._dropped),
            ("Points", len(self._fit.points)),
            ("Bandwidth", ", ".join(map(format_cell, self._fit.bandwidth))),
            ("Bandwidth rule", self._rule),
            ("Covariance Type", self._dependence.description),
        ]

    def _status_notes(self) -> list[str]:
        reasons = {
            "thin": f"the kernel's weights add up to fewer than {FEWEST_ROWS:g} rows",
            "failed": "the likelihood has no usable maximum, as when the nearby rows lie on a line",
        }
        counts = {status: np.count_nonzero(self.status == status) for status in reasons}
        return [
            f"{count} point(s) are marked {status!r} and have no parameters: {reasons[status]}."
            for status, count in counts.items()
            if count
        ]
