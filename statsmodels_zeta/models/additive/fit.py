"""Fit an additive model: place the nodes, choose the bandwidths, and solve."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.formulas.variables import Variables
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.models.additive.noise import (
    WorkingCovariance,
    weighted_errors,
    working_covariance,
)
from statsmodels_zeta.models.row_dependence import stand_in
from statsmodels_zeta.models.trends import Trends, find_trends
from statsmodels_zeta.smoothing.backfitting.bandwidth import Candidates
from statsmodels_zeta.smoothing.backfitting.basis import HatBasis
from statsmodels_zeta.smoothing.backfitting.system import Backfit, term_maps
from statsmodels_zeta.smoothing.backfitting.terms import (
    AdditiveTerm,
    adaptive_scale,
    half_width,
    is_uneven,
    make_smoother,
    smooth_term,
)
from statsmodels_zeta.smoothing.binning import Bins
from statsmodels_zeta.smoothing.kernels import Kernel

MOST_NODES = 5000
_NODES, _FINEST_NODES = 101, 601
_FEWEST_NODES, _NODE_BUDGET = 41, 1200
_REFINEMENTS = 2
_FINE_SHARE = 0.06  # of the range; wider windows have already lost on the ordinary nodes
_ROUNDING = 1e-14  # of the response's variance
_STRAIGHT = 1e3  # ranges in a window
_FIRST_EDF = 16.0
_EDF_FOR_A_TERM, _NODES_FOR_A_TERM = 1.5, 3  # to follow a cubic spline
_MOST_ROUNDS = 6
_CUBIC, _CUBIC_SHARE = 3, 0.5


@dataclass(frozen=True)
class AdditiveOptions:
    """The settings of one fit. ``bandwidths`` is None if they are to be chosen."""

    weights: FloatArray
    linear: Collection[str]
    degree: int
    kernel: Kernel
    bandwidths: Mapping[int, float] | None
    adaptive: bool | None
    cov_type: str
    cov_kwds: Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class AdditiveDesign:
    """The terms of a model on its rows."""

    names: list[str]
    terms: list[AdditiveTerm]
    basis: HatBasis

    @property
    def smooth(self) -> list[int]:
        """The terms that are smoothed."""
        return [j for j, term in enumerate(self.terms) if term.scale is not None]

    def backfit(
        self,
        bandwidths: Mapping[int, float],
        degree: int,
        kernel: Kernel,
        chosen: Sequence[int] = (),
    ) -> Backfit:
        """Return the solver for the ``chosen`` terms, by default all."""
        parts = []
        for j in chosen or range(len(self.terms)):
            term, block = self.terms[j], self.basis.blocks[j]
            smoother = None
            if term.scale is not None:
                counts = self.basis.counts[block]
                smoother = make_smoother(term, counts, bandwidths[j], degree, kernel)
            parts.append(term_maps(self.basis, block, smoother, term.nodes))
        return Backfit(self.basis, parts)

    def check_identified(self, cubic: Backfit, kernel: Kernel) -> list[int]:
        """Return smooth terms whose curves can be traded; refuse lines and factors that can."""
        fatal = confounded = cubic.confounded()
        if confounded and set(confounded) <= set(self.smooth):
            widths = {j: _STRAIGHT * np.ptp(self.terms[j].nodes) for j in self.smooth}
            fatal = self.backfit(widths, 1, kernel).confounded()
        if fatal:
            raise ValueError(
                f"the terms {listed(self.names[j] for j in fatal)} cannot be told apart, as one is "
                "a function of the others; drop one"
            )
        return confounded


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """An estimate at the nodes, and what its bands need.

    Attributes
    ----------
    cubic : Backfit
        The local cubic fit of every term, whose smoothing bias is of smaller order.
    sums : ndarray
        Of the centred and weighted response.
    shared : ndarray or None
        What a working correlation between rows adds to the covariance of ``sums``.
    confounded : list of int
        Smooth terms of which only the sum is determined.
    """

    design: AdditiveDesign
    bandwidths: Mapping[int, float]
    intercept: float
    heights: FloatArray
    slopes: FloatArray
    leverage: FloatArray
    resid: FloatArray
    cubic: Backfit
    sums: FloatArray
    dependence: Dependence
    shared: FloatArray | None
    confounded: list[int]


def fit_additive(variables: Variables, options: AdditiveOptions) -> AdditiveFit:
    """Return the smooth backfitting estimate."""
    fitter = _Fitter(variables, options)
    bandwidths = fitter.choose_bandwidths() if options.bandwidths is None else options.bandwidths
    return fitter.finish(bandwidths)


class _Trial(NamedTuple):
    """A fit of all the terms at some bandwidths."""

    bandwidths: Mapping[int, float]
    backfit: Backfit
    heights: FloatArray
    resid: FloatArray


@dataclass
class _Fitter:
    variables: Variables
    options: AdditiveOptions
    doublings: Counter[int] = field(default_factory=Counter)
    dependence: Dependence | None = None
    working: WorkingCovariance | None = None
    latest: _Trial | None = None

    def __post_init__(self) -> None:
        self.intercept = float(np.average(self.variables.response, weights=self.options.weights))
        self.response = self.variables.response - self.intercept
        self._lay_out()

    def _lay_out(self) -> None:
        covariates = self.variables.covariates
        terms = [self._term(j, covariate) for j, covariate in enumerate(covariates)]
        _check_size(terms, len(self.response))
        bins = Bins.among([term.nodes for term in terms], [c.values for c in covariates])
        basis = HatBasis(bins, self.options.weights)
        self.design = AdditiveDesign([c.name for c in covariates], terms, basis)
        self.sums, self.latest = basis.sums(basis.weights * self.response), None
        self.shared = None if self.working is None else self.working.at_nodes(basis)

    def _term(self, j: int, covariate: Covariate) -> AdditiveTerm:
        options, values = self.options, covariate.values
        if covariate.level_count:
            return AdditiveTerm(np.arange(float(covariate.level_count)))
        if covariate.name in options.linear:
            return AdditiveTerm(np.array([values.min(), values.max()]))
        distinct = np.unique(values)
        adaptive = options.adaptive
        if adaptive is None:
            adaptive = options.bandwidths is None and is_uneven(distinct)
        scale = adaptive_scale(distinct) if adaptive else distinct - distinct[0]
        numeric = sum(not other.level_count for other in self.variables.covariates)
        count = int(np.clip(_NODE_BUDGET // (numeric - len(options.linear)), _FEWEST_NODES, _NODES))
        if options.bandwidths is None:
            return smooth_term(distinct, scale, (count - 1) * 2 ** self.doublings[j] + 1, adaptive)
        window = options.bandwidths[j] * half_width(options.kernel)
        if scale[-1] > count * window / 4:  # spend no nodes on gaps that no window spans
            scale = np.cumsum(np.minimum(np.diff(scale, prepend=0.0), 2 * window))
            count = int(np.clip(ceil(4 * scale[-1] / window), count, _FINEST_NODES))
        if len(distinct) > count and scale[-1] > count * window / 1.5:
            raise LimitError(
                f"the data of {covariate.name} spans {scale[-1] / window:.0f} bandwidths, and the "
                f"limit is {count // 1.5:.0f}; widen the bandwidth, or pass adaptive=True if the "
                "variable is skewed"
            )
        return smooth_term(distinct, scale, count, adaptive)

    def _resid(self, heights: FloatArray) -> FloatArray:
        return self.response - self.design.basis.evaluate(heights)

    def _trial(self, bandwidths: Mapping[int, float], backfit: Backfit) -> _Trial:
        heights = backfit.components(self.sums)[0]
        return _Trial(dict(bandwidths), backfit, heights, self._resid(heights))

    def _fit_at(self, bandwidths: Mapping[int, float]) -> _Trial:
        if self.latest is None or self.latest.bandwidths != bandwidths:
            backfit = self.design.backfit(bandwidths, self.options.degree, self.options.kernel)
            self.latest = self._trial(bandwidths, backfit)
        return self.latest

    def _find_trends(self, trial: _Trial) -> Trends:
        options, variables, design = self.options, self.variables, self.design
        fitted = variables.response - trial.resid
        fit = stand_in(variables.response, variables.covariates, variables.rows, fitted)

        def curve(j: int) -> FloatArray:
            return design.basis.evaluate(trial.heights, j) * (j in design.smooth)

        return find_trends(fit, options.cov_type, options.cov_kwds, curve)

    def _settle_dependence(self, dependence: Dependence, trial: _Trial) -> None:
        """Fit the working covariance once, to a flexible fit. A stiffer one leaves misfit."""
        self.dependence = dependence
        self.working = working_covariance(dependence, trial.backfit, trial.resid)
        self.shared = None if self.working is None else self.working.at_nodes(self.design.basis)

    def _candidates(self, j: int) -> Candidates:
        design, options = self.design, self.options
        most = _FINE_SHARE if self.doublings[j] and not design.terms[j].is_exact else np.inf
        block = design.basis.blocks[j]
        return Candidates(
            design.terms[j], design.basis, block, options.degree, options.kernel, most
        )

    def choose_bandwidths(self) -> dict[int, float]:
        """Search from a flexible fit, and again on finer nodes if a term wants the narrowest."""
        smooth = self.design.smooth
        if not smooth:
            return {}
        lists = {j: self._candidates(j) for j in smooth}
        levels = sum(len(term.nodes) - 1 for term in self.design.terms if term.scale is None)
        edf = min(_FIRST_EDF, (len(self.response) - levels) / (5 * len(smooth)))
        widths = {j: candidates.flexible(edf) for j, candidates in lists.items()}
        dependence, trends = self._find_trends(self._fit_at(widths))
        # A curve that was told from serial noise starts with the detail that it showed.
        for j in trends.keys() & smooth:
            while self.doublings[j] < _REFINEMENTS and self._is_coarse(j, trends[j]):
                self.doublings[j] += 1
                self._lay_out()
                lists = {k: self._candidates(k) for k in smooth}
            widths[j] = lists[j].flexible(_EDF_FOR_A_TERM * trends[j])
        self._settle_dependence(dependence, self._fit_at(widths))
        widths = self._search(lists, widths)
        for _ in range(_REFINEMENTS):
            terms = self.design.terms
            cramped = [j for j in smooth if lists[j].is_cramped and not terms[j].is_exact]
            added = sum(len(terms[j].nodes) for j in cramped)
            if not cramped or self.design.basis.size + 2 * added > MOST_NODES:
                break
            self.doublings.update(cramped)
            self._lay_out()
            lists = {j: self._candidates(j) for j in smooth}
            widths = self._search(lists, widths)
        return widths

    def _is_coarse(self, j: int, spline_terms: int) -> bool:
        term = self.design.terms[j]
        return not term.is_exact and len(term.nodes) < _NODES_FOR_A_TERM * spline_terms

    def _search(
        self, lists: Mapping[int, Candidates], widths: dict[int, float]
    ) -> dict[int, float]:
        basis = self.design.basis
        seen: list[dict[int, float]] = []
        rounding = _ROUNDING * self.response.var()
        while widths not in seen and len(seen) < _MOST_ROUNDS:
            seen.append(widths)
            _, backfit, heights, resid = self._fit_at(widths)
            partial, others = backfit.partial_sums(self.sums), self.sums - basis.overlap @ heights
            errors = weighted_errors(basis, resid, backfit.own_leverage())
            variances = basis.sums(errors**2 + rounding)
            widths = {}
            for j, candidates in lists.items():
                block = candidates.block
                rest = others[block] + basis.overlap[block, block] @ heights[block]
                noise = np.diag(variances[block])
                if self.shared is not None:
                    noise += self.shared[block, block]
                widths[j] = candidates.best(partial[block], rest, noise)
        return widths

    def finish(self, bandwidths: Mapping[int, float]) -> AdditiveFit:
        """Take the unsmoothed terms from the cubic fit, free of bias, and backfit the others."""
        design, kernel, smooth = self.design, self.options.kernel, self.design.smooth
        basis = design.basis
        narrowed = {
            j: min(bandwidths[j], _CUBIC_SHARE * term.scale[-1] / half_width(kernel))
            for j, term in enumerate(design.terms)
            if term.scale is not None
        }
        cubic = design.backfit(narrowed, _CUBIC, kernel)
        confounded = design.check_identified(cubic, kernel)
        heights, slopes = cubic.components(self.sums)
        if self.dependence is None:
            trial = self._trial(narrowed, cubic)
            self._settle_dependence(self._find_trends(trial).dependence, trial)
        assert self.dependence is not None
        leverage = cubic.own_leverage()
        if smooth:
            for j in smooth:
                for values in (heights, slopes, leverage):
                    values[basis.blocks[j]] = 0.0
            if len(smooth) == len(design.terms):
                backfit = self._fit_at(bandwidths).backfit
            else:
                backfit = design.backfit(bandwidths, self.options.degree, kernel, smooth)
            curves, curve_slopes = backfit.components(self.sums - basis.overlap @ heights)
            heights, slopes = heights + curves, slopes + curve_slopes
            leverage += backfit.own_leverage()
        return AdditiveFit(
            design,
            bandwidths,
            self.intercept,
            heights,
            slopes,
            leverage,
            self._resid(heights),
            cubic,
            self.sums,
            self.dependence,
            self.shared,
            confounded,
        )


def _check_size(terms: Sequence[AdditiveTerm], nobs: int) -> None:
    if (size := sum(len(term.nodes) for term in terms)) > MOST_NODES:
        raise LimitError(
            f"the model needs {size:,} nodes (one for each level of a factor, and at least "
            f"{_FEWEST_NODES} for a smooth term), and the limit is {MOST_NODES:,}; merge levels "
            "or name some terms in linear="
        )
    free = [len(t.nodes) if t.scale is None else min(len(t.nodes), _CUBIC + 1) for t in terms]
    if nobs < (needed := sum(free) - len(terms) + 4):
        raise ValueError(
            f"too few rows: these terms need at least {needed}, received {nobs}; drop terms, or "
            "name some in linear="
        )
