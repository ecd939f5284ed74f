"""Draws of errors like a fit's own, as functions."""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.base import Dependence, Operator, WildErrors


def error_dependence(dependence: Dependence) -> Dependence:
    """Return ``dependence.for_errors()``."""
    return dependence.for_errors()


def wild_errors(
    dependence: Dependence,
    errors: FloatArray,
    residualise: Operator,
    scale: FloatArray,
    rng: np.random.Generator,
) -> WildErrors:
    """Return ``dependence.wild_errors(errors, residualise, scale, rng)``."""
    return dependence.wild_errors(errors, residualise, scale, rng)
