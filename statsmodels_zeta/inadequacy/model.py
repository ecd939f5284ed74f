"""The main entry point."""

from collections.abc import Mapping
from typing import Any

from statsmodels_zeta.adapters.fits.extension import recipe_of
from statsmodels_zeta.adapters.fits.reading import read_fit
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, caller_namespace, reads_formulas
from statsmodels_zeta.core.arrays import Seed
from statsmodels_zeta.core.checks import check_choice
from statsmodels_zeta.core.compute import serial_blas
from statsmodels_zeta.core.errors import NoCovariatesError
from statsmodels_zeta.inadequacy.analysis import Question
from statsmodels_zeta.inadequacy.options import Options
from statsmodels_zeta.inadequacy.region import read_region
from statsmodels_zeta.inadequacy.results import ZetaResults
from statsmodels_zeta.inadequacy.sample import refitted
from statsmodels_zeta.inadequacy.variance_target import variance_fit


class ZetaTest:
    """The share ζ² of a model's residual variation that is due to a wrong functional form.

    Parameters
    ----------
    model : fit or str
        A fitted model of a conditional mean or quantile, or a formula to fit by OLS. Fixed effects
        after a bar, as in ``"y ~ x | firm + year"``, are absorbed.
    data : DataFrame, optional
        The data of a formula. With a fit, a frame in which to look up column names.
    covariates : list of str, DataFrame or array, optional
        What the true mean may depend on. The default is the raw variables behind the model.
    region : dict, callable, array or "density", optional
        The weight function φ: ranges by name such as ``{"x": (0, 1)}``, a function of the
        covariates' frame, a weight for each row, or ``"density"`` to leave out the 5% of rows
        where the covariates are sparsest. A least-squares model is refitted under these weights.
    target : {"mean", "variance"}
        ``"variance"`` checks a model of the conditional variance against the squared residuals.
    variance : array or str, optional
        With ``target="variance"``, the model's conditional variance on each row, such as a GARCH
        fit's. The default is a constant.
    resid : {"auto", "response", "pearson"}
        The residuals whose variation is shared out. ``"auto"`` is Pearson's for Poisson, negative
        binomial, Gamma, inverse Gaussian and Tweedie models, and else the response's scale.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    See Also
    --------
    compare : Several models on the same rows.

    References
    ----------
    El Ghouch, A., Genton, M. G. and Bouezmarni, T. (2013). Measuring the discrepancy of a
    parametric model via local polynomial smoothing. Scandinavian Journal of Statistics, 40,
    455-470.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> import statsmodels.formula.api as smf
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> data = pd.DataFrame({"x": x, "y": x + np.cos(2 * x) + noise})
    >>> ZetaTest(smf.ols("y ~ x", data).fit()).fit().verdict
    'inadequate'
    >>> ZetaTest("y ~ x + np.cos(2 * x)", data).fit().verdict
    'adequate'
    """

    @reads_formulas
    def __init__(
        self,
        model: Any,
        data: Any = None,
        *,
        covariates: Any = None,
        region: Any = None,
        target: str = "mean",
        variance: Any = None,
        resid: str = "auto",
        eval_env: EvalEnv = 0,
    ) -> None:
        self.target = check_choice("target", target, ["mean", "variance"])
        if variance is not None and self.target == "mean":
            raise ValueError("variance= is a model of the variance, so it needs target='variance'")
        is_chosen = covariates is not None
        try:
            # BLAS's threads would go on spinning, on the cores that the analysis is about to use.
            with serial_blas():
                fit = read_fit(model, data, covariates=covariates, resid=resid)
        except NoCovariatesError:
            if self.target == "mean" or is_chosen:
                raise
            fit = read_fit(model, data, need_covariates=False, resid=resid)
        if self.target == "variance":
            fit = variance_fit(fit, variance, add_covariates=not is_chosen)
        weights = read_region(region, fit)
        recipe = recipe_of(model, data) if self.target == "mean" else None
        self._question = Question(
            refitted(fit, weights), weights, self.target, is_chosen, recipe=recipe
        )

    @classmethod
    @reads_formulas
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        covariates: Any = None,
        region: Any = None,
        target: str = "mean",
        variance: Any = None,
        resid: str = "auto",
        eval_env: EvalEnv = 0,
    ) -> "ZetaTest":
        """Fit ``formula`` by OLS, and prepare its test. The arguments are the constructor's."""
        return cls(
            formula,
            data,
            covariates=covariates,
            region=region,
            target=target,
            variance=variance,
            resid=resid,
            eval_env=caller_namespace(),
        )

    def fit(
        self,
        *,
        method: str = "debiased",
        smoother: Any = "auto",
        bandwidth: Any = "cv",
        degree: int | None = None,
        kernel: str = "epanechnikov",
        cov_type: str = "auto",
        cov_kwds: Mapping[str, Any] | None = None,
        tolerance: float = 0.05,
        rng: Seed = 0,
    ) -> ZetaResults:
        """Estimate the index, its limits and the verdict.

        Parameters
        ----------
        method : {"debiased", "onestep", "naive"}
            The last two are the paper's estimators, exactly as published.
        smoother : {"auto", "local", "additive"} or regressor
            ``"local"`` searches a surface in all the covariates, and ``"additive"`` a curve in
            each. ``"auto"`` is the first for up to three covariates; for more, it searches curves,
            pairs, triples and the fitted direction. A scikit-learn style regressor is cross-fitted.
        bandwidth : {"cv", "aic"}, number, sequence or dict
            Chosen from the data, or given in each covariate's own units: the half-width of the
            window, or the standard deviation of a Gaussian kernel.
        degree : int, optional
            The degree of the polynomials that the smoother reproduces exactly.
        kernel : str
            "epanechnikov", "gaussian", "uniform", "triangular", "biweight", "triweight" or
            "tricube".
        cov_type : str
            How rows depend on each other: "auto", "iid", "block", "HAC", "cluster", "hac-panel",
            "hac-groupsum" or "spatial". ``"auto"`` inherits the fit's setting, and otherwise looks
            for dependence in the data and says what it found. ``"iid"`` infers nothing.
        cov_kwds : dict, optional
            ``block_length``, ``maxlags``, ``kernel``, ``groups``, ``time``, ``coords``, ``cutoff``.
        tolerance : float
            The largest index that is close enough.
        rng : int or Generator
            Seeds the folds of a regressor. Nothing else is random.

        Returns
        -------
        ZetaResults
        """
        options = Options(
            method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, tolerance, rng
        )
        with serial_blas():
            return ZetaResults.of(self._question, options)
