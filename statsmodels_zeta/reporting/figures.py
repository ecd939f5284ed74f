"""Draw the results' own plots into files' bytes, without pyplot and its global state."""

import io
import warnings
from collections.abc import Callable
from functools import cache, partial
from math import ceil
from typing import Any

from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import shortened
from statsmodels_zeta.reporting.document import Picture

_PAGE_INCHES = 9.0
_LONGEST_LABEL = 44


def picture(
    name: str, caption: str, plot: Callable[..., Any], panels: int = 1, height: float = 3.8
) -> Picture:
    """Return the block for ``plot(ax=...)``. ``height`` is that of a lone panel, in inches."""
    columns = 2 if panels == 4 else min(panels, 3)
    rows = ceil(panels / columns)
    size = (7.0, height) if panels == 1 else (_PAGE_INCHES, (4.6 - 0.6 * columns) * rows)
    draw = partial(_draw, plot, panels, (rows, columns), size)
    return Picture(name, caption, draw, round(size[0] / _PAGE_INCHES, 2))


def _draw(
    plot: Callable[..., Any],
    panels: int,
    grid: tuple[int, int],
    size: tuple[float, float],
    suffix: str,
) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    figure, file = Figure(figsize=size, layout="constrained"), io.BytesIO()
    axes = [figure.add_subplot(*grid, k + 1) for k in range(panels)]
    plot(ax=axes)
    for panel in axes:
        for axis in (panel.xaxis, panel.yaxis):
            ticks = [label.get_text() for label in axis.get_ticklabels()]
            if any(len(tick) > _LONGEST_LABEL for tick in ticks):
                axis.set_ticks(axis.get_ticklocs(), list(map(_shortened, ticks)))
    for text in figure.findobj(Text):
        text.set(text=_shortened(text.get_text()), usetex=False)
        if spare := {_family_with(char) for char in text.get_text() if not char.isascii()}:
            text.set_fontfamily([*text.get_fontfamily(), *sorted(spare)])
    with warnings.catch_warnings():
        # With no font for a script, the label is boxes; the caption or a table repeats it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        undated = {"CreationDate": None} if suffix == "pdf" else {"Software": None}
        figure.savefig(file, format=suffix, dpi=140, metadata=undated)
    return file.getvalue()


def _shortened(label: str) -> str:
    """Cut the middle out of a label that would leave no room for its panel."""
    plain = label.replace(r"\$", "$")
    is_short = max(map(len, plain.splitlines()), default=0) <= _LONGEST_LABEL
    return label if is_short else plot_text(shortened(plain, _LONGEST_LABEL))


@cache
def _family_with(char: str) -> str:
    """Return an installed font family that has the character; matplotlib's own if it can."""
    from matplotlib.font_manager import fontManager, get_font

    default = fontManager.defaultFamily["ttf"]
    upright = (font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    for font in sorted(upright, key=lambda font: (font.name != default, font.name)):
        try:
            if "Last Resort" not in font.name and get_font(font.fname).get_char_index(ord(char)):
                return font.name
        except (OSError, RuntimeError):  # matplotlib's list outlives removed fonts
            continue
    return default
