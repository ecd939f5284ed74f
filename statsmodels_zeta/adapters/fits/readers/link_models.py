"""Readers of statsmodels' models whose mean is a known function of a linear predictor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from statsmodels_zeta.adapters.fits.criteria import binomial_criteria, gaussian_criteria
from statsmodels_zeta.adapters.fits.design import ModelDesign
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.equations import (
    NegativeBinomialLikelihood,
    QuasiLikelihood,
    draw_binomial,
    draw_negative_binomial,
    draw_poisson,
    mean_and_slope,
)
from statsmodels_zeta.adapters.fits.estimators import IndexEstimator, LeastSquares, product
from statsmodels_zeta.adapters.fits.readers.likelihoods import likelihood_influence
from statsmodels_zeta.adapters.fits.readers.linear_models import is_least_squares
from statsmodels_zeta.adapters.fits.settings import (
    convergence_notes,
    free_directions,
    inherited_dependence,
    own_criteria,
)
from statsmodels_zeta.adapters.fits.solutions import solution_fields
from statsmodels_zeta.adapters.fits.weighting import is_whole
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.errors import UnsupportedFitError

# Their variance grows with the mean, so that the largest means would rule the index.
_COUNTS_AND_COSTS = (
    families.Poisson,
    families.NegativeBinomial,
    families.Gamma,
    families.InverseGaussian,
    families.Tweedie,
)


class _LinkFit:
    """The mean of a fit at its linear predictor."""

    def __init__(self, results: Any, design: ModelDesign, link: Any) -> None:
        self.results, self.design, self.link = results, design, link
        self.params = np.array(results.params, dtype=float)[: design.exog.shape[1]]
        offset, self.extra = design.offsets()
        with np.errstate(all="ignore"):
            self.index = design.exog @ self.params + offset
            self.mean, self.slope = mean_and_slope(link, self.index)
            self.jacobian = design.exog * self.slope[:, None]

    def estimator(self, equation: Any, **options: Any) -> IndexEstimator:
        return IndexEstimator(
            exog=self.design.exog,
            params=self.params,
            index=self.index,
            response=self.design.response,
            equation=equation,
            free=free_directions(self.results, len(self.params)),
            **options,
        )

    def draft(
        self,
        estimator: LeastSquares,
        family: Any,
        criteria: Callable[[], dict[str, Any]] = dict,
        solved: bool | None = None,
        **fields: Any,
    ) -> Draft:
        notes = convergence_notes(self.results)
        common = {
            "fitted": self.mean,
            "jacobian": self.jacobian,
            "link_slope": self.slope,
            "params": self.params,
            "linear": isinstance(self.link, links.Identity),
            "extra": self.extra,
            **solution_fields(estimator, self.design.response, criteria, notes, solved),
            **inherited_dependence(self.results, self.design.take),
        }
        return replace(
            self.design.draft(**common | fields),
            variance=partial(family.variance, self.mean),
            prefers_pearson=isinstance(family, _COUNTS_AND_COSTS),
        )

    def own_criteria(self, count: float | None = None, extra: int = 0) -> dict[str, Any]:
        """Return the criteria of the results' likelihood, with ``extra`` shape parameters."""
        return own_criteria(self.results, self.rank + extra, count or len(self.mean))

    @property
    def rank(self) -> float:
        """The number of free parameters of the mean; for a GAM, the effective number."""
        return self.results.df_model + 1


def _simulator(family: Any, fit: _LinkFit, weights: FloatArray | None) -> Any:
    """Return a function that draws responses, if those observed could have come from the family."""
    response = fit.design.response
    counted = np.ndim(fit.design.model.data.endog) == 2  # successes and failures
    # Weights are trials or exposures only where the response is a share or a rate.
    size = 1.0 if weights is None or (is_whole(response) and not counted) else weights
    if is_whole(response * size):
        if isinstance(family, families.Poisson):
            return partial(draw_poisson, fit.mean, size)
        if isinstance(family, families.Binomial) and is_whole(size):
            return partial(draw_binomial, fit.mean, np.rint(size).astype(np.int64))
    if isinstance(family, families.NegativeBinomial) and is_whole(response):
        return partial(draw_negative_binomial, fit.mean, 1 / family.alpha)
    return None


def _prior_weights(model: Any) -> tuple[FloatArray, FloatArray, bool]:
    """Return a GLM's precisions, its frequencies, and whether the first are binomial trials."""
    precisions, frequencies = model.var_weights * model.n_trials, model.freq_weights
    if not isinstance(model.family, families.Binomial):
        return precisions, frequencies, False
    if is_whole(model.endog):
        return precisions, frequencies, np.ndim(model.data.endog) == 2
    if np.all(precisions == 1):  # a share is one draw of its trials, not copies of a row
        return frequencies, precisions, True
    return precisions, frequencies, True


