"""Pessimism about slow drift: a policy can be fine at every step and still wander off the log.

A fit cannot see this, as the log holds no such journey. Where the dynamics are precise, the policy is
rehearsed in their model. If it strays, each action is charged for the distance from the log's centre
that it leads to in the long run. The least charge that ends the straying is kept, and only if the
rehearsal still earns what the fit promised.
"""

from dataclasses import replace

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.linear import INTERCEPT, Basis, LinearFunction
from surefoot.regress.control.afterstates import AfterstateFunction, BoxPenalised, Dynamics
from surefoot.regress.fqi import Greedy
from surefoot.regress.goal import Goal
from surefoot.regress.interface import QFunction, Targets, Transitions

EPISODES = 64
MAX_STEPS = 500
CHARGES = (1e-3, 1e-2, 1e-1, 1.0)
"""In units of the fit's noise."""
MAX_STRAYING = 0.01
MAX_SHORTFALL = 0.02


def extrapolation_penalty(policy: Greedy, data: Transitions, values: Floats) -> Greedy:
    """Past the log's edge a forest is flat, and hides any cliff. One spread out costs the range of V."""
    price = policy.pessimism * float(np.ptp(values))
    stages = tuple(
        replace(stage, function=BoxPenalised.around(stage.function, data, price))
        if isinstance(stage.function, AfterstateFunction)
        else stage
        for stage in policy.stages
    )
    return replace(policy, stages=stages)


def add_lqr_penalty(
    policy: Greedy,
    data: Transitions,
    values: Floats,
    goal: Goal,
    dynamics: Dynamics,
    rng: np.random.Generator,
) -> Greedy:
    if goal.staged or goal.step is not None or data.allowed is not None:
        return policy
    starts = rng.choice(data.state[np.unique(data.episode, return_index=True)[1]], EPISODES)
    rehearsal = _Rehearsal(data, dynamics, goal, starts, rng)
    if rehearsal.run(policy)[0] <= MAX_STRAYING or (distance := _long_run_distance(data, goal, rng)) is None:
        return policy
    promised = values[starts].mean() - MAX_SHORTFALL * np.ptp(values)
    for charge in CHARGES:
        cost = replace(distance, weights=distance.weights * charge * policy.stages[0].noise)
        straying, earned = rehearsal.run(curbed := replace(policy, drift=cost))
        if straying <= MAX_STRAYING:
            return curbed if earned >= promised else policy
    return policy


class _Rehearsal:
    """Episodes in the model. Each carries the chance that it has not yet ended, so none needs a draw."""

    def __init__(
        self, data: Transitions, dynamics: Dynamics, goal: Goal, starts: Ints, rng: np.random.Generator
    ) -> None:
        self._dynamics, self._goal, self._starts = dynamics, goal, data.features[starts]
        self._low, self._high = data.features.min(axis=0), data.features.max(axis=0)
        self._reward = _fit(data, data.reward, rng)
        self._ending = _fit(data, (data.next_state == TERMINATED).astype(np.float64), rng)

    def run(self, policy: Greedy) -> tuple[float, float]:
        """The share of episodes that leave the log's range, and the mean return."""
        features, alive = self._starts, np.full(EPISODES, 1 / EPISODES)
        strayed = earned = 0.0
        for step in range(min(MAX_STEPS, self._goal.horizon or int(5 * self._goal.reach))):
            taken = np.arange(len(features)), policy.choose(features)
            earned += self._goal.gamma**step * alive @ self._reward(features)[taken]
            alive = alive * (1 - self._ending(features)[taken].clip(0, 1))
            features = self._dynamics(features)[taken][:, :-1]
            inside = ((features >= self._low) & (features <= self._high)).all(axis=1)
            strayed += alive[~inside].sum()
            features, alive = np.ascontiguousarray(features[inside]), alive[inside]
            if alive.sum() < 1e-3:
                break
        return strayed, earned


def _fit(data: Transitions, y: Floats, rng: np.random.Generator) -> QFunction:
    targets = Targets(y, np.zeros(data.rows))
    return Forest(trees=3).prepare(data, rng).final(targets, 1).function(targets)


def _long_run_distance(data: Transitions, goal: Goal, rng: np.random.Generator) -> LinearFunction | None:
    """Σ γᵗ |s_t|² after each action under the best linear control of s' = M s + b_a, or None if none exists.

    That is s'ᵀ P s' with P from Riccati's equation. The part that differs between actions is linear in s.
    """
    from scipy.linalg import solve_discrete_are

    rows, columns = data.next_state >= 0, data.features.shape[1]
    design = np.column_stack([data.features[data.state[rows]], np.eye(data.actions)[data.action[rows]]])
    moves, pushes = np.split(np.linalg.lstsq(design, data.features[data.next_state[rows]])[0], [columns])
    root = np.sqrt(1 - 1 / goal.reach)
    try:
        p = solve_discrete_are(
            root * moves.T, root * (pushes - pushes.mean(axis=0)).T, np.eye(columns), np.eye(data.actions)
        )
    except ValueError:
        return None
    constant = np.einsum("ac,cd,ad->a", pushes, p, pushes) / INTERCEPT
    return LinearFunction(
        Basis.draw(data.features, 0, rng), np.vstack([constant, 2 * moves @ p @ pushes.T]), 0.0
    )
