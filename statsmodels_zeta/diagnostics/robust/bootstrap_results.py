"""What the bootstrap returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.diagnostics.robust.inputs import (
    FitHeading,
)
from statsmodels_zeta.display.coefficients import choose_names, plot_draws
from statsmodels_zeta.display.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class BootstrapResults:
    """The result of :func:`bootstrap`.

    Attributes
    ----------
    params : Series
        The fit's own coefficients.
    draws : DataFrame
        Those of each replication; NaN where it did not identify one, or its fit failed.
    zeta2 : float or None
    zeta2_draws : ndarray or None
        With ``zeta2=True``, the index and its replications, which are not clipped to [0, 1].
    scheme : str
    block_length : int or None
    """

    params: pd.Series
    draws: pd.DataFrame
    zeta2: float | None
    zeta2_draws: FloatArray | None
    scheme: str
    block_length: float | None
    _widening: FloatArray
    _dof: float
    _heading: FitHeading

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of each coefficient's draws."""
        return self.draws.std()

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the draws."""
        return self.draws.cov()

    def _stretch(self, alpha: float) -> float:
        """Student's quantile over the normal one."""
        tail = check_fraction("alpha", alpha) / 2
        return float(stdtrit(self._dof, tail) / ndtri(tail))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return percentile intervals, widened where resampling understates the error."""
        stretch = self._stretch(alpha) * self._widening
        limits = self.draws.quantile([alpha / 2, 1 - alpha / 2])
        limits = self.params + stretch * (limits - self.params)
        return limits.T.set_axis(["lower", "upper"], axis=1)

    def zeta2_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the index with its standard error and percentile interval."""
        if self.zeta2 is None or self.zeta2_draws is None:
            raise ValueError("the index was not resampled; call bootstrap with zeta2=True")
        limits = np.nanquantile(
            self.zeta2_draws, [check_fraction("alpha", alpha) / 2, 1 - alpha / 2]
        )
        low, high = np.clip(self.zeta2 + self._stretch(alpha) * (limits - self.zeta2), 0, 1)
        error = np.nanstd(self.zeta2_draws, ddof=1)
        row = {"estimate": self.zeta2, "bse": error, "ci_lower": low, "ci_upper": high}
        return pd.DataFrame(row, index=["ζ²"])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each coefficient with its bias, standard error and interval."""
        bias = self.draws.mean() - self.params
        columns = {"coef": self.params, "bias": bias, "bse": self.bse, "t": self.params / self.bse}
        return pd.DataFrame(columns).join(self.conf_int(alpha).add_prefix("ci_"))

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, and what it means."""
        frame, level = self.summary_frame(alpha), f"{100 * (1 - alpha):g}%"
        facts = [("Scheme", self.scheme), ("Replications", len(self.draws))]
        if self.block_length is not None:
            facts.append(("Block length", self.block_length))
        notes = [f"The limits are those of {level} percentile intervals."]
        if (widest := self._stretch(alpha) * self._widening.max()) > 1.05:
            notes[0] += (
                f" They are widened by up to {widest - 1:.0%}, because resampling understates the "
                "error with few independent pieces, high leverage or strong autocorrelation."
            )
        lost = self.draws.isna().sum()
        if lost.any():
            notes.append(
                f"Up to {lost.max()} replications are left out for {listed(lost.index[lost > 0])}: "
                "the rows drawn did not identify the coefficient, or the fit failed."
            )
        clear = frame.index[np.sign(frame["ci_lower"]) * np.sign(frame["ci_upper"]) > 0]
        notes.append(
            f"The interval excludes zero for {listed(clear)}."
            if len(clear)
            else "Every coefficient's interval includes zero."
        )
        frames = [frame] if self.zeta2 is None else [frame, self.zeta2_frame(alpha)]
        return self._heading.summary("Bootstrap Results", facts, frames, notes)

    def plot(
        self,
        ax: Any = None,
        *,
        coefficients: str | Sequence[str] | None = None,
        alpha: float = 0.05,
    ) -> "Figure":
        """Draw the replications of ``coefficients`` (default: twelve, and ζ²), with limits."""
        names = choose_names("coefficients", coefficients, self.params.index)
        marks = self.summary_frame(alpha)[["coef", "ci_lower", "ci_upper"]]
        draws = self.draws[names]
        if self.zeta2 is not None and coefficients is None:
            draws = draws.assign(**{"ζ²": self.zeta2_draws})
            marks.loc["ζ²"] = self.zeta2_frame(alpha).iloc[0].drop("bse").to_numpy()
        return plot_draws(draws, marks, ax)
