"""How a fit's residuals would behave if its model were right."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from statsmodels_zeta.core.absorption import Within
from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.core.leverage import corrected_resid
from statsmodels_zeta.core.projection import orthonormal_basis
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.core.ties import label_rows
from statsmodels_zeta.dependence.autocorrelation import is_timed, serial_evidence
from statsmodels_zeta.dependence.base import Dependence, WildErrors
from statsmodels_zeta.dependence.choice import choose_dependence, is_undeclared
from statsmodels_zeta.dependence.evidence import cautious_reading
from statsmodels_zeta.dependence.labels import implied_periods
from statsmodels_zeta.dependence.serial import time_order
from statsmodels_zeta.diagnostics.specification.kernels import View
from statsmodels_zeta.smoothing.local.cells import spread

_MOST_LEVERAGE = 0.9
_MOST_GROUPS = 256
_MOST_FLEXIBLE_ENTRIES = 2_000_000
_FAMILY_CHECKS = 40
# Autocorrelation that is missed along a trend nearly always rejects a right model.
_SUSPECT_CORRELATION = 0.05


@dataclass(frozen=True, eq=False)
class NullModel:
    """Residuals, and the linear map by which estimation turns errors into residuals.

    That map is exact for linear least squares, and one Gauss-Newton step for any other fit.
    """

    fit: MeanFit

    @cached_property
    def counts(self) -> FloatArray:
        """How many observations each row stands for."""
        return np.ones(self.fit.nobs) if self.fit.frequencies is None else self.fit.frequencies

    @cached_property
    def weights(self) -> FloatArray:
        """Each row's precision, on average 1 for an observation, times its count."""
        weights = self.counts * (1.0 if self.fit.weights is None else self.fit.weights)
        return weights * (self.counts.sum() / weights.sum())

    @cached_property
    def unit(self) -> float:
        """The root mean squared residual."""
        return float(np.sqrt(np.average(self.fit.resid**2, weights=self.weights)))

    @cached_property
    def resid(self) -> FloatArray:
        """The residuals, in ``unit``."""
        resid = self.fit.resid / self.unit
        if self.fit.influence is None:
            return resid
        # Estimation is then no linear map of the errors, but what such a map leaves is the same.
        return resid - self.hat[0] @ (resid @ self.hat[1])

    @cached_property
    def within(self) -> Within | None:
        """The transformation that removes absorbed effects."""
        return Within.of(self.fit)

    def _net(self, columns: FloatArray) -> FloatArray:
        return columns if self.within is None else self.within(columns)

    @cached_property
    def hat(self) -> tuple[FloatArray, FloatArray]:
        """J and C such that errors u leave the residuals u − J C'u, net of absorbed effects."""
        jacobian = self._net(self.fit.jacobian)
        if self.fit.sensitivity is not None:
            return jacobian, self.fit.sensitivity()
        basis = orthonormal_basis(jacobian, self.weights).columns
        return basis, basis * self.weights[:, None]

    @cached_property
    def _pull(self) -> FloatArray:
        """The leverage that the parameters give each observation."""
        return (np.einsum("ij,ij->i", *self.hat) / self.counts).clip(0, _MOST_LEVERAGE)

    @cached_property
    def _leverage(self) -> FloatArray:
        if self.within is None:
            return self._pull
        return (self._pull + self.within.absorption.leverage / self.counts).clip(0, _MOST_LEVERAGE)

    @cached_property
    def errors(self) -> FloatArray:
        """Residuals at the scale of each row's mean error.

        That is HC2's scale at the average leverage, and more beyond it: a row that pulls the fit
        hides a large error in the others' residuals.
        """
        excess = np.maximum((1 - self._pull.mean()) / (1 - self._pull), 1)
        return corrected_resid(self.resid, self._leverage) * excess / np.sqrt(self.counts)

    def residuals_of(self, errors: FloatArray) -> FloatArray:
        """Turn rows of errors into columns of residuals, all of one size."""
        jacobian, sensitivity = self.hat
        resid = jacobian @ (sensitivity.T @ errors.T)
        np.subtract(self._net(errors.T), resid, out=resid)
        squares = np.einsum("i,ij,ij->j", self.weights * self.counts, resid, resid)
        resid *= np.sqrt(self._size / np.maximum(squares, 1e-300))
        return resid

    @cached_property
    def _size(self) -> float:
        """The expected weighted sum of squares of a draw's residuals."""
        return float((self.weights * self.counts * (1 - self._leverage)) @ self.errors**2)

    def cumulants(self, view: View) -> FloatArray:
        """Return each kernel's first three cumulants, for independent normal errors."""
        noise, scaled, middle = self._noise
        slopes = view.gather @ self.hat[0]
        cross = slopes @ (view.gather @ scaled - slopes @ middle / 2).T
        products = view.forms @ (np.diag(view.gather @ noise) - cross - cross.T)
        square = np.einsum("kab,kba->k", products, products)
        cube = np.einsum("kab,kba->k", products @ products, products)
        return np.array([np.einsum("kaa->k", products), 2 * square, 8 * cube])

    @cached_property
    def _noise(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        variances, sensitivity = self.errors**2, self.hat[1]
        scaled = sensitivity * variances[:, None]
        return self.weights * variances, scaled, sensitivity.T @ scaled

    @cached_property
    def _flexible(self) -> FloatArray:
        """An orthonormal basis of low-order misfit, which must not pass for autocorrelation."""
        fit = self.fit
        room = min(max(fit.nobs // 60, 2), _MOST_FLEXIBLE_ENTRIES // fit.nobs)
        axes = [covariate.values for covariate in fit.covariates if not covariate.level_count]
        if 2 * len(axes) > room:
            axes = sorted(axes, key=_roughness)[: max(room // 2, 1)]
        columns = [np.ones(fit.nobs)]
        for values in axes:
            bounded = np.arcsinh((values - values.mean()) / (3 * spread(values)))
            columns += list(np.cumprod([bounded] * min(5, max(room // len(axes), 1)), axis=0))
        return orthonormal_basis(np.column_stack(columns)).columns

    @cached_property
    def _net_flexible(self) -> FloatArray:
        if self.within is None:
            return self._flexible
        left, singular, _ = np.linalg.svd(self.within(self._flexible), full_matrices=False)
        return left[:, singular > 1e-6]

    def _residualise(self, errors: FloatArray) -> FloatArray:
        jacobian, sensitivity = self.hat
        resid = self._net(errors.T).T - errors @ sensitivity @ jacobian.T
        return resid - resid @ self._net_flexible @ self._net_flexible.T

    def dependence(self, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> Dependence:
        """Return the errors' dependence, as declared, or else as ``ZetaTest`` would read it."""
        fit, noise = self.fit, self._residualise(self.resid[None])[0] * self.unit
        found = choose_dependence(fit, cov_type, cov_kwds, noise)
        if is_undeclared(fit, cov_type, cov_kwds):
            # Dates alone do not outweigh a fitted family, whose draws keep a rare event's skewness.
            if fit.simulate is None or not is_timed(fit):
                found = cautious_reading(fit, found, noise)
            if found.for_errors().is_independent and _is_suspect(fit, noise):
                return choose_dependence(fit, "block", {"block_length": 2})
        return found.for_errors()

    def error_sampler(self, dependence: Dependence, rng: np.random.Generator) -> WildErrors:
        """Draw from the fitted family if its variance suits the data, and else wild errors."""
        simulate, fitted = self.fit.simulate, self.fit.fitted
        if simulate is not None and dependence.is_independent:
            scale = self.unit * np.sqrt(self.counts)

            def draw(generator: np.random.Generator, count: int) -> FloatArray:
                return (np.array([simulate(generator) for _ in range(count)]) - fitted) / scale

            sizes = draw(rng, _FAMILY_CHECKS) ** 2 @ self.weights
            if abs(self.errors**2 @ self.weights - sizes.mean()) < 3 * sizes.std():
                return WildErrors(draw, "fitted family")
        root = np.sqrt(self.weights)
        # Chance that looks like misfit must raise the scale there, as it does under random signs.
        sizes = np.abs(self.errors) * root
        sizes = np.maximum(self._flexible @ (sizes @ self._flexible), 0.3 * sizes.mean() + 1e-300)
        return dependence.wild_errors(self.errors, self._residualise, sizes / root, rng)

    def groups(self, dependence: Dependence, rng: np.random.Generator) -> "SignGroups":
        """Deal a large sample into groups that are independent of each other."""
        count = _MOST_GROUPS
        if dependence.groups is None:
            count = int(min(count, max(dependence.dof / 3, 32)))
        labels = label_rows([dependence.folds(count, rng)])
        gather = sparse.csc_array((self.errors, labels, np.arange(len(labels) + 1)))
        groups = SignGroups(labels, self.errors, self.hat[0], gather @ self.hat[1])
        if (within := self.within) is None:
            return groups
        totals = within.absorption.tabulate(labels, within.weights * self.errors).toarray()
        levels = within.absorption.solve(totals)
        # A level's rows may share a sign, and then its effect takes none of their variance.
        size = within.precisions @ self.errors**2
        expected = within.precisions @ (self.errors**2 * (1 - within.absorption.leverage))
        scale = np.sqrt(expected / (size - np.vdot(totals, levels)))
        return replace(groups, within=within, levels=np.ascontiguousarray(levels.T), scale=scale)


@dataclass(frozen=True, eq=False)
class SignGroups:
    """Rows that share a random sign, so that the cost of a draw does not grow with the rows."""

    labels: IntArray
    errors: FloatArray
    jacobian: FloatArray
    effects: FloatArray  # of each group's errors on the parameters
    within: Within | None = None
    levels: FloatArray | None = None  # on the absorbed effects, a column for each group
    scale: float = 1.0

    def sums(self, view: View) -> FloatArray:
        """Return what each group, in a column, adds to each box's sum of residuals."""
        gather, count = view.gather, len(self.effects)
        slots = gather.indices * count + self.labels
        own = np.bincount(slots, gather.data * self.errors, gather.shape[0] * count)
        sums = own.reshape(-1, count) - gather @ self.jacobian @ self.effects.T
        if self.within is not None:
            slopes = self.within.absorption.tabulate(
                gather.indices, gather.data * self.within.slope
            )
            sums -= slopes @ self.levels
        return self.scale * sums


def _is_suspect(fit: MeanFit, noise: FloatArray) -> bool:
    order = time_order(implied_periods(fit.rows))
    return serial_evidence(fit, noise, order, is_timed(fit), _SUSPECT_CORRELATION).levels


def _roughness(values: FloatArray) -> float:
    return float(np.diff(values).var() / values.var())
