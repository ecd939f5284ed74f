"""Plots with a row or a panel for each coefficient."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.checks import check_keys
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 12
_MOST_ROWS = 40


def choose_names(
    argument: str,
    wanted: str | Sequence[str] | None,
    known: pd.Index,
    priority: pd.Index | None = None,
) -> list[str]:
    """Return the names asked for, or else the first twelve by ``priority``, in their own order."""
    if wanted is None:
        return list(known[known.isin((known if priority is None else priority)[:_MOST_PANELS])])
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    check_keys(argument, dict.fromkeys(names), list(known))
    return names


def _rows(importance: pd.Series, ax: Any) -> tuple["Figure", "Axes", Any]:
    """Return axes labelled with the most important coefficients, and where those stand."""
    shown = np.sort(np.argsort(-importance.to_numpy(), kind="stable")[:_MOST_ROWS])
    figure, (panel,) = panels(1, ax)
    if ax is None:
        figure.set_figheight(1.6 + 0.28 * len(shown))
    panel.set_yticks(range(len(shown)), [plot_text(name) for name in importance.index[shown]])
    panel.set_ylim(len(shown) - 0.5, -0.5)
    return figure, panel, shown


def _legend_above(panel: "Axes") -> None:
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


def plot_ratios(
    ratios: pd.Series, low: pd.Series, high: pd.Series, alpha: float, ax: Any
) -> "Figure":
    """Draw variance ratios over the intervals in which chance would keep them."""
    from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

    figure, panel, shown = _rows((ratios - 1).abs(), ax)
    at = np.arange(len(shown))
    label = f"{100 * (1 - alpha):g}% retention interval"
    panel.hlines(at, low.iloc[shown], high.iloc[shown], color="0.8", linewidth=7, label=label)
    panel.plot(ratios.iloc[shown], at, "o", label="RAV")
    panel.axvline(1, color="0.3", linestyle="--", linewidth=1)
    panel.set(xscale="log", xlabel="sandwich variance / classical variance")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    panel.xaxis.set_minor_formatter(NullFormatter())
    _legend_above(panel)
    return figure


def plot_shares(shares: pd.Series, ax: Any) -> "Figure":
    """Draw the shares of each coefficient's variance that misspecification and noise cause."""
    figure, panel, shown = _rows(shares, ax)
    at, percent = np.arange(len(shown)), 100 * shares.iloc[shown]
    panel.barh(at, percent, label="misspecification")
    panel.barh(at, 100 - percent, left=percent, color="0.8", label="noise")
    panel.set(xlim=(0, 100), xlabel="share of the sandwich variance (%)")
    _legend_above(panel)
    return figure


def plot_draws(draws: pd.DataFrame, marks: pd.DataFrame, ax: Any) -> "Figure":
    """Draw a histogram of each column, with the estimate and two limits in its row of ``marks``."""
    figure, axes = panels(draws.shape[1], ax)
    for panel, (name, values) in zip(axes, draws.items(), strict=True):
        estimate, *limits = marks.loc[name]
        panel.hist(values.dropna(), bins=30, color="0.8")
        panel.axvline(estimate)
        for limit in limits:
            panel.axvline(limit, linestyle="--", linewidth=1)
        panel.set(xlabel=plot_text(name), ylabel="replications")
    return figure
