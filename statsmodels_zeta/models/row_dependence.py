"""The dependence between rows, for tools that have no parametric fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Covariate, MeanFit, Rows
from statsmodels_zeta.core.ties import find_copies
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence, is_undeclared
from statsmodels_zeta.dependence.clustered import Clustered


@dataclass(frozen=True, eq=False, kw_only=True)
class Copies(Clustered):
    """Rows that repeat each other, and so are one piece of evidence."""

    evidence: str = "copies"

    @property
    def description(self) -> str:
        return f"{super().description} of copies"


def find_dependence(
    fit: MeanFit, cov_type: str, cov_kwds: Mapping[str, Any] | None, noise: FloatArray | None = None
) -> Dependence:
    """Return the dependence that was declared or is found. Copies of a row form a cluster."""
    if fit.covariates and is_undeclared(fit, cov_type, cov_kwds):
        copies = find_copies([covariate.values for covariate in fit.covariates], fit.response)
        if copies is not None:
            return Copies(codes=copies)
    return choose_dependence(fit, cov_type, cov_kwds, noise)


def stand_in(
    response: FloatArray,
    covariates: Sequence[Covariate],
    rows: Rows,
    fitted: FloatArray | None = None,
) -> MeanFit:
    """Return a record in whose residuals to look for dependence; by default those of a plane."""
    if fitted is None:
        design = np.reshape([c.values - c.values.mean() for c in covariates], (-1, len(response)))
        design /= np.abs(design).max(axis=1, keepdims=True)
        centre = response.mean()
        params = np.linalg.lstsq(design @ design.T, design @ (response - centre), None)[0]
        fitted = centre + params @ design
    else:
        design, params = np.empty((0, len(response))), np.empty(0)
    names = tuple(covariate.name for covariate in covariates[: len(params)])
    return MeanFit(response, fitted, design.T, params, names, rows, tuple(covariates), "", "")
