"""Readers of statsmodels' models whose mean is a known function of a linear predictor."""

from functools import partial
from typing import Any

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.families import links, varfuncs

from statsmodels_zeta.adapters.fits.design import Design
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
from statsmodels_zeta.adapters.fits.settings import (
    convergence_notes,
    criteria,
    free_directions,
    inherited_dependence,
    is_regularized,
)
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.derivatives import differentiate
from statsmodels_zeta.core.errors import UnsupportedFitError


def _offsets(design: Design) -> tuple[Any, dict[str, FloatArray]]:
    """Return the sum of the offset and the log exposure, and each as a covariate if it varies."""
    total: Any = 0.0
    variables = {}
    for name, restore in (("offset", np.asarray), ("exposure", np.exp)):
        if (values := getattr(design.model, name, None)) is not None:
            values = as_floats(design.take(values) if np.ndim(values) else values)
            total = total + values
            if np.ptp(values) > 0:
                variables[name] = restore(values)
    return total, variables


class _LinkFit:
    """The mean of a fit at its linear predictor."""

    def __init__(self, results: Any, design: Design, link: Any) -> None:
        self.results, self.design, self.link = results, design, link
        self.params = np.array(results.params, dtype=float)[: design.exog.shape[1]]
        offset, self.extra = _offsets(design)
        with np.errstate(all="ignore"):
            self.index = design.exog @ self.params + offset
            self.mean, slope = mean_and_slope(link, self.index)
            self.jacobian = design.exog * slope[:, None]

    def estimator(self, equation: Any, **options: Any) -> IndexEstimator:
        return IndexEstimator(
            exog=self.design.exog,
            params=self.params,
            index=self.index,
            response=self.design.response,
            equation=equation,
            free=free_directions(self.results, self.params),
            **options,
        )

    def draft(self, estimator: LeastSquares, **fields: Any) -> Draft:
        # The penalty of these fits is not recorded, so they cannot be repeated.
        penalised = is_regularized(self.results) or (
            hasattr(self.design.model, "penal") and getattr(estimator, "penalty", None) is None
        )
        common = {
            "fitted": self.mean,
            "jacobian": self.jacobian,
            "params": self.params,
            "linear": isinstance(self.link, links.Identity),
            "sensitivity": estimator.sensitivity,
            "refit": None if penalised else estimator.refit,
            "notes": convergence_notes(self.results),
            "extra": self.extra,
            **inherited_dependence(self.results, self.design.take),
        }
        return self.design.draft(**common | fields)


def _whole(values: Any) -> bool:
    return bool(np.abs(values - np.rint(values)).max() < 1e-6)


def _simulator(family: Any, fit: _LinkFit, weights: FloatArray | None) -> Any:
    """Return a function that draws responses, if those observed could have come from the family."""
    response = fit.design.response
    counted = np.ndim(fit.design.model.data.endog) == 2  # successes and failures
    # Weights are trials or exposures only where the response is a share or a rate.
    size = 1.0 if weights is None or (_whole(response) and not counted) else weights
    if _whole(response * size):
        if isinstance(family, families.Poisson):
            return partial(draw_poisson, fit.mean, size)
        if isinstance(family, families.Binomial) and _whole(size):
            return partial(draw_binomial, fit.mean, np.rint(size).astype(np.int64))
    if isinstance(family, families.NegativeBinomial) and _whole(response):
        return partial(draw_negative_binomial, fit.mean, 1 / family.alpha)
    return None


def _glm(
    results: Any, data: Any, spec: Any = None, penalty: FloatArray | None = None
) -> tuple[_LinkFit, IndexEstimator, dict[str, Any]]:
    model, family = results.model, results.model.family
    precisions = model.var_weights * model.n_trials
    design = Design(model, data, precisions * model.freq_weights > 0, spec=spec)
    weights, frequencies = design.weights(precisions), design.weights(model.freq_weights)
    fit = _LinkFit(results, design, family.link)
    equation = QuasiLikelihood(family.link, family.variance)
    estimator = fit.estimator(equation, weights=product(weights, frequencies), penalty=penalty)
    fields = {"weights": weights, "frequencies": frequencies, **criteria(results, "bic_llf")}
    if getattr(results, "scale", 1) == 1:  # an estimated scale disowns the family
        fields["simulate"] = _simulator(family, fit, weights)
    return fit, estimator, fields


@reads("GLM")
def _generalised_linear(results: Any, data: Any) -> Draft:
    fit, estimator, fields = _glm(results, data)
    if (
        isinstance(results.model.family, families.Gaussian)
        and isinstance(fit.link, links.Identity)
        and estimator.free is None
        and not hasattr(results.model, "penal")
    ):
        arrays = {name: getattr(estimator, name) for name in ("exog", "params", "index", "weights")}
        return fit.draft(LeastSquares(**arrays), sensitivity=None, **fields)
    return fit.draft(estimator, **fields)


