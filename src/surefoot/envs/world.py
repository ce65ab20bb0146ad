"""A small world with a known model: draw logs from it under a behaviour policy, and score any policy exactly.

It uses dense NumPy and none of Surefoot's planners, so it is independent truth for them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, Floats, Ints, pick, safe_divide

Outcome = tuple[float, int, float]
"""Probability, next state (or TERMINATED) and reward."""


@dataclass(frozen=True, eq=False)
class World:
    """`chance`, `successor` and `reward` are (states, actions, outcomes).

    A policy is an array of probabilities, (states, actions) or (steps, states, actions).
    With a `clock`, every episode ends after that many steps.
    """

    chance: Floats
    successor: Ints
    reward: Floats
    start: Floats
    gamma: float = 1.0
    clock: int | None = None

    @classmethod
    def of(
        cls,
        outcomes: Callable[[int, int], Iterable[Outcome]],
        actions: int,
        start: Floats,
        gamma: float = 1.0,
        clock: int | None = None,
    ) -> "World":
        listed = {pair: list(outcomes(*pair)) for pair in np.ndindex(len(start), actions)}
        table = np.zeros((len(start), actions, max(map(len, listed.values())), 3))
        for pair, rows in listed.items():
            table[pair][: len(rows)] = rows
        return cls(table[..., 0], table[..., 1].astype(np.int64), table[..., 2], start, gamma, clock)

    @property
    def states(self) -> int:
        return self.chance.shape[0]

    @property
    def actions(self) -> int:
        return self.chance.shape[1]

    @cached_property
    def transitions(self) -> Floats:
        """(states, actions, states). What a row lacks of 1 is the probability of ending."""
        dense = np.zeros((self.states, self.actions, self.states + 1))
        state, action, _ = np.indices(self.chance.shape)
        np.add.at(dense, (state, action, self.successor), self.chance)
        return np.ascontiguousarray(dense[..., :TERMINATED])

    @cached_property
    def rewards(self) -> Floats:
        return (self.chance * self.reward).sum(axis=2)

    @property
    def uniform(self) -> Floats:
        return np.full((self.states, self.actions), 1 / self.actions)

    @cached_property
    def optimal_q(self) -> Floats:
        """Q* at the first step."""
        q = self.rewards
        for _ in range((self.clock or 100_000) - 1):
            q, before = self.rewards + self.gamma * self.transitions @ q.max(axis=1), q
            if np.abs(q - before).max() < 1e-10:
                break
        return q

    @property
    def optimum(self) -> float:
        return float(self.start @ self.optimal_q.max(axis=1))

    def value(self, policy: Floats, horizon: int | None = None) -> float:
        """The expected discounted return. Past its last step a policy keeps its last rule."""
        rules = policy.reshape(-1, self.states, self.actions)
        steps = min((limit for limit in (horizon, self.clock) if limit), default=None)
        chain, reward = self._follow(rules[-1])
        values: Floats = np.zeros(self.states)
        if steps is None:
            steps = len(rules) - 1
            values = np.linalg.solve(np.eye(self.states) - min(self.gamma, 1 - 1e-12) * chain, reward)
        for step in reversed(range(steps)):
            if step < len(rules) - 1:
                chain, reward = self._follow(rules[step])
            values = reward + self.gamma * chain @ values
        return float(self.start @ values)

    def draw(
        self, policy: Floats, episodes: int, seed: int, cut_after: int | Ints = 10_000
    ) -> dict[str, NDArray[Any]]:
        """A table of episodes. Each is truncated after `cut_after` rows: one number, or one an episode."""
        random = np.random.default_rng(seed)
        rules = policy.reshape(-1, self.states, self.actions)
        cuts = np.broadcast_to(cut_after, episodes)
        episode, state = np.arange(episodes), random.choice(self.states, episodes, p=self.start)
        parts = []
        for step in range(cuts.max()):
            rule = rules[min(step, len(rules) - 1)]
            action = pick(rule[state], random)
            outcome = state, action, self._outcomes(state * self.actions + action, random)
            ended = (self.successor[outcome] == TERMINATED) | (step + 1 == self.clock)
            steps = np.full(len(state), step)
            parts.append((episode, steps, state, action, self.reward[outcome], ended, rule[state, action]))
            going = ~ended & (step + 1 < cuts[episode])
            episode, state = episode[going], self.successor[outcome][going]
            if not len(episode):
                break
        columns = [np.concatenate(column) for column in zip(*parts)]
        order = np.argsort(columns[0], kind="stable")
        names = "episode", "step", "state", "action", "reward", "terminal", "propensity"
        return {name: column[order] for name, column in zip(names, columns)}

    def _outcomes(self, pair: Ints, random: np.random.Generator) -> Ints:
        found = np.searchsorted(self._ladder, pair + random.random(len(pair)) * (1 - 1e-9), "right")
        return found - pair * self.chance.shape[2]

    @cached_property
    def _ladder(self) -> Floats:
        """Pair p's outcomes share the stretch from p to p + 1, so one search draws for any pairs."""
        running = self.chance.reshape(-1, self.chance.shape[2]).cumsum(axis=1)
        return (np.arange(len(running))[:, None] + safe_divide(running, running[:, -1:], 1.0)).ravel()

    def _follow(self, rule: Floats) -> tuple[Floats, Floats]:
        return (rule[:, None, :] @ self.transitions)[:, 0], (rule * self.rewards).sum(axis=1)


def good_logger(world: World, seed: int, skill: float = 0.75) -> Floats:
    """A softmax on slightly misjudged Q*, `skill` of the way from the uniform policy to the optimum."""
    advantage = world.optimal_q - world.optimal_q.max(axis=1, keepdims=True)
    advantage = advantage / max(-advantage.mean(), 1e-12)
    quirks = np.random.default_rng(seed).normal(0, 0.5, advantage.shape)
    wanted = skill * world.optimum + (1 - skill) * world.value(world.uniform)
    for sharpness in np.geomspace(0.1, 1000, 80):
        odds = np.exp(sharpness * advantage + quirks)
        policy = odds / odds.sum(axis=1, keepdims=True)
        if world.value(policy) >= wanted:
            break
    return policy


def habit_logger(world: World, seed: int, wrong: float = 0.25, exploring: float = 0.2) -> Floats:
    """Mostly the best action, but in a share `wrong` of the states mostly one fixed other action."""
    random = np.random.default_rng(seed)
    mistake = random.integers(1, world.actions, world.states) * (random.random(world.states) < wrong)
    habit = (world.optimal_q.argmax(axis=1) + mistake) % world.actions
    return (1 - exploring) * np.eye(world.actions)[habit] + exploring * world.uniform
