"""Stage 5: the sampling distribution of the estimate, and the allowance for unseen misfit."""

from dataclasses import replace
from math import log1p, sqrt

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.row_passes import for_rows, sum_rows
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.correlation import correlated
from statsmodels_zeta.inadequacy.estimators.distribution import SamplingDistribution
from statsmodels_zeta.inadequacy.estimators.leave_out import Split
from statsmodels_zeta.inadequacy.estimators.resolution import Search
from statsmodels_zeta.inadequacy.sample import Sample


def as_given(split: Split, searched: FloatArray, sample: Sample, dependence: Dependence) -> Split:
    """Turn the split of the ``searched`` residuals into that of the sample's own.

    They differ where a regressor has found some misfit, or where an estimator other than least
    squares has left some within the model's own span. The noise is the same in both.
    """
    if sample.fit.sensitivity is None and searched is sample.scaled_resid:
        return split
    given, total, variance = sample.scaled(sample.resid), float(searched @ searched), 0.0
    noise = (1 - split.index) * total
    total = float(given @ given)
    if sample.fit.sensitivity is not None:
        # Noise alone puts a little into that span, through the error of the parameters.
        errors = split.errors
        if sample.region is not None:
            errors = np.where(
                sample.region, errors / sample.region.clip(1e-300), sample.whole_resid
            )
        covariance = dependence.long_run((sample.span_loadings() * errors).T)
        total -= min(np.trace(covariance), total / 2)
        variance = 2 * np.sum(covariance**2) / (noise**2 + 1e-300)
    return replace(
        split,
        index=1 - noise / total,
        misfit=split.misfit + (given - searched),
        left_out=split.left_out + (given - searched),
        variance=split.variance + float(variance),
    )


def sampling_distribution(
    split: Split, search: Search, sample: Sample, dependence: Dependence
) -> tuple[SamplingDistribution, FloatArray]:
    """Return the distribution of the estimate, and each row's influence value ξ̂."""
    count, index = sample.count, max(split.index, 0)
    size, spread = (sqrt(x @ x / count) or 1.0 for x in (split.misfit, split.errors))
    reach = sqrt(split.left_out @ split.left_out / count) or 1.0

    def store(
        out: FloatArray, misfit: FloatArray, left_out: FloatArray, errors: FloatArray
    ) -> None:
        v = errors * (1 / spread)
        np.multiply(v, v, out=out[2])
        np.subtract((misfit * (1 / size)) ** 2, out[2], out=out[0])
        # Beside its own error, a row's fitted misfit would count that error twice.
        np.multiply(left_out * (1 / reach), v, out=out[1])

    scores = np.empty((3, sample.fit.nobs))
    for_rows(store, scores, split.misfit, split.left_out, split.errors)
    scores[2] -= 1 if sample.region is None else sample.used[0]
    if sample.fit.sensitivity is not None or split.correlation is not None:
        d, v = split.misfit / size, split.errors / spread
    if sample.fit.sensitivity is not None:
        effect = sample.parameter_effect(sample.unscaled(d))
        # Rows outside the region move the parameters too.
        noise = (
            v if sample.region is None else np.where(sample.region, v, sample.whole_resid / spread)
        )
        scores[0] -= 2 * effect * d
        scores[1] -= effect * noise
        d = d - effect
    covariance = _long_run(scores, dependence) / count**2
    squares, cross = covariance[0, 0], covariance[1, 1]
    correlation = covariance[0, 1] / (sqrt(squares * cross) or 1)
    if split.correlation is not None:
        # The errors lack the very noise that lay along the misfit, so their sandwich runs low.
        cross = max(cross, (d * v * v) @ correlated(split.correlation, d[None])[0] / count**2)
    distribution = SamplingDistribution(
        index=split.index,
        allowance=_allowance(split, search, sample),
        found=(squares, cross),
        even=(covariance[2, 2] + 2 / count, cross * count / (scores[1] @ scores[1] or 1)),
        correlation=float(correlation),
        variance=split.variance,
        freedom=split.freedom,
        dof=split.dof,
    )
    weights = (
        np.array([index, 2 * sqrt(index * (1 - index))]) * (1 - index) * sample.fit.nobs / count
    )
    return distribution, weights @ scores[:2]


def _long_run(scores: FloatArray, dependence: Dependence) -> FloatArray:
    """Return the covariance of the scores' sums. In a panel it is at least that between units."""
    covariance, units = dependence.long_run(scores.T), dependence.partitions[0].codes
    if units is None or dependence.ways:
        return covariance
    # A few lags miss what persists within a unit, as misfit does.
    by_unit = Clustered(codes=units).long_run(scores.T)
    return max(covariance, by_unit, key=lambda each: each[0, 0] + each[1, 1])


def unresolved_misfit(index: float, split: Split, search: Search) -> float:
    """Return the misfit that may be finer than the sieve, as a share of the noise."""
    finer = max(search.frontier, 0) / (1 - min(max(search.split.index, 0), 1 - 1e-15))
    return min(finer + sqrt(split.variance), tuning.UNRESOLVED_SHARE * index / (1 - index + 1e-300))


def _allowance(split: Split, search: Search, sample: Sample) -> float:
    """Return what upper limits add to −log(1 − ζ̂²). Each part is a share of the noise."""
    centre = min(split.index, 1 - 1e-15)
    # What was put down to noise at rows that pull the model's fit may as well be misfit.
    generous = centre + max(split.spilled, 0) * (1 - centre)
    index = max(generous, 0)
    unresolved = unresolved_misfit(index, split, search)
    misfit = sample.inside(split.misfit)
    far = np.zeros(len(misfit))
    for rows, leverage in sample.tails.values():
        far[rows] = np.maximum(far[rows], leverage)
    in_tails = sum_rows(lambda far, misfit: far * misfit @ misfit, far, misfit)
    tail = index * min(tuning.TAIL_WEIGHT * in_tails / (misfit @ misfit or 1), 1)
    unseen = log1p(unresolved + tail) - log1p(-min(search.screening.overlooked, 0.99))
    return unseen + log1p(-centre) - log1p(-generous)
