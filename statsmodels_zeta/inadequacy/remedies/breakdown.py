"""The index by curve and by pair, which shows the term to repair."""

from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.intervals import plot_intervals
from statsmodels_zeta.display.summary import Summary, percent
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.remedies.components import Component

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REMAINDER = "(other)"
_MOST_PLOTTED = 20


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The parts of the index, from :meth:`ZetaResults.breakdown`.

    Attributes
    ----------
    parts, bse : Series
        Largest first: what a free curve in each covariate would remove, and what the interaction
        of a pair, labelled ``"a:b"``, would remove beyond all curves. Last comes ``"(other)"``,
        the misfit that neither finds. The parts add up to the index. Their standard errors are
        approximate.
    pairs : dict
        The two covariates behind each label of a pair.

    Examples
    --------
    >>> from statsmodels_zeta import ZetaTest
    >>> a, b, c, noise = np.random.default_rng(0).normal(size=(4, 1000))
    >>> data = {"a": a, "b": b, "c": c, "y": a * c + np.abs(b) + noise}
    >>> ZetaTest("y ~ a + b + c", data).fit().breakdown().parts.index[:2].tolist()
    ['a:c', 'b']
    """

    parts: pd.Series
    bse: pd.Series
    pairs: dict[str, tuple[str, str]]

    @classmethod
    def of(cls, ranked: list[Component], names: list[str], estimate: Estimate) -> "Breakdown":
        """Scale the components, which come from a search of their own, to fit the index."""
        index = max(estimate.index, 0.0)
        members = [tuple(names[j] for j in component.covariates) for component in ranked]
        labels = [":".join(each) for each in members]
        if len(names) == 1:
            return cls(pd.Series([index], names), pd.Series([estimate.error], names), {})
        parts, errors = np.array([(c.part, c.error) for c in ranked]).T
        parts *= min(1, index / (parts.sum() or 1))
        rest = max(index - parts.sum(), 0.0)
        # The remainder has the index's noise and not the parts', but is never known more exactly.
        doubt = sqrt(max(estimate.error**2 - errors @ errors, estimate.error**2 / 4))
        return cls(
            pd.Series([*parts, rest], [*labels, REMAINDER]),
            pd.Series([*errors, doubt], [*labels, REMAINDER]),
            {":".join(each): (each[0], each[1]) for each in members if len(each) == 2},
        )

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
        name = str(clear.idxmax())
        repair = f"a more flexible term in {name}"
        if name == REMAINDER:
            repair = "many small or joint departures, which no one curve or pair holds"
        elif name in self.pairs:
            repair = "the interaction of {} and {}".format(*self.pairs[name])
        size = percent(clear.max())
        return f"The largest gain lies in {repair}, worth about {size} of the residual variation."

    def summary(self) -> Summary:
        """Return the parts as a table."""
        curves = len(self.parts.drop([*self.pairs, REMAINDER], errors="ignore"))
        facts = [("zeta2", float(self.parts.sum())), ("Covariates", curves)]
        order = (
            "Curves are freed one at a time, the most useful first, and then pairs. A pair is "
            "listed if it shows more than the best of so many would by chance."
        )
        return Summary(
            "Inadequacy by Covariate", facts, [self.summary_frame()], [order, self.conclusion]
        )

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the largest parts, with two standard errors on either side."""
        shown = np.unique([*range(len(self.parts))[:_MOST_PLOTTED], len(self.parts) - 1])
        parts, margin = self.parts.iloc[shown], 2 * self.bse.iloc[shown]
        return plot_intervals(
            parts, (parts - margin).clip(lower=0), parts + margin, "part of ζ²", ax
        )
