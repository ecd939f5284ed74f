"""Terms that repair a model, the model fitted with them, and its own index."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statsmodels_zeta.display.intervals import plot_gains
from statsmodels_zeta.display.summary import Summary, percent
from statsmodels_zeta.inadequacy.remedies.advice import hindrances
from statsmodels_zeta.inadequacy.remedies.term_search import FOLDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_LABEL = 34  # that leaves a table within 80 columns


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion:
    """What to add to a model, from :meth:`ZetaResults.suggest`.

    Attributes
    ----------
    terms : list of str
        The most useful first, and empty if nothing helps. A spline or a factor may take the place
        of its covariate's plain term.
    formula : str or None
        The whole new formula, which needs NumPy as ``np``. None if the model has no formula, or
        if a term uses a variable that is not in its data.
    results : fit or None
        The model fitted again with the terms, by its own library. None for saved results, and for
        kinds of model that cannot be extended.
    check : ZetaResults or None
        The index of ``results`` on the same covariates. Its upper limits allow for the search.
    table : DataFrame
        As :meth:`summary_frame`.
    original : ZetaResults
    max_terms : int

    Examples
    --------
    >>> from statsmodels_zeta import ZetaTest
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 3000))
    >>> data = {"x": x, "z": z, "y": z + 2 * np.maximum(x - 0.5, 0) + x * z + noise}
    >>> better = ZetaTest("y ~ x + z", data).fit().suggest()
    >>> better.formula, better.check.verdict
    ('y ~ x + z + x:z + np.maximum(x - 0.5, 0)', 'adequate')
    """

    terms: list[str]
    formula: str | None
    results: Any
    check: Any
    table: pd.DataFrame
    original: Any
    max_terms: int

    def __repr__(self) -> str:
        verdict = "" if self.check is None else f", {self.check.verdict}"
        return f"<Suggestion: {self.formula or self.terms}{verdict}>"

    def summary_frame(self) -> pd.DataFrame:
        """Return each term's ``kind``, its parameters ``df``, and its ``gain``.

        The gain is the fall in the squared error of held-out rows when the term joins those above
        it, as a share of the original model's error. ``cumulative`` adds them up.
        """
        return self.table.copy()

    @property
    def conclusion(self) -> str:
        """What the terms achieve, and if the model is still not validated, why."""
        if not self.terms:
            opening = "No simple term improves the model by more than chance would."
            check = self.original
        else:
            count, gain = len(self.terms), percent(self.table["gain"].sum())
            terms = "The new term lowers" if count == 1 else f"The {count} new terms lower"
            opening, check = f"{terms} the squared error out of sample by {gain}.", self.check
        if check is None:
            return f"{opening} Fit the model with them, and test it again, best on new rows."
        subject = "The new model" if self.terms else "The model"
        if np.isnan(check.bse):
            return f"{opening} {subject} has an index of about {percent(check.zeta2)}."
        bound, tolerance = percent(check.upper_bound()), f"{100 * check.tolerance:g}%"
        if check.verdict == "adequate":
            return (
                f"{opening} {subject} is adequate: with 95% confidence its index is at most "
                f"{bound}, within the tolerance of {tolerance}."
            )
        state = "still inadequate" if check.verdict == "inadequate" else "not validated"
        return (
            f"{opening} {subject} is {state}: its index is about {percent(check.zeta2)}, and at "
            f"most {bound}, against a tolerance of {tolerance}. {self._obstacle(check)}"
        )

    def _obstacle(self, check: Any) -> str:
        if check.verdict != "inadequate":
            return " ".join(check._width_of_bound())
        sentences = [check.breakdown().conclusion] if len(check.covariates) > 1 else []
        if len(self.terms) == self.max_terms:
            sentences.append(f"Allow more terms, with suggest(max_terms={2 * self.max_terms}).")
        else:
            sentences.append(
                "No simple term for it holds up: it is irregular, or rests on a few rows or "
                "groups. plot() on the check shows it."
            )
        if not self.terms:
            sentences += hindrances(check, check._sample(), check._estimate)
        fit = check._sample().fit
        centred = fit.response - fit.response.mean()
        if fit.linear and fit.response.min() > 0 and np.mean(centred**3) > centred.std() ** 3:
            sentences.append(
                f"{fit.response_name} is positive and skewed, so its effects may multiply; a model "
                "of its logarithm, or a GLM with a log link, would then need fewer terms."
            )
        return " ".join(sentences)

    def summary(self) -> Summary:
        """Return the terms and their gains, the index before and after, and the formula."""
        fits = {"original": self.original} | ({"new": self.check} if self.terms else {})
        index = {
            name: {
                "zeta2": each.zeta2,
                "lower": each.lower_bound(),
                "upper": each.upper_bound(),
                "verdict": each.verdict,
            }
            for name, each in fits.items()
            if each is not None
        }
        inputs, dependence = self.original._inputs, self.original._estimate.dependence
        facts = [
            ("Dep. Variable", inputs.response_name),
            ("Model", inputs.model_name),
            ("Held out", "each row" if dependence.is_independent else f"{FOLDS} folds of groups"),
            ("No. Observations", self.original.nobs),
            ("Rows dropped", inputs.supplied - self.original.nobs),
            ("Terms", len(self.terms)),
            ("New parameters", int(self.table["df"].sum())),
        ]
        table, notes = self.table, []
        if any(len(term) > _LONGEST_LABEL for term in self.terms):
            table = table.set_axis([f"[{k + 1}]" for k in range(len(self.terms))])
            notes = [f"[{k}] {term}" for k, term in enumerate(self.terms, 1)]
        frames = [table] * bool(self.terms) + [pd.DataFrame.from_dict(index, orient="index")]
        notes += [f"Formula: {self.formula}"] * bool(self.formula and self.terms)
        if self.terms:
            notes.append(
                "A gain is the fall in the squared error of held-out rows, as a share of the "
                "original's. The new model's bound allows for the search; its coefficients' "
                "errors do not."
            )
        notes += self.original._reading.notes
        return Summary("Suggested Terms", facts, frames, [*notes, self.conclusion])

    def plot(self, ax: Any = None) -> "Figure":
        """Draw each term's gain, beside the misfit that there was to remove."""
        return plot_gains(self.table["gain"], self.original.zeta2, ax)
