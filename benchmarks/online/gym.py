"""`improve` with its defaults and no log, on Gymnasium's own environments.

python -m benchmarks.online.gym
"""

import time

import numpy as np

import surefoot
from benchmarks.common import markdown

SEEDS = range(1000, 1010)
TASKS = {  # exploring episodes, checking episodes
    "FrozenLake-v1": (1000, 500),
    "CliffWalking-v1": (100, 2),
    "Taxi-v4": (500, 500),
    "CartPole-v1": (60, 5),
    "Acrobot-v1": (100, 20),
    "MountainCar-v0": (100, 20),
}


def measure(name, episodes, check):
    began = time.process_time()
    results = [surefoot.improve(name, None, episodes, seed=seed, check=check) for seed in SEEDS]
    means = [result.checked.mean() for result in results]
    return {
        "Environment": name,
        "Method": results[0].method,
        "Episodes": f"{episodes:,}",
        "Median return": f"{np.median(means):.3g}",
        "Worst seed": f"{min(means):.3g}",
        "Worst episode": f"{min(result.checked.min() for result in results):.3g}",
        "CPU seconds a run": f"{(time.process_time() - began) / len(SEEDS):.1f}",
    }


if __name__ == "__main__":
    markdown(measure(name, *sizes) for name, sizes in TASKS.items())
