"""The weight function φ, from the forms in which users give it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import as_numbers
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.records import Covariate, MeanFit

_TRIMMED_SHARE = 0.05


def covariate_frame(covariates: Sequence[Covariate], labels: pd.Index) -> pd.DataFrame:
    """Return the covariates as the user wrote them."""
    frame = pd.DataFrame({c.name: c.decode(c.values) for c in covariates})
    factors = [c.name for c in covariates if c.level_count > 2]
    return frame.astype(dict.fromkeys(factors, "category")).set_axis(labels)


def read_region(region: Any, fit: MeanFit) -> FloatArray | None:
    """Return φ on each row, or None if it is the same everywhere."""
    if region is None:
        return None
    if isinstance(region, str):
        check_choice("region", region, ["density"])
        values: Any = _dense_rows(fit.covariates)
    elif isinstance(region, Mapping):
        by_name = {covariate.name: covariate for covariate in fit.covariates}
        check_keys("region", region, by_name)
        values = np.all([_within(by_name[k], v) for k, v in region.items()], axis=0)
        values = values | np.zeros(fit.nobs, bool)
    else:
        if callable(region):
            region = region(covariate_frame(fit.covariates, fit.rows.labels))
        values = fit.rows.align("region", region)
    weights = np.array(as_numbers("region", values))
    if weights.shape != (fit.nobs,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("region must give each row one finite weight of at least 0")
    if not weights.any():
        raise ValueError("region holds none of the rows; check its limits and their units")
    return None if np.ptp(weights) == 0 else weights / weights.max()


def _within(covariate: Covariate, limits: Any) -> BoolArray:
    """Return the rows between a pair of limits, or at the levels of a factor that are listed."""
    name, values = covariate.name, covariate.values
    if covariate.levels is not None:
        levels = pd.Index(covariate.levels)
        if not (isinstance(limits, tuple) and levels.dtype.kind in "iuf"):
            wanted = list(limits) if pd.api.types.is_list_like(limits) else [limits]
            if unknown := [level for level in wanted if level not in covariate.levels]:
                raise ValueError(f"region names {unknown[0]!r}, which is not a level of {name}")
            return np.isin(values, [covariate.levels.index(level) for level in wanted])
        values = np.asarray(covariate.decode(values), np.float64)
    if not pd.api.types.is_list_like(limits, allow_sets=False) or len(limits) != 2:
        raise ValueError(f"region needs (low, high) for {name}, received {limits!r}")
    low, high = (
        open_end if limit is None else _number(covariate, limit)
        for limit, open_end in zip(limits, (-np.inf, np.inf), strict=True)
    )
    if not low <= high:
        raise ValueError(f"region needs low <= high for {name}, received {limits!r}")
    return (values >= low) & (values <= high)


def _number(covariate: Covariate, limit: Any) -> float:
    if not covariate.is_time:
        return float(limit)
    return float(as_numbers("region", pd.to_datetime([limit]).array)[0])


def _dense_rows(covariates: Sequence[Covariate]) -> BoolArray:
    """Return all rows but the 5% where a kernel density of the numeric covariates is lowest."""
    from statsmodels_zeta.smoothing.local.cells import spread
    from statsmodels_zeta.smoothing.local.smoother import LocalSmoother

    numeric = [covariate for covariate in covariates if covariate.levels is None]
    if not numeric:
        raise ValueError("region='density' needs a numeric covariate; name levels instead")
    # Past three dimensions a joint density is mostly noise, and the margins' product serves.
    groups = [numeric] if len(numeric) <= 3 else [[covariate] for covariate in numeric]
    log_density = np.zeros(len(numeric[0].values))
    for group in groups:
        factor = 2.34 * len(log_density) ** (-1 / (4 + len(group)))
        widths = [factor * spread(covariate.values) for covariate in group]
        log_density += np.log(LocalSmoother(group, degree=0).density(widths))
    return log_density >= np.quantile(log_density, _TRIMMED_SHARE) - 1e-9
