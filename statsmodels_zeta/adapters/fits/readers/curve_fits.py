"""Nonlinear least squares by lmfit or SciPy. Both are read by evaluating the user's function."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from statsmodels_zeta.adapters.columns import as_numbers, check_finite, named_columns
from statsmodels_zeta.adapters.fits.drafts import Draft, draft_of, finish, reads
from statsmodels_zeta.adapters.fits.estimators import LeastSquares, product
from statsmodels_zeta.adapters.fits.predictions import least_squares_fields, read_sample
from statsmodels_zeta.adapters.observations import Observations
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_parameters
from statsmodels_zeta.core.derivatives import differentiate
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.probing import positional_arguments
from statsmodels_zeta.core.records import MeanFit, Refit, Rows

Curve = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class _CurveFit:
    """Least squares on a curve. ``make_curve()`` gives each caller a function of its own."""

    make_curve: Callable[[], Curve]
    params: FloatArray
    weights: FloatArray | None
    bounds: Any
    takes_complex: bool = True

    def refit(self, response: FloatArray, multiplicity: FloatArray | None = None) -> Refit:
        from scipy.optimize import least_squares, leastsq

        curve, weights = self.make_curve(), product(self.weights, multiplicity)
        root = 1.0 if weights is None else np.sqrt(weights)

        def residuals(params: FloatArray) -> FloatArray:
            return root * (curve(params) - response)

        with np.errstate(all="ignore"):
            # MINPACK costs a tenth as much, so bounds are imposed only if it crosses them.
            params, *_, status = leastsq(residuals, self.params, full_output=True, ftol=1e-12)
            converged = status != 5
            if not ((self.bounds[0] <= params) & (params <= self.bounds[1])).all():
                found = least_squares(residuals, self.params, bounds=self.bounds, x_scale="jac")
                params, converged = found.x, found.success
            return Refit(params if converged else params * np.nan, curve(params))


def _curve_draft(
    sample: Observations, fit: _CurveFit, names: Sequence[str], title: str, covariance: Any = None
) -> Draft:
    check_parameters(len(names))
    curve = fit.make_curve()
    with np.errstate(all="ignore"):
        fitted = np.array(curve(fit.params), dtype=float)
    check_finite(title, fitted)
    jacobian, exact = differentiate(curve, fit.params, try_complex=fit.takes_complex)
    estimator = LeastSquares(exog=jacobian, params=fit.params, index=fitted, weights=sample.weights)
    if not exact:
        estimator = replace(estimator, precision=1e-8)
    if covariance is not None:
        estimator = replace(estimator, instruments=cho_solve(cho_factor(covariance), jacobian))
    fields = least_squares_fields(sample, estimator, names)
    if covariance is not None:
        fields |= {"aic": np.nan, "bic": np.nan}
    # A bound that holds a parameter is part of the estimator, which can then be run again.
    held = np.isclose(fit.params, fit.bounds[0]) | np.isclose(fit.params, fit.bounds[1])
    bounded = replace(estimator, free=np.eye(len(names))[:, ~held]) if held.any() else estimator
    repeats = covariance is None and bounded.solves(sample.response)
    return draft_of(
        sample,
        fitted=fitted,
        jacobian=jacobian,
        params=fit.params,
        param_names=tuple(names),
        model_name=title,
        linear=False,
        refit=fit.refit if repeats else None,
        **fields,
    )


def _columns_of(name: str, values: Any, count: int) -> dict[str, Any]:
    """Return the covariates in one argument of a curve: a vector, a grid, or several of either."""
    values = np.asarray(values)
    if values.size == count:
        return {name: values.ravel()}
    if values.ndim > 1 and count in (len(values), values[0].size):
        parts = values if values[0].size == count else values.T
        return {f"{name}[{index}]": part.ravel() for index, part in enumerate(parts)}
    return {}


def _lmfit_curve(
    model: Any, params: Any, names: Sequence[str], arguments: Mapping[str, Any], rows: IntArray
) -> Curve:
    own = deepcopy(params)
    for name in names:
        own[name].set(min=-np.inf, max=np.inf)  # or values would be clipped, and derivatives halved

    def curve(values: FloatArray) -> FloatArray:
        for name, value in zip(names, values.tolist(), strict=True):
            own[name].value = value
        own.update_constraints()
        return np.ravel(model.eval(own, **arguments))[rows]

    return curve


@reads("Model", package="lmfit")
def _lmfit(result: Any, data: Any) -> Draft:
    observed, arguments = np.asarray(result.data), deepcopy(result.userkws)
    if np.iscomplexobj(observed):
        raise UnsupportedFitError("the response is complex; fit its real and imaginary parts apart")
    columns: dict[str, Any] = {}
    for name in map(str, result.model.independent_vars):
        columns |= _columns_of(name, arguments.get(name, 0.0), observed.size)
    # lmfit's weights multiply the residuals, not their squares.
    weights = result.weights
    weights = None if weights is None else np.broadcast_to(weights, observed.shape).ravel() ** 2
    best = np.ravel(result.best_fit)
    sample = read_sample(observed.ravel(), columns, weights, data, best=best)
    names, kept = list(result.var_names), sample.rows.positions
    values, *bounds = np.array([[(p := result.params[n]).value, p.min, p.max] for n in names]).T
    make_curve = partial(_lmfit_curve, result.model, result.params, names, arguments, kept)
    fit = _CurveFit(make_curve, values, sample.weights, bounds, takes_complex=False)
    draft = _curve_draft(sample, fit, names, "lmfit")
    if not np.allclose(draft.fit.fitted, best[kept], rtol=1e-6, atol=1e-9 * np.ptp(best[kept])):
        raise ValueError(
            "the data or the parameters have changed since the model was fitted: they no longer "
            "give best_fit. Fit the model again"
        )
    stopped = () if result.success else ("The fit did not converge.",)
    return replace(draft, fit=replace(draft.fit, notes=stopped + draft.fit.notes))


def _call(func: Callable[..., Any], xdata: Any, count: int, params: Any) -> Any:
    values = np.asarray(func(xdata, *params))
    if values.size not in (1, count):
        raise ValueError(
            f"func must return {count} values, one for each row, returned {values.size}"
        )
    return np.broadcast_to(values.ravel(), count)


def _call_on_all(func: Callable[..., Any], xdata: Any, rows: Rows, params: Any) -> Any:
    return _call(func, xdata, rows.supplied, params)[rows.positions]


def _read_xdata(xdata: Any, name: str, count: int) -> tuple[Any, dict[str, Any], int | None]:
    """Return ``xdata`` as the function gets it, its covariates, and its axis of rows if any."""
    if isinstance(xdata, pd.DataFrame):
        return xdata, {key: c.array for key, c in named_columns(xdata, "xdata").items()}, 0
    if isinstance(xdata, Mapping):
        found = (_columns_of(str(key), values, count) for key, values in xdata.items())
        return deepcopy(xdata), {key: c for columns in found for key, c in columns.items()}, None
    name = name if getattr(xdata, "name", None) is None else str(xdata.name)
    numbers = as_numbers(name, xdata)
    if not (columns := _columns_of(name, numbers, count)):
        raise ValueError(
            f"xdata needs {count} values of each covariate, one for each of ydata, received the "
            f"shape {numbers.shape}"
        )
    if isinstance(xdata, pd.Series):
        return pd.Series(numbers, xdata.index, name=xdata.name), columns, 0
    axes = [axis for axis, length in enumerate(numbers.shape) if length == count]
    return (numbers, columns, axes[-1]) if axes else (numbers.copy(), columns, None)


def from_curve_fit(
    func: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    popt: Any,
    sigma: Any = None,
    *,
    bounds: Any = (-np.inf, np.inf),
) -> MeanFit:
    """Describe a fit by :func:`scipy.optimize.curve_fit`.

    The result goes wherever a fit does. Rows with a missing value are dropped together.

    Parameters
    ----------
    func, xdata, ydata, sigma, bounds
        As they were passed to ``curve_fit``. ``xdata`` is one covariate, an array with a row (or
        a column) for each, a mesh, a dict or a DataFrame.
    popt : array_like
        The parameters that it returned.

    Returns
    -------
    MeanFit

    Examples
    --------
    >>> from scipy.optimize import curve_fit
    >>> def decay(t, level, rate):
    ...     return level * np.exp(-rate * t)
    >>> t = np.linspace(0, 4, 60)
    >>> y = decay(t, 3, 1) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> fit = from_curve_fit(decay, t, y, curve_fit(decay, t, y)[0])
    >>> fit.param_names, fit.covariates[0].name
    (('level', 'rate'), 't')
    """
    if isinstance(popt, tuple) and len(popt) == 2 and np.ndim(popt[1]) == 2:
        raise ValueError("popt must be the first of the two things that curve_fit returns")
    params, count = np.array(popt, dtype=float).ravel(), len(ydata)
    declared = list(positional_arguments(func))[: len(params) + 1] or ["x"]
    argument, *names = declared + [f"b{k}" for k in range(len(declared), len(params) + 1)]
    xdata, columns, axis = _read_xdata(xdata, argument, count)
    spread = None if sigma is None else np.asarray(sigma, dtype=float)
    covariance = spread if spread is not None and spread.ndim == 2 else None
    weights = None
    if spread is not None and covariance is None:
        if (spread <= 0).any():
            raise ValueError("sigma must be positive")
        weights = np.full(count, spread**-2.0) if spread.size == 1 else spread**-2.0
    sample = read_sample(ydata, columns, weights, None)
    kept = sample.rows.positions
    if axis is None:
        curve = partial(_call_on_all, func, xdata, sample.rows)
    else:
        curve = partial(_call, func, xdata.take(kept, axis=axis), len(kept))
    limits = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else tuple(map(np.asarray, bounds))
    fit = _CurveFit(partial(partial, curve), params, sample.weights, limits)
    title = getattr(func, "__name__", "").strip("<>") or "curve_fit"
    covariance = None if covariance is None else covariance[np.ix_(kept, kept)]
    return finish(_curve_draft(sample, fit, names, title, covariance))
