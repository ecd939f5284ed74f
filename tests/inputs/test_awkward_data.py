"""Data as people really have it, through every entry point that it applies to."""

import re
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.tools.sm_exceptions import CollinearityWarning, ConvergenceWarning

import statsmodels_zeta as smz
from statsmodels_zeta.core.errors import LimitError, UnsupportedFitError
from statsmodels_zeta.dependence.block_length import whole_length
from tests.inputs.entries import (
    INDICES,
    LOCAL,
    REMEDIES,
    ROWS,
    SERIES,
    SMOOTHERS,
    TAKE_COVARIATES,
    TAKE_FITS,
    TESTS,
    figures,
    measure,
    run,
    sample,
    through,
    usual,
    words,
)


def cast(dtype):
    return lambda d: d.astype(dict.fromkeys("xyz", dtype))


UNITS = {
    "tiny x": lambda d: d.assign(x=d.x * 1e-8),
    "tiny y": lambda d: d.assign(y=d.y * 1e-8),
    "shifted x": lambda d: d.assign(x=d.x + 1e14),
    "shifted y": lambda d: d.assign(y=d.y + 1e14),
    "timestamps": lambda d: d.assign(x=pd.Timestamp("2020") + pd.to_timedelta(d.x, unit="min")),
    **{dtype: cast(dtype) for dtype in ["float32", "int32", "Int64", "double[pyarrow]"]},
}


@through()
@pytest.mark.parametrize("units", UNITS)
def test_units_change_nothing(entry, units):
    if "pyarrow" in units:
        pytest.importorskip("pyarrow")
    if (entry, units) == ("suggest", "shifted x"):
        pytest.skip("the refit is statsmodels' own, which cannot fit this column")
    assert_allclose(measure(entry, UNITS[units](sample())), usual(entry), rtol=1e-3, atol=1e-4)


@through(but=SERIES)
@pytest.mark.parametrize("key", ["chance", "x", "y"])
def test_the_order_of_independent_rows_changes_nothing(entry, key):
    data = sample()
    result = run(
        entry, data.sample(frac=1, random_state=0) if key == "chance" else data.sort_values(key)
    )
    # The bootstrap draws other rows.
    assert_allclose(
        figures(entry, result), usual(entry), rtol=0.4 if entry == "bootstrap" else 1e-4
    )
    if entry in ("debiased", "onestep"):
        assert abs(result.upper_bound() - run(entry, data).upper_bound()) < result.bse


COVARIATES = {
    "heavy ties": lambda rng: rng.poisson(3, ROWS),
    "85% zeros": lambda rng: rng.exponential(size=ROWS) * (rng.random(ROWS) < 0.15),
    "rare dummy": lambda rng: rng.permutation(ROWS) < 4,
    "five values": lambda rng: rng.integers(5, size=ROWS),
    "skewed": lambda rng: rng.lognormal(0, 1.5, ROWS),
    "far outlier": lambda rng: rng.permutation(np.append(rng.normal(size=ROWS - 1), 1e3)),
    "gap": lambda rng: rng.random(ROWS) + 20 * rng.integers(2, size=ROWS),
}


def right_model(kind, seed):
    """Return data on which ``y ~ x + z`` is right, with errors of variance 1."""
    rng = np.random.default_rng(seed)
    x, (z, noise) = 1.0 * COVARIATES[kind](rng), rng.normal(size=(2, ROWS))
    return sample().assign(x=x, z=z, y=x + z + noise)


CALIBRATED = ["debiased", *TESTS, "decomposition", "rav", "bootstrap"]


@through(CALIBRATED)
def test_awkward_covariates_do_not_condemn_a_right_model(entry):
    condemns = {
        "debiased": lambda r: r.conf_int()[0] > 0,
        "decomposition": lambda r: r.share["x"] > 0.25,
        "bootstrap": lambda r: (
            not r.conf_int().loc["x"].iloc[0] < 1 < r.conf_int().loc["x"].iloc[1]
        ),
    }.get(entry, lambda r: r.pvalue <= 0.05)
    results = [
        run(entry, right_model(kind, 3 * k + seed))
        for k, kind in enumerate(COVARIATES)
        for seed in range(3)
    ]
    assert np.isfinite([figures(entry, result) for result in results]).all()
    alarms = np.reshape([condemns(result) for result in results], (-1, 3))
    # A 5% test passes both limits 98 times in 100.
    assert np.sum(alarms) <= 3
    assert np.sum(alarms, axis=1).max() < 3


