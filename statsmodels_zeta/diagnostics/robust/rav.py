"""RAV: the ratio of a coefficient's sandwich variance to its classical one (Buja et al. 2019)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import fft

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.adapters.formulas.namespaces import EvalEnv, reads_formulas
from statsmodels_zeta.core.arrays import FloatArray, IntArray, Seed
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.core.errors import LimitError, UnsupportedFitError
from statsmodels_zeta.dependence.resampling.draws import shuffle_runs
from statsmodels_zeta.dependence.resampling.pvalues import two_sided_tests
from statsmodels_zeta.dependence.resampling.runner import as_generator, replicate
from statsmodels_zeta.diagnostics.robust.inputs import (
    FitHeading,
    prepare,
    read_coefficients,
)
from statsmodels_zeta.display.coefficients import plot_ratios
from statsmodels_zeta.display.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_OBSERVATIONS = 50_000_000
_MOST_SHIFTS = 2048


@dataclass(frozen=True, eq=False)
class RAVResults:
    """The result of :func:`rav`.

    Attributes
    ----------
    params, rav, pvalues : Series
        By coefficient.
    pvalue : float
        For all coefficients together.
    draws : DataFrame
        The RAV of each permutation.
    """

    params: pd.Series
    rav: pd.Series
    pvalues: pd.Series
    pvalue: float
    draws: pd.DataFrame
    _classical: FloatArray
    _heading: FitHeading

    def retention_interval(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the range in which RAV lies by chance, where classical errors are right."""
        tail = check_fraction("alpha", alpha) / 2
        return self.draws.quantile([tail, 1 - tail]).T.set_axis(
            ["null_lower", "null_upper"], axis=1
        )

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return both standard errors (classical and HC1), RAV and its retention interval."""
        return pd.DataFrame(
            {
                "coef": self.params,
                "se_classical": self._classical,
                "se_sandwich": self._classical * np.sqrt(self.rav),
                "rav": self.rav,
                **self.retention_interval(alpha),
                "pvalue": self.pvalues,
            }
        )

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, the null hypothesis and what the result means."""
        frame = self.summary_frame(alpha)
        outside = frame[frame["pvalue"] <= alpha]
        faults = [
            f"too {size} for {listed(names)}"
            for size, names in [
                ("small", outside.index[outside["rav"] > 1]),
                ("large", outside.index[outside["rav"] < 1]),
            ]
            if len(names)
        ]
        if not faults:
            meaning = "No classical standard error differs from the sandwich by more than chance."
        elif self.pvalue > alpha:
            meaning = (
                f"Classical standard errors look {', and '.join(faults)}, but among "
                f"{len(frame)} coefficients that can be chance."
            )
        else:
            meaning = f"Classical standard errors are {', and '.join(faults)}; use the sandwich."
        notes = [
            "H0: the size of the residuals is unrelated to the regressors, so that RAV = "
            "(se_sandwich / se_classical)² lies between null_lower and null_upper "
            f"{100 * (1 - alpha):g}% of the time.",
            meaning,
        ]
        facts = [("Permutations", len(self.draws)), ("Joint p-value", self.pvalue)]
        return self._heading.summary("Ratio of Asymptotic Variances", facts, [frame], notes)

    def plot(self, ax: Any = None, alpha: float = 0.05) -> "Figure":
        """Draw each RAV over its retention interval."""
        frame = self.summary_frame(alpha)
        return plot_ratios(frame["rav"], frame["null_lower"], frame["null_upper"], alpha, ax)


