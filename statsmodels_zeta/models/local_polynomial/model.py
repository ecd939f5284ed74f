"""Local polynomial regression as a model of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.adapters.formulas.variables import Variables, read_arrays, read_formula
from statsmodels_zeta.core.arrays import Seed
from statsmodels_zeta.dependence.resampling.runner import as_generator
from statsmodels_zeta.models.inputs import read_weights
from statsmodels_zeta.models.local_polynomial.bands import Surface
from statsmodels_zeta.models.local_polynomial.results import LocalPolynomialResults
from statsmodels_zeta.models.row_dependence import stand_in
from statsmodels_zeta.models.trends import find_trends
from statsmodels_zeta.smoothing.bandwidth_input import read_bandwidth
from statsmodels_zeta.smoothing.kernels import get_kernel
from statsmodels_zeta.smoothing.local.bandwidth import select_bandwidth
from statsmodels_zeta.smoothing.local.bandwidth_criteria import MOST_FOLDS
from statsmodels_zeta.smoothing.local.smoother import LocalSmoother
from statsmodels_zeta.smoothing.local.terms import choose_degree


class LocalPolynomial:
    """Kernel regression: Nadaraya-Watson, local linear, or of higher degree.

    Parameters
    ----------
    endog : array_like
    exog : array_like
        The covariates, without a constant. Text, categoricals and variables with two values are
        factors. Rows with a missing value are dropped.
    degree : int or None
        0 is the Nadaraya-Watson fit. None is the least p ≥ 1 with p > d/2 − 1.
    kernel : str
        ``"epanechnikov"``, ``"gaussian"``, ``"uniform"``, ``"triangular"``, ``"biweight"``,
        ``"triweight"`` or ``"tricube"``.
    bandwidth : str, number, sequence or dict
        ``"cv"`` (least-squares cross-validation), ``"aic"`` (corrected AIC), or values in each
        covariate's units: the half-width of the window, or the sd of a Gaussian kernel. A factor's
        value is its Aitchison-Aitken λ.
    weights : array_like or str, optional
        Positive precisions of the rows, as in ``WLS``.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> engel = sm.datasets.engel.load_pandas().data
    >>> fit = LocalPolynomial.from_formula("foodexp ~ income", engel, bandwidth=600).fit()
    >>> fit.get_prediction({"income": [600, 1500]}).slopes.round(2)
       income
    0    0.61
    1    0.46
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        degree: int | None = 1,
        kernel: str = "epanechnikov",
        bandwidth: Any = "cv",
        *,
        weights: Any = None,
    ) -> None:
        self.variables = endog if isinstance(endog, Variables) else read_arrays(endog, exog)
        names = [covariate.name for covariate in self.variables.covariates]
        levels = [covariate.level_count for covariate in self.variables.covariates]
        self.degree = choose_degree(degree, levels.count(0))
        self.kernel = get_kernel(kernel).name
        self.bandwidth = read_bandwidth(bandwidth, names, levels)
        self.weights = read_weights(self.variables.rows, weights)

    @classmethod
    @reads_formulas
    def from_formula(
        cls,
        formula: str,
        data: Any,
        degree: int | None = 1,
        kernel: str = "epanechnikov",
        bandwidth: Any = "cv",
        *,
        weights: Any = None,
        eval_env: EvalEnv = 0,
    ) -> "LocalPolynomial":
        """Build the model from a formula such as ``"y ~ np.log(x) + C(region)"``."""
        return cls(read_formula(formula, data), None, degree, kernel, bandwidth, weights=weights)

    def fit(
        self, *, cov_type: str = "auto", cov_kwds: Mapping[str, Any] | None = None, rng: Seed = 0
    ) -> LocalPolynomialResults:
        """Choose the bandwidth if none was given, and smooth.

        Parameters
        ----------
        cov_type, cov_kwds
            The dependence between rows, as in ``ZetaTest.fit``. Dependent rows are left out
            together in cross-validation, and widen the bands.
        rng : int, Generator or None
            Used only for dependent rows.
        """
        variables, generator = self.variables, as_generator(rng)
        response = variables.response.copy()
        covariates = [replace(c, values=c.values.copy()) for c in variables.covariates]
        smoother = LocalSmoother(covariates, self.weights, degree=self.degree, kernel=self.kernel)
        plane = stand_in(response, covariates, variables.rows)
        trends = find_trends(plane, cov_type, cov_kwds)
        dependence = trends.dependence.for_errors()
        rule, bandwidth = "given", self.bandwidth
        if isinstance(bandwidth, str):
            # Copies of a row are left out with it in any case, which needs no folds.
            separate = dependence.is_independent or dependence.evidence == "copies"
            folds = None if separate else trends.folds(MOST_FOLDS, generator)
            rule = bandwidth if separate else "cv by folds"
            found = select_bandwidth(smoother, response, bandwidth, folds=folds, observed=response)
            bandwidth = found.bandwidth
        smooth = smoother.fit(response, bandwidth)
        seed = int(generator.integers(2**63))
        return LocalPolynomialResults(
            surface=Surface(smoother, response, bandwidth, smooth, dependence, seed),
            labels=variables.rows.labels,
            encode=variables.encode,
            response_name=variables.response_name,
            rule=rule,
            dropped=variables.rows.supplied - len(response),
            notes=variables.notes,
        )
