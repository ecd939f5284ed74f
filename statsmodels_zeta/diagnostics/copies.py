"""Copies of a row count as its weight, as they do in ``ZetaTest``."""

from dataclasses import replace
from functools import partial

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import MeanFit, Refit
from statsmodels_zeta.dependence.base import group_sums
from statsmodels_zeta.dependence.choice import is_independent
from statsmodels_zeta.inadequacy.sample import merged, observations


def merge_copies(fit: MeanFit, cov_type: str) -> MeanFit:
    """Return the fit on its distinct rows, unless the user says that every row counts."""
    if is_independent(cov_type) or fit.frequencies is not None or not fit.covariates:
        return fit
    sample = merged(observations(fit, None))
    if (codes := sample.copies) is None:
        return fit
    return replace(
        sample.fit,
        refit=None if fit.refit is None else partial(_refit, fit, codes),
        influence=None if fit.influence is None else group_sums(codes, fit.influence),
    )


def _refit(fit: MeanFit, codes: IntArray, response: FloatArray, counts: FloatArray | None) -> Refit:
    assert fit.refit is not None
    params, fitted = fit.refit(response[codes], None if counts is None else counts[codes])
    distinct = np.empty(len(response))
    distinct[codes] = fitted
    return Refit(params, distinct)
