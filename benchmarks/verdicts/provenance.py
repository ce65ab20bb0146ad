"""Whether `evaluate` knows the training episodes again: `python -m benchmarks.verdicts.provenance [SEEDS]`.

Each cell is the share of the fresh episodes that would judge, and then the share of those judging that had
trained. The last line is how often someone who knows a person's whole record guesses their membership.
"""

import sys

import numpy as np

import surefoot
from surefoot.data.provenance import provenance_of
from surefoot.data.sketch import LogSketch, bound_to, counter_of
from surefoot.data.splitting import Holdout

WORLDS = {
    "20 arms, 0 or 1": (1, 1, 20, True),
    "160 pairs, real": (1, 40, 4, False),
    "5 steps, 12 pairs": (5, 4, 3, True),
    "5 real columns": (1, None, 2, False),
}


def draw(world, episodes, random, first=0):
    steps, states, actions, binary = WORLDS[world]
    rows = episodes * steps
    table = {"episode": first + np.arange(rows) // steps, "action": random.integers(actions, size=rows)}
    table["reward"] = random.integers(2, size=rows) if binary else random.normal(size=rows)
    if states:
        return table | {"x0": random.integers(states, size=rows)}
    return table | {f"x{place}": random.normal(size=rows) for place in range(5)}


def read(table):
    return surefoot.read(table, state=[name for name in table if name[0] == "x"], reward_is="per-row")


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def later_logs(world, table, episodes, random):
    """Each later table, and what each of its rows was called in the first; -1 if it was not there."""
    ids, new = table["episode"], draw(world, episodes, random, episodes)
    none, shuffled = np.full(len(ids), -1), random.permutation(episodes)[ids]
    rounded = {name: column.round(2) for name, column in table.items()}
    yield "fresh, same ids", draw(world, episodes, random), none
    yield "fresh, new ids", new, none
    yield "same", table, ids
    yield "rounded", rounded, ids
    yield "shuffled ids, rounded", rounded | {"episode": shuffled}, ids
    yield "new ids, rescaled", table | {"episode": ids + 10**6, "reward": 100 * table["reward"] - 3}, ids
    yield "old and new", joined(table, new), np.append(ids, none)
    for name, share in ("half", 0.5), ("a tenth", 0.1):
        kept = ids >= (1 - share) * episodes
        both = joined({key: column[kept] for key, column in table.items()}, new)
        yield f"{name} and new", both, np.append(ids[kept], none)
        opaque = random.permutation(2 * episodes)[both["episode"]] + 10**6
        yield f"{name} and new, new ids", both | {"episode": opaque}, np.append(ids[kept], none)


def trial(world, episodes, holdout, seed):
    random = np.random.default_rng(seed)
    training, held, hash_split = next(
        Holdout(holdout, seed).splits(read(table := draw(world, episodes, random)))
    )
    sketch = LogSketch.of(training, held, held_out=hash_split)
    for name, later, was in later_logs(world, table, episodes, random):
        log = read(later)
        trained = np.isin(log.episode_key, later["episode"][np.isin(was, training.episode_key)])
        judges = provenance_of(sketch, log, True).fresh(log)
        used = (judges & ~trained).sum() / (~trained).sum() if (~trained).any() else np.nan
        yield name, (used, (judges & trained).sum() / max(judges.sum(), 1))


def guessed_right(episodes, seed):
    """By the likelihood ratio of the two counters that the person would be in."""
    random = np.random.default_rng(seed)
    members, others = (read(draw("5 real columns", episodes, random, first)) for first in (0, episodes))
    sketch, ratios = LogSketch.of(members), []
    for log in members, others:
        hashes = sketch.opening.hashes(log, sketch.opening.decisions(log)[1])
        pairs = (sketch.contents[0], hashes), (sketch.with_ids, bound_to(log.episode_key, hashes))
        ratios.append(np.prod([n[counter_of(own, len(n))] / n.mean() for n, own in pairs], axis=0))
    return ((ratios[0] > 1).mean() + (ratios[1] <= 1).mean()) / 2


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    for episodes, holdout in (200, 0), (200, 0.5), (3000, 0), (3000, 0.5):
        print(
            f"\n{episodes:,} episodes, holdout {holdout}\n{'':26}" + "".join(f"{name:>19}" for name in WORLDS)
        )
        runs = {world: [dict(trial(world, episodes, holdout, seed)) for seed in seeds] for world in WORLDS}
        for name in runs["5 real columns"][0]:
            means = (np.mean([run[name] for run in runs[world]], axis=0) for world in WORLDS)
            print(f"{name:26}" + "".join(f"{used:13.2f}{leaked:6.2f}" for used, leaked in means))
    print(f"\nMembership guessed right: {np.mean([guessed_right(3000, seed) for seed in seeds]):.3f}")
