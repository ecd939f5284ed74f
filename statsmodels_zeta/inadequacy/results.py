"""The index of one model, and all that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from statsmodels_zeta.adapters.rows import aligner_of
from statsmodels_zeta.core.checks import check_count, check_fraction
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.display.misfit import plot_misfit
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.analysis import Question, analyse
from statsmodels_zeta.inadequacy.estimators.debiased import has_enough_rows
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.path import BandwidthPath, follow_path
from statsmodels_zeta.inadequacy.remedies.advice import outliers, width_of_bound
from statsmodels_zeta.inadequacy.remedies.breakdown import Breakdown
from statsmodels_zeta.inadequacy.remedies.components import Components, find_components
from statsmodels_zeta.inadequacy.remedies.effects import Effects, find_effects
from statsmodels_zeta.inadequacy.remedies.profiles import leading, misfit_panels, named
from statsmodels_zeta.inadequacy.remedies.repair import repair
from statsmodels_zeta.inadequacy.remedies.suggestion import Suggestion
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.inadequacy.snapshot import Context, Inputs, Reading
from statsmodels_zeta.inadequacy.storage.archive import Parts, load_parts, save_parts
from statsmodels_zeta.inadequacy.wording import conclusion, summarise
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 9


@dataclass(frozen=True)
class NeighbourhoodTest:
    """The test of H0: ζ² ≥ ``tolerance``, whose rejection validates a model.

    Attributes
    ----------
    statistic : float
        Standard normal if the index equals the tolerance, and negative below it.
    pvalue, tolerance : float
    """

    statistic: float
    pvalue: float
    tolerance: float

    def __str__(self) -> str:
        return (
            f"H0: zeta2 >= {self.tolerance:g} (a small p-value validates the model)\n"
            f"z = {self.statistic:.3f}, p-value = {self.pvalue:.4g}"
        )


class ZetaResults:
    """The results of :meth:`ZetaTest.fit`. They keep their own arrays, not the model.

    Attributes
    ----------
    zeta2, bse : float
        The index and its standard error.
    nobs : int
        The rows used.
    eta2 : float
        Pearson's η²: the share of the response's variance that the true mean explains.
    rows_needed : int or None
        Roughly how many rows would settle an inconclusive verdict, if the estimate held.
    method, smoother, kernel, cov_type : str
    degree, block_length : int or None
    covariates : list of str
    tolerance : float
    target : {"mean", "variance"}

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> from statsmodels_zeta import ZetaTest
    >>> res = ZetaTest("np.log(foodexp) ~ income", engel.load().data).fit()
    >>> res.verdict, res.covariates
    ('inadequate', ['income'])
    >>> low, high = res.conf_int()
    >>> low < res.zeta2 < res.upper_bound() < high
    True
    """

    def __init__(
        self,
        inputs: Inputs,
        options: Options,
        reading: Reading,
        estimate: Estimate,
        context: Context | None = None,
    ) -> None:
        self._inputs, self._options, self._reading = inputs, options, reading
        self._estimate, self._context = estimate, context or Context()
        self.zeta2, self.bse, self.eta2 = float(estimate.index), float(estimate.error), reading.eta2
        self.nobs, self.target = len(inputs.labels), inputs.target
        self.method, self.kernel, self.tolerance = options.method, options.kernel, options.tolerance
        self.smoother, self.degree = estimate.smoother, estimate.degree
        self.covariates, self.rows_needed = list(reading.covariates), reading.rows_needed
        self.cov_type = estimate.dependence.cov_type
        self.block_length = estimate.dependence.block_length

    @classmethod
    def of(cls, question: Question, options: Options) -> "ZetaResults":
        """Run the analysis. Users call :meth:`ZetaTest.fit`."""
        sample, estimate = analyse(question, options)
        factor = estimate.curve.rows_factor(estimate.index, options.tolerance)
        reading = Reading(
            copies=sample.copies,
            covariates=tuple(covariate.name for covariate in sample.fit.covariates),
            dummies=tuple(covariate.name for covariate in sample.dummies),
            notes=sample.fit.notes,
            eta2=sample.eta2(estimate.index, is_adjusted=options.method == "debiased"),
            rows_needed=int(float(f"{1.05 * factor * sample.fit.nobs:.2g}")) if factor else None,
        )
        fit = question.fit
        tables = aligner_of(fit.rows).tables
        context = Context(tables, fit.cov_type, fit.cov_kwds, options, question.recipe)
        plain = replace(
            options,
            smoother="auto" if options.regressor is not None else options.smoother,
            bandwidth=options.bandwidth if options.is_searched else _widths(options, sample),
            cov_kwds=None,
            rng=0,
        )
        return cls(Inputs.of(question), plain, reading, estimate, context)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._inputs, self._options, self._reading, self._estimate)

    def _sample(self) -> Sample:
        return self._reading.sample(self._inputs.question(self._context))

    def __repr__(self) -> str:
        return (
            f"<ZetaResults: zeta2={self.zeta2:.4f}, upper bound={self.upper_bound():.4f}, "
            f"{self.verdict}>"
        )

    @property
    def bandwidth(self) -> pd.Series:
        """The bandwidth of each covariate, in its own units; for a sieve, the equivalent one."""
        return pd.Series(self._estimate.bandwidth, self.covariates, name="bandwidth", copy=True)

    @property
    def misfit(self) -> pd.Series:
        """Δ̂ by row: the amount by which the true mean exceeds the model's."""
        values = self._sample().for_user(self._estimate.misfit)
        return pd.Series(values, self._inputs.labels, name="misfit", copy=True)

    @property
    def influence(self) -> pd.Series:
        """ξ̂ by row. To first order, their mean is the error of ``zeta2``."""
        values = self._sample().shared_out(self._estimate.influence)
        return pd.Series(values, self._inputs.labels, name="influence", copy=True)

    @property
    def relative(self) -> float:
        """ζ²/η²: at 1, the model is no better than a constant."""
        ratio = self.zeta2 / self.eta2 if self.eta2 > 0 else 0.0
        return min(ratio, 1.0) if self.method == "debiased" else ratio

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval ``(low, high)`` of level 1 − ``alpha``."""
        score = float(ndtri(check_fraction("alpha", alpha) / 2))
        return self._estimate.curve.limit(-score), self._estimate.curve.limit(score)

    def upper_bound(self, alpha: float = 0.05) -> float:
        """Return the value that the index is below, with confidence 1 − ``alpha``."""
        return self._estimate.curve.limit(float(ndtri(check_fraction("alpha", alpha))))

    def lower_bound(self, alpha: float = 0.05) -> float:
        """Return the value that the index is above, with confidence 1 − ``alpha``."""
        return self._estimate.curve.limit(-float(ndtri(check_fraction("alpha", alpha))))

    def test(self, tolerance: float | None = None) -> NeighbourhoodTest:
        """Test H0: ζ² ≥ ``tolerance``, by default the fit's. A small p-value validates it."""
        limit = self.tolerance if tolerance is None else check_fraction("tolerance", tolerance)
        statistic = self._estimate.curve.score(limit)
        return NeighbourhoodTest(statistic, float(ndtr(statistic)), limit)

    @property
    def pvalue(self) -> float:
        """The p-value of H0: ζ² ≥ tolerance."""
        return self.test().pvalue

    @property
    def pvalue_zero(self) -> float:
        """The p-value of H0: ζ² = 0. A small one says that the model is not exactly right."""
        return 1.0 if self.zeta2 == self.bse == 0 else float(ndtr(-self._estimate.curve.score(0)))

    @property
    def verdict(self) -> str:
        """ "adequate", "inadequate" or "inconclusive", from one-sided 5% tests at the tolerance."""
        return self._estimate.curve.verdict(self.tolerance)

    @property
    def conclusion(self) -> str:
        """What the result means, in one sentence, with any limits to where it holds."""
        return conclusion(self, self._estimate.caveat)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the figures as one row. ``lower`` and ``upper`` are the one-sided bounds."""
        low, high = self.conf_int(alpha)
        row = {
            "zeta2": self.zeta2,
            "bse": self.bse,
            "ci_lower": low,
            "ci_upper": high,
            "upper": self.upper_bound(alpha),
            "pvalue": self.pvalue,
            "eta2": self.eta2,
            "relative": self.relative,
            "nobs": self.nobs,
            "verdict": self.verdict,
            "lower": self.lower_bound(alpha),
            "pvalue_zero": self.pvalue_zero,
        }
        return pd.DataFrame([row], index=[self._inputs.response_name])

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return a summary in statsmodels' style, with limits of level 1 − ``alpha``."""
        sample, parts = self._sample(), None
        if len(self.covariates) > 1 and has_enough_rows(sample) and self.zeta2 > 0:
            parts = self.breakdown().summary_frame().sort_values("zeta2", ascending=False)
        return summarise(self, sample.fit, parts, self._advice(), alpha)

    def _advice(self) -> list[str]:
        is_open = self.verdict == "inconclusive" and not np.isnan(self.bse)
        return outliers(self._sample(), self._estimate) + (
            self._width_of_bound() if is_open else []
        )

    def _width_of_bound(self) -> list[str]:
        return width_of_bound(self, self._sample(), self._estimate)

    def _leading_names(self) -> list[str]:
        with serial_blas():
            owners = leading(self._sample(), self._components)
        return [":".join(self.covariates[j] for j in owner) for owner in owners]

    @cached_property
    def _components(self) -> Components:
        with serial_blas():
            return find_components(self._sample(), self._estimate.dependence)

    def breakdown(self) -> Breakdown:
        """Split the index among the covariates' curves and the pairs that interact."""
        return Breakdown.of(self._components.ranked, self.covariates, self._estimate)

    def plot(
        self, covariates: str | Sequence[str] | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> "Figure":
        """Show where the model misses: the leading curves and pairs, each net of the others.

        Parameters
        ----------
        covariates : str or list of str, optional
            Covariates, or pairs such as ``"a:b"``. By default the nine with the most misfit, or as
            many as there are axes, and no factor whose levels the model has fitted.
        alpha : float
            The pointwise bands have level 1 − ``alpha``.
        ax : Axes or sequence of Axes, optional
        """
        sample, components, alpha = self._sample(), self._components, check_fraction("alpha", alpha)
        with serial_blas():
            if covariates is None:
                owners = leading(sample, components)[: _MOST_PANELS if ax is None else np.size(ax)]
            else:
                owners = named(sample, covariates)
            shown = misfit_panels(sample, components, owners, self._estimate.dependence, alpha)
        needed = 0 if covariates is None else len(shown)
        return plot_misfit(shown, sample.fit.response_name, ax, needed)

    def suggest(self, max_terms: int = 8) -> Suggestion:
        """Propose up to ``max_terms`` terms, fit the model with them, and test that fit.

        A term is a log, a power, kinks or a step at round numbers, a natural spline, a factor in
        place of a number, or a product.
        """
        most, question = check_count("max_terms", max_terms), self._inputs.question(self._context)
        analyse = partial(ZetaResults.of, options=self._context.options or self._options)
        with serial_blas():
            return repair(self, question, most, analyse)

    def effects(self, names: str | Sequence[str] | None = None) -> Effects:
        """Set each coefficient beside its value with the other covariates controlled flexibly.

        ``names`` are coefficients or covariates; by default all but intercepts and fixed effects.
        For a probability, average marginal effects are compared.
        """
        if self.target != "mean":
            raise ValueError("effects() concerns the coefficients of a mean; use target='mean'")
        with serial_blas():
            return find_effects(self._sample(), self._estimate.dependence, names)

    def bandwidth_path(self, factors: Sequence[float] | None = None) -> BandwidthPath:
        """Estimate the index again at multiples of the bandwidth, by default from 1/2 to 8."""
        with serial_blas():
            return follow_path(self._sample(), self._estimate, self._options, factors)

    def get_robustcov_results(
        self, cov_type: str = "HAC", cov_kwds: Mapping[str, Any] | None = None, **keywords: Any
    ) -> "ZetaResults":
        """Return the results under another dependence between rows.

        Options go in ``cov_kwds`` or, as in statsmodels, as keywords; unknown ones are refused.
        The default method's estimate can move too, since dependence changes how much noise a
        smoother absorbs.
        """
        options, given = self._options, self._context.options or self._options
        if self.smoother not in ("local", "additive", "structured") and given.regressor is None:
            raise ValueError(
                f"the {self.smoother} is not kept in saved results; pass cov_type to ZetaTest.fit"
            )
        widths = options.bandwidth
        if not options.is_searched:
            # Another dependence may smooth on other factors, whose levels are then kept apart.
            numeric = {c.name for c in self._inputs.covariates if c.levels is None}
            pairs = zip(self.covariates, widths, strict=True)
            widths = {name: width for name, width in pairs if width or name in numeric}
        options = replace(
            options,
            smoother=given.smoother,
            bandwidth=widths,
            cov_type=cov_type,
            cov_kwds={**(cov_kwds or {}), **keywords},
            rng=given.rng,
        )
        with serial_blas():
            return ZetaResults.of(self._inputs.question(self._context), options)

    def save(self, fname: str | PathLike[str] | IO[bytes]) -> None:
        """Write the results, with the rows behind them, to a file that runs no code when opened.

        If writing fails, an existing file is left as it was.
        """
        save_parts(fname, Parts(self._inputs, self._options, self._reading, self._estimate))

    @classmethod
    def load(cls, fname: str | PathLike[str] | IO[bytes]) -> "ZetaResults":
        """Read results that :meth:`save` wrote, in this or any earlier version."""
        return cls(*load_parts(fname))


def _widths(options: Options, sample: Sample) -> Any:
    """Return the bandwidth that was given, as one number for each covariate."""
    covariates = sample.fit.covariates
    names, levels = [c.name for c in covariates], [c.level_count for c in covariates]
    return read_bandwidth(options.bandwidth, names, levels)
