"""A plain optimistic planner on dense counts, to set beside `improve`. It shares no code with it."""

import numpy as np

from surefoot.envs.gyms import WorldEnv


class PlainOptimist:
    """Q = r̂ + γP̂V + scale·(the range of rewards)/√n, and an untried pair is worth the most that can be.

    It is told the range of rewards. Its answer is the plug-in policy on all that it has counted.
    """

    def __init__(self, world, scale, seed):
        self.world, self.env, self.scale = world, WorldEnv(world), scale
        self.n, self.paid = np.zeros((2, world.states, world.actions))
        self.moves, self.ended = np.zeros((*self.n.shape, world.states)), 0 * self.n
        self.best, self.worst = max(world.reward.max(), 0), min(world.reward.min(), 0)
        self.values, self.random = np.zeros(world.states), np.random.default_rng(seed)
        self.env.reset(seed=seed)

    def read(self, table):
        pair, went_on = (table["state"], table["action"]), np.diff(table["episode"], append=-1) == 0
        np.add.at(self.n, pair, 1)
        np.add.at(self.paid, pair, table["reward"])
        np.add.at(self.ended, pair, table["terminal"])
        np.add.at(self.moves, (*pair, np.roll(table["state"], -1)), went_on)

    def play(self, steps):
        bonus = self.scale * (self.best - self.worst) / np.sqrt(self.n.clip(1))
        ceiling = max(self.best, self.best - self.worst) / (1 - self.world.gamma)
        q = self._q(bonus, ceiling, self.values, sweeps=30 if self.values.any() else 500)
        self.values, state = q.max(axis=1).clip(max=ceiling), self.env.reset()[0]
        for _ in range(steps):
            action = self.random.choice(best) if len(best := _ties(q[state])) > 1 else best[0]
            after, reward, ended, *_ = self.env.step(action)
            self.n[state, action] += 1
            self.paid[state, action] += reward
            self.ended[state, action] += ended
            if ended:
                return
            self.moves[state, action, after] += 1
            state = after

    def policy(self):
        floor = self.worst / (1 - self.world.gamma)
        q = self._q(0, floor, np.zeros(self.world.states), sweeps=500)
        return np.eye(self.world.actions)[q.argmax(axis=1)]

    def _q(self, bonus, untried, values, sweeps):
        n = self.n.clip(1)
        going_on = self.world.gamma * (1 - self.ended / n) / self.moves.sum(axis=2).clip(1)
        reward = np.where(self.n > 0, self.paid / n + bonus, untried)
        moves = (self.moves * going_on[..., None]).reshape(-1, len(values))
        for _ in range(sweeps):
            q = reward + (moves @ values).reshape(n.shape)
            values = q.max(axis=1)
        return q


def _ties(q):
    return np.flatnonzero(q == q.max())
