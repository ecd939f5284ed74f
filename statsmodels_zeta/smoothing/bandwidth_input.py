"""Read a bandwidth as a user writes it."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice, check_keys


def largest_lambda(level_count: Any) -> Any:
    """Return the Aitchison-Aitken λ at which a factor's levels are all pooled."""
    return (level_count - 1) / level_count


def read_bandwidth(
    bandwidth: Any,
    names: Sequence[str],
    level_counts: Sequence[int],
    rules: Collection[str] = ("cv", "aic"),
) -> str | FloatArray:
    """Return the name of a selection rule, or one value for each covariate.

    Parameters
    ----------
    bandwidth : str, number, sequence, Series or dict
        A single number serves every numeric covariate. A sequence has a value for every covariate,
        or for the numeric ones alone. A dict or labelled Series names every numeric covariate, and
        any of the factors. A time span is read as days.
    names : sequence of str
    level_counts : sequence of int
        The number of levels of each factor, and 0 for a numeric covariate.
    rules : collection of str
        The names of rules that the caller offers.

    Returns
    -------
    str or ndarray
        A factor's value is its Aitchison-Aitken λ, from 0 (levels kept apart) to
        (levels − 1)/levels (levels pooled). A factor that was given no value gets 0.

    Examples
    --------
    >>> read_bandwidth(2.5, ["age", "female"], [0, 2])
    array([2.5, 0. ])
    >>> read_bandwidth([1, 2, 3], ["age", "income"], [0, 0])
    Traceback (most recent call last):
    ValueError: bandwidth needs 2 values (age, income), received 3
    """
    if isinstance(bandwidth, str):
        return check_choice("bandwidth", bandwidth, rules)
    numeric = [name for name, count in zip(names, level_counts, strict=True) if not count]
    given = _by_name(bandwidth, list(names), numeric)
    check_keys("bandwidth", given, names)
    if missing := [name for name in numeric if name not in given]:
        raise ValueError(f"bandwidth has no value for {', '.join(missing)}; give one for each")
    pairs = zip(names, level_counts, strict=True)
    return np.array([_checked(name, given.get(name, 0.0), count) for name, count in pairs])


def _by_name(bandwidth: Any, names: list[str], numeric: list[str]) -> dict[str, Any]:
    labelled = isinstance(bandwidth, pd.Series) and not isinstance(bandwidth.index, pd.RangeIndex)
    if labelled or isinstance(bandwidth, Mapping):
        return {str(name): value for name, value in bandwidth.items()}
    if isinstance(bandwidth, np.ndarray) and bandwidth.ndim == 0:
        bandwidth = bandwidth[()]
    if not pd.api.types.is_list_like(bandwidth, allow_sets=False):
        return dict.fromkeys(numeric or names, bandwidth)
    values = list(bandwidth)
    for receivers in (names, numeric):
        if values and len(values) == len(receivers):
            return dict(zip(receivers, values, strict=True))
    wanted = f"{len(names)} value{'s' * (len(names) != 1)} ({', '.join(names)})"
    raise ValueError(f"bandwidth needs {wanted}, received {len(values)}")


def _checked(name: str, value: Any, level_count: int) -> float:
    if isinstance(value, timedelta | np.timedelta64):
        value = pd.Timedelta(value) / pd.Timedelta(days=1)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"bandwidth for {name} must be a number, received {value!r}")
    number = float(value)
    if not level_count:
        if not 0 < number < np.inf:
            raise ValueError(f"bandwidth for {name} must be positive and finite, received {value}")
        return number
    largest = largest_lambda(level_count)
    # The slack admits a limit such as 2/3 copied from a summary.
    if not 0 <= number <= largest + 1e-4:
        raise ValueError(
            f"bandwidth for the factor {name} must lie between 0 (levels kept apart) and "
            f"{largest:.4g} (levels pooled), received {value}"
        )
    return min(number, largest)
