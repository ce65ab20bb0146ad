"""Budgeted policies against the best possible ones.

python -m benchmarks.decisions.budgets [--runs 5] [--rows 10000] [WORLD ...]

Each budget lies 40% of the way from the least that can be spent to what the best policy spends with no
limit. Gains are counted from the best policy among those that spend the least.
"""

import argparse
import time

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.decisions.costed import LATER, SHAPING

WORLDS = SHAPING | LATER


def row(name, runs, rows):
    world = WORLDS[name]()
    (base, least), (top, most) = world.at(1e6), world.at(0)
    budget, episodes = least + 0.4 * (most - least), rows // getattr(world, "steps", 1)
    best, found, free, seconds = world.best(budget), [], [], np.zeros(2)
    for seed in range(runs):
        log = world.log(episodes, seed)
        for place, (limit, results) in enumerate([(None, free), (budget, found)]):
            began = time.process_time()
            policy = surefoot.fit(log, holdout=0, max_cost=limit).policy
            seconds[place] += (time.process_time() - began) * (seed > 0)
            results.append(world.truth(policy))
    reward, spent = np.array(found).T
    return {
        "World": name,
        "Episodes": f"{episodes:,}",
        "Share of the best gain": f"{(reward.mean() - base) / (best - base):.2f}",
        "The same with no budget": f"{(np.mean(free, axis=0)[0] - base) / (top - base):.2f}",
        "Mean spent": f"{spent.mean() / budget:.2f}",
        "Most spent": f"{spent.max() / budget:.2f}",
        "Over by 5%": f"{(spent > 1.05 * budget).sum()} of {runs}",
        "Time, against no budget": f"{seconds[1] / seconds[0]:.1f}×",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help="the first letters of their names")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--rows", type=int, default=10_000)
    given = parser.parse_args()
    markdown(
        row(name, given.runs, given.rows) for name in WORLDS if name.startswith(tuple(given.worlds) or "")
    )


if __name__ == "__main__":
    main()
