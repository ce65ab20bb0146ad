"""Case 35 and its kind: propensities that the log contradicts."""

import numpy as np
import pandas as pd
import pytest

import surefoot
from benchmarks.checks.propensities import FALSE, TRUE, complaint, refused
from surefoot import SurefootError


@pytest.mark.parametrize("kind", TRUE)
def test_true_propensities_are_read(kind):
    assert refused(TRUE[kind], 200, range(20)) + refused(TRUE[kind], 20_000, range(2)) == 0


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("P(treated) on every row", 'the probability of "B" on every row'),
        ("the complement, two actions", "the complement"),
        ("the complement, four actions", "the complement"),
        ("odds, six actions", "odds"),
        ("scaled weights", "weights"),
        ("0.5, though not even", "One constant"),
        ("0.5, for three even actions", "room for 2 actions on a row, but 3"),
        ("too sure, two actions", "a model other than"),
        ("too unsure, four actions", "a model other than"),
    ],
)
def test_the_column_and_the_cause_are_named(kind, cause):
    message = complaint(FALSE[kind](np.random.default_rng(0), 8000))
    assert 'column "p"' in message and cause in message


def trial(rows=3000, **columns):
    random = np.random.default_rng(0)
    table = {"episode": np.arange(rows) // 3, "state": random.integers(3, size=rows)}
    return pd.DataFrame(table | {"action": 1 * (random.random(rows) < 0.5), "reward": 0.0} | columns)


def test_a_constant_that_is_one_arms_share_is_explained():
    table = trial(action=1 * (np.random.default_rng(1).random(3000) < 0.2))
    with pytest.raises(SurefootError, match=r'0\.2.*probability of "1" on every row'):
        surefoot.read(table, propensity=0.2)


def test_a_running_product_is_explained():
    with pytest.raises(SurefootError, match="product of the episode's probabilities"):
        surefoot.read(trial(p=0.5 ** (1 + np.arange(3000) % 3)), propensity="p")


def test_an_action_drawn_once_for_an_episode_is_no_coin_toss_on_later_rows():
    with pytest.raises(SurefootError, match="same previous action"):
        surefoot.read(trial(action=np.repeat(np.arange(1000) % 2, 3)), propensity=0.5)


def test_groups_that_were_assigned_as_wholes_count_once():
    school = np.arange(3000) // 100
    table = trial(school=school, action=1 * (school < 10)).drop(columns="episode")
    assert surefoot.read(table, one_step=True, propensity=0.5, group="school").has_propensities
    with pytest.raises(SurefootError, match="contradict"):
        surefoot.read(table.drop(columns="school"), one_step=True, propensity=0.5)


def test_a_log_kept_on_disk_is_audited_too(tmp_path):
    table = trial(1_200_000, action=1 * (np.random.default_rng(1).random(1_200_000) < 0.45), p=0.5)
    table.to_parquet(path := tmp_path / "log.parquet")
    limit = {"memory_limit": "500MB"}
    assert type(surefoot.read(path, **limit)).__name__ == "PartitionedLog"
    with pytest.raises(SurefootError, match='column "p"'):
        surefoot.read(path, propensity="p", **limit)
