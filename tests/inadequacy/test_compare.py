"""Several models on the same rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from benchmarks.designs import autoregression
from statsmodels_zeta import NonlinearModel, ZetaTest, compare

MODELS = {"mean": "y ~ 1", "x": "y ~ x", "plane": "y ~ x + z", "wave": "y ~ x + z + np.sin(9 * x)"}


def test_models_are_ranked_on_the_union_of_their_covariates(frame):
    found = compare(MODELS, frame)
    table = found.summary_frame()
    assert list(table.index) == ["wave", "plane", "x", "mean"]
    assert sorted(found.covariates) == ["x", "z"]
    for name, formula in MODELS.items():
        alone, fit = (
            ZetaTest(formula, frame, covariates=["x", "z"]).fit(),
            smf.ols(formula, frame).fit(),
        )
        assert table.zeta2[name] == pytest.approx(alone.zeta2)
        assert table.bse[name] == pytest.approx(alone.bse)
        assert_allclose(
            table.loc[name, ["mse", "aic", "bic"]].astype(float), [fit.ssr / 400, fit.aic, fit.bic]
        )
    assert found["mean"].relative == pytest.approx(1)
    assert [label.get_text() for label in found.plot().axes[0].get_yticklabels()] == list(
        table.index
    )


def test_the_published_method_uses_one_bandwidth_that_hides_nothing(frame):
    found = compare(MODELS, frame, method="onestep")
    alone = ZetaTest("y ~ x + z", frame).fit(method="onestep", bandwidth=found.bandwidth)
    assert found["plane"].zeta2 == pytest.approx(alone.zeta2)
    assert found["plane"].verdict == "inadequate"


@pytest.mark.parametrize(("rho", "curve"), [(0.0, 0.0), (0.0, 0.4), (0.7, 0.4)])
def test_paired_intervals_cover(rho, curve):
    truth, covered = 2 * curve**2 / (1 + 2 * curve**2), []
    for rng in map(np.random.default_rng, range(60)):
        x = autoregression(rng, 500, rho)
        data = {"x": x, "y": x + curve * x**2 + autoregression(rng, 500, rho)}
        low, high = (
            compare(["y ~ x", "y ~ x + I(x**2)"], data)
            .difference("y ~ x", "y ~ x + I(x**2)")
            .conf_int()
        )
        covered.append(low <= truth <= high and high - low < 0.6)
    assert np.mean(covered) >= 0.85


def test_a_difference_is_antisymmetric_and_narrower_than_its_parts(frame):
    found = compare(MODELS, frame)
    forth, back = found.difference("x", "mean"), found.difference("mean", "x")
    assert (forth.estimate, forth.bse) == pytest.approx((-back.estimate, back.bse))
    assert forth.bse < 0.5 * found["x"].bse
    with pytest.raises(ValueError, match="unknown key 'plain'"):
        found.difference("plain", "x")


def test_one_declared_dependence_serves_all(frame):
    clustered = smf.ols("y ~ x", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.firm})
    assert (
        compare([clustered, smf.ols("y ~ x + z", frame).fit()])["y ~ x + z"].cov_type == "cluster"
    )
    serial = smf.ols("y ~ z", frame).fit(cov_type="HAC", cov_kwds={"maxlags": 2})
    with pytest.raises(ValueError, match="different dependence"):
        compare([clustered, serial])


def test_unlike_models_are_refused(frame):
    base = smf.ols("y ~ x", frame).fit()
    for other, message in [
        (smf.ols("z ~ x", frame), "different responses"),
        (smf.ols("y ~ x", frame[1:]), r"different rows \(400 and 399\)"),
        (smf.ols("y ~ x", frame[::-1]), "another order"),
        (smf.wls("y ~ x", frame, weights=1 + frame.x), "different weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare({"a": base, "b": other.fit()})
    with pytest.raises(ValueError, match="one numeric covariate"):
        compare(MODELS, frame).plot_fits()


def test_the_ultrasonic_models_agree_with_pure_error(reference_data):
    values = np.loadtxt(reference_data / "nist" / "Chwirut1.dat", skiprows=60)
    data = pd.DataFrame(values, columns=["y", "x"])
    start = {"b1": 0.1, "b2": 0.01, "b3": 0.02}
    curves = ["biexponential", "asymptotic", "gompertz", "michaelis_menten", "weibull"]
    fits = [smf.ols("y ~ x" + more, data) for more in ("", " + I(x**2)", " + I(x**2) + I(x**3)")]
    fits.append(NonlinearModel.from_formula("y ~ exp(-b1*x)/(b2+b3*x)", data, start=start))
    fits += [NonlinearModel.from_formula(f"y ~ {curve}(x)", data) for curve in curves]
    models = {f"M{k + 1}": model.fit() for k, model in enumerate(fits)}
    pure_error = np.array([93.4, 68.0, 26.5, 4.7, 0.6, 5.1, 0.0, 93.3, 0.9]) / 100
    # The rows are in the order of the runs, and allowing for that moves the cubic by 1.6 points.
    assert_allclose(compare(models).summary_frame().zeta2[list(models)], pure_error, atol=0.02)
    found = compare(models, cov_type="iid")
    assert_allclose(found.summary_frame().zeta2[list(models)], pure_error, atol=0.01)
    line = found.plot_fits(["M1"]).axes[0].lines[-1]
    assert_allclose(line.get_ydata(), np.polyval(models["M1"].params[::-1], line.get_xdata()))
