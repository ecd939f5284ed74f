"""Panels, and the curve with a band that most plots are made of."""

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.display.escaping import plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_MOST_POINTS, _MOST_LEVELS, _LONGEST_LEVEL = 3000, 10, 18


def panels(count: int, ax: Any = None, sharey: bool = False) -> tuple["Figure", list["Axes"]]:
    """Return a figure and ``count`` axes: the user's ``ax`` (one or several), or new ones."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(f"ax needs {count} axes, one for each panel, received {len(axes)}")
        return axes[0].figure, axes
    import matplotlib.pyplot as plt

    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    size = (6.4, 4.2) if count == 1 else (3.8 * columns, 3.1 * rows)
    figure, grid = plt.subplots(
        rows, columns, figsize=size, sharey=sharey, squeeze=False, layout="constrained"
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def draw_points(ax: "Axes", x: Any, y: FloatArray) -> None:
    """Draw the data in grey, thinned evenly if there is much of it."""
    step = ceil(len(y) / _MOST_POINTS)
    ax.plot(x[::step], y[::step], ".", color="0.7", markersize=3, zorder=1, rasterized=True)
    shorten_dates(ax, x)


def draw_band(
    ax: "Axes", x: Any, curve: FloatArray, low: FloatArray, high: FloatArray, label: str = ""
) -> None:
    """Draw a curve and its band."""
    (line,) = ax.plot(x, curve, label=plot_text(label) if label else None)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    shorten_dates(ax, x)


def shortened(label: str, most: int) -> str:
    """Cut the middle out of a label that has over ``most`` characters."""
    half = most // 2 - 1
    return label if len(label) <= most else f"{label[:half]}…{label[-half:]}"


def shorten_dates(ax: "Axes", x: Any) -> None:
    """Label a horizontal axis of dates concisely."""
    if np.asarray(x[:1]).dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))


def draw_levels(
    ax: "Axes", levels: Sequence[object], centre: FloatArray, low: FloatArray, high: FloatArray
) -> None:
    """Draw an estimate and its interval for each level of a factor."""
    at = np.arange(len(levels))
    (points,) = ax.plot(at, centre, "o")
    ax.vlines(at, low, high, color=points.get_color())
    label_levels(ax.xaxis, levels)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def label_levels(axis: "Axis", levels: Sequence[object]) -> None:
    """Name as many of the levels at 0, 1, ... as there is room for."""
    step = ceil(len(levels) / _MOST_LEVELS)
    labels = [plot_text(shortened(str(level), _LONGEST_LEVEL)) for level in levels[::step]]
    is_crowded = axis.axis_name == "x" and len(labels) * (max(map(len, labels)) + 1) > 26  # type: ignore[attr-defined]
    axis.set_ticks(np.arange(len(levels))[::step], labels, rotation=90 * is_crowded)
