"""Labelled estimates with their intervals, one under the other."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_intervals(
    centre: pd.Series, low: Any, high: Any, label: str, ax: Any, tolerance: float | None = None
) -> "Figure":
    """Draw a point and a bar for each entry, and the tolerance as a dashed line."""
    figure, (panel,) = panels(1, ax)
    if ax is None:
        figure.set_figheight(1.3 + 0.32 * len(centre))
    at = np.arange(len(centre))
    (points,) = panel.plot(centre.to_numpy(), at, "o")
    panel.hlines(at, low, high, color=points.get_color())
    panel.axvline(0, color="0.3", linewidth=0.8)
    if tolerance is not None:
        panel.axvline(tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
        panel.legend(loc="upper right")
    panel.set_yticks(at, [plot_text(name) for name in centre.index])
    panel.set(xlabel=label, ylim=(len(centre) - 0.5, -0.5))
    return figure
