"""The functions of one covariate that an economist would write, as columns and as text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Covariate

_FAR_FROM_ZERO = 20  # standard deviations, at which powers and products need centring
_FEWEST_ROWS, _LEAST_SHARE = 8, 0.01  # on each side of a knot
_FEWEST_AT_A_VALUE = 5  # with fewer, new data may well hold a value that these rows do not
_SKEW, _KURTOSIS = 1.4, 4.0  # the normal's are 1 and 3
_HEAP = 0.05  # the share of the rows at one value of a continuous variable, as at zero


class Form(NamedTuple):
    """A function of one covariate. ``at`` is its knot or centre, or a spline's number of knots."""

    covariate: int
    kind: str
    at: float = 0.0


def number(value: float) -> str:
    """Print a number in full, without a needless ".0"."""
    return repr(float(value)).removesuffix(".0")


def _less(x: str, at: float) -> str:
    return x if at == 0 else f"{x} {'-' if at > 0 else '+'} {number(abs(at))}"


def square_text(x: str, at: float, unit: float = 1.0) -> str:
    """Write the square about ``at``, measured in ``unit``."""
    if unit != 1:
        return f"I(({f'({_less(x, at)})' if at else x} / {unit:g})**2)"
    return f"I(({_less(x, at)})**2)" if at else f"I({x}**2)"


def _pinned(x: str, knots: float) -> str:
    """Write the natural splines that are zero at both ends, and so leave the line to the model."""
    return f"cr({x}, df={knots - 2:g}, constraints=np.eye({knots:g})[[0, -1]])"


def centred_spline(x: str, knots: float) -> str:
    """Write the natural splines that have mean zero, and so include the line."""
    return f"cr({x}, df={knots - 1:g}, constraints='center')"


# Each kind's values from (x, at), and its text from (the code of x, at).
_KINDS: dict[str, tuple[Callable[[Any, float], Any], Callable[[str, float], str]]] = {
    "line": (lambda x, at: x - at, lambda x, at: f"I({_less(x, at)})" if at else x),
    "log": (
        lambda x, at: np.log(x / (at or 1)),
        lambda x, at: f"np.log({x} / {number(at)})" if at not in (0, 1) else f"np.log({x})",
    ),
    "log1p": (lambda x, _: np.log1p(x), lambda x, _: f"np.log1p({x})"),
    "root": (lambda x, _: np.sqrt(x), lambda x, _: f"np.sqrt({x})"),
    "inverse": (lambda x, _: 1 / x, lambda x, _: f"I(1 / {x})"),
    "square": (lambda x, at: (x - at) ** 2, square_text),
    "above": (lambda x, at: np.maximum(x - at, 0), lambda x, at: f"np.maximum({_less(x, at)}, 0)"),
    "below": (lambda x, at: np.minimum(x - at, 0), lambda x, at: f"np.minimum({_less(x, at)}, 0)"),
    "from": (lambda x, at: x >= at, lambda x, at: f"I({x} >= {number(at)})"),
    "past": (lambda x, at: x > at, lambda x, at: f"I({x} > {number(at)})"),
    "equal": (lambda x, at: x == at, lambda x, at: f"I({x} == {number(at)})"),
}
# The form that each kind of spline is a function of.
SPLINES = {"spline": "line", "log spline": "log"}
INDICATORS = ("from", "past", "equal")
CONSTANT = Form(-1, "constant")


def form_text(form: Form, code: str) -> str:
    """Write a form of the variable whose code is given. A factor's code names its levels."""
    if form.kind == "centred spline":
        return centred_spline(code, form.at)
    if form.kind in SPLINES:
        return _pinned(_KINDS[SPLINES[form.kind]][1](code, 0), form.at)
    if form.kind in _KINDS:
        return _KINDS[form.kind][1](code, form.at)
    return {"levels": code, "values": f"C({code})", "constant": "1"}[form.kind]


def roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits in (``low``, ``high``]; of those, a middle one.

    Examples
    --------
    >>> roundest(-3, 8), roundest(38.2, 44), roundest(0.31, 0.39), roundest(61, 62)
    (0.0, 40.0, 0.35, 62.0)
    """
    if low < 0 <= high:
        return 0.0
    for digits in range(-ceil(log10(max(abs(low), abs(high)))), 330):
        for unit in (10.0**-digits, 5 * 10.0 ** -(digits + 1)):
            middle = floor((low + high) / 2 / unit + 0.5)
            for multiple in (middle, middle + 1, middle - 1):
                if low < (value := round(multiple * unit, digits + 1)) <= high:
                    return float(value)
    return high


@dataclass(frozen=True, eq=False)
class Support:
    """Where a covariate's values lie, which decides the forms that suit it.

    Attributes
    ----------
    place : int
        Among the sample's covariates.
    covariate : Covariate
    inside : ndarray
        Its values in the region.
    """

    place: int
    covariate: Covariate
    inside: FloatArray

    @cached_property
    def _ordered(self) -> FloatArray:
        return np.sort(self.inside)

    @cached_property
    def _tally(self) -> tuple[FloatArray, Any]:
        """The distinct values on all rows, as a formula sees them, and their counts."""
        return np.unique(self.covariate.values, return_counts=True)

    @property
    def value_count(self) -> int:
        """The number of distinct values."""
        return len(self._tally[0])

    @property
    def has_every_value(self) -> bool:
        """Whether each value recurs so often that new rows will hardly bring another."""
        return bool(self._tally[1].min() >= _FEWEST_AT_A_VALUE)

    def quantiles(self, shares: Any) -> FloatArray:
        """Return values that the covariate takes, at these shares of the rows."""
        return self._ordered[(np.asarray(shares) * (len(self._ordered) - 1)).astype(np.int64)]

    @cached_property
    def centre(self) -> float:
        """A round number near the median."""
        low, high = self.quantiles([0.4, 0.6])
        return roundest(low, high) if low < high else float(low)

    @cached_property
    def origin(self) -> float:
        """Zero, or the centre where the values are far from it, as years are."""
        return self.centre * bool(abs(self.centre) > _FAR_FROM_ZERO * self.inside.std())

    @cached_property
    def log(self) -> Form | None:
        """The logarithm, of 1 + x if the covariate is or may be zero."""
        values, counts = self._tally
        # Values that thin out towards zero, as a normal's do, may well reach it in new rows.
        low, high = self.quantiles([0.1, 0.9]) - values[0]
        thins_out = low > high / 5 and self._skew < _SKEW
        if values[0] < 0 or thins_out or self.origin or self.covariate.is_time:
            return None
        may_be_zero = values[0] == 1 and counts[0] < _FEWEST_AT_A_VALUE and not np.any(values % 1)
        return Form(self.place, "log1p" if values[0] == 0 or may_be_zero else "log")

    @cached_property
    def _skew(self) -> float:
        """The length of the upper half of the distribution, over that of the lower."""
        low, middle, high = self.quantiles([0.02, 0.5, 0.98])
        return float((high - middle) / (middle - low)) if low < middle else np.inf

    @property
    def is_skewed(self) -> bool:
        """Whether it has a logarithm, and a long upper tail."""
        return self.log is not None and self._skew > _SKEW

    @cached_property
    def is_long_tailed(self) -> bool:
        """Whether new rows may lie far beyond these, where a power would run away."""
        squares = np.square(self.inside - self.inside.mean())
        return bool(squares @ squares * len(squares) > _KURTOSIS * squares.sum() ** 2)

    @property
    def heaps(self) -> list[float]:
        """The value on which rows pile up, far beyond any other, if there is one."""
        values, counts = self._tally
        second, first = np.argsort(counts)[-2:]
        is_heap = counts[first] > max(_HEAP * counts.sum(), 2 * counts[second])
        return [float(values[first])] * bool(is_heap)

    def knots(self, edges: FloatArray) -> list[float]:
        """Return the roundest number between each two ``edges``, if enough rows lie either side."""
        found = np.array([roundest(low, high) for low, high in pairwise(np.unique(edges).tolist())])
        below = self._ordered.searchsorted(found)
        least = max(_FEWEST_ROWS, _LEAST_SHARE * len(self._ordered))
        return found[(below >= least) & (len(self._ordered) - below >= least)].tolist()

    def step(self, knot: float) -> Form:
        """Return the step at ``knot``, written as x > 0 rather than x >= 1 if that is the same."""
        before = float(self._ordered[self._ordered.searchsorted(knot) - 1])
        is_tied = self._ordered[self._ordered.searchsorted(before) + 1] == before
        if is_tied and roundest(np.nextafter(before, -np.inf), knot) == before:
            return Form(self.place, "past", before)
        return Form(self.place, "from", knot)

    def columns(self, form: Form, x: FloatArray) -> FloatArray:
        """Return a row for each of the form's columns, at the values ``x``."""
        if form.kind in ("levels", "values"):
            return (x == self._tally[0][1:, None]).astype(np.float64)
        if form.kind == "centred spline":
            # The means are those of all rows, of which ``x`` may be a part.
            values, counts = self._tally
            own, whole = (
                np.vstack([each, self.columns(form._replace(kind="spline"), each)])
                for each in (x, values)
            )
            return own - (whole @ counts / counts.sum())[:, None]
        if form.kind in SPLINES:
            from scipy.interpolate import CubicSpline

            inner, count = _KINDS[SPLINES[form.kind]][0], int(form.at)
            values = inner(self._tally[0], 0)  # in order, so that quantiles need no search
            knots = np.interp(
                np.linspace(0, len(values) - 1, count), np.arange(len(values)), values
            )
            return CubicSpline(knots, np.eye(count)[:, 1:-1], bc_type="natural")(inner(x, 0)).T
        return np.asarray(_KINDS[form.kind][0](x, form.at), np.float64)[None]
