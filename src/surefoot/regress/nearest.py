"""The nearest of some points."""

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.regress.interface import Features

BLOCK = 4096
"""Queries at a time, which bounds the matrix of distances."""


def nearest(points: Features, queries: Features) -> Ints:
    """For each query, the place of its nearest point: argmin of |p|²/2 − q·p."""
    half_square = (points * points).sum(axis=1) / 2
    blocks = (queries[first : first + BLOCK] for first in range(0, max(len(queries), 1), BLOCK))
    return np.concatenate([(half_square - block @ points.T).argmin(axis=1) for block in blocks])
