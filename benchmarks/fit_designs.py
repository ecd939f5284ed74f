"""Simulated counts, costs, quantiles and unbalanced panels, whose index is known."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import ndtr

from statsmodels_zeta import ZetaTest

_POPULATION = 300_000


@dataclass(frozen=True)
class Family:
    """A log-linear model that misses ``size`` × cos(2a). Its index is on the Pearson scale."""

    name: str
    n: int
    kind: str
    size: float = 0.0

    def _draw(self, rng, n):
        a, b = rng.normal(size=(2, n))
        firm, missed = np.arange(n) // 10, self.size * np.cos(2 * a)
        if self.kind == "gamma":
            b = rng.uniform(0, np.log(100), n)
            mean = np.exp(b + missed)
            y = rng.gamma(2, mean / 2)
        elif self.kind == "overdispersed":
            mean = np.exp(1 + a + b)
            y = rng.poisson(rng.gamma(2, mean / 2))
        else:
            effects = rng.normal(0, 0.5, n)[firm] * (self.kind == "fepois")
            mean = np.exp(1.5 + 0.4 * a + 0.3 * b + missed + effects)
            y = rng.poisson(mean)
        return pd.DataFrame({"y": y, "a": a, "b": b, "firm": firm}), mean

    def _fit(self, data):
        with warnings.catch_warnings(action="ignore"):
            if self.kind == "fepois":
                import pyfixest

                return pyfixest.fepois("y ~ a + b | firm", data, vcov={"CRV1": "firm"})
            gamma = sm.families.Gamma(sm.families.links.Log())
            family = gamma if self.kind == "gamma" else sm.families.Poisson()
            return smf.glm("y ~ a + b", data, family=family).fit()

    @cached_property
    def truth(self):
        if not self.size:
            return 0.0
        data, mean = self._draw(np.random.default_rng(0), _POPULATION)
        best = np.asarray(self._fit(data.assign(y=mean)).predict(**self._on_response))
        variance = best**2 if self.kind == "gamma" else best
        misfit = np.sum((mean - best) ** 2 / variance)
        # Each firm's effect takes one row's worth of its noise, and the index is of what is within.
        left = 0.9 if self.kind == "fepois" else 1.0
        return misfit / (misfit + left * np.sum((data.y - mean) ** 2 / variance))

    @property
    def _on_response(self):
        return {"type": "response"} if self.kind == "fepois" else {}

    def analyse(self, rng):
        return ZetaTest(self._fit(self._draw(rng, self.n)[0])).fit()


@dataclass(frozen=True)
class Quantile:
    """A linear model of a quantile, under errors whose spread grows linearly."""

    name: str
    n: int
    level: float
    size: float = 0.0

    def _fit(self, rng, n):
        a, b = rng.normal(size=n), rng.random(n)
        centre, spread = a + b + self.size * np.cos(2 * a), 0.6 + b
        data = pd.DataFrame({"y": rng.normal(centre, spread), "a": a, "b": b})
        with warnings.catch_warnings(action="ignore"):
            return smf.quantreg("y ~ a + b", data).fit(self.level), centre, spread

    @cached_property
    def truth(self):
        if not self.size:
            return 0.0
        fit, centre, spread = self._fit(np.random.default_rng(0), _POPULATION)
        below = ndtr((fit.fittedvalues - centre) / spread)
        return np.mean((below - self.level) ** 2) / (self.level * (1 - self.level))

    def analyse(self, rng):
        return ZetaTest(self._fit(rng, self.n)[0]).fit()


def routes(rng, sets):
    """Return each route's estimate less that of dummies, on an unbalanced panel.

    All fits are clustered by firm, and all are weighted but those of the formula, which takes none.
    """
    import pyfixest
    from linearmodels import PanelOLS
    from linearmodels.iv import AbsorbingLS

    data = pd.DataFrame({"firm": np.arange(3000) // 15, "year": np.arange(3000) % 15})
    data = data.assign(buyer=rng.integers(25, size=3000), w=rng.uniform(0.3, 3, 3000))
    data["a"], data["b"] = rng.normal(size=(2, 200))[:, data.firm] + rng.normal(size=(2, 3000))
    names = ["firm", "year", "buyer"][:sets]
    data["y"] = sum(rng.normal(size=200)[data[name]] for name in names) + rng.normal(size=3000)
    data["y"] += data.a + rng.uniform(0, 1) * (np.sin(2 * data.a) + 0.3 * data.a * data.b)
    data = data[rng.random(3000) < rng.uniform(0.3, 1, 200)[data.firm]]
    absorbed, dummies = " | " + " + ".join(names), "".join(f" + C({name})" for name in names)
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": data.firm}}
    panel = data.set_index(["firm", "year"], drop=False)
    with warnings.catch_warnings(action="ignore"):
        fits = {
            "feols": pyfixest.feols("y ~ a + b" + absorbed, data, {"CRV1": "firm"}, weights="w"),
            "AbsorbingLS": AbsorbingLS(
                data.y, data[["a", "b"]], absorb=data[names].astype("category"), weights=data.w
            ).fit(cov_type="clustered", clusters=data.firm),
        }
        if sets < 3:
            effects = {"entity_effects": True, "time_effects": sets == 2}
            fits["PanelOLS"] = PanelOLS(panel.y, panel[["a", "b"]], weights=panel.w, **effects).fit(
                cov_type="clustered", cluster_entity=True
            )
    weighted = (
        ZetaTest(smf.wls("y ~ a + b" + dummies, data, weights=data.w).fit(**clusters)).fit().zeta2
    )
    plain = [
        ZetaTest("y ~ a + b" + each, data).fit(**clusters).zeta2 for each in (absorbed, dummies)
    ]
    found = {name: ZetaTest(fit).fit().zeta2 - weighted for name, fit in fits.items()}
    return found | {"formula": plain[0] - plain[1]}
