"""Dependence between rows: its kinds, the evidence for it, and resampling that keeps it.

A kind is one file here, with a subclass of ``base.Dependence`` and a function under
``base.reads_cov_type``. Both register themselves, so every file is imported.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
