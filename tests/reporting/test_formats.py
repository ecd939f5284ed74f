import html
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import statsmodels_zeta as smz
from statsmodels_zeta.display.escaping import latex_text, markdown_text

NAMES = ["a<b & c_1", "$x$", "=SUM(A1)", "größe", "μέγεθος", "收入"]
MODELS = ["1. <script>alert(1)</script>", r"\input{x} 100% |{{ 7 * 7 }}| " + "long name " * 8]


@pytest.fixture(scope="module")
def markdown():
    return pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def fits():
    rng = np.random.default_rng(0)
    exog = pd.DataFrame(rng.normal(size=(300, 6)), columns=NAMES)
    endog = (exog.sum(axis=1) + exog["收入"] ** 2 + rng.normal(size=300)).rename("#y^2 <i>")
    designs = [sm.add_constant(exog), sm.add_constant(exog.iloc[:, 1:])]
    return {name: sm.OLS(endog, x).fit() for name, x in zip(MODELS, designs, strict=True)}


@pytest.fixture(scope="module")
def document(fits):
    return smz.report(fits)


def bare(body):
    return (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )


def test_names_stay_text_in_html_and_markdown(document, markdown):
    for page in (document.to_html(), markdown.render(document.to_markdown())):
        found = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", page)]
        assert {*NAMES, *map(str.strip, MODELS)} <= set(map(str.strip, found))
        assert not re.search("<(script|i|ol|em)>", page)


def test_html_is_self_contained(document, tmp_path):
    page = document.to_html(tmp_path / "report.html")
    assert [file.read_text(encoding="utf-8") for file in tmp_path.iterdir()] == [page]
    assert re.findall(r'(?:src|href)="(.{22})', page) == ["data:image/png;base64,"] * 3


def test_styles_do_not_leak_into_a_notebook(document):
    fragment = document._repr_html_()
    rules = re.findall(r"([^{}]+)\{", re.search("<style>(.*)</style>", fragment, re.DOTALL)[1])
    selectors = [selector.strip() for rule in rules for selector in rule.split(",")]
    assert selectors
    assert all(selector.startswith(".smz-report") for selector in selectors)
    assert "<body" not in fragment


def test_figures_are_written_beside_a_path_only(document, markdown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "![" not in document.to_markdown()
    assert "includegraphics" not in document.to_latex()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "out").mkdir()
    for name in ("größe (1).md", "grüße (1).md"):
        links = re.findall('src="(.*?)"', markdown.render(document.to_markdown(f"out/{name}")))
        assert [(tmp_path / "out" / link).read_bytes()[1:4] for link in links] == [b"PNG"] * 3
    assert len(list(tmp_path.glob("out/*.png"))) == 6


def test_latex_compiles_with_and_without_its_figures(document, tmp_path, pdflatex):
    text = document.to_latex(tmp_path / "my_report.tex")
    log = pdflatex(tmp_path / "my_report.tex")
    assert log.count("Graphic file (type pdf)") == 3
    assert "Overfull" not in log
    assert "größe" in text
    assert "收入" in text
    (tmp_path / "alone").mkdir()
    for alone in (text, document.to_latex()):
        (tmp_path / "alone" / "a.tex").write_text(alone, encoding="utf-8")
        pdflatex(tmp_path / "alone" / "a.tex")


def test_long_names_and_long_tables_fit_the_page(tmp_path, pdflatex):
    names = [f"a_long_name_{'with_many_parts_' * 3}{k}" for k in range(28)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 29)), columns=["y", *names])
    text = smz.report("y~" + "+".join(names), data).to_latex(tmp_path / "a.tex")
    assert r"\begin{longtable}" in text
    assert "Overfull" not in pdflatex(tmp_path / "a.tex")


def test_summaries_compile_with_booktabs_alone(document, fits, tmp_path, pdflatex):
    fit, results = fits[MODELS[0]], document.results[MODELS[0]]
    parts = [results, results.breakdown(), document.comparison, smz.sandwich_decomposition(fit)]
    body = "\n".join(part.summary().as_latex() for part in parts)
    (tmp_path / "a.tex").write_text(bare(body), encoding="utf-8")
    pdflatex(tmp_path / "a.tex")


def test_every_kind_of_character_compiles(tmp_path, pdflatex):
    codes = [*range(0x530), *range(0x1D60, 0x2300), *range(0x2300, 0x1FFFF, 97)]
    lines = [latex_text(f"{chr(code) * 2}\u0302a{chr(code)}") for code in codes]
    (tmp_path / "a.tex").write_text(bare("\n\n".join(lines)), encoding="utf-8", errors="replace")
    pdflatex(tmp_path / "a.tex")


def test_latex_keeps_letters_and_breaks_ligatures():
    assert latex_text("ζ² Δ̂") == (
        r"\ensuremath{\zeta}\ensuremath{{}^{2}} \ensuremath{\hat{\Delta}}"
    )
    assert latex_text("a--b") == "a-{}-b"
    assert "U+6536" in latex_text("收")


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.text("a1 .)-+=*_`#>|[]()!<&;~$\\ö", min_size=1, max_size=8).filter(str.strip))
def test_markdown_prints_any_text(markdown, text):
    assert html.unescape(markdown.render(markdown_text(text))) == f"<p>{text.strip()}</p>\n"
