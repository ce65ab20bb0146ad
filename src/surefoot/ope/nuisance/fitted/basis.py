"""Features φ(s): linear terms, splines, labels, products of columns and a smooth kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize, group_sum
from surefoot.data.state_kind import needs_features
from surefoot.ope.nuisance.fitted.cases import Cases
from surefoot.regress.encoding import encoding_for
from surefoot.regress.interface import FeatureLayout, at_most
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.search import Search
from surefoot.regress.series.terms import with_indices

FEW_LABELS = 12
"""A column with more values than this, if they are labels or whole numbers that recur, has many labels."""
MAX_LABELS = 320
"""Over all such columns, the commonest labels get an indicator each. The rest have only shrunken means."""
MAX_SPLINE_TERMS, BEND_TERMS = 240, 4
KERNEL_WIDTH = 0.6
"""The kernel's squared length scale, where two random states lie at a squared distance of 2."""
SAMPLE = 20_000
DOUBLE_PRECISION_CASES = 2_000


class Block(NamedTuple):
    """One family of features."""

    values: Floats
    """(cases, features)."""
    group: Ints
    """Features of a group share a prior variance. Where they come from one column, it is that column."""

    @classmethod
    def each_alone(cls, values: Floats) -> "Block":
        return cls(values, np.arange(values.shape[1]))


def stacked(blocks: Sequence[Block], dtype: type) -> tuple[Floats, Ints, Ints]:
    """The blocks side by side, and each feature's group and family, numbered from 0."""
    group, family = numbered([block.group for block in blocks])
    return np.concatenate([block.values for block in blocks], axis=1, dtype=dtype), group, family


def numbered(groups: Sequence[Ints]) -> tuple[Ints, Ints]:
    family = factorize(np.repeat(np.arange(len(groups)), [len(group) for group in groups]))[1]
    group = np.concatenate(groups).astype(np.int64)
    return factorize(family * (group.max() + 1) + group)[1], family


