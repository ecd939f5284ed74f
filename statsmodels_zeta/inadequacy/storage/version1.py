"""Files of format 1, which held the parameters of a sampling distribution and not its curve.

They keep the figures that they had, so this is the one place that knows those parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import cbrt, copysign, inf, log1p, sqrt
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from statsmodels_zeta.inadequacy.estimators.distribution import CRITICAL, ScoreCurve
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.snapshot import Inputs, Reading

_NEAR_ONE = 1 - 1e-15
_HULL = [(k / 24) ** 3 for k in range(24)]
_USUAL = ndtri([0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2])
_SCORES = np.concatenate([_USUAL, -_USUAL, np.linspace(-6, 6, 400)])
_KEPT = ("response_name", "model_name", "formula", "target", "notes")
_ROWS = ("labels", "positions", "supplied", "labelled")


@dataclass(frozen=True)
class _Wald:
    estimate: float
    error: float

    def score(self, index: float) -> float:
        return ScoreCurve.wald(self.estimate, self.error).score(index)

    def curve(self, tolerance: float) -> ScoreCurve:
        return ScoreCurve.wald(self.estimate, self.error)

    def with_more_rows(self, factor: float) -> "_Wald":
        return replace(self, error=self.error / sqrt(factor))


@dataclass(frozen=True)
class _Inverted:
    estimate: float
    centre: float
    upper_centre: float
    squares: float
    mixed: float
    cross: float
    spiky: float
    seen: float
    scatter: float
    freedom: float
    dof: float
    squares_dof: float

    @property
    def error(self) -> float:
        return (1 - self.estimate) * sqrt(self._variance(self.estimate))

    def _from_squares(self, z: float) -> float:
        return z * (z * (self.squares - self.spiky) + min(z, self.seen) * self.spiky)

    def _variance(self, z: float) -> float:
        squares, cross = self._from_squares(z), 4 * z * (1 - z) * self.cross
        correlation = self.mixed / sqrt(self.squares * self.cross) if self.mixed else 0.0
        return max(squares + cross + 2 * correlation * sqrt(squares * cross), 0) + self.scatter

    def _pointwise(self, z: float) -> float:
        variance = self._variance(z)
        if variance == 0:
            return copysign(inf, self.estimate - z) if z != self.estimate else 0.0
        value = -log1p(-min(z, _NEAR_ONE))
        upper = max(self.upper_centre, self.centre, -sqrt(self.scatter))
        ratio = (max(self.centre - value, 0) + min(upper - value, 0)) / sqrt(variance)
        third = sqrt(8 / self.freedom) * self.scatter**1.5 + 24 * z * (1 - z) * self.cross**2
        skew = min(third / variance**1.5, 2.0) * (1 if ratio > 0 else 0.5)
        if skew > 1e-6:
            ratio = 6 / skew * (cbrt(1 + skew * ratio / 2) - 1) + skew / 6 * min(1, abs(ratio))
        dof = 1 / (1 / self.dof + min(self._from_squares(z) / variance, 1) ** 2 / self.squares_dof)
        return copysign(sqrt(dof * log1p(ratio**2 / dof)) * (8 * dof + 1) / (8 * dof + 3), ratio)

    @cached_property
    def _hull(self) -> list[tuple[float, float]]:
        return [(z, self._pointwise(z)) for z in _HULL]

    def score(self, index: float) -> float:
        score = self._pointwise(index)
        if score < 0:
            return max([score, *(other for z, other in self._hull if z > index)])
        return min([score, *(other for z, other in self._hull if z < index)])

    def curve(self, tolerance: float) -> ScoreCurve:
        """Tabulate the scores, exactly at the usual levels and at the tolerance."""
        if self._variance(0.5) == 0:
            return ScoreCurve.wald(self.estimate, 0.0)
        inside = _SCORES[(self.score(0.0) > _SCORES) & (self.score(_NEAR_ONE) < _SCORES)]
        limits = [
            brentq(lambda z, s=s: self.score(z) - s, 0.0, _NEAR_ONE, xtol=1e-13) for s in inside
        ]
        indices = np.unique([*limits, tolerance, *np.linspace(0, 1, 1001)])
        return ScoreCurve(indices, np.minimum.accumulate([self.score(z) for z in indices]))

    def with_more_rows(self, factor: float) -> "_Inverted":
        centre = -log1p(-min(self.estimate, _NEAR_ONE))
        smaller = {
            name: getattr(self, name) / factor for name in ("squares", "mixed", "cross", "spiky")
        }
        return replace(
            self,
            **smaller,
            centre=centre,
            upper_centre=centre,
            scatter=self.scatter / factor**1.6,
            freedom=self.freedom * factor**0.4,
            dof=self.dof * factor,
            squares_dof=self.squares_dof * factor,
        )


RECORDS: dict[str, Any] = {
    "Snapshot": SimpleNamespace,
    "Estimate": SimpleNamespace,
    "WaldLaw": _Wald,
    "InvertedLaw": _Inverted,
}


def migrate(old: Any, found: Any, options: Options) -> tuple[Inputs, Options, Reading, Estimate]:
    """Turn the three records of format 1 into the four of today."""
    law = vars(found).pop("law")
    estimate = Estimate(
        index=law.estimate,
        error=law.error,
        curve=law.curve(options.tolerance),
        null_variance=getattr(law, "scatter", 0.0),
        **vars(found),
    )
    if not options.is_searched and np.isnan(options.bandwidth).any():
        options = replace(options, bandwidth="cv")
    inputs, copies = _inputs(old)
    names = tuple(covariate.name for covariate in old.covariates)
    needed = _rows_needed(law, options.tolerance, len(old.response))
    eta2 = _eta2(old, law.estimate, options.method)
    return inputs, options, Reading(copies, names, (), old.notes, eta2, needed), estimate


def _inputs(old: Any) -> tuple[Inputs, Any]:
    """Go back from the rows that were analysed to the user's, and return their copies too."""
    rows: Any = slice(None) if old.origin is None else old.origin
    counts, frequencies, copies = np.ones(len(old.labels)), None, None
    if old.origin is not None and len(old.source) > len(old.origin):
        frequencies = np.bincount(old.source).astype(np.float64)
    elif old.origin is not None:
        counts, copies = np.bincount(old.origin)[old.origin], old.origin
    shares = 1 / counts if frequencies is None else frequencies
    inputs = Inputs(
        **{name: getattr(old, name) for name in (*_KEPT, *_ROWS)},
        response=old.response[rows],
        fitted=(old.response - old.resid)[rows],
        jacobian=old.jacobian[rows],
        sensitivity=None if old.sensitivity is None else old.sensitivity[rows] * shares[:, None],
        weights=None if old.weights is None else old.weights[rows] / counts,
        frequencies=frequencies,
        covariates=tuple(replace(c, values=c.values[rows]) for c in old.covariates),
        region=None if old.region is None else old.region[rows],
        is_chosen=False,
    )
    return inputs, copies


def _rows_needed(law: Any, tolerance: float, rows: int) -> int | None:
    factor = 1.0
    while abs(law.score(tolerance)) <= CRITICAL and factor < 1000:
        factor *= 1.1
        if abs(law.with_more_rows(factor).score(tolerance)) > CRITICAL:
            return int(float(f"{factor * rows * 1.05:.2g}"))
    return None


def _eta2(old: Any, index: float, method: str) -> float:
    weights = np.ones(len(old.response)) if old.weights is None else old.weights
    weights = weights if old.region is None else weights * old.region**2
    centred = old.response - np.average(old.response, weights=weights)
    unexplained = float((1 - index) * (weights @ old.resid**2) / (weights @ centred**2))
    count = np.count_nonzero(weights)
    if method != "debiased":
        return 1 - unexplained
    return max(0.0, 1 - unexplained * (count - 1) / (count - old.rank))
