"""The share of the gap from practice to a near-best policy that each learner closes, in each world.

python -m benchmarks.real_valued.learners RESULTS.jsonl [--run LEARNER ...] [--worlds KIND ...] [--logs 5]

Each run is added to RESULTS and never repeated, so a peer can be run by the Python of its own environment.
The learners are surefoot, best, and those in references.py. With no --run, it prints the tables.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_valued.references import REFERENCES, applies, near_best
from benchmarks.worlds import LATER, WORLDS

CELL = ["world", "episodes"]


def learned_policy(log, gamma, **options):
    """All rows train, as they do for the policy that cross-fitting saves. Nothing is evaluated."""
    from surefoot.core.settings import Settings
    from surefoot.learners.registry import Recipe, learn
    from surefoot.policy import PolicyMetadata

    return learn(log, Recipe(**options), Settings(gamma), PolicyMetadata.of(log, "auto", gamma, None)).policy


def default_policy(world, table):
    import surefoot

    return learned_policy(surefoot.read(table, state=world.state_names()), world.gamma)


def runs(learner, kinds, seeds, done):
    for name in kinds:
        for seed in seeds:
            world = WORLDS[name](seed)
            if learner == "best":
                # Only one-step worlds draw their constants anew for each seed.
                key = {"learner": learner, "world": name, "episodes": 0, "seed": seed * (world.steps == 1)}
                if tuple(key.values()) not in done:
                    done.add(tuple(key.values()))
                    yield key | {"value": world.value(near_best(world)), "practice": world.value()}
                continue
            for episodes in world.sizes:
                key = {"learner": learner, "world": name, "episodes": episodes, "seed": seed}
                if tuple(key.values()) not in done and applies(learner, world):
                    table, start = world.draw(episodes, seed), time.process_time()
                    act = (
                        REFERENCES[learner](world, table)
                        if learner in REFERENCES
                        else default_policy(world, table).act
                    )
                    seconds = time.process_time() - start
                    yield key | {"value": world.value(act), "seconds": seconds}


def shares(records):
    """Each run, with the share of the gap that it closed."""
    frame = pd.DataFrame(records)
    ends = frame[frame["learner"] == "best"].set_index(["world", "seed"])
    frame = frame[frame["learner"] != "best"].copy()
    ends = ends.loc[[(w, seed * (WORLDS[w].steps == 1)) for w, seed in zip(frame["world"], frame["seed"])]]
    practice = ends["practice"].to_numpy()
    frame["share"] = (frame["value"] - practice) / (ends["value"].to_numpy() - practice)
    return frame


def report(frame):
    """Surefoot's own column and its worst runs are over all its logs. Comparisons are on shared logs."""
    from benchmarks.common import markdown

    frame = frame.sort_values("world", key=lambda names: names.map(list(WORLDS).index), kind="stable")
    for later in (False, True):
        part = frame[frame["world"].isin(LATER) == later]
        runs = part.pivot_table("share", [*CELL, "seed"], "learner", sort=False)
        names = [name for name in REFERENCES if name in runs]
        if not names:
            continue
        own = part[part["learner"] == "surefoot"].groupby(CELL, sort=False)
        table = pd.DataFrame({"all logs": own["share"].mean()})
        table["worst 5%"] = own["share"].apply(lambda cell: cell.nsmallest(-(-len(cell) // 20)).mean())
        table["CPU s"] = own["seconds"].median()
        table = table.join(runs.dropna(subset="ridge").groupby(CELL).mean()[["surefoot", *names]])
        markdown(
            table.map(lambda share: "" if np.isnan(share) else f"{share:.2f}")
            .reset_index()
            .to_dict("records")
        )
        behind = {}
        for name in names:
            cells = runs[["surefoot", name]].dropna().groupby(CELL).mean()
            behind[name], regret = cells[name] - cells["surefoot"], (1 - cells).mean()
            print(f"Regret, {len(cells)} cells of {name}: {regret.iloc[0]:.3f} against {regret.iloc[1]:.3f}")
        most = pd.DataFrame(behind).max(axis=1)
        print(f"Over 0.03 behind the cell's best: {most[most > 0.03].round(2).to_dict()}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--run", nargs="*", default=[], choices=["surefoot", "best", *REFERENCES])
    parser.add_argument("--worlds", nargs="*", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--logs", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    given.results.touch()
    records = [json.loads(line) for line in given.results.read_text().splitlines()]
    done = {tuple(record.values())[:4] for record in records}
    for learner in given.run:
        for record in runs(learner, given.worlds, range(given.first, given.first + given.logs), done):
            with given.results.open("a") as file:
                print(json.dumps(record), file=file)
    if not given.run:
        report(shares([record for record in records if record["world"] in given.worlds]))


if __name__ == "__main__":
    main()
