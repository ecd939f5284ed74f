"""The mean residual along each covariate, which shows where a model misses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_keys
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.display.components import plot_components
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.axes import numeric_axis
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 12
_MOST_ENTRIES = 25_000_000
_GRID = 150


class Profile(NamedTuple):
    """The mean residual at some values of a covariate, and how far it stands out of the noise."""

    at: FloatArray
    mean: FloatArray
    error: FloatArray
    strength: float


def plot_misfit(
    sample: Sample,
    dependence: Dependence,
    names: str | Sequence[str] | None,
    alpha: float,
    ax: Any,
) -> "Figure":
    """Draw the profile of each named covariate over the residuals."""
    covariates = {covariate.name: covariate for covariate in sample.fit.covariates}
    chosen = (
        list(covariates) if names is None else [names] if isinstance(names, str) else list(names)
    )
    check_keys("covariates", dict.fromkeys(chosen), covariates)
    profiles = {name: profile_of(covariates[name], sample, dependence) for name in chosen}
    if names is None:
        strongest = sorted(chosen, key=lambda name: -profiles[name].strength)[:_MOST_PANELS]
        chosen = [name for name in chosen if name in strongest]
    quantile = stdtrit(max(dependence.dof, 2), 1 - alpha / 2)
    curves, points = {}, {}
    for name in chosen:
        covariate, (at, mean, error, _) = covariates[name], profiles[name]
        band = {
            "estimate": mean,
            "lower": mean - quantile * error,
            "upper": mean + quantile * error,
        }
        curves[name] = pd.DataFrame(band, index=covariate.decode(at))
        if covariate.levels is None:
            points[name] = (
                covariate.decode(sample.inside(covariate.values)),
                sample.inside(sample.resid),
            )
    return plot_components(curves, points, True, f"misfit in {sample.fit.response_name}", ax)


def profile_of(covariate: Covariate, sample: Sample, dependence: Dependence) -> Profile:
    """Average the residuals over all else, by level or along a curve."""
    if covariate.levels is None:
        return _curve(covariate.values, sample, dependence)
    codes = covariate.values.astype(np.int64)
    weights = np.ones(len(codes)) if sample.weights is None else sample.weights
    mass = np.bincount(codes, weights)
    present = np.flatnonzero(mass)
    means = np.bincount(codes, weights * sample.resid) / np.where(mass > 0, mass, 1)
    scores = weights * (sample.resid - means[codes])
    variances = np.bincount(codes, scores**2)[present]
    if len(present) * len(codes) <= _MOST_ENTRIES:
        variances = np.diag(dependence.long_run(scores[:, None] * (codes[:, None] == present)))
    # One row's worth of the pooled variance keeps a rare level's interval from vanishing.
    pooled = (
        scores @ scores / weights.sum() * mass[present] / np.bincount(codes, weights > 0)[present]
    )
    errors = np.sqrt(variances + pooled) / mass[present]
    ratios = means[present] / np.maximum(errors, 1e-300)
    return Profile(
        present.astype(np.float64), means[present], errors, ratios @ ratios - len(ratios)
    )


def _curve(values: FloatArray, sample: Sample, dependence: Dependence) -> Profile:
    inside = sample.inside(values)
    axis = numeric_axis(inside)
    most = min(max(3, int(dependence.dof // 5)), 40, max(8, _MOST_ENTRIES // len(values)))
    terms = [(), ((1, 1),), ((1, 2),), *(((0, k + 1),) for k in range(most))]
    terms = terms[: len(axis.values)]

    def functions(x: FloatArray, coefficients: FloatArray, root: FloatArray | None) -> FloatArray:
        design = SeriesDesign(np.array([axis.argument(x), axis.linear(x)]), root)
        return design.evaluate(terms, coefficients)

    # Each direction is orthogonal to those before it. The ridge passes over a redundant term.
    directions = functions(values, np.eye(len(terms)), sample.root)
    gram = directions @ directions.T
    coefficients = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.diag(np.diag(gram))))
    directions = coefficients @ directions
    resid = sample.scaled(sample.resid)
    effects = directions @ resid
    free = np.maximum(1 - np.einsum("ki,ki->i", directions, directions), 0.2)
    rest = (resid - effects @ directions) / np.sqrt(free)
    # A lone row's own rest is nearly zero, so a typical error, or its whole residual, stands in.
    lone = directions * (
        (1 - free) * np.maximum(np.sqrt(rest @ rest / sample.count), abs(resid) * (free < 0.3))
    )
    directions *= rest
    covariance = dependence.long_run(directions.T) + lone @ lone.T
    ratios = effects**2 / np.maximum(np.diag(covariance), 1e-300)
    # Keep the terms that pay for themselves, and two more so that little bias is left.
    count = min(max(int(np.argmax(np.cumsum(ratios - 4))) + 3, 5), len(ratios))
    at = axis.values
    if len(at) > _GRID:
        even = np.linspace(0, 1, _GRID)
        at = np.append(np.quantile(inside, even), at[0] + even * (at[-1] - at[0]))
        # The curve is not drawn across gaps in the data, where nothing holds it.
        at = axis.values[np.unique(axis.values.searchsorted(at).clip(max=len(axis.values) - 1))]
    shapes = functions(at, coefficients[:count], None)
    variances = np.einsum("ki,kl,li->i", shapes, covariance[:count, :count], shapes)
    return Profile(
        at, effects[:count] @ shapes, np.sqrt(variances.clip(min=0)), np.sum(ratios[:count] - 1)
    )
