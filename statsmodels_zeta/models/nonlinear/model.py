"""Nonlinear least squares, from a formula or a Python function."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import (
    CollinearityWarning,
    ConvergenceWarning,
    EstimationWarning,
)

from statsmodels_zeta.adapters.columns import as_numbers, check_finite
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, caller_namespace, reads_formulas
from statsmodels_zeta.adapters.formulas.syntax import quoted
from statsmodels_zeta.adapters.observations import name_of, observe
from statsmodels_zeta.adapters.rows import PANDAS, as_table, one_column
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.models.nonlinear.curves import CURVES
from statsmodels_zeta.models.nonlinear.fitting import minimise
from statsmodels_zeta.models.nonlinear.formula import read_nonlinear_formula
from statsmodels_zeta.models.nonlinear.function import FunctionMean, function_start, split_exog
from statsmodels_zeta.models.nonlinear.groups import Mean, read_vary, split_by_groups
from statsmodels_zeta.models.nonlinear.results import NonlinearResults
from statsmodels_zeta.models.nonlinear.specification import NonlinearSpecification
from statsmodels_zeta.models.nonlinear.starts import (
    by_parameter,
    read_bounds,
    read_start,
    stem,
)

_MOST_PARAMS = 1000


class NonlinearModel(NonlinearSpecification):
    """A regression whose mean is any function of its parameters, fitted by least squares.

    Parameters
    ----------
    endog : array_like
        The response.
    exog : array_like, DataFrame or dict
        The covariates. ``func`` receives their complete rows in the same layout.
    func : callable or str
        ``func(x, *params)``, or the name of a self-starting curve such as ``"gompertz"``.
    start : dict or sequence, optional
        Starting values, whose order is that of the results. The default is the function's own
        default arguments. A parameter without one, or with None, is searched for.
    jacobian : callable, optional
        ``jacobian(x, *params)`` returns a column of derivatives for each parameter.
    vary : dict, optional
        ``{parameter: column}`` gives the parameter a value for each level of that column of
        ``exog``, named ``parameter[level]``. The other parameters are shared.
    weights : array_like, optional
        Inversely proportional to the error variance, as in ``WLS``.
    bounds : dict or tuple, optional
        ``{name: (low, high)}``, with None for no limit, or SciPy's ``(lower, upper)``. Equal
        limits fix a parameter.
    missing : {"drop", "raise"}

    Examples
    --------
    >>> x = np.linspace(0, 4, 50)
    >>> y = 3 * np.exp(-0.5 * x) + np.random.default_rng(0).normal(0, 0.01, 50)
    >>> fit = NonlinearModel(y, x, lambda x, a, b: a * np.exp(-b * x), start=[1, 1]).fit()
    >>> fit.params.round(1).to_dict()
    {'a': 3.0, 'b': 0.5}
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        func: Callable[..., Any] | str,
        start: Any = None,
        *,
        jacobian: Callable[..., Any] | None = None,
        vary: Mapping[str, str] | None = None,
        weights: Any = None,
        bounds: Any = None,
        missing: str = "drop",
    ) -> None:
        name, column = name_of(endog), one_column("endog", endog)
        endog = pd.Series(column, endog.index) if isinstance(endog, PANDAS) else column
        columns, layout = split_exog(exog, len(endog))
        vary, groups = read_vary(vary, columns)
        if isinstance(func, str):
            curve, covariates = check_choice("func", func, CURVES), [*columns.keys() - groups]
            if len(covariates) != 1 or jacobian is not None:
                raise ValueError(f"{curve} takes one covariate and no jacobian")
            name += "_" * (name in columns)
            left, right = map(quoted, (name, *covariates))
            self.start = read_start("start", start, CURVES[curve].param_names)
            self._read(
                f"{left} ~ {curve}({right})", columns | {name: endog}, {}, groups, weights, missing
            )
        else:
            self.start = function_start(func, start)
            names = dict.fromkeys(stem(key) if stem(key) in vary else key for key in self.start)
            self.mean = FunctionMean(tuple(names), func, jacobian, list(columns), layout)
            table = exog if isinstance(exog, pd.DataFrame) else columns
            self.sample = observe(
                name, endog, columns, table, inputs=columns, weights=weights, missing=missing
            )
        self._complete(vary, bounds)

    @classmethod
    @reads_formulas
    def from_formula(
        cls,
        formula: str,
        data: Any,
        start: Mapping[str, float | None] | Sequence[str] | None = None,
        *,
        vary: Mapping[str, str] | None = None,
        weights: Any = None,
        bounds: Any = None,
        missing: str = "drop",
        eval_env: EvalEnv = 0,
    ) -> "NonlinearModel":
        """Build a model from an arithmetic expression, or from a self-starting curve.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ a * exp(-b * x)"`` or ``"y ~ gompertz(x)"``. A name is a parameter if it
            is in ``start``, else a column of ``data``, else a variable of the caller. The formula
            is run as Python code.
        data : DataFrame or dict
        start : dict or list, optional
            Starting values by name, or the names alone. A self-starting curve needs neither.
        vary, weights, bounds, missing
            As in the class. ``weights`` may name a column.
        eval_env : int or dict
            Where a formula finds the names that are not in the data, as in statsmodels.

        Examples
        --------
        >>> data = {"dose": [1, 2, 4, 8, 16], "rate": [2.0, 3.3, 5.0, 6.7, 8.0]}
        >>> fit = NonlinearModel.from_formula("rate ~ michaelis_menten(dose)", data).fit()
        >>> fit.params.round().to_dict()
        {'vmax': 10.0, 'km': 4.0}
        """
        model = cls.__new__(cls)
        table = {} if data is None else as_table(data)
        model.start, (vary, groups) = read_start("start", start), read_vary(vary, table)
        model._read(formula, table, caller_namespace(), groups, weights, missing)
        model._complete(vary, bounds)
        return model

    def _read(
        self,
        formula: str,
        table: Any,
        namespace: Mapping[str, Any],
        groups: Mapping[str, Any],
        weights: Any,
        missing: str,
    ) -> None:
        names = list(dict.fromkeys(map(stem, self.start)))
        response, mean, columns = read_nonlinear_formula(formula, table, names, namespace)
        inputs, raw = mean.inputs(columns), mean.variables(columns) | dict(groups)
        if response.name in raw:
            raise ValueError(f"the response {response.name!r} occurs on both sides of the formula")
        endog = response.evaluate(columns)
        self.sample = observe(
            response.name, endog, raw, table, inputs=inputs, weights=weights, missing=missing
        )
        for key, term in mean.terms.items():
            check_finite(term.name, self.sample.inputs[key])
        self.mean, self.formula = mean, formula

    def _complete(self, vary: Mapping[str, str], bounds: Any) -> None:
        for name, column in self.sample.columns.items():
            if column.dtype.kind == "f":
                check_finite(name, as_numbers(name, column))
        if vary:
            self.mean, self.sample = split_by_groups(self.mean, self.sample, vary)
        names, nobs = self.exog_names, len(self.endog)
        if len(names) > _MOST_PARAMS:
            raise LimitError(f"a model may have {_MOST_PARAMS} parameters, received {len(names)}")
        if nobs <= len(names):
            raise ValueError(
                f"{len(names)} parameters need at least {len(names) + 1} complete rows, "
                f"received {nobs}"
            )
        self.lower, self.upper = read_bounds(bounds, names)
        self.mean = self._mean_for(self._starting_values(None))

    def _mean_for(self, start: FloatArray) -> Mean:
        """Return the mean in which the bounds and ``start`` stand for the curve as written."""
        if (call := self.mean.call) is None:
            return self.mean
        stems = np.array([stem(name) for name in self.exog_names])
        bounded = stems[np.isfinite(self.lower) | np.isfinite(self.upper)]
        started = not set(stems[~np.isnan(start)]).isdisjoint(call.param_names)
        return self.mean.with_axis(
            self.sample.inputs, call.param_names if started else list(bounded)
        )

    def _starting_values(self, start_params: Any) -> FloatArray:
        """Return a value for each parameter, or NaN."""
        names = self.exog_names
        given = by_parameter("start", self.start, names)
        given |= by_parameter(
            "start_params", read_start("start_params", start_params, names), names
        )
        return np.array([given.get(name, np.nan) for name in names])

    def _within_bounds(self, start: FloatArray) -> FloatArray:
        for name, value, low, high in zip(
            self.exog_names, start, self.lower, self.upper, strict=True
        ):
            if low < high and (value < low or value > high):
                raise ValueError(
                    f"the starting value of {name} must lie within its bounds, {low:g} to "
                    f"{high:g}, received {value:g}"
                )
        return np.where(self.lower == self.upper, self.lower, start)

    def fit(
        self,
        start_params: Any = None,
        *,
        search: bool | str = "auto",
        maxiter: int = 2000,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> NonlinearResults:
        """Minimise the weighted sum of squares.

        Parameters
        ----------
        start_params : dict or sequence, optional
            Replaces the model's starting values.
        search : {"auto", True, False}
            Whether to look for lower minima than the one that the start leads to. ``"auto"`` does
            so unless that minimum is near the start and leaves little to explain.
        maxiter : int
            The most steps from any one start.
        cov_type, cov_kwds
            As in :meth:`NonlinearResults.get_robustcov_results`.
        use_t : bool, optional
            By default, Student's t serves the classical covariance, and the normal the others.

        Warns
        -----
        ConvergenceWarning
            If no minimum was found.
        CollinearityWarning
            If the model has redundant parameters.
        EstimationWarning
            If the start leads to a minimum that is not the lowest.
        """
        maxiter = check_count("maxiter", maxiter)
        if search not in ("auto", True, False):
            raise ValueError(f"search must be 'auto', True or False, received {search!r}")
        model, start = self, self._starting_values(start_params)
        if start_params is not None:
            model = copy(self)
            model.mean = self._mean_for(start)
        with serial_blas(), np.errstate(all="ignore"):
            start = self._within_bounds(start)
            results = NonlinearResults(model, minimise(model._regression(), start, maxiter, search))
        if results.trouble:
            category = CollinearityWarning if results.converged else ConvergenceWarning
            warnings.warn(results.trouble, category, stacklevel=2)
        if results.other_minimum is not None:
            warnings.warn(results.search_note, EstimationWarning, stacklevel=2)
        if cov_type == "nonrobust" and cov_kwds is None and use_t is None:
            return results
        results.use_t = str(cov_type).lower() == "nonrobust"
        return results.get_robustcov_results(cov_type, cov_kwds, use_t)
