"""A policy knows its training log again, and fails safe."""

import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot.data.provenance import Standing
from surefoot.data.sketch import LogSketch
from surefoot.data.splitting import Holdout
from surefoot.policy import PolicyMetadata
from tests.policy.keep import FOLDER, visits


def noise(rows=1000, seed=0, first=0):
    random = np.random.default_rng(seed)
    columns = {
        "x": random.normal(size=rows),
        "y": random.normal(size=rows),
        "reward": random.normal(size=rows),
    }
    return pd.DataFrame(
        columns | {"action": random.integers(3, size=rows), "episode": first + np.arange(rows)}
    )


def read(table):
    return surefoot.read(table, state=["x", "y"], one_step=True, time="day" if "day" in table else None)


def judge_after(table, holdout):
    """Gives, for a later table, its standing and the ids that are fresh."""
    training, held, hash_split = next(Holdout(holdout, 0).splits(log := read(table)))
    metadata = PolicyMetadata.of(log, "fqi", 1.0, None, LogSketch.of(training, held, held_out=hash_split))
    metadata = PolicyMetadata.unpack(*metadata.pack())

    def judge(later):
        standing, fresh = metadata.provenance(log := read(later))
        return standing, set(log.episode_key[fresh(log)].tolist())

    return judge, set(held.episode_key.tolist())


@pytest.mark.parametrize("holdout", [0, 0.5])
@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.drop(columns="episode").sort_values("x").round({"reward": 2}),
        lambda table: table.assign(episode=table["episode"] + 5000, reward=100 * table["reward"] - 7),
        lambda table: table.assign(episode=table["episode"] + 5000, reward=-table["reward"]),
        lambda table: table.assign(episode=999 - table["episode"]).round(2),
        lambda table: table.assign(episode="id" + table["x"].astype(str)).astype({"x": "float32"}),
        lambda table: table[table["y"] > 0].assign(episode=lambda half: np.arange(len(half)) + 5000),
    ],
)
def test_a_disguised_training_table_judges_nothing(edit, holdout):
    """Case 42."""
    judge, _ = judge_after(noise(), holdout)
    assert judge(edit(noise())) == (Standing.OVERLAPS, set())


def test_an_overlapping_export_is_judged_on_held_out_and_later_episodes():
    judge, held = judge_after(noise(), 0.5)
    assert judge(noise().round(2)) == (Standing.OVERLAPS, held)
    later = pd.concat([noise()[400:], noise(500, 1, 1000)])
    assert judge(later) == (Standing.OVERLAPS, {key for key in held if key >= 400} | set(range(1000, 1500)))


def test_dates_or_numbered_names_say_which_episodes_are_later():
    old, new = noise(), noise(300, 1, 1000)
    named = [part.assign(episode=part["episode"].map("C{:05}".format)) for part in (old, new)]
    dated = [
        part.assign(episode=part["x"].map("{:a>9.6f}z".format), day=np.datetime64(day))
        for part, day in ((old, "2026-01-05"), (new, "2026-01-06"))
    ]
    dated[0].loc[:10, "day"] = np.datetime64("2026-01-04")
    for first, second in named, dated:
        standing, fresh = judge_after(first, 0)[0](pd.concat([first, second]))
        assert (standing, fresh) == (Standing.OVERLAPS, set(read(second).episode_key.tolist()))


def test_fresh_logs_are_fresh_even_with_the_same_ids():
    judge, _ = judge_after(noise(), 0)
    assert {judge(noise(rows, seed))[0] for rows in (300, 1000, 4000) for seed in range(1, 8)} == {
        Standing.FRESH
    }


def test_too_few_episodes_to_tell_count_as_trained():
    judge, _ = judge_after(noise(), 0)
    assert judge(noise()[:2]) == judge(noise(2, 1)) == (Standing.UNKNOWN, set())


def test_a_format_1_policy_still_knows_its_training_episodes():
    standing, fresh = surefoot.load(FOLDER / "tabular.policy").metadata.provenance(log := visits())
    assert (standing, fresh(log).sum()) == (Standing.OVERLAPS, 80)
