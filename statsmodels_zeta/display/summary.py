"""Summaries that look like statsmodels' own, and escape what they print."""

import csv
import html
import io
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from numbers import Integral, Real

import pandas as pd
from statsmodels.iolib import summary as statsmodels_summary
from statsmodels.iolib.table import SimpleTable

from statsmodels_zeta.display.escaping import csv_text, latex_text

_WIDTH = 78
_PLAIN = "tex2jax_ignore mathjax_ignore"  # or a notebook would typeset a name such as $x$
_TABLE = f'<table class="simpletable {_PLAIN}">'
Grid = list[list[str]]


def format_cell(value: object) -> str:
    """Print a number with four decimals, or four digits if it is very large or small."""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    size = abs(float(value))
    return f"{value:.4f}" if size == 0 or 1e-3 <= size < 1e5 else f"{value:.4g}"


def percent(share: float) -> str:
    """Print a share with two digits, or three near 100%."""
    value = 100 * min(max(share, 0), 1)
    return f"{value:.0f}%" if 9.95 <= value < 99 or value in (0, 100) else f"{value:.1f}%"


def frame_cells(frame: pd.DataFrame) -> Grid:
    """Return the header and the rows of ``frame`` as text, with the labels first."""
    header = ["", *map(str, frame.columns)]
    return [header] + [
        [", ".join(map(str, label)) if isinstance(label, tuple) else str(label)]
        + [format_cell(value) for value in values]
        for label, *values in frame.itertuples(name=None)
    ]


class Summary(statsmodels_summary.Summary):
    """A titled block of facts, then tables, then notes.

    Parameters
    ----------
    title : str
    facts : sequence of (label, value)
        Set in two columns, the first half on the left.
    frames : sequence of DataFrame
    notes : sequence of str
        Paragraphs under the tables.
    """

    def __init__(
        self,
        title: str,
        facts: Sequence[tuple[str, object]],
        frames: Sequence[pd.DataFrame] = (),
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        pairs = [[f"{label}:", format_cell(value)] for label, value in facts]
        half = (len(pairs) + 1) // 2
        self.title = title
        self._facts = [
            a + b for a, b in zip_longest(pairs[:half], pairs[half:], fillvalue=[""] * 2)
        ]
        self._grids = [frame_cells(frame) for frame in frames]
        self.tables = [SimpleTable(self._facts, title=title)]
        self.tables += [SimpleTable(grid[1:], headers=grid[0]) for grid in self._grids]
        self.extra_txt = "\n".join(notes) or None

    @property
    def _notes(self) -> list[str]:
        return self.extra_txt.splitlines() if self.extra_txt else []

    def as_text(self) -> str:
        """Return plain text."""
        halves = [max(len(row[k]) + len(row[k + 1]) + 1 for row in self._facts) for k in (0, 2)]
        columns = [[max(map(len, cells)) for cells in zip(*g, strict=True)] for g in self._grids]
        width = max(_WIDTH, sum(halves) + 3, *(sum(c) + 2 * (len(c) - 1) for c in columns))
        left = min(max(halves[0], (width - 3) // 2), width - 3 - halves[1])
        lines = [self.title.center(width).rstrip(), "=" * width]
        for a, b, c, d in self._facts:
            line = f"{a}{b.rjust(left - len(a))}   {c}{d.rjust(width - 3 - left - len(c))}"
            lines.append(line.rstrip())
        for grid, sizes in zip(self._grids, columns, strict=True):
            gap = (width - sum(sizes)) // (len(sizes) - 1)
            first = width - sum(sizes[1:]) - gap * (len(sizes) - 1)
            header, *body = (
                row[0].ljust(first)
                + "".join(c.rjust(s + gap) for c, s in zip(row[1:], sizes[1:], strict=True))
                for row in grid
            )
            lines += ["=" * width, header, "-" * width, *body]
        lines.append("=" * width)
        lines += [textwrap.fill(note, _WIDTH, break_on_hyphens=False) for note in self._notes]
        return "\n".join(lines)

    def as_html(self) -> str:
        """Return HTML."""

        def row(cells: list[str], tags: Sequence[str]) -> str:
            inner = (f"<{t}>{html.escape(c)}</{t}>" for t, c in zip(tags, cells, strict=True))
            return f"<tr>{''.join(inner)}</tr>"

        parts = [_TABLE, f"<caption>{html.escape(self.title)}</caption>"]
        parts += [row(cells, ["th", "td"] * 2) for cells in self._facts] + ["</table>"]
        for header, *body in self._grids:
            parts += [_TABLE, row(header, ["th"] * len(header))]
            parts += [row(cells, ["th"] + ["td"] * (len(cells) - 1)) for cells in body]
            parts.append("</table>")
        return "\n".join(
            parts + [f'<p class="{_PLAIN}">{html.escape(note)}</p>' for note in self._notes]
        )

    def as_latex(self) -> str:
        """Return LaTeX, which needs the booktabs package."""
        parts = [r"\begin{center}", rf"\textbf{{{latex_text(self.title)}}}", ""]
        parts += [latex_table(self._facts, "lrlr", header=False), ""]
        for grid in self._grids:
            parts += [latex_table(grid, "l" + "r" * (len(grid[0]) - 1)), ""]
        parts.append(r"\end{center}")
        return "\n".join(parts + [latex_text(note) + "\n" for note in self._notes])

    def as_csv(self) -> str:
        """Return CSV."""
        rows = [[self.title], *self._facts, *(row for grid in self._grids for row in grid)]
        rows += [[note] for note in self._notes]
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(map(csv_text, row) for row in rows)
        return buffer.getvalue()


def latex_table(grid: Grid, alignment: str, header: bool = True) -> str:
    """Return a booktabs tabular of escaped cells."""
    rows = [" & ".join(map(latex_text, row)) + r" \\" for row in grid]
    if header:
        rows.insert(1, r"\midrule")
    start = rf"\begin{{tabular}}{{{alignment}}}"
    return "\n".join([start, r"\toprule", *rows, r"\bottomrule", r"\end{tabular}"])
