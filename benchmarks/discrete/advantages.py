"""How often the 95% interval that `act --values` gives for the advised action's advantage holds the truth.

python -m benchmarks.discrete.advantages [--seeds 10]
"""

import argparse

import numpy as np

import surefoot
from benchmarks.common import logged, markdown, table_of
from benchmarks.discrete import worlds
from surefoot import envs

WORLDS = {  # a world for each seed, the log sizes in episodes, and where episodes are cut off
    "random model": (envs.random_goal, (200, 2000), 50),
    "maze": (envs.maze, (200, 2000), 100),
    "inventory": (worlds.inventory, (50, 500), 40),
    "maintenance": (worlds.maintenance, (50, 500), 40),
    "funnel": (worlds.funnel, (1000, 10_000), 10),
    "offers": (worlds.offers, (300, 3000), 100),
}


def true_q(world, policy):
    chain, reward = np.einsum("sa,sat->st", policy, world.transitions), (policy * world.rewards).sum(axis=1)
    values = np.linalg.solve(np.eye(world.states) - world.gamma * chain, reward)
    return world.rewards + world.gamma * world.transitions @ values


def intervals(world, behaviour, episodes, seed, cut_after, method):
    """For each state that shows a choice: its rows, the true advantage, and the estimate, low and high."""
    log = logged(world, behaviour, episodes, seed, cut_after)
    policy = surefoot.fit(log, method, gamma=world.gamma, holdout=0, stages="shared").policy
    table, n = table_of(policy, world)[0], np.zeros((world.states, world.actions))
    state = policy.states.values[:, 0].astype(int)
    np.add.at(n, (log.states.values[log.state, 0].astype(int), np.array(log.actions)[log.action]), 1)
    q, n, action = true_q(world, table)[state], n[state], table[state].argmax(axis=1)
    truth = q[np.arange(len(q)), action] - (n * q).sum(axis=1) / n.sum(axis=1)
    said = policy.advantage(policy.states, 0 * state, np.searchsorted(policy.actions, action))
    return np.column_stack([n.sum(axis=1), truth, *said])[(n > 0).sum(axis=1) > 1]


def measure(name, episodes, seeds, method="auto"):
    make, _, cut_after = WORLDS[name]
    runs = [
        intervals(world, behaviour, episodes, seed, cut_after, method)
        for seed, world in zip(seeds, map(make, seeds))
        for behaviour in (world.uniform, envs.good_logger(world, seed), envs.habit_logger(world, seed))
    ]
    rows, truth, estimate, low, high = np.concatenate(runs).T
    covered = (low <= truth) & (truth <= high)
    return {
        "World": name,
        "Episodes": f"{episodes:,}",
        "Covered, by state": f"{covered.mean():.1%}",
        "By row": f"{np.average(covered, weights=rows):.1%}",
        "Low above the truth": f"{(low > truth).mean():.1%}",
        "Half-width ÷ error": f"{np.mean(high - low) / 2 / np.mean(np.abs(estimate - truth)):.1f}",
        "Gains shown": f"{np.mean(low[truth > 0] > 0):.0%}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100_000)
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    markdown(measure(name, size, seeds, given.method) for name in WORLDS for size in WORLDS[name][1])
