"""The value of the behaviour policy: its observed returns, and a model for the tails of cut-off episodes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints, group_sum, safe_divide
from surefoot.core.task import Task
from surefoot.data.log import Dataset, Log
from surefoot.ope.estimate import Estimate, Moments, cluster_robust, extreme_returns
from surefoot.ope.nuisance.interface import Tails
from surefoot.policy import PolicyTable

AnyLog = TypeVar("AnyLog", bound=Dataset)
LATE_SHARES = (0.0, 0.25, 0.5, 0.75)
"""The behaviour policy may have settled once this share of the rows is past."""
CHANGED = 3.3
"""In standard errors. A false alarm costs data, and not validity."""
TESTED_ACTIONS = 4


def behaviour_value(log: Dataset, task: Task, tails: Tails | None = None, settled: int = 0) -> Estimate:
    """Episodes cut off before the step `settled` are completed by those that went on; others by `tails`."""
    remaining: Floats = np.zeros(0)
    inflation = 1.0
    if tails and settled:
        remaining, imputed = _remaining(log.total(partial(_step_sums, task, tails, settled)), task.gamma)
        inflation = 1 / max(1 - imputed / log.episodes, 0.05)
    moments = log.total(partial(_completed, task, tails, remaining))
    estimate = Estimate.mean(moments, extreme_returns(task, moments, log), returns=1, error=1)
    extra = (inflation - 1) * estimate.variance
    return cluster_robust(replace(estimate, value=moments.mean("returns")).widened(extra), log)


def as_one_action(log: AnyLog) -> tuple[AnyLog, PolicyTable]:
    """The behaviour policy as a table: the only one there is, once actions are not told apart."""
    merged = log.each(
        lambda part: replace(part, action=np.zeros_like(part.action), propensity=None, unrounded=None)
    )
    merged = replace(merged, actions=(0,), forbidden=None, roles=replace(log.roles, propensity=None))
    return merged, PolicyTable.certain(np.zeros((1, len(log.states)), dtype=np.int64), 1)


def settled_step(log: Log, stratum: Ints) -> int:
    """The earliest of a few steps after which the actions no longer change with the step, given `stratum`."""
    candidates = np.unique(
        np.quantile(log.step, LATE_SHARES, method="higher").clip(0, log.step.max() - 2).clip(0)
    )
    tested = [
        1.0 * (log.action == action) for action in np.argsort(-np.bincount(log.action))[:TESTED_ACTIONS]
    ]
    tested += [log.logged_amounts()] if log.is_amount else []
    for first in candidates[:-1].tolist():
        rows = np.flatnonzero(log.step >= first)
        within = _less_mean_of(stratum[rows])
        middle = np.quantile(log.step[rows], [0.15, 0.5, 0.85])
        for late in (within(1.0 * (log.step[rows] > step)) for step in middle):
            products = [late * within(taken[rows]) for taken in tested]
            if any(abs(each.sum()) > CHANGED * np.sqrt(each @ each) + 1e-9 for each in products):
                break
        else:
            return first
    return int(candidates[-1])


def _less_mean_of(stratum: Ints) -> Callable[[Floats], Floats]:
    size = np.bincount(stratum)
    return lambda values: values - safe_divide(group_sum(stratum, values, 0), size)[stratum]


def _completed(task: Task, tails: Tails | None, remaining: Floats, log: Log) -> Moments:
    returns = log.first_steps(task.timing.horizon).returns(task.gamma)
    error = np.zeros_like(returns)
    if tails:
        lacking, error = tails(log)
        early = log.lengths < len(remaining)
        completed = (
            task.gamma**log.lengths * np.append(remaining, 0)[np.where(early, log.lengths, -1)] * ~log.ended
        )
        returns = returns + np.where(early, completed, lacking)
    return Moments.of(log, returns=returns, error=error)


def _step_sums(task: Task, tails: Tails, settled: int, log: Log) -> Floats:
    """For each step up to `settled`: the rows, what they earn, those that go on, and those then cut off."""
    step, size = np.minimum(log.step, settled), settled + 1
    earned = log.reward * task.gamma ** (log.step - step) * (log.step < (task.timing.horizon or np.inf))
    sums = [group_sum(step, each, size) for each in (log.step == step, earned, log.next_state != TERMINATED)]
    sums[1][-1] += tails(log)[0] @ (log.lengths > settled) / max(task.gamma**settled, 1e-300)
    return np.array([*sums, group_sum(np.minimum(log.lengths - 1, settled), ~log.ended, size)])


def _remaining(sums: Floats, gamma: float) -> tuple[Floats, float]:
    """What an episode that reaches each step goes on to earn (Kaplan and Meier), and how many lack it."""
    rows, earned, going, cut_off = sums
    remaining = safe_divide(earned, rows)
    for step in reversed(range(len(rows) - 1)):
        remaining[step] += gamma * going[step] / max(rows[step], 1) * remaining[step + 1]
    return remaining, float(cut_off[:-1].sum())
