"""The reweighting diagnostic (Buja et al. 2019): a right model's coefficients do not move."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.core.leverage import corrected_resid
from statsmodels_zeta.core.progress import progress_bar
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.dependence.resampling.pvalues import upper_tails
from statsmodels_zeta.dependence.resampling.runner import as_generator
from statsmodels_zeta.diagnostics.robust.influence import Influence
from statsmodels_zeta.diagnostics.robust.inputs import (
    check_estimates,
    prepare,
)
from statsmodels_zeta.diagnostics.robust.refits import Refitter
from statsmodels_zeta.diagnostics.robust.reweighting_null import TiltTest
from statsmodels_zeta.diagnostics.robust.reweighting_results import ReweightingResults
from statsmodels_zeta.diagnostics.robust.schemes import Scheme, choose_scheme

_DECILES = np.arange(1, 10) / 10
_MOST_LEVELS = 12
_OTHER_LEVELS = np.exp(-2.0)  # what a Gaussian weight gives the other half of a balanced dummy
_LEAST_WEIGHT = 1e-6
_MOST_WORK = 2e12


@reads_formulas
def reweighting(
    fit: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    bands: str = "sandwich",
    reps: int = 999,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    eval_env: EvalEnv = 0,
) -> ReweightingResults:
    """Refit with the weight moved along each covariate, and test whether coefficients move.

    The weights are Gaussian, one standard deviation wide and centred at the deciles. A factor's
    levels are favoured in turn.

    Parameters
    ----------
    fit : results, or a formula
    data : DataFrame, optional
    covariates : names, frame or array, optional
        What to reweight on. The default is the raw variables behind the model.
    bands : {"sandwich", "bootstrap"}
        The standard errors of the refits: the leverage-corrected sandwich, or ``reps`` resamples
        (of pairs, for independent rows), which take longer and give much the same.
    reps : int
        The number of draws for the test.
    cov_type, cov_kwds
        As in ``ZetaTest.fit``.
    rng : int, Generator or None
    n_jobs : int, optional
        joblib's workers, which do not change the result.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    ReweightingResults

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> result = reweighting("foodexp ~ income", engel.load().data)
    >>> result.traces.loc[("income", "income"), "coef"].round(2).iloc[[0, -1]].tolist()
    [0.59, 0.52]
    """
    resampled = check_choice("bands", bands, ["sandwich", "bootstrap"]) == "bootstrap"
    record = read_fit(fit, data, covariates=covariates)
    check_estimates(record)
    if not record.covariates:
        raise ValueError("the model has no covariate to reweight on; name some with covariates=")
    if (work := record.nobs * len(record.params) ** 2 * len(record.covariates) * 9) > _MOST_WORK:
        raise LimitError(
            f"reweighting is limited to {_MOST_WORK:.0e} of rows × coefficients² × refits, and "
            f"this needs {work:.0e}; name fewer with covariates="
        )
    seed = int(as_generator(rng).integers(2**63))
    traces, statistics, draws = {}, [], []
    record, influence, dependence, heading = prepare(record, cov_type, cov_kwds)
    with serial_blas(), progress_bar(len(record.covariates), "Covariates") as bar:
        test = TiltTest(influence, dependence, reps, seed, n_jobs)
        refitter = Refitter(influence)
        scheme = choose_scheme("auto", influence, dependence)
        resampled &= scheme.name != "wild"  # whose variance is the sandwich itself
        for covariate in record.covariates:
            centres = _centres(covariate)
            estimates, errors, tests = [], [], []
            for centre in centres:
                weights = _weights(covariate, centre)
                weights /= weights.mean()
                within = influence.within and influence.within.reweighted(weights)
                params, resid, sensitivity = _reweighted(influence, weights, within)
                estimates.append(params)
                if resampled:
                    task = partial(_resampled, scheme, refitter, weights)
                    errors.append(np.nanstd(scheme.run(task, reps, seed, n_jobs), axis=0, ddof=1))
                else:
                    leverage = influence.leverage(dependence, sensitivity, within)
                    resid = corrected_resid(resid, leverage)
                    errors.append(np.sqrt(influence.variances(dependence, resid, sensitivity)))
                tests.append(test.reduce(sensitivity))
            observed, null = test.largest(tests)
            statistics.append(observed)
            draws.append(null)
            traces[covariate.name] = _trace(influence, covariate, centres, estimates, errors)
            bar.update()
    largest, null = np.max(statistics, axis=0), np.max(draws, axis=0)
    names = influence.names
    facts = [("Replications", reps), ("Bands", "bootstrap" if resampled else "sandwich")]
    return ReweightingResults(
        params=pd.Series(record.params, names, copy=True),
        traces=pd.concat(traces, names=["covariate"]).sort_index(),
        statistics=pd.DataFrame(np.transpose(statistics), names, list(traces)),
        pvalues=pd.Series(upper_tails(largest, null), names),
        pvalue=float(upper_tails(largest.max(), null.max(axis=1))),
        _factors=tuple(c.name for c in record.covariates if c.levels is not None),
        _dof=dependence.dof,
        _heading=heading._replace(facts=[*heading.facts, *facts]),
    )


def _centres(covariate: Covariate) -> FloatArray:
    """Return the distinct deciles, or the codes of the commonest levels."""
    if covariate.levels is not None:
        counts = np.bincount(covariate.values.astype(np.int64))
        return np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS]).astype(np.float64)
    deciles = np.unique(np.quantile(covariate.values, _DECILES))
    if len(deciles) > 2:
        return deciles
    # Mostly one value: add the quartiles of the other rows.
    others = covariate.values[covariate.values != np.median(covariate.values)]
    return np.union1d(deciles, np.quantile(others, [0.25, 0.5, 0.75]))


def _weights(covariate: Covariate, centre: float) -> FloatArray:
    values = covariate.values
    if covariate.levels is not None:
        return np.where(values == centre, 1.0, _OTHER_LEVELS)
    return np.maximum(np.exp(-0.5 * ((values - centre) / values.std(ddof=1)) ** 2), _LEAST_WEIGHT)


def _reweighted(
    influence: Influence, weights: FloatArray, within: Within | None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the coefficients, residuals and sensitivity of the fit under extra weights."""
    fit, basis, scores = influence.fit, influence.basis, influence.scores_basis
    resid, imbalance = fit.resid, fit.resid @ scores
    if within is not None:  # the effects move with the weights too
        basis, resid = within(basis), within(resid[:, None])[:, 0]
        precisions = (within.precisions / weights)[:, None]
        information = (precisions * influence.basis).T @ influence.basis
        scores = precisions * basis @ np.linalg.inv(information)
    weighted = scores * weights[:, None]
    inverse = np.linalg.inv(weighted.T @ basis + influence.fixed_slope)
    sensitivity = weighted @ (influence.to_params @ inverse).T
    step = inverse @ (resid @ weighted - imbalance)
    resid = resid - basis @ step
    if Refitter(influence).iterates and fit.refit is not None:
        params, fitted = fit.refit(fit.response, weights)
        if np.isfinite(params).all():
            return params, fit.response - fitted if fit.influence is None else resid, sensitivity
    return fit.params + influence.to_params @ step, resid, sensitivity


def _resampled(
    scheme: Scheme, refitter: Refitter, weights: FloatArray, rng: np.random.Generator, count: int
) -> FloatArray:
    return refitter.counted(scheme.draw(rng, count) * weights)


def _trace(
    influence: Influence,
    covariate: Covariate,
    centres: FloatArray,
    estimates: list[FloatArray],
    errors: list[FloatArray],
) -> pd.DataFrame:
    names = influence.names
    index = pd.MultiIndex.from_product([names, range(len(centres))], names=["coefficient", "step"])
    columns = {
        "centre": np.tile(np.asarray(covariate.decode(centres)), len(names)),
        "coef": np.ravel(estimates, "F"),
        "bse": np.ravel(errors, "F"),
    }
    return pd.DataFrame(columns, index)
