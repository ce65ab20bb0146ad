"""The agent that plays UCB-VI: what it hopes for, when it plans again, and the policy that it hands back.

`benchmarks/online/ablation.py` switches off each of the constants below in turn.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from surefoot.core.arrays import Bools, Floats
from surefoot.core.settings import Settings
from surefoot.core.task import Range, ReturnBounds, Task, TimeStructure
from surefoot.core.validation import SurefootError, require, require_one_of
from surefoot.data.schema import ARM_COLUMN, EXPLORE, USUAL
from surefoot.learners.pevi import Bonus
from surefoot.learners.tabular import ShrinkageLearner
from surefoot.mdp.bonus import log_factor
from surefoot.mdp.empirical import discounted_steps
from surefoot.mdp.model import pair_keys
from surefoot.online.buffer import Buffer, Experience, first_rows, joined, log_of
from surefoot.online.counts import VISITS, OnlineCounts
from surefoot.online.loop import default_epsilon
from surefoot.online.spaces import Spaces
from surefoot.online.ucbvi import Optimism, ucbvi
from surefoot.policy import Policy, PolicyMetadata

Constants = Literal["practical", "theory"]
IOTA_RATE = {"bernstein": 0.03, "hoeffding": 0.08}
"""The practical ι is this times log(2 + episodes). The theory's is so large that it explores for ever."""
RANDOM_ENOUGH, MIN_DOUBT = 0.25, 0.05
"""Where under a quarter of the pairs have shown any randomness, one try says more, so ι shrinks in
proportion, to a floor."""
UNTRIED_HOPE = 10.0
"""With no range of rewards given, an untried pair may be this many times better than anything seen."""
WALK = 2.0
"""It may also repay this many times the dearest walk to it, or small costs would hide a prize for good."""
RETRIES = 0.5
"""A pair keeps some of that hope until it has had this times the log of the average pair's tries, so that a
prize that its first tries missed is still found. A thick log raises the number."""
FADING = 2 / 3
"""Random actions give the log its propensities. Falling at this power they cost ∛K, under the bonus's √K."""
STALE = 0.25
"""A plan is kept until some pair's count has grown by this share, which spares most of the planning."""
FIRST_SWEEPS, EPISODE_SWEEPS, STEP_SWEEPS = 2_000, 50, 4
"""The most discounted sweeps for the first plan, and to mend a plan between episodes and within one."""
MAX_STAGE_STATES = 50_000_000
"""The plan then takes 800 MB."""


@dataclass(frozen=True)
class BonusChoice:
    bonus: Bonus = "bernstein"
    constants: Constants = "practical"

    def __post_init__(self) -> None:
        require_one_of("bonus", self.bonus, get_args(Bonus))
        require_one_of("constants", self.constants, get_args(Constants))


