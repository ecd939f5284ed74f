"""Rows that depend on their neighbours in space."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.dependence.base import Dependence, deal_groups, group_sums, random_signs

# Tiling s is shifted by s × stride cells along each axis, which spreads the shifts evenly.
_TILINGS = 21
_STRIDES = np.array([1, 13, 4])
MOST_AXES = len(_STRIDES)


@dataclass(frozen=True, eq=False, kw_only=True)
class Spatial(Dependence):
    """Conley's variance, with weights that fall linearly to 0 at ``cutoff`` along each axis.

    The weight of two rows is the share of 21 shifted tilings, of side ``cutoff``, in which they
    lie in one tile. Such weights are positive semidefinite, and take time in proportion to the
    rows however many neighbours each has.

    Attributes
    ----------
    coords : ndarray
        One to three columns.
    cutoff : float
        In the units of ``coords``. ``dataclasses.replace`` gives the kernel of another range.
    """

    coords: FloatArray
    cutoff: float
    cov_type: str = "spatial"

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

    @property
    def tiles(self) -> IntArray:
        """Each row's tile in the unshifted tiling."""
        return self._tiling(0)[self._cells[0]]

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
        return f"spatial, cutoff {self.cutoff:.4g}"

    @property
    def explanation(self) -> str:
        return (
            "Variances allow for dependence between nearby rows, after Conley (1999): "
            f"{self.description}."
        )

    @property
    def dof(self) -> float:
        # Off the diagonal, a triangle's square has two thirds of its area along each axis.
        own = 1 / len(self.coords)
        return 1 / (own + (self.mean_weight - own) * (2 / 3) ** self.coords.shape[1]) - 1

    @property
    def needs_correlation(self) -> bool:
        return True

    def _centred_long_run(self, scores: FloatArray) -> FloatArray:
        sums = self._tile_sums(scores)
        # Centring removes this share of the variance, as it does 1 / G with G clusters.
        return sums.T @ sums / (1 - self.mean_weight)

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        signs = random_signs(rng, self._membership.shape[1], reps)
        return (self._membership @ signs).T.take(self._cells[0], axis=1)

    def blocks(self) -> IntArray:
        return self.tiles

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        # Tiles of twice the side leave fewer rows beside another fold, if there are enough.
        wide = self._tiling(0, 2 * _TILINGS)
        tiles = wide[self._cells[0]] if wide.max() >= 4 * count else self.tiles
        return deal_groups(tiles, count, rng)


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
