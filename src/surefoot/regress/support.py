"""How much of the log lies near a state, and which actions were taken there.

"Near" is a leaf of about √n rows, in trees that split wherever the behaviour policy changes.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.regress.classes.trees import LeafAverage, grow_trees
from surefoot.regress.interface import Features, Transitions

TREES = 8
GROWING_ROWS = 40_000
"""Leaves as large as these need few rows to place them."""
BOX_MARGIN = 0.5
"""Of a box's width, on each side."""
BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class LocalCounts:
    counts: LeafAverage
    """The logged rows near a state that took each action."""
    low: Floats
    high: Floats
    """(leaves, columns): a box around each leaf's rows, since the outer leaves themselves have no edge."""

    def support(self, features: Features, action: Ints) -> Floats:
        """The logged rows near each state that took its `action`. It is 0 far from the log."""
        support = np.zeros(len(features))
        for first in range(0, len(features), BLOCK):
            rows = slice(first, first + BLOCK)
            for leaf in self.counts.trees.walk(features[rows]):
                inside = ((features[rows] >= self.low[leaf]) & (features[rows] <= self.high[leaf])).all(
                    axis=1
                )
                support[rows] += self.counts.table[leaf, action[rows]] * inside
        return support / len(self.counts.trees.roots)


def local_counts(data: Transitions, rng: np.random.Generator) -> LocalCounts:
    from surefoot.regress.classes.tree_kernels import boxes

    min_leaf = max(int(np.sqrt(data.rows) / 1.5), 3 * data.actions)  # a few rows for each action
    amounts = np.zeros(data.rows) if data.amounts is None else data.amounts.logged
    trees = grow_trees(data, amounts, [np.arange(data.rows)] * TREES, min_leaf, rng, GROWING_ROWS)
    leaves = trees.walk(data.features).take(data.state, axis=1)
    counts = group_sum((leaves * data.actions + data.action).ravel(), None, trees.leaves * data.actions)
    low, high = boxes(data.features, data.state.astype(np.uint32), leaves, trees.leaves)
    # The boxes are kept in half precision, whose rounding the margin must outweigh.
    margin = BOX_MARGIN * (high - low) + 0.002 * (1 + np.maximum(np.abs(low), np.abs(high)))
    table = counts.reshape(-1, data.actions).astype(np.float32)
    return LocalCounts(
        LeafAverage(trees, table), (low - margin).astype(np.float16), (high + margin).astype(np.float16)
    )
