"""Hashes of episodes. Format 1 policy files hold them, so they must never change.

A mark has two parts: 40 bits to look it up by, and 24 that say whether the rest agrees.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Hashes, splitmix64
from surefoot.data.hashing import HashSplit
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import Column, hash_labels, hash_numbers

LOW_BITS = np.uint64(24)


def mark(first: Hashes, second: Hashes) -> Hashes:
    return (first >> LOW_BITS << LOW_BITS) | (
        splitmix64(first ^ splitmix64(second)) >> (np.uint64(64) - LOW_BITS)
    )


def prefixes(log: Log, columns: tuple[Column, ...]) -> Hashes:
    """For each row, a hash of its episode's states, actions and rewards up to and including it."""
    from surefoot.data.kernels import running_hashes

    hashes = np.empty(log.rows, dtype=np.uint64)
    running_hashes(
        log.offsets, log.state, log.action, hash_numbers(log.reward), *_words(log, columns), hashes
    )
    return hashes


def contents(log: Log) -> Hashes:
    """That hash of each whole episode."""
    return prefixes(log, log.states.columns)[log.offsets[1:] - 1]


def openings(log: Log, columns: tuple[Column, ...], par: float) -> Hashes:
    """A hash of each episode's first two decisions, and of whether the first paid above `par`.

    It outlasts a change in the rewards' units, and most other edits.
    """
    states, actions = _words(log, columns)
    first, second = log.offsets[:-1], log.offsets[:-1] + (log.lengths > 1)
    words = splitmix64((states[log.state[first]] ^ actions[log.action[first]]) + (log.reward[first] > par))
    return words ^ states[log.state[second]] ^ splitmix64(actions[log.action[second]])


def par_of(*logs: Dataset) -> float:
    """A little above the mean reward, so that rounding decides nothing."""
    sums = np.sum(
        [log.total(lambda part: (part.reward.sum(), np.abs(part.reward).sum())) for log in logs], axis=0
    )
    return float((sums[0] + 1e-9 * sums[1]) / sum(log.rows for log in logs))


def swapped_ids(log: Log) -> Hashes:
    """Each episode under the id of another that began alike, which shows how many match by chance."""
    began = (log.starts * len(log.actions) + log.action[log.offsets[:-1]]).astype(np.uint64)
    order = np.argsort(began << np.uint64(32) | splitmix64(log.episode_key) & np.uint64(2**32 - 1))
    ids = np.empty_like(log.episode_key)
    ids[order] = np.roll(log.episode_key[order], 1)
    return ids


def _words(log: Log, columns: tuple[Column, ...]) -> tuple[Hashes, Hashes]:
    return log.states.recode(columns).keys, hash_labels(map(str, log.actions)).copy()


@dataclass(frozen=True, eq=False)
class Fingerprints:
    by_rows: Hashes
    """Sorted: a mark of each training episode's rows and its id."""
    by_id: Hashes
    """Sorted: a mark of its id and its opening."""
    source: int
    """A hash of the whole log that they came from, whatever its order and ids."""
    held_out: HashSplit | None = None
    """If only a sample of the training episodes is marked, what chose the ids that did not train."""