@reads("GLMGam")
def _additive(results: Any, data: Any) -> Draft:
    model = results.model
    spec = getattr(model, "model_spec_linear", None) or getattr(model, "design_info_linear", None)
    penalty = 2 * model.penal.penalty_matrix(alpha=model.alpha)
    fit, estimator, fields = _glm(results, data, spec, penalty)
    smoothers = getattr(model.smoother, "smoothers", [model.smoother])
    smoothed = {str(part.variable_name): fit.design.take(part.x).ravel() for part in smoothers}
    return fit.draft(estimator, extra=smoothed | fit.extra, width=model.k_exog_linear, **fields)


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
    whole = _LinkFit(results, Design(model, data), model.family.link)
    instruments, spread = np.empty(whole.jacobian.shape), np.sqrt(model.family.variance(whole.mean))
    for number, rows in enumerate(model.group_indices.values()):
        instruments[rows] = model.cov_struct.covariance_matrix_solve(
            whole.mean[rows], number, spread[rows], (whole.jacobian[rows],)
        )[0]
    fit = whole if priors.all() else _LinkFit(results, Design(model, data, priors > 0), whole.link)
    take, priors = fit.design.take, fit.design.weights(priors)
    equation = QuasiLikelihood(fit.link, None)
    estimator = fit.estimator(equation, weights=priors, instruments=take(instruments))
    groups = {"groups": take(model.groups)}
    return fit.draft(estimator, weights=priors, cov_type="cluster", cov_kwds=groups)


def _discrete(results: Any, data: Any, link: Any, variance: Any, family: Any) -> Draft:
    fit = _LinkFit(results, Design(results.model, data), link)
    estimator = fit.estimator(QuasiLikelihood(link, variance))
    return fit.draft(estimator, simulate=_simulator(family, fit, None), **criteria(results))


@reads("Logit", "Probit")
def _binary(results: Any, data: Any) -> Draft:
    return _discrete(results, data, results.model.link, varfuncs.binary, families.Binomial())


@reads("Poisson")
def _poisson(results: Any, data: Any) -> Draft:
    return _discrete(results, data, links.Log(), varfuncs.mu, families.Poisson())


@reads("NegativeBinomial", "NegativeBinomialP")
def _negative_binomial(results: Any, data: Any) -> Draft:
    model = results.model
    method = getattr(model, "loglike_method", None)
    power = getattr(model, "parameterization", 1 if method == "nb1" else 2)
    alpha = 1.0 if method == "geometric" else max(float(results.params[-1]), 1e-8)
    fit = _LinkFit(results, Design(model, data), links.Log())
    equation = NegativeBinomialLikelihood(alpha, power)
    draw = partial(draw_negative_binomial, fit.mean, equation.size(fit.mean))
    simulate = draw if _whole(fit.design.response) else None
    return fit.draft(fit.estimator(equation), simulate=simulate, **criteria(results))


@reads("CountModel", "BetaModel")
def _other_likelihood(results: Any, data: Any) -> Draft:
    """Read zero-inflated, hurdle, truncated and beta models through their own ``predict``."""
    model = results.model
    numbered = [f"x{number}" for number in range(model.exog.shape[1])]
    design = Design(model, data, names=list(getattr(model.data.orig_exog, "columns", numbered)))
    params = np.array(results.params, dtype=float)
    fitted = as_floats(model.predict(params))
    jacobian = differentiate(model.predict, params, try_complex=False).matrix
    # A dispersion does not move the mean, and a constant inflation only repeats the intercept.
    own_part = np.abs(np.diag(np.linalg.qr(jacobian[:, ::-1], mode="r")))[::-1]
    used = own_part > 1e-7 * np.linalg.norm(jacobian, axis=0)
    jacobian, params = jacobian[:, used], params[used]
    # Their scores are not linear in the residuals, so weighted least squares stands in.
    estimator = LeastSquares(exog=jacobian, params=params, index=fitted, weights=1 / fitted)
    extra = _offsets(design)[1]
    inflation = np.asarray(getattr(model, "exog_infl", np.empty((len(fitted), 0))), dtype=float)
    for name, column in zip(model.exog_names, inflation.reshape(len(fitted), -1).T, strict=False):
        if np.ptp(column) > 0 and not (design.exog == column[:, None]).all(axis=0).any():
            extra[name.removeprefix("inflate_")] = column
    names = [*model.exog_names, *(f"b{index}" for index in range(len(model.exog_names), len(used)))]
    return design.draft(
        extra,
        fitted=fitted,
        jacobian=jacobian,
        params=params,
        param_names=tuple(str(name) for name, kept in zip(names, used, strict=False) if kept),
        linear=False,
        sensitivity=estimator.sensitivity,
        notes=convergence_notes(results),
        **criteria(results),
        **inherited_dependence(results, design.take),
    )
