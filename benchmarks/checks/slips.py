"""How often reading catches a slip in a table, and how often it troubles a clean one.

python -m benchmarks.checks.slips [--seeds 20] [--first 0] [--verdicts]
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import surefoot
from benchmarks.checks import later_worlds, slip_tables
from benchmarks.checks import worlds as checked
from benchmarks.common import markdown
from benchmarks.verdicts import calibration
from benchmarks.verdicts.worlds import DESIGNED_ON
from benchmarks.worlds import WORLDS, published

ACTED_ON = ("copies", "found-group", "found-terminal", "found-truncated", "catch-all-id")
"""A date that is found only adds a check, so it is counted apart."""


def with_bystanders(table, rng):
    """Innocent columns of the kinds that exports carry."""
    table = pd.DataFrame(table)
    episode, count = table["episode"].to_numpy(), table["episode"].max() + 1
    born = np.datetime64("1950-01-01") + rng.integers(20_000, size=count)
    return table.assign(
        record_id=rng.permutation(len(table)),
        birth_date=born[episode],
        age=rng.integers(18, 90, count)[episode],
        postcode=rng.integers(10_000, 10_000 + count // 3, count)[episode],
        store_id=rng.integers(30, size=count)[episode],
        wait_time=rng.poisson(20, len(table)),
        weekday=(rng.integers(7, size=count)[episode] + table["step"]) % 7,
        points=(10 * table["reward"]).round().astype(int),
    )


def discrete(family, rng, seed):
    world, logger = family.make(seed)
    episodes = family.sizes[seed % 2]
    return read(world.draw(logger, episodes, seed, family.cut_after(episodes, seed)), rng, seed)


def simulated(make, sizes, rng, seed):
    world = make()
    return read(world.draw(min(sizes[0], 1500), rng), rng, seed, state=list(world.show(world.start(1, rng))))


def real_valued(kind, rng, seed):
    world = kind(seed)
    return read(world.draw(min(world.sizes[seed % 2], 1500), seed), rng, seed, state=world.state_names())


def read(table, rng, seed, **options):
    """Half of the logs name no time, so that the table's order counts."""
    table = with_bystanders(table, rng)
    return surefoot.read(table.drop(columns="step") if seed // 2 % 2 else table, **options)


CLEAN = {
    "Discrete calibration worlds": [partial(discrete, family) for family in calibration.FAMILIES.values()],
    "Real-valued calibration worlds": [partial(simulated, *kind) for kind in DESIGNED_ON.values()],
    "The learner's worlds": [
        partial(real_valued, kind) for kind in WORLDS.values() if kind not in published.KINDS
    ],
    "The checks' worlds": [
        lambda rng, _, make=make: make(rng, 300) for make in (checked.CLEAN | later_worlds.CLEAN).values()
    ],
}


def outcome(read_it, verdicts=False):
    try:
        log = read_it()
    except surefoot.SurefootError:
        return ["refused"]
    codes = {note.code for note in log.notes}
    found = ["handled"] * bool(codes.intersection(ACTED_ON)) + ["date found"] * ("found-date" in codes)
    gamma = 0.9 if not log.stats.ended.any() else 1.0
    return found + ["claims"] * (
        verdicts and surefoot.fit(log, gamma=gamma).verdict in ("likely", "certified")
    )


def row(name, reads, verdicts=False):
    counts = Counter(found for read_it in reads for found in outcome(read_it, verdicts))
    columns = ["refused", "handled", "date found", *["claims"] * verdicts]
    return {"Tables": name, "Logs": len(reads)} | {column.capitalize(): counts[column] for column in columns}


def read_slip(make, seed):
    table, options = make(np.random.default_rng(seed))
    return surefoot.read(table, **options)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--verdicts", action="store_true", help="Also fit each log with a slip that is read.")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    markdown(
        row(name, [partial(read_slip, make, s) for make in forms.values() for s in seeds], given.verdicts)
        for name, forms in slip_tables.SLIPS.items()
    )
    print()
    if not given.verdicts:
        markdown(
            row(name, [partial(make, np.random.default_rng(s), s) for make in makers for s in seeds])
            for name, makers in CLEAN.items()
        )


if __name__ == "__main__":
    main()
