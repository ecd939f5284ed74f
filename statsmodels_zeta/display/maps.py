"""Maps of local correlation and of density, and local correlograms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_points, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_correlation_map(
    points: FloatArray,
    rho: FloatArray,
    grid: list[FloatArray] | None,
    sample: FloatArray,
    labels: Sequence[str],
    ax: Any,
) -> "Figure":
    """Colour a grid, or scattered points, by correlation, and cross out those without one."""
    figure, (panel,) = panels(1, ax)
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
    image: Any
    if grid is None:
        image = panel.scatter(
            points[:, 0], points[:, 1], c=rho, s=120, edgecolors="0.2", zorder=2, **colours
        )
    else:
        cells = rho.reshape(len(grid[0]), -1).T
        image = panel.pcolormesh(*grid, cells, shading="nearest", zorder=0, **colours)
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())
    draw_points(panel, sample[:, 0], sample[:, 1])
    panel.lines[-1].set(color="0.15", markersize=2, alpha=0.35, markeredgewidth=0)
    if (absent := np.isnan(rho)).any():
        panel.plot(*points[absent].T, "x", color="0.6", markersize=3, zorder=3, label="no fit")
        panel.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    figure.colorbar(image, ax=panel, label="local correlation")
    panel.set(xlabel=plot_text(labels[0]), ylabel=plot_text(labels[1]))
    return figure


def plot_density(
    points: FloatArray,
    density: FloatArray,
    grid: list[FloatArray] | None,
    sample: FloatArray,
    labels: Sequence[str],
    ax: Any,
) -> "Figure":
    """Draw a curve over a histogram, or contours over the data."""
    figure, (panel,) = panels(1, ax)
    panel.set(xlabel=plot_text(labels[0]), ylabel=plot_text([*labels, "density"][1]))
    if len(labels) == 1:
        values = sample[:, 0]
        span = (values.min(), values.max()) if grid is None else (grid[0][0], grid[0][-1])
        counts, edges = np.histogram(values, min(100, int(3 * len(values) ** (1 / 3))), span)
        panel.stairs(counts / np.diff(edges) / len(values), edges, fill=True, color="0.85")
        panel.plot(points[:, 0], density, "o" if grid is None else "-")
        return figure
    image: Any
    if grid is None:
        image = panel.scatter(points[:, 0], points[:, 1], c=density, s=120, zorder=2)
    else:
        levels = density.max() * np.linspace(0.05, 0.95, 10)
        image = panel.contour(*grid, density.reshape(len(grid[0]), -1).T, levels=levels)
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())
    draw_points(panel, sample[:, 0], sample[:, 1])
    figure.colorbar(image, ax=panel, label="density", format="%.2g")
    return figure


def plot_correlogram(
    lags: IntArray,
    rho: FloatArray,
    limits: FloatArray,
    labels: Sequence[str],
    alpha: float,
    ax: Any,
) -> "Figure":
    """Draw a panel for each column of ``rho``, over the limits that independence would give."""
    from matplotlib.ticker import MaxNLocator

    figure, axes = panels(len(labels), ax, sharey=True)
    for k, (panel, label) in enumerate(zip(axes, labels, strict=True)):
        low, high = limits[:, :, k]
        name = f"{100 * (1 - alpha):g}% under independence"
        panel.bar(lags, high - low, bottom=low, width=1, color="0.88", label=name)
        panel.axhline(0, color="0.3", linewidth=0.8)
        panel.vlines(lags, 0, rho[:, k])
        panel.plot(lags, rho[:, k], "o")
        panel.use_sticky_edges = False
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.set(title=f"at {label}", xlabel="lag")
    axes[0].set_ylabel("local correlation")
    axes[0].legend(frameon=False, fontsize="small")
    return figure
