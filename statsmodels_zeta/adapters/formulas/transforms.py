"""Stateful transforms that pass over missing values.

Both engines learn knots and centres before they drop rows, so that one NaN spoils a whole term.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import patsy.builtins

from statsmodels_zeta.adapters.rows import complete_rows

_STATEFUL = ("__patsy_stateful_transform__", "__is_stateful_transform__")


def _on_complete_rows(transform: Callable[..., Any], *args: Any, **options: Any) -> Any:
    arrays = [np.shape(arg)[:1] == np.shape(args[0])[:1] for arg in args]
    keep = complete_rows([arg for arg, is_array in zip(args, arrays, strict=True) if is_array])
    cut = (np.asarray(a)[keep] if is_array else a for a, is_array in zip(args, arrays, strict=True))
    found = transform(*cut, **options)
    found = getattr(found, "__wrapped__", found)
    found = np.column_stack(list(found.values())) if isinstance(found, dict) else np.asarray(found)
    values = np.full((len(keep), *found.shape[1:]), np.nan)
    values[keep] = found
    return values


def skipping_missing(formula: str, names: Mapping[str, Any], engine: str) -> dict[str, Any]:
    """Return a stand-in for each stateful transform that ``formula`` calls."""
    is_patsy = engine == "patsy"
    known = vars(patsy.builtins) if is_patsy else import_module("formulaic.transforms").TRANSFORMS
    called = {name: names.get(name, known.get(name)) for name in re.findall(r"(\w+)\(", formula)}
    return {
        name: partial(_on_complete_rows, function)
        for name, function in called.items()
        if name not in ("C", "Q") and any(hasattr(function, mark) for mark in _STATEFUL)
    }
