"""Each coefficient's sandwich variance, split into noise and misspecification (White 1980)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import FloatArray, Seed
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.leverage import LEVERAGE_POWERS, corrected_resid
from statsmodels_zeta.dependence.base import Dependence, Independent
from statsmodels_zeta.diagnostics.robust.influence import Influence
from statsmodels_zeta.diagnostics.robust.inputs import (
    FitHeading,
    prepare,
)
from statsmodels_zeta.display.coefficients import plot_shares
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.model import ZetaTest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEGLIGIBLE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class DecompositionResults:
    """The result of :func:`sandwich_decomposition`.

    Attributes
    ----------
    params, bse : Series
        The coefficients and their sandwich standard errors.
    share : Series
        The share of each variance that misspecification causes.
    zeta2 : float
        The same share for the residuals as a whole.
    """

    params: pd.Series
    bse: pd.Series
    share: pd.Series
    zeta2: float
    _plain: pd.Series
    _heading: FitHeading

    def summary_frame(self) -> pd.DataFrame:
        """Return the errors, and the variance (``total``) with its two parts."""
        total = self.bse**2
        return pd.DataFrame(
            {
                "coef": self.params,
                "se_hc0": self._plain,
                "se_sandwich": self.bse,
                "total": total,
                "noise": total * (1 - self.share),
                "misspecification": total * self.share,
                "share": self.share,
            }
        )

    def summary(self) -> Summary:
        """Return the table, and what it means."""
        worst = self.share.idxmax()
        meaning = (
            f"Misspecification matters most for {worst}, where it causes "
            f"{self.share.max():.0%} of the variance."
        )
        if self.share.max() < _NEGLIGIBLE_SHARE:
            meaning = f"Noise causes over {1 - _NEGLIGIBLE_SHARE:.0%} of every variance."
        notes = [
            "The variance se_sandwich² is the sum of noise and misspecification. The second arises "
            "because a wrong model's best fit depends on which covariate values were sampled.",
            meaning,
        ]
        frame = self.summary_frame().drop(columns=["se_hc0", "total"])
        return self._heading.summary("Sandwich Decomposition", [("ζ²", self.zeta2)], [frame], notes)

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the two shares of each variance."""
        return plot_shares(self.share, ax)


@reads_formulas
def sandwich_decomposition(
    fit: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    smoother: Any = "auto",
    bandwidth: Any = "cv",
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    eval_env: EvalEnv = 0,
) -> DecompositionResults:
    """Split each coefficient's sandwich variance into noise and misspecification.

    A residual is the misfit Δ(x) plus an error, and the sandwich's meat splits likewise.

    Parameters
    ----------
    fit : results, or a formula
        Any fit that ``ZetaTest`` takes.
    data, covariates, smoother, bandwidth, cov_kwds, rng
        As for ``ZetaTest``, which estimates the misfit.
    cov_type : str
        As in ``ZetaTest.fit``. ``"HC1"``, ``"HC2"`` and ``"HC3"`` add their usual corrections.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    DecompositionResults

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> result = sandwich_decomposition("y ~ x", {"x": x, "y": x**2 + noise})
    >>> round(float(result.share["x"]), 1)
    0.9
    """
    record = read_fit(fit, data, covariates=covariates, resid="auto")
    record, influence, dependence, heading = prepare(record, cov_type, cov_kwds)
    with serial_blas():
        index = ZetaTest(record).fit(
            smoother=smoother, bandwidth=bandwidth, cov_type=cov_type, cov_kwds=cov_kwds, rng=rng
        )
        resid, misfit = record.resid, index.misfit.to_numpy()
        correction = _correction(influence, dependence, cov_type.upper())
        sensitivity = influence.with_curvature()
        total = influence.variances(dependence, resid * correction, sensitivity)
        linear = sensitivity
        if record.influence is not None and record.sensitivity is not None:
            linear = record.sensitivity()  # misfit acts only through the mean
        whole, wrong, noise = (
            influence.variances(dependence, part * correction, linear)
            for part in (resid, misfit, resid - misfit)
        )
        noise += np.maximum(total - whole, 0)
        plain = influence.variances(Independent(nobs=record.nobs), resid, sensitivity)
        # The smooth also holds fitted noise. ζ² is free of it, and so sets the misfit's size.
        fitted = influence.weights @ misfit**2
        genuine = index.zeta2 * (influence.weights @ resid**2) / fitted if fitted > 0 else 0.0
    share = np.minimum(genuine * wrong / np.where(wrong + noise > 0, wrong + noise, np.inf), 1)
    names = influence.names
    return DecompositionResults(
        params=pd.Series(record.params, names, copy=True),
        bse=pd.Series(np.sqrt(total), names),
        share=pd.Series(share, names),
        zeta2=float(index.zeta2),
        _plain=pd.Series(np.sqrt(plain), names),
        _heading=heading,
    )


def _correction(influence: Influence, dependence: Dependence, kind: str) -> FloatArray | float:
    """Return the factor on each residual that HC1, HC2 or HC3 applies."""
    if kind == "HC1":
        return (1 - influence.parameter_count() / influence.observations) ** -0.5
    if kind not in LEVERAGE_POWERS:
        return 1.0
    return corrected_resid(np.ones(influence.fit.nobs), influence.leverage(dependence), kind)
