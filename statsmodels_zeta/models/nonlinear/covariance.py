"""Classical and sandwich covariances, in the coordinates of the tangent plane."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.leverage import LEVERAGE_POWERS, corrected_resid
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import READERS
from statsmodels_zeta.dependence.choice import choose_dependence

_JACKKNIVES = ("cluster-crv3", "cluster-jk")
_ALIASES = {"nw-panel": "hac-panel", "nw-groupsum": "hac-groupsum", "fixed_scale": "fixed scale"}


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the response's coordinates in an orthonormal basis of the Jacobian.

    Analyses of the fit inherit ``dependence`` with ``cov_kwds``, and ``dof`` is for t statistics.
    """

    middle: FloatArray
    cov_type: str
    description: str
    dof: float
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)
    dependence: str = "auto"


def classical(scale: float, rank: int, df_resid: int) -> Covariance:
    """Return the covariance for independent errors whose variances the weights describe."""
    return Covariance(scale * np.eye(rank), "nonrobust", "nonrobust", df_resid)


def _jackknife(basis: FloatArray, wresid: FloatArray, ways: list[IntArray]) -> FloatArray:
    """Return how leaving out each cluster moves the coordinates, in the linearised model."""
    if len(ways) != 1:
        raise ValueError("the cluster jackknife takes one column of groups; use cov_type='cluster'")
    moves = []
    for rows in pd.Series(ways[0]).groupby(ways[0]).indices.values():
        rest = np.eye(basis.shape[1]) - basis[rows].T @ basis[rows]
        if np.linalg.eigvalsh(rest)[0] < 1e-10:
            raise ValueError(
                "a parameter rests on one cluster alone, so the jackknife cannot leave that out; "
                "use cov_type='cluster'"
            )
        moves.append(np.linalg.solve(rest, wresid[rows] @ basis[rows]))
    return np.array(moves)


def _panel_counts(dependence: Any, name: str, time: Any) -> tuple[int, int]:
    """Return the counts that statsmodels takes for a panel's degrees of freedom and correction."""
    if dependence.groups is not None:
        units = int(dependence.groups.max()) + 1
    else:  # a new unit begins wherever time goes back
        units = 1 + int(np.sum(time[1:] < time[:-1]))
    clusters = units if name == "hac-panel" else len(np.unique(dependence.times))
    return units if units > 1 else clusters, clusters


def _dependent(
    basis: FloatArray, wresid: FloatArray, df_resid: int, name: str, options: Any, fit: MeanFit
) -> Covariance:
    """Take the sum from the dependence, and the small-sample conventions from statsmodels."""
    correction = options.pop("use_correction", None)
    if correction not in (None, True, False, "hac", "cluster"):
        raise ValueError(
            f"use_correction must be True, False, 'hac' or 'cluster', received {correction!r}"
        )
    counts_groups = options.pop("df_correction", None) is not False
    if "weights_func" in options:
        options["kernel"] = options.pop("weights_func")
    for key in options.keys() & {"groups", "time", "coords", "latitude", "longitude"}:
        if options[key] is not None:
            options[key] = np.array(fit.rows.align(key, options[key]))
    kind = "cluster" if name in _JACKKNIVES else name
    dependence: Any = choose_dependence(fit, kind, options)
    scores, nobs = basis * wresid[:, None], len(wresid)
    units, clusters = min((int(codes.max()) + 1 for codes in dependence.ways), default=0), nobs
    if name.startswith("hac-"):
        units, clusters = _panel_counts(dependence, name, options.get("time"))
    is_corrected = correction is None or bool(correction)
    if name in _JACKKNIVES:
        moves = _jackknife(basis, wresid, dependence.ways)
        moves -= moves.mean(axis=0) * (name == "cluster-jk")
        middle = moves.T @ moves * (1 - 1 / units if is_corrected else 1)
    elif name == "cluster":
        middle = dependence.cluster_sums(scores, is_corrected)
        middle *= dependence.small_sample_factor(nobs, df_resid) if is_corrected else 1
    else:
        middle = dependence.long_run(scores)
        if correction is None:
            middle *= dependence.small_sample_factor(nobs, df_resid)
        elif correction == "cluster" and clusters > 1:
            middle *= (nobs - 1) / df_resid * clusters / (clusters - 1)
        elif correction:
            middle *= nobs / df_resid
    dof = units - 1 if counts_groups and units > 1 else df_resid
    description = dependence.description + ", jackknife" * (name in _JACKKNIVES)
    return Covariance(middle, name, description, dof, options, kind)


def estimate_covariance(
    basis: FloatArray,
    wresid: FloatArray,
    df_resid: int,
    cov_type: str,
    cov_kwds: Mapping[str, Any],
    record: Callable[[], MeanFit],
) -> Covariance:
    """Return the covariance of ``basis.T @ errors``; ``record()`` gives the fit if needed."""
    dependent = [*(kind for kind in READERS if kind != "iid"), *_JACKKNIVES]
    known = ["nonrobust", "fixed scale", *LEVERAGE_POWERS, *dependent, *_ALIASES]
    name = check_choice("cov_type", cov_type, known)
    name, (nobs, rank) = _ALIASES.get(name, name), basis.shape
    if name in dependent:
        return _dependent(basis, wresid, df_resid, name, dict(cov_kwds), record())
    check_keys(f"cov_kwds for cov_type={name!r}", cov_kwds, ["scale"] * (name == "fixed scale"))
    if name == "nonrobust":
        return classical(float(wresid @ wresid) / df_resid, rank, df_resid)
    if name == "fixed scale":
        if not (
            isinstance(scale := cov_kwds.get("scale", 1.0), Real) and 0 < float(scale) < np.inf
        ):
            raise ValueError(f"scale must be a positive variance, received {scale!r}")
        return Covariance(float(scale) * np.eye(rank), name, name, df_resid, {"scale": scale})
    scores = basis * corrected_resid(wresid, np.einsum("ij,ij->i", basis, basis), name)[:, None]
    factor = nobs / df_resid if name == "HC1" else 1.0
    return Covariance(factor * scores.T @ scores, name, name, df_resid)
