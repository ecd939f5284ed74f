"""What a statsmodels result records about how it was fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import null_space

from statsmodels_zeta.adapters.fits.criteria import criteria
from statsmodels_zeta.core.arrays import FloatArray

_COV_TYPES = {
    "hac": "HAC",
    **dict.fromkeys(["hac-panel", "nw-panel"], "hac-panel"),
    **dict.fromkeys(["hac-groupsum", "nw-groupsum"], "hac-groupsum"),
    **dict.fromkeys(["cluster", "cluster-crv3", "cluster-jk"], "cluster"),
}
_KERNELS = {"weights_bartlett": "bartlett", "weights_uniform": "uniform"}


def inherited_dependence(results: Any, take: Callable[[Any], Any]) -> dict[str, Any]:
    """Return ``cov_type`` and ``cov_kwds``; ``take`` cuts an array to the rows that count."""
    results = getattr(results, "results_constrained", results)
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


def free_directions(results: Any, count: int) -> FloatArray | None:
    """Return the directions that constraints leave to ``count`` parameters, or None for all."""
    constraints = getattr(results, "constraints", None)
    return None if constraints is None else null_space(np.atleast_2d(constraints.coefs)[:, :count])


def own_criteria(results: Any, parameters: float, count: float) -> dict[str, Any]:
    """Return ``aic`` and ``bic`` from the likelihood of the results, if they have one."""
    with np.errstate(all="ignore"):
        loglike = getattr(results, "llf", None)
    return {} if loglike is None else criteria(loglike, parameters, count)
