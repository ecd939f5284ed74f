"""Local polynomials by the book, with one weighted least-squares fit for each point."""

from itertools import combinations_with_replacement

import numpy as np

from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.smoothing.kernels import get_kernel


def covariates_of(x, levels=None):
    """Wrap the columns of ``x``; ``levels`` has each factor's number of levels, or 0."""
    levels = levels or [0] * x.shape[1]
    return [
        Covariate(f"x{k}", x[:, k].astype(float), tuple(range(count)) if count else None)
        for k, count in enumerate(levels)
    ]


def kernel_weights(x, point, bandwidth, kernel="epanechnikov", levels=None):
    weights = np.ones(len(x))
    for k, count in enumerate(levels or [0] * x.shape[1]):
        h = bandwidth[k]
        if count:
            weights *= np.where(x[:, k] == point[k], 1 - h, h / (count - 1))
        else:
            weights *= get_kernel(kernel)((x[:, k] - point[k]) / h) / h
    return weights


def equivalent_weights(x, at, bandwidth, degree, kernel="epanechnikov", weights=1.0, levels=None):
    """Return w[point, output, row]: the level, then each slope, is w @ y."""
    numeric = [k for k, count in enumerate(levels or [0] * x.shape[1]) if not count]
    terms = [t for p in range(degree + 1) for t in combinations_with_replacement(numeric, p)]
    result = []
    for point in at:
        root = np.sqrt(weights * kernel_weights(x, point, bandwidth, kernel, levels))
        design = np.column_stack([(x - point)[:, list(term)].prod(axis=1) for term in terms])
        result.append((np.linalg.pinv(design * root[:, None]) * root)[: 1 + len(numeric)])
    return np.array(result)
