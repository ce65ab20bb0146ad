"""V(s') for every row, also for those that were cut off.

Dropping cut-off rows while keeping the ones that ended would tilt the fit toward ending. So a cut-off
row borrows: its value changes as it did for the nearest state that took the same action and went on.
"""

import numpy as np

from surefoot.core.arrays import UNKNOWN_NEXT, Floats, Ints, group_sum, index_of
from surefoot.regress.interface import Transitions, at_most
from surefoot.regress.nearest import nearest

MAX_DONORS = 2048
"""For each action. A search among more would be slow, and find one little nearer."""


class NextValueImputer:
    def __init__(self, data: Transitions) -> None:
        self._goes_on = (data.next_state >= 0) | (data.next_state == UNKNOWN_NEXT)
        self._next = np.where(data.next_state >= 0, data.next_state, data.state)
        self._cut = np.flatnonzero(data.next_state == UNKNOWN_NEXT)
        if len(self._cut):
            known = np.flatnonzero(data.next_state >= 0)
            pairs, self._donor = np.unique(_donors(data, self._cut, known), return_inverse=True)
            group = index_of(pairs, data.pair[known])
            rows, self._group = known[group >= 0], group[group >= 0]
            self._before, self._after = data.state[rows], data.next_state[rows]
            self._sizes = np.maximum(group_sum(self._group, None, len(pairs)), 1)

    @property
    def exist(self) -> bool:
        return bool(self._goes_on.any())

    def values(self, v: Floats, low: Floats, high: Floats) -> Floats:
        """V(s') for each row, and 0 after an ending. Borrowed values stay within `low` and `high`."""
        following = v[self._next] * self._goes_on
        if len(self._cut):
            change = group_sum(self._group, v[self._after] - v[self._before], len(self._sizes)) / self._sizes
            borrowed = following[self._cut] + change[self._donor]
            following[self._cut] = np.clip(borrowed, low.min(), high.max())
        return following


def _donors(data: Transitions, cut: Ints, known: Ints) -> Ints:
    """The (s, a) that each cut-off row borrows from: its own, if that ever went on or nothing did."""
    donor, offered = data.pair[cut], np.unique(data.pair[known])
    needy = index_of(offered, donor) < 0
    for action in np.unique(data.action[cut[needy]]):
        pairs = offered[offered % data.actions == action]
        if len(pairs):
            pairs = at_most(pairs, MAX_DONORS)
            asking = np.flatnonzero(needy & (data.action[cut] == action))
            near = nearest(data.features[pairs // data.actions], data.features[data.state[cut[asking]]])
            donor[asking] = pairs[near]
    return donor