@through(but=CALIBRATED)
@pytest.mark.parametrize("kind", COVARIATES)
def test_awkward_covariates_give_a_finite_result(entry, kind):
    result = run(entry, right_model(kind, 0))
    finite = np.isfinite(figures(entry, result))
    assert finite.any() if entry in LOCAL else finite.all()  # thin points are marked with NaN
    if entry in INDICES:
        assert figures(entry, result).max() < 0.15
    if entry in [*SMOOTHERS, "NonlinearModel"]:
        assert 0.8 < np.std(result.resid) < 1.15


@through(INDICES)
def test_replicated_x_agrees_with_pure_error(entry):
    data = sample().assign(x=lambda d: (d.x / 1e4).round())
    line, means = (smf.ols(formula, data).fit() for formula in ("y ~ x", "y ~ C(x)"))
    assert_allclose(measure(entry, data, "y ~ x"), 1 - means.scale / line.scale, atol=0.025)


@through(but=["NonlinearModel", "LatticeAR", "density", *SERIES])
def test_copies_of_rows_are_no_evidence(entry):
    data = sample(bend=0.3)
    options = {"reps": 999} if entry == "bootstrap" else {}
    once = run(entry, data, **options)
    copied = run(entry, pd.concat([data] * 5).sample(frac=1, random_state=0), **options)
    if entry in [*TESTS, "rav"]:
        assert abs(copied.pvalue - once.pvalue) < 0.2
    if entry in TESTS[:2]:
        assert abs(figures(entry, copied) - figures(entry, once)) < 1
    elif entry in LOCAL:
        assert_allclose(copied.bse.median(), once.bse.median(), rtol=0.3)
    else:
        assert_allclose(figures(entry, copied), figures(entry, once), rtol=0.3, atol=0.01)


