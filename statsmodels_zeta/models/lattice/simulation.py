"""Gaussian fields from a nearest-neighbour autoregression."""

from collections.abc import Sequence
from math import prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, special

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.models.lattice.likelihood import ORDERS, zero_spectrum

_MOST_SITES = 200_000_000
_MARGIN_IN_RANGES = 12  # leaves a correlation under 1e-4 across the seam of the torus
_PANEL_NODES, _PANEL_PHASE = 12, 20.0  # such a panel integrates so many radians to six digits


def correlation_ranges(coefs: FloatArray) -> FloatArray:
    """Return the distance along each axis over which far correlations fall by a factor e."""
    with np.errstate(divide="ignore"):
        slack = max(1 - 2 * np.abs(coefs).sum(), 1e-300)
        return 1 / np.arccosh(1 + slack / (2 * np.abs(coefs)))


def simulate_lattice(
    shape: int | tuple[int, ...],
    coefs: Any,
    kind: str = "sar",
    *,
    scale: float = 1.0,
    boundary: str = "stationary",
    rng: Seed = None,
) -> FloatArray:
    """Draw a Gaussian autoregression with mean 0 on a line or a grid.

    Parameters
    ----------
    shape : int or tuple of int
    coefs : float or sequence
        The neighbour coefficient of each axis. Their absolute values must sum to less than 1/2.
    kind : {"sar", "car"}
    scale : float
        The variance of the innovations (``"sar"``), or of a site given all others (``"car"``).
    boundary : {"stationary", "zero", "periodic"}
        A window of an infinite field, a field that is 0 beyond its edges, or a torus.
    rng : int or Generator, optional

    Examples
    --------
    >>> simulate_lattice((20, 30), [0.2, 0.1], rng=0).shape
    (20, 30)
    """
    sides = tuple(check_count("each side of shape", side) for side in np.atleast_1d(shape).tolist())
    coefs, power = np.ravel(coefs).astype(float), ORDERS[check_choice("kind", kind, ORDERS)] / 2
    boundary = check_choice("boundary", boundary, ["stationary", "zero", "periodic"])
    if len(coefs) != len(sides):
        raise ValueError(
            f"coefs needs {len(sides)} value(s), one for each axis, received {len(coefs)}"
        )
    if not isinstance(scale, Real) or not 0 < float(scale) < np.inf:
        raise ValueError(f"scale must be a positive variance, received {scale!r}")
    reach = np.cos(np.pi / (np.array(sides) + 1)) if boundary == "zero" else np.ones(len(sides))
    if not reach @ np.abs(coefs) < 0.5:
        raise ValueError(f"the absolute coefs must sum to less than 0.5, received {coefs.tolist()}")
    generator = np.random.default_rng(rng)
    if boundary == "zero":
        _check_size(sides)
        gaps = (1 - coefs @ zero_spectrum(sides).values).reshape(sides)
        return fft.dstn(generator.normal(0, scale**0.5, sides) / gaps**power, 1, norm="ortho")
    if boundary == "periodic":
        axes = [_Axis(side, side) for side in sides]
    else:
        axes = list(map(_stationary_axis, sides, coefs, correlation_ranges(coefs)))
    _check_size(sizes := [axis.size for axis in axes])
    return _filtered(generator.normal(0, scale**0.5, sizes), axes, coefs, power)


class _Axis(NamedTuple):
    """How ``size`` draws become ``side`` sites: on a circle, or as the amplitudes of ``waves``."""

    side: int
    size: int
    frequencies: FloatArray | None = None
    waves: FloatArray | None = None


def _stationary_axis(side: int, coef: float, correlation_range: float) -> _Axis:
    """Return a circle with a margin for the correlation to die out, unless that is wasteful.

    A long range makes a narrow peak in the spectrum. Gauss-Legendre panels that shrink towards the
    peak then integrate it with far fewer frequencies than the circle's even ones.
    """
    circle = side + int(min(_MARGIN_IN_RANGES * correlation_range, _MOST_SITES)) + 1
    even = int(np.pi * side / _PANEL_PHASE) + 1
    halvings = int(np.log2(max(np.pi / even * correlation_range, 1))) + 1
    size = 2 * _PANEL_NODES * (even + halvings)
    if 2 * size > circle or side * size > _MOST_SITES / 10:
        return _Axis(side, fft.next_fast_len(circle, real=True))
    edges = np.pi / even * np.r_[0, 0.5 ** np.arange(halvings, 0, -1), 1 : even + 1]
    nodes, weights = special.roots_legendre(_PANEL_NODES)
    halves = np.diff(edges)[:, None] / 2
    angles = (edges[:-1, None] + halves * (nodes + 1)).ravel()
    angles = angles if coef > 0 else np.pi - angles
    phases, sizes = np.outer(np.arange(side), angles), np.sqrt(halves * weights / np.pi).ravel()
    waves = np.hstack([sizes * np.cos(phases), sizes * np.sin(phases)])
    return _Axis(side, size, np.tile(angles / (2 * np.pi), 2), waves)


def _filtered(noise: FloatArray, axes: list[_Axis], coefs: FloatArray, power: float) -> FloatArray:
    """Give white noise the spectrum of the autoregression."""
    circles = [k for k, axis in enumerate(axes) if axis.waves is None]
    cycles = [fft.fftfreq(a.size) if a.frequencies is None else a.frequencies for a in axes]
    if circles:
        cycles[circles[-1]] = fft.rfftfreq(axes[circles[-1]].size)
        noise = fft.rfftn(noise, axes=circles)
    terms = (2 * c * np.cos(2 * np.pi * f) for c, f in zip(coefs, np.ix_(*cycles), strict=True))
    field = noise / (1 - sum(terms)) ** power
    if circles:
        field = fft.irfftn(field, [axes[k].size for k in circles], circles)
    for axis in axes:  # each in turn goes from first to last
        field = np.moveaxis(field, 0, -1)
        field = field[..., : axis.side] if axis.waves is None else field @ axis.waves.T
    return field.copy()


def _check_size(sizes: Sequence[int]) -> None:
    if prod(sizes) > _MOST_SITES:
        raise LimitError(
            f"a simulation is limited to {_MOST_SITES:,} sites, with a margin for the correlation "
            "to die out; use a smaller shape, weaker coefs or boundary='zero'"
        )
