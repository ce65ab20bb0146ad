"""Episodes to close 95% of the gap to the optimum: from a log that misses part of the best path, or none.

    python -m benchmarks.online.hybrid [--seeds 20] [--first-seed 1000]

The gap runs from the policy that the log alone teaches to the optimum. Policies are scored exactly.
"""

import argparse
from dataclasses import replace

import numpy as np

import surefoot
from benchmarks.common import markdown, table_of
from surefoot.core.arrays import TERMINATED
from surefoot.envs import World, maze, river_swim

BUDGETS = np.unique(np.geomspace(1, 8192, 40).round().astype(int))


def toy_text(name, gamma=0.99, **options):
    import gymnasium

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


def river():
    """The logger turns back two states short of the far bank."""
    world = river_swim(12, 60)
    return world, avoiding(world, [9], 0.2), 2000


def lake():
    """The logger never takes the best action in the last column's three cells above the goal."""
    world = toy_text("FrozenLake8x8-v1")
    return world, avoiding(world, [39, 47, 55], 0.3), 5000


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


def slippery_maze(side=11):
    """The logger never takes the best action within three cells of the goal."""
    world = maze(0, side)
    near = [cell for cell in range(world.states) if sum(divmod(cell, side)) >= 2 * side - 5]
    return world, avoiding(world, near, 0.3), 2000


CASES = {
    "RiverSwim, 12 states": river,
    "FrozenLake 8×8": lake,
    "Taxi": taxi,
    "Latent lock, 20 stages": lock,
    "Maze 11×11": slippery_maze,
}
STEPS = 200


def value_after(world, log, episodes, seed):
    env = world if world.clock else replace(world, clock=STEPS)
    policy = surefoot.improve(env, log, episodes, world.gamma, seed).policy
    return world.value(table_of(policy, world))


def episodes_needed(world, log, target, seed):
    """The least budget that reaches the target, if the next one up does too."""
    first = None
    for episodes in BUDGETS.tolist():
        if value_after(world, log, episodes, seed) < target:
            first = None
        elif first:
            return first
        else:
            first = episodes
    return np.inf


def useless_logger(world):
    """Always the worst action."""
    return np.eye(world.actions)[world.optimal_q.argmin(axis=1)]


def measure(name, seeds):
    world, logger, size = CASES[name]()
    runs = []
    for seed in seeds:
        log = surefoot.read(world.draw(logger, size, seed, STEPS))
        useless = surefoot.read(world.draw(useless_logger(world), 200, seed, STEPS))
        alone = surefoot.fit(log, gamma=world.gamma, holdout=0, stages="shared").policy
        start = world.value(table_of(alone, world))
        target = start + 0.95 * (world.optimum - start)
        runs.append([start, *(episodes_needed(world, given, target, seed) for given in (None, log, useless))])
    start, online, hybrid, misled = np.median(runs, axis=0)
    spans = [f"{np.median(run):g} ({run.min():g}–{run.max():g})" for run in np.array(runs).T[1:]]
    return {
        "World": name,
        "Log alone": f"{start:.3f}",
        "Optimum": f"{world.optimum:.3f}",
        **dict(zip(["Online", "Hybrid", "Useless log"], spans)),
        "Hybrid ÷ online": f"{hybrid / online:.2f}",
        "Useless ÷ online": f"{misled / online:.2f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    markdown(measure(name, range(given.first_seed, given.first_seed + given.seeds)) for name in CASES)
