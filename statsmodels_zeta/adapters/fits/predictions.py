"""Any other model, from its fitted values."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import (
    as_numbers,
    check_finite,
    listed,
    named_columns,
)
from statsmodels_zeta.adapters.fits.criteria import gaussian_criteria
from statsmodels_zeta.adapters.fits.drafts import draft_of, finish
from statsmodels_zeta.adapters.fits.estimators import LeastSquares
from statsmodels_zeta.adapters.observations import Observations, name_of, observe
from statsmodels_zeta.adapters.rows import (
    PANDAS,
    Aligner,
    aligner_of,
    as_column,
    make_rows,
    one_column,
)
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_parameters
from statsmodels_zeta.core.projection import ColumnSpace
from statsmodels_zeta.core.records import MeanFit, Refit, Rows


def read_sample(
    endog: Any, columns: Mapping[str, Any], weights: Any, data: Any, **inputs: Any
) -> Observations:
    """Line ``columns`` up with the response, and keep the rows that have them and ``inputs``."""
    aligner = _aligner(endog)
    columns = {key: aligner.column(repr(key), column) for key, column in columns.items()}
    return observe(name_of(endog), endog, columns, data, inputs=inputs, weights=weights)


def _aligner(endog: Any) -> Aligner:
    return aligner_of(make_rows(endog.index if isinstance(endog, PANDAS) else len(endog)))


def least_squares_fields(
    sample: Observations, estimator: LeastSquares, names: Sequence[str]
) -> dict[str, Any]:
    """Describe a fit that claims to be least squares, and say so if the residuals disagree."""
    for name, column in zip(names, estimator.exog.T, strict=True):
        check_finite(f"the derivative in {name}", column)
    resid, rank = sample.response - estimator.index, estimator.basis.to_params.shape[1]
    if estimator.solves(sample.response):
        fields = gaussian_criteria(resid, sample.weights, rank) | {"notes": ()}
    else:
        note = (
            "The parameters are not at a least-squares optimum (no convergence, a bound, other "
            "weights or another loss); the index measures them as they are."
        )
        fields = {"notes": (note,)}
    if fields["notes"] or not estimator.is_ordinary:
        fields["sensitivity"] = estimator.sensitivity
    if rank < len(names):
        space = ColumnSpace(estimator.exog, estimator.precision)
        tangled = np.array(names)[~space.estimable(np.eye(len(names)))]
        fields["notes"] += (f"Redundant parameters: {listed(tangled)}.",)
    return fields


def _matrix(name: str, values: Any, count: int) -> FloatArray:
    array = as_numbers(name, as_column(values))
    if array.ndim not in (1, 2) or len(array) != count:
        raise ValueError(
            f"{name} needs a row for each of {count} responses, received {array.shape}"
        )
    return array.reshape(count, -1)


def _refit_on_kept(
    refit: Callable[..., Any], rows: Rows, response: FloatArray, multiplicity: FloatArray | None
) -> Refit:
    if len(rows.positions) == rows.supplied:
        params, fitted = refit(response, multiplicity)
    else:
        whole, counts = np.zeros((2, rows.supplied))
        whole[rows.positions] = response
        counts[rows.positions] = 1.0 if multiplicity is None else multiplicity
        params, fitted = refit(whole, counts)
        fitted = np.asarray(fitted)[rows.positions]
    return Refit(np.asarray(params, dtype=float), np.asarray(fitted, dtype=float))


def from_predictions(
    endog: Any,
    fitted: Any,
    exog: Any,
    *,
    jacobian: Any = None,
    params: Any = None,
    weights: Any = None,
    sensitivity: Any = None,
    refit: Callable[..., Any] | None = None,
    name: str = "Predictions",
) -> MeanFit:
    """Describe any model of a conditional mean by its fitted values.

    The result goes wherever a fit does. Rows with a missing value are dropped together.

    Parameters
    ----------
    endog, fitted : array_like
        The response, and the model's mean on the same scale.
    exog : DataFrame, dict or array_like
        The covariates. Derived columns are left out, as for any fit.
    jacobian : array_like, optional
        Derivatives of ``fitted``, with a column for each parameter; for a linear model, the design.
        Without it the predictions count as fixed in advance, which suits held-out or
        cross-validated ones. A flexible model's predictions of its own training rows flatter it.
    params : array_like or Series, optional
        The estimates, for tools that report on coefficients.
    weights : array_like, optional
        The weights of the squared residuals.
    sensitivity : array_like, optional
        For an estimator other than least squares: C, shaped like ``jacobian``, for which the error
        of the parameters is about ``C.T @ (endog - fitted)``.
    refit : callable, optional
        For bootstraps: ``refit(response, multiplicity)`` returns ``(params, fitted)``, with each
        row counted ``multiplicity`` times, or once if that is None.
    name : str
        What summaries call the model.

    Returns
    -------
    MeanFit

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> y = np.sin(20 * x) + 2 * x
    >>> fit = from_predictions(y, 2 * x, {"x": x}, name="Theory")
    >>> fit.nobs, [covariate.name for covariate in fit.covariates]
    (50, ['x'])
    """
    check_parameters(np.shape(jacobian)[1] if np.ndim(jacobian) == 2 else 1)
    if isinstance(fitted, pd.DataFrame) and fitted.shape[1] == 1:
        fitted = fitted.iloc[:, 0]
    mean = as_numbers("fitted", one_column("fitted", _aligner(endog).column("fitted", fitted)))
    count = len(mean)
    slopes = np.empty((count, 0)) if jacobian is None else _matrix("jacobian", jacobian, count)
    sample = read_sample(endog, named_columns(exog), weights, None, index=mean, exog=slopes)
    kept, width = sample.rows.positions, slopes.shape[1]
    check_finite("fitted", sample.inputs["index"])
    values = np.full(width, np.nan) if params is None else np.array(params, dtype=float).ravel()
    if len(values) != width:
        raise ValueError(f"params has {len(values)} values, but jacobian has {width} columns")
    labels = params.index if isinstance(params, pd.Series) else getattr(jacobian, "columns", None)
    names = tuple(map(str, [f"b{i + 1}" for i in range(width)] if labels is None else labels))
    estimator = LeastSquares(**sample.inputs, params=values, weights=sample.weights)
    fields: dict[str, Any] = {"sensitivity": estimator.sensitivity}
    if sensitivity is not None:
        matrix = _matrix("sensitivity", sensitivity, count)
        if matrix.shape != slopes.shape:
            raise ValueError(f"sensitivity needs the shape {slopes.shape}, received {matrix.shape}")
        fields["sensitivity"] = matrix[kept].copy
    elif width:
        fields = least_squares_fields(sample, estimator, names)
    if refit is not None:
        fields["refit"] = partial(_refit_on_kept, refit, sample.rows)
    draft = draft_of(
        sample,
        fitted=estimator.index,
        jacobian=estimator.exog,
        params=values,
        param_names=names,
        model_name=name,
        linear=False,
        **fields,
    )
    return finish(draft)
