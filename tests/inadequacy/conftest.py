import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """A wave in x that a line misses, with other covariates that do no harm."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.random(400), "z": rng.normal(size=400)})
    data["g"], data["firm"] = rng.choice(list("abc"), 400), np.arange(400) // 8
    data["y"] = 2 * data.x + data.z + np.sin(9 * data.x) + rng.normal(size=400)
    return data.set_axis([f"row {k}" for k in range(400)])
