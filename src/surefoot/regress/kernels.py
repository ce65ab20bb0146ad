"""Numba kernels for scaling and pessimism. An infinite width marks an action that may not be taken."""

import numpy as np
from numba import njit

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel
from surefoot.regress.interface import Features

MIN_SUPPORT = 0.5

LINEAR_WITHIN = 6.0
"""Beyond this many spreads from the centre, numbers are on a log scale, so no outlier dwarfs the rest."""


@kernel()
def leaf_width(counts: Floats) -> Floats:
    """How much larger each action's standard error is than the commonest action's, for unit noise."""
    width = np.empty(counts.shape)
    for s in range(len(counts)):
        most = _most(counts, s)
        # Counts that differ only by chance are treated alike, or the penalty would itself be noise.
        common = max(most - 2 * np.sqrt(most), 0.75 * most)
        for a in range(counts.shape[1]):
            width[s, a] = 1 / np.sqrt(min(counts[s, a], common) + 1) - 1 / np.sqrt(common + 1)
    return width


@kernel()
def bar_unsupported(width: Floats, counts: Floats) -> None:
    """Rule out the actions with too few rows nearby. Where all have, the best supported are kept."""
    for s in range(len(counts)):
        least = min(_most(counts, s), MIN_SUPPORT)
        for a in range(counts.shape[1]):
            if counts[s, a] < least:
                width[s, a] = np.inf


@kernel()
def lowered(q: Floats, width: Floats, penalty: float) -> Floats:
    """q − penalty · width."""
    scores = np.empty(q.shape)
    for s in range(len(q)):
        for a in range(q.shape[1]):
            scores[s, a] = _lowered(q[s, a], width[s, a], penalty)
    return scores


@kernel()
def best_values(q: Floats, width: Floats, penalty: float) -> Floats:
    """max_a q − penalty · width."""
    best = np.full(len(q), -np.inf)
    for s in range(len(q)):
        for a in range(q.shape[1]):
            best[s] = max(best[s], _lowered(q[s, a], width[s, a], penalty))
    return best


@kernel(boundscheck=True)  # the box may have come from a file
def charge_outside(q: Floats, points: Floats, low: Floats, high: Floats, price: float) -> None:
    """Lower each q by `price` times its point's distance from the box."""
    for s in range(len(points)):
        for c in range(points.shape[1]):
            q[s, 0] -= price * max(low[c] - points[s, c], points[s, c] - high[c], 0.0)


@njit(inline="always")
def _lowered(q: float, width: float, penalty: float) -> float:
    return q - penalty * width if width < np.inf else -np.inf


@njit(inline="always")
def _most(counts: Floats, s: int) -> float:
    most = -np.inf
    for a in range(counts.shape[1]):
        most = max(most, counts[s, a])
    return most


@kernel(boundscheck=True, error_model="numpy")  # the columns may have come from a file
def standardise(values: Floats, columns: Ints, centre: Floats, spread: Floats, features: Features) -> None:
    """Fill the first `features` from those `columns` of `values`. A blank goes to the centre."""
    for row in range(len(values)):
        for place, column in enumerate(columns):
            z = (values[row, column] - centre[place]) / spread[place]
            if abs(z) > LINEAR_WITHIN:
                z = np.sign(z) * (LINEAR_WITHIN + np.log1p(min(abs(z) - LINEAR_WITHIN, 1e300)))
            features[row, place] = 0.0 if np.isnan(z) else z
