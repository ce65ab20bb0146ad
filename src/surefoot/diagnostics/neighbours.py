"""Rows that lie near each other."""

import numpy as np

from surefoot.core.arrays import Floats, Ints

BLOCK = 192
"""Neighbours are sought among about this many rows, which keeps the time linear in the rows."""


def blocks_of(points: Floats, size: int) -> Ints:
    """(blocks, rows in each) of a k-d tree, which halves each block along its widest coordinate.

    Blocks hold from `size` to twice as many rows. A few rows stand twice, to make them all alike.
    """
    depth = max(len(points) // size, 1).bit_length() - 1
    width = -(-len(points) >> depth)
    blocks = (np.arange(width << depth) * len(points) // (width << depth))[None]
    for _ in range(depth):
        axis = points[blocks[:, :: blocks.shape[1] // 64 + 1]].var(axis=1).argmax(axis=1)
        order = np.argpartition(points[blocks, axis[:, None]], blocks.shape[1] // 2, axis=1)
        blocks = np.take_along_axis(blocks, order, axis=1).reshape(2 * len(blocks), -1)
    return blocks


def nearest_strangers(points: Floats, cluster: Ints, count: int) -> Ints:
    """(rows, count): near rows that belong to other clusters, or -1 where a block has too few."""
    found = np.empty((len(points), count), np.int64)
    for rows in blocks_of(points, BLOCK):
        near, own = points[rows], cluster[rows]
        distance = (near**2).sum(axis=1) - 2 * near @ near.T
        distance[own[:, None] == own] = np.inf
        places = np.arange(len(rows))
        for rank in range(count):
            best = distance.argmin(axis=1)
            found[rows, rank] = np.where(distance[places, best] < np.inf, rows[best], -1)
            distance[places, best] = np.inf
    return found
