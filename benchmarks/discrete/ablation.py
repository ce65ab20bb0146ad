"""The default learner with each of its parts switched off in turn, on worlds that did not shape it.

    python -m benchmarks.discrete.ablation [--seeds 6]

A cell is the share of the gap from the behaviour policy to the optimum that the learned policy closes.
"""

import argparse
from contextlib import ExitStack
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.common import logged, markdown, table_of
from benchmarks.discrete import fresh_worlds as fresh
from benchmarks.discrete import worlds
from surefoot import envs
from surefoot.core.settings import Settings
from surefoot.learners import empirical_bayes
from surefoot.learners.registry import Recipe, learn
from surefoot.policy import PolicyMetadata

WORLDS = {  # a world for each seed, the log sizes in episodes, and where episodes are cut off
    "fishery": (fresh.fishery, (20, 200), 30),
    "admission": (fresh.admission, (30, 300), 30),
    "key and door": (fresh.key_and_door, (100, 1000), 40),
    "dosing": (fresh.dosing, (200, 2000), 30),
    "offers": (worlds.offers, (100, 1000), 100),
}
BEHAVIOURS = (envs.good_logger, lambda world, seed: world.uniform, envs.habit_logger)
SWITCHES = {
    "nothing": {},
    "the habit as evidence": {"BETA": np.zeros(1)},
    "fitting the priors": {"EM_STEPS": 0},
    "pooling variances": {"POOLED_ROWS": 1e-3},
    "caution in choosing": {"CHOICE_CAUTION": 0.0},
    "caution in values": {"VALUE_CAUTION": 0.0},
    "caution over rare actions": {"RARE_CAUTION": 0.0},
    "sparing steady rewards": {"STEADY_REWARD": 1e30},
    "spacing the refits": {"REFIT_SPACING": 1.0},
}


def cases_of(name, seeds):
    make, sizes, cut_after = WORLDS[name]
    for seed, world in zip(seeds, map(make, seeds)):
        for behaviour, episodes in product(BEHAVIOURS, sizes):
            policy = behaviour(world, seed)
            if world.optimum > (before := world.value(policy)) + 1e-3:
                yield world, before, logged(world, policy, episodes, seed, cut_after)


def value(world, log):
    metadata = PolicyMetadata.of(log, "shrinkage", world.gamma, None)
    learned = learn(log, Recipe("shrinkage"), Settings(world.gamma, stages="shared"), metadata)
    return world.value(table_of(learned.policy, world))


def measure(cases, sepsis, stays):
    for switch, constants in SWITCHES.items():
        with ExitStack() as stack:
            for name, setting in constants.items():
                stack.enter_context(patch.object(empirical_bayes, name, setting))
            cells = {
                name: [(value(world, log) - before) / (world.optimum - before) for world, before, log in each]
                for name, each in cases.items()
            }
            survival = np.mean([value(sepsis, log) for log in stays])
        runs = np.concatenate(list(cells.values()))
        if not constants:
            whole = runs
        change = runs - whole
        yield {
            "Without": switch,
            **{name: f"{np.mean(cell):.2f}" for name, cell in cells.items()},
            "Change in the mean": f"{change.mean():+.3f} ± {change.std() / len(change) ** 0.5:.3f}",
            "Worst 5%": f"{np.sort(runs)[: len(runs) // 20].mean():.2f}",
            "ICU-Sepsis": f"{survival:.4f}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()
    seeds, (sepsis, clinicians) = range(given.first, given.first + given.seeds), envs.icu_sepsis()
    stays = [logged(sepsis, clinicians, 100_000, seed) for seed in seeds[:2]]
    markdown(measure({name: list(cases_of(name, seeds)) for name in WORLDS}, sepsis, stays))
