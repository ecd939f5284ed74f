"""A stepwise search among candidate terms. docs/remedies.md gives its rules."""

from collections.abc import Callable, Sequence
from math import log1p
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.inadequacy.remedies.candidates import Candidate, finer_terms
from statsmodels_zeta.inadequacy.remedies.holdout import held_out_resid, jointly_held_out
from statsmodels_zeta.inadequacy.remedies.pool import Conditional, Pool

LongRun = Callable[[FloatArray], FloatArray]

_LEVEL = 0.2  # shared out among all candidates; as they overlap, about 5% in effect
_OF_GAIN, _OF_NOISE = 0.01, 0.0005  # a parameter must add one of these shares to be worth having
_MOST_KINKS, _REVISIONS, _MOST_TRIALS, _FAR_ROWS = 4, 2, 30, 8


class Trial(NamedTuple):
    """Whether a term holds up, and how far dependence inflates its variance."""

    holds: bool
    design_effect: float = 1.0


class Selection:
    """Chooses terms whose likelihood ratios exceed critical values that favour plain terms.

    Parameters
    ----------
    pool : Pool
    folds : ndarray or None
        Of the pool's rows, if they are dependent.
    long_run : callable
        The covariance of the sums of scores on those rows.
    dof : float
        Its degrees of freedom.
    """

    def __init__(self, pool: Pool, folds: IntArray | None, long_run: LongRun, dof: float) -> None:
        self.pool, self.folds, self.long_run = pool, folds, long_run
        self.dof = max(min(dof, pool.sample.spare), 2)
        self.candidates: list[Candidate] = []
        self._places: list[list[int]] = []
        self._grams: list[FloatArray] = []
        self._trials: dict[object, Trial] = {}

    def offer(self, candidates: Sequence[Candidate], terms: Sequence[Candidate] = ()) -> None:
        """Add candidates, and weigh all against the noise that is left beside ``terms``."""
        pool, known = self.pool, {each.parts for each in self.candidates}
        pool.extend([*candidates, *terms])
        for each in candidates:
            if each.parts not in known and (places := pool.places(each.parts)):
                self.candidates.append(each)
                self._places.append(places)
                self._grams.append(pool.inner_products(places) if places[1:] else np.ones((1, 1)))
        self._sizes = np.array(list(map(len, self._places)), np.int64)
        self._credits = np.array([each.credit for each in self.candidates])
        self._batches = []
        for size in np.unique(self._sizes):
            own = np.flatnonzero(self._sizes == size)
            stacks = (np.array([each[k] for k in own]) for each in (self._places, self._grams))
            self._batches.append((own, *stacks))
        self._critical = chdtri(self._sizes, [_LEVEL * each.weight for each in self.candidates])
        found = pool.directions(terms)
        rows = np.empty((0, len(pool.resid))) if found is None else found.rows
        ratios = pool.noise_ratios(pool.resid - (rows @ pool.resid) @ rows).tolist()
        means = [sum(ratios[k] for k in places) / len(places) for places in self._places]
        self._critical *= np.maximum(means, 1)
        owners = {each.covariates: None for each in self.candidates}
        self._owners = {owner: k for k, owner in enumerate(owners)}
        self._owner = np.array([self._owners[each.covariates] for each in self.candidates], int)
        self._kinds = np.array([each.kind for each in self.candidates], str)
        self._is_curve = np.array([each.is_curve for each in self.candidates], bool)

    def search(self, terms: list[Candidate], most: int) -> list[Candidate]:
        """Add to ``terms``, and then let each give way to a better one, at finer knots too."""
        if not self.candidates:
            return []
        terms = self._grown(terms, most)
        for _ in range(_REVISIONS if terms else 0):
            before = terms
            self.offer(self._finer(terms), terms)
            for term in before:
                others = [each for each in terms if each is not term]
                terms = others + self._best(others)
            terms = self._grown(terms, most)
            if set(terms) == set(before):
                break
        return terms

    def _grown(self, terms: list[Candidate], most: int) -> list[Candidate]:
        while len(terms) < most and (found := self._best(terms)):
            terms = terms + found
        return terms

    def _of(self, covariates: tuple[int, ...]) -> np.ndarray:
        return self._owner == self._owners.get(covariates, -1)

    def _ratios(self, given: Conditional) -> FloatArray:
        """Return each candidate's likelihood ratio."""
        gains = np.empty(len(self.candidates))
        for own, places, grams in self._batches:
            gains[own] = given.gains(places, grams)
        return -self.pool.sample.spare * np.log1p(-(gains / given.left).clip(0, 1 - 1e-9))

    def _net_of_size(self, ratios: Any, sizes: Any) -> Any:
        """Charge for each parameter, so that of two terms that do equally well the smaller wins."""
        return ratios - sizes * np.minimum(_OF_GAIN * ratios, _OF_NOISE * self.pool.sample.spare)

    def _best(self, terms: list[Candidate]) -> list[Candidate]:
        """Return the best term to add, if any holds up."""
        ratios, critical = self._ratios(self.pool.given(terms)), self._critical.copy()
        for term in terms:
            critical[self._of(term.covariates) & self._is_curve & term.is_curve] = np.inf
        has_broken_line = set()
        for _ in range(_MOST_TRIALS):
            merits = self._net_of_size(ratios * self._credits, self._sizes) - critical
            term, merit = self.candidates[best := int(merits.argmax())], merits.max()
            if merit <= 0:
                break
            if term.is_curve and term.covariates not in has_broken_line:
                has_broken_line.add(term.covariates)
                broken, more = self._broken_line(terms, term.covariates, ratios, critical)
                if more > merit and self.trial(terms, broken).holds:
                    return [broken]
            if (trial := self.trial(terms, term)).holds:
                return [term]
            # Dependence inflates the ratios of all terms in the same covariates alike.
            own = self._of(term.covariates)
            critical[own] = np.maximum(critical[own], self._critical[own] * trial.design_effect)
            critical[best] = np.inf
        return []

    def _broken_line(
        self,
        terms: list[Candidate],
        owner: tuple[int, ...],
        ratios: FloatArray,
        critical: FloatArray,
    ) -> tuple[Candidate, float]:
        """Return the best line with several kinks, and its merit."""
        own = np.flatnonzero(self._of(owner) & (self._kinds == "kink"))
        kinks: list[int] = []
        base = self.pool.given(terms).left

        def next_kink(others: list[int]) -> tuple[int, float, float]:
            given = self.pool.given([*terms, *(self.candidates[k] for k in others)])
            found = self._ratios(given)[own] if others else ratios[own]
            best = int(np.argmax(found - critical[own]))
            whole = found[best] + self.pool.sample.spare * np.log(base / given.left)
            size = self._sizes[own[best]] + len(others)
            return (
                own[best],
                found[best],
                self._net_of_size(whole, size) - critical[[*others, own[best]]].sum(),
            )

        merit = -np.inf
        while len(own) and len(kinks) < _MOST_KINKS:
            trial = [*kinks, (found := next_kink(kinks))[0]]
            for _ in range(_MOST_KINKS * (found[1] > critical[found[0]]) * bool(kinks)):
                before = set(trial)
                for _ in trial:  # each moves to suit the others
                    trial = [*trial[1:], (found := next_kink(trial[1:]))[0]]
                if set(trial) == before:
                    break
            if found[2] <= merit:
                break
            kinks, merit = trial, found[2]
        chosen = sorted((self.candidates[k] for k in kinks), key=lambda each: each.parts[-1][0].at)
        parts = tuple(dict.fromkeys(part for each in chosen for part in each.parts))
        weight = float(np.prod([each.weight for each in chosen]))
        return Candidate("kink", owner, parts, weight), merit

    def _finer(self, terms: list[Candidate]) -> list[Candidate]:
        """Return kinks and steps near those in use, and near the best that might replace them."""
        found = []
        for owner in dict.fromkeys(term.covariates for term in terms if len(term.covariates) == 1):
            ratios = self._ratios(self.pool.given(t for t in terms if t.covariates != owner))
            in_use = {part for term in terms for part in term.parts}
            for kind in ("kink", "step"):
                own = np.flatnonzero(self._of(owner) & (self._kinds == kind))
                known = [self.candidates[k] for k in own]
                near = [each for each in known if each.parts[-1] in in_use]
                for each in near or [known[k] for k in np.argsort(-ratios[own])[:1]]:
                    found += finer_terms(self.pool.supports[owner[0]], known, each)
        return found

    def trial(self, others: Sequence[Candidate], term: Candidate) -> Trial:
        """Test a term with a sandwich variance, and on held-out rows."""
        if (key := (frozenset(others), term)) not in self._trials:
            self._trials[key] = self._try(others, term)
        return self._trials[key]

    def _try(self, others: Sequence[Candidate], term: Candidate) -> Trial:
        # A product must earn its place beside its own margins.
        margins = term._replace(parts=tuple(p for p in term.parts if len(p) < len(term.covariates)))
        sample, found = self.pool.sample, self.pool.directions([*others, margins, term])
        if found is None or not found.parts[-1] or 2 * len(found.rows) > sample.spare:
            return Trial(False)
        old, new = np.split(found.rows, [found.ends[-2]])
        before, after = (held_out_resid(sample, rows, self.folds) for rows in (old, found.rows))
        # The sample's farthest rows are to the others as new rows may be to the sample.
        far = np.argsort(np.einsum("ki,ki->i", new, new))[-_FAR_ROWS:]
        for resid, rows in ((before, old), (after, found.rows)):
            left = self.pool.resid - (rows @ self.pool.resid) @ rows
            resid[far] = jointly_held_out(sample, rows, left, far)
        scores = new * after
        robust, plain = np.trace(self.long_run(scores.T)), np.vdot(scores, scores) + 1e-300
        noise = max(robust / len(new), after @ after / sample.count) + 1e-300
        dof = min(self.dof * len(new), sample.spare)  # each direction estimates the noise anew
        ratio = dof * log1p(np.sum((new @ self.pool.resid) ** 2) / noise / dof)
        is_clear = ratio > chdtri(len(new), _LEVEL * term.weight)
        return Trial(bool(is_clear and after @ after < before @ before), robust / plain)
