"""Fixtures for the tests and for the examples in docstrings."""

import os
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
import statsmodels.formula

matplotlib.use("agg")
if engine := os.environ.get("ZETA_FORMULA_ENGINE"):
    statsmodels.formula.options.formula_engine = engine


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data and reference values, which is kept outside the project."""
    default = Path(__file__).parent.parent / "shared" / "data"
    folder = Path(os.environ.get("ZETA_REFERENCE_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set ZETA_REFERENCE_DATA")
    return folder
