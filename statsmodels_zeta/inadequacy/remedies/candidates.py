"""The terms that may be suggested, each with a prior weight that is larger the plainer it is."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.inadequacy.remedies.forms import Form, Support

Product = tuple[Form, ...]  # one form, or two that are multiplied

_KNOTS, _FINER_KNOTS = 12, 8
_PAIR_SHARES = (0.1, 0.35, 0.65, 0.9)  # of the rows, between which a pair's knots lie
_SPLINE_KNOTS = {"spline": (4, 5, 7, 10), "log spline": (4, 6)}
_DOUBTFUL = 0.9  # the credit of a square in a long tail, where a spline is safer
_MOST_VALUES, _MOST_CONTRASTS = 31, 60
# The weights within one covariate or pair. Those of a kind are shared among its knots or sizes.
_WEIGHTS = {
    "line": 0.1,
    "log": 0.15,
    "square": 0.15,
    "root": 0.03,
    "inverse": 0.01,
    "kink": 0.12,
    "step": 0.12,
    "heap": 0.08,
    "spline": 0.12,
    "log spline": 0.04,
    "factor": 0.05,
    "product": 0.5,
    "curved product": 0.25,
    "local product": 0.25,
}
_CURVES = ("log", "square", "root", "inverse", "kink", "spline", "log spline", "factor")


class Candidate(NamedTuple):
    """A term. Those of its ``parts`` that the model holds already are not written again.

    ``credit`` is the share of its gain that counts when it is compared with others.
    """

    kind: str
    covariates: tuple[int, ...]
    parts: tuple[Product, ...]
    weight: float
    credit: float = 1.0

    @property
    def is_curve(self) -> bool:
        """Whether it is a covariate's one curve. Several would cancel, and extrapolate wildly."""
        return self.kind in _CURVES


def _of_kind(
    kind: str, covariates: tuple[int, ...], options: Sequence[Sequence[Product]], share: float
) -> Iterator[Candidate]:
    for parts in options:
        weight = share * _WEIGHTS[kind] / len(options)
        yield Candidate(kind, covariates, tuple(parts), weight)


def _alone(kind: str, options: Sequence[Sequence[Form]], share: float) -> Iterator[Candidate]:
    if options:
        parts = [[(form,) for form in forms] for forms in options]
        yield from _of_kind(kind, (options[0][0].covariate,), parts, share)


def _at_knots(support: Support, knots: list[float], share: float) -> Iterator[Candidate]:
    j = support.place
    yield from _alone("kink", [[Form(j, "line"), Form(j, "above", k)] for k in knots], share)
    yield from _alone("step", [[support.step(k)] for k in knots], share)


def main_terms(
    support: Support, share: float, allows_spline: bool, allows_factor: bool
) -> Iterator[Candidate]:
    """Yield the terms in one covariate, whose weights add up to at most ``share``."""
    j, count = support.place, support.value_count
    if support.covariate.levels is not None:
        if count <= _MOST_CONTRASTS:
            yield from _alone("line", [[Form(j, "levels")]], share)
        return
    line, square = Form(j, "line"), Form(j, "square", support.origin)
    yield from _alone("line", [[line]], share)
    credit = _DOUBTFUL if support.is_long_tailed else 1.0
    yield from (each._replace(credit=credit) for each in _alone("square", [[line, square]], share))
    if (log := support.log) is not None:
        yield from _alone("log", [[log]], share)
        yield from _alone("root", [[Form(j, "root")]], share)
        yield from _alone("inverse", [[Form(j, "inverse")]] * (log.kind == "log"), share)
    yield from _alone("heap", [[Form(j, "equal", value)] for value in support.heaps], share)
    shares = np.linspace(0, 1, _KNOTS + 1 if count > 2 * _KNOTS else 200).clip(0.01, 0.99)
    yield from _at_knots(support, support.knots(support.quantiles(shares)), share)
    if allows_spline:
        has_log = log is not None and log.kind == "log" and support.is_skewed
        for kind, inner in [("spline", line), *[("log spline", log)] * has_log]:
            sizes = [size for size in _SPLINE_KNOTS[kind] if size < count]
            yield from _alone(kind, [[inner, Form(j, kind, size)] for size in sizes], share)  # type: ignore[list-item]
    if allows_factor and count <= _MOST_VALUES and support.has_every_value:
        yield from _alone("factor", [[Form(j, "values")]], share)


