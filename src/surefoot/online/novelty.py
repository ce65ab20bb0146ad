"""A bonus for reaching states unlike those seen, while hardly any episode has shown what is rewarded."""

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, distinct
from surefoot.online.buffer import Experience
from surefoot.regress.interface import Features, at_most

MAX_WEIGHT = 0.5
"""As a share of the usual reward. Below 1, so that where every step costs, the end is still the goal."""
ENOUGH_SIGNALS = 20
"""The bonus fades to nothing as this many episodes come to tell good from bad."""
ANCHORS, NEIGHBOUR = 500, 3
"""A state's novelty is its distance to the third nearest of that many rows, evenly spaced."""
BLOCK = 8192


def novelty_weight(rows: Experience) -> float:
    """An episode is a signal if a reward in it is not the usual one, or if it ends a run of paid steps."""
    reward = rows["reward"]
    usual = float(np.median(reward))
    signals = distinct(rows["episode"][(reward != usual) | ((rows["outcome"] == TERMINATED) & (usual != 0))])
    unit = abs(usual) or float(np.abs(reward).mean()) or 1.0
    return MAX_WEIGHT * unit * max(1 - len(signals) / ENOUGH_SIGNALS, 0.0)


def novelty(features: Features) -> Floats:
    """Of each row among the others, from 0 to 1."""
    anchors = at_most(features, ANCHORS)
    nth, lengths = min(NEIGHBOUR, len(anchors)) - 1, (anchors**2).sum(axis=1)
    squares = [
        np.partition(lengths - 2 * block @ anchors.T, nth, axis=1)[:, nth] + (block**2).sum(axis=1)
        for block in np.array_split(features, len(features) // BLOCK + 1)
    ]
    distance = np.sqrt(np.concatenate(squares).clip(0))
    return distance / (distance.max() or 1.0)
