"""Seeded batches of replications, whose results do not depend on the number of workers."""

from collections.abc import Callable, Iterable
from numbers import Integral

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_count
from statsmodels_zeta.core.compute import row_blocks, serial_blas
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.progress import progress_bar

Task = Callable[[np.random.Generator, int], FloatArray]

MOST_REPS = 10_000_000
_BATCH_VALUES = 2**19
_LARGEST_BATCH = 256


def batch_size(nobs: int) -> int:
    """Return how many replications of ``nobs`` values to draw at once, in a few megabytes."""
    return min(max(_BATCH_VALUES // nobs, 1), _LARGEST_BATCH)


def replicate(
    task: Task,
    reps: int,
    *,
    rng: Seed = 0,
    n_jobs: int | None = None,
    batch: int = 16,
    label: str = "Resampling",
) -> FloatArray:
    """Run ``reps`` replications in batches, and stack their results.

    Parameters
    ----------
    task : callable
        ``task(generator, count)`` returns an array with one row for each of ``count``
        replications. joblib pickles it for other processes, closures included.
    reps : int
    rng : int, Generator, SeedSequence or None
        Each batch has its own stream, derived from this. A Generator is advanced.
    n_jobs : int, optional
        joblib's workers, -1 for all. None is one worker, or what ``joblib.parallel_config`` sets.
    batch : int
        Replications in a batch; see :func:`batch_size`. The draws depend on it.
    label : str
        Names the :func:`progress_bar`.

    Examples
    --------
    >>> replicate(lambda generator, count: generator.random((count, 2)), 50).shape
    (50, 2)
    """
    if check_count("reps", reps) > MOST_REPS:
        raise LimitError(f"reps is limited to {MOST_REPS:,}, received {reps:,}")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, received {n_jobs!r}")
    entropy = as_generator(rng).integers(2**63, size=2).tolist()
    batches = [(task, entropy, rows) for rows in row_blocks(reps, batch)]
    results: Iterable[FloatArray]
    if n_jobs == 1:
        results = (_run_batch(*arguments) for arguments in batches)
    else:
        from joblib import Parallel, delayed

        pool = Parallel(n_jobs, return_as="generator")
        results = pool(delayed(_run_batch)(*arguments) for arguments in batches)
    done = []
    # The limit is held throughout, because setting it costs as much as a small batch.
    with serial_blas(), progress_bar(reps, label) as bar:
        for result in results:
            done.append(result)
            bar.update(len(result))
    return np.concatenate(done)


def as_generator(rng: Seed) -> np.random.Generator:
    """Return the generator that a user's ``rng`` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a non-negative whole number, a numpy Generator or None, received {rng!r}"
        ) from None


def _run_batch(task: Task, entropy: list[int], rows: slice) -> FloatArray:
    generator = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(rows.start,)))
    with serial_blas():
        return task(generator, rows.stop - rows.start)
