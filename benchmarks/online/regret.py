"""UCB-VI's regret and speed, beside rlberry's.

    python -m benchmarks.online.regret --peer PYTHON [--plot docs/benchmarks/regret.png]

PYTHON has rlberry and rlberry-scool 0.7.3 (installed with --no-deps), and numpy, scipy, pandas, matplotlib,
gymnasium<1, dill, tqdm, docopt, pyyaml, multimethod and adastop. Both learners step the same environment
from Python. Times are CPU times.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.online.worlds import REGRET_WORLDS, regret_of
from surefoot.envs.gyms import WorldEnv

EPISODES, PEER_EPISODES = 30_000, 2_000
THEORY = {"constants": "theory", "reward_range": (0, 1), "epsilon": 0}
SETTINGS = {
    "default": (10, {}),
    "Hoeffding": (3, {"bonus": "hoeffding"}),
    "theory, Bernstein": (1, THEORY),
    "theory, Hoeffding": (1, THEORY | {"bonus": "hoeffding"}),
}
PEER_SEEDS, FIRST_SEED = 3, 1000


def ours(name, seed, options):
    world, began = REGRET_WORLDS[name](seed), time.process_time()
    rows = surefoot.improve(world, None, EPISODES, 1.0, seed, **options).rows
    seconds = time.process_time() - began
    return regret_of(world, rows["step"], rows["state"], rows["action"]), seconds


def bare_rate(name, episodes=5000):
    """Episodes a second of the environment alone, which no learner that steps it can pass."""
    env, began = WorldEnv(REGRET_WORLDS[name](FIRST_SEED)), time.process_time()
    for _ in range(episodes):
        env.reset()
        for _ in range(env.horizon):
            env.step(1)
    return episodes / (time.process_time() - began)


def peers(name, seed, python):
    command = [python, "-m", "benchmarks.online.rlberry_peer", name, str(seed), str(PEER_EPISODES)]
    path = {"PYTHONPATH": str(Path(surefoot.__file__).parents[1])}
    done = subprocess.run(command, env=os.environ | path, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def row(world, learner, runs):
    regrets, seconds = map(np.array, zip(*runs))
    mean, episodes = regrets.mean(axis=0), regrets.shape[1]
    return {
        "World": world,
        "Learner": learner,
        "Runs": len(runs),
        f"Regret at {PEER_EPISODES:,}": f"{mean[PEER_EPISODES - 1]:,.0f}",
        f"At {EPISODES:,}": f"{mean[-1]:,.0f}" if episodes == EPISODES else "",
        "Exponent": f"{np.log10(mean[-1] / mean[episodes // 10 - 1]):.2f}",
        "Episodes a second": f"{episodes / seconds.mean():,.0f}",
    }


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (world, learners) in zip(figure.subplots(1, len(results)), results.items()):
        for learner, runs in learners.items():
            mean = np.mean([regret for regret, _ in runs], axis=0)
            axes.loglog(np.arange(10, len(mean) + 1), mean[9:], label=learner)
        anchor, episodes = np.mean([run[0][99] for run in learners["default"]]), np.array([100, EPISODES])
        axes.loglog(episodes, anchor * np.sqrt(episodes / 100), "k:", label="√K")
        axes.set(title=world, xlabel="Episodes K", ylabel="Regret")
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer", help="a Python that has rlberry")
    parser.add_argument("--plot", type=Path)
    given, results = parser.parse_args(), {}
    surefoot.improve("surefoot/RiverSwim-v0", episodes=2, gamma=1.0)  # compile
    for name in REGRET_WORLDS:
        results[name] = {
            learner: [ours(name, FIRST_SEED + seed, options) for seed in range(seeds)]
            for learner, (seeds, options) in SETTINGS.items()
        }
        if given.peer:
            results[name]["rlberry"] = [
                peers(name, FIRST_SEED + seed, given.peer) for seed in range(PEER_SEEDS)
            ]
    markdown(row(name, *each) for name, learners in results.items() for each in learners.items())
    print({name: f"{bare_rate(name):,.0f} episodes a second with no learner" for name in REGRET_WORLDS})
    if given.plot:
        plot(results, given.plot)
