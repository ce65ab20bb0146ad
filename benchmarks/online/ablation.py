"""UCB-VI with each of its practical constants switched off in turn, on worlds that did not shape them.

    python -m benchmarks.online.ablation [--seeds 10]

A cell is the share of the gap from acting at random to the optimum that the policy handed back closes.
"""

import argparse
import time
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import surefoot
from benchmarks.common import markdown, table_of
from benchmarks.discrete import worlds
from surefoot import envs
from surefoot.online import optimistic

WORLDS = {  # a world for each seed, the steps in an episode, and the episodes
    "holes": (lambda seed: worlds.distant_reward(seed, 8, holes=0.1), 50, 80),
    "inventory": (worlds.inventory, 30, 20),
    "maintenance": (worlds.maintenance, 30, 40),
    "still maze": (lambda seed: envs.maze(seed, 11, slip=0.0, step_cost=0.01), 40, 18),
    "toll road": (worlds.toll_road, 40, 32),
    "decoy": (worlds.decoy, 30, 100),
}
SWITCHES = {
    "nothing": {},
    "the bonus": {"IOTA_RATE": {"bernstein": 0.0}},
    "less ι where outcomes are fixed": {"MIN_DOUBT": 1.0},
    "tenfold hope": {"UNTRIED_HOPE": 1.0},
    "retrying rare pairs": {"RETRIES": 0.0},
    "repaying the walk": {"WALK": 0.0},
    "planning within an episode": {"STEP_SWEEPS": 0},
    "keeping a plan": {"STALE": 0.0},
    "random actions": {"epsilon": 0},
}


def shares(world, steps, episodes, seed, epsilon):
    """Of the policy handed back, and of the last quarter of the exploring episodes."""
    result = surefoot.improve(replace(world, clock=steps), None, episodes, world.gamma, seed, epsilon=epsilon)
    values = world.value(table_of(result.policy, world)), result.returns[-episodes // 4 :].mean()
    return (np.array(values) - (low := world.value(world.uniform))) / (world.optimum - low)


def measure(switch, made):
    constants, began = dict(SWITCHES[switch]), time.process_time()
    epsilon = constants.pop("epsilon", None)
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch.object(optimistic, name, value))
        runs = [
            [shares(world, *WORLDS[name][1:], seed, epsilon) for seed, world in each.items()]
            for name, each in made.items()
        ]
    final, exploring = np.mean(runs, axis=1).T
    cells = {**dict(zip(made, final)), "Mean": final.mean(), "While exploring": exploring.mean()}
    figures = {name: f"{cell:.2f}" for name, cell in cells.items()}
    return {"Without": switch, **figures, "CPU seconds": f"{time.process_time() - began:.1f}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    made = {name: {seed: make(seed) for seed in seeds} for name, (make, *_) in WORLDS.items()}
    surefoot.improve("FrozenLake-v1", episodes=1)  # compile
    markdown(measure(switch, made) for switch in SWITCHES)