class UcbVi:
    """With a horizon its rule depends on the step. Without one it is discounted and stationary."""

    name = "ucb-vi"

    def __init__(
        self, spaces: Spaces, settings: Settings, choice: BonusChoice, episodes: int, buffer: Buffer
    ) -> None:
        assert spaces.table is not None
        states, actions, horizon = len(spaces.table), len(spaces.actions), settings.horizon
        self._theory, self._bonus = choice.constants == "theory", choice.bonus
        require(not self._theory or bool(settings.reward_range), "reward_range", "given for the theory", None)
        longest = MAX_STAGE_STATES // states
        require((horizon or 0) <= longest, "horizon", f"at most {longest:,} for {states:,} states", horizon)
        self._spaces, self._settings, self._buffer, self._actions = spaces, settings, buffer, actions
        self._reach = discounted_steps(settings.gamma, horizon or math.inf)
        self._theory_iota = log_factor(states, actions, self._reach * episodes, settings.delta)
        self.counts, self.planned = OnlineCounts(states, actions), np.zeros(states * actions)
        self.allowed = np.ones((states, actions), dtype=np.bool_)
        self.values = np.zeros((horizon + 1 if horizon else 1, states))
        self.choice = np.zeros((horizon or 1, states), dtype=np.int64)
        self._uses = np.ones(states * actions, dtype=np.int64)
        # `choose` runs at every step, and memory views are several times quicker there than arrays.
        self._choices, self._uses_left = self.choice.ravel().data, self._uses.data
        self._first_epsilon = default_epsilon(settings)
        self._stride = states if horizon else 0
        self._episode, self._sweeps, self._rewards, self._due = 0, FIRST_SWEEPS, b"", True

    def epsilon(self, episode: int) -> float:
        return self._first_epsilon / (1 + episode) ** FADING

    def remember(self, rows: Experience) -> None:
        self._count(rows)

    def begin(self, episode: int) -> None:
        self._episode = episode
        if self._due or self._theory:
            self._due = not self.plan(0, self._sweeps)
            self._sweeps = EPISODE_SWEEPS

    def choose(self, state: int, step: int, mask: Bools | None) -> int:
        if mask is not None:
            self._keep_to(mask, state, step)
        place = step * self._stride + state
        action = self._choices[place]
        left = self._uses_left[pair := state * self._actions + action]
        if left <= 1:
            self._due = True
            # The theory keeps one policy for a whole episode, and so may walk into one wall for all of it.
            if left < 1 and not self._theory:
                self.plan(step if self._stride else 0, STEP_SWEEPS)
                action = self._choices[place]
                left = self._uses_left[pair := state * self._actions + action]
        self._uses_left[pair] = left - 1
        return action

    def plan(self, first_step: int, sweeps: int) -> bool:
        """Whether the values settled."""
        counts, gamma = self.counts, self._settings.gamma
        self._count(self._buffer.unread())
        if self._rewards != (rewards := counts.rewards.tobytes()):
            self._rewards, self._limits = rewards, self._limits_now()
        span, best_reward, ceiling, untried = self._limits
        iota, span, tries = (self._theory_iota, span, 0.0) if self._theory else self._practical_terms()
        bernstein, allowed = self._bonus == "bernstein", self.allowed.ravel()
        optimism = Optimism(
            bernstein, iota, span, best_reward, ceiling, untried, tries, self.planned, allowed
        )
        return ucbvi(
            counts.arrays, counts.seen, gamma, optimism, first_step, sweeps, self.values, self.choice
        )

    def policy(self, logged: Experience, gathered: Experience, metadata: PolicyMetadata) -> Policy:
        """What to do once exploring is over: the offline learner's answer on all the rows."""
        gamma, horizon = self._settings.gamma, self._settings.horizon
        task = Task(TimeStructure(gamma, horizon, deadline=horizon is not None), self._bounds())
        logged = logged[self.allowed[logged["state"], logged["action"]]]
        log = log_of(joined(logged, gathered), self._spaces)
        # Marked as explored, so that the learner does not take the explorer's habits for knowledge.
        arm = np.where(np.arange(log.episodes) < len(first_rows(logged)), USUAL, EXPLORE)
        log = replace(log, roles=replace(log.roles, gathered=ARM_COLUMN), arm=arm)
        return ShrinkageLearner().fit(log, task, metadata).policy

    def _practical_terms(self) -> tuple[float, float, float]:
        """ι, a span of 0, and how many tries leave a pair some of an untried one's hope."""
        random_share, mean_visits = self.counts.summary()
        doubt = min(max(random_share / RANDOM_ENOUGH, MIN_DOUBT), 1.0)
        iota = doubt * IOTA_RATE[self._bonus] * math.log(2 + self._episode)
        return iota, 0.0, doubt * RETRIES * math.log(1 + mean_visits)

    def _count(self, rows: Experience) -> None:
        self.counts.add(rows)
        pairs = pair_keys(rows["state"], rows["action"], self._actions)
        self._uses[pairs] = 1 + STALE * self.counts.sums[pairs, VISITS]

    def _keep_to(self, mask: Bools, state: int, step: int) -> None:
        """The latest mask of a state holds until it shows another."""
        if self.allowed[state].tobytes() != mask.tobytes():
            self.allowed[state], self.counts.seen[state], self._due = mask, True, True
            self.plan(step if self._stride else 0, STEP_SWEEPS)

    def _bounds(self) -> ReturnBounds:
        """From the range of rewards given, or else from those seen, stretched to include 0."""
        gamma, horizon, seen = self._settings.gamma, self._settings.horizon, self.counts.rewards
        if known := self._settings.reward_range:
            _check_rewards(seen[:, 0].min(), seen[:, 1].max(), known)
            return ReturnBounds(gamma, horizon, known, known)
        going, ending = ((min(low, 0.0), max(high, 0.0)) for low, high in seen.tolist())
        return ReturnBounds(gamma, horizon, going, ending)

    def _limits_now(self) -> tuple[float, float, Floats, Floats]:
        """The range of returns, the best reward, and at each step the ceiling and an untried pair's value."""
        bounds, horizon = self._bounds(), self._settings.horizon
        left = np.arange(horizon, 0.0, -1) if horizon else np.array([np.inf])
        ceiling = -bounds.mirrored().worst_continuation(left)
        (low, high), span = bounds.rewards, float(np.ptp(bounds.continuation(left[0])))
        if self._theory:
            return span, float(max(high, 0.0)), ceiling, ceiling
        margin = np.maximum(ceiling, max(high, -low) or 1.0)
        untried = ceiling + margin
        if not self._settings.reward_range:
            untried = ceiling + np.maximum(UNTRIED_HOPE * margin, WALK * -bounds.going[0] * self._reach)
        return span, float(high), untried if self._bonus == "bernstein" else ceiling + margin, untried


def _check_rewards(low: float, high: float, known: Range) -> None:
    if low < known[0] or high > known[1]:
        found = low if low < known[0] else high
        raise SurefootError(f"--reward-range is {known[0]:g} to {known[1]:g}, but a reward was {found:g}")
