"""The self-starting curves.

A curve is one function under ``@_curve``. It returns trial values, in the units of ``x``, for the
parameters that do not enter linearly; the others are found by linear least squares.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray

Trials = dict[str, FloatArray]

_VARIABLE = re.compile(r"\b[a-z]\w*\b(?!\()")


@dataclass(frozen=True)
class Curve:
    """A family of curves in ``x``.

    Attributes
    ----------
    equation : str
    trials : callable
        ``trials(x)`` returns equally long arrays by parameter, from sorted values of ``x``.
    shift, rescale : bool
        Whether ``x`` may be measured from another origin, or in another unit, where its own would
        put a parameter out of the range of floating point. The family must stay the same.
    """

    name: str
    equation: str
    trials: Callable[[FloatArray], Trials]
    shift: bool = False
    rescale: bool = False

    @property
    def param_names(self) -> list[str]:
        """The parameters, in the order in which the equation first mentions them."""
        return [name for name in dict.fromkeys(_VARIABLE.findall(self.equation)) if name != "x"]

    def written(self, names: Sequence[str], prefix: str = "") -> str:
        """Return the equation with other names for its parameters, and a prefix for other words."""
        renamed = dict(zip(self.param_names, names, strict=True))
        return re.sub(r"\b[a-z]\w*", lambda m: renamed.get(m[0], prefix + m[0]), self.equation)

    def axis(self, x: FloatArray) -> tuple[float, float]:
        """Return the origin and the unit for ``x``: 0 and 1 unless these would not do."""
        span, nearest = float(np.ptp(x)), float(np.abs(x).min())
        origin = float(x.min()) if self.shift and nearest > 4 * span else 0.0
        odd = self.rescale and span > 0 and not 0.5 <= span <= 1e4
        return origin, 10.0 ** int(np.floor(np.log10(span))) if odd else 1.0


CURVES: dict[str, Curve] = {}


def _curve(equation: str, shift: bool = False, rescale: bool = False) -> Callable[..., Curve]:
    def register(trials: Callable[[FloatArray], Trials]) -> Curve:
        curve = CURVES[trials.__name__] = Curve(trials.__name__, equation, trials, shift, rescale)
        return curve

    return register


def _widths(x: FloatArray, count: int) -> FloatArray:
    """Distances over which a curve may bend: from a few gaps between values to many spans."""
    span = x[-1] - x[0]
    finest = np.clip(np.quantile(np.diff(x), 0.1) / 2, span * 1e-9, span / 50)
    return np.geomspace(finest, 20 * span, count)


def _places(x: FloatArray) -> FloatArray:
    """Where a curve may turn: among the values, and beyond them on both sides."""
    beyond = x[0] + (x[-1] - x[0]) * np.array([-1, -0.3, 0.25, 0.5, 0.75, 1.3, 2])
    return np.concatenate([np.quantile(x, np.linspace(0, 1, 13)), beyond])


def _pairs(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    return np.repeat(first, len(second)), np.tile(second, len(first))


def _signed(values: FloatArray) -> FloatArray:
    return np.concatenate([values, -values])


@_curve("asym + (r0 - asym) * exp(-exp(lrc) * x)", shift=True)
def asymptotic(x: FloatArray) -> Trials:
    """From ``r0`` at 0 towards ``asym``, at the log rate ``lrc``."""
    return {"lrc": -np.log(_widths(x, 40))}


@_curve("a1 * exp(-exp(lrc1) * x) + a2 * exp(-exp(lrc2) * x)", shift=True)
def biexponential(x: FloatArray) -> Trials:
    """A fast and a slow decay."""
    rates = -np.log(_widths(x, 30))
    fast, slow = np.triu_indices(len(rates), 1)
    return {"lrc1": rates[fast], "lrc2": rates[slow]}


@_curve("asym * exp(-b2 * b3**x)", shift=True, rescale=True)
def gompertz(x: FloatArray) -> Trials:
    """A lopsided S if ``b2`` is positive, and a convex curve if it is negative."""
    place, width = _pairs(_places(x), _signed(_widths(x, 14)))
    return {"b2": _signed(np.exp(place / width)), "b3": np.tile(np.exp(-1 / width), 2)}


@_curve("vmax * x / (km + x)")
def michaelis_menten(x: FloatArray) -> Trials:
    """A hyperbola through the origin, whose pole at ``-km`` lies outside the data."""
    widths = _widths(x, 40)
    return {"km": np.concatenate([widths - x[0], -widths - x[-1]])}


@_curve("asym - drop * exp(-exp(lrc) * x**pwr)")
def weibull(x: FloatArray) -> Trials:
    """From ``asym - drop`` at 0 towards ``asym``, with a positive power."""
    if x[0] < 0:
        raise ValueError(
            f"weibull needs values of at least 0, but the least is {x[0]:g}; shift them"
        )
    scale, power = _pairs(np.append(_places(x), x[x > 0][0] / 4), np.geomspace(0.2, 50, 16))
    return {"lrc": -power * np.log(scale), "pwr": power}


def _midpoints_and_scales(x: FloatArray, scales: FloatArray) -> Trials:
    return dict(zip(("xmid", "scal"), _pairs(_places(x), scales), strict=True))


@_curve("asym / (1 + exp((xmid - x) / scal))")
def logistic(x: FloatArray) -> Trials:
    """Between 0 and ``asym``, halfway at ``xmid``; it tends to 0 on the right if ``scal`` < 0."""
    return _midpoints_and_scales(x, _signed(_widths(x, 16)))


@_curve("left + (right - left) / (1 + exp((xmid - x) / scal))")
def logistic4(x: FloatArray) -> Trials:
    """From the level ``left`` to the level ``right``, halfway at ``xmid``."""
    return _midpoints_and_scales(x, _widths(x, 16))
