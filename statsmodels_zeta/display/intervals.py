"""Labelled estimates with their intervals, one under the other."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import panels, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LONGEST_LABEL = 40


def _rows(labels: pd.Index, ax: Any) -> tuple["Figure", "Axes"]:
    figure, (panel,) = panels(1, ax)
    if ax is None:
        figure.set_figheight(1.5 + 0.32 * max(len(labels), 2))
    names = [plot_text(shortened(str(name), _LONGEST_LABEL)) for name in labels]
    panel.set_yticks(np.arange(len(labels)), names)
    panel.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    return figure, panel


def _legend_above(panel: "Axes") -> None:
    panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)


def plot_intervals(
    centre: pd.Series, low: Any, high: Any, label: str, ax: Any, tolerance: float | None = None
) -> "Figure":
    """Draw a point and a bar for each entry, and the tolerance as a dashed line."""
    figure, panel = _rows(centre.index, ax)
    at = np.arange(len(centre))
    (points,) = panel.plot(centre.to_numpy(), at, "o")
    panel.hlines(at, low, high, color=points.get_color())
    panel.axvline(0, color="0.3", linewidth=0.8)
    if tolerance is not None:
        panel.axvline(tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
        _legend_above(panel)
    panel.set(xlabel=label)
    return figure


def plot_gains(gains: pd.Series, index: float, ax: Any) -> "Figure":
    """Draw each gain where the last one ended, and the ``index`` that they would remove."""
    figure, panel = _rows(gains.index, ax)
    panel.barh(np.arange(len(gains)), gains, left=gains.cumsum() - gains, height=0.6)
    panel.axvline(index, color="C3", linestyle="--", linewidth=1, label="ζ² of the original model")
    if gains.empty:
        panel.text(0.5, 0.5, "No term helps.", ha="center", transform=panel.transAxes)
    panel.set(xlabel="gain out of sample")
    panel.set_xlim(0, 1.05 * max(index, gains.sum(), 0.01))
    _legend_above(panel)
    return figure


def plot_shifts(estimates: pd.DataFrame, quantile: float, ax: Any) -> "Figure":
    """Draw two estimates of each entry, measured from the first in its standard errors."""
    figure, panel = _rows(estimates.index, ax)
    at, unit = np.arange(len(estimates)), estimates.model_bse.where(estimates.model_bse > 0)
    for name, error, offset in (("model", "model_bse", -0.15), ("flexible", "bse", 0.15)):
        centre, margin = (estimates[name] - estimates.model) / unit, estimates[error] / unit
        panel.errorbar(centre, at + offset, xerr=quantile * margin, fmt="o", label=name)
    panel.axvline(0, color="0.3", linewidth=0.8)
    panel.set(xlabel="shift, in the model's standard errors")
    _legend_above(panel)
    return figure
