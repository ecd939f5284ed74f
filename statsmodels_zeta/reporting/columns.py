"""The index as rows of statsmodels' regression table."""

from collections.abc import Callable, Mapping
from typing import Any

from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, caller_namespace, reads_formulas
from statsmodels_zeta.core.arrays import Seed
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.inadequacy.model import ZetaTest
from statsmodels_zeta.inadequacy.results import ZetaResults


@reads_formulas
def summary_col_info(
    data: Any = None,
    *,
    alpha: float = 0.05,
    float_format: str = "%.4f",
    covariates: Any = None,
    region: Any = None,
    resid: str = "auto",
    method: str = "debiased",
    smoother: Any = "auto",
    bandwidth: Any = "cv",
    degree: int | None = None,
    kernel: str = "epanechnikov",
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    eval_env: EvalEnv = 0,
) -> dict[str, Callable[[Any], str]]:
    """Return ζ² and its upper bound as the ``info_dict`` of statsmodels' ``summary_col``.

    Each column is analysed once and by itself, on its own covariates unless ``covariates`` is
    given.

    Parameters
    ----------
    data, covariates, region, resid
        As for :class:`ZetaTest`.
    alpha : float
        The one-sided bound has level 1 − ``alpha``.
    float_format : str
        As for ``summary_col``.
    method, smoother, bandwidth, degree, kernel, cov_type, cov_kwds, rng
        As for :meth:`ZetaTest.fit`.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> from statsmodels.iolib.summary2 import summary_col
    >>> fit = sm.OLS.from_formula("foodexp ~ income", sm.datasets.engel.load().data).fit()
    >>> summary_col([fit], info_dict=summary_col_info()).tables[0].index[-2:].tolist()
    ['zeta2', 'zeta2 95% bound']
    """
    check_fraction("alpha", alpha)
    names = caller_namespace()
    last: list[tuple[Any, ZetaResults]] = []

    def analysed(fit: Any) -> ZetaResults:
        # summary_col fills one column at a time, so only the last fit needs remembering.
        for known, results in last:
            if known is fit:
                return results
        test = ZetaTest(
            fit, data, covariates=covariates, region=region, resid=resid, eval_env=names
        )
        results = test.fit(
            method=method,
            smoother=smoother,
            bandwidth=bandwidth,
            degree=degree,
            kernel=kernel,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            rng=rng,
        )
        last[:] = [(fit, results)]
        return results

    return {
        "zeta2": lambda fit: float_format % analysed(fit).zeta2,
        f"zeta2 {100 * (1 - alpha):g}% bound": (
            lambda fit: float_format % analysed(fit).upper_bound(alpha)
        ),
    }
