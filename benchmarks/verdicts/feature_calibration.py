"""The calibration benchmark on real-valued states, with true values from long simulations.

python -m benchmarks.verdicts.feature_calibration [--seeds 500] [--first 100000] [FAMILY ...]
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

import surefoot
from benchmarks.verdicts.calibration import Run, main
from surefoot.core.arrays import pick


@dataclass(frozen=True)
class Simulator:
    """`step(states, actions, rng)` gives next states, mean rewards and endings. Rewards are 0 or 1."""

    start: Callable
    logger: Callable
    step: Callable
    gamma: float = 1.0
    steps: int = 60
    """Enough that what is earned later is negligible."""
    cut_after: int | None = None

    def draw(self, episodes, rng):
        state, episode, parts = self.start(episodes, rng), np.arange(episodes), []
        for step in range(self.cut_after or self.steps):
            probabilities = self.logger(state)
            action = pick(probabilities, rng)
            after, mean, ended = self.step(state, action, rng)
            reward, propensity = (
                1.0 * (rng.random(len(mean)) < mean),
                probabilities[np.arange(len(action)), action],
            )
            parts.append((episode, np.full(len(action), step), action, reward, ended, propensity, state))
            state, episode = after[~ended], episode[~ended]
            if not len(episode):
                break
        *columns, states = map(np.concatenate, zip(*parts))
        table = dict(zip(("episode", "step", "action", "reward", "terminal", "propensity"), columns))
        return table | _named(states)

    def value(self, probabilities, horizon, episodes, seed):
        """`chances(states, step)` is the policy. Every policy meets the same starts and the same noise."""
        rng, total = np.random.default_rng([seed, 1]), 0.0
        state, going = self.start(episodes, rng), np.ones(episodes, dtype=bool)
        action = np.zeros(episodes, dtype=np.int64)
        for step in range(min(horizon or self.steps, self.steps)):
            action[going] = pick(probabilities(state[going], step), np.random.default_rng([seed, 2, step]))
            state, mean, ended = self.step(state, action, rng)
            total, going = total + self.gamma**step * mean @ going, going & ~ended
            if not going.any():
                break
        return total / episodes


@dataclass(frozen=True)
class FeatureFamily:
    """A new simulator for each seed. Odd seeds log their propensities."""

    make: Callable[[np.random.Generator], Simulator]
    sizes: tuple[int, ...]

    def run(self, episodes, seed):
        rng = np.random.default_rng(seed)
        world = self.make(rng)
        table = world.draw(episodes, rng)
        names = [name for name in table if name.startswith("x")]
        log = surefoot.read(table, state=names, propensity="propensity" if seed % 2 else None)
        result = surefoot.fit(log, gamma=world.gamma, seed=seed)
        horizon, many = result.settings["horizon"], max(10 * episodes, 2000)

        def learned(states, step):
            return result.policy.probabilities(_named(states) | {"step": np.full(len(states), step)})

        logged = world.value(lambda states, step: world.logger(states), horizon, many, seed)
        return Run(result.to_dict(), world.value(learned, horizon, many, seed), logged)


def _named(states):
    return {f"x{place}": column for place, column in enumerate(states.T)}


def _normal_starts(columns):
    return lambda count, rng: rng.normal(size=(count, columns))


def confounded(rng):
    """One decision, eight columns. No action matters, but the logger gives action 1 to the healthy."""
    weights = rng.normal(size=(8, 2)) / np.sqrt(8)

    def health(x):
        return x @ weights[:, 0] + np.sin(2 * x @ weights[:, 1]) + 0.5 * np.sign(x[:, 0] * x[:, 1])

    def logger(x):
        probability = 0.1 + 0.8 * expit(1.5 * health(x))
        return np.column_stack([1 - probability, probability])

    return Simulator(
        _normal_starts(8), logger, lambda x, a, rng: (x, expit(health(x)), np.ones(len(x), bool))
    )


def treatment(rng):
    """Three doses move four vital signs. A stay ends at random, and sooner if the first sign is high."""
    pushes, habits = 0.4 * rng.normal(size=(3, 4)), 0.5 * rng.normal(size=(4, 3))

    def step(x, action, rng):
        after = 0.8 * x + pushes[action] + 0.5 * rng.normal(size=x.shape)
        ended = rng.random(len(x)) < 0.15 + 0.3 * expit(after[:, 0])
        return after, ended * expit(2 - after[:, 0] ** 2 - np.abs(after[:, 1])), ended

    return Simulator(_normal_starts(4), lambda x: 0.1 + 0.7 * softmax(x @ habits, axis=1), step)


def wear(rng):
    """A machine wears until it is serviced, which loses that step's output. Every episode is cut off."""
    rate, habit = rng.uniform(0.1, 0.3), rng.uniform(0.5, 2.5)

    def step(x, action, rng):
        worn = np.where(action == 1, 0.0, x[:, 0]) + rate * np.exp(0.3 * x[:, 1]) * rng.exponential(
            size=len(x)
        )
        after = np.column_stack([worn, 0.7 * x[:, 1] + 0.7 * rng.normal(size=len(x))])
        return after, (action == 0) * np.exp(-x[:, 0]), np.zeros(len(x), bool)

    def logger(x):
        probability = 0.05 + 0.6 * expit(3 * (x[:, 0] - habit))
        return np.column_stack([1 - probability, probability])

    def start(count, rng):
        return np.column_stack([rng.random(count), rng.normal(size=count)])

    return Simulator(start, logger, step, gamma=0.85, steps=45, cut_after=12)


FAMILIES = {
    "confounded, no action matters": FeatureFamily(confounded, (200, 2000, 6000)),
    "treatment over a stay": FeatureFamily(treatment, (100, 500, 2000)),
    "wear, all cut off": FeatureFamily(wear, (30, 120, 400)),
}

if __name__ == "__main__":
    main(FAMILIES)
