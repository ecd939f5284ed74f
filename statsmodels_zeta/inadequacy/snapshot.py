"""The results' own copy of a sample, as plain data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.rows import Aligner, aligner_of, rows_from
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import Covariate, MeanFit, Rows
from statsmodels_zeta.inadequacy.sample import Sample, taken_rows


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that is needed to analyse a sample again, without the fit or the data frame.

    The last four attributes describe the user's rows; the others are as in ``Sample`` and
    ``MeanFit``, except that ``resid`` are the residuals whose index is wanted.
    """

    response: FloatArray
    resid: FloatArray
    jacobian: FloatArray
    sensitivity: FloatArray | None
    weights: FloatArray | None
    covariates: tuple[Covariate, ...]
    region: FloatArray | None
    source: IntArray | None
    origin: IntArray | None
    response_name: str
    model_name: str
    formula: str | None
    target: str
    notes: tuple[str, ...]
    rank: int
    labels: pd.Index
    positions: IntArray
    supplied: int
    labelled: bool

    def sample(self, tables: tuple[Any, ...] = ()) -> Sample:
        """Rebuild the sample. Column names are looked up in ``tables``."""
        rows = rows_from(Aligner(self.labels, self.positions, self.supplied, tables, self.labelled))
        fit = MeanFit(
            response=self.response,
            fitted=self.response - self.resid,
            jacobian=self.jacobian,
            params=np.empty(0),
            param_names=(),
            rows=rows if self.source is None else taken_rows(rows, self.source),
            covariates=self.covariates,
            response_name=self.response_name,
            model_name=self.model_name,
            formula=self.formula,
            weights=self.weights,
            sensitivity=None if self.sensitivity is None else partial(np.asarray, self.sensitivity),
            notes=self.notes,
        )
        return Sample(fit, self.region, self.source, self.origin)

    def by_row(self, values: FloatArray, name: str, is_shared: bool = False) -> pd.Series:
        """Return values on the user's rows. If ``is_shared``, copies divide theirs among them."""
        if self.origin is not None:
            copies = np.bincount(self.origin, minlength=len(values))[self.origin]
            scale = max(len(self.origin) / len(values), 1) / copies if is_shared else 1
            values = values[self.origin] * scale
        return pd.Series(values, self.labels, name=name, copy=True)


def take_snapshot(sample: Sample, rows: Rows, target: str) -> Snapshot:
    """Copy what may be shared with the user's fit. ``rows`` are the user's."""
    fit = sample.fit
    return Snapshot(
        response=fit.response.copy(),
        weights=None if fit.weights is None else fit.weights.copy(),
        covariates=tuple(replace(c, values=c.values.copy()) for c in fit.covariates),
        region=sample.region,
        source=sample.source,
        origin=sample.origin,
        response_name=fit.response_name,
        target=target,
        notes=fit.notes,
        labels=rows.labels,
        positions=rows.positions,
        supplied=rows.supplied,
        labelled=aligner_of(rows).labelled,
        **model_fields(sample),
    )


def _owned(values: FloatArray) -> FloatArray:
    """Copy a view, which would keep a larger array alive."""
    return values if values.base is None else values.copy()


def model_fields(sample: Sample) -> dict[str, Any]:
    """Return the fields of a snapshot that differ between models of the same rows."""
    fit = sample.fit
    # Least squares needs only the Jacobian's span.
    jacobian = _owned(sample.basis).T if fit.sensitivity is None else fit.jacobian.copy()
    return {
        "resid": _owned(sample.resid),
        "jacobian": jacobian,
        "sensitivity": None if fit.sensitivity is None else fit.sensitivity().copy(),
        "model_name": fit.model_name,
        "formula": fit.formula,
        "rank": len(sample.basis),
    }
