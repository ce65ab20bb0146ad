"""Pessimistic value iteration (PEVI), and the plug-in, which is PEVI with b = 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.task import Range, ReturnBounds
from surefoot.learners.induction import StepSolution, best_pairs, following
from surefoot.mdp.bellman import backup
from surefoot.mdp.bonus import bernstein_bonus, hoeffding_bonus, log_factor
from surefoot.mdp.empirical import EmpiricalModel

Bonus = Literal["hoeffding", "bernstein"]


def pevi(
    model: EmpiricalModel, next_values: Floats, gamma: float, bonus: Floats, bounds: Range
) -> StepSolution:
    """Q̲ = r̂ + γP̂V̲ − b, π̃(s) = argmax_a Q̲(s, a), and V̲(s) = Q̲(s, π̃(s)) clipped to what is possible."""
    floor, ceiling = bounds
    q = backup(model, next_values, gamma, -bonus).q
    policy = best_pairs(model, q)  # before clipping, or all actions tie at the floor
    values = np.where(model.seen, model.by_state(policy * q), floor)
    unclipped = (floor < values) & (values <= ceiling)
    return StepSolution(policy, values.clip(floor, ceiling), policy * unclipped[model.state])


def plug_in(model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
    """Q̂ = r̂ + γP̂V̂, and π̂(s) = argmax_a Q̂(s, a)."""
    q = backup(model, next_values, gamma).q
    return following(model, best_pairs(model, q), q)


@dataclass(frozen=True)
class PEVI:
    """`pevi` at each step, with the bonus and the bounds of that step."""

    returns: ReturnBounds
    delta: float
    bonus: Bonus = "hoeffding"

    def __call__(self, model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
        bounds = self.returns.continuation((self.returns.horizon or np.inf) - step)
        return pevi(model, next_values, gamma, self.width(model, next_values, gamma), bounds)

    def width(self, model: EmpiricalModel, next_values: Floats, gamma: float) -> Floats:
        """b(s, a). The span of the values stands for the lecture's H."""
        horizon = self.returns.horizon
        iota = log_factor(model.states - 1, model.actions, horizon or 1 / (1 - gamma), self.delta)
        span = float(np.ptp(self.returns.continuation(horizon or np.inf)))
        if self.bonus == "hoeffding":
            return hoeffding_bonus(model.visits, span, iota)
        return bernstein_bonus(model.visits, model.target_variance(next_values, gamma), span, iota)
