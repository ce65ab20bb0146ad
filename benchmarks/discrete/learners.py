"""The default learner beside the plug-in, PEVI and SPIBB, as a share of the gap from logger to optimum.

python -m benchmarks.discrete.learners [--seeds 100] [--first 100000]
"""

import argparse
from itertools import product

import numpy as np

import surefoot
from benchmarks.common import logged, markdown, table_of
from surefoot import envs

RIVER = envs.wet_chicken()
WORLDS = {  # a world for each seed, the log sizes in episodes, and where episodes are cut off
    "random model": (envs.random_goal, (10, 50, 200, 2000), 50),
    "Wet Chicken": (lambda seed: RIVER, (2, 5, 20, 200), 100),
    "maze": (
        lambda seed: envs.maze(seed, slip=(0, 0.1, 0.2)[seed % 3], step_cost=0.01 * (seed % 2)),
        (10, 50, 200, 1000),
        100,
    ),
}
LOGGERS = {
    "good": envs.good_logger,
    "uniform": lambda world, seed: world.uniform,
    "habit": envs.habit_logger,
}
METHODS = {"default": "auto", "plug-in": "mle", "PEVI": "pevi", "SPIBB": "spibb"}


def shares(world, logger, episodes, seed, cut_after):
    log, before = logged(world, logger, episodes, seed, cut_after), world.value(logger)
    policies = (surefoot.fit(log, method, gamma=world.gamma, holdout=0).policy for method in METHODS.values())
    return [(world.value(table_of(policy, world)) - before) / (world.optimum - before) for policy in policies]


def cells(seeds, every_run):
    for name, (make, sizes, cut_after) in WORLDS.items():
        worlds = [make(seed) for seed in seeds]
        for logger, episodes in product(LOGGERS, sizes):
            cases = [(world, LOGGERS[logger](world, seed), seed) for world, seed in zip(worlds, seeds)]
            # Where the logger is all but optimal, a share of the gap means nothing.
            runs = [
                shares(w, p, episodes, seed, cut_after)
                for w, p, seed in cases
                if w.optimum > w.value(p) + 1e-3
            ]
            every_run += runs
            means = np.mean(runs, axis=0)
            figures = {method: f"{mean:.2f}" for method, mean in zip(METHODS, means)}
            yield {
                "world": name,
                "logger": logger,
                "episodes": episodes,
                **figures,
                "lead": f"{means[0] - max(means[1:]):+.3f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=100_000)
    given, runs = parser.parse_args(), []
    markdown(cells(range(given.first, given.first + given.seeds), runs))
    print()
    ranked = np.sort(runs, axis=0)
    overall = {"mean": ranked.mean(axis=0), "worst 1%": ranked[: max(len(runs) // 100, 1)].mean(axis=0)}
    markdown({"": name, **{m: f"{x:.2f}" for m, x in zip(METHODS, row)}} for name, row in overall.items())
