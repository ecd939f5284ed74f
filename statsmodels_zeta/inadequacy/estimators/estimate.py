"""What every estimator of the index returns."""

from dataclasses import dataclass
from math import inf, sqrt

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.estimators.distribution import ScoreCurve

SATURATED = "The model has a parameter for every cell, so nothing is left to test."


@dataclass(frozen=True, eq=False)
class Estimate:
    """An index with its limits, on the rows of a sample.

    Attributes
    ----------
    index, error : float
    curve : ScoreCurve
    null_variance : float
        The variance that fitted noise gives −log(1 − ζ̂²); 0 where the estimator ignores it.
    misfit, influence : ndarray
        Δ̂ and ξ̂.
    dependence : Dependence
    smoother : str
        "local", "additive", "structured", or a regressor's class.
    bandwidth : ndarray
        One for each covariate; NaN if the smoother has none.
    degree : int or None
    terms : int or None
        The degrees of freedom, beyond the model's, that the default estimator fitted.
    notes : tuple of str
    caveat : str
        What the conclusion must add to be true.
    unresolved : float
        The misfit that may be finer than the sieve, as a share of the noise.
    """

    index: float
    error: float
    curve: ScoreCurve
    null_variance: float
    misfit: FloatArray
    influence: FloatArray
    dependence: Dependence
    smoother: str
    bandwidth: FloatArray
    degree: int | None
    terms: int | None
    notes: tuple[str, ...]
    caveat: str = ""
    unresolved: float = 0.0

    @property
    def noise_of_a_term(self) -> float:
        """The share of the noise that one fitted term takes up: 1/n in the simplest case."""
        return max(sqrt(self.null_variance / (2 * (self.terms or inf))), 1 / len(self.misfit))
