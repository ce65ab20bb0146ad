"""The loop that tabular and fitted learners share: plan, play an episode, count it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any, Protocol

import gymnasium
import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.progress import announce
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError, require
from surefoot.data.log import Log
from surefoot.diagnostics.time_structure import infer_time_structure
from surefoot.envs.gyms import WorldEnv
from surefoot.envs.world import World
from surefoot.mdp.empirical import discounted_steps
from surefoot.online.buffer import WENT_ON, Experience, Row, experience_of, record_type
from surefoot.online.spaces import ObservationEncoder, Spaces
from surefoot.policy import Policy, PolicyMetadata

Choose = Callable[[Any, int], int]
"""(stored state, step) → the number of an action, or ANY_ACTION to have one drawn."""
ANY_ACTION = -1

MAX_EPSILON = 0.1


@contextmanager
def opened(env: Any) -> Iterator[gymnasium.Env[Any, Any]]:
    """The environment itself, or one made from an id or a World and closed afterwards."""
    if isinstance(env, str):
        try:
            made = gymnasium.make(env)
        except (gymnasium.error.Error, ImportError) as error:
            raise SurefootError(f"cannot make the environment {env!r}: {error}") from None
        with made:
            yield made
    elif isinstance(env, World):
        yield WorldEnv(env)
    elif all(hasattr(env, part) for part in ("reset", "step", "observation_space", "action_space")):
        yield env
    else:
        raise SurefootError(f"expected a Gymnasium environment or its id, got {type(env).__name__}")


def id_of(env: Any) -> str | None:
    return getattr(getattr(getattr(env, "unwrapped", env), "spec", None), "id", None)


def time_limit(env: Any) -> int | None:
    """The most steps in an episode, if the environment says."""
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, gymnasium.wrappers.TimeLimit):
        env = env.env
    limit = getattr(env, "_max_episode_steps", None) or getattr(env, "horizon", None)
    return int(limit) if isinstance(limit, int | np.integer) else None


class EnvRunner:
    """Plays episodes of at most `most_steps`."""

    def __init__(self, env: Any, most_steps: int, seed: list[int]) -> None:
        self.observer = ObservationEncoder(env.observation_space, env.action_space)
        self._env, self._most_steps = env, most_steps
        own, world = np.random.SeedSequence(seed).generate_state(2).tolist()
        self._random = Random(own)
        self._seed: int | None = world

    def start(self) -> Any:
        (observation, _), self._seed = self._env.reset(seed=self._seed), None
        return self.observer(observation)

    def play(self, episode: int, choose: Choose, epsilon: float = 0.0) -> Iterator[Row]:
        """Each row as soon as it is known. With chance `epsilon` an action is uniformly random."""
        observe, labels, state = self.observer, self.observer.spaces.actions, self.start()
        for step in range(self._most_steps):
            action = chosen = choose(state, step)
            luck = 1.0 if chosen == ANY_ACTION else epsilon
            if self._random.random() < luck:
                action = self._random.randrange(len(labels))
            observation, reward, ended, truncated, _ = self._env.step(labels[action])
            if not math.isfinite(reward := float(reward)):
                raise SurefootError(f"rewards must be finite, but step {step} of an episode paid {reward}")
            # What follows an ending is never used, and some environments make it up.
            after = state if ended else observe(observation)
            probability = luck / len(labels) + (1 - luck) * (action == chosen)
            yield episode, step, state, action, reward, after, TERMINATED if ended else WENT_ON, probability
            if ended or truncated:
                return
            state = after


class Agent(Protocol):
    name: str
    fading: float
    """The default chance of a random action falls as the episodes to this power."""

    def remember(self, rows: Experience) -> None:
        """Take in rows that were gathered before."""

    def begin(self, episode: int) -> None:
        """Get ready for that online episode, counted from 0."""

    def choose(self, state: Any, step: int) -> int: ...

    def see(self, row: Row) -> None: ...

    def policy(self, rows: Experience, metadata: PolicyMetadata) -> Policy:
        """The best policy that `rows` teach, with no exploring."""


def reach_of(settings: Settings) -> float:
    """How many steps' rewards add up in a value."""
    return discounted_steps(settings.gamma, settings.horizon or np.inf)


def check_epsilon(epsilon: float | None) -> None:
    sound = epsilon is None or (isinstance(epsilon, int | float) and 0 <= epsilon <= 1)
    require(sound, "epsilon", "from 0 to 1", epsilon)


def default_epsilon(settings: Settings) -> float:
    """About one random action in an episode, so that the rest of it still goes where it was meant to."""
    return min(1 / (settings.horizon or reach_of(settings)), MAX_EPSILON)


def logged_rows(log: Log, spaces: Spaces, settings: Settings) -> Experience:
    """An ending that the clock caused says nothing of the state, so where steps are pooled it is a cut."""
    rows = experience_of(log, spaces)
    if spaces.table is not None and (
        clock := infer_time_structure(log, settings.gamma, None, "shared").clock
    ):
        rows["fate"][(rows["step"] + 1 == clock) & (rows["fate"] == TERMINATED)] = UNKNOWN_NEXT
    return rows


def gather(
    runner: EnvRunner,
    agent: Agent,
    episodes: range,
    epsilon: Callable[[int], float],
    record: Callable[[Row], object] | None,
) -> Experience:
    kind, see = record_type(runner.observer.spaces), agent.see
    parts, rows = [], []
    for episode in episodes:
        announce("Exploring", episode / episodes.stop)
        agent.begin(episode)
        for row in runner.play(episode, agent.choose, epsilon(episode)):
            if record:
                record(row)
            see(row)
            rows.append(row)
        if len(rows) > 10_000:
            parts.append(np.array(rows, kind))
            rows = []
    return np.concatenate([*parts, np.array(rows, kind)])
