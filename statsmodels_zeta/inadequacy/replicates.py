"""The index of resampled data, at the resolution that the original data chose."""

from dataclasses import dataclass, replace

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.correlation import Operator
from statsmodels_zeta.inadequacy.analysis import narrow_covariates
from statsmodels_zeta.inadequacy.estimators.calibration import debiased_law, misfit_of
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.inadequacy.estimators.inference import InvertedLaw
from statsmodels_zeta.inadequacy.estimators.noise import Split, weigh_noise
from statsmodels_zeta.inadequacy.estimators.space import Space
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import prepare_sample
from statsmodels_zeta.smoothing.sieve.series import Term


@dataclass(frozen=True, eq=False)
class Replicator:
    """Recomputes the index under other residuals, or with rows counted several times or never.

    Attributes
    ----------
    law : InvertedLaw
        The original estimate and its limits.
    misfit : ndarray
        The original Δ̂, on the user's rows.
    """

    law: InvertedLaw
    misfit: FloatArray
    space: Space
    terms: list[Term]
    correlation: Operator | None

    @classmethod
    def of(cls, fit: MeanFit, options: Options) -> "Replicator":
        """Analyse ``fit``, and keep its search."""
        sample = narrow_covariates(prepare_sample(fit, None), options, is_chosen=False)
        space, search, dependence = search_misfit(sample, options)
        return cls(
            law=debiased_law(search, dependence)[0],
            misfit=sample.for_user(misfit_of(search, sample)).copy(),
            space=replace(space),
            terms=space.own_terms(search.split.projection.terms),
            correlation=search.noise.correlation,
        )

    def __call__(self, resid: FloatArray, multiplicity: FloatArray | None = None) -> float:
        """Return the unclipped index of ``resid``, given like ``multiplicity`` on the user's rows.

        A row's repeats are a weight, and only products of different rows count, so that repeats
        are not taken for misfit. Least-squares residuals need no refit, as the Jacobian is
        projected out here; other estimators' residuals should come from their refit.
        """
        old = self.space.sample
        rows = slice(None) if old.source is None else old.source
        fit = replace(old.fit, response=old.fit.fitted + resid[rows])
        region = None if multiplicity is None else np.sqrt(multiplicity[rows], dtype=np.float64)
        sample = replace(old, fit=fit, region=region)
        split = Split(sample, replace(self.space, sample=sample).project(self.terms))
        share = weigh_noise(split, None, split.under(self.correlation)).guarded_share
        least, given = (
            np.sum(sample.scaled(x) ** 2) for x in (sample.least_squares_resid, sample.resid)
        )
        return float(1 - share * least / given)
