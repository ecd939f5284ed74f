"""Estimates of a local polynomial's prediction error, as functions of its window."""

from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import group_totals, thread_map
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.smoothing.local.cells import Cells
from statsmodels_zeta.smoothing.local.paths import Accuracy
from statsmodels_zeta.smoothing.local.smoother import CellData, Estimates
from statsmodels_zeta.smoothing.local.terms import Window

MOST_FOLDS = 10
_MOST_LEVERAGE = 0.9
_MOST_THIN_SHARE = 0.25
_MOST_DOUBLINGS = 3
_MOST_SEPARATE_ROWS = 5000

# The other folds' cells, and a fold's own cells, its groups and their places among those cells.
_Split = tuple[CellData, FloatArray, IntArray, IntArray]


class SearchSample(NamedTuple):
    """The rows on which a window is judged."""

    cells: Cells
    response: FloatArray
    weights: FloatArray
    folds: IntArray | None

    def rows(self, chosen: IntArray, cells: Cells) -> "SearchSample":
        """Return the chosen rows, whose cells are ``cells``."""
        folds = None if self.folds is None else self.folds[chosen]
        return SearchSample(cells, self.response[chosen], self.weights[chosen], folds)


class Score(NamedTuple):
    """A criterion's value, and the share of the rows' degrees of freedom that the fit uses."""

    value: float
    load: float


class Criterion:
    """Cross-validation (``"cv"``) or Hurvich, Simonoff and Tsai's corrected AIC (``"aic"``).

    Cross-validation leaves out one row at a time, or one fold if the sample has folds. The few
    rows of a thin window predict one another so wildly that a single such row could decide the
    bandwidth. It is charged instead the least that it is missed by, there, in wider windows or by
    one plane through all the data, plus three times the mean squared error of the others.
    """

    def __init__(
        self, sample: SearchSample, rule: str, degree: int, dimension: int, accuracy: Accuracy
    ):
        cells, response, weights, folds = sample
        self.rule, self.count = rule, len(response)
        weights = weights / weights.mean()
        # Rows that share their cell and fold share their prediction, and are scored as a group.
        if self.count <= _MOST_SEPARATE_ROWS:
            groups = np.arange(self.count)
        else:
            groups = cells.codes if folds is None else label_rows([cells.codes, folds])
        member = np.empty(groups.max() + 1, dtype=np.int64)
        member[groups] = np.arange(self.count)
        self.cell = cells.codes[member]

        def by_group(values: FloatArray) -> FloatArray:
            return group_totals(groups, values[None], len(member))[0]

        response = response - response.mean()
        self.mass = by_group(weights)
        self.mean = by_group(weights * response) / self.mass
        self.scatter = by_group(weights * (response - self.mean[groups]) ** 2)
        self.own_weight = by_group(weights**2) / self.mass
        plane = _plane(cells.points[:dimension, self.cell], self.mass, self.mean)
        if degree:  # the fit reproduces the plane, which would only cost digits
            self.mean, plane = self.mean - plane, np.zeros_like(plane)
        self.data = CellData(cells.points, self._totals(self.mass), None, degree, 1, accuracy)
        self.plane_loss = self._loss(plane)
        self.splits = [] if folds is None else self._splits(folds[member])

    def __call__(self, window: Window) -> Score:
        """Score a window. The value is infinite if too many rows cannot be predicted."""
        if self.splits:
            return self._leave_folds_out(window)
        found = self.data.estimate(window, self.data.points)
        load = float(found.gain @ self.data.totals[0]) / self.count
        if self.rule == "aic":
            room = 1 - load - 2 / self.count
            size = np.log(self._loss(found.values[0, 0, self.cell]).sum() / self.count + 1e-300)
            return Score(size + (1 + load) / room if room > 0 else np.inf, load)
        loss, leverage = self._leave_one_out(found, self.cell, slice(None))
        thin = np.flatnonzero(leverage > _MOST_LEVERAGE)
        for _ in range(_MOST_DOUBLINGS):
            charges = np.minimum(loss[thin], self.plane_loss[thin])
            others = loss[leverage <= _MOST_LEVERAGE].sum() if len(thin) else 0.0
            if charges.sum() <= 0.1 * others or len(thin) > _MOST_THIN_SHARE * len(loss):
                break
            window = window.widened()
            cells, codes = np.unique(self.cell[thin], return_inverse=True)
            found = self.data.estimate(window, self.data.points.take(cells, axis=1))
            loss[thin] = np.minimum(loss[thin], self._leave_one_out(found, codes, thin)[0])
        return Score(self._mean_loss(loss, leverage), load)

    def _leave_one_out(
        self, found: Estimates, codes: IntArray, groups: IntArray | slice
    ) -> tuple[FloatArray, FloatArray]:
        leverage = found.gain[codes] * self.own_weight[groups]
        loss = self._loss(found.values[0, 0, codes], groups)
        defined, undefined = leverage < 1 - 1e-6, np.full_like(loss, np.inf)
        return np.divide(loss, (1 - leverage) ** 2, out=undefined, where=defined), leverage

    def _loss(self, prediction: FloatArray, groups: IntArray | slice = slice(None)) -> FloatArray:
        return self.scatter[groups] + self.mass[groups] * (self.mean[groups] - prediction) ** 2

    def _mean_loss(self, loss: FloatArray, leverage: FloatArray) -> float:
        thin = leverage > _MOST_LEVERAGE
        if not thin.any():
            return float(loss.sum()) / self.count
        if thin.mean() > _MOST_THIN_SHARE:
            return np.inf
        others = loss[~thin].sum()
        penalty = 3 * thin.sum() * others / (self.count - thin.sum())
        return float(others + np.minimum(loss, self.plane_loss)[thin].sum() + penalty) / self.count

    def _totals(self, mass: FloatArray) -> FloatArray:
        """Sum the groups' ``mass``, and their means weighted by it, by cell."""
        return as_floats([np.bincount(self.cell, mass), np.bincount(self.cell, mass * self.mean)])

    def _splits(self, folds: IntArray) -> list[_Split]:
        splits, points = [], self.data.points
        for fold in np.unique(folds):
            held, totals = np.flatnonzero(folds == fold), self._totals(self.mass * (folds != fold))
            kept = np.flatnonzero(totals[0])
            data = self.data._replace(points=points.take(kept, 1), totals=totals.take(kept, 1))
            cells, codes = np.unique(self.cell[held], return_inverse=True)
            splits.append((data, points.take(cells, 1), held, codes))
        return splits

    def _leave_folds_out(self, window: Window) -> Score:
        prediction, odds = np.empty((2, len(self.mass)))

        def predict(split: _Split) -> None:
            data, targets, held, codes = split
            found = data.estimate(window, targets)
            prediction[held] = np.where(found.determined[0], found.values[0, 0], np.inf)[codes]
            odds[held] = np.where(found.determined[0], found.gain, 1e9)[codes]

        thread_map(predict, self.splits, len(self.splits) * self.data.points.shape[1])
        leverage = 1 - 1 / (1 + odds * self.own_weight)
        load = float(leverage @ self.mass) / self.count
        return Score(self._mean_loss(self._loss(prediction), leverage), load)


def _plane(points: FloatArray, mass: FloatArray, values: FloatArray) -> FloatArray:
    """Return the weighted least-squares plane of ``values`` at each point."""
    basis = orthonormal_basis(np.vstack([np.ones(len(mass)), points]).T, mass).columns
    return basis @ ((mass * values) @ basis)
