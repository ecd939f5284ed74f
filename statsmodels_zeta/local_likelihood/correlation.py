"""The local Gaussian correlation of Tjøstheim and Hufthammer (2013)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.rows import as_table, find_column
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.display.maps import plot_correlation_map
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.local_likelihood.estimate import fit_locally, grid_points
from statsmodels_zeta.local_likelihood.inputs import MARGINS, one_column, read_points, read_sample
from statsmodels_zeta.local_likelihood.results import LocalResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GRID_TAIL = 0.025
_MOST_PRINTED = 25


@dataclass(frozen=True, eq=False, repr=False)
class LocalGaussianResults(LocalResults):
    """The results of :func:`local_gaussian`.

    Attributes
    ----------
    rho, density, status : ndarray
        One value for each row of ``points``.
    params, bse : DataFrame
        With the columns ``mu_1``, ``mu_2``, ``sigma_1``, ``sigma_2`` and ``rho``.
    margins : str
    """

    margins: str

    @property
    def rho(self) -> FloatArray:
        """The local correlation at each point."""
        return self._fit.params[:, 4]

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """Return pointwise limits for ``rho``, built on Fisher's scale so that they lie in ±1."""
        rho = self.rho
        reach = self._critical_values(alpha) * self.bse["rho"].to_numpy() / (1 - rho**2)
        return np.tanh(np.arctanh(rho)[:, None] + np.outer(reach, [-1, 1]))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each point's parameters, the error and limits of ``rho``, and its status."""
        limits = pd.DataFrame(self.conf_int(alpha), columns=["rho_lower", "rho_upper"])
        return self._frame(self.params, self.bse[["rho"]].add_suffix("_se"), limits)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the settings and the local correlation, at 25 of the points if there are more."""
        count = len(self.rho)
        shown = np.arange(min(count, _MOST_PRINTED))
        if self.grid is not None and count > _MOST_PRINTED:
            size = len(self.grid[0])
            steps = np.linspace(0, size - 1, 5).round().astype(int)
            shown = np.add.outer(steps * size, steps).ravel()
        # By position, since a variable may share its name with a column.
        table = self.summary_frame(alpha).iloc[shown, [0, 1, 6, 7, 8, 9, 12]]
        table.columns = [
            *self.names,
            "rho",
            "std err",
            f"[{alpha / 2:g}",
            f"{1 - alpha / 2:g}]",
            "",
        ]
        notes = self._status_notes()
        if len(shown) < count:
            notes.append(f"{len(shown)} of {count} points are shown; summary_frame() has them all.")
        overall = np.asarray(np.corrcoef(self._fit.sample.T))[0, 1]
        if self._fit.usable.any():
            notes.append(
                f"The local correlation runs from {np.nanmin(self.rho):.2f} to "
                f"{np.nanmax(self.rho):.2f}; Gaussian data would stay near {overall:.2f}."
            )
        facts = [*self._facts(), ("Margins", MARGINS[self.margins])]
        return Summary("Local Gaussian Correlation", facts, [table], notes)

    def plot(self, ax: Any = None) -> "Figure":
        """Map the local correlation over the data. Points without a fit are crossed out."""
        suffix = "" if self.margins == "raw" else " (normal score)"
        labels = [name + suffix for name in self.names]
        fit = self._fit
        return plot_correlation_map(fit.points, self.rho, self.grid, fit.sample, labels, ax)


def local_gaussian(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    points: Any = None,
    bandwidth: Any = "cv",
    margins: str = "raw",
    gridsize: int = 25,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
) -> LocalGaussianResults:
    """Fit a bivariate Gaussian about each point, and report its correlation.

    Parameters
    ----------
    x, y : array_like or str
        The two variables, or their names in ``data``. Incomplete rows are dropped.
    data : DataFrame, optional
    points : array_like, optional
        One (x, y) pair a row. The default is a grid over the middle 95% of each variable.
    bandwidth : "cv", number, pair or dict
        The standard deviations of the Gaussian kernel, or likelihood cross-validation.
    margins : {"raw", "normal"}
        With ``"normal"``, each variable is replaced by its normal scores, and ``points``,
        ``bandwidth`` and all results are on that scale.
    gridsize : int
        The points along each axis of the default grid.
    cov_type, cov_kwds
        The dependence between rows, as for :class:`ZetaTest`. It affects only the errors.

    Returns
    -------
    LocalGaussianResults

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> result = local_gaussian(x, x**2 + noise, points=[(-1, 1), (1, 1)], bandwidth=0.5)
    >>> result.rho.round(1)
    array([-0.8,  0.8])
    """
    table = as_table(data)
    sample = read_sample([_column("x", x, table), _column("y", y, table)], table)
    margins = check_choice("margins", margins, MARGINS)
    sample = sample.on_margins(margins)
    grid = sample.grid(gridsize, _GRID_TAIL) if points is None else None
    at = read_points(points, sample.names) if grid is None else grid_points(grid)
    with serial_blas():
        dependence = sample.dependence(cov_type, cov_kwds)
        fit = fit_locally(sample.values, at, sample.bandwidth(bandwidth))
    rule = "cross-validation" if isinstance(bandwidth, str) else "given"
    dropped = sample.rows.supplied - len(sample.values)
    return LocalGaussianResults(fit, dependence, sample.names, grid, dropped, rule, margins)


def _column(argument: str, values: Any, table: Any) -> tuple[str, Any]:
    if not isinstance(values, str):
        return one_column(argument, values)
    if table is None or (column := find_column(table, values)) is None:
        raise ValueError(f"{argument} names {values!r}; pass a frame with that column as data=")
    return values, column
