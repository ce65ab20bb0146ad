"""Small logs with known answers, each a kind of fault that offline RL tools have had.

The refusals of bad files are in tests/ingest, and the logs with real-valued states in tests/ope.
"""

import json

import numpy as np
import pytest
from pytest import approx

import surefoot
from surefoot import SurefootError
from tests.tables import advice, bandit, log_of, table

every_method = pytest.mark.parametrize("method", ["auto", "mle", "pevi", "spibb"])


def values(log, **options):
    claims = surefoot.fit(log, **options).to_dict()
    return claims["logged"]["estimate"], claims["policy"]["estimate"]


@pytest.mark.parametrize("copies", [4, 200])
def test_cut_off_is_not_ended(copies):
    episodes = [[("s", "A", 1)] * 5] * copies
    assert values(log_of(episodes, terminal=False), gamma=0.9) == approx((10, 10))
    assert values(log_of(episodes), gamma=0.9) == approx((4.0951, 4.0951))


@every_method
@pytest.mark.parametrize("states", ["sss", "abc"])
def test_the_last_row_counts(method, states):
    plans = np.random.default_rng(0).choice(["A", "B"], (400, 3))
    episodes = [[(states[t], plan[t], int(t == 2 and plan[t] == "B")) for t in range(3)] for plan in plans]
    result = surefoot.fit(log_of(episodes), method, gamma=0.9)
    assert advice(result, states[2], step=2) == "B"
    assert result.judgement.value.estimate == approx(0.81)


def test_one_row_episodes_are_all_used():
    result = surefoot.fit(log_of([[("s", "A", n % 2)] for n in range(100)]))
    assert (result.episodes, result.rows, result.logged.estimate) == (100, 100, 0.5)


def test_interleaved_rows():
    rows = {"episode": list("baab"), "time": [2, 1, 2, 1], "reward": [5, 0, 0, 5]}
    log = surefoot.read(rows | {"state": ["s"] * 4, "action": ["A"] * 4})
    assert log.returns().tolist() == [0, 10]
    assert surefoot.fit(log).logged.estimate == 5


def test_ragged_episodes_are_not_padded():
    logged, policy = values(log_of([[("s", "A", 1)], [("s", "A", 1)] * 3] * 1000))
    assert logged == 2
    assert policy == approx(2, abs=0.08)


@every_method
def test_no_loop_pays_for_ever(method):
    episodes = [[("s", "stay", 1)] * (n % 6) + [("s", "go", 1)] for n in range(600)]
    claims = surefoot.fit(log_of(episodes, terminal=True), method).to_dict()
    assert claims["policy"]["high"] <= 6
    assert claims["policy"]["estimate"] >= claims["logged"]["estimate"]


def test_rewards_on_the_following_row():
    plans = np.random.default_rng(1).choice(["A", "B"], (200, 2))
    usual = [[("x", a, int(a == "A")), ("y", b, int(b == "B"))] for a, b in plans]
    shifted = [[("x", x[1], None), ("y", y[1], x[2]), ("z", None, y[2])] for x, y in usual]
    results = (
        surefoot.fit(log_of(usual)),
        surefoot.fit(surefoot.read(table(shifted), reward_on_next_row=True)),
    )
    assert [[advice(result, state) for state in "xy"] for result in results] == [["A", "B"]] * 2
    assert results[0].judgement.value == results[1].judgement.value


@every_method
@pytest.mark.parametrize("labels", [[0, 2, 3], ["high", "low", "none"]])
def test_actions_keep_their_labels(method, labels):
    result = surefoot.fit(bandit(labels * 60, [-3, -1, -2] * 60, state=0), method)
    assert result.policy.actions == labels
    assert advice(result, 0) == labels[1]
    assert advice(result, 99) in labels


@every_method
def test_unseen_is_not_worth_zero(method):
    log = bandit(list("ABC") * 60, [-1, -2, -1] * 60, state=["s1", "s1", "s2"] * 60)
    assert advice(surefoot.fit(log, method), "s1") == "A"


