"""The index by covariate, which shows the term to repair."""

from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.intervals import plot_intervals
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.estimators.debiased import search_misfit
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample
from statsmodels_zeta.inadequacy.wording import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REMAINDER = "(interaction)"


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The parts of the index, from :meth:`ZetaResults.breakdown`.

    Attributes
    ----------
    parts, bse : Series
        What a free curve in each covariate would remove, largest first, and last the interaction
        that none would. The parts add up to the index. Their standard errors are approximate.

    Examples
    --------
    >>> from statsmodels_zeta import ZetaTest
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> res = ZetaTest("y ~ a + b", {"a": a, "b": b, "y": a + np.abs(b) + noise}).fit()
    >>> res.breakdown().parts.idxmax()
    'b'
    """

    parts: pd.Series
    bse: pd.Series

    def summary_frame(self) -> pd.DataFrame:
        """Return each part, its standard error and its share of the index."""
        share = self.parts / (self.parts.sum() or 1.0)
        return pd.DataFrame({"zeta2": self.parts, "bse": self.bse, "share": share})

    @property
    def conclusion(self) -> str:
        """Which term to repair, in one sentence."""
        clear = self.parts[self.parts > 2 * self.bse]
        if clear.empty:
            return "No part of the misfit stands out of the noise."
        name, size = clear.idxmax(), percent(clear.max())
        repair = "interactions" if name == REMAINDER else f"a more flexible term in {name}"
        return f"The largest gain lies in {repair}, worth about {size} of the residual variation."

    def summary(self) -> Summary:
        """Return the parts as a table."""
        facts = [
            ("zeta2", float(self.parts.sum())),
            ("Covariates", int(np.sum(self.parts.index != REMAINDER))),
        ]
        order = "Covariates are freed one at a time, the most useful first."
        return Summary(
            "Inadequacy by Covariate", facts, [self.summary_frame()], [order, self.conclusion]
        )

    def plot(self, ax: Any = None) -> "Figure":
        """Draw each part, with two standard errors on either side."""
        low, high = (self.parts - 2 * self.bse).clip(lower=0), self.parts + 2 * self.bse
        return plot_intervals(self.parts, low, high, "part of ζ²", ax)


def break_down(sample: Sample, estimate: Estimate) -> Breakdown:
    """Free one covariate's curve at a time, the most useful first."""
    index, error = max(estimate.index, 0.0), estimate.error
    search, cells, _ = search_misfit(sample, Options(smoother="additive"), estimate.dependence)
    fit, split, covariates = search.fit, search.split, sample.fit.covariates
    total = float(fit.sieve.resid @ fit.sieve.resid)
    level = split.absorbed * (split.errors @ split.errors) / (fit.leverages.sum() or 1) / total
    owners = np.array([family[0] for family in search.families], np.int64)
    # Sweeping a covariate's terms out of these leaves the equations of the others, given it.
    gram, products = fit.gram + np.diag(fit.penalties), fit.products[:, 0] / sqrt(total)
    in_cells = {family.covariates[0]: part for family, part in cells.found.items()}

    def gain(j: int) -> tuple[float, float, int]:
        own = np.flatnonzero(owners == j)
        inverse = np.linalg.inv(gram[np.ix_(own, own)])
        size = len(own) - fit.penalties[own] @ np.diag(inverse)
        part = products[own] @ inverse @ products[own] - level * size + in_cells.get(j, 0.0)
        return part, size, j

    names, parts, errors, waiting = [], [], [], set(range(len(covariates)))
    while waiting:
        part, size, best = max(map(gain, waiting))
        waiting.remove(best)
        own = np.flatnonzero(owners == best)
        slopes = np.linalg.solve(gram[np.ix_(own, own)], gram[own]).T
        gram, products = gram - slopes @ gram[own], products - slopes @ products[own]
        names.append(covariates[best].name)
        parts.append(max(part, 0.0))
        errors.append(sqrt(2 * size * level**2 + 4 * parts[-1] * (level or 1 / sample.count)))
    # The parts come from a search of their own, and so are scaled to fit the index.
    additive = sum(parts)
    if len(parts) == 1:
        return Breakdown(pd.Series([index], names), pd.Series([error], names))
    parts = [part * min(1, index / (additive or 1)) for part in parts]
    # The remainder has the index's noise and not the curves', but is never known more exactly.
    rest = sqrt(max(error**2 - np.sum(np.square(errors)), error**2 / 4))
    labels = [*names, REMAINDER]
    return Breakdown(
        pd.Series([*parts, max(index - sum(parts), 0.0)], labels),
        pd.Series([*errors, rest], labels),
    )
