"""What every kind of dependence between rows offers, and the case of none."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import group_totals, serial_blas
from statsmodels_zeta.core.records import MeanFit
from statsmodels_zeta.core.row_passes import self_products, sum_rows
from statsmodels_zeta.dependence.resampling.draws import Resampler, random_signs

# A linear map of vectors, which are the rows of a matrix.
Operator = Callable[[FloatArray], FloatArray]
Reader = Callable[..., "Dependence"]

# Every subclass of Dependence by the name under which it is saved, and each cov_type's reader.
KINDS: dict[str, type["Dependence"]] = {}
READERS: dict[str, Reader] = {}


def reads_cov_type(name: str) -> Callable[[Reader], Reader]:
    """Register ``reader(fit, noise, **cov_kwds)``, whose signature gives the known keys."""

    def register(reader: Reader) -> Reader:
        READERS[name] = reader
        return reader

    return register


class Partition(NamedTuple):
    """Each row's group, or None if each row is its own.

    With several partitions, pairs that two of them hold are taken out once, with ``sign`` −1.
    """

    codes: IntArray | None
    sign: int = 1

    def totals(self, vectors: FloatArray, weights: FloatArray | None = None) -> FloatArray:
        """Sum each row of ``vectors``, times any ``weights``, by group."""
        if self.codes is None:
            return vectors if weights is None else vectors * weights
        return group_totals(self.codes, as_floats(vectors), int(self.codes.max()) + 1, weights)

    def by_row(self, values: FloatArray) -> FloatArray:
        """Repeat each group's entry, along the last axis, for its rows."""
        return values if self.codes is None else values.take(self.codes, axis=-1)


