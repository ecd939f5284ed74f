"""What a statsmodels result records about how it was fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import null_space

from statsmodels_zeta.core.arrays import FloatArray

_COV_TYPES = {
    "hac": "HAC",
    "hac-panel": "hac-panel",
    "hac-groupsum": "hac-groupsum",
    **dict.fromkeys(["cluster", "cluster-crv3", "cluster-jk"], "cluster"),
}
_KERNELS = {"weights_bartlett": "bartlett", "weights_uniform": "uniform"}


def inherited_dependence(results: Any, take: Callable[[Any], Any]) -> dict[str, Any]:
    """Return ``cov_type`` and ``cov_kwds``; ``take`` cuts an array to the rows that count."""
    cov_type = _COV_TYPES.get(str(getattr(results, "cov_type", "")).lower())
    if cov_type is None:
        return {}
    declared = results.cov_kwds
    options: dict[str, Any] = {}
    if declared.get("maxlags") is not None:
        options["maxlags"] = int(declared["maxlags"])
    if (kernel := declared.get("weights_func")) is not None:
        options["kernel"] = _KERNELS.get(getattr(kernel, "__name__", ""), kernel)
    for key in ("groups", "time"):
        if declared.get(key) is not None:
            options[key] = take(declared[key])
    return {"cov_type": cov_type, "cov_kwds": options}


def convergence_notes(results: Any) -> tuple[str, ...]:
    """Return a sentence if the optimiser did not converge."""
    results = getattr(results, "results_constrained", results)
    reported = getattr(results, "mle_retvals", None) or {}
    if np.all(reported.get("converged", getattr(results, "converged", True))):
        return ()
    return ("The fit did not converge; the index measures it where it stopped.",)


def is_regularized(results: Any) -> bool:
    """Whether the fit came from ``fit_regularized``."""
    marks = ("nnz_params", "regularized")
    return type(results).__name__ == "RegularizedResults" or any(hasattr(results, m) for m in marks)


def free_directions(results: Any, params: FloatArray) -> FloatArray | None:
    """Return the directions in which the parameters were free to move, or None for all."""
    if is_regularized(results):
        return np.eye(len(params))[:, params != 0]
    if (constraints := getattr(results, "constraints", None)) is not None:
        return null_space(np.atleast_2d(constraints.coefs)[:, : len(params)])
    return None


def criteria(results: Any, bic: str = "bic") -> dict[str, Any]:
    """Return ``aic`` and ``bic``, which a regularized fit does not have."""
    if is_regularized(results):
        return {}
    with np.errstate(all="ignore"):
        return {"aic": float(results.aic), "bic": float(getattr(results, bic))}