@every_method
def test_forbidden_actions_stay_out_of_backups(method):
    """Were B counted in s1, going there would beat the sure 5."""
    start = [("s0", "A", 0)]
    episodes = [
        [*start, ("s1", "A", 1)],
        [*start, ("s1", "B", 10)],
        [("s0", "B", 5)],
        [("s2", "B", 10)],
    ] * 3000
    log = surefoot.read(table(episodes), forbidden={"s1": ["B"], "new": ["A"]})
    result = surefoot.fit(log, method)
    assert [advice(result, state, step) for state, step in [("s0", 0), ("s1", 1), ("new", 0)]] == list("BAB")


def test_a_plain_gain_is_certified():
    claims = surefoot.fit(bandit(["A"] * 500 + ["B"] * 500, [0] * 500 + [1] * 500)).to_dict()
    assert (claims["logged"]["estimate"], claims["policy"]["estimate"], claims["verdict"]) == (
        0.5,
        1,
        "certified",
    )
    assert 0.95 < claims["policy"]["guarantee"] < 1


@every_method
def test_all_rewards_zero(method):
    claims = surefoot.fit(
        log_of([[("s", "AB"[n % 2], 0)] * 3 for n in range(100)]), method, all_estimators=True
    ).to_dict()
    assert (claims["policy"]["estimate"], claims["verdict"]) == (0, "unproven")
    json.dumps(claims, allow_nan=False)


def test_a_mixed_policy():
    log = bandit(list("AB") * 500, [0, 1] * 500, propensity=0.5)
    judged = surefoot.evaluate({"s": {"A": 0.2, "B": 0.8}}, log, all_estimators=True).judgement
    assert judged.value.estimate == approx(0.8)
    assert [found.estimate for found in judged.estimators.values()] == approx([0.8] * 6, abs=0.02)


def test_tiny_propensities():
    random = np.random.default_rng(0)
    rare = np.arange(1000) % 200 == 0
    log = bandit(
        np.where(rare, "B", "A"), np.where(rare, 1, random.random(1000)), np.where(rare, 0.001, 0.999)
    )
    result = surefoot.evaluate({"s": "B"}, log, all_estimators=True)
    claims = result.to_dict()
    figures = [
        x
        for part in (claims["logged"], claims["policy"], *claims["estimators"].values())
        for x in part.values()
        if x is not None
    ]
    assert 0 <= min(figures) <= max(figures) <= 1
    for warnings in (result.warnings, surefoot.fit(log).warnings):
        assert any("effective sample size" in warning for warning in warnings)


def test_many_one_row_episodes():
    random = np.random.default_rng(0)
    reward, rows = random.random(600_000), np.arange(600_000)
    log = surefoot.read({"episode": rows, "state": rows % 7, "action": rows % 2, "reward": reward})
    assert surefoot.fit(log).logged.estimate == approx(reward.mean())


def test_an_endless_log_needs_a_discount_or_a_horizon():
    log = log_of([[("s", "A", 1)] * 5] * 10, terminal=False)
    with pytest.raises(SurefootError, match=r"no episode ends.*gamma.*horizon"):
        surefoot.fit(log)
    assert values(log, horizon=3) == approx((3, 3))


def test_cut_off_rows_do_not_tilt_toward_ending():
    """A row wins with chance 0.2, loses with 0.1 and otherwise loops."""
    draws = np.random.default_rng(0).choice(["win", "loss", "loop"], (40_000, 2), p=[0.2, 0.1, 0.7])
    kept = np.column_stack([np.ones(len(draws), bool), draws[:, 0] == "loop"])
    episode, step = np.nonzero(kept)
    columns = {"episode": episode, "step": step, "state": 0 * step, "action": 0 * step}
    log = surefoot.read(columns | {"reward": 1.0 * (draws[kept] == "win"), "terminal": draws[kept] != "loop"})
    claims, truth = surefoot.fit(log, gamma=0.95, holdout=0.5).to_dict(), 0.2 / (1 - 0.95 * 0.7)
    assert [claims["logged"]["estimate"], claims["policy"]["estimate"]] == approx([truth] * 2, abs=0.015)
    assert claims["policy"]["guarantee"] == approx(truth - 0.02, abs=0.025)
