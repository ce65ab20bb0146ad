"""All that a fitted policy needs to go from raw columns to an action."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, changes, stable_order
from surefoot.regress.advantage import advantage
from surefoot.regress.encoding import Encoding, with_clock
from surefoot.regress.fitted_q import nearest_stage
from surefoot.regress.fqi import Greedy
from surefoot.regress.interface import Features
from surefoot.regress.support import LocalCounts

BLOCK = 65_536
LAST_STEPS, EARLIER_STEPS = 8, 16
"""A long clock gets a rule for each of its last steps, and for some evenly spaced earlier ones."""

Rows = Ints | slice


@dataclass(frozen=True, eq=False)
class Support:
    encoding: Encoding
    coverage: LocalCounts

    def support(self, values: Floats, action: Ints) -> Ints:
        """About how many training rows near each state took its `action`."""
        rows = self.coverage.support(self.encoding(values), action) * self.encoding.familiar(values)
        return np.ceil(rows).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Chooser:
    nearby: Support
    greedy: Greedy
    stage_of_step: Ints
    """For each step, the step whose rule it uses. With one entry, the step does not matter."""
    clock: int | None

    def choose(self, values: Floats, step: Ints, allowed: Bools | None) -> Ints:
        if len(values) <= BLOCK:
            return self.scores(values, step, allowed).argmax(axis=1)
        blocks = [slice(first, first + BLOCK) for first in range(0, len(values), BLOCK)]
        return np.concatenate(
            [self.choose(values[b], step[b], None if allowed is None else allowed[b]) for b in blocks]
        )

    def scores(self, values: Floats, step: Ints, allowed: Bools | None) -> Floats:
        def work(features: Features, left: int, rows: Rows) -> Floats:
            return self.greedy.scores(features, left, None if allowed is None else allowed[rows])

        return self._by_stage(work, values, self.stage_of_step.take(step, mode="clip"))

    def q_values(self, values: Floats, step: Ints) -> Floats:
        """(states, actions), with nothing taken off; NaN for an action that training never held."""
        q = self._by_stage(
            lambda x, left, _: nearest_stage(self.greedy.stages, left).function(x), values, step
        )
        return np.where(self.greedy.coverage.counts.table.any(axis=0), q, np.nan)

    def advantage(self, values: Floats, step: Ints, action: Ints) -> Floats:
        """(states, 2): Q(s, a) − Σ_b μ(b|s)·Q(s, b) of each state's action, and its standard error."""

        def work(features: Features, left: int, rows: Rows) -> Floats:
            stage = nearest_stage(self.greedy.stages, left)
            return np.column_stack(advantage(stage, self.greedy.coverage, features, action[rows]))

        return self._by_stage(work, values, step)

    def _by_stage(self, work: Callable[[Features, int, Rows], Floats], values: Floats, step: Ints) -> Floats:
        """`work(features, steps left, rows)`, for blocks of rows that share a function."""
        features = with_clock(self.nearby.encoding(values), step, self.clock)
        if len(values) == 0 or (len(self.greedy.stages) == 1 and len(values) <= BLOCK):
            return work(features, 0, slice(None))
        left = (len(self.stage_of_step) - step) * (len(self.greedy.stages) > 1)
        order = stable_order(left)
        cuts = np.flatnonzero(changes(left[order]) | (np.arange(len(order)) % BLOCK == 0))[1:]
        found = np.concatenate(
            [work(features[rows], int(left[rows[0]]), rows) for rows in np.split(order, cuts)]
        )
        found[order] = found.copy()
        return found


def stage_of_step_for(greedy: Greedy, clock: int | None) -> Ints:
    """The kept stages; or, of a long clock, the last steps and some evenly spaced earlier ones."""
    if clock is None:
        left = np.array([stage.steps_left for stage in greedy.stages])
        steps, own = max(left.max(), 1), left.max() - left
    else:
        earlier = np.linspace(0, max(clock - LAST_STEPS - 1, 0), EARLIER_STEPS).round().astype(np.int64)
        steps, own = clock, np.append(earlier, np.arange(max(clock - LAST_STEPS, 0), clock))
    return own[np.abs(np.arange(steps)[:, None] - own).argmin(axis=1)]
