"""Dummies that repeat one another, are products of two others, or together make one factor."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from statsmodels_zeta.core.records import Covariate

_EXPECTED_OVERLAP = 2.0  # rows that independent dummies would share; with fewer, none is chance
_SEASON = re.compile(r"s\((\d+),\d+\)")  # as statsmodels names its seasonal dummies


def _bits(flags: Any) -> int:
    """Pack a column into one integer, on which set operations cost a 30th of a pass."""
    return int.from_bytes(np.packbits(flags).tobytes())


class Dummies:
    """The two-valued covariates, as sets of rows."""

    def __init__(self, covariates: Sequence[Covariate]) -> None:
        found = [covariate for covariate in covariates if covariate.level_count == 2]
        self.covariates = {covariate.name: covariate for covariate in found if len(found) > 1}
        self.rows = {name: _bits(dummy.values > 0) for name, dummy in self.covariates.items()}

    def remove_derived(self) -> dict[str, tuple[str, ...]]:
        """Forget copies, complements and products, and return what each came from."""
        if not self.rows:
            return {}
        everyone = _bits(np.ones(len(next(iter(self.covariates.values())).values), dtype=bool))
        sources: dict[str, tuple[str, ...]] = {}
        first: dict[int, str] = {}
        for name, rows in self.rows.items():
            if (original := first.setdefault(min(rows, rows ^ everyone), name)) != name:
                sources[name] = (original,)
        sets = {name: self.rows[name] for name in first.values()}
        for name, rows in sets.items():
            wider = [other for other, more in sets.items() if other != name and rows & more == rows]
            pairs = ((a, b) for index, a in enumerate(wider) for b in wider[index + 1 :])
            if pair := next((p for p in pairs if sets[p[0]] & sets[p[1]] == rows), None):
                sources[name] = pair
        self.rows = {name: rows for name, rows in sets.items() if name not in sources}
        return sources

    def exclusive_groups(self) -> list[list[Covariate]]:
        """Return the groups of 0/1 columns that are never 1 together, where that is no accident."""
        groups: list[list[str]] = []
        unions: list[int] = []
        for name, rows in self.rows.items():
            if self.covariates[name].levels != (0, 1):
                continue
            # Dummies of one factor are usually neighbours, so the latest group comes first.
            index = next((i for i in reversed(range(len(groups))) if not rows & unions[i]), None)
            if index is None:
                groups.append([name])
                unions.append(rows)
            else:
                groups[index].append(name)
                unions[index] |= rows
        return [
            [self.covariates[name] for name in group]
            for group in groups
            if len(group) > 1 and self._expected_overlap(group) >= _EXPECTED_OVERLAP
        ]

    def _expected_overlap(self, group: list[str]) -> float:
        counts = [self.rows[name].bit_count() for name in group]
        pairs = (sum(counts) ** 2 - sum(count**2 for count in counts)) / 2
        return pairs / len(self.covariates[group[0]].values)


def merge_dummies(group: Sequence[Covariate], taken: Sequence[str]) -> Covariate:
    """Return the factor behind exclusive dummies, under a name that is not ``taken``."""
    names = [dummy.name for dummy in group]
    shared = os.path.commonprefix(names)  # noqa: RUF071  (these are not paths)
    match = re.match(r"(.+?)(\[T\.|\[|_|\.| )[^_. \[]*$", shared)
    if all(seasons := [_SEASON.fullmatch(name) for name in names]) and "season" not in taken:
        name, labels = "season", [season[1] for season in seasons if season]
    elif match and match[1] not in taken:
        name = match[1]
        labels = [label[match.end(2) :].removesuffix("]") for label in names]
    else:
        name = "|".join(names if len(names) <= 4 else [*names[:2], "…", names[-1]])
        labels = names
    codes = np.zeros(len(group[0].values))
    for code, dummy in enumerate(group, 1):
        codes += code * dummy.values
    if codes.min() > 0:
        return Covariate(name, codes - 1, tuple(labels))
    return Covariate(name, codes, ("(other)", *labels))
