"""Array types, and the one place where arrays are normalised for compiled code."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Seed = int | np.random.Generator | np.random.SeedSequence | None


def _normalised(values: ArrayLike, dtype: type) -> Any:
    # numba compiles again for each dtype, layout and read-only flag.
    return np.require(values, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED", "ENSUREARRAY"])


def as_floats(values: ArrayLike) -> FloatArray:
    """Return a contiguous, writable float64 array, copying only if needed."""
    return _normalised(values, np.float64)


def as_ints(values: ArrayLike) -> IntArray:
    """Return a contiguous, writable int64 array, copying only if needed."""
    return _normalised(values, np.int64)
