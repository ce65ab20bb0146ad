"""Hy-Q on the rich-observation combination lock, beside the same learner with no log and with no exploring.

    python -m benchmarks.online.lock [--horizon 100] [--seeds 3] [--first-seed 1000]

Every step played counts as an online tuple. Success is the share of new episodes that open the lock.
"""

import argparse
import time

import numpy as np

import surefoot
from benchmarks.common import markdown
from surefoot.core.settings import Settings
from surefoot.envs.lock import CombinationLock
from surefoot.online.buffer import Buffer, experience_of
from surefoot.online.hyq import HyQ
from surefoot.online.spaces import Spaces
from surefoot.policy import PolicyMetadata

LOGGED_A_STEP, ONLINE_EPISODES, ALLOWED_EPISODES, TRIALS = 2000, 500, 2500, 500


def success(policy, horizon, combination, trials=TRIALS):
    """Through the policy's public interface, in locks of its own."""
    locks = [CombinationLock(horizon, combination=combination) for _ in range(trials)]
    seen = [lock.reset(seed=10_000 + number)[0] for number, lock in enumerate(locks)]
    for step in range(horizon):
        rows = dict(zip(locks[0].columns, np.array(seen).T)) | {"step": np.full(trials, step)}
        seen, paid, *_ = zip(*(lock.step(action) for lock, action in zip(locks, policy.act(rows))))
    return float(np.mean(np.array(paid) == 1))


def offline(log, horizon, seed):
    """Hy-Q's first fit, before it has played."""
    spaces = Spaces.of_log(log, listed=False)
    learner = HyQ(spaces, Settings(1.0, horizon, seed=seed), None, Buffer(spaces))
    return learner.policy(
        rows := experience_of(log, spaces), rows[:0], PolicyMetadata.of(log, "fqi", 1.0, horizon)
    )


def measure(horizon, seeds, logger, episodes):
    rates, began = [], time.process_time()
    for seed in seeds:
        lock = CombinationLock(horizon, combination=seed)
        log = logger and surefoot.read(
            getattr(lock, f"{logger}_log")(LOGGED_A_STEP, seed), state=lock.columns
        )
        if episodes:
            policy = surefoot.improve(lock, log, episodes, 1.0, seed).policy
        else:
            policy = offline(log, horizon, seed)
        rates.append(success(policy, horizon, seed))
    return {
        "Log": logger or "none",
        "Online tuples": f"{episodes * horizon:,}",
        "Success": ", ".join(f"{rate:.1%}" for rate in rates),
        "CPU seconds a run": f"{(time.process_time() - began) / len(seeds):.0f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--horizon", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    cases = [(logger, episodes) for episodes in (ONLINE_EPISODES, 0) for logger in ("occupancy", "expert")]
    runs = [*((seeds, *case) for case in cases), (seeds[:1], None, ALLOWED_EPISODES)]
    markdown(measure(given.horizon, *run) for run in runs)
