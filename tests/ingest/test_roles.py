"""Groups, costs, truncation, labels that are numbers, missing rewards and amounts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import SurefootError
from surefoot.data.amounts import choose_levels
from surefoot.data.partitioned import PartitionedLog
from surefoot.partition import store


def pupils(rows=600, **columns):
    random = np.random.default_rng(0)
    table = {
        "episode": np.arange(rows) // 3,
        "state": random.integers(4, size=rows),
        "action": random.integers(2, size=rows),
        "reward": random.normal(size=rows),
    }
    return pd.DataFrame(table).assign(**columns)


def test_episodes_of_one_group_share_a_split_key():
    log = surefoot.read(pupils(school=lambda t: "s" + (t.episode % 7).astype(str)), group="school")
    assert log.shared_ids and len(set(log.split_key)) == 7
    assert (log.split_key[7:] == log.split_key[:-7]).all()
    alone = surefoot.read(pupils(), group="episode", episode="episode")
    assert not alone.shared_ids


def test_a_few_episodes_may_change_group_but_not_most():
    table = pupils(school=lambda t: t.episode % 7)
    table.loc[1, "school"] = 3
    log = surefoot.read(table, group="school")
    assert log.group_key[0] == 0 and any("1 episodes change" in said for said in log.assumptions)
    with pytest.raises(SurefootError, match='row 1: school "1" differs'):
        surefoot.read(pupils(school=np.arange(600) % 7), group="school")


def test_costs_follow_their_rows():
    table = pupils(step=np.arange(600) % 3, spend=lambda t: 2 * t.reward).sample(frac=1, random_state=0)
    log = surefoot.read(table, cost="spend")
    assert (log.cost == 2 * log.reward).all()
    with pytest.raises(SurefootError, match="row 0: spend is blank"):
        surefoot.read(pupils(spend=np.nan), cost="spend")


@pytest.mark.parametrize("given", [0.5, "0.5", "1/2"])
def test_one_propensity_for_every_row(given):
    log = surefoot.read(pupils(), propensity=given)
    assert log.roles.propensity == 0.5 and (log.propensity == 0.5).all()


@pytest.mark.parametrize("given", [0, 50, -0.69, float("nan")])
def test_a_number_that_is_no_probability(given):
    with pytest.raises(SurefootError, match="propensity must be a column, or a probability"):
        surefoot.read(pupils(), propensity=given)


@pytest.mark.parametrize(
    ("terminal", "ended"),
    [([0, 1, 0, 0, 0, 1], [True, False, True]), ([0, 1, 0, 1, 0, 1], [True, False, False])],
    ids=["terminated", "done"],
)
def test_flags_mark_off_episodes(terminal, ended):
    table = pupils(6, terminal=terminal, late=[0, 0, 0, 1, 0, 1]).drop(columns="episode")
    log = surefoot.read(table, truncated="late")
    assert log.lengths.tolist() == [2, 2, 2] and log.ended.tolist() == ended


def test_truncated_without_a_terminal_column():
    assert surefoot.read(pupils(6, truncated=[0, 0, 1, 0, 0, 0])).ended.tolist() == [False, True]
    with pytest.raises(SurefootError, match=r"rows 1 and 2: .* was cut off"):
        surefoot.read(pupils(6, truncated=[0, 1, 0, 0, 0, 0]))


def test_numbers_that_are_labels():
    table = pupils(action=np.arange(600) % 3)
    log = surefoot.read(table, categorical=["STATE", "action"])
    assert log.states.columns[0].labels == ("0", "1", "2", "3")
    assert log.actions == (0, 1, 2) and not log.is_amount and log.amount is None
    assert surefoot.read(table).amount.tolist() == table.action.tolist()


def test_rewards_left_to_a_model_are_marked():
    log = surefoot.read(pupils(reward=[1, np.nan, 3] * 200), missing_reward="model")
    assert log.reward_missing.tolist() == [False, True, False] * 200 and log.missing_rewards == 200
    assert log.reward[~log.reward_missing].min() < log.reward.mean() < 3
    assert surefoot.read(pupils(), missing_reward="model").reward_missing is None


@pytest.mark.parametrize("rows", [300, 3000])
def test_an_amount_counts_as_its_nearest_level(rows):
    dose = np.random.default_rng(0).uniform(0, 10, rows)
    log = surefoot.read(pupils(rows, action=dose, density=2.0), propensity="density")
    assert log.is_amount and log.amount.tolist() == dose.tolist() and log.propensity is None
    assert log.actions == tuple(np.arange(1, 20) / 2)
    assert (log.action == np.abs(dose[:, None] - log.actions).argmin(axis=1)).all()
    assert surefoot.read(pupils(rows, action=dose), levels=[8, 2]).actions == (2, 8)


def test_codes_that_are_well_repeated_are_kept():
    assert surefoot.read(pupils(3000, action=np.arange(3000) % 60)).actions == tuple(range(60))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(-6, 9), st.floats(0.05, 3), st.booleans(), st.booleans())
def test_levels_lie_in_the_log_and_keep_a_common_value(seed, power, skew, whole, zeros):
    random = np.random.default_rng(seed)
    amounts = random.lognormal(0, skew, 500) * 10.0**power
    amounts = (amounts.round() if whole else amounts) * (random.random(500) > 0.4 * zeros)
    levels = np.array(choose_levels(amounts))
    assert amounts.min() <= levels[0] and levels[-1] <= amounts.max() and (np.diff(levels) > 0).all()
    assert len(levels) <= 32 and (0 in levels or not zeros)
    assert len(levels) >= min(len(set(amounts)), 8)


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_a_partitioned_log_reads_alike(decimals, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MIN_ROWS", 3000)
    table = pupils(
        12_000,
        action=np.random.default_rng(1).normal(5, 2, 12_000).round(decimals),
        reward=lambda t: t.reward.where(t.reward < 1),
        school=lambda t: t.episode // 2,
        spend=lambda t: t.state + 0.5,
    )
    table.to_parquet(path := tmp_path / "log.parquet")
    roles = {"group": "school", "cost": "spend", "categorical": "state", "missing_reward": "model"}
    parted, whole = surefoot.read(path, **roles, memory_limit="1MB"), surefoot.read(path, **roles)
    assert isinstance(parted, PartitionedLog) and parted.shared_ids
    assert (parted.roles, parted.actions) == (whole.roles, whole.actions)
    for name in ("state", "action", "amount", "cost", "group_key", "reward_missing"):
        assert (getattr(parted.whole(), name) == getattr(whole, name)).all(), name
