"""Lean versions of the estimators, for refits and for the sensitivity of the parameters.

They hold arrays only, so they pickle without the user's model. Each works in an orthonormal basis
and steps from the original estimate, so units and collinear columns do no harm. Nuisance
parameters (a scale, a dispersion, a working correlation) stay at their estimates.

A Poisson refit takes a fifth of the CPU time of ``GLM.fit`` from the same start on 200 rows, and a
tenth on 20,000, which is why statsmodels is not called.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, null_space

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.projection import Basis, orthonormal_basis
from statsmodels_zeta.core.records import Refit
from statsmodels_zeta.core.row_passes import sum_rows

MOST_STEPS = 100
_NEAR = 0.1  # standard errors, within which parameters count as the solution


def sum_of_squares(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the weighted sum of squares, with rounding that no number of threads changes."""
    return float(np.einsum("i,i", values, values if weights is None else values * weights))


def product(first: FloatArray | None, second: FloatArray | None) -> FloatArray | None:
    """Multiply weights, of which None stands for ones."""
    if first is None or second is None:
        return second if first is None else first
    return first * second


def _scaled(values: FloatArray, weights: FloatArray | None) -> FloatArray:
    return values if weights is None else (values.T * weights).T


def is_balanced(
    columns: FloatArray, scores: FloatArray, target: Any = 0.0, near: float = _NEAR
) -> bool:
    """Whether each sum of a column times ``scores`` is ``near`` the target, in standard errors."""
    # The mean square keeps a yardstick for a dummy whose only row is fitted exactly.
    floor = 1e-3 * sum_of_squares(scores) / len(scores)

    def moments(part: FloatArray, scores: FloatArray) -> FloatArray:
        return np.array([part @ scores, (part * part) @ (scores**2 + floor)])

    sums, variances = sum_rows(moments, columns.T, scores)
    return bool(np.all((sums - target) ** 2 <= near**2 * variances))


def _solve(matrix: FloatArray, target: FloatArray) -> tuple[Any, FloatArray | None]:
    """Return a solution, and the directions that it leaves open if there are any."""
    if len(matrix) == 0:
        return target, None
    factors, _, solution, _ = lapack.dgesv(matrix, target)
    pivots = np.abs(factors.diagonal())
    if pivots.min() > 1e-10 * pivots.max():
        return solution, None
    return np.linalg.lstsq(matrix, target, rcond=1e-10)[0], null_space(matrix, rcond=1e-10)


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquares:
    """Solves Z'W(y - Xb) = 0, where Z is X unless ``instruments`` gives it.

    Attributes
    ----------
    exog, params : ndarray
    index : ndarray
        The linear predictor at ``params``, with any offset.
    weights : ndarray or None
    instruments : ndarray or None
        Shaped like ``exog``: the Jacobian times the inverse covariance of the errors.
    free : ndarray or None
        Columns that span the directions in which the parameters may move.
    precision : float
        Columns that agree to within this are redundant.
    """

    exog: FloatArray
    params: FloatArray
    index: FloatArray
    weights: FloatArray | None = None
    instruments: FloatArray | None = None
    free: FloatArray | None = None
    precision: float = 1e-12

    @property
    def is_ordinary(self) -> bool:
        """Whether it is weighted least squares, with no instruments and no constraints."""
        return self.instruments is None and self.free is None

    @cached_property
    def basis(self) -> Basis:
        if self.free is None:
            return orthonormal_basis(self.exog, self.weights, self.precision)
        columns, to_free = orthonormal_basis(self.exog @ self.free, self.weights)
        return Basis(columns, self.free @ to_free)

    @cached_property
    def tests(self) -> FloatArray:
        """The weighted instruments, in the coordinates of the basis."""
        if self.instruments is None:
            return _scaled(self.basis.columns, self.weights)
        return _scaled(self.instruments @ self.basis.to_params, self.weights)

    def _slope(self, curvature: FloatArray | None) -> FloatArray:
        return _scaled(self.tests, curvature).T @ self.basis.columns

    @cached_property
    def _projector(self) -> FloatArray:
        return (
            self.tests.T if self.instruments is None else _solve(self._slope(None), self.tests.T)[0]
        )

    def _moved(self, step: FloatArray, unknown: FloatArray | None) -> FloatArray:
        """Return the parameters after a step, with NaN for those that the rows left open."""
        to_params = self.basis.to_params
        params = self.params + to_params @ step
        if unknown is not None:
            lost = np.abs(to_params @ unknown).sum(axis=1) > 1e-6 * np.abs(to_params).sum(axis=1)
            params[lost] = np.nan
        return params

    def refit(self, response: FloatArray, multiplicity: FloatArray | None = None) -> Refit:
        """Estimate again, with each row counted ``multiplicity`` times."""
        change = response - self.index
        if multiplicity is None:
            step, unknown = self._projector @ change, None
        else:
            step, unknown = _solve(self._slope(multiplicity), (change * multiplicity) @ self.tests)
        return Refit(self._moved(step, unknown), self.index + self.basis.columns @ step)

    def _scores(self, response: FloatArray) -> tuple[FloatArray, Any]:
        """Return each row's score at ``params``, and the gradient of any penalty in the basis."""
        return response - self.index, None

    def solves(self, response: FloatArray) -> bool:
        """Whether ``params`` solve the estimating equations on these rows."""
        with np.errstate(all="ignore"):
            scores, pull = self._scores(response)
            if not np.isfinite(scores).all():
                return False
            columns = self.exog if self.instruments is None else self.instruments
            # Most fits are so close that they need no basis.
            if pull is None and is_balanced(columns, _scaled(scores, self.weights), near=1e-5):
                return True
            return is_balanced(self.tests, scores, 0.0 if pull is None else pull)

    def sensitivity(self) -> FloatArray:
        """Return C, for which the error of the parameters is about ``C.T @ resid``."""
        return (self.basis.to_params @ self._projector).T


