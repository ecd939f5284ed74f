"""The response, the design and the raw variables of a regression, from whichever library."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.columns import Found, joined, make_covariates
from statsmodels_zeta.adapters.fits.criteria import gaussian_criteria
from statsmodels_zeta.adapters.fits.drafts import Draft
from statsmodels_zeta.adapters.fits.estimators import LeastSquares, product
from statsmodels_zeta.adapters.fits.solutions import solution_fields
from statsmodels_zeta.adapters.formulas.recovery import Recovery, StaleFrameError
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.records import MeanFit, Rows


class Regressors:
    """What a reader knows of a regression, on the rows that count. Subclasses fill it in."""

    response: FloatArray
    response_name: str
    exog: FloatArray
    names: tuple[str, ...]
    rows: Rows
    model_name: str
    formula: str | None = None
    _recovery: Recovery | None = None
    _stale: StaleFrameError | None = None

    def variables(self, extra: Mapping[str, Any], width: int | None = None) -> Found:
        """Return the raw variables, or an array fit's first ``width`` columns, and ``extra``."""
        if self._stale is not None:
            raise self._stale
        if self._recovery is not None:
            return self._recovery.covariates(extra)
        columns = dict(zip(self.names[:width], as_floats(self.exog[:, :width].T), strict=True))
        intercepts = (
            name for name, ones in columns.items() if ones[0] == 1 == ones[-1] and (ones == 1).all()
        )
        columns.pop(next(intercepts, ""), None)
        return make_covariates(joined(columns, extra))

    def draft(
        self, extra: Mapping[str, Any] | None = None, width: int | None = None, **fields: Any
    ) -> Draft:
        """Return the draft with these fields of :class:`MeanFit`; the design supplies the rest."""
        common: dict[str, Any] = {
            "response": self.response,
            "jacobian": self.exog,
            "param_names": self.names,
            "rows": self.rows,
            "covariates": (),
            "response_name": self.response_name,
            "model_name": self.model_name,
            "formula": self.formula,
        }
        factors = () if self._recovery is None else self._recovery.factors
        return Draft(
            MeanFit(**common | fields), lambda: self.variables(extra or {}, width), factors
        )


def linear_estimate(design: Regressors, params: Any) -> dict[str, Any]:
    """Return the arrays with which an estimator starts."""
    params = np.array(params, dtype=float).ravel()
    with np.errstate(all="ignore"):
        return {"exog": design.exog, "params": params, "index": design.exog @ params}


def linear_draft(
    design: Regressors,
    estimator: LeastSquares,
    criteria: Callable[[], dict[str, Any]] = dict,
    notes: tuple[str, ...] = (),
    solved: bool | None = None,
    **fields: Any,
) -> Draft:
    """Return the draft of a fit by ``estimator``. The arguments are ``solution_fields``'s."""
    common: dict[str, Any] = {
        "fitted": estimator.index,
        "params": estimator.params,
        "weights": estimator.weights,
    }
    solution = solution_fields(estimator, design.response, criteria, notes, solved)
    return design.draft(**common | solution | fields)


def least_squares_draft(
    design: Regressors,
    params: Any,
    weights: FloatArray | None,
    frequencies: FloatArray | None = None,
    **fields: Any,
) -> Draft:
    """Return the draft of a library's least-squares fit, none of whose columns is redundant."""
    prior = product(weights, frequencies)
    estimator = LeastSquares(**linear_estimate(design, params), weights=prior)
    resid = design.response - estimator.index
    criteria = partial(gaussian_criteria, resid, weights, len(params), frequencies)
    fields |= {"weights": weights, "frequencies": frequencies}
    return linear_draft(design, estimator, criteria, **fields)
