"""Simulated regressions whose index is known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.special import expit

_POPULATION = 1_000_000
_MARGIN = (1 / 0.95 - 1) / 2  # the paper's covariates overhang [0, 1] by this much

PAPER_CELLS = [(size, sd) for size in (0.8, 1.5, 2.5) for sd in (0.5, 1, 2)]
# Table 2's RMSE of the one-step estimator with data-driven bandwidths, in percent, by dimension.
PAPER_RMSE = {
    1: [5.15, 6.30, 5.38, 2.57, 5.49, 6.34, 1.13, 3.32, 6.05],
    2: [5.85, 7.79, 6.94, 2.71, 6.21, 7.82, 1.07, 3.54, 7.04],
    3: [8.02, 10.02, 7.25, 7.86, 8.19, 10.28, 8.19, 7.77, 8.41],
}


def uniform(rng, n, d=1):
    return rng.random((n, d))


def overhanging(rng, n, d=1):
    return rng.uniform(-_MARGIN, 1 + _MARGIN, (n, d))


def normal(rng, n, d=1):
    return rng.normal(size=(n, d))


def lognormal(rng, n, d=1, sigma=1.0):
    return rng.lognormal(0, sigma, (n, d))


def five_values(rng, n):
    return rng.integers(5, size=(n, 1)) / 4


def mostly_zero(rng, n):
    return (rng.random((n, 1)) > 0.85) * rng.random((n, 1))


def trend(rng, n):
    return np.linspace(0, 1, n)[:, None]


def autoregression(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 200))[200:]


def persistent(rng, n, d=1):
    return np.column_stack([autoregression(rng, n, 0.95) for _ in range(d)])


def by_cluster(rng, n, share=1.0):
    common = np.repeat(rng.normal(size=n // 8), 8)
    return (np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=n))[:, None]


def mixed(rng, n, d=10):
    """Correlated normal covariates, the last three cut into factors of 2, 3 and 4 levels."""
    x = np.sqrt(0.4) * rng.normal(size=(n, 1)) + np.sqrt(0.6) * rng.normal(size=(n, d))
    for j, cuts in zip((-3, -2, -1), ([0], [-0.5, 0.5], [-0.8, 0, 0.8]), strict=True):
        x[:, j] = np.digitize(x[:, j], cuts)
    return x


def wave(x):
    """The paper's departure."""
    return np.sin(np.sqrt(np.sum((3 * np.pi * x + np.pi) ** 2, axis=1)))


def white(rng, x):
    return rng.normal(size=len(x))


def student(rng, x):
    return rng.standard_t(5, len(x)) * np.sqrt(0.6)


def growing(rng, x, errors=white):
    return (0.5 + x[:, 0]) * errors(rng, x)


def serial(rng, x, rho=0.8):
    return autoregression(rng, len(x), rho)


def filtered(rng, x, polynomial):
    return lfilter([1], polynomial, rng.normal(size=len(x) + 500))[500:]


def random_walk(rng, n):
    return rng.normal(size=(n, 1)).cumsum(axis=0)


def garch(rng, x):
    shocks, variance = rng.normal(size=len(x) + 200), 1.0
    for t, shock in enumerate(shocks):
        shocks[t] = np.sqrt(variance) * shock
        variance = 0.05 + 0.1 * shocks[t] ** 2 + 0.85 * variance
    return shocks[200:]


def clustered(rng, x):
    return by_cluster(rng, len(x), 0.5)[:, 0]


def field_at(rng, places, reach=0.08):
    """A Gaussian field with exponential correlation, and a fifth of its variance as nugget."""
    correlation = 0.8 * np.exp(-cdist(places, places) / reach) + 0.2 * np.eye(len(places))
    return np.linalg.cholesky(correlation) @ rng.normal(size=len(places))


