"""The effects after the bar of a formula such as ``y ~ x | firm + year``."""

import re
from typing import Any

import pandas as pd

from statsmodels_zeta.adapters.formulas.syntax import (
    column_name,
    parse_or_none,
    split_outside,
    unquoted,
    unwrapped,
)
from statsmodels_zeta.adapters.rows import Aligner


def is_instrumented(formula: str) -> bool:
    """Whether a formula has a first stage, as fixest or linearmodels writes one."""
    after = split_outside(formula, "|")[1:]
    in_brackets = re.search(r"\[[^]]*~", unquoted(formula))
    return bool(in_brackets) or any(len(split_outside(part, "~")) > 1 for part in after)


def split_bar(formula: str) -> tuple[str, str | None]:
    """Return the regression, and the effects after its bar."""
    regression, *rest = split_outside(formula, "|")
    if len(rest) > 1:
        raise ValueError(f"the formula takes one bar, as in 'y ~ x | a + b', received {formula!r}")
    return regression, rest[0] if rest else None


def _name(code: str, term: str) -> str:
    if (name := column_name(unwrapped(parse_or_none(code)))) is None:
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
            frame = pd.DataFrame(dict(enumerate(parts)))
            parts = [frame.groupby(list(frame), observed=True).ngroup().to_numpy()]
        columns["^".join(names)] = parts[0]
    return columns
