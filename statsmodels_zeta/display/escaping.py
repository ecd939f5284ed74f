"""Keep users' text as text in each output format. HTML uses :func:`html.escape`."""

import re
import unicodedata
from itertools import groupby

_MATHEMATICS = {
    **{
        char: "\\" + unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda")
        for char in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{
        char: "\\" + unicodedata.name(char).split()[-1].title().replace("Lamda", "Lambda")
        for char in "ΓΔΘΛΞΠΣΥΦΨΩ"
    },
    **{
        char: rf"\mathrm{{{latin}}}"
        for char, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)
    },
    **{char: f"^{{{plain}}}" for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    **{char: f"_{{{plain}}}" for char, plain in zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₜ", "0123456789ijt", strict=True)},
    **{"ε": r"\varepsilon", "φ": r"\varphi", "ς": r"\varsigma", "ο": "o", "µ": r"\mu", "−": "-"},
    **{"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "√": r"\surd"},
}
# A superscript needs a base of its own, or two in a row are an error.
_MATHEMATICS |= {char: "{}" + code for char, code in _MATHEMATICS.items() if code[0] in "^_"}
_ACCENTS = {"\u0301": "acute", "\u0302": "hat", "\u0304": "bar", "\u0308": "ddot"}
# pdflatex reads these as they are, whatever the preamble.
_NATIVE = (
    " ¡¢£¥§©®°±¶·¼½¾¿×÷–—‘’“”†‡•…‰₩€№™←↑→↓"
    "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"
    "ĀāĂăĆćĈĉĊċČčĎďĒēĔĕĖėĚěĜĝĞğĠġĢģĤĥĨĩĪīĬĭİıĴĵĶķĹĺĻļĽľŁłŃńŅņŇňŌōŎŏŐőŒœŔŕŖŗŘřŚśŜŝŞşŠšŢţŤťŨũŪūŬŭŮůŰű"
    "ŴŵŶŷŸŹźŻżŽžȘșȚț"
)
_LATEX = {
    **{char: char for char in (*map(chr, range(32, 127)), *_NATIVE)},
    **{char: rf"{{\fontencoding{{T1}}\selectfont {char}}}" for char in "«»‚„‹›ÐðÞþĄąĐđĘęĮįŊŋŲų"},
    **{char: rf"\ensuremath{{{code}}}" for char, code in _MATHEMATICS.items()},
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After a row's end, LaTeX would read these as arguments of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")
_LIGATURES = re.compile(r"([-',])(?=\1)")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+](?: |$)|[-=]+$))")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?|[+-]inf")


def latex_text(text: object) -> str:
    """Return LaTeX that prints ``text``, with no package.

    Scripts that pdflatex has no letters for stay in the source for XeLaTeX and LuaLaTeX, and
    pdflatex prints their code points.
    """
    plain = _BREAKS.sub(" ", unicodedata.normalize("NFC", str(text)))
    letters = re.findall(r"[^\W\d_][\u0300-\u036f]*|.", plain)
    parts: list[str] = []
    for is_known, run in groupby(letters, key=lambda letter: _latex_letter(letter) != ""):
        if is_known:
            parts += map(_latex_letter, run)
        else:
            word = "".join(run)
            codes = " ".join(f"U+{ord(char):04X}" for char in word)
            parts.append(rf"\ifdefined\Umathcode {word}\else{{[}}{codes}{{]}}\fi{{}}")
    return _LIGATURES.sub(r"\1{}", "".join(parts))


def _latex_letter(letter: str) -> str:
    """Return a letter with its accents, or nothing if pdflatex cannot set it."""
    if letter in _LATEX:
        return _LATEX[letter]
    base, *marks = list(unicodedata.normalize("NFD", letter))
    code = _MATHEMATICS.get(base, base if base.isascii() and base.isalpha() else "")
    if not (code and marks and all(mark in _ACCENTS for mark in marks)):
        return ""
    for mark in marks:
        code = rf"\{_ACCENTS[mark]}{{{code}}}"
    return rf"\ensuremath{{{code}}}"


def markdown_text(text: object) -> str:
    """Return Markdown that prints ``text``, in a table cell or at the start of a line too."""
    line = re.sub(r"([\\`*_\[\]<>&|$#~])", r"\\\1", _BREAKS.sub(" ", str(text)).strip())
    return _LIST_MARKER.sub(r"\1\\", line)


def csv_text(text: object) -> str:
    """Return a cell that a spreadsheet will not run as a formula."""
    cell = str(text)
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return "'" + cell if is_formula else cell


def plot_text(text: object) -> str:
    """Return a label that matplotlib will not read as mathematics or hide from a legend."""
    label = str(text).replace("$", r"\$")
    return " " + label if label.startswith("_") else label
