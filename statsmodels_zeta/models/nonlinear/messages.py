"""What a fit says about how its search went."""

from typing import Any

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.models.nonlinear.fitting import Outcome


def describe_trouble(outcome: Outcome, all_names: Any) -> str:
    """Say why the fit did not converge, or which parameters are redundant, or nothing."""
    solution, point = outcome.best, outcome.best.point
    tangent, names = point.tangent, all_names[~point.held]
    if solution.converged and tangent.rank == len(names):
        return ""
    lost = names[~tangent.estimable(np.eye(len(names)))]
    if solution.converged:
        return (
            f"Redundant parameters: the data cannot tell {listed(lost)} apart, so their values are "
            "arbitrary and have no standard errors. The fitted mean is not affected. Remove or fix "
            f"{listed(names[~tangent.independent()])}."
        )
    if not np.isfinite(tangent.lengths).all():
        cause = f"with {listed(names[~np.isfinite(tangent.lengths)])} too small for floating point"
        return (
            f"The fit did not converge: the search stopped {cause}. Measure the covariates from "
            "another origin, or in other units."
        )
    if not tangent.lengths.all():
        cause = f"where the mean does not depend on {listed(names[tangent.lengths == 0])}"
    elif solution.degenerate:
        cause = f"where the data cannot determine {listed(lost)}"
    elif point.level:
        cause = f"on a plateau in {listed(names)}"
    else:
        cause = f"with {listed(names[~(point.moves < 0.1 * point.moves.max())])} still moving"
    remedy = (
        "A wide search found no minimum as low, so the optimum is probably at infinity, or at the "
        "edge of the model's domain. Try bounds, a simpler model or a larger maxiter."
        if outcome.searched
        else "Try other starting values, a larger maxiter, bounds or a simpler model."
    )
    return f"The fit did not converge: the search stopped {cause}. {remedy}"


def describe_search(outcome: Outcome, names: Any) -> str:
    """Say if the result is not where the starting values lead, or if nothing else was tried."""
    best, local = outcome.best, outcome.local
    if outcome.obstacle:
        return f"{outcome.obstacle}. None was made, so a lower minimum may exist."
    if local is None and not np.isnan(outcome.start).any():
        return "The mean is undefined at the starting values. These estimates come from a search."
    if local is None or local is best:
        return ""
    if not (local.converged and best.is_below(local)):
        return "The starting values lead to no minimum. These estimates come from a wide search."
    place = listed(f"{n} = {value:.4g}" for n, value in zip(names, local.point.params, strict=True))
    return (
        f"The starting values lead to a different, local minimum ({place}), with a sum of squares "
        f"of {local.point.ssr:.6g}. These estimates, from a wide search, have "
        f"{best.point.ssr:.6g}. To keep the local minimum, pass search=False."
    )