@reads_formulas
def rav(
    fit: Any,
    data: Any = None,
    *,
    reps: int = 9999,
    cov_type: str = "auto",
    cov_kwds: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    eval_env: EvalEnv = 0,
) -> RAVResults:
    """Test, for each coefficient, whether its classical standard error can be trusted.

    RAV is n Σr²a² / (Σr² Σa²), where r are the residuals and a is the regressor adjusted for the
    others. Its retention interval comes from permuting r² against a², with no refit.

    Parameters
    ----------
    fit : results, or a formula
        A least-squares fit: linear or not, weighted or not.
    data : DataFrame, optional
    reps : int
        The number of permutations.
    cov_type, cov_kwds
        As in ``ZetaTest.fit``. Dependent rows are permuted in whole blocks or clusters.
    rng : int, Generator or None
    n_jobs : int, optional
        joblib's workers, which do not change the result.
    eval_env : int or dict
        Where a formula finds the names that are not in the data, as in statsmodels.

    Returns
    -------
    RAVResults

    Examples
    --------
    >>> from statsmodels.datasets import engel
    >>> result = rav("foodexp ~ income", engel.load().data)
    >>> round(float(result.rav["income"]), 1), result.pvalue < 0.01
    (13.1, True)
    """
    record, influence, dependence, heading = prepare(
        read_coefficients(fit, data), cov_type, cov_kwds
    )
    if not influence.least_squares:
        raise UnsupportedFitError(
            f"rav permutes least-squares residuals, and those of a {record.model_name} fit are "
            "not exchangeable; use sandwich_decomposition or bootstrap"
        )
    squares = record.resid**2 * (1 if record.weights is None else record.weights)
    adjusted = influence.sensitivity**2 / influence.weights[:, None]
    # In a random order, rotations are unrelated even where a regressor is sorted or trends.
    generator = as_generator(rng)
    blocks = dependence.blocks()
    blocks = generator.permutation(blocks.max() + 1)[blocks]
    rows = np.argsort(blocks, kind="stable")
    sizes = np.bincount(blocks)
    if record.frequencies is not None:
        adjusted /= record.frequencies[:, None]
        rows = np.repeat(rows, _whole(record.frequencies)[rows])
        together = len(sizes) < record.nobs
        sizes = np.bincount(blocks[rows]) if together else np.ones_like(rows)
    squares, adjusted = squares[rows], adjusted[rows].T.copy()
    squares /= squares.mean()
    adjusted /= adjusted.sum(axis=1, keepdims=True)

    # An FFT is slow at most lengths, so a quick one holds two turns of the rows and then zeros.
    size = len(rows)
    if fft.next_fast_len(size) > size:
        size = fft.next_fast_len(2 * size, real=True)
    task = partial(_permuted, squares, fft.rfft(adjusted, size).conj(), size, sizes)
    shifts = min(len(sizes) // 2, _MOST_SHIFTS)
    draws = replicate(task, reps, rng=generator, n_jobs=n_jobs, batch=shifts, label="Permuting")
    observed = np.einsum("ji,i->j", adjusted, squares)
    pvalues, joint = two_sided_tests(observed, draws)
    names = influence.names
    return RAVResults(
        params=pd.Series(record.params, names, copy=True),
        rav=pd.Series(observed, names),
        pvalues=pd.Series(pvalues, names),
        pvalue=joint,
        draws=pd.DataFrame(draws, columns=names),
        _classical=influence.classical_errors(),
        _heading=heading,
    )


def _whole(frequencies: FloatArray) -> IntArray:
    if frequencies.sum() > _MOST_OBSERVATIONS:
        raise LimitError(f"rav is limited to frequency weights that sum to {_MOST_OBSERVATIONS:,}")
    return np.rint(frequencies).astype(np.int64)


def _permuted(
    squares: FloatArray,
    spectra: Any,
    size: int,
    sizes: IntArray,
    rng: np.random.Generator,
    count: int,
) -> FloatArray:
    """Every rotation of a random permutation is another, and one FFT gives the RAV of them all."""
    order, starts = shuffle_runs(rng, sizes)
    rotations = fft.irfft(spectra * fft.rfft(np.tile(squares[order], 2), size), size)
    return rotations[:, rng.choice(starts, count, replace=False)].T
