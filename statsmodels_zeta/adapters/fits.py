"""The way in for every fit."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import statsmodels.regression.linear_model as lm

from statsmodels_zeta.adapters.columns import make_covariates, read_covariates
from statsmodels_zeta.adapters.namespaces import caller_namespace
from statsmodels_zeta.adapters.rows import make_rows
from statsmodels_zeta.core.arrays import as_floats
from statsmodels_zeta.core.records import MeanFit, Refit


def read_fit(
    model: Any, data: Any = None, *, covariates: Any = None, need_covariates: bool = True
) -> MeanFit:
    """Turn a fit, or a formula with its data, into a record."""
    if hasattr(model, "as_mean_fit"):
        return model.as_mean_fit(covariates=covariates, data=data)
    if isinstance(model, MeanFit):
        if covariates is None:
            return model
        return replace(model, covariates=read_covariates(covariates, model.rows)[0])
    if isinstance(model, str):
        import patsy

        env = patsy.EvalEnvironment([caller_namespace()])
        model = lm.OLS.from_formula(model, data, eval_env=dict(env._namespaces[0])).fit()
    inner = model.model
    frame = getattr(inner.data, "frame", None)
    dropped = getattr(inner.data, "missing_row_idx", [])
    keep = np.ones(len(inner.endog) + len(dropped), dtype=bool)
    keep[dropped] = False
    rows = make_rows(len(keep) if frame is None else frame.index, keep, [data, frame])
    exog, params = as_floats(inner.exog), as_floats(model.params)
    found: Any = ((), ())
    if covariates is not None:
        found = read_covariates(covariates, rows)
    elif need_covariates and frame is not None:
        names = [n for n in re.findall(r"\w+", inner.formula.split("~")[1]) if n in frame]
        found = read_covariates(names, rows)
    elif need_covariates:
        found = make_covariates(dict(zip(inner.exog_names, exog.T, strict=True)))[0], ()
    weights = None if isinstance(inner, lm.OLS) else as_floats(inner.weights)

    def refit(response: Any, multiplicity: Any) -> Refit:
        root = np.ones(len(exog)) * (1 if weights is None else weights)
        root = np.sqrt(root * (1 if multiplicity is None else multiplicity))
        estimate = np.linalg.lstsq(exog * root[:, None], response * root)[0]
        return Refit(estimate, exog @ estimate)

    return MeanFit(
        as_floats(inner.endog),
        exog @ params,
        exog,
        params,
        tuple(inner.exog_names),
        rows,
        found[0],
        inner.endog_names,
        type(inner).__name__,
        getattr(inner, "formula", None),
        weights,
        refit=refit,
        aic=model.aic,
        bic=model.bic,
        notes=found[1],
    )
