"""Nonlinear least squares, from a formula or a Python function."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import CollinearityWarning, ConvergenceWarning

from statsmodels_zeta.adapters.columns import check_finite, listed
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.rows import as_table
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.checks import check_choice, check_count, check_keys
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.derivatives import differentiate
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Refit
from statsmodels_zeta.models.nonlinear.curves import CURVES
from statsmodels_zeta.models.nonlinear.expression import FormulaMean
from statsmodels_zeta.models.nonlinear.formula import read_nonlinear_formula
from statsmodels_zeta.models.nonlinear.function import FunctionMean, declared_params, split_exog
from statsmodels_zeta.models.nonlinear.problem import Problem
from statsmodels_zeta.models.nonlinear.results import NonlinearResults
from statsmodels_zeta.models.nonlinear.sample import read_bounds, read_sample, read_start
from statsmodels_zeta.models.nonlinear.solver import Solution, solve, solve_from_pilot
from statsmodels_zeta.models.nonlinear.starts import find_start

_MOST_PARAMS = 1000
_REFIT_STEPS = 200
_PILOT_ROWS = 4000


class NonlinearModel:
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
        default arguments. A self-starting curve needs none.
    jacobian : callable, optional
        ``jacobian(x, *params)`` returns a column of derivatives for each parameter.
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

    mean: FormulaMean | FunctionMean
    formula: str | None = None
    notes: list[str]

    def __init__(
        self,
        endog: Any,
        exog: Any,
        func: Callable[..., Any] | str,
        start: Any = None,
        *,
        jacobian: Callable[..., Any] | None = None,
        weights: Any = None,
        bounds: Any = None,
        missing: str = "drop",
    ) -> None:
        if np.ndim(endog) == 2 and np.shape(endog)[1] == 1:
            endog = endog.iloc[:, 0] if isinstance(endog, pd.DataFrame) else np.ravel(endog)
        if np.ndim(endog) != 1:
            raise ValueError(f"endog must be one column, but has the shape {np.shape(endog)}")
        name = "y" if getattr(endog, "name", None) is None else str(endog.name)
        columns, layout = split_exog(exog, len(endog))
        if isinstance(func, str):
            curve = check_choice("func", func, CURVES)
            if len(columns) != 1 or jacobian is not None:
                raise ValueError(f"{curve} takes one covariate and no jacobian")
            name += "_" * (name in columns)
            left, right = (k if k.isidentifier() else f"Q({k!r})" for k in (name, *columns))
            given = read_start("start", start, CURVES[curve].param_names)
            table = columns | {name: endog}
            self._read(f"{left} ~ {curve}({right})", table, given, {}, weights, missing)
        else:
            self.start = _function_start(func, start)
            self.mean = FunctionMean(tuple(self.start), func, jacobian, list(columns), layout)
            table = exog if isinstance(exog, pd.DataFrame) else columns
            self.sample = read_sample(name, endog, columns, columns, table, weights, missing)
            self.endog_names, self.notes = name, []
        self._limit(bounds)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        start: Mapping[str, float] | None = None,
        *,
        weights: Any = None,
        bounds: Any = None,
        missing: str = "drop",
    ) -> "NonlinearModel":
        """Build a model from an arithmetic expression, or from a self-starting curve.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ a * exp(-b * x)"`` or ``"y ~ gompertz(x)"``. A name is a parameter if it
            is in ``start``, else a column of ``data``, else a variable of the caller. The formula
            is run as Python code.
        data : DataFrame or dict
        start, weights, bounds, missing
            As in the class. ``weights`` may name a column.

        Examples
        --------
        >>> data = {"dose": [1, 2, 4, 8, 16], "rate": [2.0, 3.3, 5.0, 6.7, 8.0]}
        >>> fit = NonlinearModel.from_formula("rate ~ michaelis_menten(dose)", data).fit()
        >>> fit.params.round().to_dict()
        {'vmax': 10.0, 'km': 4.0}
        """
        model = cls.__new__(cls)
        table = {} if data is None else as_table(data)
        model._read(
            formula, table, read_start("start", start), caller_namespace(), weights, missing
        )
        model._limit(bounds)
        return model

    def _read(
        self,
        formula: str,
        table: Any,
        start: dict[str, float],
        namespace: Mapping[str, Any],
        weights: Any,
        missing: str,
    ) -> None:
        response, mean, columns = read_nonlinear_formula(formula, table, list(start), namespace)
        inputs = {key: term.numbers(columns) for key, term in mean.terms.items()}
        raw = {k: v for term in mean.terms.values() for k, v in term.covariates(columns).items()}
        if response.label in raw:
            raise ValueError(f"the response {response.label!r} occurs on both sides of the formula")
        endog = response.evaluate(columns)
        self.sample = read_sample(response.label, endog, inputs, raw, table, weights, missing)
        for key, term in mean.terms.items():
            check_finite(term.label, self.sample.inputs[key])
        if mean.call is not None and start.keys().isdisjoint(mean.call.param_names):
            mean = mean.with_axis(self.sample.inputs)
        self.mean, self.formula, self.start = mean, formula, start
        self.endog_names, self.notes = response.label, mean.notes(columns)

    def _limit(self, bounds: Any) -> None:
        names, nobs = self.exog_names, len(self.endog)
        if len(names) > _MOST_PARAMS:
            raise LimitError(f"a model may have {_MOST_PARAMS} parameters, received {len(names)}")
        if nobs <= len(names):
            raise ValueError(
                f"{len(names)} parameters need at least {len(names) + 1} complete rows, "
                f"received {nobs}"
            )
        self.lower, self.upper = read_bounds(bounds, names)

    @property
    def endog(self) -> FloatArray:
        """The response on the rows that are used."""
        return self.sample.response

    @property
    def weights(self) -> FloatArray:
        """The weight of each row that is used."""
        return np.ones(len(self.endog)) if self.sample.weights is None else self.sample.weights

    @property
    def exog_names(self) -> list[str]:
        """The names of the parameters, under statsmodels' name for them."""
        return list(self.mean.param_names)

    def problem(self, rows: Any = slice(None)) -> Problem:
        """Return the least-squares problem on all the rows that are used, or on some."""
        inputs, endog = {k: v[rows] for k, v in self.sample.inputs.items()}, self.endog[rows]
        mean, gradient = self.mean.bind(inputs, len(endog))
        return Problem(mean, endog, np.sqrt(self.weights[rows]), self.lower, self.upper, gradient)

    def _starting_values(self, start_params: Any) -> FloatArray:
        names, call = self.exog_names, self.mean.call
        given = self.start | read_start("start_params", start_params, names)
        check_keys("start_params", given, names)
        for name, low, high in zip(names, self.lower, self.upper, strict=True):
            if low < high and not low <= given.get(name, low) <= high:
                raise ValueError(
                    f"the starting value of {name} must lie within its bounds, {low:g} to "
                    f"{high:g}, received {given[name]:g}"
                )
        if call is not None and len(given) < len(names):
            x = call.argument(self.sample.inputs)
            found = find_start(call.curve, x, self.endog, self.weights)
            given = dict(zip(call.param_names, found, strict=True)) | given
        return np.clip([given[name] for name in names], self.lower, self.upper)

    def _checked(self, problem: Problem, params: FloatArray) -> Problem:
        """Find out whether complex steps work here, and refuse a wrong Jacobian from the user."""
        found = differentiate(problem.mean, params)
        if problem.gradient is None:
            return replace(problem, exact=found.exact)
        # A quantile, because the rows beside a corner have no agreed derivative.
        gaps = np.quantile(
            np.abs(problem.gradient(params) - found.matrix), 0.9, axis=0, method="lower"
        )
        wrong = gaps > 1e-4 * np.abs(found.matrix).max(axis=0) + 1e-300
        if wrong.any():
            raise ValueError(
                f"jacobian disagrees with func for {listed(np.array(self.exog_names)[wrong])}; "
                "correct it, or leave it out"
            )
        return problem

    def _pilot(self, start: FloatArray, values: FloatArray) -> Problem | None:
        """Return the problem on a sample of many rows, if the mean keeps its ``values`` there."""
        if len(values) <= 3 * _PILOT_ROWS:
            return None
        rows = np.random.default_rng(0).choice(len(values), _PILOT_ROWS, replace=False)
        try:
            pilot = self.problem(rows)
            if pilot.gradient is not None:
                pilot.gradient(start)
            return pilot if np.allclose(pilot.mean(start), values[rows], 1e-6, 0) else None
        except Exception:  # a function that holds whole columns may fail in any way
            return None

    def _solve(
        self, problem: Problem, start: FloatArray, values: FloatArray, maxiter: int
    ) -> Solution:
        # The chain rule needs no check.
        trusted = problem.gradient is not None and isinstance(self.mean, FormulaMean)
        if (pilot := self._pilot(start, values)) is not None:
            pilot = replace(pilot, eps=problem.eps)
            pilot = pilot if trusted else self._checked(pilot, start)
            found = solve_from_pilot(replace(problem, exact=pilot.exact), pilot, start, maxiter)
            if found is not None and (trusted or found.point.has_right_slopes()):
                return found
        if trusted:
            return solve(problem, start, maxiter)
        problem = self._checked(problem, start)
        solution = solve(problem, start, maxiter)
        if not problem.exact:
            return solution
        # A term that spoils the complex step may have been switched off at the start.
        problem = self._checked(problem, solution.point.params)
        return solution if problem.exact else solve(problem, solution.point.params, maxiter)

    def fit(
        self,
        start_params: Any = None,
        *,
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
        maxiter : int
            The most steps in each search. Up to three kinds of search are tried.
        cov_type, cov_kwds, use_t
            As in :meth:`NonlinearResults.get_robustcov_results`.

        Warns
        -----
        ConvergenceWarning
            If no minimum was found.
        CollinearityWarning
            If the model has redundant parameters.
        """
        maxiter = check_count("maxiter", maxiter)
        with serial_blas(), np.errstate(all="ignore"):
            start, problem = self._starting_values(start_params), self.problem()
            _check_defined(values := problem.mean(start), self.exog_names, start)
            if values.dtype == np.float32:
                problem = replace(problem, eps=float(np.finfo(np.float32).eps))
            solution = self._solve(problem, start, values, maxiter)
            results = NonlinearResults(self, solution, start)
        if not results.converged:
            warnings.warn(results.trouble, ConvergenceWarning, stacklevel=2)
        elif results.trouble:
            warnings.warn(results.trouble, CollinearityWarning, stacklevel=2)
        if cov_type == "nonrobust" and cov_kwds is None and use_t is None:
            return results
        return results.get_robustcov_results(cov_type, cov_kwds, use_t)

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


def _function_start(func: Any, start: Any) -> dict[str, float]:
    if not callable(func):
        raise TypeError(
            f"func must be a function or a curve's name, received {type(func).__name__}"
        )
    declared = declared_params(func)
    required = [name for name, default in declared.items() if default is None]
    if start is None:
        if required or not declared:
            raise ValueError(f"start needs a value for each parameter ({listed(declared)})")
        start = declared
    count = len(start) if isinstance(start, Mapping) else np.size(start)
    names = list(declared)[: max(count, len(required))] or [f"b{k + 1}" for k in range(count)]
    given = read_start("start", start, names)
    if len(given) != len(names) or not given:
        raise ValueError(
            f"start needs {len(names)} values ({listed(names)}), received {len(given)}"
        )
    return given


def _check_defined(values: Any, names: list[str], start: FloatArray) -> None:
    if np.iscomplexobj(values):
        raise ValueError("the mean must be real, but the function returned complex numbers")
    if undefined := np.count_nonzero(~np.isfinite(np.square(values, dtype=float))):
        point = listed(f"{name} = {value:g}" for name, value in zip(names, start, strict=True))
        raise ValueError(
            f"the mean is undefined or overflows on {undefined} row(s) at the starting values "
            f"({point}); choose others"
        )
