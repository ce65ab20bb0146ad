"""The first things to know of a log. Each is worked out for a partition, and adds up over partitions."""

from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Floats, Ints
from surefoot.core.reducers import Span, Sums


class EpisodeStats(NamedTuple):
    by_length: Sums
    """The episodes of each length; and of those, how many ended, and how many stop at an unknown state."""
    starts: Sums

    @classmethod
    def of(cls, lengths: Ints, starts: Ints, last: Ints) -> "EpisodeStats":
        """`last` is the next state of each episode's last row."""
        return cls(Sums.of(lengths, last == TERMINATED, last == UNKNOWN_NEXT), Sums.of(starts))

    @property
    def lengths(self) -> Ints:
        return self.by_length.keys

    @property
    def stopped(self) -> Floats:
        """How many episodes have each of `lengths`."""
        return self.by_length.n

    @property
    def ended(self) -> Floats:
        return self.by_length.columns[0]

    @property
    def cut_off(self) -> Floats:
        return self.by_length.columns[1]

    @property
    def episodes(self) -> int:
        return int(self.stopped.sum())

    @property
    def rows(self) -> int:
        return int(self.lengths @ self.stopped)

    @property
    def longest(self) -> int:
        return int(self.lengths[-1])

    @property
    def median_length(self) -> float:
        middle = (self.episodes - 1) // 2, self.episodes // 2
        return float(self.lengths[np.searchsorted(self.stopped.cumsum(), middle, "right")].mean())

    def start_value(self, values: Floats) -> float:
        """The mean of one value a state, over the starts."""
        return float(self.starts.n @ values[self.starts.keys] / self.episodes)


class RewardSpans(NamedTuple):
    going: Span
    ending: Span
    """On the rows that end an episode."""

    @classmethod
    def of(cls, reward: Floats, next_state: Ints) -> "RewardSpans":
        ends = next_state == TERMINATED
        return cls(Span.of(reward[~ends]), Span.of(reward[ends]))

    @property
    def both(self) -> Span:
        return self.going + self.ending
