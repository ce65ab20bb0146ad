"""Whatever small log comes in, the result is finite and in order, or the error is ours."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from tests.tables import table

ROW = st.tuples(st.sampled_from("xyz"), st.sampled_from("AB"), st.sampled_from([0, 0, 1, -2, 0.5]))
EPISODES = st.lists(st.lists(ROW, min_size=1, max_size=5), min_size=1, max_size=6)
OPTIONS = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["auto", "mle", "pevi", "spibb"]),
        "gamma": st.sampled_from([1, 0.9]),
        "horizon": st.sampled_from([None, None, 1, 3, 8]),
        "stages": st.sampled_from(["auto", "auto", "separate"]),
        "all_estimators": st.booleans(),
    }
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(EPISODES, st.sampled_from([1, 1, 30]), st.lists(st.booleans(), max_size=3), st.booleans(), OPTIONS)
def test_any_log(episodes, copies, endings, forbid, options):
    columns = table(episodes * copies, terminal=True)
    if endings:
        kept = [endings[episode % len(endings)] for episode in columns["episode"]]
        columns["terminal"] = [last and ends for last, ends in zip(columns["terminal"], kept)]
    else:
        del columns["terminal"]
    try:
        result = surefoot.fit(surefoot.read(columns, forbidden={"x": ["B"]} if forbid else None), **options)
    except surefoot.SurefootError as error:
        assert {"horizon", "reward_is"} & set(error.options) or "forbid" in str(error)
        return
    claims = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for interval in filter(None, (claims["logged"], claims["policy"], claims["gain"])):
        assert interval["low"] <= interval["estimate"] <= interval["high"]
    assert claims["verdict"].upper() in repr(result)
    if forbid and "A" in result.policy.actions:
        assert "B" not in result.policy.act({"state": ["x"] * 9, "step": list(range(9))})


def odd_table(rng):
    """Few episodes of real-valued and mixed columns, with any kind of action, reward and ending."""
    lengths = rng.integers(1, rng.choice([2, 3, 8]), rng.choice([3, 8, 30, 120]))
    lengths = lengths if rng.random() < 0.5 else 0 * lengths + lengths.max()
    episode, rows = np.repeat(np.arange(len(lengths)), lengths), lengths.sum()
    x, last = rng.normal(size=rows), np.append(np.diff(episode) > 0, True)
    actions = (
        rng.choice(["a", "b"], rows),
        0 * episode,
        rng.integers(7, size=rows),
        rng.exponential(size=rows),
        x > 0,
    )
    rewards = rng.normal(size=rows), 1.0 * (rng.random(rows) < 0.2), 0 * x, -1 + 0 * x, 1e9 * x
    return {
        "episode": episode,
        "step": np.concatenate([np.arange(length) for length in lengths]),
        "x": x * rng.choice([1, 1e30]),
        "gappy": np.where(rng.random(rows) < rng.choice([0, 0.5]), np.nan, rng.random(rows)),
        "kind": rng.integers(rng.choice([1, 3, 40]), size=rows).astype(str).astype(object) + "k",
        "action": actions[rng.integers(5)],
        "reward": rewards[rng.integers(5)],
        "terminal": last & (rng.random(rows) < rng.choice([0, 0.5, 1, 1])),
    }


@pytest.mark.parametrize("seed", range(24))
def test_any_real_valued_log(seed):
    rng = np.random.default_rng(seed)
    columns, gamma, horizon = odd_table(rng), rng.choice([1, 0.9]), rng.choice([None, None, 2, 9])
    try:
        log = surefoot.read(columns, state=["x", "gappy", "kind"])
        result = surefoot.fit(log, gamma=gamma, horizon=horizon, by="x", all_estimators=seed % 2 == 0)
    except surefoot.SurefootError as error:
        assert error.options
        return
    claims = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for interval in filter(None, (claims["logged"], claims["policy"], claims["gain"])):
        assert interval["low"] <= interval["estimate"] <= interval["high"]
    assert claims["verdict"].upper() in repr(result) and result._repr_html_()