@dataclass(frozen=True)
class Design:
    """y = the covariates' sum + size × departure + sd × errors.

    Give either ``size`` or the ``index`` that it should produce.
    """

    name: str
    n: int
    covariates: Callable = uniform
    departure: Callable = wave
    errors: Callable = white
    index: float = 0.0
    size: float | None = None
    sd: float = 1.0
    factors: int = 0
    resid: str = "auto"
    unit_region: bool = False
    options: dict = field(default_factory=dict)

    def regressors(self, x):
        numeric = x.shape[1] - self.factors
        dummies = [column[:, None] == np.unique(column)[1:] for column in x.T[numeric:]]
        return np.column_stack([np.ones(len(x)), x[:, :numeric], *dummies])

    def model(self, y, x):
        return sm.OLS(y, self.regressors(x)).fit()

    def inside(self, x):
        return np.all((x >= 0) & (x <= 1), axis=1) if self.unit_region else np.ones(len(x), bool)

    @cached_property
    def _variances(self):
        """The variances of the departure's nonlinear part and of the errors."""
        rng = np.random.default_rng(12345)
        x = self.covariates(rng, _POPULATION)
        noise = self.sd**2
        if self.errors is growing or getattr(self.errors, "func", None) is growing:
            noise *= np.mean((0.5 + x[:, 0]) ** 2)
        x = x[self.inside(x)]
        regressors, departure = self.regressors(x), self.departure(x)
        missed = departure - regressors @ np.linalg.lstsq(regressors, departure)[0]
        return missed.var(), noise

    @property
    def scale(self):
        missed, noise = self._variances
        wanted = np.sqrt(self.index / (1 - self.index) * noise / missed)
        return wanted if self.size is None else self.size

    @property
    def truth(self):
        missed, noise = self._variances
        return self.scale**2 * missed / (self.scale**2 * missed + noise)

    def draw(self, rng):
        """Return the response, the covariates, and the options of ``fit``."""
        x = self.covariates(rng, self.n)
        return self._response(x, self.errors(rng, x)), x, self.options

    def _response(self, x, errors):
        return 6 + 2 * x.sum(axis=1) + self.scale * self.departure(x) + self.sd * errors


@dataclass(frozen=True)
class SpatialDesign(Design):
    """Errors are a field on the unit square. The covariate is longitude, or a field itself."""

    along_axis: bool = True

    def draw(self, rng):
        places = rng.random((self.n, 2))
        x = places[:, :1] if self.along_axis else field_at(rng, places, 0.15)[:, None]
        options = {"cov_type": "spatial", "cov_kwds": {"coords": places, "cutoff": 0.25}}
        return self._response(x, field_at(rng, places)), x, options


@dataclass(frozen=True)
class LaggedDesign(Design):
    """y = 0.6 × its last value + size × departure(its last value) + errors."""

    def _series(self, rng, n):
        y = rng.normal(size=n + 101)
        for t in range(1, len(y)):
            y[t] += 0.6 * y[t - 1] + self.size * self.departure(y[t - 1])
        return y[101:], y[100:-1, None]

    @cached_property
    def truth(self):
        x = self._series(np.random.default_rng(12345), _POPULATION)[1][:, 0]
        departure = self.size * self.departure(x)
        missed = np.var(departure - np.polyval(np.polyfit(x, departure, 1), x))
        return missed / (missed + 1)

    def draw(self, rng):
        return *self._series(rng, self.n), {}


@dataclass(frozen=True)
class LinkDesign(Design):
    """A logit, or a Poisson model whose exposure is the last covariate."""

    poisson: bool = False

    def _mean(self, x):
        index = 0.6 * x[:, 0] + 0.4 * x[:, 1] + self.size * np.cos(2 * x[:, 0])
        return np.exp(x[:, 2] / 3 + index / 2) if self.poisson else expit(index)

    def draw(self, rng, n=None):
        x = rng.normal(size=(n or self.n, 2 + self.poisson))
        mean = self._mean(x)
        return rng.poisson(mean) if self.poisson else 1.0 * (rng.random(len(x)) < mean), x, {}

    def model(self, y, x):
        exog = sm.add_constant(x[:, :2])
        if self.poisson:
            return sm.GLM(y, exog, sm.families.Poisson(), exposure=np.exp(x[:, 2] / 3)).fit()
        return sm.Logit(y, exog).fit(disp=False)

    @cached_property
    def truth(self):
        y, x, _ = self.draw(np.random.default_rng(12345), 400_000)
        fitted = self.model(y, x).predict()
        weights = 1 / fitted if self.poisson and self.resid == "auto" else np.ones(len(y))
        misfit = weights @ (self._mean(x) - fitted) ** 2
        return misfit / (weights @ (y - fitted) ** 2) * bool(self.size)


def paper_design(d, size, sd, n=200, errors=white):
    """Return one cell of the paper's section 6."""
    name = f"d = {d}, λ = {size}, τ = {sd}"
    x = partial(overhanging, d=d)
    return Design(name, n, x, errors=errors, size=size, sd=sd, unit_region=True)
