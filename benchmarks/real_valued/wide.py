"""Large logs of real-valued states, with default settings.

python -m benchmarks.real_valued.wide sepsis [--noise 0.25] [--logs 3]    ICU-Sepsis through 47 noisy features
python -m benchmarks.real_valued.wide scale
    a million rows of 50 features, as a command
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import duckdb
import numpy as np

import surefoot
from benchmarks.common import markdown
from surefoot.envs import icu_sepsis

VIEWS_PER_STATE = 100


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
        rng, table = np.random.default_rng([seed, 1]), world.draw(clinicians, 100_000, seed)
        features = seen(table.pop("state"), rng)
        start = time.process_time()
        result = surefoot.fit(surefoot.read(table | features, state=list(features)), seed=seed)
        seconds = time.process_time() - start
        # The noise is new at every step, so the policy is a random one over the true states.
        views = seen(np.repeat(np.arange(world.states), VIEWS_PER_STATE), rng)
        policy = np.zeros((world.states, world.actions))
        probabilities = result.policy.probabilities(views).reshape(world.states, VIEWS_PER_STATE, -1)
        policy[:, result.policy.actions] = probabilities.mean(axis=1)
        claim = result.judgement.value
        yield {
            "noise": given.noise,
            "clinicians": f"{world.value(clinicians):.3f}",
            "true survival": f"{world.value(policy):.3f}",
            "claim": f"{claim.estimate:.3f} ({claim.low:.3f} to {claim.high:.3f}), {result.verdict}",
            "class": result.training["function_class"],
            "CPU s": f"{seconds:.0f}",
        }


def write_wide_log(path, seed, episodes=100_000, steps=10, columns=50):
    """Four actions, each of which pays in its own corner of two of the columns. Episodes are cut off."""
    rng, parts = np.random.default_rng(seed), []
    state = rng.normal(size=(episodes, columns))
    for step in range(steps):
        action = rng.integers(4, size=episodes)
        reward = (
            (action == 2 * (state[:, 0] > 0) + (state[:, 1] > 0)) + state[:, 2] + rng.normal(size=episodes)
        )
        parts.append((np.arange(episodes), np.full(episodes, step), action, reward, *state.T))
        state = 0.8 * state + 0.6 * rng.normal(size=state.shape)
    names = ["episode", "step", "action", "reward", *(f"x{c}" for c in range(columns))]
    table = dict(zip(names, map(np.concatenate, zip(*parts))))
    with duckdb.connect() as connection:
        connection.register("log", table)
        connection.sql("SELECT *, false AS terminal FROM log").write_parquet(str(path))
    return names[4:]


def scale(given):
    with tempfile.TemporaryDirectory() as folder:
        log, policy = Path(folder) / "wide.parquet", Path(folder) / "wide.policy"
        state = ",".join(write_wide_log(log, given.first))
        command = ["fit", log, "--state", state, "--gamma", "0.9", "-o", policy, "--json"]
        run = [sys.executable, "-c", "from surefoot.cli import main; main()", *command]
        claims = json.loads(subprocess.run(run, check=True, stdout=subprocess.PIPE).stdout)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        yield {
            "rows": f"{claims['rows']:,}",
            "CPU s": f"{used.ru_utime + used.ru_stime:.0f}",
            "peak GB": f"{used.ru_maxrss / 1e6:.2f}",
            "policy MB": f"{policy.stat().st_size / 1e6:.1f}",
            "logged (truly 2.5)": "{low:.2f} to {high:.2f}".format(**claims["logged"]),
            "policy (at best 10)": "{low:.2f} to {high:.2f}".format(**claims["policy"]),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["sepsis", "scale"])
    parser.add_argument("--noise", type=float, default=0.25)
    parser.add_argument("--logs", type=int, default=3)
    parser.add_argument("--first", type=int, default=2000)
    arguments = parser.parse_args()
    markdown({"sepsis": sepsis, "scale": scale}[arguments.table](arguments))
