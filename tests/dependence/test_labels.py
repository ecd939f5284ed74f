"""Times as users write them."""

import numpy as np
import pandas as pd
import pytest

from statsmodels_zeta import ZetaTest


@pytest.mark.parametrize(("step", "code"), [("D", "%Y%m%d"), ("B", "%Y%m%d"), ("MS", "%Y%m")])
def test_dates_written_as_numbers_are_dates(step, code):
    dates = pd.date_range("2019-11-01", periods=200, freq=step)
    x, noise = np.random.default_rng(0).normal(size=(2, 201))
    test = ZetaTest("y ~ x", {"x": x[1:], "y": x[1:] ** 2 + noise[1:] + noise[:-1]})
    errors = [
        test.fit(cov_type="HAC", cov_kwds={"time": np.asarray(time), "maxlags": 4}).bse
        for time in (dates, dates.strftime(code).astype(int))
    ]
    assert errors[0] == errors[1]
