"""The columns of candidate terms, net of the model, and what they would remove of its residuals."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray, IntArray
from statsmodels_zeta.inadequacy.remedies.candidates import Candidate, Product
from statsmodels_zeta.inadequacy.remedies.forms import CONSTANT, Form, Support
from statsmodels_zeta.inadequacy.sample import Sample

_IN_THE_MODEL = 1e-20  # the share of a column's square that rounding error can leave
_REDUNDANT = 1e-9  # the same, for the columns as they are stored
_RIDGE = 2e-5  # covers the rounding of products in single precision
_BLOCK_ENTRIES = 1 << 17


class Directions(NamedTuple):
    """Orthonormal rows that span some terms in turn, and the parts of each that add to the span."""

    rows: FloatArray
    ends: list[int]
    parts: list[list[Product]]


def part_columns(
    part: Product, supports: Sequence[Support], sample: Sample, known: dict[Form, FloatArray]
) -> FloatArray:
    """Return a row for each column of a part. ``known`` remembers those of single forms."""
    if part == (CONSTANT,):
        return np.ones((1, sample.fit.nobs))
    for form in part:
        if form not in known:
            values = sample.fit.covariates[form.covariate].values
            known[form] = supports[form.covariate].columns(form, values)
    first, *second = (known[form] for form in part)
    return (first[:, None] * second[0]).reshape(-1, first.shape[1]) if second else first


class Pool:
    """Columns on the rows of a least-squares sample, each of unit length or else zero.

    They are held in single precision, which is enough to choose among them.
    """

    def __init__(self, sample: Sample, supports: Sequence[Support]) -> None:
        self.sample, self.supports, self.resid = sample, supports, sample.scaled_resid
        self.products = np.zeros(0)
        self._blocks: list[FloatArray] = []
        self._columns: list[FloatArray] = []
        self._places: dict[Product, range] = {}
        self._forms: dict[Form, FloatArray] = {}
        self._crossed: dict[int, FloatArray] = {}

    def extend(self, candidates: Iterable[Candidate]) -> None:
        """Add the columns that these candidates need."""
        parts = dict.fromkeys(p for each in candidates for p in each.parts if p not in self._places)
        waiting: list[FloatArray] = []
        count = len(self._columns)
        for part in parts:
            waiting.append(part_columns(part, self.supports, self.sample, self._forms))
            self._places[part] = range(count, count := count + len(waiting[-1]))
            if (count - len(self._columns)) * len(self.resid) >= _BLOCK_ENTRIES:
                self._store(np.vstack(waiting))
                waiting = []
        if waiting:
            self._store(np.vstack(waiting))

    def _store(self, columns: FloatArray) -> None:
        span, columns = self.sample.span, self.sample.scaled(columns)
        before = np.einsum("ki,ki->k", columns, columns)
        columns = span.subtract(columns, columns @ span.basis.T)
        after = np.einsum("ki,ki->k", columns, columns)
        columns /= np.sqrt(np.where(after > _IN_THE_MODEL * before, after, np.inf))[:, None]
        self.products = np.append(self.products, columns @ self.resid)
        self._blocks.append(columns.astype(np.float32))
        self._columns += list(self._blocks[-1])

    def places(self, parts: Iterable[Product]) -> list[int]:
        """Return the columns of some parts, less those that the model holds."""
        return [k for part in dict.fromkeys(parts) for k in self._places[part] if self.products[k]]

    def inner_products(self, places: Sequence[int]) -> FloatArray:
        """Return those of some columns with each other."""
        columns = np.array([self._columns[k] for k in places], np.float64)
        return columns @ columns.T if places else np.zeros((0, 0))

    def _cross(self, places: list[int]) -> FloatArray:
        """Return the inner products of some columns with all. None is taken twice."""
        done, starts = [len(self._crossed.get(k, ())) for k in places], [0]
        for block in self._blocks:
            starts.append(starts[-1] + len(block))
        for first in set(done) - {starts[-1]}:
            some = [k for k, length in zip(places, done, strict=True) if length == first]
            columns = np.array([self._columns[k] for k in some])
            found = np.hstack([columns @ block.T for block in self._blocks[starts.index(first) :]])
            for k, row in zip(some, found, strict=True):
                self._crossed[k] = np.append(self._crossed.get(k, ()), row)
        return np.reshape([self._crossed[k] for k in places], (len(places), starts[-1]))

    def given(self, terms: Iterable[Candidate]) -> "Conditional":
        """Return the equations of all columns once ``terms`` are fitted."""
        places = self.places(part for term in terms for part in term.parts)
        cross = self._cross(places)
        root = np.linalg.inv(np.linalg.cholesky(cross[:, places] + _RIDGE * np.eye(len(places))))
        loadings, effects = root @ cross, root @ self.products[places]
        total = self.resid @ self.resid
        left = float(max(total - effects @ effects, _RIDGE * total))
        return Conditional(loadings.T, self.products - effects @ loadings, left)

    def noise_ratios(self, errors: FloatArray) -> FloatArray:
        """Return each column's variance under these errors, over that under equal variances."""
        squares = (errors**2 * self.sample.count / (errors @ errors + 1e-300)).astype(np.float32)
        return np.concatenate([np.square(block) @ squares for block in self._blocks])

    def directions(self, terms: Sequence[Candidate]) -> Directions | None:
        """Return None if a part is half redundant, since no formula could then have full rank."""
        parts = list(dict.fromkeys(part for term in terms for part in term.parts))
        places = [k for part in parts for k in self._places[part]]
        columns = np.array([self._columns[k] for k in places], np.float64)
        columns = columns.reshape(len(places), len(self.resid))
        gram, rotation = columns @ columns.T, np.zeros((0, len(places)))
        ends: list[int] = []
        kept: list[list[Product]] = []
        for term in terms:
            kept.append([])
            for part in term.parts:
                own = np.eye(len(places))[[places.index(k) for k in self._places[part]]]
                own -= own @ gram @ rotation.T @ rotation
                values, vectors = np.linalg.eigh(own @ gram @ own.T)
                is_new = values > _REDUNDANT
                # A factor takes the place of the number, and so holds its line.
                if 0 < is_new.sum() < len(own) - (part[0].kind == "values"):
                    return None
                new = (vectors[:, is_new] / np.sqrt(values[is_new])).T @ own
                rotation = np.vstack([rotation, new])
                kept[-1] += [part] * bool(len(new))
            ends.append(len(rotation))
        return Directions(rotation @ columns, ends, kept)


class Conditional(NamedTuple):
    """Each column's loadings on fitted terms, its product with their residuals, and those's sum."""

    loadings: FloatArray
    products: FloatArray
    left: float

    def gains(self, places: IntArray, grams: FloatArray) -> FloatArray:
        """Return what each row of ``places`` would remove, given the inner products within it."""
        loadings, products = self.loadings[places], self.products[places]
        net = grams - loadings @ loadings.transpose(0, 2, 1) + 2 * _RIDGE * np.eye(places.shape[1])
        if places.shape[1] == 1:
            return products[:, 0] ** 2 / net[:, 0, 0]
        return np.einsum("ck,ck->c", products, np.linalg.solve(net, products[..., None])[..., 0])
