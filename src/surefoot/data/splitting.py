"""Which episodes learn and which judge. Every split of a log comes from here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, TypeGuard

import numpy as np

from surefoot.core.arrays import Bools, Ints
from surefoot.data.hashing import HashSplit, Purpose, how_many
from surefoot.data.log import Choice, Dataset, Log

FOLDS, FEWER_FOLDS, FEWER_FOLDS_ROWS = 5, 3, 150_000
"""With five folds each policy sees most of what the saved one does. On a large log, three are as good."""


def in_rounds(log: Dataset) -> TypeGuard[Log]:
    """Whether some episodes were gathered to a plan. Such a log is always in memory."""
    return isinstance(log, Log) and log.arm is not None


class Split(NamedTuple):
    train: Dataset
    test: Dataset
    hash_split: HashSplit | None = None
    """It chose the test episodes, if one cut of their hashes did."""


class Splitter(Protocol):
    def splits(self, log: Dataset) -> Iterator[Split]: ...


@dataclass(frozen=True)
class Holdout:
    """One split: by the hash of the id, or by time or by round where the order matters."""

    share: float
    seed: int

    def splits(self, log: Dataset) -> Iterator[Split]:
        if order_matters(log) or log.bare_transitions:
            test = _held_out(whole := log.whole(), self.share, self.seed)
            yield Split(whole.take(np.flatnonzero(~test)), whole.take(np.flatnonzero(test)))
        else:
            chosen = HashSplit.of(log, self.share, Purpose.HOLDOUT, self.seed)
            yield Split(log.only(chosen.others) if self.share else log, log.only(chosen), chosen)


@dataclass(frozen=True)
class KFold:
    """Folds of equal size, by the hash of the id. There are fewer if the ids are too few."""

    cuts: tuple[HashSplit, ...]

    @classmethod
    def of(cls, log: Dataset, seed: int, count: int | None = None) -> "KFold":
        count = count or (FOLDS if log.rows <= FEWER_FOLDS_ROWS else FEWER_FOLDS)
        found = HashSplit.at(log, [fold / count for fold in range(count)], Purpose.FOLDS, seed)
        return cls(tuple(dict.fromkeys(found)))

    @property
    def count(self) -> int:
        return len(self.cuts)

    def fold_of(self, log: Log) -> Ints:
        cuts = np.array([cut.cut for cut in self.cuts[1:]], dtype=np.uint64)
        return np.searchsorted(cuts, self.cuts[0].hashes(log), "right")

    def choices(self) -> list[Choice]:
        return [partial(self._is_in, fold, True) for fold in range(self.count)]

    def training_sets(self, log: Dataset) -> Iterator[Dataset]:
        return (log.only(partial(self._is_in, fold, False)) for fold in range(self.count))

    def splits(self, log: Dataset) -> Iterator[Split]:
        return map(Split, self.training_sets(log), map(log.only, self.choices()))

    def _is_in(self, fold: int, wanted: bool, log: Log) -> Bools:
        return (self.fold_of(log) == fold) == wanted


def order_matters(log: Dataset) -> bool:
    """Whether earlier episodes shaped later ones, so that only later ones can judge."""
    return in_rounds(log) or log.adaptive or (log.bare_transitions and log.whole().start_time is not None)


def as_judged(log: Dataset, gamma: float, horizon: int | None) -> Dataset:
    """A single episode that does not really end is one long trajectory, to be split in time."""
    if log.episodes > 1 or log.rows == 1:
        return log
    whole = log.whole("a single episode")
    open_ended = not whole.ended[0] or (log.roles.terminal is None and (gamma < 1 or horizon is not None))
    return whole.loosened() if open_ended else whole


def _held_out(log: Log, share: float, seed: int) -> Bools:
    """Whole episodes, at least one on each side: at random, or the latest where the order matters.

    Where some were gathered to a plan, only the last round can judge. If that was a trial, all of it does,
    so that the policy learned is the one that was tried.
    """
    if not (fresh := log.last_round).all():
        if share and log.ends_in_trial:
            return fresh
        judges = np.zeros(log.episodes, dtype=np.bool_)
        wanted = share * log.episodes / fresh.sum()
        judges[fresh] = wanted >= 1 or _held_out(log.take(np.flatnonzero(fresh)), wanted, seed)
        return judges
    if log.adaptive or (log.bare_transitions and log.start_time is not None):
        return np.arange(log.episodes) >= log.episodes - how_many(log.episodes, share)
    return HashSplit.of(log, share, Purpose.HOLDOUT, seed)(log)
