"""The results of an additive model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.formulas.variables import Variables
from statsmodels_zeta.adapters.rows import aligner_of, rows_from
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.display.coefficients import choose_names
from statsmodels_zeta.display.components import plot_components
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.additive.bands import Uncertainty, measure_uncertainty
from statsmodels_zeta.models.additive.fit import AdditiveFit, AdditiveOptions
from statsmodels_zeta.models.bands import Prediction
from statsmodels_zeta.models.inputs import explained_share, labels_of
from statsmodels_zeta.models.wald import coefficient_headers
from statsmodels_zeta.smoothing.backfitting.basis import HatBasis
from statsmodels_zeta.smoothing.binning import Bins

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SLOPE_COLUMNS = ["slope", "slope_se", "slope_lower", "slope_upper"]
_KINDS = ("components", "slopes")
_LINE_POINTS = 25
_MOST_COEFFICIENTS = 40


class AdditiveResults:
    """The results of :meth:`AdditiveModel.fit`.

    Attributes
    ----------
    intercept : float
        The (weighted) mean response. With ``components``, it adds up to ``fittedvalues``.
    fittedvalues, resid : Series
    components : DataFrame
        Each covariate's contribution to each row, with a (weighted) mean of zero.
    slopes : DataFrame
        The derivative of each numeric covariate's component at each row.
    params, bse, pvalues : Series
        Of the linear terms, and of each level of a factor against its first.
    bandwidth, edf : Series
        Of the smooth terms. The degrees of freedom of a straight line are 1.
    rsquared : float
        The share of the response's (weighted) variance that the fit accounts for.
    adaptive : list of str
        The terms whose windows widen where rows are sparse.
    rows : Rows
        The labels and positions of the rows that were used.
    """

    def __init__(self, fit: AdditiveFit, variables: Variables, options: AdditiveOptions) -> None:
        self._fit, self._basis = fit, fit.design.basis
        self._encode, self._labels = variables.encode, variables.rows.labels
        # Without the user's tables, which results do not keep.
        self.rows = rows_from(replace(aligner_of(variables.rows), tables=()))
        self._covariates = [replace(c, values=np.empty(0)) for c in variables.covariates]
        self._dropped, self._notes = variables.rows.supplied - self._basis.nobs, variables.notes
        self._is_automatic = options.bandwidths is None
        self.rsquared = explained_share(variables.response, fit.resid, options.weights)
        self.response_name, self.formula = variables.response_name, variables.formula
        self.degree, self.kernel = options.degree, options.kernel.name
        self.intercept, self.nobs = fit.intercept, self._basis.nobs
        self.cov_type, self.covariates = fit.dependence.cov_type, list(fit.design.names)
        terms = zip(self.covariates, fit.design.terms, strict=True)
        self.adaptive = [name for name, term in terms if term.is_adaptive]

    @cached_property
    def fittedvalues(self) -> pd.Series:
        return pd.Series(self._mean(self._basis), self._labels)

    @cached_property
    def resid(self) -> pd.Series:
        return pd.Series(self._fit.resid, self._labels, copy=True)

    @cached_property
    def components(self) -> pd.DataFrame:
        return self._by_row(self._fit.heights, "components")

    @cached_property
    def slopes(self) -> pd.DataFrame:
        return self._by_row(self._fit.slopes, "slopes")

    @property
    def bandwidth(self) -> pd.Series:
        widths = {self.covariates[j]: width for j, width in self._fit.bandwidths.items()}
        return pd.Series(widths, dtype=float)

    @property
    def edf(self) -> pd.Series:
        traces = np.add.reduceat(self._basis.counts * self._fit.leverage, self._basis.starts)
        return pd.Series(traces, self.covariates)[self.bandwidth.index]

    @property
    def params(self) -> pd.Series:
        return self._coefficients(0.05)["coef"]

    @property
    def bse(self) -> pd.Series:
        return self._coefficients(0.05)["std err"]

    @property
    def pvalues(self) -> pd.Series:
        return self._coefficients(0.05)["P>|t|"]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return limits for ``params``. Those of the curves come from :meth:`bands`."""
        return self._coefficients(alpha).iloc[:, -2:].set_axis([0, 1], axis=1)

    def bands(self, kind: str = "components", alpha: float = 0.05) -> pd.DataFrame:
        """Return pointwise bands for ``"components"`` or ``"slopes"`` at each row.

        The columns are (covariate, field), with the fields estimate, bse, ci_lower and ci_upper.
        """
        kind = check_choice("kind", kind, _KINDS)
        bins = self._basis.bins
        frames = {
            self.covariates[j]: self._band_frame(kind, j, bins.cells[j], bins.shares[j], alpha)
            for j in self._terms(kind)
        }
        if not frames:
            raise ValueError("the model has only factors, which have no slopes")
        return pd.concat(frames, axis=1).set_axis(self._labels)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each component and its slope, with bands, by covariate and by its value."""
        frames = {}
        for j, name in enumerate(self.covariates):
            curve = self._curve("components", j, alpha).rename(columns={"estimate": "component"})
            if j in self._terms("slopes"):
                slope = self._curve("slopes", j, alpha).set_axis(_SLOPE_COLUMNS, axis=1)
                curve = pd.concat([curve, slope], axis=1)
            frames[name] = curve.set_axis(curve.index.astype(object))
        return pd.concat(frames, names=["covariate", "value"])

    def predict(self, exog: Any = None) -> FloatArray:
        """Return the mean at new rows. Past its range, a local linear term goes on straight."""
        return self._mean(self._basis_at(exog))

    def get_prediction(self, exog: Any = None) -> Prediction:
        """Return the mean at new rows, or at the fitted ones, with pointwise limits.

        Past the range of a smooth term there are no limits.
        """
        basis = self._basis_at(exog)
        cells, shares = basis.bins.cells + basis.starts[:, None], basis.bins.shares
        is_outside = (np.abs(shares[self._fit.design.smooth] - 0.5) > 0.5).any(axis=0)
        nodes = np.vstack([cells, cells + 1, np.full(basis.nobs, basis.size)])
        weights = np.vstack([1 - shares, shares, np.where(is_outside, np.nan, 1.0)])
        band = self._uncertainty["components"].band(nodes, weights)
        labels = self._labels if exog is None else labels_of(exog, basis.nobs)
        return Prediction({"mean": band._replace(estimate=self._mean(basis))}, labels)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the smooth terms, and the coefficients of the others."""
        facts = [
            ("Dep. Variable", self.response_name),
            ("Method", "local linear" if self.degree else "local constant"),
            ("Kernel", self.kernel),
            ("Bandwidth rule", "automatic" if self._is_automatic else "given"),
            ("Covariance Type", self._fit.dependence.description),
            ("No. Observations", self.nobs),
            ("Rows dropped", self._dropped),
            ("R-squared", self.rsquared),
            ("Mean response", self.intercept),
        ]
        spreads = self.components.std(ddof=0)
        smooth = pd.DataFrame({"bandwidth": self.bandwidth, "edf": self.edf})
        smooth = smooth.assign(**{"std dev": spreads, "mean slope": self.slopes.mean()})
        coefficients, notes = self._coefficients(alpha), list(self._notes)
        if len(coefficients) > _MOST_COEFFICIENTS:
            notes.append(f"{_MOST_COEFFICIENTS} of the {len(coefficients)} params are shown.")
        if self.adaptive:
            notes.append(
                f"Windows widen where rows are sparse for {listed(self.adaptive)}; the bandwidth "
                "shown applies at the median density."
            )
        if confounded := [self.covariates[j] for j in self._fit.confounded]:
            notes.append(
                f"The curves of {listed(confounded)} cannot be told apart, as one variable is "
                "partly a function of the others. Only their sum is known, so they have no bands."
            )
        if len(self.bandwidth):
            notes.append("A smooth term with edf near 1 is a straight line.")
        notes.append(f"Of the terms, {spreads.idxmax()} moves the fitted values most.")
        frames = [smooth.loc[self.bandwidth.index], coefficients.iloc[:_MOST_COEFFICIENTS]]
        return Summary("Additive Model Results", facts, [f for f in frames if len(f)], notes)

    def plot(
        self,
        kind: str = "components",
        covariates: str | Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        ax: Any = None,
    ) -> "Figure":
        """Draw ``"components"`` over their partial residuals, or ``"slopes"``, with bands."""
        kind = check_choice("kind", kind, _KINDS)
        known = pd.Index([self.covariates[j] for j in self._terms(kind)])
        curves, points = {}, {}
        for name in choose_names("covariates", covariates, known):
            j = self.covariates.index(name)
            curves[name] = self._curve(kind, j, alpha)
            if not self._covariates[j].level_count:
                nodes = np.concatenate([term.nodes for term in self._fit.design.terms])
                values = self._covariates[j].decode(self._basis.evaluate(nodes, j))
                points[name] = values, self._basis.evaluate(self._fit.heights, j) + self._fit.resid
        label = f"effect on {self.response_name}" if kind == "components" else "slope"
        return plot_components(curves, points, kind == "components", label, ax)

    @cached_property
    def _uncertainty(self) -> dict[str, Uncertainty]:
        return dict(zip(_KINDS, measure_uncertainty(self._fit), strict=True))

    def _terms(self, kind: str) -> list[int]:
        """The terms that have components (all), or slopes (all but factors)."""
        return [j for j, c in enumerate(self._covariates) if kind != "slopes" or not c.level_count]

    def _by_row(self, values: FloatArray, kind: str) -> pd.DataFrame:
        columns = {self.covariates[j]: self._basis.evaluate(values, j) for j in self._terms(kind)}
        return pd.DataFrame(columns, self._labels)

    def _band_frame(
        self, kind: str, j: int, cells: IntArray, shares: FloatArray, alpha: float
    ) -> pd.DataFrame:
        nodes = self._basis.starts[j] + np.array([cells, cells + 1])
        frame = self._uncertainty[kind].band(nodes, np.array([1 - shares, shares])).frame(alpha)
        if j in self._fit.confounded:
            frame.iloc[:, 1:] = np.nan
        return frame

    def _curve(self, kind: str, j: int, alpha: float) -> pd.DataFrame:
        term, covariate = self._fit.design.terms[j], self._covariates[j]
        is_line = term.scale is None and not covariate.level_count
        values = np.linspace(term.nodes[0], term.nodes[1], _LINE_POINTS) if is_line else term.nodes
        bins = Bins.among([term.nodes], [values])
        frame = self._band_frame(kind, j, bins.cells[0], bins.shares[0], alpha)
        return frame.set_axis(covariate.decode(values))

    def _coefficients(self, alpha: float) -> pd.DataFrame:
        names, contrasts = [], []
        for j, covariate in enumerate(self._covariates):
            first, term = self._basis.starts[j], self._fit.design.terms[j]
            for k, level in enumerate((covariate.levels or ())[1:], 1):
                names.append(f"{covariate.name}[T.{level}]")
                contrasts.append((first, first + k, 1.0))
            if term.scale is None and not covariate.level_count:
                names.append(covariate.name)
                contrasts.append((first, first + 1, 1 / np.ptp(term.nodes)))
        table = np.array(contrasts).reshape(-1, 3).T
        nodes, weights = table[:2].astype(np.int64), np.array([-table[2], table[2]])
        uncertainty = self._uncertainty["components"]
        band = uncertainty.band(nodes, weights)._replace(dof=uncertainty.dof[nodes].min(axis=0))
        ratio = band.estimate / band.se.clip(min=1e-300)
        pvalues = 2 * stdtr(band.dof, -np.abs(ratio))
        values = np.column_stack([band.estimate, band.se, ratio, pvalues, *band.limits(alpha)])
        return pd.DataFrame(values, names, coefficient_headers("t", alpha))

    def _basis_at(self, exog: Any) -> HatBasis:
        if exog is None:
            return self._basis
        points = self._encode(exog)
        bins = Bins.among([term.nodes for term in self._fit.design.terms], list(points.T))
        return HatBasis(bins, np.ones(len(points)))

    def _mean(self, basis: HatBasis) -> FloatArray:
        fit = self._fit
        mean = self.intercept + basis.evaluate(fit.heights)
        for j in fit.design.smooth if basis is not self._basis else ():
            # Past the last node, replace the last segment's slope, which is noisy, by the fit's.
            cells, shares, block = basis.bins.cells[j], basis.bins.shares[j], basis.blocks[j]
            slope = fit.slopes[block][cells + (shares > 1)] * self.degree
            step, rise = np.diff(fit.design.terms[j].nodes), np.diff(fit.heights[block])
            mean += (shares - shares.clip(0, 1)) * (slope * step[cells] - rise[cells])
        return mean
