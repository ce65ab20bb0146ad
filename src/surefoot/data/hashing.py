"""Random choices of episodes that follow from their ids, and so are the same however a log is divided."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np

from surefoot.core.arrays import Bools, Hashes, Ints, distinct, splitmix64

HASHES = 2**64
MAX_EXACT = 1_000_000
"""Up to this many episodes a share is exact. Beyond, chance is as good."""


class Keyed(Protocol):
    """Some episodes, with the key that places each in a split."""

    @property
    def episode_key(self) -> Hashes: ...
    @property
    def split_key(self) -> Hashes: ...


class Partitioned(Protocol):
    @property
    def episodes(self) -> int: ...
    @property
    def shared_ids(self) -> bool: ...
    def map(self, work: Callable[[Keyed], Hashes]) -> Iterator[Hashes]: ...


class Purpose(IntEnum):
    HOLDOUT = 0
    SAMPLE = 1
    FOLDS = 2
    MARKS = 3
    REFIT = 4


@dataclass(frozen=True)
class HashSplit:
    """Chooses the episodes whose hash is below `cut`. Policy files hold one, so hashes must not change."""

    salt: int
    cut: int

    @classmethod
    def of(cls, log: Partitioned, share: float, purpose: Purpose, seed: int = 0) -> "HashSplit":
        """About `share` of the ids; if that is above 0, at least one, but never all."""
        return cls.at(log, [share], purpose, seed)[0]

    @classmethod
    def at(cls, log: Partitioned, shares: Sequence[float], purpose: Purpose, seed: int) -> list["HashSplit"]:
        """`of`, for several shares."""
        salt = (seed * 256 + purpose) % HASHES
        nominal = [cls(salt, min(int(share * HASHES), HASHES - 1)) for share in shares]
        if log.episodes > MAX_EXACT and not log.shared_ids:
            return nominal
        found: list[Hashes] = []
        for hashes in log.map(cls(salt, 0).hashes):
            found.append(hashes)
            if sum(map(len, found)) > 2 * MAX_EXACT:
                found = [distinct(np.concatenate(found))]
                if len(found[0]) > MAX_EXACT:
                    return nominal
        if not 0 < len(hashes := distinct(np.concatenate(found))) <= MAX_EXACT:
            return nominal
        return [cls(salt, int(hashes[how_many(len(hashes), share)])) for share in shares]

    def __call__(self, log: Keyed) -> Bools:
        return self.hashes(log) < np.uint64(self.cut)

    def others(self, log: Keyed) -> Bools:
        return ~self(log)

    def hashes(self, log: Keyed) -> Hashes:
        """A group stays on one side of every split.

        A sample is of episodes, as groups may be few and large.
        """
        keys = log.episode_key if self.salt % 256 == Purpose.SAMPLE else log.split_key
        return splitmix64(splitmix64(keys) ^ splitmix64(np.array([self.salt], dtype=np.uint64)))


def how_many(units: int, share: float) -> int:
    return min(max(round(share * units), 1), units - 1) if share else 0


def stream_order(keys: Hashes) -> Ints:
    return np.argsort(splitmix64(keys))


def stretch_of(keys: Hashes, stretches: int) -> Ints:
    """Which of so many equal stretches of the stream's order each key falls in."""
    return (splitmix64(keys) >> np.uint64(32)).astype(np.int64) * stretches >> 32


def group_of(keys: Hashes, groups: int) -> Ints:
    """A random group for each key, which owes nothing to its stretch."""
    return (splitmix64(keys) % np.uint64(groups)).astype(np.int64)
