"""The index of resampled data, at the resolution that the original data chose."""

from dataclasses import dataclass, replace

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.analysis import Question, analyse
from statsmodels_zeta.inadequacy.estimators.cells import search_cells
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.inadequacy.estimators.leave_out import leave_out
from statsmodels_zeta.inadequacy.estimators.resolution import Search
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.smoothing.sieve.ridge import Sieve


@dataclass(frozen=True, eq=False)
class Replicator:
    """Recomputes the index under other residuals, or with rows counted several times or never.

    Attributes
    ----------
    index : float
        The original estimate.
    search : Search
    dependence : Dependence
    has_cells : bool
        Whether the original found misfit cell by cell, so that each replication must look too.
    """

    index: float
    search: Search
    dependence: Dependence
    has_cells: bool

    @classmethod
    def of(cls, fit: MeanFit, options: Options) -> "Replicator":
        """Analyse ``fit``, and keep its search."""
        sample, estimate = analyse(Question(fit), options)
        search, cells, dependence = search_misfit(sample, options, estimate.dependence)
        return cls(estimate.index, search, dependence, bool(cells.found))

    def __call__(self, resid: FloatArray, multiplicity: FloatArray | None = None) -> float:
        """Return the unclipped index of ``resid``, given like ``multiplicity`` on the user's rows.

        A row's repeats are a weight, and are left out with it, so that they are not taken for
        misfit. Least-squares residuals need no refit, as the Jacobian is projected out here; other
        estimators' residuals should come from their refit.
        """
        search, old = self.search, self.search.departures.sample
        rows = slice(None) if old.source is None else old.source
        region = None if multiplicity is None else np.sqrt(multiplicity[rows], dtype=np.float64)
        sample = replace(old, fit=replace(old.fit, response=old.fit.fitted + resid[rows]))
        sample = replace(sample, region=region)
        design = replace(search.fit.sieve.design, root=sample.term_scale)
        sieve = Sieve(design, sample.span, sample.scaled_resid)
        fit = sieve.fit(search.fit.terms, search.fit.penalties)
        split = leave_out(fit, sample, self.dependence, search.split.correlation)
        if self.has_cells:
            departures = replace(search.departures, sample=sample, sieve=fit.sieve)
            again = replace(search, departures=departures, fit=fit, split=split)
            split = search_cells(again, self.dependence).split
        given = sample.scaled(sample.resid)
        return float(1 - (1 - split.index) * (sieve.resid @ sieve.resid) / (given @ given))
