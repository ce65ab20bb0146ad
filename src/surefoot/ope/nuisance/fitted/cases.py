"""A log laid out for cross-fitting: its rows by step, what follows each, and which steps share a model."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import (
    TERMINATED,
    UNKNOWN_NEXT,
    Floats,
    Ints,
    group_sum,
    safe_divide,
    stable_order,
)
from surefoot.core.task import Task
from surefoot.data.log import Log

SHORT_CLOCK = 4
"""Up to this many steps, each has a model of its own, as the stages of a trial seldom resemble each other."""
PHASE_STEPS, MAX_PHASES = 12, 6
"""A longer clock is cut into a few phases, which bounds the work and lets the dynamics change slowly."""
MAX_FIXED_STARTS = 20_000


class Phase(NamedTuple):
    """The steps from `first` on that share a model, and the rows that fit it."""

    first: int
    rows: slice


@dataclass(frozen=True, eq=False)
class Cases:
    """A case is a state at a step.

    The rows come first, in order of step, and then states that have no row.
    """

    log: Log
    order: Ints
    """The log's row that each row here is."""
    state: Ints
    step: Ints
    episode: Ints
    """Those three are for every case."""
    following: Ints
    """Of each row: a case, TERMINATED or UNKNOWN_NEXT."""
    starts: Ints
    clocked: bool
    """Whether every episode stops at the horizon, so that a row speaks for its own step."""
    first_step: int = 0
    """Rows before it teach nothing, and get no weight."""

    @classmethod
    def of(cls, log: Log, task: Task, first_step: int = 0) -> "Cases":
        timing, horizon = task.timing, task.timing.horizon
        short = log.first_steps(horizon)
        whole = horizon is not None and log.is_complete(horizon) and 2 * short.rows >= log.rows
        clocked = bool(timing.clock or timing.separate or whole)
        log = short if clocked else log
        order, place = stable_order(log.step), np.empty(log.rows, dtype=np.int64)
        place[order] = np.arange(log.rows)
        following, last = np.append(place[1:], 0), log.offsets[1:] - 1
        following[last] = np.where(clocked & (log.lengths == horizon), TERMINATED, log.next_state[last])
        open_ends = last[following[last] >= 0]
        following[open_ends] = log.rows + np.arange(len(open_ends))
        state, step = (
            [log.state[order], log.next_state[open_ends]],
            [log.step[order], log.step[open_ends] + 1],
        )
        episode, starts = [log.episode[order], log.episode[open_ends]], place[log.offsets[:-1]]
        if task.fixed_starts is not None:
            fixed = task.fixed_starts[:: len(task.fixed_starts) // MAX_FIXED_STARTS + 1]
            state, step, episode = [*state, fixed], [*step, 0 * fixed], [*episode, 0 * fixed]
            starts = log.rows + len(open_ends) + np.arange(len(fixed))
        states, steps, episodes = map(np.concatenate, (state, step, episode))
        return cls(log, order, states, steps, episodes, following[order], starts, clocked, first_step)

    def __len__(self) -> int:
        return len(self.state)

    @property
    def rows(self) -> int:
        return self.log.rows

    @cached_property
    def action(self) -> Ints:
        return self.log.action[self.order]

    @cached_property
    def reward(self) -> Floats:
        return self.log.reward[self.order]

    @cached_property
    def censoring_weight(self) -> Floats:
        """0 for a row whose next state is unknown.

        Endings are thinned alike, or they would seem too common.
        """
        step, known = self.step[: self.rows], self.following >= 0
        going = group_sum(step, self.following != TERMINATED, 0)
        kept = safe_divide(group_sum(step, known, 0), going, 1.0)
        used = (self.following != UNKNOWN_NEXT) & (step >= self.first_step)
        return used * np.where(known, 1.0, kept[step])

    @cached_property
    def phases(self) -> list[Phase]:
        if not self.clocked:
            return [Phase(0, slice(0, self.rows))]
        steps = len(self._edges) - 1
        shared = steps - 1 if steps <= SHORT_CLOCK else min(-(-(steps - 1) // PHASE_STEPS), MAX_PHASES)
        firsts = [*np.linspace(0, steps - 1, shared + 1).round().astype(int).tolist(), steps]
        return [
            Phase(first, slice(self._edges[first], self._edges[stop])) for first, stop in pairwise(firsts)
        ]

    def phase_at(self, step: int) -> int:
        return sum(phase.first <= step for phase in self.phases) - 1

    def rows_at(self, step: int) -> slice:
        last = len(self._edges) - 1
        return slice(self._edges[min(step, last)], self._edges[min(step + 1, last)])

    def next_values(self, values: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """For each of those rows, the entry of `values` for the case that follows it, or zeros."""
        following = self.following[rows]
        found = values[following.clip(0)]
        found[following < 0] = 0
        return found

    def arrivals(self, weights: Floats, rows: slice) -> Floats:
        """The transpose of `next_values`: the weight that reaches each case."""
        following = self.following[rows]
        return group_sum(following.clip(0), weights * (following >= 0), len(self))

    def in_log_order(self, values: Floats) -> Floats:
        ordered = np.empty(self.rows)
        ordered[self.order] = values[: self.rows]
        return ordered

    @cached_property
    def _edges(self) -> list[int]:
        return np.append(0, np.bincount(self.step[: self.rows]).cumsum()).tolist()
