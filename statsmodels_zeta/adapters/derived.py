"""Numeric columns that are functions of others, such as ``expersq`` or ``educ * exper``.

A column of distinct values determines every other in the sample, so that is no evidence. A column
counts as derived only if a polynomial, a logarithm, a product or a smooth curve reproduces it.
Screens on a few rows propose relations, and all the rows confirm them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.adapters.rows import spread_rows
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.records import Covariate

_SAMPLE = 128
_FEWEST_ROWS = 8
_MOST_TRIPLES = 4_000_000  # beyond this, products are not searched for
_UNEXPLAINED = 2e-5  # share of the variance that a screen lets pass
_STORAGE = 2e-6  # relative error of a column that has been through single precision
_MOST_TURNS = 6  # total variation of a smooth curve, in units of its range
_KNOTS = 4096


class _Column:
    """A covariate, and what its values on the sample say about its scale and precision."""

    def __init__(self, covariate: Covariate, sample: FloatArray) -> None:
        self.name, self.values, self.sample = covariate.name, covariate.values, sample

    @cached_property
    def scale(self) -> tuple[float, float]:
        """A centre and a spread that neither outliers nor a mass of ties upset."""
        centre = np.sort(self.sample)[len(self.sample) // 2]
        distances = np.sort(np.abs(self.sample[self.sample != centre] - centre))
        return centre, distances[len(distances) // 2]

    @cached_property
    def rounding(self) -> float:
        centre, spread = self.scale
        error = min(_STORAGE * (abs(centre) + spread), 1e-4 * spread)
        for digits in range(7):
            scaled = self.sample * 10.0**digits
            if np.abs(scaled - np.rint(scaled)).max() < 1e-6:
                return error + (10.0**-digits if 10.0**-digits < 0.01 * spread else 0.0)
        return error

    def standard(self, values: FloatArray) -> FloatArray:
        return (values - self.scale[0]) / self.scale[1]

    def tolerance(self, values: FloatArray) -> FloatArray:
        return self.rounding + _STORAGE * np.abs(values - self.scale[0])


Terms = Callable[..., list[FloatArray]]


def _distinct(arrays: Sequence[FloatArray]) -> int:
    return len(np.unique(arrays[0] if len(arrays) == 1 else arrays[0] + 1j * arrays[1]))


def _reproduces(child: _Column, parents: Sequence[_Column], terms: Terms) -> bool:
    """Whether a constant and ``terms(*parents)`` give the child on every row.

    The coefficients come from the sample, which grows by the worst row until they hold or fail.
    """
    known, target = [parent.sample for parent in parents], child.sample
    for _ in range(8):
        tolerance = child.tolerance(target)
        design = np.array([np.ones_like(target), *terms(*known)]).T / tolerance[:, None]
        size = np.abs(design).max(axis=0)
        if not np.isfinite(size).all():
            return False
        size[size == 0] = 1.0
        scaled = (target - child.scale[0]) / tolerance
        coefficients = np.linalg.lstsq(design / size, scaled, rcond=None)[0] / size
        if not np.abs(design @ coefficients - scaled).max() <= 1:
            return False
        worst = _first_miss(child, parents, terms, coefficients)
        if worst is None:
            whole, count = [parent.values for parent in parents], len(coefficients)
            return _distinct(known) > count or _distinct(whole) > count
        known = [np.append(k, p.values[worst]) for k, p in zip(known, parents, strict=True)]
        target = np.append(target, child.values[worst])
    return False


def _first_miss(
    child: _Column, parents: Sequence[_Column], terms: Terms, coefficients: FloatArray
) -> int | None:
    for start in range(0, len(child.values), 16384):  # blocks stay in the cache
        block = slice(start, start + 16384)
        error = child.values[block] - (child.scale[0] + coefficients[0])
        columns = terms(*(parent.values[block] for parent in parents))
        for coefficient, column in zip(coefficients[1:], columns, strict=True):
            error -= coefficient * column
        if not np.abs(error, out=error).max() <= child.rounding:
            error /= child.tolerance(child.values[block])
            if not error.max() <= 1:
                return start + int(error.argmax())
    return None


def _powers(values: FloatArray, degree: int) -> list[FloatArray]:
    powers = [values]
    while len(powers) < degree:
        powers.append(powers[-1] * values)
    return powers


def _forms(parent: _Column) -> list[Terms]:
    """Return the closed forms. Of two columns that give each other, the earlier form wins."""
    degree = min(4, max(1, _distinct([parent.sample]) - 2))
    return [
        lambda a: [parent.standard(a)],
        lambda a: [a * a],
        lambda a: _powers(parent.standard(a), degree),
        lambda a: [np.log(a)],
        lambda a: [np.log1p(a)],
    ]


def _interpolation_errors(x: FloatArray, y: FloatArray) -> FloatArray:
    """Predict each value from the cubic through its four neighbours along the last axis.

    Errors are relative to the range of the five, and NaN where they are all equal.
    """
    offsets = [slice(start, len(x) - 4 + start) for start in (0, 1, 3, 4)]
    gaps = [x[offset] - x[2:-2] for offset in offsets]
    changes = np.array([y[..., offset] - y[..., 2:-2] for offset in offsets])
    error = sum(
        change * np.prod([other / (other - gap) for other in gaps if other is not gap], axis=0)
        for gap, change in zip(gaps, changes, strict=True)
    )
    return np.abs(error) / (changes.max(axis=0).clip(min=0) - changes.min(axis=0).clip(max=0))


def _is_smooth_curve(child: _Column, parent: _Column) -> bool:
    order = np.argsort(parent.values)
    x, y = parent.values[order], child.values[order]
    tied = np.diff(x, prepend=np.nan) == 0
    if (tied & (np.abs(np.diff(y, prepend=y[0])) > child.tolerance(y))).any():
        return False
    knots = np.flatnonzero(~tied)
    knots = knots[:: len(knots) // _KNOTS + 1]
    errors = _interpolation_errors(x[knots], y[knots])
    errors = errors[~np.isnan(errors)]
    return bool(
        len(errors) >= 12
        and np.median(errors) <= 1e-3
        and np.count_nonzero(errors > 0.02) <= min(6, len(errors) // 4)  # room for a kink or two
        and np.abs(np.diff(y[knots])).sum() <= _MOST_TURNS * np.ptp(y)
    )


def _screen_forms(parent: _Column, children: FloatArray) -> BoolArray:
    terms = [np.ones_like(parent.sample), *_powers(parent.standard(parent.sample), 4)]
    terms += [np.log(parent.sample), np.log1p(parent.sample)]
    basis = np.linalg.qr(np.array([term for term in terms if np.isfinite(term).all()]).T)[0]
    return 1 - ((children @ basis) ** 2).sum(axis=1) < _UNEXPLAINED


def _screen_curves(parent: _Column, children: FloatArray) -> BoolArray:
    x, first = np.unique(parent.sample, return_index=True)
    if len(x) < 8:
        return np.zeros(len(children), dtype=bool)
    errors = _interpolation_errors(x, children[:, first])
    return (errors <= 0.01).sum(axis=1) > (errors > 0.01).sum(axis=1)


class _Guess(NamedTuple):
    rank: int
    child: int
    parents: tuple[int, ...]
    terms: Terms | None  # None for a smooth curve


def _single_guesses(columns: Sequence[_Column], unit: FloatArray) -> Iterator[_Guess]:
    """Propose functions of one column. ``unit`` holds the samples, centred and of unit length."""
    reach = (_MOST_TURNS + 2) * np.ptp(unit, axis=1)
    for index, (parent, order) in enumerate(zip(columns, np.argsort(unit, axis=1), strict=True)):
        ordered = unit[:, order]
        steady = np.abs(ordered[:, 1:] - ordered[:, :-1]).sum(axis=1) <= reach
        steady[index] = False
        if not steady.any():
            continue
        children = np.flatnonzero(steady)
        for child in children[_screen_forms(parent, unit[children])]:
            for rank, terms in enumerate(_forms(parent)):
                yield _Guess(min(rank, 3), child, (index,), terms)
        for child in children[_screen_curves(parent, unit[children])]:
            yield _Guess(3, child, (index,), None)


def _product_guesses(columns: Sequence[_Column], unit: FloatArray, count: int) -> Iterator[_Guess]:
    """Propose the first ``count`` columns as combinations of 1, a, b and ab, for all a and b."""
    if len(columns) < 3 or count * count * len(columns) > _MOST_TRIPLES:
        return
    # Gram-Schmidt on moments, for every pair (a, b) and child c at once; axes are a, b, c.
    numeric, tiny = unit[:count], 1e-12
    gram = numeric @ unit.T
    third = np.array([(unit * a) @ numeric.T for a in numeric])
    product_a, product_b = (numeric**2) @ unit.T, numeric @ (unit**2).T
    product_length = (numeric**2) @ (unit**2).T - gram**2 / unit.shape[1]
    b_length = np.maximum(1 - gram**2, tiny)
    product_b -= product_a * gram
    product_length -= product_a**2 + product_b**2 / b_length
    c_a = gram[:, None, :count]
    c_b = gram.T[None] - gram[..., None] * c_a
    third -= product_a[..., None] * c_a + (product_b / b_length)[..., None] * c_b
    left = 1 - c_a**2 - c_b**2 / b_length[..., None]
    left -= third**2 / np.maximum(product_length, tiny)[..., None]
    for a, b, child in np.argwhere(left < _UNEXPLAINED).tolist():
        if a < b and child not in (a, b):
            yield _Guess(4, child, (a, b), lambda u, v: [u * v])
            yield _Guess(5, child, (a, b), _bilinear(columns[a], columns[b]))


def _bilinear(first: _Column, second: _Column) -> Terms:
    def terms(a: FloatArray, b: FloatArray) -> list[FloatArray]:
        a, b = first.standard(a), second.standard(b)
        return [a, b, a * b]

    return terms


def _samples(covariates: Sequence[Covariate]) -> FloatArray:
    rows = spread_rows(len(covariates[0].values), _SAMPLE)
    samples = np.array([covariate.values[rows] for covariate in covariates])
    flat = [
        covariates[index].values for index in np.flatnonzero(np.ptp(samples, axis=1) == 0).tolist()
    ]
    if not flat:
        return samples
    rows = np.append(rows, [(values.argmin(), values.argmax()) for values in flat])
    return np.array([covariate.values[rows] for covariate in covariates])


def find_derived(covariates: Sequence[Covariate]) -> dict[str, tuple[str, ...]]:
    """Return the name of each numeric covariate that others give, with the names of those."""
    numeric = [covariate for covariate in covariates if covariate.levels is None]
    usable = numeric + [covariate for covariate in covariates if covariate.level_count == 2]
    if len(numeric) < 2 or len(numeric[0].values) < _FEWEST_ROWS:
        return {}
    samples = _samples(usable)
    columns = [_Column(*pair) for pair in zip(usable, samples, strict=True)]
    sources: dict[int, tuple[int, ...]] = {}

    def needs(index: int, other: int) -> bool:
        return index == other or any(needs(parent, other) for parent in sources.get(index, ()))

    def preference(guess: _Guess) -> tuple[bool, int, int]:
        # Of ``sales`` and ``lsales``, the name says which came first.
        backwards = any(columns[guess.child].name in columns[p].name for p in guess.parents)
        return backwards, guess.rank, -guess.child

    with np.errstate(all="ignore"):
        unit = samples - samples[:, :1]
        unit /= np.abs(unit).max(axis=1, keepdims=True)
        unit -= unit.mean(axis=1, keepdims=True)
        unit /= np.sqrt((unit**2).sum(axis=1, keepdims=True))
        guesses = [
            *_single_guesses(columns[: len(numeric)], unit[: len(numeric)]),
            *_product_guesses(columns, unit, len(numeric)),
        ]
        for _, index, parent_indices, terms in sorted(guesses, key=preference):
            if index in sources or any(needs(parent, index) for parent in parent_indices):
                continue
            child, parents = columns[index], [columns[parent] for parent in parent_indices]
            if _reproduces(child, parents, terms) if terms else _is_smooth_curve(child, *parents):
                sources[index] = parent_indices
    return {
        columns[index].name: tuple(columns[parent].name for parent in sources[index])
        for index in sorted(sources)
    }