def finer_terms(support: Support, known: Sequence[Candidate], near: Candidate) -> list[Candidate]:
    """Return the kinks and steps between the knots of ``known`` that lie next to one ``near``."""
    knots = np.unique([*(each.parts[-1][0].at for each in known), *support.quantiles([0, 1])])
    place = int(knots.searchsorted(near.parts[-1][0].at))
    low, high = knots[max(place - 1, 0)], knots[min(place + 1, len(knots) - 1)]
    between = np.sort(support.inside[(support.inside >= low) & (support.inside <= high)])
    edges = between[np.linspace(0, len(between) - 1, _FINER_KNOTS + 1).astype(np.int64)]
    found = _at_knots(support, support.knots(edges), near.weight / _WEIGHTS[near.kind])
    return [each for each in found if each.kind == near.kind]


def _plain(support: Support) -> list[Form]:
    """Return the covariate as it is usually entered."""
    if support.covariate.levels is not None:
        return [Form(support.place, "levels")]
    return [Form(support.place, "line"), *[support.log] * support.is_skewed]  # type: ignore[list-item]


def _curved(support: Support, most_knots: int) -> list[list[Form]]:
    """Return a parabola and splines, each with the line."""
    if support.covariate.levels is not None:
        return []
    j, line = support.place, Form(support.place, "line")
    sizes = [size for size in (4, 6) if size <= min(most_knots, support.value_count - 1)]
    curves = [Form(j, "square", support.origin)] * (not support.is_long_tailed)
    curves += [Form(j, "spline", size) for size in sizes]
    return [[line, curve] for curve in curves]


def _bent(support: Support, allows_spline: bool) -> list[Form]:
    """Return centred curves, the plainest first."""
    sizes = [size for size in (3, 4, 7) if allows_spline and size <= support.value_count]
    splines = [Form(support.place, "centred spline", size) for size in sizes]
    return splines or [Form(support.place, "square", support.centre)]


def _local(support: Support) -> list[Form]:
    """Return functions that are zero on part of the range."""
    if support.covariate.levels is not None:
        return []
    j, knots = support.place, support.knots(support.quantiles(_PAIR_SHARES))
    hinges = [Form(j, side, knot) for side in ("above", "below") for knot in knots]
    heaps = [Form(j, "equal", value) for value in support.heaps]
    return [*hinges, *map(support.step, knots), *heaps]


def _centred(support: Support) -> list[Form]:
    forms = _plain(support)
    return [f._replace(at=support.centre) if f.kind in ("line", "log") else f for f in forms]


def _crossed(first: Sequence[Form], second: Sequence[Form]) -> list[Product]:
    """Return the products with their margins, so that no covariate's origin matters."""
    return [*((form,) for form in (*first, *second)), *product(first, second)]


def pair_terms(
    first: Support, second: Support, share: float, splines: Sequence[bool]
) -> Iterator[Candidate]:
    """Yield the products of two covariates. ``splines`` says which of them may have one."""
    pair, supports = (first.place, second.place), (first, second)
    width = prod(max(each.covariate.level_count - 1, 1) for each in supports)
    if width > _MOST_CONTRASTS:
        return
    plain = [[[form] for form in _plain(each)] for each in supports]
    yield from _of_kind("product", pair, [_crossed(*both) for both in product(*plain)], share)
    # A factor's contrasts need the margin beside them. Centred numbers can do without.
    has_factor, centred = any(s.covariate.levels for s in supports), [*map(_centred, supports)]
    if has_factor:
        most = [_MOST_CONTRASTS // (2 * width) * allowed for allowed in splines]
        left, right = map(_curved, supports, most)
        found = [_crossed(*both) for both in (*product(left, plain[1]), *product(plain[0], right))]
    else:
        one, two = map(_bent, supports, splines)
        pairs = [*product(one, centred[1]), *product(centred[0], two), *product(one[:2], two[:2])]
        found = [[both] for both in pairs]
    if width <= _KNOTS:
        yield from _of_kind("curved product", pair, found, share)
    local = [_local(each) for each in supports]
    pairs = [*product(local[0], centred[1]), *product(centred[0], local[1])]
    pairs += [(a, b) for a, b in product(*local) if _is_hinge(a) == _is_hinge(b)]
    found = [_crossed([a], [b]) if has_factor else [(a, b)] for a, b in pairs]
    if width <= _KNOTS // 2:
        yield from _of_kind("local product", pair, found, share)


def _is_hinge(form: Form) -> bool:
    return form.kind in ("above", "below")
