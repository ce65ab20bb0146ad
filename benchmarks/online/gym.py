"""`improve` with its defaults and no log, on Gymnasium's own environments.

python -m benchmarks.online.gym
"""

import time

import surefoot
from benchmarks.common import markdown

SEEDS = range(1000, 1003)
TASKS = {  # exploring episodes, checking episodes
    "FrozenLake-v1": (1000, 2000),
    "CliffWalking-v1": (100, 2),
    "Taxi-v4": (500, 2000),
    "CartPole-v1": (60, 20),
    "Acrobot-v1": (150, 20),
    "MountainCar-v0": (150, 20),
}


def measure(name, episodes, check):
    began = time.process_time()
    results = [surefoot.improve(name, None, episodes, seed=seed, check=check) for seed in SEEDS]
    return {
        "Environment": name,
        "Method": results[0].method,
        "Episodes": f"{episodes:,}",
        "Discounted return of the final policy": ", ".join(f"{r.checked.mean():.3g}" for r in results),
        "CPU seconds a run": f"{(time.process_time() - began) / len(SEEDS):.1f}",
    }


if __name__ == "__main__":
    markdown(measure(name, *sizes) for name, sizes in TASKS.items())
