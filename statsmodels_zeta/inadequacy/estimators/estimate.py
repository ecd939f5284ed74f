"""What every estimator of the index returns."""

from dataclasses import dataclass

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.estimators.inference import Law

SATURATED = "The model has a parameter for every cell, so nothing is left to test."


@dataclass(frozen=True, eq=False)
class Estimate:
    """An index with its law, on the rows of a sample.

    Attributes
    ----------
    law : WaldLaw or InvertedLaw
    misfit, influence : ndarray
        Δ̂ and ξ̂.
    dependence : Dependence
    smoother : str
        "local", "additive", "structured", or a regressor's class.
    bandwidth : ndarray
        One for each covariate; NaN if the smoother has none.
    degree : int or None
    terms : int or None
        How many functions beyond the model's the default estimator searched.
    notes : tuple of str
    """

    law: Law
    misfit: FloatArray
    influence: FloatArray
    dependence: Dependence
    smoother: str
    bandwidth: FloatArray
    degree: int | None
    terms: int | None
    notes: tuple[str, ...]
