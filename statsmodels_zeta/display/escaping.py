"""Keep users' text as text in each output format. HTML uses :func:`html.escape`."""

import re

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, LaTeX would read these as arguments of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?|[+-]inf")


def latex_text(text: object) -> str:
    """Return LaTeX that prints ``text``."""
    return "".join(_LATEX.get(char, char) for char in str(text))


def markdown_text(text: object) -> str:
    """Return Markdown that prints ``text``, in a table cell too."""
    return re.sub(r"([\\`*_\[\]<>&|$#~])", r"\\\1", " ".join(str(text).splitlines()))


def csv_text(text: object) -> str:
    """Return a cell that a spreadsheet will not run as a formula."""
    cell = str(text)
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return "'" + cell if is_formula else cell


def plot_text(text: object) -> str:
    """Return a label that matplotlib will not read as mathematics or hide from a legend."""
    label = str(text).replace("$", r"\$")
    return " " + label if label.startswith("_") else label
