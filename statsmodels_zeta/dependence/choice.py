"""From ``cov_type`` and ``cov_kwds`` to the dependence between rows."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import READERS, Dependence

_ALIASES = dict.fromkeys(["nonrobust", "HC0", "HC1", "HC2", "HC3"], "iid")


def choose_dependence(
    fit: MeanFit,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    noise: FloatArray | None = None,
) -> Dependence:
    """Return the dependence that the user declared, or that the fit declared, or that is found.

    Parameters
    ----------
    fit : MeanFit
    cov_type : str
        ``"auto"``, ``"iid"``, ``"block"``, ``"HAC"``, ``"cluster"``, ``"hac-panel"``,
        ``"hac-groupsum"`` or ``"spatial"``.
    cov_kwds : mapping, optional
        Its options. They add to the fit's own, if the fit declared the same type.
    noise : ndarray, optional
        The residuals net of smooth misfit, from which automatic lengths are chosen.

    Returns
    -------
    Dependence
        Blocks of length 1 are returned as ``Independent``.
    """
    if not isinstance(cov_kwds, Mapping | None):
        raise ValueError(f"cov_kwds must be a dict, received {type(cov_kwds).__name__}")
    name = check_choice("cov_type", cov_type, ["auto", *READERS, *_ALIASES])
    inherited = "block" if fit.cov_type in ("auto", *_ALIASES) else fit.cov_type
    name = inherited if name == "auto" else _ALIASES.get(name, name)
    keys = list(signature(READERS[name]).parameters.values())[2:]
    required = {key.name: key.default is Parameter.empty for key in keys}
    check_keys(f"cov_kwds for cov_type={name!r}", cov_kwds or {}, required)
    options = {k: v for k, v in fit.cov_kwds.items() if name == inherited and k in required}
    options.update(cov_kwds or {})
    if absent := [key for key in required if required[key] and options.get(key) is None]:
        raise ValueError(f"cov_type={name!r} needs {' and '.join(map(repr, absent))} in cov_kwds")
    return READERS[name](fit, noise, **options)


def is_undeclared(fit: MeanFit, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> bool:
    """Whether neither the user nor the fit says how rows depend on each other."""
    return str(cov_type).lower() == fit.cov_type == "auto" and not cov_kwds


def is_independent(cov_type: str) -> bool:
    """Whether the user says that rows are independent, so that nothing is to be inferred."""
    return str(cov_type).lower() in ("iid", *map(str.lower, _ALIASES))
