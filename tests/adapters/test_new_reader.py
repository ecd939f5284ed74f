"""A new kind of fit takes one file."""

import sys

import numpy as np
import pytest

from statsmodels_zeta import ZetaTest
from statsmodels_zeta.adapters.fits import drafts, readers
from statsmodels_zeta.adapters.fits.reading import load_readers, read_fit
from statsmodels_zeta.core.errors import UnsupportedFitError

READER = """
from statsmodels_zeta.adapters.fits.drafts import draft_of, reads
from statsmodels_zeta.adapters.observations import observe


@reads("Polynomial", package="toy", is_results=True)
def _polynomial(fit, data):
    sample = observe("y", fit.y, {"x": fit.x}, data)
    return draft_of(
        sample,
        fitted=fit.design @ fit.params,
        jacobian=fit.design,
        params=fit.params,
        param_names=("x", "1"),
        model_name="Polynomial",
    )
"""


class Polynomial:
    __module__ = "toy.fits"

    def __init__(self, x, y):
        self.x, self.y, self.design, self.params = x, y, np.vander(x, 2), np.polyfit(x, y, 1)


def test_a_file_among_the_readers_is_all_that_a_fit_needs(data, tmp_path, monkeypatch):
    fit = Polynomial(data.z, data.y)
    with pytest.raises(UnsupportedFitError, match="cannot read"):
        read_fit(fit)
    (tmp_path / "toy.py").write_text(READER)
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path)])
    monkeypatch.setattr(drafts, "_READERS", dict(drafts._READERS))
    load_readers.cache_clear()
    ours, expected = ZetaTest(fit).fit(), ZetaTest("y ~ z", data).fit()
    del sys.modules[f"{readers.__name__}.toy"]
    assert ours.zeta2 > 0.05
    assert ours.zeta2 == pytest.approx(expected.zeta2)
