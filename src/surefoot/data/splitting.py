"""Which episodes learn and which judge."""

from typing import NamedTuple, TypeGuard

import numpy as np

from surefoot.core.arrays import Bools
from surefoot.data.hashing import HashSplit, Purpose, how_many
from surefoot.data.log import Dataset, Log


def in_rounds(log: Dataset) -> TypeGuard[Log]:
    """Whether some episodes were gathered to a plan. Such a log is always in memory."""
    return isinstance(log, Log) and log.arm is not None


class Split(NamedTuple):
    training: Dataset
    judging: Dataset
    hash_split: HashSplit | None = None
    """It chose the judging episodes, unless their order did."""


def as_judged(log: Dataset, gamma: float, horizon: int | None) -> Dataset:
    """A single episode that does not really end is one long trajectory, to be split in time."""
    if log.episodes > 1 or log.rows == 1:
        return log
    whole = log.whole("a single episode")
    open_ended = not whole.ended[0] or (log.roles.terminal is None and (gamma < 1 or horizon is not None))
    return whole.loosened() if open_ended else whole


def split(log: Dataset, share: float, seed: int) -> Split:
    if in_rounds(log) or log.adaptive or log.bare_transitions:
        judges = hold_out(whole := log.whole(), share, seed)
        return Split(whole.take(np.flatnonzero(~judges)), whole.take(np.flatnonzero(judges)))
    hash_split = HashSplit.of(log, share, Purpose.HOLDOUT, seed)
    return Split(log.only(hash_split.others) if share else log, log.only(hash_split), hash_split)


def misses_every_success(training: Dataset, log: Dataset) -> bool:
    """Whether every training step pays alike, and only other episodes ever end in a way that is better."""
    (going, ending), (_, anywhere) = training.reward_spans, log.reward_spans
    if going.least != going.most or ending.most > going.most:
        return False
    # Where each step costs, merely ending is a success.
    return anywhere.most > going.most or (going.most < 0 and ending.most < going.most <= anywhere.most)


def hold_out(log: Log, share: float, seed: int) -> Bools:
    """Whole episodes, at least one on each side: at random, or the latest where the order matters.

    Where some were gathered to a plan, only the last round can judge. If that was a trial, all of it does,
    so that the policy learned is the one that was tried.
    """
    if not (fresh := log.last_round).all():
        if share and log.ends_in_trial:
            return fresh
        judges = np.zeros(log.episodes, dtype=np.bool_)
        wanted = share * log.episodes / fresh.sum()
        judges[fresh] = wanted >= 1 or hold_out(log.take(np.flatnonzero(fresh)), wanted, seed)
        return judges
    if log.adaptive or (log.bare_transitions and log.start_time is not None):
        return np.arange(log.episodes) >= log.episodes - how_many(log.episodes, share)
    return HashSplit.of(log, share, Purpose.HOLDOUT, seed)(log)
