"""Kernel tests of whether a model's conditional mean is right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import FloatArray, Seed, as_floats
from statsmodels_zeta.core.checks import check_count
from statsmodels_zeta.core.compute import serial_blas, thread_map
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.dependence.resampling.draws import random_signs
from statsmodels_zeta.dependence.resampling.runner import as_generator, batch_size, replicate
from statsmodels_zeta.diagnostics.copies import merge_copies
from statsmodels_zeta.diagnostics.specification.kernels import (
    Probe,
    QuadraticForm,
    View,
    automatic_probes,
    given_probe,
    make_view,
)
from statsmodels_zeta.diagnostics.specification.null import NullModel
from statsmodels_zeta.diagnostics.specification.results import SpecificationResults
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.kernels import get_kernel
from statsmodels_zeta.smoothing.local.bandwidth import RULES, select_bandwidth
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother, kernel_sums

_MOST_SINGLE_ROWS = 5000
_FEWEST_SPARE_ROWS = 5
_FEWEST_REPS = 19


@reads_formulas
def hardle_mammen(
    fit: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    bandwidth: Any = "auto",
    kernel: str = "epanechnikov",
    reps: int = 999,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    eval_env: EvalEnv = 0,
) -> SpecificationResults:
    """Test a fitted mean by Härdle and Mammen's (1993) distance from a kernel fit.

    The statistic is √(h₁⋯h_d) Σᵢ Δ̂(xᵢ)², where Δ̂ is the Nadaraya-Watson smooth of the residuals.

    Parameters
    ----------
    fit : results or str
        Any fit that ``ZetaTest`` takes, or a formula.
    data : DataFrame, optional
    covariates : optional
        Column names, a frame or an array. By default, the raw variables behind the model.
    bandwidth : str, number, sequence or dict
        ``"auto"`` looks along single covariates, pairs and the fitted values at several widths,
        and the p-value allows for that search. Anything else is one product kernel on all the
        covariates: ``"cv"`` and ``"aic"`` choose it for a local constant fit of the response, and
        numbers are in each covariate's units.
    kernel : str
    reps : int
        Bootstrap draws.
    cov_type, cov_kwds
        The dependence between rows, as in ``ZetaTest.fit``.
    rng : int, Generator or None
    n_jobs : int, optional
        Workers for the draws, which do not change the result.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    SpecificationResults

    Examples
    --------
    >>> import statsmodels.formula.api as smf
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> data = pd.DataFrame({"x": x, "y": x**2 + noise})
    >>> hardle_mammen(smf.ols("y ~ x", data).fit()).pvalue
    0.001
    """
    record = read_fit(fit, data, covariates=covariates)
    options = _TestOptions(bandwidth, kernel, check_count("reps", reps, _FEWEST_REPS), rng, n_jobs)
    return _test(_HARDLE_MAMMEN, record, options, cov_type, cov_kwds)


@reads_formulas
def zheng(
    fit: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    bandwidth: Any = "auto",
    kernel: str = "epanechnikov",
    reps: int = 999,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    eval_env: EvalEnv = 0,
) -> SpecificationResults:
    """Test a fitted mean by Zheng's (1996) correlation of neighbouring residuals.

    The statistic is Σ Kᵢⱼ eᵢ eⱼ / √(2 Σ Kᵢⱼ² eᵢ² eⱼ²) over i ≠ j, the ``Jn`` of R's
    ``np::npcmstest``. The arguments are those of :func:`hardle_mammen`, and ``reps=0`` gives the
    asymptotic test for independent rows.

    Returns
    -------
    SpecificationResults

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> data = pd.DataFrame({"x": x, "y": x**2 + noise})
    >>> zheng("y ~ x + I(x**2)", data, bandwidth=0.5, kernel="gaussian").pvalue > 0.05
    True
    """
    record = read_fit(fit, data, covariates=covariates)
    if check_count("reps", reps, 0):
        check_count("reps", reps, _FEWEST_REPS)
    return _test(
        _ZHENG, record, _TestOptions(bandwidth, kernel, reps, rng, n_jobs), cov_type, cov_kwds
    )


@dataclass(frozen=True)
class _TestOptions:
    bandwidth: Any
    kernel: str
    reps: int
    rng: Seed
    n_jobs: int | None


@dataclass(frozen=True)
class _KernelTest:
    """A statistic on the rows, and the quadratic form in box sums that orders draws alike."""

    name: str
    statistic: Callable[[NullModel, LocalSmoother, FloatArray], float]
    form: QuadraticForm
    is_normal: bool


def _distance(null: NullModel, smoother: LocalSmoother, bandwidth: FloatArray) -> float:
    weighted = LocalSmoother(smoother.covariates, null.weights, degree=0, kernel=smoother.kernel)
    misfit = weighted.fit(null.fit.resid, bandwidth).fitted
    return float(np.sqrt(bandwidth[smoother.numeric].prod()) * (null.weights @ misfit**2))


def _distance_form(kernel: FloatArray, mass: FloatArray) -> FloatArray:
    root = kernel * (np.sqrt(mass) / (kernel @ mass))[:, None]
    return root.T @ root


def _correlation(null: NullModel, smoother: LocalSmoother, bandwidth: FloatArray) -> float:
    cells, window = smoother.cells, smoother.window(bandwidth)
    terms = null.weights * null.resid
    squares = terms**2 / null.counts

    def pair_sum(values: FloatArray, own: float, squared: bool) -> float:
        totals = as_floats([cells.total(None), cells.total(values)])
        sums = kernel_sums(cells.points, totals, window.squared() if squared else window)
        return float(sums[1] @ totals[1]) - own

    fourth = float(np.sum(squares**2 / null.counts))
    variance = 2 * pair_sum(squares, fourth, True)
    # Where no two rows share a window, nothing is correlated.
    return (
        pair_sum(terms, squares.sum(), False) / variance**0.5 if variance > 1e-9 * fourth else 0.0
    )


_HARDLE_MAMMEN = _KernelTest("Härdle-Mammen", _distance, _distance_form, is_normal=False)
_ZHENG = _KernelTest("Zheng", _correlation, lambda kernel, mass: kernel, is_normal=True)


def _test(
    test: _KernelTest,
    fit: MeanFit,
    options: _TestOptions,
    cov_type: str,
    cov_kwds: Mapping[str, Any] | None,
) -> SpecificationResults:
    null, rng = NullModel(merge_copies(fit, cov_type)), as_generator(options.rng)
    _check_testable(null, options.reps)
    with serial_blas():
        dependence = null.dependence(cov_type, cov_kwds)
        probes = _probes(null, options, dependence, rng)
        kernels = [(probe.smoother, h) for probe in probes for h in probe.bandwidths]
        method, notes = "asymptotic", null.fit.notes
        if options.reps or len(kernels) > 1:
            scores, method = _scores(test, null, probes, dependence, options, rng)
            smoother, bandwidth = kernels[scores[:, 0].argmax()]
            statistic = test.statistic(null, smoother, bandwidth)
        else:
            smoother, bandwidth = kernels[0]
            statistic = test.statistic(null, smoother, bandwidth)
            scores = np.array([[statistic]])
    if not (options.reps or dependence.is_independent):
        notes += (
            f"The rows are dependent ({dependence.description}), which the asymptotic p-value "
            "ignores. Use the bootstrap.",
        )
    if options.reps and dependence.name:
        notes += (
            f"Errors seem to be related within groups that share {dependence.name}, so the draws "
            "keep those together. cov_type='iid' would take the rows as independent.",
        )
    tail = ndtr(-statistic) if len(kernels) == 1 else len(kernels) * ndtr(-scores[:, 0].max())
    names = [covariate.name for covariate in smoother.covariates]
    return SpecificationResults(
        name=test.name,
        statistic=statistic,
        pvalue_asymptotic=min(float(tail), 1.0) if test.is_normal and not fit.absorbed else np.nan,
        bandwidth=pd.Series(bandwidth, names, name="bandwidth"),
        covariates=[covariate.name for covariate in fit.covariates],
        kernel=smoother.kernel.name,
        method=method,
        cov_type=dependence.cov_type,
        nobs=fit.nobs,
        response_name=fit.response_name,
        model_name=fit.model_name,
        kernels=[_describe(*kernel) for kernel in kernels],
        scores=scores,
        notes=notes,
        _dropped=fit.rows.supplied - fit.nobs,
    )


def _check_testable(null: NullModel, reps: int) -> None:
    fit = null.fit
    count = len(fit.params) + (0 if null.within is None else null.within.absorption.rank)
    if fit.nobs < (least := count + _FEWEST_SPARE_ROWS):
        raise ValueError(
            f"testing {count} parameters needs at least {least} rows, received {fit.nobs}"
        )
    if fit.absorbed and not reps:
        raise ValueError(
            "absorbed effects correlate the residuals, which the asymptotic test ignores; use the "
            "bootstrap, as with reps=999"
        )


def _describe(smoother: LocalSmoother, bandwidth: FloatArray) -> tuple[str, str]:
    names = ", ".join(covariate.name for covariate in smoother.covariates)
    return names, ", ".join(f"{value:.3g}" for value in bandwidth)


def _probes(
    null: NullModel, options: _TestOptions, dependence: Dependence, rng: np.random.Generator
) -> list[Probe]:
    fit, kernel = null.fit, get_kernel(options.kernel)
    names, levels = zip(*((c.name, c.level_count) for c in fit.covariates), strict=True)
    bandwidth = read_bandwidth(options.bandwidth, names, levels, ("auto", *RULES))
    if isinstance(bandwidth, str) and bandwidth == "auto":
        return list(automatic_probes(fit, kernel))
    smoother = LocalSmoother(fit.covariates, null.weights, degree=0, kernel=kernel)
    if isinstance(bandwidth, str):
        folds = None if dependence.is_independent else dependence.folds(10, rng)
        bandwidth = select_bandwidth(smoother, fit.response, bandwidth, folds=folds).bandwidth
    return [given_probe(smoother, bandwidth)]


def _scores(
    test: _KernelTest,
    null: NullModel,
    probes: Sequence[Probe],
    dependence: Dependence,
    options: _TestOptions,
    rng: np.random.Generator,
) -> tuple[FloatArray, str]:
    """Return each kernel's normal score on the data (column 0) and on each draw."""
    # Known cumulants spare the choice of kernel from the luck of the draws.
    searching = sum(len(probe.bandwidths) for probe in probes) > 1
    is_plain = dependence.is_independent and not null.fit.absorbed
    known = not options.reps or (is_plain and searching)
    grouped = options.reps and null.fit.nobs > _MOST_SINGLE_ROWS
    settings: dict[str, Any] = {"rng": rng, "n_jobs": options.n_jobs, "label": test.name}
    method = "asymptotic"
    if grouped:
        groups = null.groups(dependence, rng)
        size = len(groups.effects)
        signs = replicate(
            lambda g, k: random_signs(g, k, size), options.reps, batch=999, **settings
        )
        method = f"wild, {size} groups"

    def look(probe: Probe) -> tuple[View | None, FloatArray, FloatArray | None]:
        view = make_view(probe, null.weights, test.form)
        values = view.statistics(view.gather @ null.resid[:, None])
        if grouped:
            values = np.hstack([values, view.statistics(groups.sums(view) @ signs.T)])
        return None if grouped else view, values, null.cumulants(view) if known else None

    views, blocks, cumulants = zip(*thread_map(look, probes), strict=True)
    values = np.vstack(blocks)
    if options.reps and not grouped:
        draw, method = null.error_sampler(dependence, rng)

        def task(generator: np.random.Generator, count: int) -> FloatArray:
            resid = null.residuals_of(draw(generator, count))
            return np.vstack([view.statistics(view.gather @ resid) for view in views]).T

        draws = replicate(task, options.reps, batch=batch_size(4 * null.fit.nobs), **settings)
        values = np.hstack([values, draws.T])
    return _normal_scores(values, np.hstack(cumulants) if known else None), method


def _normal_scores(values: FloatArray, cumulants: FloatArray | None) -> FloatArray:
    """Put quadratic forms on one scale, by Wilson and Hilferty's cube root."""
    if cumulants is None:
        # The data is pooled with the draws to treat all alike, but must not swamp them.
        limit = values[:, 1:].max(axis=1) + np.ptp(values[:, 1:], axis=1) / 2
        pooled = np.minimum(values, limit[:, None])
        centred = pooled - pooled.mean(axis=1, keepdims=True)
        cumulants = np.array([pooled.mean(1), (centred**2).mean(1), (centred**3).mean(1)])
    mean, variance, third = cumulants[:, :, None]
    # A kernel sees nothing if the model fits all that it could see.
    blind = variance <= 1e-12 * (1 + mean**2)
    sd = np.sqrt(np.where(blind, 1, variance))
    skew = np.clip(third / sd**3, 0.01, 8**0.5)
    scores = 6 / skew * (np.cbrt(1 + skew / 2 * (values - mean) / sd) - 1) + skew / 6
    return np.where(blind, -np.inf, scores)
