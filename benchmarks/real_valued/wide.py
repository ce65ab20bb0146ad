"""Large logs of real-valued states. Times are for one call of the learner, on all rows.

python -m benchmarks.real_valued.wide sepsis [--noise 0.25] [--stays 20000]   ICU-Sepsis by 47 noisy features
python -m benchmarks.real_valued.wide speed                                   up to a million rows
"""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.real_valued.learners import learned_policy
from surefoot.envs import icu_sepsis

VIEWS_PER_STATE = 100
SIZES = [
    (1000, 1, 15),
    (1000, 10, 15),
    (10_000, 1, 15),
    (10_000, 10, 15),
    (10_000, 10, 50),
    (1_000_000, 1, 15),
    (1_000_000, 10, 50),
]


def timed(log, gamma, **options):
    start = time.process_time()
    return learned_policy(log, gamma, **options), time.process_time() - start


def sepsis(given):
    """Each row shows its state's cluster centre, whose columns have spreads near 0.8, plus normal noise."""
    world, clinicians = icu_sepsis()
    assets = Path(find_spec("icu_sepsis").origin).parent / "envs" / "assets"
    centres = np.load(assets / "dynamics.npz")["state_cluster_centers"]

    def seen(state, rng):
        return {
            f"x{c}": column[state] + rng.normal(0, given.noise, len(state))
            for c, column in enumerate(centres.T)
        }

    for seed in range(given.first, given.first + given.logs):
        rng, table = np.random.default_rng([seed, 1]), world.draw(clinicians, given.stays, seed)
        features = seen(table.pop("state"), rng)
        log = surefoot.read(table | features, state=list(features), categorical=["action"])
        # The noise is new at every step, so the policy is a random one over the true states.
        views = seen(np.repeat(np.arange(world.states), VIEWS_PER_STATE), rng)
        for function_class in ("auto", "forest"):
            learned, seconds = timed(log, 1.0, function_class=function_class)
            policy = np.zeros((world.states, world.actions))
            probabilities = learned.probabilities(views).reshape(world.states, VIEWS_PER_STATE, -1)
            policy[:, learned.actions] = probabilities.mean(axis=1)
            yield {
                "class": function_class,
                "clinicians": f"{world.value(clinicians):.3f}",
                "true survival": f"{world.value(policy):.3f}",
                "CPU s": f"{seconds:.0f}",
            }


def corners(rows, steps, columns, seed):
    """Four actions, each of which pays in its own corner of two of the columns. Episodes are cut off."""
    rng, parts, episodes = np.random.default_rng(seed), [], rows // steps
    state = rng.normal(size=(episodes, columns))
    for step in range(steps):
        action = rng.integers(4, size=episodes)
        reward = (
            (action == 2 * (state[:, 0] > 0) + (state[:, 1] > 0)) + state[:, 2] + rng.normal(size=episodes)
        )
        parts.append(
            (
                np.arange(episodes),
                np.full(episodes, step),
                np.full(episodes, steps == 1),
                action,
                reward,
                *state.T,
            )
        )
        state = 0.8 * state + 0.6 * rng.normal(size=state.shape)
    names = ["episode", "step", "terminal", "action", "reward", *(f"x{c}" for c in range(columns))]
    table = dict(zip(names, map(np.concatenate, zip(*parts))))
    return table, surefoot.read(table, state=names[5:], categorical=["action"])


def speed(given):
    timed(corners(2000, 10, 5, 0)[1], 0.9)  # loads the kernels
    for rows, steps, columns in SIZES:
        table, log = corners(rows, steps, columns, given.first)
        policy, seconds = timed(log, 0.9)
        start = time.process_time()
        action = policy.act(table)
        yield {
            "rows": f"{rows:,}",
            "steps": steps,
            "columns": columns,
            "learning, CPU s": f"{seconds:.2f}",
            "advice, million rows a second": f"{rows / (time.process_time() - start) / 1e6:.1f}",
            "right": f"{np.mean(action == 2 * (table['x0'] > 0) + (table['x1'] > 0)):.3f}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["sepsis", "speed"])
    parser.add_argument("--noise", type=float, default=0.25)
    parser.add_argument("--stays", type=int, default=20_000)
    parser.add_argument("--logs", type=int, default=1)
    parser.add_argument("--first", type=int, default=2000)
    arguments = parser.parse_args()
    markdown({"sepsis": sepsis, "speed": speed}[arguments.table](arguments))
