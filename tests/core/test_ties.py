import numpy as np
import pandas as pd
import pytest

from statsmodels_zeta.core.ties import find_copies


def digitised(rng, slope):
    """Return replicates that two instruments read to different precisions."""
    x = np.repeat(np.arange(12.0), 20)
    y, step = slope * x + rng.normal(size=240), rng.choice([0.0375, 0.1], 240)
    return x, np.round(np.round(y / step) * step, 4)


@pytest.mark.parametrize("slope", [0.5, 2, 4])
def test_replicates_that_are_equal_by_rounding_are_not_copies(slope):
    rng = np.random.default_rng(0)
    samples = [digitised(rng, slope) for _ in range(100)]
    assert sum(find_copies([x], y) is not None for x, y in samples) <= 3


def test_nists_replicates_are_not_copies(reference_data):
    y, x = pd.read_csv(
        reference_data / "nist/Chwirut1.dat", skiprows=60, sep=r"\s+", header=None
    ).T.to_numpy()
    assert find_copies([x], y) is None


@pytest.mark.parametrize("digits", [3, 12])
def test_a_resample_of_replicates_has_copies(digits):
    rng = np.random.default_rng(1)
    x = np.repeat(np.arange(12.0), 20)
    y, rows = np.round(2 * x + rng.normal(size=240), digits), rng.integers(240, size=240)
    copies = find_copies([x[rows]], y[rows])
    assert copies.max() + 1 == pytest.approx(len(set(rows)), abs=8)
