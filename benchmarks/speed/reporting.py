"""A report and the rows of ``summary_col``, beside the analysis that they describe."""

import io
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

import statsmodels_zeta as smz
from benchmarks.timing import Case


def analysis(fit):
    return smz.ZetaTest(fit).fit()


def analysis_and_plot(fit):
    figure = analysis(fit).plot()
    figure.savefig(io.BytesIO())
    plt.close(figure)


def table(fit):
    return summary_col([fit], info_dict=smz.summary_col_info())


def prepare(nobs, ours, peer):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((nobs, 2)), columns=["a", "b"])
    data["y"] = data.eval("sin(6 * a) + b") + rng.normal(size=nobs)
    fit = smf.ols("y ~ a + b", data).fit()
    return partial(ours, fit), partial(peer, fit)


CASES = [
    Case(name, f"{nobs:,} rows, 2 covariates", yardstick, partial(prepare, nobs, ours, peer))
    for name, ours, yardstick, peer in [
        ("report, Markdown", lambda fit: smz.report(fit).to_markdown(), "ZetaTest", analysis),
        (
            "report, HTML",
            lambda fit: smz.report(fit).to_html(),
            "ZetaTest, plot",
            analysis_and_plot,
        ),
        ("summary_col_info", table, "ZetaTest", analysis),
    ]
    for nobs in (2_000, 1_000_000)
]
