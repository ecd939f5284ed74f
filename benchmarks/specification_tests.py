"""Size and power of the kernel specification tests, beside RESET.

python -m benchmarks.specification_tests [runs] [text that a design's name contains]
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.stats.diagnostic import linear_reset

import statsmodels_zeta as smz
from benchmarks.serial_detection import autoregression

COVARIATES = {
    "uniform": lambda rng, n: rng.uniform(-1.7, 1.7, size=(n, 1)),
    "log-normal": lambda rng, n: rng.lognormal(size=(n, 1)),
    "2 normal": lambda rng, n: rng.normal(size=(n, 2)),
    "10 normal": lambda rng, n: 0.8 * rng.normal(size=(n, 10)) + 0.6 * rng.normal(size=(n, 1)),
    "AR(0.9)": lambda rng, n: autoregression(rng, n, 0.9)[:, None],
    "trend": lambda rng, n: np.linspace(-1.7, 1.7, n)[:, None],
}
ERRORS = {
    "normal": lambda rng, x: rng.normal(size=len(x)),
    "skewed": lambda rng, x: rng.exponential(size=len(x)) - 1,
    "unequal t(5)": lambda rng, x: (0.2 + abs(x[:, 0])) * rng.standard_t(5, len(x)),
    "AR(0.6)": lambda rng, x: autoregression(rng, len(x), 0.6),
    "AR(0.3)": lambda rng, x: autoregression(rng, len(x), 0.3),
    "unequal AR(0.6)": lambda rng, x: (0.2 + abs(x[:, 0])) * autoregression(rng, len(x), 0.6),
}
MISFITS = {
    "none": lambda x: 0,
    "pure parabola": lambda x: 0.25 * x[:, 0] ** 2 - x[:, 0],
    "wave": lambda x: 0.45 * np.sin(6 * x[:, 0]),
    "bump": lambda x: np.exp(-((4 * x[:, 0] - 2) ** 2)),
    "parabola": lambda x: 0.25 * x[:, 0] ** 2,
    "interaction": lambda x: 0.25 * x[:, 0] * x[:, 1],
}


def linear(covariate, error, misfit="none", n=200):
    def simulate(rng):
        x = COVARIATES[covariate](rng, n)
        y = x.sum(axis=1) + MISFITS[misfit](x) + ERRORS[error](rng, x)
        return sm.OLS(y, sm.add_constant(x)).fit()

    return f"{covariate} x, {error} errors, n = {n}; misfit: {misfit}", simulate


def clustered(rng):
    groups = np.repeat(np.arange(30), 8)
    x, u = rng.normal(size=(2, 30))[:, groups] + rng.normal(size=(2, 240)) * [[0.3], [1]]
    return sm.OLS(x + u, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": groups})


def logit(rng):
    x = sm.add_constant(rng.normal(size=(300, 2)))
    y = 1.0 * (x @ [-0.5, 1, 1] > rng.logistic(size=300))
    return sm.GLM(y, x, sm.families.Binomial()).fit()


def overdispersed(rng):
    x = sm.add_constant(rng.normal(size=300))
    y = rng.poisson(np.exp(x @ [1, 0.6]) * rng.gamma(2, 0.5, 300))
    return sm.GLM(y, x, sm.families.Poisson()).fit()


def rare_events(rng):
    x = sm.add_constant(rng.normal(size=500))
    y = 1.0 * (x @ [-1.8, 0.5] > rng.normal(size=500))
    return sm.Probit(y, x).fit(disp=0)


def small_counts(rng):
    x = sm.add_constant(rng.uniform(-1.7, 1.7, 200))
    return sm.Poisson(rng.poisson(np.exp(x @ [-0.7, 0.6])), x).fit(disp=0)


def panel(effects, units=40, periods=6, declared=True):
    """Units whose errors persist, with effects that are "random" or "absorbed"."""
    unit = np.repeat(np.arange(units), periods)

    def simulate(rng):
        x, u = rng.normal(size=(2, units))[:, unit]
        x = x + rng.normal(size=len(unit))
        u = u + np.concatenate([autoregression(rng, periods, 0.6) for _ in range(units)])
        data = pd.DataFrame({"y": x + u, "x": x, "unit": unit})
        formula = {"random": "y ~ x", "absorbed": "y ~ x | unit"}
        options = {"cov_type": "hac-panel", "cov_kwds": {"groups": "unit"}} if declared else {}
        return {"fit": formula[effects], "data": data, **options}

    name = f"{'declared' if declared else 'undeclared'} panel of {units} by {periods}"
    return f"{name}, {effects} effects; misfit: none", simulate


def copied(rng):
    x, u = rng.normal(size=(2, 200))[:, rng.integers(200, size=300)]
    return sm.OLS(x + u, sm.add_constant(x)).fit()


DESIGNS = dict(
    [
        linear("uniform", "normal", n=50),
        linear("uniform", "skewed"),
        linear("log-normal", "unequal t(5)"),
        linear("2 normal", "unequal t(5)"),
        linear("10 normal", "normal"),
        linear("uniform", "unequal t(5)", n=6000),
        ("logit, n = 300; misfit: none", logit),
        ("overdispersed Poisson, n = 300; misfit: none", overdispersed),
        ("probit with 5% of ones, n = 500; misfit: none", rare_events),
        ("Poisson with mean 0.6, n = 200; misfit: none", small_counts),
        ("300 rows drawn from 200; misfit: none", copied),
        panel("random"),
        panel("random", declared=False),
        panel("absorbed"),
        panel("absorbed", declared=False),
        panel("absorbed", 8, 30),
        ("30 declared clusters of 8; misfit: none", clustered),
        *(linear(x, "AR(0.6)") for x in ("uniform", "AR(0.9)", "trend")),
        linear("trend", "AR(0.6)", n=100),
        linear("trend", "AR(0.6)", n=50),
        linear("trend", "AR(0.3)"),
        linear("trend", "normal"),
        linear("trend", "AR(0.6)", n=6000),
        linear("AR(0.9)", "unequal AR(0.6)"),
        *(linear("uniform", "normal", misfit) for misfit in list(MISFITS)[1:4]),
        linear("10 normal", "normal", "parabola", 500),
        linear("10 normal", "normal", "interaction", 500),
        linear("AR(0.9)", "AR(0.6)", "parabola", 500),
        linear("trend", "normal", "wave"),
    ]
)


def pvalues(fit, seed):
    """Test a fit, or a dict of the arguments that make one."""
    arguments = fit if isinstance(fit, dict) else {"fit": fit}
    tests = smz.hardle_mammen, smz.zheng
    kernel_tests = [test(**arguments, reps=99, rng=seed).pvalue for test in tests]
    if fit is arguments or not isinstance(fit.model, sm.OLS):
        return [*kernel_tests, np.nan]
    return [*kernel_tests, float(linear_reset(fit, cov_type="HC1").pvalue)]


def rejection_rates(name, simulate, runs):
    if "6000" in name or "10 normal" in name or not name.endswith("none"):
        runs //= 4
    found = np.array(
        [pvalues(simulate(np.random.default_rng([run, 5])), run) for run in range(runs)]
    )
    return [*100 * np.where(np.isnan(found), np.nan, found <= 0.05).mean(axis=0), runs]


if __name__ == "__main__":
    runs, text = int((sys.argv[1:] or [2000])[0]), "".join(sys.argv[2:])
    rates = {
        name: rejection_rates(name, draw, runs) for name, draw in DESIGNS.items() if text in name
    }
    print(pd.DataFrame(rates, ["hardle_mammen", "zheng", "RESET", "runs"]).T.round(1).to_string())
