"""How often the Markov and drift checks fire, where they should and where they should not.

python -m benchmarks.checks.discrete [--seeds 500]
"""

import argparse
from dataclasses import replace

import numpy as np

import surefoot
from benchmarks.common import logged, markdown
from surefoot import envs


def markov(seed, episodes):
    world = envs.random_rewards(seed)
    return logged(world, envs.habit_logger(world, seed), episodes, seed)


def merged_states(seed, episodes):
    """Twelve states, of which the log tells apart only six."""
    world = envs.random_rewards(seed)
    table = world.draw(world.uniform, episodes, seed)
    return surefoot.read(table | {"state": table["state"] // 2})


def hidden_type(seed, episodes):
    """Half of the episodes are of a type that the log omits, for which action 0 pays 0.15 more."""
    world = envs.random_rewards(seed)
    table = world.draw(world.uniform, episodes, seed)
    typed = np.random.default_rng([seed, 1]).random(episodes)[table["episode"]] < 0.5
    return surefoot.read(table | {"reward": table["reward"] + 0.15 * typed * (table["action"] == 0)})


def drifting(seed, episodes):
    """Action 0 pays 0.1 less by the end of the log."""
    log = markov(seed, episodes)
    return replace(log, reward=log.reward - 0.1 * (log.action == 0) * log.episode / episodes)


def many_states(seed, episodes):
    world = envs.maze(seed % 20, side=12)
    return logged(world, envs.habit_logger(world, seed, exploring=0.5), episodes, seed, cut_after=60)


WORLDS = {
    "Markov": markov,
    "Markov, sparse rewards and many states": many_states,
    "merged states": merged_states,
    "hidden type": hidden_type,
    "drifting": drifting,
}


def firing(make, episodes, seeds):
    checks = [surefoot.inspect(make(seed, episodes), gamma=0.95).to_dict()["checks"] for seed in seeds]
    return {
        name: np.mean([found[name]["status"] == "failed" for found in checks]) for name in ("markov", "drift")
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    markdown(
        {
            "world": name,
            "episodes": episodes,
            **{k: f"{v:.1%}" for k, v in firing(make, episodes, seeds).items()},
        }
        for name, make in WORLDS.items()
        for episodes in (300, 2000)
    )
