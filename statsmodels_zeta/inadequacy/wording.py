"""The summary of an index, and its conclusion in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.snapshot import Snapshot


def percent(share: float) -> str:
    """Print a share with two digits, or three near 100%."""
    value = 100 * min(max(share, 0), 1)
    return f"{value:.0f}%" if 9.95 <= value < 99 or value in (0, 100) else f"{value:.1f}%"


def conclusion(results: Any, limits: tuple[float, float]) -> str:
    """Say what the verdict means, given the two one-sided 95% limits."""
    estimate, (low, high) = percent(results.zeta2), map(percent, limits)
    tolerance = f"{100 * results.tolerance:g}%"
    cause = "a wrong functional form" if results.target == "mean" else "a wrong variance model"
    whole = "the residual variation" + " of the squared residuals" * (results.target != "mean")
    if np.isnan(results.bse):
        return f"About {estimate} of {whole} is put down to {cause}, with no measure of doubt."
    if results.bse == results.zeta2 == 0:
        return "The model is adequate by construction: it holds all that could be searched."
    if results.verdict == "adequate":
        return (
            f"The model is adequate: with 95% confidence, {cause} accounts for at most {high} of "
            f"{whole}, within the tolerance of {tolerance}."
        )
    if results.verdict == "inadequate":
        return (
            f"The model is inadequate: {cause} accounts for about {estimate} of {whole}, and with "
            f"95% confidence for at least {low}, against a tolerance of {tolerance}."
        )
    needed = results.rows_needed
    remedy = (
        "the estimate is so near it that even a thousand times the rows might not settle it"
        if needed is None
        else f"roughly {needed:,} rows would settle it if the estimate held"
    )
    return (
        f"The result is inconclusive: {cause} may account for anything from {low} to {high} of "
        f"{whole}, against a tolerance of {tolerance}, and {remedy}."
    )


def summarise(results: Any, snapshot: Snapshot, estimate: Estimate, alpha: float) -> Summary:
    """Lay out the summary of ``results``."""
    test, (low, high) = results.test(), results.conf_int(alpha)
    size = f"{estimate.terms} terms" if estimate.terms is not None else f"degree {estimate.degree}"
    has_size = estimate.terms is not None or estimate.degree is not None
    facts = [
        ("Dep. Variable", snapshot.response_name),
        ("Model", snapshot.model_name),
        ("Method", results.method),
        ("Smoother", results.smoother + f", {size}" * has_size),
        ("Covariance Type", estimate.dependence.description),
        ("No. Observations", results.nobs),
        ("Verdict", results.verdict),
        ("Tolerance", f"{results.tolerance:g}"),
        ("Pearson's eta2", results.eta2),
        ("Relative index", results.relative),
        ("Rows dropped", snapshot.supplied - results.nobs),
    ]
    if snapshot.region is not None:
        inside = snapshot.by_row(snapshot.region, "region") > 0
        facts.append(("Rows in region", int(inside.sum())))
    index = {
        "estimate": results.zeta2,
        "std err": results.bse,
        "z": f"{test.statistic:.3f}",
        "P<z": f"{test.pvalue:.3f}",
        f"[{alpha / 2:g}": low,
        f"{1 - alpha / 2:g}]": high,
        f"{100 * (1 - alpha):g}% bound": results.upper_bound(alpha),
    }
    cells = {
        key: value if isinstance(value, str) else f"{value:.4f}" for key, value in index.items()
    }
    smoothed = pd.DataFrame(
        {
            "smoothed on as": map(_kind, snapshot.covariates),
            f"bandwidth ({results.kernel})": estimate.bandwidth,
        },
        index=results.covariates,
    )
    null = f"H0: zeta2 >= {results.tolerance:g}, so a small p-value validates the model."
    notes = [null, *estimate.notes, *snapshot.notes, results.conclusion]
    frames = [pd.DataFrame([cells], index=["zeta2"]), smoothed]
    return Summary("Model Inadequacy Results", facts, frames, notes)


def _kind(covariate: Covariate) -> str:
    if covariate.level_count:
        return f"factor, {covariate.level_count} levels"
    return "time, in days" if covariate.is_time else "numeric"
