"""The settings of one analysis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statsmodels_zeta.core.arrays import Seed
from statsmodels_zeta.core.checks import check_choice, check_count, check_fraction
from statsmodels_zeta.smoothing.kernels import get_kernel

METHODS = ("debiased", "onestep", "naive")
SMOOTHERS = ("auto", "local", "additive")


@dataclass(frozen=True)
class Options:
    """The arguments of :meth:`ZetaTest.fit`. Those that need the data are checked with it."""

    method: str = "debiased"
    smoother: Any = "auto"
    bandwidth: Any = "cv"
    degree: int | None = None
    kernel: str = "epanechnikov"
    cov_type: str = "auto"
    cov_kwds: Mapping[str, Any] | None = None
    tolerance: float = 0.05
    rng: Seed = 0

    def __post_init__(self) -> None:
        checked = {
            "method": check_choice("method", self.method, METHODS),
            "kernel": get_kernel(self.kernel).name,
            "tolerance": check_fraction("tolerance", self.tolerance),
        }
        if self.degree is not None:
            checked["degree"] = check_count("degree", self.degree, 0)
        if isinstance(self.smoother, str):
            checked["smoother"] = check_choice("smoother", self.smoother, SMOOTHERS)
        elif isinstance(self.smoother, type) or not (
            hasattr(self.smoother, "fit") and hasattr(self.smoother, "predict")
        ):
            raise ValueError(
                "smoother must be 'auto', 'local', 'additive' or an instance of a regressor with "
                f"fit and predict, received {self.smoother!r}"
            )
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def is_searched(self) -> bool:
        """Whether the bandwidth is chosen from the data."""
        return isinstance(self.bandwidth, str)

    @property
    def regressor(self) -> Any:
        """The user's regressor, or None."""
        return None if isinstance(self.smoother, str) else self.smoother

    @property
    def regressor_name(self) -> str | None:
        """The name of its class."""
        return None if self.regressor is None else type(self.regressor).__name__
