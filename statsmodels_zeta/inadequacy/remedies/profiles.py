"""The mean residual along each covariate and over each pair, net of the rest of the misfit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.checks import check_keys
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.display.misfit import CurvePanel, LevelsPanel, MapPanel, MisfitPanel
from statsmodels_zeta.inadequacy.remedies.components import Components, Owner
from statsmodels_zeta.inadequacy.remedies.working_model import is_fitted
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.smoothing.sieve.axes import numeric_axis
from statsmodels_zeta.smoothing.sieve.series import SeriesDesign

_MOST_PAIRS, _MOST_LEVELS, _FEWEST_ROWS = 3, 5, 10
_MOST_ENTRIES = 25_000_000
_GRID, _BINS = 150, 20


def leading(sample: Sample, components: Components) -> list[Owner]:
    """Return the curves and pairs that are worth a panel, those with the most misfit first."""
    covariates = sample.fit.covariates
    pairs = [c.covariates for c in components.ranked if len(c.covariates) == 2 and c.is_clear]
    shown: list[Owner] = [
        owner
        for owner, *_ in components.ranked
        if owner in pairs[:_MOST_PAIRS]
        or (len(owner) == 1 and not _is_saturated(covariates[owner[0]], sample))
    ]
    return shown or components.promising[:_MOST_PAIRS]


def _is_saturated(covariate: Covariate, sample: Sample) -> bool:
    """Whether the model has a parameter for each value, so that the profile is zero."""
    if covariate.levels is None and len(np.unique(covariate.values[:1000])) > sample.span.rank:
        return False
    return is_fitted(np.sqrt(pd.factorize(covariate.values)[0] + 2.0), sample)


def named(sample: Sample, names: str | Sequence[str]) -> list[Owner]:
    """Return the covariates behind names such as "x" and "a:b"."""
    known: dict[str, Owner] = {c.name: (j,) for j, c in enumerate(sample.fit.covariates)}
    pairs = {f"{a}:{b}": tuple(sorted(known[a] + known[b])) for a, b in permutations(known, 2)}
    names = [names] if isinstance(names, str) else list(names)
    check_keys("covariates", {name: None for name in names if name not in pairs}, known)
    return [known.get(name) or pairs[name] for name in names]


def misfit_panels(
    sample: Sample,
    components: Components,
    owners: list[Owner],
    dependence: Dependence,
    alpha: float,
) -> list[MisfitPanel]:
    """Return a panel for each of ``owners``, with the other clear components taken out."""
    values = components.values([c.covariates for c in components.ranked if c.is_clear])
    rest = sample.resid - sample.unscaled(sum(values.values(), np.zeros(sample.fit.nobs)))
    quantile = stdtrit(max(dependence.dof, 2), 1 - alpha / 2)
    parts = {c.covariates: c.part for c in components.ranked if c.is_clear}
    panels: list[MisfitPanel] = []
    for owner in owners:
        resid = rest + sample.unscaled(values[owner]) if owner in values else rest
        # A factor comes first, as it gives the groups of a pair.
        covariates = sorted((sample.fit.covariates[j] for j in owner), key=lambda c: not c.levels)
        profiler = _Profiler(sample, resid, dependence, quantile)
        if len(owner) == 1:
            panel = profiler.alone(covariates[0])
        elif covariates[0].levels and not covariates[1].levels:
            panel = profiler.by_level(*covariates)
        else:
            is_smooth = owner in components.owners and owner in values and not covariates[0].levels
            panel = _map(
                sample, sample.unscaled(values[owner]) if is_smooth else resid, *covariates
            )
        label = ":".join(sample.fit.covariates[j].name for j in owner)
        panels.append(replace(panel, title=label * (len(owner) == 2), part=parts.get(owner, 0.0)))
    return panels


def _cut(covariate: Covariate, sample: Sample, count: int) -> tuple[IntArray, FloatArray]:
    """Return each row's level or bin, and the edges of the bins, which have about equal counts."""
    if covariate.levels is not None:
        return as_ints(covariate.values), np.arange(covariate.level_count + 1.0)
    inside = sample.inside(covariate.values)
    edges = np.unique(np.quantile(inside, np.linspace(0.005, 0.995, count + 1)))
    if len(edges) <= count and len(distinct := np.unique(inside)) <= count + 1:
        gaps = np.diff(distinct) / 2
        edges = np.r_[distinct[0] - gaps[0], distinct[:-1] + gaps, distinct[-1] + gaps[-1]]
    elif len(edges) < 2:
        edges = np.array([inside.min(), inside.max()])
    return edges[1:-1].searchsorted(covariate.values, "right"), edges


