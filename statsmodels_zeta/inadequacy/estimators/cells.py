"""Stage 4: departures with too many terms for the sieve, which are searched cell by cell.

These are a large factor's levels, its slopes and its cells with another factor; and the pure error
of covariates whose values repeat. Each is a projection with one term in each cell, and so takes
time in proportion to the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.dependence.base import Dependence, Partition
from statsmodels_zeta.inadequacy.estimators.departures import Departures, is_large
from statsmodels_zeta.inadequacy.estimators.leave_out import LEAST_SHARE, Split
from statsmodels_zeta.inadequacy.estimators.resolution import Search

_MOST_FINDS = 10


class CellFamily(NamedTuple):
    """A function that is free in each cell of some covariates, or a slope that is.

    ``is_promised`` says that the sieve holds none of it, so that the bound must allow for it.
    """

    covariates: tuple[int, ...]
    slope: int | None
    is_promised: bool


class CellTest(NamedTuple):
    """One family's share of what the sieve left, with the variance of that share."""

    share: float
    variance: float
    confirmed: float
    cells: int
    fitted: FloatArray
    left_out: FloatArray


@dataclass(frozen=True, eq=False)
class CellSearch:
    """The split after the cells' misfit is added.

    Attributes
    ----------
    split : Split
    found : dict
        The part of the index in each family that was added.
    doubts : list of (float, float)
        The share and its variance, for promised families that showed no clear misfit.
    searched, unsearched : list of CellFamily
        Promised families; in the second, too few independent rows share a cell.
    """

    split: Split
    found: dict[CellFamily, float]
    doubts: list[tuple[float, float]]
    searched: list[CellFamily]
    unsearched: list[CellFamily]


def search_cells(search: Search, dependence: Dependence) -> CellSearch:
    """Add, one at a time, the families in which the sieve's residuals show clear misfit."""
    departures, split, fit = search.departures, search.split, search.fit
    families = list(_families(departures))
    if not families:
        return CellSearch(split, {}, [], [], [])
    directions = np.vstack([fit.sieve.model.basis, fit.functions(fit.probes)])
    critical = -ndtri(tuning.SCREENING_LEVEL / len(families))
    found: dict[CellFamily, float] = {}
    while True:
        rest = fit.sieve.resid - split.misfit
        tests, best = {}, None
        for family in families:
            if family not in found and (
                test := _test(family, departures, rest, directions, dependence)
            ):
                # Only the best test keeps its vectors.
                tests[family] = test._replace(fitted=np.empty(0), left_out=np.empty(0))
                if test.share > critical * sqrt(test.variance) and (
                    best is None or test.share > best[1].share
                ):
                    best = family, test
        if best is None or len(found) == _MOST_FINDS:
            break
        before, split = split.index, _with_cells(split, best[1], rest)
        found[best[0]] = split.index - before
    promised = {family: test for family, test in tests.items() if family.is_promised}
    searched = [family for family, test in promised.items() if test.confirmed >= LEAST_SHARE]
    return CellSearch(
        split=split,
        found=found,
        doubts=[(tests[family].share, tests[family].variance) for family in searched],
        searched=[*searched, *(family for family in found if family.is_promised)],
        unsearched=[family for family in promised if family not in searched],
    )


def _families(departures: Departures) -> Iterator[CellFamily]:
    axes, sample = departures.axes[: len(departures.covariates)], departures.sample
    everything = tuple(range(len(axes)))
    is_repeated = [2 * len(axis.values) <= sample.count for axis in axes]
    for j, axis in enumerate(axes):
        if is_large(axis) or (is_repeated[j] and len(axis.values) > tuning.MANY_LEVELS):
            yield CellFamily((j,), None, axis.is_factor)
    if departures.smoother == "additive":
        return
    in_sieve = set(departures.catalogue.families)
    for pair in combinations(everything, 2):
        factors = tuple(j for j in pair if axes[j].is_factor)
        if pair not in in_sieve:
            yield CellFamily(factors, next((j for j in pair if j not in factors), None), True)
    is_listed = len(axes) == 1 or (len(axes) == 2 and all(axis.is_factor for axis in axes))
    if not is_listed and all(is_repeated):
        yield CellFamily(everything, None, False)