class Pattern(Protocol):
    """Classes of pairs of rows, and the correlations that they can have."""

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Sum left[i]·right[j] over the pairs i ≠ j of each class, and over the vectors."""

    def match(self, sums: FloatArray) -> Operator:
        """Return the off-diagonal correlation whose expected ``sums`` are nearest."""


class WildErrors(NamedTuple):
    """``draw(rng, count)`` returns a row of errors for each replication."""

    draw: Callable[[np.random.Generator, int], FloatArray]
    description: str


class Whitened(NamedTuple):
    """Residuals as ``innovations``, with the ``dependence`` that is left between those.

    ``loadings(weights)`` returns the L for which ``L.T @ innovations`` is ``weights.T @ resid``.
    """

    innovations: FloatArray
    dependence: "Dependence"
    loadings: Callable[[FloatArray], FloatArray] = np.asarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Dependence(ABC):
    """How the rows of a fit may depend on each other.

    A kind must define the abstract members. The others have defaults that rest on those.

    Attributes
    ----------
    cov_type : str
        The name that results report.
    evidence : str
        What suggested it, if it is only a cautious reading: "order", "panel" or "ties".
    name : str
        The variable that suggested it, if one did.
    is_independent : bool
        Whether the rows are independent, so that a variance is a plain sum of squares.
    bootstrap_scheme : str
        The scheme of ``bootstrap`` that keeps the dependence.
    """

    cov_type: str
    evidence: str = ""
    # Not annotated, because fields are saved.
    name = ""
    is_independent = False
    bootstrap_scheme = "wild"

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls

    @property
    @abstractmethod
    def description(self) -> str:
        """A few words for a summary."""

    @property
    def explanation(self) -> str:
        """Sentences for the methods section of a report, with their sources."""
        return f"Variances allow for dependence between rows: {self.description}."

    @property
    @abstractmethod
    def dof(self) -> float:
        """The effective degrees of freedom of :meth:`long_run`."""

    @property
    def block_length(self) -> int | None:
        """The length of a block, if ``cov_type`` is ``"block"``."""
        return None

    @property
    def length_options(self) -> dict[str, Any]:
        """The ``cov_kwds`` that would declare the length in use, if there is one."""
        return {} if self.block_length is None else {"block_length": self.block_length}

    @property
    def groups(self) -> IntArray | None:
        """Each row's declared cluster or unit, as codes 0, 1, ..."""
        return None

    @property
    def ways(self) -> list[IntArray]:
        """The codes of each way of clustering; none unless the variance is a sum over clusters."""
        return []

    @property
    def dimensions(self) -> list[IntArray]:
        """The codes of all declared clusters, units and periods, which may have fixed effects."""
        return self.ways

    @property
    def margins(self) -> list["Dependence"]:
        """Parts that :meth:`multipliers` can mirror, and whose variances add up to no less."""
        return [self]

    @property
    def partitions(self) -> list[Partition]:
        """The groups within which errors may have any correlation.

        A panel's units count if there are enough of them to be left out one at a time.
        """
        units = self.groups
        is_many = units is not None and units.max() + 1 >= tuning.MANY_LEVELS
        return [Partition(units if is_many else None)]

    @property
    def needs_correlation(self) -> bool:
        """Whether errors are also correlated across those groups, which takes a model."""
        return False

    @property
    def centring_factor(self) -> float:
        """What makes up for the variance that centring takes, unless :meth:`long_run` does."""
        return 1.0

    def with_long_blocks(self) -> "Dependence":
        """Return the dependence for a bound, for which a variance's best length is too short."""
        return self

    def with_units(self, units: IntArray) -> "Dependence":
        """Return the dependence, given that the model has fixed effects for these units."""
        return self

    def for_errors(self) -> "Dependence":
        """Return the dependence that the levels of the errors need, for drawing their like."""
        return self

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        """Return statsmodels' default factor on a variance, less what :meth:`long_run` holds."""
        return 1.0

    def long_run(self, scores: FloatArray) -> FloatArray:
        """Return the k × k covariance of the column sums of n × k ``scores``.

        The columns are centred first.
        """
        columns = np.asarray(scores, np.float64).reshape(len(scores), -1)
        with serial_blas():
            # A product with ones is several times faster than a mean down narrow columns.
            means = sum_rows(lambda part: part @ np.ones(part.shape[1]), columns.T) / len(columns)
            return self._long_run_about(columns, means)

    @abstractmethod
    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray: ...

    @abstractmethod
    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        """Draw reps × n wild multipliers: mean 0, variance 1, correlated as the rows may be."""

    @abstractmethod
    def blocks(self) -> IntArray:
        """Return each row's block, as codes 0, 1, ...; blocks are nearly independent."""

    @abstractmethod
    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        """Return each row's fold, from 0 to at most ``count - 1``; dependent rows stay together."""

    def pattern(self, used: FloatArray, model: FloatArray) -> Pattern | None:
        """Return the pairs of rows whose errors may be correlated, for a working correlation.

        ``used`` is one row of ones and zeros, and ``model`` has the model's orthonormal directions.
        """
        return None

    def wild_errors(
        self, errors: FloatArray, residualise: Operator, scale: FloatArray, rng: np.random.Generator
    ) -> WildErrors:
        """Return a way to draw errors as unequal in variance, and as dependent, as ``errors``.

        Parameters
        ----------
        errors : ndarray
        residualise : callable
            Removes from each row of its argument what a flexible fit of the mean would absorb.
        scale : ndarray
            A rough standard deviation of each error, up to a constant.
        rng : Generator
        """
        return WildErrors(
            lambda generator, count: self.multipliers(generator, count) * errors,
            "wild" if self.is_independent else f"wild, {self.description}",
        )

    def whitened(self, resid: FloatArray, basis: FloatArray) -> Whitened:
        """Filter out any autocorrelation. ``basis`` spans the fit's Jacobian, orthonormally."""
        return Whitened(resid, self)

    def block_resampler(self, stationary: bool) -> Resampler:
        """Return draws of runs of periods, whose length is geometric if ``stationary``."""
        raise ValueError(
            f"blocks need rows in time, but cov_type is {self.cov_type!r}; use scheme='auto', or "
            "cov_type='block'"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Independent(Dependence):
    """Independent rows, whose variances may differ.

    Examples
    --------
    >>> Independent(nobs=3).long_run(np.array([1.0, 2.0, 3.0]))
    array([[2.]])
    """

    nobs: int
    cov_type: str = "iid"
    is_independent = True
    bootstrap_scheme = "pairs"

    @property
    def description(self) -> str:
        return "block, length 1" if self.cov_type == "block" else "independent rows"

    @property
    def explanation(self) -> str:
        return "Rows were treated as independent, with variances that may differ."

    @property
    def dof(self) -> float:
        return self.nobs - 1.0

    @property
    def block_length(self) -> int | None:
        return 1 if self.cov_type == "block" else None

    def small_sample_factor(self, nobs: float, df_resid: float) -> float:
        return nobs / df_resid

    def _long_run_about(self, scores: FloatArray, means: FloatArray) -> FloatArray:
        return sum_rows(lambda part: self_products(part - means[:, None]), scores.T)

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        return random_signs(rng, reps, self.nobs)

    def blocks(self) -> IntArray:
        return np.arange(self.nobs)

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        return rng.permutation(self.nobs) % count


@reads_cov_type("iid")
def _independent(fit: MeanFit, noise: FloatArray | None) -> Dependence:
    return Independent(nobs=fit.nobs)


def group_sums(codes: IntArray, values: FloatArray) -> FloatArray:
    """Sum the rows of ``values`` that share a code."""
    return group_totals(as_ints(codes), as_floats(values.T), int(codes.max()) + 1).T


def deal_groups(codes: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """Deal whole groups into folds, largest first so that the folds' sizes are alike."""
    sizes = np.bincount(codes)
    shuffled = rng.permutation(len(sizes))
    folds = np.empty_like(shuffled)
    folds[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.arange(len(sizes)) % count
    return folds[codes]


def is_positive(covariance: FloatArray) -> bool:
    """Whether a symmetric matrix is positive semidefinite, whatever its columns' units."""
    scale = np.sqrt(np.abs(np.diag(covariance)))
    scale[scale == 0] = 1.0
    return bool(np.linalg.eigvalsh(covariance / np.outer(scale, scale))[0] > -1e-10)
