"""Least squares on terms chosen greedily, after Friedman's (1991) multivariate adaptive regression splines.

A term is a parent, which is a column or an earlier term, times a factor, which is a simple function of one
column. Columns with many labels are absorbed as fixed effects. It takes a few matrix products, and no seed.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, changes, factorize, group_sum, safe_divide, stable_order

FLAGGED_LABELS = 8
BINS = 64
_MIDDLES = (np.arange(BINS) + 0.5) / BINS
_SHAPES = np.array(
    [np.cos(math.pi * k * _MIDDLES) for k in range(1, 7)]
    + [1.0 * (edge < _MIDDLES) for edge in (0.06, 0.16, 0.33, 0.5, 0.67, 0.84, 0.94)],
    dtype=np.float32,
)
"""Waves and steps in a column's rank."""
ROUNDS, SHORTLIST, LATE_PARENTS = 5, 20, 12
MAX_TERMS = 100
ROWS_PER_TERM = 12
PLAIN_EFFECTS = 3
"""A grouping that explains so many times more than chance is absorbed before any curve is tried."""
COLLINEAR = 1e-3
"""A term that keeps less of its sum of squares than this is mostly single precision's rounding."""


def standardised(values: Floats) -> Floats:
    """With mean 0 and variance 1. Beyond four robust deviations they grow only as a logarithm."""
    gaps = values / 2 - np.median(values[:: len(values) // 2000 + 1]) / 2
    sizes = np.abs(gaps)
    if not (away := sizes[sizes > 0]).size:
        return np.zeros(len(values), np.float32)
    limit = 4 * np.quantile(away[:: len(away) // 2000 + 1], 0.68)
    beyond = np.log(np.maximum(sizes, limit)) - np.log(limit)
    tamed = np.sign(gaps) * (np.minimum(sizes, limit) / limit + beyond / 4)
    return np.asarray((tamed - tamed.mean()) / (tamed.std() or 1), np.float32)


def label_codes(values: Floats) -> Ints:
    """A small number for each value, blanks too."""
    return np.unique(values, return_inverse=True)[1]


def flags_of(codes: Ints, most: int) -> list[Bools]:
    """For the commonest labels. The last of all is left out, as the others tell it."""
    counts = np.bincount(codes)
    return [
        codes == label
        for label in np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts) - 1)]
    ]


@dataclass(frozen=True)
class Dictionary:
    """What terms are made of. Each array holds one value for each row, with mean 0."""

    linear: list[Floats] = field(default_factory=list)
    factors: list[Floats] = field(default_factory=list)
    """For each of `linear`: (its factors, rows)."""
    labels: list[Ints] = field(default_factory=list)
    """Groupings of the rows that may be absorbed, numbered from 0 with none left out."""

    def __add__(self, other: "Dictionary") -> "Dictionary":
        return Dictionary(
            self.linear + other.linear, self.factors + other.factors, self.labels + other.labels
        )

    @classmethod
    def of_numbers(cls, values: Floats) -> "Dictionary":
        if (blank := np.isnan(values)).all():
            return cls()
        if blank.any():
            return cls.of_flags([blank]) + cls.of_numbers(np.where(blank, np.median(values[~blank]), values))
        if not (line := standardised(values)).any():
            return cls()
        edges = np.sort(line[:: len(line) // 4000 + 1])
        edges = edges[(np.arange(1, BINS) * len(edges)) // BINS]
        bins = np.searchsorted(edges, line)
        if np.count_nonzero(np.bincount(bins)) <= 2 and np.unique(line).size <= 2:
            return cls.of_flags([line > 0])
        factors = np.vstack([line, np.abs(line), _SHAPES.take(bins, axis=1)])
        return cls([line], [factors - factors.mean(axis=1, keepdims=True)])

    @classmethod
    def of_labels(cls, codes: Ints) -> "Dictionary":
        flags = cls.of_flags(flags_of(codes, FLAGGED_LABELS))
        return flags + cls(labels=[factorize(codes)[1]]) if len(flags.linear) == FLAGGED_LABELS else flags

    @classmethod
    def of_flags(cls, flags: Sequence[Bools]) -> "Dictionary":
        lines = [np.asarray(2 * (flag - flag.mean()), np.float32) for flag in flags if 0 < flag.mean() < 1]
        return cls(lines, [line[None] for line in lines])


class _Grouping(NamedTuple):
    codes: Ints
    """From 0, with none left out."""
    order: Ints
    starts: Ints

    @classmethod
    def of(cls, codes: Ints) -> "_Grouping":
        order = stable_order(codes)
        return cls(codes, order, np.flatnonzero(changes(codes[order])))

    def spread(self, values: Floats, weight: Floats) -> Floats:
        """Each group's sum of `values`, divided among its `weight`."""
        sums = np.add.reduceat(values.take(self.order, axis=1), self.starts, axis=1)
        size = np.maximum(np.add.reduceat(weight[self.order], self.starts), 1)
        return np.asarray((sums / size).take(self.codes, axis=1))


class AdaptiveBasis:
    """Fitted on the `rows` that are true. Residuals and predictions are given for all rows."""

    def __init__(self, dictionary: Dictionary, rows: Bools, all_linear: bool = True) -> None:
        self.dictionary, self.rows = dictionary, rows
        self._weight = rows.astype(np.float32)
        self._absorbed: list[_Grouping] = []
        self._basis: Floats = np.zeros((0, len(rows)), np.float32)
        """Orthonormal over `rows`."""
        self._parents: list[tuple[Floats, frozenset[int]]] = []
        """Each chosen term, with the columns that it is made of."""
        self.curvature: dict[int, float] = {}
        """For each column, the squared t statistics of the chosen terms that hold it, summed."""
        if all_linear and 0 < ROWS_PER_TERM * len(dictionary.linear) <= rows.sum():
            self._span(np.array(dictionary.linear))

    @property
    def parameters(self) -> int:
        return 1 + len(self._basis) + sum(len(grouping.starts) for grouping in self._absorbed)

    def on(self, rows: Bools) -> Self:
        """The same terms, fitted on other rows."""
        other = copy(self)
        other.rows, other._weight = rows, rows.astype(np.float32)
        other._span(self._basis)
        return other

    def fitted(self, values: Floats) -> Floats:
        """Of (targets, rows) values. Not found by subtraction, whose rounding would leak the targets."""
        effects = self._effects(values)
        return effects + ((values - effects) * self._weight) @ self._basis.T @ self._basis

    def residuals(self, values: Floats) -> Floats:
        return values - self.fitted(values)

    def balanced(self, weights: Floats) -> Floats:
        """The nearest weights on the fitted rows under which every term sums as it does over all rows."""
        weights = weights * self._weight
        weights = weights + self._weight * (1 - weights).sum() / self._weight.sum()
        for grouping in self._absorbed:
            weights = weights + self._weight * grouping.spread((1 - weights)[None], self._weight)[0]
        return np.asarray(weights + self._weight * (self._basis @ (1 - weights) @ self._basis))

    def grown(self, targets: Floats, strictness: float = 1.0, max_terms: int = MAX_TERMS) -> Self:
        """With the terms added that predict any of the (targets, rows) better than chance would."""
        grown = copy(self)
        grown._absorbed, grown._parents = list(self._absorbed), list(self._parents)
        grown.curvature = dict(self.curvature)
        room = min(len(self._basis) + max_terms, int(self.rows.sum()) // ROWS_PER_TERM)
        grown._absorb(targets, PLAIN_EFFECTS * strictness)
        if not self.dictionary.linear:
            grown._absorb(targets, strictness)
            return grown
        if len(self.dictionary.linear) > 1:
            # A function of a weighted sum of columns, such as a logistic curve, is then one of one column.
            for index in grown.fitted(targets):
                grown.dictionary += Dictionary.of_numbers(index)
        factors = np.vstack(grown.dictionary.factors)
        owner = np.repeat(np.arange(len(grown.dictionary.linear)), [*map(len, grown.dictionary.factors)])
        squares = factors**2
        for _ in range(ROUNDS):
            if not grown._round(targets, factors, squares, owner, strictness, room):
                break
        if grown._absorb(targets, strictness):
            grown._round(targets, factors, squares, owner, strictness, room)
        return grown

    def _round(
        self, targets: Floats, factors: Floats, squares: Floats, owner: Ints, strictness: float, room: int
    ) -> bool:
        """Shortlist products by their correlation with the residuals, then choose among those exactly."""
        left = self.residuals(targets) * self._weight
        if not len(left := left[_unexplained(left, targets * self._weight)]) or len(self._basis) >= room:
            return False
        parents = [(np.ones_like(self._weight), frozenset[int]())]
        parents += [(line, frozenset([place])) for place, line in enumerate(self.dictionary.linear)]
        parents += self._parents[:LATE_PARENTS] + self._parents[LATE_PARENTS:][-LATE_PARENTS:]
        stacked = np.array([values for values, _ in parents])
        sizes = (stacked**2 * self._weight) @ squares.T + 1e-6
        scores = np.max([((stacked * e) @ factors.T) ** 2 / (e @ e) for e in left], axis=0) / sizes
        # The best of so many useless terms has a squared t statistic of about 2·log(their number).
        threshold = strictness * 2 * math.log(max(scores.size, 100)) / self.rows.sum()
        scores[0] *= 2  # a function of one column is the likelier truth
        best = np.argsort(-scores, axis=None, kind="stable")[: SHORTLIST * min(len(left), 2)]
        parent, factor = np.unravel_index(best[scores.flat[best] > threshold / 2], scores.shape)
        terms = stacked[parent] * factors[factor]
        fresh = self.residuals(terms)
        needed = threshold * np.where(parent == 0, 0.6, 1)
        gains = _forward(fresh * self._weight, left, sizes[parent, factor], needed, room - len(self._basis))
        for term, gain in gains.items():
            columns = parents[parent[term]][1] | {int(owner[factor[term]])}
            self._parents.append((terms[term] / (np.abs(terms[term]).mean() or 1), columns))
            for column in columns:
                self.curvature[column] = self.curvature.get(column, 0) + gain * self.rows.sum()
        self._basis = np.vstack([self._basis, self._orthonormal(fresh[list(gains)])])
        return bool(gains)

    def _absorb(self, targets: Floats, strictness: float) -> bool:
        """Take up the groupings whose means differ: the sum of their squared t statistics is large."""
        before, left = len(self._absorbed), None
        for codes in self.dictionary.labels:
            if any(codes is known.codes for known in self._absorbed):
                continue
            groups = np.count_nonzero(group_sum(codes, self._weight, 0))
            if groups < 2 or 2 * (groups + self.parameters) > self.rows.sum():
                continue
            if left is None:
                left = self.residuals(targets) * self._weight
                left = left[_unexplained(left, targets * self._weight)]
            between = [
                safe_divide(group_sum(codes, e, 0) ** 2, group_sum(codes, e * e, 0)).sum() for e in left
            ]
            if max(between, default=0) > strictness * groups + 3 * math.sqrt(2 * groups):
                self._absorbed.append(_Grouping.of(codes))
                self._span(self._basis)
                left = None
        return len(self._absorbed) > before

    def _effects(self, values: Floats) -> Floats:
        """The mean, and those of the absorbed groups: by alternating projections if there are several."""
        effects = (values @ self._weight)[:, None] / self._weight.sum()
        for grouping in self._absorbed * min(len(self._absorbed), 2):
            effects = effects + grouping.spread((values - effects) * self._weight, self._weight)
        return np.asarray(effects, np.float32)

    def _span(self, terms: Floats) -> None:
        self._basis = self._orthonormal(terms - self._effects(terms))

    def _orthonormal(self, terms: Floats) -> Floats:
        if not len(terms):
            return terms
        fitted = (terms * self._weight).astype(np.float64)
        gram = fitted @ fitted.T
        scale = np.sqrt(np.diag(gram))
        scale = np.where(scale > 1e-4 * scale.max(), scale, np.inf)
        spread, axes = np.linalg.eigh(gram / np.outer(scale, scale))
        kept = spread > COLLINEAR / 100
        return np.asarray((axes[:, kept] / np.sqrt(spread[kept])).T / scale, np.float32) @ terms


def _unexplained(residuals: Floats, targets: Floats) -> Bools:
    return np.asarray((residuals**2).sum(axis=1) > 1e-6 * (targets**2).sum(axis=1) + 1e-12)


def _forward(terms: Floats, targets: Floats, sizes: Floats, needed: Floats, room: int) -> dict[int, float]:
    """Forward selection by sweeps: each chosen term, and the share of a target's variance that it took."""
    count, both = len(terms), np.vstack([terms, targets]).astype(np.float64)
    gram, gains = both @ both.T, dict[int, float]()
    while count and len(gains) < room:
        size, unexplained = np.split(np.diag(gram), [count])
        shares = (gram[count:, :count] ** 2 / np.maximum(unexplained, 1e-9)[:, None]).max(axis=0)
        shares = np.where(size > COLLINEAR * sizes, shares / np.maximum(size, 1e-30), 0)
        if shares[best := int(np.argmax(shares / needed))] <= needed[best]:
            break
        gains[best] = float(shares[best])
        gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
    return gains
