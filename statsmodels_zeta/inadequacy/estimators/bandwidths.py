"""The resolution of the sieve, as the bandwidth of a kernel that keeps about the same waves.

Order k in a covariate of range R matches the bandwidth R/(2kσ), for a kernel of standard
deviation σ that is applied twice.
"""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.inadequacy.estimators.departures import Departures
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.kernels import get_kernel

_LEAST_ORDER = 2  # a parabola


def _spans(departures: Departures, options: Options) -> FloatArray:
    """Return each covariate's bandwidth times its order; 0 for a factor."""
    spans = [axis.span for axis in departures.axes[: len(departures.covariates)]]
    return np.array(spans) / (2 * get_kernel(options.kernel).sd)


def given_loads(departures: Departures, options: Options) -> FloatArray | None:
    """Return the terms' loads at the user's bandwidth, or None if that is to be chosen."""
    covariates = departures.covariates
    names, levels = [c.name for c in covariates], [c.level_count for c in covariates]
    widths = read_bandwidth(options.bandwidth, names, levels)
    if isinstance(widths, str) or not departures.catalogue.terms:
        return None
    orders = np.maximum(_spans(departures, options) / np.maximum(widths, 1e-300), _LEAST_ORDER)
    # Factors and the fitted direction reach as far as the other covariates' curves.
    steps = np.full(len(departures.axes), 1 / orders.max())
    steps[: len(orders)] = np.where(levels, steps[0], 1 / orders)
    roughness = departures.roughness(steps)
    ranks, order = departures.ranks(roughness), np.argsort(roughness)
    cut = np.interp(1, roughness[order], np.maximum.accumulate(ranks[order]))
    return np.asarray(ranks / (cut / min(roughness.max(), 1)))


def equivalent_bandwidths(
    departures: Departures, loads: FloatArray, options: Options
) -> FloatArray:
    """Return the bandwidth for the order in each covariate at which the load is 1."""
    catalogue, orders = departures.catalogue, np.ones(len(departures.covariates))
    for k, (j, *others) in enumerate(catalogue.families):
        if not others and j < len(orders):
            own = loads[catalogue.family == k].clip(max=1e9)
            orders[j] = np.interp(1, [0, *own], np.arange(len(own) + 1)) / min(own[-1], 1)
    return _spans(departures, options) / orders
