"""The correction of residuals for leverage.

A residual keeps only the share 1 − h of its error's variance, where h is the row's leverage.
"""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray

# The power of 1 − h that divides a residual (MacKinnon and White 1985).
LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_LEAST_SHARE = 1e-8  # below which a residual is rounding error
_HIGH_LEVERAGE = 0.7


def corrected_resid(resid: FloatArray, leverage: FloatArray, kind: str = "HC2") -> FloatArray:
    """Return the residuals as the sandwich variance ``kind`` uses them, without HC1's factor.

    Examples
    --------
    >>> corrected_resid(np.array([1.0, 1.0]), np.array([0.0, 0.75]))
    array([1., 2.])
    """
    return resid / np.clip(1 - leverage, _LEAST_SHARE, 1) ** LEVERAGE_POWERS[kind]


def estimated_errors(resid: FloatArray, leverage: FloatArray, kind: str = "HC2") -> FloatArray:
    """Return corrected residuals whose squares estimate every row's variance.

    The residual of a row that nearly fits itself says little about its error, so the share that the
    fit took is filled in from the variance of all rows.

    Examples
    --------
    >>> estimated_errors(np.array([2.0, -2.0, 0.0]), np.array([0.0, 0.0, 1.0]))
    array([ 2., -2.,  2.])
    """
    leverage = leverage.clip(0, 1)
    errors, high = corrected_resid(resid, leverage, kind), leverage > _HIGH_LEVERAGE
    pooled = resid @ resid / max(np.sum(1 - leverage), 1)
    errors[high] = np.copysign(np.sqrt(resid[high] ** 2 + leverage[high] * pooled), resid[high])
    return errors
