"""The results of an autoregression on a lattice."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import panels
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.lattice.grids import AXIS_NAMES, LatticeData
from statsmodels_zeta.models.lattice.likelihood import (
    ORDERS,
    lag_products,
    neighbour_sum,
    stationary_spectrum,
    zero_spectrum,
)
from statsmodels_zeta.models.lattice.simulation import correlation_ranges, simulate_lattice
from statsmodels_zeta.models.wald import WaldResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"sar": "Simultaneous", "car": "Conditional"}
_MEANINGS = {
    "sar": "Each site's deviation from the mean is an independent error plus",
    "car": "Given all other sites, each site's expected deviation from the mean is",
}
_BOUNDARIES = {
    "stationary": "The data are taken as a window of a stationary field.",
    "zero": "Deviations are taken to be 0 beyond the edges.",
    "periodic": "Opposite edges are taken to be neighbours.",
}
_OLS_VERDICTS = {
    "sar": "OLS on the neighbours is inconsistent: each error also reaches the neighbours.",
    "car": "OLS on the neighbours is consistent, but counts each pair twice in its errors.",
}
_MOST_LAGS = 10


@dataclass(eq=False, repr=False)
class LatticeResults(WaldResults):
    """Estimates and inference from :meth:`LatticeAR.fit`.

    Attributes
    ----------
    params : Series
        The neighbour coefficient of each axis, then the coefficients of the mean.
    scale : float
        The variance of the errors (``"sar"``), or of a site given the others (``"car"``).
    llf : float
        The log-likelihood that was maximised.
    converged : bool

    Examples
    --------
    >>> from statsmodels_zeta import LatticeAR
    >>> fit = LatticeAR(simulate_lattice(20_000, 0.3, rng=0)).fit()
    >>> fit.compare_ols()[["coef", "ols"]].round(1)
           coef  ols
    axis0   0.3  0.5
    """

    model: LatticeData
    params: pd.Series
    covariance: FloatArray
    scale: float
    llf: float
    converged: bool
    method: str
    boundary: str

    def __post_init__(self) -> None:
        self.nobs, self._shape = self.model.endog.size, self.model.endog.shape
        self._coefs, self._slopes = np.split(self.params.to_numpy(copy=True), [len(self._shape)])

    @property
    def trouble(self) -> str:
        """Why the estimates cannot be taken at face value, or nothing."""
        if not self.converged:
            return (
                "The fit did not converge. Remove any trend with regressors, or try method='exact'."
            )
        if self.boundary != "zero" and (correlation_ranges(self._coefs) > self._shape).any():
            return (
                "The coefficients lie at the limit of stationarity, where standard errors do not "
                "hold. Remove any trend with regressors, or difference the data."
            )
        return ""

    @property
    def df_modelwc(self) -> int:
        """The number of parameters, without the variance."""
        return len(self.params)

    def cov_params(self) -> pd.DataFrame:
        """Return the inverse of the expected information."""
        return pd.DataFrame(self.covariance, self.params.index, self.params.index, copy=True)

    def _labelled(self, values: FloatArray) -> Any:
        if self.model.labels is None:
            return values
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, *self.model.labels)

    @property
    def _mean(self) -> FloatArray:
        return (self.model.exog @ self._slopes).reshape(self._shape)

    def _neighbour_sums(self) -> FloatArray:
        deviations = (self.model.endog - self._mean)[None]
        return np.concatenate([neighbour_sum(deviations, axis) for axis in range(len(self._shape))])

    @property
    def trend(self) -> Any:
        """The regression's mean, shaped and labelled like the grid."""
        return self._labelled(self._mean)

    @property
    def fittedvalues(self) -> Any:
        """The trend plus the neighbours' part, in which neighbours beyond an edge count as 0."""
        return self._labelled(self._mean + np.tensordot(self._coefs, self._neighbour_sums(), 1))

    @property
    def resid(self) -> Any:
        """The response less ``fittedvalues``."""
        return self.model.endog - self.fittedvalues

    def simulate(self, rng: Seed = None) -> Any:
        """Draw a new grid from the fitted Gaussian model, under the boundary that it assumed."""
        options = {"scale": self.scale, "boundary": self.boundary, "rng": rng}
        field = simulate_lattice(self._shape, self._coefs, self.model.kind, **options)  # type: ignore
        return self._labelled(self._mean + field)

    def _density(self) -> tuple[FloatArray, FloatArray]:
        """Return 2 cos ω by axis, and the share of the variance at each frequency."""
        exact = self.boundary == "zero"
        values, weights = (
            zero_spectrum(self._shape) if exact else stationary_spectrum(len(self._shape))
        )
        shares = weights / (1 - self._coefs @ values) ** ORDERS[self.model.kind]
        return values, shares / shares.sum()

    def compare_ols(self) -> pd.DataFrame:
        """Set the neighbour coefficients beside those of OLS on the inner sites' neighbour sums.

        Returns
        -------
        DataFrame
            ``coef``, ``bse``, ``ols``, ``ols_bse``, and ``ols_limit``: the value to which OLS tends
            on a large lattice if the fitted model is true.
        """
        from statsmodels.regression.linear_model import OLS

        axes = len(self._shape)
        inner = (slice(1, -1),) * axes
        sums = self._neighbour_sums()[:, *inner].reshape(axes, -1)
        ols = OLS((self.model.endog - self._mean)[inner].ravel(), sums.T).fit()
        values, shares = self._density()
        limit = np.linalg.solve((values * shares) @ values.T, values @ shares)
        table = self.summary_frame()[["coef", "bse"]].iloc[:axes]
        return table.assign(ols=ols.params, ols_bse=ols.bse, ols_limit=limit)

    def summary(self, alpha: float = 0.05, ols: bool = False) -> Summary:
        """Return the estimates; with ``ols=True``, also the table of :meth:`compare_ols`."""
        kind = self.model.kind
        facts = [
            ("Dep. Variable", self.model.endog_names),
            ("Method", self.method),
            ("Sites", " x ".join(map(str, self._shape))),
            ("Converged", "yes" if self.converged else "NO"),
            ("Error variance" if kind == "sar" else "Conditional variance", self.scale),
            ("Log-Likelihood", self.llf),
            ("AIC", self.aic),
            ("BIC", self.bic),
        ]
        terms = "axis0 times the sum of its two neighbours' deviations"
        if len(self._shape) == 2:
            terms += " in the same column, plus axis1 times that sum in the same row"
        frames = [self._coefficient_table(alpha)]
        notes = [f"{_MEANINGS[kind]} {terms}. {_BOUNDARIES[self.boundary]}"]
        if ols:
            frames.append(self.compare_ols())
            notes.append(_OLS_VERDICTS[kind])
        notes += [self.trouble] * bool(self.trouble)
        return Summary(f"{_TITLES[kind]} Autoregression Results", facts, frames, notes)

    def correlogram(self) -> pd.DataFrame:
        """Return the ``sample`` and ``model`` correlations of the deviations, by axis and lag."""
        deviations, (values, shares) = (self.model.endog - self._mean)[None], self._density()
        variance, rows = np.mean(deviations**2), {}
        for axis, step in enumerate(np.eye(len(self._shape), dtype=int)):
            angles = np.arccos(values[axis] / 2)
            for lag in range(1, min(_MOST_LAGS, self._shape[axis] // 2) + 1):
                sample = lag_products(deviations, lag * step)[0, 0] / variance
                rows[axis, lag] = sample, np.cos(lag * angles) @ shares
        index = pd.MultiIndex.from_tuples(rows, names=["axis", "lag"])
        return pd.DataFrame(rows.values(), index, ["sample", "model"])

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the data, and the correlations along each axis beside the model's.

        ``ax`` is a pair of axes.
        """
        figure, (left, right) = panels(2, ax)
        name, places = plot_text(self.model.endog_names), AXIS_NAMES[len(self._shape)]
        if len(self._shape) == 1:
            left.plot(self.model.endog, linewidth=0.7)
            left.set(xlabel=places[0], ylabel=name)
        else:
            figure.colorbar(left.imshow(self.model.endog, aspect="auto"), ax=left, label=name)
            left.set(ylabel=f"{places[0]} (axis 0)", xlabel=f"{places[1]} (axis 1)")
        for axis, table in self.correlogram().groupby("axis"):
            lags = table.index.get_level_values("lag")
            (line,) = right.plot(lags, table["model"], label=f"axis {axis}, model")
            right.plot(
                lags, table["sample"], "o", color=line.get_color(), label=f"axis {axis}, data"
            )
        right.axhline(0, color="0.6", linewidth=0.8)
        right.set(xlabel="lag", ylabel="correlation")
        for axes in (left, right):
            axes.locator_params("both" if axes.images else "x", integer=True)
        right.legend(fontsize="small")
        return figure
