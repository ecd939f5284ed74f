"""Quantile regression, as a model of the mean of the exceedances 1{y > fitted quantile}."""

from dataclasses import replace
from typing import Any

import numpy as np
from statsmodels.genmod.families import links, varfuncs

from statsmodels_zeta.adapters.columns import check_finite, check_response
from statsmodels_zeta.adapters.fits.design import ModelDesign
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.equations import QuasiLikelihood
from statsmodels_zeta.adapters.fits.estimators import (
    IndexEstimator,
    LeastSquares,
    is_balanced,
)
from statsmodels_zeta.adapters.fits.regressors import Regressors
from statsmodels_zeta.adapters.fits.solutions import AS_IT_STANDS
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.projection import orthonormal_basis

_TIE = 1e-4  # of the mean distance from the quantile, since solvers stop short of the vertex


def _rank_scores(basis: FloatArray, gaps: FloatArray, level: float) -> tuple[FloatArray, int]:
    """Return the exceedances, and the number of rows that lie on the fitted quantile.

    The fit passes through a row for each parameter, and through more if the response has ties.
    Rounding would decide their side. They get the fractions that solve the estimator's equations,
    which are Gutenbrunner and Jurečková's (1992) regression rank scores.
    """
    from scipy.optimize import lsq_linear

    distances, rank = np.abs(gaps), basis.shape[1]
    nearest = np.partition(distances, rank - 1)[rank - 1] if rank else 0.0
    tied = distances <= max(nearest, _TIE * distances.mean())
    scores = np.where(tied, 1 - level, gaps > 0)
    if rank:
        # Rows with equal regressors share a fraction.
        rows, codes, counts = np.unique(
            basis[tied], axis=0, return_inverse=True, return_counts=True
        )
        root, target = np.sqrt(counts), (1 - level - scores) @ basis
        bounds = (level - 1) * root, level * root
        shifts = lsq_linear(rows.T * root, target, bounds, tol=1e-12).x / root
        scores[tied] += shifts[codes.ravel()]
    return scores, int(tied.sum())


def _density(exog: FloatArray, quantile: FloatArray, gaps: FloatArray, level: float) -> FloatArray:
    """Return the response's density at the fitted quantile, as a smooth function of the design.

    Powell's kernel weights, at Hall and Sheather's bandwidth, depend on each row's own error, so
    they are smoothed by a Poisson regression on the columns and their squares.
    """
    from statsmodels.regression.quantile_regression import hall_sheather

    count = len(gaps)
    share = min(hall_sheather(count, level), 0.99 * level, 0.99 * (1 - level))
    # The span of that share on both sides, as the standard deviation of a uniform kernel.
    width = np.quantile(np.abs(gaps), 2 * share) / np.sqrt(3)
    width = max(width, share * np.abs(gaps).mean())  # ties can make that span zero
    kernel = np.exp(-0.5 * (gaps / width) ** 2) / (width * np.sqrt(2 * np.pi))
    centred = np.column_stack([exog, quantile])
    centred -= centred.mean(axis=0)
    columns = np.column_stack([np.ones(count), exog, centred**2])
    flat = np.full(count, kernel.mean())
    smooth = IndexEstimator(
        exog=columns,
        params=np.zeros(columns.shape[1]),
        index=np.zeros(count),
        response=kernel / flat,
        equation=QuasiLikelihood(links.Log(), varfuncs.mu),
        precision=1e-8,
    )
    return flat * smooth.refit(smooth.response).fitted


def quantile_draft(design: Regressors, params: Any, level: float, **fields: Any) -> Draft:
    """Return the draft of a linear model of the ``level`` quantile."""
    params = np.array(params, dtype=float).ravel()
    check_response(design.response_name, design.response)
    check_finite("the fitted quantile", quantile := design.exog @ params)
    gaps, basis = design.response - quantile, orthonormal_basis(design.exog).columns
    if np.abs(gaps).max() <= 1e-6 * np.ptp(design.response):
        raise ValueError("the model fits exactly, so no row exceeds its quantile; it needs noise")
    exceeds, ties = _rank_scores(basis, gaps, level)
    notes = fields.pop("notes", ())
    if ties > 2 * len(params) + 10 * _TIE * len(gaps):
        notes += (
            f"{ties:,} rows lie on the fitted quantile, because the response has ties. They count "
            "as fractions of an exceedance, and a right model may then show some misfit.",
        )
    if not is_balanced(basis, exceeds - (1 - level), near=0.5):  # a row is a large step here
        notes += (AS_IT_STANDS,)
    jacobian = design.exog * _density(design.exog, quantile, gaps, level)[:, None]
    estimator = LeastSquares(exog=jacobian, params=params, index=quantile, instruments=design.exog)
    draft = design.draft(
        response=exceeds,
        fitted=np.full(len(gaps), 1 - level),
        jacobian=jacobian,
        params=params,
        model_name=f"{design.model_name} (q = {level:g})",
        sensitivity=estimator.sensitivity,
        linear=False,
        scale_name="exceedance",
        index_values=quantile,
        notes=notes,
        **fields,
    )
    return replace(draft, observed=design.response)


@reads("QuantReg")
def _quantile(results: Any, data: Any) -> Draft:
    return quantile_draft(ModelDesign(results.model, data), results.params, float(results.q))
