"""A user's function: its signature, and trials on arguments that it was not written for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import ArgumentError
from inspect import signature
from typing import Any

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


def positional_arguments(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the names of a function's positional arguments, each with its default or None."""
    try:
        arguments = signature(function).parameters.values()
    except (TypeError, ValueError):  # some compiled functions have no signature
        return {}
    return {
        item.name: None if item.default is item.empty else item.default
        for item in arguments
        if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)
    }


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
