"""What the results of a nonlinear fit need from their model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.observations import Observations
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.records import Refit
from statsmodels_zeta.models.nonlinear.fitting import Regression
from statsmodels_zeta.models.nonlinear.groups import Mean
from statsmodels_zeta.models.nonlinear.problem import Problem
from statsmodels_zeta.models.nonlinear.solver import solve

_REFIT_STEPS = 200


class NonlinearSpecification:
    """A mean with its rows and bounds. :class:`NonlinearModel` reads them, and fits."""

    mean: Mean
    sample: Observations
    lower: FloatArray
    upper: FloatArray
    formula: str | None = None

    @property
    def endog(self) -> FloatArray:
        """The response on the rows that are used."""
        return self.sample.response

    @property
    def endog_names(self) -> str:
        """The name of the response."""
        return self.sample.response_name

    @property
    def weights(self) -> FloatArray:
        """The weight of each row that is used."""
        return np.ones(len(self.endog)) if self.sample.weights is None else self.sample.weights

    @property
    def exog_names(self) -> list[str]:
        """The names of the parameters, under statsmodels' name for them."""
        return list(self.mean.param_names)

    def _regression(self) -> Regression:
        inputs = self.sample.inputs
        return Regression(self.mean, inputs, self.endog, self.weights, self.lower, self.upper)

    def problem(self) -> Problem:
        """Return the least-squares problem on the rows that are used."""
        return self._regression().problem

    def refit(
        self,
        params: FloatArray,
        free: BoolArray,
        settings: Mapping[str, Any],
        response: FloatArray,
        multiplicity: FloatArray | None = None,
    ) -> Refit:
        """Estimate the ``free`` parameters again from ``params``; they are NaN if that fails."""
        base = self.problem().pinned(~free, params)
        root = base.root if multiplicity is None else base.root * np.sqrt(multiplicity)
        problem = replace(base, response=response, root=root, **settings)
        with serial_blas(), np.errstate(all="ignore"):
            solution = solve(problem, params, _REFIT_STEPS)
            fitted = np.array(problem.mean(solution.point.params), dtype=float)
        # The lowest sum of squares is still useful where its parameters are not.
        return Refit(np.where(solution.converged, solution.point.params, np.nan)[free], fitted)

    def __getstate__(self) -> dict[str, Any]:
        from joblib import wrap_non_picklable_objects

        # Lambdas and modules do not survive plain pickling; the wrapper vanishes on loading.
        return vars(self) | {"mean": wrap_non_picklable_objects(self.mean, keep_wrapper=False)}
