"""Choose, region by region, the cheapest way to take local sums.

Costs are rough nanoseconds, computed from sizes alone, so the choice is the same on any machine.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from math import prod
from operator import call
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats
from statsmodels_zeta.core.compute import row_blocks, serial_blas, thread_map
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.smoothing.local.cells import collapse
from statsmodels_zeta.smoothing.local.direct import candidates, direct_sums
from statsmodels_zeta.smoothing.local.grid import grid_shape, grid_sums, nodes_per_width
from statsmodels_zeta.smoothing.local.running import running_sums
from statsmodels_zeta.smoothing.local.terms import Request, Sums

MOST_COST = 6e10
_SMALL_COST = 3e6
_MOST_GRID_ENTRIES = 2**23
_MOST_NODES = 600
_SMALL_GRID_NODES = 2**17
_TILE_REACH = 5.5  # a Gaussian weight there is 3e-7, far below the error of binning
_BLOCK_ENTRIES, _TILES_AT_ONCE = 2**17, 32

Receiver = Callable[[IntArray, list[Sums]], None]


class Accuracy(NamedTuple):
    """When binning may replace exact sums, and how fine it is.

    Attributes
    ----------
    exact_cost : float
        Jobs up to this cost are exact.
    resolutions : tuple
        Grid steps in a bandwidth, finest first. The finest that costs little is taken.
    thin : float
        Windows with fewer rows than this for each sum are summed exactly.
    """

    exact_cost: float
    resolutions: tuple[int, ...]
    thin: float


EXACT = Accuracy(np.inf, (), 0.0)
FINE = Accuracy(3e8, (96, 64, 48, 32, 24, 16, 12, 9), 2.0)
ROUGH = Accuracy(3e5, (12, 8, 6, 4), 0.0)


def pair_cost(requests: Sequence[Request]) -> float:
    """Return the cost of exact sums for one pair of rows within reach of each other."""
    return sum(
        1.5 + 0.15 * request.width + 4 * request.window.kernel.is_gaussian for request in requests
    )


def check_cost(cost: float, rows: int) -> None:
    """Refuse a job that would take more than about a minute."""
    if cost > MOST_COST:
        raise LimitError(
            f"smoothing {rows:,} distinct rows on these covariates would take about "
            f"{cost / 6e10:.0f} min, past the limit of 1 min; use at most three numeric "
            "covariates and few factors, a lower degree, a sample of the rows, or an additive "
            "smoother"
        )


def take_sums(
    points: FloatArray,
    requests: Sequence[Request],
    targets: FloatArray,
    receive: Receiver,
    accuracy: Accuracy = FINE,
) -> None:
    """Call ``receive(positions, sums)`` on blocks of targets, with the sums of each request.

    ``points`` and ``targets`` have a row for each numeric covariate, then for each factor, and are
    sorted along the first. The first values of the first request are weights. A target may be
    received again, with better sums.
    """
    job = _Job(points, tuple(requests), targets, np.arange(targets.shape[1]), receive)
    window = requests[0].window
    sliding = window.dimension == 1 and not window.kernel.is_gaussian
    if sliding and not len(window.ratios):
        return job.run(job.bound(running_sums))
    cost = job.direct_cost()
    if 1 <= window.dimension <= 3 and cost > (_SMALL_COST if sliding else accuracy.exact_cost):
        groups = job.level_groups()
        # A combination of levels draws on every row, unless all levels are kept apart.
        per_row = 6 * job.width if window.ratios.any() else 1
        split_cost = len(groups) * (2e5 + per_row * points.shape[1])
        if split_cost < cost:
            check_cost(split_cost, points.shape[1])
            with serial_blas():
                for group in groups:
                    part = job.within_levels(group)
                    if sliding:
                        part.run(part.bound(running_sums))
                    else:
                        _run_tiles(part, accuracy)
            return None
    check_cost(cost, points.shape[1])
    return job.run(job.bound(direct_sums), cost)


@dataclass(frozen=True, eq=False)
class _Job:
    points: FloatArray
    requests: tuple[Request, ...]
    targets: FloatArray
    positions: IntArray
    receive: Receiver

    @cached_property
    def width(self) -> int:
        return sum(request.width for request in self.requests)

    def direct_cost(self) -> float:
        step = len(self.positions) // 64 + 1
        starts, stops = candidates(self.points, self.targets[:, ::step], self.requests[0].window)
        return float((stops - starts).sum()) * step * pair_cost(self.requests)

    def bound(self, path: Callable[..., Sums]) -> list[Callable[[FloatArray], Sums]]:
        return [partial(path, self.points, request) for request in self.requests]

    def run(self, paths: Sequence[Callable[[FloatArray], Sums]], cost: float = 0.0) -> None:
        def block(rows: slice) -> None:
            targets = as_floats(self.targets[:, rows])
            self.receive(self.positions[rows], [path(targets) for path in paths])

        count = len(self.positions)
        # Running sums start afresh in each block, so long jobs get long blocks.
        size = max(_BLOCK_ENTRIES // self.width + 1, count // 32)
        if cost > _SMALL_COST:
            size = min(size, count // 4 + 1)
        thread_map(block, row_blocks(count, size))

    def at(self, chosen: IntArray) -> "_Job":
        return replace(
            self, targets=self.targets.take(chosen, axis=1), positions=self.positions[chosen]
        )

    def over(self, chosen: IntArray) -> "_Job":
        if len(chosen) == self.points.shape[1]:
            return self
        requests = tuple(r._replace(values=r.values.take(chosen, axis=1)) for r in self.requests)
        return replace(self, points=self.points.take(chosen, axis=1), requests=requests)

    def level_groups(self) -> list[IntArray]:
        levels = self.targets[self.requests[0].window.dimension :]
        if not len(levels):
            return [self.positions]
        codes = collapse(levels).codes
        return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])

    def within_levels(self, group: IntArray) -> "_Job":
        """Return the job of targets that share their levels, with the factors as weights."""
        window = self.requests[0].window
        if not len(window.ratios):
            return self
        numeric = window.dimension
        differs = self.points[numeric:] != self.targets[numeric:, group[:1]]
        near = np.flatnonzero(~differs[window.ratios == 0].any(axis=0))
        job, differs = self.at(group).over(near), differs[:, near]
        requests = tuple(
            request._replace(
                window=replace(request.window, ratios=np.empty(0)),
                values=request.values
                * np.where(differs, request.window.ratios[:, None], 1).prod(0),
            )
            for request in job.requests
        )
        points, targets = job.points[:numeric], job.targets[:numeric]
        return replace(job, points=points, targets=targets, requests=requests)


def _run_tiles(job: _Job, accuracy: Accuracy) -> None:
    tiles = _tiles(job, accuracy)
    # Neighbouring tiles repeat many points, so only a few are held at once.
    while batch := list(islice(tiles, _TILES_AT_ONCE)):
        thread_map(call, batch, job.targets.shape[1])


def _tiles(job: _Job, accuracy: Accuracy) -> Iterator[Callable[[], None]]:
    """Yield the work of a box of targets, on a grid or direct, or else that of its halves.

    Halving follows the data, so tails, outliers and the gaps between clusters get no grid.
    """
    window = job.requests[0].window
    low, high = job.targets.min(axis=1), job.targets.max(axis=1)
    reach = window.widths * min(window.kernel.reach, _TILE_REACH) * (1 + 1e-9)
    near = (job.points >= (low - reach)[:, None]) & (job.points <= (high + reach)[:, None])
    job = job.over(np.flatnonzero(near.all(axis=0)))
    direct = job.direct_cost()
    if direct < min(_SMALL_COST, accuracy.exact_cost):
        yield partial(job.run, job.bound(direct_sums))
        return
    box = np.minimum(low, job.points.min(axis=1)), np.maximum(high, job.points.max(axis=1))
    row_cost = (job.points.shape[1] + len(job.positions)) * job.width * 2.0 ** (len(low) - 1)
    resolution, node_cost = _plan_grid(job, (box[1] - box[0]) / window.widths, row_cost, accuracy)
    spans = (high - low) / reach
    axis = int(spans.argmax())
    wasteful = node_cost > max(4 * row_cost, _SMALL_COST) and spans[axis] > 12
    if spans[axis] > 1 and (wasteful or direct < row_cost + node_cost or node_cost == np.inf):
        lower = job.targets[axis] < (low[axis] + high[axis]) / 2
        if direct > _SMALL_COST and lower.any():
            for half in (lower, ~lower):
                yield from _tiles(job.at(np.flatnonzero(half)), accuracy)
            return
    if direct < row_cost + node_cost:
        check_cost(direct, job.points.shape[1])
        yield partial(job.run, job.bound(direct_sums), direct)
    else:
        yield partial(_run_grid, job, box, resolution, accuracy.thin)


def _plan_grid(
    job: _Job, extent: FloatArray, row_cost: float, accuracy: Accuracy
) -> tuple[int, float]:
    """Return the finest cheap resolution, or else the coarsest, and the cost of its nodes."""
    resolution, cost = 0, np.inf
    # Sums are taken about the middle of the box, and must keep their digits at its edge.
    if extent.max() / 2 > 1e7 ** (1 / max(1, *job.requests[0].orders)):
        return resolution, cost
    kernel = job.requests[-1].window.kernel
    for resolution in accuracy.resolutions:
        shape = grid_shape(extent, nodes_per_width(kernel, resolution))
        entries = prod(shape) * job.width
        most = max(_MOST_GRID_ENTRIES, _SMALL_GRID_NODES * job.width)
        if max(shape) <= _MOST_NODES and entries <= most:
            cost = 2e5 + entries * (3 + 0.05 * sum(shape))
            if cost < 3 * row_cost + min(accuracy.exact_cost / 4, _SMALL_COST):
                break
    return resolution, cost


def _run_grid(job: _Job, box: tuple[FloatArray, FloatArray], resolution: int, thin: float) -> None:
    least = thin * job.requests[0].counts[0] * np.median(job.requests[0].values[0, ::16])
    doubtful: list[IntArray] = []

    def receive(positions: IntArray, sums: list[Sums]) -> None:
        doubtful.append(positions[sums[0].moments[0] < least])
        job.receive(positions, sums)

    paths = [grid_sums(job.points, request, *box, resolution) for request in job.requests]
    replace(job, receive=receive).run(paths)
    again = np.sort(job.positions.searchsorted(np.concatenate(doubtful)))
    if len(again):
        _run_tiles(job.at(again), EXACT)
