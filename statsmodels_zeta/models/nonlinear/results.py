"""The results of a nonlinear least-squares fit."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed, make_covariates
from statsmodels_zeta.adapters.fits.drafts import Draft, finish
from statsmodels_zeta.adapters.rows import with_table
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.derivatives import jacobian
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, draw_points, panels
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.nonlinear.covariance import classical, estimate_covariance
from statsmodels_zeta.models.nonlinear.solver import Solution
from statsmodels_zeta.models.wald import WaldResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from statsmodels.regression.linear_model import PredictionResults

    from statsmodels_zeta.models.nonlinear.model import NonlinearModel


class NonlinearResults(WaldResults):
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

    Examples
    --------
    >>> from statsmodels_zeta import NonlinearModel
    >>> fit = NonlinearModel([2.0, 3.3, 5.0, 6.7, 8.0], [1, 2, 4, 8, 16], "michaelis_menten").fit()
    >>> fit.predict([12]).round(1).tolist()
    [7.5]
    """

    def __init__(self, model: "NonlinearModel", solution: Solution, start: FloatArray) -> None:
        point, names = solution.point, np.array(model.exog_names, dtype=object)
        self.model, self.nobs, self.converged = model, len(model.endog), solution.converged
        self._params, self._start = point.params, start
        self._fitted = np.array(point.problem.mean(point.params), dtype=float)
        self.jacobian = point.matrix / point.problem.root[:, None]
        self._tangent, self._free = point.tangent, ~point.held
        self._settings = {"exact": point.problem.exact, "eps": point.problem.eps}
        self._known = self._free.copy()
        self._known[self._free] = point.tangent.estimable(np.eye(len(point.tangent.lengths)))
        self.redundant = list(names[self._free & ~self._known])
        self.at_bounds = list(names[point.held])
        estimated = point.tangent.rank + int(np.sum(point.held & (model.lower < model.upper)))
        self.df_resid, self.ssr = self.nobs - estimated, point.ssr
        self.scale = self.ssr / self.df_resid
        spread = self.nobs * (np.log(2 * np.pi * self.ssr / self.nobs) + 1)
        self.llf = float(np.log(model.weights).sum() - spread) / 2
        self.trouble = self._describe_trouble(solution)
        self._covariance = classical(self.scale, point.tangent.rank, self.df_resid)
        self.use_t, self.df_inference = True, self.df_resid

    def _describe_trouble(self, solution: Solution) -> str:
        tangent, names = self._tangent, np.array(self.model.exog_names, dtype=object)[self._free]
        if solution.degenerate:
            idle = names[tangent.lengths == 0]
            cause = (
                f"the mean does not depend on {listed(idle)}"
                if len(idle)
                else f"the data cannot determine {listed(self.redundant)}"
            )
            return (
                f"The fit did not converge: the search ended where {cause}. "
                "Try other starting values, bounds or a simpler model."
            )
        if not solution.stationary:
            moves = solution.point.moves
            return (
                "The fit did not converge: the search stopped with "
                f"{listed(names[~(moves < 0.1 * moves.max())])} still moving. Try other starting "
                "values, a larger maxiter, bounds or a simpler model."
            )
        if self.redundant:
            spare = names[~tangent.independent()]
            return (
                f"Redundant parameters: the data cannot tell {listed(self.redundant)} apart, so "
                "their values are arbitrary and have no standard errors. The fitted mean is not "
                f"affected. Remove or fix {listed(spare)}."
            )
        return ""

    @cached_property
    def params(self) -> pd.Series:  # type: ignore[override]
        """The estimates, in the order of ``start``."""
        return pd.Series(self._params, self.model.exog_names, copy=True)

    @property
    def start_params(self) -> pd.Series:
        """Where the search began."""
        return pd.Series(self._start, self.model.exog_names, copy=True)

    @cached_property
    def fittedvalues(self) -> pd.Series:
        """The fitted mean, with the labels of the rows that were used."""
        return pd.Series(self._fitted, self.model.sample.rows.labels, copy=True)

    @cached_property
    def resid(self) -> pd.Series:
        """The response less the fitted mean, without weights."""
        return pd.Series(self.model.endog - self._fitted, self.model.sample.rows.labels)

    @property
    def df_modelwc(self) -> int:
        """The number of parameters that were estimated and are not redundant."""
        return self.nobs - self.df_resid

    @property
    def df_model(self) -> int:
        """The degrees of freedom beyond a constant mean, as in ``OLS``."""
        return self.df_modelwc - 1

    @property
    def wresid(self) -> FloatArray:
        """The residuals times the square roots of the weights."""
        return (self.model.endog - self._fitted) * np.sqrt(self.model.weights)

    @property
    def mse_resid(self) -> float:
        """The estimated error variance, ``ssr / df_resid``."""
        return self.scale

    @property
    def rsquared(self) -> float:
        """One less the ratio of ``ssr`` to that of a constant mean. It can be negative."""
        endog, weights = self.model.endog, self.model.weights
        total = float(weights @ (endog - np.average(endog, weights=weights)) ** 2)
        return 1 - self.ssr / total if total else np.nan

    @property
    def rsquared_adj(self) -> float:
        """``rsquared`` adjusted for degrees of freedom."""
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / self.df_resid

    @property
    def cov_type(self) -> str:
        """The kind of covariance."""
        return self._covariance.cov_type

    @property
    def cov_kwds(self) -> Mapping[str, Any]:
        """Its options, on the rows that were used."""
        return self._covariance.cov_kwds

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates, with NaN for those that are not determined."""
        inverse = np.full((len(self.params), self._tangent.rank), np.nan)
        inverse[self._known] = self._tangent.inverse[self._known[self._free]]
        matrix = inverse @ self._covariance.middle @ inverse.T
        matrix[~self._known] = matrix[:, ~self._known] = np.nan
        return pd.DataFrame(matrix, self.params.index, self.params.index)

    def get_robustcov_results(
        self,
        cov_type: str = "HC1",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> "NonlinearResults":
        """Return the same estimates with another covariance.

        Parameters
        ----------
        cov_type : str
            ``"nonrobust"``, ``"HC0"`` to ``"HC3"``, ``"HAC"``, ``"cluster"``, ``"hac-panel"``,
            ``"hac-groupsum"``, ``"block"`` or ``"spatial"``.
        cov_kwds : dict, optional
            As for ``ZetaTest``, such as ``maxlags`` or ``groups``; also ``use_correction``.
        use_t : bool, optional
            By default Student's law serves the classical covariance, and the normal the others.
        """

        def record() -> MeanFit:
            return replace(self._record(), covariates=make_covariates(self.model.sample.raw)[0])

        results = copy(self)
        with serial_blas():
            results._covariance = covariance = estimate_covariance(
                self._tangent.basis, self.wresid, self.df_resid, cov_type, cov_kwds, record
            )
        results.use_t = covariance.cov_type == "nonrobust" if use_t is None else bool(use_t)
        results.df_inference = covariance.dof
        return results

    def _evaluate(self, exog: Any) -> tuple[Any, Any, pd.Index]:
        """Return the mean and its Jacobian (or None) on new data, and its labels."""
        inputs, count = self.model.mean.read(exog)
        labelled = isinstance(exog, pd.Series | pd.DataFrame) and len(exog) == count
        return *self.model.mean.bind(inputs, count), exog.index if labelled else pd.RangeIndex(
            count
        )

    def predict(self, exog: Any = None) -> pd.Series:
        """Return the fitted mean at new covariates: a frame, a dict of columns, or an array."""
        if exog is None:
            return self.fittedvalues.copy()
        mean, _, labels = self._evaluate(exog)
        with np.errstate(all="ignore"):
            return pd.Series(mean(self._params), labels, dtype=float)

    def get_prediction(self, exog: Any = None, weights: Any = None) -> "PredictionResults":
        """Return predictions with delta-method intervals, as ``OLSResults.get_prediction`` does.

        ``weights`` are those of new observations, for their prediction intervals.
        """
        from statsmodels.regression.linear_model import PredictionResults

        if exog is None:
            values, slopes, labels = self.fittedvalues.to_numpy(), self.jacobian, self.resid.index
            weights = self.model.weights if weights is None else weights
        else:
            (mean, gradient, labels), params = self._evaluate(exog), self._params
            with np.errstate(all="ignore"):
                values = np.array(mean(params), dtype=float)
            present = np.isfinite(values)
            slopes = np.full((len(values), len(params)), np.nan)
            if gradient is not None:
                with np.errstate(all="ignore"):
                    slopes = gradient(params)
            if present.any() and not np.isfinite(slopes[present]).all():
                slopes[present] = jacobian(lambda point: mean(point)[present], params)
        slopes = slopes[:, self._free]
        # Working in the tangent plane keeps the digits that a near-singular covariance loses.
        coordinates = slopes @ self._tangent.inverse
        variance = np.einsum("ij,ij->i", coordinates @ self._covariance.middle, coordinates)
        variance[~self._tangent.estimable(slopes)] = np.nan
        noise = self.scale / np.asarray(1.0 if weights is None else weights, dtype=float)
        law = "t" if self.use_t else "norm"
        return PredictionResults(values, variance, noise, self.df_inference, law, labels)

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
        if self._covariance.declares_dependence:
            record = replace(record, cov_type=self.cov_type, cov_kwds=self.cov_kwds)
        draft = Draft(record, partial(make_covariates, self.model.sample.raw))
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
            ("Residual std. dev.", np.sqrt(self.scale)),
            ("Log-Likelihood", self.llf),
            ("AIC", self.aic),
            ("BIC", self.bic),
        ]
        notes = [f"Model: {' '.join(model.formula.split())}"] if model.formula else []
        notes += model.notes
        if self.at_bounds:
            notes.append(
                f"Held by a bound: {listed(self.at_bounds)}. The other standard errors take that "
                "as given."
            )
        notes += [self.trouble] * bool(self.trouble)
        title = "Nonlinear Regression Results" + ("" if self.converged else " (NOT CONVERGED)")
        return Summary(title, facts, [self._coefficient_table(alpha)], notes)

    def plot(self, alpha: float = 0.05, ax: Any = None) -> "Figure":
        """Draw the curve and its pointwise band over the data.

        With several covariates, a factor or a lag, draw the response against the fitted values.
        """
        figure, (axes,) = panels(1, ax)
        found = make_covariates(self.model.sample.raw)[0]
        if list(self.model.mean.columns) == [c.name for c in found if not c.levels][:1] != []:
            (covariate,) = found
            grid = covariate.decode(
                np.linspace(covariate.values.min(), covariate.values.max(), 200)
            )
            prediction = self.get_prediction({covariate.name: grid})
            draw_points(axes, covariate.decode(covariate.values), self.model.endog)
            draw_band(axes, grid, prediction.predicted_mean, *prediction.conf_int(alpha=alpha).T)
            axes.set_xlabel(plot_text(covariate.name))
        else:
            fitted = self.fittedvalues.to_numpy()
            draw_points(axes, fitted, self.model.endog)
            axes.plot(*[[fitted.min(), fitted.max()]] * 2)
            axes.set_xlabel("fitted value")
        axes.set_ylabel(plot_text(self.model.endog_names))
        axes.set_title("Nonlinear fit" + ("" if self.converged else " (not converged)"))
        return figure
