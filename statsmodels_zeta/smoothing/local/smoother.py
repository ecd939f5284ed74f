"""Local polynomial smoothing on arrays, with discrete kernels for factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from statsmodels_zeta.core.arrays import BoolArray, FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.smoothing.kernels import Kernel, get_kernel
from statsmodels_zeta.smoothing.local.cells import Cells, collapse
from statsmodels_zeta.smoothing.local.paths import FINE, Accuracy, take_sums
from statsmodels_zeta.smoothing.local.solve import solve
from statsmodels_zeta.smoothing.local.terms import (
    Request,
    Sums,
    Window,
    choose_degree,
    products,
    term_count,
)


@dataclass(frozen=True, eq=False)
class LocalFit:
    """A smooth, with a row for each point at which it was evaluated.

    Attributes
    ----------
    outputs : ndarray
        The second axis holds the level, and then any slopes. A third runs over several responses.
    leverage : ndarray
        The weight of a row's own response in its fit. At a new point, the odds of the leverage
        that a row of weight 1 would have there.
    widened : ndarray of bool
        Where the window's rows did not fix the fit or a slope, so that it was doubled until they
        did. The fit at a row of the data is always fixed.
    variances : ndarray or None
        Of each output: Σ_j w_j(x)² s_j for the ``variances`` s that were given.
    """

    outputs: FloatArray
    leverage: FloatArray
    widened: BoolArray
    variances: FloatArray | None

    @property
    def fitted(self) -> FloatArray:
        """The level, with a column for each response if there were several."""
        return self.outputs[:, 0]

    @property
    def slopes(self) -> FloatArray:
        """The slopes, if they were asked for; the second axis runs over the numeric covariates."""
        return self.outputs[:, 1:]


class Estimates(NamedTuple):
    """Local fits, with outputs (level, then slopes) on the first axis and targets on the last."""

    values: FloatArray  # the middle axis runs over responses
    variances: FloatArray
    determined: BoolArray
    gain: FloatArray  # leverage for each unit of weight


class LocalSmoother:
    """A local polynomial smoother on given covariates.

    Parameters
    ----------
    covariates : sequence of Covariate
        Factors take Aitchison and Aitken's kernel, and have no terms in the polynomial.
    weights : ndarray, optional
        Weights of the rows, at least 0.
    degree : int, optional
        By default the least p ≥ 1 with p > d/2 − 1, for d numeric covariates.
    kernel : str or Kernel

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> smooth = LocalSmoother([Covariate("x", x)]).fit(3 * x, [0.2], slopes=True)
    >>> bool(np.allclose(smooth.fitted, 3 * x) and np.allclose(smooth.slopes, 3))
    True
    """

    def __init__(
        self,
        covariates: Sequence[Covariate],
        weights: FloatArray | None = None,
        *,
        degree: int | None = None,
        kernel: str | Kernel = "epanechnikov",
    ) -> None:
        self.covariates = tuple(covariates)
        self.weights = weights
        self.kernel = get_kernel(kernel)
        self.level_counts = as_ints([covariate.level_count for covariate in self.covariates])
        self.numeric = np.flatnonzero(self.level_counts == 0)
        self.factors = np.flatnonzero(self.level_counts)
        self.degree = choose_degree(degree, len(self.numeric))

    @property
    def columns(self) -> list[FloatArray]:
        """The values of the numeric covariates, then of the factors."""
        return [self.covariates[k].values for k in (*self.numeric, *self.factors)]

    @cached_property
    def cells(self) -> Cells:
        """The distinct rows of the covariates."""
        return collapse(self.columns)

    def with_degree(self, degree: int) -> "LocalSmoother":
        """Return the smoother of another degree, which shares this one's cells."""
        other = LocalSmoother(self.covariates, self.weights, degree=degree, kernel=self.kernel)
        other.cells = self.cells
        return other

    def window(self, bandwidth: ArrayLike) -> Window:
        """Return the window of a bandwidth or λ for each covariate."""
        bandwidth = as_floats(bandwidth)
        lambdas, others = bandwidth[self.factors], self.level_counts[self.factors] - 1
        return Window(self.kernel, bandwidth[self.numeric], lambdas / (others * (1 - lambdas)))

    def fit(
        self,
        response: FloatArray,
        bandwidth: ArrayLike,
        *,
        at: FloatArray | None = None,
        slopes: bool = False,
        variances: FloatArray | None = None,
        accuracy: Accuracy = FINE,
    ) -> LocalFit:
        """Smooth ``response``, which may have several columns.

        Parameters
        ----------
        response : ndarray
        bandwidth : array_like
            A bandwidth or λ for each covariate.
        at : ndarray, optional
            New points, with a column for each covariate. By default, the rows.
        slopes : bool
            Whether to return slopes. They need a degree of at least 1.
        variances : ndarray, optional
            The variance of each row's response, from which that of the fit is computed.
        accuracy : Accuracy
            ``EXACT`` forbids binning.
        """
        if slopes and self.degree == 0:
            raise ValueError("slopes need a degree of at least 1, received 0")
        # A wider window weighs the rows no differently, and its powers could underflow.
        cells, widest = self.cells, [1e10 * np.ptp(c.values) or np.inf for c in self.covariates]
        window = self.window(np.minimum(bandwidth, widest))
        weights = 1.0 if self.weights is None else self.weights
        responses = response.reshape(len(response), -1).T
        # A large constant would cost the sums their digits.
        centres = responses.mean(axis=1, keepdims=True)
        totals = [cells.total(self.weights), *map(cells.total, (responses - centres) * weights)]
        noise = None if variances is None else cells.total(variances * weights**2)
        targets = cells if at is None else collapse(at.T[[*self.numeric, *self.factors]])
        outputs = 1 + slopes * len(self.numeric)
        data = CellData(cells.points, as_floats(totals), noise, self.degree, outputs, accuracy)
        found, widened = data.estimate_everywhere(window, targets.points)
        found.values[0] += centres
        codes = targets.codes
        values = np.moveaxis(found.values.take(codes, axis=2), 2, 0)
        return LocalFit(
            outputs=values if response.ndim > 1 else values[:, :, 0],
            leverage=found.gain[codes] * (weights if at is None else 1.0),
            widened=widened[codes],
            variances=None if noise is None else found.variances.take(codes, axis=1).T,
        )

    def density(self, bandwidth: ArrayLike) -> FloatArray:
        """Return the kernel density at each row: per unit of each numeric covariate."""
        cells, window = self.cells, self.window(bandwidth)
        mass = cells.total(self.weights)
        sums = kernel_sums(cells.points, mass[None], window)[0]
        scale = np.prod(self.kernel.peak / window.widths) / mass.sum()
        return sums[cells.codes] * scale * np.prod(1 - as_floats(bandwidth)[self.factors])


