"""The methods that ran, in words, and the sources that those words cite."""

from collections.abc import Iterator, Sequence
from math import isnan

from statsmodels_zeta import __version__
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.inadequacy.remedies.effects import Effects
from statsmodels_zeta.inadequacy.remedies.suggestion import Suggestion
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.reporting.coefficients import Coefficients
from statsmodels_zeta.reporting.document import Block, Heading, Paragraph
from statsmodels_zeta.reporting.findings import Finding
from statsmodels_zeta.reporting.references import references_in

_INDEX = (
    "The index is that of El Ghouch, Genton and Bouezmarni (2013). A model is called adequate if a "
    "one-sided 5% test puts its index below the tolerance, as in the neighbourhood hypotheses of "
    "Dette and Munk (2003), inadequate if such a test puts it above, and otherwise inconclusive."
)
_COMPARED = (
    "The models were measured on the same rows and covariates. Differences of the "
    "index have Wald intervals, from the paired difference of the rows' influence values."
)
_PROFILES = (
    "Plots of the misfit, and its split by curve and by pair, come from separate series fits "
    "to the residuals."
)
_SCALES = {
    "Pearson": "Residuals are Pearson's: each is divided by the root of the variance function.",
    "exceedance": "A residual is τ, less 1 if the row is at most its fitted τ-quantile.",
}
_SUGGESTED = (
    "Terms were chosen stepwise among logs, squares, kinks, steps, natural splines, factors and "
    "products, at critical values that favour plain terms, and kept if they predicted held-out "
    "rows better. The new model's upper limits allow for that search."
)
_FLEXIBLE = (
    "Flexible coefficients are the partially linear estimates of Robinson (1988), on a sieve "
    "chosen for both the regressor and the response, after Belloni, Chernozhukov and Hansen "
    "(2014). A shift's error comes from the difference of the two influence values."
)


def methods(findings: Sequence[Finding], is_comparison: bool) -> Iterator[Block]:
    """Yield the last two sections. What holds for several models is said once."""
    results = [finding.results for finding in findings]
    tables = [f.coefficients for f in findings if isinstance(f.coefficients, Coefficients)]
    paragraphs = [
        _INDEX,
        *(" ".join(_estimator(each, is_comparison)) for each in results),
        *(" ".join(_setting(each)) for each in results),
        *[_COMPARED] * is_comparison,
        *(each._estimate.dependence.explanation for each in results),
        *(_SUGGESTED for f in findings if isinstance(f.suggestion, Suggestion)),
        *(_FLEXIBLE for f in findings if isinstance(f.effects, Effects)),
        *(_sandwich(table.dependence, results[0].target) for table in tables),
        f"{_PROFILES} All was computed with statsmodels_zeta {__version__}.",
    ]
    yield Heading("Methods")
    yield from map(Paragraph, dict.fromkeys(paragraphs))
    if any(each._inputs.sensitivity is not None and each.target == "mean" for each in results):
        yield Paragraph(
            "A fit that is not least squares is measured as it stands, "
            "and the index's variance allows for the estimation of its parameters."
        )
    yield Heading("References")
    yield from map(Paragraph, references_in(" ".join(paragraphs)))


def _estimator(results: ZetaResults, is_comparison: bool) -> Iterator[str]:
    if results.target == "variance":
        yield (
            f"The model that was checked is of the conditional variance "
            f"({results._inputs.model_name}), with the squared residuals as its response."
        )
    yield from (_debiased if results.method == "debiased" else _published)(results, is_comparison)


def _debiased(results: ZetaResults, is_comparison: bool) -> Iterator[str]:
    dependence = results._estimate.dependence
    size = "" if is_comparison else f", with {results._estimate.terms} degrees of freedom"
    yield (
        "The index was estimated by the debiased method, which is not that paper's kernel "
        "smoother. The residuals were smoothed by ridge regression on a sieve of polynomials in "
        f"rescaled covariates{size}; compare the series tests of Hong and White (1995)."
    )
    if results._options.is_searched:
        yield "The sieve has a least size, and grows where the residuals show more."
    else:
        yield "The size of the sieve follows from the bandwidth that was given."
    unit = "row" if dependence.partitions[0].codes is None else "group of rows"
    yield (
        f"Each {unit} was predicted without itself, after Kline, Saggio and Sølvsten (2020), so "
        "that fitted noise does not count as misfit."
    )
    if dependence.needs_correlation:
        yield "The noise that neighbouring rows share was subtracted under a working correlation."
    yield (
        "Limits and p-values invert one test, whose variance is taken at the hypothesised index. "
        "Upper limits include an allowance for misfit beyond the sieve's resolution."
    )


def _published(results: ZetaResults, is_comparison: bool) -> Iterator[str]:
    if results.method == "onestep":
        yield "The index was estimated by that paper's one-step estimator, with Wald limits."
    else:
        yield "The index was estimated by that paper's naive estimator."
    if results.smoother not in ("local", "additive"):
        yield f"The residuals were predicted by a cross-fitted {results.smoother}."
        return
    smoother = (
        "a local polynomial (Fan and Gijbels, 1996)"
        if results.smoother == "local"
        else "smooth backfitting (Mammen, Linton and Nielsen, 1999)"
    )
    rule = results._options.bandwidth
    if not isinstance(rule, str):
        choice = "was given"
    elif results.smoother == "additive":
        choice = "was chosen from the data"
    else:
        choice = "was chosen by " + ("the corrected AIC" if rule == "aic" else "cross-validation")
    shared = ", and the narrowest of the models' was used for all"
    yield (
        f"The residuals were smoothed by {smoother} of degree {results.degree}, with the "
        f"{results.kernel.capitalize()} kernel. The bandwidth {choice}"
        f"{shared * (is_comparison and isinstance(rule, str))}."
    )


def _setting(results: ZetaResults) -> Iterator[str]:
    inputs, is_kernel = results._inputs, results.method != "debiased"
    described = []
    for covariate, width in zip(results._sample().fit.covariates, results.bandwidth, strict=True):
        details = [f"factor of {covariate.level_count} levels"] * bool(covariate.level_count)
        details += [f"bandwidth {width:.3g}"] * (is_kernel and not isnan(width))
        described.append(covariate.name + f" ({', '.join(details)})" * bool(details))
    yield f"Covariates: {', '.join(described)}."
    if inputs.scale_name != "response":
        yield _SCALES[inputs.scale_name]
    if inputs.region is not None:
        inside = int((inputs.region > 0).sum())
        yield f"The index is confined to a region, in which {inside:,} rows have weight."
        if inputs.sensitivity is None:
            yield "It is of the model refitted there; any coefficients shown are the original's."
    if dropped := inputs.supplied - results.nobs:
        yield f"Of {inputs.supplied:,} rows, {dropped:,} could not be used."
    yield from (*results._estimate.notes, *results._reading.notes)


def _sandwich(dependence: Dependence, target: str) -> str:
    kind = "with the HC1 factor" if dependence.is_independent else "for the same dependence"
    text = (
        f"The coefficients' robust errors are sandwich errors (White, 1980) {kind}. They do not "
        "assume that the model is right: a wrong model's coefficients estimate its best "
        "approximation to the mean (White, 1981; Buja et al., 2019). They count the rows as the "
        "fit did, copies included."
    )
    if target == "mean":
        return text
    return f"The coefficients are those of the mean. {dependence.explanation} {text}"
