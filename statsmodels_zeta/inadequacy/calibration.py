"""The law of the default estimate, from what its search found."""

from dataclasses import replace
from math import expm1, log, sqrt

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.inadequacy.inference import InvertedLaw
from statsmodels_zeta.inadequacy.search import Search
from statsmodels_zeta.variance.dependence import Dependence

# Dependence and unequal variances add noise. An estimate that is within that noise of zero is pulled
# towards zero, by half where the added error is this large. The limits do not move.
_LARGE_ERROR = 0.05


def misfit_of(search: Search) -> FloatArray:
    """Return Δ̂ on each row, in the response's units."""
    sample = search.split.sample
    return search.split.smooth + (sample.resid - sample.least_squares_resid)


def debiased_law(search: Search, dependence: Dependence) -> tuple[InvertedLaw, FloatArray]:
    """Return the law of the estimate, and each row's two scores: d² − v² and d·v."""
    noise, count = search.noise, search.split.sample.count
    misfit = search.split.sample.scaled(misfit_of(search))
    if search.split.searched == 0 and misfit @ misfit < 1e-9 * noise.total:
        return InvertedLaw(0, 0, 0, 0, 0, 0, 0, 1, 1, 1), np.zeros((len(misfit), 2))
    del misfit
    scores, covariance = _first_order(search, dependence)
    # The working correlation is itself estimated, from the clusters that the search left.
    absorbed = 0.0 if noise.correlation is None else noise.levels.sum() / noise.total
    used = min(max(search.tied_share, absorbed), 0.9)
    shares, scatter = np.array([noise.guarded_share, noise.share]), noise.scatter / (1 - used)
    if search.split.sample.fit.sensitivity is not None:
        gain, variance = _gain_from_least_squares(search)
        shares /= max(1 + gain * noise.share / noise.total, 0.5)
        scatter += variance / noise.total**2
    centre, plain = (-log(max(share, 1e-300)) for share in shares)
    squares = (scores[:, 0] - scores[:, 0].mean()) ** 2
    law = InvertedLaw(
        estimate=0.0,
        centre=centre,
        upper_centre=centre,
        squares=float(covariance[0, 0]),
        mixed=float(covariance[0, 1]),
        cross=float(covariance[1, 1]),
        scatter=float(scatter),
        freedom=noise.freedom,
        dof=max(2.0, min(dependence.dof, count - len(search.split.projection.terms)) * (1 - used)),
        squares_dof=float(max(4.0, squares.sum() ** 2 / max(squares @ squares, 1e-300))),
    )
    evidence = law.score(0.0)
    # Once misfit is certain, that at isolated rows is believed too, unless they are noisy ones.
    centre += _ramp(evidence, 2, 3) * (plain - centre) / max(noise.unevenness, 1) ** 2
    unresolved = max(
        min(_ramp(evidence, 1, 3) * search.unresolved, 0.5), min(search.overlooked, 0.99)
    )
    law = replace(law, centre=centre, upper_centre=max(centre, plain) - log(1 - unresolved))
    searched, spare = search.split.searched, count - len(search.split.projection.terms)
    excess = max(scatter - 2 * searched / (spare * (spare + searched)), 0)
    pull = (1 - _ramp(evidence, 1, 3)) * excess / (excess + _LARGE_ERROR**2)
    estimate = max(-expm1(-centre * (1 - pull)), law.limit(1.2))
    return replace(law, estimate=estimate), scores


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


def _first_order(search: Search, dependence: Dependence) -> tuple[FloatArray, FloatArray]:
    """Return the scores, and the covariance of their means."""
    split, noise, sample = search.split, search.noise, search.split.sample
    count, unscaled = sample.count, misfit_of(search)
    misfit = sample.scaled(unscaled)
    size = sqrt(misfit @ misfit / count) or 1.0
    misfit = misfit / size
    error = split.rest * (sqrt(count / (split.rest @ split.rest)) if split.rest.any() else 0.0)
    scores = np.empty((len(misfit), 2))
    scores[:, 0] = misfit**2 - error**2
    scores[:, 1] = misfit * error
    if sample.fit.sensitivity is not None:
        effect = sample.parameter_effect(unscaled) / size
        scores[:, 0] -= 2 * effect * misfit
        if sample.region is not None:
            # Rows outside the region move the parameters too.
            whole = sample.fit.resid * (
                1 if sample.fit.weights is None else np.sqrt(sample.fit.weights)
            )
            scores[:, 1] -= (sample.region == 0) * effect * whole / sqrt(noise.total / count)
        scores[:, 1] -= effect * error
        misfit = misfit - effect
    covariance = dependence.long_run(scores) / count**2
    if noise.correlation is not None:
        # The rest lacks the very noise that lay along the misfit, so its sandwich runs low.
        along = misfit + noise.correlation(misfit[None])[0]
        covariance[1, 1] = max(covariance[1, 1], (misfit * error**2) @ along / count**2)
    return scores, covariance


def _gain_from_least_squares(search: Search) -> tuple[float, float]:
    """Return the misfit within the model's own span, net of noise, and the noise's variance.

    An estimator other than least squares leaves some there, and is measured with it.
    """
    sample, noise = search.split.sample, search.noise
    fit = sample.fit
    assert fit.sensitivity is not None
    prior = np.ones(fit.nobs) if fit.weights is None else np.sqrt(fit.weights)
    weighted = sample.scaled(sample.scaled(sample.basis))
    loadings = (weighted - (weighted @ fit.jacobian) @ fit.sensitivity().T) / prior
    images = loadings if noise.correlation is None else loadings + noise.correlation(loadings)
    covariance = (loadings * ((prior * fit.resid) ** 2 * min(noise.share, 1))) @ images.T
    effects = weighted @ fit.resid
    return float(effects @ effects - np.trace(covariance)), float(2 * np.sum(covariance**2))
