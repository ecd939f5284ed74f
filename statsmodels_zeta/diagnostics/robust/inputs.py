"""From a user's fit and options to what every model-robust tool starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.choice import choose_dependence
from statsmodels_zeta.diagnostics.copies import merge_copies
from statsmodels_zeta.diagnostics.robust.influence import Influence, measure_influence
from statsmodels_zeta.display.summary import Summary


class FitHeading(NamedTuple):
    """What the summary of each tool says about the fit."""

    facts: list[tuple[str, object]]
    notes: tuple[str, ...]

    def summary(
        self,
        title: str,
        facts: Sequence[tuple[str, object]],
        frames: Sequence[pd.DataFrame],
        notes: Sequence[str],
    ) -> Summary:
        """Return a summary that opens with the fit's facts, and ends with the last of ``notes``."""
        return Summary(title, [*self.facts, *facts], frames, [*notes[:-1], *self.notes, notes[-1]])


class PreparedFit(NamedTuple):
    """A fit on its distinct rows, with all that is derived from it before any tool runs."""

    fit: MeanFit
    influence: Influence
    dependence: Dependence
    heading: FitHeading


def read_coefficients(fit: Any, data: Any) -> MeanFit:
    """Read a fit for a tool that needs its covariates only to judge how rows are related."""
    try:
        record = read_fit(fit, data)
    except ValueError:
        # Any fault other than in the covariates is raised again.
        return read_fit(fit, data, need_covariates=False)
    if not record.notes:
        return record
    # A note that a covariate was left out would seem to speak of a coefficient.
    return replace(record, notes=read_fit(fit, data, need_covariates=False).notes)


def check_estimates(fit: MeanFit) -> None:
    """Refuse a fit whose coefficients are not known, for a tool that reports how they move."""
    if np.isnan(fit.params).any():
        raise ValueError("the fit has no coefficients' values; give from_predictions params=")


def prepare(record: MeanFit, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> PreparedFit:
    """Merge copied rows, measure the influence of each row, and choose the dependence."""
    with serial_blas():
        fit = merge_copies(record, cov_type)
        influence, dependence = measure_influence(fit), choose_dependence(fit, cov_type, cov_kwds)
    facts = [
        ("Dep. Variable", record.response_name),
        ("Model", record.model_name),
        ("No. Observations", record.nobs),
        ("Rows dropped", record.rows.supplied - record.nobs),
        ("Dependence", dependence.description),
    ]
    return PreparedFit(fit, influence, dependence, FitHeading(facts, fit.notes))
