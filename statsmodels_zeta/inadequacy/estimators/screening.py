"""Score tests of every candidate term against what a fit has left."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.correlation import correlated
from statsmodels_zeta.inadequacy.estimators.departures import Departures
from statsmodels_zeta.inadequacy.estimators.leave_out import Split


class Screening(NamedTuple):
    """What the tests found. Sizes are shares of the noise.

    Attributes
    ----------
    found : ndarray
        The terms up to which their family clearly holds more misfit.
    overlooked : float
        The size of that misfit.
    doubts : list of (float, float)
        The size and its variance, for interactions of factors whose terms are so many that a test
        could miss much.
    """

    found: BoolArray
    overlooked: float
    doubts: list[tuple[float, float]]


def screen(
    departures: Departures,
    rest: FloatArray,
    split: Split,
    dependence: Dependence,
    is_beyond: BoolArray,
) -> Screening:
    """Test each family's terms in blocks of half an octave, and in runs of those ``is_beyond``."""
    catalogue, sieve = departures.catalogue, departures.sieve
    if not catalogue.terms:
        return Screening(np.zeros(0, bool), 0.0, [])
    rows = departures.sample.spare / split.design_effect
    sums, variances = sieve.design.scores(catalogue.terms, rest, split.errors)
    variances *= design_effects(departures, split, dependence)[catalogue.family]
    squares = sums**2 / np.maximum(variances, 1e-300)
    step = (2 * np.log2(catalogue.position)).astype(np.int64)
    shape = len(catalogue.families), step.max() + 1
    block = catalogue.family * shape[1] + step

    def by_block(values: FloatArray | BoolArray) -> FloatArray:
        return np.bincount(block, values, shape[0] * shape[1]).reshape(shape)

    scores, sizes = by_block(squares), by_block(np.ones(len(block)))
    level = tuning.SCREENING_LEVEL / (2 * np.count_nonzero(sizes))
    least = tuning.NEGLIGIBLE * sqrt(4 * max(split.index, 0) / rows + split.variance) * rows

    def is_clear(scores: FloatArray, sizes: FloatArray) -> BoolArray:
        return (chdtrc(np.maximum(sizes, 1), scores) < level) & (scores - sizes > least)

    found = is_clear(scores, sizes)
    overlooked = np.sum((scores - sizes)[found])
    # Misfit that is spread thinly shows only in a run of blocks. The run ends where it shows best.
    is_open = is_beyond & ~found.ravel()[block]
    run, length = (by_block(values).cumsum(axis=1) for values in (squares * is_open, is_open))
    ends = np.arange(shape[0]), ((run - length) / np.sqrt(length + 1)).argmax(axis=1)
    is_run = is_clear(run[ends], length[ends])
    found[ends] |= is_run
    overlooked += np.sum((run - length)[ends][is_run])

    has_factor = [any(departures.axes[j].is_factor for j in f) for f in catalogue.families]
    first = np.arange(shape[0]), (sizes > 0).argmax(axis=1)
    is_wide = has_factor & (sizes[first] >= tuning.MANY_LEVELS) & ~found[first]
    excess, count = (scores - sizes)[first][is_wide] / rows, sizes[first][is_wide]
    doubts = list(zip(excess.tolist(), (2 * count / rows**2).tolist(), strict=True))
    return Screening(found.ravel()[block], float(overlooked / rows), doubts)


def design_effects(departures: Departures, split: Split, dependence: Dependence) -> FloatArray:
    """Return how far dependence inflates each family's scores: as far as along any of its axes."""
    families = departures.catalogue.families
    if dependence.partitions[0].codes is None and split.correlation is None:
        return np.ones(len(families))
    ratios = []
    for j, axis in enumerate(departures.axes):
        curve = departures.sieve.design.evaluate([((j, min(axis.highest_order, 2)),)], np.eye(1))
        curve -= curve.mean()
        modelled = np.vdot(curve, correlated(split.correlation, curve)) / np.vdot(curve, curve)
        scores = curve[0] * split.errors
        ratios.append(max(1, modelled, dependence.long_run(scores)[0, 0] / (scores @ scores or 1)))
    return np.array([max(ratios[j] for j in family) for family in families])
