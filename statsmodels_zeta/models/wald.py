"""Wald statistics for results that have estimates and a covariance."""

import warnings
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.tools.sm_exceptions import ValueWarning

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.models.bands import critical_values

if TYPE_CHECKING:
    from statsmodels.stats.contrast import ContrastResults


def coefficient_headers(statistic: str, alpha: float) -> list[str]:
    """Return statsmodels' headers for a table of coefficients, whose statistic is t or z."""
    limits = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    return ["coef", "std err", statistic, f"P>|{statistic}|", *limits]


class WaldResults(ABC):
    """Standard errors, tests and intervals under statsmodels' names.

    Attributes
    ----------
    params : Series
    use_t : bool
        Whether tests use Student's t, with ``df_inference`` degrees of freedom, or the normal.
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

    def critical_value(self, alpha: float = 0.05) -> float:
        """Return how many standard errors a two-sided interval reaches each way."""
        return float(critical_values(self.df_inference if self.use_t else np.inf, alpha))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return Wald intervals, with the lower limits in column 0 and the upper in column 1."""
        reach = self.critical_value(alpha) * self.bse
        return pd.DataFrame({0: self.params - reach, 1: self.params + reach})

    def _contrast_covariance(self, matrix: FloatArray) -> FloatArray:
        """Return the covariance of ``matrix @ params``."""
        used = matrix.any(axis=0)
        return (
            matrix[:, used] @ self.cov_params().to_numpy()[np.ix_(used, used)] @ matrix[:, used].T
        )

    def _restrictions(self, r_matrix: Any) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the restrictions' estimates, their values under the null, and their covariance."""
        from patsy import DesignInfo, PatsyError

        names = list(map(str, self.params.index))
        try:
            constraint = DesignInfo(names).linear_constraint(r_matrix)
        except (PatsyError, ValueError) as error:
            raise ValueError(
                f"r_matrix must hold linear restrictions on {listed(names)}: {error}"
            ) from None
        matrix = constraint.coefs
        return (
            matrix @ self.params.to_numpy(),
            constraint.constants[:, 0],
            self._contrast_covariance(matrix),
        )

    def t_test(self, r_matrix: Any, *, use_t: bool | None = None) -> "ContrastResults":
        """Test each of some linear restrictions, as statsmodels' ``t_test`` does.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            Such as ``"a = b, c = 1"``, a matrix R for ``R @ params = 0``, or ``(R, q)``.
        use_t : bool, optional
            The default is the fit's.

        Examples
        --------
        >>> from statsmodels_zeta import NonlinearModel
        >>> fit = NonlinearModel([2.1, 3.9, 8.3, 15.8], [1, 2, 3, 4], "exponential").fit()
        >>> bool(fit.t_test("b = 0.7").pvalue > 0.05)
        True
        """
        from statsmodels.stats.contrast import ContrastResults

        effect, null, covariance = self._restrictions(r_matrix)
        sd = np.sqrt(covariance.diagonal())
        shared, statistic = (
            {"effect": effect, "sd": sd, "df_denom": self.df_inference},
            (effect - null) / sd,
        )
        if self.use_t if use_t is None else use_t:
            return ContrastResults(t=statistic, **shared)
        return ContrastResults(statistic=statistic, distribution="norm", **shared)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True
    ) -> "ContrastResults":
        """Test linear restrictions jointly, as statsmodels' ``wald_test`` does.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            As in :meth:`t_test`.
        use_f : bool, optional
            Whether to use the F distribution or chi-squared. The default is ``use_t``.
        scalar : bool
            If False, the statistic is a 1 × 1 array.
        """
        from statsmodels.stats.contrast import ContrastResults

        effect, null, covariance = self._restrictions(r_matrix)
        sd, count = np.sqrt(covariance.diagonal()), len(effect)
        if not (sd > 0).all():
            raise ValueError(
                "a restriction has no standard error; leave out redundant and held parameters"
            )
        correlation, gaps = covariance / sd / sd[:, None], (effect - null) / sd
        if (rank := np.linalg.matrix_rank(correlation)) < count:
            warnings.warn(
                f"the covariance of the {count} restrictions has rank {rank}, and so has the test",
                ValueWarning,
                stacklevel=2,
            )
        value = gaps @ np.linalg.lstsq(correlation, gaps, rcond=None)[0]
        chi2 = float(value) if scalar else np.full((1, 1), value)
        if self.use_t if use_f is None else use_f:
            return ContrastResults(F=chi2 / rank, df_denom=self.df_inference, df_num=rank)
        return ContrastResults(statistic=chi2, distribution="chi2", df_denom=rank)

    def f_test(self, r_matrix: Any) -> "ContrastResults":
        """Return :meth:`wald_test` with the F distribution."""
        return self.wald_test(r_matrix, use_f=True)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return ``coef``, ``bse``, ``statistic``, ``pvalue``, ``ci_lower`` and ``ci_upper``."""
        limits = self.conf_int(alpha)
        columns = {"coef": self.params, "bse": self.bse, "statistic": self.tvalues}
        return pd.DataFrame(
            columns | {"pvalue": self.pvalues, "ci_lower": limits[0], "ci_upper": limits[1]}
        )

    def _coefficient_table(self, alpha: float) -> pd.DataFrame:
        table = self.summary_frame(alpha)
        table["pvalue"] = table["pvalue"].map("{:.3f}".format)
        return table.set_axis(coefficient_headers("t" if self.use_t else "z", alpha), axis=1)
