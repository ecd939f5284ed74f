"""What the reweighting diagnostic returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import stdtrit

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.diagnostics.robust.inputs import (
    FitHeading,
)
from statsmodels_zeta.display.coefficients import choose_names
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, draw_levels, panels
from statsmodels_zeta.display.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class ReweightingResults:
    """The result of :func:`reweighting`.

    Attributes
    ----------
    params : Series
        The coefficients without reweighting.
    traces : DataFrame
        ``centre``, ``coef`` and ``bse`` of every refit, by covariate, coefficient and step.
    statistics : DataFrame
        The largest studentised move of each coefficient (rows) along each covariate (columns).
    pvalues : Series
        For each coefficient, allowing for all covariates and centres.
    pvalue : float
        For the whole model.
    """

    params: pd.Series
    traces: pd.DataFrame
    statistics: pd.DataFrame
    pvalues: pd.Series
    pvalue: float
    _factors: tuple[str, ...]
    _dof: float
    _heading: FitHeading

    @property
    def statistic(self) -> float:
        """The largest studentised move of any coefficient."""
        return float(self.statistics.to_numpy().max())

    def summary_frame(self) -> pd.DataFrame:
        """Return for each coefficient the covariate that moves it most surely, and how far."""
        along = self.statistics.idxmax(axis=1)
        ranges = self.traces["coef"].groupby(["covariate", "coefficient"]).agg(["min", "max"])
        ranges = ranges.loc[list(zip(along, along.index, strict=True))]
        return pd.DataFrame(
            {
                "coef": self.params,
                "covariate": along,
                "lowest": ranges["min"].to_numpy(),
                "highest": ranges["max"].to_numpy(),
                "statistic": self.statistics.max(axis=1),
                "pvalue": self.pvalues,
            }
        )

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, the null hypothesis and what the result means."""
        frame = self.summary_frame()
        if self.statistic == 0:
            meaning = "The model is saturated, so no reweighting can move its coefficients."
        elif self.pvalue > check_fraction("alpha", alpha):
            meaning = "Taken together, the coefficients move no more than chance would have them."
        else:
            moved = frame[frame["pvalue"] <= alpha].sort_values("statistic", ascending=False)
            meaning = (
                f"The model is misspecified: the estimate for {listed(moved.index)} depends on "
                f"where the data lie, most clearly along {moved['covariate'].iloc[0]}."
            )
        notes = [
            "H0: the model is well specified, so that reweighting the covariates leaves its "
            "coefficients unchanged. Each row gives the covariate with the largest studentised "
            "move, and the range of the refits along it.",
            meaning,
        ]
        facts = [("Largest statistic", self.statistic), ("p-value", self.pvalue)]
        return self._heading.summary("Reweighting Diagnostic", facts, [frame], notes)

    def plot(
        self,
        ax: Any = None,
        *,
        coefficients: str | Sequence[str] | None = None,
        covariates: str | Sequence[str] | None = None,
        alpha: float = 0.05,
    ) -> "Figure":
        """Draw refitted coefficients, with pointwise bands, against the centre of the weights.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
        coefficients : str or sequence of str, optional
            The default is the twelve that move most.
        covariates : str or sequence of str, optional
            The default is, for each coefficient, the one that moves it most.
        alpha : float
        """
        strongest = self.statistics.max(axis=1).sort_values(ascending=False, kind="stable")
        names = choose_names("coefficients", coefficients, self.params.index, strongest.index)
        if covariates is None:
            pairs = list(self.statistics.idxmax(axis=1)[names].items())
        else:
            chosen = choose_names("covariates", covariates, self.statistics.columns)
            pairs = [(name, covariate) for name in names for covariate in chosen]
        quantile = stdtrit(self._dof, 1 - check_fraction("alpha", alpha) / 2)
        figure, axes = panels(len(pairs), ax)
        for panel, (name, covariate) in zip(axes, pairs, strict=True):
            trace = self.traces.loc[(covariate, name)]
            coef, margin = trace["coef"].to_numpy(), quantile * trace["bse"].to_numpy()
            draw = draw_levels if covariate in self._factors else draw_band
            draw(panel, trace["centre"].tolist(), coef, coef - margin, coef + margin)
            if isinstance(trace["centre"].iloc[0], pd.Timestamp):
                panel.tick_params(axis="x", labelrotation=90)
            panel.axhline(self.params[name], color="0.3", linestyle="--", linewidth=1)
            panel.set_xlabel(plot_text(f"weights centred on {covariate}"))
            panel.set_title(plot_text(f"{name} (p = {self.pvalues[name]:.3f})"), fontsize="medium")
            panel.set_ylabel("coefficient")
        return figure
