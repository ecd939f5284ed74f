"""The arrays, rows and variables that every statsmodels model has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers
from statsmodels_zeta.adapters.fits.regressors import Regressors
from statsmodels_zeta.adapters.formulas.engines import FormulaTerm, read_terms
from statsmodels_zeta.adapters.formulas.recovery import (
    Recovery,
    StaleFrameError,
    complete_in_formula,
    response_node,
)
from statsmodels_zeta.adapters.formulas.syntax import column_name
from statsmodels_zeta.adapters.rows import (
    PANDAS,
    Aligner,
    as_column,
    as_table,
    find_column,
    rows_from,
)
from statsmodels_zeta.core.arrays import BoolArray, FloatArray, IntArray, as_floats
from statsmodels_zeta.core.checks import check_parameters


class _FittedFrame(Mapping[Any, Any]):
    """The fit's own frame. Its rows go by position, and it refuses to serve if it has changed."""

    def __init__(self, table: Any, stale: StaleFrameError | None = None) -> None:
        # A shallow copy is not moved by a later sort of the user's frame.
        self.table = table.copy(deep=False) if isinstance(table, pd.DataFrame) else dict(table)
        self.stale = stale

    def __getitem__(self, name: Any) -> Any:
        column = find_column(self.table, name)
        if column is None:
            raise KeyError(name)
        if self.stale is not None:
            raise self.stale
        return as_column(column)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.table.keys())


def _labels(model: Any) -> pd.Index | None:
    arrays = (model.data.orig_endog, model.data.orig_exog)
    return next((array.index for array in arrays if isinstance(array, PANDAS)), None)


def _length(table: Any, expected: int) -> int:
    if isinstance(table, pd.DataFrame):
        return len(table)
    lengths = {len(column) for column in table.values() if np.ndim(column)}
    return expected if expected in lengths else max(lengths, default=expected)


def _distinct_names(names: Sequence[Any]) -> tuple[str, ...]:
    seen: dict[str, None] = {}
    for number, name in enumerate(map(str, names)):
        seen[f"{name} ({number})" if name in seen else name] = None
    return tuple(seen)


