"""Panels for the components of an additive model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, draw_levels, draw_points, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_components(
    curves: Mapping[str, pd.DataFrame],
    points: Mapping[str, tuple[Any, FloatArray]],
    show_points: bool,
    label: str,
    ax: Any,
) -> "Figure":
    """Draw each curve with its band. One without partial residuals in ``points`` is a factor's."""
    if not curves:
        raise ValueError("there is nothing to plot: factors have no slopes")
    figure, axes = panels(len(curves), ax)
    for panel, (name, curve) in zip(axes, curves.items(), strict=True):
        centre, low, high = curve[["estimate", "ci_lower", "ci_upper"]].to_numpy().T
        panel.axhline(0, color="0.3", linewidth=0.8, zorder=1)
        panel.set(xlabel=plot_text(name), ylabel=plot_text(label))
        if name not in points:
            draw_levels(panel, list(curve.index), centre, low, high)
            continue
        draw_band(panel, curve.index, centre, low, high)
        seen = [
            centre,
            np.quantile(np.fmin(low, centre), [0.1]),
            np.quantile(np.fmax(high, centre), [0.9]),
        ]
        if show_points:
            draw_points(panel, *points[name])
            seen.append(np.quantile(points[name][1], [0.005, 0.995]))
        # A band is very wide at a lone row in a tail, which must not flatten the rest.
        bottom, top = min(map(np.min, seen)), max(map(np.max, seen))
        if top - bottom > 1e-9 * abs(top):
            panel.set_ylim(bottom - 0.15 * (top - bottom), top + 0.15 * (top - bottom))
    return figure
