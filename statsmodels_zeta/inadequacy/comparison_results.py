"""The table, the paired differences and the plots of a comparison."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import copysign, inf, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statsmodels_zeta.core.checks import check_fraction, check_keys
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.intervals import plot_intervals
from statsmodels_zeta.display.plots import draw_points, panels
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.results import ZetaResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE_POINTS = 300


class Entry(NamedTuple):
    """One model of a comparison."""

    results: ZetaResults
    mse: float
    aic: float
    bic: float


@dataclass(frozen=True)
class Difference:
    """The index of one model less that of another.

    Attributes
    ----------
    names : tuple
    estimate, bse : float
    dof : float
        The degrees of freedom of ``bse``.
    """

    names: tuple[Hashable, Hashable]
    estimate: float
    bse: float
    dof: float

    @property
    def statistic(self) -> float:
        """The t statistic of H0: the two indices are equal."""
        if self.bse == 0:
            return copysign(inf, self.estimate) if self.estimate else 0.0
        return self.estimate / self.bse

    @property
    def pvalue(self) -> float:
        """Its two-sided p-value."""
        return float(2 * stdtr(self.dof, -abs(self.statistic)))

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval ``(low, high)``."""
        margin = self.bse * float(stdtrit(self.dof, 1 - check_fraction("alpha", alpha) / 2))
        return max(self.estimate - margin, -1.0), min(self.estimate + margin, 1.0)

    def __str__(self) -> str:
        (first, second), (low, high) = self.names, self.conf_int()
        return (
            f"zeta2 of {first} less {second}: {self.estimate:.4f}, 95% interval [{low:.4f}, "
            f"{high:.4f}]; H0: equal, p-value = {self.pvalue:.3g}"
        )


def _paired_variance(better: ZetaResults, worse: ZetaResults) -> tuple[float, float]:
    """Return the variance of the difference of two indices, and its degrees of freedom."""
    low, high = better._sample(), worse._sample()
    first, second = better._estimate, worse._estimate
    influence, variance = second.influence - first.influence, 0.0
    if better.method == "debiased":
        # The difference is (1 − ζ²)(1 − r), for the better model's index and the ratio r of the
        # models' residual variations. The noise that both sieves fitted cancels as far as they
        # overlap, and between two right models that in their extra parameters is left.
        left, gap = 1 - better.zeta2, worse.zeta2 - better.zeta2
        ratio = high.influence(0.0, 0 * high.resid) - low.influence(0.0, 0 * low.resid)
        influence = (left - gap) * ratio - gap / (left or 1) * first.influence
        shared = min(first.null_variance, second.null_variance)
        extra = abs(low.span.rank - high.span.rank) / (first.terms or 1)
        variance = left**2 * first.null_variance + (left - gap) ** 2 * second.null_variance
        variance += (extra - 2) * left * (left - gap) * shared
    # Where the models' residuals suggest different dependence, the more cautious reading counts.
    dependence = min(first.dependence, second.dependence, key=lambda each: each.dof)
    return variance + dependence.long_run(influence)[0, 0] / len(influence) ** 2, dependence.dof


