"""The misfit as a curve in each covariate, and the interactions of pairs that no curves give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.estimators.cells import CellFamily, search_cells
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.inadequacy.estimators.departures import Departures, is_large
from statsmodels_zeta.inadequacy.estimators.leave_out import Split, leave_out
from statsmodels_zeta.inadequacy.estimators.resolution import Search
from statsmodels_zeta.inadequacy.estimators.screening import design_effects
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.ridge import RidgeFit
from statsmodels_zeta.smoothing.sieve.series import Term
from statsmodels_zeta.smoothing.sieve.terms import Variable, list_terms

Owner = tuple[int, ...]  # the places of one covariate, or of a pair

_MOST_PAIRS, _LEAST_SHARE = 10, 0.002  # of what the pairs before it remove
_TERMS_OF_A_PAIR, _SCREENED_TERMS = 40, 600
_GRAM_WORK, _FEWEST_TERMS, _MOST_TERMS = 2e9, 60, 300  # rows × terms², and terms of all pairs
_FAINT_PENALTY = 1e-4  # passes over a term that the others hold already


class Component(NamedTuple):
    """What one curve or pair would remove, as a share of the residual variation."""

    covariates: Owner
    part: float
    error: float

    @property
    def is_clear(self) -> bool:
        """Whether it stands out of the noise."""
        return self.part > 2 * self.error


@dataclass(frozen=True, eq=False)
class Components:
    """The parts of the misfit, with the terms behind them.

    Attributes
    ----------
    ranked : list of Component
        Every curve, and the pairs that show more than chance would, largest first.
    promising : list of tuple
        Those pairs, and then the next best.
    fit : RidgeFit
    owners : list of tuple
        The covariates of each of its terms.
    """

    ranked: list[Component]
    promising: list[Owner]
    fit: RidgeFit
    owners: list[Owner]

    def values(self, wanted: Sequence[Owner]) -> dict[Owner, FloatArray]:
        """Fit some components together, and return each one's scaled values on the rows."""
        chosen = [k for k, owner in enumerate(self.owners) if owner in wanted]
        fit = self.fit.sieve.fit([self.fit.terms[k] for k in chosen], self.fit.penalties[chosen])
        masks = [[self.owners[chosen[k]] == owner for k in fit.live] for owner in wanted]
        coefficients = np.reshape(masks, (len(wanted), len(fit.terms))) * fit.coefficients
        return dict(zip(wanted, fit.functions(coefficients), strict=True))


class _Pair(NamedTuple):
    """A pair's terms from smooth to rough, the sizes at which to stop, and a term's noise."""

    terms: list[Term]
    sizes: IntArray
    noise: float


