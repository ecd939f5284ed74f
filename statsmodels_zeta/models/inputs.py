"""The weights and the new rows of a nonparametric model, as users give them."""

from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers, check_finite
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.records import Rows


def read_weights(rows: Rows, weights: Any) -> FloatArray | None:
    """Return the precision of each row that was kept, scaled to a mean of 1."""
    if weights is None:
        return None
    values = as_numbers("weights", rows.align("weights", weights))
    check_finite("weights", values)
    if values.ndim != 1 or values.min() <= 0:
        raise ValueError("weights must be one positive number a row; drop rows of weight 0")
    return values / values.mean()


def labels_of(exog: Any, count: int) -> pd.Index:
    """Return the labels of ``count`` new rows: their own if they have any."""
    is_labelled = isinstance(exog, pd.DataFrame | pd.Series) and len(exog) == count
    return exog.index if is_labelled else pd.RangeIndex(count)


def explained_share(response: FloatArray, resid: FloatArray, weights: FloatArray | None) -> float:
    """Return the (weighted) R²; NaN if the response does not vary."""
    total = np.average((response - np.average(response, weights=weights)) ** 2, weights=weights)
    return float(1 - np.average(resid**2, weights=weights) / total) if total else np.nan
