"""A log as the arrays that the fitted loop takes."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import TERMINATED, Ints, factorize
from surefoot.core.task import TimeStructure
from surefoot.data.log import Log
from surefoot.regress import Goal, Transitions
from surefoot.regress.encoding import Encoding, encoding_for, with_clock
from surefoot.regress.interface import Amounts

TRANSITION_STRETCH = 50
"""Loose rows often follow one another, so validation keeps this many together."""


@dataclass(frozen=True, eq=False)
class Encoded:
    log: Log
    """Its rows are those of `data`."""
    data: Transitions
    goal: Goal
    encoding: Encoding
    state: Ints
    step: Ints
    """Of each state of `data`: the log's state, and the step, which is 0 unless there is a clock."""
    clock: int | None
    """If the step is the last feature, the number of steps that it spans."""
    starts: Ints


def encode(log: Log, timing: TimeStructure, starts: Ints | None = None, by_step: bool = False) -> Encoded:
    """The step becomes a feature where it changes what actions do, or if `by_step` asks for it.

    A horizon that only stops the count needs no such thing: every row then serves every stage.
    """
    horizon = timing.horizon
    clocked = bool(timing.clock or timing.separate or (by_step and not timing.deadline))
    log = log.first_steps(horizon) if clocked else log
    step = log.step * clocked
    steps = int(step.max()) + 2
    goes_on = (log.next_state >= 0) & ~(clocked & (step + 1 == horizon))
    starts = log.starts if starts is None else starts
    keys = log.state, log.next_state[goes_on], starts
    offsets = step, step[goes_on] + clocked, 0 * starts
    cases, case = factorize(np.concatenate([s.astype(np.int64) * steps + t for s, t in zip(keys, offsets)]))
    case, after, start = np.split(case, np.cumsum([log.rows, goes_on.sum()]))
    next_case = np.where(clocked & (step + 1 == horizon), TERMINATED, log.next_state).astype(np.int64)
    next_case[goes_on] = after

    state, case_step = np.divmod(cases, steps)
    values = log.states.values[state]
    encoding = encoding_for(values, [column.labels is not None for column in log.states.columns])
    clock = (horizon or steps) if clocked else None
    data = Transitions(
        features=with_clock(encoding(values), case_step, clock),
        actions=len(log.actions),
        state=case,
        action=log.action,
        reward=log.reward,
        next_state=next_case,
        episode=_clusters(log),
        allowed=None if log.allowed is None else log.allowed[state],
        amounts=None if log.amount is None else Amounts(np.array(log.actions, np.float64), log.amount),
        layout=encoding.layout(clock),
    )
    staged = timing.deadline and not clocked and bool((next_case != TERMINATED).any())
    open_ended = timing.gamma == 1 and not (timing.deadline or clocked)
    goal = Goal(timing.gamma, horizon, staged, case_step if clocked and horizon else None, open_ended)
    return Encoded(log, data, goal, encoding, state, case_step, clock, start)


def _clusters(log: Log) -> Ints:
    """For each row, a number that it shares with the rows that it is not independent of."""
    if log.group_key is not None:
        return np.unique(log.group_key, return_inverse=True)[1][log.episode]
    return log.episode // TRANSITION_STRETCH if log.bare_transitions else log.episode