class _Equations:
    """A fit's normal equations, out of which terms are swept to leave those of the others."""

    def __init__(self, fit: RidgeFit) -> None:
        self.penalties = fit.penalties
        self.gram = fit.gram + np.diag(fit.penalties)
        self.products = fit.products[:, 0] / sqrt(fit.sieve.resid @ fit.sieve.resid)

    def gains(self, own: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the share that the first 0, 1, ... of these terms remove, and their df."""
        root = np.linalg.inv(np.linalg.cholesky(self.gram[np.ix_(own, own)]))
        steps = (root @ self.products[own]) ** 2, 1 - root**2 @ self.penalties[own]
        return np.append(0, steps[0].cumsum()), np.append(0, steps[1].cumsum())

    def sweep(self, own: IntArray) -> None:
        if len(own):
            factor = np.linalg.cholesky(self.gram[np.ix_(own, own)])
            rows = solve_triangular(factor, self.gram[own], lower=True)
            self.products -= solve_triangular(factor, self.products[own], lower=True) @ rows
            self.gram -= rows.T @ rows


def find_components(sample: Sample, dependence: Dependence) -> Components:
    """Free the curves one at a time, the most useful first, and then the pairs likewise."""
    additive, cells, _ = search_misfit(sample, Options(smoother="additive"), dependence)
    departures, fit, split = _with_pairs(additive.departures), additive.fit, cells.split
    chance = 1.5 / (5 + comb(len(departures.covariates), 2))
    pairs = _screen_pairs(departures, split, dependence, chance)
    terms = [*fit.terms, *(term for pair in pairs.values() for term in pair.terms)]
    owners = [*additive.families, *(key for key, pair in pairs.items() for _ in pair.terms)]
    faint = np.full(len(terms) - len(fit.terms), _FAINT_PENALTY)
    joint = fit.sieve.fit(terms, np.append(fit.penalties, faint))
    owners = [owners[k] for k in joint.live]

    equations, total = _Equations(joint), float(fit.sieve.resid @ fit.sieve.resid)
    noise = float(split.absorbed * (split.errors @ split.errors) / (fit.leverages.sum() or 1))
    noise = noise / total or 1 / sample.count
    places = {owner: np.flatnonzero([o == owner for o in owners]) for owner in set(owners)}
    curves = list(_curves(equations, places, len(departures.covariates), noise))
    found, unused = _pairs(equations, places, pairs, joint, chance)
    kept = np.setdiff1d(np.arange(len(owners)), unused)
    joint = joint.sieve.fit([joint.terms[k] for k in kept], joint.penalties[kept])
    owners = [owners[k] for k in kept]

    parts = {c.covariates: c for c in (*curves, *found)}
    for owner, part in _in_cells(additive, departures, joint, dependence, cells.found):
        old = parts.get(owner, Component(owner, 0.0, 0.0))
        error = sqrt(old.error**2 + 4 * max(part, 0) * noise)
        parts[owner] = Component(owner, old.part + part, error)
    ranked = sorted(parts.values(), key=lambda component: -component.part)
    listed = [c.covariates for c in ranked if len(c.covariates) == 2]
    return Components(ranked, list(dict.fromkeys([*listed, *pairs])), joint, owners)


def _with_pairs(additive: Departures) -> Departures:
    """Return the departures with a catalogue that has pairs too."""
    variables = tuple(
        Variable(0, True, False)
        if is_large(axis)
        else Variable(min(axis.highest_order, _TERMS_OF_A_PAIR), axis.is_factor)
        for axis in additive.axes
    )
    budget = min(_TERMS_OF_A_PAIR * comb(len(variables), 2), _SCREENED_TERMS)
    return replace(additive, smoother="structured", catalogue=list_terms(variables, 2, budget))


def _excess(scores: FloatArray, sizes: Any, chance: float) -> FloatArray:
    """Return χ² statistics, less what the largest of many would be by ``chance``.

    Most interactions are smooth, so larger sizes get less of that chance.
    """
    sizes = np.maximum(sizes, 1)
    return scores - chdtri(sizes, chance / np.sqrt(sizes))


def _screen_pairs(
    departures: Departures, split: Split, dependence: Dependence, chance: float
) -> dict[Owner, _Pair]:
    """Score each pair's terms against what the curves leave, and keep as many as time allows."""
    catalogue, sieve = departures.catalogue, departures.sieve
    listed = np.flatnonzero(np.count_nonzero(catalogue.orders, axis=1) == 2)
    if not len(listed):
        return {}
    listed = listed[np.lexsort((catalogue.position[listed], catalogue.family[listed]))]
    family, position = catalogue.family[listed], catalogue.position[listed].astype(np.int64)
    terms = [catalogue.terms[k] for k in listed]
    sums, variances = sieve.design.scores(terms, sieve.resid - split.misfit, split.errors)
    variances *= design_effects(departures, split, dependence)[family]
    squares = sieve.design.scores(terms, split.errors, departures.sample.used[0])[1]
    starts = np.flatnonzero(np.diff(family, prepend=-1))
    first = np.repeat(starts, np.diff(starts, append=len(terms)))
    running = np.append(0, np.cumsum(sums**2 / np.maximum(variances, 1e-300)))
    excess = _excess(running[first + position] - running[first], position, chance)

    room = int(np.clip(sqrt(_GRAM_WORK / len(sieve.resid)), _FEWEST_TERMS, _MOST_TERMS))
    best, ends = np.maximum.reduceat(excess, starts), np.append(starts[1:], len(terms))
    pairs: dict[Owner, _Pair] = {}
    for k in np.argsort(-best, kind="stable")[:room]:
        own = slice(starts[k], ends[k])
        sizes = np.unique(position[own])
        # Curves take up part of a product of correlated covariates, so every pair gets one term.
        most = 2 * position[own][excess[own].argmax()] + 2 if len(pairs) < _MOST_PAIRS else 0
        sizes = sizes[sizes <= max(min(most, room // 2), sizes[0])]
        if sizes[-1] <= room or best[k] > 0:
            own, room = slice(own.start, own.start + sizes[-1]), room - sizes[-1]
            noise = variances[own].sum() / (squares[own].sum() + 1e-300)
            pairs[catalogue.families[family[own.start]]] = _Pair(terms[own], sizes, noise)
    return pairs


def _component(owner: Owner, part: float, size: float, noise: float) -> Component:
    part = max(float(part), 0.0)
    return Component(owner, part, sqrt(2 * size * noise**2 + 4 * part * noise))


def _curves(
    equations: _Equations, places: dict[Owner, IntArray], count: int, noise: float
) -> Iterator[Component]:
    waiting: dict[Owner, IntArray] = {}
    for j in range(count):
        waiting[j,] = places.get((j,), np.zeros(0, np.int64))

    def measured(owner: Owner) -> tuple[float, float, Owner]:
        gains, sizes = equations.gains(waiting[owner])
        return gains[-1] - noise * sizes[-1], sizes[-1], owner

    while waiting:
        # Once the leaders are out the order hardly matters, and the rest go as they then stand.
        ranked = sorted(map(measured, waiting), reverse=True)
        for *_, owner in ranked[: 1 if count - len(waiting) < _MOST_PAIRS else None]:
            part, size, _ = measured(owner)
            equations.sweep(waiting.pop(owner))
            yield _component(owner, part, size, noise)


def _pairs(
    equations: _Equations,
    places: dict[Owner, IntArray],
    pairs: dict[Owner, _Pair],
    fit: RidgeFit,
    chance: float,
) -> tuple[list[Component], IntArray]:
    """Return the pairs that remove more than chance would, and the terms that go unused."""
    total, live = float(fit.sieve.resid @ fit.sieve.resid), set(fit.terms)
    waiting = {owner: places[owner] for owner in pairs if owner in places}
    found: list[Component] = []
    unused = [np.zeros(0, np.int64)]

    def measured(owner: Owner) -> tuple[float, float, int, Owner]:
        pair, noise = pairs[owner], pairs[owner].noise / total + 1e-300
        stops = np.cumsum([term in live for term in pair.terms])[pair.sizes - 1]
        gains, sizes = (each[stops] for each in equations.gains(waiting[owner]))
        excess = noise * _excess(gains / noise, sizes, chance)
        best = int(excess.argmax())
        return excess[best], sizes[best], stops[best], owner

    while waiting and len(found) < _MOST_PAIRS:
        part, size, stop, owner = max(map(measured, waiting))
        if part <= _LEAST_SHARE * sum(component.part for component in found):
            break
        own = waiting.pop(owner)
        equations.sweep(own[:stop])
        unused.append(own[stop:])
        found.append(_component(owner, part, size, pairs[owner].noise / total))
    return found, np.concatenate([*unused, *waiting.values()])


def _in_cells(
    additive: Search,
    departures: Departures,
    fit: RidgeFit,
    dependence: Dependence,
    found: dict[CellFamily, float],
) -> Iterator[tuple[Owner, float]]:
    """Yield the parts of factors that have too many levels for the sieve, alone and in pairs."""
    count = len(departures.covariates)
    in_sieve = sum(len(family) == 2 for family in departures.catalogue.families)
    if in_sieve < comb(count, 2):
        split = leave_out(fit, departures.sample, dependence, additive.split.correlation)
        search = replace(additive, departures=departures, fit=fit, split=split)
        found = search_cells(search, dependence).found
    for family, part in found.items():
        owner = family.covariates + (() if family.slope is None else (family.slope,))
        if len(owner) <= 2:
            yield tuple(sorted(owner)), part
