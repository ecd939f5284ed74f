"""Trials of a user's function on arguments that it may not have been written for."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import ArgumentError

from numba.core.errors import TypingError

# How code refuses the type, the shape or the value of an argument.
REFUSALS = (
    ArgumentError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    RuntimeWarning,
    TypeError,
    TypingError,
    ValueError,
)


@contextmanager
def probing(arguments: str) -> Iterator[None]:
    """Leave the block if the function refuses these arguments. Other errors go on, explained."""
    try:
        yield
    except REFUSALS:
        pass
    except Exception as error:
        error.add_note(f"The function was tried on {arguments}; raise ValueError to refuse them.")
        raise
