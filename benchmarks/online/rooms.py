"""A world whose Bellman rank and number of states can be set apart, with a grid class that holds its Q*."""

import math

import numpy as np

from surefoot import MDP
from surefoot.online import Hypotheses, Simulator


class Rooms:
    """Left and right turns down a tree lead to one of d rooms. Each node shows as one of `copies` states.

    The last step pays 1 with chance φ(s)·θ, where every state has its own φ, mostly that of its room.
    """

    def __init__(self, theta, copies, seed=0):
        self.theta, self.copies, rooms = np.asarray(theta), copies, len(theta)
        self.depth = max(math.ceil(math.log2(rooms)), 1)
        self.leaves = 2**self.depth
        self.states, self.horizon = (2 * self.leaves - 1) * copies, self.depth + 1
        own = np.eye(rooms)[np.arange(self.states) // copies % self.leaves % rooms]
        self.phi = 0.9 * own + 0.1 * np.random.default_rng(seed).dirichlet(np.ones(rooms), self.states)
        self.leaf_phi = self.phi.reshape(-1, copies, rooms).mean(axis=1)[self.leaves - 1 :]
        self.start = (np.arange(self.states) < copies) / copies
        self.simulator = Simulator(self.states, 2, self._sample, start=self.start)
        self.optimum = float((self.leaf_phi @ self.theta).max())

    def grid(self, levels):
        axes = {f"room_{room}": levels for room in range(len(self.theta))}
        return Hypotheses.from_grid(self._q, self.horizon, **axes)

    def true_member(self, hypotheses):
        return int(
            np.isclose(np.column_stack([*hypotheses.parameters.values()]), self.theta).all(axis=1).argmax()
        )

    def value(self, act):
        """Exactly, by pushing the chance of each node down the tree."""
        probabilities = np.ones(1)
        for step in range(self.depth):
            states = (2**step - 1) * self.copies + np.arange(2**step * self.copies)
            right = act(states, step).reshape(-1, self.copies).mean(axis=1)
            probabilities = (probabilities[:, None] * np.column_stack([1 - right, right])).ravel()
        return float(probabilities @ self.leaf_phi @ self.theta)

    def mdp(self):
        node = np.arange(self.states) // self.copies
        moves = (2 * node[:, None, None] + np.array([[1], [2]]) == node) / self.copies
        last = np.repeat((node >= self.leaves - 1)[:, None], 2, axis=1)
        return MDP(moves, last * (self.phi @ self.theta)[:, None], ending=last, start=self.start)

    def _sample(self, state, action, rng):
        node = state // self.copies
        last, copy = node >= self.leaves - 1, rng.integers(self.copies, size=len(state))
        paid = last & (rng.random(len(state)) < self.phi[state] @ self.theta)
        return paid, np.where(last, -1, (2 * node + 1 + action) * self.copies + copy)

    def _q(self, step, states, **rooms):
        theta = np.column_stack([each.ravel() for each in rooms.values()])
        if step == self.depth:
            return (theta @ self.phi[states].T)[..., None]
        below = (theta @ self.leaf_phi.T).reshape(len(theta), 2**step, 2, -1).max(axis=3)
        return below[:, (states // self.copies + 1) % 2**step]