def kernel_sums(points: FloatArray, values: FloatArray, window: Window) -> FloatArray:
    """Return Σ_j K(x_j − x_i) v_j / K(0) for each row v of ``values``; the first is positive."""
    totals = np.empty_like(values)

    def receive(positions: IntArray, sums: list[Sums]) -> None:
        totals[:, positions] = sums[0].moments

    request = Request(window, values, (0,) * len(values), window.widths)
    take_sums(points, [request], points, receive)
    return totals


class CellData(NamedTuple):
    """What is smoothed: by cell, the weight and then each weighted response in ``totals``."""

    points: FloatArray
    totals: FloatArray
    noise: FloatArray | None
    degree: int
    outputs: int
    accuracy: Accuracy

    def estimate(self, window: Window, targets: FloatArray) -> Estimates:
        """Fit at sorted ``targets``, with the terms that each window can tell apart."""
        dimension, degree, outputs = window.dimension, self.degree, self.outputs
        responses, count = len(self.totals) - 1, targets.shape[1]
        orders = (2 * degree,) + (degree,) * responses
        requests = [Request(window, self.totals, orders, window.widths)]
        if self.noise is not None:
            requests.append(Request(window.squared(), self.noise[None], orders[:1], window.widths))
        found = Estimates(
            np.empty((outputs, responses, count)),
            np.zeros((outputs, count)),
            np.empty((outputs, count), dtype=np.bool_),
            np.empty(count),
        )

        def receive(positions: IntArray, sums: list[Sums]) -> None:
            rows, determined = solve(sums[0], dimension, degree, outputs)
            first, last = positions[0], positions[-1]
            at = slice(first, last + 1) if last - first < len(positions) else positions
            sides = sums[0].moments[term_count(dimension, 2 * degree) :]
            sides = sides.reshape(responses, -1, len(positions))
            found.values[:, :, at] = np.einsum("okt,rkt->ort", rows, sides)
            found.determined[:, at], found.gain[at] = determined, rows[0, 0]
            if self.noise is not None:
                pairs = enumerate(products(dimension, degree))
                parts = (rows[:, k] * (rows * sums[1].moments[row]).sum(1) for k, row in pairs)
                found.variances[:, at] = np.maximum(sum(parts), 0)

        take_sums(self.points, requests, targets, receive, self.accuracy)
        if outputs > 1:
            found.values[1:] /= window.widths[:, None, None]
            found.variances[1:] /= window.widths[:, None] ** 2
        return found

    def estimate_everywhere(
        self, window: Window, targets: FloatArray
    ) -> tuple[Estimates, BoolArray]:
        """Fit at ``targets``, doubling windows that leave an output open, and mark those."""
        found = self.estimate(window, targets)
        widened = np.asarray(~found.determined.all(axis=0))
        pending = np.flatnonzero(widened)
        numeric = slice(window.dimension)
        while len(pending):
            window, left = window.widened(), targets.take(pending, axis=1)
            wider, open_ = self.estimate(window, left), ~found.determined[:, pending]
            for mine, theirs in zip(found[:3], wider[:3], strict=True):
                chosen = open_ if mine.ndim == 2 else open_[:, None]
                mine[..., pending] = np.where(chosen, theirs, mine[..., pending])
            found.gain[pending] = np.where(open_[0], wider.gain, found.gain[pending])
            pending = pending[~found.determined[:, pending].all(axis=0)]
            # What a window over all the data leaves open, no window fixes.
            if (np.ptp(np.hstack([left, self.points])[numeric], axis=1) < window.widths).all():
                break
        return found, widened
