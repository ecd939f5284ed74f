"""What a speed case is, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """One entry point at one size, beside its peer.

    ``prepare()`` builds the data and returns ``(ours, peer)``. Each is a callable without
    arguments, and ``peer`` may instead be an ``RCall``.
    """

    name: str
    size: str
    peer: str
    prepare: Callable[[], tuple]
    target: float | None = None  # the least acceptable peer time / our time


@dataclass(frozen=True)
class RCall:
    """R code to time, with a DataFrame that it sees as ``d``."""

    package: str
    code: str
    data: object


def best_time(call, budget=2.0):
    """Return the fastest of the runs that fit in ``budget`` seconds, or of one long run."""
    times = []
    while sum(times) < budget and len(times) < 25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
