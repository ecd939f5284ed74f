"""How wrong is a regression model, where, and is it close enough?

Start with :class:`ZetaTest`.
"""

import ast
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# The public names. Editors and type checkers follow these imports, and Python reads them below to
# load each on first use, so that importing the package does not import numba.
if TYPE_CHECKING:
    from .adapters.fits.predictions import from_predictions as from_predictions
    from .adapters.fits.readers.curve_fits import from_curve_fit as from_curve_fit
    from .diagnostics.robust.bootstrap import bootstrap as bootstrap
    from .diagnostics.robust.decomposition import sandwich_decomposition as sandwich_decomposition
    from .diagnostics.robust.rav import rav as rav
    from .diagnostics.robust.reweighting import reweighting as reweighting
    from .diagnostics.specification.kernel_tests import hardle_mammen as hardle_mammen
    from .diagnostics.specification.kernel_tests import zheng as zheng
    from .diagnostics.specification.results import SpecificationResults as SpecificationResults
    from .inadequacy.comparison import compare as compare
    from .inadequacy.comparison_results import ComparisonResults as ComparisonResults
    from .inadequacy.model import ZetaTest as ZetaTest
    from .inadequacy.results import ZetaResults as ZetaResults
    from .local_likelihood.correlation import local_gaussian as local_gaussian
    from .local_likelihood.density import LocalLikelihoodDensity as LocalLikelihoodDensity
    from .local_likelihood.independence import local_autocorrelation as local_autocorrelation
    from .local_likelihood.independence import local_crosscorrelation as local_crosscorrelation
    from .models.additive.model import AdditiveModel as AdditiveModel
    from .models.lattice.grids import lattice_neighbours as lattice_neighbours
    from .models.lattice.model import LatticeAR as LatticeAR
    from .models.lattice.results import LatticeResults as LatticeResults
    from .models.lattice.simulation import simulate_lattice as simulate_lattice
    from .models.local_polynomial.model import LocalPolynomial as LocalPolynomial
    from .models.local_polynomial.results import LocalPolynomialResults as LocalPolynomialResults
    from .models.nonlinear.model import NonlinearModel as NonlinearModel
    from .models.nonlinear.results import NonlinearResults as NonlinearResults
    from .reporting.columns import summary_col_info as summary_col_info
    from .reporting.report import Report as Report
    from .reporting.report import report as report
else:
    _HOMES = {
        alias.name: f".{node.module}"
        for node in ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
