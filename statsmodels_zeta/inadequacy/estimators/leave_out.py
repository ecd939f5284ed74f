"""Stage 3: split the residuals into misfit and noise, without multiplying dependent residuals.

The estimator is that of Kline, Saggio and Sølvsten (2020), for the quadratic form A = RR′ of a
ridge fit. Vectors are scaled by the square root of the weights.
"""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.row_passes import map_rows, paired, self_products, sum_rows
from statsmodels_zeta.dependence.base import Dependence, Partition
from statsmodels_zeta.dependence.correlation import (
    Operator,
    correlated,
    fit_correlation,
)
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.model_span import ModelSpan
from statsmodels_zeta.smoothing.sieve.ridge import RidgeFit

LEAST_SHARE = 0.05  # guards divisions by a share that is left, where a fit has used nearly all
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Split:
    """The residuals as misfit and noise.

    Attributes
    ----------
    index : float
        The estimate of ζ², which may be negative.
    misfit, left_out : ndarray
        Δ̂; and the same, with each row predicted from those that are independent of it.
    errors : ndarray
        Stand-ins for ε, whose squares add up to the noise.
    absorbed : float
        The share of the noise that the sieve took up.
    variance : float
        The second-order variance that this adds to −log(1 − ζ̂²).
    freedom, dof : float
        The degrees of freedom of its χ² law, and those of the estimated variances.
    design_effect : float
        The rows for each independent one, given the dependence and the weights.
    spilled : float
        The part of the index that was put down to noise at rows which pull the model's fit.
    correlation : callable or None
        The working correlation.
    """

    index: float
    misfit: FloatArray
    left_out: FloatArray
    errors: FloatArray
    absorbed: float
    variance: float
    freedom: float
    dof: float
    design_effect: float
    spilled: float
    correlation: Operator | None


def leave_out(
    fit: RidgeFit, sample: Sample, dependence: Dependence, correlation: Operator | None = None
) -> Split:
    """Estimate the index from one ridge fit. A working ``correlation`` is fitted unless given."""
    if dependence.partitions[0].codes is not None:
        # Probes mix up a group's sums more than a row's squares.
        fit = replace(fit, more_probes=8)
    e, model, count = fit.sieve.resid, fit.sieve.model, sample.count
    values = fit.functions(np.vstack([fit.twiced, fit.probes]))
    smooth, probes, rest, total = values[0], values[1:], fit.rest, float(e @ e)
    first, *others = dependence.partitions
    own, leverage = _own_part(first, probes, smooth, e, model)
    for partition in others:
        part, share = _own_part(partition, probes, smooth, e, model)
        own += partition.sign * part
        leverage += partition.sign * share
    is_by_row = first.codes is None
    spill = _spill(model, leverage, e) if is_by_row else 0.0
    sums = sum_rows(_leave_rows_out, own, leverage, smooth, e, rest)
    left_out, gain = own, leverage
    product, predicted, unconfirmed, unconfirmed_rows, corrected, gains = sums.tolist()
    # Rows that the others cannot predict are taken to hold the same share of misfit as those do.
    confirmed = max(1 - unconfirmed / total, LEAST_SHARE)
    spilled = min(spill / (confirmed * total), tuning.MOST_LEVERAGE)
    index = (product / (confirmed * total) - spilled) / (1 - spilled)

    slope = min(max(product / (predicted + _TINY), 0), 1)
    errors = map_rows(lambda e, left_out: e - slope * left_out, e, left_out)
    images, shared = None, 0.0
    if dependence.needs_correlation:
        correlation, images, shared = _correlated_share(
            fit, probes, gain, sample, dependence, correlation
        )
        shared = min(shared / confirmed, 1 - 4 * LEAST_SHARE)
        index = (index - shared) / (1 - shared)
        if is_by_row:  # the other rows share a row's noise, so nothing was really left out
            left_out, errors = fit.fitted, rest.copy()
    index = min(index, 1 - float(rest @ rest) / total)
    if images is None and is_by_row:
        # Beside strong misfit, leaving out adds more error than unequal variances leave in HC2.
        plug_in = 1 - corrected / (total * (1 - unconfirmed_rows / count))
        index += max(index, 0) ** 2 * (plug_in - index)
    noise = total * (1 - max(index, 0)) + _TINY
    scale = sqrt(noise / (errors @ errors + _TINY))

    def weigh(errors: FloatArray, gain: FloatArray, probes: FloatArray, out: FloatArray) -> float:
        errors *= scale
        deviations = np.sqrt(gain / confirmed) * errors
        np.multiply(probes, deviations, out=out)
        np.square(deviations, out=gain)
        return float(np.einsum("bi,bi->", out, out))

    # Fresh memory costs more than the products, so what is no longer needed is overwritten.
    scores, variances = probes if images is None else np.empty_like(probes), gain
    independent = sum_rows(weigh, errors, gain, probes, scores)
    trace, norm, variance = _second_order(fit, scores, dependence)
    dof = dependence.dof
    if images is not None:
        trace, norm, modelled = _modelled(fit, probes, images, variances, trace, norm)
        variance = max(variance, modelled) / (1 - shared) ** 2
    design_effect = max(trace / (independent + _TINY) * _kish(sample, errors), 1.0)
    variance, freedom = max(variance, 1e-12 * norm) / noise**2, max(trace**2 / (norm + _TINY), 1.0)
    if images is not None:
        # The correlation is itself estimated, about as well as from half of the rows that are
        # independent in its noisiest directions.
        dof = min(dof, count / (design_effect * max(fit.leverages.sum() / freedom, 1)) / 2)
        variance += 2 * (shared / (1 - shared)) ** 2 / dof
    return Split(
        index=float(index),
        misfit=fit.fitted,
        left_out=left_out,
        errors=errors,
        absorbed=trace / noise * confirmed * len(e) / gains,
        variance=float(variance),
        freedom=freedom,
        dof=max(dof, 2.0),
        design_effect=design_effect,
        spilled=spilled,
        correlation=correlation,
    )


