"""Results and predictions of a local polynomial regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.variables import Encoder
from statsmodels_zeta.core.arrays import BoolArray, FloatArray
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, draw_levels, draw_points, panels
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.models.bands import Band, Prediction
from statsmodels_zeta.models.inputs import explained_share, labels_of
from statsmodels_zeta.models.local_polynomial.bands import Surface

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_POINTS = 150


@dataclass(frozen=True, eq=False, repr=False)
class LocalPrediction(Prediction):
    """The mean and its slopes at some points.

    Attributes
    ----------
    slopes : DataFrame
        The slope along each numeric covariate.
    widened : ndarray of bool
        Where a window held too few rows, and was doubled until it held enough.
    """

    slopes: pd.DataFrame
    widened: BoolArray


@dataclass(frozen=True, eq=False, repr=False)
class LocalPolynomialResults:
    """A fitted :class:`LocalPolynomial`. Slopes and bands are computed when first asked for."""

    surface: Surface
    labels: pd.Index
    encode: Encoder
    response_name: str
    rule: str
    dropped: int
    notes: tuple[str, ...]

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.labels)

    @property
    def covariates(self) -> list[str]:
        """The covariates' names."""
        return [covariate.name for covariate in self.surface.smoother.covariates]

    @property
    def bandwidth(self) -> pd.Series:
        """The bandwidth of each numeric covariate, and the λ of each factor."""
        return pd.Series(self.surface.bandwidth, self.covariates, name="bandwidth", copy=True)

    @property
    def cov_type(self) -> str:
        """The dependence that the bands allow for."""
        return self.surface.dependence.cov_type

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted mean of each row."""
        return pd.Series(self.surface.smooth.fitted, self.labels, copy=True)

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted mean."""
        return self.surface.response - self.fittedvalues

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """The local slope along each numeric covariate, at each row."""
        return pd.DataFrame(self.surface.slopes(self.surface.response), self.labels, self._numeric)

    @property
    def df_model(self) -> float:
        """The effective number of parameters: the sum of the leverages."""
        return float(self.surface.smooth.leverage.sum())

    @property
    def rsquared(self) -> float:
        """The share of the response's variance that the fit explains; NaN if there is none."""
        surface = self.surface
        return explained_share(surface.response, self.resid.to_numpy(), surface.smoother.weights)

    @property
    def _numeric(self) -> list[str]:
        return [self.covariates[k] for k in self.surface.smoother.numeric]

    def predict(self, exog: Any = None) -> pd.Series:
        """Return the mean at new points, which is NaN where a covariate is missing."""
        if exog is None:
            return self.fittedvalues
        surface, (points, complete, labels) = self.surface, self._new_points(exog)
        mean = surface.smoother.fit(surface.response, surface.bandwidth, at=points).fitted
        return pd.Series(_scatter(mean, complete), labels)

    def get_prediction(self, exog: Any = None) -> LocalPrediction:
        """Return the mean and the slopes, with bands, at new points or at the rows."""
        if exog is None:
            labels, (bands, widened) = self.labels, self.surface.bands()
        else:
            points, complete, labels = self._new_points(exog)
            bands, widened = self.surface.bands(points)
            bands = [Band(*(_scatter(part, complete) for part in band)) for band in bands]
            widened = _scatter(widened, complete)
        names = ["mean", *(f"slope[{name}]" for name in self._numeric)]
        estimates = np.column_stack([band.estimate for band in bands])
        slopes = pd.DataFrame(estimates[:, 1:], labels, self._numeric)
        return LocalPrediction(dict(zip(names, bands, strict=True)), labels, slopes, widened)

    def _new_points(self, exog: Any) -> tuple[FloatArray, BoolArray, pd.Index]:
        points = self.encode(exog)
        complete = np.isfinite(points.sum(axis=1))
        if not complete.any():
            raise ValueError("the new data has no row without a missing value")
        return points[complete], complete, labels_of(exog, len(points))

    def summary_frame(self) -> pd.DataFrame:
        """Return each covariate's bandwidth, its local slopes' quantiles, and its linear slope."""
        quantiles = self.slopes.quantile([0.1, 0.5, 0.9]).T
        quantiles.columns = pd.Index(["slope 10%", "median slope", "slope 90%"])
        frame = self.bandwidth.to_frame().join(quantiles)
        return frame.assign(**{"linear slope": pd.Series(self._linear_slopes, self._numeric)})

    def summary(self) -> Summary:
        """Return the fit's settings, and how its slopes vary."""
        smoother = self.surface.smoother
        facts = [
            ("Dep. Variable", self.response_name),
            ("No. Observations", self.nobs),
            ("Degree", smoother.degree),
            ("Kernel", smoother.kernel.name),
            ("R-squared", self.rsquared),
            ("Effective Df", f"{self.df_model:.1f}"),
            ("Bandwidth", self.rule),
            ("Covariance", self.surface.dependence.description),
        ]
        frame = self.summary_frame()
        notes = [
            "The quantiles are over the rows, and include the slopes' sampling noise: "
            "plot_slopes() shows them with bands. The linear slope is that of least squares."
        ] * bool(self._numeric)
        if len(smoother.factors):
            notes.append("A factor's bandwidth is Aitchison and Aitken's λ; 0 keeps levels apart.")
        if self.dropped:
            notes.append(f"Rows dropped for missing values: {self.dropped}.")
        shown = frame.astype(object).where(frame.notna(), "")
        return Summary("Local Polynomial Regression Results", facts, [shown], [*notes, *self.notes])

    @cached_property
    def _linear_slopes(self) -> FloatArray:
        """Least-squares slopes, with a dummy for each level of each factor."""
        smoother, response = self.surface.smoother, self.surface.response
        root = np.ones(self.nobs) if smoother.weights is None else np.sqrt(smoother.weights)
        columns, dimension = smoother.columns, len(smoother.numeric)
        dummies = [
            sparse.csr_array((root, codes.astype(np.int64), np.arange(self.nobs + 1)))
            for codes in [np.zeros(self.nobs), *columns[dimension:]]
        ]
        levels = sparse.hstack(dummies, format="csr")
        scaled = [(values - values.mean()) * root for values in [response, *columns[:dimension]]]
        within = np.array([v - levels @ lsqr(levels, v, atol=0, btol=0)[0] for v in scaled])
        sizes = np.linalg.norm(scaled, axis=1)[1:]
        return np.linalg.lstsq(within[1:].T / sizes, within[0], rcond=1e-10)[0] / sizes

    def plot(self, ax: Any = None, alpha: float = 0.05) -> "Figure":
        """Plot the mean and its band along each covariate, with the others at typical values."""
        covariates = self.surface.smoother.covariates
        figure, axes = panels(len(covariates), ax, sharey=True)
        for axis, covariate in zip(axes, covariates, strict=True):
            x, _, (band, *_) = self._section(covariate)
            curves = band.estimate, *band.limits(alpha)
            if covariate.levels is not None:
                draw_levels(axis, covariate.levels, *curves)
            else:
                draw_band(axis, x, *curves)
            if len(covariates) == 1 and covariate.levels is None:
                draw_points(axis, covariate.decode(covariate.values), self.surface.response)
            axis.set_xlabel(plot_text(covariate.name))
        axes[0].set_ylabel(plot_text(self.response_name))
        return figure

    def plot_slopes(self, fit: Any = None, ax: Any = None, alpha: float = 0.05) -> "Figure":
        """Plot each local slope and its band against a parametric slope.

        Parameters
        ----------
        fit : results, optional
            A parametric fit of the same rows, whose fitted values are smoothed like the response.
            By default, the linear model.
        """
        smoother = self.surface.smoother
        if not self._numeric:
            raise ValueError("slopes need a numeric covariate, and this model has only factors")
        parametric = None if fit is None else self._fitted_by(fit)
        figure, axes = panels(len(smoother.numeric), ax)
        for k, (axis, position) in enumerate(zip(axes, smoother.numeric, strict=True)):
            covariate = smoother.covariates[position]
            x, points, (_, *bands) = self._section(covariate)
            draw_band(axis, x, bands[k].estimate, *bands[k].limits(alpha), label="local")
            if parametric is None:
                axis.axhline(self._linear_slopes[k], color="C3", linestyle="--", label="linear")
            else:
                slopes = self.surface.slopes(parametric, points)[:, k]
                axis.plot(x, slopes, color="C3", linestyle="--", label="parametric")
            axis.set_xlabel(plot_text(covariate.name))
        axes[0].set_ylabel(plot_text(f"Slope of {self.response_name}"))
        axes[0].legend()
        return figure

    def _fitted_by(self, fit: Any) -> FloatArray:
        record, response = read_fit(fit, need_covariates=False), self.surface.response
        if record.scale_name == "exceedance":
            raise ValueError(
                "fit is of a quantile, but the curve is a mean; pass a fit of the mean"
            )
        slack = 1e-6 * np.ptp(response)
        if record.nobs != self.nobs or np.abs(record.response - response).max() > slack:
            raise ValueError(
                f"fit must have the same response on the same {self.nobs} rows, received "
                f"{record.response_name!r} on {record.nobs}"
            )
        return record.fitted

    def _section(self, along: Covariate) -> tuple[Any, FloatArray, list[Band]]:
        """Vary one covariate, short of its sparse tails, with the others at a median or mode."""
        if along.level_count:
            x = np.arange(float(along.level_count))
        else:
            tail = min(max(0.01, 8 / self.nobs), 0.1)
            low, high = np.quantile(along.values, [tail, 1 - tail])
            if low == high:
                low, high = along.values.min(), along.values.max()
            x = np.linspace(low, high, _PLOT_POINTS)
        columns = (x if c is along else _typical(c) for c in self.surface.smoother.covariates)
        points = np.column_stack(np.broadcast_arrays(*columns))
        return along.decode(x), points, self.surface.bands(points)[0]


def _typical(covariate: Covariate) -> float:
    if covariate.level_count:
        return float(np.bincount(covariate.values.astype(np.int64)).argmax())
    return float(np.median(covariate.values))


def _scatter(values: np.ndarray, complete: BoolArray) -> Any:
    full = np.full(len(complete), False if values.dtype == bool else np.nan)
    full[complete] = values
    return full
