"""UCB-VI: before each episode, plan optimistically on all that has been counted. A log makes it hybrid."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.settings import Settings
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, require, require_one_of
from surefoot.learners.pevi import Bonus
from surefoot.learners.registry import Recipe, learn
from surefoot.mdp.bonus import log_factor
from surefoot.mdp.empirical import discounted_steps
from surefoot.online.buffer import Experience, Row, as_log, record_type
from surefoot.online.spaces import Spaces
from surefoot.online.ucbvi_kernels import VISITS, OnlineCounts, sweep
from surefoot.policy import Policy, PolicyMetadata

Constants = Literal["practical", "theory"]
IOTA_RATE = {"bernstein": 0.12, "hoeffding": 0.08}
"""The practical ι is this times log(2 + episodes)."""
RANDOM_ENOUGH, MIN_DOUBT = 0.25, 0.05
"""Where under a quarter of the pairs have shown any randomness, ι shrinks in proportion, to a floor."""
UNTRIED_HOPE = 10.0
"""With no range of rewards given, an untried pair may be this many times better than anything seen."""
FIRST_SWEEPS, EPISODE_SWEEPS, STEP_SWEEPS = 2_000, 50, 4
MAX_STAGE_STATES = 50_000_000


@dataclass(frozen=True)
class Optimism:
    bonus: Bonus = "bernstein"
    constants: Constants = "practical"

    def __post_init__(self) -> None:
        require_one_of("bonus", self.bonus, get_args(Bonus))
        require_one_of("constants", self.constants, get_args(Constants))


class UcbVi:
    """With a horizon its rule depends on the step. Without one it is discounted and stationary."""

    name = "ucb-vi"
    fading = 2 / 3  # random actions then cost ∛K, well under the bonus's √K

    def __init__(self, spaces: Spaces, settings: Settings, optimism: Optimism, episodes: int) -> None:
        assert spaces.table is not None
        states, actions, horizon = len(spaces.table), len(spaces.actions), settings.horizon
        self._theory = optimism.constants == "theory"
        require(not self._theory or bool(settings.reward_range), "reward_range", "given for the theory", None)
        longest = MAX_STAGE_STATES // states
        require((horizon or 0) <= longest, "horizon", f"at most {longest:,} for {states:,} states", horizon)
        self._spaces, self._settings, self._optimism = spaces, settings, optimism
        self._record, self._staged, self._actions = record_type(spaces), horizon is not None, actions
        left = range(horizon, -1, -1) if horizon else [math.inf]
        self._reach = np.array([discounted_steps(settings.gamma, steps) for steps in left])
        self._theory_iota = log_factor(states, actions, self._reach[0] * episodes, settings.delta)
        self.tally, self.planned = OnlineCounts(states, actions), np.zeros(states * actions)
        self.values = np.zeros((len(self._reach), states))
        self.choice = np.zeros((horizon or 1, states), dtype=np.int64)
        self._visits = self.tally.sums[:, VISITS]
        self._pending: list[Row] = []
        self._tries: dict[int, int] = {}
        self._episode, self._sweeps, self._rewards = 0, FIRST_SWEEPS, b""

    def remember(self, rows: Experience) -> None:
        self.tally.add(rows)

    def begin(self, episode: int) -> None:
        self._episode = episode
        self.plan(0, self._sweeps)
        self._sweeps = EPISODE_SWEEPS

    def choose(self, state: int, step: int) -> int:
        rule = step if self._staged else 0
        action: int = self.choice.item(rule, state)
        pair = state * self._actions + action
        # The theory keeps one policy for a whole episode, and so may walk into one wall for all of it.
        if (tries := self._tries.get(pair)) and tries >= self._visits.item(pair) and not self._theory:
            self.plan(rule, STEP_SWEEPS)
            return self.choice.item(rule, state)
        return action

    def see(self, row: Row) -> None:
        self._pending.append(row)
        pair = row[2] * self._actions + row[3]
        self._tries[pair] = self._tries.get(pair, 0) + 1

    def plan(self, first_step: int, sweeps: int) -> None:
        tally = self.tally
        if self._pending:
            tally.add(np.array(self._pending, self._record))
        self._pending, self._tries = [], {}
        if self._rewards != (rewards := tally.rewards.tobytes()):
            self._rewards, self._limits = rewards, self._limits_now()
        doubt = min(max(tally.random_share() / RANDOM_ENOUGH, MIN_DOUBT), 1.0)
        iota, span = doubt * IOTA_RATE[self._optimism.bonus] * math.log(2 + self._episode), 0.0
        if self._theory and (known := self._settings.reward_range):
            iota, span = self._theory_iota, float((max(known[1], 0) - min(known[0], 0)) * self._reach[0])
        counts = tally.sums, tally.edges, tally.successor, tally.count, tally.seen
        bonus = self._optimism.bonus == "bernstein", iota, span, self._best_reward
        gamma = self._settings.gamma
        sweep(counts, self.planned, self._limits, gamma, bonus, first_step, sweeps, self.values, self.choice)

    def policy(self, rows: Experience, metadata: PolicyMetadata) -> Policy:
        """What to do once exploring is over: the offline learner's answer on all the rows."""
        return learn(as_log(rows, self._spaces), Recipe("shrinkage"), self._settings, metadata).policy

    def _limits_now(self) -> Floats:
        """(steps, 2): the ceiling on values, and the value of an untried pair."""
        (worst_step, going), (_, ending) = seen = self.tally.rewards
        low, high = seen[:, 0].min(), seen[:, 1].max()
        self._best_reward = float(max(high, 0))
        if known := self._settings.reward_range:
            _check_rewards(low, high, known)
            going, ending, self._best_reward = known[1], 0.0, known[1]
        # A reward seen only at an ending is earned once.
        ceiling = max(going, 0) * self._reach + max(ending, 0) * (self._reach > 0)
        if self._theory:
            return np.column_stack([ceiling, ceiling])
        margin = np.maximum(ceiling, max(high, -low, 0) or 1.0) * (self._reach > 0)
        if known:
            return np.column_stack([ceiling, ceiling + margin])
        # An untried pair must also repay the walk to it, or small costs would hide a large prize for good.
        walk = max(-worst_step, 0) * self._reach[0] * (self._reach > 0)
        return np.column_stack([ceiling + margin, ceiling + np.maximum(UNTRIED_HOPE * margin, 2 * walk)])


def _check_rewards(low: float, high: float, known: Range) -> None:
    if low < known[0] or high > known[1]:
        found = low if low < known[0] else high
        raise SurefootError(f"--reward-range is {known[0]:g} to {known[1]:g}, but a reward was {found:g}")
