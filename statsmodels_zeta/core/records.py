"""The frozen records that every analysis starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Covariate:
    """One raw variable on the rows of a fit. It is finite and not constant.

    Attributes
    ----------
    name : str
    values : ndarray
        In the variable's own units: days since 1970 for timestamps, and codes 0, 1, ... for a
        factor.
    levels : tuple or None
        The label of each code of a factor, all of which occur. A variable with two values is a
        factor.
    is_time : bool
        Whether the variable was a timestamp.
    """

    name: str
    values: FloatArray
    levels: tuple[Any, ...] | None = None
    is_time: bool = False

    @property
    def level_count(self) -> int:
        """The number of levels of a factor, and 0 for a numeric variable."""
        return 0 if self.levels is None else len(self.levels)

    def decode(self, values: FloatArray) -> Any:
        """Return ``values`` as the user wrote them: labels, timestamps or numbers."""
        if self.levels is not None:
            return pd.Index(self.levels, tupleize_cols=False)[values.astype(np.int64)]
        return pd.to_datetime(values, unit="D").round("us") if self.is_time else values


@dataclass(frozen=True, eq=False)
class Rows:
    """Which of the user's rows a fit kept.

    Attributes
    ----------
    labels : Index
        The user's label of each kept row.
    positions : ndarray
        The increasing position of each kept row among those supplied. Gaps are gaps in time.
    supplied : int
        The number of rows before any were dropped.
    align : callable
        ``align(name, values)`` returns an array with one entry (or row) for each kept row, from a
        column name or from values of kept or supplied length. ``name`` is for messages.
    """

    labels: pd.Index
    positions: IntArray
    supplied: int
    align: Callable[[str, Any], Any]


class Refit(NamedTuple):
    """Parameters estimated again, and the mean that they give on every row."""

    params: FloatArray
    fitted: FloatArray


@dataclass(frozen=True, eq=False)
class MeanFit:
    """A fitted conditional mean, whichever library estimated it.

    Arrays may be shared with the user's fit, so they are never written to, and results copy what
    they keep.

    Attributes
    ----------
    response, fitted : ndarray
        On the scale of the response.
    jacobian : ndarray
        Derivatives of ``fitted``, with a column for each of ``params``.
    params, param_names
        The parameters of the mean.
    rows : Rows
    covariates : tuple of Covariate
    response_name, model_name : str
    formula : str or None
    weights : ndarray or None
        Positive prior weights of the squared residuals: precisions, or binomial trials.
    frequencies : ndarray or None
        How many observations each row stands for.
    sensitivity : callable or None
        None for (weighted) least squares. Otherwise it returns the matrix C, shaped like
        ``jacobian``, for which the error of ``params`` is about ``C.T @ resid``.
    linear : bool
        Whether ``fitted`` is linear in ``params``.
    refit : callable or None
        ``refit(response, multiplicity)`` runs the estimator again with each row counted
        ``multiplicity`` times (None for once; fractions and zeros are allowed).
    simulate : callable or None
        For a binary or count family, ``simulate(rng)`` draws a response from the fitted model.
    cov_type, cov_kwds
        The dependence that the fit declared, aligned with the kept rows; ``"auto"`` if none.
    aic, bic : float
        NaN where the estimator has no likelihood.
    notes : tuple of str
        Sentences for the summary, such as which covariates were dropped and why.
    is_time_series : bool
        Whether the model itself, by its class or its lags, says that the rows are in time order.
    """

    response: FloatArray
    fitted: FloatArray
    jacobian: FloatArray
    params: FloatArray
    param_names: tuple[str, ...]
    rows: Rows
    covariates: tuple[Covariate, ...]
    response_name: str
    model_name: str
    formula: str | None = None
    weights: FloatArray | None = None
    frequencies: FloatArray | None = None
    sensitivity: Callable[[], FloatArray] | None = None
    linear: bool = True
    refit: Callable[[FloatArray, FloatArray | None], Refit] | None = None
    simulate: Callable[[np.random.Generator], FloatArray] | None = None
    cov_type: str = "auto"
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)
    aic: float = np.nan
    bic: float = np.nan
    notes: tuple[str, ...] = ()
    is_time_series: bool = False

    @property
    def nobs(self) -> int:
        """The number of rows."""
        return len(self.response)

    @cached_property
    def resid(self) -> FloatArray:
        """The response less the fitted mean."""
        return self.response - self.fitted
