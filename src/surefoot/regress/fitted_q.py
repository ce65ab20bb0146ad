"""The one fitted loop. From f_0 = 0,

    f_{t+1} = argmin over f in F of Σ (f(s, a) − r − γ V_t(s'))²,

where V_t(s) is max_a f_t(s, a) for FQI, and Σ_a π(a|s) f_t(s, a) for FQE. V is clipped to the possible
range. A staged goal takes `horizon` steps and keeps the iterates. Any other stops when the root mean
square of V_{t+1} − V_t, times the goal's reach, is at most `tolerance` times the spread of the targets.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.core.progress import announce
from surefoot.regress.anderson import Anderson
from surefoot.regress.censoring import NextValueImputer
from surefoot.regress.goal import Goal
from surefoot.regress.interface import FunctionClass, QFunction, Regression, Targets, Transitions

ITERATIONS_PER_REBUILD = 50
"""Enough for a rare reward's value to spread before the structure is chosen by it."""
MAX_ITERATIONS = 400
"""After the last rebuild. With acceleration, a fit that needs more is circling."""
MAX_EXACT_ITERATIONS, EXACT_TOLERANCE = 20_000, 1e-7
"""A table is cheap, and is solved until it matches dynamic programming."""
JITTER_WINDOW = 10

Backup = Callable[[Floats, float, int], Floats]
"""(f at the log's states, the noise of its fit, the step it is for) → V."""

FQE_TOLERANCE = 0.1

PolicyProbabilities = Callable[[int], Floats]
"""The step → π(a|s) as (states, actions). A goal that is not staged asks only for step 0."""


def fitted_q_update(regression: Regression, v_t: Floats, v_t_next: Floats, gamma: float) -> Floats:
    """f_{t+1} = argmin over f in F of Σ (f(s, a) − r − γ V_t(s'))², as (states, actions).

    `v_t` is V_t at the log's states, and `v_t_next` is V_t(s') of each row, which is 0 after an ending.
    """
    return regression.values(bellman_targets(regression.data, v_t, v_t_next, gamma))


def bellman_targets(data: Transitions, v_t: Floats, v_t_next: Floats, gamma: float) -> Targets:
    return Targets(y=data.reward + gamma * v_t_next, baseline=v_t[data.state])


@dataclass(frozen=True, eq=False)
class StageFunction:
    """The function for `steps_left` steps or about that many, and the root mean square of its residuals."""

    function: QFunction
    noise: float
    steps_left: int = 0


def nearest_stage(stages: tuple[StageFunction, ...], steps_left: int) -> StageFunction:
    return min(stages, key=lambda stage: abs(stage.steps_left - steps_left))


@dataclass(frozen=True, eq=False)
class Fitted:
    stages: tuple[StageFunction, ...]
    regression: Regression
    values: Floats
    """V at the log's states, with the whole horizon ahead."""
    iterations: int
    converged: bool


def iterate(
    regression: Regression,
    goal: Goal,
    backup_for: Callable[[Regression], Backup],
    tolerance: float,
    task: str,
    iterations: int | None = None,
) -> Fitted:
    """Run the loop, for so many `iterations` if given. `task` names the work to whoever watches it."""
    run = _Run(regression, goal)
    rebuilds, done = regression.rebuilds if run.successors.exist else min(regression.rebuilds, 1), 0
    while done < min(rebuilds, regression.rebuilds):  # a class may find that it needs no more
        announce(task, done / (rebuilds + 2))
        if goal.staged:
            run.sweep(regression, backup_for(regression), keep=[])
        elif run.successors.exist:
            run.settle(
                regression, backup_for(regression), tolerance, ITERATIONS_PER_REBUILD, hurry=regression.smooth
            )
        regression, done = regression.rebuild(run.targets), done + 1
    announce(task, rebuilds / (rebuilds + 2))
    if iterations is not None:
        return run.exactly(regression, backup_for(regression), iterations)
    if goal.staged:
        keep = _kept_stages(goal.horizon or 0, regression.exact)
        regression = regression.final(run.targets, len(keep))
        return Fitted(run.sweep(regression, backup_for(regression), keep), regression, run.v, run.count, True)
    limits = (EXACT_TOLERANCE, MAX_EXACT_ITERATIONS) if regression.exact else (tolerance, MAX_ITERATIONS)
    converged = run.settle(regression, backup_for(regression), *limits, hurry=regression.linear)
    announce(task, (rebuilds + 1) / (rebuilds + 2))
    regression = regression.final(run.targets, 1)
    return Fitted(
        (StageFunction(regression.function(run.targets), run.noise),), regression, run.v, run.count, converged
    )


