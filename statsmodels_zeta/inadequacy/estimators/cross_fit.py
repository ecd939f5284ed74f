"""Predict each row with a scikit-learn style regressor that has not seen it or its neighbours."""

from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, Seed, as_floats
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.sample import Sample

_FOLDS = 5
_MOST_DUMMIES = 50


def cross_fit(
    regressor: Any, sample: Sample, target: FloatArray, dependence: Dependence, seed: Seed
) -> FloatArray:
    """Return out-of-fold predictions of ``target``. Copies of ``regressor`` do the fitting."""
    rng = np.random.default_rng(seed)
    features = np.column_stack(
        [
            c.values[:, None] == np.arange(c.level_count)
            if 2 < c.level_count <= _MOST_DUMMIES
            else c.values
            for c in sample.fit.covariates
        ]
    ).astype(np.float64)
    weights = sample.fit.weights
    is_weighted = weights is not None and "sample_weight" in signature(regressor.fit).parameters
    folds = dependence.folds(_FOLDS, rng)
    predictions = np.empty(len(target))
    for fold in np.unique(folds):
        held, model = folds == fold, _seeded_copy(regressor, rng)
        extra = {"sample_weight": weights[~held]} if is_weighted and weights is not None else {}
        model.fit(features[~held], target[~held], **extra)
        predictions[held] = as_floats(model.predict(features[held])).ravel()
    if not np.isfinite(predictions).all():
        raise ValueError(
            f"{type(regressor).__name__} predicted NaN or infinity; use another smoother"
        )
    return predictions


def _seeded_copy(regressor: Any, rng: np.random.Generator) -> Any:
    """Copy the regressor, and seed it unless the user has, so that a call repeats itself."""
    if not hasattr(regressor, "__sklearn_clone__"):
        return deepcopy(regressor)
    model = regressor.__sklearn_clone__()
    settings = model.get_params()
    open_seeds = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return model.set_params(**dict.fromkeys(open_seeds, int(rng.integers(2**31))))
