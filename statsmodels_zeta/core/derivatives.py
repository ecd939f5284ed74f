"""Derivatives of a function that is known only by its values.

A complex step is exact to rounding, but ``abs``, a cast to float or a conjugate make it wrong
without any error. So each column is checked against differences, which replace it if they disagree.
Those choose their own step and estimate their error, which SciPy offers only from version 1.15.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.tools.numdiff import approx_fprime_cs

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.probing import probing

Function = Callable[[Any], Any]

_COMPLEX_STEP = 1e-30
_AGREEMENT = 1e-7  # relative to the largest entry of a column
_STEP_RATIO = 16.0
_MOST_STEPS = 16


class Derivatives(NamedTuple):
    """A Jacobian, and whether all of it came from complex steps."""

    matrix: FloatArray
    exact: bool


def complex_step(function: Function, params: FloatArray) -> FloatArray | None:
    """Return the unchecked complex-step Jacobian, or None if complex numbers are refused."""
    steps = _COMPLEX_STEP * np.abs(params)
    steps[steps == 0] = _COMPLEX_STEP
    with warnings.catch_warnings(), np.errstate(all="ignore"), probing("complex parameters"):
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        return approx_fprime_cs(params, lambda at: np.asarray(function(at), complex).ravel(), steps)
    return None


class _Slopes(NamedTuple):
    slope: FloatArray
    errors: FloatArray  # by row
    error: float
    size: float
    step: float


class _Section:
    """The function along one parameter."""

    def __init__(self, function: Function, params: FloatArray, index: int, centre: Any) -> None:
        self.function, self.params, self.index = function, params, index
        self.centre = centre.astype(float, copy=False)
        self.precision = np.finfo(centre.dtype if centre.dtype == np.float32 else float).eps
        self.noise = self.precision * np.abs(self.centre).max()
        self.first_step = self.precision ** (1 / 3) * (abs(params[index]) or 1.0)

    def change(self, step: float) -> tuple[FloatArray, float]:
        """Return the change in the function, and the step as rounding left it."""
        shifted = self.params.copy()
        shifted[self.index] += step
        taken = shifted[self.index] - self.params[self.index]
        try:
            return np.asarray(self.function(shifted), dtype=float).ravel() - self.centre, taken
        except (ArithmeticError, ValueError):  # outside the function's domain
            return np.full_like(self.centre, np.nan), taken

    def central(self, step: float) -> tuple[FloatArray, FloatArray]:
        """Return the central difference and the second difference."""
        (up, ahead), (down, behind) = self.change(step), self.change(-step)
        return (up - down) / (ahead - behind), up + down

    def one_sided(self) -> FloatArray:
        """Return a second-order difference on whichever side the function is defined."""
        for step in (self.first_step, -self.first_step):
            (near, taken), (far, _) = self.change(step), self.change(2 * step)
            slope = (4 * near - far) / (2 * taken)
            if np.isfinite(slope).all():
                break
        return slope

    def _trial(self, step: float) -> _Slopes:
        (wide, wide_bend), (narrow, narrow_bend) = self.central(step), self.central(step / 2)
        rounding, bend = 2 * self.noise / step, np.abs(narrow_bend).max()
        errors, size = np.abs(wide - narrow) + rounding, np.abs(narrow).max()
        # A large bend that does not shrink with the step means that it jumps over a feature.
        jumped = bend > max(0.7 * np.abs(wide_bend).max(), 0.1 * size * step, 1e4 * self.noise)
        error = np.inf if jumped or np.isnan(errors).any() else errors.max()
        return _Slopes((4 * narrow - wide) / 3, errors, error, size, step)

    def _walk(self, best: _Slopes, ratio: float) -> _Slopes:
        """Scale the step for as long as the error falls."""
        step = best.step
        for _ in range(_MOST_STEPS):
            if best.error <= self.precision**0.6 * best.size:
                break
            trial = self._trial(step := step * ratio)
            lost_in_rounding = trial.size == 0 < best.size
            if lost_in_rounding or (np.isfinite(best.error) and not trial.error < best.error):
                break
            best = trial if np.isfinite(trial.error) else best
        return best

    def extrapolated(self) -> tuple[FloatArray, FloatArray]:
        """Return the derivative and its error by row, from the step that errs least."""
        first = self._trial(self.first_step)
        best = self._walk(first, 1 / _STEP_RATIO)
        if best is first and np.isfinite(first.error):
            best = self._walk(first, _STEP_RATIO)
        if np.isfinite(best.slope).all():
            return best.slope, best.errors
        slope = self.one_sided()
        return slope, self.precision**0.5 * np.abs(slope) + self.noise / self.first_step

    def settle(self, candidate: FloatArray | None) -> tuple[FloatArray, bool]:
        """Return ``candidate`` and True if differences confirm it, or else the differences."""
        if candidate is None:
            return self.extrapolated()[0], False
        slack = _AGREEMENT * np.abs(candidate).max()
        if np.abs(self.central(self.first_step)[0] - candidate).max() < slack:
            return candidate, True
        slope, error = self.extrapolated()
        if np.isfinite(slack) and not (np.abs(slope - candidate) > 10 * error + slack).any():
            return candidate, True
        return slope, False


def differentiate(function: Function, params: ArrayLike, try_complex: bool = True) -> Derivatives:
    """Return the Jacobian as :func:`jacobian` does, and say how it was found."""
    point = np.array(params, dtype=float).ravel()
    with np.errstate(all="ignore"):
        centre = np.array(function(point.copy())).ravel()
        stepped = complex_step(function, point) if try_complex else None
        matrix, exact = np.empty((len(centre), len(point)), order="F"), True
        for index in range(len(point)):
            section = _Section(function, point, index, centre)
            matrix[:, index], agreed = section.settle(
                None if stepped is None else stepped[:, index]
            )
            exact &= agreed
    return Derivatives(matrix, exact)


def jacobian(function: Function, params: ArrayLike) -> FloatArray:
    """Differentiate a vector-valued function.

    Parameters
    ----------
    function : callable
        ``function(params)`` takes one array and returns n values.
    params : array_like

    Returns
    -------
    ndarray
        A row for each value and a column for each parameter: exact to rounding if the function
        is analytic, and good to about nine digits otherwise.

    Examples
    --------
    >>> jacobian(lambda b: b[0] * np.abs(np.array([1.0, 4.0]) - b[1]), [3, 2]).round(8)
    array([[ 1.,  3.],
           [ 2., -3.]])
    """
    return np.ascontiguousarray(differentiate(function, params).matrix)
