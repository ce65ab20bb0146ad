"""How many episodes it takes to certify a gain, and for the lecture's bound to pass the logged value.

python -m benchmarks.verdicts.certifying

The lecture's bound needs more episodes than fit in memory, so it gets the counts that so many would
leave: Poisson draws around the expected number of each transition.
"""

from dataclasses import replace

import numpy as np

import surefoot
from benchmarks.common import logged, markdown
from surefoot import envs
from surefoot.core.arrays import UNKNOWN_NEXT
from surefoot.core.task import TimeStructure
from surefoot.diagnostics.time_structure import infer_return_bounds
from surefoot.envs.catalog import subscribers
from surefoot.learners.induction import backward_induction
from surefoot.learners.pevi import PEVI
from surefoot.mdp.empirical import Counts, EmpiricalModel

SIZES = np.unique(np.round(10 ** np.arange(2, 12, 0.1), -1).astype(np.int64))
SEEDS = range(100_000, 100_009)


def sampled_counts(world, logger, horizon, episodes, seed):
    here, visits = world.start, np.zeros(world.states)
    for _ in range(horizon):
        visits, here = visits + here, np.einsum("s,sa,sat->t", here, logger, world.transitions, optimize=True)
    n = np.random.default_rng(seed).poisson(episodes * (visits[:, None] * logger)[..., None] * world.chance)
    state, action, _ = seen = np.nonzero(n)
    keys = (
        (state * world.actions + action) * (world.states - UNKNOWN_NEXT)
        + world.successor[seen]
        - UNKNOWN_NEXT
    )
    keys, place = np.unique(keys, return_inverse=True)
    sums = (np.bincount(place, n[seen] * world.reward[seen] ** power) for power in range(3))
    return Counts(world.states, world.actions, keys, *sums)


def lecture_passes(world, logger, ranges):
    """Generous to the lecture: all steps are pooled, and every episode trains."""

    def passes(episodes, seed):
        model = EmpiricalModel.of(sampled_counts(world, logger, ranges.horizon, episodes, seed))
        values = backward_induction(
            [model], TimeStructure(world.gamma, ranges.horizon, deadline=True), PEVI(ranges, 0.05)
        )[1]
        return world.start @ values[:-1] > world.value(logger)

    return passes


def fewest(succeeds, sizes, seeds):
    """The least of `sizes` at which most seeds succeed, by bisection."""
    low, high = -1, len(sizes)
    while high - low > 1:
        middle = (low + high) // 2
        mostly = np.mean([succeeds(int(sizes[middle]), seed) for seed in seeds]) > 0.5
        low, high = (low, middle) if mostly else (middle, high)
    return int(sizes[high])


def row(name, world, logger):
    declared = (0, world.reward.max()) if world.reward.max() > 1 else None

    def certified(episodes, seed):
        return (
            surefoot.fit(logged(world, logger, episodes, seed), seed=seed, reward_range=declared).verdict
            == "certified"
        )

    example = logged(world, logger, 10_000, 0)
    tight = infer_return_bounds(example, world.gamma, int(example.lengths.max()))
    ours = fewest(certified, SIZES[SIZES <= 130_000], SEEDS)
    found = {"world": name, "certified": f"{ours:,}"}
    for title, ranges in {
        "lecture's bound": replace(tight, going=tight.rewards),
        "with the tightest span": tight,
    }.items():
        needed = fewest(lecture_passes(world, logger, ranges), SIZES, SEEDS[:3])
        found[title] = f"{needed:,} ({needed / ours:,.0f}×)"
    return found


if __name__ == "__main__":
    markdown(
        row(name, *make())
        for name, make in {"ICU-Sepsis": envs.icu_sepsis, "the demo's subscribers": subscribers}.items()
    )
