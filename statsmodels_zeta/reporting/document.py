"""The blocks that a report is made of, and their rendering in each format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from statsmodels_zeta.display.escaping import latex_text, markdown_text

# Characters of LaTeX's \small type that fit across the page, and that the gap of a column takes.
_LINE, _GAP = 100, 2
_LONGEST_WORD = 24


@dataclass(frozen=True)
class Heading:
    """The title of a section (level 1) or of a model's part of it (level 2)."""

    kind: ClassVar[str] = "heading"
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    """Plain text. One that states a ``verdict`` stands out."""

    kind: ClassVar[str] = "paragraph"
    text: str
    verdict: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of text, the header first. The first ``labels`` columns hold words, the rest figures."""

    kind: ClassVar[str] = "table"
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1

    @property
    def shares(self) -> list[float | None]:
        """The share of a page's width for each column of words, or None if it need not wrap."""
        sizes = [max(map(_width, column)) + _GAP for column in zip(*self.rows, strict=True)]
        room, words = max(_LINE - sum(sizes[self.labels :]), 16), sizes[: self.labels]
        short = [size for size in words if size <= room / self.labels or sum(words) <= room]
        each = (room - sum(short)) / max(self.labels - len(short), 1)
        return [None if size in short else round((each - _GAP) / _LINE, 2) for size in words]


@dataclass(frozen=True)
class Picture:
    """A figure, drawn only when a format wants it: ``draw("png")`` returns the file's bytes."""

    kind: ClassVar[str] = "picture"
    name: str
    caption: str
    draw: Callable[[str], bytes]
    width: float  # as a share of the page's


Block = Heading | Paragraph | Table | Picture


def _width(cell: str) -> float:
    """Estimate a cell's printed width: capitals are wide, and code points far wider."""
    return sum(8 if char > "\u03ff" else 1.4 if char.isupper() else 1 for char in cell)


def _breakable_latex(text: object) -> str:
    """Escape text, and let its long names and formulas break after their punctuation."""
    words = (
        re.split(r"(?<=[_+:,)\]])(?=.)", word) if len(word) > _LONGEST_WORD else [word]
        for word in str(text).split(" ")
    )
    return " ".join(r"\allowbreak{}".join(map(latex_text, pieces)) for pieces in words)


@cache
def _template(suffix: str) -> Template:
    # Every value that a template prints is escaped, so none can be forgotten.
    settings: dict[str, dict[str, Any]] = {
        "html": {"autoescape": True},
        "md": {"finalize": markdown_text},
        "tex": {
            "finalize": _breakable_latex,
            "variable_start_string": "<<",
            "variable_end_string": ">>",
            "block_start_string": "<%",
            "block_end_string": "%>",
        },
    }
    environment = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **settings[suffix],
    )
    return environment.get_template(f"report.{suffix}.j2")


def render(
    suffix: str, title: str, blocks: Sequence[Block], sources: Mapping[str, str], whole: bool = True
) -> str:
    """Fill a template. Pictures that have no entry in ``sources`` are left out."""
    shown = [block for block in blocks if not isinstance(block, Picture) or block.name in sources]
    return _template(suffix).render(title=title, blocks=shown, sources=sources, whole=whole)
