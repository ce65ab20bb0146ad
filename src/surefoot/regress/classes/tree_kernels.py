"""Numba kernels that grow and walk extremely randomised trees (Geurts, Ernst and Wehenkel 2006).

A node sends a state to `child` if its `column` is at most `threshold`, and otherwise to `child + 1`.
Children come after their parent. A leaf has a negative column.

A node holds f(a) = level + advantage(a). Both are shrunk toward the parent's, with strengths of their
own: how good a state is can vary finely where which action is best varies slowly, or the reverse.
"""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel
from surefoot.regress.interface import Features

ATTEMPTS = 3
SPANNING_ROWS = 128
WALKERS = 16
BLOCK = 4096


@kernel(nogil=True, fastmath=True, error_model="numpy")
def grow(
    features: Features, state: Ints, action: Ints, target: Floats, actions: int, min_leaf: int, seed: int
) -> tuple[Ints, Floats, Ints]:
    """One tree. Each node draws a cut in every column, and takes one of those that matter most."""
    np.random.seed(seed)
    capacity, width = 2 * len(state) // min_leaf + 1, features.shape[1]
    column, child = np.full(capacity, -1, np.int32), np.zeros(capacity, np.int32)
    threshold = np.zeros(capacity, np.float32)
    order = np.arange(len(state)).astype(np.uint32)
    spare = np.empty_like(order)
    low, high, cut = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    # The last column of these stands for the whole node, and the others for the left of each cut.
    count, total = np.empty((actions, width + 1), np.float32), np.empty((actions, width + 1), np.float32)
    waiting, nodes = [(0, 0, len(state))], 1
    while waiting:
        node, begin, end = waiting.pop()
        size = end - begin
        if size < 2 * min_leaf:
            continue
        first, mean, square = target[order[begin]], 0.0, 0.0
        for place in range(begin, end):
            gap = target[order[place]] - first
            mean += gap
            square += gap * gap
        variance = square / size - (mean / size) ** 2
        mean, scale = first + mean / size, 1 / np.sqrt(variance) if variance > 1e-200 else 0.0
        best = -1
        for attempt in range(ATTEMPTS):
            # Some rows are enough to span a large node, unless what they span yields no cut.
            if attempt == 0 or size >= 2 * SPANNING_ROWS:
                low[:], high[:] = 1e30, -1e30
                for place in range(
                    begin, end, 1 if attempt == ATTEMPTS - 1 else max(size // SPANNING_ROWS, 1)
                ):
                    s = state[order[place]]
                    for c in range(width):
                        low[c], high[c] = min(low[c], features[s, c]), max(high[c], features[s, c])
            for c in range(width):
                cut[c] = low[c] + np.random.random() * (high[c] - low[c])
            count[:], total[:] = 0, 0
            for place in range(begin, end):
                row = order[place]
                s, a, y = state[row], action[row], np.float32((target[row] - mean) * scale)
                count[a, width] += 1
                total[a, width] += y
                for c in range(width):
                    left = np.float32(features[s, c] <= cut[c])
                    count[a, c] += left
                    total[a, c] += left * y
            best = _best_cut(count, total, size, min_leaf)
            if best >= 0:
                break
        if best < 0:
            continue
        # Rows keep their order, so that memory is read forward.
        middle = begin
        for place in range(begin, end):
            row = order[place]
            order[middle] = spare[place - middle] = row
            middle += features[state[row], best] <= cut[best]
        for place in range(middle, end):
            order[place] = spare[place - middle]
        column[node], threshold[node], child[node] = best, cut[best], nodes
        waiting.append((nodes + 1, middle, end))
        waiting.append((nodes, begin, middle))
        nodes += 2
    return column[:nodes], threshold[:nodes], child[:nodes]


@kernel(fastmath=True, error_model="numpy", inline="always")
def _best_cut(count: Floats, total: Floats, size: int, min_leaf: int) -> int:
    """Score each cut by two chi-squares: does it change an action's target, or how often it is taken?

    The second keeps a leaf from mixing states that the logger treats differently, which would confound
    its actions. A small random factor breaks ties.
    """
    best, best_score, whole = -1, -1.0, count.shape[1] - 1
    by_chance = 2 * len(count) + 6
    for c in range(whole):
        left = 0.0
        for a in range(len(count)):
            left += count[a, c]
        if left < min_leaf or size - left < min_leaf:
            continue
        share, score, habit = left / size, 1e-6, 0.0
        for a in range(len(count)):
            n, n_left = count[a, whole], count[a, c]
            if n > 0:
                habit += (n_left - share * n) ** 2 / (n * share * (1 - share))
            if 0 < n_left < n:
                score += (total[a, c] * n - n_left * total[a, whole]) ** 2 / (n * n_left * (n - n_left))
        score = (score + max(habit - by_chance, 0)) * (1 + np.random.random())
        if score > best_score:
            best, best_score = c, score
    return best


@kernel(nogil=True)
def walk(features: Features, roots: Ints, column: Ints, threshold: Floats, child: Ints) -> Ints:
    """(trees, states): the leaf that each state reaches, as the number that `child` holds for it."""
    leaves = np.empty(len(roots) * len(features), np.uint32)
    at, state = np.empty(WALKERS, np.uint32), np.empty(WALKERS, np.uint32)
    tree = s = 0
    # Several walks go side by side, so that the processor need not wait for each step of each.
    for first in range(0, len(leaves), WALKERS):
        walkers, moving = min(WALKERS, len(leaves) - first), True
        for w in range(walkers):
            at[w], state[w] = roots[tree], s
            tree, s = (tree, s + 1) if s + 1 < len(features) else (tree + 1, 0)
        while moving:
            moving = False
            for w in range(walkers):
                node = at[w]
                inner = column[node] >= 0
                right = features[state[w], np.uint32(column[node] * inner)] > threshold[node]
                at[w] = node + inner * (child[node] + right - node)
                moving |= inner
        for w in range(walkers):
            leaves[first + w] = child[at[w]]
    return leaves.reshape(len(roots), len(features))


@kernel(nogil=True, fastmath=True)
def average(table: Floats, leaves: Ints, offset: float, mean: Floats) -> None:
    """Set `mean` to `offset` plus the mean over trees of the rows of `table` that each state reaches."""
    (trees, states), outputs = leaves.shape, table.shape[1]
    total = np.empty((min(BLOCK, states), outputs), table.dtype)
    for first in range(0, states, BLOCK):
        block = min(BLOCK, states - first)
        total[:] = 0
        for tree in range(trees):
            for s, leaf in enumerate(leaves[tree, first : first + block]):
                for output in range(outputs):
                    total[s, output] += table[leaf, output]
        for s in range(block):
            for output in range(outputs):
                mean[first + s, output] = offset + total[s, output] / trees


@kernel(nogil=True, fastmath=True)
def boxes(features: Features, state: Ints, leaves: Ints, count: int) -> tuple[Floats, Floats]:
    """(leaves, columns): the least and the greatest value among each leaf's rows."""
    low = np.full((count, features.shape[1]), 1e30, np.float32)
    high = -low
    for row, s in enumerate(state):
        for leaf in leaves[:, row]:
            for c in range(features.shape[1]):
                low[leaf, c], high[leaf, c] = (
                    min(low[leaf, c], features[s, c]),
                    max(high[leaf, c], features[s, c]),
                )
    return low, high


@kernel(nogil=True, fastmath=True, error_model="numpy")
def node_sums(
    column: Ints,
    child: Ints,
    roots: Ints,
    nodes: Ints,
    action: Ints,
    by_action: Floats,
    plain: Floats,
    sums: Floats,
) -> None:
    """Add to each node's `sums` those of `by_action` for each action, and then of `plain` over them all."""
    actions = sums.shape[1] - 1
    for tree in range(len(roots)):
        for row in range(len(action)):
            node = nodes[tree, row]
            sums[node, action[row]] += by_action[row]
            sums[node, actions] += plain[row]
        end = roots[tree + 1] if tree + 1 < len(roots) else len(column)
        for node in range(end - 1, roots[tree] - 1, -1):
            if column[node] >= 0:
                left = child[node]
                for a in range(actions + 1):
                    sums[node, a] = sums[left, a] + sums[left + 1, a]


@kernel(nogil=True, fastmath=True, error_model="numpy")
def shrink(
    parent: Ints, leaf_nodes: Ints, counts: Floats, sums: Floats, level_rows: float, advantage_rows: float
) -> Floats:
    """(leaves, actions): f. A parent's level and advantages count as that many rows in each child."""
    actions = counts.shape[1] - 1
    fit = np.empty((len(parent) + 1, actions + 1), np.float32)
    fit[len(parent)] = 0
    m, m_level = np.float32(advantage_rows), np.float32(level_rows + 1e-9)
    for node in range(len(parent)):
        above, common = parent[node], np.float32(0)
        for a in range(actions):
            common += sums[node, a] - counts[node, a] * fit[above, a]
        common /= max(counts[node, actions], np.float32(1))
        level = sums[node, actions]
        for a in range(actions):
            n = counts[node, a]
            fit[node, a] = (sums[node, a] - n * common + m * fit[above, a]) / (n + m)
            level -= n * fit[node, a]
        fit[node, actions] = (level + m_level * fit[above, actions]) / (counts[node, actions] + m_level)
    table = np.empty((len(leaf_nodes), actions), np.float32)
    for leaf, node in enumerate(leaf_nodes):
        for a in range(actions):
            table[leaf, a] = fit[node, actions] + fit[node, a]
    return table
