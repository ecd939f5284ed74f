"""Rows that depend on their neighbours in space."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import MeanFit, Rows
from statsmodels_zeta.dependence import labels
from statsmodels_zeta.dependence.base import (
    Dependence,
    Pattern,
    deal_groups,
    group_sums,
    reads_cov_type,
)
from statsmodels_zeta.dependence.correlation import Shapes
from statsmodels_zeta.dependence.resampling.draws import random_signs

# Tiling s is shifted by s × stride cells along each axis, which spreads the shifts evenly.
_TILINGS = 21
_STRIDES = np.array([1, 13, 4])
_RANGES = (0.25, 0.5, 1.0, 2.0)  # of the kernels in a working correlation, in cutoffs
_EARTH_RADIUS = 6371.0088  # the mean, in km


@dataclass(frozen=True, eq=False, kw_only=True)
class Spatial(Dependence):
    """Conley's variance, with weights that fall linearly to 0 at ``cutoff`` along each axis.

    The weight of two rows is the share of 21 shifted tilings, of side ``cutoff``, in which they
    lie in one tile. Such weights are positive semidefinite, and take time in proportion to the
    rows however many neighbours each has.

    Attributes
    ----------
    coords : ndarray
        One to three columns. Places on the Earth are points of its sphere, in km.
    cutoff : float
        In the units of ``coords``.
    """

    coords: FloatArray
    cutoff: float
    cov_type: str = "spatial"

    @cached_property
    def _is_on_earth(self) -> bool:
        radii = np.linalg.norm(self.coords, axis=1)
        return self.coords.shape[1] == 3 and np.allclose(radii, _EARTH_RADIUS, rtol=1e-12)

    @cached_property
    def _cells(self) -> tuple[IntArray, IntArray]:
        """Each row's cell, and each occupied cell's place. No tiling splits a cell."""
        axes = np.array(self.coords.T, order="C")
        axes -= axes.min(axis=1, keepdims=True)
        # The offset keeps points of a regular grid away from the cells' edges, and from rounding.
        places = (axes * (_TILINGS / self.cutoff) + 0.318).astype(np.int64)
        codes = _joint_codes(places)
        members = np.empty(codes.max() + 1, np.int64)
        members[codes] = np.arange(len(codes))
        return codes, places[:, members]

    def _tiling(self, shift: int, side: int = _TILINGS) -> IntArray:
        places = self._cells[1]
        return _joint_codes((places + (shift * _STRIDES[: len(places), None]) % _TILINGS) // side)

    @cached_property
    def _membership(self) -> Any:
        """The sparse matrix M, of cells by the tiles of all tilings, whose MM' is the kernel."""
        from scipy.sparse import csr_array

        tiles = np.column_stack([self._tiling(shift) for shift in range(_TILINGS)])
        counts = tiles.max(axis=0) + 1
        tiles += np.cumsum(counts) - counts
        starts = np.arange(0, tiles.size + 1, _TILINGS)
        return csr_array((np.full(tiles.size, _TILINGS**-0.5), tiles.ravel(), starts))

    def _tile_sums(self, values: FloatArray) -> FloatArray:
        return self._membership.T @ group_sums(self._cells[0], values)

    def apply_kernel(self, values: FloatArray) -> FloatArray:
        """Return K @ ``values``, where K holds the weights of all pairs and has a unit diagonal."""
        sums = self._tile_sums(values.reshape(len(values), -1))
        return (self._membership @ sums)[self._cells[0]].reshape(values.shape)

    @cached_property
    def mean_weight(self) -> float:
        """The mean of K, whose reciprocal is the number of independent regions."""
        nobs = len(self.coords)
        return float(np.sum(self._tile_sums(np.ones((nobs, 1))) ** 2)) / nobs**2

    @property
    def description(self) -> str:
        return f"spatial, cutoff {self.cutoff:.4g}" + " km" * self._is_on_earth

    @property
    def explanation(self) -> str:
        return (
            "Variances allow for dependence between nearby rows, after Conley (1999): "
            f"{self.description}."
        )

    @property
    def dof(self) -> float:
        # Off the diagonal, a triangle's square has two thirds of its area along each axis.
        own, axes = 1 / len(self.coords), 2 if self._is_on_earth else self.coords.shape[1]
        return 1 / (own + (self.mean_weight - own) * (2 / 3) ** axes) - 1

    @property
    def needs_correlation(self) -> bool:
        return True

    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray:
        sums = self._tile_sums(np.subtract(scores, means, order="C"))
        # Centring removes this share of the variance, as it does 1 / G with G clusters.
        return sums.T @ sums / (1 - self.mean_weight)

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        signs = random_signs(rng, self._membership.shape[1], reps)
        return (self._membership @ signs).T.take(self._cells[0], axis=1)

    def blocks(self) -> IntArray:
        return self._tiling(0)[self._cells[0]]

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        # Tiles of twice the side leave fewer rows beside another fold, if there are enough.
        wide = self._tiling(0, 2 * _TILINGS)
        tiles = wide[self._cells[0]] if wide.max() >= 4 * count else self.blocks()
        return deal_groups(tiles, count, rng)

    def pattern(self, used: FloatArray, model: FloatArray) -> Pattern:
        kernels = [replace(self, cutoff=self.cutoff * factor) for factor in _RANGES]
        shapes = [k._off_diagonal for k in kernels if k.mean_weight < 0.2 or k is kernels[0]]
        # Random signs estimate the shapes' inner products. They follow place, not row order.
        count = int(np.clip(60_000 // used.size, 1, 100))
        probes = random_signs(np.random.default_rng(0), count, used.size)
        probes = probes[:, np.argsort(np.lexsort(self.coords.T))] * used
        images = np.array([(shape(probes) * used).ravel() for shape in shapes])
        return Shapes(shapes, images @ images.T / count)

    def _off_diagonal(self, vectors: FloatArray) -> FloatArray:
        return self.apply_kernel(vectors.T).T - vectors


@reads_cov_type("spatial")
def _spatial(
    fit: MeanFit,
    noise: FloatArray | None,
    cutoff: Any,
    coords: Any = None,
    latitude: Any = None,
    longitude: Any = None,
) -> Dependence:
    if coords is not None and latitude is None and longitude is None:
        points, units = _read_coords(fit.rows, coords), "the units of coords"
    elif coords is None and latitude is not None and longitude is not None:
        north = _read_angle(fit.rows, "latitude", latitude, -90, 90)
        east = _read_angle(fit.rows, "longitude", longitude, -180, 360)
        points, units = _on_earth(north, east), "km"
    else:
        raise ValueError(
            "cov_type='spatial' needs 'coords' in cov_kwds, or else both 'latitude' and 'longitude'"
        )
    if not isinstance(cutoff, Real) or not 0 < float(cutoff) < np.inf:
        raise ValueError(f"cutoff must be a positive distance, received {cutoff!r}")
    extent = max(map(np.ptp, points.T))
    if extent > 1e15 * float(cutoff):
        raise ValueError(f"cutoff {cutoff:g} is below the precision of coords; check its units")
    spatial = Spatial(coords=points, cutoff=float(cutoff))
    if spatial.mean_weight > 0.5:
        raise ValueError(
            f"cutoff {cutoff:g} makes most rows neighbours, as they span only {extent:g}; "
            f"give a shorter one, in {units}"
        )
    return spatial


def _read_coords(rows: Rows, coords: Any) -> FloatArray:
    axes = [labels.read_numbers("coords", c) for c in labels.read_columns(rows, "coords", coords)]
    if not 1 <= len(axes) <= len(_STRIDES):
        raise ValueError(f"coords needs 1 to {len(_STRIDES)} columns, received {len(axes)}")
    return np.column_stack(axes)


def _read_angle(rows: Rows, name: str, values: Any, low: int, high: int) -> FloatArray:
    """Return a column of degrees in radians."""
    degrees = labels.read_numbers(name, labels.read_column(rows, name, values))
    if degrees.min() < low or degrees.max() > high:
        raise ValueError(
            f"{name} must be in degrees from {low} to {high}, received {degrees.min():g} to "
            f"{degrees.max():g}; check which column is which, or pass projected ones as 'coords'"
        )
    return np.radians(degrees)


def _on_earth(latitude: FloatArray, longitude: FloatArray) -> FloatArray:
    """Return points in km, along the axes that run east, north and up at their centre.

    Within a region, the kernel is then that of a map.
    """
    ring, height = np.cos(latitude), np.sin(latitude)
    turned = longitude - np.angle(ring @ np.exp(1j * longitude))
    meridian = ring * np.cos(turned) + 1j * height
    meridian *= np.exp(-1j * np.angle(meridian.sum()))
    return _EARTH_RADIUS * np.column_stack([ring * np.sin(turned), meridian.imag, meridian.real])


def _joint_codes(places: IntArray) -> IntArray:
    """Number the distinct columns of ``places`` in sorted order."""
    codes = np.zeros(places.shape[1], np.int64)
    for axis in places:
        if axis.max() > 2**31:
            axis = pd.factorize(axis, sort=True)[0]
        codes = codes * (axis.max() + 1) + axis
        if codes.max() < 8 * len(codes):
            codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        else:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes
