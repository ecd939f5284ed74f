"""The self-starting curves.

A curve is one function under ``@self_starting``. It returns trial values, in the units of ``x``,
for the parameters that do not enter linearly; the others are found by linear least squares.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray

Grid = dict[str, FloatArray]

_VARIABLE = re.compile(r"\b[a-z]\w*\b(?!\()")


@dataclass(frozen=True)
class Curve:
    """A family of curves in ``x``.

    Attributes
    ----------
    equation : str
    trials : callable
        ``trials(x)`` returns equally long arrays by parameter, from sorted values of ``x``.
    shifted, rescaled : str
        The parameters that change if ``x`` is measured from another origin, or in another unit,
        as it is where its own would put them out of the range of floating point.
    positive : str
        A parameter that the search keeps above 0, where the curve turns into another.
    mirror : callable, optional
        Of two sets of parameters that give the same curve, it returns the conventional one.
    logarithmic : bool
        Whether ``x`` is raised to a power, so that it cannot be negative, and its ratios matter.
    logx : bool
        Whether plots have a logarithmic axis by default.
    """

    name: str
    equation: str
    trials: Callable[[FloatArray], Grid]
    shifted: str = ""
    rescaled: str = ""
    positive: str = ""
    mirror: Callable[..., tuple[float, ...]] | None = None
    logarithmic: bool = False
    logx: bool = False

    @property
    def param_names(self) -> list[str]:
        """The parameters, in the order in which the equation first mentions them."""
        return [name for name in dict.fromkeys(_VARIABLE.findall(self.equation)) if name != "x"]

    def written(self, names: Sequence[str], prefix: str = "") -> str:
        """Return the equation with other names for its parameters, and a prefix for other words."""
        renamed = dict(zip(self.param_names, names, strict=True))
        return re.sub(r"\b[a-z]\w*", lambda m: renamed.get(m[0], prefix + m[0]), self.equation)

    def check(self, x: FloatArray, estimated: int) -> None:
        """Refuse values of ``x`` that cannot determine ``estimated`` parameters of the curve."""
        if self.logarithmic and x.min() < 0:
            raise ValueError(
                f"{self.name} needs values of at least 0, but the least is {x.min():g}; shift them"
            )
        # The first rows usually settle it, without a sort of all.
        if len(np.unique(x[:100])) < estimated and (distinct := len(np.unique(x))) < estimated:
            raise ValueError(
                f"{self.name} has {estimated} parameters, so it needs at least {estimated} "
                f"distinct values of its covariate, received {distinct}"
            )

    def axis(self, x: FloatArray, given: Collection[str]) -> tuple[float, float]:
        """Return an origin and a unit for ``x`` that leave the ``given`` parameters alone."""
        span, least = float(np.ptp(x)), float(x.min())
        shift, rescale = (
            p and set(given).isdisjoint(p.split()) for p in (self.shifted, self.rescaled)
        )
        distant = np.abs(x).min() > 4 * span
        if self.logarithmic:
            return 0.0, least if rescale and distant else 1.0
        odd = rescale and span > 0 and not 0.5 <= span <= 1e4
        unit = 10.0 ** int(np.floor(np.log10(span))) if odd else 1.0
        return least if shift and distant else 0.0, unit


CURVES: dict[str, Curve] = {}


def self_starting(equation: str, **traits: Any) -> Callable[..., Curve]:
    """Register a curve under the name of its function of trial values; see :class:`Curve`."""

    def register(trials: Callable[[FloatArray], Grid]) -> Curve:
        curve = CURVES[trials.__name__] = Curve(trials.__name__, equation, trials, **traits)
        return curve

    return register


def _widths(x: FloatArray, count: int) -> FloatArray:
    """Distances over which a curve may bend: from a few gaps between values to many spans."""
    span = x[-1] - x[0]
    finest = np.clip(np.quantile(np.diff(x), 0.1) / 5, span * 1e-9, span / 50)
    return np.geomspace(finest, 20 * span, count)


def _places(x: FloatArray) -> FloatArray:
    """Where a curve may turn: among the values, and beyond them on both sides."""
    beyond = x[0] + (x[-1] - x[0]) * np.array([-1, -0.3, 0.25, 0.5, 0.75, 1.3, 2])
    return np.concatenate([np.quantile(x, np.linspace(0, 1, 13)), beyond])


def _pairs(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    return np.repeat(first, len(second)), np.tile(second, len(first))


def _signed(values: FloatArray) -> FloatArray:
    return np.concatenate([values, -values])


@self_starting("asym + (r0 - asym) * exp(-exp(lrc) * x)", shifted="r0")
def asymptotic(x: FloatArray) -> Grid:
    """From ``r0`` at 0 towards ``asym``, at the log rate ``lrc``."""
    return {"lrc": -np.log(_widths(x, 40))}


@self_starting(
    "a1 * exp(-exp(lrc1) * x) + a2 * exp(-exp(lrc2) * x)",
    shifted="a1 a2",
    mirror=lambda a1, lrc1, a2, lrc2: (
        (a1, lrc1, a2, lrc2) if lrc1 >= lrc2 else (a2, lrc2, a1, lrc1)
    ),
)
def biexponential(x: FloatArray) -> Grid:
    """A fast and a slow decay."""
    rates = -np.log(_widths(x, 30))
    fast, slow = np.triu_indices(len(rates), 1)
    return {"lrc1": rates[fast], "lrc2": rates[slow]}


@self_starting("asym * exp(-b2 * b3**x)", shifted="b2", rescaled="b3")
def gompertz(x: FloatArray) -> Grid:
    """A lopsided S if ``b2`` is positive, and a convex curve if it is negative."""
    place, width = _pairs(_places(x), _signed(_widths(x, 14)))
    return {"b2": _signed(np.exp(place / width)), "b3": np.tile(np.exp(-1 / width), 2)}


@self_starting("vmax * x / (km + x)")
def michaelis_menten(x: FloatArray) -> Grid:
    """A hyperbola through the origin, whose pole at ``-km`` lies outside the data."""
    widths = _widths(x, 40)
    return {"km": np.concatenate([widths - x[0], -widths - x[-1]])}


@self_starting("asym - drop * exp(-exp(lrc) * x**pwr)", positive="pwr", logarithmic=True)
def weibull(x: FloatArray) -> Grid:
    """From ``asym - drop`` at 0 towards ``asym``, with a positive power."""
    scale, pwr = _pairs(np.append(_places(x), x[x > 0][0] / 4), np.geomspace(0.2, 50, 16))
    return {"lrc": -pwr * np.log(scale), "pwr": pwr}


def _midpoints_and_scales(x: FloatArray, scales: FloatArray) -> Grid:
    return dict(zip(("xmid", "scal"), _pairs(_places(x), scales), strict=True))


@self_starting("asym / (1 + exp((xmid - x) / scal))")
def logistic(x: FloatArray) -> Grid:
    """Between 0 and ``asym``, halfway at ``xmid``; it tends to 0 on the right if ``scal`` < 0."""
    return _midpoints_and_scales(x, _signed(_widths(x, 16)))


@self_starting(
    "left + (right - left) / (1 + exp((xmid - x) / scal))",
    mirror=lambda a, b, xmid, scal: (a, b, xmid, scal) if scal > 0 else (b, a, xmid, -scal),
)
def logistic4(x: FloatArray) -> Grid:
    """From the level ``left`` to the level ``right``, halfway at ``xmid``."""
    return _midpoints_and_scales(x, _signed(_widths(x, 16)))


@self_starting(
    "lower + (upper - lower) / (1 + (x / ed50)**slope)",
    mirror=lambda a, b, ed50, slope: (a, b, ed50, slope) if a <= b else (b, a, ed50, -slope),
    logarithmic=True,
    logx=True,
)
def log_logistic(x: FloatArray) -> Grid:
    """From ``upper`` at 0 to ``lower``, halfway at ``ed50``; the other way if ``slope`` < 0."""
    logs = np.log(x[x > 0])
    place, width = _pairs(_places(logs), _signed(_widths(logs, 16)))
    return {"ed50": np.exp(place), "slope": 1 / width}


@self_starting("a * exp(b * x)", shifted="a")
def exponential(x: FloatArray) -> Grid:
    """Growth or decay at the rate ``b``."""
    return {"b": _signed(1 / _widths(x, 40))}


@self_starting("a * x**b", rescaled="a", logarithmic=True)
def power(x: FloatArray) -> Grid:
    """A power law."""
    return {"b": _signed(1 / _widths(np.log(x[x > 0]), 40))}
