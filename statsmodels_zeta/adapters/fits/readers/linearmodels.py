"""Readers of linearmodels' ``PanelOLS``, ``AbsorbingLS``, ``PooledOLS`` and ``RandomEffects``."""

import re
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import Found, listed
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.effects import absorbed_draft, read_factors
from statsmodels_zeta.adapters.fits.estimators import LeastSquares
from statsmodels_zeta.adapters.fits.regressors import (
    Regressors,
    least_squares_draft,
    linear_draft,
    linear_estimate,
)
from statsmodels_zeta.adapters.formulas.engines import read_terms
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.recovery import Recovery
from statsmodels_zeta.adapters.formulas.syntax import sides
from statsmodels_zeta.adapters.rows import Aligner, as_table, rows_from
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import BoolArray, as_floats
from statsmodels_zeta.core.checks import check_parameters
from statsmodels_zeta.core.errors import UnsupportedFitError

_EFFECTS = re.compile(r"\+?\s*\b(Entity|Time|Fixed)Effects\b")
_KERNELS = {"newey-west": "bartlett", "gallant": "parzen"}


class _PanelDesign(Regressors):
    """The data of a linearmodels fit, which keeps its columns but not the frame behind them."""

    def __init__(
        self, results: Any, data: Any, frames: list[pd.DataFrame], kept: BoolArray
    ) -> None:
        check_parameters(len(results.params))
        dependent, exog, weights = frames
        self.model_name = type(results.model).__name__
        self.response_name = str(dependent.columns[0])
        self.formula = getattr(results.model, "formula", None)
        self.names, self.params = tuple(map(str, results.params.index)), results.params.to_numpy()
        self.response = np.array(dependent.iloc[:, 0], dtype=float)
        self.exog = np.array(exog[results.params.index], dtype=float)
        self.fitted = self.response - np.ravel(results.resids)
        self.weights = as_floats(weights.iloc[:, 0]) if results.model._is_weighted else None
        labels, frame = dependent.index, as_table(data)
        own = dict(zip(self.names, self.exog.T, strict=True)), pd.DataFrame(index=labels)
        tables = own if frame is None else (frame, *own)
        aligner = Aligner(labels, np.flatnonzero(kept), len(kept), tables)
        self.rows = rows_from(aligner)
        if frame is not None:
            self._read_frame(pd.DataFrame(frame), aligner)

    def _read_frame(self, frame: pd.DataFrame, aligner: Aligner) -> None:
        """Check ``frame`` against the fit, and recover the variables of its formula."""
        places = aligner.column("data", pd.Series(np.arange(len(frame)), frame.index))
        name = self.response_name
        agrees = name not in frame or np.array_equal(frame[name].iloc[places], self.response)
        if agrees and self.formula and self.names:
            from formulaic import model_matrix

            terms = "0 + " + _EFFECTS.sub("", sides(self.formula)[1])
            with np.errstate(all="ignore"):
                whole = model_matrix(terms, frame, context=caller_namespace(), na_action="ignore")
            matrix = pd.DataFrame(whole).iloc[places]
            agrees = np.allclose(matrix.reindex(columns=self.names), self.exog, 1e-9, 0)
            if agrees:
                found, columns = read_terms(whole.model_spec), matrix.to_numpy(float)
                self._recovery = Recovery(
                    found, self.formula, frame, len(frame), places, columns, list(matrix)
                )
        if not agrees:
            raise ValueError(
                "data does not line up with the fit: its columns differ on the rows that were "
                "fitted. Pass the frame with its original index and values"
            )

    def variables(self, extra: Any, width: int | None = None) -> Found:
        found, notes = super().variables(extra, width)
        terms = [c.name for c in found if not (c.levels or c.name.isidentifier())]
        if self.formula and self._recovery is None and terms:
            notes += (
                f"The fit does not keep the variables behind {listed(terms)}, so those columns "
                "are used; pass the frame as data= to use the raw ones.",
            )
        return found, notes

    def draft_with(self, effects: dict[str, Any], **fields: Any) -> Draft:
        """Return the draft of a least-squares fit that absorbs ``effects``."""
        if not effects:
            return least_squares_draft(self, self.params, self.weights, **fields)
        within = Within(read_factors(effects), self.weights)
        return absorbed_draft(self, within, (self.params, self.fitted), self.weights, **fields)


