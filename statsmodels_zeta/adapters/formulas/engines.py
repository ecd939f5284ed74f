"""One view of the terms that patsy or formulaic made of a formula."""

from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.adapters.formulas.namespaces import caller_namespace
from statsmodels_zeta.adapters.formulas.scopes import chained
from statsmodels_zeta.adapters.formulas.syntax import quoted


@dataclass(frozen=True, eq=False)
class Factor:
    """One expression of a formula, such as ``x``, ``C(g)`` or ``bs(x, df=4)``.

    Attributes
    ----------
    code : str
        Awkward names are inside ``Q()`` or backticks.
    categorical : bool
    namespace : mapping
        Where names that are not columns are found.
    evaluate : callable
        ``evaluate(scope)`` returns its values, with the knots and centres of the fit.
    guessed : bool
        Whether it uses variables that the engine did not keep, so that ``namespace`` is a guess.
    """

    code: str
    categorical: bool
    namespace: Mapping[str, Any]
    evaluate: Callable[[Any], Any]
    guessed: bool = False


class FormulaTerm(NamedTuple):
    """A product of factors, and its columns in the design."""

    factors: tuple[Factor, ...]
    columns: slice


def as_array(values: Any) -> Any:
    """Return what a transform gave, without formulaic's wrapper or its dict of columns."""
    values = getattr(values, "__wrapped__", values)
    return np.column_stack(list(values.values())) if isinstance(values, dict) else values


def _evaluate_patsy(state: Mapping[str, Any], scope: Any) -> Any:
    return eval(state["eval_code"], {}, ChainMap(state["transforms"], scope))


def _patsy_terms(info: Any) -> list[FormulaTerm]:
    factors = {
        factor: Factor(
            factor.code,
            found.type == "categorical",
            chained(found.state["eval_env"].namespace),
            partial(_evaluate_patsy, found.state),
        )
        for factor, found in info.factor_infos.items()
    }
    return [
        FormulaTerm(tuple(factors[factor] for factor in term.factors), columns)
        for term, columns in info.term_slices.items()
    ]


def _evaluate_formulaic(code: str, spec: Any, scope: Any) -> Any:
    from formulaic.utils.stateful_transforms import stateful_eval

    return as_array(stateful_eval(code, scope, None, deepcopy(spec.transform_state), spec))


def _formulaic_terms(spec: Any, context: dict[str, Any]) -> list[FormulaTerm]:
    from formulaic.transforms import TRANSFORMS

    namespace = chained(context, caller_namespace(), TRANSFORMS)
    factors = {}
    for factor, variables in spec.factor_variables.items():
        code = quoted(factor.expr) if factor.eval_method.value == "lookup" else factor.expr
        if factor.expr in spec.encoder_state:
            factors[factor] = Factor(
                code,
                spec.encoder_state[factor.expr][0].value == "categorical",
                namespace,
                partial(_evaluate_formulaic, code, spec),
                any(name.source == "context" and not name.startswith("np.") for name in variables),
            )
    return [
        FormulaTerm(tuple(factors[factor] for factor in term.factors if factor in factors), columns)
        for term, columns in spec.term_slices.items()
    ]


def read_terms(
    spec: Any, columns: Collection[str] | None = None, context: Mapping[str, Any] | None = None
) -> list[FormulaTerm]:
    """Return the terms that use data, from patsy's ``DesignInfo`` or formulaic's ``ModelSpec``.

    ``columns`` names those of the design, which may have lost some to ``drop_cols=``. ``context``
    holds variables that formulaic was given.
    """
    is_patsy = hasattr(spec, "factor_infos")
    terms = _patsy_terms(spec) if is_patsy else _formulaic_terms(spec, dict(context or {}))
    if columns is not None and len(columns) < len(spec.column_names):
        place = np.cumsum([0, *(name in columns for name in spec.column_names)]).tolist()
        terms = [
            FormulaTerm(parts, slice(place[old.start], place[old.stop])) for parts, old in terms
        ]
    return [term for term in terms if term.factors and term.columns.stop > term.columns.start]
