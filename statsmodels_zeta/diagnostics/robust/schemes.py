"""Which bootstrap suits which dependence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.leverage import corrected_resid
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.resampling import draws
from statsmodels_zeta.dependence.resampling.runner import Task, batch_size, replicate
from statsmodels_zeta.diagnostics.robust.influence import Influence
from statsmodels_zeta.diagnostics.robust.refits import Refitter

_SLOW_BATCH = 8
_LARGEST_DISCRETE_MULTIPLIER = 1.25


@dataclass(frozen=True, eq=False)
class Scheme:
    """A way to make replications of a fit's data.

    Attributes
    ----------
    name : str
    draw : callable
        ``draw(rng, reps)`` returns reps × n counts of the rows, or wild multipliers.
    batch : int
    dof : float
        Of the variance of the replications.
    block_length : float or None
    errors : ndarray or None
        What wild multipliers multiply.
    """

    name: str
    draw: Task
    batch: int
    dof: float
    block_length: float | None
    errors: FloatArray | None

    def coefficients(self, refitter: Refitter, drawn: FloatArray) -> FloatArray:
        """Return the coefficients of each replication."""
        if self.errors is None:
            return refitter.counted(drawn)
        return refitter.perturbed(drawn * self.errors)

    def multiplicities(self, drawn: FloatArray) -> FloatArray:
        """Return weights of mean 1 and variance 1 for the rows of each replication.

        Multiplying the errors would leave their squares, and so much of the variance of ζ², fixed.
        """
        if self.errors is None:
            return drawn
        if np.abs(drawn).max() < _LARGEST_DISCRETE_MULTIPLIER:
            return np.maximum(1 + drawn, 0)
        return np.exp(np.sqrt(np.log(2)) * drawn) / np.sqrt(2)

    def run(self, task: Task, reps: int, rng: Seed, n_jobs: int | None) -> FloatArray:
        """Run ``task`` in this scheme's batches."""
        return replicate(task, reps, rng=rng, n_jobs=n_jobs, batch=self.batch, label="Bootstrap")


def choose_scheme(name: str, influence: Influence, dependence: Dependence) -> Scheme:
    """Return the named scheme, or for ``"auto"`` the one that keeps ``dependence``."""
    if name == "auto":
        name = dependence.bootstrap_scheme
    batch = _SLOW_BATCH if Refitter(influence).iterates else batch_size(influence.fit.nobs)
    draw, dof, length = SCHEMES[name](influence, dependence)
    errors = None
    if name == "wild":
        errors = corrected_resid(influence.fit.resid, influence.leverage(dependence))
        errors *= influence.noise_scale(dependence)
    return Scheme(name, draw, batch, dof, length, errors)


Parts = tuple[Task, float, float | None]


def _pairs(influence: Influence, dependence: Dependence) -> Parts:
    fit = influence.fit
    dof = influence.observations - influence.parameter_count()
    if fit.frequencies is not None:
        return draws.FrequencyResampler(fit.frequencies).counts, dof, None
    return draws.Resampler(fit.nobs).counts, dof, None


def _wild(influence: Influence, dependence: Dependence) -> Parts:
    if len(dependence.margins) > 1:
        raise ValueError("no wild multipliers match two ways of clustering; use scheme='cluster'")
    return dependence.multipliers, dependence.dof, dependence.block_length


def _cluster(influence: Influence, dependence: Dependence) -> Parts:
    if dependence.groups is None:
        raise ValueError("scheme='cluster' needs groups=, or a fit with clustered errors")
    ways = dependence.ways or [dependence.groups]
    resamplers = tuple(draws.Resampler(int(codes.max()) + 1, codes) for codes in ways)
    return draws.CrossedResampler(resamplers).counts, min(r.size for r in resamplers) - 1, None


def _blocks(stationary: bool, influence: Influence, dependence: Dependence) -> Parts:
    if dependence.is_independent:
        return _pairs(influence, dependence)[0], dependence.dof, 1
    resampler = dependence.block_resampler(stationary)
    return resampler.counts, dependence.dof, resampler.length


SCHEMES: dict[str, Callable[[Influence, Dependence], Parts]] = {
    "pairs": _pairs,
    "wild": _wild,
    "cluster": _cluster,
    "block": partial(_blocks, False),
    "stationary": partial(_blocks, True),
}