def _gain(leverage: FloatArray) -> FloatArray:
    """Return 1/(1 − leverage), as far as a leverage can be corrected for."""
    return 1 / (1 - leverage.clip(0, tuning.MOST_LEVERAGE))


def _leave_rows_out(
    own: FloatArray, leverage: FloatArray, smooth: FloatArray, e: FloatArray, rest: FloatArray
) -> FloatArray:
    """Overwrite ``own`` with the others' prediction and ``leverage`` with its gain; return sums."""
    gain, rows = _gain(leverage), np.flatnonzero(leverage > tuning.MOST_LEVERAGE)
    unconfirmed = 1 - (1 - leverage[rows].clip(max=1)) * gain[rows]
    np.multiply(smooth - own, gain, out=own)
    leverage[:] = gain
    lost = unconfirmed @ e[rows] ** 2, unconfirmed.sum()
    return np.array([e @ own, own @ own, *lost, gain * rest @ rest, gain.sum()])


def _spill(model: ModelSpan, leverage: FloatArray, e: FloatArray) -> float:
    """Return the Jacobi step for the errors that the model's fit spreads over the other rows.

    It is −Σ Hᵢⱼ²·aᵢ·bⱼ over i ≠ j, for restored squared errors a and the sieve's leverages b.
    """

    def sums(
        basis: FloatArray, own: FloatArray, whole: FloatArray, leverage: FloatArray, e: FloatArray
    ) -> FloatArray:
        leverage, restored = leverage.clip(0, 1), _gain(leverage) * (_gain(whole) * e) ** 2
        moments = [(basis * weights) @ basis.T for weights in (restored, leverage)]
        return np.append(moments, own * leverage @ restored)

    found = sum_rows(sums, model.basis, model.basis_leverage, model.leverage, leverage, e)
    return float(found[-1] - np.vdot(*found[:-1].reshape(2, len(model.basis) ** 2)))


def rough_split(fit: RidgeFit, sample: Sample) -> Split:
    """Return the split for independent errors of equal variance, which is enough to steer by."""
    e, size, spare = fit.sieve.resid, float(fit.leverages.sum()), sample.spare
    rest = fit.rest
    index = 1 - float(rest @ rest / (e @ e)) * spare / (spare - size)
    effect, variance = max(_kish(sample, rest), 1.0), 2 * size / spare**2
    return Split(
        index, fit.fitted, fit.fitted, rest, size / spare, variance, size, spare, effect, 0.0, None
    )


def _own_part(
    partition: Partition,
    probes: FloatArray,
    smooth: FloatArray,
    e: FloatArray,
    model: ModelSpan,
) -> tuple[FloatArray, FloatArray]:
    """Return what each row's own group contributes to Ae, and the group's leverage."""
    if partition.codes is None:
        leverage = map_rows(
            lambda a, h: paired(a, a) / np.maximum(1 - h, LEAST_SHARE), probes, model.leverage
        )
        return map_rows(np.multiply, leverage, e), leverage
    # A group's leverages are matrices. Their values along the smooth stand in for them.
    size = partition.totals(smooth[None], smooth)[0] + _TINY
    free = np.maximum(1 - model.explained(smooth, partition.codes) / size, LEAST_SHARE)
    along = partition.totals(probes, smooth)
    shared = partition.totals(probes, e) / free
    own = map_rows(lambda a, codes: paired(a, shared.take(codes, axis=1)), probes, partition.codes)
    return own, partition.by_row(paired(along, along) / (size * free))


