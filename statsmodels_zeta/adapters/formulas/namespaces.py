"""The variables that a formula's author could see."""

import contextlib
import os
import sys
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = str(Path(__file__).parents[2]) + os.sep


def caller_namespace() -> Mapping[str, Any]:
    """Return the variables of the nearest caller outside this package, and NumPy as ``np``."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals, {"np": np})
