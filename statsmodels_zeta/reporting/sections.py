"""What a report says about its findings, in the order in which it says it."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from math import isnan

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults
from statsmodels_zeta.inadequacy.remedies.breakdown import Breakdown
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.reporting.coefficients import Coefficients
from statsmodels_zeta.reporting.document import Block, Heading, Paragraph, Table
from statsmodels_zeta.reporting.figures import picture
from statsmodels_zeta.reporting.findings import Finding
from statsmodels_zeta.reporting.methods import methods

Findings = Mapping[Hashable, Finding]

_MOST_PANELS = 6
_MOST_CURVES = 9
_MOST_DUMMIES = 15


def compose(findings: Findings, comparison: ComparisonResults | None) -> list[Block]:
    """Return the whole document."""
    return [
        *_verdict(findings, comparison),
        *_index(findings),
        *(() if comparison is None else _comparison(comparison)),
        *_misfit(findings),
        *_coefficients(findings),
        *methods(list(findings.values()), comparison is not None),
    ]


def _number(value: float, style: str = ".3f") -> str:
    return "n/a" if isnan(value) else format(value, style).rstrip(".")


def _interval(low: float, high: float, style: str = ".3f") -> str:
    return "n/a" if isnan(low) else f"{_number(low, style)} to {_number(high, style)}"


def _pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else _number(value)


def _verdict(findings: Findings, comparison: ComparisonResults | None) -> Iterator[Block]:
    yield Heading("Verdict")
    results = {name: finding.results for name, finding in findings.items()}
    first = next(iter(results.values()))
    if comparison is not None:
        yield Paragraph(comparison.conclusion, first.verdict)
    for name, each in results.items():
        text = each.conclusion if len(results) == 1 else f"{name}. {each.conclusion}"
        yield Paragraph(text, each.verdict if comparison is None else "")
    if comparison is None and len(results) > 1:
        yield Paragraph("Each model was analysed by itself, so they are not ranked.")
    rows = [["", "Estimator", "Formula or response", "Rows"]]
    for name, each in results.items():
        inputs = each._inputs
        formula = inputs.formula or inputs.response_name
        rows.append([str(name), inputs.model_name, formula, f"{each.nobs:,}"])
    yield _by_model(rows, labels=3)


def _by_model(rows: list[list[str]], note: str = "", labels: int = 1) -> Table:
    """Return a table with a row for each model, without the name of a lone one."""
    if len(rows) == 2:
        return Table([row[1:] for row in rows], note, labels - 1)
    return Table([["Model", *rows[0][1:]], *rows[1:]], note, labels)


def _index(findings: Findings) -> Iterator[Block]:
    yield Heading("The index")
    yield Paragraph(
        "The index ζ² is the share of a model's residual variation that the best function of the "
        "same covariates would remove. It is 0 for a right model, however noisy the data, and "
        "says nothing of variables that were not among the covariates."
    )
    rows = [["", "ζ²", "Std. err.", "95% interval", "95% bound", "p-value", "η²", "Verdict"]]
    for name, finding in findings.items():
        each = finding.results
        rows.append(
            [
                str(name),
                _number(each.zeta2),
                _number(each.bse),
                _interval(*each.conf_int()),
                _number(each.upper_bound()),
                _pvalue(each.pvalue),
                _number(each.eta2),
                "none" if isnan(each.bse) else each.verdict,
            ]
        )
    limits = " or ".join(dict.fromkeys(f"{f.results.tolerance:g}" for f in findings.values()))
    yield _by_model(
        rows,
        f"The bound is one-sided. The p-value is of H0: ζ² ≥ {limits}, the tolerance, so a small "
        "one validates the model. η² is the share of the response's variance that the best "
        "function explains.",
    )


def _comparison(comparison: ComparisonResults) -> Iterator[Block]:
    yield Heading("Comparison")
    table, best = comparison.summary_frame(), next(iter(comparison.results))
    rows = [["Model", "ζ²", "Less the best", "95% interval", "p-value", "MSE", "AIC", "BIC"]]
    for name, (index, mse, aic, bic) in zip(
        comparison.results, table[["zeta2", "mse", "aic", "bic"]].to_numpy(), strict=True
    ):
        gap = ["", "", ""]
        if name != best:
            found = comparison.difference(name, best)
            gap = [_number(found.estimate), _interval(*found.conf_int()), _pvalue(found.pvalue)]
        criteria = [_number(mse, "#.4g"), _number(aic, ".1f"), _number(bic, ".1f")]
        rows.append([str(name), _number(index), *gap, *criteria])
    yield Table(
        rows,
        "Best first. Differences are paired by row, and each p-value is of H0: the index equals "
        "the best model's. They are not adjusted for the number of models.",
    )
    caption = "Each model's index, with its 95% interval."
    yield picture("comparison", caption, comparison.plot, height=1.3 + 0.3 * len(table))
    if not comparison._obstacle_to_curves():
        plot = partial(comparison.plot_fits, list(comparison.results)[:_MOST_CURVES])
        which = f" of the best {_MOST_CURVES} models" * (len(table) > _MOST_CURVES)
        yield picture("fits", f"The fitted curves{which} over the data.", plot, height=4.4)


def _misfit(findings: Findings) -> Iterator[Block]:
    yield Heading("Where the model misses" if len(findings) == 1 else "Where the models miss")
    for place, (name, finding) in enumerate(findings.items(), 1):
        if len(findings) > 1:
            yield Heading(str(name), 2)
        results, breakdown, names = finding.results, finding.breakdown, finding.results.covariates
        if isinstance(breakdown, Breakdown):
            yield from _breakdown(breakdown)
            # A part without error belongs to a factor that the model fits level by level.
            errors = breakdown.bse.iloc[:-1]
            names = list(errors.index[errors > 0]) or names
        else:
            yield Paragraph(breakdown or f"Any misfit lies along {names[0]}, the only covariate.")
        shown = names[:_MOST_PANELS]
        caption = _misfit_caption(results, shown)
        yield picture(f"misfit-{place}", caption, partial(results.plot, shown), len(shown))


def _breakdown(breakdown: Breakdown) -> Iterator[Block]:
    yield Paragraph(breakdown.conclusion)
    rows = [["Covariate", "Part of ζ²", "Std. err."]]
    for name, part, error in zip(
        breakdown.parts.index, breakdown.parts, breakdown.bse, strict=True
    ):
        rows.append([name, _number(part), _number(error)])
    yield Table(
        rows,
        "What a free curve in each covariate would remove, the most useful first. The parts add up "
        "to the index, and their errors are approximate.",
    )


def _misfit_caption(results: ZetaResults, shown: list[str]) -> str:
    left = [name for name in results.covariates if name not in shown]
    return (
        f"The mean residual against {', '.join(shown)}, with pointwise 95% limits. Where it is "
        "above zero, the model predicts too little." + f" Not shown: {listed(left)}." * bool(left)
    )


def _coefficients(findings: Findings) -> Iterator[Block]:
    yield Heading("Coefficients")
    parts = {name: finding.coefficients for name, finding in findings.items()}
    if isinstance(first := next(iter(parts.values())), str) and set(parts.values()) == {first}:
        yield Paragraph(first)
        return
    for name, part in parts.items():
        if len(findings) > 1:
            yield Heading(str(name), 2)
        yield Paragraph(part) if isinstance(part, str) else _coefficient_table(part)


def _coefficient_table(coefficients: Coefficients) -> Table:
    table = coefficients.table
    terms = table.index.str.replace(r"\[[^\]]*\]", "", regex=True)
    sizes = terms.value_counts(sort=False)
    large = sizes[sizes > _MOST_DUMMIES]
    errors = [column for column in ("classical", "robust") if column in table]
    titles = [f"{column.capitalize()} s.e." for column in errors]
    rows = [["Term", "Coef.", *titles, "t", "p-value", "95% interval"]]
    for name, row in table[~terms.isin(large.index)].iterrows():
        values = [_number(row[column], "#.4g") for column in ("coef", *errors)]
        test = [_number(row["t"], ".2f"), _pvalue(row["pvalue"])]
        rows.append(
            [str(name), *values, *test, _interval(row["ci_lower"], row["ci_upper"], "#.4g")]
        )
    note = (
        f"Tests and intervals use the robust errors ({coefficients.dependence.description}) and "
        f"Student's t with {coefficients.dof:,.0f} degrees of freedom."
    )
    hidden = ", ".join(f"{term} ({count} coefficients)" for term, count in large.items())
    return Table(rows, note + f" Not shown: {hidden}." * bool(hidden))
