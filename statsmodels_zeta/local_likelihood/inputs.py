"""Read samples, series, margins and evaluation points as users write them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from statsmodels_zeta.adapters.columns import as_numbers, check_finite, listed, named_columns
from statsmodels_zeta.adapters.rows import complete_rows, make_rows, shared_labels
from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Covariate, Rows
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.local_likelihood.bandwidth import cross_validate
from statsmodels_zeta.models.row_dependence import find_dependence, stand_in
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth

MOST_POINTS = 1_000_000
MARGINS = {"raw": "raw", "normal": "normal scores"}
_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class DensitySample:
    """One or two numeric columns, on their complete rows."""

    values: FloatArray
    names: list[str]
    rows: Rows

    def on_margins(self, margins: str) -> "DensitySample":
        """Return the sample as it is, or as normal scores, in which ties share their mean rank."""
        if check_choice("margins", margins, MARGINS) == "raw":
            return self
        ranks = pd.DataFrame(self.values).rank().to_numpy()
        return replace(self, values=ndtri(ranks / (len(ranks) + 1)))

    def bandwidth(self, bandwidth: Any) -> FloatArray:
        """Return the bandwidth that was given, or that cross-validation picks."""
        given = read_bandwidth(bandwidth, self.names, [0] * len(self.names), rules=["cv"])
        return cross_validate(self.values) if isinstance(given, str) else given

    def grid(
        self, gridsize: int, tail: float, margin: float | FloatArray = 0.0
    ) -> list[FloatArray]:
        """Return even axes that leave out a share ``tail`` of the rows at each end."""
        check_count("gridsize", gridsize, 2)
        _check_size(gridsize ** len(self.names))
        low, high = np.quantile(self.values, [tail, 1 - tail], axis=0)
        flat = low == high
        low, high = np.where(flat, [self.values.min(0), self.values.max(0)], [low, high])
        return list(as_floats(np.linspace(low - margin, high + margin, gridsize).T))

    def dependence(self, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> Dependence:
        """Return the dependence between rows, judged from the last column given the first."""
        *others, response = (self.values - self.values.mean(axis=0)).T
        covariates = [Covariate(self.names[0], as_floats(column)) for column in others]
        return find_dependence(stand_in(response, covariates, self.rows), cov_type, cov_kwds)


def one_column(argument: str, values: Any) -> tuple[str, Any]:
    """Return the name and the values of a Series, an array or a frame of one column."""
    columns = named_columns(values, argument)
    if len(columns) != 1:
        raise ValueError(f"{argument} must be one column, received {len(columns)}")
    ((name, column),) = columns.items()
    is_named = isinstance(values, pd.DataFrame) or getattr(values, "name", None) is not None
    return name if is_named else argument, column


def read_sample(columns: Sequence[tuple[str, Any]], table: Any = None) -> DensitySample:
    """Drop the rows on which any of the named columns is missing, and check the rest."""
    names = [name for name, _ in columns]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    arrays = [as_numbers(name, values) for name, values in columns]
    labels = shared_labels(
        [(name, values) for name, (_, values) in zip(names, columns, strict=True)]
    )
    keep = complete_rows(arrays)
    rows = make_rows(labels, keep, [table])
    return checked_sample([array[keep] for array in arrays], names, rows)


def checked_sample(arrays: list[FloatArray], names: list[str], rows: Rows) -> DensitySample:
    """Refuse columns that are too short, infinite or constant."""
    if len(arrays[0]) < _FEWEST_ROWS:
        raise ValueError(
            f"only {len(arrays[0])} row(s) are complete; at least {_FEWEST_ROWS} are needed"
        )
    for name, array in zip(names, arrays, strict=True):
        low, high = check_finite(name, array)
        if low == high:
            raise ValueError(
                f"{name!r} is constant, so it has no density; give a column that varies"
            )
    return DensitySample(np.column_stack(arrays), names, rows)


def read_points(points: Any, names: list[str]) -> FloatArray:
    """Return one row for each point, from a point, a list of them, or columns by name."""
    if not isinstance(points, pd.DataFrame | Mapping):
        points = np.atleast_1d(points) if len(names) == 1 else np.atleast_2d(points)
    columns = named_columns(points, "points")
    if all(name in columns for name in names):
        columns = {name: columns[name] for name in names}
    if len(columns) != len(names):
        raise ValueError(
            f"points needs {len(names)} column(s) ({listed(names)}), received {len(columns)}"
        )
    array = np.column_stack([as_numbers("points", np.atleast_1d(c)) for c in columns.values()])
    if not (array.size and np.isfinite(array).all()):
        raise ValueError("points must hold at least one point, and no missing or infinite value")
    _check_size(len(array))
    return array


def _check_size(count: int) -> None:
    if count > MOST_POINTS:
        raise LimitError(f"a fit is limited to {MOST_POINTS:,} points, received {count:,}")
