"""Readers of pyfixest's ``feols``, ``fepois`` and ``quantreg``."""

import ast
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.families import links, varfuncs

from statsmodels_zeta.adapters.fits.criteria import criteria
from statsmodels_zeta.adapters.fits.drafts import Draft, reads
from statsmodels_zeta.adapters.fits.effects import absorbed_draft, read_factors
from statsmodels_zeta.adapters.fits.equations import QuasiLikelihood, draw_poisson
from statsmodels_zeta.adapters.fits.estimators import (
    IndexEstimator,
    product,
    sum_of_squares,
)
from statsmodels_zeta.adapters.fits.readers.quantiles import quantile_draft
from statsmodels_zeta.adapters.fits.regressors import (
    Regressors,
    least_squares_draft,
    linear_draft,
)
from statsmodels_zeta.adapters.fits.weighting import is_whole
from statsmodels_zeta.adapters.formulas.engines import Factor, FormulaTerm, read_terms
from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.recovery import Recovery
from statsmodels_zeta.adapters.formulas.scopes import Scope
from statsmodels_zeta.adapters.formulas.syntax import callee, column_name, parse
from statsmodels_zeta.adapters.rows import Aligner, as_column, as_table, rows_from
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, as_floats, as_ints
from statsmodels_zeta.core.checks import check_parameters


def _expanded(term: FormulaTerm, table: Any) -> FormulaTerm:
    """Rewrite ``i(a, b)`` as the product ``C(a):b``, whose variables it has."""
    factors = []
    for factor in term.factors:
        node: Any = parse(factor.code)
        if callee(node) != "i":
            factors.append(factor)
            continue
        named = [keyword.value for keyword in node.keywords if keyword.arg == "var2"]
        for number, part in enumerate([*node.args[:2], *named]):
            name, code = column_name(part), ast.unparse(part)
            is_factor = number == 0 or (name in table and table[name].dtype.kind not in "biuf")
            code = f"C({code})" if is_factor else code
            factors.append(
                Factor(code, is_factor, factor.namespace, partial(Scope.evaluate, node=part))
            )
    return FormulaTerm(tuple(factors), term.columns)


