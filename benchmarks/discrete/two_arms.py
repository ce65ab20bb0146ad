"""The lecture's two arms: means 1/2 and 1/8, pulled 10,000 times and once.

python -m benchmarks.discrete.two_arms
"""

import numpy as np

import surefoot
from benchmarks.common import markdown


def share_choosing_the_bad_arm(method, seeds):
    arm = np.arange(10_001) // 10_000

    def choice(seed):
        reward = 1.0 * (np.random.default_rng(seed).random(len(arm)) < np.where(arm, 1 / 8, 1 / 2))
        log = surefoot.read({"state": 0 * arm, "action": arm, "reward": reward}, one_step=True)
        return surefoot.fit(log, method, holdout=0).policy.act({"state": [0]})[0]

    return np.mean([choice(seed) for seed in seeds])


if __name__ == "__main__":
    seeds = range(100_000, 101_000)
    markdown(
        [{method: f"{share_choosing_the_bad_arm(method, seeds):.1%}" for method in ("mle", "pevi", "auto")}]
    )
