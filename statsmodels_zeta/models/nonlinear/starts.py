"""The starting values and bounds of a nonlinear model, by the names of its parameters."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_keys


def read_start(argument: str, start: Any, names: Sequence[str] = ()) -> dict[str, float]:
    """Return starting values by name, with NaN for a name that comes without one.

    ``start`` is a mapping, a list of names, or a value for each of ``names``.
    """
    if start is None:
        return {}
    if not isinstance(start, Mapping | pd.Series):
        values = sorted(start) if isinstance(start, Set) else np.ravel(start).tolist()
        if all(isinstance(value, str) for value in values):
            return dict.fromkeys(values, np.nan)
        if not names:
            raise ValueError(
                f"{argument} must be a dict that names the parameters, as in {{'b': 1.0}}, or a "
                "list of their names"
            )
        if len(values) != len(names):
            raise ValueError(
                f"{argument} needs {len(names)} values ({listed(names)}), received {len(values)}"
            )
        start = dict(zip(names, values, strict=True))
    for name, value in start.items():
        is_number = isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value)
        if not (is_number or value is None):
            raise ValueError(
                f"{argument} for {name} must be a finite number or None, received {value!r}"
            )
    return {str(name): np.nan if value is None else float(value) for name, value in start.items()}


def stem(name: str) -> str:
    """Return the curve's parameter behind a name such as ``vmax[treated]``."""
    return name.partition("[")[0]


def by_parameter(argument: str, given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the entries for ``names``; that for ``vmax`` serves ``vmax[a]`` if it has none."""
    check_keys(argument, given, dict.fromkeys([*map(stem, names), *names]))
    keys = {name: name if name in given else stem(name) for name in names}
    return {name: given[key] for name, key in keys.items() if key in given}


def read_bounds(bounds: Any, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """Return lower and upper limits from ``{name: (low, high)}`` or SciPy's ``(lower, upper)``."""
    limits = np.full((2, len(names)), np.nan)
    if isinstance(bounds, Mapping):
        bounds = by_parameter("bounds", bounds, names)
    try:
        if isinstance(bounds, Mapping):
            for name, (low, high) in bounds.items():
                limits[:, list(names).index(name)] = np.array([low, high], dtype=float)
        elif bounds is not None:
            limits[0], limits[1] = (np.array(side, dtype=float) for side in bounds)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be {{name: (low, high)}}, or (lower, upper) with {len(names)} values "
            f"each ({listed(names)}), received {bounds!r}"
        ) from None
    lower, upper = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
    if crossed := [name for name, wrong in zip(names, lower > upper, strict=True) if wrong]:
        raise ValueError(f"the lower bound exceeds the upper for {listed(crossed)}")
    return lower, upper
