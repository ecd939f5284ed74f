"""The index of one model, and all that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.analysis import estimate_index
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.estimators.inference import LEVEL, rows_factor, verdict_of
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.path import BandwidthPath, follow_path
from statsmodels_zeta.inadequacy.remedies.breakdown import Breakdown, break_down
from statsmodels_zeta.inadequacy.remedies.profiles import plot_misfit
from statsmodels_zeta.inadequacy.snapshot import Snapshot
from statsmodels_zeta.inadequacy.storage import load_parts, save_parts
from statsmodels_zeta.inadequacy.wording import conclusion, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        snapshot: Snapshot,
        estimate: Estimate,
        options: Options,
        tables: tuple[Any, ...] = (),
    ) -> None:
        self._snapshot, self._estimate = snapshot, estimate
        # The user's objects serve refits, but are neither pickled nor saved.
        self._tables, self._regressor, self._rng = tables, options.regressor, options.rng
        self._options = replace(
            options,
            smoother="auto" if options.regressor is not None else options.smoother,
            bandwidth=options.bandwidth
            if isinstance(options.bandwidth, str)
            else estimate.bandwidth,
            cov_kwds=None,
            rng=0,
        )
        self.zeta2, self.bse = float(estimate.law.estimate), float(estimate.law.error)
        self.nobs, self.target = len(snapshot.labels), snapshot.target
        self.method, self.kernel, self.tolerance = options.method, options.kernel, options.tolerance
        self.smoother, self.degree = estimate.smoother, estimate.degree
        self.covariates = [covariate.name for covariate in snapshot.covariates]
        self.cov_type = estimate.dependence.cov_type
        self.block_length = estimate.dependence.block_length

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._snapshot, self._estimate, self._options)

    def __repr__(self) -> str:
        return (
            f"<ZetaResults: zeta2={self.zeta2:.4f}, upper bound={self.upper_bound():.4f}, "
            f"{self.verdict}>"
        )

    @property
    def bandwidth(self) -> pd.Series:
        """The bandwidth of each covariate, in its own units. A factor's is its λ."""
        return pd.Series(self._estimate.bandwidth, self.covariates, name="bandwidth", copy=True)

    @property
    def misfit(self) -> pd.Series:
        """Δ̂ by row: the amount by which the true mean exceeds the model's."""
        return self._snapshot.by_row(self._estimate.misfit, "misfit")

    @property
    def influence(self) -> pd.Series:
        """ξ̂ by row. To first order, their mean is the error of ``zeta2``."""
        return self._snapshot.by_row(self._estimate.influence, "influence", is_shared=True)

    @cached_property
    def eta2(self) -> float:
        """Pearson's η²: the share of the response's variance that the true mean explains."""
        sample = self._snapshot.sample()
        response = sample.fit.response - np.average(sample.fit.response, weights=sample.weights)
        left, whole = (np.sum(sample.scaled(x) ** 2) for x in (sample.fit.resid, response))
        unexplained = float((1 - self.zeta2) * left / whole)
        if self.method != "debiased":
            return 1 - unexplained
        return max(0.0, 1 - unexplained * (sample.count - 1) / (sample.count - self._snapshot.rank))

    @property
    def relative(self) -> float:
        """ζ²/η²: at 1, the model is no better than a constant."""
        ratio = self.zeta2 / self.eta2 if self.eta2 > 0 else 0.0
        return min(ratio, 1.0) if self.method == "debiased" else ratio

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval ``(low, high)`` of level 1 − ``alpha``."""
        score = float(ndtri(check_fraction("alpha", alpha) / 2))
        return self._estimate.law.limit(-score), self._estimate.law.limit(score)

    def upper_bound(self, alpha: float = 0.05) -> float:
        """Return the value that the index is below, with confidence 1 − ``alpha``."""
        return self._estimate.law.limit(float(ndtri(check_fraction("alpha", alpha))))

    def test(self, tolerance: float | None = None) -> NeighbourhoodTest:
        """Test H0: ζ² ≥ ``tolerance``, by default the fit's. A small p-value validates it."""
        limit = self.tolerance if tolerance is None else check_fraction("tolerance", tolerance)
        statistic = self._estimate.law.score(limit)
        return NeighbourhoodTest(statistic, float(ndtr(statistic)), limit)

    @property
    def pvalue(self) -> float:
        """The p-value of H0: ζ² ≥ tolerance."""
        return self.test().pvalue

    @property
    def verdict(self) -> str:
        """ "adequate", "inadequate" or "inconclusive", from one-sided 5% tests at the tolerance."""
        return verdict_of(self._estimate.law, self.tolerance)

    @property
    def rows_needed(self) -> int | None:
        """Roughly how many rows would settle an inconclusive verdict, if the estimate held."""
        factor = rows_factor(self._estimate.law, self.tolerance)
        rows = len(self._snapshot.response)
        return None if factor is None else int(float(f"{factor * rows * 1.05:.2g}"))

    @property
    def conclusion(self) -> str:
        """What the result means, in one sentence."""
        return conclusion(self, self.conf_int(2 * LEVEL))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the figures as one row. ``upper`` is the one-sided bound."""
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
        }
        return pd.DataFrame([row], index=[self._snapshot.response_name])

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return a summary in statsmodels' style, with limits of level 1 − ``alpha``."""
        return summarise(self, self._snapshot, self._estimate, alpha)

    def plot(
        self, covariates: str | Sequence[str] | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> "Figure":
        """Show where the model misses: the mean residual against each covariate, with a band.

        Parameters
        ----------
        covariates : str or list of str, optional
            By default all, or the twelve with the most misfit.
        alpha : float
            The pointwise band has level 1 − ``alpha``.
        ax : Axes or sequence of Axes, optional
        """
        with serial_blas():
            sample, dependence = self._snapshot.sample(), self._estimate.dependence
            return plot_misfit(sample, dependence, covariates, check_fraction("alpha", alpha), ax)

    def breakdown(self) -> Breakdown:
        """Split the index among the covariates' curves, and the interaction that remains."""
        with serial_blas():
            return break_down(self._snapshot.sample(), self._estimate)

    def bandwidth_path(self, factors: Sequence[float] | None = None) -> BandwidthPath:
        """Estimate the index again at multiples of the bandwidth, by default from 1/2 to 8."""
        with serial_blas():
            return follow_path(self._snapshot.sample(), self._estimate, self._options, factors)

    def get_robustcov_results(
        self, cov_type: str = "HAC", cov_kwds: Mapping[str, Any] | None = None, **keywords: Any
    ) -> "ZetaResults":
        """Return the results under another dependence between rows.

        Options go in ``cov_kwds`` or, as in statsmodels, as keywords; unknown ones are refused.
        The default method's estimate can move too, since dependence changes how much noise a
        smoother absorbs.
        """
        is_learned = self.smoother not in ("local", "additive", "structured")
        if is_learned and self._regressor is None:
            raise ValueError(
                f"the {self.smoother} is not kept in saved results; pass cov_type to ZetaTest.fit"
            )
        options = replace(
            self._options,
            smoother=self._regressor if is_learned else self._options.smoother,
            bandwidth="cv" if np.isnan(self._estimate.bandwidth).any() else self._options.bandwidth,
            cov_type=cov_type,
            cov_kwds={**(cov_kwds or {}), **keywords},
            rng=self._rng,
        )
        with serial_blas():
            estimate = estimate_index(self._snapshot.sample(self._tables), options)
        return ZetaResults(self._snapshot, estimate, options, self._tables)

    def save(self, fname: str | PathLike[str] | IO[bytes]) -> None:
        """Write the results, with the rows behind them, to a file that runs no code when opened.

        If writing fails, an existing file is left as it was.
        """
        save_parts(fname, (self._snapshot, self._estimate, self._options))

    @classmethod
    def load(cls, fname: str | PathLike[str] | IO[bytes]) -> "ZetaResults":
        """Read results that :meth:`save` wrote, in this or any earlier version."""
        return cls(*load_parts(fname))
