"""Fits that estimate something other than one conditional mean, and why each is refused."""

from typing import Any

from statsmodels_zeta.adapters.fits.drafts import INSTRUMENTED, OTHERWISE, Draft, reads
from statsmodels_zeta.core.errors import UnsupportedFitError


def _refuse(reason: str, *classes: str, package: str = "statsmodels") -> None:
    @reads(*classes, package=package, is_results=package == "pyfixest")
    def reader(results: Any, data: Any) -> Draft:
        raise UnsupportedFitError(f"{type(getattr(results, 'model', results)).__name__} {reason}")


_refuse(INSTRUMENTED, "IV2SLS", "GMM")
_refuse(INSTRUMENTED, "Feiv", package="pyfixest")
_refuse(INSTRUMENTED, "_IVModelBase", "IV3SLS", "IVSystemGMM", package="linearmodels")
_refuse("holds several fits; pass one, from fetch_model()", "FixestMulti", package="pyfixest")
_refuse(
    "is not read; use feols or fepois, or a statsmodels GLM with the effects as dummies",
    "Feglm",
    package="pyfixest",
)
_refuse(
    "keeps cells, not rows; fit with use_compression=False", "FeolsCompressed", package="pyfixest"
)
_refuse(
    "is not one regression on the panel's rows; fit the means, the differences or one period by "
    "OLS, or use PanelOLS",
    "BetweenOLS",
    "FirstDifferenceOLS",
    "FamaMacBeth",
    package="linearmodels",
)
_refuse(
    "estimates the probabilities of several categories, not one conditional mean; fit a Logit "
    "for each category or threshold, and check those",
    "MultinomialModel",
    "OrderedModel",
    "NominalGEE",
    "OrdinalGEE",
)
_refuse("estimates a hazard, not a conditional mean", "PHReg")
_refuse(
    "conditions the groups' intercepts away, so it has no conditional mean; fit them as dummies",
    "_ConditionalModel",
)
_refuse(
    "has a mean that depends on the whole past, not on covariates; use AutoReg or ARDL, "
    f"or {OTHERWISE}",
    "MLEModel",
    "MarkovSwitching",
    "ExponentialSmoothing",
)
_refuse(
    "has several responses, not one conditional mean; fit each with AutoReg or OLS", "VAR", "VECM"
)
