"""Size, power and coverage of the local Gaussian methods."""

import sys

import numpy as np
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox

import statsmodels_zeta as smz

NOBS = 500


def arch(rng, alpha, nobs=NOBS):
    series = rng.normal(size=nobs + 50)
    for t in range(1, len(series)):
        series[t] *= np.sqrt(1 + alpha * series[t - 1] ** 2)
    return series[50:]


def autoregression(rng, phi, nobs=NOBS):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=nobs + 100))[100:]


def lagged_parabola(rng):
    y = autoregression(rng, 0.5)
    return 0.3 * np.roll(y, 1) ** 2 + autoregression(rng, 0.5), y


SERIES = {
    "independent normal": lambda rng: rng.normal(size=NOBS),
    "independent t(3), n = 100": lambda rng: rng.standard_t(3, 100),
    "independent Poisson(1)": lambda rng: rng.poisson(1, NOBS),
    "ARCH(1), 0.3": lambda rng: arch(rng, 0.3),
    "ARCH(1), 0.5": lambda rng: arch(rng, 0.5),
    "AR(1), 0.15": lambda rng: autoregression(rng, 0.15),
}
PAIRS = {
    "independent AR(0.8) series": lambda rng: [autoregression(rng, 0.8) for _ in "xy"],
    "independent ARCH(1) series": lambda rng: [arch(rng, 0.5) for _ in "xy"],
    "parabola at lag 1": lagged_parabola,
}


def tests(runs):
    rng = np.random.default_rng(1)
    for name, draw in SERIES.items():
        pvalues = []
        for _ in range(runs):
            series = draw(rng)
            ours = smz.local_autocorrelation(series, reps=39, rng=rng, n_jobs=1).pvalue
            pvalues.append((ours, acorr_ljungbox(series, [5])["lb_pvalue"].iloc[0]))
        ours, peer = np.mean(np.array(pvalues) <= 0.05, axis=0)
        print(f"{name:32} rejects {ours:.3f}   Ljung-Box {peer:.3f}")
    for name, draw in PAIRS.items():
        pvalues = [
            smz.local_crosscorrelation(*draw(rng), lags=2, reps=39, rng=rng, n_jobs=1).pvalue
            for _ in range(runs)
        ]
        print(f"{name:32} rejects {np.mean(np.array(pvalues) <= 0.05):.3f}")


def coverage(runs):
    rng = np.random.default_rng(2)
    points = [(0, 0), (1, 1), (-1, 0.5), (-1.5, -1.5)]
    for phi, margins, bandwidth in [
        (0, "raw", 0.5),
        (0, "raw", "cv"),
        (0, "normal", 0.7),
        (0.7, "raw", 1.0),
    ]:
        hits = []
        for _ in range(runs // 4 if phi or bandwidth == "cv" else runs):
            x, noise = autoregression(rng, phi), autoregression(rng, phi)
            y = 0.5 * x + np.sqrt(0.75) * noise
            result = smz.local_gaussian(x, y, points=points, bandwidth=bandwidth, margins=margins)
            low, high = result.conf_int().T
            hits.append((low < 0.5) & (high > 0.5))
        print(f"AR({phi}), {margins}, bandwidth {bandwidth}: covers {np.mean(hits, 0).round(3)}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    tests(count)
    coverage(count)
