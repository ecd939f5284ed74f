"""Gaussian fields from a nearest-neighbour autoregression."""

from math import prod
from numbers import Real
from typing import Any

import numpy as np
from scipy import fft

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.models.lattice.likelihood import ORDERS, zero_spectrum

_MOST_SITES = 200_000_000
_MARGIN_IN_RANGES = 12  # leaves a correlation under 1e-4 across the seam of the torus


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
    margins = (
        _MARGIN_IN_RANGES * correlation_ranges(coefs) if boundary == "stationary" else 0 * reach
    )
    if not prod(margins + sides) <= _MOST_SITES:
        raise LimitError(
            f"a simulation is limited to {_MOST_SITES:,} sites, with a margin for the correlation "
            "to die out; use a smaller shape, weaker coefs or boundary='zero'"
        )
    generator = np.random.default_rng(rng)
    if boundary == "zero":
        gaps = (1 - coefs @ zero_spectrum(sides).values).reshape(sides)
        return fft.dstn(generator.normal(0, scale**0.5, sides) / gaps**power, 1, norm="ortho")
    torus = sides
    if boundary == "stationary":
        torus = tuple(fft.next_fast_len(int(side) + 1, real=True) for side in margins + sides)
    cycles = np.ix_(*map(fft.fftfreq, torus[:-1]), fft.rfftfreq(torus[-1]))
    gaps = 1 - sum(2 * coef * np.cos(2 * np.pi * f) for coef, f in zip(coefs, cycles, strict=True))
    field = fft.irfftn(fft.rfftn(generator.normal(0, scale**0.5, torus)) / gaps**power, torus)
    return field[tuple(map(slice, sides))].copy()
