"""Choose the resolution: start from a floor, and refine wherever the residuals show more."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.correlation import Pattern
from statsmodels_zeta.inadequacy.estimators.frontier import Frontier
from statsmodels_zeta.inadequacy.estimators.noise import Noise, Split, weigh_noise
from statsmodels_zeta.inadequacy.estimators.space import Space
from statsmodels_zeta.smoothing.sieve.projection import Projection
from statsmodels_zeta.smoothing.sieve.series import Term
from statsmodels_zeta.smoothing.sieve.terms import Family

_MOST_ROUNDS = 10
# The chance that noise alone refines the search.
_LEVEL = 0.01
# The shares of the noise that are no concern, that the floor may absorb, and that the search may.
SLIGHT_SHARE, _FLOOR_SHARE, MOST_SHARE = 0.04, 0.35, 0.6
# Under dependence the floor is cut until it adds this much to the standard error, or this far.
_FLOOR_ERROR, _FLOOR_TERMS = 0.06, 7
# Misfit below this many standard errors is not worth more terms.
_NEGLIGIBLE = 0.3
GROSS_MISFIT = 0.25  # as a share of the noise
# Terms up to this share of index × rows add 4% to the standard error; rows × terms² is their work.
_SPARE_SHARE, _SPARE_WORK = 0.16, 1e8
_SCREENING_WORK = 3e8  # rows × higher interactions of many covariates


@dataclass(frozen=True, eq=False)
class Search:
    """Where the search stopped.

    Attributes
    ----------
    split : Split
    noise : Noise
    unresolved, overlooked : float
        The misfit that finer terms would probably find, and that they clearly would, as shares of
        the noise.
    tied_share : float
        The share of the clusters or regions that the search used up.
    """

    split: Split
    noise: Noise
    unresolved: float = 0.0
    overlooked: float = 0.0
    tied_share: float = 0.0

    @property
    def spent(self) -> float:
        """The share of the information in the rows that the search used up."""
        return max(float(self.noise.levels.sum()) / (self.noise.total or 1), self.tied_share)


def measure(split: Split, dependence: Dependence, pattern: Pattern | None) -> Search:
    """Weigh one split as it is."""
    noise = weigh_noise(split, dependence, split.working(pattern))
    if pattern is None or pattern.tied is None:
        return Search(split, noise)
    tied = split.searched + np.vdot(split.probes, pattern.tied(split.probes))
    return Search(split, noise, tied_share=float(tied) / split.sample.count)


def start(space: Space, floor: Split, dependence: Dependence, pattern: Pattern | None) -> Search:
    """Weigh the floor, enlarged where terms are cheap or cut back where they are dear."""
    if pattern is None or floor.searched == 0:
        return measure(_topped_up(space, floor), dependence, pattern)
    if floor.searched < SLIGHT_SHARE / 4 * floor.sample.count:
        search = measure(floor, dependence, pattern)
        if search.spent < SLIGHT_SHARE:
            return search
    return measure(_thinned(floor, pattern), dependence, pattern)


def _thinned(split: Split, pattern: Pattern) -> Split:
    """Cut the floor back, since dependent rows hold less information than their number."""
    count, most = split.sample.count, split.searched
    if pattern.tied is not None:
        most = max(1, int(np.cumsum(split.absorbed(pattern.tied)).searchsorted(_FLOOR_SHARE)))
    correlation = _first(split, min(most, max(_FLOOR_TERMS, count // 10))).working(pattern)[0]
    assert correlation is not None
    absorbed = split.absorbed(correlation)
    errors = np.sqrt(2 * np.cumsum(absorbed**2)) / np.maximum(1 - np.cumsum(absorbed), 0.1)
    allowed = max(_FLOOR_ERROR, sqrt(3 * split.searched) / (count - split.searched))
    wanted = max(_FLOOR_TERMS, int(errors.searchsorted(allowed)))
    affordable = max(2, int(np.cumsum(absorbed).searchsorted(_FLOOR_SHARE)))
    kept = min(wanted, affordable)
    if kept < most:
        # Once cut, a clear wave would pass for correlated noise and never be found again.
        variance = split.rest @ split.rest / max(1 - absorbed.sum(), 0.1)
        scores = split.projection.effects[split.model_rank :] ** 2 / (variance * absorbed + 1e-300)
        cut = Frontier(scores[:0], scores[:0], scores[kept:most], 1.0, _LEVEL)
        length, size = cut.promise()
        kept += max(length, cut.outstanding.max(initial=0) + 2) * (size > 0)
    return _first(split, min(most, kept))


def _topped_up(space: Space, split: Split) -> Split:
    """Add the terms that cost next to nothing, if there are many.

    The larger the index, the less the noise in further terms matters beside its sampling error.
    They pick up the faint remains of jumps and kinks, which no single shell of terms shows.
    """
    projection, count = split.projection, split.sample.count
    if split.searched == 0 or (space.smoother != "local" and len(space.covariates) > 1):
        return split
    resid = split.sample.scaled(split.sample.least_squares_resid)
    explained = float(projection.effects @ projection.effects / (resid @ resid))
    index = 1 - (1 - explained) * (count - split.model_rank) / (count - len(projection.terms))
    points = min(count, 4096) if len(space.covariates) == 1 else count
    length = min(_SPARE_SHARE * index * count, sqrt(_SPARE_WORK / points))
    if length < 1.3 * split.searched:
        return split
    family = space.catalogue.family(space.indices, 300)
    split.release()
    return Split(split.sample, projection.extended(family.terms[: family.cut(length)]))


def refine(
    space: Space,
    search: Search,
    dependence: Dependence,
    pattern: Pattern | None,
    row_share: float = MOST_SHARE,
) -> Search:
    """Add terms until none that are left promise anything, up to ``row_share`` of the rows."""
    sample = space.sample
    most = 400 if space.design.point_count > 50_000 else 600
    families = space.families(min(2 * most, sample.count))
    for remaining in reversed(range(_MOST_ROUNDS)):
        split = search.split
        wanted, unresolved, overlooked = _extensions(space, families, search)
        # Much misfit in the rest inflates the working correlation, until it is fitted.
        spent = search.tied_share if overlooked > GROSS_MISFIT else search.spent
        room = min(
            most - split.searched,
            row_share * (sample.count - split.model_rank) - split.searched,
            max(split.searched, 1) * (MOST_SHARE / max(spent, 1e-9) - 1),
        )
        if not wanted or room < max(1, min(len(wanted), 0.1 * split.searched)) or not remaining:
            break
        projection = split.projection.extended(sorted(wanted, key=wanted.__getitem__)[: int(room)])
        split.release()
        search = measure(Split(sample, projection), dependence, pattern)
    return replace(search, unresolved=unresolved, overlooked=overlooked)


def _first(split: Split, count: int) -> Split:
    if count >= split.searched:
        return split
    return Split(split.sample, split.projection.restricted(range(split.model_rank + count)))


def _extensions(
    space: Space, families: list[Family], search: Search
) -> tuple[dict[Term, float], float, float]:
    """Return new terms with their ranks, then the unresolved and the overlooked misfit."""
    split, noise, projection = search.split, search.noise, search.split.projection
    count = split.sample.count
    negligible = _NEGLIGIBLE * sqrt(4 * max(1 - noise.share, 0) / count + noise.scatter)
    place = {term: k for k, term in enumerate(projection.terms[split.model_rank :])}
    effects = projection.effects[split.model_rank :] ** 2

    fronts = [_front(family, projection) for family in families]
    ahead = [
        [
            t
            for t in family.terms[front : _horizon(space, family, front)]
            if t not in projection.seen
        ]
        for family, front in zip(families, fronts, strict=True)
    ]
    scores = _scores(split, list(dict.fromkeys(term for terms in ahead for term in terms)))

    wanted: dict[Term, float] = {}
    unresolved = overlooked = 0.0
    for family, front, candidates in zip(families, fronts, ahead, strict=True):
        if not candidates:
            continue
        inside = [place[term] for term in family.terms[:front] if term in place]
        inflation = 1.0
        if noise.correlation is not None and split.searched:
            near = noise.levels[inside[-2:]].mean() if inside else np.quantile(noise.levels, 0.9)
            inflation = max(1.0, near * count / noise.total)
        frontier = Frontier(
            effects=effects[inside] / noise.total,
            levels=noise.levels[inside] / noise.total,
            scores=np.array([scores[term] for term in candidates]) / inflation,
            score_level=inflation / (count - len(projection.terms)),
            significance=_LEVEL / len(families),
        )
        is_whole = len(family.variables) == len(space.covariates)
        unresolved = max(unresolved, frontier.unresolved(is_whole))
        length = 1.35 * front + 2 if frontier.trend() > negligible else 0.0
        worthy, promise = frontier.promise(negligible / 3)
        overlooked = max(overlooked, promise)
        if promise > negligible:
            large = (
                k
                for k in frontier.outstanding
                if frontier.scores[k] * frontier.score_level > negligible / 10
            )
            wanted.update((candidates[k], -frontier.scores[k]) for k in large)
            length = max(
                length, family.terms.index(candidates[min(worthy, len(candidates)) - 1]) + 1
            )
        if length:
            new = [t for t in family.terms[front : family.cut(length)] if t not in projection.seen]
            for k, term in enumerate(new):
                wanted[term] = min(wanted.get(term, np.inf), k / len(new))
    return wanted, unresolved, overlooked


def _front(family: Family, projection: Projection) -> int:
    """Return how far into a family the search has come without a gap."""
    unseen = (k for k, term in enumerate(family.terms) if term not in projection.seen)
    return next(unseen, len(family.terms))


def _horizon(space: Space, family: Family, front: int) -> int:
    """Return how far into a family to look ahead: furthest where that is cheapest."""
    if len(space.covariates) == 1:
        return max(2 * front, 400 if space.design.cells is None else 1200)
    if len(family.variables) == 1:
        return max(2 * front, 48 if len(space.covariates) <= 3 else 24)
    if len(family.variables) == len(space.covariates):
        wide = 300 if len(space.covariates) <= 3 else _SCREENING_WORK / space.design.point_count
        return family.cut(max(2 * front + 10, wide))
    return family.cut(2 * front + 5)


def _scores(split: Split, terms: list[Term]) -> dict[Term, float]:
    """Return each term's squared score against the rest, robust to unequal variances."""
    if not terms:
        return {}
    sums, squares = split.projection.design.scores(terms, split.sample.scaled(split.rest))
    return dict(zip(terms, (sums**2 / np.maximum(squares, 1e-300)).tolist(), strict=True))
