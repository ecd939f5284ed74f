"""Sandwich errors of the coefficients, under the dependence that the index allowed for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.diagnostics.influence import measure_influence
from statsmodels_zeta.inadequacy.snapshot import Snapshot
from statsmodels_zeta.variance.clustered import Clustered
from statsmodels_zeta.variance.dependence import Dependence, Independent, group_sums


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A table of coefficients, with the dependence and the degrees of freedom behind it."""

    table: pd.DataFrame
    dependence: Dependence
    dof: float


def robust_coefficients(
    fit: MeanFit, dependence: Dependence, snapshot: Snapshot | None
) -> Coefficients:
    """Return the table. ``snapshot`` has the rows that ``dependence`` is on, if not the fit's."""
    influence = measure_influence(fit)
    scores = influence.with_curvature() * fit.resid[:, None]
    if snapshot is None:
        scores = scores * np.reshape(influence.noise_scale(dependence), (-1, 1))
        rows = influence.observations
    else:
        scores = _on_sample(scores, snapshot)
        rows = len(scores)
    spare = max(rows - len(fit.params), 1)
    # The small-sample factors of statsmodels' HC1 and cluster errors; its HAC errors have none.
    factor = {Independent: rows / spare, Clustered: (rows - 1) / spare}.get(type(dependence), 1.0)
    errors = np.sqrt(factor * np.diag(dependence.long_run(scores)).clip(min=0))
    dof = spare if isinstance(dependence, Independent) else min(dependence.dof, spare)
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


def _on_sample(scores: FloatArray, snapshot: Snapshot) -> FloatArray:
    """Add up the scores of copied rows, and share out those of rows with a frequency."""
    source, origin = snapshot.source, snapshot.origin
    if source is None or origin is None:
        return scores
    return group_sums(origin, scores)[origin[source]] / np.bincount(source)[source, None]
