"""Whether reweighted coefficients differ from the plain ones by more than chance.

To first order each difference is a weighted sum of the errors, which wild multipliers mimic.
"""

from functools import partial

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.leverage import estimated_errors
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence, group_sums
from statsmodels_zeta.dependence.clustered import Clustered
from statsmodels_zeta.dependence.resampling.runner import batch_size, replicate
from statsmodels_zeta.diagnostics.robust.influence import Influence

_MOST_UNITS = 2000  # with more independent pieces, sums of neighbouring ones serve as well
_MANY_ROWS, _FEWEST_BLOCKS = 20_000, 50  # where a multiplier for each row would take seconds
_UNMOVED = 1e-7


class TiltTest:
    """The largest studentised move of each coefficient, and its draws under a right model.

    Every call uses the same multipliers, so that draws can be compared across covariates.
    """

    def __init__(
        self, influence: Influence, dependence: Dependence, reps: int, seed: int, n_jobs: int | None
    ) -> None:
        self.influence = influence
        self.run = partial(replicate, reps=reps, rng=seed, n_jobs=n_jobs, label="Reweighting")
        self.white = influence.whitened(dependence)
        self.errors = estimated_errors(self.white.innovations, influence.leverage(dependence))
        fit = influence.fit
        if dependence.is_independent and fit.nobs <= _MOST_UNITS and _is_binary(fit):
            # A right mean fixes the variance, which skewed residuals would estimate poorly.
            self.errors = np.sqrt(fit.fitted * (1 - fit.fitted))
        self.errors = self.errors * influence.noise_scale(dependence)
        self.sizes = np.linalg.norm(influence.sensitivity, axis=0)

        # Independent units, where there are such, allow the more exact test by flipping signs.
        self.dependence = left = self.white.dependence
        self.units = None
        blocks = left.blocks()
        is_long = blocks.max() > (_MOST_UNITS if fit.nobs < _MANY_ROWS else _FEWEST_BLOCKS)
        is_long_series = left.bootstrap_scheme == "block" and is_long
        if left.is_independent or len(left.ways) == 1 or is_long_series:
            count = min(int(blocks.max()) + 1, _MOST_UNITS)
            self.units = blocks * count // (blocks.max() + 1)
            self.dependence = Clustered(codes=np.arange(count))

    def reduce(self, sensitivity: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients' moves under one reweighting, and each unit's part in them."""
        contrast = sensitivity - self.influence.sensitivity
        contrast[:, np.linalg.norm(contrast, axis=0) < _UNMOVED * self.sizes] = 0
        parts = self.white.loadings(contrast) * self.errors[:, None]
        moves = self.influence.fit.resid @ contrast
        return moves, parts if self.units is None else group_sums(self.units, parts)

    def largest(self, tests: list[tuple[FloatArray, FloatArray]]) -> tuple[FloatArray, FloatArray]:
        """Return each coefficient's largest statistic over reweightings, and reps × p draws."""
        moves, parts = np.array([t[0] for t in tests]), np.hstack([t[1] for t in tests])
        task = partial(_draw, self.dependence, parts, self.units is None)
        draws = self.run(task, batch=batch_size(len(parts)))
        if self.units is not None:
            errors = spreads = np.linalg.norm(parts, axis=0)
        else:
            errors = np.sqrt([self._variances(t[1]) for t in tests])
            spreads = np.sqrt(np.mean(draws[:, 1:] ** 2, axis=0))
            draws = draws[:, 1:] / draws[:, :1]
        statistics = np.abs(moves) / np.where(errors > 0, errors, np.inf).reshape(moves.shape)
        null = np.abs(draws) / np.where(spreads > 0, spreads, np.inf)
        return statistics.max(axis=0), null.reshape(-1, *moves.shape).max(axis=1)

    def _variances(self, parts: FloatArray) -> FloatArray:
        # Chance can take a two-way variance near zero, so it is kept above each way's own.
        kinds = {self.dependence, *self.dependence.margins}
        variances = np.max([np.diag(kind.long_run(parts)) for kind in kinds], axis=0)
        return variances.clip(0) * self.dependence.centring_factor


def _is_binary(fit: MeanFit) -> bool:
    is_probability = (fit.fitted >= 0) & (fit.fitted <= 1)
    return bool(np.all(is_probability & ((fit.response == 0) | (fit.response == 1))))


def _draw(
    dependence: Dependence, parts: FloatArray, noisy: bool, rng: np.random.Generator, count: int
) -> FloatArray:
    """Draw the moves; first, if ``noisy``, the relative error of an estimated standard error."""
    moves = dependence.multipliers(rng, count) @ parts
    if not noisy:
        return moves
    return np.column_stack([np.sqrt(rng.chisquare(dependence.dof, count) / dependence.dof), moves])
