"""Fit a model again with more terms, and with its own family, weights, effects and covariance.

A recipe keeps the arguments of the fit, but neither the model nor its results.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy
import statsmodels.formula
from statsmodels.regression.linear_model import OLS

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.fits.settings import is_regularized
from statsmodels_zeta.adapters.formulas.bars import split_bar
from statsmodels_zeta.adapters.formulas.matrices import build_model
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace, using_names
from statsmodels_zeta.adapters.formulas.syntax import factors_in, names_in
from statsmodels_zeta.adapters.rows import aligner_of, as_table, is_table
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.records import MeanFit

_ROBUST = ("groups", "time", "maxlags", "weights_func", "use_correction", "scale")
_NOT_ARGUMENTS = ("missing_idx", "formula", "model_spec", "design_info", "n_trials", "cholsigmainv")
_LIKELIHOODS = ("Logit", "Probit", "Poisson", "NegativeBinomial", "NegativeBinomialP")
_PANEL_COVARIANCES = {
    "HomoskedasticCovariance": "unadjusted",
    "HeteroskedasticCovariance": "robust",
    "ClusteredCovariance": "clustered",
    "DriscollKraay": "kernel",
    "ACCovariance": "autocorrelated",
}


class Addition(NamedTuple):
    """What is added: a whole formula if there is one, and the new columns on the fit's rows."""

    formula: str | None
    columns: pd.DataFrame


class Extended(NamedTuple):
    """The library's own results, and the model and data from which to read their record."""

    results: Any
    model: Any
    data: Any = None


@dataclass(frozen=True, eq=False)
class Recipe:
    """``refit(addition, fit)`` returns the extended fit, or None if that addition cannot be made.

    A formula finds its variables in ``table``, and then in ``names``.
    """

    refit: Callable[[Addition, MeanFit], Extended | None]
    table: Any = None
    names: Mapping[str, Any] = field(default_factory=dict)


def recipe_of(model: Any, data: Any) -> Recipe | None:
    """Return the recipe of a fit or a formula, or None if it is of a kind that has none."""
    data = _snapshot(data)
    if isinstance(model, str):
        return Recipe(partial(_formula, data, names := _names(model)), data, names)
    results = getattr(model, "_results", model)
    library = type(results).__module__.partition(".")[0]
    make = {"statsmodels": _statsmodels, "pyfixest": _pyfixest, "linearmodels": _linearmodels}
    return make[library](results, data) if library in make else None


def _snapshot(data: Any) -> Any:
    """Return a frame that a later sort of the user's does not move."""
    table = as_table(data)
    return table.copy(deep=False) if isinstance(table, pd.DataFrame) else table and dict(table)


def _names(formula: str, spec: Any = None) -> dict[str, Any]:
    """Return the objects outside the data that a formula mentions, and NumPy."""
    states = (info.state for info in getattr(spec, "factor_infos", {}).values())
    visible: Any = ChainMap(*(state["eval_env"].namespace for state in states), caller_namespace())  # type: ignore[arg-type]
    variables, functions = names_in(*factors_in(split_bar(formula)[0]))
    return {name: visible[name] for name in variables + functions if name in visible} | {"np": np}


def _from_formula(kind: Any, formula: str, table: Any, names: Any, **arguments: Any) -> Any:
    is_new = hasattr(statsmodels.formula, "options")
    with np.errstate(all="ignore"):  # on rows that are dropped
        scope = names if is_new else patsy.EvalEnvironment([names])
        return kind.from_formula(formula, data=table, eval_env=scope, **arguments)


def _on_same_rows(
    kind: Any, formula: str, table: Any, names: Any, arguments: Mapping[str, Any], rows: Any
) -> Any:
    """Build the model from all of the table if its formula drops the other rows, as lags need."""
    table = pd.DataFrame(table)
    if len(rows) < len(table) and "groups" not in arguments:
        filled = {
            name: pd.Series(value, rows).reindex(range(len(table))).to_numpy()
            for name, value in arguments.items()
            if np.shape(value) == rows.shape
        }
        model = _from_formula(kind, formula, table, names, **{**arguments, **filled})
        if len(model.endog) == len(rows):
            return model
    table = table if len(rows) == len(table) else table.iloc[rows]
    return _from_formula(kind, formula, table, names, **arguments)