def _kept_stages(horizon: int, exact: bool) -> list[int]:
    """Far from the end, neighbouring stages differ by less than the error of an approximate fit."""
    kept = [1]
    while kept[-1] < horizon:
        kept.append(min(horizon, kept[-1] + (1 if exact or kept[-1] < 8 else kept[-1] // 2)))
    return kept


class _Run:
    """The current V, and the targets that follow from it."""

    def __init__(self, regression: Regression, goal: Goal) -> None:
        self.data, self.goal, self.successors = regression.data, goal, NextValueImputer(regression.data)
        self.low, self.high = goal.possible_range(self.data)
        self.count, self.noise = 0, 0.0
        self._start()

    def sweep(self, regression: Regression, backup: Backup, keep: list[int]) -> tuple[StageFunction, ...]:
        """Backward induction from V = 0."""
        self._start()
        stages, horizon = [], self.goal.horizon or 0
        for left in range(1, horizon + 1):
            self.low, self.high = self.goal.possible_range(self.data, left)
            v = self._back_up(regression, backup, horizon - left)
            if left in keep:
                stages.append(StageFunction(regression.function(self.targets), self.noise, left))
            self._move_to(v)
        return tuple(stages)

    def exactly(self, regression: Regression, backup: Backup, iterations: int) -> Fitted:
        """f_K, from f_0 = 0 and with no acceleration."""
        self._start()
        for _ in range(iterations):
            targets = self.targets
            self._move_to(self._back_up(regression, backup, 0))
        stage = StageFunction(regression.function(targets), self.noise)
        return Fitted((stage,), regression, self.v, iterations, not self.successors.exist)

    def settle(
        self, regression: Regression, backup: Backup, tolerance: float, most: int, hurry: bool
    ) -> bool:
        """Iterate toward the fixed point, and say whether it was reached."""
        anderson = Anderson(self._response(regression, backup)) if hurry and self.successors.exist else None
        marker = self.v
        for done in range(1, most + 1):
            v = self._back_up(regression, backup, 0)
            change = v - self.v
            spread = self.targets.y.std() + 1e-4 * np.abs(v).max()
            settled = not self.successors.exist or _size(change) * self.goal.reach <= tolerance * spread
            if not regression.linear and not regression.exact and done % JITTER_WINDOW == 0:
                # A refitted model never stands still. It is done when it only jitters about one place.
                jitters = _size(v - marker) <= 2 * _size(change) <= 0.5 * spread
                settled, marker = settled or jitters, v
            self._move_to(
                np.clip(anderson.next(v, change), self.low, self.high) if anderson and not settled else v
            )
            if settled:
                return True
        return False

    def _response(self, regression: Regression, backup: Backup) -> Floats:
        """T(V + 1) − TV: γ times the chance of going on."""
        targets = self.targets
        step = float(targets.y.std()) or 1.0
        lift = step * self.goal.gamma * (self.data.next_state != TERMINATED)
        plain, lifted = (
            backup(regression.values(Targets(targets.y + k * lift, targets.baseline + k * step)), 0.0, 0)
            for k in (0, 1)
        )
        return (lifted - plain) / step

    def _back_up(self, regression: Regression, backup: Backup, step: int) -> Floats:
        q = fitted_q_update(regression, self.v, self._following, self.goal.gamma)
        self.count += 1
        self.noise = _size(self.targets.y - q.ravel()[self.data.pair])
        return np.clip(backup(q, self.noise, step), self.low, self.high)

    def _start(self) -> None:
        self.v: Floats = np.zeros(self.data.states)
        self._following: Floats = np.zeros(self.data.rows)
        self.targets = bellman_targets(self.data, self.v, self._following, self.goal.gamma)

    def _move_to(self, v: Floats) -> None:
        self.v, self._following = v, self.successors.values(v, self.low, self.high)
        self.targets = bellman_targets(self.data, v, self._following, self.goal.gamma)


def _size(values: Floats) -> float:
    return float(np.sqrt(values @ values / len(values)))


def fitted_q_evaluation(
    data: Transitions,
    probabilities: PolicyProbabilities,
    function_class: FunctionClass,
    goal: Goal,
    rng: np.random.Generator,
) -> Fitted:
    def backup(q: Floats, noise: float, step: int) -> Floats:
        return expected(q, probabilities(step))

    return iterate(function_class.prepare(data, rng), goal, lambda _: backup, FQE_TOLERANCE, "Judging")


def expected(q: Floats, probabilities: Floats) -> Floats:
    return np.einsum("sa,sa->s", q, probabilities)
