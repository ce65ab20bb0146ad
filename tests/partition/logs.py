from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from surefoot import envs


def visits(episodes=4000, seed=0, cut_after=10_000, clock=None):
    """Shuffled rows, with labels as words."""
    world = replace(envs.random_rewards(1, states=6), clock=clock)
    table = pd.DataFrame(world.draw(world.uniform, episodes, seed, cut_after))
    table["action"] = np.array(["wait", "call", "=visit"])[table["action"]]
    return table.sample(frac=1, random_state=0)


def save_in_files(table, folder, files=3):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    return folder


def assert_same(found, expected, at=""):
    """Up to the rounding that comes of adding in another order."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), at
        for key in expected:
            assert_same(found[key], expected[key], f"{at}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), at
        for place, pair in enumerate(zip(found, expected)):
            assert_same(*pair, f"{at}/{place}")
    else:
        assert found == (pytest.approx(expected, rel=1e-6) if isinstance(expected, float) else expected), (
            at,
            found,
            expected,
        )


def assert_same_fit(found, expected, folder):
    assert_same(found.to_dict(), expected.to_dict())
    for name, result in (("found", found), ("expected", expected)):
        result.policy.save(folder / name)
    assert (folder / "found").read_bytes() == (folder / "expected").read_bytes()