def _formula(table: Any, names: Any, addition: Addition, fit: MeanFit) -> Extended | None:
    """Fit by OLS. Absorbed effects are taken out of the columns first."""
    labels, positions, table = fit.rows.labels, fit.rows.positions, pd.DataFrame(table)
    if addition.formula is None and fit.absorbed:
        return None
    if addition.formula is None:
        exog = pd.DataFrame(fit.jacobian, columns=list(fit.param_names)).join(addition.columns)
        model = OLS(pd.Series(fit.response, labels, name=fit.response_name), exog.set_axis(labels))
    elif not fit.absorbed:
        with using_names(names):
            model = build_model(addition.formula, table).model
            if len(model.endog) > fit.nobs:  # other rows lack a covariate that was chosen
                model = build_model(addition.formula, table.iloc[positions]).model
    else:
        is_kept = np.where(np.isin(np.arange(len(table)), positions), 1.0, np.nan)
        with using_names(names):
            record = read_fit(addition.formula, table, covariates=is_kept, need_covariates=False)
        within: Any = Within.of(record)
        net = within(np.column_stack([record.response, record.jacobian]))
        net = pd.DataFrame(net, labels, [record.response_name, *record.param_names])
        model = OLS(net.iloc[:, 0], net.iloc[:, 1:], hasconst=False)
        model.df_resid = len(net) - len(record.params) - within.absorption.rank
        return Extended(model.fit(**_declared(fit)), record)
    return Extended(results := model.fit(**_declared(fit)), results)


def _declared(fit: MeanFit) -> dict[str, Any]:
    """Return the covariance that was asked of the analysis, for a formula that had none."""
    return {} if fit.cov_type == "auto" else {"cov_type": fit.cov_type, "cov_kwds": fit.cov_kwds}


def _fit_options(results: Any) -> dict[str, Any] | None:
    """Return the arguments of ``fit`` that decide the estimate and its covariance."""
    model, name = results.model, type(results.model).__name__
    if name == "QuantReg":
        return {"q": results.q}
    if name == "RLM":
        return {key: results.fit_options[key] for key in ("cov", "scale_est")}
    if name == "GEE":
        return {"cov_type": results.cov_type}
    if name == "MixedLM":
        has_intercepts_only = model.k_vc == 0 and model.k_re == 1 and np.all(model.exog_re == 1)
        return {"reml": results.reml} if has_intercepts_only else None
    if name not in ("OLS", "WLS", "GLS", "GLM", *_LIKELIHOODS):
        return None
    declared = getattr(results, "cov_kwds", None) or {}
    keywords = {key: declared[key] for key in _ROBUST if declared.get(key) is not None}
    if str(results.cov_type).lower().startswith(("cluster", "hac-", "nw-")):
        keywords["df_correction"] = declared.get("adjust_df", True)
    options = {"cov_type": results.cov_type, "cov_kwds": keywords, "use_t": results.use_t}
    if results.cov_type == "nonrobust" and name in _LIKELIHOODS:
        options = {}
    if name == "GLM":
        return options | {"scale": model.scaletype}
    return options | ({"disp": 0, "maxiter": 500} if name in _LIKELIHOODS else {})


def _statsmodels(results: Any, data: Any) -> Recipe | None:
    model = results.model
    if is_regularized(results) or hasattr(results, "constraints"):
        return None
    if (options := _fit_options(results)) is None:
        return None
    given = model._get_init_kwds()
    arguments = {k: v for k, v in given.items() if k not in _NOT_ARGUMENTS and v is not None}
    if "scale_est" in options:
        arguments["M"] = model.M
    if "reml" in options:
        arguments = {"groups": model.groups}
    formula, table, names = getattr(model, "formula", None), None, {}
    if isinstance(formula, str) and is_table(model.data.frame):
        spec = vars(model.data).get("model_spec") or vars(model.data).get("design_info")
        table, names = _snapshot(model.data.frame), _names(formula, spec)
        if isinstance(data, pd.DataFrame) and data.index.equals(getattr(table, "index", None)):
            table = data.assign(**{name: table[name] for name in table if name not in data})
    arrays = model.data.orig_endog, model.exog, model.exog_names[: model.exog.shape[1]]
    build = partial(_extended, type(model), arguments, options, table, names, arrays)
    return Recipe(build, table, names)


