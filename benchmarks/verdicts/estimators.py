"""Error, coverage and time of each estimator, for a fixed policy on logs with propensities.

python -m benchmarks.verdicts.estimators [--seeds N] [--peers PYTHON]

PYTHON is that of an environment with scope-rl, which brings d3rlpy.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import surefoot
from benchmarks.common import logged, markdown, table_of
from surefoot import envs


def clocked():
    world = replace(envs.random_rewards(100_000, ending=0.03), clock=8)
    return world, envs.habit_logger(world, 100_000, exploring=0.5)


WORLDS = {"ICU-Sepsis": (envs.icu_sepsis, 10_000), "8 steps, 12 states": (clocked, 1000)}


def ours(table, rule, gamma):
    """Times are of a whole `evaluate`, from reading to the guarantee."""
    for everything in (False, True):
        start = time.process_time()
        log = surefoot.read(table, propensity="propensity")
        judged = surefoot.evaluate(
            lambda rows: rule[rows["state"]], log, gamma=gamma, batch=True, all_estimators=everything
        ).judgement
        if judged is None:  # counted by the column of logs with a figure
            return
        for name, found in (judged.estimators if everything else {"headline": judged.value}).items():
            yield f"Surefoot {name}", found.estimate, time.process_time() - start, found


def peers(table, rule, world, python):
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "log.npz"), Path(folder, "found.json")
        np.savez(given, **table, rule=rule, gamma=world.gamma, actions=world.actions, clock=world.clock or 0)
        subprocess.run(
            [python, "-m", "benchmarks.verdicts.estimator_peers", given, found],
            check=True,
            capture_output=True,
        )
        return [(*row, None) for row in json.loads(found.read_text())]


def rows(seeds, python):
    for title, (make, episodes) in WORLDS.items():
        world, logger = make()
        learned = surefoot.fit(logged(world, logger, episodes, seed=99_999), holdout=0).policy
        rule = table_of(learned, world)[0].argmax(axis=1)
        truth, runs = world.value(np.eye(world.actions)[rule]), defaultdict(list)
        surefoot.evaluate(learned, logged(world, logger, 100, 0, propensities=True))  # loads the kernels
        for seed in seeds:
            table = world.draw(logger, episodes, seed)
            for name, *run in [
                *ours(table, rule, world.gamma),
                *(peers(table, rule, world, python) if python else []),
            ]:
                runs[name].append(run)
        for name, found in runs.items():
            values, seconds, intervals = zip(*found)
            yield {
                "world": title,
                "estimator": name,
                "logs with a figure": len(found),
                "root mean square error": f"{np.sqrt(np.mean((np.array(values) - truth) ** 2)):.4f}",
                "covered": f"{np.mean([i.low <= truth <= i.high for i in intervals]):.0%}"
                if intervals[0]
                else "",
                "CPU s": f"{np.mean(seconds):.3f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--peers")
    given = parser.parse_args()
    markdown(rows(range(100_000, 100_000 + given.seeds), given.peers))
