"""Compilation and threads.

Kernels are serial and release the GIL, and threads come from a pool made for each call. numba's
own ``parallel=True`` does not survive a fork or calls from two Python threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from statsmodels_zeta.core.arrays import FloatArray, IntArray

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADED_ROWS = 30_000
_SHARING = ContextVar("sharing", default=1)  # how many callers divide the threads among them
# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def compiled(function: Function) -> Function:
    """Compile on first call, and cache on disk where a folder is writable.

    The cache does not notice changes in other files, so a compiled function may call only
    compiled functions of its own file.
    """
    try:
        kernel: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        kernel = numba.njit(**_OPTIONS)(function)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        try:
            return kernel(*args, **keywords)
        except SystemError as error:
            # A signal is handled while numba wraps the results, which buries what it raises.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None

    call._numba_type_ = numba.typeof(kernel)  # type: ignore[attr-defined]  # for compiled callers
    return cast(Function, call)


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], rows: int | None = None
) -> list[Result]:
    """Apply ``function`` to each item on up to ``NUMBA_NUM_THREADS`` threads, in order.

    If each item is a pass over so many ``rows``, few of them need no threads. Calls from
    within ``function`` share the threads that are left.
    """
    threads, sharing = numba.config.NUMBA_NUM_THREADS, _SHARING.get()  # type: ignore[attr-defined]
    workers = min(len(items), threads // sharing)
    if workers < 2 or (rows is not None and rows < _THREADED_ROWS):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = enumerate(list(items))

    def work() -> None:
        _SHARING.set(sharing * workers)
        try:
            for k, item in pending:
                results[k] = function(item)
        finally:
            list(pending)  # after an error or Ctrl-C, the other threads start nothing new

    # The caller works too: waking it after each short task would cost as much as the task.
    with ThreadPoolExecutor(workers - 1) as pool:
        others = [pool.submit(copy_context().run, work) for _ in range(workers - 1)]
        copy_context().run(work)
        for other in others:
            other.result()
    return results


def row_blocks(count: int, size: int) -> list[slice]:
    """Cut ``count`` rows into blocks that do not depend on the number of threads."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_blocks(count: int, most: int) -> list[slice]:
    """Cut ``count`` rows into at most so many blocks of about one size."""
    return row_blocks(count, -(-count // most))


def for_vectors(function: Callable[[slice], None], vectors: FloatArray) -> None:
    """Call ``function`` on slices of the vectors: all at once if short, on threads if long."""
    count, rows = vectors.shape
    thread_map(function, row_blocks(count, 1 if rows >= _THREADED_ROWS else count or 1))


def group_totals(
    codes: np.ndarray, vectors: FloatArray, count: int, weights: FloatArray | None = None
) -> FloatArray:
    """Sum the entries of each row of ``vectors`` that share one of ``count`` codes.

    They are first multiplied by any ``weights``. An entry may have a row of several codes.
    """
    totals, weights = np.zeros((len(vectors), count)), np.empty(0) if weights is None else weights
    table = codes if codes.ndim == 2 else codes[:, None]
    for_vectors(lambda b: _add_by_code(table, vectors[b], weights, totals[b]), vectors)
    return totals


@compiled
def _add_by_code(
    codes: IntArray, vectors: FloatArray, weights: FloatArray, totals: FloatArray
) -> None:
    for b in range(len(vectors)):
        for s in range(codes.shape[1]):
            for i in range(len(codes)):
                totals[b, codes[i, s]] += vectors[b, i] * (weights[i] if len(weights) else 1.0)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """A process-wide limit that the last of several concurrent users lifts."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None


_LIMIT = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.reset)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, whose rounding does not depend on the machine's cores."""
    with _LIMIT.lock:
        if _LIMIT.users == 0:
            _LIMIT.limiter = _blas().limit(limits=1)
        _LIMIT.users += 1
    try:
        yield
    finally:
        with _LIMIT.lock:
            _LIMIT.users -= 1
            if _LIMIT.users == 0:
                _LIMIT.limiter.restore_original_limits()
