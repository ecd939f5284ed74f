"""Tell a curve from serially correlated errors.

A curve in a covariate that moves slowly from row to row, such as time or a sorted dose, leaves
autocorrelated residuals, and so passes for dependence. A smoother that believed it would flatten
the curve. So a series that looks dependent is judged again, without the splines that explain it
better than an autoregression does.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.dependence.base import Dependence, group_sums
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.models.row_dependence import find_dependence

# A random walk, the hardest errors to tell from a curve, gains just under 4 from each term.
_PENALTY = 4.5
_CUBIC_TERMS, _MOST_TERMS, _GROWTH = 4, 1000, 1.2
_MOST_ROWS = 20_000  # in a longer series, even a fine curve changes little between neighbours
_SEED = 4_190_347  # unlikely to be the one that simulated the user's data


class Trends(NamedTuple):
    """The dependence between rows, and the terms of the spline found in each slow covariate."""

    dependence: Dependence
    terms: dict[int, int]

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        """Return the dependence's folds, in shorter blocks if those would hide part of a curve."""
        folds = self.dependence.folds(count, rng)
        if self.terms and _is_series(self.dependence):
            order = np.argsort(self.dependence.dimensions[0])
            blocks = 2 * max(self.terms.values())
            if blocks > np.count_nonzero(np.diff(folds[order])) + 1:
                folds[order] = np.arange(len(folds)) * blocks // len(folds) % count
        return folds


def find_trends(
    fit: MeanFit,
    cov_type: str,
    cov_kwds: Mapping[str, Any] | None,
    component: Callable[[int], FloatArray] | None = None,
) -> Trends:
    """Return the dependence between the rows of ``fit``, whose mean may miss curves.

    ``component(j)`` is any curve that the fit has in covariate j. A slow covariate's is set aside,
    as it may have absorbed serial noise.
    """
    dependence = find_dependence(fit, cov_type, cov_kwds)
    if fit.nobs > _MOST_ROWS:
        return Trends(dependence, {})
    order = np.argsort(dependence.dimensions[0]) if _is_series(dependence) else np.arange(fit.nobs)
    slow = {j: c.values[order] for j, c in enumerate(fit.covariates) if _is_slow(c, order)}
    if slow and component is not None:
        fit = replace(fit, fitted=fit.fitted - sum(map(component, slow)))
        dependence = find_dependence(fit, cov_type, cov_kwds)
    if not (slow and _is_series(dependence)):
        return Trends(dependence, {})
    noise, terms = fit.resid.copy(), {}
    for j, values in slow.items():
        noise[order], terms[j] = _without_spline(values, noise[order])
    return Trends(choose_dependence(fit, cov_type, cov_kwds, noise), terms)


def _is_series(dependence: Dependence) -> bool:
    """Whether the rows are one autocorrelated series, with a period each."""
    if not dependence.needs_correlation or len(dependence.dimensions) != 1:
        return False
    return len(np.unique(times := dependence.dimensions[0])) == len(times)


def _is_slow(covariate: Covariate, order: IntArray) -> bool:
    """Whether a number differs between neighbouring rows by under half as much as at random."""
    values = covariate.values[order]
    steps, spread = np.abs(np.diff(values)).mean(), np.abs(values - values.mean()).mean()
    return not covariate.level_count and bool(steps < spread / np.sqrt(2))


def _without_spline(x: FloatArray, resid: FloatArray) -> tuple[FloatArray, int]:
    """Remove the cubic spline in ``x`` that does best beside an AR(1), and count its terms."""
    from scipy.interpolate import make_lsq_spline

    distinct, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    nobs, most = len(x), min(len(distinct) - 1, len(x) // 2, _MOST_TERMS)
    draws = np.random.default_rng(_SEED).normal(size=nobs)
    series = np.column_stack([resid, np.append(0.0, resid[:-1]), draws])
    means, at = group_sums(codes, series) / counts[:, None], distinct - distinct[0]
    line = np.column_stack([np.ones(nobs), at[codes] / at[-1]])
    best = _Candidate(series, line @ np.linalg.lstsq(line, series, rcond=None)[0], 2)
    terms = _CUBIC_TERMS
    while terms <= most:
        knots = np.pad(np.quantile(at, np.linspace(0, 1, terms - 2)), 3, mode="edge")
        try:
            spline = make_lsq_spline(at, means, knots, w=np.sqrt(counts))
        except np.linalg.LinAlgError:  # knots between values that differ only by rounding
            break
        best = min(best, _Candidate(series, spline(at)[codes], terms), key=_Candidate.score)
        terms = round(terms * _GROWTH)
    return best.noise(), best.terms


class _Candidate(NamedTuple):
    """Columns of residuals, their lags and white noise, and the smooth of each."""

    series: FloatArray
    smooth: FloatArray
    terms: int

    def score(self) -> float:
        """Return the penalised deviance of the residuals, given the smooth and their lag."""
        now, before, _ = (self.series - self.smooth)[1:].T
        innovations = now - max(now @ before, 0) / (before @ before + 1e-300) * before
        return len(now) * np.log(innovations @ innovations + 1e-300) + _PENALTY * self.terms

    def noise(self) -> FloatArray:
        """Return what the smooth leaves, with the like of the white noise that it took.

        Without that, neighbours would be negatively correlated.
        """
        left = self.series[:, 0] - self.smooth[:, 0]
        return left + np.sqrt(left @ left / (len(left) - self.terms)) * self.smooth[:, 2]
