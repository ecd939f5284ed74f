"""What the data say of a dependence that nobody declared. All such inference starts here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.core.ties import is_continuous, label_rows, without_repeats
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.autocorrelation import critical_score, is_timed
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.serial import Serial


def cautious_reading(fit: MeanFit, found: Dependence, noise: FloatArray) -> Dependence:
    """Return the dependence to assume for the index, where none was declared.

    ``found`` is what the test of serial dependence gave, and ``noise`` is as for that test.
    """
    if is_timed(fit):
        if not found.is_independent:
            return found
        # A short series seldom proves its autocorrelation, so it is estimated regardless.
        return Serial(times=labels.implied_periods(fit.rows), length=1, declared=False)
    # Effects of a factor with many levels, and errors that persist within them, make a panel.
    factors = [c for c in (*fit.absorbed, *fit.covariates) if c.level_count > tuning.MANY_LEVELS]
    scores = [(_persistence(fit.response, noise, as_ints(c.values)), c) for c in factors]
    if scores and (best := max(scores, key=lambda pair: pair[0]))[0] > critical_score(len(scores)):
        units = as_ints(best[1].values)
        # Where units take turns, as the hours of a day do, neighbouring rows may depend too.
        is_mixed = not found.is_independent and np.count_nonzero(np.diff(units)) > units.max()
        second = found.blocks() if is_mixed else None
        return Clustered(codes=units, second=second, evidence="panel", name=best[1].name)
    ties = [*_ties(fit.covariates, fit.resid)]
    if found.is_independent:
        ties += _runs(fit.covariates, noise)
    tied = max(ties, key=lambda tie: tie[0], default=None)
    if tied and tied[0] > critical_score():
        return Clustered(codes=tied[2], evidence="ties", name=tied[1])
    return by_order(fit, found)


def by_order(fit: MeanFit, found: Dependence) -> Dependence:
    """Mark serial dependence for which the order of the rows is the only evidence."""
    return found if found.is_independent or is_timed(fit) else replace(found, evidence="order")


def _ties(
    covariates: Sequence[Covariate], resid: FloatArray
) -> Iterator[tuple[float, str, IntArray]]:
    """Yield the ways in which rows fall into many tied groups that no rounding explains.

    Each comes with the normal score of the evidence that the groups have effects of their own.
    """
    counts = []
    for covariate in covariates:
        values = covariate.values
        distinct = without_repeats(covariate.ordered)
        counts.append(len(distinct))
        if covariate.levels is None and len(distinct) < len(values) and is_continuous(distinct):
            codes = as_ints(distinct.searchsorted(values))
            if np.median(np.bincount(codes)) > 1:
                yield _roughness(resid, codes), covariate.name, codes
    if len(covariates) > 1 and 2 * max(counts) <= len(values):
        codes = label_rows([covariate.values for covariate in covariates])
        sizes = np.bincount(codes)
        # Most combinations do not occur at all, and yet none occurs only once.
        if sizes.min() > 1 and tuning.MANY_LEVELS <= len(sizes) < prod(counts) / 2:
            yield _correlation(resid, codes), "all the covariates", codes


def _runs(
    covariates: Sequence[Covariate], noise: FloatArray
) -> Iterator[tuple[float, str, IntArray]]:
    """Yield the same for many runs of rows that share a number and are not sorted by it."""
    for covariate in covariates:
        before, after = covariate.values[:-1], covariate.values[1:]
        rises, falls = np.count_nonzero(after > before), np.count_nonzero(after < before)
        is_few = rises + falls < tuning.SORTED_SHARE * len(noise)
        if covariate.levels is None and is_few and min(rises, falls) >= tuning.MANY_LEVELS / 2:
            codes = as_ints(np.append(0, np.cumsum(after != before)))
            yield _correlation(noise, codes), covariate.name, codes


def _correlation(resid: FloatArray, codes: IntArray) -> float:
    """Return the normal score of the products of residuals that share a group."""
    sums, squares, fourths = (np.bincount(codes, x) for x in (resid, resid**2, np.square(resid**2)))
    return float(np.sum(sums**2 - squares) / np.sqrt(2 * np.sum(squares**2 - fourths) + 1e-300))


def _roughness(resid: FloatArray, codes: IntArray) -> float:
    """Return that score for the differences of adjacent groups, in which smooth misfit cancels."""
    sizes, scores = np.bincount(codes), []
    for shift in (0, 1):
        pairs = (np.arange(len(sizes)) + shift) // 2
        contrast = (
            (-1) ** np.arange(len(sizes)) / sizes / np.sqrt(np.bincount(pairs, 1 / sizes))[pairs]
        )
        contrast *= (np.bincount(pairs) == 2)[pairs]
        scores.append(_correlation(resid * contrast[codes], pairs[codes]))
    # Contrasts that share a group have a correlation of ½, which adds half to the variance.
    return sum(scores) / 3**0.5


def _persistence(response: FloatArray, resid: FloatArray, codes: IntArray) -> float:
    """Return the t statistic, over groups, for autocorrelation of residuals about their mean.

    Each product of neighbours is corrected for that mean, as in Born and Breitung (2016).
    """
    order = np.argsort(codes, kind="stable")
    codes, sizes = codes[order], np.bincount(codes)
    is_within = np.diff(codes) == 0
    for outcome in (response[order], 1.0 * (response[order] == response.min())):
        steps = np.diff(outcome)[is_within]
        if np.count_nonzero(steps) > 1 and (steps.min() >= 0 or steps.max() <= 0):
            return 0.0  # sorted by the response
    resid = resid[order] - (np.bincount(codes, resid[order]) / np.maximum(sizes, 1))[codes]
    products = np.bincount(codes[1:], resid[1:] * resid[:-1] * is_within, len(sizes))
    scores = (products + np.bincount(codes, resid**2) / np.maximum(sizes, 1))[sizes > 2]
    return float(scores.sum() / np.sqrt(scores @ scores + 1e-300))
