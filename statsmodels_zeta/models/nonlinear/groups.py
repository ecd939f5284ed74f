"""One mean for several groups of rows, with shared and separate parameters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.new_data import as_new_table, by_name, level_codes
from statsmodels_zeta.adapters.observations import Observations
from statsmodels_zeta.adapters.rows import as_column, find_column
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_ints
from statsmodels_zeta.core.checks import check_keys
from statsmodels_zeta.models.nonlinear.expression import CurveCall, FormulaMean
from statsmodels_zeta.models.nonlinear.function import FunctionMean
from statsmodels_zeta.models.nonlinear.problem import finite_jacobian


def read_vary(vary: Any, table: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the column by which each parameter varies, and those columns."""
    if vary is None:
        return {}, {}
    if not isinstance(vary, Mapping) or not all(isinstance(c, str) for c in vary.values()):
        raise ValueError(
            "vary must map parameters to the names of columns, as in {'vmax': 'state'}; "
            "put an array of labels into the data first"
        )
    columns = {name: find_column(table, name) for name in vary.values()}
    if absent := [name for name, column in columns.items() if column is None]:
        raise ValueError(f"vary names the column(s) {listed(absent)}, which the data lacks")
    return dict(vary), columns


@dataclass(frozen=True, eq=False)
class GroupedMean:
    """A curve that is evaluated on each group's rows with that group's parameters.

    Attributes
    ----------
    curve : FormulaMean or FunctionMean
    vary : dict
        The column by which each separate parameter varies.
    levels : dict
        The levels of each such column. Inputs hold their codes, under ``"[column]"``.
    """

    curve: FormulaMean | FunctionMean
    vary: Mapping[str, str]
    levels: Mapping[str, pd.Index]

    @property
    def call(self) -> CurveCall | None:
        """The self-starting curve, if there is one."""
        return self.curve.call

    @property
    def is_formula(self) -> bool:
        """Whether a Jacobian comes from the chain rule."""
        return self.curve.is_formula

    @property
    def columns(self) -> list[str]:
        """The columns that the mean needs."""
        return list(dict.fromkeys([*self.curve.columns, *self.levels]))

    @property
    def notes(self) -> list[str]:
        """The curve's notes."""
        return list(self.curve.notes)

    def with_axis(self, inputs: Mapping[str, Any], given: Collection[str]) -> "GroupedMean":
        """Give the curve one origin and one unit for all groups."""
        return replace(self, curve=self.curve.with_axis(inputs, given))

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        """The curve's parameters, with ``name[level]`` for each level of those that vary."""
        names: list[str] = []
        for name in self.curve.param_names:
            levels = self.levels[self.vary[name]] if name in self.vary else None
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels]
        return tuple(names)

    @cached_property
    def origins(self) -> IntArray:
        """The position among the curve's parameters of each of ``param_names``."""
        names = self.curve.param_names
        sizes = [len(self.levels[self.vary[name]]) if name in self.vary else 1 for name in names]
        return np.repeat(np.arange(len(names)), sizes)

    def codes(self, table: Mapping[str, Any]) -> dict[str, IntArray]:
        """Return the inputs that say to which groups the rows belong."""
        found = {}
        for name, levels in self.levels.items():
            if np.isnan(codes := level_codes(name, table[name], list(levels))).any():
                raise ValueError(f"the new data has missing values of {name}, a column of vary")
            found[f"[{name}]"] = as_ints(codes)
        return found

    def without_groups(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the curve's own inputs."""
        keys = {f"[{name}]" for name in self.levels}
        return {key: column for key, column in inputs.items() if key not in keys}

    def cells(self, inputs: Mapping[str, Any]) -> list[tuple[IntArray, IntArray]]:
        """Return the rows of each combination of levels, and the positions of its parameters."""
        codes = {name: inputs[f"[{name}]"] for name in self.levels}
        cell = np.ravel_multi_index(list(codes.values()), list(map(len, self.levels.values())))
        order, names = np.argsort(cell, kind="stable"), self.curve.param_names
        first = self.origins.searchsorted(np.arange(len(names)))
        return [
            (rows, first + [codes[self.vary[n]][rows[0]] if n in self.vary else 0 for n in names])
            for rows in np.split(order, np.flatnonzero(np.diff(cell[order])) + 1)
        ]

    def bind(self, inputs: Mapping[str, Any], count: int) -> tuple[Any, Any]:
        """Return the mean on these inputs and its Jacobian (or None), as functions of params."""
        own = {key: as_column(column) for key, column in self.without_groups(inputs).items()}
        parts = [
            (rows, index, *self.curve.bind({k: v[rows] for k, v in own.items()}, len(rows)))
            for rows, index in self.cells(inputs)
        ]
        unsort = np.argsort(np.concatenate([rows for rows, *_ in parts]))

        def mean(params: Any) -> Any:
            return np.concatenate([curve(params[index]) for _, index, curve, _ in parts])[unsort]

        def gradient(params: FloatArray) -> FloatArray:
            matrix = np.zeros((count, len(params)))
            for rows, index, curve, slopes in parts:
                block = finite_jacobian(curve, params[index], slopes(params[index]))
                matrix[rows[:, None], index] = block
            return matrix

        return mean, None if parts[0][3] is None else gradient

    def read(self, data: Any) -> tuple[dict[str, Any], int]:
        """Return the inputs on new data, and their length."""
        if (table := as_new_table(data, self.columns)) is None:
            raise ValueError(
                f"the new data must be a frame or a dict, with the columns {listed(self.columns)}"
            )
        inputs, count = self.curve.read(columns := by_name(table, self.columns))
        return inputs | self.codes(columns), count


Mean = FormulaMean | FunctionMean | GroupedMean


def split_by_groups(
    curve: Any, sample: Observations, vary: Mapping[str, str]
) -> tuple[Mean, Observations]:
    """Return the mean by group, and the sample with the groups' codes and as factors."""
    check_keys("vary", vary, curve.param_names)
    factors = {
        name: pd.Categorical(sample.columns[name]).remove_unused_categories()
        for name in vary.values()
    }
    levels = {name: factor.categories.astype(object) for name, factor in factors.items()}
    mean = GroupedMean(curve, vary, levels)
    codes = mean.codes(factors)
    return mean, replace(sample, inputs=sample.inputs | codes, columns=sample.columns | factors)
