"""The variables that a formula's author could see."""

import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FrameType
from typing import Any, TypeVar, cast

import numpy as np
from patsy import EvalEnvironment

from statsmodels_zeta.core.checks import check_count

EvalEnv = int | Mapping[str, Any] | EvalEnvironment
Function = TypeVar("Function", bound=Callable[..., Any])

# A frame is read only when needed, since reading its variables keeps them alive past a del.
_NAMES: ContextVar[Mapping[str, Any] | FrameType | None] = ContextVar("names", default=None)


def caller_namespace() -> Mapping[str, Any]:
    """Return the variables that the entry point under way was given, and NumPy as ``np``."""
    if isinstance(names := _NAMES.get(), FrameType):
        names = ChainMap(dict(names.f_locals), names.f_globals)
    return ChainMap(names or {}, {"np": np})  # type: ignore[arg-type]


@contextmanager
def using_names(names: Mapping[str, Any] | FrameType) -> Iterator[None]:
    """Let the formulas that are read inside the block see ``names``."""
    token = _NAMES.set(names)
    try:
        yield
    finally:
        _NAMES.reset(token)


def reads_formulas(function: Function) -> Function:
    """Serve a public function's keyword ``eval_env``, which is as in statsmodels.

    A number counts stack frames up from the caller. A mapping gives the variables themselves.
    """

    @wraps(function)
    def with_names(*args: Any, **keywords: Any) -> Any:
        names = keywords.get("eval_env", 0)
        if not isinstance(names, Mapping | EvalEnvironment):
            names = sys._getframe(1 + check_count("eval_env", names, 0))
        with using_names(names.namespace if isinstance(names, EvalEnvironment) else names):
            return function(*args, **keywords)

    return cast(Function, with_names)
