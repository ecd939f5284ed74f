"""The effects after the bar of a formula such as ``y ~ x | firm + year``."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.formulas.engines import as_python
from statsmodels_zeta.adapters.formulas.expressions import column_name, parse, unquoted, unwrapped
from statsmodels_zeta.adapters.rows import Aligner


def split_outside(text: str, marks: str) -> list[str]:
    """Split at each of ``marks`` that is outside brackets and quotes."""
    depth, cuts = 0, [-1]
    for place, letter in enumerate(unquoted(text)):
        depth += (letter in "([{") - (letter in ")]}")
        if depth == 0 and letter in marks:
            cuts.append(place)
    return [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


def _name(code: str, term: str) -> str:
    try:
        node: ast.expr | None = unwrapped(parse(as_python(code)))
    except SyntaxError:
        node = None
    if (name := column_name(node)) is None:
        raise ValueError(
            "each effect after the bar must be a column, or columns joined by ^, received "
            f"{term!r}. Put slopes before the bar, and write a logical or as I(a | b)"
        )
    return name


def effect_columns(effects: str, aligner: Aligner) -> dict[str, Any]:
    """Return the labels of each set of effects on the kept rows, with any missing values."""
    columns = {}
    for term in split_outside(effects, "+"):
        names = [_name(code, term) for code in split_outside(term, "^:")]
        parts = [aligner.column("the formula", name) for name in names]
        if len(parts) > 1:
            codes = pd.DataFrame(dict(enumerate(parts))).groupby(
                list(range(len(parts))), observed=True
            )
            parts = [np.asarray(codes.ngroup())]
        columns["^".join(names)] = parts[0]
    return columns
