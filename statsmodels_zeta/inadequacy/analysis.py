"""The steps from a sample to its estimate that every entry point shares."""

from dataclasses import replace

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.inadequacy.estimators.debiased import estimate_debiased
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample

_GROUPED = ("cluster", "hac-panel", "hac-groupsum")


def estimate_index(
    sample: Sample, options: Options, dependence: Dependence | None = None
) -> Estimate:
    """Run the estimator that the options name."""
    if options.method == "debiased":
        return estimate_debiased(sample, options, dependence)
    from statsmodels_zeta.inadequacy.estimators.published import estimate_published

    return estimate_published(sample, options, dependence)


def narrow_covariates(sample: Sample, options: Options, is_chosen: bool) -> Sample:
    """Leave out covariates that are constant in the region and, unless chosen, fixed effects."""
    if sample.region is not None:
        flat = [c for c in sample.fit.covariates if np.ptp(sample.inside(c.values)) == 0]
        if len(flat) == len(sample.fit.covariates):
            raise ValueError("no covariate varies in the region; widen it, or add covariates=")
        sample = _without(sample, flat, "Constant in the region, and so not smoothed on")
    fit = sample.fit
    cov_type = fit.cov_type if options.cov_type == "auto" else options.cov_type
    factors = [covariate for covariate in fit.covariates if covariate.level_count > 2]
    if is_chosen or not factors or str(cov_type).lower() not in _GROUPED:
        return sample
    dependence = choose_dependence(fit, options.cov_type, options.cov_kwds)
    found = (getattr(dependence, name, None) for name in ("groups", "second", "times"))
    partitions = [codes for codes in found if codes is not None]
    effects = [c for c in factors if any(_determines(c, codes) for codes in partitions)]
    if len(effects) == len(fit.covariates):
        return sample
    return _without(sample, effects, "Fixed effects, and so not smoothed on")


def _determines(factor: Covariate, codes: np.ndarray) -> bool:
    levels, by_level = factor.values.astype(np.int64), np.empty(factor.level_count, codes.dtype)
    by_level[levels] = codes
    return bool(np.array_equal(by_level[levels], codes))


def _without(sample: Sample, dropped: list[Covariate], reason: str) -> Sample:
    if not dropped:
        return sample
    kept = tuple(covariate for covariate in sample.fit.covariates if covariate not in dropped)
    notes = (*sample.fit.notes, f"{reason}: {listed(c.name for c in dropped)}.")
    return replace(sample, fit=replace(sample.fit, covariates=kept, notes=notes))