def holed():
    data = sample().assign(time=np.arange(ROWS), firm=np.arange(ROWS) // 6)
    data.loc[[3, 50, 51, 52, 120, 121, 239], ["x", "y"]] = np.nan
    return data


DEPENDENCE = {
    "cluster": lambda d: {"groups": d.firm.to_numpy()},
    "HAC": lambda d: {"time": d.time.to_numpy(), "maxlags": 3},
    "spatial": lambda d: {"coords": d[["row", "col"]].to_numpy(), "cutoff": 2.0},
}


def errors(entry, result):
    """Return figures that depend on the dependence between rows."""
    if entry in SMOOTHERS:
        return result.get_prediction({"x": [0], "z": [0]}).summary_frame().select_dtypes(float)
    return result.bse if entry == "density" else result.summary_frame().select_dtypes(float)


@through(but=["LatticeAR", *SERIES])
@pytest.mark.parametrize("cov_type", DEPENDENCE)
def test_missing_rows_leave_full_length_arrays_too(entry, cov_type):
    full, complete = (
        run(entry, data, cov_type=cov_type, cov_kwds=DEPENDENCE[cov_type](data))
        for data in (holed(), holed().dropna())
    )
    assert_allclose(errors(entry, full), errors(entry, complete), rtol=1e-6, atol=1e-10)


@through(but=["LatticeAR"])
def test_missing_rows_are_counted(entry):
    assert re.search(r"dropped[a-z ]*: 7\b|\b7 dropped", words(run(entry, holed())))


@through([*TAKE_FITS])
def test_missing_rows_leave_the_weights_too(entry):
    data = holed().assign(w=lambda d: 1.0 + d.col)
    full, complete = (smf.wls("y ~ x + z", d, weights=d.w).fit() for d in (data, data.dropna()))
    assert_allclose(measure(entry, model=full), measure(entry, model=complete), rtol=1e-6)


@through(but=["LatticeAR"])
def test_gaps_in_time_stay_gaps(entry):
    dated = (
        holed()
        .dropna()
        .set_index(pd.period_range("2000", periods=ROWS, freq="M")[holed().dropna().time])
    )
    options = {} if entry in SERIES else {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
    gapped, labelled, closed = (
        errors(entry, run(entry, data, **options))
        for data in (holed(), dated, dated.reset_index(drop=True))
    )
    assert_allclose(gapped, labelled, rtol=1e-6, atol=1e-10)
    if entry not in ("rav", "bootstrap", "suggest"):  # a block carries its gaps with it
        assert not np.array_equal(gapped, closed, equal_nan=True)


def test_a_lattice_with_a_hole_is_refused():
    with pytest.raises(ValueError, match="233 rows cover 233 sites; keep a full rectangle"):
        run("LatticeAR", holed())


@through([*TAKE_COVARIATES, *SMOOTHERS])
def test_a_constant_covariate_is_dropped_and_named(entry):
    choice = (
        {"model": "y ~ x + z + flat"} if entry in SMOOTHERS else {"covariates": ["x", "z", "flat"]}
    )
    result = run(entry, sample().assign(flat=3.0), **choice)
    assert_allclose(figures(entry, result), usual(entry), rtol=1e-6)
    assert "Dropped as constant: flat" in words(result)


@through(["decomposition", "reweighting", "rav", "bootstrap", "LatticeAR"])
def test_a_constant_regressor_has_no_coefficient(entry):
    with pytest.raises(ValueError, match=r"(because|remove) flat"):
        run(entry, sample().assign(flat=3.0), "y ~ x + flat + z")


@through(TAKE_COVARIATES, but=REMEDIES)
def test_a_saturated_model_leaves_nothing_to_test(entry):
    result = run(entry, sample().assign(a=lambda d: d.x > 0, b=lambda d: d.col % 3), "y ~ a * C(b)")
    assert (figures(entry, result) <= 0).all()
    if entry != "decomposition":
        assert re.search("(?i)nothing is left to test|no reweighting can move", words(result))


@through(TAKE_COVARIATES, but=REMEDIES)
def test_an_intercept_needs_covariates(entry):
    data = sample()
    with pytest.raises(ValueError, match="covariates="):
        run(entry, data, "y ~ 1")
    result = run(entry, data, "y ~ 1", covariates=["x", "z"])
    if entry in INDICES:
        eta2 = smf.ols("y ~ x + I(x**2) + z", data).fit().rsquared
        assert_allclose(figures(entry, result), eta2, atol=0.03)
    else:
        assert result.share.iloc[0] > 0.6 if entry == "decomposition" else result.pvalue == 0.01


@through(["rav", "bootstrap"])
def test_an_intercept_alone_has_a_standard_error(entry):
    data = sample()
    frame = run(entry, data, "y ~ 1").summary_frame()
    assert frame.iloc[0]["se_sandwich" if entry == "rav" else "bse"] == pytest.approx(
        data.y.sem(), rel=0.3
    )


@through([*TAKE_FITS, "LatticeAR"])
def test_an_exact_fit_is_refused(entry):
    with pytest.raises(ValueError, match=r"fits exactly.*0/0") as caught:
        run(entry, sample().assign(y=lambda d: d.x / 3 - d.z))
    assert "index" not in str(caught.value)


FAULTS = {
    "constant": (lambda d: d.assign(y=2.5), "'y' is constant"),
    "infinite x": (
        lambda d: d.assign(x=d.x.mask(d.index == 5, np.inf)),
        "'x' has 1 infinite.*drop",
    ),
    "infinite y": (
        lambda d: d.assign(y=d.y.mask(d.index == 5, -np.inf)),
        "'y' has 1 infinite.*drop",
    ),
    "text x": (lambda d: d.assign(x=d.x.astype(str)), "'x' .*text.*to_numeric"),
    "text y": (lambda d: d.assign(y=d.y.astype(str)), "'y' .*text.*to_numeric"),
}


@through()
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_column_is_named(entry, fault):
    spoil, message = FAULTS[fault]
    data = spoil(sample())
    # These two read one column only.
    unread = {"density": "x", "autocorrelation": "y"}.get(entry)
    if unread and f"'{unread}'" not in message:
        data, message = data.rename(columns={"x": "y", "y": "x"}), f"'{unread}'{message[3:]}"
    if (entry, fault) == ("NonlinearModel", "constant"):
        assert_allclose(run(entry, data, "y ~ x").params, [2.5, 0], atol=1e-9)
        return
    with pytest.raises(ValueError, match=message):
        run(entry, data)


@through()
def test_too_few_rows_are_counted(entry):
    with pytest.raises(ValueError, match=r"\b3 row|(rows|least \d+), received 3\b"):
        run(entry, sample().head(3))


TAKE_BANDWIDTHS = [
    *INDICES,
    *TESTS[:2],
    "decomposition",
    *SMOOTHERS,
    "local_gaussian",
    "crosscorrelation",
]


@through(TAKE_BANDWIDTHS)
def test_ways_to_give_a_bandwidth(entry):
    data, other = sample(), "y" if entry in LOCAL else "z"
    width = 1.0 if entry in SERIES else 9000
    forms = [width, [width, width], np.full(2, width), {other: width, "x": width}]
    first, *others = (measure(entry, data, bandwidth=form) for form in forms)
    assert_allclose(others, [first] * 3)
    assert not np.array_equal(first, usual(entry), equal_nan=True)
    for form, message in [
        ([1, 2, 3], rf"needs 2 values \(x, {other}\), received 3"),
        ({"x": 1, other: 1, "w": 1}, "unknown key 'w'"),
        (0, "must be positive"),
        ([1, -1], f"for {other} must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(entry, data, bandwidth=form)


@pytest.mark.parametrize(
    "series", [np.ones(50), [1.0], [1.0, 2.0], [3.0, 1.0, 2.0], np.arange(6.0)]
)
def test_block_length_of_a_constant_or_short_series(series):
    assert whole_length(np.array(series)) in range(1, len(series) + 1)


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        ("debiased", {}),
        ("onestep", {}),
        ("bootstrap", {"scheme": "block"}),
        ("crosscorrelation", {}),
    ],
)
def test_block_length_of_a_short_sample(entry, options):
    assert run(entry, sample().head(14), "y ~ x", **options).block_length in range(1, 15)


@through([*TAKE_FITS], but=["effects"])
def test_troubled_nonlinear_fits_are_never_quiet(entry):
    data, from_formula = sample() / 1e4, smz.NonlinearModel.from_formula
    with pytest.warns(CollinearityWarning, match="cannot tell b, c apart"):
        redundant = from_formula("y ~ a + b * c * x", data, {"a": 0, "b": 1, "c": 1}).fit()
    assert "as redundant or at a bound: c" in words(run(entry, model=redundant))
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        lost = from_formula("y ~ a + exp(b * x - 900)", data, {"a": 0, "b": 1}).fit()
    with pytest.raises(UnsupportedFitError, match=r"did not converge.* b\b"):
        run(entry, model=lost)


@through([*TAKE_FITS], but=["rav"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_a_likelihood_that_did_not_converge_is_never_quiet(entry):
    data = (sample() / 1e4).assign(y=lambda d: 1 * (d.y > 0))
    fit = smf.logit("y ~ x + z", data).fit(maxiter=1, disp=0)
    assert "did not converge" in words(run(entry, model=fit))


WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 13))).add_prefix("x")
TWELVE = "x0 ~ " + " + ".join(WIDE.columns[1:])
EXPLOSIONS = {
    "debiased": lambda: run("debiased", WIDE, TWELVE, smoother="local", degree=9),
    "onestep": lambda: run("onestep", WIDE, TWELVE, degree=9),
    "compare": lambda: run("compare", WIDE, TWELVE, smoother="local", degree=9),
    "LocalPolynomial": lambda: smz.LocalPolynomial.from_formula(TWELVE, WIDE, degree=9),
    "AdditiveModel": lambda: smz.AdditiveModel.from_formula(
        "y ~ C(g)", {"y": np.arange(40_000.0), "g": np.arange(40_000) // 2}
    ).fit(),
    "NonlinearModel": lambda: smz.NonlinearModel(WIDE.x0, WIDE.x1, lambda x, *b: x, np.ones(5000)),
    "local_gaussian": lambda: smz.local_gaussian(WIDE.x0, WIDE.x1, gridsize=10**5),
    "density": lambda: smz.LocalLikelihoodDensity(WIDE.x0, bandwidth=1).fit(gridsize=10**10),
    "autocorrelation": lambda: smz.local_autocorrelation(WIDE.x0, reps=10**9),
    **{
        name: lambda name=name: getattr(smz, name)("x0 ~ x1", data=WIDE, reps=10**12)
        for name in [*TESTS, "rav", "bootstrap"]
    },
}


@through(EXPLOSIONS)
def test_a_request_that_would_explode_is_refused_quickly(entry):
    start = time.process_time()
    with pytest.raises(LimitError, match=r"\d"):
        EXPLOSIONS[entry]()
    assert time.process_time() - start < 2
