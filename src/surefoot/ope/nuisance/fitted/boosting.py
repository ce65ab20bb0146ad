"""Out-of-fold predictions of gradient-boosted trees (Friedman 2002), for several targets at once."""

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.jit import kernel

BINS = 32
RATE, ROUNDS, PATIENCE = 0.2, 80, 5
LEAF_ROWS = 5
"""The fewest rows in a leaf, and how many rows' worth of shrinkage its mean gets."""


def boosted_out_of_fold(ranks: Floats, targets: Floats, teaches: Bools, fold: Ints, folds: int) -> Floats:
    """(cases, targets). `ranks` lie in [0, 1], and `targets` have mean 0 on the rows that teach.

    All folds grow in step, and stop together once their held-out error no longer falls.
    """
    bins, rows = np.minimum(ranks * BINS, BINS - 1).astype(np.uint8), np.flatnonzero(teaches)
    depth = int(np.clip(np.log10(max(len(rows), 1)) * 1.5 - 1.5, 2, 6))
    sample = max(min(len(rows) // 2, 1500), len(rows) // 8, 1)
    residuals = np.repeat(targets[rows][None].astype(np.float32), folds, axis=0)
    return _boost(bins, bins[rows], residuals, fold, fold[rows], depth, sample)


@kernel(fastmath=True, nogil=True, error_model="numpy")
def _boost(
    bins: Ints, taught: Ints, residuals: Floats, fold: Ints, taught_fold: Ints, depth: int, sample: int
) -> Floats:
    np.random.seed(0)
    folds, rows, outputs = residuals.shape
    column = np.zeros((ROUNDS, folds, 1 << depth), np.int64)
    cut = np.zeros((ROUNDS, folds, 1 << depth), np.int64)
    value = np.zeros((ROUNDS, folds, 1 << depth, outputs), np.float32)
    drawn, best, kept = np.empty(sample, np.int64), 0.0, 0
    for row in range(rows):
        for output in range(outputs):
            best += residuals[0, row, output] ** 2
    for tree in range(ROUNDS if rows else 0):
        loss = 0.0
        for k in range(folds):
            count = 0
            for _ in range(sample):
                drawn[count] = np.random.randint(rows)
                count += taught_fold[drawn[count]] != k
            _grow(taught, residuals[k], drawn[:count], depth, column[tree, k], cut[tree, k], value[tree, k])
            for row in range(rows):
                leaf = _leaf(taught, row, column, cut, tree, k, depth)
                for output in range(outputs):
                    residuals[k, row, output] -= value[tree, k, leaf, output]
                    loss += (taught_fold[row] == k) * residuals[k, row, output] ** 2
        if loss < best * 0.999:
            best, kept = loss, tree + 1
        elif tree + 1 - kept >= PATIENCE:
            break
    predictions = np.zeros((len(bins), outputs))
    for case in range(len(bins)):
        for tree in range(kept):
            leaf = _leaf(bins, case, column, cut, tree, fold[case], depth)
            for output in range(outputs):
                predictions[case, output] += value[tree, fold[case], leaf, output]
    return predictions


@kernel(inline="always")
def _leaf(bins: Ints, row: int, column: Ints, cut: Ints, tree: int, fold: int, depth: int) -> int:
    node = 1
    for _ in range(depth):
        node = 2 * node + (bins[row, column[tree, fold, node]] > cut[tree, fold, node])
    return node - (1 << depth)


@kernel(fastmath=True, nogil=True, error_model="numpy")
def _grow(
    bins: Ints, residuals: Floats, rows: Ints, depth: int, column: Ints, cut: Ints, value: Floats
) -> None:
    """One full tree, level by level. Node n has the children 2n and 2n + 1; an unsplit one sends all left."""
    width, outputs = bins.shape[1], residuals.shape[1]
    node = np.zeros(len(rows), np.int64)
    for level in range(depth):
        sums = np.zeros((1 << level, width, BINS, outputs + 1), np.float32)
        for place, row in enumerate(rows):
            for c in range(width):
                sums[node[place], c, bins[row, c], outputs] += 1
                for output in range(outputs):
                    sums[node[place], c, bins[row, c], output] += residuals[row, output]
        for own in range(1 << level):
            best, at = 0.0, (1 << level) + own
            cut[at] = BINS
            for c in range(width):
                for b in range(1, BINS):
                    for output in range(outputs + 1):
                        sums[own, c, b, output] += sums[own, c, b - 1, output]
                for b in range(BINS - 1):
                    left = sums[own, c, b, outputs]
                    right = sums[own, c, BINS - 1, outputs] - left
                    if min(left, right) >= LEAF_ROWS:
                        score = 0.0
                        for output in range(outputs):
                            part = sums[own, c, b, output]
                            rest = sums[own, c, BINS - 1, output] - part
                            score += part**2 / (left + LEAF_ROWS) + rest**2 / (right + LEAF_ROWS)
                        if score > best:
                            best, column[at], cut[at] = score, c, b
        for place, row in enumerate(rows):
            at = (1 << level) + node[place]
            node[place] = 2 * node[place] + (bins[row, column[at]] > cut[at])
    size = np.zeros(1 << depth)
    for place in range(len(rows)):
        size[node[place]] += 1
    for place, row in enumerate(rows):
        for output in range(outputs):
            value[node[place], output] += RATE * residuals[row, output] / (size[node[place]] + LEAF_ROWS)
