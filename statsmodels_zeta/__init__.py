"""How wrong is a regression model, where, and is it close enough?

Start with :class:`ZetaTest`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Modules load on first use, so that importing the package does not import numba.
_HOMES = {
    "AdditiveModel": "models.additive",
    "LocalLikelihoodDensity": "local_likelihood.density",
    "local_gaussian": "local_likelihood.correlation",
    "local_autocorrelation": "local_likelihood.independence",
    "local_crosscorrelation": "local_likelihood.independence",
    "from_curve_fit": "adapters.curve_fits",
    "from_predictions": "adapters.predictions",
    "LatticeAR": "models.lattice",
    "LatticeResults": "models.lattice_results",
    "lattice_neighbours": "models.lattice_grids",
    "simulate_lattice": "models.lattice_simulation",
    "NonlinearModel": "models.nonlinear",
    "NonlinearResults": "models.nonlinear_results",
    "LocalPolynomial": "models.local_polynomial",
    "LocalPolynomialResults": "models.local_polynomial_results",
    "SpecificationResults": "diagnostics.specification_results",
    "hardle_mammen": "diagnostics.specification",
    "zheng": "diagnostics.specification",
    "ZetaTest": "inadequacy.model",
    "compare": "inadequacy.comparison",
    "ComparisonResults": "inadequacy.comparison_results",
    "ZetaResults": "inadequacy.results",
    "bootstrap": "diagnostics.bootstrap",
    "rav": "diagnostics.rav",
    "report": "reporting.report",
    "Report": "reporting.report",
    "summary_col_info": "reporting.columns",
    "reweighting": "diagnostics.reweighting",
    "sandwich_decomposition": "diagnostics.decomposition",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
