"""Whether a fit's parameters solve its estimator's equations on its rows, and what follows.

Penalised and unfinished fits do not, nor do parameters from other data. Such a fit is measured as
it stands: it is never refitted, and it has no AIC.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.fits.estimators import LeastSquares
from statsmodels_zeta.core.arrays import FloatArray

AS_IT_STANDS = (
    "The parameters do not solve the estimator's equations on these rows, as with a penalty, an "
    "early stop or other data. The fit is measured as it stands, and is never refitted."
)


def solution_fields(
    estimator: LeastSquares,
    response: FloatArray,
    criteria: Callable[[], dict[str, Any]] = dict,
    notes: tuple[str, ...] = (),
    solved: bool | None = None,
) -> dict[str, Any]:
    """Return the record's fields that depend on the check; ``solved`` if it has been made."""
    if estimator.solves(response) if solved is None else solved:
        sensitivity = None if estimator.is_ordinary else estimator.sensitivity
        return {"refit": estimator.refit, "sensitivity": sensitivity, "notes": notes, **criteria()}
    if estimator.free is None and not estimator.params.all():
        # A lasso's zeros stay zero when the response moves a little.
        estimator = replace(estimator, free=np.eye(len(estimator.params))[:, estimator.params != 0])
    return {"refit": None, "sensitivity": estimator.sensitivity, "notes": (*notes, AS_IT_STANDS)}
