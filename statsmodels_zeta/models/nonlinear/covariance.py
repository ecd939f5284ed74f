"""Classical and sandwich covariances, in the coordinates of the tangent plane."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_choice, check_keys
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.dependence.base import group_sums

# The small-sample factor that statsmodels applies to each unless told otherwise.
_DEPENDENT = {
    "HAC": False,
    "cluster": True,
    "cluster-crv3": True,
    "cluster-jk": True,
    "hac-panel": "hac",
    "hac-groupsum": "cluster",
    "block": False,
    "spatial": False,
}
_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_ALIASES = {"nw-panel": "hac-panel", "nw-groupsum": "hac-groupsum", "fixed_scale": "fixed scale"}


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the response's coordinates in an orthonormal basis of the Jacobian.

    ``cov_kwds`` holds what analyses of the fit inherit, and ``dof`` is for t statistics.
    """

    middle: FloatArray
    cov_type: str
    description: str
    dof: float
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)

    @property
    def dependence(self) -> str | None:
        """How the user said that rows depend on each other, if they do."""
        return _kind(self.cov_type) if self.cov_type in _DEPENDENT else None


def _kind(name: str) -> str:
    return "cluster" if name.startswith("cluster") else name


def classical(scale: float, rank: int, df_resid: int) -> Covariance:
    """Return the covariance for independent errors whose variances the weights describe."""
    return Covariance(scale * np.eye(rank), "nonrobust", "nonrobust", df_resid)


def _codes(labels: Any) -> IntArray:
    return label_rows([np.ravel(labels)])


def _clustered(scores: FloatArray, ways: list[IntArray], corrected: bool) -> FloatArray:
    """Return the one-way sum, or Cameron, Gelbach and Miller's two-way sum."""

    def one_way(codes: IntArray) -> FloatArray:
        sums = group_sums(codes, scores)
        return sums.T @ sums * (len(sums) / (len(sums) - 1) if corrected else 1)

    total = np.sum([one_way(codes) for codes in ways], axis=0)
    if len(ways) == 1:
        return total
    net = total - one_way(label_rows(ways))
    # Counting the shared rows twice is the safe repair of a negative variance.
    return net if np.linalg.eigvalsh(net)[0] > -1e-10 * np.trace(total) else total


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


def _periods(time: Any) -> Any:
    """Read whole numbers that are too large for a count, such as 201912 and 202001, as labels."""
    coded = time.dtype.kind in "iu" and time.max() > 2 * len(time)
    return np.unique(time, return_inverse=True)[1] if coded else time


def _dependent(
    basis: FloatArray, wresid: FloatArray, df_resid: int, name: str, options: Any, fit: MeanFit
) -> Covariance:
    from statsmodels_zeta.dependence.choice import choose_dependence

    correction = options.pop("use_correction", _DEPENDENT[name])
    if correction not in (True, False, "hac", "cluster"):
        raise ValueError(
            f"use_correction must be True, False, 'hac' or 'cluster', received {correction!r}"
        )
    counts_groups = options.pop("df_correction", None) is not False
    if "weights_func" in options:
        options["kernel"] = options.pop("weights_func")
    for key in options.keys() & {"groups", "time", "coords"}:
        if options[key] is not None:
            options[key] = np.array(fit.rows.align(key, options[key]))
    time, groups, nobs = options.get("time"), options.get("groups"), len(wresid)
    periods = {"time": _periods(time)} if name.startswith("hac-") and time is not None else {}
    dependence = choose_dependence(fit, _kind(name), options | periods)
    scores, factor, units = basis * wresid[:, None], (nobs - 1) / df_resid, None
    if _kind(name) == "cluster":
        ways = [_codes(column) for column in groups.reshape(nobs, -1).T]
        units = min(codes.max() + 1 for codes in ways)
        if name == "cluster":
            middle = _clustered(scores, ways, correction) * (factor if correction else 1)
        else:
            moves = _jackknife(basis, wresid, ways)
            moves -= moves.mean(axis=0) * (name == "cluster-jk")
            middle = moves.T @ moves * (1 - 1 / units if correction else 1)
    else:
        middle, clusters = dependence.long_run(scores), nobs
        if name.startswith("hac-"):
            # Without groups, a new unit begins wherever time goes back.
            units = 1 + np.sum(time[1:] < time[:-1]) if groups is None else _codes(groups).max() + 1
            clusters = units if name == "hac-panel" else _codes(time).max() + 1
            units = units if units > 1 else clusters
        if correction == "cluster" and clusters > 1:
            middle *= factor * clusters / (clusters - 1)
        elif correction:
            middle *= nobs / df_resid
    dof = int(units) - 1 if counts_groups and units and units > 1 else df_resid
    description = dependence.description + ", jackknife" * (name != _kind(name))
    return Covariance(middle, name, description, dof, options)


def estimate_covariance(
    basis: FloatArray,
    wresid: FloatArray,
    df_resid: int,
    cov_type: str,
    cov_kwds: Mapping[str, Any],
    record: Callable[[], MeanFit],
) -> Covariance:
    """Return the covariance of ``basis.T @ errors``; ``record()`` gives the fit if needed."""
    known = ["nonrobust", "fixed scale", *_LEVERAGE_POWERS, *_DEPENDENT, *_ALIASES]
    name = check_choice("cov_type", cov_type, known)
    name, (nobs, rank) = _ALIASES.get(name, name), basis.shape
    if name in _DEPENDENT:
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
    spare = np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 1e-12)
    scores = basis * (wresid / spare ** _LEVERAGE_POWERS[name])[:, None]
    factor = nobs / df_resid if name == "HC1" else 1.0
    return Covariance(factor * scores.T @ scores, name, name, df_resid)
