"""A kind of dependence that is defined here, and nowhere else, works in every tool."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statsmodels_zeta as smz
from statsmodels_zeta.dependence import base
from statsmodels_zeta.inadequacy.storage.encoding import decode, encode

OPTIONS = {"cov_type": "litters", "cov_kwds": {"size": 4}}
CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(400) // 4}}


@pytest.fixture(autouse=True)
def _litters():
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Litters(base.Dependence):
        """Runs of ``size`` rows."""

        __module__ = "statsmodels_zeta.dependence.litters"  # only the package's records are saved
        nobs: int
        size: int
        cov_type: str = "litters"

        @property
        def description(self):
            return f"litters of {self.size}"

        @property
        def dof(self):
            return self.nobs / self.size - 1

        @property
        def groups(self):
            return self.blocks()

        def _long_run_about(self, scores, means):
            scores = scores - means
            sums = base.group_sums(self.blocks(), scores)
            return sums.T @ sums * (1 + 1 / self.dof)

        def multipliers(self, rng, reps):
            return base.random_signs(rng, reps, self.nobs // self.size)[:, self.blocks()]

        def blocks(self):
            return np.arange(self.nobs) // self.size

        def folds(self, count, rng):
            return base.deal_groups(self.blocks(), count, rng)

    @base.reads_cov_type("litters")
    def read(fit, noise, size):
        return Litters(nobs=fit.nobs, size=size)

    yield
    del base.KINDS["Litters"], base.READERS["litters"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 100)).repeat(4, axis=1) + rng.normal(size=(2, 400)) / 2
    return pd.DataFrame({"x": x, "y": x + x**2 / 3 + noise})


def test_the_index_equals_that_under_the_same_clusters(data):
    found, expected = (smz.ZetaTest("y ~ x", data).fit(**kind) for kind in (OPTIONS, CLUSTERS))
    assert_allclose(found.conf_int(), expected.conf_int())
    assert "litters of 4" in str(found.summary())


def test_it_is_rebuilt_from_what_is_saved():
    arrays = {}
    saved = encode(base.KINDS["Litters"](nobs=8, size=4), arrays)
    assert decode(saved, arrays, base.KINDS).blocks().tolist() == [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("tool", ["hardle_mammen", "zheng", "rav", "sandwich_decomposition"])
def test_diagnostics_equal_those_under_the_same_clusters(data, tool):
    found, expected = (getattr(smz, tool)("y ~ x", data, **kind) for kind in (OPTIONS, CLUSTERS))
    pd.testing.assert_frame_equal(found.summary_frame(), expected.summary_frame())


def test_resampling_and_bands(data):
    wild = smz.bootstrap("y ~ x", data, "wild", **CLUSTERS)
    assert_allclose(smz.bootstrap("y ~ x", data, **OPTIONS).draws, wild.draws)
    found, expected = (smz.reweighting("y ~ x", data, **kind) for kind in (OPTIONS, CLUSTERS))
    assert_allclose(found.traces["bse"], expected.traces["bse"])
    for model in (smz.LocalPolynomial, smz.AdditiveModel):
        assert model.from_formula("y ~ x", data).fit(**OPTIONS).cov_type == "litters"


def test_the_signature_of_its_reader_gives_its_options(data):
    for keywords, message in [({}, "needs 'size'"), ({"sise": 4}, "Did you mean 'size'")]:
        with pytest.raises(ValueError, match=message):
            smz.rav("y ~ x", data, cov_type="litters", cov_kwds=keywords)