def _panel_design(results: Any, data: Any) -> _PanelDesign:
    model, kept = results.model, np.array(results.model._not_null)
    if model._singleton_index is not None:
        kept[kept] = ~model._singleton_index
    frames = [part.dataframe for part in (model.dependent, model.exog, model.weights)]
    return _PanelDesign(results, data, frames, kept)


def _clustered(clusters: Any) -> dict[str, Any]:
    groups = np.array(clusters).reshape(len(clusters), -1)
    groups = groups[:, 0] if groups.shape[1] == 1 else groups
    return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}


def _lagged(cov_type: str, kernel: str, bandwidth: float, **options: Any) -> dict[str, Any]:
    options |= {"kernel": _KERNELS.get(kernel, kernel), "maxlags": int(bandwidth)}
    return {"cov_type": cov_type, "cov_kwds": options}


def _panel_dependence(results: Any) -> dict[str, Any]:
    cov = results._deferred_cov.__self__
    if hasattr(cov, "_clusters"):
        return _clustered(cov._clusters)
    cov_type = {"DriscollKraay": "hac-groupsum", "ACCovariance": "hac-panel"}.get(
        type(cov).__name__
    )
    if cov_type is None:
        return {}
    time, groups = np.ravel(cov._time_ids), np.ravel(cov._entity_ids)
    return _lagged(cov_type, cov._kernel, cov._bw, time=time, groups=groups)


@reads("PanelOLS", "PooledOLS", package="linearmodels")
def _panel(results: Any, data: Any) -> Draft:
    model, effects = results.model, {}
    index = model.dependent.index
    for level, kind in enumerate(["entity", "time"]):
        if getattr(model, f"{kind}_effects", False):
            effects[str(index.names[level] or kind)] = index.get_level_values(level)
    if getattr(model, "other_effects", False):
        effects |= {str(name): c for name, c in model._other_effect_cats.dataframe.items()}
    return _panel_design(results, data).draft_with(effects, **_panel_dependence(results))


@reads("RandomEffects", package="linearmodels")
def _random_effects(results: Any, data: Any) -> Draft:
    """Measure the mean over the random effects, as for a mixed model."""
    design = _panel_design(results, data)
    entities = design.rows.labels.get_level_values(0)
    factors, theta = read_factors({"entity": entities}), results.theta.loc[entities].to_numpy()
    means = design.exog - Within(factors, design.weights)(design.exog)
    estimator = LeastSquares(
        **linear_estimate(design, design.params),
        weights=design.weights,
        instruments=design.exog - theta * (2 - theta) * means,  # quasi-demeaned twice
    )
    dependence = _panel_dependence(results) or _clustered(factors[0].values)
    return linear_draft(design, estimator, **dependence)


@reads("AbsorbingLS", package="linearmodels")
def _absorbing(results: Any, data: Any) -> Draft:
    model, config = results.model, results.cov_config
    absorbed = model._absorb_inter
    if absorbed.cont.shape[1] or model._interaction_list:
        raise UnsupportedFitError(
            "AbsorbingLS is read only if it absorbs factors; make labels categorical with "
            "astype('category'), and move continuous variables and interactions to exog"
        )
    frames = [part.pandas for part in (model.dependent, model.exog, model.weights)]
    design = _PanelDesign(results, data, frames, ~np.asarray(model._drop_locs))
    dependence = {}
    if config.get("clusters") is not None:
        dependence = _clustered(config["clusters"])
    elif "bandwidth" in config:
        dependence = _lagged("HAC", config["kernel"], config["bandwidth"])
    return design.draft_with({str(name): c for name, c in absorbed.cat.items()}, **dependence)
