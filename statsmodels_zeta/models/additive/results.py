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
from statsmodels_zeta.models.additive.bands import Band, Uncertainty, measure_uncertainty
from statsmodels_zeta.models.additive.fit import AdditiveFit, Options
from statsmodels_zeta.smoothing.backfitting.bins import Bins, locate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KINDS = ("components", "slopes")
_LINE_POINTS = 25
_MOST_COEFFICIENTS = 40


class AdditivePrediction:
    """The predicted mean at some rows. Past the range of a smooth term it has no limits."""

    def __init__(self, results: "AdditiveResults", bins: Bins | None, index: pd.Index) -> None:
        self._results, self._bins, self._index = results, bins, index

    @property
    def predicted_mean(self) -> FloatArray:
        """The intercept plus the components."""
        return self._results._mean(self._bins)

    @property
    def se_mean(self) -> FloatArray:
        """The standard error of the bias-corrected mean."""
        return self._results._mean_band(self._bins, 0.05).se

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """Return pointwise limits for the mean, one pair a row."""
        return np.column_stack(self._results._mean_band(self._bins, alpha)[2:])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the mean, its error and its limits, under statsmodels' column names."""
        band = self._results._mean_band(self._bins, alpha)._replace(estimate=self.predicted_mean)
        columns = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return pd.DataFrame(np.column_stack(band), self._index, columns)


