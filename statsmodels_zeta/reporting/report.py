"""One call from fits to a document."""

import re
from base64 import b64encode
from collections.abc import Hashable, Mapping, Sequence
from inspect import signature
from numbers import Real
from os import PathLike, fsencode
from pathlib import Path
from typing import Any
from zlib import crc32

from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import Seed
from statsmodels_zeta.inadequacy.comparison_results import ComparisonResults
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.reporting.document import Block, Picture, render
from statsmodels_zeta.reporting.findings import gather
from statsmodels_zeta.reporting.sections import compose

Target = str | PathLike[str] | None


class Report:
    """The document that :func:`report` returns. A notebook displays it, and ``print`` Markdown.

    Attributes
    ----------
    title : str
    results : dict of ZetaResults
        By name; best first in a comparison.
    comparison : ComparisonResults or None
    """

    def __init__(
        self,
        title: str,
        blocks: Sequence[Block],
        results: Mapping[Hashable, ZetaResults],
        comparison: ComparisonResults | None,
    ) -> None:
        self.title, self.results, self.comparison = title, dict(results), comparison
        self._blocks = blocks
        self._pictures = [block for block in blocks if isinstance(block, Picture)]
        self._drawn: dict[tuple[str, str], bytes] = {}

    def __repr__(self) -> str:
        return f"<Report: {self.title}>"

    def __str__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return render("html", self.title, self._blocks, self._embedded(), whole=False)

    def to_html(self, path: Target = None) -> str:
        """Return a page with its figures and styles inside, and write it to ``path`` if given."""
        text = render("html", self.title, self._blocks, self._embedded())
        if path is not None:
            Path(path).expanduser().write_text(text, encoding="utf-8")
        return text

    def to_latex(self, path: Target = None) -> str:
        """Return a whole LaTeX document, and write it to ``path`` if given.

        Figures need a ``path``, beside which they are written as PDF. The text compiles with or
        without them.
        """
        return self._with_files("tex", "pdf", path)

    def to_markdown(self, path: Target = None) -> str:
        """Return Markdown, and write it to ``path`` if given.

        Figures need a ``path``, beside which they are written as PNG.
        """
        return self._with_files("md", "png", path)

    def _image(self, picture: Picture, suffix: str) -> bytes:
        if (picture.name, suffix) not in self._drawn:
            self._drawn[picture.name, suffix] = picture.draw(suffix)
        return self._drawn[picture.name, suffix]

    def _embedded(self) -> dict[str, str]:
        return {
            picture.name: "data:image/png;base64," + b64encode(self._image(picture, "png")).decode()
            for picture in self._pictures
        }

    def _with_files(self, language: str, suffix: str, path: Target) -> str:
        if path is None:
            return render(language, self.title, self._blocks, {})
        file = Path(path).expanduser()
        # Only these characters are safe in a link and in LaTeX; the sum keeps such stems apart.
        stem = re.sub(r"[^A-Za-z0-9]+", "-", file.stem).strip("-")
        if stem != file.stem:
            stem = f"{stem}-{crc32(fsencode(file.stem)):08x}".lstrip("-")
        names = {picture.name: f"{stem}-{picture.name}.{suffix}" for picture in self._pictures}
        images = {names[picture.name]: self._image(picture, suffix) for picture in self._pictures}
        text = render(language, self.title, self._blocks, names)
        file.write_text(text, encoding="utf-8")
        for name, image in images.items():
            file.with_name(name).write_bytes(image)
        return text


@reads_formulas
def report(
    models: Any,
    data: Any = None,
    *,
    title: str | None = None,
    covariates: Any = None,
    region: Any = None,
    target: str = "mean",
    variance: Any = None,
    resid: str = "auto",
    method: str = "debiased",
    smoother: Any = "auto",
    bandwidth: Any = "cv",
    degree: int | None = None,
    kernel: str = "epanechnikov",
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    tolerance: float = 0.05,
    rng: Seed = 0,
    eval_env: EvalEnv = 0,
) -> Report:
    """Write up how wrong a model is, where it misses, and how it compares with others.

    Parameters
    ----------
    models : fit, str, ZetaResults, ComparisonResults, list or dict
        Several fits or formulas are ranked by :func:`compare`, and so need the same response and
        rows. Several ``ZetaResults`` may differ in both, and are set side by side.
    data : DataFrame, optional
        The data of the formulas.
    title : str, optional
    covariates, region, target, variance, resid
        As for :class:`ZetaTest`.
    method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, tolerance, rng
        As for :meth:`ZetaTest.fit`. Finished results take none of these options.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    Report

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> document = report("np.log(foodexp) ~ income", engel.load().data)
    >>> print(document.to_markdown())
    # Model adequacy: np.log(foodexp)
    <BLANKLINE>
    ## Verdict
    <BLANKLINE>
    **The model is inadequate: ...
    """
    arguments = dict(locals())
    options = {
        name: arguments[name]
        for name, parameter in signature(report).parameters.items()
        if name not in ("models", "data", "title", "eval_env")
        and not _is_default(arguments[name], parameter.default)
    }
    findings, comparison = gather(models, data, options)
    results = {name: finding.results for name, finding in findings.items()}
    if title is None:
        responses = dict.fromkeys(each._inputs.response_name for each in results.values())
        title = f"Model adequacy: {', '.join(responses)}"
    return Report(title, compose(findings, comparison), results, comparison)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | Real) and value == default)
