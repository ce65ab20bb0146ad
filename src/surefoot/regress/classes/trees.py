"""Decision trees as flat arrays, and the functions that average their leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.interface import Features, Transitions

MAX_ROWS = 200_000

Tree = tuple[Ints, Floats, Ints]
"""One tree's column, threshold and child, with nodes numbered from 0."""


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, laid out as `growing` describes. A leaf's `child` is its number."""

    roots: Ints
    column: Ints
    threshold: Floats
    child: Ints

    def __post_init__(self) -> None:
        # The kernels check no index, and these arrays may have come from a file.
        nodes, inner = len(self.column), self.column >= 0
        if not (
            self.column.shape == self.threshold.shape == self.child.shape == (nodes,)
            and len(self.roots) > 0
            and np.all((self.roots >= 0) & (self.roots < nodes))
            and np.all((self.child[inner] > np.flatnonzero(inner)) & (self.child[inner] < nodes - 1))
            and np.array_equal(self.child[~inner], np.arange(self.leaves))
        ):
            raise ValueError("the trees are malformed")

    @classmethod
    def join(cls, trees: Sequence[Tree]) -> "Trees":
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        column, threshold, child = (np.concatenate(part) for part in zip(*trees))
        child = np.where(column >= 0, child + np.repeat(roots, sizes), np.cumsum(column < 0) - 1)
        return cls(roots, column.astype(np.int32), threshold.astype(np.float32), child.astype(np.uint32))

    @cached_property
    def leaves(self) -> int:
        return int(np.count_nonzero(self.column < 0))

    @cached_property
    def width(self) -> int:
        return max(int(self.column.max()) + 1, 1)

    def walk(self, features: Features) -> Ints:
        """(trees, states): the leaf that each state reaches."""
        from surefoot.regress.classes.tree_kernels import walk

        if features.shape[1] < self.width:
            raise ValueError(f"the trees read {self.width} columns, but {features.shape[1]} came")
        return walk(features, self.roots, self.column, self.threshold, self.child)


@dataclass(frozen=True, eq=False)
class LeafAverage:
    """f(s, ·) = offset + the mean over trees of `table` at the leaf of s."""

    trees: Trees
    table: Floats
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.table.ndim != 2 or len(self.table) != self.trees.leaves:
            raise ValueError("the table does not match its trees")

    def __call__(self, features: Features) -> Floats:
        return self.at(self.trees.walk(features))

    def at(self, leaves: Ints) -> Floats:
        from surefoot.regress.classes.tree_kernels import average

        mean = np.empty((leaves.shape[1], self.table.shape[1]))
        average(self.table, leaves, self.offset, mean)
        return mean


def grow_trees(
    data: Transitions,
    targets: Floats,
    samples: Sequence[Ints],
    min_leaf: int,
    rng: np.random.Generator,
    most: int = MAX_ROWS,
) -> Trees:
    """One tree for each sample of rows, grown on about `most` of them."""
    from surefoot.regress.classes.tree_kernels import grow

    state, action = data.state.astype(np.uint32), data.action.astype(np.uint32)
    trees = []
    for rows in samples:
        # The shape of a tree gains little from more rows than this. All of them still fill its leaves.
        share = min(1.0, most / max(len(rows), 1))
        rows = rows if share == 1 else rows[rng.random(len(rows)) < share]
        least, seed = int(np.ceil(min_leaf * share)), int(rng.integers(2**31))
        trees.append(grow(data.features, state[rows], action[rows], targets[rows], data.actions, least, seed))
    return Trees.join(trees)
