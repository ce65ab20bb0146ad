"""Worlds for the online benchmarks and tests, and exact regret. It imports little, as a peer loads it too."""

import numpy as np

from surefoot.envs import World, river_swim


def random_model(seed, states=25, actions=4, horizon=20, concentration=0.1):
    """Dirichlet transitions over all states, and a mean reward for each pair from 0 to 1."""
    random = np.random.default_rng(seed)
    probability = random.dirichlet(np.full(states, concentration), (states, actions))
    reward = random.random((states, actions, 1)).repeat(states, axis=2)
    return World(
        probability, np.indices(probability.shape)[2], reward, np.full(states, 1 / states), clock=horizon
    )


REGRET_WORLDS = {"RiverSwim": lambda seed: river_swim(), "Random models": random_model}


def gaps_of(world):
    """(H, S, A): V*_h(s) − Q*_h(s, a). Their expected sum along an episode is its regret."""
    values, gaps = np.zeros(world.states), []
    for _ in range(world.clock):
        q = world.rewards + world.gamma * world.transitions @ values
        values = q.max(axis=1)
        gaps.insert(0, values[:, None] - q)
    return np.array(gaps)


def regret_of(world, step, state, action):
    """The regret so far after each episode, for rows of episodes that all last to the clock."""
    return gaps_of(world)[step, state, action].reshape(-1, world.clock).sum(axis=1).cumsum()


def useless_logger(world):
    """Always the worst action."""
    return np.eye(world.actions)[world.optimal_q.argmin(axis=1)]


def linear_model(seed, states=60, actions=3, size=3, horizon=3):
    """A linear MDP: P(·|s, a) = φ(s, a)·μ and r = φ(s, a)·w, so Q* is linear in φ. Returns lie in [0, 1]."""
    random = np.random.default_rng(seed)
    phi = random.dirichlet(np.full(size, 0.4), (states, actions))
    probability = phi @ random.dirichlet(np.full(states, 0.1), size)
    reward = (phi @ random.permutation(np.linspace(0, 1, size)) / horizon)[..., None].repeat(states, axis=2)
    world = World(
        probability, np.indices(probability.shape)[2], reward, np.full(states, 1 / states), clock=horizon
    )
    return world, phi