def _second_order(
    fit: RidgeFit, scores: FloatArray, dependence: Dependence
) -> tuple[float, float, float]:
    """Return tr Ω and tr Ω² for Ω = Var(R′ε), and the variance of the products between groups."""
    mixed = (1 - fit.unmixed).round(12)
    sums = np.zeros(3)

    def own_squares(totals: FloatArray) -> Any:
        sizes = paired(totals, totals)
        if not mixed.any():
            return sizes @ sizes
        squares = totals * totals
        return sizes @ sizes - mixed @ np.einsum("bi,bi->b", squares, squares)

    for partition in dependence.partitions:
        totals = partition.totals(scores)
        moments, within = self_products(totals), sum_rows(own_squares, totals)
        norm = np.vdot(moments, moments) - mixed @ np.diag(moments) ** 2
        sums += partition.sign * np.array([np.trace(moments), norm, 2 * (norm - within)])
    return float(sums[0]), float(abs(sums[1])), float(sums[2])


def _correlated_share(
    fit: RidgeFit,
    probes: FloatArray,
    gain: FloatArray,
    sample: Sample,
    dependence: Dependence,
    correlation: Operator | None,
) -> tuple[Operator | None, FloatArray, float]:
    """Return a working correlation Γ, ΓR, and the noise that other rows put into the estimate."""
    basis, count = sample.span.basis, sample.count
    rest, images = fit.rest, None
    if correlation is None and (pattern := dependence.pattern(sample.used, basis)) is not None:
        is_exact = len(probes) == len(fit.terms)
        directions = np.vstack([basis, fit.functions(fit.smoother_root) if is_exact else probes])
        correlation, images = fit_correlation(pattern, rest, directions, is_exact, count)
        images = None if is_exact else images
    if images is None:
        images = correlated(correlation, np.vstack([basis, probes]))
    in_model = min(np.vdot(basis, images[: len(basis)]) / count, 1 - LEAST_SHARE)
    images, total = images[len(basis) :], float(rest @ rest)
    if dependence.partitions[0].codes is None and len(probes):
        # A sandwich is blind to what the sieve absorbed, so it may only raise the model's figure.
        sandwich = np.trace(dependence.long_run(map_rows(np.multiply, probes, rest).T))
        modelled = sum_rows(lambda a, b, rest: paired(a, b) @ rest**2, probes, images, rest)
        if sandwich > modelled + _TINY:
            images *= sandwich / (modelled + _TINY)

    def sums(probes: FloatArray, images: FloatArray, gain: FloatArray, rest: FloatArray) -> Any:
        others = paired(probes, images - probes)
        # Where the sieve has taken the noise, the rest says little of its variance.
        squares = rest**2 + others.clip(0, 1) * (total / count / (1 - in_model))
        return np.array([others * gain @ squares, squares.sum()])

    shared, noise = sum_rows(sums, probes, images, gain, rest)
    return correlation, images, float(shared / (noise + _TINY) / (1 - in_model))


def _modelled(
    fit: RidgeFit,
    probes: FloatArray,
    images: FloatArray,
    variances: FloatArray,
    trace: float,
    norm: float,
) -> tuple[float, float, float]:
    """Return the figures of :func:`_second_order` under a working correlation, if it adds noise."""
    moments = sum_rows(lambda a, b, v: (a * v) @ b.T, probes, images, variances)
    squares = float(np.sum(moments * moments.T) - (1 - fit.unmixed) @ np.diag(moments) ** 2)
    own = sum_rows(lambda a, b, v: np.sum((paired(a, b) * v) ** 2), probes, images, variances)
    return max(trace, np.trace(moments)), max(norm, squares), 2 * (squares - own)


def _kish(sample: Sample, errors: FloatArray) -> float:
    """Return Kish's design effect of the weights, which is 1 if they are true precisions."""
    if sample.weights is None:
        return 1.0
    mean = sample.weights.sum() / sample.count
    return float(sample.weights @ errors**2 / (errors @ errors + _TINY) / mean)
