"""How each row moves the coefficients of a fit: what all model-robust tools start from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.fits.estimators import orthonormal_basis, product
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence, Independent
from statsmodels_zeta.dependence.whitening import Whitened, whiten
from statsmodels_zeta.display.summary import Summary

_COLLINEAR = 1e-11
_CURVATURE_STEP = 0.05  # in standard errors


@dataclass(frozen=True, eq=False)
class Influence:
    """The linear effect of the response on the coefficients.

    Attributes
    ----------
    fit : MeanFit
    weights : ndarray
        Prior weights times frequencies.
    basis, to_params : ndarray
        ``basis = jacobian @ to_params`` is orthonormal under ``weights``, so that solving for it
        loses no digits to the covariates' units.
    sensitivity : ndarray
        The n × p matrix C for which the coefficients' error is about ``C.T @ resid``.
    """

    fit: MeanFit
    weights: FloatArray
    basis: FloatArray
    to_params: FloatArray
    sensitivity: FloatArray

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

    @cached_property
    def shrinkage(self) -> FloatArray:
        """One minus the leverage: the share of an error's variance that its residual keeps."""
        return self.shrinkage_under(self.sensitivity)

    def shrinkage_under(self, sensitivity: FloatArray) -> FloatArray:
        """Return the shrinkage of a refit that has this ``sensitivity``."""
        leverage = np.einsum("ij,ij->i", sensitivity, self.fit.jacobian)
        if self.fit.frequencies is not None:
            leverage /= self.fit.frequencies
        return np.clip(1 - leverage, 1e-8, 1)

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
        repeated = self.fit.frequencies is not None and isinstance(dependence, Independent)
        return self.fit.frequencies**-0.5 if repeated else 1.0  # type: ignore[operator]

    def restored_resid(self, dependence: Dependence) -> FloatArray:
        """Return the residuals at the size of the errors that they estimate."""
        return self.fit.resid * self.noise_scale(dependence) / np.sqrt(self.shrinkage)

    def variances(
        self, dependence: Dependence, resid: FloatArray, sensitivity: FloatArray | None = None
    ) -> FloatArray:
        """Return the sandwich variance of each coefficient that ``resid`` would cause."""
        sensitivity = self.sensitivity if sensitivity is None else sensitivity
        scores = sensitivity * (resid * self.noise_scale(dependence))[:, None]
        return np.maximum(np.diag(dependence.long_run(scores)), 0)

    def whitened(self, dependence: Dependence) -> Whitened:
        """Return the residuals, with any first-order autocorrelation taken out."""
        return whiten(dependence, self.fit.resid, self.basis * np.sqrt(self.weights)[:, None])

    def classical_errors(self) -> FloatArray:
        """Return least-squares standard errors for a right model with constant variance."""
        scale = self.weights @ self.fit.resid**2 / (self.observations - len(self.names))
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


def read_coefficients(fit: Any, data: Any) -> MeanFit:
    """Read a fit for a tool that needs its covariates only to judge how rows are related."""
    try:
        record = read_fit(fit, data)
    except ValueError:
        # Any fault other than in the covariates is raised again.
        return read_fit(fit, data, need_covariates=False)
    if not record.notes:
        return record
    # A note that a covariate was left out would seem to speak of a coefficient.
    return replace(record, notes=read_fit(fit, data, need_covariates=False).notes)


def check_estimates(fit: MeanFit) -> None:
    """Refuse a fit whose coefficients are not known, for a tool that reports how they move."""
    if np.isnan(fit.params).any():
        raise ValueError("the fit has no coefficients' values; give from_predictions params=")


def measure_influence(fit: MeanFit) -> Influence:
    """Return the influence of each row, or say why the coefficients have no sampling error."""
    weights = product(fit.weights, fit.frequencies)
    weights = np.ones(fit.nobs) if weights is None else weights
    count = len(fit.params)
    if not 0 < count < fit.nobs:
        raise ValueError(
            f"robust inference needs more rows than coefficients, and at least one of those; the "
            f"fit has {fit.nobs} and {count}"
        )
    basis, to_params = orthonormal_basis(fit.jacobian, weights, _COLLINEAR)
    if lost := count - basis.shape[1]:
        triangle = np.linalg.qr(np.sqrt(weights)[:, None] * fit.jacobian, mode="r")
        novelty = np.abs(np.diag(triangle)) / np.maximum(np.linalg.norm(triangle, axis=0), 1e-300)
        names = listed(fit.param_names[k] for k in np.sort(np.argsort(novelty)[:lost]))
        raise ValueError(
            f"the coefficients are not identified, because {names} can be written in terms of the "
            "others; drop the redundant terms and fit again"
        )
    if fit.sensitivity is not None:
        return Influence(fit, weights, basis, to_params, fit.sensitivity())
    return Influence(fit, weights, basis, to_params, (weights[:, None] * basis) @ to_params.T)


class Heading(NamedTuple):
    """What the summary of each tool says about the fit."""

    facts: list[tuple[str, object]]
    notes: tuple[str, ...]

    def summary(
        self,
        title: str,
        facts: Sequence[tuple[str, object]],
        frames: Sequence[pd.DataFrame],
        notes: Sequence[str],
    ) -> Summary:
        """Return a summary that opens with the fit's facts, and ends with the last of ``notes``."""
        return Summary(title, [*self.facts, *facts], frames, [*notes[:-1], *self.notes, notes[-1]])


def heading(fit: MeanFit, dependence: Dependence, *more: tuple[str, object]) -> Heading:
    """Return the fit's facts, then ``more``, and its notes."""
    facts = [
        ("Dep. Variable", fit.response_name),
        ("Model", fit.model_name),
        ("No. Observations", fit.nobs),
        ("Rows dropped", fit.rows.supplied - fit.nobs),
        ("Dependence", dependence.description),
    ]
    return Heading([*facts, *more], fit.notes)
