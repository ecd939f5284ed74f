"""The law of the default estimate, from what its search found."""

from dataclasses import replace
from math import exp, expm1, inf, log, log1p, sqrt

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.compute import compiled
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.correlation import correlated
from statsmodels_zeta.inadequacy.estimators.inference import InvertedLaw
from statsmodels_zeta.inadequacy.estimators.noise import Noise, restored_sum
from statsmodels_zeta.inadequacy.estimators.search import Search
from statsmodels_zeta.inadequacy.sample import Sample

# Dependence and unequal variances add noise. An estimate within that noise of zero is pulled
# towards zero, by half where the added error is this large. The limits do not move.
_LARGE_ERROR = 0.05
_FEWEST_DOF = 4.0
# Rows are far beyond this many standard deviations. The weight is set by simulation.
_FAR_DEVIATIONS, _TAIL_WEIGHT, _MOST_TAIL = 2.5, 8.0, 1.0
# The misfit's shape is trusted up to this multiple of its fitted size. Beyond, it is taken to be no
# more peaked than this kurtosis.
_STRETCH, _ORDINARY_KURTOSIS = 3.0, 5.0
_CERTAIN_ZERO = InvertedLaw(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0)


def misfit_of(search: Search, sample: Sample) -> FloatArray:
    """Return Δ̂ in the response's units, for the searched model or another of the same rows."""
    split = search.split
    if sample.resid is split.sample.least_squares_resid:
        return split.smooth
    return split.smooth + (sample.resid - split.sample.least_squares_resid)


def debiased_law(search: Search, dependence: Dependence) -> tuple[InvertedLaw, FloatArray]:
    """Return the law of the estimate, and each row's two scores: d² − v² and d·v."""
    noise, sample, searched = search.noise, search.split.sample, search.split.searched
    if searched == 0 and np.sum(sample.scaled(misfit_of(search, sample)) ** 2) < 1e-9 * noise.total:
        return _CERTAIN_ZERO, np.zeros((sample.fit.nobs, 2))
    # The working correlation is itself estimated, from the clusters that the search left.
    absorbed = 0.0 if noise.correlation is None else noise.levels.sum() / noise.total
    left = 1 - min(max(search.tied_share, absorbed), 0.9)
    spare = sample.count - len(search.split.projection.terms)
    gain, variance = _gain_from_least_squares(sample, noise)
    shift = log(max(1 + gain * noise.share / noise.total, 0.5))
    guarded, plain = (shift - log(max(s, 1e-300)) for s in (noise.guarded_share, noise.share))
    law = replace(
        _CERTAIN_ZERO,
        centre=guarded,
        upper_centre=guarded,
        scatter=float(noise.scatter / left + variance / noise.total**2),
        freedom=noise.freedom,
        dof=float(max(2.0, min(dependence.dof, spare) * left)),
    )
    law, scores = _with_first_order(law, search, sample, dependence)

    evidence = law.score(0.0)
    # Once misfit is certain, that at isolated rows is believed too, unless they are noisy ones.
    centre = guarded + _ramp(evidence, 2, 3) * (plain - guarded) / max(noise.unevenness, 1) ** 2
    unresolved = min(_ramp(evidence, 1, 3) * search.unresolved, 0.5)
    allowance = -log1p(-max(unresolved, min(search.overlooked, 0.99)))
    allowance += log1p(max(-expm1(-plain), 0) * _tail_misfit(search))
    # Under dependence, an estimate below zero more likely means that the noise was overstated.
    deleted = shift - log(max(noise.deleted_share, 1e-300))
    highest = max(guarded, plain, deleted, -inf if noise.correlation is None else 0.0)
    law = replace(law, centre=float(centre), upper_centre=float(highest + allowance))
    added = max(law.scatter - 2 * searched / (spare * (spare + searched)), 0)
    pull = (1 - _ramp(evidence, 1, 3)) * min(added / (added + _LARGE_ERROR**2), 0.9)
    return replace(
        law, estimate=max(-expm1(-min(centre, plain) * (1 - pull)), law.limit(1.2))
    ), scores


def rival_law(
    law: InvertedLaw, search: Search, rival: Sample, dependence: Dependence
) -> tuple[InvertedLaw, FloatArray]:
    """Return the law for another model of the same rows.

    The noise is the same under every model, so only the residual variation differs.
    """
    noise = search.noise
    own = noise.total / noise.share + _gain_from_least_squares(search.split.sample, noise)[0]
    resid, spent = rival.scaled(rival.least_squares_resid), float(len(rival.basis))
    if noise.correlation is not None:
        model = rival.scaled(rival.basis)
        spent = float(np.vdot(model, correlated(noise.correlation, model)))
    other = restored_sum(float(resid @ resid), len(resid) - spent, rival)
    shift = log(max((other + _gain_from_least_squares(rival, noise)[0]) / own, 1e-3))
    moved = replace(
        law,
        estimate=max(0.0, 1 - (1 - law.estimate) * exp(-shift)),
        centre=law.centre + shift,
        upper_centre=max(law.upper_centre, -sqrt(law.scatter)) + shift,
        dof=dependence.dof if law is _CERTAIN_ZERO else law.dof,
    )
    return _with_first_order(moved, search, rival, dependence)


