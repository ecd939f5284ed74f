"""Grids as users have them: arrays, pivot tables, or long frames with coordinates."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers, listed, named_columns
from statsmodels_zeta.adapters.rows import aligner_of, as_column
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.records import Rows
from statsmodels_zeta.dependence.labels import read_times

AXIS_NAMES = {1: ["site"], 2: ["row", "col"]}
_NEIGHBOURS: dict[int, dict[str, tuple[int, ...]]] = {
    1: {"left": (-1,), "right": (1,)},
    2: {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)},
}
_DIAGONALS = {
    up + across: (_NEIGHBOURS[2][up][0], _NEIGHBOURS[2][across][1])
    for up, across in product(["north", "south"], ["west", "east"])
}


class LatticeData:
    """What the results of a lattice model read from it."""

    kind: str
    endog: FloatArray  # shaped like the lattice
    exog: FloatArray  # a row for each site
    endog_names: str
    labels: list[pd.Index] | None  # along each axis


def read_grid(name: str, grid: Any) -> FloatArray:
    """Return a line or a grid as a new array of floats, with NaN where it is missing."""
    for labels in grid.axes if isinstance(grid, pd.Series | pd.DataFrame) else ():
        _check_order(name, labels)
    if isinstance(grid, pd.DataFrame):
        values = np.column_stack([as_numbers(name, column) for _, column in grid.items()])
    else:
        array = as_column(grid)
        values = np.array(as_numbers(name, array.ravel())).reshape(array.shape)
    if values.ndim not in AXIS_NAMES or min(values.shape) < 3:
        raise ValueError(
            f"{name} must have 1 or 2 axes of at least 3 sites each, but has the shape "
            f"{values.shape}; pass a line as a 1-D array, and pivot a long table first"
        )
    if infinite := np.count_nonzero(np.isinf(values)):
        raise ValueError(f"{name} has {infinite} infinite value(s); correct them")
    return values


def read_regressors(exog: Any, grid: Any, shape: tuple[int, ...]) -> dict[str, FloatArray]:
    """Return each regressor as a grid, from grids or from columns that list the sites by row."""
    if exog is None:
        return {}
    if not isinstance(exog, Mapping) and np.shape(exog) == shape:
        exog = {getattr(exog, "name", None) or "x1": exog}
    elif not isinstance(exog, Mapping | pd.DataFrame) and np.shape(exog)[:-1] == shape:
        exog = np.reshape(exog, (-1, np.shape(exog)[-1]))
    regressors = {}
    for name, values in named_columns(exog).items():
        if np.shape(values) not in (shape, (np.prod(shape),)):
            raise ValueError(
                f"the regressor {name!r} needs the shape {shape}, or one value for each of the "
                f"{np.prod(shape)} sites, received the shape {np.shape(values)}"
            )
        alike = isinstance(values, pd.Series | pd.DataFrame) and type(values) is type(grid)
        if alike and not all(map(pd.Index.equals, values.axes, grid.axes)):
            raise ValueError(
                f"the regressor {name!r} and the grid have different labels; align them"
            )
        regressors[name] = read_grid(name, values).reshape(shape)
    return regressors


def place_rows(rows: Rows, coords: Sequence[str]) -> tuple[IntArray, list[pd.Index]]:
    """Return the row of a long table at each site, and the labels along each axis."""
    codes, labels = zip(*(_read_axis(rows, name) for name in coords), strict=True)
    shape, count = tuple(map(len, labels)), len(codes[0])
    sites = np.ravel_multi_index(codes, shape)
    if count != np.prod(shape) or not np.bincount(sites, minlength=count).all():
        raise ValueError(
            f"each of the {' × '.join(map(str, shape))} sites needs exactly one complete row, but "
            f"{count} rows cover {len(np.unique(sites))} sites; keep a full rectangle"
        )
    return np.argsort(sites).reshape(shape), list(labels)


def _read_axis(rows: Rows, name: str) -> tuple[IntArray, pd.Index]:
    """Return each row's place along an axis, and the labels of the places."""
    rows.align("coords", name)  # refuses missing values
    column = pd.Series(aligner_of(rows).column("coords", name)).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered:
        column = pd.Series(np.asarray(column)).infer_objects()
    if pd.api.types.infer_dtype(column) in ("string", "bytes", "mixed", "mixed-integer"):
        raise ValueError(
            f"{name!r} holds text, whose order is unclear; convert it with pd.to_numeric or "
            "pd.to_datetime, or make it an ordered categorical"
        )
    codes, levels = pd.factorize(column, sort=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_even = (np.diff(np.unique(column.cat.codes)) == 1).all()
    elif levels.dtype.kind in "iuf":
        is_even = len(levels) < 2 or np.ptp(steps := np.diff(levels)) <= 0.01 * steps.min()
    else:
        is_even = read_times(rows, name).max() == len(levels) - 1
    if not is_even:
        raise ValueError(f"{name!r} is not evenly spaced, as a lattice must be")
    return codes, pd.Index(levels, name=name)


def _check_order(name: str, labels: pd.Index) -> None:
    """Refuse labels such as "1", "10", "2", as a pivot table sorts numbers that are text."""
    if labels.inferred_type != "string" or not labels.is_monotonic_increasing:
        return
    parts = labels.str.extract(r"^(\D*?)(-?\d+\.?\d*)$")
    if parts[1].notna().all() and parts[0].nunique() == 1:
        numbers = parts[1].astype(float)
        if not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing):
            raise ValueError(
                f"the labels of {name} are sorted as text ({listed(labels[:3])}, ...), so sites "
                "are not beside their neighbours; convert them to numbers, and sort again"
            )


def lattice_neighbours(grid: Any, name: str = "y", *, diagonals: bool = False) -> pd.DataFrame:
    """Return a row for each site, with its value, its neighbours' values and its coordinates.

    This is the data of a conditional model, linear or not. Sites at an edge, and those that are
    missing or beside a missing one, are left out.

    Parameters
    ----------
    grid : array_like or DataFrame
        A line, or a grid whose first row is its northern edge.
    name : str
        The column for the site's own value.
    diagonals : bool
        Whether to add ``northwest``, ``northeast``, ``southwest`` and ``southeast`` on a grid.

    Returns
    -------
    DataFrame
        With ``north``, ``south``, ``west``, ``east``, ``row`` and ``col`` for a grid, and ``left``,
        ``right`` and ``site`` for a line. Coordinates count sites from 0.

    Examples
    --------
    >>> lattice_neighbours(np.arange(12).reshape(3, 4))
         y  north  south  west  east  row  col
    0  5.0    1.0    9.0   4.0   6.0    1    1
    1  6.0    2.0   10.0   5.0   7.0    1    2
    """
    values = read_grid("grid", grid)
    axes = AXIS_NAMES[values.ndim]
    offsets = _NEIGHBOURS[values.ndim] | (_DIAGONALS if diagonals and values.ndim == 2 else {})
    if name in offsets or name in axes:
        raise ValueError(f"name must differ from the other columns' names, received {name!r}")

    def inner(array: Any, offset: Any = (0,) * values.ndim) -> Any:
        window = (
            slice(1 + step, side - 1 + step)
            for step, side in zip(offset, values.shape, strict=True)
        )
        return array[tuple(window)].ravel()

    columns = {name: inner(values)} | {key: inner(values, step) for key, step in offsets.items()}
    columns |= dict(zip(axes, map(inner, np.indices(values.shape)), strict=True))
    return pd.DataFrame(columns).dropna(ignore_index=True)
