"""Choose each term's bandwidth by penalised least squares, given the other terms.

The penalty is Mallows', with the noise's own covariance at the nodes, so it allows for changing
variance and for dependent rows.
"""

from functools import cache

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.smoothing.backfitting.basis import HatBasis
from statsmodels_zeta.smoothing.backfitting.terms import AdditiveTerm, half_width, make_smoother
from statsmodels_zeta.smoothing.kernels import Kernel

# As shares of the range: fine steps where the fit changes fast, then on to a straight line.
_SHARES = np.append(0.64 * 2 ** (np.arange(-21, 1) / 3), [1.0, 4.0])
_FEWEST_STEPS = 1.9  # between nodes, in half a window
# The plain penalty of 2 has a long tail of undersmoothing, and a little more costs almost nothing.
_PENALTY = 2.8
# A step from the narrowest window that costs this many variances shows a bias twice the variance.
_STEEP = 3.0


class Candidates:
    """A term's bandwidths, narrowest first, up to a share of its range.

    Every third one is tried, and then the best one's neighbours. After a search, ``is_cramped``
    says whether windows narrower than the nodes allow would be clearly better.
    """

    def __init__(
        self,
        term: AdditiveTerm,
        basis: HatBasis,
        block: slice,
        degree: int,
        kernel: Kernel,
        most: float,
    ) -> None:
        assert term.scale is not None
        length, counts = term.scale[-1] - term.scale[0], basis.counts[block]
        step = np.median(np.diff(term.scale)) / length
        least = min(step * (0.6 if term.is_exact else _FEWEST_STEPS), most / 2, 0.5)
        shares = _SHARES[(least <= _SHARES) & (most >= _SHARES)]
        widths = shares * length / half_width(kernel)
        self.basis, self.block, self.bandwidths = basis, block, widths
        self.is_cramped = False
        self._coarse = [*range(0, len(widths) - 1, 3), len(widths) - 1]
        self._values = cache(
            lambda k: make_smoother(term, counts, widths[k], degree, kernel).estimates()[0]
        )

    def flexible(self, most_edf: float) -> float:
        """Return a narrow bandwidth within ``most_edf`` degrees of freedom, or the widest."""
        counts = self.basis.counts[self.block]

        def fits(k: int) -> bool:
            return bool(np.diag(self._values(k)) @ counts - 1 <= most_edf)

        first = next(filter(fits, self._coarse), self._coarse[-1])
        return float(self.bandwidths[next(filter(fits, range(max(first - 2, 0), first)), first)])

    def best(self, partial: FloatArray, rest: FloatArray, noise: FloatArray) -> float:
        """Return the bandwidth of least estimated risk.

        ``partial`` holds the sums that are smoothed, ``rest`` the sums of the response less the
        other fitted components, and ``noise`` the covariance of sums of errors.
        """
        basis, block = self.basis, self.block
        gram = basis.overlap[block, block] + np.diag(basis.counts[block])
        # Narrow windows on a few distinct values all give one fit; rounding must not choose.
        nudge = 1e-6 * np.trace(noise) / basis.nobs

        @cache
        def risk(k: int) -> float:
            heights = basis.centred(self._values(k) @ partial, block)
            optimism = np.vdot(self._values(k), noise)
            return float(heights @ (gram @ heights - 2 * rest) + _PENALTY * optimism - nudge * k)

        best, before = min(self._coarse, key=risk), -1
        while best != before:
            near = range(max(best - 1, 0), min(best + 2, len(self.bandwidths)))
            best, before = min(near, key=risk), best
        variance = np.vdot(self._values(0), noise)
        self.is_cramped = best == 0 and risk(1) - risk(0) > _STEEP * variance
        return float(self.bandwidths[best])
