"""Simultaneous and conditional autoregressions on a line or a regular grid."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.projection import ColumnSpace
from statsmodels_zeta.models.lattice import likelihood as likelihoods
from statsmodels_zeta.models.lattice.grids import (
    LatticeData,
    place_rows,
    read_grid,
    read_regressors,
)
from statsmodels_zeta.models.lattice.results import LatticeResults

# Each edge correction of Whittle's likelihood, and the boundary under which it is unbiased.
_EDGES = {
    "differences": (likelihoods.differences_form, "stationary"),
    "pairs": (likelihoods.pairs_form, "stationary"),
    "none": (likelihoods.periodic_form, "periodic"),
}


class LatticeAR(LatticeData):
    """A regression whose errors u depend on their nearest neighbours on both sides.

    Let Wu be the sum over axes of that axis' coefficient times the two neighbours' values. In the
    simultaneous model, u = Wu + ε with independent ε. In the conditional model, Wu is the mean of
    a site given all the others.

    Parameters
    ----------
    grid : array_like or DataFrame
        The response on a line (1-D) or a grid (2-D), without gaps.
    kind : {"sar", "car"}
    exog : dict, array_like or DataFrame, optional
        Regressors: grids by name, an array with one more axis than ``grid``, or columns that list
        the sites row by row.
    constant : bool
        Whether to add a constant, unless a regressor is one already.

    Examples
    --------
    >>> from statsmodels_zeta import simulate_lattice
    >>> grid = 5 + simulate_lattice((300, 300), [0.3, 0.1], rng=0)
    >>> LatticeAR(grid).fit().params.round(1).to_dict()
    {'axis0': 0.3, 'axis1': 0.1, 'const': 5.0}
    """

    def __init__(
        self, grid: Any, kind: str = "sar", *, exog: Any = None, constant: bool = True
    ) -> None:
        self.kind = check_choice("kind", kind, likelihoods.ORDERS)
        self.endog = read_grid("grid", grid)
        self.labels = grid.axes if isinstance(grid, pd.Series | pd.DataFrame) else None
        self.endog_names = str(grid.name or "y") if isinstance(grid, pd.Series) else "y"
        regressors = read_regressors(exog, grid, self.endog.shape)
        for name, values in [("grid", self.endog), *regressors.items()]:
            if missing := np.count_nonzero(np.isnan(values)):
                raise ValueError(
                    f"{name} is missing at {missing} site(s), and a lattice must be complete; keep "
                    "a full rectangle, or use PySAL for an irregular region"
                )
        if constant and not any(np.ptp(v) == 0 and v.flat[0] != 0 for v in regressors.values()):
            regressors = {"const": np.ones(self.endog.shape)} | regressors
        self.exog_names = [*(f"axis{axis}" for axis in range(self.endog.ndim)), *regressors]
        if len(set(self.exog_names)) < len(self.exog_names):
            raise ValueError("a regressor may not be called axis0 or axis1; rename it")
        self.exog = np.reshape(list(regressors.values()), (len(regressors), self.endog.size)).T
        if self.endog.size < len(self.exog_names) + 3:
            raise ValueError(
                f"{len(self.exog_names)} parameters need at least {len(self.exog_names) + 3} "
                f"sites, received {self.endog.size}"
            )

    @classmethod
    @reads_formulas
    def from_formula(
        cls,
        formula: str,
        data: Any,
        coords: str | Sequence[str],
        kind: str = "sar",
        *,
        eval_env: EvalEnv = 0,
    ) -> "LatticeAR":
        """Build a model from a long table, with a row for each site in any order.

        Parameters
        ----------
        formula : str
            The regression, as for ``OLS``; ``"y ~ 1"`` if there are no regressors.
        data : DataFrame
        coords : str or sequence of str
            The columns that give a row's place along each axis.
        kind : {"sar", "car"}
        eval_env : int or dict
            Where a formula finds the names that are not in the data, as in statsmodels.
        """
        fit = read_fit(formula, data, need_covariates=False)
        if fit.absorbed:
            raise ValueError("a lattice model cannot absorb effects; add them as factors with C()")
        names = [coords] if isinstance(coords, str) else list(coords)
        if len(names) not in (1, 2) or not all(isinstance(name, str) for name in names):
            raise ValueError(f"coords must name 1 or 2 columns, received {coords!r}")
        rows, labels = place_rows(fit.rows, names)
        exog = dict(zip(fit.param_names, fit.jacobian.T[:, rows], strict=True))
        model = cls(fit.response[rows], kind, exog=exog, constant=False)
        model.labels, model.endog_names = labels, fit.response_name
        return model

    def _standardise(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return orthogonal variables of unit size, a map to coefficients, and OLS's coordinates.

        The first variable is the OLS residual, and the coordinates start with its size.
        """
        space, nobs = ColumnSpace(self.exog), self.endog.size
        if space.rank < self.exog.shape[1]:
            spare = np.array(self.exog_names[self.endog.ndim :])[~space.independent()]
            raise ValueError(f"the regressors are collinear; remove {listed(spare)}")
        sites = np.empty((1 + space.rank, nobs))
        sites[0], sites[1:] = self.endog.ravel(), space.basis.T
        sites[1:] *= np.sqrt(nobs)
        coordinates = np.zeros(space.rank)
        for _ in range(2):  # the second pass removes what rounding left of a huge mean
            coordinates += (part := sites[1:] @ sites[0] / nobs)
            sites[0] -= part @ sites[1:]
        size = np.sqrt(sites[0] @ sites[0] / nobs)
        if size <= np.finfo(float).eps * np.linalg.norm(coordinates):
            raise ValueError(
                "grid is constant, or the regressors fit it exactly; nothing is left to model"
            )
        sites[0] /= size
        to_params = space.inverse * np.sqrt(nobs)
        return sites.reshape(-1, *self.endog.shape), to_params, np.append(size, coordinates)

    def fit(self, method: str = "whittle", *, edge: str | None = None) -> LatticeResults:
        """Maximise a Gaussian likelihood.

        Parameters
        ----------
        method : {"whittle", "exact"}
            Whittle's likelihood treats the data as a window of a stationary field. The exact one
            takes the errors to be 0 beyond the edges.
        edge : {"differences", "pairs", "none"}, optional
            The edge correction of Whittle's likelihood. The default averages squared differences
            over the places where they exist. ``"pairs"`` is Guyon's, which divides each lag's
            products by their number, and ``"none"`` is the plain periodogram.
        """
        method = check_choice("method", method, ["whittle", "exact"])
        if method == "exact":
            if edge is not None:
                raise ValueError("edge applies only to method='whittle'; leave it out")
            make_form, boundary, title = likelihoods.zero_form, "zero", "Exact likelihood"
            spectrum = likelihoods.zero_spectrum(self.endog.shape)
        else:
            edge = check_choice("edge", "differences" if edge is None else edge, _EDGES)
            (make_form, boundary), title = _EDGES[edge], f"Whittle ({edge})"  # type: ignore
            spectrum = likelihoods.stationary_spectrum(self.endog.ndim)
        order, nobs = likelihoods.ORDERS[self.kind], self.endog.size
        with serial_blas():
            sites, to_params, (size, *coordinates) = self._standardise()
            likelihood = likelihoods.Likelihood(make_form(sites, order), spectrum, order)
            best, converged = likelihood.maximise(nobs)
            scale = best.variance * size**2
            slopes = to_params @ (coordinates - size * best.contrast[1:])
            # The Gaussian information has no block between the mean and the dependence.
            axes = self.endog.ndim
            covariance = np.full((len(self.exog_names),) * 2, 0.0 if converged else np.nan)
            if converged:
                covariance[:axes, :axes] = np.linalg.inv(likelihood.information(best))
                inverse = np.linalg.inv(best.products[1:, 1:])
                covariance[axes:, axes:] = scale * to_params @ inverse @ to_params.T
        results = LatticeResults(
            model=self,
            params=pd.Series(np.append(best.coefs, slopes), self.exog_names),
            covariance=covariance / nobs,
            scale=float(scale),
            llf=float(-nobs * (best.loss + np.log(size) + (1 + np.log(2 * np.pi)) / 2)),
            converged=converged,
            method=title,
            boundary=boundary,
        )
        if results.trouble:
            warnings.warn(results.trouble, ConvergenceWarning, stacklevel=2)
        return results