class Working(NamedTuple):
    """An estimating equation at one linear predictor, by row."""

    mean: FloatArray
    score: FloatArray
    gain: FloatArray  # of the score, for a unit of residual
    curvature: FloatArray  # positive, and close to minus the derivative of the score


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexEstimator(LeastSquares):
    """Solves Z'W score(y, Xb) = penalty b by scoring.

    ``equation(response, index)`` returns a :class:`Working`.
    """

    response: FloatArray
    equation: Any
    penalty: FloatArray | None = None

    @property
    def is_ordinary(self) -> bool:
        return False

    @cached_property
    def _penalty(self) -> tuple[Any, Any]:
        """The gradient of the penalty at the estimate, and its Hessian, in the basis."""
        if self.penalty is None:
            return 0.0, np.zeros((self.tests.shape[1],) * 2)
        pulled = self.basis.to_params.T @ self.penalty
        return pulled @ self.params, pulled @ self.basis.to_params

    def refit(self, response: FloatArray, multiplicity: FloatArray | None = None) -> Refit:
        """Estimate again, with each row counted ``multiplicity`` times."""
        pull, stiffness = self._penalty
        position, step = np.zeros((2, self.tests.shape[1]))
        unknown, last = None, np.inf
        with np.errstate(all="ignore"):
            for _ in range(MOST_STEPS):
                now = self.equation(response, self.index + self.basis.columns @ (position + step))
                score = _scaled(now.score, multiplicity) @ self.tests
                score -= pull + stiffness @ (position + step)
                size = float(score @ score)
                slope = self._slope(product(now.curvature, multiplicity)) + stiffness
                valid = np.isfinite(size + slope.sum()) and now.curvature.min() >= 0
                if not (valid and size <= 4 * last):
                    step = step / 2  # it overshot, or left the domain of the mean
                    continue
                position, last = position + step, size
                step, unknown = _solve(slope, score)
                if size <= 1e-16 * self._noise:
                    return Refit(self._moved(position, unknown), now.mean)
            mean = self.equation(response, self.index + self.basis.columns @ position).mean
        return Refit(np.full_like(self.params, np.nan), mean)

    def _scores(self, response: FloatArray) -> tuple[FloatArray, Any]:
        pull = None if self.penalty is None else self._penalty[0]
        return self.equation(response, self.index).score, pull

    @cached_property
    def _noise(self) -> float:
        """The expected squared length of the score, which is the yardstick of convergence."""
        score = self.equation(self.response, self.index).score
        return float((_scaled(self.tests, score) ** 2).sum())

    def sensitivity(self) -> FloatArray:
        """Return C from the observed slope of the equation, which holds for a wrong model too."""
        now = self.equation(self.response, self.index)
        # A step that moves the mean by a millionth of a typical residual.
        step = 1e-6 * np.abs(now.score).sum() / now.curvature.sum()
        above, below = self.index + step, self.index - step
        with np.errstate(all="ignore"):
            change = self.equation(self.response, below).score
            change = (change - self.equation(self.response, above).score) / (above - below)
        slope = self._slope(np.where(np.isfinite(change), change, now.curvature))
        solved = _solve(slope + self._penalty[1], _scaled(self.tests, now.gain).T)[0]
        return (self.basis.to_params @ solved).T
