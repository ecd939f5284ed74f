"""Robinson's (1988) partially linear fit, with the sieve chosen for both sides.

Terms are kept if they predict the response or the regressor (Belloni, Chernozhukov and Hansen
2014). An estimate is linear in the working response, and its weights give its variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.inadequacy.estimators.leave_out import leave_out
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.remedies.holdout import folds_of, held_out_resid
from statsmodels_zeta.inadequacy.remedies.working_model import MOST_STEPS, WorkingModel, has_settled
from statsmodels_zeta.inadequacy.sample import PRECISION, Sample
from statsmodels_zeta.smoothing.sieve.ridge import RidgeFit, Sieve
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign, Term

_FOLDS, _MORE_PROBES = 50, 20
_RELIEF = 1 / 16  # on the penalties: shrinkage that suits prediction would leave confounding


class Controls:
    """The union of the sieves that several searches chose, each term under its least penalty."""

    def __init__(self) -> None:
        self._coordinates: list[FloatArray] = []
        self._penalties: dict[Term, float] = {}

    def search(
        self, sample: Sample, covariates: Sequence[Covariate], smoother: str, dependence: Dependence
    ) -> FloatArray:
        """Add the terms that the sample's residuals call for, and return what they leave."""
        sample = replace(sample, fit=replace(sample.fit, covariates=tuple(covariates)))
        fit = search_misfit(sample, Options(smoother=smoother), dependence)[0].fit
        places = list(map(self._place, fit.sieve.design.coordinates))
        for term, penalty in zip(fit.terms, fit.penalties.tolist(), strict=True):
            own = tuple(sorted((places[coordinate], order) for coordinate, order in term))
            self._penalties[own] = min(self._penalties.get(own, np.inf), penalty)
        return fit.rest

    def _place(self, coordinate: FloatArray) -> int:
        for place, known in enumerate(self._coordinates):
            if np.array_equal(known[:8], coordinate[:8]) and np.array_equal(known, coordinate):
                return place
        self._coordinates.append(coordinate)
        return len(self._coordinates) - 1

    def fit(self, sample: Sample) -> RidgeFit:
        """Fit the sample's residuals on all of the terms."""
        coordinates = np.array(self._coordinates or [np.zeros(sample.fit.nobs)])
        sieve = Sieve(SeriesDesign(coordinates, sample.root), sample.span, sample.scaled_resid)
        return sieve.fit(list(self._penalties), np.array(list(self._penalties.values())) * _RELIEF)


def regression_of(column: int, siblings: list[int], working: Sample) -> Sample:
    """Return the regression of a regressor on all but its ``siblings``."""
    fit = working.fit
    values, others = fit.jacobian[:, column].copy(), np.delete(fit.jacobian, siblings, axis=1)
    fit = replace(
        fit, response=values, fitted=np.zeros(fit.nobs), jacobian=others, index_values=None
    )
    resid = replace(working, fit=fit).least_squares_resid
    return replace(working, fit=replace(fit, fitted=values - resid))


def coefficient_weights(working: Sample) -> FloatArray:
    """Return rows whose products with the scaled response are the least-squares coefficients."""
    columns, to_params = orthonormal_basis(working.jacobian, working.weights, PRECISION)
    return working.scaled(to_params @ columns.T)


@dataclass(frozen=True, eq=False)
class FlexibleFit:
    """A model with flexible controls, linearised at its own estimate.

    Attributes
    ----------
    working : Sample
    ridge : RidgeFit
    predictor : ndarray
    """

    working: Sample
    ridge: RidgeFit
    predictor: FloatArray

    @classmethod
    def of(cls, model: WorkingModel, controls: Controls) -> "FlexibleFit":
        """Fit by penalised, iteratively reweighted least squares."""
        predictor = model.predictor
        for _ in range(MOST_STEPS):
            ridge = controls.fit(working := model.linearised(predictor))
            left = ridge.sieve.resid - ridge.functions(ridge.twiced[None])[0]
            before, predictor = predictor, model.stepped(working, predictor, left)
            if model.link is None or has_settled(working, before, predictor):
                break
        return cls(working, ridge, predictor)

    @cached_property
    def _plain_weights(self) -> FloatArray:
        return coefficient_weights(self.working)

    def _smoothed(self, products: FloatArray) -> FloatArray:
        """Return the twiced smooth of a vector that has these products with the terms."""
        ridge = self.ridge
        again = replace(ridge, products=np.column_stack([products, ridge.products[:, 1:]]))
        return ridge.functions(again.twiced[None])[0]

    def weights_of_coefficient(self, column: int) -> FloatArray:
        """Return those on the scaled working response."""
        plain, basis = self._plain_weights[column], self.working.span.basis
        return plain - self._smoothed(self.ridge.products[:, 1:] @ (basis @ plain))

    def weights_of_sum(self, loadings: FloatArray) -> FloatArray:
        """Return those of Σ ``loadings`` × the predictor."""
        ridge, vector = self.ridge, self.working.unscaled(loadings)
        rest = self.working.span.residualise(vector)
        products = ridge.sieve.design.project(ridge.terms, [rest])[:, 0]
        return vector - rest + self._smoothed(products / ridge.norms)

    def errors(self, dependence: Dependence) -> FloatArray:
        """Return scaled residuals that have not lost the noise which the fit took up.

        Groups are held out, as in a jackknife. For rows half of that correction is enough, as HC2.
        """
        ridge = replace(self.ridge, more_probes=_MORE_PROBES)
        if len(ridge.probes) < len(ridge.terms):  # so many rows that little is lost
            return leave_out(self.ridge, self.working, dependence).errors
        rows, resid = ridge.functions(ridge.probes), ridge.sieve.resid
        held_out = held_out_resid(self.working, rows, folds := folds_of(dependence, _FOLDS))
        return (resid - (rows @ resid) @ rows + held_out) / 2 if folds is None else held_out
