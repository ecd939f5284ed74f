"""A fit's coefficients on resampled or reweighted rows, many replications at a time."""

from functools import cached_property

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.diagnostics.robust.influence import Influence

_MOST_STORED = 2**24
_RIDGE = 1e-11


class Refitter:
    """Refits linear least squares by algebra, and other fits by their own estimator.

    A fit that cannot be run again gets one Newton step. A coefficient is NaN where the rows drawn
    do not identify it, or where the estimator failed.
    """

    def __init__(self, influence: Influence) -> None:
        self.influence = influence
        self.fit = influence.fit

    @property
    def iterates(self) -> bool:
        """Whether each replication runs the estimator."""
        closed = self.fit.linear and self.influence.least_squares and not self.fit.absorbed
        return not closed and self.fit.refit is not None

    def counted(self, counts: FloatArray) -> FloatArray:
        """Return the coefficients with each row counted as a row of ``counts`` says."""
        if self.iterates:
            params = np.array([self._run(self.fit.response, row) for row in counts])
            if self._has_sparse_columns:
                # An optimiser leaves a parameter where it was if no row drawn bears on it.
                params[np.isnan(self._newton_step(counts))] = np.nan
            return params
        return self.fit.params + self._newton_step(counts)

    def perturbed(self, errors: FloatArray) -> FloatArray:
        """Return the coefficients for the responses ``fitted + errors``.

        Other than for least squares such a response may be impossible (a negative count), so the
        errors perturb the score instead.
        """
        if self.iterates and self.influence.least_squares and not self.fit.linear:
            return np.array([self._run(self.fit.fitted + row, None) for row in errors])
        return self.fit.params + errors @ self.influence.sensitivity

    def _run(self, response: FloatArray, counts: FloatArray | None) -> FloatArray:
        assert self.fit.refit is not None
        try:
            return np.array(self.fit.refit(response, counts).params)
        except (ArithmeticError, RuntimeError, ValueError):
            return np.full(len(self.fit.params), np.nan)

    @cached_property
    def _has_sparse_columns(self) -> bool:
        return self.influence.least_squares and bool(np.any(self.fit.jacobian == 0))

    @cached_property
    def _factors(self) -> tuple[FloatArray, FloatArray]:
        """Matrices whose cross-product holds the Newton equations, in the orthonormal basis."""
        return self.influence.scores_basis, np.column_stack([self.influence.basis, self.fit.resid])

    @cached_property
    def _products(self) -> FloatArray | None:
        left, right = self._factors
        if left.size * right.shape[1] > _MOST_STORED:
            return None
        return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)

    def _newton_step(self, counts: FloatArray) -> FloatArray:
        left, right = self._factors
        size, to_params = left.shape[1], self.influence.to_params
        if self._products is None:
            equations = np.array([left.T @ (row[:, None] * right) for row in counts])
        else:
            equations = (counts @ self._products).reshape(-1, size, size + 1)
        equations[:, :, :-1] += self.influence.fixed_slope
        equations[:, :, -1] -= self.fit.resid @ left
        # With a faint ridge, a small probe comes back large only along unidentified directions.
        probes = _RIDGE * np.cos(np.outer(np.arange(1, size + 1) ** 2, [1.0, 2.3]))
        sides = np.dstack([equations[:, :, -1], np.tile(probes, (len(counts), 1, 1))])
        solved = to_params @ np.linalg.solve(equations[:, :, :-1] + _RIDGE * np.eye(size), sides)
        lost = np.abs(solved[:, :, 1:]).max(axis=2) > 1e-5 * np.linalg.norm(to_params, axis=1)
        return np.where(lost, np.nan, solved[:, :, 0])
