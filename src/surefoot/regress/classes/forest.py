"""The fast forest: trees are kept for many iterations, and only their leaves are refitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.classes.trees import LeafAverage, Trees, grow_trees
from surefoot.regress.classes.validation import FOLDS, plausible
from surefoot.regress.interface import Regression, Targets, Transitions


class LeafPrior(NamedTuple):
    """How many rows a parent's level, and its advantages, count as in a child."""

    level_rows: float
    advantage_rows: float


class Leaves:
    """The rows of a log, placed in the nodes of some trees."""

    def __init__(self, data: Transitions, trees: Trees) -> None:
        self.trees, self._actions, self._action = trees, data.actions, data.action.astype(np.uint32)
        self.of_states = trees.walk(data.features)
        self._leaf_nodes = np.flatnonzero(trees.column < 0).astype(np.uint32)
        self._row_nodes = self._leaf_nodes[self.of_states.take(data.state, axis=1)]
        self._parent = np.full(len(trees.column), len(trees.column), np.uint32)
        inner = np.flatnonzero(trees.column >= 0)
        self._parent[trees.child[inner]] = self._parent[trees.child[inner] + 1] = inner
        self._ones = np.ones(data.rows, np.float32)
        self._counts = self._sums(self._row_nodes, self._ones, self._ones)

    def fit(self, targets: Targets, shrinkage: LeafPrior) -> LeafAverage:
        table = self._table(self._counts, self._sums(self._row_nodes, *_centred(targets)), shrinkage)
        return LeafAverage(self.trees, table, float(targets.y.mean()))

    def held_out(self, targets: Targets, strangers: Ints) -> Callable[[LeafPrior], Floats]:
        """Each row's squared error at a given shrinkage, from the two trees `strangers[:, row]`."""
        own = strangers, np.arange(strangers.shape[1])
        cells = self.trees.child[self._row_nodes[own]] * self._actions + self._action
        # Sending a row to the root leaves it out of that tree, for the sum there is overwritten.
        nodes = self._row_nodes.copy()
        nodes[own] = self.trees.roots[strangers]
        surprise, y = _centred(targets)
        counts, sums = self._sums(nodes, self._ones, self._ones), self._sums(nodes, surprise, y)

        def errors(shrinkage: LeafPrior) -> Floats:
            one, other = (self._table(counts, sums, shrinkage).ravel()[cells] - y).astype(np.float64)
            # The product is the error of infinitely many trees, and the rest what a finite number adds.
            return one * other + (one - other) ** 2 / (2 * len(self.trees.roots))

        return errors

    def _sums(self, nodes: Ints, by_action: Floats, plain: Floats) -> Floats:
        from surefoot.regress.classes.tree_kernels import node_sums

        sums = np.zeros((len(self._parent), self._actions + 1), np.float32)
        node_sums(
            self.trees.column, self.trees.child, self.trees.roots, nodes, self._action, by_action, plain, sums
        )
        return sums

    def _table(self, counts: Floats, sums: Floats, shrinkage: LeafPrior) -> Floats:
        from surefoot.regress.classes.tree_kernels import shrink

        return shrink(self._parent, self._leaf_nodes, counts, sums, *shrinkage)


def _centred(targets: Targets) -> tuple[Floats, Floats]:
    """y − V(s), to which advantages are fitted, and y. Centring lets single precision hold them."""
    surprise = targets.y - targets.baseline
    return (surprise - surprise.mean()).astype(np.float32), (targets.y - targets.y.mean()).astype(np.float32)


TREES = 24
TABLE_BYTES = 7e6
LIGHT = LeafPrior(0.0, 1.0)
LEVEL_GAIN = 0.01


@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees that all actions share, with shrinkage set by cross-validation."""

    trees: int | None = TREES
    """Grown anew for the function that is kept. With None, it keeps the ten that the iterations use."""
    rebuilds: int = 2

    def prepare(self, data: Transitions, rng: np.random.Generator) -> "ForestRegression":
        # Nothing is validated yet: a rare reward looks like noise until its value has spread.
        return ForestRegression(self, data, Targets(data.reward, np.zeros(data.rows)), rng)


class ForestRegression(Regression):
    name = "forest"
    linear = True

    def __init__(
        self, forest: Forest, data: Transitions, grown_on: Targets, rng: np.random.Generator
    ) -> None:
        super().__init__(data)
        self._forest, self._grown_on, self._rng = forest, grown_on, rng
        self.rebuilds = forest.rebuilds
        self.shrinkage = self._validated = LIGHT

    @cached_property
    def _fold(self) -> Ints:
        return self.data.folds(FOLDS, self._rng)

    @cached_property
    def _leaves(self) -> Leaves:
        return self._grow([np.flatnonzero(self._fold != k) for k in range(FOLDS) for _ in range(2)], stages=1)

    def function(self, targets: Targets) -> LeafAverage:
        return self._leaves.fit(targets, self.shrinkage)

    def values(self, targets: Targets) -> Floats:
        return self.function(targets).at(self._leaves.of_states)

    def rebuild(self, targets: Targets) -> "ForestRegression":
        new = ForestRegression(self._forest, self.data, targets, self._rng)
        errors = new._leaves.held_out(targets, 2 * new._fold + np.arange(2)[:, None])
        level = _least_useful(lambda m: errors(LeafPrior(m, max(16 * m, 32.0))), 4.0 * self.data.rows)
        choices = plausible(
            lambda m: errors(LeafPrior(level, m)), LIGHT.advantage_rows, 16.0 * self.data.rows
        )
        # Bias adds up over iterations, whereas noise harms the most where the action is finally chosen.
        new.shrinkage = LeafPrior(level, choices[0])
        new._validated = LeafPrior(level, float(np.sqrt(choices[0] * choices[-1])))
        new.errors = errors(new._validated)
        return new

    def final(self, targets: Targets, stages: int) -> "ForestRegression":
        if self._forest.trees is None:
            return self
        if stages == 1 and self.data.actions > 1:
            # No backup follows, so only the choice of action matters: split where the advantages change.
            targets = Targets(targets.y - targets.baseline, np.zeros(self.data.rows))
        new = ForestRegression(self._forest, self.data, targets, self._rng)
        new._leaves = new._grow([np.arange(self.data.rows)] * self._forest.trees, stages)
        new.shrinkage = self._validated
        return new

    def _grow(self, samples: list[Ints], stages: int) -> Leaves:
        """Trees as fine as the policy file has room for. Shrinkage, not depth, guards against noise."""
        leaves = TABLE_BYTES / (self._forest.trees or TREES) / (4 * self.data.actions * stages + 24)
        # A leaf holds about half as many rows again as its minimum.
        min_leaf = max(2, int(np.ceil(self.data.rows / leaves / 1.5)))
        return Leaves(self.data, grow_trees(self.data, self._grown_on.y, samples, min_leaf, self._rng))


def _least_useful(errors: Callable[[float], Floats], most: float) -> float:
    """Raise the level's shrinkage from 0 for as long as each step cuts the error by `LEVEL_GAIN`."""
    rows, best = 0.0, errors(0.0).mean()
    while (more := max(4 * rows, 2.0)) <= most and (tried := errors(more).mean()) < best * (1 - LEVEL_GAIN):
        rows, best = more, tried
    return rows
