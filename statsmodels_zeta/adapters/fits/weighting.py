"""How weights are read, and the scale on which residuals are measured."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from statsmodels_zeta.adapters.fits.estimators import product
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import MeanFit


def is_whole(values: FloatArray | float) -> bool:
    """Whether all values are whole numbers, but for rounding."""
    return bool(np.abs(values - np.rint(values)).max() < 1e-6)


def read_weights(fit: MeanFit, are_trials: bool) -> MeanFit:
    """Settle what the weights count, and say so in the notes."""
    notes, each = [], f"Each of the {fit.nobs:,} rows counts as one observation."
    if fit.frequencies is not None and not is_whole(fit.frequencies):
        notes.append(f"Frequency weights that are not whole are read as sampling weights. {each}")
        fit = replace(fit, weights=product(fit.weights, fit.frequencies), frequencies=None)
    elif fit.weights is not None:
        meaning = (
            f"The response is read as a share of binomial trials, {fit.weights.sum():,.0f} in all, "
            "which weight the squared residuals."
            if are_trials
            else "Weights multiply the squared residuals, as precisions or sampling weights do."
        )
        notes.append(meaning if fit.frequencies is not None else f"{meaning} {each}")
    if fit.frequencies is not None:
        notes.append(
            f"Frequency weights repeat rows: the {fit.nobs:,} rows count as "
            f"{fit.frequencies.sum():,.0f} observations."
        )
    return replace(fit, notes=(*fit.notes, *notes)) if notes else fit


def on_scale(
    fit: MeanFit,
    resid: str,
    variance: Callable[[], FloatArray] | None = None,
    prefers_pearson: bool = False,
) -> MeanFit:
    """Return the fit on the scale ``resid``; ``variance`` gives its family's variance function."""
    if fit.unit_variance is not None:
        if resid != "response":
            return fit
        return replace(fit, weights=fit.prior_weights, unit_variance=None, scale_name="response")
    if resid == "response" or (resid == "auto" and not prefers_pearson):
        return fit
    if variance is None:
        if fit.linear or fit.sensitivity is None:  # a constant variance makes the scales one
            return fit
        raise ValueError(
            f"resid='pearson' needs a family's variance function, and {fit.model_name} has none; "
            "use resid='auto'"
        )
    with np.errstate(all="ignore"):
        values = np.asarray(variance(), dtype=float)
        weights = (1 if fit.weights is None else fit.weights) / values
    if bad := np.count_nonzero(~(np.isfinite(weights) & (weights > 0))):
        cause = f"the family's variance is not a positive number on {bad} row(s)"
        if resid == "pearson":
            raise ValueError(f"there are no Pearson residuals, as {cause}; use resid='response'")
        return replace(fit, notes=(*fit.notes, f"The response's scale is used, as {cause}."))
    return replace(fit, weights=weights, unit_variance=values, scale_name="Pearson")
