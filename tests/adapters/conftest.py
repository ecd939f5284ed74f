"""One simulated frame with a column of each kind."""

import numpy as np
import pandas as pd
import pytest


def _frame(count):
    rng = np.random.default_rng(7)
    data = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, count),
            "z": rng.normal(size=count),
            "w": rng.uniform(0.5, 2, count),
            "a b": rng.normal(size=count),
            "k": rng.integers(0, 4, count),
            "g": rng.choice(["north", "south", "west"], count),
            "flag": rng.random(count) < 0.4,
            "firm": np.arange(count) // 6,
            "period": np.arange(count) % 6,
            "day": pd.date_range("2001-01-01", periods=count),
        }
    )
    effect = rng.normal(0, 0.7, count)[data.firm]
    data["y"] = 6 + data.x + data.z**2 / 2 + effect + rng.normal(size=count)
    data["hit"] = (rng.random(count) < 1 / (1 + np.exp(2 - data.x - data.z**2 / 3))).astype(int)
    data["events"] = rng.poisson(data.w * np.exp(data.x / 2) * rng.gamma(2, 0.5, count))
    data["wins"] = rng.binomial(data.k + 2, data.x / 4)
    data["losses"] = data.k + 2 - data.wins
    return data


@pytest.fixture
def data():
    return _frame(240)


@pytest.fixture(params=[240, 3000], ids=["small", "large"])
def any_size(request):
    """Below and above the number of rows on which transformed terms are checked."""
    return _frame(request.param)
