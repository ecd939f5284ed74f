"""The one-step and naive estimators of El Ghouch, Genton and Bouezmarni (2013), as published."""

from math import sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence, is_undeclared
from statsmodels_zeta.dependence.evidence import by_order
from statsmodels_zeta.inadequacy.estimators.cross_fit import cross_fit
from statsmodels_zeta.inadequacy.estimators.distribution import ScoreCurve
from statsmodels_zeta.inadequacy.estimators.estimate import SATURATED, Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.region import covariate_frame
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.local.bandwidth import select_bandwidth
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother

_CAUTIONS = {
    "onestep": "This is the published recipe. Its bound can be far too low when the bandwidth is "
    "wide, and its estimate far too high when errors are dependent; method='debiased' mends both.",
    "naive": "The naive estimator has no standard error, and so no verdict.",
}


class _Smooth(NamedTuple):
    misfit: FloatArray
    name: str
    bandwidth: FloatArray
    degree: int | None


def estimate_published(
    sample: Sample, options: Options, dependence: Dependence | None = None
) -> Estimate:
    """Estimate the index by the paper's equation 3 (``"onestep"``) or 2 (``"naive"``)."""
    fit, resid = sample.fit, sample.resid
    smooth = _smooth(sample, options, dependence)
    scaled, misfit = sample.scaled(resid), sample.scaled(smooth.misfit)
    noise, total = scaled - misfit, scaled @ scaled
    explained = misfit @ misfit if options.method == "naive" else total - noise @ noise
    index = float(explained / total)
    influence = sample.influence(index, resid - smooth.misfit)
    if dependence is None:
        dependence = choose_dependence(
            fit, options.cov_type, options.cov_kwds, resid - smooth.misfit
        )
        if is_undeclared(fit, options.cov_type, options.cov_kwds) and options.method == "onestep":
            dependence = by_order(fit, dependence)
    error = sqrt(max(dependence.long_run(influence)[0, 0], 0)) / fit.nobs
    error = error if options.method == "onestep" else np.nan
    is_saturated = all(c.levels for c in fit.covariates) and misfit @ misfit < 1e-18 * total
    return Estimate(
        index=index,
        error=error,
        curve=ScoreCurve.wald(index, error),
        null_variance=0.0,
        misfit=smooth.misfit,
        influence=influence,
        dependence=dependence,
        smoother=smooth.name,
        bandwidth=smooth.bandwidth,
        degree=smooth.degree,
        terms=None,
        notes=(SATURATED if is_saturated else _CAUTIONS[options.method],),
    )


def _smooth(sample: Sample, options: Options, dependence: Dependence | None) -> _Smooth:
    fit, resid = sample.fit, sample.resid
    names = [covariate.name for covariate in fit.covariates]
    if options.regressor is not None:
        dependence = dependence or choose_dependence(fit, options.cov_type, options.cov_kwds)
        misfit = cross_fit(options.regressor, sample, resid, dependence, options.rng)
        return _Smooth(misfit, str(options.regressor_name), np.full(len(names), np.nan), None)
    if options.smoother == "additive":
        return _backfitted(sample, options)
    smoother = LocalSmoother(
        fit.covariates, fit.weights, degree=options.degree, kernel=options.kernel
    )
    bandwidth = read_bandwidth(options.bandwidth, names, smoother.level_counts.tolist())
    if isinstance(bandwidth, str):
        bandwidth = select_bandwidth(
            smoother, resid, bandwidth, common=True, observed=fit.response
        ).bandwidth
    return _Smooth(smoother.fit(resid, bandwidth).fitted, "local", bandwidth, smoother.degree)


def _backfitted(sample: Sample, options: Options) -> _Smooth:
    from statsmodels_zeta.models.additive.model import AdditiveModel

    frame = covariate_frame(sample.fit.covariates, pd.RangeIndex(sample.fit.nobs))
    degree = 1 if options.degree is None else options.degree
    model = AdditiveModel(
        sample.resid,
        frame,
        degree=degree,
        kernel=options.kernel,
        bandwidth=options.bandwidth,
        weights=sample.fit.weights,
    )
    results = model.fit()
    widths = results.bandwidth.reindex(frame.columns, fill_value=0.0).to_numpy()
    return _Smooth(np.asarray(results.fittedvalues), "additive", widths, degree)
