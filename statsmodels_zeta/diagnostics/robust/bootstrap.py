"""The bootstrap of a fit's coefficients and of its index of inadequacy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_choice, check_count
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import UnsupportedFitError
from statsmodels_zeta.core.leverage import corrected_resid
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.diagnostics.robust.bootstrap_results import BootstrapResults
from statsmodels_zeta.diagnostics.robust.influence import Influence
from statsmodels_zeta.diagnostics.robust.inputs import (
    check_estimates,
    prepare,
    read_coefficients,
)
from statsmodels_zeta.diagnostics.robust.refits import Refitter
from statsmodels_zeta.diagnostics.robust.schemes import SCHEMES, Scheme, choose_scheme
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.replicates import Replicator

_ALIASES = dict.fromkeys(["moving_block", "moving-block", "moving block"], "block")


@reads_formulas
def bootstrap(
    fit: Any,
    *data_or_scheme: Any,
    data: Any = None,
    scheme: str = "auto",
    reps: int = 999,
    zeta2: bool = False,
    groups: Any = None,
    block_length: int | None = None,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    eval_env: EvalEnv = 0,
) -> BootstrapResults:
    """Resample the data, and estimate the coefficients, and ζ² if asked, again each time.

    Parameters
    ----------
    fit : results, or a formula
    *data_or_scheme
        ``data`` and ``scheme`` may be given by position, in either order.
    data : DataFrame, optional
    scheme : {"auto", "pairs", "wild", "cluster", "block", "stationary"}
        ``"auto"`` resamples rows, blocks or clusters, as the dependence requires.
    reps : int
    zeta2 : bool
        Whether to resample the index too, at the resolution that the original data chose.
    groups : name or array, optional
        Short for ``cov_type="cluster", cov_kwds={"groups": groups}``.
    block_length : int, optional
        The (mean) length of blocks. The default is chosen from the data.
    cov_type, cov_kwds
        As in ``ZetaTest.fit``.
    rng : int, Generator or None
    n_jobs : int, optional
        joblib's workers, which do not change the result.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    BootstrapResults

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> result = bootstrap("foodexp ~ income", engel.load().data, scheme="pairs")
    >>> result.scheme, round(float(result.bse["income"]), 2)
    ('pairs', 0.05)
    """
    data, scheme = _positional(data_or_scheme, data, scheme)
    name = check_choice("scheme", scheme, ["auto", *SCHEMES, *_ALIASES])
    name = _ALIASES.get(name, name)
    check_count("reps", reps, 2)
    record = read_fit(fit, data, resid="auto") if zeta2 else read_coefficients(fit, data)
    if not zeta2:
        check_estimates(record)
    elif record.absorbed:
        raise UnsupportedFitError(
            "zeta2=True does not take absorbed effects, which each replication would have to "
            "sweep out of the whole smoother again; use the limits of ZetaTest"
        )
    cov_type, cov_kwds = _covariance(name, groups, block_length, cov_type, cov_kwds)
    record, influence, dependence, heading = prepare(record, cov_type, cov_kwds)
    with serial_blas():
        chosen = choose_scheme(name, influence, dependence)
        index = _IndexReplicator.of(record, cov_type, cov_kwds) if zeta2 else None
    draws = chosen.run(partial(_replicate, chosen, Refitter(influence), index), reps, rng, n_jobs)
    coefficients = pd.DataFrame(draws[:, : len(record.params)], columns=influence.names)
    with serial_blas():
        widening = _widening(influence, dependence, coefficients.std())
    return BootstrapResults(
        params=pd.Series(record.params, influence.names, copy=True),
        draws=coefficients,
        zeta2=None if index is None else index.estimate,
        zeta2_draws=None if index is None else draws[:, -1],
        scheme=chosen.name,
        block_length=chosen.block_length,
        _widening=widening,
        _dof=chosen.dof,
        _heading=heading,
    )


@dataclass(frozen=True, eq=False)
class _IndexReplicator:
    """ζ² of a replication, on a scale where the original rows give the reported estimate."""

    fit: MeanFit
    replicator: Replicator
    estimate: float
    original: float

    @classmethod
    def of(
        cls, fit: MeanFit, cov_type: str, cov_kwds: Mapping[str, Any] | None
    ) -> "_IndexReplicator":
        if fit.frequencies is not None:
            raise ValueError("zeta2=True needs a row for each observation, not frequency weights")
        replicator = Replicator.of(fit, Options(cov_type=cov_type, cov_kwds=cov_kwds))
        return cls(fit, replicator, replicator.index, replicator(fit.resid))

    def __call__(self, params: FloatArray, multiplicity: FloatArray) -> float:
        resid = self.fit.resid
        if self.fit.sensitivity is not None:
            resid = resid - self.fit.jacobian @ np.nan_to_num(params - self.fit.params)
        return self.estimate + self.replicator(resid, multiplicity) - self.original


def _replicate(
    scheme: Scheme,
    refitter: Refitter,
    index: _IndexReplicator | None,
    rng: np.random.Generator,
    count: int,
) -> FloatArray:
    drawn = scheme.draw(rng, count)
    params = scheme.coefficients(refitter, drawn)
    if index is None:
        return params
    return np.column_stack([params, list(map(index, params, scheme.multiplicities(drawn)))])


def _positional(values: tuple[Any, ...], data: Any, scheme: str) -> tuple[Any, str]:
    """Take text for the scheme, and anything else for the data."""
    for value in values:
        if isinstance(value, str) and scheme == "auto":
            scheme = value
        elif not isinstance(value, str) and data is None:
            data = value
        else:
            raise TypeError("bootstrap takes data and scheme once each, and other options by name")
    return data, scheme


def _covariance(
    scheme: str,
    groups: Any,
    block_length: int | None,
    cov_type: str,
    cov_kwds: Mapping[str, Any] | None,
) -> tuple[str, Mapping[str, Any] | None]:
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
    return cov_type, cov_kwds


def _widening(influence: Influence, dependence: Dependence, errors: pd.Series) -> FloatArray:
    """Return by how much the replications' standard ``errors`` run low.

    Independent rows are held against HC3, which allows for leverage. Blocks cut autocorrelation
    short, and are held against prewhitened ones.
    """
    resid, white = influence.fit.resid, influence.whitened(dependence)
    if dependence.is_independent:
        corrected = corrected_resid(resid, influence.leverage(dependence), "HC3")
        full = influence.variances(dependence, corrected)
        resampled = errors.to_numpy() ** 2
    else:
        loadings = white.loadings(influence.sensitivity)
        full = influence.variances(white.dependence, white.innovations, loadings)
        resampled = influence.variances(dependence, resid)
    return np.sqrt(np.maximum(full / np.where(resampled > 0, resampled, np.inf), 1))