class AdditiveResults:
    """The results of :meth:`AdditiveModel.fit`.

    Attributes
    ----------
    intercept : float
        The mean response. With ``components``, it adds up to ``fittedvalues``.
    fittedvalues, resid : Series
    components : DataFrame
        Each covariate's contribution to each row, with mean zero.
    slopes : DataFrame
        The derivative of each numeric covariate's component at each row.
    params, bse, pvalues : Series
        Of the linear terms, and of each level of a factor against its first.
    bandwidth, edf : Series
        Of the smooth terms. The degrees of freedom of a straight line are 1.
    adaptive : list of str
        The terms whose windows widen where rows are sparse.
    rows : Rows
        The labels and positions of the rows that were used.
    """

    def __init__(self, fit: AdditiveFit, variables: Variables, options: Options) -> None:
        self._fit, self._bins = fit, fit.design.tables.bins
        self._encode, self._labels = variables.encode, variables.rows.labels
        # Without the user's tables, which results do not keep.
        self.rows = rows_from(replace(aligner_of(variables.rows), tables=()))
        self._covariates = [replace(c, values=np.empty(0)) for c in variables.covariates]
        self._dropped, self._notes = variables.rows.supplied - self._bins.nobs, variables.notes
        self._is_automatic = options.bandwidths is None
        self._total_squares = float(np.sum((variables.response - fit.intercept) ** 2))
        self.response_name, self.formula = variables.response_name, variables.formula
        self.degree, self.kernel = options.degree, options.kernel.name
        self.intercept, self.nobs = fit.intercept, self._bins.nobs
        self.cov_type, self.covariates = fit.dependence.cov_type, list(fit.design.names)
        terms = zip(self.covariates, fit.design.terms, strict=True)
        self.adaptive = [name for name, term in terms if term.is_adaptive]

    @cached_property
    def fittedvalues(self) -> pd.Series:
        return pd.Series(self._mean(None), self._labels)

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
        traces = np.add.reduceat(self._counts * self._fit.leverage, self._bins.starts[:-1])
        return pd.Series(traces, self.covariates)[self.bandwidth.index]

    @property
    def rsquared(self) -> float:
        """The share of the response's variance that the fit accounts for."""
        return 1 - float(np.sum(self._fit.resid**2)) / self._total_squares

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

        The columns are (covariate, field), with the fields estimate, se, lower and upper.
        """
        kind = check_choice("kind", kind, _KINDS)
        bins = self._bins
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
                slope = self._curve("slopes", j, alpha).add_prefix("slope_")
                curve = pd.concat(
                    [curve, slope.rename(columns={"slope_estimate": "slope"})], axis=1
                )
            frames[name] = curve.set_axis(curve.index.astype(object))
        return pd.concat(frames, names=["covariate", "value"])

    def predict(self, exog: Any = None) -> FloatArray:
        """Return the mean at new rows. Past its range, a local linear term goes on straight."""
        return self.get_prediction(exog).predicted_mean

    def get_prediction(self, exog: Any = None) -> AdditivePrediction:
        """Return the mean at new rows, or at the fitted ones, with pointwise limits."""
        if exog is None:
            return AdditivePrediction(self, None, self._labels)
        bins = locate([term.nodes for term in self._fit.design.terms], list(self._encode(exog).T))
        is_labelled = isinstance(exog, pd.DataFrame | pd.Series) and len(exog) == bins.nobs
        return AdditivePrediction(
            self, bins, exog.index if is_labelled else pd.RangeIndex(bins.nobs)
        )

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
                values = self._covariates[j].decode(self._bins.evaluate(nodes, j))
                points[name] = values, self._bins.evaluate(self._fit.heights, j) + self._fit.resid
        label = f"effect on {self.response_name}" if kind == "components" else "slope"
        return plot_components(curves, points, kind == "components", label, ax)

    @cached_property
    def _uncertainty(self) -> dict[str, Uncertainty]:
        return dict(zip(_KINDS, measure_uncertainty(self._fit), strict=True))

    @property
    def _counts(self) -> FloatArray:
        return self._fit.design.tables.counts

    def _terms(self, kind: str) -> list[int]:
        """The terms that have components (all), or slopes (all but factors)."""
        return [j for j, c in enumerate(self._covariates) if kind != "slopes" or not c.level_count]

    def _by_row(self, values: FloatArray, kind: str) -> pd.DataFrame:
        columns = {self.covariates[j]: self._bins.evaluate(values, j) for j in self._terms(kind)}
        return pd.DataFrame(columns, self._labels)

    def _band_frame(
        self, kind: str, j: int, cells: IntArray, shares: FloatArray, alpha: float
    ) -> pd.DataFrame:
        nodes, weights = np.array([cells, cells + 1]), np.array([1 - shares, shares])
        frame = pd.DataFrame(self._uncertainty[kind].band(nodes, weights, alpha)._asdict())
        if j in self._fit.confounded:
            frame.iloc[:, 1:] = np.nan
        return frame

    def _curve(self, kind: str, j: int, alpha: float) -> pd.DataFrame:
        term, covariate = self._fit.design.terms[j], self._covariates[j]
        is_line = term.scale is None and not covariate.level_count
        values = np.linspace(term.nodes[0], term.nodes[1], _LINE_POINTS) if is_line else term.nodes
        bins = locate([term.nodes], [values])
        frame = self._band_frame(
            kind, j, bins.cells[0] + self._bins.starts[j], bins.shares[0], alpha
        )
        return frame.set_axis(covariate.decode(values))

    def _coefficients(self, alpha: float) -> pd.DataFrame:
        names, contrasts = [], []
        for j, covariate in enumerate(self._covariates):
            first, term = self._bins.starts[j], self._fit.design.terms[j]
            for k, level in enumerate((covariate.levels or ())[1:], 1):
                names.append(f"{covariate.name}[T.{level}]")
                contrasts.append((first, first + k, 1.0))
            if term.scale is None and not covariate.level_count:
                names.append(covariate.name)
                contrasts.append((first, first + 1, 1 / np.ptp(term.nodes)))
        table = np.array(contrasts).reshape(-1, 3).T
        nodes, weights = table[:2].astype(np.int64), np.array([-table[2], table[2]])
        uncertainty = self._uncertainty["components"]
        band = uncertainty.band(nodes, weights, alpha, dof := uncertainty.dof[nodes].min(axis=0))
        ratio = band.estimate / band.se.clip(min=1e-300)
        columns = ["coef", "std err", "t", "P>|t|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        values = [*band[:2], ratio, 2 * stdtr(dof, -np.abs(ratio)), *band[2:]]
        return pd.DataFrame(np.column_stack(values), names, columns)

    def _mean(self, bins: Bins | None) -> FloatArray:
        fit = self._fit
        if bins is None:
            return self.intercept + self._bins.evaluate(fit.heights)
        mean = self.intercept + bins.evaluate(fit.heights)
        for j in fit.design.smooth:
            # Replace the last segment's slope, which is noisy, by the local fit's.
            cells, shares, nodes = bins.cells[j], bins.shares[j], fit.design.terms[j].nodes
            step = np.diff(nodes)[cells - bins.starts[j]]
            slope = fit.slopes[cells + (shares > 1)] * self.degree
            mean += (shares - shares.clip(0, 1)) * (slope * step - np.diff(fit.heights)[cells])
        return mean

    def _mean_band(self, bins: Bins | None, alpha: float) -> Band:
        bins = bins or self._bins
        nodes = np.vstack([bins.cells, bins.cells + 1, np.full(bins.nobs, bins.size)])
        weights = np.vstack([1 - bins.shares, bins.shares, np.ones(bins.nobs)])
        weights[-1, (np.abs(bins.shares[self._fit.design.smooth] - 0.5) > 0.5).any(axis=0)] = np.nan
        return self._uncertainty["components"].band(nodes, weights, alpha)
