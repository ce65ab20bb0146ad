"""Episodes of a new policy, pieced together from logged transitions; see docs/methods/guarantee.md."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints, changes, sort_with_order
from surefoot.core.jit import kernel, splitmix64_word
from surefoot.core.task import ReturnBounds, TimeStructure
from surefoot.data.log import Dataset, Log
from surefoot.data.statistics import EpisodeStats
from surefoot.policy import PolicyTable

TAIL = 1e-3
"""A replay stops once γᵗ is this small, and leaves the rows to others."""
OVERRUN = 4
"""Undiscounted, it stops at this many times the longest logged episode."""


class Queues(NamedTuple):
    """A stretch of the stream. Queue k is `first[k]` to `first[k + 1]`, of one (phase, state, action)."""

    keys: Ints
    first: Ints
    position: Ints
    reward: Floats
    next_state: Ints


def replayed_returns(
    log: Dataset,
    starts: Ints,
    policy_table: PolicyTable,
    timing: TimeStructure,
    ranges: ReturnBounds,
    seed: int,
) -> Floats:
    """One return for each of `starts`, never above that of an independent episode of the policy."""
    state, taken, earned = starts.astype(np.int64), np.zeros(len(starts), np.int64), np.zeros(len(starts))
    steps = np.arange(replay_steps(timing, log))
    phase, discount = timing.phase(steps), timing.gamma**steps
    rule, cumulative = (
        np.ascontiguousarray(policy_table.index, dtype=np.int64),
        policy_table.table.cumsum(axis=1),
    )
    salt = np.random.default_rng([seed, 1]).integers(2**64, dtype=np.uint64)
    for queues in log.stream(partial(_queues, timing, log.stats, _ever_taken(policy_table))):
        _replay(state, taken, earned, rule, cumulative, phase, discount, salt, *queues)
    return np.where(state == TERMINATED, earned, ranges.lowest(earned, taken))


def replay_steps(timing: TimeStructure, log: Dataset) -> int:
    fading = (
        OVERRUN * log.stats.longest
        if timing.gamma == 1
        else math.ceil(math.log(TAIL) / math.log(timing.gamma))
    )
    return int(min(timing.horizon or fading, fading if timing.gamma < 1 else math.inf, log.rows))


def usable_rows(part: Log, stats: EpisodeStats) -> Bools:
    """All rows, but for a step at which the whole log stops following episodes: it goes, endings too."""
    if part.bare_transitions or stats.cut_off[-1] <= 1:
        return np.ones(part.rows, dtype=np.bool_)
    return part.step != stats.longest - 1


def _ever_taken(policy_table: PolicyTable) -> Bools:
    """For each s·A + a, whether any rule may take it."""
    possible = policy_table.table > 0
    taken = possible[policy_table.index[0]]
    for rule in policy_table.index[1:]:
        taken |= possible[rule]
    return taken.ravel()


def _queues(timing: TimeStructure, stats: EpisodeStats, taken: Bools, part: Log) -> Queues:
    rows = np.flatnonzero(usable_rows(part, stats) & taken[pair := part.pair])
    key: Ints = pair[rows] + (timing.phase(part.step[rows]) * len(taken) if timing.phases > 1 else 0)
    key, order = sort_with_order(key)
    rows, first = rows[order], np.flatnonzero(changes(key))
    after = part.next_state[rows].astype(np.int64, copy=False)
    return Queues(key[first], np.append(first, len(rows)), rows, part.reward[rows], after)


@kernel(nogil=True)
def _replay(
    states: Ints,
    taken: Ints,
    earned: Floats,
    rule: Ints,
    cumulative: Floats,
    phase: Ints,
    discount: Floats,
    salt: np.uint64,
    keys: Ints,
    first: Ints,
    position: Ints,
    reward: Floats,
    next_state: Ints,
) -> None:
    """Take each replay as far as these queues allow. One that finds no row waits for the next stretch."""
    actions = cumulative.shape[1]
    unused = np.empty(len(position) + 1, dtype=np.int64)  # leads to the next row that nobody has taken
    for row in range(len(unused)):
        unused[row] = row
    left = np.zeros(rule.shape[1], dtype=np.int64)  # most replays wait in a state with no rows left
    for queue in range(len(keys)):
        left[keys[queue] // actions % len(left)] += first[queue + 1] - first[queue]
    for replay in range(len(states)):
        state, step, latest = states[replay], taken[replay], -1
        while state >= 0 and step < len(phase) and left[state]:
            # The draw follows from the replay and the step, so a waiting replay keeps its action.
            word = splitmix64_word(salt + np.uint64(replay * len(phase) + step))  # type: ignore[arg-type]
            draw, mix = (word >> np.uint64(11)) / 2.0**53, rule[min(step, len(rule) - 1), state]
            action = _first_above(cumulative[mix], 0, actions, draw)  # type: ignore[arg-type]
            key = (phase[step] * rule.shape[1] + state) * actions + action
            queue = _first_above(keys, 0, len(keys), key - 1)
            if action == actions or queue == len(keys) or keys[queue] != key:
                break
            row, stop = _next_unused(unused, first[queue]), first[queue + 1]
            if row < stop:
                row = _next_unused(unused, _first_above(position, row, stop, latest))
            if row >= stop:
                break
            unused[row] = row + 1
            left[state] -= 1
            earned[replay] += discount[step] * reward[row]
            state, latest, step = next_state[row], position[row], step + 1
        states[replay], taken[replay] = state, step


@njit(inline="always")
def _next_unused(unused: Ints, row: int) -> int:
    while unused[row] != row:
        unused[row] = unused[unused[row]]
        row = unused[row]
    return row


@njit(inline="always")
def _first_above(values: Ints | Floats, low: int, high: int, bar: float) -> int:
    while low < high:
        middle = (low + high) // 2
        if values[middle] > bar:
            high = middle
        else:
            low = middle + 1
    return low
