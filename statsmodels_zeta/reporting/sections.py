"""What a report says about its findings, in the order in which it says it."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from math import isnan

import pandas as pd

from statsmodels_zeta.display.summary import percent
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults
from statsmodels_zeta.inadequacy.remedies.breakdown import Breakdown
from statsmodels_zeta.reporting.coefficients import Coefficients
from statsmodels_zeta.reporting.document import Block, Heading, Paragraph, Table
from statsmodels_zeta.reporting.figures import picture
from statsmodels_zeta.reporting.findings import MOST_EFFECTS, Finding
from statsmodels_zeta.reporting.methods import methods

Findings = Mapping[Hashable, Finding]

_MOST_PANELS = 6
_MOST_CURVES = 9
_MOST_DUMMIES = _MOST_PARTS = 15


def compose(findings: Findings, comparison: ComparisonResults | None) -> list[Block]:
    """Return the whole document."""
    return [
        *_verdict(findings, comparison),
        *_index(findings),
        *(() if comparison is None else _comparison(comparison)),
        *_misfit(findings),
        *_remedies(findings),
        *_coefficients(findings),
        *_effects(findings),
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
    if len(results) == 1:
        (finding,) = findings.values()
        story = (finding.breakdown, finding.suggestion, finding.effects)
        yield Paragraph(" ".join(part.conclusion for part in story if hasattr(part, "conclusion")))  # type: ignore[union-attr]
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
        results, breakdown = finding.results, finding.breakdown
        if isinstance(breakdown, str):
            yield Paragraph(breakdown)
            continue
        if breakdown is None:
            yield Paragraph(f"Any misfit lies along {results.covariates[0]}, the only covariate.")
        else:
            yield from _breakdown(breakdown)
        yield from map(Paragraph, results._advice())
        shown = results._leading_names()[:_MOST_PANELS]
        if shown:
            caption = (
                f"The misfit in {', '.join(shown)}, each net of the others, with pointwise 95% "
                "limits and binned means. Above zero, or in red, the model predicts too little."
            )
            yield picture(f"misfit-{place}", caption, results.plot, len(shown))


def _breakdown(breakdown: Breakdown) -> Iterator[Block]:
    yield Paragraph(breakdown.conclusion)
    table = breakdown.summary_frame()
    shown = pd.concat([table.iloc[:-1].head(_MOST_PARTS), table.tail(1)])
    rows = [["Covariate or pair", "Part of ζ²", "Std. err.", "Share"]]
    for name, part, error, share in shown.itertuples():
        rows.append([name, _number(part), _number(error), percent(share)])
    left = len(table) - len(shown)
    yield Table(
        rows,
        "What a free curve in each covariate would remove, and then the interaction of a pair. The "
        "parts add up to the index, and their errors are approximate."
        + f" {left} smaller ones are not shown."
        * bool(left),
    )


def _remedies(findings: Findings) -> Iterator[Block]:
    yield Heading("What to change")
    for name, finding in findings.items():
        if (found := finding.suggestion) is None:
            continue
        if len(findings) > 1:
            yield Heading(str(name), 2)
        yield Paragraph(found if isinstance(found, str) else found.conclusion)
        if not isinstance(found, str) and found.terms:
            rows = [["Term", "Parameters", "Gain", "Cumulative"]]
            for term, _, size, gain, total in found.table.itertuples():
                rows.append([term, str(size), _number(gain), _number(total)])
            yield Table(
                rows,
                "A gain is the fall in the squared error of held-out rows, as a share of the "
                "original model's.",
            )
            yield from [Paragraph(f"The new formula: {found.formula}")] * bool(found.formula)


def _effects(findings: Findings) -> Iterator[Block]:
    told = {name: f.effects for name, f in findings.items() if f.effects is not None}
    yield from [Heading("Does the misfit move the coefficients?")] * bool(told)
    for name, found in told.items():
        if len(findings) > 1:
            yield Heading(str(name), 2)
        yield Paragraph(found if isinstance(found, str) else found.conclusion)
        if isinstance(found, str) or found.estimates.empty:
            continue
        rows = [["Term", "Model", "Flexible", "95% interval", "Shift", "p-value"]]
        for term, row in found.summary_frame().iterrows():
            values = [_number(row[column], "#.3g") for column in ("model", "flexible", "shift")]
            interval = _interval(row.ci_lower, row.ci_upper, "#.3g")
            rows.append([str(term), *values[:2], interval, values[2], _pvalue(row.pvalue)])
        is_part = len(findings[name].results.covariates) > MOST_EFFECTS
        notes = [
            "The flexible value keeps a regressor as the model has it, and lets the mean be any "
            "smooth function of the other covariates. The p-value is of H0: the shift is 0.",
            *(note for note in found.notes if note not in findings[name].results._reading.notes),
            *["Only the first terms are compared; effects() gives any other."] * is_part,
        ]
        yield Table(rows, " ".join(notes))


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
