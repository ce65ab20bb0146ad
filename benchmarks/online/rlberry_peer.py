"""One run of rlberry's UCBVI with full planning, in its own Python. It prints its regret and time as JSON."""

import json
import sys
import time

import numpy as np
from rlberry.spaces import Discrete
from rlberry_scool.agents import UCBVIAgent

from benchmarks.online.worlds import REGRET_WORLDS, regret_of
from surefoot.envs.gyms import WorldEnv


class Recorded(WorldEnv):
    reward_range = (0.0, 1.0)

    def __init__(self, world):
        super().__init__(world)
        self.observation_space, self.action_space = Discrete(world.states), Discrete(world.actions)
        self.rows = []

    def step(self, action):
        self.rows.append((self._step, self._state, action))
        return super().step(action)


if __name__ == "__main__":
    name, seed, episodes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    env = Recorded(world := REGRET_WORLDS[name](seed))
    agent = UCBVIAgent(env, horizon=world.clock, copy_env=False)
    agent.set_writer(None)
    env.reset(seed=seed)
    began = time.process_time()
    agent.fit(episodes)
    seconds = time.process_time() - began
    print(json.dumps([regret_of(world, *np.array(env.rows).T).tolist(), seconds]))
