"""Wald statistics for results that have estimates and a covariance."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from scipy import special

from statsmodels_zeta.core.checks import check_fraction


class WaldResults(ABC):
    """Standard errors, tests and intervals under statsmodels' names.

    Attributes
    ----------
    params : Series
    use_t : bool
        Whether tests use Student's law, with ``df_inference`` degrees of freedom, or the normal.
    """

    params: pd.Series
    llf: float
    nobs: int
    use_t: bool = False
    df_inference: float = np.inf

    @abstractmethod
    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates."""

    @property
    @abstractmethod
    def df_modelwc(self) -> int:
        """The number of parameters that the information criteria count."""

    @property
    def aic(self) -> float:
        """Akaike's criterion. As in statsmodels' OLS, the error variance is not counted."""
        return 2 * self.df_modelwc - 2 * self.llf

    @property
    def bic(self) -> float:
        """Schwarz's criterion."""
        return float(np.log(self.nobs)) * self.df_modelwc - 2 * self.llf

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(np.sqrt(np.diag(self.cov_params())), self.params.index)

    @property
    def tvalues(self) -> pd.Series:
        """The estimates over their standard errors."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for the hypotheses that each parameter is 0."""
        tail = -self.tvalues.abs()
        return 2 * (special.stdtr(self.df_inference, tail) if self.use_t else special.ndtr(tail))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return Wald intervals, with the lower limits in column 0 and the upper in column 1."""
        level = 1 - check_fraction("alpha", alpha) / 2
        critical = special.stdtrit(self.df_inference, level) if self.use_t else special.ndtri(level)
        reach = critical * self.bse
        return pd.DataFrame({0: self.params - reach, 1: self.params + reach})

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return ``coef``, ``bse``, ``statistic``, ``pvalue``, ``lower`` and ``upper``."""
        limits = self.conf_int(alpha)
        columns = {"coef": self.params, "bse": self.bse, "statistic": self.tvalues}
        return pd.DataFrame(
            columns | {"pvalue": self.pvalues, "lower": limits[0], "upper": limits[1]}
        )

    def _coefficient_table(self, alpha: float) -> pd.DataFrame:
        law = "t" if self.use_t else "z"
        table = self.summary_frame(alpha)
        table["pvalue"] = table["pvalue"].map("{:.3f}".format)
        headers = ["coef", "std err", law, f"P>|{law}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        return table.set_axis(headers, axis=1)
