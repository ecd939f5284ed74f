"""Each coefficient beside its value under flexible controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import stdtr, stdtrit

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.checks import check_fraction
from statsmodels_zeta.dependence.base import Dependence
from statsmodels_zeta.display.intervals import plot_shifts
from statsmodels_zeta.display.summary import Summary
from statsmodels_zeta.inadequacy.estimators.distribution import LEVEL
from statsmodels_zeta.inadequacy.remedies.shifts import Shift, Shifts
from statsmodels_zeta.inadequacy.sample import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """Whether the misfit moves the coefficients, from :meth:`ZetaResults.effects`.

    Attributes
    ----------
    estimates : DataFrame
        ``model`` and ``flexible``, their errors ``model_bse`` and ``bse``, and ``shift_bse``.
    is_marginal : bool
        Whether they are average marginal effects on a probability, and not coefficients.
    dof : float
        Of Student's t.
    facts, notes
        For the summary.

    Examples
    --------
    >>> import numpy as np
    >>> from statsmodels_zeta import ZetaTest
    >>> x, u, noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> data = {"x": x, "d": np.abs(x) + u, "y": 0.5 * (np.abs(x) + u) + x**2 + noise}
    >>> table = ZetaTest("y ~ d + x", data).fit().effects("d").summary_frame()
    >>> table[["model", "flexible", "pvalue"]].round(1)
       model  flexible  pvalue
    d    1.0       0.5     0.0
    """

    estimates: pd.DataFrame
    is_marginal: bool
    dof: float
    facts: tuple[tuple[str, object], ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Effects: {listed(self.estimates.index)}>"

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return both values, the interval of the flexible one, and the test of their difference.

        A coefficient that only the functional form identifies has NaN in all but ``model``.
        """
        found = self.estimates
        margin = stdtrit(self.dof, 1 - check_fraction("alpha", alpha) / 2) * found.bse
        shift = found.flexible - found.model
        ratio = (shift / found.shift_bse).mask(found.shift_bse == 0, 0.0)
        return found[["model", "flexible", "bse"]].assign(
            ci_lower=found.flexible - margin,
            ci_upper=found.flexible + margin,
            shift=shift,
            shift_bse=found.shift_bse,
            pvalue=2 * stdtr(self.dof, -ratio.abs()),
        )

    @property
    def conclusion(self) -> str:
        """Which coefficients move, and which only the functional form identifies."""
        table, sentences = self.summary_frame(), []
        kind = "marginal effect" if self.is_marginal else "coefficient"
        tested = table.dropna()
        moved = tested[tested.pvalue < LEVEL / max(len(tested), 1)].sort_values("pvalue")
        if len(moved):
            changes = (
                f"{name} from {row.model:.3g} to {row.flexible:.3g}"
                for name, row in moved.iterrows()
            )
            sentences.append(f"Flexible controls move the {kind} of {listed(changes, 4)}.")
        elif len(tested):
            sentences.append(f"Flexible controls move no {kind} by more than chance would.")
        if lost := list(table.index[table.flexible.isna()]):
            subject = "is a function" if len(lost) == 1 else "are functions"
            sentences.append(
                f"{listed(lost)} {subject} of the other regressors, or nearly so, as in a "
                f"regression discontinuity: only the functional form identifies the {kind}."
            )
        return " ".join(sentences) or "The model has no coefficient but its intercept and effects."

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, with intervals of level 1 − ``alpha``."""
        table = self.summary_frame(alpha)
        table["pvalue"] = table.pvalue.map("{:.3f}".format)
        key = (
            "flexible keeps a regressor as the model has it, and lets the mean be any smooth "
            f"function of the other covariates. bse and the {100 * (1 - alpha):g}% interval are "
            "its own; pvalue tests H0: shift = 0. The conclusion allows for the number of tests, "
            "and neither value allows for omitted variables."
        )
        return Summary(
            "Effects under Flexible Controls",
            self.facts,
            [table],
            [key, *self.notes, self.conclusion],
        )

    def plot(self, ax: Any = None) -> "Figure":
        """Draw both values with their 95% intervals, in the model's standard errors."""
        return plot_shifts(self.estimates, float(stdtrit(self.dof, 0.975)), ax)


def find_effects(
    sample: Sample, dependence: Dependence, names: str | Sequence[str] | None
) -> Effects:
    """Compare the coefficients that are named, by default all but intercepts and fixed effects."""
    fit, shifts = sample.fit, Shifts(sample, dependence)
    if not fit.param_names:
        raise ValueError(
            "these results hold no coefficients, as they come from predictions or from an old "
            "file; run ZetaTest on the fit itself"
        )
    if not fit.linear and shifts.model.link is None:
        raise ValueError(
            f"effects() needs a mean that is a known function of a linear predictor, and "
            f"{fit.model_name} has none; see suggest() and plot() for what it misses"
        )
    columns = shifts.columns(names)
    found = dict(shifts.of(columns))
    labels = [fit.param_names[k] for k in columns]
    estimates = pd.DataFrame([found[k] for k in columns], labels, list(Shift._fields), dtype=float)
    is_marginal = shifts.model.is_binary
    facts = (
        ("Dep. Variable", fit.response_name),
        ("Model", fit.model_name),
        ("Compared", "marginal effects" if is_marginal else "coefficients"),
        ("Covariance Type", dependence.description),
        ("No. Observations", nobs := len(sample.for_user(fit.response))),
        ("Rows dropped", fit.rows.supplied - nobs),
    )
    dof = float(min(dependence.dof, sample.spare))
    return Effects(estimates, is_marginal, dof, facts, (*_notes(shifts, columns), *fit.notes))


def _notes(shifts: Shifts, columns: list[int]) -> list[str]:
    notes, sources = [], shifts.sources
    if shifts.model.is_binary:
        notes.append(
            "These are average marginal effects on the probability; a dummy's is the change from "
            "its reference level."
        )
    curves = [
        own[0].name
        for own in dict.fromkeys(sources[k] for k in columns)
        if own and len(own) == 1 and own[0].levels is None and sources.count(own) > 1
    ]
    if curves:
        notes.append(
            f"The model has several terms in {listed(curves)}. They keep their form, and only "
            "that functional form tells them apart."
        )
    if len(shifts.sample.fit.covariates) == 1 and any(sources[k] for k in columns):
        notes.append("There is no other covariate to control for.")
    return notes
