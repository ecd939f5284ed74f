"""The result of a specification test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.dependence.resampling.pvalues import upper_tails
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import panels
from statsmodels_zeta.display.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class SpecificationResults:
    """A test of the null hypothesis that a model's conditional mean is right.

    Attributes
    ----------
    statistic : float
        The test's statistic at ``bandwidth``.
    pvalue_asymptotic : float
        For Zheng's test on independent rows; with Bonferroni's correction after a search.
    bandwidth : Series
        The kernel that was given, or the one that saw most, by covariate.
    covariates : list of str
        All that were searched.
    method : str
        How the null distribution was found.
    scores : ndarray
        A row for each of ``kernels``: its statistic on a normal scale, for the data and then for
        each draw. It is −inf for a kernel that can see nothing that the model does not fit.
    """

    name: str
    statistic: float
    pvalue_asymptotic: float
    bandwidth: pd.Series
    covariates: list[str]
    kernel: str
    method: str
    cov_type: str
    nobs: int
    response_name: str
    model_name: str
    kernels: list[tuple[str, str]]
    scores: FloatArray
    notes: tuple[str, ...] = ()
    _dropped: int = 0

    def __repr__(self) -> str:
        return f"<{self.name} test: statistic={self.statistic:.4g}, pvalue={self.pvalue:.4g}>"

    @property
    def reps(self) -> int:
        """The number of bootstrap draws."""
        return self.scores.shape[1] - 1

    @property
    def pvalue(self) -> float:
        """The share of draws, the data included, whose best kernel sees at least as much."""
        best = self.scores.max(axis=0)
        return float(upper_tails(best[0], best[1:])) if self.reps else self.pvalue_asymptotic

    def summary_frame(self) -> pd.DataFrame:
        """Return each kernel's normal score and its own p-value, the strongest first."""
        score = self.scores[:, 0]
        index = pd.MultiIndex.from_tuples(self.kernels, names=["covariates", "bandwidth"])
        pvalue = upper_tails(score, self.scores[:, 1:].T) if self.reps else ndtr(-score)
        frame = pd.DataFrame({"score": score, "pvalue": pvalue}, index)
        return frame.sort_values("score", ascending=False, kind="stable")

    def summary(self) -> Summary:
        """Return the test, the kernels that saw most, and the conclusion."""
        facts = [
            ("Dep. Variable", self.response_name),
            ("Model", self.model_name),
            ("No. Observations", self.nobs),
            ("Rows dropped", self._dropped),
            ("Kernel", self.kernel),
            ("Statistic", self.statistic),
            ("P-value", self.pvalue),
            ("Null distribution", self.method),
            ("Draws", self.reps),
        ]
        frame = self.summary_frame().head(_SHOWN).reset_index("bandwidth")
        notes = [f"H0: the model gives the mean of {self.response_name} at all covariate values."]
        if len(self.kernels) > 1:
            notes.append(
                f"{len(self.kernels)} kernels were tried on {', '.join(self.covariates)}. The "
                "statistic is that of the first row. The p-value at the top allows for the search, "
                "and those of the rows do not."
            )
        notes += [*self.notes, self._conclusion()]
        return Summary(f"{self.name} Specification Test", facts, [frame], notes)

    def _conclusion(self) -> str:
        if np.isneginf(self.scores[:, 0]).all():
            return "Nothing is left to test: the model fits all that these kernels can see."
        if self.pvalue > 0.05:
            return (
                "The model is not rejected at the 5% level. That does not show it to be right: "
                "ZetaTest bounds how wrong it may be."
            )
        where = f", most clearly along {', '.join(self.bandwidth.index)}" * (
            len(self.covariates) > 1
        )
        return f"The model is rejected at the 5% level{where}. ZetaTest says how wrong it is."

    def plot(self, ax: Any = None) -> "Figure":
        """Plot the null distribution of the score, and the data's own."""
        figure, (ax,) = panels(1, ax)
        best = self.scores.max(axis=0)
        if self.reps:
            draws = best[1:][np.isfinite(best[1:])]
            ax.hist(draws, 30, color="0.7", weights=np.full(len(draws), 1 / self.reps))
        else:
            grid, count = np.linspace(-4, 5, 91), len(self.kernels)
            ax.stairs(np.diff(ndtr(grid) ** count), grid, fill=True, color="0.7")
        if np.isfinite(best[0]):
            ax.axvline(best[0], color="C3", label=f"data, p = {self.pvalue:.3g}")
            ax.legend()
        ax.set(xlabel="Largest normal score", ylabel="Probability if the model is right")
        ax.set_title(plot_text(f"{self.name} test for {self.response_name}"))
        return figure
