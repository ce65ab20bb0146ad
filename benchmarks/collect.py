"""Following `collect` against logging more of the same.

python -m benchmarks.collect [--runs 8] [--first 7000] [WORLD ...]

Each run draws a log that is not yet certified, and asks `collect` for a plan. New episodes are added, to the
plan or under today's practice, and `fit` looks once. Reported is the number at which half the runs certify.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

import surefoot
from benchmarks.common import markdown, table_of
from surefoot.core.arrays import TERMINATED
from surefoot.envs import good_logger, habit_logger, icu_sepsis, maze, random_goal, wet_chicken
from surefoot.envs.catalog import subscribers

GROWTH = 2**0.5
MAX_GROWTH = 100
"""Times the size of the log, after which the search gives up."""


def logged_by(logger, world):
    return world, logger(world, seed=0)


WORLDS = {
    "ICU-Sepsis, clinicians": (icu_sepsis, 10_000),
    "Random model, bad habits": (lambda: logged_by(habit_logger, random_goal(1)), 150),
    "Maze, good logger": (lambda: logged_by(good_logger, maze(1)), 250),
    "Wet Chicken for 30 steps, good logger": (
        lambda: logged_by(good_logger, replace(wet_chicken(), clock=30)),
        150,
    ),
    "Subscribers, sales team": (subscribers, 500),
}


def declared(world):
    """A proof needs a range, unless rewards are only 0 and 1. If only endings pay, it is the return's."""
    option = "reward_range" if world.reward[world.successor != TERMINATED].any() else "return_range"
    ranges = (
        {}
        if np.isin(world.reward, (0, 1)).all()
        else {option: (min(world.reward.min(), 0), world.reward.max())}
    )
    return {"gamma": world.gamma} | ranges


def joined(parts):
    """One table from (label, table) parts, with the episodes numbered on."""
    tables, first = [], 0
    for label, table in parts:
        tables.append(
            table | {"episode": table["episode"] + first, "surefoot_arm": np.full(len(table["step"]), label)}
        )
        first = tables[-1]["episode"].max() + 1
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


@dataclass
class Run:
    world: object
    logger: np.ndarray
    old: dict
    plan: object
    seed: int

    def followed(self, new, **options):
        """The old table and `new` episodes, shared between the arms as the plan says."""
        arms, policies = self.plan.arms, (table_of(self.plan.policy, self.world), self.logger)
        sizes = [round(new * episodes / sum(arms.values())) for episodes in arms.values()]
        parts = [
            (label, self.world.draw(policy, size, [self.seed, arm, size], **options))
            for arm, (label, size, policy) in enumerate(zip(arms, sizes, policies))
            if size
        ]
        return joined([("", self.old), *parts])

    def as_usual(self, new):
        return joined(
            [("", self.old), ("", self.world.draw(self.logger, round(new), [self.seed, 2, round(new)]))]
        )

    def certifies(self, table):
        result = surefoot.fit(table, **declared(self.world))
        if result.verdict == "certified" and self.world.value(
            table_of(result.policy, self.world)
        ) <= self.world.value(self.logger):
            print(f"A false gain was certified, with seed {self.seed}.")
        return result.verdict == "certified"


def start(world, logger, episodes, seed, **options):
    old = world.draw(logger, episodes, seed)
    return Run(world, logger, old, surefoot.collect(old, **declared(world), **options), seed)


def half_certify(runs, grow, new, most):
    while new < most and 2 * sum(run.certifies(grow(run, new)) for run in runs) < len(runs):
        new *= GROWTH
    return new if new < most else np.inf


def row(name, count, first_seed):
    make, episodes = WORLDS[name]
    world, logger = make()
    runs = [start(world, logger, episodes, first_seed + seed, aim="certify") for seed in range(count)]
    runs = [run for run in runs if run.plan.outlook not in ("certified", "blocked")]
    ours = half_certify(runs, Run.followed, episodes / 8, MAX_GROWTH * episodes)
    theirs = half_certify(runs, Run.as_usual, episodes / 4, MAX_GROWTH * episodes)
    forecasts = [(run, run.plan.forecast) for run in runs if run.plan.forecast]

    def certified_at(times):
        return (
            f"{sum(run.certifies(run.followed(times * new)) for run, new in forecasts)} of {len(forecasts)}"
        )

    return {
        "World and logger": name,
        "Logged": f"{episodes:,}",
        "More of the same": f"{theirs:,.0f}",
        "Following `collect`": f"{ours:,.0f}",
        "Share": f"{ours / theirs:.2f}",
        "Median forecast": f"{np.median([new for _, new in forecasts]):,.0f}",
        "Certified at half the forecast": certified_at(0.5),
        "At twice": certified_at(2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help="the first letters of their names")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--first", type=int, default=7000)
    given = parser.parse_args()
    names = [name for name in WORLDS if name.startswith(tuple(given.worlds) or "")]
    markdown(row(name, given.runs, given.first) for name in names)


if __name__ == "__main__":
    main()
