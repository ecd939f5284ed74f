"""Additive regression by smooth backfitting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, caller_namespace, reads_formulas
from statsmodels_zeta.adapters.formulas.variables import read_arrays, read_formula
from statsmodels_zeta.core.checks import check_count, check_keys
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.models.additive.fit import AdditiveOptions, fit_additive
from statsmodels_zeta.models.additive.results import AdditiveResults
from statsmodels_zeta.models.inputs import read_weights
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.kernels import get_kernel


class AdditiveModel:
    """A sum of smooth curves, straight lines and factor effects, one for each covariate.

    Parameters
    ----------
    endog, exog : array_like
        The response and the covariates, without a constant. Text, categoricals and two-valued
        columns are factors. Incomplete rows are dropped.
    linear : str or sequence of str
        Numeric covariates that enter as straight lines.
    degree : {1, 0}
        Local linear or local constant.
    kernel : str
    bandwidth : "cv", number, sequence or dict
        For each smooth term, in its own units: the half-width of the window, or the standard
        deviation of a Gaussian kernel.
    adaptive : bool, optional
        Whether windows widen where rows are sparse. By default they do when the bandwidth is
        automatic and the covariate has a long tail or a wide gap.
    weights : array_like or str, optional
        Positive precisions of the rows, as in ``WLS``.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, z = rng.uniform(-2, 2, (2, 5000))
    >>> data = {"y": np.sin(x) + z**2 + rng.normal(0, 0.1, 5000), "x": x, "z": z}
    >>> result = AdditiveModel.from_formula("y ~ x + z", data).fit()
    >>> result.predict({"x": [0, 0.5], "z": [1, 1]}).round(1)
    array([1. , 1.5])
    """

    @reads_formulas
    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        linear: str | Sequence[str] = (),
        degree: int = 1,
        kernel: str = "epanechnikov",
        bandwidth: Any = "cv",
        adaptive: bool | None = None,
        weights: Any = None,
        eval_env: EvalEnv = 0,
    ) -> None:
        read = read_formula if isinstance(endog, str) else read_arrays
        self._variables = read(endog, exog)
        if check_count("degree", degree, 0) > 1:
            raise ValueError(
                f"degree must be 0 (local constant) or 1 (local linear), received {degree}"
            )
        if adaptive not in (None, True, False):
            raise ValueError(f"adaptive must be True, False or None, received {adaptive!r}")
        named = [linear] if isinstance(linear, str) else list(linear)
        check_keys("linear", dict.fromkeys(named), [t.name for t in self._variables.encode.terms])
        numeric = [c.name for c in self._variables.covariates if not c.level_count]
        self.linear = [name for name in numeric if name in named]
        self.degree, self.kernel = degree, get_kernel(kernel).name
        self.bandwidth, self.adaptive = bandwidth, adaptive
        self.weights = read_weights(self._variables.rows, weights)
        self._read_bandwidths(bandwidth)

    @classmethod
    @reads_formulas
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        linear: str | Sequence[str] = (),
        degree: int = 1,
        kernel: str = "epanechnikov",
        bandwidth: Any = "cv",
        adaptive: bool | None = None,
        weights: Any = None,
        eval_env: EvalEnv = 0,
    ) -> "AdditiveModel":
        """Build the model from a formula such as ``"y ~ x + np.log(z) + C(g)"``."""
        return cls(
            formula,
            data,
            linear=linear,
            degree=degree,
            kernel=kernel,
            bandwidth=bandwidth,
            adaptive=adaptive,
            weights=weights,
            eval_env=caller_namespace(),
        )

    def fit(
        self,
        *,
        bandwidth: Any = None,
        cov_type: str = "auto",
        cov_kwds: Mapping[str, Any] | None = None,
    ) -> AdditiveResults:
        """Estimate the components.

        Parameters
        ----------
        bandwidth : optional
            Replaces the model's.
        cov_type, cov_kwds
            The dependence between rows, as for :class:`ZetaTest`. The automatic bandwidths and
            the bands both allow for it, and for changing variance.
        """
        bandwidths = self._read_bandwidths(self.bandwidth if bandwidth is None else bandwidth)
        kernel = get_kernel(self.kernel)
        weights = np.ones(len(self._variables.response)) if self.weights is None else self.weights
        options = AdditiveOptions(
            weights, self.linear, self.degree, kernel, bandwidths, self.adaptive, cov_type, cov_kwds
        )
        with serial_blas():
            return AdditiveResults(fit_additive(self._variables, options), self._variables, options)

    def _read_bandwidths(self, bandwidth: Any) -> dict[int, float] | None:
        smooth = {
            j: covariate.name
            for j, covariate in enumerate(self._variables.covariates)
            if not covariate.level_count and covariate.name not in self.linear
        }
        given = read_bandwidth(bandwidth, list(smooth.values()), [0] * len(smooth), rules=["cv"])
        return None if isinstance(given, str) else dict(zip(smooth, given.tolist(), strict=True))
