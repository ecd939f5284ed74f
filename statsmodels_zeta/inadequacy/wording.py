"""The summary of an index, and its conclusion in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.records import Covariate, MeanFit
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.display.summary import Summary, percent
from statsmodels_zeta.inadequacy.estimators.distribution import CRITICAL
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate

_MOST_PARTS = 3
CLUSTERS_ARE_NOISE = (
    "Differences between the declared groups that the covariates do not predict, such as a level "
    "or a slope of each group's own, count as noise and not as misfit."
)
SEARCH_ALLOWED_FOR = "Some terms were chosen on these rows, and the upper limits allow for that."
_EVIDENCE = {
    "order": "The order of the rows suggests serial dependence, and the figures allow for it.",
    "panel": "The order of the rows within each level of {name} suggests a panel with persistent "
    "errors, and the figures take those levels as clusters.",
    "ties": "Many groups of rows are tied on {name}, and the figures take them as clusters.",
}
_BOTH_READINGS = (
    " Differences between those groups may instead be misfit, so the upper limits hold for "
    "independent rows too; declare the clusters to rule that out."
)


def other_reading(dependence: Dependence, other: Estimate, tolerance: float, both: bool) -> str:
    """Say what suggested a dependence, and what the ``other`` result is, without it."""
    low, high = (other.curve.limit(score) for score in (CRITICAL, -CRITICAL))
    evidence = _EVIDENCE[dependence.evidence].format(name=dependence.name)
    return (
        f"{evidence}{_BOTH_READINGS * both} If the rows are independent, pass cov_type='iid': "
        f"zeta2 is then {other.index:.3f}, with 95% bounds of {low:.3f} and {high:.3f} "
        f"({other.curve.verdict(tolerance)})."
    )


def dominant_row(label: Any, share: float, index: float | None) -> str:
    """Name a row that holds much of the residual variation."""
    without = "nothing is left to measure" if index is None else f"zeta2 is {index:.3f}"
    return (
        f"Row {label} alone holds {percent(share)} of the residual variation. Without it "
        f"{without}, and the limits hold both with and without it."
    )


def conclusion(results: Any, caveat: str) -> str:
    """Say what the verdict means. A bound from above comes with its ``caveat``."""
    estimate, tolerance = percent(results.zeta2), f"{100 * results.tolerance:g}%"
    cause = "a wrong functional form" if results.target == "mean" else "a wrong variance model"
    whole = "the residual variation" + " of the squared residuals" * (results.target != "mean")
    if np.isnan(results.bse):
        return f"About {estimate} of {whole} is put down to {cause}, with no measure of doubt."
    low, high = (
        _beside(limit, results.tolerance)
        for limit in (results.lower_bound(), results.upper_bound())
    )
    if results.bse == results.zeta2 == 0:
        return "The model is adequate by construction: it holds all that could be searched."
    if results.verdict == "inadequate":
        sentence = (
            f"The model is inadequate: {cause} accounts for about {estimate} of {whole}, and with "
            f"95% confidence for at least {low}, against a tolerance of {tolerance}."
        )
    elif results.verdict == "adequate":
        sentence = (
            f"The model is adequate: with 95% confidence, {cause} accounts for at most {high} of "
            f"{whole}, within the tolerance of {tolerance}."
        )
    else:
        needed = results.rows_needed
        remedy = (
            "more rows of the same kind might not settle it"
            if needed is None
            else f"roughly {needed:,} rows would settle it if the estimate held"
        )
        sentence = (
            f"The result is inconclusive: the 95% bounds put {cause} at between {low} and {high} "
            f"of {whole}, against a tolerance of {tolerance}, and {remedy}."
        )
    return f"{sentence} {caveat}".rstrip()


def _beside(limit: float, tolerance: float) -> str:
    """Print a limit with enough digits to show on which side of the tolerance it lies."""
    text, digits = percent(limit), 1
    while abs(float(text[:-1]) - 100 * tolerance) < 1e-9 and digits < 6:
        digits += 1
        text = f"{100 * limit:.{digits}f}%"
    return text


def summarise(
    results: Any, fit: MeanFit, parts: pd.DataFrame | None, advice: list[str], alpha: float
) -> Summary:
    """Lay out the summary of ``results``, which used ``fit``, with the largest of its ``parts``."""
    estimate, region = results._estimate, results._inputs.region
    is_sieve, level = results.method == "debiased", f"{100 * (1 - alpha):g}%"
    facts = [
        ("Dep. Variable", fit.response_name),
        ("Model", fit.model_name),
        ("Method", results.method),
        ("Smoother", smoother_name(estimate, is_sieve)),
        ("Covariance Type", estimate.dependence.description),
        ("Residuals", fit.scale_name),
        ("No. Observations", results.nobs),
        ("Verdict", results.verdict),
        ("Tolerance", f"{results.tolerance:g}"),
        ("Pearson's eta2", results.eta2),
        ("Relative index", results.relative),
        ("Rows dropped", fit.rows.supplied - results.nobs),
        *([] if region is None else [("Rows in region", np.count_nonzero(region))]),
    ]
    # The one-sided bounds decide the verdict, so the table shows those and no other limits.
    index = {
        "estimate": f"{results.zeta2:.4f}",
        "std err": f"{results.bse:.4f}",
        "lower_bound": f"{results.lower_bound(alpha):.4f}",
        "upper_bound": f"{results.upper_bound(alpha):.4f}",
        "pvalue": f"{results.pvalue:.3f}",
        "pvalue_zero": f"{results.pvalue_zero:.3f}",
    }
    smoothed = pd.DataFrame({"smoothed on as": map(_kind, fit.covariates)}, results.covariates)
    if not is_sieve and not np.isnan(estimate.bandwidth).all():
        smoothed[f"bandwidth ({results.kernel})"] = estimate.bandwidth
    key = (
        f"Each bound is one-sided, at {level}. pvalue tests H0: zeta2 >= {results.tolerance:g}, "
        "so a small one validates the model; pvalue_zero tests H0: zeta2 = 0."
    )
    formula = [f"Formula: {' '.join(fit.formula.split())}"] if fit.formula else []
    notes = [*formula, key, *estimate.notes, *fit.notes, *advice, results.conclusion]
    frames = [pd.DataFrame([index], index=["zeta2"]), smoothed]
    if parts is not None:
        frames.insert(1, parts.head(_MOST_PARTS).rename(columns={"zeta2": "part of zeta2"}))
    return Summary("Model Inadequacy Results", facts, frames, notes)


def smoother_name(estimate: Estimate, is_sieve: bool) -> str:
    """Name the smoother that ran, and its size."""
    if is_sieve:
        return f"sieve, {estimate.terms} df"
    return estimate.smoother + f", degree {estimate.degree}" * (estimate.degree is not None)


def _kind(covariate: Covariate) -> str:
    if covariate.level_count:
        return f"factor, {covariate.level_count} levels"
    return "time, in days" if covariate.is_time else "numeric"
