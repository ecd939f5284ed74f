"""Panels that show where a model misses: curves, levels and maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import (
    draw_band,
    draw_levels,
    label_levels,
    panels,
    shorten_dates,
    shortened,
)
from statsmodels_zeta.display.summary import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LONGEST_NAME, _LONGEST_LEVEL = 30, 18
_LEAST_PART = 0.0005
_DRAWN_ROWS = 3  # a cell with fewer rows is noise, and is left blank


@dataclass(frozen=True, eq=False, kw_only=True)
class MisfitPanel:
    """One panel. ``part`` is its share of the residual variation, if that is clear.

    Its tables have the columns ``estimate``, ``lower`` and ``upper``, and ``core``, which marks the
    rows that have enough data to set the axes.
    """

    title: str = ""
    part: float = 0.0

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The tables that share the vertical axis of all panels."""
        return []

    def draw(self, ax: "Axes", label: str) -> None:
        """Draw the panel. ``label`` names the misfit."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class CurvePanel(MisfitPanel):
    """A curve over binned means, or a curve for each level of the factor in ``legend``."""

    name: str
    curves: Mapping[str, pd.DataFrame]
    points: pd.Series | None = None
    legend: str = ""

    @property
    def tables(self) -> list[pd.DataFrame]:
        return list(self.curves.values())

    def draw(self, ax: "Axes", label: str) -> None:
        for level, table in self.curves.items():
            table = table[table.core] if self.legend else _without_far_rows(table)
            band = table[["estimate", "lower", "upper"]].to_numpy().T
            draw_band(ax, table.index, *band, label=shortened(level, _LONGEST_LEVEL))  # type: ignore[misc]
        if self.points is not None:
            ax.plot(self.points.index, self.points.to_numpy(), "o", color="0.25", markersize=2.5)
        if self.legend and self.curves:
            title = _text(self.legend)
            ax.legend(title=title, fontsize="x-small", title_fontsize="x-small", framealpha=0.6)
        ax.set(xlabel=_text(self.name), ylabel=label)
        _few_ticks(ax)


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelsPanel(MisfitPanel):
    """The mean residual at each level of a factor."""

    name: str
    table: pd.DataFrame

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [self.table]

    def draw(self, ax: "Axes", label: str) -> None:
        draw_levels(
            ax, list(self.table.index), *self.table[["estimate", "lower", "upper"]].T.values
        )
        ax.set(xlabel=_text(self.name), ylabel=label)


@dataclass(frozen=True, eq=False, kw_only=True)
class MapPanel(MisfitPanel):
    """The misfit in the cells of two covariates. An axis has a tuple of levels, or bins' edges."""

    names: tuple[str, str]
    axes: tuple[Any, Any]
    means: FloatArray
    counts: FloatArray

    def draw(self, ax: "Axes", label: str) -> None:
        is_drawn = self.counts >= min(_DRAWN_ROWS, self.counts.max())
        order = np.argsort(np.abs(self.means[is_drawn]))
        shares = np.cumsum(self.counts[is_drawn][order]) / self.counts[is_drawn].sum()
        limit = np.abs(self.means[is_drawn])[order][shares.searchsorted(0.99)] or 1.0
        edges = [np.arange(len(a) + 1) - 0.5 if isinstance(a, tuple) else a for a in self.axes]
        means = np.where(is_drawn, self.means, np.nan)
        image = ax.pcolormesh(*edges, means, cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.figure.colorbar(image, ax=ax, label=label)
        ax.set(xlabel=_text(self.names[0]), ylabel=_text(self.names[1]), facecolor="0.85")
        if isinstance(self.axes[0], tuple):
            label_levels(ax.xaxis, self.axes[0])
            label_levels(ax.yaxis, self.axes[1])
        else:
            shorten_dates(ax, edges[0])
            _few_ticks(ax)


def _text(name: str) -> str:
    return plot_text(shortened(name, _LONGEST_NAME))


def _few_ticks(ax: "Axes") -> None:
    """Leave room for long numbers such as prices."""
    from matplotlib.ticker import MaxNLocator

    if isinstance(locator := ax.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=4 if np.abs(ax.get_xlim()).max() >= 1000 else 6)


def _without_far_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Cut a tail that would squeeze the core of the data into a small part of the panel."""
    low, high = table.index[table.core][[0, -1]]
    margin = (high - low) / 2
    return table[(table.index >= low - margin) & (table.index <= high + margin)]


def _limits(tables: list[pd.DataFrame]) -> tuple[float, float]:
    """Return a range that holds the curves and most of their bands, where the data are."""
    cores = [table[table.core] for table in tables]
    low = min(min(core.estimate.min(), core.lower.quantile(0.15), 0) for core in cores)
    high = max(max(core.estimate.max(), core.upper.quantile(0.85), 0) for core in cores)
    margin = 0.12 * (high - low) or 1.0
    return low - margin, high + margin


def plot_misfit(shown: Sequence[MisfitPanel], response: str, ax: Any, needed: int = 0) -> "Figure":
    """Draw the panels on one scale, so that their sizes compare.

    Unless an exact number is ``needed``, spare axes are hidden.
    """
    figure, axes = panels(needed or (max(len(shown), 1) if ax is None else np.size(ax)), ax)
    tables = [table for panel in shown for table in panel.tables]
    for own, panel in zip(axes, shown, strict=False):
        panel.draw(own, _text(f"misfit in {response}"))
        share = f"{percent(panel.part)} of residual variation" * (panel.part >= _LEAST_PART)
        own.set_title("\n".join(filter(None, [_text(panel.title), share])), fontsize="medium")
        if panel.tables:
            own.axhline(0, color="0.3", linewidth=0.8, zorder=1)
            own.set_ylim(_limits(tables))
    for spare in axes[len(shown) :]:
        spare.set_axis_off()
    if not shown:
        text = "The model has a parameter for every value,\nso no misfit is left to draw."
        axes[0].text(0.5, 0.5, text, ha="center", va="center")
    return figure
