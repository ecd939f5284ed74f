"""Ties that rounding explains, and those that it does not: copied rows and continuous values."""

from collections.abc import Iterable, Sequence
from math import sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtri

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints


def label_rows(columns: Iterable[np.ndarray]) -> IntArray:
    """Number the distinct rows in order of appearance, which needs no sorting."""
    first, *others = (pd.factorize(column)[0] for column in columns)
    for codes in others:
        first = pd.factorize(first * (codes.max() + 1) + codes)[0]
    return as_ints(first)


def is_nested(levels: IntArray, groups: IntArray) -> bool:
    """Whether all the rows of each level lie in one group."""
    home = np.empty(levels.max() + 1, groups.dtype)
    home[levels] = groups
    return np.array_equal(home[levels], groups)


def distinct_values(values: FloatArray) -> FloatArray:
    """Return the values that occur, in order."""
    return without_repeats(np.sort(values))


def without_repeats(ordered: FloatArray) -> FloatArray:
    """Return sorted values once each: the array itself, if none repeats."""
    is_new = ordered[1:] != ordered[:-1]
    return ordered if is_new.all() else ordered[np.append(True, is_new)]


def is_continuous(distinct: FloatArray) -> bool:
    """Whether sorted values fall as random draws do, and not on a lattice or a smooth image of one.

    Examples
    --------
    >>> is_continuous(np.log(np.arange(18.0, 66)))
    False
    >>> is_continuous(np.sort(np.random.default_rng(0).normal(size=48)))
    True
    """
    if len(distinct) < tuning.MANY_LEVELS:
        return False
    gaps = np.diff(distinct)
    ratios = np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1])
    return bool(np.median(ratios) < tuning.EVEN_GAPS)


def find_copies(
    columns: Sequence[FloatArray], response: FloatArray, resid: FloatArray | None = None
) -> IntArray | None:
    """Return a code that a row shares with its copies, or None if there are none.

    Equal rows are copies only if the response is continuous, so that they could not be equal by
    chance. If ``resid`` is given, copies must share it too: a model may use more than ``columns``.
    """
    count, distinct = len(response), distinct_values(response)
    if len(distinct) == count or not is_continuous(distinct):
        return None
    values = label_rows([response + 0.0])
    keys = [values, *(column + 0.0 for column in columns)]
    if resid is not None:
        keys.append(np.round(resid / np.abs(resid).max() * 1e6) + 0.0)
    rows = label_rows(keys)
    first = np.unique(rows, return_index=True)[1]
    # A value that also occurs at other covariates has ties anyway, as a zero or a list price has.
    is_common = (np.bincount(values[first]) > 1)[values]
    originals = np.count_nonzero(~is_common[first])
    copies = np.count_nonzero(~is_common) - originals
    if is_common.mean() > 0.5 or copies <= tuning.HARMLESS_COPIES * originals:
        return None
    if copies <= _chance_ties([column[first] for column in columns], response[first]):
        return None
    return label_rows([np.where(is_common, -1 - np.arange(count), rows)])


def _chance_ties(columns: Sequence[FloatArray], response: FloatArray) -> float:
    """Return how many further rows, at most, would equal one of these distinct rows by chance."""
    order = np.argsort(response, kind="stable")
    gaps = np.diff(response[order])
    is_step = gaps > 0
    is_replicate = is_step.copy()
    for column in columns:
        is_replicate &= np.diff(column[order]) == 0
    # Rounding ties neighbouring responses whether or not their rows are replicates, so the ties
    # between other rows tell how many to expect. So does the commonest gap: a last digit.
    odds = max(is_replicate.sum() / (is_step.sum() - is_replicate.sum() + 1), 1)
    repeats = np.unique(np.log(gaps[is_step]).round(6), return_counts=True)[1]
    expected = max(odds * np.sum(~is_step), repeats.max())
    return float(expected - ndtri(tuning.DEPENDENCE_LEVEL) * sqrt((1 + odds) * expected))
