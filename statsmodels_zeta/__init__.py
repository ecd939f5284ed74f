"""How wrong is a regression model, where, and is it close enough?

Start with :class:`ZetaTest`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Modules load on first use, so that importing the package does not import numba.
_HOMES = {
    "AdditiveModel": "models.additive.model",
    "LocalLikelihoodDensity": "local_likelihood.density",
    "local_gaussian": "local_likelihood.correlation",
    "local_autocorrelation": "local_likelihood.independence",
    "local_crosscorrelation": "local_likelihood.independence",
    "from_curve_fit": "adapters.fits.curve_fits",
    "from_predictions": "adapters.fits.predictions",
    "LatticeAR": "models.lattice.model",
    "LatticeResults": "models.lattice.results",
    "lattice_neighbours": "models.lattice.grids",
    "simulate_lattice": "models.lattice.simulation",
    "NonlinearModel": "models.nonlinear.model",
    "NonlinearResults": "models.nonlinear.results",
    "LocalPolynomial": "models.local_polynomial.model",
    "LocalPolynomialResults": "models.local_polynomial.results",
    "SpecificationResults": "diagnostics.specification.results",
    "hardle_mammen": "diagnostics.specification.kernel_tests",
    "zheng": "diagnostics.specification.kernel_tests",
    "ZetaTest": "inadequacy.model",
    "compare": "inadequacy.comparison",
    "ComparisonResults": "inadequacy.comparison_results",
    "ZetaResults": "inadequacy.results",
    "bootstrap": "diagnostics.robust.bootstrap",
    "rav": "diagnostics.robust.rav",
    "report": "reporting.report",
    "Report": "reporting.report",
    "summary_col_info": "reporting.columns",
    "reweighting": "diagnostics.robust.reweighting",
    "sandwich_decomposition": "diagnostics.robust.decomposition",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
