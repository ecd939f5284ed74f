"""Why a bound is wide, and whether the largest residuals are outliers or misfit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.display.summary import percent
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.sample import Sample

_OUTLYING = 4.0  # standard deviations of the other rows; a normal error is so far once in 16,000
_WORTH_SAYING = 0.15  # of the residual variation, or of the margin up to the bound
_DESIGN_EFFECT = 1.5


def _largest(sample: Sample) -> np.ndarray:
    """Return the rows whose residuals lie far out, if together they hold much of the variation."""
    fit, squares = sample.fit, sample.scaled(sample.resid) ** 2
    if fit.scale_name == "exceedance" or np.all((fit.response == 0) | (fit.response == 1)):
        return np.zeros(0, np.int64)
    is_far = np.zeros(len(squares), bool)
    for _ in range(3):  # the farthest rows hide the next
        is_far = squares > _OUTLYING**2 * squares[~is_far].sum() / (sample.count - is_far.sum())
    return np.flatnonzero(is_far & (squares[is_far].sum() > _WORTH_SAYING * squares.sum()))


def _rows(count: int) -> str:
    return "One row holds" if count == 1 else f"{count:,} rows hold"


def _noise_at(rows: np.ndarray, sample: Sample, estimate: Estimate) -> tuple[float, float]:
    """Return these rows' share of the residual variation, and the share that is their noise."""
    resid = sample.scaled(sample.resid)
    noise = resid[rows] - sample.scaled(estimate.misfit)[rows]
    return float(resid[rows] @ resid[rows] / (resid @ resid)), float(
        noise @ noise / (resid @ resid)
    )


def outliers(sample: Sample, estimate: Estimate) -> list[str]:
    """Say what the largest residuals are, if they matter."""
    if not len(rows := _largest(sample)):
        return []
    share, noise = _noise_at(rows, sample, estimate)
    opening = f"{_rows(len(rows))} {percent(share)} of the residual variation"
    if noise < share / 2:
        return [f"{opening}, and the rows nearby miss in the same way: that is functional form."]
    without = min(max(estimate.index, 0) / max(1 - noise, 1e-9), 1)
    return [
        f"{opening}, and the rows nearby do not miss in that way: these are outliers, which no "
        f"term would fit. They count as noise; without it, zeta2 would be about {without:.3f}."
    ]


def hindrances(results: Any, sample: Sample, estimate: Estimate) -> list[str]:
    """Say what makes the rows worth less than their number."""
    causes = [*_dependence(sample, estimate), *_heavy_tail(results, sample, estimate)]
    if len(rows := _largest(sample)) and _noise_at(rows, sample, estimate)[1] > _WORTH_SAYING:
        causes.append(
            f"The noise of a few rows ({len(rows):,}) widens the bound. See them with "
            "influence.abs().nlargest(); a transformed response or a median regression feels them "
            "less."
        )
    return causes


def width_of_bound(results: Any, sample: Sample, estimate: Estimate) -> list[str]:
    """Say what keeps the verdict open, and what would help."""
    causes = hindrances(results, sample, estimate)
    if results.lower_bound() > results.tolerance / 2:
        further = "; suggest() looks for terms that lower it" * (not results._inputs.allowance)
        causes.append(f"The index is near the tolerance{further}.")
    elif not causes or results.rows_needed is None:
        count = len(results.covariates)
        fewer = ", search fewer covariates with covariates=," * (count > 2)
        causes.append(
            f"Few rows widen the bound: {sample.count:,} for {count} covariate{'s' * (count > 1)}. "
            f"Use more rows{fewer} or try a wider tolerance with test()."
        )
    return causes


def _dependence(sample: Sample, estimate: Estimate) -> Iterator[str]:
    dependence, influence = estimate.dependence, estimate.influence
    if dependence.is_independent:
        return
    first = dependence.long_run(influence)[0, 0] / (influence.var() * len(influence) or 1)
    second = sample.count * estimate.noise_of_a_term
    if (effect := max(first, second)) > _DESIGN_EFFECT or dependence.dof < 2 * tuning.MANY_LEVELS:
        worth = f"{float(f'{sample.count / effect:.2g}'):,.0f} independent ones"
        remedy = "More groups or a longer span would help, and more rows in each would not"
        yield (
            f"Dependence widens the bound ({dependence.description})"
            + f": the {sample.count:,} rows are worth about {worth}" * bool(effect > _DESIGN_EFFECT)
            + f". {remedy}; if the rows are independent, use get_robustcov_results('iid')."
        )


def _heavy_tail(results: Any, sample: Sample, estimate: Estimate) -> Iterator[str]:
    squares = sample.inside(sample.scaled(estimate.misfit)) ** 2
    numeric, tails = list(sample.tails), sample.tails.values()
    shares = [tail.leverage @ squares[tail.rows] / (squares.sum() or 1) for tail in tails]
    allowance = max(results.zeta2, 0) * min(tuning.TAIL_WEIGHT * max(shares, default=0), 1)
    leverage = [tail.leverage.sum() for tail in tails]
    is_wide = allowance > _WORTH_SAYING * (results.upper_bound() - results.zeta2)
    if numeric and (is_wide or max(leverage) > 2 * _WORTH_SAYING):
        covariate = numeric[int(np.argmax(shares if is_wide else leverage))]
        low, high = np.quantile(sample.inside(covariate.values), [0.01, 0.99])
        ends = (
            str(covariate.decode(np.array([x]))[0].date())
            if covariate.is_time
            else float(f"{x:.3g}")
            for x in (low, high)
        )
        yield (
            f"A heavy tail in {covariate.name} widens the bound. Leave it out with "
            f"ZetaTest(..., region={{{covariate.name!r}: {tuple(ends)}}})."
        )
