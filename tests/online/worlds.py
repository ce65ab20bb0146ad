"""Worlds whose logs miss a part of the best path."""

from dataclasses import replace

import gymnasium
import numpy as np

import surefoot
from benchmarks.common import table_of
from surefoot.core.arrays import TERMINATED
from surefoot.envs import World

STEPS = 200


def toy_text(name, gamma=0.99, **options):
    env = gymnasium.make(name, **options).unwrapped

    def outcomes(state, action):
        return [
            (probability, TERMINATED if end else after, reward)
            for probability, after, reward, end in env.P[state][action]
        ]

    return World.of(outcomes, env.action_space.n, env.initial_state_distrib, gamma)


def avoiding(world, states, randomness):
    """A logger who heads the right way, partly at random, but never takes the best action in `states`."""
    best = np.isclose(world.optimal_q, world.optimal_q.max(axis=1, keepdims=True))
    policy = (1 - randomness) * best / best.sum(axis=1, keepdims=True) + randomness * world.uniform
    states = [state for state in states if not best[state].all()]
    policy[states] *= ~best[states]
    return policy / policy.sum(axis=1, keepdims=True)


def taxi():
    """The logger never drops a passenger off at one of the four stands."""
    world = toy_text("Taxi-v4")
    return world, avoiding(world, [16], 0.5), 2000


def lock(stages=20, actions=10):
    """The combination lock with its latent states in view. The logger lacks one key at two stages."""
    keys = np.random.default_rng(0).integers(actions, size=2 * stages)

    def outcomes(state, action):
        if action != keys[state]:
            return [(0.5, TERMINATED, 0.0), (0.5, TERMINATED, 0.1)]
        after = state - state % 2 + 2
        return [(0.5, after, 0.0), (0.5, after + 1, 0.0)] if after < 2 * stages else [(1.0, TERMINATED, 1.0)]

    world = World.of(outcomes, actions, (np.arange(2 * stages) < 2) / 2, gamma=0.99)
    return world, avoiding(world, [12, 27], 0.1), 5000


def value_after(world, log, episodes, seed):
    env = world if world.clock else replace(world, clock=STEPS)
    policy = surefoot.improve(env, log, episodes, world.gamma, seed).policy
    return world.value(table_of(policy, world))
