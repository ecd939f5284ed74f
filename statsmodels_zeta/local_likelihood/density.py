"""The locally parametric density estimate of Hjort and Jones (1996), with a Gaussian family."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import named_columns
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.display.maps import plot_density
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.local_likelihood.estimate import fit_locally, grid_points
from statsmodels_zeta.local_likelihood.inputs import one_column, read_points, read_sample
from statsmodels_zeta.local_likelihood.results import LocalResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GRID_SIZES = {1: 512, 2: 64}
_GRID_TAIL = 0.002


@dataclass(frozen=True, eq=False, repr=False)
class LocalLikelihoodDensityResults(LocalResults):
    """The results of :meth:`LocalLikelihoodDensity.fit`.

    Attributes
    ----------
    density, status : ndarray
        One value for each row of ``points``.
    params, bse : DataFrame
        The local ``mu`` and ``sigma``, or the five parameters in two dimensions.
    """

    @property
    def rho(self) -> FloatArray:
        """The local correlation at each point, in two dimensions."""
        if len(self.names) == 1:
            raise AttributeError("rho needs two variables, and this density has one")
        return self._fit.params[:, 4]

    def evaluate(self, points: Any) -> FloatArray:
        """Return the density at other points, with the same bandwidth."""
        at = read_points(points, self.names)
        with serial_blas():
            return fit_locally(self._fit.sample, at, self._fit.bandwidth).density

    def summary_frame(self) -> pd.DataFrame:
        """Return each point's local parameters, density and status."""
        return self._frame(self.params)

    def summary(self) -> Summary:
        """Return the settings, and how the local parameters vary over the points."""
        table = self.params.describe().T[["min", "25%", "50%", "75%", "max"]]
        peak = zip(self.names, self._fit.points[np.argmax(self.density)], strict=True)
        notes = [
            *self._status_notes(),
            "For Gaussian data, each parameter would be the same at every point.",
            f"The density is highest at {', '.join(f'{name} = {at:.4g}' for name, at in peak)}.",
        ]
        return Summary("Local Likelihood Density", self._facts(), [table], notes)

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the density: a curve over a histogram, or contours over the data."""
        fit = self._fit
        return plot_density(fit.points, self.density, self.grid, fit.sample, self.names, ax)


class LocalLikelihoodDensity:
    """A density of one or two variables, from a Gaussian fitted about each point.

    A wide bandwidth gives the Gaussian fit, and a narrow one the kernel estimate.

    Parameters
    ----------
    data : array_like, Series or DataFrame
        One or two columns. Incomplete rows are dropped.
    bandwidth : "cv", number, pair or dict
        The standard deviations of the Gaussian kernel, or likelihood cross-validation.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=5000)
    >>> LocalLikelihoodDensity(draws).fit(points=[0, 1]).density.round(2)
    array([0.4 , 0.24])
    """

    def __init__(self, data: Any, *, bandwidth: Any = "cv") -> None:
        columns = list(named_columns(data, "data").items())
        if len(columns) not in _GRID_SIZES:
            raise ValueError(f"data needs 1 or 2 columns, received {len(columns)}")
        self._sample = read_sample([one_column("x", data)] if len(columns) == 1 else columns)
        self.bandwidth = bandwidth

    def fit(
        self,
        points: Any = None,
        *,
        bandwidth: Any = None,
        gridsize: int | None = None,
        cov_type: str = "auto",
        cov_kwds: Mapping[str, Any] | None = None,
    ) -> LocalLikelihoodDensityResults:
        """Estimate the density.

        Parameters
        ----------
        points : array_like, optional
            The default is a grid over the data.
        bandwidth : optional
            Replaces the model's.
        gridsize : int, optional
            The points along each axis of the grid: 512, or 64 in two dimensions.
        cov_type, cov_kwds
            The dependence between rows, as for :class:`ZetaTest`. It affects only ``bse``.
        """
        sample = self._sample
        bandwidth = self.bandwidth if bandwidth is None else bandwidth
        with serial_blas():
            dependence = sample.dependence(cov_type, cov_kwds)
            widths, grid = sample.bandwidth(bandwidth), None
            if points is None:
                size = _GRID_SIZES[len(widths)] if gridsize is None else gridsize
                margin = np.minimum(2 * widths, sample.values.std(axis=0))
                grid = sample.grid(size, _GRID_TAIL, margin)
            at = read_points(points, sample.names) if grid is None else grid_points(grid)
            fit = fit_locally(sample.values, at, widths)
        rule = "cross-validation" if isinstance(bandwidth, str) else "given"
        dropped = sample.rows.supplied - len(sample.values)
        return LocalLikelihoodDensityResults(fit, dependence, sample.names, grid, dropped, rule)
