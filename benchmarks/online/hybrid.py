"""A log and interaction together, beside each alone and beside a plain optimistic planner.

    python -m benchmarks.online.hybrid [--seeds 10] [--first-seed 1000]

A figure is the share of the gap from acting at random to the optimum that a policy closes, scored exactly.
"""

import argparse
from dataclasses import replace

import numpy as np

import surefoot
from benchmarks.common import markdown, table_of
from benchmarks.discrete import fresh_worlds as fresh
from benchmarks.discrete import worlds
from benchmarks.online.plain import PlainOptimist
from benchmarks.online.worlds import useless_logger
from surefoot import envs

WORLDS = {  # a world for each seed, the steps in an episode, and the episodes in a log
    "Distant reward": (worlds.distant_reward, 50, 600),
    "Grid with holes": (lambda seed: worlds.distant_reward(seed, holes=0.1), 60, 600),
    "Maze with pits": (lambda seed: envs.maze(seed, 9, 0.3), 50, 600),
    "Inventory": (worlds.inventory, 30, 100),
    "Fishery*": (fresh.fishery, 30, 100),
    "Admission*": (fresh.admission, 30, 100),
    "Key and door*": (fresh.key_and_door, 40, 600),
    "Dosing*": (fresh.dosing, 30, 600),
    "Windy cliff*": (fresh.windy_cliff, 40, 100),
}
BUDGETS, SHOWN, TARGET, PLAIN_SCALES = (1, 3, 10, 25, 50, 100, 200, 400), 50, 0.9, (0.1, 1.0)


def behaviour(kind, world, seed, steps):
    if kind == "good":
        return envs.good_logger(world, seed)
    if kind == "useless":
        return useless_logger(world)
    if world.states > 80:  # the large grids
        return worlds.seldom_succeeding(world, seed, steps)
    return envs.habit_logger(world, seed, wrong=0.6, exploring=0.4)


def shares(world, policies):
    low = world.value(world.uniform)
    return [(world.value(policy) - low) / (world.optimum - low) for policy in policies]


def improved(world, steps, log, seed):
    """After each budget, up to the second in a row past `SHOWN` that reaches the target."""
    found = []
    for episodes in BUDGETS:
        policy = surefoot.improve(replace(world, clock=steps), log, episodes, world.gamma, seed).policy
        found += shares(world, [table_of(policy, world)])
        if episodes >= 2 * SHOWN and min(found[-2:]) >= TARGET:
            break
    return found + found[-1:] * (len(BUDGETS) - len(found))


def plain(world, steps, table, scale, seed):
    planner = PlainOptimist(world, scale, seed)
    planner.read(table)
    for _ in range(SHOWN):
        planner.play(steps)
    return shares(world, [planner.policy()])[0]


def needed(curves, start):
    """The median of the episodes from which a run stays at the target."""
    reached = np.column_stack([start, curves]) >= TARGET
    stays = np.logical_and.accumulate(reached[:, ::-1], axis=1)[:, ::-1]
    return np.median(np.where(stays[:, -1], np.array([0, *BUDGETS])[stays.argmax(axis=1)], np.inf))


def measure(name, seeds, cells):
    make, steps, size = WORLDS[name]
    made, shown = {seed: make(seed) for seed in seeds}, BUDGETS.index(SHOWN)
    online = np.array([improved(world, steps, None, seed) for seed, world in made.items()])
    for kind in ("good", "mistaken", "useless"):
        alone, hybrid, others = [], [], []
        for seed, world in made.items():
            table = world.draw(behaviour(kind, world, seed, steps), size, seed, steps)
            log = surefoot.read(table, state="state", categorical="action")
            policy = surefoot.fit(log, "shrinkage", gamma=world.gamma, holdout=0, stages="shared").policy
            alone += shares(world, [table_of(policy, world)])
            hybrid.append(improved(world, steps, log, seed))
            others.append([plain(world, steps, table, scale, seed) for scale in PLAIN_SCALES])
        ours = np.array(hybrid)[:, shown]
        better = max(np.array(alone), online[:, shown], key=np.mean)
        lead = ours - better
        episodes = needed(online, np.zeros(len(made))), needed(hybrid, alone)
        cells.append((kind, episodes[1] / episodes[0], ours.mean(), *np.mean(others, axis=0)))
        yield {
            "World": name,
            "Log": kind,
            "Log alone": f"{np.mean(alone):.2f}",
            "Interaction alone": f"{online[:, shown].mean():.2f}",
            "Hybrid": f"{ours.mean():.2f}",
            "Over the better": f"{lead.mean():+.2f} ± {lead.std() / len(lead) ** 0.5:.2f}",
            "Plain planner": f"{np.mean(others, axis=0).max():.2f}",
            "Episodes alone": f"{episodes[0]:g}",
            "With the log": f"{episodes[1]:g}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    given, cells = parser.parse_args(), []
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    markdown(row for name in WORLDS for row in measure(name, seeds, cells))
    for kinds in (["good"], ["mistaken"], ["useless"], ["good", "mistaken", "useless"]):
        ratio, ours, *others = np.array([cell[1:] for cell in cells if cell[0] in kinds]).T
        means = ", ".join(f"{each.mean():.3f}" for each in others)
        print(f"{kinds}: episodes × {np.nanmedian(ratio):.2f}; hybrid {ours.mean():.3f}; plain {means}")