def _glm(
    results: Any,
    data: Any,
    spec: Any = None,
    penalty: FloatArray | None = None,
    used: Any = None,
    smoothed: Any = (),
    width: int | None = None,
) -> Draft:
    """Read a GLM. The other arguments are a GAM's, which weighted its rows by ``used``."""
    model, family = results.model, results.model.family
    precisions, repeats, has_trials = _prior_weights(model)
    if used is not None and np.any(used != 1):
        precisions, repeats, has_trials = used, np.ones(len(used)), False
    design = ModelDesign(model, data, precisions * repeats > 0, spec=spec)
    weights, frequencies = design.weights(precisions), design.weights(repeats)
    fit = _LinkFit(results, design, family.link)
    fit.extra = {name: design.take(values).ravel() for name, values in smoothed} | fit.extra
    weighting = product(weights, frequencies) if used is None else design.weights(used)
    equation, solved = QuasiLikelihood(family.link, family.variance), None
    estimator: LeastSquares = fit.estimator(equation, weights=weighting, penalty=penalty)
    is_normal = isinstance(family, families.Gaussian)
    if is_normal and isinstance(fit.link, links.Identity) and estimator.free is penalty is None:
        estimator = LeastSquares(
            exog=design.exog, params=fit.params, index=fit.index, weights=weighting
        )
        solved = is_least_squares(results, estimator, design.response)

    def criteria() -> dict[str, Any]:
        if not hasattr(results, "df_model"):
            return {}
        if is_normal:
            return gaussian_criteria(design.response - fit.mean, weights, fit.rank, frequencies)
        if has_trials and weights is not None and frequencies is None:
            return binomial_criteria(design.response, fit.mean, weights, fit.rank)
        return fit.own_criteria(None if frequencies is None else frequencies.sum())

    fields = {"weights": weights, "frequencies": frequencies, "width": width}
    if getattr(results, "scale", 1) == 1:  # an estimated scale disowns the family
        fields["simulate"] = _simulator(family, fit, weights)
    return replace(fit.draft(estimator, family, criteria, solved, **fields), has_trials=has_trials)


@reads("GLM")
def _generalised_linear(results: Any, data: Any) -> Draft:
    return _glm(results, data)


@reads("GLMGam")
def _additive(results: Any, data: Any) -> Draft:
    model = results.model
    spec = getattr(model, "model_spec_linear", None) or getattr(model, "design_info_linear", None)
    penalty = 2 * model.penal.penalty_matrix(alpha=model.alpha)
    # The default fit ignores the model's weights and trials, and takes weights of its own.
    used = np.asarray(model.data_weights) if getattr(results, "method", "") == "PIRLS" else None
    smoothers = getattr(model.smoother, "smoothers", [model.smoother])
    smoothed = [(str(part.variable_name), part.x) for part in smoothers]
    return _glm(results, data, spec, penalty, used, smoothed, model.k_exog_linear)


@reads("GEE")
def _estimating_equations(results: Any, data: Any) -> Draft:
    model = results.model
    if model.constraint is not None:
        raise UnsupportedFitError(
            "a GEE with constraints cannot be read; pass its fitted values to from_predictions"
        )
    weights = getattr(model, "weights_li", None)
    priors: Any = np.ones(len(model.endog))
    for rows, values in zip(model.group_indices.values(), weights or (), strict=False):
        priors[rows] = values
    whole = _LinkFit(results, ModelDesign(model, data), model.family.link)
    instruments, spread = np.empty(whole.jacobian.shape), np.sqrt(model.family.variance(whole.mean))
    for number, rows in enumerate(model.group_indices.values()):
        instruments[rows] = model.cov_struct.covariance_matrix_solve(
            whole.mean[rows], number, spread[rows], (whole.jacobian[rows],)
        )[0]
    fit = (
        whole
        if priors.all()
        else _LinkFit(results, ModelDesign(model, data, priors > 0), whole.link)
    )
    take, priors = fit.design.take, fit.design.weights(priors)
    equation = QuasiLikelihood(fit.link, None)
    estimator = fit.estimator(equation, weights=priors, instruments=take(instruments))
    groups = {"groups": take(model.groups)}
    return fit.draft(estimator, model.family, weights=priors, cov_type="cluster", cov_kwds=groups)


def _discrete(results: Any, data: Any, link: Any, family: Any) -> Draft:
    fit = _LinkFit(results, ModelDesign(results.model, data), link)
    estimator = fit.estimator(QuasiLikelihood(link, family.variance))
    return fit.draft(estimator, family, fit.own_criteria, simulate=_simulator(family, fit, None))


@reads("Logit", "Probit")
def _binary(results: Any, data: Any) -> Draft:
    return _discrete(results, data, results.model.link, families.Binomial())


@reads("Poisson")
def _poisson(results: Any, data: Any) -> Draft:
    return _discrete(results, data, links.Log(), families.Poisson())


@reads("NegativeBinomial", "NegativeBinomialP")
def _negative_binomial(results: Any, data: Any) -> Draft:
    model = results.model
    method = getattr(model, "loglike_method", None)
    power = getattr(model, "parameterization", 1 if method == "nb1" else 2)
    alpha = 1.0 if method == "geometric" else max(float(results.params[-1]), 1e-8)
    fit = _LinkFit(results, ModelDesign(model, data), links.Log())
    equation = NegativeBinomialLikelihood(alpha, power)
    draw = partial(draw_negative_binomial, fit.mean, equation.size(fit.mean))
    fields: dict[str, Any] = {"simulate": draw if is_whole(fit.design.response) else None}
    if power != 2 and (influence := likelihood_influence(results)) is not None:
        fields["influence"] = influence[:, : len(fit.params)]
    criteria = partial(fit.own_criteria, extra=len(results.params) - len(fit.params))
    draft = fit.draft(fit.estimator(equation), families.Poisson(), criteria, **fields)
    return replace(draft, variance=lambda: fit.mean + alpha * fit.mean**power)
