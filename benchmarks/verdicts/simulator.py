"""A world with real-valued or mixed columns, whose policies are valued by simulation."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import surefoot
from surefoot.core.arrays import pick


@dataclass(frozen=True, eq=False)
class Simulator:
    """States are (episodes, columns). Actions are places in `actions`, or amounts without it."""

    start: Callable
    """(count, rng) to states."""
    logger: Callable
    """(states, step) to probabilities; or, for amounts, (states, step, rng) to amounts."""
    step: Callable
    """(states, actions, step, rng) to next states, mean rewards, and whether the episode ends."""
    noise: Callable = lambda mean, rng: mean + rng.normal(size=len(mean))
    actions: tuple | None = ("a", "b")
    gamma: float = 1.0
    clock: int | None = 1
    steps: int | None = None
    """With no clock: enough that what is earned later is negligible."""
    cut_after: int | None = None
    randomised: bool = False
    """Whether the table holds the propensities."""
    show: Callable = lambda states: {f"x{place}": column for place, column in enumerate(states.T)}
    options: dict = field(default_factory=dict)

    def draw(self, episodes, rng):
        state, episode, parts = self.start(episodes, rng), np.arange(episodes), []
        for step in range(self.cut_after or self.clock or self.steps):
            action, propensity = self._logged(state, step, rng)
            after, mean, ended = self._step(state, action, step, rng)
            parts.append(
                (episode, 0 * episode + step, action, self.noise(mean, rng), ended, propensity, state)
            )
            state, episode = after[~ended], episode[~ended]
            if not len(episode):
                break
        *columns, states = map(np.concatenate, zip(*parts))
        table = dict(zip(("episode", "step", "action", "reward", "terminal", "p"), columns)) | self.show(
            states
        )
        table["action"] = table["action"] if self.actions is None else np.array(self.actions)[table["action"]]
        return {name: column for name, column in table.items() if name != "p" or self.randomised}

    def log(self, episodes, rng):
        names = list(self.show(self.start(1, rng)))
        table = self.draw(episodes, rng)
        return surefoot.read(table, state=names, propensity="p" if self.randomised else None, **self.options)

    def value(self, choose, episodes, seed):
        """`choose(columns, step, as_logged)` gives the actions.

        Every policy meets the same starts and noise.
        """
        rng, total = np.random.default_rng([seed, 1]), 0.0
        state, going = self.start(episodes, rng), np.ones(episodes, dtype=bool)
        for step in range(self.clock or self.steps):
            action = self._logged(state, step, np.random.default_rng([seed, 2, step]))[0]
            if choose:
                action[going] = choose(self.show(state[going]), step, action[going])
            state, mean, ended = self._step(state, action, step, rng)
            total, going = total + self.gamma**step * mean @ going, going & ~ended
            if going.mean() * self.gamma**step < 5e-4:
                break
        return total / episodes

    def following(self, policy):
        """A saved policy as `value` takes it."""

        def choose(columns, step, as_logged):
            advice = policy.act(columns | {"step": np.full(len(as_logged), step)}, seed=step)
            return (
                advice
                if self.actions is None
                else (advice[:, None] == np.array(self.actions, object)).argmax(1)
            )

        return choose

    def _logged(self, state, step, rng):
        if self.actions is None:
            return self.logger(state, step, rng), np.ones(len(state))
        probabilities = self.logger(state, step)
        action = pick(probabilities, rng)
        return action, probabilities[np.arange(len(action)), action]

    def _step(self, state, action, step, rng):
        after, mean, ended = self.step(state, action, step, rng)
        return after, mean, np.broadcast_to(ended, len(mean)) | (step + 1 == self.clock)


def normal(columns):
    return lambda count, rng: rng.normal(size=(count, columns))


def treating(probability):
    """A logger of two actions, from the probability of the second."""

    def logger(states, step):
        second = np.broadcast_to(probability(states, step), len(states)).clip(0.05, 0.95)
        return np.column_stack([1 - second, second])

    return logger


def coin(mean, rng):
    return 1.0 * (rng.random(len(mean)) < mean)
