"""The results of a nonlinear least-squares fit."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.tools.sm_exceptions import ConvergenceWarning, InvalidTestWarning

from statsmodels_zeta.adapters.columns import listed, make_covariates
from statsmodels_zeta.adapters.fits.drafts import Draft, finish
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, caller_namespace, reads_formulas
from statsmodels_zeta.adapters.rows import with_table
from statsmodels_zeta.core.arrays import as_floats
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.nonlinear.covariance import estimate_covariance
from statsmodels_zeta.models.nonlinear.derived import DerivedResults, read_quantities
from statsmodels_zeta.models.nonlinear.estimates import NonlinearEstimates
from statsmodels_zeta.models.nonlinear.inverse import invert
from statsmodels_zeta.models.nonlinear.plot import plot_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NonlinearResults(NonlinearEstimates):
    """Estimates and inference from :meth:`NonlinearModel.fit`.

    Attributes
    ----------
    jacobian : ndarray
        The derivatives of ``fittedvalues``, with a column for each parameter.
    ssr, scale, llf : float
        The weighted sum of squares, its ratio to ``df_resid``, and the Gaussian log-likelihood.
    nobs, df_resid : int
        Redundant and fixed parameters cost no degree of freedom.
    converged : bool
    redundant, at_bounds : list of str
        Parameters that the data cannot tell apart, and those that a bound holds. Their standard
        errors are NaN.
    trouble : str
        What is wrong with the fit, or nothing.
    other_minimum : Series or None
        The higher minimum that the starting values lead to, if there is one.

    Examples
    --------
    >>> from statsmodels_zeta import NonlinearModel
    >>> fit = NonlinearModel([2.0, 3.3, 5.0, 6.7, 8.0], [1, 2, 4, 8, 16], "michaelis_menten").fit()
    >>> fit.predict([12]).round(1).tolist()
    [7.5]
    """

    def conf_int(self, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """Return intervals, with the lower limits in column 0 and the upper in column 1.

        ``method`` is ``"wald"`` or ``"profile"``, as in :meth:`DerivedResults.conf_int`.
        """
        if check_choice("method", method, ["wald", "profile"]) == "wald":
            return super().conf_int(alpha)
        picks = {name: itemgetter(index) for index, name in enumerate(self.model.exog_names)}
        return DerivedResults(self, picks).conf_int(alpha, method)

    @reads_formulas
    def derived(self, quantities: Any, *, eval_env: EvalEnv = 0) -> DerivedResults:
        """Estimate functions of the parameters, such as a half-life or an ED90.

        Parameters
        ----------
        quantities : str, callable, list or dict
            An expression in the parameters, a function of the Series ``params``, or several by
            label. A parameter that varies gives a row for each group, unless it is written with
            its level, as in ``"km[treated] / km[untreated]"``. Expressions are run as Python code.
        eval_env : int or dict
            Where a formula finds the names that are not in the data, as in statsmodels.

        Examples
        --------
        >>> from statsmodels_zeta import NonlinearModel
        >>> fit = NonlinearModel([8.1, 3.9, 2.1, 0.9], [0, 3, 6, 9], "exponential").fit()
        >>> fit.derived({"half-life": "-log(2) / b"}).summary_frame().round(1)
                   estimate  bse  ci_lower  ci_upper
        half-life       2.9  0.1       2.5       3.3
        """
        if not self.converged:
            warnings.warn(self.trouble, ConvergenceWarning, stacklevel=2)
        return DerivedResults(self, read_quantities(quantities, self.model, caller_namespace()))

    def inverse_predict(
        self,
        response: Any,
        exog: Any = None,
        *,
        alpha: float = 0.05,
        weights: Any = 1.0,
        limits: tuple[Any, Any] | None = None,
    ) -> pd.DataFrame:
        """Return the covariate at which the curve equals each ``response``, with an interval.

        The interval holds the values whose prediction interval contains the response (Fieller's
        method). A limit is infinite if the curve flattens out within reach of the response.

        Parameters
        ----------
        response : float or array_like
        exog : dict or DataFrame, optional
            The other covariates and the groups: one value, or one for each response.
        alpha : float
        weights : float or array_like
            The weight of each response: m for a mean of m readings, and ``np.inf`` for an exact
            level of the mean.
        limits : (low, high), optional
            Where to look for the estimate. The default is the range of the data.

        Returns
        -------
        DataFrame
            ``estimate``, ``bse`` (by the delta method), ``ci_lower`` and ``ci_upper``.

        Examples
        --------
        >>> from statsmodels_zeta import NonlinearModel
        >>> fit = NonlinearModel([8.1, 3.9, 2.1, 0.9], [0, 3, 6, 9], "exponential").fit()
        >>> fit.inverse_predict(3.0).round(1)
             estimate  bse  ci_lower  ci_upper
        3.0       4.2  0.2       3.4       5.2
        """
        if not self.converged:
            warnings.warn(self.trouble, ConvergenceWarning, stacklevel=2)
        with np.errstate(all="ignore"):  # the limits are sought far outside the data
            return invert(self, response, exog, alpha, weights, limits)

    def compare_f_test(self, restricted: Any) -> tuple[float, float, int]:
        """Test a model that is nested in this one by the extra sum of squares, as ``OLS`` does.

        Returns
        -------
        f_value, p_value, df_diff
        """
        other, extra = restricted.model, int(restricted.df_resid - self.df_resid)
        if len(other.endog) != self.nobs or not (
            np.allclose(other.endog, self.model.endog, 1e-12, 0)
            and np.allclose(getattr(other, "weights", 1.0), self.model.weights, 1e-12, 0)
        ):
            raise ValueError("the two fits must have the same response, rows and weights")
        if not (self.converged and getattr(restricted, "converged", True)):
            raise ValueError("the F test needs two fits that converged")
        if extra < 1 or restricted.ssr < self.ssr * (1 - 1e-6):
            raise ValueError(
                "restricted must be a special case of this model, with fewer parameters and no "
                "smaller a sum of squares; swap the two, or use compare() if they are not nested"
            )
        if self.cov_type != "nonrobust" or restricted.cov_type != "nonrobust":
            message = "the F test ignores a robust covariance; use wald_test"
            warnings.warn(message, InvalidTestWarning, stacklevel=2)
        value = max(restricted.ssr - self.ssr, 0) / extra / (self.ssr / self.df_resid)
        return float(value), float(special.fdtrc(extra, self.df_resid, value)), extra

    def get_robustcov_results(
        self,
        cov_type: str = "HC1",
        cov_kwds: Any = None,
        use_t: bool | None = None,
        **keywords: Any,
    ) -> "NonlinearResults":
        """Return the same estimates with another covariance.

        Parameters
        ----------
        cov_type : str
            ``"nonrobust"``, ``"fixed scale"``, ``"HC0"`` to ``"HC3"``, ``"HAC"``, ``"cluster"``,
            ``"cluster-crv3"``, ``"cluster-jk"``, ``"hac-panel"``, ``"hac-groupsum"``, ``"block"``
            or ``"spatial"``.
        cov_kwds : dict, optional
            The keywords, as a dict.
        use_t : bool, optional
            Whether to use Student's t or the normal. The default is this fit's choice.
        **keywords
            As in statsmodels and ``ZetaTest``, such as ``maxlags``, ``groups`` or
            ``use_correction``. An unknown one is an error.
        """
        if isinstance(cov_kwds, bool):  # statsmodels has use_t in second place
            cov_kwds, use_t = None, cov_kwds
        if not isinstance(cov_kwds, Mapping | None):
            raise ValueError(f"cov_kwds must be a dict, received {type(cov_kwds).__name__}")
        options = {"use_t": use_t, **(cov_kwds or {}), **keywords}
        use_t = options.pop("use_t")

        def record() -> MeanFit:
            return replace(self._record(), covariates=make_covariates(self.model.sample.columns)[0])

        results = copy(self)
        with serial_blas():
            results._covariance = covariance = estimate_covariance(
                self._tangent.basis, self.wresid, self.df_resid, cov_type, options, record
            )
        results.use_t = self.use_t if use_t is None else bool(use_t)
        results.scale = covariance.cov_kwds.get("scale", self.mse_resid)
        results.df_inference = covariance.dof
        return results

    def _record(self, data: Any = None) -> MeanFit:
        model, rows = self.model, with_table(self.model.sample.rows, data)
        notes: tuple[str, ...] = ()
        free = self._free.copy()
        free[self._free] = self._tangent.independent()
        if not free.all():
            held = listed(self.params.index[~free])
            notes += (f"Held at the fitted value, as redundant or at a bound: {held}.",)
        return MeanFit(
            response=model.endog,
            fitted=self._fitted,
            jacobian=as_floats(self.jacobian[:, free]),
            params=self._params[free],
            param_names=tuple(self.params.index[free]),
            rows=rows,
            covariates=(),
            response_name=model.endog_names,
            model_name="NonlinearModel",
            formula=model.formula,
            weights=model.sample.weights,
            linear=False,
            refit=partial(model.refit, self._params, free, self._settings),
            aic=self.aic,
            bic=self.bic,
            notes=notes,
        )

    def as_mean_fit(
        self, covariates: Any = None, data: Any = None, need_covariates: bool = True
    ) -> MeanFit:
        """Return the record that ``ZetaTest`` and the diagnostics analyse.

        Raises
        ------
        UnsupportedFitError
            If the fit did not converge, as its misfit would then not be the model's.
        """
        if not self.converged:
            raise UnsupportedFitError(self.trouble)
        record = self._record(data)
        if (dependence := self._covariance.dependence) != "auto":
            record = replace(record, cov_type=dependence, cov_kwds=self.cov_kwds)
        draft = Draft(record, partial(make_covariates, self.model.sample.columns))
        return finish(draft, covariates, need_covariates)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the estimates and the fit's statistics, with notes on anything amiss."""
        model, dropped = self.model, self.model.sample.rows.supplied - self.nobs
        facts = [
            ("Dep. Variable", model.endog_names),
            ("Method", "Least Squares" if model.sample.weights is None else "Weighted LS"),
            ("Converged", "yes" if self.converged else "NO"),
            ("No. Observations", f"{self.nobs} ({dropped} dropped)" if dropped else self.nobs),
            ("Df Residuals", self.df_resid),
            ("Covariance Type", self._covariance.description),
            ("R-squared", self.rsquared),
            ("Sum of squares", self.ssr),
            ("Residual std. dev.", np.sqrt(self.mse_resid)),
            ("Log-Likelihood", self.llf),
            ("AIC", self.aic),
            ("BIC", self.bic),
        ]
        notes = [f"Model: {' '.join(model.formula.split())}"] if model.formula else []
        notes += model.mean.notes
        if self.at_bounds:
            notes.append(
                f"Held by a bound: {listed(self.at_bounds)}. The other standard errors take that "
                "as given."
            )
        notes += filter(None, [self.trouble, self.search_note])
        title = "Nonlinear Regression Results" + ("" if self.converged else " (NOT CONVERGED)")
        return Summary(title, facts, [self._coefficient_table(alpha)], notes)

    def plot(self, alpha: float = 0.05, ax: Any = None, logx: bool | None = None) -> "Figure":
        """Draw the curve and its pointwise band over the data, for each group of ``vary``.

        With several covariates, a factor or a lag, draw the response against the fitted values.
        ``logx`` asks for a logarithmic axis that keeps 0, as ``log_logistic`` has by default.
        """
        return plot_fit(self, alpha, ax, logx)
