"""Local correlations by lag, with the test of independence."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.dependence.resampling.pvalues import upper_tails
from statsmodels_zeta.display.maps import plot_correlogram
from statsmodels_zeta.display.summary import Summary, format_cell
from statsmodels_zeta.local_likelihood.inputs import MARGINS
from statsmodels_zeta.local_likelihood.lagged import dependence_statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 5
# As shares of the points' range: both low, both central, both high, and the opposite corners.
_LANDMARKS = np.array([[0, 0], [0.5, 0.5], [1, 1], [0, 1], [1, 0]])


@dataclass(frozen=True, eq=False, repr=False)
class LocalDependenceResults:
    """The results of :func:`local_autocorrelation` and :func:`local_crosscorrelation`.

    Attributes
    ----------
    statistic, pvalue : float
        The test of independence at all the lags together.
    rho : DataFrame
        The local correlation by lag and point; NaN where data is too thin or the fit fails.
    names, lags, points, bandwidth, margins, nobs
        What was used.
    block_length : int
        1 for permutation.
    """

    _rho: FloatArray  # the observed first, and then each resample
    _is_auto: bool
    _dropped: int
    names: list[str]
    lags: IntArray
    points: FloatArray
    bandwidth: FloatArray
    margins: str
    block_length: int
    nobs: int

    @cached_property
    def _statistics(self) -> tuple[FloatArray, ...]:
        return dependence_statistics(self._rho, self.lags)

    @property
    def reps(self) -> int:
        """The number of resamples."""
        return len(self._rho) - 1

    @property
    def statistic(self) -> float:
        """The largest standardised sum, over near lags, of the mean ρ² or the variance of ρ."""
        return float(self._statistics[2][0])

    @property
    def pvalue(self) -> float:
        """The share of resamples, the data among them, whose statistic is as large."""
        return float(upper_tails(self.statistic, self._statistics[2][1:]))

    @property
    def rho(self) -> pd.DataFrame:
        """The local correlation, with a row for each lag and a column for each point."""
        columns = pd.MultiIndex.from_arrays(list(self.points.T), names=self.names)
        return pd.DataFrame(self._rho[0], pd.Index(self.lags, name="lag"), columns, copy=True)

    @property
    def _shown(self) -> dict[str, int]:
        """The few points that tables and plots have room for, by label."""
        chosen = np.arange(len(self.points))
        if len(chosen) > _MOST_SHOWN:
            ranks = np.column_stack([np.unique(a, return_inverse=True)[1] for a in self.points.T])
            shares = ranks / np.maximum(ranks.max(axis=0), 1)
            chosen = np.abs(shares - _LANDMARKS[:, None]).sum(axis=2).argmin(axis=1)
        points = self.points.round(2) + 0.0 if self.margins == "normal" else self.points
        digits = 2 if self.margins == "normal" and len(self.points) > _MOST_SHOWN else 6
        return {
            f"({points[k, 0]:.{digits}g}, {points[k, 1]:.{digits}g})": k for k in chosen.tolist()
        }

    def summary_frame(self) -> pd.DataFrame:
        """Return each lag's mean ρ², its own p-value, and ρ at up to five of the points."""
        square, by_lag, _ = self._statistics
        columns = {"mean_rho2": square[0], "pvalue": upper_tails(by_lag[0], by_lag[1:])}
        columns |= {label: self._rho[0, :, k] for label, k in self._shown.items()}
        return pd.DataFrame(columns, pd.Index(self.lags, name="lag"))

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the test, and the local correlations by lag."""
        check_fraction("alpha", alpha)
        first, second = self.names
        scheme = "permutation" if self.block_length == 1 else f"blocks of {self.block_length}"
        facts = [
            ("Series", first if self._is_auto else f"{first}, {second}"),
            ("No. Observations", self.nobs),
            ("Rows dropped", self._dropped),
            ("Margins", MARGINS[self.margins]),
            ("Bandwidth", ", ".join(map(format_cell, self.bandwidth))),
            ("Points", len(self.points)),
            ("Resampling", scheme),
            ("Replications", self.reps),
            ("Statistic", self.statistic),
            ("P-value", self.pvalue),
        ]
        if not self._is_auto:
            null = f"{first} and {second} are independent of each other"
        elif self.block_length == 1:
            null = f"successive values of {first} are independent"
        else:
            null = f"values of {first} that lie these lags apart are independent"
        frame = self.summary_frame()
        notes = [f"H0: {null}.", "The last columns give rho at (value at t, value at t - lag)."]
        if missing := np.count_nonzero(np.isnan(self._rho[0])):
            notes.append(f"{missing} local fit(s) failed or had too few rows, and were left out.")
        if self.pvalue <= alpha:
            strongest = self.lags[self._statistics[1][0].argmax()]
            finding = f"is rejected at the {100 * alpha:g}% level; lag {strongest} shows most"
        else:
            finding = f"is not rejected at the {100 * alpha:g}% level: these lags show no clear"
        notes.append(f"Independence {finding} dependence.")
        title = "Autocorrelation" if self._is_auto else "Cross-Correlation"
        return Summary(f"Local Gaussian {title}", facts, [frame.rename("lag {}".format)], notes)

    def plot(self, ax: Any = None, alpha: float = 0.05) -> "Figure":
        """Draw ρ by lag at up to five points, over the band that independence would give."""
        check_fraction("alpha", alpha)
        shown = self._shown
        rho = self._rho[:, :, list(shown.values())]
        # pandas leaves out failed fits without numpy's warning where every one has failed.
        band = pd.DataFrame(rho[1:].reshape(self.reps, -1)).quantile([alpha / 2, 1 - alpha / 2])
        limits = band.to_numpy().reshape(2, *rho.shape[1:])
        return plot_correlogram(self.lags, rho[0], limits, list(shown), alpha, ax)
