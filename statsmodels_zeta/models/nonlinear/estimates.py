"""The estimates of a nonlinear fit, with their covariance and predictions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.models.inputs import explained_share, labels_of
from statsmodels_zeta.models.nonlinear.covariance import classical
from statsmodels_zeta.models.nonlinear.fitting import Outcome
from statsmodels_zeta.models.nonlinear.messages import describe_search, describe_trouble
from statsmodels_zeta.models.nonlinear.problem import Point, finite_jacobian
from statsmodels_zeta.models.nonlinear.specification import NonlinearSpecification
from statsmodels_zeta.models.wald import WaldResults

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import PredictionResults


class NonlinearEstimates(WaldResults):
    """What a fit found. :class:`NonlinearResults` lists the attributes, and adds the analyses."""

    def __init__(self, model: NonlinearSpecification, outcome: Outcome) -> None:
        solution, local = outcome.best, outcome.local
        point, names = solution.point, np.array(model.exog_names, dtype=object)
        self.model, self.nobs, self.converged = model, len(model.endog), solution.converged
        self._params, self._start = point.params, outcome.start
        self._fitted = np.array(point.problem.mean(point.params), dtype=float)
        self.jacobian = point.matrix / point.problem.root[:, None]
        self._tangent, self._free = point.tangent, ~point.held
        self._settings: dict[str, Any] = {"exact": point.problem.exact, "eps": point.problem.eps}
        self._known = self._free.copy()
        self._known[self._free] = point.tangent.estimable(np.eye(len(point.tangent.lengths)))
        self.redundant = list(names[self._free & ~self._known & self.converged])
        self.at_bounds = list(names[point.held])
        estimated = point.tangent.rank + int(np.sum(point.held & (model.lower < model.upper)))
        self.df_resid, self.ssr = self.nobs - estimated, point.ssr
        self.scale = self.ssr / self.df_resid
        spread = self.nobs * (np.log(2 * np.pi * self.ssr / self.nobs) + 1)
        self.llf = float(np.log(model.weights).sum() - spread) / 2
        self.trouble = describe_trouble(outcome, names)
        self.search_note = describe_search(outcome, names)
        self.other_minimum = None
        if local is not None and local.converged and solution.is_below(local):
            self.other_minimum = pd.Series(local.point.params, names)
        self._covariance = classical(self.scale, point.tangent.rank, self.df_resid)
        self.use_t, self.df_inference = True, self.df_resid

    @cached_property
    def params(self) -> pd.Series:  # type: ignore[override]
        """The estimates, in the order of ``start``."""
        return pd.Series(self._params, self.model.exog_names, copy=True)

    @property
    def start_params(self) -> pd.Series:
        """The starting values that were given, with NaN for the others."""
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
        return self.ssr / self.df_resid

    @property
    def rsquared(self) -> float:
        """One less the ratio of ``ssr`` to that of a constant mean. It can be negative."""
        endog = self.model.endog
        return explained_share(endog, endog - self._fitted, self.model.sample.weights)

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

    def _coordinates(self, slopes: FloatArray) -> FloatArray:
        """Return functions' gradients in the tangent plane, or NaN where the data leave them open.

        Working there keeps the digits that a near-singular covariance loses.
        """
        coordinates = slopes[:, self._free] @ self._tangent.inverse
        coordinates[~self._tangent.estimable(slopes[:, self._free])] = np.nan
        return coordinates

    def _contrast_covariance(self, matrix: FloatArray) -> FloatArray:
        coordinates = self._coordinates(matrix)
        coordinates[matrix.any(axis=1) & ~matrix[:, self._free].any(axis=1)] = np.nan  # all held
        return coordinates @ self._covariance.middle @ coordinates.T

    def _optimum(self) -> Point:
        """Return the problem at the estimates."""
        return Point(replace(self.model.problem(), **self._settings), self._params)

    def _evaluate(self, exog: Any) -> tuple[Any, Any, pd.Index]:
        """Return the mean and its Jacobian (or None) on new data, and its labels."""
        inputs, count = self.model.mean.read(exog)
        return *self.model.mean.bind(inputs, count), labels_of(exog, count)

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
                if present.any():
                    known = None if gradient is None else gradient(params)[present]
                    slopes[present] = finite_jacobian(lambda at: mean(at)[present], params, known)
        coordinates = self._coordinates(slopes)
        variance = np.einsum("ij,ij->i", coordinates @ self._covariance.middle, coordinates)
        noise = self.scale / np.asarray(1.0 if weights is None else weights, dtype=float)
        law = "t" if self.use_t else "norm"
        return PredictionResults(values, variance, noise, self.df_inference, law, labels)
