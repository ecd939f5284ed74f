"""The NIST StRD nonlinear regression problems, read from their own files."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

NAMES = """Bennett5 BoxBOD Chwirut1 Chwirut2 DanWood ENSO Eckerle4 Gauss1 Gauss2 Gauss3 Hahn1 Kirby2
Lanczos1 Lanczos2 Lanczos3 MGH09 MGH10 MGH17 Misra1a Misra1b Misra1c Misra1d Nelson Rat42 Rat43
Roszman1 Thurber""".split()  # noqa: SIM905


class NistProblem(NamedTuple):
    formula: str
    data: pd.DataFrame
    starts: list[dict[str, float]]
    params: np.ndarray
    bse: np.ndarray


def read_nist(folder, name):
    path = folder / "nist" / f"{name}.dat"
    lines = path.read_text().splitlines()
    header = "\n".join(lines[:60])
    left, right = re.search(r"\n +(y|log\[y\]) += (.*?)\+ +e\s", header, re.DOTALL).groups()
    formula = " ".join(f"{left} ~ {right}".replace("[", "(").replace("]", ")").split())
    table = {row[0]: row[1].split() for row in re.findall(r"\n +(b\d) += (.*)", header)}
    values = np.array(list(table.values()), dtype=float).T
    data = pd.DataFrame(np.loadtxt(lines[60:]), columns=lines[59].split()[1:])
    starts = [dict(zip(table, start, strict=True)) for start in values[:2]]
    return NistProblem(formula, data, starts, values[2], values[3])


def as_function(problem):
    """Return the mean as ``func(columns, *params)``."""
    code = compile(problem.formula.split("~")[1].strip(), "<nist>", "eval")

    def func(x, *params):
        return eval(code, vars(np), x | dict(zip(problem.starts[0], params, strict=True)))

    return func
