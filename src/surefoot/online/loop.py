"""The loop that tabular and fitted learners share: plan, play an episode, count it."""

import math
from collections.abc import Callable
from numbers import Real
from random import Random
from typing import Any, Protocol

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Bools
from surefoot.core.progress import announce
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError, require
from surefoot.data.log import Log
from surefoot.diagnostics.time_structure import infer_time_structure
from surefoot.mdp.empirical import discounted_steps
from surefoot.online.buffer import WENT_ON, Buffer, Experience, experience_of
from surefoot.online.spaces import ObservationEncoder, Spaces
from surefoot.policy import Policy, PolicyMetadata

Choose = Callable[[Any, int, Bools | None], int]
"""(stored state, step, the actions allowed) → the number of an action, or ANY_ACTION to have one drawn."""
ANY_ACTION = -1
MASK = "action_mask"

MAX_EPSILON = 0.1
"""Even in short episodes, most actions are then the learner's own."""
ANNOUNCEMENTS = 1000


class EnvRunner:
    """Plays episodes of at most `max_steps`."""

    def __init__(self, env: Any, max_steps: int, seed: list[int]) -> None:
        self.encoder = ObservationEncoder(env.observation_space, env.action_space)
        self._env, self.max_steps = env, max_steps
        own, world = np.random.SeedSequence(seed).generate_state(2).tolist()
        self._random = Random(own)
        self._seed: int | None = world
        self._mask_observed = MASK in getattr(env.observation_space, "spaces", ())

    def start(self) -> tuple[Any, Any]:
        """The first state, and its action mask if there is one."""
        began, self._seed = self._env.reset(seed=self._seed), None
        if not (isinstance(began, tuple) and len(began) == 2 and isinstance(began[1], dict)):
            raise SurefootError("the environment's reset must return (observation, info), as in Gymnasium")
        return self.encoder(began[0]), began[0 if self._mask_observed else 1].get(MASK)

    def play(self, episode: int, choose: Choose, buffer: Buffer, epsilon: float = 0.0) -> None:
        """Each row is kept as soon as it is known. With probability `epsilon` an action is random."""
        # Everything is looked up once, as this loop sets the speed of a run in a quick environment.
        take, pack, keep, draw = self._env.step, buffer.pack, buffer.keep, self._random.random
        encode, plain, labels = self.encoder, len(self.encoder.plain), self.encoder.spaces.actions
        usual, observed, inf = 1 - epsilon + epsilon / len(labels), self._mask_observed, math.inf
        state, mask = self.start()
        for step in range(self.max_steps):
            if mask is not None:
                mask = _checked_mask(mask, len(labels))
            action, propensity = choose(state, step, mask), usual
            if (drawn := draw() < epsilon) or action < 0 or mask is not None:
                action, propensity = self._mixed(action, drawn, epsilon, mask)
            outcome = take(labels[action])
            try:
                seen, reward, terminated, truncated, info = outcome
                mask = (seen if observed and not terminated else info).get(MASK)
            except (TypeError, ValueError, AttributeError):
                raise SurefootError(
                    "the environment's step must return (observation, reward, terminated, truncated, info), "
                    "as in Gymnasium"
                ) from None
            if type(reward) is not float or not -inf < reward < inf:
                reward = _checked_reward(reward, step)
            if terminated:  # what follows is never used, and some environments make it up
                keep(pack(episode, step, state, action, reward, state, TERMINATED, propensity))
                return
            after = seen if type(seen) is int and 0 <= seen < plain else encode(seen)
            keep(pack(episode, step, state, action, reward, after, WENT_ON, propensity))
            if truncated:
                return
            state = after

    def _mixed(self, chosen: int, drawn: bool, epsilon: float, mask: Bools | None) -> tuple[int, float]:
        """The action taken, and its propensity."""
        allowed = range(len(self.encoder.spaces.actions)) if mask is None else mask.nonzero()[0].tolist()
        if chosen == ANY_ACTION:
            return self._random.choice(allowed), 1 / len(allowed)
        action = self._random.choice(allowed) if drawn else chosen
        return action, (1 - epsilon) * (action == chosen) + epsilon / len(allowed)


def _checked_mask(mask: Any, actions: int) -> Bools:
    """A mask that allows nothing leaves the first action, as Gymnasium's `sample` does."""
    allowed = np.asarray(mask).astype(np.bool_).ravel()
    if len(allowed) != actions:
        raise SurefootError(f"{MASK} must have a 0 or a 1 for each of {actions:,} actions, but was {mask!r}")
    allowed[0] |= not allowed.any()
    return allowed


def _checked_reward(reward: Any, step: int) -> float:
    try:
        number = float(reward if isinstance(reward, Real) else np.asarray(reward).item())
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise SurefootError(
            f"a reward must be one finite number, but step {step} of an episode paid {reward}"
        )
    return number


class Agent(Protocol):
    """It reads what it has played from the buffer that it was made with."""

    name: str

    def epsilon(self, episode: int) -> float:
        """The default probability of a random action in that episode."""

    def remember(self, rows: Experience) -> None:
        """Take in rows that were gathered before."""

    def begin(self, episode: int) -> None:
        """Get ready for that online episode, counted from 0."""

    def choose(self, state: Any, step: int, mask: Bools | None) -> int: ...

    def policy(self, logged: Experience, gathered: Experience, metadata: PolicyMetadata) -> Policy:
        """The best policy that the rows teach, with no exploring."""


def reach_of(settings: Settings) -> float:
    """How many steps' rewards add up in a value."""
    return discounted_steps(settings.gamma, settings.horizon or np.inf)


def check_epsilon(epsilon: float | None) -> None:
    sound = epsilon is None or (isinstance(epsilon, int | float) and 0 <= epsilon <= 1)
    require(sound, "epsilon", "from 0 to 1", epsilon)


def default_epsilon(settings: Settings, longest: float = math.inf) -> float:
    """About one random action in an episode, so that the rest of it still goes where it was meant to."""
    return min(1 / min(settings.horizon or reach_of(settings), longest), MAX_EPSILON)


def logged_rows(log: Log, spaces: Spaces, settings: Settings) -> Experience:
    """An ending by the clock says nothing of the state, so where steps are pooled it is a truncation."""
    rows = experience_of(log, spaces)
    if spaces.table is not None and (
        clock := infer_time_structure(log, settings.gamma, None, "shared").clock
    ):
        rows["outcome"][(rows["step"] + 1 == clock) & (rows["outcome"] == TERMINATED)] = UNKNOWN_NEXT
    return rows


def gather(runner: EnvRunner, agent: Agent, buffer: Buffer, episodes: range, epsilon: float | None) -> None:
    choose, stride = agent.choose, len(episodes) // ANNOUNCEMENTS + 1
    for episode in episodes:
        if episode % stride == 0:
            announce("Exploring", episode / episodes.stop)
        agent.begin(episode)
        runner.play(episode, choose, buffer, agent.epsilon(episode) if epsilon is None else epsilon)
