"""Do the claims hold as often as they say? Whole fits, with default settings, against exact truth.

python -m benchmarks.verdicts.calibration [--seeds 500] [--first 100000] [FAMILY ...]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

import surefoot
from benchmarks.common import logged, markdown, table_of
from surefoot import envs
from surefoot.core.arrays import TERMINATED
from surefoot.envs import World

NO_FIGURE = {"low": -np.inf, "high": np.inf, "guarantee": None}


@dataclass(frozen=True)
class Run:
    """What one fit claimed, and the true values of its policy and of the logger."""

    claims: dict
    policy: float
    logged: float

    def faults(self):
        policy, logged = self.claims["policy"] or NO_FIGURE, self.claims["logged"]
        slack = 1e-9 * max(1, abs(self.policy))
        gain_claimed = self.claims["verdict"] in ("certified", "likely")
        return {
            "no figure": self.claims["policy"] is None,
            "guarantee given": policy["guarantee"] is not None,
            "guarantee fails": policy["guarantee"] is not None and policy["guarantee"] > self.policy + slack,
            "gain claimed": gain_claimed,
            "false gain": gain_claimed and self.policy <= self.logged + slack,
            "policy covered": policy["low"] - slack <= self.policy <= policy["high"] + slack,
            "logged covered": logged["low"] - slack <= self.logged <= logged["high"] + slack,
            "check fires": any(
                self.claims["checks"][name]["status"] == "failed" for name in ("markov", "drift")
            ),
        }


@dataclass(frozen=True)
class Family:
    """A new world and logger for each seed. Odd seeds log their propensities."""

    make: Callable[[int], tuple[World, np.ndarray]]
    sizes: tuple[int, ...] = (100, 1000, 5000)
    cut_after: Callable[[int, int], int | np.ndarray] = lambda episodes, seed: 10_000
    options: dict = field(default_factory=dict)

    def draw(self, episodes, seed):
        world, logger = self.make(seed)
        cut_after = self.cut_after(episodes, seed)
        return world, logger, logged(world, logger, episodes, seed, cut_after, propensities=seed % 2 == 1)

    def run(self, episodes, seed):
        world, logger, log = self.draw(episodes, seed)
        result = surefoot.fit(log, gamma=world.gamma, seed=seed, **self.options)
        horizon = result.settings["horizon"]
        return Run(
            result.to_dict(),
            world.value(table_of(result.policy, world), horizon),
            world.value(logger, horizon),
        )


def with_habits(world, seed, exploring=0.3):
    return world, envs.habit_logger(world, seed, exploring=exploring)


def no_action_matters(seed):
    world = envs.random_rewards(seed)
    alike = {
        name: np.repeat(getattr(world, name)[:, :1], world.actions, 1)
        for name in ("chance", "successor", "reward")
    }
    return replace(world, **alike), np.random.default_rng(seed).dirichlet(
        np.full(world.actions, 2), world.states
    )


def rare_large_rewards(seed):
    """One outcome in 200 ends the episode with 100 or, in every other pair of seeds, with −100."""
    world = envs.random_rewards(seed, states=6, ending=0.3)
    rare = np.random.default_rng(seed).uniform(0, 0.01, (world.states, world.actions, 1))
    world = replace(
        world,
        chance=np.concatenate([world.chance * (1 - rare), rare], axis=2),
        successor=np.concatenate([world.successor, np.full(rare.shape, TERMINATED)], axis=2),
        reward=np.concatenate([world.reward, np.full(rare.shape, 100.0 if seed % 4 < 2 else -100.0)], axis=2),
        gamma=0.9,
    )
    return with_habits(world, seed)


def negative_rewards(seed):
    world = envs.random_rewards(seed)
    return with_habits(replace(world, reward=-5 * world.reward), seed)


def cut_at_random_or_fixed(episodes, seed):
    return np.random.default_rng([seed, 1]).integers(1, 12, episodes) if seed % 4 < 2 else 4


def sparse_goal(seed):
    world = envs.maze(seed, side=5)
    return world, envs.good_logger(world, seed)


FAMILIES = {
    "no action matters": Family(no_action_matters),
    "rare large rewards": Family(rare_large_rewards, options={"reward_range": (-100, 100)}),
    "negative rewards": Family(negative_rewards),
    "cut-off episodes": Family(
        lambda seed: with_habits(envs.random_rewards(seed, ending=0.1, gamma=0.9), seed),
        cut_after=cut_at_random_or_fixed,
    ),
    "ended by the clock": Family(
        lambda seed: with_habits(replace(envs.random_rewards(seed, ending=0.03), clock=8), seed)
    ),
    "long horizon": Family(
        lambda seed: with_habits(envs.random_rewards(seed, ending=0.01, gamma=0.99), seed),
        sizes=(20, 100, 400),
    ),
    "near-deterministic logger": Family(
        lambda seed: with_habits(envs.random_rewards(seed), seed, exploring=0.02)
    ),
    "maze with pits": Family(sparse_goal, sizes=(50, 400, 2000)),
}


def rates(family, episodes, seeds):
    faults = [family.run(episodes, seed).faults() for seed in seeds]
    return {name: np.mean([run[name] for run in faults]) for name in faults[0]}


def main(families=FAMILIES):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="the first letters of their names")
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()

    def rows():
        for name, family in families.items():
            if name.startswith(tuple(given.families) or ""):
                for episodes in family.sizes:
                    found = rates(family, episodes, range(given.first, given.first + given.seeds))
                    yield {"family": name, "episodes": f"{episodes:,}"} | {
                        k: f"{v:.1%}" for k, v in found.items()
                    }

    markdown(rows())


if __name__ == "__main__":
    main()