def _means(codes: IntArray, values: FloatArray, sample: Sample, count: int = 0) -> FloatArray:
    """Return the weighted mean in each cell, or NaN where it is empty."""
    weights = np.ones(len(codes)) if sample.weights is None else sample.weights
    mass = np.bincount(codes, weights, count)
    return np.bincount(codes, weights * values, count) / np.where(mass > 0, mass, np.nan)


def _map(sample: Sample, values: FloatArray, first: Covariate, second: Covariate) -> MapPanel:
    count = int(np.clip(np.sqrt(sample.count / 20), 4, 14))
    (across, x), (up, y) = (_cut(covariate, sample, count) for covariate in (first, second))
    shape = len(y) - 1, len(x) - 1
    cells = up * shape[1] + across
    means = _means(cells, values, sample, shape[0] * shape[1]).reshape(shape)
    counts = as_floats(np.bincount(cells, sample.used[0], means.size)).reshape(shape)
    axes: Any = [c.levels or c.decode(edges) for c, edges in ((first, x), (second, y))]
    return MapPanel(names=(first.name, second.name), axes=tuple(axes), means=means, counts=counts)


class _Profiler:
    """Averages partial residuals over all but one covariate, with pointwise limits."""

    def __init__(
        self, sample: Sample, resid: FloatArray, dependence: Dependence, quantile: float
    ) -> None:
        self.sample, self.resid = sample, resid
        self.dependence, self.quantile = dependence, quantile

    def alone(self, covariate: Covariate) -> MisfitPanel:
        if covariate.levels is not None:
            return LevelsPanel(name=covariate.name, table=self._levels(covariate))
        codes = _cut(covariate, self.sample, int(np.clip(self.sample.count // 25, 5, _BINS)))[0]
        at, means = (_means(codes, each, self.sample) for each in (covariate.values, self.resid))
        points = pd.Series(means[~np.isnan(at)], covariate.decode(at[~np.isnan(at)]))
        curves = {"": self._curve(covariate, self.sample)}
        return CurvePanel(name=covariate.name, curves=curves, points=points)

    def by_level(self, factor: Covariate, covariate: Covariate) -> MisfitPanel:
        """Return the curves of the levels in which the covariate explains the most."""
        sample, codes = self.sample, as_ints(factor.values)
        line = covariate.values - np.nan_to_num(_means(codes, covariate.values, sample))[codes]
        line, resid = sample.scaled(line), sample.scaled(self.resid)
        spread = np.bincount(codes, line**2)
        explained = np.bincount(codes, line * resid) ** 2 / np.where(spread > 0, spread, np.inf)
        counts = np.bincount(codes, sample.used[0]) * (spread > 1e-12 * spread.max())
        usable = np.flatnonzero(counts >= min(_FEWEST_ROWS, max(counts.max(), 1)))
        curves = {}
        low, high = covariate.decode(np.quantile(sample.inside(covariate.values), [0.005, 0.995]))
        for code in np.sort(usable[np.argsort(-explained[usable])[:_MOST_LEVELS]]):
            region = (codes == code) * (1.0 if sample.region is None else sample.region)
            level = str(factor.decode(np.array([code]))[0])
            curves[level] = curve = self._curve(covariate, replace(sample, region=region))
            is_usual = curve.core & (curve.index >= low) & (curve.index <= high)
            curve["core"] = is_usual if is_usual.sum() > 1 else curve.core
        left = factor.level_count - len(curves)
        legend = factor.name + f" ({len(curves)} of {factor.level_count})" * bool(left)
        return CurvePanel(name=covariate.name, curves=curves, legend=legend)

    def _table(self, at: Any, mean: FloatArray, variance: FloatArray, core: Any) -> pd.DataFrame:
        margin = self.quantile * np.sqrt(variance.clip(min=0))
        band = {"estimate": mean, "lower": mean - margin, "upper": mean + margin, "core": core}
        return pd.DataFrame(band, index=at)

    def _levels(self, factor: Covariate) -> pd.DataFrame:
        codes, sample = as_ints(factor.values), self.sample
        weights = np.ones(len(codes)) if sample.weights is None else sample.weights
        mass, means = np.bincount(codes, weights), np.nan_to_num(_means(codes, self.resid, sample))
        present, counts = np.flatnonzero(mass), np.bincount(codes, sample.used[0])
        scores = weights * (self.resid - means[codes])
        variances = np.bincount(codes, scores**2)[present]
        if len(present) * len(codes) <= _MOST_ENTRIES:
            by_level = scores[:, None] * (codes[:, None] == present)
            variances = np.diag(self.dependence.long_run(by_level))
        # One row's worth of the pooled variance keeps a rare level's interval from vanishing.
        pooled = scores @ scores / weights.sum() * mass[present] / counts[present]
        core = counts[present] >= min(_FEWEST_ROWS, np.median(counts[present]))
        variances = (variances + pooled) / mass[present] ** 2
        return self._table(factor.decode(as_floats(present)), means[present], variances, core)

    def _curve(self, covariate: Covariate, sample: Sample) -> pd.DataFrame:
        values, inside = covariate.values, sample.inside(covariate.values)
        axis, dof = numeric_axis(np.sort(inside)), min(self.dependence.dof, len(inside))
        most = min(max(3, int(dof // 5)), 40, max(8, _MOST_ENTRIES // len(values)))
        terms = [(), ((1, 1),), ((1, 2),), *(((0, k + 1),) for k in range(most))]
        terms = terms[: min(len(axis.values), max(len(inside) // 3, 2))]

        def functions(x: FloatArray, coefficients: FloatArray, root: Any) -> FloatArray:
            design = SeriesDesign(np.array([axis.argument(x), axis.linear(x)]), root)
            return design.evaluate(terms, coefficients)

        # Each direction is orthogonal to those before it. The ridge passes over a redundant term.
        directions = functions(values, np.eye(len(terms)), sample.root)
        gram = directions @ directions.T
        coefficients = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.diag(np.diag(gram))))
        directions = coefficients @ directions
        resid = sample.scaled(self.resid)
        effects = directions @ resid
        free = np.maximum(1 - np.einsum("ki,ki->i", directions, directions), 0.2)
        rest = (resid - effects @ directions) / np.sqrt(free)
        # A lone row's own rest is nearly zero, so a typical error, or its residual, stands in.
        typical = np.sqrt(rest @ rest / sample.count)
        lone = directions * ((1 - free) * np.maximum(typical, abs(resid) * (free < 0.3)))
        directions *= rest
        covariance = self.dependence.long_run(directions.T) + lone @ lone.T
        ratios = effects**2 / np.maximum(np.diag(covariance), 1e-300)
        # Keep the terms that pay for themselves, and two more so that little bias is left.
        count = min(max(int(np.argmax(np.cumsum(ratios - 4))) + 3, 5), len(ratios))
        at = axis.values
        if len(at) > _GRID:
            even = np.linspace(0, 1, _GRID)
            at = np.append(np.quantile(inside, even), at[0] + even * (at[-1] - at[0]))
            # The curve is not drawn across gaps in the data, where nothing holds it.
            at = axis.values[np.unique(axis.values.searchsorted(at).clip(max=len(axis.values) - 1))]
        shapes = functions(at, coefficients[:count], None)
        variances = np.einsum("ki,kl,li->i", shapes, covariance[:count, :count], shapes)
        tail = min(max(0.005, 3 / len(inside)), 0.1)
        low, high = np.quantile(inside, [tail, 1 - tail], method="nearest")
        core = (at >= low) & (at <= high) if low < high else np.ones(len(at), bool)
        return self._table(covariate.decode(at), effects[:count] @ shapes, variances, core)
