"""Gaussian likelihoods of nearest-neighbour autoregressions, from a few cross-products.

With W the neighbour sums times their coefficients θ, the precision is (I - W)^order / σ²: order 1
is the conditional model and order 2 the simultaneous one. Its quadratic form is a polynomial in θ
whose coefficients are computed once, and its determinant is a sum over frequencies.

Arrays of sites have variables on axis 0, and the lattice on the other axes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from statsmodels_zeta.core.arrays import FloatArray

ORDERS = {"sar": 2, "car": 1}
_NODES = 160
_MOST_STEPS = 300


def _along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (slice(None),) * (axis + 1) + (slice(start, stop),)


def neighbour_sum(sites: FloatArray, axis: int) -> FloatArray:
    """Add the two neighbours along a lattice axis, with zeros beyond the edges."""
    before, after, total = _along(axis, None, -1), _along(axis, 1, None), np.zeros_like(sites)
    total[before] = sites[after]
    total[after] += sites[before]
    return total


def _mean_products(first: FloatArray, second: FloatArray) -> FloatArray:
    products = first.reshape(len(first), -1) @ second.reshape(len(second), -1).T
    return (products + products.T) / (2 * first[0].size)


def lag_products(sites: FloatArray, lag: Any) -> FloatArray:
    """Return mean cross-products over all the pairs of sites that lie ``lag`` apart."""
    first = second = sites
    for axis, step in enumerate(lag):
        first = first[_along(axis, max(step, 0), min(step, 0) or None)]
        second = second[_along(axis, max(-step, 0), min(-step, 0) or None)]
    return _mean_products(first, second)


def _table(sites: FloatArray, order: int, entry: Callable[[int, int], Any]) -> FloatArray:
    """Fill T, for which the quadratic form is the sum of v[a] v[b] T[a, b] with v = (1, θ)."""
    table = np.zeros((sites.ndim, sites.ndim, len(sites), len(sites)))
    for a, b in combinations_with_replacement(range(sites.ndim), 2):
        if order == 2 or a == 0:
            table[a, b] = entry(a, b)
        if order == 2:
            table[b, a] = table[a, b]
    return table


def _filtered_form(sites: FloatArray, order: int, sums: Callable[..., FloatArray]) -> FloatArray:
    parts = [sites, *(-sums(sites, axis) for axis in range(sites.ndim - 1))]
    return _table(sites, order, lambda a, b: _mean_products(parts[a], parts[b]))


def zero_form(sites: FloatArray, order: int) -> FloatArray:
    """The form with zeros beyond the edges."""
    return _filtered_form(sites, order, neighbour_sum)


def periodic_form(sites: FloatArray, order: int) -> FloatArray:
    """The form on a torus, which is the sum of the periodogram over the spectral density."""
    return _filtered_form(sites, order, lambda z, k: np.roll(z, 1, k + 1) + np.roll(z, -1, k + 1))


def pairs_form(sites: FloatArray, order: int) -> FloatArray:
    """Guyon's form, in which each lag's products are divided by their number.

    It need not be positive, which regressors would exploit, so theirs is the form of differences.
    """
    form, response = differences_form(sites, order), sites[:1]
    steps = np.eye(sites.ndim, sites.ndim - 1, -1, dtype=int)

    def entry(a: int, b: int) -> FloatArray:
        if a == 0:
            return lag_products(response, steps[b]) * (-2 if b else 1)
        lags = steps[a] + steps[b], steps[a] - steps[b]
        return 2 * (lag_products(response, lags[0]) + lag_products(response, lags[1]))

    form[:, :, :1, :1] = _table(response, order, entry)
    return form


def differences_form(sites: FloatArray, order: int) -> FloatArray:
    """The form as mean squares of differences, each over the places where it exists.

    It is unbiased for a stationary field, like Guyon's. But it is also a sum of squares, so that
    large values at the edges do not swamp it when the dependence is strong.
    """
    signs, once = [], [sites]
    for axis in range(sites.ndim - 1):
        ahead, behind = sites[_along(axis, 1, None)], sites[_along(axis, None, -1)]
        # Where neighbours are negatively correlated, their sums play the part of differences.
        signs.append(1 if np.vdot(ahead[0], behind[0]) >= 0 else -1)
        once.append(ahead - behind if signs[-1] > 0 else ahead + behind)

    def entry(a: int, b: int) -> FloatArray:
        values = once[b]
        if a:
            ahead, behind = values[_along(a - 1, 1, None)], values[_along(a - 1, None, -1)]
            values = ahead - behind if signs[a - 1] > 0 else ahead + behind
        return _mean_products(values, values)

    # I - W = (1 - 2 Σ sθ) I + Σ sθ D'D, with s the sign and D the difference along each axis.
    change = np.diag([1.0, *signs])
    change[0, 1:] = -2 * np.array(signs)
    left = change if order == 2 else np.eye(sites.ndim)
    return np.einsum("ac,bd,abij->cdij", left, change, _table(sites, order, entry))


class Spectrum(NamedTuple):
    """Eigenvalues 2 cos ω of the neighbour sums, a row for each axis, and their weights."""

    values: FloatArray
    weights: FloatArray


def _product(axes: list[tuple[FloatArray, FloatArray]]) -> Spectrum:
    values = np.array(np.meshgrid(*(axis[0] for axis in axes), indexing="ij", copy=False))
    weights = reduce(np.multiply.outer, (axis[1] for axis in axes))
    return Spectrum(values.reshape(len(axes), -1), weights.ravel())


def zero_spectrum(shape: tuple[int, ...]) -> Spectrum:
    """The exact eigenvalues with zeros beyond the edges, in the order of the sine transform."""
    angles = [np.pi * np.arange(1, side + 1) / (side + 1) for side in shape]
    return _product([(2 * np.cos(angle), np.full(len(angle), 1 / len(angle))) for angle in angles])


@cache
def stationary_spectrum(axes: int) -> Spectrum:
    """A quadrature over all frequencies, whose nodes crowd where a spectral density can peak."""
    nodes, weights = special.roots_legendre(_NODES)
    cosines = np.cos(np.pi * (nodes + 1) / 2)
    # Stretched by 1e-8 to reach ±2, so that only stationary models have a finite likelihood.
    return _product([(2 * cosines / cosines[0], weights / 2)] * axes)


class ProfilePoint(NamedTuple):
    """Neighbour coefficients, with the mean and variance that are best for them."""

    coefs: FloatArray
    loss: float  # minus the log-likelihood of a site, less its constant
    contrast: FloatArray  # 1 for the response, then minus each regressor's coefficient
    products: FloatArray  # the form at these coefficients
    variance: float
    gaps: FloatArray  # the eigenvalues of I - W


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The likelihood of a form whose first variable is the response, and the rest regressors."""

    form: FloatArray
    spectrum: Spectrum
    order: int

    def profile(self, coefs: FloatArray) -> ProfilePoint | None:
        """Return the best fit with these coefficients, or None if they give no valid model."""
        gaps, powers = 1 - coefs @ self.spectrum.values, np.append(1.0, coefs)
        products = np.einsum("a,b,abij->ij", powers, powers, self.form)
        if gaps.min() <= 0 or np.linalg.eigvalsh(products)[0] <= 0:
            return None
        contrast = np.append(1.0, -np.linalg.solve(products[1:, 1:], products[1:, 0]))
        variance = float(products[0] @ contrast)
        loss = (np.log(variance) - self.order * self.spectrum.weights @ np.log(gaps)) / 2
        return ProfilePoint(coefs, loss, contrast, products, variance, gaps)

    def _moments(self, at: ProfilePoint) -> tuple[FloatArray, FloatArray]:
        ratios = self.spectrum.values / at.gaps
        return ratios @ self.spectrum.weights, (ratios * self.spectrum.weights) @ ratios.T

    def information(self, at: ProfilePoint) -> FloatArray:
        """Return a site's expected information on the coefficients, with σ² unknown."""
        first, second = self._moments(at)
        return self.order**2 / 2 * (second - np.outer(first, first))

    def _newton(self, at: ProfilePoint) -> tuple[FloatArray, float]:
        """Return a step, and twice the fall in the loss that it promises."""
        table = self.form @ at.contrast @ at.contrast / at.variance
        table = table + table.T
        rise, (first, second) = table[1:] @ np.append(1.0, at.coefs), self._moments(at)
        slope = (rise + self.order * first) / 2
        bend = (table[1:, 1:] - np.outer(rise, rise) + self.order * second) / 2
        if np.linalg.eigvalsh(bend)[0] <= 0:
            bend = self.information(at)
        if np.linalg.cond(bend) > 1e15:  # the likelihood grows without limit at the boundary
            return np.zeros_like(slope), np.inf
        step = -np.linalg.solve(bend, slope)
        return step, float(-slope @ step)

    def maximise(self, nobs: int) -> tuple[ProfilePoint, bool]:
        """Return the estimate, and whether it is within 0.01 standard errors of the maximum."""
        best = self.profile(np.zeros(len(self.spectrum.values)))
        assert best is not None
        for _ in range(_MOST_STEPS):
            step, promise = self._newton(best)
            trials = (self.profile(best.coefs + step / 2**halvings) for halvings in range(50))
            if promise < 1e-14:
                best = next(trials) or best  # too small a gain to see, but it doubles the digits
                break
            better = next((trial for trial in trials if trial and trial.loss < best.loss), None)
            if better is None:
                break
            best = better
        return best, nobs * promise < 1e-4
