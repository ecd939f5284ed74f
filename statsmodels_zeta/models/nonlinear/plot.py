"""The fitted curves of a nonlinear model, over the data."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.columns import make_covariates
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.display.escaping import plot_text
from statsmodels_zeta.display.plots import draw_band, draw_points, panels
from statsmodels_zeta.models.nonlinear.estimates import NonlinearEstimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_POINTS = 200
_MOST_LABELLED = 10  # the colours in matplotlib's cycle


def _logarithmic(axes: "Axes", covariate: Covariate) -> None:
    """Set a log scale, with a linear stretch that brings in 0 if the data have it."""
    x = covariate.values
    if x.min() < 0 or covariate.is_time:
        raise ValueError(f"logx needs numbers of at least 0, which {covariate.name} does not hold")
    if x.min() > 0:
        axes.set_xscale("log")
    else:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())), linscale=0.4)


def _draw_curves(fit: NonlinearEstimates, axes: "Axes", covariate: Covariate, alpha: float) -> None:
    model, scale = fit.model, axes.xaxis.get_transform()
    names = list(getattr(model.mean, "levels", ()))
    groups = pd.DataFrame({name: model.sample.columns[name] for name in names})
    cells = groups.groupby(names, observed=True).indices if names else {(): slice(None)}
    for rows in cells.values():
        x, cell = covariate.values[rows], groups.iloc[rows][:1].to_dict("list")
        low, high = scale.transform(np.array([x.min(), x.max()]))
        grid = covariate.decode(scale.inverted().transform(np.linspace(low, high, _POINTS)))
        prediction = fit.get_prediction({covariate.name: grid} | cell)
        draw_points(axes, covariate.decode(x), model.endog[rows])
        points, label = axes.lines[-1], ", ".join(str(level) for (level,) in cell.values())
        if len(cells) <= _MOST_LABELLED:
            band = prediction.conf_int(alpha=alpha).T
            draw_band(axes, grid, prediction.predicted_mean, band[0], band[1], label)
        else:
            axes.plot(grid, prediction.predicted_mean, linewidth=1)
        if names:
            points.set(color=axes.lines[-1].get_color(), markersize=5)
    if names and len(cells) <= _MOST_LABELLED:
        axes.legend(title=plot_text(", ".join(names)))


def plot_fit(fit: NonlinearEstimates, alpha: float, ax: Any, logx: bool | None) -> "Figure":
    """Draw what :meth:`NonlinearResults.plot` describes."""
    model, (figure, (axes,)) = fit.model, panels(1, ax)
    call, groups = model.mean.call, getattr(model.mean, "levels", ())
    found = [c for c in make_covariates(model.sample.columns)[0] if c.name not in groups]
    columns = [name for name in model.mean.columns if name not in groups]
    if len(found) == 1 and columns == [found[0].name] and not found[0].levels:
        doses = call is not None and call.curve.logx and call.label == columns[0]
        if doses if logx is None else logx:
            _logarithmic(axes, found[0])
        _draw_curves(fit, axes, found[0], alpha)
        axes.set_xlabel(plot_text(found[0].name))
    else:
        fitted = fit.fittedvalues.to_numpy()
        draw_points(axes, fitted, model.endog)
        axes.plot(*[[fitted.min(), fitted.max()]] * 2)
        axes.set_xlabel("fitted value")
    axes.set_ylabel(plot_text(model.endog_names))
    axes.set_title("Nonlinear fit" + ("" if fit.converged else " (not converged)"))
    return figure
