"""Sandwich errors of the coefficients, under the dependence that the index allowed for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.diagnostics.robust.influence import measure_influence


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A table of coefficients, with the dependence and the degrees of freedom behind it."""

    table: pd.DataFrame
    dependence: Dependence
    dof: float


def robust_coefficients(fit: MeanFit, dependence: Dependence) -> Coefficients:
    """Return the table, or raise ValueError if the coefficients have no such errors."""
    influence = measure_influence(fit)
    variances = influence.variances(dependence, fit.resid, influence.with_curvature())
    rows = influence.observations
    spare = max(rows - influence.parameter_count(dependence), 1)
    errors = np.sqrt(dependence.small_sample_factor(rows, spare) * variances)
    dof = spare if dependence.is_independent else min(dependence.dof, spare)
    ratios = fit.params / np.where(errors > 0, errors, np.nan)
    margin = stdtrit(dof, 0.975) * errors
    columns = {"coef": fit.params}
    if influence.least_squares:
        columns["classical"] = influence.classical_errors()
    columns |= {
        "robust": errors,
        "t": ratios,
        "pvalue": 2 * stdtr(dof, -np.abs(ratios)),
        "ci_lower": fit.params - margin,
        "ci_upper": fit.params + margin,
    }
    return Coefficients(pd.DataFrame(columns, influence.names, copy=True), dependence, dof)