class ComparisonResults:
    """The results of :func:`compare`.

    Attributes
    ----------
    results : dict of ZetaResults
        By name, best first.
    covariates : list of str
    bandwidth : Series
    """

    def __init__(self, entries: Mapping[Hashable, Entry]) -> None:
        # Estimates of 0 are ranked by their evidence against a right model.
        order = sorted(
            entries, key=lambda k: (entries[k].results.zeta2, -entries[k].results.pvalue_zero)
        )
        self._entries = {name: entries[name] for name in order}
        self.results = {name: entry.results for name, entry in self._entries.items()}
        self._best = next(iter(self._entries.values()))
        self.covariates, self.bandwidth = (
            self._best.results.covariates,
            self._best.results.bandwidth,
        )

    def __getitem__(self, name: Hashable) -> ZetaResults:
        return self.results[name]

    def __repr__(self) -> str:
        return f"<ComparisonResults: {', '.join(map(str, self.results))}>"

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the models, best first. ``upper`` is the one-sided bound, and ``mse`` is RSS/n."""
        rows = [
            (res.zeta2, res.bse, res.upper_bound(alpha), mse, aic, bic, res.verdict)
            for res, mse, aic, bic in self._entries.values()
        ]
        index = pd.Index(list(self.results), name="model", tupleize_cols=False)
        return pd.DataFrame(rows, index, ["zeta2", "bse", "upper", "mse", "aic", "bic", "verdict"])

    def difference(self, a: Hashable, b: Hashable) -> Difference:
        """Return the index of ``a`` less that of ``b``, paired by row.

        Their common noise cancels, so the interval is far narrower than the two apart suggest.
        """
        check_keys("difference", dict.fromkeys([a, b]), list(self.results))
        first, second = self[a], self[b]
        variance, dof = _paired_variance(*sorted([first, second], key=lambda each: each.zeta2))
        return Difference((a, b), first.zeta2 - second.zeta2, sqrt(max(variance, 0)), dof)

    def differences(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each other model's index less the best one's, with its interval."""
        best, *others = self.results
        found = [self.difference(name, best) for name in others]
        rows = [(d.estimate, d.bse, *d.conf_int(alpha), d.pvalue) for d in found]
        index = pd.Index(others, name="model", tupleize_cols=False)
        return pd.DataFrame(rows, index, ["difference", "bse", "ci_lower", "ci_upper", "pvalue"])

    @property
    def conclusion(self) -> str:
        """What the comparison shows, in one sentence."""
        best, table = next(iter(self.results)), self.differences()
        level = [str(name) for name in table.index[~(table["pvalue"] < 0.05)]]
        rest = "every other model is clearly worse" if len(table) else "no other model was given"
        if level:
            rest = f"the data cannot tell it from {', '.join(level)}"
        return f"{best} has the least misfit and its verdict is {self[best].verdict}; {rest}."

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the ranked table, and the differences from the best model."""
        best = self._best.results
        kinds = {each._estimate.dependence.description for each in self.results.values()}
        facts = [
            ("Dep. Variable", best._inputs.response_name),
            ("Method", best.method),
            ("Covariance Type", kinds.pop() if len(kinds) == 1 else "by model"),
            ("Residuals", best._inputs.scale_name),
            ("No. Observations", best.nobs),
            ("Rows dropped", best._inputs.supplied - best.nobs),
            ("Tolerance", f"{best.tolerance:g}"),
        ]
        table = self.summary_frame(alpha)
        formats = {"zeta2": ".4f", "bse": ".4f", "upper": ".4f", "mse": ".5g", "aic": ".1f"}
        for column, style in (formats | {"bic": ".1f"}).items():
            table[column] = [format(value, style) for value in table[column]]
        frames = [table.rename(columns={"upper": f"{100 * (1 - alpha):g}% bound"})]
        if len(table) > 1:
            differences = self.differences(alpha).map("{:.4f}".format)
            frames.append(differences.rename(columns={"difference": "less best"}))
        names = best.covariates
        if best.method != "debiased":
            names = [f"{name} (bandwidth {width:.3g})" for name, width in self.bandwidth.items()]
        notes = self._each(lambda results: (*results._estimate.notes, *results._reading.notes))
        notes = [f"Smoothed on: {', '.join(names)}.", *notes, self.conclusion]
        return Summary("Model Comparison", facts, frames, notes)

    def _each(self, sentences: Callable[[ZetaResults], Sequence[str]]) -> list[str]:
        """Say once what holds for all models, and the rest with each model's name."""
        found = {name: sentences(results) for name, results in self.results.items()}
        common = [
            text for text in next(iter(found.values())) if all(text in x for x in found.values())
        ]
        return common + [f"{k}: {text}" for k in found for text in found[k] if text not in common]

    def plot(self, *, alpha: float = 0.05, ax: Any = None) -> "Figure":
        """Draw each model's index with its two-sided interval."""
        low, high = np.transpose([results.conf_int(alpha) for results in self.results.values()])
        index = self.summary_frame()["zeta2"]
        return plot_intervals(index, low, high, "ζ²", ax, self._best.results.tolerance)

    def _obstacle_to_curves(self) -> str:
        """Return why the fitted curves cannot be drawn, or nothing."""
        fit = self._best.results._sample().fit
        if len(fit.covariates) > 1 or fit.covariates[0].levels is not None:
            return (
                f"curves need one numeric covariate, and the models have {self.covariates}; use "
                "plot() on each model's results"
            )
        if fit.scale_name == "exceedance" or any(r._inputs.absorbed for r in self.results.values()):
            return "curves need models of a mean, without absorbed effects; use plot()"
        return ""

    def plot_fits(self, models: Sequence[Hashable] | None = None, *, ax: Any = None) -> "Figure":
        """Draw the fitted curves over the data, for models of one numeric covariate."""
        from scipy.interpolate import PchipInterpolator

        if obstacle := self._obstacle_to_curves():
            raise ValueError(obstacle)
        fit = self._best.results._sample().fit
        covariate = fit.covariates[0]
        names = list(self.results if models is None else models)
        check_keys("models", dict.fromkeys(names), list(self.results))
        figure, (panel,) = panels(1, ax)
        draw_points(panel, covariate.decode(covariate.values), fit.response)
        knots, rows = np.unique(covariate.values, return_index=True)
        grid = np.linspace(knots[0], knots[-1], _CURVE_POINTS)
        for k, name in enumerate(names):
            fitted = (fit.response - self[name]._sample().resid)[rows]
            label = plot_text(f"{name} (ζ² = {self[name].zeta2:.3f})")
            curve = PchipInterpolator(knots, fitted)(grid)
            panel.plot(covariate.decode(grid), curve, ["-", "--", ":"][k // 3 % 3], label=label)
        panel.set(xlabel=plot_text(covariate.name), ylabel=plot_text(fit.response_name))
        panel.legend()
        return figure
