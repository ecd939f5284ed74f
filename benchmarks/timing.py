"""What a speed case is, and how it is timed."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """One entry point at one size, beside its peer.

    ``prepare()`` builds the data and returns ``(ours, peer)``. Each is a callable without
    arguments, and ``peer`` may instead be an ``RCall``. A dict of such functions, by design, makes
    a row of its own; other cases share one if they differ only in size.
    """

    name: str
    size: str
    peer: str
    prepare: Callable[[], tuple] | dict
    target: float | None = None  # the least acceptable peer time / our time


@dataclass(frozen=True)
class RCall:
    """R code to time, with a DataFrame that it sees as ``d``."""

    package: str
    code: str
    data: object


_BUDGET, _MOST_RUNS = 0.5, 25
_R_SCRIPT = """
suppressMessages(library({package}))
d <- as.data.frame(matrix(readBin("{path}", "double", {size}), ncol = {width}, byrow = TRUE))
names(d) <- c({names})
times <- c()
while (sum(times) < ifelse(length(times) < 2, 2, {budget}) && length(times) < {most}) {{
    start <- Sys.time()
    capture.output(invisible({{ {code} }}))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
cat(min(times))
"""


def best_time(call):
    """Return the fastest of the runs that fit in half a second, of two if they are short."""
    if isinstance(call, RCall):
        return _best_time_in_r(call)
    times = []
    while sum(times) < (_BUDGET if len(times) > 1 else 2) and len(times) < _MOST_RUNS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _best_time_in_r(call):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "script.R")
        call.data.to_numpy(float).tofile(data)
        script.write_text(
            _R_SCRIPT.format(
                package=call.package,
                code=call.code,
                path=data.as_posix(),
                size=call.data.size,
                width=call.data.shape[1],
                names=", ".join(f'"{name}"' for name in call.data),
                budget=_BUDGET,
                most=_MOST_RUNS,
            )
        )
        command = [os.environ.get("RSCRIPT", "Rscript"), str(script)]
        return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])
