"""Stage 2: how much of the sieve to fit.

A floor of smooth terms is always fitted, so that the bound cannot collapse. More follow in
proportion to the misfit found, and wherever a score test finds some that is left. A term's
``load`` is its rank over the cut-off, and its penalty a power of that.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.progress import with_progress
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.estimators.departures import MOST_TERMS, Departures
from statsmodels_zeta.inadequacy.estimators.leave_out import Split, leave_out, rough_split
from statsmodels_zeta.inadequacy.estimators.screening import Screening, screen
from statsmodels_zeta.smoothing.sieve.ridge import RidgeFit

_MOST_ROUNDS = 5
_GRAM_WORK, _FEWEST_TERMS = 5e7, 30  # rows × terms², and terms for each dimension
_LARGEST_PENALTY = 6.5  # beyond it a term is hardly fitted, and is left to the score tests
_FEW_TERMS = 0.01  # for each row: so few that the search can do without leaving out
_SETTLED = 0.15  # a smaller change in the terms' weights is not worth another fit


@dataclass(frozen=True, eq=False)
class Search:
    """Where the search stopped.

    Attributes
    ----------
    departures : Departures
    loads : ndarray
        Of every term in the catalogue.
    fit : RidgeFit
    split : Split
    screening : Screening
        What score tests still find beyond the fit.
    """

    departures: Departures
    loads: FloatArray
    fit: RidgeFit
    split: Split
    screening: Screening

    @property
    def families(self) -> list[tuple[int, ...]]:
        """The axes that each fitted term is a function of."""
        catalogue = self.departures.catalogue
        listed = [catalogue.families[k] for k in catalogue.family[_chosen(self.loads)]]
        listed += self.departures.fixed.values()
        return [listed[k] for k in self.fit.live]

    @property
    def frontier(self) -> float:
        """The misfit that the finer half of the fit added, as a share of the residual variation."""
        fit, split = self.fit, self.split
        coarse = replace(fit, penalties=fit.penalties * 2**tuning.TAPER)
        added = (fit.twiced - coarse.twiced) @ fit.products[:, 0]
        finer = 1 - coarse.weights.sum() / (fit.weights.sum() or 1)
        noise = finer * split.absorbed * (split.errors @ split.errors)
        left = 1 - min(split.absorbed, tuning.MOST_LEVERAGE)
        return float((added - noise) / (fit.sieve.resid @ fit.sieve.resid) / left)


def _reach() -> float:
    return float(_LARGEST_PENALTY ** (1 / tuning.TAPER))


def _chosen(loads: FloatArray) -> IntArray:
    return np.flatnonzero(loads <= _reach())


def fit_at(departures: Departures, loads: FloatArray) -> RidgeFit:
    """Fit the terms that have a small enough load, and those that are fixed."""
    chosen, terms = _chosen(loads), departures.catalogue.terms
    penalties = np.append(loads[chosen] ** tuning.TAPER, np.zeros(len(departures.fixed)))
    return departures.sieve.fit([*(terms[k] for k in chosen), *departures.fixed], penalties)


def _affordable(departures: Departures) -> float:
    """Return the cut-off past which terms cost more time than a large sample needs."""
    by_rows = sqrt(_GRAM_WORK / departures.sample.fit.nobs)
    return max(by_rows, _FEWEST_TERMS * departures.dimension) / _reach()


def _floor(departures: Departures, rows: float) -> float:
    return float(tuning.FLOOR_TERMS * departures.dimension * (rows / 200) ** tuning.FLOOR_EXPONENT)


def supported(loads: FloatArray, rows: float) -> FloatArray:
    """Raise all loads together, until so many independent rows can support the terms."""
    ordered = np.sort(loads)
    most = int(min(tuning.MOST_LEVERAGE * round(rows), MOST_TERMS / _reach()))
    loads = loads / min(ordered[most], 1) if most < len(loads) else loads
    if len(_chosen(loads)) > MOST_TERMS:
        return np.where(loads < np.sort(loads)[MOST_TERMS], loads, np.inf)
    return loads


def floor_loads(departures: Departures) -> FloatArray:
    """Return the loads for independent rows that show no misfit."""
    rows = departures.sample.spare
    cut = min(_floor(departures, rows), _affordable(departures))
    return supported(departures.ranks(departures.roughness()) / cut, rows)


def search(
    departures: Departures, loads: FloatArray, fit: RidgeFit, dependence: Dependence, adapts: bool
) -> Search:
    """Start from ``fit`` at ``loads``, and if it ``adapts``, refine until that has settled."""
    catalogue, sample = departures.catalogue, departures.sample
    ranks = departures.ranks(departures.roughness())
    demanded, screening = np.zeros(len(catalogue.families)), None
    split: Split | None
    is_plain = dependence.partitions[0].codes is None and not dependence.needs_correlation
    for remaining in with_progress(range(_MOST_ROUNDS)[::-1], "Searching for misfit"):
        is_rough = is_plain and len(fit.terms) < _FEW_TERMS * sample.spare
        split = rough_split(fit, sample) if is_rough else leave_out(fit, sample, dependence)
        rows = sample.spare / split.design_effect
        if screening is None or screening.found.any():
            screening = screen(departures, fit.rest, split, dependence, loads > 1)
        found = screening.found
        if not (adapts and remaining and len(loads)):
            break
        np.maximum.at(demanded, catalogue.family[found], catalogue.position[found])
        cut, cuts = _grown(departures, loads, fit, split, rows)
        reach = demanded[catalogue.family]
        # A family is fitted through its last block with misfit, under a penalty of 1/16 at most.
        wanted = np.where(catalogue.position <= reach, catalogue.position / (2 * reach + 1), np.inf)
        wanted = np.minimum(wanted, catalogue.position / (cuts[catalogue.family] + 1e-9))
        wanted = supported(np.minimum(ranks / cut, wanted), rows)
        before, after = (1 / (1 + each**tuning.TAPER) for each in (loads, wanted))
        change = np.abs(after - before)
        if change.sum() < _SETTLED * before.sum() and not np.any(change[found] > 2 * _SETTLED):
            break
        departures, loads = replace(departures, sieve=fit.sieve), wanted
        fit.forget_rows()
        split = None  # so that two rounds' vectors are not held at once
        fit = fit_at(departures, loads)
    split = leave_out(fit, sample, dependence) if is_rough or split is None else split
    assert screening is not None
    return Search(departures, loads, fit, split, screening)


def _grown(
    departures: Departures, loads: FloatArray, fit: RidgeFit, split: Split, rows: float
) -> tuple[float, FloatArray]:
    """Return the common cut-off and each family's own, for so many independent rows.

    Terms in proportion to the misfit add only a fixed share to the estimate's variance.
    """
    catalogue, most = departures.catalogue, _affordable(departures)
    explained = np.zeros(len(_chosen(loads)) + len(departures.fixed))
    noise = split.errors @ split.errors / rows / (1 + fit.penalties)
    explained[fit.live] = fit.coefficients * fit.products[:, 0] - noise
    family = catalogue.family[_chosen(loads)]
    shares = np.bincount(family, explained[: len(family)], len(catalogue.families)).clip(min=0)
    extra = min(tuning.GROWTH * max(split.index, 0) * rows, most)
    return min(_floor(departures, rows) + extra, most), extra * shares / (shares.sum() or 1)
