"""Least squares and Poisson regression with absorbed effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from statsmodels_zeta.adapters.columns import listed, make_covariate
from statsmodels_zeta.adapters.fits.criteria import criteria, gaussian_criteria
from statsmodels_zeta.adapters.fits.drafts import Draft
from statsmodels_zeta.adapters.fits.equations import draw_poisson
from statsmodels_zeta.adapters.fits.estimators import (
    MOST_STEPS,
    LeastSquares,
    product,
    sum_of_squares,
)
from statsmodels_zeta.adapters.fits.regressors import Regressors
from statsmodels_zeta.adapters.fits.solutions import solution_fields
from statsmodels_zeta.adapters.fits.weighting import is_whole
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import BoolArray, FloatArray, as_floats, as_ints
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.records import Covariate, Refit

_COLLINEAR = 1e-8  # the share of a regressor's spread that the effects and the others leave
_LONGEST_STEP = 2.0  # in the logarithm of a mean


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinEstimator(LeastSquares):
    """Least squares with effects. ``exog`` is net of them, and ``index`` includes them."""

    factors: tuple[Covariate, ...]

    @cached_property
    def _within(self) -> Within:
        return Within(self.factors, self.weights)

    def _step(self, change: FloatArray, within: Within) -> tuple[FloatArray, Any, FloatArray]:
        """Regress ``change``; return its coordinates, those left open, and its fitted values."""
        net = within(np.column_stack([self.basis.columns, change]))
        weighted = net[:, :-1].T * within.weights
        # The basis is orthonormal under the fit's weights, so the eigenvalues are about 1.
        values, vectors = np.linalg.eigh(weighted @ net[:, :-1])
        known = values > 1e-12 * values.max(initial=1)
        step = vectors[:, known] @ (weighted @ net[:, -1] @ vectors[:, known] / values[known])
        return step, vectors[:, ~known], change - net[:, -1] + net[:, :-1] @ step

    def refit(self, response: FloatArray, multiplicity: FloatArray | None = None) -> Refit:
        """Estimate again, with each row counted ``multiplicity`` times."""
        within = self._within if multiplicity is None else self._within.reweighted(multiplicity)
        step, unknown, move = self._step(response - self.index, within)
        return Refit(self._moved(step, unknown), self.index + move)


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinPoisson(WithinEstimator):
    """Poisson regression with effects. ``weights`` are the prior ones times the fitted mean."""

    @property
    def is_ordinary(self) -> bool:
        return False

    def _scores(self, response: FloatArray) -> tuple[FloatArray, Any]:
        return response / np.exp(self.index) - 1, None

    def refit(self, response: FloatArray, multiplicity: FloatArray | None = None) -> Refit:
        """Estimate again, by iteratively reweighted least squares."""
        mean = np.exp(self.index)
        prior: Any = product(self.weights / mean, multiplicity)
        live = np.ones(len(mean), dtype=bool)
        for codes in (as_ints(factor.values) for factor in self.factors):
            live &= np.bincount(codes, prior * response)[codes] > 0  # else the effect is −∞
        prior, position = prior * live, np.zeros(self.basis.columns.shape[1])
        for _ in range(MOST_STEPS):
            change = np.where(prior > 0, response / mean - 1, 0)
            step, unknown, move = self._step(change, Within(self.factors, prior * mean))
            damping = min(1.0, _LONGEST_STEP / move[prior > 0].max(initial=1e-300))
            done = (prior * mean) @ move**2 <= 1e-12 * np.mean(prior * mean * change**2)
            position += damping * step
            mean = mean * np.exp(np.minimum(damping * move, _LONGEST_STEP))
            if done:
                return Refit(self._moved(position, unknown), mean * live)
        return Refit(np.full_like(self.params, np.nan), mean * live)

    def sensitivity(self) -> FloatArray:
        """Return C, for which the error of the parameters is about ``C.T @ resid``."""
        return super().sensitivity() / np.exp(self.index)[:, None]


def read_factors(columns: Mapping[str, Any]) -> tuple[Covariate, ...]:
    """Return each column as a factor. One that has a single level is an intercept."""
    return tuple(
        make_covariate(name, column, factor=True)
        or Covariate(name, np.zeros(len(column)), (next(iter(column)),))
        for name, column in columns.items()
    )


def _identified(net: FloatArray, spreads: FloatArray) -> BoolArray:
    """Return which columns add something to the effects and to the columns before them."""
    columns = np.linalg.qr(net, mode="r") / spreads
    kept = np.zeros(net.shape[1], dtype=bool)
    for number in range(len(kept)):
        if (length := np.linalg.norm(columns[:, number])) > _COLLINEAR:
            kept[number], unit = True, columns[:, number] / length
            columns -= np.outer(unit, unit @ columns)
    return kept


def _notes(factors: Sequence[Covariate], lost: Sequence[str]) -> tuple[str, ...]:
    described = listed(f"{factor.name} ({factor.level_count:,} levels)" for factor in factors)
    notes = [f"Absorbed effects: {described}. The residuals are the variation within them."]
    all_codes = (as_ints(factor.values) for factor in factors)
    if alone := np.any([(np.bincount(codes) == 1)[codes] for codes in all_codes], axis=0).sum():
        notes.append(f"{alone:,} row(s) are alone in a level, and so are fitted exactly.")
    if lost:
        notes.append(
            f"Collinear with the effects or other terms, so not estimated: {listed(lost)}."
        )
    return tuple(notes)


def _net(design: Regressors, within: Within, last: FloatArray) -> tuple[Any, Any, Any, list[str]]:
    """Return the identified columns and ``last`` net of the effects, a mask, and names lost."""
    kept = (design.exog != design.exog[0]).any(axis=0)
    rows = np.array([*compress(design.exog.T, kept), last])
    centred = rows[:-1]
    centred -= centred[:, :1].copy()  # so that large offsets cost no digits
    centred -= centred.mean(axis=1, keepdims=True)
    net = within(rows.T)
    identified = _identified(net[:, :-1], np.sqrt(np.einsum("ij,ij->i", centred, centred)))
    lost = list(np.array(design.names, dtype=object)[kept][~identified])
    kept[kept] = identified
    return net.T[:-1][identified].T, net[:, -1], kept, lost


def _effects_are_solved(scores: FloatArray, net: FloatArray, within: Within) -> bool:
    """Whether each effect is, on average, within a tenth of its standard error of the solution."""
    gain, total = (sum_of_squares(part, within.weights) for part in (scores - net, scores))
    return gain <= 0.01 * sum(factor.level_count for factor in within.factors) * total / len(net)


def absorbed_draft(
    design: Regressors,
    within: Within,
    estimate: tuple[FloatArray, FloatArray] | None = None,
    weights: FloatArray | None = None,
    frequencies: FloatArray | None = None,
    poisson: bool = False,
    **fields: Any,
) -> Draft:
    """Return the draft of a fit with effects, whose estimator weights the rows as ``within`` does.

    ``estimate`` holds a library's parameters and fitted mean. Without it, the model is fitted here
    by ordinary least squares.
    """
    response, factors, prior = design.response, tuple(within.factors), product(weights, frequencies)
    if estimate is None:
        exog, rest, kept, lost = _net(design, within, response - response.mean())
        basis, to_params = orthonormal_basis(exog)
        coordinates = rest @ basis
        params, fitted = to_params @ coordinates, response - (rest - basis @ coordinates)
    else:
        fitted = as_floats(estimate[1])
        scores = response / fitted - 1 if poisson else response - fitted
        exog, rest, kept, lost = _net(design, within, scores)
        params = estimate[0][kept]
    slope = fitted if poisson else None
    kind, index = (WithinPoisson, np.log(fitted)) if poisson else (WithinEstimator, fitted)
    working = product(prior, slope)
    estimator = kind(exog=exog, params=params, index=index, weights=working, factors=factors)
    solved = estimate is None or (
        _effects_are_solved(scores, rest, within) and estimator.solves(response)
    )

    def information() -> dict[str, Any]:
        count = len(params) + within.absorption.rank
        if not poisson:
            return gaussian_criteria(response - fitted, weights, count, frequencies)
        terms = xlogy(response, fitted) - fitted - gammaln(response + 1)
        rows = len(terms) if frequencies is None else frequencies.sum()
        return criteria(terms.sum() if prior is None else terms @ prior, count, rows)

    fields |= solution_fields(estimator, response, information, _notes(factors, lost), solved)
    if poisson and is_whole(response):
        fields["simulate"] = partial(draw_poisson, fitted, 1.0)
    draft = design.draft(
        fitted=fitted,
        jacobian=design.exog[:, kept] * fitted[:, None] if poisson else design.exog[:, kept],
        params=params,
        param_names=tuple(compress(design.names, kept)),
        weights=weights,
        frequencies=frequencies,
        linear=not poisson,
        absorbed=factors,
        absorption=within.absorption,
        link_slope=slope,
        **fields,
    )
    return replace(draft, variance=fitted.copy, prefers_pearson=True) if poisson else draft
