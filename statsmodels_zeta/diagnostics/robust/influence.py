"""How each row moves the coefficients of a fit: what all model-robust tools start from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, as_floats, as_ints
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.projection import ColumnSpace, orthonormal_basis
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.core.ties import is_nested
from statsmodels_zeta.dependence.base import Dependence, Whitened

_COLLINEAR = 1e-11
_CURVATURE_STEP = 0.05  # in standard errors


@dataclass(frozen=True, eq=False)
class Influence:
    """The linear effect of the response on the coefficients.

    Attributes
    ----------
    fit : MeanFit
        Its Jacobian is net of any absorbed effects.
    weights : ndarray
        Prior weights times frequencies.
    basis, to_params : ndarray
        ``basis = jacobian @ to_params`` is orthonormal under ``weights``, so that solving for it
        loses no digits to the covariates' units.
    sensitivity : ndarray
        The n × p matrix C for which the coefficients' error is about ``C.T @ resid``.
    within : Within or None
        The transformation that removes absorbed effects.
    """

    fit: MeanFit
    weights: FloatArray
    basis: FloatArray
    to_params: FloatArray
    sensitivity: FloatArray
    within: Within | None = None

    @property
    def names(self) -> pd.Index:
        """The coefficients' names."""
        return pd.Index(self.fit.param_names)

    @property
    def least_squares(self) -> bool:
        """Whether the fit minimised a weighted sum of squares."""
        return self.fit.sensitivity is None

    @property
    def observations(self) -> float:
        """The number of rows, each counted by its frequency."""
        return self.fit.nobs if self.fit.frequencies is None else self.fit.frequencies.sum()

    def parameter_count(self, dependence: Dependence | None = None) -> int:
        """Count coefficients and effects but, as fixest does, no effects nested in clusters."""
        if self.within is None:
            return len(self.names)
        nested = sum(factor.level_count - 1 for factor in self._nested(dependence))
        return len(self.names) + max(self.within.absorption.rank - nested, 1)

    def _nested(self, dependence: Dependence | None) -> list[Covariate]:
        """Return the absorbed factors each of whose levels lies in one cluster."""
        ways = [] if dependence is None else dependence.ways
        return [f for f in self.fit.absorbed if any(is_nested(as_ints(f.values), w) for w in ways)]

    def leverage(
        self,
        dependence: Dependence,
        sensitivity: FloatArray | None = None,
        within: Within | None = None,
    ) -> FloatArray:
        """Return each observation's leverage in the fit, or in a refit with these two parts."""
        sensitivity = self.sensitivity if sensitivity is None else sensitivity
        jacobian = self.fit.jacobian if within is None else within(self.fit.jacobian)
        leverage = np.einsum("ij,ij->i", sensitivity, jacobian)
        # Effects nested in clusters take nothing from a cluster's sum of scores.
        if (within := within or self.within) and not self._nested(dependence):
            effects = within.absorption.leverage
            # An approximate leverage must not take the sum up to 1.
            exact = within.absorption.has_exact_leverage
            leverage = effects + leverage * (1 if exact else 1 - effects)
        return leverage if self.fit.frequencies is None else leverage / self.fit.frequencies

    @cached_property
    def scores_basis(self) -> FloatArray:
        """The sensitivity of the coefficients of ``basis``."""
        if self.least_squares:
            return self.weights[:, None] * self.basis
        return as_floats(np.linalg.solve(self.to_params, self.sensitivity.T).T)

    @cached_property
    def fixed_slope(self) -> FloatArray:
        """The part of the estimating equations' slope that is no row's: a penalty or constraint."""
        return np.eye(len(self.names)) - self.scores_basis.T @ self.basis

    def noise_scale(self, dependence: Dependence) -> FloatArray | float:
        """What shrinks a row that stands for several independent observations to their sum's sd."""
        if self.fit.frequencies is None or not dependence.is_independent:
            return 1.0
        return self.fit.frequencies**-0.5

    def variances(
        self, dependence: Dependence, resid: FloatArray, sensitivity: FloatArray | None = None
    ) -> FloatArray:
        """Return the sandwich variance of each coefficient that ``resid`` would cause."""
        sensitivity = self.sensitivity if sensitivity is None else sensitivity
        scores = sensitivity * (resid * self.noise_scale(dependence))[:, None]
        return np.maximum(np.diag(dependence.long_run(scores)), 0)

    def whitened(self, dependence: Dependence) -> Whitened:
        """Return the residuals, with any first-order autocorrelation taken out."""
        if self.fit.influence is not None:  # its scores are no filter of the residuals
            return Whitened(self.fit.resid, dependence)
        return dependence.whitened(self.fit.resid, self.basis * np.sqrt(self.weights)[:, None])

    def classical_errors(self) -> FloatArray:
        """Return least-squares standard errors for a right model with constant variance."""
        scale = self.weights @ self.fit.resid**2 / (self.observations - self.parameter_count())
        return np.sqrt(scale) * np.linalg.norm(self.to_params, axis=1)

    def with_curvature(self) -> FloatArray:
        """Return the sensitivity of a nonlinear least-squares fit that may be wrong (White 1981).

        The Hessian of the sum of squares then holds the residuals times the mean's second
        derivatives. Refits to slightly moved responses measure its inverse.
        """
        fit = self.fit
        if fit.linear or fit.refit is None or not self.least_squares:
            return self.sensitivity
        step = _CURVATURE_STEP * np.sqrt(self.weights @ fit.resid**2 / self.observations)
        moves = [
            fit.refit(fit.response + shift, None).params
            - fit.refit(fit.response - shift, None).params
            for shift in step * self.basis.T
        ]
        return (self.weights[:, None] * self.basis) @ np.array(moves) / (2 * step)


