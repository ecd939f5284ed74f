"""suggest() beside the analysis and earth, effects() beside DoubleML, and many covariates."""

from functools import partial

import statsmodels_zeta as smz
from benchmarks.remedies import boosted_double_ml
from benchmarks.speed.inadequacy import analysis, least_squares
from benchmarks.speed.worst_case import over_designs, simulate
from benchmarks.timing import Case, RCall


def afresh(method, x, y, *arguments):
    """Return a call of a method on results that have cached nothing."""
    res = analysis(x, y)()

    def call():
        vars(res).pop("_components", None)
        return getattr(res, method)(*arguments)

    return call


def earth(x, y):
    return RCall("earth", "earth(y ~ ., d, degree = 2)", x.assign(y=y))


def double_ml(x, y):
    return lambda: boosted_double_ml(x.assign(y=y), "y", "x1", x.columns.drop("x1"))


def beside(method, arguments, peer, *design):
    x, y = simulate(*design)
    return afresh(method, x, y, *arguments), peer(x, y)


def written_up(*design):
    x, y = simulate(*design)
    fit = least_squares(x, y)()
    return lambda: smz.report(fit).to_markdown(), analysis(x, y)


CASES = [
    *(
        Case(
            method,
            f"n = {n:,}, d = 5",
            name,
            over_designs(partial(beside, method, arguments, peer), n, 5),
            target,
        )
        for method, arguments, name, peer, target in [
            ("suggest", (), "ZetaTest", analysis, 1 / 10),
            ("suggest", (), "earth", earth, 2),
            ("effects", ("x1",), "DoubleML", double_ml, 10),
        ]
        for n in (5000, 100_000)
    ),
    *(
        Case(name, "n = 2,000, d = 100", "ZetaTest", partial(prepare, 2000, 100, "wave", "normal"))
        for name, prepare in [
            ("breakdown", partial(beside, "breakdown", (), analysis)),
            ("report, Markdown", written_up),
        ]
    ),
]
