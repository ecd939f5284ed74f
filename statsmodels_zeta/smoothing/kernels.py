"""Smoothing kernels. A new one of the family (1 − |u|^a)^b is one line of ``KERNELS``."""

from dataclasses import dataclass
from functools import cached_property
from math import comb, gamma, inf, pi, sqrt

import numpy as np
from numpy.typing import ArrayLike

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice

# Beyond this many standard deviations, a Gaussian weight is below 1e-14 of its peak.
_GAUSSIAN_REACH = 8.1


@dataclass(frozen=True)
class Kernel:
    """The density proportional to ``(1 - |u|**inner)**outer`` on [−1, 1].

    ``inner`` is 1, 2 or 3, and 0 stands for the standard normal density.

    Examples
    --------
    >>> kernel = get_kernel("epanechnikov")
    >>> kernel([0.0, 0.5, 2.0])
    array([0.75  , 0.5625, 0.    ])
    >>> round(kernel.moment(2), 6), kernel.support
    (0.2, 1.0)
    """

    name: str
    inner: int
    outer: int

    def __call__(self, u: ArrayLike) -> FloatArray:
        """Return the density at each ``u``."""
        size = np.abs(np.asarray(u, dtype=np.float64))
        if self.is_gaussian:
            return self.peak * np.exp(-0.5 * size**2)
        return self.peak * (size <= 1) * (1 - np.minimum(size, 1) ** self.inner) ** self.outer

    @property
    def is_gaussian(self) -> bool:
        """Whether this is the normal density, the one kernel that is not a polynomial in |u|."""
        return self.inner == 0

    @property
    def support(self) -> float:
        """The half-width outside which the kernel is zero."""
        return inf if self.is_gaussian else 1.0

    @property
    def reach(self) -> float:
        """A finite half-width outside which the kernel is zero to working precision."""
        return min(self.support, _GAUSSIAN_REACH)

    @property
    def peak(self) -> float:
        """K(0)."""
        return 1 / sqrt(2 * pi) if self.is_gaussian else 1 / self._integral(0)

    @cached_property
    def coefficients(self) -> FloatArray:
        """K(u)/K(0) as a polynomial in |u|, lowest power first. Not for the Gaussian."""
        values = np.zeros(self.inner * self.outer + 1)
        values[:: self.inner] = [(-1) ** k * comb(self.outer, k) for k in range(self.outer + 1)]
        return values

    def moment(self, order: int) -> float:
        """Return ∫ u^order K(u) du."""
        if order % 2:
            return 0.0
        if self.is_gaussian:
            return 2 ** (order / 2) * gamma((order + 1) / 2) / sqrt(pi)
        return self.peak * self._integral(order)

    @property
    def sd(self) -> float:
        """The standard deviation. Kernels smooth about alike at equal ``bandwidth * sd``."""
        return sqrt(self.moment(2))

    def _integral(self, order: int) -> float:
        # ∫ |u|^order (1 − |u|^inner)^outer du is a beta function.
        a = (order + 1) / self.inner
        return 2 / self.inner * gamma(a) * gamma(self.outer + 1) / gamma(a + self.outer + 1)


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("epanechnikov", 2, 1),
        Kernel("gaussian", 0, 0),
        Kernel("uniform", 2, 0),
        Kernel("triangular", 1, 1),
        Kernel("biweight", 2, 2),
        Kernel("triweight", 2, 3),
        Kernel("tricube", 3, 3),
    )
}


def get_kernel(name: str | Kernel) -> Kernel:
    """Return the kernel of that name, in any case."""
    return name if isinstance(name, Kernel) else KERNELS[check_choice("kernel", name, KERNELS)]