def _test(
    family: CellFamily,
    departures: Departures,
    rest: FloatArray,
    directions: FloatArray,
    dependence: Dependence,
) -> CellTest | None:
    """Estimate one family's share of ``rest``. Return None if it has nothing to add."""
    sample, covariates = departures.sample, departures.covariates
    codes = label_rows([covariates[j].values for j in family.covariates])
    if not family.is_promised and np.median(np.bincount(codes)) < 2:
        return None
    cells, term = Partition(codes), _term(family, departures, codes)
    total = float(rest @ rest)
    fitted = term * cells.by_row(cells.totals((term * rest)[None])[0])
    if fitted @ rest <= 1e-12 * total:
        return None
    # Rows that may be dependent are left out together. Under a working correlation, blocks are.
    groups = dependence.partitions
    if dependence.needs_correlation:
        groups = [Partition(dependence.blocks())]
    shared = [
        g if g.codes is None else g._replace(codes=label_rows([codes, g.codes])) for g in groups
    ]

    def own(vector: FloatArray) -> FloatArray:
        products = (term * vector)[None]
        return term * sum(g.sign * g.by_row(g.totals(products)[0]) for g in shared)

    products, in_fit = directions * term, 0.0
    for sign, partition in [(1, cells), *((-g.sign, g) for g in shared)]:
        in_fit += sign * np.sum(partition.totals(products) ** 2)
    free = sample.count - np.vdot(directions, directions)
    if (effects := sample.span.effects) is not None:
        in_fit += effects.explained(term, codes).sum()
        for g in shared:
            whole = effects.explained(term, g.codes).sum() if g.codes is not None else None
            in_fit -= g.sign * (effects.leverage @ term**2 if whole is None else whole)
        free -= effects.rank
    kept = 1 - sum(g.sign * g.by_row(g.totals(term[None] ** 2)[0]) for g in shared)
    kept = np.where(term != 0, kept, 0).clip(0, 1)
    confirmed = float(kept @ rest**2 / total)
    if confirmed < LEAST_SHARE:
        return CellTest(0.0, np.inf, confirmed, 0, fitted, fitted)
    left_out = fitted - own(rest)
    # What the model and the sieve have fitted makes the rest negatively correlated in the cells.
    share = float(rest @ left_out / total + in_fit / max(free, 1)) / confirmed
    variance = 2 * dependence.long_run(rest * left_out)[0, 0] / (total * confirmed) ** 2
    left_out /= np.maximum(kept, 1 - tuning.MOST_LEVERAGE)
    share = min(share, float(fitted @ rest) / total, 1 - 1e-9)
    return CellTest(share, float(variance), confirmed, codes.max() + 1, fitted, left_out)


def _term(family: CellFamily, departures: Departures, codes: IntArray) -> FloatArray:
    """Return each cell's own function, scaled to a unit norm there."""
    sample = departures.sample
    weights = np.ones(len(codes)) if sample.weights is None else sample.weights
    values = np.ones(len(codes))
    if family.slope is not None:
        line = departures.axes[family.slope].linear(departures.covariates[family.slope].values)
        mass = np.maximum(np.bincount(codes, weights), 1e-300)
        values = line - (np.bincount(codes, weights * line) / mass)[codes]
        values[np.abs(values) < 1e-12] = 0
    return sample.scaled(values) / np.sqrt(np.bincount(codes, weights * values**2) + 1e-300)[codes]


def _with_cells(split: Split, test: CellTest, rest: FloatArray) -> Split:
    """Add a family's misfit. The shares of noise that the two stages leave multiply."""
    slope = np.clip(split.errors @ test.left_out / (test.left_out @ test.left_out), 0, 1)
    errors = split.errors - slope * test.left_out
    errors *= sqrt((1 - test.share) * (split.errors @ split.errors) / (errors @ errors + 1e-300))
    # Under the family's own misfit, its variance is that of the noise which is left.
    variance = min(
        test.variance / (1 - test.share) ** 2,
        2 * test.cells / (len(rest) * test.confirmed) ** 2 * split.design_effect**2,
    )
    return replace(
        split,
        index=1 - (1 - split.index) * (1 - test.share),
        misfit=split.misfit + test.share * (rest @ rest) / (test.fitted @ rest) * test.fitted,
        left_out=split.left_out + slope * test.left_out,
        errors=errors,
        variance=split.variance + variance,
        freedom=split.freedom + test.cells,
    )
