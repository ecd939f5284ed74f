"""The kernel specification tests with 999 draws, beside npcmstest with its 399."""

from functools import partial

import statsmodels.formula.api as smf

import statsmodels_zeta as smz
from benchmarks.speed.local_polynomial import simulate
from benchmarks.timing import Case, RCall

NPCMSTEST = (
    "options(np.messages = FALSE); model <- lm(y ~ x0 + x1, d, x = TRUE, y = TRUE); "
    "npcmstest(model = model, xdat = d[c('x0', 'x1')], ydat = d$y)"
)


def prepare(name, n, beside_np):
    x, y = simulate(n, 2)
    data = x.assign(y=y)

    def least_squares():
        return smf.ols("y ~ x0 + x1", data).fit()

    peer = RCall("np", NPCMSTEST, data) if beside_np else least_squares
    return partial(getattr(smz, name), least_squares()), peer


CASES = [
    Case(name, f"n = {n:,}, d = 2", peer, partial(prepare, name, n, bool(target)), target)
    for name in ("hardle_mammen", "zheng")
    for n, peer, target in [(500, "np::npcmstest", 2), (1_000_000, "OLS from a formula", None)]
]
