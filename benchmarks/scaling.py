"""Start-up costs, and the growth of time and memory from one to ten million rows.

python -m benchmarks.scaling
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc

from benchmarks.speed.inadequacy import analysis, simulate
from benchmarks.timing import best_time

_START = """
import time
import statsmodels.api as sm, statsmodels.formula.api as smf
fit = smf.ols("foodexp ~ income", sm.datasets.engel.load().data).fit()
start = time.perf_counter()
import statsmodels_zeta as smz
imported = time.perf_counter()
smz.ZetaTest
loaded = time.perf_counter()
smz.ZetaTest(fit).fit().summary()
print(imported - start, loaded - start, time.perf_counter() - loaded)
"""


def start_up():
    print("| process | import, s | with ZetaTest's modules, s | first call, s |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("the first ever", "a later one"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            times = subprocess.check_output([sys.executable, "-c", _START], env=environment).split()
            print(f"| {name} | {' | '.join(f'{float(t):.2f}' for t in times)} |", flush=True)


def growth():
    print("\n| d | 1 million, s | 10 million, s | growth | first run, s | peak doubles a row |")
    print("|---|--:|--:|--:|--:|--:|")
    for d in (1, 2, 3):
        analysis(*simulate(50_000, d))()
        small = best_time(analysis(*simulate(10**6, d)))
        run = analysis(*simulate(10**7, d))
        # The first run also pays for memory that the process has never touched.
        first = best_time(run)
        large = min(first, best_time(run))
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1] / 8e7
        tracemalloc.stop()
        figures = (f"{value:.1f}" for value in (large, large / small, first, peak))
        print(f"| {d} | {small:.2f} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    start_up()
    growth()
