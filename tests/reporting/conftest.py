import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["x", "z"])
    frame["firm"] = np.arange(400) // 8
    frame["y"] = frame.x + frame.z**2 + rng.normal(size=400) + rng.normal(size=50)[frame.firm]
    frame["sales"] = rng.poisson(np.exp(0.5 + 0.3 * frame.x))
    return frame


@pytest.fixture
def pdflatex():
    """Compile a file once, and return the log."""
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")

    def compile_file(path):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name]
        done = subprocess.run(command, cwd=path.parent, capture_output=True, timeout=300)
        log = path.with_suffix(".log").read_text(encoding="latin-1")
        assert done.returncode == 0, log[-2000:]
        assert "Missing character" not in log
        return log

    return compile_file