def _extended(
    kind: Any,
    arguments: dict[str, Any],
    options: dict[str, Any],
    table: Any,
    names: dict[str, Any],
    arrays: tuple[Any, Any, list[str]],
    addition: Addition,
    fit: MeanFit,
) -> Extended:
    (endog, exog, columns), inner = arrays, aligner_of(fit.rows).inner
    exog = pd.DataFrame(exog, getattr(endog, "index", None), columns)
    # A working correlation is changed by fitting.
    arguments = arguments | deepcopy({k: v for k, v in arguments.items() if k == "cov_struct"})
    is_whole = table is not None and len(pd.DataFrame(table)) == len(exog)
    is_listed = all(np.ndim(value) < 2 for value in arguments.values())
    if addition.formula is not None and (is_whole or (inner is None and is_listed)):
        rows = np.arange(len(exog)) if is_whole else fit.rows.positions
        model = _on_same_rows(kind, addition.formula, table, names, arguments, rows)
    else:
        kept = np.arange(len(exog)) if inner is None else inner[1]
        old = exog.to_numpy()[kept]
        slope = np.sum(old * fit.jacobian, axis=1) / np.maximum(np.sum(old**2, axis=1), 1e-300)
        if not np.allclose(old * slope[:, None], fit.jacobian):
            raise ValueError("the arrays have changed since the model was fitted; fit it again")
        new = addition.columns.set_axis(kept).reindex(range(len(exog)), fill_value=0.0)
        model = kind(endog, pd.concat([exog, new.set_axis(exog.index)], axis=1), **arguments)
    results = model.fit(**options)
    return Extended(results, results)


def _pyfixest(fit: Any, data: Any) -> Recipe | None:
    table = getattr(fit, "_data", None) if data is None or fit._sample_split_var else data
    if table is None or fit._method not in ("feols", "fepois"):
        return None
    detail = fit._vcov_type_detail
    lags = {"lag": fit._lag, "time_id": fit._time_id, "panel_id": fit._panel_id}
    options = {
        "vcov": {detail: "+".join(fit._clustervar)} if fit._is_clustered else detail,
        "vcov_kwargs": {key: value for key, value in lags.items() if value is not None} or None,
        "weights": fit._weights_name,
        "weights_type": fit._weights_type,
        "ssc": fit._ssc_dict,
        "fixef_rm": "singleton" if fit._drop_singletons else "none",
        "context": {**_names(fit._fml), **fit._context},
    } | ({"offset": fit._offset_name} if fit._offset_name else {})
    return Recipe(partial(_fixest, fit._method, table, options), table, options["context"])


def _fixest(method: str, table: Any, options: Any, addition: Addition, _: Any) -> Extended | None:
    if addition.formula is None:
        return None
    results = getattr(import_module("pyfixest"), method)(addition.formula, table, **options)
    return Extended(results, results, table)


def _linearmodels(results: Any, data: Any) -> Recipe | None:
    model = results.model
    weights = model.weights if model._is_weighted else None
    if type(model).__name__ == "AbsorbingLS":
        frames = model.dependent.pandas, model.exog.pandas
        arguments = {"absorb": model._absorb_inter.cat, "weights": weights and weights.pandas}
        options = {key: value for key, value in results.cov_config.items() if key != "kappa"}
        options["cov_type"] = results.cov_type
        return Recipe(partial(_panel, type(model), frames, arguments, options), data)
    arguments = {"weights": weights}
    for name in ("entity_effects", "time_effects", "other_effects"):
        if getattr(model, name, False):
            arguments[name] = model._other_effect_cats if name == "other_effects" else True
    cov, index = results._deferred_cov.__self__, model.dependent.index
    options = {"cov_type": _PANEL_COVARIANCES[type(cov).__name__], "debiased": cov._debiased}
    if hasattr(cov, "_clusters"):
        options["clusters"] = pd.DataFrame(cov._clusters, index)
    if hasattr(cov, "_kernel"):
        options |= {"kernel": cov._kernel, "bandwidth": cov._bw}
    frames = model.dependent.dataframe, model.exog.dataframe[results.params.index]
    return Recipe(partial(_panel, type(model), frames, arguments, options), data)


def _panel(
    kind: Any, frames: Any, arguments: Any, options: Any, addition: Addition, _: Any
) -> Extended:
    dependent, exog = frames
    exog = pd.concat([exog, addition.columns.set_axis(exog.index)], axis=1)
    results = kind(dependent, exog, **arguments).fit(**options)
    return Extended(results, results)
