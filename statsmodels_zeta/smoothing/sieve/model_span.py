"""The directions that a model has already fitted, which every search projects out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statsmodels_zeta.core.absorption import Absorption
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.compute import group_totals
from statsmodels_zeta.core.row_passes import for_rows, paired


@dataclass(frozen=True, eq=False)
class ModelSpan:
    """The span of a Jacobian and of absorbed effects, whose projection is H.

    Attributes
    ----------
    basis : ndarray
        Orthonormal rows, scaled by the root of the weights, and orthogonal to the effects.
    effects : Absorption or None
    """

    basis: FloatArray
    effects: Absorption | None = None

    @classmethod
    def of_factors(cls, codes: Sequence[IntArray], count: int) -> "ModelSpan":
        """Return the unweighted span of some factors' dummies, or else of a constant."""
        if codes:
            return cls(np.empty((0, count)), Absorption(codes, None))
        return cls(np.full((1, count), count**-0.5))

    @property
    def rank(self) -> int:
        """The trace of H."""
        return len(self.basis) + (0 if self.effects is None else self.effects.rank)

    @cached_property
    def basis_leverage(self) -> FloatArray:
        """The part of ``leverage`` that is due to the basis."""
        return paired(self.basis, self.basis)

    @cached_property
    def leverage(self) -> FloatArray:
        """The diagonal of H."""
        own = self.basis_leverage
        return own if self.effects is None else own + self.effects.leverage

    def subtract(self, vectors: FloatArray, products: FloatArray) -> FloatArray:
        """Project H out of ``vectors``, which are overwritten, given ``vectors @ basis.T``."""

        def take_out(part: FloatArray, basis: FloatArray) -> None:
            part -= products @ basis

        for_rows(take_out, vectors, self.basis)
        return vectors if self.effects is None else self.effects.residualise(vectors, vectors)

    def residualise(self, vector: FloatArray) -> FloatArray:
        """Return (I − H) ``vector``."""
        return self.subtract(np.array([vector]), (self.basis @ vector)[None])[0]

    def explained(self, vector: FloatArray, groups: IntArray) -> FloatArray:
        """Return v′Hv for each group, where v is ``vector`` on that group and zero elsewhere."""
        totals = group_totals(groups, self.basis, int(groups.max()) + 1, vector)
        explained = paired(totals, totals)
        if self.effects is not None:
            explained += self.effects.explained(vector, groups)
        return explained
