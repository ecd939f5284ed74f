"""Functions of a fit's parameters, with delta-method and profile-likelihood intervals."""

import ast
import re
from collections.abc import Callable, Mapping
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.formulas.syntax import names_in, parse
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.derivatives import jacobian
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.nonlinear.estimates import NonlinearEstimates
from statsmodels_zeta.models.nonlinear.expression import FUNCTIONS
from statsmodels_zeta.models.nonlinear.groups import GroupedMean
from statsmodels_zeta.models.nonlinear.profile import ProfileLikelihood
from statsmodels_zeta.models.nonlinear.specification import NonlinearSpecification

Quantity = Callable[[Any], Any]


def _by_position(text: str, positions: Mapping[str, int]) -> str:
    """Write ``_p[k]`` for each whole name; the longest go first, as one may begin with another."""
    names = "|".join(map(re.escape, sorted(positions, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])({names})(?![\w\[(])", lambda m: f"_p[{positions[m[0]]}]", text)


def _compile(text: str, positions: Mapping[str, int], namespace: Mapping[str, Any]) -> Quantity:
    tree = parse(_by_position(text, positions), caret="**")
    known = {"pi": np.pi, "np": np} | dict(namespace) | FUNCTIONS
    used = set(chain(*names_in(tree)))
    if unknown := sorted(used - {"_p", *known}):
        raise ValueError(
            f"{text!r} uses {listed(unknown)}, which is not a parameter, or not at that level; the "
            f"parameters are {listed(positions, 20)}"
        )
    if "_p" not in used:
        raise ValueError(f"{text!r} uses none of the parameters, which are {listed(positions, 20)}")
    return eval(f"lambda _p: {ast.unparse(tree)}", {name: known[name] for name in used - {"_p"}})


def read_quantities(
    quantities: Any, model: NonlinearSpecification, namespace: Mapping[str, Any]
) -> dict[str, Quantity]:
    """Return functions of the array of parameters, by label."""
    if isinstance(quantities, str) or callable(quantities):
        quantities = [quantities]
    if isinstance(quantities, list | tuple):
        quantities = {getattr(each, "__name__", each): each for each in quantities}
    if not (isinstance(quantities, Mapping) and quantities):
        raise ValueError("derived needs an expression or a function, or a list or dict of them")
    names = model.exog_names
    found: dict[str, Any] = {}
    positions = {name: index for index, name in enumerate(names)}
    vary, levels = (
        (model.mean.vary, model.mean.levels) if isinstance(model.mean, GroupedMean) else ({}, {})
    )
    for label, each in quantities.items():
        if not (isinstance(each, str) or callable(each)):
            raise ValueError(f"{label!r} must be an expression or a function, received {each!r}")
        if callable(each):
            found[label] = lambda params, each=each: each(pd.Series(params, names))
            continue
        bare = [name for name in vary if _by_position(each, {name: 0}) != each]
        columns = list(dict.fromkeys(vary[name] for name in bare))
        for cell in product(*(levels[column] for column in columns)):
            own = {name: positions[f"{name}[{cell[columns.index(vary[name])]}]"] for name in bare}
            key = f"{label} [{', '.join(map(str, cell))}]" if cell else label
            found[key] = _compile(each, positions | own, namespace)
    return found


class DerivedResults:
    """Functions of the parameters, from :meth:`NonlinearResults.derived`.

    Attributes
    ----------
    estimate, bse : Series
        The standard errors come from the delta method, under the fit's covariance.

    Examples
    --------
    >>> from statsmodels_zeta import NonlinearModel
    >>> fit = NonlinearModel([2.1, 3.2, 5.1, 6.6, 8.0], [1, 2, 4, 8, 16], "michaelis_menten").fit()
    >>> fit.derived("vmax / km").conf_int(method="profile").round(1)
                 0    1
    vmax / km  2.2  2.9
    """

    def __init__(self, fit: NonlinearEstimates, quantities: Mapping[str, Quantity]) -> None:
        self._fit, self._quantities, params = fit, quantities, fit.params.to_numpy()
        with np.errstate(all="ignore"):
            values = {label: quantity(params) for label, quantity in quantities.items()}
        for label, value in values.items():
            if np.ndim(value) or not np.isfinite(value):
                raise ValueError(
                    f"{label!r} must be one finite number at the estimates, but is {value}"
                )
        self.estimate = pd.Series(values, dtype=float)
        slopes = np.vstack([jacobian(quantity, params) for quantity in quantities.values()])
        self._covariance = fit._contrast_covariance(slopes)
        self.bse = pd.Series(np.sqrt(self._covariance.diagonal()), self.estimate.index)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates."""
        return pd.DataFrame(self._covariance, self.bse.index, self.bse.index, copy=True)

    def conf_int(self, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """Return intervals, with the lower limits in column 0 and the upper in column 1.

        Parameters
        ----------
        alpha : float
        method : {"wald", "profile"}
            Symmetric intervals, or the values that an F test does not reject, as in R's
            ``confint``. A profile's limit may be infinite, or a bound.
        """
        fit, critical = self._fit, self._fit.critical_value(alpha)
        if check_choice("method", method, ["wald", "profile"]) == "wald":
            reach = critical * self.bse
            return pd.DataFrame({0: self.estimate - reach, 1: self.estimate + reach})
        if not fit.converged:
            raise ValueError(f"a profile needs a minimum. {fit.trouble}")
        if fit.cov_type not in ("nonrobust", "fixed scale"):
            raise ValueError(
                "a profile assumes independent errors whose variances the weights describe, unlike "
                f"cov_type={fit.cov_type!r}; use method='wald', or bootstrap()"
            )
        limits = np.full((len(self.bse), 2), np.nan)
        with serial_blas(), np.errstate(all="ignore"):
            optimum = fit._optimum()
            for row, quantity, error in zip(
                limits, self._quantities.values(), self.bse, strict=True
            ):
                if error > 0:
                    profile = ProfileLikelihood(optimum, quantity, error, fit.scale)
                    row[:] = profile.limit(-critical), profile.limit(critical)
        return pd.DataFrame(limits, self.bse.index)

    def summary_frame(self, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """Return ``estimate``, ``bse``, ``ci_lower`` and ``ci_upper``; see :meth:`conf_int`."""
        limits = self.conf_int(alpha, method).set_axis(["ci_lower", "ci_upper"], axis=1)
        return pd.DataFrame({"estimate": self.estimate, "bse": self.bse}).join(limits)

    def summary(self, alpha: float = 0.05, method: str = "wald") -> Summary:
        """Return the table of :meth:`summary_frame`, with how it was made."""
        fit, table = self._fit, self.summary_frame(alpha, method)
        facts = [
            ("Dep. Variable", fit.model.endog_names),
            ("Covariance Type", fit.cov_type),
            ("Intervals", "delta method" if method.lower() == "wald" else "profile likelihood"),
            ("Level", f"{100 * (1 - alpha):g}%"),
        ]
        return Summary("Derived Quantities", facts, [table], [fit.trouble] * bool(fit.trouble))