class _FixestDesign(Regressors):
    """The data of a pyfixest fit. It keeps only the demeaned design, so the formula is run again.

    It keeps only the rows that it used, and numbers them; ``data`` restores the rest.
    """

    def __init__(self, fit: Any, data: Any) -> None:
        if not hasattr(fit, "_Y_untransformed"):
            raise ValueError("the fit has no residuals, as lean=True removed them; fit it again")
        check_parameters(len(fit._coefnames))
        self.fit, self.formula, self.model_name = fit, fit._fml, fit._method.partition("_")[0]
        positions = as_ints(fit._Y_untransformed.index)
        observed = as_floats(fit._Y_untransformed.iloc[:, 0])
        supplied = len(positions) + len(fit._na_index)
        kept = ~np.isin(positions, fit.na_index)  # a Poisson fit drops separated rows later
        self.positions, self.response = positions[kept], observed[kept]
        self.response_name, self.names = str(fit._depvar), tuple(map(str, fit._coefnames))
        self.params = np.array(fit._beta_hat, dtype=float)
        self.offset = 0.0 if fit._offset_df is None else as_floats(fit._offset_df.iloc[:, 0])
        self.extra = {fit._offset_name: self.offset} if np.ptp(self.offset) > 0 else {}
        given = None if fit._weights_df is None else as_floats(fit._weights_df.iloc[:, 0])
        repeats = fit._weights_type == "fweights"
        self.weights = None if repeats else given
        self.frequencies = given if repeats else None
        stored = getattr(fit, "_data", None)
        if stored is None and data is None:
            raise ValueError("the fit keeps no data, as store_data=False; pass its frame as data=")
        frame = None if data is None else self._lined_up(pd.DataFrame(as_table(data)), supplied)
        tables = [table for table in (frame, stored) if table is not None]
        labels = pd.Index(self.positions) if frame is None else frame.index[self.positions]
        # Without the user's labels, columns go by position.
        own = {} if stored is None else {name: as_column(c) for name, c in stored.items()}
        found = (own,) if frame is None else (frame, own)
        self.rows = rows_from(Aligner(labels, self.positions, supplied, found, frame is not None))
        self.within = None
        if factors := read_factors(self._effects(stored)):
            mean = fit._Y_hat_response if self.model_name == "fepois" else None
            self.within = Within(factors, product(given, mean))
        if not any(self._rebuild(table) for table in reversed(tables)):
            raise ValueError(
                f"the formula {self.formula!r} no longer gives the fitted values. Pass the frame "
                "as it was fitted in data=, which a lag needs, or put such terms in columns"
            )

    def _lined_up(self, frame: pd.DataFrame, supplied: int) -> pd.DataFrame:
        fit, name = self.fit, self.response_name
        if fit._sample_split_var in frame and len(frame) != supplied:
            split = frame[fit._sample_split_var]
            frame = frame[
                split.notna() if split.count() == supplied else split == fit._sample_split_value
            ]
        if len(frame) != supplied or (
            name in frame and not np.array_equal(frame[name].iloc[self.positions], self.response)
        ):
            raise ValueError(
                f"data does not line up with the fit, which was given {supplied} rows. Pass the "
                "frame with its original order and values"
            )
        return frame

    def _effects(self, stored: Any) -> dict[str, Any]:
        if not self.fit._has_fixef:
            return {}
        names = [name.strip() for name in self.fit._fixef.split("+")]
        effects = dict(zip(names, np.asarray(self.fit._fe).T, strict=True))
        # Its codes serve where the labels are not kept.
        labels = {} if stored is None else stored
        return {name: labels.get(name.replace("^", "_"), codes) for name, codes in effects.items()}

    def _rebuild(self, table: pd.DataFrame) -> bool:
        """Take the design and the variables from ``table``, if it gives the fitted values."""
        from formulaic.errors import FormulaicError
        from pyfixest.estimation.formula.factor_interaction import factor_interaction

        spec = deepcopy(self.fit._model_spec["second_stage"].rhs)
        # i() cannot encode again from its own state.
        state = {code: kept for code, kept in spec.encoder_state.items() if code[:2] != "i("}
        spec = spec.update(encoder_state=state, structure=None)
        context = {"i": factor_interaction, **self.fit._context}
        table = table.reset_index(drop=True)
        places = np.arange(len(table)) if len(table) == len(self.response) else self.positions
        try:
            with warnings.catch_warnings(action="ignore"):  # they were given at the fit
                built = spec.get_model_matrix(table, context={**caller_namespace(), **context})
            matrix = pd.DataFrame(built).reindex(places)
            whole = matrix.to_numpy(float)
            self.exog = whole[:, list(map(matrix.columns.get_loc, self.names))]
        except (FormulaicError, KeyError, ValueError):  # a level may be on dropped rows only
            return False
        if not (np.isfinite(self.exog).all() and self._gives_fitted()):
            return False
        terms = [_expanded(term, table) for term in read_terms(built.model_spec, context=context)]
        self._recovery = Recovery(
            terms, self.formula, table, len(table), places, whole, list(matrix)
        )
        return True

    def _gives_fitted(self) -> bool:
        """Whether the design leaves nothing of the library's linear predictor but effects."""
        predictor = self.exog @ self.params
        rest = np.ravel(self.predictor) - self.offset - predictor
        if self.within is not None:
            rest = self.within(rest[:, None])[:, 0]
        spread = sum_of_squares(predictor - predictor.mean()) + sum_of_squares(self.fit.resid())
        return sum_of_squares(rest) <= 1e-8 * spread

    @cached_property
    def predictor(self) -> FloatArray:
        """The library's linear predictor, with the effects and any offset."""
        if self.model_name == "fepois":
            return np.log(self.fit._Y_hat_response)
        return self.response - np.ravel(self.fit.resid())

    def dependence(self) -> dict[str, Any]:
        """Return the ``cov_type`` and ``cov_kwds`` that the fit declared."""
        fit, align = self.fit, self.rows.align
        if fit._is_clustered:
            ways = [as_column(fit._cluster_df[name]) for name in fit._clustervar]
            groups = align("groups", ways[0] if len(ways) == 1 else ways)
            return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        if fit._vcov_type != "HAC":
            return {}
        named = {"time": fit._time_id, "groups": fit._panel_id}
        options = {key: align(key, name) for key, name in named.items() if name is not None}
        cov_type = "hac-panel" if "groups" in options else "HAC"
        if fit._lag is not None:
            options["maxlags"] = int(fit._lag)
        cov_type = "hac-groupsum" if fit._vcov_type_detail == "DK" else cov_type
        return {"cov_type": cov_type, "cov_kwds": options}


@reads("Feols", package="pyfixest", is_results=True)
def _feols(fit: Any, data: Any) -> Draft:
    design = _FixestDesign(fit, data)
    fields = {"weights": design.weights, "frequencies": design.frequencies, **design.dependence()}
    if design.within is not None:
        return absorbed_draft(design, design.within, (design.params, design.predictor), **fields)
    return least_squares_draft(design, design.params, **fields)


@reads("Fepois", package="pyfixest", is_results=True)
def _fepois(fit: Any, data: Any) -> Draft:
    design, mean = _FixestDesign(fit, data), np.array(fit._Y_hat_response, dtype=float)
    weights, frequencies = design.weights, design.frequencies
    fields = {"weights": weights, "frequencies": frequencies, **design.dependence()}
    fields["extra"] = design.extra
    if design.within is not None:
        return absorbed_draft(design, design.within, (design.params, mean), poisson=True, **fields)
    estimator = IndexEstimator(
        exog=design.exog,
        params=design.params,
        index=design.predictor,
        weights=product(weights, frequencies),
        response=design.response,
        equation=QuasiLikelihood(links.Log(), varfuncs.mu),
    )
    count = len(mean) if frequencies is None else frequencies.sum()
    draft = linear_draft(
        design,
        estimator,
        partial(criteria, fit._loglik, len(design.params), count),
        fitted=mean,
        jacobian=design.exog * mean[:, None],
        linear=False,
        link_slope=mean,
        simulate=partial(draw_poisson, mean, 1.0) if is_whole(design.response) else None,
        **fields,
    )
    return replace(draft, variance=mean.copy, prefers_pearson=True)


@reads("Quantreg", package="pyfixest", is_results=True)
def _quantreg(fit: Any, data: Any) -> Draft:
    design = _FixestDesign(fit, data)
    return quantile_draft(design, design.params, float(fit._quantile), **design.dependence())
