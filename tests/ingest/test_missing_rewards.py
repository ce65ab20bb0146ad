"""`missing_reward="model"`."""

import numpy as np
import pytest

import surefoot
from benchmarks.checks import missing


@pytest.mark.parametrize("world", missing.WORLDS)
def test_means_are_unbiased_and_their_errors_honest(world):
    errors, spreads, dropped = missing.trials(missing.WORLDS[world], 600, range(30))
    assert (np.abs(errors) <= 1.96 * spreads).mean() >= 0.85
    assert (np.abs(errors.mean(axis=0)) < 0.6 * spreads.mean(axis=0)).all()
    assert abs(dropped.mean()) > 2 * spreads[:, 0].mean()


def test_blanks_that_follow_the_action_give_no_false_gain():
    """The action does nothing, but hides the rewards of those who do badly."""
    random = np.random.default_rng(0)
    state, action = random.integers(2, size=(2, 4000))
    reward = np.where((action > state) & (random.random(4000) < 0.7), np.nan, random.normal(state))
    table = {"state": state, "action": action, "reward": reward}
    result = surefoot.evaluate({0: 1, 1: 1}, surefoot.read(table, one_step=True, missing_reward="model"))
    assert result.verdict == "unproven"
    for interval in (result.logged, result.judgement.value):
        assert interval.low < 0.5 < interval.high


@pytest.mark.parametrize("hidden", ["an action", "a region"])
def test_rows_that_never_show_a_reward_withdraw_the_claim(hidden):
    random = np.random.default_rng(0)
    x, action = random.normal(size=2000), random.integers(3, size=2000)
    reward = np.where(action == 2 if hidden == "an action" else x > 1, np.nan, random.normal(x))
    log = surefoot.read(
        {"state": x, "action": action, "reward": reward}, one_step=True, missing_reward="model"
    )
    assert [note.code for note in log.notes if note.withdraws_claim] == ["unsupported-rewards"]
    assert np.isfinite(log.reward).all()


def test_a_missing_reward_is_blank_in_the_history():
    table = {"episode": np.arange(60) // 3, "state": [0] * 60, "action": [0, 1] * 30}
    reward = np.where(np.arange(60) == 3, np.nan, np.arange(60.0))
    log = surefoot.read(table | {"reward": reward}, missing_reward="model", reward_is="per-row", history=1)
    np.testing.assert_array_equal(log.states.values[log.state[3:6], -1], [np.nan, np.nan, 4])