class ModelDesign(Regressors):
    """A statsmodels model's data, on the rows that count.

    Parameters
    ----------
    model : statsmodels model
    data : DataFrame, mapping or None
        The user's ``data=``.
    keep : ndarray of bool, optional
        Which of the model's rows count: those with a positive weight, or past the first lags.
    arrays : tuple, optional
        The response and the design on those rows, if they are not ``endog`` and ``exog``.
    spec : DesignInfo or ModelSpec, optional
        The terms of the formula, if they are not where statsmodels usually keeps them.
    names : sequence, optional
        The names of the design's columns, if ``exog_names`` does not start with them.
    context : mapping, optional
        The caller's variables in the formula, which formulaic does not keep.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        keep: BoolArray | None = None,
        arrays: tuple[Any, Any] | None = None,
        spec: Any = None,
        names: Sequence[Any] | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self._context = model, context
        self._keep = None if keep is None or keep.all() else np.flatnonzero(keep)
        if self._keep is not None and len(self._keep) == 0:
            raise ValueError("no row is left: every weight is zero, or a covariate is all missing")
        if arrays is None:
            exog = np.empty((len(model.endog), 0)) if model.exog is None else model.exog
            arrays = self.take(model.endog), self.take(exog)
        if np.size(arrays[0]) != len(arrays[1]):
            raise ValueError("the fit has several responses; fit them one at a time")
        check_parameters(np.shape(arrays[1])[1])
        self.response = as_floats(arrays[0]).ravel()
        self.exog = np.asarray(arrays[1], dtype=float)
        self.names = _distinct_names((names or model.exog_names or [])[: self.exog.shape[1]])
        formula = getattr(model, "formula", None)
        self.formula = formula if isinstance(formula, str) else None
        name = model.endog_names
        self.response_name = str(name[0] if isinstance(name, list) else name)
        self.model_name = type(model).__name__
        # statsmodels 0.15 renamed the second.
        spec = spec or getattr(model.data, "model_spec", None)
        self._read_rows(data, spec or getattr(model.data, "design_info", None))

    def take(self, values: Any) -> Any:
        """Return the rows that count of an array with one entry for each of the model's rows."""
        array = np.asarray(values)
        # A truncated model has cut some of its arrays already.
        return array if self._keep is None or len(array) == len(self._keep) else array[self._keep]

    def weights(self, values: Any) -> FloatArray | None:
        """Return weights on the rows that count, or None if they are all 1."""
        return None if values is None or np.all(values == 1) else as_floats(self.take(values))

    def _read_rows(self, data: Any, spec: Any) -> None:
        count, labels = len(self.model.data.endog), _labels(self.model)
        dropped = getattr(self.model.data, "missing_row_idx", ())
        supplied = count + len(dropped)
        positions = np.delete(np.arange(supplied), dropped) if len(dropped) else np.arange(count)
        frame = None
        tables: list[Any] = []
        with suppress(TypeError):  # an exotic container leaves only the design to go by
            frame = as_table(getattr(self.model.data, "frame", None))
        if spec is not None and frame is not None:
            positions, supplied, tables = self._read_frames(frame, data, spec, positions, supplied)
        labelled = labels is not None and not isinstance(frame, Mapping)
        labels = pd.Index(positions) if labels is None and len(dropped) else labels
        labels = pd.RangeIndex(count) if labels is None else labels
        tables += [dict(zip(self.names, self.exog.T, strict=True))]
        if any(labels.names):
            tables += [_FittedFrame(pd.DataFrame(index=labels))]
        labels = labels if self._keep is None else labels[self._keep]
        own = () if data is None or data is frame else (as_table(data),)
        inner = None if self._keep is None else (count, self._keep)
        aligner = Aligner(labels, self.take(positions), supplied, (*own, *tables), labelled, inner)
        if own and self._response_differs(own[0], aligner):
            raise ValueError(
                "data does not line up with the fit: its response differs on the rows that were "
                "fitted. Pass the frame with its original index and values"
            )
        self.rows = rows_from(aligner)

    def _read_frames(
        self, frame: Any, data: Any, spec: Any, positions: IntArray, supplied: int
    ) -> tuple[IntArray, int, list[Any]]:
        """Recover the variables from the fit's frame or, if that has changed, from ``data``."""
        columns = getattr(self.model.data.orig_exog, "columns", None)
        terms = read_terms(spec, columns, self._context)
        for table in [frame] if data is None or data is frame else [frame, as_table(data)]:
            length = _length(table, supplied)
            try:
                found = self._locate(table, length, terms, positions, supplied)
                self._recovery = Recovery(
                    terms, self.formula, table, length, self.take(found), self.exog, self.names
                )
            except StaleFrameError as error:
                self._stale = self._stale or error
                continue
            if length > supplied:
                positions, supplied = found, length
            by_position = Aligner(
                pd.RangeIndex(len(self.exog)), self.take(found), length, (), False
            )
            changed = self._response_differs(table, by_position)
            stale = StaleFrameError("the response differs") if changed else None
            self._stale = None
            return positions, supplied, [_FittedFrame(table, stale), self._recovery.columns]
        return positions, supplied, [_FittedFrame(frame, self._stale)]

    def _locate(
        self,
        table: Any,
        length: int,
        terms: Sequence[FormulaTerm],
        positions: IntArray,
        supplied: int,
    ) -> IntArray:
        """Return the position in ``table`` of each of the model's rows."""
        if length in (supplied, len(positions)):
            return positions if length == supplied else np.arange(length)
        if length > supplied:  # GEE does not record the rows that it drops
            if isinstance(table, pd.DataFrame) and table.index.is_unique:
                found = table.index.get_indexer(_labels(self.model))
            else:
                found = np.flatnonzero(complete_in_formula(terms, self.formula, table, length))
            if len(found) == len(positions) and (np.diff(found, prepend=-1) > 0).all():
                return found
        raise StaleFrameError(f"it has {length} rows, and had {supplied}")

    def _response_differs(self, table: Any, aligner: Aligner) -> bool:
        name = column_name(response_node(self.formula))
        if name is None or name not in table:
            return False
        column = aligner.column("data", table[name])
        if column.dtype.kind not in "iuf" or column.ndim > 1:
            return False
        return not np.array_equal(as_numbers(name, column), self.response)

    def offsets(self) -> tuple[Any, dict[str, FloatArray]]:
        """Return the offset plus the log exposure, and each as a covariate if it varies."""
        total: Any = 0.0
        variables = {}
        for name, restore in (("offset", np.asarray), ("exposure", np.exp)):
            if (values := getattr(self.model, name, None)) is not None:
                values = as_floats(self.take(values) if np.ndim(values) else values)
                total = total + values
                if np.ptp(values) > 0:
                    variables[name] = restore(values)
        return total, variables
