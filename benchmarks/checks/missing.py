"""Whether intervals hold when rewards are missing at random, beside dropping those rows.

python -m benchmarks.checks.missing [--seeds 200]
"""

import argparse

import numpy as np

import surefoot
from benchmarks.checks.worlds import sigmoid
from benchmarks.common import markdown


def discrete(rng, n):
    """Six states and three steps. Each world gives its table, mean rewards, and chances of showing one."""
    state, action = rng.integers(6, size=3 * n), rng.integers(2, size=3 * n)
    table = {"episode": np.arange(3 * n) // 3, "state": state, "action": action}
    means = np.array([[0, 2, 1, 4, 0, 3], [1, 1, 3, 4, 2, 5]])
    return (
        table,
        means[action, state],
        0.95 - 0.13 * means[action, state],
        3 * means.mean(),
        3 * means[1].mean(),
    )


def curved(rng, n):
    x, action = rng.normal(size=(4, n)), rng.integers(2, size=n)
    table = {"episode": np.arange(n), "action": action} | {f"x{c}": column for c, column in enumerate(x)}
    mean = x[0] ** 2 + x[1] * x[2] + action * (0.5 + x[3])
    return table, mean, 0.15 + 0.8 * sigmoid(1.5 - 0.7 * mean - action), 1.25, 1.5


def survival(rng, n):
    """A 0 or 1 on the last of two rows, where alone it can be missing."""
    x, action, last = rng.normal(size=2 * n), rng.integers(2, size=2 * n), np.arange(2 * n) % 2
    table = {"episode": np.arange(2 * n) // 2, "action": action, "x0": x}
    mean = last * (0.2 + 0.4 * (x > 0) + 0.2 * action)
    return table, mean, np.where(last, 0.2 + 0.75 * sigmoid(2 * x + 2 * action - 1), 1), 0.5, 0.6


WORLDS = {"discrete": discrete, "curved": curved, "survival": survival}


def draw(world, n, seed):
    """A log, the true values of practice and of always taking action 1, and the mean of the rewards seen."""
    rng = np.random.default_rng([seed, n])
    table, mean, shown, *truths = world(rng, n)
    reward = 1.0 * (rng.random(len(mean)) < mean) if world is survival else rng.normal(mean)
    reward[rng.random(len(mean)) > shown] = np.nan
    state = [name for name in table if name not in ("episode", "action")]
    log = surefoot.read(table | {"reward": reward}, state=state, missing_reward="model")
    return log, truths, np.nanmean(reward) * len(reward) / n


def scores(log):
    """For each episode: its return, and an unbiased score for always taking action 1."""
    return log.returns(), log.by_episode(2 * log.action * log.reward)


def trials(world, n, seeds):
    """(seeds, practice and rule): errors and standard errors; and the errors of dropping the blanks."""
    errors, spreads, naive = [], [], []
    for seed in seeds:
        log, truths, seen = draw(world, n, seed)
        errors.append(np.mean(scores(log), axis=1) - truths)
        spreads.append(np.std(scores(log), axis=1, ddof=1) / n**0.5)
        naive.append(seen - truths[0])
    return np.array(errors), np.array(spreads), np.array(naive)


def rows(seeds):
    for name, world in WORLDS.items():
        for n in (300, 3000):
            errors, spreads, naive = trials(world, n, seeds)
            covered = (np.abs(errors) <= 1.96 * spreads).mean(axis=0)
            width = 1.96 * spreads.mean(axis=0) / np.sqrt((errors**2).mean(axis=0))
            yield {
                "world": name,
                "episodes": f"{n:,}",
                "covers practice": f"{covered[0]:.1%}",
                "covers the rule": f"{covered[1]:.1%}",
                "half-width over error": f"{width[0]:.2f}, {width[1]:.2f}",
                "bias": f"{errors[:, 0].mean():+.3f}",
                "bias of dropping": f"{naive.mean():+.3f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()
    markdown(rows(range(given.first, given.first + given.seeds)))
