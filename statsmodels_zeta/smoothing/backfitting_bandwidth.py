"""Choose each term's bandwidth by penalised least squares, given the other terms.

The penalty is Mallows', with the noise's own covariance at the nodes, so it allows for changing
variance and for dependent rows.
"""

from dataclasses import dataclass

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.smoothing.backfitting import Tables
from statsmodels_zeta.smoothing.backfitting_terms import Term, half_width, make_smoother
from statsmodels_zeta.smoothing.kernels import Kernel

# As shares of the range: fine steps where the fit changes fast, then on to a straight line.
_SHARES = np.append(0.64 * 2 ** (np.arange(-21, 1) / 3), [1.0, 4.0])
_FEWEST_STEPS = 1.9  # between nodes, in half a window
# The plain penalty of 2 has a long tail of undersmoothing, and a little more costs almost nothing.
_PENALTY = 2.8


@dataclass(frozen=True, eq=False)
class Candidates:
    """A term's bandwidths, narrowest first, and the local fits that each gives."""

    block: slice
    bandwidths: FloatArray
    values: FloatArray
    edf: FloatArray

    def flexible(self, most_edf: float) -> int:
        """Return the narrowest candidate within ``most_edf`` degrees of freedom, or the widest."""
        return min(int(np.count_nonzero(self.edf > most_edf)), len(self.edf) - 1)

    def best(self, tables: Tables, partial: FloatArray, rest: FloatArray, noise: FloatArray) -> int:
        """Return the candidate of least estimated risk.

        ``partial`` holds the sums that are smoothed, ``rest`` the sums of the response less the
        other fitted components, and ``noise`` the covariance of sums of errors.
        """
        block, counts = self.block, tables.counts[self.block]
        heights = tables.centred((self.values @ partial).T, block)
        squares = tables.overlap[block, block] @ heights + counts[:, None] * heights
        optimism = self.values.reshape(len(self.edf), -1) @ noise.ravel()
        risk = np.sum(heights * (squares - 2 * rest[:, None]), axis=0) + _PENALTY * optimism
        # Narrow windows on a few distinct values all give one fit; rounding must not choose.
        return int(np.flatnonzero(risk <= risk.min() + 1e-6 * abs(optimism[-1]))[-1])


def list_candidates(
    term: Term, tables: Tables, block: slice, degree: int, kernel: Kernel, most_share: float
) -> Candidates:
    """Return the bandwidths that the term's nodes can resolve, up to a share of its range."""
    assert term.scale is not None
    length, counts = term.scale[-1] - term.scale[0], tables.counts[block]
    step = np.median(np.diff(term.scale)) / length
    narrowest = min(step * (0.6 if term.is_exact else _FEWEST_STEPS), most_share / 2, 0.5)
    shares = _SHARES[(narrowest <= _SHARES) & (most_share >= _SHARES)]
    bandwidths = shares * length / half_width(kernel)
    smoothers = (make_smoother(term, counts, width, degree, kernel) for width in bandwidths)
    values = np.array([smoother.estimates()[0] for smoother in smoothers])
    return Candidates(block, bandwidths, values, np.einsum("hkk,k->h", values, counts) - 1)
