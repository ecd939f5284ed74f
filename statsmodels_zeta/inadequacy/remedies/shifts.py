"""How far each coefficient moves when the other covariates are controlled flexibly."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.adapters.derived import find_derived
from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_keys
from statsmodels_zeta.core.progress import with_progress
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.core.ties import is_nested, label_rows
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.remedies.flexible_fit import (
    Controls,
    FlexibleFit,
    coefficient_weights,
    regression_of,
)
from statsmodels_zeta.inadequacy.remedies.working_model import WorkingModel
from statsmodels_zeta.inadequacy.sample import Sample

_LEAST_VARIATION = 0.005  # of what the model's own controls leave of a regressor
_STEP = 1e-4
_LEAST_OVERLAP = 0.04  # rows on the unexpected side, for each row of a dummy's smaller class


class Shift(NamedTuple):
    """A coefficient, or a marginal effect. The figures are NaN if only the form identifies it."""

    model: float
    model_bse: float
    flexible: float = np.nan
    bse: float = np.nan
    shift_bse: float = np.nan


class _Linear(NamedTuple):
    """An estimate, and each row's part in its error."""

    value: float
    influence: FloatArray


def _is_dummy(values: FloatArray) -> bool:
    return bool(np.all((np.abs(values) < 1e-9) | (np.abs(values - 1) < 1e-9)))


