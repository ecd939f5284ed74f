"""What the last terms searched, and the next ones, say of the misfit that is left."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri

from statsmodels_zeta.core.arrays import FloatArray, IntArray

# Twice the terms find this share as much again of a jump along a curve, the slowest decay allowed.
_SLOWEST_DECAY = 0.72


@dataclass(frozen=True, eq=False)
class Frontier:
    """One family of terms, where its search has stopped. Sizes are shares of the noise.

    Attributes
    ----------
    effects, levels : ndarray
        The squared effect of each searched term, and the noise expected in it.
    scores : ndarray
        The squared score of each of the next terms.
    score_level : float
        The size of a squared score of 1.
    significance : float
        The level of the tests.
    """

    effects: FloatArray
    levels: FloatArray
    scores: FloatArray
    score_level: float
    significance: float

    def _shell(self, size: int, back: int = 0) -> tuple[float, float]:
        """Return the misfit in ``size`` terms, ``back`` shells from the end, and its p-value."""
        stop = max(len(self.effects) - back * size, 0)
        effects, levels = (x[max(stop - size, 0) : stop] for x in (self.effects, self.levels))
        if len(effects) == 0:
            return 0.0, 1.0
        return float((effects - levels).sum()), float(
            chdtrc(len(effects), (effects / levels).sum())
        )

    @property
    def _quarter(self) -> int:
        return max(2, len(self.effects) // 4)

    def trend(self) -> float:
        """Return the misfit left if it decays as in the last two shells, or 0 without any."""
        gain, pvalue = self._shell(self._quarter)
        if gain <= 0 or pvalue > self.significance:
            return 0.0
        ratio = min(gain / max(self._shell(self._quarter, 1)[0], gain), _SLOWEST_DECAY)
        return gain * ratio / (1 - ratio)

    @cached_property
    def outstanding(self) -> IntArray:
        """Those of the next terms whose scores stand out by themselves."""
        return np.flatnonzero(self.scores >= ndtri(self.significance / (4 * len(self.scores))) ** 2)

    def promise(self, negligible: float = 0.0) -> tuple[int, float]:
        """Return how many of the next terms are worth adding, and the misfit that they hold."""
        counts = np.arange(1, len(self.scores) + 1)
        running = np.cumsum(self.scores)
        # Neighbouring terms are correlated, so sums of their scores vary twice as much as a χ².
        runs = chdtrc((counts + 1) / 2, running * (counts + 1) / (2 * counts)).min()
        alone = float(self.scores[self.outstanding].sum())
        if runs * (1 + np.log(len(counts))) > self.significance / 2 and not alone:
            return 0, 0.0
        # Go as far as further terms pay for themselves. One huge score pays for only a few.
        reach = int(np.argmax(np.cumsum(np.minimum(self.scores, 40) - 2.5)))
        gains = (running - counts)[: reach + 1] * self.score_level
        enough = int(np.argmax(gains >= gains[-1] - negligible))
        # Where misfit fades into the noise, it goes on unseen for a few more terms.
        length = enough + 1 if enough < reach else round(1.2 * reach + 2)
        return length, float(max(gains[-1], alone * self.score_level))

    def unresolved(self, is_whole: bool) -> float:
        """Return an allowance for the misfit past the searched terms.

        The family that spans all covariates gets one even without clear evidence.
        """
        last, pvalue = self._shell(self._quarter)
        allowance = last if is_whole or pvalue < self.significance else 0.0
        half, pvalue = self._shell(max(2, len(self.effects) // 2))
        beyond = float((self.scores[: len(self.effects)] - 1).sum() * self.score_level)
        if half > 0 and beyond > 0 and pvalue < 10 * self.significance:
            allowance = max(allowance, beyond / (1 - min(beyond / half, _SLOWEST_DECAY)))
        return max(allowance, self.trend(), 0.0)
