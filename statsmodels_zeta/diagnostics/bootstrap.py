"""The bootstrap of a fit's coefficients and of its index of inadequacy."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.diagnostics.bootstrap_results import BootstrapResults
from statsmodels_zeta.diagnostics.influence import (
    Influence,
    heading,
    measure_influence,
    read_coefficients,
)
from statsmodels_zeta.diagnostics.refits import Refitter
from statsmodels_zeta.diagnostics.schemes import SCHEMES, choose_scheme
from statsmodels_zeta.variance.choice import choose_dependence
from statsmodels_zeta.variance.dependence import Dependence

_ALIASES = dict.fromkeys(["moving_block", "moving-block", "moving block"], "block")


def bootstrap(
    fit: Any,
    scheme: str = "auto",
    *,
    data: Any = None,
    reps: int = 999,
    groups: Any = None,
    block_length: int | None = None,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> BootstrapResults:
    """Resample the data, and estimate the coefficients again each time.

    Parameters
    ----------
    fit : results, or a formula
    scheme : {"auto", "pairs", "wild", "cluster", "block", "stationary"}
        ``"auto"`` resamples rows, blocks or clusters, as the dependence requires.
    data : DataFrame, optional
    reps : int
    groups : name or array, optional
        Short for ``cov_type="cluster", cov_kwds={"groups": groups}``.
    block_length : int, optional
        The (mean) length of blocks. The default is chosen from the data.
    cov_type, cov_kwds
        As in ``ZetaTest.fit``.
    rng : int, Generator or None
    n_jobs : int, optional
        joblib's workers, which do not change the result.

    Returns
    -------
    BootstrapResults

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> result = bootstrap("foodexp ~ income", "pairs", data=engel.load().data)
    >>> result.scheme, round(float(result.bse["income"]), 2)
    ('pairs', 0.05)
    """
    name = check_choice("scheme", scheme, ["auto", *SCHEMES, *_ALIASES])
    name = _ALIASES.get(name, name)
    check_count("reps", reps, 2)
    record = read_coefficients(fit, data)
    with serial_blas():
        influence = measure_influence(record)
        dependence = _dependence(record, name, groups, block_length, cov_type, cov_kwds)
        chosen = choose_scheme(name, influence, dependence)
        widening = _widening(influence, dependence)
    draws = chosen.run(partial(chosen.coefficients, Refitter(influence)), reps, rng, n_jobs)
    return BootstrapResults(
        params=pd.Series(record.params, influence.names, copy=True),
        draws=pd.DataFrame(draws, columns=influence.names),
        scheme=chosen.name,
        block_length=chosen.block_length,
        _widening=widening,
        _dof=chosen.dof,
        _facts=heading(record, dependence),
    )


def _dependence(
    fit: MeanFit,
    scheme: str,
    groups: Any,
    block_length: int | None,
    cov_type: str,
    cov_kwds: Mapping[str, Any] | None,
) -> Dependence:
    """Fold the shorthand options into ``cov_kwds``, and refuse those that a scheme would ignore."""
    for key, value, implied, schemes in [
        ("groups", groups, "cluster", ("cluster",)),
        ("block_length", block_length, "block", ("block", "stationary")),
    ]:
        if value is None:
            continue
        if scheme not in ("auto", "wild", *schemes):
            raise ValueError(f"{key} needs scheme={schemes[0]!r}, received scheme={scheme!r}")
        cov_type = implied if cov_type == "auto" else cov_type
        cov_kwds = {**(cov_kwds or {}), key: value}
    if scheme == "pairs":
        if cov_type not in ("auto", "iid") or cov_kwds:
            raise ValueError("scheme='pairs' takes rows to be independent, and so no cov_type")
        cov_type = "iid"
    return choose_dependence(fit, cov_type, cov_kwds)


def _widening(influence: Influence, dependence: Dependence) -> FloatArray:
    """Return by how much blocks, which cut the autocorrelation short, understate each error."""
    white = influence.whitened(dependence)
    if white.links is None:
        return np.ones(len(influence.names))
    loadings = white.loadings(influence.sensitivity)
    full = influence.variances(white.dependence, white.innovations, loadings)
    blocked = influence.variances(dependence, influence.fit.resid)
    return np.sqrt(np.maximum(full / np.where(blocked > 0, blocked, np.inf), 1))
