"""The results' own copy of what went into an analysis, and of what was made of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.extension import Recipe
from statsmodels_zeta.adapters.rows import Aligner, aligner_of, rows_from
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.inadequacy.analysis import Question
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import BY_ROW, Sample, observations, with_copies

_WORDS = ("response_name", "model_name", "formula", "scale_name", "param_names", "notes")
_FLAGS = ("is_time_series", "linear")


class Context(NamedTuple):
    """The user's own objects, which serve refits but are neither pickled nor saved."""

    tables: tuple[Any, ...] = ()
    cov_type: str = "auto"
    cov_kwds: Mapping[str, Any] | None = None
    options: Options | None = None
    recipe: Recipe | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    """A ``Question`` as plain data on the user's rows, without the fit or the data frame.

    The attributes are those of ``Question``, ``MeanFit`` and ``Rows``.
    """

    response: FloatArray
    fitted: FloatArray
    jacobian: FloatArray
    sensitivity: FloatArray | None
    weights: FloatArray | None
    frequencies: FloatArray | None
    covariates: tuple[Covariate, ...]
    region: FloatArray | None
    response_name: str
    model_name: str
    formula: str | None
    target: str
    is_chosen: bool
    notes: tuple[str, ...]
    labels: pd.Index
    positions: IntArray
    supplied: int
    labelled: bool
    absorbed: tuple[Covariate, ...] = ()
    link_slope: FloatArray | None = None
    unit_variance: FloatArray | None = None
    index_values: FloatArray | None = None
    scale_name: str = "response"
    is_time_series: bool = False
    params: FloatArray | None = None
    param_names: tuple[str, ...] = ()
    linear: bool = True
    allowance: float = 0.0
    unresolved: float = 0.0

    @classmethod
    def of(cls, question: Question) -> "Inputs":
        """Copy what may be shared with the user's fit."""
        fit, rows = question.fit, question.fit.rows
        arrays = {name: getattr(fit, name) for name in (*BY_ROW, "frequencies", "params")}
        arrays["sensitivity"] = None if fit.sensitivity is None else fit.sensitivity()
        copies: Any = {name: None if x is None else np.array(x) for name, x in arrays.items()}
        return cls(
            **copies,
            **{name: getattr(fit, name) for name in (*_WORDS, *_FLAGS)},
            covariates=tuple(replace(c, values=c.values.copy()) for c in fit.covariates),
            absorbed=tuple(replace(c, values=c.values.copy()) for c in fit.absorbed),
            region=question.region,
            target=question.target,
            is_chosen=question.is_chosen,
            allowance=question.allowance,
            unresolved=question.unresolved,
            labels=rows.labels,
            positions=rows.positions,
            supplied=rows.supplied,
            labelled=aligner_of(rows).labelled,
        )

    def question(self, context: Context) -> Question:
        """Rebuild the question. Column names are looked up in the context's tables."""
        aligner = Aligner(self.labels, self.positions, self.supplied, context.tables, self.labelled)
        shared = (*BY_ROW, *_WORDS, *_FLAGS, "frequencies", "covariates", "absorbed")
        fit = MeanFit(
            **{name: getattr(self, name) for name in shared},
            params=np.zeros(self.jacobian.shape[1]) if self.params is None else self.params,
            rows=rows_from(aligner),
            sensitivity=None if self.sensitivity is None else partial(np.asarray, self.sensitivity),
            cov_type=context.cov_type,
            cov_kwds=context.cov_kwds or {},
        )
        settings = self.target, self.is_chosen, self.allowance, self.unresolved
        return Question(fit, self.region, *settings, context.recipe)


@dataclass(frozen=True, eq=False)
class Reading:
    """What an analysis made of the rows and of the covariates.

    Attributes
    ----------
    copies : ndarray or None
        As in ``Sample``.
    covariates, dummies : tuple of str
        The names of those that were smoothed on, and of those that were fixed effects.
    notes : tuple of str
        The fit's own, and those on copies and covariates.
    eta2 : float
    rows_needed : int or None
    """

    copies: IntArray | None
    covariates: tuple[str, ...]
    dummies: tuple[str, ...]
    notes: tuple[str, ...]
    eta2: float
    rows_needed: int | None

    def sample(self, question: Question) -> Sample:
        """Rebuild the sample that was analysed."""
        sample = observations(question.fit, question.region)
        sample = sample if self.copies is None else with_copies(sample, self.copies)
        by_name = {covariate.name: covariate for covariate in sample.fit.covariates}
        kept, dummies = (
            tuple(by_name[n] for n in each) for each in (self.covariates, self.dummies)
        )
        fit = replace(sample.fit, covariates=kept, notes=self.notes)
        return replace(sample, fit=fit, dummies=dummies)
