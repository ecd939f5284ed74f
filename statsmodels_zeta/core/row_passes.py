"""Passes over many rows, in blocks that stay in the processor's cache, and on threads.

A chain of NumPy operations runs about three times as fast this way as on whole arrays, and its
intermediate results take no memory. The last axis of every array runs over the rows. Blocks depend
on the arrays' shapes alone, so that sums round alike on any number of threads.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import even_blocks, row_blocks, thread_map

_BLOCK_ENTRIES, _FEWEST_ROWS, _MOST_ROWS = 1 << 17, 1 << 12, 1 << 15
_FEW_VECTORS = 10
_BLOCKS_FOR_THREADS, _MOST_RUNS = 8, 16


def _blocks(arrays: tuple[Any, ...]) -> list[slice]:
    count = max(arrays[0].shape[-1], 1)
    if count <= _FEWEST_ROWS:
        return [slice(None)]
    widest = max(max(array.size for array in arrays) // count, 1)
    return row_blocks(count, min(max(_BLOCK_ENTRIES // widest, _FEWEST_ROWS), _MOST_ROWS))


def _runs(blocks: list[slice], function: Callable[[list[slice]], Any]) -> list[Any]:
    """Apply ``function`` to a few runs of blocks, on threads if there is enough to do."""
    if len(blocks) < _BLOCKS_FOR_THREADS:
        return [function(blocks)]
    return thread_map(function, [blocks[run] for run in even_blocks(len(blocks), _MOST_RUNS)])


def sum_rows(function: Callable[..., Any], *arrays: Any) -> Any:
    """Add up ``function`` of views of each block of the arrays, which it may overwrite.

    Examples
    --------
    >>> float(sum_rows(lambda x, y: x @ (y - 1), np.ones(100_000), np.full(100_000, 3.0)))
    200000.0
    """
    if len(blocks := _blocks(arrays)) == 1:
        return function(*arrays)

    def add_up(run: list[slice]) -> Any:
        return reduce(add, (function(*(array[..., rows] for array in arrays)) for rows in run))

    return reduce(add, _runs(blocks, add_up))


def for_rows(function: Callable[..., Any], *arrays: Any) -> None:
    """Do the same for a function that only writes."""

    def call(*parts: Any) -> int:
        function(*parts)
        return 0

    sum_rows(call, *arrays)


def map_rows(function: Callable[..., Any], *arrays: Any) -> Any:
    """Return ``function(*arrays)``, for a function that takes each row on its own."""
    if len(_blocks(arrays)) == 1:
        return function(*arrays)
    first = function(*(array[..., :1] for array in arrays))
    result = np.empty((*first.shape[:-1], arrays[0].shape[-1]), first.dtype)
    for_rows(lambda out, *parts: np.copyto(out, function(*parts)), result, *arrays)
    return result


def paired(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the diagonal of ``left.T @ right``."""
    return map_rows(partial(np.einsum, "bi,bi->i"), left, right)


def self_products(vectors: FloatArray) -> FloatArray:
    """Return ``vectors @ vectors.T``, which for a few long vectors BLAS does slowly."""
    if len(vectors) > _FEW_VECTORS or vectors.shape[1] <= _FEWEST_ROWS:
        return vectors @ vectors.T
    # In two parts it is a general product, and not the symmetric one.
    products = sum_rows(lambda part: np.vstack([part[:1] @ part.T, part[1:] @ part.T]), vectors)
    return (products + products.T) / 2
