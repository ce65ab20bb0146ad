"""Each row's advantage over practice: its error, and how often its 95% interval holds the truth.

python -m benchmarks.real_valued.advantages [--worlds KIND ...] [--logs 10]
python -m benchmarks.real_valued.advantages --errors {surefoot,forest} [--logs 2]

The truth is Q of the learned policy at an episode's first step, by simulation. With --errors it is the
root mean square error of each action's effect in the one-step worlds; forest needs EconML's Python.
"""

import argparse
import warnings

import numpy as np

from benchmarks.real_valued.learners import default_policy
from benchmarks.real_valued.references import fit_causal_forest
from benchmarks.worlds import WORLDS, World

STATES, ROLLOUTS = 60, 300


def true_advantages(world, policy, state, action):
    """Both branches meet the same luck, so their difference is exact enough."""
    state, values = {name: np.repeat(column, ROLLOUTS) for name, column in state.items()}, []
    for first in (np.repeat(action, ROLLOUTS), world.behave(state, 0, np.random.default_rng(1))):
        returns = world.returns(
            state, lambda rows, first=first: policy.act(rows) if rows["step"][0] else first
        )
        values.append(returns.reshape(-1, ROLLOUTS).mean(axis=1))
    return values[0] - values[1]


def coverage(name, episodes, seeds):
    from surefoot.ingest.inference_rows import read_rows

    found = []
    for seed in seeds:
        world = WORLDS[name](seed)
        policy = default_policy(world, world.draw(episodes, seed))
        state = world.start(STATES, np.random.default_rng([seed, 5]))
        metadata, table = policy.metadata, state | {"step": np.zeros(STATES, int)}
        rows = read_rows(table, metadata.columns, metadata.roles, steps=policy.n_stages > 1)
        action = policy.choose(rows, None).action
        truth = true_advantages(world, policy, state, policy.labels[action])
        found.append([*policy.advantage_of(rows, action), truth])
    estimate, low, high, truth = np.concatenate(found, axis=1)
    return {
        "world": name,
        "episodes": episodes,
        "covered": f"{np.mean((low <= truth) & (truth <= high)):.2f}",
        "half-width / error": f"{np.mean(high - low) / 2 / np.sqrt(np.mean((estimate - truth) ** 2)):.1f}",
        "gains shown": f"{np.mean(low[truth > 0] > 0):.2f}",
        "false gains": f"{np.mean((low > 0) & (truth <= 0)):.3f}",
    }


def effect_error(name, episodes, seeds, learner):
    errors = []
    for seed in seeds:
        world = WORLDS[name](seed)
        table, state = world.draw(episodes, seed), world.start(2000, np.random.default_rng([seed, 5]))
        values = (
            fit_causal_forest(world, table) if learner == "forest" else default_policy(world, table).values
        )
        errors.append((values(state) - world.one_step_values(state)).var(axis=1).mean())
    return {"world": name, "episodes": episodes, "error": f"{np.sqrt(np.mean(errors)):.3g}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="*", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--errors", choices=["surefoot", "forest"])
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--logs", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(given.first, given.first + given.logs)
    for name in given.worlds:
        kind = WORLDS[name]
        for episodes in kind.sizes:
            if given.errors and kind.steps == 1 and not kind.amounts:
                print(*effect_error(name, episodes, seeds, given.errors).values(), sep=" | ", flush=True)
            elif not given.errors and kind.value is World.value:  # a fixed cohort has no logger to simulate
                print(*coverage(name, episodes, seeds).values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
