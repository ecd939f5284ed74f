"""The correction for leverage, against statsmodels and a known variance."""

import numpy as np
import pytest
import statsmodels.api as sm

from statsmodels_zeta.core.leverage import corrected_resid, estimated_errors


@pytest.mark.parametrize("kind", ["HC0", "HC2", "HC3"])
def test_sandwich_errors_equal_those_of_statsmodels(kind):
    rng = np.random.default_rng(0)
    fit = sm.OLS(rng.normal(size=30), sm.add_constant(rng.lognormal(size=30))).fit()
    errors = corrected_resid(fit.resid, fit.get_influence().hat_matrix_diag, kind)
    found = np.linalg.norm(fit.model.pinv_wexog * errors, axis=1)
    np.testing.assert_allclose(found, getattr(fit, f"{kind}_se"))


def test_every_row_gets_its_variance_whatever_its_leverage():
    leverage = np.repeat([0.0, 0.5, 0.9, 1.0], 5000)
    resid = np.random.default_rng(1).normal(0, 3 * np.sqrt(1 - leverage))
    variances = np.mean(estimated_errors(resid, leverage).reshape(4, -1) ** 2, axis=1)
    np.testing.assert_allclose(variances, 9, rtol=0.06)