@dataclass(frozen=True, eq=False)
class Columns:
    """A log's columns as numbers, which needs no rewards and so serves every fit."""

    linear: Floats
    """(cases, columns): centred, and of about unit scale."""
    ranks: Floats
    """The same columns as quantiles, in [0, 1]."""
    curved: Ints
    """Those with more than two values."""
    labels: list[Ints]
    """For each column of many labels, every case's label."""
    names: list[str]
    """The state column behind each of `linear`, as far as there is one."""

    @classmethod
    def of(cls, cases: Cases) -> "Columns":
        values, columns = cases.log.states.values[cases.state], cases.log.states.columns
        text = np.array([column.labels is not None for column in columns], dtype=np.bool_)
        many = np.array([_has_many_labels(*each) for each in zip(values.T, text)], dtype=np.bool_)
        labels: list[Ints] = [np.unique(column, return_inverse=True)[1] for column in values.T[many]]
        plain = values[:, ~(many & text)]
        encoding = encoding_for(plain[:: len(plain) // SAMPLE + 1], text[~(many & text)].tolist())
        linear, sources = encoding(plain), np.flatnonzero(~(many & text))
        names = [columns[place].name for place in sources[np.append(encoding.numbers, encoding.flag_column)]]
        if len(columns) > 1 and not needs_features(cases.log):
            labels.append(factorize(cases.state)[1])
        if cases.clocked and (last := cases.step.max()):
            linear = np.column_stack([linear, np.float32(3.5 / last) * cases.step.astype(np.float32)])
        linear = linear - linear.mean(axis=0, dtype=np.float64).astype(np.float32)
        some = np.sort(linear[:: len(linear) // SAMPLE + 1], axis=0)
        ranks = np.column_stack([_quantiles(*each) for each in zip(linear.T, some.T)]).astype(np.float32)
        return cls(linear, ranks, np.flatnonzero((np.diff(some, axis=0) > 0).sum(axis=0) > 1), labels, names)

    @property
    def dtype(self) -> type:
        return np.float64 if len(self.linear) <= DOUBLE_PRECISION_CASES else np.float32

    @cached_property
    def additive(self) -> list[Block]:
        """The constant, the linear terms, the splines and the labels' indicators."""
        constant = Block.each_alone(np.ones((len(self.linear), 1), np.float32))
        return [constant, Block.each_alone(self.linear), self._splines(), self._indicators()]

    def label_means(self, targets: Floats, weight: Floats, fold: Ints, folds: int) -> Floats:
        """Each target's shrunken mean for a case's label, from the other folds, where indicators run out."""
        means: list[Floats] = []
        for label in self.labels if sum(label.max() + 1 for label in self.labels) > MAX_LABELS else ():
            cell, size = label * folds + fold, (label.max() + 1) * folds

            def elsewhere(values: Floats, cell: Ints = cell, size: int = size) -> Floats:
                sums = group_sum(cell, values, size).reshape(-1, folds)
                return (sums.sum(axis=1, keepdims=True) - sums).ravel()[cell]

            means += [elsewhere(weight * target) / (elsewhere(weight) + 2) for target in targets.T]
        return np.array(means).reshape(-1, len(fold)).T

    def searched(self, targets: Floats, rows: Ints) -> tuple[Block, Floats]:
        """The steps, hinges and products that predict any of `targets`, and how many read each column."""
        columns, values = np.ascontiguousarray(self.linear.T), [np.empty((0, len(self.linear)), np.float32)]
        uses, level = np.zeros(len(columns)), np.ones((1, len(rows)), np.float32)
        for target in targets.T[targets.any(axis=0)]:
            found = Search(SeriesRows(columns, FeatureLayout(), rows, level)).run(target, 0.0)
            products = [term.product for term in compress(found.terms, found.searched)]
            values.append(found.grid.terms(products)(with_indices(columns, found.index)))
            read = np.array([factor.column for product in products for factor in product], dtype=np.int64)
            uses += np.bincount(read[read < len(uses)], minlength=len(uses))
        terms = np.concatenate(values).T
        return Block.each_alone(terms - terms.mean(axis=0)), uses

    def kernel(self, relevance: Floats, rows: Ints) -> Block:
        """Nyström features of a Gaussian kernel on the columns that matter, the smoothest first."""
        count = min(int(np.clip(1.2 * len(rows) ** 0.5, 16, 200)), len(rows))
        points = self._smooth * np.sqrt(relevance / relevance.sum() / KERNEL_WIDTH).astype(np.float32)
        centres = points[rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]]

        def similarity(some: Floats) -> Floats:
            gaps = some @ centres.T - (some**2).sum(axis=1, keepdims=True) / 2
            return np.exp(np.maximum(gaps - (centres**2).sum(axis=1) / 2, -30))

        sizes, directions = np.linalg.eigh(similarity(centres).astype(np.float64))
        kept = np.flatnonzero(sizes > 1e-4 * sizes[-1])[::-1]
        values = similarity(points) @ (directions[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
        return Block(values - values.mean(axis=0), np.log2(np.arange(len(kept)) // 8 + 1).astype(np.int64))

    @cached_property
    def _smooth(self) -> Floats:
        """Halfway between a column and its ranks, so that neither skew nor outliers set the distances."""
        blend = self.linear.clip(-3, 3) / 2 + np.float32(3**0.5) * self.ranks
        return (blend - blend.mean(axis=0)) / np.maximum(blend.std(axis=0), np.float32(0.5))

    def _splines(self) -> Block:
        """cos(kπu)/k of each column's quantile u, which under equal priors is a Brownian curve."""
        terms = int(np.clip(1.3 * len(self.linear) ** 0.25, 4, 16))
        terms = max(min(terms, MAX_SPLINE_TERMS // max(len(self.curved), 1)), 2)
        order = np.arange(1, terms + 1, dtype=np.float32)
        values = np.cos(np.float32(np.pi) * self.ranks[:, self.curved, None] * order) / order
        return Block(values.reshape(len(values), -1), self.curved.repeat(terms))

    def _indicators(self) -> Block:
        counts = [np.bincount(label) for label in self.labels]
        column = np.repeat(np.arange(len(counts)), [len(count) for count in counts])
        commonest = np.sort(np.argsort(-np.concatenate([[], *counts]), kind="stable")[:MAX_LABELS])
        place = np.full(len(column), -1)
        place[commonest] = np.arange(len(commonest))
        values = np.zeros((len(self.linear), len(commonest)), np.float32)
        for number, label in enumerate(self.labels):
            own = place[column == number][label]
            values[own >= 0, own[own >= 0]] = 1
        return Block(values, column[commonest])


def bends(indices: Floats) -> Block:
    """Splines of some predictions, for an outcome or a propensity that is a curve of them."""
    order = np.arange(1, BEND_TERMS + 1, dtype=np.float32)
    ranks = np.column_stack([_quantiles(index, np.sort(at_most(index, SAMPLE))) for index in indices.T])
    values = np.cos(np.pi * ranks[:, :, None] * order) / order
    return Block(values.reshape(len(values), -1), np.arange(indices.shape[1]).repeat(BEND_TERMS))


def _has_many_labels(values: Floats, text: bool) -> bool:
    """Whole numbers count if they are too many for a spline to follow, as the codes of branches are."""
    some = values[:: len(values) // SAMPLE + 1]
    distinct = np.unique(some[~np.isnan(some)])
    whole = bool((distinct == np.floor(distinct)).all())
    return len(distinct) > FEW_LABELS if text else whole and 2 * FEW_LABELS < len(distinct) <= len(some) / 8


def _quantiles(values: Floats, ordered: Floats) -> Floats:
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, 33).astype(np.int64)])
    places = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.interp(values, knots, places / (2 * len(ordered)))
