"""Classical and sandwich covariances, in the coordinates of the tangent plane."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.records import MeanFit

# Whether statsmodels multiplies each by a small-sample factor unless told otherwise.
_DEPENDENT = {
    "HAC": False,
    "cluster": True,
    "hac-panel": True,
    "hac-groupsum": True,
    "block": False,
    "spatial": False,
}
_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the response's coordinates in an orthonormal basis of the Jacobian.

    ``cov_kwds`` holds what analyses of the fit inherit, and ``dof`` is for t statistics.
    """

    middle: FloatArray
    cov_type: str
    description: str
    dof: float
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)

    @property
    def declares_dependence(self) -> bool:
        """Whether the user said that rows depend on each other."""
        return self.cov_type in _DEPENDENT


def classical(scale: float, rank: int, df_resid: int) -> Covariance:
    """Return the covariance for independent errors whose variances the weights describe."""
    return Covariance(scale * np.eye(rank), "nonrobust", "nonrobust", df_resid)


def estimate_covariance(
    basis: FloatArray,
    wresid: FloatArray,
    df_resid: int,
    cov_type: str = "nonrobust",
    cov_kwds: Mapping[str, Any] | None = None,
    record: Callable[[], MeanFit] | None = None,
) -> Covariance:
    """Return the covariance of ``basis.T @ errors``; ``record()`` gives the fit if needed."""
    name = check_choice("cov_type", cov_type, ["nonrobust", *_LEVERAGE_POWERS, *_DEPENDENT])
    options, nobs = dict(cov_kwds or {}), len(wresid)
    if name not in _DEPENDENT:
        check_keys(f"cov_kwds for cov_type={name!r}", options, [])
    if name == "nonrobust":
        return classical(float(wresid @ wresid) / df_resid, basis.shape[1], df_resid)
    if name in _LEVERAGE_POWERS:
        spare = np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 1e-12)
        scores = basis * (wresid / spare ** _LEVERAGE_POWERS[name])[:, None]
        factor = nobs / df_resid if name == "HC1" else 1.0
        return Covariance(factor * scores.T @ scores, name, name, df_resid)

    from statsmodels_zeta.dependence.choice import choose_dependence

    assert record is not None
    corrected, fit = options.pop("use_correction", _DEPENDENT[name]), record()
    dependence = choose_dependence(fit, name, options)
    middle = dependence.long_run(basis * wresid[:, None])
    if name == "cluster":
        groups = dependence.dof + 1  # its sums already carry groups / (groups - 1)
        middle *= (nobs - 1) / df_resid if corrected else 1 - 1 / groups
    elif corrected:
        middle *= nobs / df_resid
    for key in options.keys() & {"groups", "time", "coords"}:
        if options[key] is not None:
            options[key] = np.array(fit.rows.align(key, options[key]))
    dof = dependence.dof if name in ("cluster", "hac-panel", "hac-groupsum") else df_resid
    return Covariance(middle, name, dependence.description, dof, options)
