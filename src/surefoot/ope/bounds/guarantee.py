"""Finite-sample bounds: under a new policy's value, and over the logger's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints
from surefoot.core.reducers import Sums
from surefoot.core.task import ReturnBounds, Task
from surefoot.data.hashing import stream_order
from surefoot.data.log import Dataset, Log
from surefoot.ope.behaviour_value import as_one_action
from surefoot.ope.bounds.betting import lower_bound, tally_of
from surefoot.ope.bounds.replay import replayed_returns
from surefoot.ope.scores import cumulative_weights
from surefoot.policy import PolicyTable

MAX_REPLAYS = 4_000_000
"""They are all held at once. This many pin a mean to a few thousandths of the returns' spread."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Non-negative `gains`, each at most a draw whose mean is the value less `floor`; or a tally of them."""

    floor: float
    gains: Floats | Sums

    def bound(self, delta: float) -> float:
        return self.floor + lower_bound(self.gains, delta)


def replay_evidence(log: Dataset, policy_table: PolicyTable, task: Task, seed: int) -> Evidence:
    fixed, ranges = task.fixed_starts, task.ranges
    starts = _starts(log) if fixed is None else np.repeat(fixed, min(log.rows, MAX_REPLAYS))
    returns = replayed_returns(log, starts, policy_table, task.timing, ranges, seed)
    return Evidence(ranges.floor, returns - ranges.floor)


def weighted_evidence(log: Dataset, policy_table: PolicyTable, task: Task) -> Evidence:
    return Evidence(task.ranges.floor, log.total(partial(_weighted_gains, policy_table, task.ranges)))


def logged_ceiling(log: Dataset, task: Task, delta: float, seed: int, markov: bool) -> float:
    """An upper bound on the logger's value: a lower bound for the negated rewards."""
    task, evidence = replace(task, ranges=task.ranges.mirrored()), []
    if not log.bare_transitions:
        evidence.append(Evidence(task.ranges.floor, log.total(partial(_negated_gains, task.ranges))))
    if markov and not log.adaptive and not log.is_complete(task.timing.horizon):
        negated = log.each(lambda part: replace(part, reward=-part.reward))
        evidence.append(replay_evidence(*as_one_action(negated), task, seed))
    return -max((part.bound(delta / len(evidence)) for part in evidence), default=task.ranges.floor)


def _starts(log: Dataset) -> Ints:
    """In the order of the stream."""
    if isinstance(log, Log):  # no rows need moving
        return (log.starts if log.adaptive else log.starts[stream_order(log.episode_key)])[:MAX_REPLAYS]
    starts: list[Ints] = []
    for found in log.stream(lambda part: part.starts):
        starts.append(found)
        if sum(map(len, starts)) >= MAX_REPLAYS:
            break
    return np.concatenate(starts)[:MAX_REPLAYS]


def _weighted_gains(policy_table: PolicyTable, ranges: ReturnBounds, log: Log) -> Sums:
    """Each step raises the worst return still possible; that rise is weighted by ρ₀…ρ_t."""
    log = log.first_steps(ranges.horizon)
    earned = log.running(log.discounted(ranges.gamma))
    worst = np.where(log.next_state == TERMINATED, earned, ranges.lowest(earned, log.step + 1))
    rise = worst - np.where(log.step == 0, ranges.floor, np.roll(worst, 1))
    ratio = policy_table.probability(log.step, log.state, log.action) / np.maximum(log.probabilities, 1e-300)
    return tally_of(log.by_episode(cumulative_weights(log.offsets, ratio) * rise))


def _negated_gains(mirrored: ReturnBounds, log: Log) -> Sums:
    log = log.first_steps(mirrored.horizon)
    earned = -log.returns(mirrored.gamma)
    return tally_of(np.where(log.ended, earned, mirrored.lowest(earned, log.lengths)) - mirrored.floor)
