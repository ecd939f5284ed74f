"""Pointwise bands that allow for smoothing bias, and predictions that carry them.

A bandwidth that predicts well leaves a bias as large as the standard error, so a band about the fit
itself misses too often. As in Calonico, Cattaneo and Farrell (2018), the band is that of a
polynomial of higher degree in the same window, whose bias is of smaller order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_fraction


def critical_values(dof: FloatArray | float, alpha: float) -> FloatArray:
    """Return Student's two-sided critical values; infinite ``dof`` gives the normal one.

    Examples
    --------
    >>> critical_values(np.array([10, np.inf]), 0.05).round(3)
    array([2.228, 1.96 ])
    """
    level, dof = 1 - check_fraction("alpha", alpha) / 2, np.asarray(dof)
    # A quantile is slow to compute, and smooth in 1/dof, so many are read off a few.
    inverses = np.linspace(0, 1, 513)[1:] ** 2
    if dof.size <= len(inverses):
        return stdtrit(dof, level)
    logs = np.log(stdtrit([np.inf, *1 / inverses], level))
    return np.exp(np.interp(1 / dof, [0, *inverses], logs))


class Band(NamedTuple):
    """Estimates, and the value, standard error and degrees of freedom of their corrections."""

    estimate: FloatArray
    centre: FloatArray
    se: FloatArray
    dof: FloatArray

    def limits(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper limits, widened where needed to hold the estimate."""
        reach = critical_values(self.dof, alpha) * self.se
        lower, upper = self.centre - reach, self.centre + reach
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def frame(self, alpha: float, index: pd.Index | None = None) -> pd.DataFrame:
        """Return the columns ``estimate``, ``bse``, ``ci_lower`` and ``ci_upper``."""
        lower, upper = self.limits(alpha)
        columns = {"estimate": self.estimate, "bse": self.se, "ci_lower": lower, "ci_upper": upper}
        return pd.DataFrame(columns, index)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The mean at some points.

    Intervals and standard errors are those of a bias-corrected fit, so an interval need not be
    symmetric about the prediction.
    """

    _bands: dict[str, Band]  # "mean", and then any others to tabulate
    labels: pd.Index

    @property
    def predicted_mean(self) -> FloatArray:
        """The fitted mean at each point."""
        return self._bands["mean"].estimate

    @property
    def se_mean(self) -> FloatArray:
        """The standard error of the bias-corrected mean."""
        return self._bands["mean"].se

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """Return the lower and upper pointwise limits for the mean, as two columns."""
        return np.column_stack(self._bands["mean"].limits(alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each estimate, its error and its limits, under statsmodels' column names."""
        suffixes = ("", "_se", "_ci_lower", "_ci_upper")
        frames = [
            band.frame(alpha).set_axis([name + suffix for suffix in suffixes], axis=1)
            for name, band in self._bands.items()
        ]
        return pd.concat(frames, axis=1).set_axis(self.labels)