def _as_regression(fit: MeanFit, influence: FloatArray) -> MeanFit:
    """Restate a likelihood as the regression on its scores, with rows scaled by the residuals.

    The outer product of the scores then serves as each row's part in the Hessian.
    """
    resid = np.where(fit.resid == 0, np.finfo(float).eps, fit.resid)[:, None]
    basis, to_params = orthonormal_basis(influence)
    jacobian = resid * (basis @ to_params.T)
    return replace(fit, jacobian=jacobian, sensitivity=(influence / resid).copy)


def measure_influence(fit: MeanFit) -> Influence:
    """Return the influence of each row, or say why the coefficients have no sampling error."""
    if fit.scale_name == "exceedance":
        raise UnsupportedFitError(
            "the coefficients of a quantile fit are not smooth in the response, which these tools "
            "need; use the fit's own errors, and ZetaTest, hardle_mammen or zheng for its form"
        )
    if fit.influence is not None:
        fit = _as_regression(fit, fit.influence)
    if (within := Within.of(fit)) is not None:
        fit = replace(fit, jacobian=within(fit.jacobian))
    weights = np.ones(fit.nobs) if fit.weights is None else fit.weights
    if fit.frequencies is not None:
        weights = weights * fit.frequencies
    count = len(fit.params)
    if not 0 < count < fit.nobs:
        raise ValueError(
            f"robust inference needs more rows than coefficients, and at least one of those; the "
            f"fit has {fit.nobs} and {count}"
        )
    basis, to_params = orthonormal_basis(fit.jacobian, weights, _COLLINEAR)
    if basis.shape[1] < count:
        kept = ColumnSpace(fit.jacobian, _COLLINEAR, weights).independent()
        names = listed(np.array(fit.param_names)[~kept].tolist())
        raise ValueError(
            f"the coefficients are not identified, because {names} can be written in terms of the "
            "others; drop the redundant terms and fit again"
        )
    if fit.sensitivity is None:
        sensitivity = (weights[:, None] * basis) @ to_params.T
    else:
        sensitivity = fit.sensitivity()
    return Influence(fit, weights, basis, to_params, sensitivity, within)
