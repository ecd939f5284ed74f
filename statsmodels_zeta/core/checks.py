"""Argument checks whose messages give the argument, the rule and the value."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from statsmodels_zeta.core.errors import LimitError

MOST_PARAMETERS = 3000


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return the member of ``choices`` that ``value`` spells, in any case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if isinstance(value, str) and value.lower() in by_lower:
        return by_lower[value.lower()]
    listed = ", ".join(map(repr, choices))
    raise ValueError(f"{name} must be one of {listed}, received {value!r}")


def check_fraction(name: str, value: Any) -> float:
    """Return ``value`` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, received {value!r}")
    return float(value)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return ``value`` if it is a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, received {value!r}")
    return int(value)


def check_keys(name: str, mapping: Mapping[Any, Any], allowed: Collection[Any]) -> None:
    """Refuse a key that is not ``allowed``, and suggest the nearest one that is."""
    for key in mapping:
        if key not in allowed:
            near = get_close_matches(str(key), list(map(str, allowed)), n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            known = ", ".join(map(repr, allowed)) or "none"
            raise ValueError(f"{name} has the unknown key {key!r}; known keys: {known}.{hint}")


def check_parameters(count: int, at_least: bool = False) -> None:
    """Refuse a model that is too wide, before any work that grows with the square of its width."""
    if count > MOST_PARAMETERS:
        raise LimitError(
            f"the model has {'at least ' * at_least}{count} parameters, and the limit is "
            f"{MOST_PARAMETERS}; absorb fixed effects, as in 'y ~ x | firm + year'"
        )
