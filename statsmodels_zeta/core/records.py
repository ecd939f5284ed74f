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

    @property
    def ordered(self) -> FloatArray:
        """The values in increasing order."""
        # Before Python 3.12, cached_property would let only one thread sort at a time.
        if "_ordered" not in (cache := vars(self)):
            cache["_ordered"] = np.sort(self.values)
        return cache["_ordered"]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.values, self.levels, self.is_time)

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
        The parameters of the mean, other than absorbed effects.
    rows : Rows
    covariates : tuple of Covariate
    response_name, model_name : str
    formula : str or None
    weights : ndarray or None
        Positive prior weights of the squared residuals: precisions, or binomial trials, over
        ``unit_variance`` if there is one.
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
        NaN unless the fit maximised a likelihood. It is that of all the rows. Absorbed effects
        count as parameters, and an error variance or a GLM's scale does not.
    notes : tuple of str
        Sentences for the summary, such as which covariates were dropped and why.
    is_time_series : bool
        Whether the model itself, by its class or its lags, says that the rows are in time order.
    absorbed : tuple of Covariate
        Factors whose effects are in ``fitted``, but not in ``params`` or ``jacobian``. The
        Jacobian is not demeaned, whereas ``sensitivity`` and ``refit`` allow for the effects.
    absorption : Absorption or None
        The projection off effects that reading the fit set up, in case it is needed again.
    link_slope : ndarray or None
        The derivative of ``fitted`` in the linear predictor, and so in an effect; None for 1.
    scale_name : {"response", "Pearson", "exceedance"}
        For the last, ``response`` tells whether a row exceeds the fitted τ-quantile, and
        ``fitted`` is 1 − τ.
    unit_variance : ndarray or None
        On the Pearson scale, the family's variance function at ``fitted``.
    index_values : ndarray or None
        The fitted quantile, along which to search for misfit in place of ``fitted``.
    influence : ndarray or None
        Each row's part in the error of ``params``, for a likelihood whose scores are not multiples
        of the residuals. ``sensitivity`` is then an approximation.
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
    absorbed: tuple[Covariate, ...] = ()
    absorption: Any = None
    link_slope: FloatArray | None = None
    scale_name: str = "response"
    unit_variance: FloatArray | None = None
    index_values: FloatArray | None = None
    influence: FloatArray | None = None

    @property
    def nobs(self) -> int:
        """The number of rows."""
        return len(self.response)

    @cached_property
    def resid(self) -> FloatArray:
        """The response less the fitted mean."""
        return self.response - self.fitted

    @property
    def prior_weights(self) -> FloatArray | None:
        """The weights that the model was given, whatever the scale."""
        if self.weights is None or self.unit_variance is None:
            return self.weights
        if np.array_equal(self.weights, 1 / self.unit_variance):
            return None
        return self.weights * self.unit_variance
