"""Pessimistic value iteration (PEVI), and the plug-in, which is PEVI with b = 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.task import ReturnBounds
from surefoot.learners.induction import StepSolution, best_pairs, following
from surefoot.mdp.bellman import backup
from surefoot.mdp.bonus import bernstein_bonus, hoeffding_bonus, log_factor
from surefoot.mdp.empirical import EmpiricalModel

Bonus = Literal["hoeffding", "bernstein"]


def plug_in(model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
    """Q̂ = r̂ + γP̂V̂, greedily."""
    q = backup(model, next_values, gamma).q
    return following(model, best_pairs(model, q), q)


@dataclass(frozen=True)
class PEVI:
    """Q̲ = r̂ + γP̂V̲ − b. With a `policy`, it bounds that one from below and chooses nothing."""

    ranges: ReturnBounds
    delta: float
    bonus: Bonus = "hoeffding"
    policy: Floats | None = None

    def __call__(self, model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
        floor, ceiling = self.ranges.continuation((self.ranges.horizon or np.inf) - step)
        q = backup(model, next_values, gamma, -self.width(model, next_values, gamma)).q
        policy = best_pairs(model, q) if self.policy is None else self.policy  # before clipping, or all tie
        values = np.where(model.seen, model.by_state(policy * q), floor)
        inside = (floor < values) & (values <= ceiling)
        return StepSolution(policy, values.clip(floor, ceiling), policy * inside[model.state])

    def width(self, model: EmpiricalModel, next_values: Floats, gamma: float) -> Floats:
        """b(s, a). The span of the values stands for the lecture's H."""
        ranges = self.ranges
        iota = log_factor(model.states - 1, model.actions, ranges.horizon or 1 / (1 - gamma), self.delta)
        span = float(np.ptp(ranges.continuation(ranges.horizon or np.inf)))
        if self.bonus == "hoeffding":
            return hoeffding_bonus(model.visits, span, iota)
        return bernstein_bonus(model.visits, model.target_variance(next_values, gamma), span, iota)
