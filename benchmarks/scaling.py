"""Start-up costs, and the growth of time and memory from one to ten million rows.

python -m benchmarks.scaling
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from timeit import timeit

from benchmarks.speed.inadequacy import analysis, simulate
from benchmarks.speed.worst_case import panel
from benchmarks.timing import best_time

_START = """
import time
start = time.perf_counter()
import statsmodels.api as sm, statsmodels.formula.api as smf
unit = time.perf_counter() - start
fit = smf.ols("foodexp ~ income", sm.datasets.engel.load().data).fit()
start = time.perf_counter()
import statsmodels_zeta as smz
smz.ZetaTest(fit).fit().summary()
print(first := time.perf_counter() - start, first / unit)
"""


def start_up():
    print("| process | import and first call, s | in imports of statsmodels.api |")
    print("|---|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("the first ever", "a later one"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            times = subprocess.check_output([sys.executable, "-c", _START], env=environment).split()
            print(f"| {name} | {' | '.join(f'{float(t):.2f}' for t in times)} |", flush=True)


def doubles_a_row(run, rows):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 8 / rows


def absorbed_effects():
    for mean in ("none", "strong", "rough"):
        peak = doubles_a_row(panel(10**6, 2, mean, "normal")[0], 0.97 * 10**6)  # the rows it keeps
        print(f"\n100,000 absorbed effects, misfit {mean}: {peak:.0f} doubles a row", flush=True)


def growth():
    print("\n| d | 1 million, s | 10 million, s | growth | on a first run | doubles a row |")
    print("|---|--:|--:|--:|--:|--:|")
    for d in (1, 2, 3):
        analysis(*simulate(50_000, d))()
        small = best_time(analysis(*simulate(10**6, d)))
        run = analysis(*simulate(10**7, d))
        # The first run also pays for memory that the process has never touched.
        first = timeit(run, number=1)
        large = min(first, best_time(run))
        peak = doubles_a_row(run, 10**7)
        figures = (f"{value:.1f}" for value in (large, large / small, first / small, peak))
        print(f"| {d} | {small:.2f} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    start_up()
    growth()
    absorbed_effects()
