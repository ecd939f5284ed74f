"""What a reader of one kind of fit hands over, and the checks that every fit then passes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from statsmodels_zeta.adapters.columns import (
    Found,
    check_response,
    chosen_columns,
    listed,
    make_covariates,
)
from statsmodels_zeta.adapters.derived import find_derived
from statsmodels_zeta.adapters.dummies import Dummies, merge_dummies
from statsmodels_zeta.adapters.fits.estimators import sum_of_squares
from statsmodels_zeta.adapters.fits.weighting import read_weights
from statsmodels_zeta.adapters.formulas.syntax import has_bar, has_lags
from statsmodels_zeta.adapters.observations import Observations
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.errors import NoCovariatesError
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.records import Covariate, MeanFit

INSTRUMENTED = (
    "estimates a structural equation, not a conditional mean: its errors are meant to correlate "
    "with the regressors, and weak instruments would validate any model. Check the first stage or "
    "the reduced form, fitted by OLS"
)
OTHERWISE = "pass its fitted values and the covariates to from_predictions"


@dataclass(frozen=True, eq=False)
class Draft:
    """A fit that has no covariates yet.

    Attributes
    ----------
    fit : MeanFit
    variables : callable
        Returns the variables that the mean depends on, derived ones included.
    factors : collection of str
        The columns that the model treats as categorical.
    variance : callable or None
        Returns the family's variance function at the fitted mean.
    prefers_pearson : bool
        Whether that variance grows with the mean without bound, as for counts and costs.
    has_trials : bool
        Whether the weights are binomial trials.
    observed : ndarray or None
        The user's response, if the record holds another.
    """

    fit: MeanFit
    variables: Callable[[], Found]
    factors: Collection[str] = ()
    variance: Callable[[], FloatArray] | None = None
    prefers_pearson: bool = False
    has_trials: bool = False
    observed: FloatArray | None = None


def draft_of(sample: Observations, **fields: Any) -> Draft:
    """Return the draft with these fields of :class:`MeanFit`; the sample supplies the rest."""
    fit = MeanFit(
        response=sample.response,
        response_name=sample.response_name,
        rows=sample.rows,
        covariates=(),
        weights=sample.weights,
        **fields,
    )
    return Draft(fit, partial(make_covariates, sample.columns))


Reader = Callable[[Any, Any], Draft]
SomeReader = TypeVar("SomeReader", bound=Reader)
_READERS: dict[tuple[str, str, bool], Reader] = {}


def reads(
    *classes: str, package: str = "statsmodels", is_results: bool = False
) -> Callable[[SomeReader], SomeReader]:
    """Register ``reader(results, data)`` for classes, by name, and their subclasses.

    They are classes of ``results.model`` or, if ``is_results``, of results that have no model.
    """

    def register(reader: SomeReader) -> SomeReader:
        _READERS.update({(package, name, is_results): reader for name in classes})
        return reader

    return register


def reader_for(model: Any, is_results: bool) -> Reader | None:
    """Return the reader of the nearest registered class of ``model``."""
    keys = ((k.__module__.partition(".")[0], k.__name__, is_results) for k in type(model).__mro__)
    return next((_READERS[key] for key in keys if key in _READERS), None)


def simplify(covariates: Sequence[Covariate]) -> Found:
    """Leave out the covariates that others determine, and merge the dummies of each factor."""
    dummies = Dummies(covariates)
    sources = find_derived(covariates) | dummies.remove_derived()
    kept = {covariate.name: covariate for covariate in covariates if covariate.name not in sources}
    notes = []
    if sources:
        described = (f"{name} (from {' and '.join(parents)})" for name, parents in sources.items())
        notes.append(f"Left out as derived: {listed(described)}.")
    for group in dummies.exclusive_groups():
        kept[group[0].name] = merge_dummies(group, [covariate.name for covariate in kept.values()])
        for dummy in group[1:]:
            del kept[dummy.name]
        notes.append(f"Dummies treated as one factor: {listed(dummy.name for dummy in group)}.")
    return tuple(kept.values()), tuple(notes)


def _chosen(draft: Draft, covariates: Any) -> Found:
    fit = draft.fit
    found, notes = make_covariates(chosen_columns(covariates, fit.rows), draft.factors)
    response = fit.response if draft.observed is None else draft.observed
    for covariate in found:
        if all(np.array_equal(covariate.values[:end], response[:end]) for end in (16, None)):
            raise ValueError(
                f"covariates includes {covariate.name!r}, which is the response; leave it out"
            )
    return found, notes


def _check_residuals(fit: MeanFit, low: float, high: float) -> None:
    """Refuse a fit whose residuals are nothing but rounding."""
    if not np.isfinite(size := np.sqrt(sum_of_squares(fit.resid) / fit.nobs)):
        raise ValueError(
            "the fitted values are not finite; look for NaN, infinite or huge values in the data "
            "(statsmodels needs missing='drop' for arrays), and fit again"
        )
    largest = max(abs(low), abs(high))
    if size > 1e-6 * largest:
        return
    # A large constant in the response leaves rounding error in the parameters.
    basis = orthonormal_basis(np.column_stack([np.ones(fit.nobs), fit.jacobian])).columns
    left = np.sqrt(sum_of_squares(fit.resid - basis @ (basis.T @ fit.resid)) / fit.nobs)
    if left <= max(1e-11 * (high - low), 0.5 * np.finfo(float).eps * largest):
        raise ValueError(
            f"the model fits exactly ({len(fit.params)} parameters, {fit.nobs} rows), so any share "
            "of its residual variation is 0/0; it needs a response with noise, and more rows than "
            "parameters. (A formula gives a dummy to each value of text or of a timestamp.)"
        )


def finish(draft: Draft, covariates: Any = None, need_covariates: bool = True) -> MeanFit:
    """Turn a reader's draft into a record."""
    fit = replace(draft.fit, is_time_series=True) if has_lags(draft.fit.formula) else draft.fit
    fit = read_weights(fit, draft.has_trials)
    if not fit.absorbed and has_bar(fit.formula):
        note = "The model read the bar in its formula as a logical or, and absorbed no effects."
        fit = replace(fit, notes=(*fit.notes, note))
    return with_covariates(replace(draft, fit=fit), covariates, need_covariates)


def with_covariates(draft: Draft, covariates: Any = None, need_covariates: bool = True) -> MeanFit:
    """Check a fit, and give it the covariates that the user chose, or else its own."""
    fit = draft.fit
    low, high = check_response(fit.response_name, fit.response)
    if need_covariates:
        found, notes = draft.variables() if covariates is None else _chosen(draft, covariates)
        if not found:
            raise NoCovariatesError(
                "there is no covariate that varies, so nothing to check the model against; "
                "name some with covariates= (an intercept's ζ² is then Pearson's η²)"
            )
        if covariates is None:
            found, more = simplify(found)
            notes += more
        fit = replace(fit, covariates=found, notes=fit.notes + notes)
    _check_residuals(fit, low, high)
    return fit
