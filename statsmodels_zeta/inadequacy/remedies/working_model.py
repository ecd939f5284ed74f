"""A fit as weighted least squares on the scale of its linear predictor, where terms are added."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.genmod.families import links

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.inadequacy.sample import Sample

INTERCEPTS = ("Intercept", "const")
MOST_STEPS = 25
_BINARY_LINKS = (links.Logit, links.Probit, links.CLogLog, links.LogLog, links.Cauchy)
_OTHER_LINKS = (links.Log, links.InversePower, links.InverseSquared, links.Sqrt)
_LEAST_PROBABILITY = 1e-6
_LONGEST_STEP = 4.0  # in the linear predictor of a logit or a logarithm


def index_slope(fit: MeanFit) -> FloatArray:
    """Return the derivative of the mean in a term that is added to the model."""
    if fit.link_slope is not None:
        return fit.link_slope
    places = [k for k, name in enumerate(fit.param_names) if name in INTERCEPTS]
    if places and not fit.linear and fit.jacobian[:, places[0]].all():
        return fit.jacobian[:, places[0]]
    return np.ones(fit.nobs)


def is_fitted(term: FloatArray, sample: Sample) -> bool:
    """Whether the model holds a term already."""
    direction = sample.scaled(index_slope(sample.fit) * term)
    left = sample.span.residualise(direction)
    return bool(left @ left <= 1e-12 * (direction @ direction))


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """The iteratively reweighted least squares of a sample's model.

    A model whose link is not known, such as a nonlinear or a quantile fit, stays linearised at its
    estimate.
    """

    sample: Sample

    @cached_property
    def slope(self) -> FloatArray:
        """The derivative of the fitted mean in the linear predictor."""
        return index_slope(self.sample.fit)

    @cached_property
    def link(self) -> Any:
        """The link whose derivative the fit has, or None for the identity and for others."""
        fit = self.sample.fit
        if fit.linear or fit.link_slope is None or fit.scale_name == "exceedance":
            return None
        rows = np.argsort(np.abs(self.slope))[-fit.nobs // 2 :]  # links clip their far tails
        with np.errstate(all="ignore"):
            for link in (kind() for kind in (*_BINARY_LINKS, *_OTHER_LINKS)):
                if np.allclose(link.deriv(fit.fitted[rows]) * self.slope[rows], 1):
                    return link
        return None

    @property
    def is_binary(self) -> bool:
        """Whether the mean is a probability."""
        return isinstance(self.link, _BINARY_LINKS)

    @cached_property
    def design(self) -> FloatArray:
        """The regressors."""
        jacobian = self.sample.fit.jacobian
        return jacobian if self.sample.fit.linear else jacobian / self.slope[:, None]

    @cached_property
    def predictor(self) -> FloatArray:
        """The model's linear predictor, with any offset and effects."""
        fitted = self.sample.fit.fitted
        return fitted / self.slope if self.link is None else self.link(fitted)

    def mean(self, predictor: FloatArray) -> FloatArray:
        """Return the mean at a linear predictor."""
        if self.link is None:
            return predictor * self.slope
        with np.errstate(all="ignore"):
            return self.link.inverse(predictor)

    def moved(self, predictor: FloatArray, step: FloatArray) -> FloatArray:
        """Return the predictor after a step, cut short where it would leave the link's range."""
        if isinstance(self.link, links.Power):
            return predictor + np.maximum(step, -predictor / 2)
        return predictor + (step if self.link is None else step.clip(-_LONGEST_STEP, _LONGEST_STEP))

    def _precisions(self, mean: FloatArray) -> Any:
        """Return the prior weights over the variance function at ``mean``."""
        fit = self.sample.fit
        if self.is_binary:
            prior = fit.prior_weights
            return (1 if prior is None else prior) / (mean * (1 - mean))
        if fit.weights is None or fit.unit_variance is None or self.link is None:
            return 1 if fit.weights is None else fit.weights
        # A power of the mean: exactly so in all the usual families but the negative binomial.
        logs = np.log(fit.fitted) - np.log(fit.fitted).mean()
        power = logs @ np.log(fit.unit_variance) / (logs @ logs or 1)
        return fit.weights * (fit.fitted / mean) ** power

    def linearised(self, predictor: FloatArray | None = None) -> Sample:
        """Return the regression of the working response at ``predictor``, by default the model's.

        Its residuals are from the model's own predictor, so that they hold all of the misfit.
        """
        fit = self.sample.fit
        if fit.linear and fit.sensitivity is None:
            return self.sample
        predictor = self.predictor if predictor is None else predictor
        mean, slope = self.mean(predictor), self.slope
        if self.is_binary:
            mean = mean.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        if self.link is not None:
            slope = 1 / self.link.deriv(mean)
        working = replace(
            fit,
            response=predictor + (fit.response - mean) / slope,
            fitted=self.predictor,
            jacobian=self.design,
            weights=self._precisions(mean) * slope**2,
            sensitivity=None,
            linear=True,
            link_slope=None,
            unit_variance=None,
        )
        return replace(self.sample, fit=working)

    def stepped(self, working: Sample, predictor: FloatArray, left: FloatArray) -> FloatArray:
        """Return the predictor after a regression of ``working`` that has ``left`` residuals."""
        step = working.fit.response - predictor - working.unscaled(left)
        return self.moved(predictor, step if working.region is None else step * working.used[0])


def has_settled(working: Sample, before: FloatArray, after: FloatArray) -> bool:
    """Whether a step of the predictor was small beside one row's noise."""
    step, resid = working.scaled(after - before), working.scaled_resid
    return bool(step @ step <= 0.01 * (resid @ resid) / working.count)
