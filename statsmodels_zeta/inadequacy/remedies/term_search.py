"""From a sample to the terms that repair it, with their gains out of sample."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.remedies.candidates import (
    Candidate,
    Product,
    main_terms,
    pair_terms,
)
from statsmodels_zeta.inadequacy.remedies.components import Components
from statsmodels_zeta.inadequacy.remedies.forms import CONSTANT, Support
from statsmodels_zeta.inadequacy.remedies.holdout import folds_of, held_out_resid
from statsmodels_zeta.inadequacy.remedies.pool import Pool
from statsmodels_zeta.inadequacy.remedies.selection import Selection
from statsmodels_zeta.inadequacy.remedies.working_model import MOST_STEPS, WorkingModel, has_settled
from statsmodels_zeta.inadequacy.sample import Sample, take_rows

FOLDS = 10
_SEARCHED_ROWS = 12_000  # these show any term that is worth a thousandth of the residual variation
_CURVES_SHARE = 0.6  # of the prior weight; pairs have the rest
_FEWEST_PAIRS = 4


class ChosenTerm(NamedTuple):
    """A term, the parts of it that are new, their number of columns, and its gain."""

    candidate: Candidate
    parts: list[Product]
    size: int
    gain: float


class Allowed(NamedTuple):
    """The covariates that a formula can turn into a spline, and into a factor."""

    splines: Collection[int]
    factors: Collection[int]


def _candidates(
    supports: Sequence[Support], components: Components, allowed: Allowed, most: int
) -> Iterator[Candidate]:
    """Yield the terms in the leading curves and pairs, weighted as if all had been listed."""
    count = len(supports)
    share = (_CURVES_SHARE if count > 1 else 1) / count
    yield Candidate("line", (), ((CONSTANT,),), share / 10)
    curves = [c.covariates[0] for c in components.ranked if len(c.covariates) == 1]
    for j in curves[: most + _FEWEST_PAIRS]:
        yield from main_terms(supports[j], share, j in allowed.splines, j in allowed.factors)
    listed = len(components.ranked) - count
    for pair in components.promising[: max(min(listed + 1, most), _FEWEST_PAIRS)]:
        share, splines = (1 - _CURVES_SHARE) / comb(count, 2), [j in allowed.splines for j in pair]
        yield from pair_terms(supports[pair[0]], supports[pair[1]], share, splines)


def _searched_rows(sample: Sample) -> IntArray | None:
    """Return some of a large sample's rows. Those that share an effect stay together."""
    if sample.count <= _SEARCHED_ROWS:
        return None
    share, units = _SEARCHED_ROWS / sample.count, np.arange(sample.fit.nobs)
    if sample.effects:
        codes = as_ints(max(sample.effects, key=lambda c: c.level_count).values)
        units = codes if share * codes.max() >= 10 * FOLDS else units
    is_drawn = np.random.default_rng(0).random(units.max() + 1) < share
    return np.flatnonzero(is_drawn[units] & (sample.used[0] > 0))


class _Search:
    """The selection on some rows of a sample, at successive linearisations of its model."""

    def __init__(
        self,
        sample: Sample,
        supports: Sequence[Support],
        dependence: Dependence,
        folds: IntArray | None,
        rows: IntArray | None,
    ) -> None:
        self.nobs, self.rows = sample.fit.nobs, rows
        if rows is not None:
            region = None if sample.region is None else sample.region[rows]
            sample = replace(sample, fit=take_rows(sample.fit, rows), region=region)
            folds = None if folds is None else folds[rows]
        self.model, self.supports = WorkingModel(sample), supports
        self.dependence, self.folds = dependence, folds

    def _long_run(self, scores: FloatArray) -> FloatArray:
        if self.rows is None or self.folds is None:
            return self.dependence.long_run(scores)
        whole = np.zeros((self.nobs, scores.shape[1]))
        whole[self.rows] = scores
        return self.dependence.long_run(whole)

    def beside(self, terms: list[Candidate]) -> Selection:
        """Return the selection for the model linearised at its fit with ``terms``."""
        model, predictor = self.model, self.model.predictor
        for _ in range(MOST_STEPS):
            pool = Pool(working := model.linearised(predictor), self.supports)
            pool.extend(terms)
            if model.link is None or not terms or (found := pool.directions(terms)) is None:
                break
            left = pool.resid - (found.rows @ pool.resid) @ found.rows
            before, predictor = predictor, model.stepped(working, predictor, left)
            if has_settled(working, before, predictor):
                break
        return Selection(pool, self.folds, self._long_run, self.dependence.dof)

    def measured(self, terms: list[Candidate]) -> list[ChosenTerm]:
        """Drop the terms that no longer hold, and give the rest their gains, the largest first."""
        selection = self.beside(terms)
        for term in terms:
            if not selection.trial([each for each in terms if each is not term], term).holds:
                return self.measured([each for each in terms if each is not term])
        pool = selection.pool
        ordered: list[Candidate] = []
        while waiting := [term for term in terms if term not in ordered]:
            ordered.append(min(waiting, key=lambda term: pool.given([*ordered, term]).left))
        if (found := pool.directions(ordered)) is None:
            return self.measured(ordered[:-1])
        sample, working = self.model.sample, pool.sample

        def error(rows: FloatArray) -> float:
            resid = working.unscaled(held_out_resid(working, rows, self.folds))
            resid = sample.fit.response - self.model.mean(working.fit.response - resid)
            return float(np.sum(sample.scaled(resid) ** 2))

        errors = [error(found.rows[:end]) for end in (0, *found.ends)]
        if self.model.link is not None:  # the model itself is far from this linearisation
            working = self.model.linearised()
            errors[0] = error(found.rows[:0])
        gains, sizes = -np.diff(errors) / errors[0], np.diff([0, *found.ends]).tolist()
        if np.any(~(gains > 0)):
            return self.measured([term for k, term in enumerate(ordered) if k != np.argmin(gains)])
        return list(map(ChosenTerm, ordered, found.parts, sizes, gains.tolist()))


def find_terms(
    sample: Sample,
    supports: Sequence[Support],
    components: Components,
    dependence: Dependence,
    allowed: Allowed,
    most: int,
) -> list[ChosenTerm]:
    """Choose up to ``most`` terms on some of the rows, and confirm them on all."""
    folds = folds_of(dependence, FOLDS)
    search = _Search(sample, supports, dependence, folds, _searched_rows(sample))
    candidates = list(_candidates(supports, components, allowed, most))
    terms: list[Candidate] = []
    for _ in range(1 if search.model.link is None else 2):
        selection = search.beside(terms)
        selection.offer(candidates, terms)
        if not (terms := selection.search(terms, most)):
            return []
    if search.rows is not None:
        search = _Search(sample, supports, dependence, folds, None)
    return search.measured(terms)
