"""How the index depends on the bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, panels
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.analysis import estimate_index
from statsmodels_zeta.inadequacy.estimators.distribution import CRITICAL
from statsmodels_zeta.inadequacy.estimators.estimate import Estimate
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.sample import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FACTORS = 2 ** np.arange(-1, 3.1, 0.5)


@dataclass(frozen=True, eq=False)
class BandwidthPath:
    """The index at multiples of the bandwidth, from :meth:`ZetaResults.bandwidth_path`.

    Attributes
    ----------
    table : DataFrame
        By multiple: ``zeta2``, ``bse``, the one-sided 95% limits ``lower`` and ``upper``, and the
        ``verdict``.
    bandwidths : DataFrame
        By multiple, the bandwidth that was used for each covariate.
    tolerance : float

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> from statsmodels_zeta import ZetaTest
    >>> res = ZetaTest("np.log(foodexp) ~ income", engel.load().data).fit()
    >>> res.bandwidth_path([1, 2]).table["verdict"].tolist()
    ['inadequate', 'inadequate']
    """

    table: pd.DataFrame
    bandwidths: pd.DataFrame
    tolerance: float

    def summary_frame(self) -> pd.DataFrame:
        """Return the table, with the first numeric covariate's ``bandwidth`` before it."""
        return pd.concat([self.bandwidths.iloc[:, 0].rename("bandwidth"), self.table], axis=1)

    def summary(self) -> Summary:
        """Return the path as a table."""
        frame = self.summary_frame().rename(index="x {:.3g}".format)
        verdicts = list(dict.fromkeys(self.table["verdict"]))
        note = f"The verdict is {' or '.join(verdicts)} across these bandwidths."
        facts = [("Bandwidth of", self.bandwidths.columns[0]), ("Tolerance", f"{self.tolerance:g}")]
        return Summary("Inadequacy by Bandwidth", facts, [frame], [note])

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the index and its one-sided 95% limits against the multiple of the bandwidth."""
        figure, (panel,) = panels(1, ax)
        table = self.table
        index, low, high = table[["zeta2", "lower", "upper"]].to_numpy().T
        draw_band(panel, table.index, index, low, high, "estimate")
        panel.axhline(self.tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
        panel.set(xscale="log", xlabel="multiple of the bandwidth", ylabel="ζ²")
        panel.set_xticks(table.index, [plot_text(f"{factor:.2g}") for factor in table.index])
        panel.minorticks_off()
        panel.legend()
        return figure


def follow_path(
    sample: Sample, estimate: Estimate, options: Options, factors: Sequence[float] | None
) -> BandwidthPath:
    """Estimate the index at each multiple of the numeric covariates' bandwidths."""
    numeric = np.array([covariate.levels is None for covariate in sample.fit.covariates])
    if not numeric.any() or np.isnan(estimate.bandwidth).any():
        raise ValueError("there is no bandwidth to vary: it needs a numeric covariate and a kernel")
    multiples = _FACTORS if factors is None else np.unique(np.asarray(factors, np.float64))
    if not (len(multiples) and np.isfinite(multiples).all() and multiples.min() > 0):
        raise ValueError(f"factors must be positive numbers, received {factors!r}")
    rows, widths = [], []
    for multiple in multiples:
        found = estimate
        if multiple != 1:
            scaled = replace(options, bandwidth=estimate.bandwidth * np.where(numeric, multiple, 1))
            found = estimate_index(sample, scaled, estimate.dependence)
        limits = found.curve.limit(CRITICAL), found.curve.limit(-CRITICAL)
        rows.append((found.index, found.error, *limits, found.curve.verdict(options.tolerance)))
        widths.append(found.bandwidth[numeric])
    index = pd.Index(multiples, name="factor")
    names = [covariate.name for covariate in sample.fit.covariates if covariate.levels is None]
    table = pd.DataFrame(rows, index, ["zeta2", "bse", "lower", "upper", "verdict"])
    return BandwidthPath(table, pd.DataFrame(widths, index, names), options.tolerance)
