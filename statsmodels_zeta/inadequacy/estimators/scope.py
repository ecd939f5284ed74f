"""What the default estimator did search and what it could not, in words."""

import numpy as np

from statsmodels_zeta.adapters.columns import listed
from statsmodels_zeta.core.records import Covariate
from statsmodels_zeta.inadequacy.estimators.bandwidths import given_loads
from statsmodels_zeta.inadequacy.estimators.cells import CellFamily, CellSearch
from statsmodels_zeta.inadequacy.estimators.estimate import SATURATED
from statsmodels_zeta.inadequacy.estimators.resolution import Search
from statsmodels_zeta.inadequacy.options import Options

_WORTH_SAYING = 0.05  # as a share of a covariate's variation, or of the noise


def is_exhausted(search: Search, cells: CellSearch) -> bool:
    """Whether the model holds every departure that there was to search."""
    return not (search.fit.terms or cells.found or cells.searched or cells.unsearched)


def is_blind(search: Search, cells: CellSearch) -> bool:
    """Whether the covariates are factors in whose cells noise cannot be told from misfit."""
    count = len(search.departures.covariates)
    return any(len(family.covariates) == count for family in cells.unsearched)


def notes(search: Search, cells: CellSearch, options: Options, is_helped: bool) -> tuple[str, ...]:
    """Say which departures were searched. ``is_helped`` says that a regressor found more."""
    departures = search.departures
    covariates = departures.covariates
    if is_exhausted(search, cells):
        is_whole = departures.smoother != "additive" and all(c.levels for c in covariates)
        return (SATURATED if is_whole else "The model holds every departure that was searched.",)
    families = departures.catalogue.families
    ways = max(map(len, families), default=0)
    has_numbers = any(c.levels is None for c in covariates)
    kinds = [f"a curve in {'the' if len(covariates) == 1 else 'each'} covariate"] * has_numbers
    if ways == len(covariates) > 1:
        kinds = ["a surface in all the covariates at once"]
    elif ways > 1:
        kinds.append("an interaction in each " + ("pair" if ways == 2 else "pair and triple"))
        kinds[-1] += " of the others" * bool(cells.searched or cells.unsearched)
    kinds += ["a curve along the fitted values"] * (len(departures.axes) > len(covariates))
    kinds[:0] = [_named(cells.searched, covariates)] * bool(cells.searched)
    if options.regressor is not None:
        outcome = "more" if is_helped else "nothing more"
        kinds.append(f"a cross-fitted {options.regressor_name}, which found {outcome}")
    found = [f"Departures searched: {'; '.join(kinds) or 'the levels of each factor'}."]
    if departures.smoother == "additive" and len(covariates) > 1:
        found[0] += " Interactions were not."
    if cells.unsearched:
        found.append(
            f"Not searched, as too few independent rows share a cell: "
            f"{_named(cells.unsearched, covariates)}."
        )
    if (given := given_loads(departures, options)) is not None and np.any(search.loads > given):
        found.append("The bandwidth was widened to what the number of rows can support.")
    if search.screening.overlooked > _WORTH_SAYING:
        found.append("Misfit remains at a finer scale than was fitted; the bound allows for it.")
    return tuple(found)


def caveat(search: Search, cells: CellSearch) -> str:
    """Return the limits within which a bound holds, as sentences for the conclusion."""
    sample, sentences = search.departures.sample, []
    heavy = [
        f"{c.name} from "
        + " to ".join(_value(c, end(sample.inside(c.values))) for end in (np.min, np.max))
        for c, tail in sample.tails.items()
        if tail.leverage.sum() > _WORTH_SAYING
    ]
    if heavy:
        sentences.append(
            f"This holds for {listed(heavy, 3)}; a heavy tail may hide more misfit beyond."
        )
    if cells.unsearched:
        sentences.append(f"It says nothing of {_named(cells.unsearched, sample.fit.covariates)}.")
    return " ".join(sentences)


def _value(covariate: Covariate, value: float) -> str:
    if covariate.is_time:
        return str(covariate.decode(np.array([value]))[0].date())
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _named(families: list[CellFamily], covariates: tuple[Covariate, ...]) -> str:
    def name(family: CellFamily) -> str:
        cells = " by ".join(covariates[j].name for j in family.covariates)
        if family.slope is not None:
            return f"slopes in {covariates[family.slope].name} by {cells}"
        return f"the {'levels' if len(family.covariates) == 1 else 'cells'} of {cells}"

    return listed(map(name, families), 4)
