"""Panels, and the curve with a band that most plots are made of."""

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.display.escaping import plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS = 3000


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
    _shorten_dates(ax, x)


def draw_band(
    ax: "Axes", x: Any, curve: FloatArray, low: FloatArray, high: FloatArray, label: str = ""
) -> None:
    """Draw a curve and its band."""
    (line,) = ax.plot(x, curve, label=plot_text(label) if label else None)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    _shorten_dates(ax, x)


def _shorten_dates(ax: "Axes", x: Any) -> None:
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
    step = ceil(len(levels) / 15)
    labels = [plot_text(level) for level in levels[::step]]
    ax.set_xticks(at[::step], labels, rotation=90 if sum(map(len, labels)) > 30 else 0)
    ax.set_xlim(-0.5, len(levels) - 0.5)