def _tail_misfit(search: Search) -> float:
    """Return an allowance for misfit beyond the furthest rows, as a multiple of that found.

    If misfit grows along a heavy tail, most samples miss the rare rows that hold much of it. The
    allowance rises with the misfit at far rows, and with their share of a covariate's variance.
    """
    sample = search.split.sample
    misfit = sample.inside(sample.scaled(misfit_of(search, sample)))
    columns = (sample.inside(c.values) for c in sample.fit.covariates if c.levels is None)
    far = max((_far_misfit(as_floats(x), as_floats(misfit)) for x in columns), default=0.0)
    return min(_TAIL_WEIGHT * far * sample.count / max(float(misfit @ misfit), 1e-300), _MOST_TAIL)


@compiled
def _far_misfit(values: FloatArray, misfit: FloatArray) -> float:
    centre, total = values.mean(), 0.0
    variation = values.var() * len(values)
    for i in range(len(values)):
        excess = (values[i] - centre) ** 2 / variation - _FAR_DEVIATIONS**2 / len(values)
        total += (max(excess, 0.0) * misfit[i]) ** 2
    return total


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


def _with_first_order(
    law: InvertedLaw, search: Search, sample: Sample, dependence: Dependence
) -> tuple[InvertedLaw, FloatArray]:
    """Add the long-run covariance of the scores' means to ``law``, and return the scores too."""
    noise, count, rest = search.noise, sample.count, search.split.rest
    unscaled = misfit_of(search, sample)
    misfit = sample.scaled(unscaled)
    size, spread = (sqrt(x @ x / count) or 1.0 for x in (misfit, rest))
    scores = np.empty((len(rest), 2))
    squares_dof, spiky = _scores(misfit, rest, size, spread, scores)
    if sample.fit.sensitivity is not None:
        effect = sample.parameter_effect(unscaled)
        # Rows outside the region move the parameters too.
        noisy = rest if sample.region is None else np.where(sample.region, rest, sample.whole_resid)
        scores[:, 0] -= effect * misfit * (2 / size**2)
        scores[:, 1] -= effect * noisy / (size * spread)
        misfit = misfit - effect
    covariance = dependence.long_run(scores) / count**2
    cross = covariance[1, 1]
    if noise.correlation is not None:
        # The rest lacks the very noise that lay along the misfit, so its sandwich runs low.
        along = correlated(noise.correlation, misfit[None])[0]
        cross = max(cross, (misfit * rest**2) @ along / (count * size * spread) ** 2)
    return replace(
        law,
        squares=float(covariance[0, 0]),
        mixed=float(covariance[0, 1]),
        cross=float(cross),
        spiky=float(covariance[0, 0] * spiky),
        seen=_STRETCH * size**2 / (size**2 + spread**2),
        squares_dof=max(_FEWEST_DOF, squares_dof),
    ), scores


@compiled
def _scores(
    misfit: FloatArray, rest: FloatArray, size: float, spread: float, scores: FloatArray
) -> tuple[float, float]:
    """Write d² − v² and d·v. Return the rows that carry the first's variance, and peaks' share."""
    second = fourth = peaks = 0.0
    per_size, per_spread = 1 / size, 1 / spread
    for i in range(len(rest)):
        d, v = misfit[i] * per_size, rest[i] * per_spread
        difference = d * d - v * v
        scores[i, 0], scores[i, 1] = difference, d * v
        second += difference**2
        fourth += difference**4
        peaks += d**4 - _ORDINARY_KURTOSIS * d * d
    return second**2 / max(fourth, 1e-300), min(max(peaks, 0) / max(second, 1e-300), 1)


def _gain_from_least_squares(sample: Sample, noise: Noise) -> tuple[float, float]:
    """Return the misfit within the model's own span, net of noise, and the noise's variance.

    An estimator other than least squares leaves some there, and is measured with it.
    """
    fit = sample.fit
    if fit.sensitivity is None:
        return 0.0, 0.0
    weighted = sample.scaled(sample.scaled(sample.basis))
    loadings = weighted - (weighted @ fit.jacobian) @ fit.sensitivity().T
    if fit.weights is not None:
        loadings /= np.sqrt(fit.weights)
    images = correlated(noise.correlation, loadings)
    noise_share = min(noise.total / np.sum(sample.scaled(fit.resid) ** 2), 1)
    covariance = (loadings * (sample.whole_resid**2 * noise_share)) @ images.T
    effects = weighted @ fit.resid
    return float(effects @ effects - np.trace(covariance)), float(2 * np.sum(covariance**2))
