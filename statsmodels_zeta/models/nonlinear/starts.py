"""Starting values for a curve, from a search of its trial values."""

from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.models.nonlinear.curves import Curve
from statsmodels_zeta.models.nonlinear.expression import bind_code
from statsmodels_zeta.models.nonlinear.problem import Problem
from statsmodels_zeta.models.nonlinear.solver import descend

_MOST_POINTS = 100
_STRATA = 4
_STEPS = 60


def _condense(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[Any, ...]:
    """Return sorted means of x and y, and their weights, over ties or narrow ranges of x."""
    edges = np.unique(x[:: len(x) // 100_000 + 1])
    if len(edges) > _MOST_POINTS:
        # Even spacing resolves a sparse tail, and quantiles a crowded start.
        even = np.linspace(edges[0], edges[-1], _MOST_POINTS // 2)
        edges = np.union1d(even, edges[:: 2 * len(edges) // _MOST_POINTS])
    codes = edges.searchsorted(x, side="right")
    total, low = np.bincount(codes, weights), x.min()
    used = total > 0
    across, up = (np.bincount(codes, weights * v)[used] / total[used] for v in (x - low, y))
    return low + across, up, total[used]


def _linear_fits(columns: FloatArray, target: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Regress ``target`` on each trial's columns; return coefficients and sums of squares."""
    lengths = np.linalg.norm(columns, axis=2)
    usable = np.isfinite(lengths).all(axis=1) & (lengths > 0).all(axis=1)
    unit = np.where(usable[:, None, None], columns / lengths[:, :, None], 0.0)
    gram = unit @ unit.transpose(0, 2, 1) + 1e-12 * np.eye(columns.shape[1])
    coefs = np.linalg.solve(gram, (unit @ target)[:, :, None])
    ssr = ((target - (coefs * unit).sum(axis=1)) ** 2).sum(axis=1)
    return coefs[:, :, 0] / lengths, np.where(usable, ssr, np.inf)


def _finalists(ssr: FloatArray, values: FloatArray) -> list[int]:
    """Return the best trial in each range of one parameter, as the very best share a valley."""
    strata = np.array_split(np.argsort(values, kind="stable"), _STRATA)
    rows = {int(rows[np.argmin(ssr[rows])]) for rows in strata} | set(np.argsort(ssr)[:2].tolist())
    return sorted((row for row in rows if np.isfinite(ssr[row])), key=lambda row: (ssr[row], row))


def find_start(curve: Curve, x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Return values of the curve's parameters that lie near their least-squares estimates."""
    names = curve.param_names
    x, y, weights = _condense(x, y, weights)
    if len(x) < len(names):
        raise ValueError(
            f"{curve.name} has {len(names)} parameters, so it needs at least {len(names)} distinct "
            f"values of its covariate, received {len(x)}"
        )
    code = curve.written([f"_p{index}" for index in range(len(names))], "_")
    mean, gradient = bind_code(code, len(names), {"_x": x}, {}, len(x))
    root, unbounded = np.sqrt(weights), np.full(len(names), np.inf)
    problem = Problem(mean, y, root, -unbounded, unbounded, gradient)
    with np.errstate(all="ignore"):
        trials = curve.trials(x)
        linear = [name for name in names if name not in trials]
        columns = [
            mean([trials[name][:, None] if name in trials else name == on for name in names])
            for on in linear
        ]
        coefs, ssr = _linear_fits(np.stack(columns, axis=1) * root, y * root)
        values = trials | dict(zip(linear, coefs.T, strict=True))
        starts = np.column_stack([values[name] for name in names])
        ranked = _finalists(ssr, list(trials.values())[-1])
        if not ranked:
            raise ValueError(f"{curve.name} is not finite on these data; rescale its covariate")
        refined = [descend(problem, starts[row], "marquardt", _STEPS) for row in ranked]
        losses = np.array([np.sum(problem.residuals(params) ** 2) for params in refined])
    # Among equals the first is taken, so that rounding does not choose between mirror images.
    return refined[int(np.argmax(losses <= np.nanmin(losses) * (1 + 1e-6)))]
