"""Profile-likelihood limits for a function of the parameters (Bates and Watts 1988, chapter 6)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.derivatives import complex_step, differentiate
from statsmodels_zeta.models.nonlinear.problem import Point, finite_jacobian
from statsmodels_zeta.models.nonlinear.solver import descend

_STIFFNESS = 100.0  # of the pull towards a target, relative to the data's hold on the quantity
_STEPS = 200
_FARTHEST = 1e6  # standard errors, beyond which a limit counts as infinite


class ProfileLikelihood:
    """The least sum of squares at each value of ``quantity(params)``.

    One more row pulls the quantity towards a target. Wherever it comes to rest, the parameters are
    the best that give it that value, so the quantity need not be a parameter of the model.
    """

    def __init__(
        self, optimum: Point, quantity: Callable[[Any], Any], error: float, scale: float
    ) -> None:
        self.optimum, self.quantity, self.error, self.scale = optimum, quantity, error, scale
        self.estimate = float(quantity(optimum.params))
        self.exact = differentiate(quantity, optimum.params).exact

    def _slopes(self, params: FloatArray) -> FloatArray:
        stepped = complex_step(self.quantity, params) if self.exact else None
        own = finite_jacobian(lambda at: np.atleast_1d(self.quantity(at)), params, stepped)
        return np.vstack([self.optimum.problem.jacobian(params), own])

    def _pulled(self, distance: float, start: FloatArray) -> FloatArray:
        """Return the best parameters for a target ``distance`` standard errors away."""
        base, quantity = self.optimum.problem, self.quantity
        # A looser pull on a distant target keeps the two parts of the sum comparable.
        weight = _STIFFNESS * np.sqrt(self.scale) / self.error / max(1, abs(distance))
        problem = replace(
            base,
            mean=lambda params: np.append(base.mean(params), quantity(params)),
            gradient=self._slopes,
            response=np.append(base.response, self.estimate + distance * self.error),
            root=np.append(base.root, weight),
        )
        return descend(problem, start, "marquardt", _STEPS)

    def limit(self, reach: float) -> float:
        """Return where the profile t statistic first equals ``reach``, on the side of its sign."""
        path = {0.0: self.optimum.params}

        def excess(distance: float) -> float:
            if distance not in path:
                inner = max((d for d in path if abs(d) < abs(distance)), key=abs)
                path[distance] = self._pulled(distance, path[inner])
            rise = self.optimum.problem.ssr(path[distance]) - self.optimum.ssr
            return np.sqrt(max(rise, 0) / self.scale) - abs(reach)

        # Short steps at first, so as to stay in the valley.
        near, far = 0.0, reach / 4
        while excess(far) < 0:
            value = float(self.quantity(path[far]))
            if abs(value - self.quantity(path[near])) < 1e-6 * self.error * abs(far - near):
                return value  # a bound, or the end of the quantity's range
            if abs(far) > _FARTHEST:
                return np.inf * reach
            near, far = far, far + max(far / 2, reach / 4, key=abs)
        excess(root := brentq(excess, near, far, xtol=1e-7, rtol=1e-7))
        return float(self.quantity(path[root]))
