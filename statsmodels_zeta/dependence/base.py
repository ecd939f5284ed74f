"""What every kind of dependence between rows offers, and the case of none."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statsmodels_zeta.core import tuning
from statsmodels_zeta.core.arrays import FloatArray, IntArray, as_floats, as_ints
from statsmodels_zeta.core.compute import group_totals, row_blocks, serial_blas

# Every subclass of Dependence, by the name under which it is saved.
KINDS: dict[str, type["Dependence"]] = {}


class Partition(NamedTuple):
    """Each row's group, or None if each row is its own.

    With several partitions, pairs that two of them hold are taken out once, with ``sign`` −1.
    """

    codes: IntArray | None
    sign: int = 1

    def totals(self, vectors: FloatArray) -> FloatArray:
        """Sum each row of ``vectors`` by group."""
        if self.codes is None:
            return vectors
        return group_totals(self.codes, as_floats(vectors), int(self.codes.max()) + 1)

    def by_row(self, values: FloatArray) -> FloatArray:
        """Repeat each group's entry, along the last axis, for its rows."""
        return values if self.codes is None else values.take(self.codes, axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dependence(ABC):
    """How the rows of a fit may depend on each other.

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
    """

    cov_type: str
    evidence: str = ""
    # Not annotated, because fields are saved.
    name = ""
    is_independent = False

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
        columns = as_floats(scores).reshape(len(scores), -1)
        with serial_blas():
            # A product with ones is several times faster than a mean down narrow columns.
            blocks = (columns[rows] for rows in row_blocks(len(columns), 1 << 15))
            means = sum(np.ones(len(block)) @ block for block in blocks) / len(columns)
            return self._centred_long_run(columns - means)

    @abstractmethod
    def _centred_long_run(self, scores: FloatArray) -> FloatArray: ...

    @abstractmethod
    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        """Draw reps × n wild multipliers: mean 0, variance 1, correlated as the rows may be."""

    @abstractmethod
    def blocks(self) -> IntArray:
        """Return each row's block, as codes 0, 1, ...; blocks are nearly independent."""

    @abstractmethod
    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        """Return each row's fold, from 0 to at most ``count - 1``; dependent rows stay together."""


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

    def _centred_long_run(self, scores: FloatArray) -> FloatArray:
        return scores.T @ scores

    def multipliers(self, rng: np.random.Generator, reps: int) -> FloatArray:
        return random_signs(rng, reps, self.nobs)

    def blocks(self) -> IntArray:
        return np.arange(self.nobs)

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        return rng.permutation(self.nobs) % count


def random_signs(rng: np.random.Generator, reps: int, count: int) -> FloatArray:
    """Draw reps × count values of ±1, at one random bit each."""
    octets = rng.integers(256, size=(reps, -(-count // 8)), dtype=np.uint8)
    return (np.unpackbits(octets, axis=1, count=count).view(np.int8) * 2 - 1).astype(np.float64)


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