@dataclass(frozen=True, eq=False)
class Shifts:
    """The comparisons for one sample's coefficients."""

    sample: Sample
    dependence: Dependence

    @cached_property
    def model(self) -> WorkingModel:
        """The model on the scale of its predictor."""
        return WorkingModel(self.sample)

    @cached_property
    def _working(self) -> Sample:
        return self.model.linearised()

    @cached_property
    def _variables(self) -> tuple[Covariate, ...]:
        return (*self.sample.fit.covariates, *self.sample.dummies)

    @cached_property
    def sources(self) -> list[tuple[Covariate, ...] | None]:
        """The covariates that each regressor is made of; None for a constant."""
        return [self._source(k) for k in range(len(self.sample.fit.params))]

    def _source(self, column: int) -> tuple[Covariate, ...] | None:
        name, values = self.sample.fit.param_names[column], self.model.design[:, column]
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            return None
        by_name = {covariate.name: covariate for covariate in self._variables}
        if name in by_name:
            return (by_name[name],)
        term = re.sub(r"\[[^][]*\](?=:|$)", "", name)  # a level's label is not a variable
        named = [n for n in by_name if re.search(rf"(?<![\w.]){re.escape(n)}(?![\w.(])", term)]
        if named:
            return tuple(by_name[n] for n in named)
        # A column such as expersq, or one of a factor's own dummies, does not name its source.
        values = np.round(values / np.abs(values).max(), 12)
        for factor in (c for c in self._variables if c.levels):
            if _is_dummy(values) and is_nested(label_rows([factor.values]), label_rows([values])):
                return (factor,)
        derived = find_derived([*self.sample.fit.covariates, Covariate(name, values)])
        return tuple(by_name[parent] for parent in derived.get(name, ()))

    def columns(self, names: str | Sequence[str] | None) -> list[int]:
        """Return the coefficients that are named, by default all but intercepts and effects."""
        params, sources = self.sample.fit.param_names, self.sources
        if names is None:
            effects = {c for c in self._variables if c.level_count > tuning.MANY_LEVELS}
            effects |= set(self.sample.dummies)
            return [k for k, own in enumerate(sources) if own is not None and not effects & {*own}]
        known = {
            c.name: [k for k, own in enumerate(sources) if own == (c,)] for c in self._variables
        }
        known = {name: found for name, found in known.items() if found}
        known |= {name: [k] for k, name in enumerate(params) if sources[k] is not None}
        names = [names] if isinstance(names, str) else list(names)
        check_keys("names", dict.fromkeys(names), known)
        return list(dict.fromkeys(k for name in names for k in known[name]))

    def of(self, columns: list[int]) -> Iterator[tuple[int, Shift]]:
        """Yield each coefficient's shift. Those of the same covariates share one fit."""
        groups: dict[object, list[int]] = {}
        for k in columns:
            groups.setdefault(self.sources[k] or k, []).append(k)
        for group in with_progress(groups.values(), "Effects"):
            yield from self._of_group(group)

    def _of_group(self, group: list[int]) -> Iterator[tuple[int, Shift]]:
        own, controls = self.sources[group[0]] or (), Controls()
        others = [c for c in self.sample.fit.covariates if c not in own]
        # A product is confounded by curves in its own variables, too.
        curves = [c for c in own if c.levels is None and len(own) > 1]
        searches = [(c, kind) for c, kind in ((others, "auto"), (curves, "additive")) if c]
        identified = []
        for k in group:
            regression = regression_of(k, self._of_source(k), self._working)
            if regression.is_exact or self._is_step(k):
                continue
            rests = [controls.search(regression, *each, self.dependence) for each in searches]
            identified += [k] * all(self._varies(regression, rest) for rest in rests)
        for each in searches if identified else ():
            controls.search(self._working, *each, self.dependence)
        flexible: dict[int, _Linear] = {}
        if identified and (fit := FlexibleFit.of(self.model, controls)).ridge.terms:
            errors = fit.errors(self.dependence)
            flexible = {k: self._flexible(k, fit, errors) for k in identified}
        for k in group:
            given = self._given(k)
            shift = Shift(given.value, self._error(given.influence))
            if k in identified:
                found = flexible.get(k, given)
                bses = map(self._error, (found.influence, found.influence - given.influence))
                shift = Shift(*shift[:2], found.value, *bses)
            yield k, shift

    def _is_step(self, column: int) -> bool:
        """Whether a regressor is a dummy that numeric covariates determine."""
        own = self.sources[column] or ()
        return any(c.levels is None for c in own) and _is_dummy(self.model.design[:, column])

    def _varies(self, regression: Sample, rest: FloatArray) -> bool:
        """Whether the other covariates leave a regressor any variation of its own."""
        if rest @ rest < _LEAST_VARIATION * np.sum(regression.scaled_resid**2):
            return False
        values = regression.inside(regression.fit.response)
        if regression.effects or not _is_dummy(values):
            return True
        # A sieve only blurs a sharp assignment, but it still sorts the rows.
        fitted = values - regression.inside(regression.unscaled(rest))
        ones = round(values.sum())
        order = np.lexsort((values, -fitted.round(9)))  # rows that tie are not told apart
        misplaced = np.sum(values[order[:ones]] < 0.5)
        return bool(misplaced >= _LEAST_OVERLAP * min(ones, len(values) - ones))

    def _error(self, influence: FloatArray) -> float:
        return sqrt(self.dependence.long_run(influence)[0, 0])

    @cached_property
    def _params(self) -> tuple[FloatArray, FloatArray]:
        """The model's coefficients, and a column of influence values for each."""
        fit, working = self.sample.fit, self._working
        if fit.sensitivity is not None:
            return fit.params, fit.sensitivity() * fit.resid[:, None]
        # In a region, least squares is fitted again.
        weights = coefficient_weights(working)
        params = fit.params + (0 if working.region is None else weights @ working.scaled(fit.resid))
        return params, (weights * working.scaled_resid).T

    def _given(self, column: int) -> _Linear:
        params, influence = self._params
        if not self.model.is_binary:
            return _Linear(params[column], influence[:, column])
        value, by_row, along, direct = self._marginal(column, self.model.predictor, params)
        return _Linear(value, by_row + influence @ (along @ self.model.design + direct))

    def _flexible(self, column: int, fit: FlexibleFit, errors: FloatArray) -> _Linear:
        needed = self._siblings(column) if self.model.is_binary else [column]
        weights = {k: fit.weights_of_coefficient(k) for k in needed}
        params, resid = self.sample.fit.params.copy(), fit.working.scaled(fit.working.fit.resid)
        for k in needed:
            params[k] += weights[k] @ resid
        if not self.model.is_binary:
            return _Linear(params[column], weights[column] * errors)
        value, by_row, along, direct = self._marginal(column, fit.predictor, params)
        total = fit.weights_of_sum(along) + sum(direct[k] * weights[k] for k in needed)
        return _Linear(value, by_row + total * errors)

    def _of_source(self, column: int) -> list[int]:
        """Return the columns that are made of the same covariates."""
        own = self.sources[column]
        return [k for k, source in enumerate(self.sources) if source == own] if own else [column]

    def _siblings(self, column: int) -> list[int]:
        """Return the dummies of the same factor, or the column alone."""
        own = self.sources[column] or ()
        is_level = len(own) == 1 and own[0].levels and _is_dummy(self.model.design[:, column])
        return self._of_source(column) if is_level else [column]

    def _marginal(
        self, column: int, predictor: FloatArray, params: FloatArray
    ) -> tuple[float, FloatArray, FloatArray, FloatArray]:
        """Return the average marginal effect, and each row's part in its sampling error.

        Last come its derivatives in each row's predictor, and in the coefficients beyond that.
        """
        link, design, sample = self.model.link, self.model.design, self.sample
        prior = sample.fit.prior_weights
        shares = sample.used[0] if sample.region is None else sample.region**2
        shares = shares * (1 if prior is None else prior)
        shares, direct = shares / shares.sum(), np.zeros(len(params))
        if _is_dummy(design[:, column]):  # the change from the reference level
            own = self._siblings(column)
            low = predictor - design[:, own] @ params[own]
            high = low + params[column]
            effects = link.inverse(high) - link.inverse(low)
            along = shares * (link.inverse_deriv(high) - link.inverse_deriv(low))
            direct[own] -= along @ design[:, own]
            direct[column] += shares @ link.inverse_deriv(high)
        else:
            effects = params[column] * link.inverse_deriv(predictor)
            # The links' own second derivative is 0/0 where a probability rounds to 1.
            bend = link.inverse_deriv(predictor + _STEP) - link.inverse_deriv(predictor - _STEP)
            along = shares * params[column] * bend / (2 * _STEP)
            direct[column] = shares @ link.inverse_deriv(predictor)
        value = float(shares @ effects)
        return value, shares * (effects - value), along, direct
