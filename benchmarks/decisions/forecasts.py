"""Whether `collect`'s forecast is within a factor of two, on real-valued and one-step logs.

python -m benchmarks.decisions.forecasts [--runs 5] [--rounds 9] [--proof] [WORLD ...]

Each run draws a small log and asks for a plan, which is followed up to `rounds` times at half its forecast,
and as often at twice it. The forecast is right if most rounds miss the verdict at half, and most reach it at
twice. With --proof, rewards are 0 or 1 and propensities are logged, so that the verdict is `certified`.
"""

import argparse
import warnings
from collections import Counter

import numpy as np

import surefoot
from benchmarks.collect import joined
from benchmarks.common import markdown
from benchmarks.worlds import WORLDS
from benchmarks.worlds.base import World, normal_columns, sigmoid, size
from surefoot.ingest.inference_rows import UnknownLabelWarning

MAX_ROWS = 30_000
"""A run whose doubled forecast has more rows is counted apart."""
EPISODES = {"Genes": 400, "Catalogue": 2000, "Stores": 1500, "Categories": 1000, "Price": 200}
EPISODES |= {"Debts": 500, "Advertising": 100}
"""None of these worlds shaped the forecast."""


class Trialled(World):
    """A coin chooses each of `steps` actions, and the outcome at the end is 0 or 1."""

    noise = 0.0

    def __init__(self, steps):
        self.steps = steps

    def start(self, n, rng):
        return normal_columns(4, n, rng) | {"score": np.zeros(n)}

    def behave(self, s, step, rng):
        return rng.integers(2, size=size(s))

    def mean_reward(self, s, a, step):
        return np.zeros(len(a))

    def move(self, s, a, step, rng):
        score = s["score"] + 1.2 * (a - 0.5) * s["x0"] / self.steps**0.5
        won = (step + 1 == self.steps) * (rng.random(len(a)) < sigmoid(score + 0.5 * s["x1"]))
        return s | {"x0": rng.normal(size=len(a)), "score": score}, np.zeros(len(a), bool), 1.0 * won


PROVABLE = {"Two coin tosses": (Trialled(2), 800), "Four coin tosses": (Trialled(4), 600)}


def drawn(world, episodes, seed, policy=None):
    """Under today's practice, or under `policy`."""
    if policy is None:
        table = world.draw(episodes, seed)
        return table | {"p": np.full(len(table["step"]), 0.5)} if isinstance(world, Trialled) else table
    other = object.__new__(type(world))
    vars(other).update(vars(world))
    other.behave = lambda state, step, rng: policy.act(
        state | {"step": np.full(size(state), step)}, seed=int(rng.integers(2**31))
    )
    table = other.draw(episodes, seed)
    if isinstance(world, Trialled):
        table["p"] = policy.probabilities(table)[np.arange(len(table["step"])), table["action"]]
    return table


def read(world, table):
    return surefoot.read(table, state=world.state_names(), propensity="p" if "p" in table else None)


def followed(world, old, plan, new, seed):
    sizes = [round(new * episodes / sum(plan.arms.values())) for episodes in plan.arms.values()]
    arms = zip(plan.arms, sizes, (plan.policy, None))
    parts = [(label, drawn(world, n, 2 * seed + arm, policy)) for arm, (label, n, policy) in enumerate(arms)]
    return read(world, joined([("", old), *parts]))


def mostly_reaches(world, old, plan, new, seed, rounds):
    seen = Counter()
    while 2 * max(seen.values(), default=0) <= rounds:
        log = followed(world, old, plan, new, 1000 * (seed + 1) + 100 * (new > plan.forecast) + seen.total())
        seen[surefoot.fit(log, gamma=world.gamma).verdict in (plan.target, "certified")] += 1
    return seen[True] > seen[False]


def row(name, world, episodes, runs, rounds):
    found, forecasts = Counter(), []
    for seed in range(runs):
        old = drawn(world, episodes, seed)
        plan = surefoot.collect(read(world, old), gamma=world.gamma)
        if not plan.forecast or 2 * plan.forecast * len(old["step"]) / episodes > MAX_ROWS:
            found["none"] += 1
            continue
        early, late = (mostly_reaches(world, old, plan, k * plan.forecast, seed, rounds) for k in (0.5, 2))
        outlook = "unclear" if plan.outlook == "unclear" else "shows"
        found.update([outlook, (outlook, late and not early), "high" * early, "low" * (not late)])
        forecasts.append(plan.forecast)
    return {
        "World": name,
        "Logged": f"{episodes:,}",
        "Median forecast": f"{np.median(forecasts):,.0f}" if forecasts else "",
        "Right, where a gain showed": f"{found['shows', True]} of {found['shows']}",
        "Right, where unclear": f"{found['unclear', True]} of {found['unclear']}",
        "Too high": found["high"],
        "Too low": found["low"],
        "No forecast, or too large to try": found["none"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help="the first letters of their names")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--proof", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter(
        "ignore", UnknownLabelWarning
    )  # new episodes meet labels that were too rare to keep
    worlds = PROVABLE if given.proof else {name: (WORLDS[name](0), n) for name, n in EPISODES.items()}
    chosen = [name for name in worlds if name.startswith(tuple(given.worlds) or "")]
    markdown(row(name, *worlds[name], given.runs, given.rounds) for name in chosen)


if __name__ == "__main__":
    main()
