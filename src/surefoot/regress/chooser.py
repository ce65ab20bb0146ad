"""All that a fitted policy needs to go from raw columns to an action."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.regress.encoding import Encoding, with_clock
from surefoot.regress.fqi import Greedy
from surefoot.regress.support import LocalCounts

BLOCK = 65_536
LAST_STEPS, EARLIER_STEPS = 8, 16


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
        step = self.stage_of_step.take(step, mode="clip")
        features = with_clock(self.nearby.encoding(values), step, self.clock)
        if len(self.greedy.stages) == 1 or len(values) == 0:
            return self.greedy.scores(features, 0, allowed)
        scores = np.empty((len(values), self.greedy.coverage.counts.table.shape[1]))
        for now in np.unique(step):
            rows, left = step == now, len(self.stage_of_step) - int(now)
            scores[rows] = self.greedy.scores(
                features[rows], left, None if allowed is None else allowed[rows]
            )
        return scores


def stage_of_step_for(greedy: Greedy, clock: int | None) -> Ints:
    """The kept stages; or, of a long clock, the last steps and some evenly spaced earlier ones."""
    if clock is None:
        left = np.array([stage.steps_left for stage in greedy.stages])
        steps, own = max(left.max(), 1), left.max() - left
    else:
        earlier = np.linspace(0, max(clock - LAST_STEPS - 1, 0), EARLIER_STEPS).round().astype(np.int64)
        steps, own = clock, np.append(earlier, np.arange(max(clock - LAST_STEPS, 0), clock))
    return own[np.abs(np.arange(steps)[:, None] - own).argmin(axis=1)]
