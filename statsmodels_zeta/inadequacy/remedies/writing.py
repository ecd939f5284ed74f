"""Chosen terms as text that patsy and formulaic both read, and whose design has full rank."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.formulas.syntax import quoted, sides, split_outside
from statsmodels_zeta.adapters.rows import as_column
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.inadequacy.remedies.candidates import Product
from statsmodels_zeta.inadequacy.remedies.forms import (
    INDICATORS,
    SPLINES,
    Form,
    centred_spline,
    form_text,
    square_text,
)
from statsmodels_zeta.inadequacy.remedies.term_search import Allowed, ChosenTerm

_MOST_DIGITS = 5  # least squares in statsmodels loses a column that is 1e-15 of another


class Spelling(NamedTuple):
    """How a formula refers to a covariate.

    Attributes
    ----------
    code : str
        For a factor, the term that gives its contrasts.
    dummies : tuple of str
        For a factor, a number for each of those contrasts.
    is_known : bool
        Whether the formula can reach it at all.
    is_complete : bool
        Whether no row of the data lacks it, which a spline's knots need.
    is_narrow : bool
        Whether it holds integers whose powers or differences may wrap around.
    """

    code: str
    dummies: tuple[str, ...] = ()
    is_known: bool = True
    is_complete: bool = True
    is_narrow: bool = False


def _squeezed(code: str) -> str:
    return "".join(code.split()).replace('"', "'")


def _mentions(code: str, name: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", code) is not None


def _summands(text: str) -> list[str]:
    return split_outside(text, "+")


def _bracketed(codes: Sequence[str]) -> str:
    return codes[0] if len(codes) == 1 else f"({' + '.join(codes)})"


def _main_terms(text: str) -> list[str]:
    """Return the expressions that stand as terms of their own, as a and b do in a * b."""
    found: list[str] = []
    for summand in _summands(text):
        for factor in split_outside(split_outside(summand, "-")[0], "*"):
            if factor.startswith("(") and len(split_outside(factor, ":/")) == 1:
                found += _main_terms(factor[1:-1])
            elif factor:
                found.append(split_outside(factor, "/")[0])
    return found


@dataclass(frozen=True, eq=False)
class Writer:
    """Writes terms for one fit. ``table`` is its data, if that is at hand."""

    fit: MeanFit
    table: Any

    @cached_property
    def _right(self) -> str:
        """The regressors' part of the formula."""
        return sides(self._pieces[0])[1]

    @property
    def _pieces(self) -> list[str]:
        """The regression, and any effects after its bar."""
        formula = self.fit.formula or ""
        return split_outside(formula, "|") if self.fit.absorbed else [formula]

    @cached_property
    def spellings(self) -> list[Spelling]:
        """One for each covariate."""
        return [self._spelling(covariate) for covariate in self.fit.covariates]

    def _spelling(self, covariate: Covariate) -> Spelling:
        name, rows = covariate.name, self.fit.rows
        column = as_column(self.table[name]) if name in self._columns else None
        is_known = column is not None or _mentions(_squeezed(self._right), _squeezed(name))
        is_known = (is_known or _mentions(self._right, name)) and not covariate.is_time
        is_column = column is not None or f"Q('{name}')" in self._right.replace('"', "'")
        code = quoted(name) if is_column else name
        if covariate.levels is not None:
            return self._factor(covariate, code, column, is_known)
        if len(split_outside(code, "+-*/")) > 1:
            code = f"I({code})"
        if column is None:
            is_complete = rows.supplied == len(rows.labels) or self.fit.formula is None
            return Spelling(code, (), is_known, is_complete)
        kind, size = column.dtype.kind, column.dtype.itemsize
        is_narrow = kind == "u" or (kind == "i" and (size < 8 or np.abs(column).max() > 1e6))
        return Spelling(code, (), is_known, not pd.isna(column).any(), bool(is_narrow))

    @property
    def _columns(self) -> Any:
        return () if self.table is None or self.fit.formula is None else self.table

    def _factor(self, covariate: Covariate, code: str, column: Any, is_known: bool) -> Spelling:
        levels = covariate.levels or ()
        if column is None and (dummies := self._own_dummies(covariate)):
            return Spelling(_bracketed(dummies), dummies)
        dummies = tuple(f"I(1 * ({code} == {level!r}))" for level in levels[1:])
        is_known = is_known and all(isinstance(x, str | int | float) for x in levels)
        wrapped = [
            term
            for term in _main_terms(self._right)
            if re.fullmatch(rf"C\(\s*{re.escape(code)}\s*(,.*)?\)", term.replace('"', "'"))
        ]
        is_number = all(isinstance(x, int | float) for x in levels)
        is_coded = is_number and not isinstance(column, pd.Categorical)
        if wrapped or (is_coded and len(levels) > 2):
            code = wrapped[0] if wrapped else f"C({code})"
        elif is_coded and not isinstance(levels[0], bool):
            dummies = (code,)
        return Spelling(code, dummies, is_known)

    def _own_dummies(self, covariate: Covariate) -> tuple[str, ...]:
        """Return the regressors that were merged into a factor, if that is how it came about."""
        fit, names = self.fit, []
        for code in range(1, covariate.level_count):
            is_level = covariate.values == code
            row = fit.jacobian[is_level.argmax()]
            same = (
                k for k in np.flatnonzero(row) if np.array_equal(fit.jacobian[:, k] != 0, is_level)
            )
            names += [fit.param_names[k] for k in same][:1] if fit.param_names else []
        is_plain = all(name in self._columns or fit.formula is None for name in names)
        return tuple(names) if is_plain and len(names) == covariate.level_count - 1 else ()

    def _is_replaceable(self, j: int) -> bool:
        """Whether the model has the covariate as a term of its own, and nowhere else."""
        name, code = self.fit.covariates[j].name, self.spellings[j].code
        users = [term for term in _summands(self._right) if _mentions(term, name)]
        return [_squeezed(term) for term in users] == [_squeezed(code)]

    @property
    def allowed(self) -> Allowed:
        """What can be written."""
        places = range(len(self.spellings))
        return Allowed(
            splines=[j for j in places if self.spellings[j].is_complete],
            factors=[j for j in places if self.fit.formula is None or self._is_replaceable(j)],
        )

    def _text(self, form: Form) -> str:
        spelling = self.spellings[form.covariate]
        has_arithmetic = form.kind in ("square", "above", "below", "line") and form[1:] != (
            "line",
            0,
        )
        is_unsafe = spelling.is_narrow and has_arithmetic
        code = f"(1.0 * {spelling.code})" if is_unsafe else spelling.code
        if form.kind == "square":
            digits = round(np.log10(self.fit.covariates[form.covariate].values.std()))
            return square_text(code, form.at, 10.0**digits if abs(digits) > _MOST_DIGITS else 1)
        return form_text(form, code)

    def name(self, part: Product) -> str:
        """Name the columns of a part, for a model that takes them as an array."""
        return ":".join(map(self._text, part))

    def _whole_splines(self, parts: Sequence[Product], has_constant: bool) -> set[Form]:
        """Return the splines that can be written in the usual way, with their line inside."""
        splines = {form for part in parts for form in part if form.kind in SPLINES}
        found = set()
        for spline in splines if has_constant else ():
            line = _line_of(spline)
            is_alone = sum(_line_of(other) == line for other in splines) == 1
            by_level = [p for p in parts if line in p and any(f.kind == "levels" for f in p)]
            is_paired = all(tuple(spline if f == line else f for f in p) in parts for p in by_level)
            is_paired &= all(
                tuple(line if f == spline else f for f in p) in parts
                for p in parts
                if spline in p and len(p) == 2
            )
            gives_way = line.kind == "line" and self._is_replaceable(line.covariate)
            if is_alone and is_paired and (spline,) in parts and (gives_way or (line,) in parts):
                found.add(spline)
        return found

    def write(self, chosen: Sequence[ChosenTerm], has_constant: bool) -> "WrittenTerms":
        """Return the text of each term, and the formula that holds them all."""
        parts = [part for term in chosen for part in term.parts]
        whole = self._whole_splines(parts, has_constant)
        taken = {*map(_line_of, whole), *(_line_of(p[0]) for p in parts if p[0].kind == "values")}
        gone = {_squeezed(self._text(line)) for line in taken}

        def text(form: Form) -> str:
            if form in whole:
                return centred_spline(self._text(_line_of(form)), form.at)
            return self._text(form)

        mains = [*_main_terms(self._right), *(text(part[0]) for part in parts if len(part) == 1)]
        spelt = {_squeezed(main): main for main in mains if _squeezed(main) not in gone}
        texts = []
        for term in chosen:
            inside = {_line_of(form) for part in term.parts for form in part if form in whole}
            alone = [text(p[0]) for p in term.parts if len(p) == 1 and p[0] not in taken]
            pairs = [p for p in term.parts if len(p) == 2 and inside.isdisjoint(p)]
            texts.append(
                _sum(alone, [self._factors(p, [*map(text, p)], spelt) for p in pairs], spelt)
            )
        used = {form.covariate for part in parts for form in part if form.covariate >= 0}
        if self.fit.formula is None or not all(self.spellings[j].is_known for j in used):
            return WrittenTerms(texts, None)
        if not texts:
            return WrittenTerms(texts, self.fit.formula)
        regression, *effects = self._pieces
        kept = [term for term in _summands(self._right) if _squeezed(term) not in gone]
        formula = f"{sides(regression)[0]} ~ {' + '.join([*kept, *texts])}"
        return WrittenTerms(texts, " | ".join([formula, *effects]))

    def _factors(self, part: Product, texts: list[str], spelt: dict[str, str]) -> list[str]:
        """Write a product's two factors so that neither engine codes a redundant level.

        The engines drop a level only if the other factor is a term by itself, and spelt alike.
        """
        found = [spelt.get(_squeezed(text)) for text in texts]
        if None in found and all(form.kind in ("levels", *INDICATORS) for form in part):
            found = [None, None]  # once one is written as a number, it is no longer spelt alike
        factors = []
        for form, text, own, other in zip(part, texts, found, found[::-1], strict=True):
            if form.kind == "levels" and other is None:
                factors.append(_bracketed(self.spellings[form.covariate].dummies))
            elif form.kind in INDICATORS and other is None:
                factors.append(f"I(1 * {text[1:]})")
            else:
                factors.append(own or text)
        return factors


def _line_of(form: Form) -> Form:
    """Return the plain term that a spline or a factor includes."""
    return Form(form.covariate, SPLINES.get(form.kind, "line"))


def _sum(alone: list[str], products: list[list[str]], spelt: dict[str, str]) -> str:
    """Write a term's parts. Its products are all those of two sets of factors, or nearly all."""
    by_second: dict[str, list[str]] = {}
    for first, second in products:
        by_second.setdefault(second, []).append(first)
    sets: dict[tuple[str, ...], list[str]] = {}
    for second, firsts in by_second.items():
        sets.setdefault(tuple(firsts), []).append(second)
    written = []
    for left, right in sets.items():
        both = (*left, *right)
        is_crossed = any(f in alone for f in both) and all(_squeezed(f) in spelt for f in both)
        alone = [text for text in alone if not (is_crossed and text in both)]
        written.append(f"{_bracketed(left)}{' * ' if is_crossed else ':'}{_bracketed(right)}")
    return " + ".join([*alone, *written])


class WrittenTerms(NamedTuple):
    """The text of each term, and the whole formula if one can be written."""

    terms: list[str]
    formula: str | None
