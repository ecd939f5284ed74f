"""The kernels through which a specification test looks at residuals.

Nearby rows are merged into a bounded number of boxes, so that a test statistic is a small quadratic
form in the boxes' sums of residuals. Boxes depend on the covariates alone and serve the data and
every bootstrap draw alike, so merging cannot distort a test's size.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from statsmodels_zeta.core.arrays import FloatArray, as_floats
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.smoothing.binning import merge_in_boxes
from statsmodels_zeta.smoothing.kernels import Kernel
from statsmodels_zeta.smoothing.local.cells import spread
from statsmodels_zeta.smoothing.local.direct import weight_matrix
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother

# By number of numeric covariates: kernel standard deviations, as multiples of each spread.
_SCALES = {0: (1.0,), 1: (0.7, 0.28, 0.11), 2: (0.7, 0.3), 3: (0.8, 0.45)}
_BOXES = {0: 0, 1: 64, 2: 200, 3: 350}
_PAIR_BOXES, _GIVEN_BOXES, _MOST_BOXES = 80, 700, 3000
_MOST_PAIRED, _MOST_JOINT_LEVELS, _MOST_LEVELS = 12, 30, 1000

# Turns kernel weights between boxes, and the boxes' masses, into the matrix of a quadratic form.
QuadraticForm = Callable[[FloatArray, FloatArray], FloatArray]


class Probe(NamedTuple):
    """Some covariates, a row of bandwidths for each kernel on them, and how many boxes to use."""

    smoother: LocalSmoother
    bandwidths: FloatArray
    boxes: int


class View(NamedTuple):
    """A probe made ready: ``gather`` sums rows by box, and ``forms`` has a matrix a kernel."""

    gather: sparse.csc_array
    forms: FloatArray

    def statistics(self, sums: FloatArray) -> FloatArray:
        """Return a row for each kernel, from a column of sums for each draw."""
        return np.einsum("kbd,bd->kd", self.forms @ sums, sums)


def given_probe(smoother: LocalSmoother, bandwidth: FloatArray) -> Probe:
    """Return the one product kernel that the user asked for."""
    return Probe(smoother, bandwidth[None], _GIVEN_BOXES)


def automatic_probes(fit: MeanFit, kernel: Kernel) -> Iterator[Probe]:
    """Look along each covariate, the fitted values, pairs, and up to three covariates at once."""

    def probe(covariates: Sequence[Covariate], coarse: bool = False) -> Probe:
        smoother = LocalSmoother(covariates, degree=0, kernel=kernel)
        dimension = len(smoother.numeric)
        scales = _SCALES[dimension][: 1 if coarse else None]
        widths = np.outer(scales, [spreads[covariate] for covariate in covariates]) / kernel.sd
        levels = _joint_levels(covariates)
        boxes = _PAIR_BOXES if coarse else _BOXES[dimension]
        return Probe(smoother, widths, max(boxes, min(boxes * levels // 2, 400), 12 * levels))

    usable = [covariate for covariate in fit.covariates if covariate.level_count <= _MOST_LEVELS]
    if not usable:
        raise LimitError(
            f"every covariate is a factor with more than {_MOST_LEVELS} levels; pass others "
            "with covariates="
        )
    index = Covariate("fitted values", _index(fit))
    size = np.ptp(fit.response) if index.values is fit.fitted else np.abs(index.values).max()
    has_index = len(usable) > 1 and np.ptp(index.values) > 1e-9 * size
    singles = [*usable, index] if has_index else usable
    spreads = {c: 0.0 if c.level_count else spread(c.values) for c in singles}
    yield from (probe([covariate]) for covariate in singles)
    if len(usable) > 2:
        ranked = sorted(usable, key=lambda c: -_relevance(c, index.values))[:_MOST_PAIRED]
        for pair in combinations([c for c in usable if c in ranked], 2):
            if _joint_levels(pair) <= _MOST_JOINT_LEVELS:
                yield probe(pair, coarse=True)
    numeric = sum(not covariate.level_count for covariate in usable)
    if len(usable) > 1 and numeric <= 3 and _joint_levels(usable) <= _MOST_JOINT_LEVELS:
        yield probe(usable)


def _index(fit: MeanFit) -> FloatArray:
    """Return the model's own direction, without absorbed effects: they hold each row's error."""
    if fit.absorbed:
        return fit.jacobian @ fit.params / (1 if fit.link_slope is None else fit.link_slope)
    return fit.fitted if fit.index_values is None else fit.index_values


def _joint_levels(covariates: Sequence[Covariate]) -> int:
    return prod(covariate.level_count or 1 for covariate in covariates)


def _relevance(covariate: Covariate, fitted: FloatArray) -> float:
    centred = covariate.values - covariate.values.mean()
    return float(abs(centred @ (fitted - fitted.mean())) / np.linalg.norm(centred))


def make_view(probe: Probe, weights: FloatArray, form: QuadraticForm) -> View:
    """Merge the rows into boxes, and build each kernel's quadratic form."""
    smoother = probe.smoother
    units = probe.bandwidths[0, smoother.numeric]
    labels, centres, mass, _ = merge_in_boxes(
        as_floats(smoother.columns), weights, units, probe.boxes
    )
    if len(mass) > _MOST_BOXES:
        raise LimitError(
            f"one kernel on these covariates needs {len(mass):,} boxes, past the limit of "
            f"{_MOST_BOXES:,}; use bandwidth='auto', or fewer covariates"
        )
    forms = [form(weight_matrix(centres, smoother.window(h)), mass) for h in probe.bandwidths]
    return View(sparse.csc_array((weights, labels, np.arange(len(labels) + 1))), np.array(forms))
