"""Surefoot's worlds as Gymnasium environments. Importing this module registers their ids."""

from bisect import bisect
from random import Random
from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

from surefoot.core.arrays import TERMINATED
from surefoot.envs.catalog import river_swim
from surefoot.envs.world import World


class WorldEnv(gymnasium.Env[Any, Any]):
    """The world's clock truncates an episode. One that ends shows its last state again."""

    def __init__(self, world: World) -> None:
        self.world, self.horizon = world, world.clock
        self.observation_space, self.action_space = Discrete(world.states), Discrete(world.actions)
        # Plain lists and `random` make a step several times quicker than NumPy's scalars would.
        self._running, self._start = world.chance.cumsum(axis=2).tolist(), world.start.cumsum().tolist()
        self._successor, self._reward = world.successor.tolist(), world.reward.tolist()
        self._random = Random()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
            self._random.seed(seed)
        self._step, self._state = 0, bisect(self._start, self._random.random() * self._start[-1])
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        state, running = self._state, self._running[self._state][action]
        outcome = bisect(running, self._random.random() * running[-1])
        after = self._successor[state][action][outcome]
        self._step += 1
        self._state = state if after == TERMINATED else after
        reward = self._reward[state][action][outcome]
        return self._state, reward, after == TERMINATED, self._step == self.horizon, {}


def river_swim_env(states: int = 6, horizon: int = 20) -> WorldEnv:
    return WorldEnv(river_swim(states, horizon))


gymnasium.register("surefoot/RiverSwim-v0", f"{__name__}:river_swim_env")
gymnasium.register("surefoot/CombinationLock-v0", "surefoot.envs.lock:CombinationLock")
