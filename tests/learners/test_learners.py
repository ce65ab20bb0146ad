from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import surefoot
from benchmarks.common import logged, table_of
from benchmarks.discrete.two_arms import share_choosing_the_bad_arm
from surefoot import envs, theory
from surefoot.data.splitting import Holdout
from tests.tables import advice, bandit, log_of


def learned_value(world, log, **options):
    return world.value(table_of(surefoot.fit(log, gamma=world.gamma, holdout=0, **options).policy, world))


@pytest.mark.parametrize(("gamma", "clock"), [(0.9, None), (1.0, None), (1.0, 6), (0.8, 4)])
@pytest.mark.parametrize("method", ["auto", "mle", "spibb"])
def test_much_data_gives_the_optimum(gamma, clock, method):
    world = replace(envs.random_rewards(1, states=5, gamma=gamma), clock=clock)
    gap = world.optimum - world.value(world.uniform)
    assert (
        learned_value(world, logged(world, world.uniform, 8000, 0), method=method)
        > world.optimum - 0.03 * gap
    )


def test_pevi_is_the_lectures_recursion():
    world, horizon = replace(envs.random_rewards(0, states=2, actions=2, ending=0), clock=3), 3
    log = logged(world, world.uniform, 20_000, 0)
    result = surefoot.fit(log, "pevi", holdout=0, stages="separate", reward_range=(0, 1))
    lower, iota = np.zeros(2), np.log(8 * 2 * 2 * horizon / 0.05)
    for h in reversed(range(horizon)):
        q = np.zeros((2, 2))
        for s, a in np.ndindex(2, 2):
            rows = (log.step == h) & (log.state == s) & (log.action == a)
            future = lower[log.next_state[rows]] if h < horizon - 1 else 0
            q[s, a] = np.mean(log.reward[rows] + future) - horizon * np.sqrt(iota / (2 * rows.sum()))
        lower = q.max(axis=1).clip(0, horizon - h)
        assert result.lower_values[h] == approx(lower)
    mdp = surefoot.MDP(world.transitions, world.rewards)
    assert theory.sandwich(mdp, result.policy, result.lower_values).holds
    assert result.training["lower_bound"] == approx(lower[log.starts].mean())
    assert table_of(result.policy, world)[0].argmax(axis=1).tolist() == q.argmax(axis=1).tolist()


@pytest.mark.parametrize("gamma", [0.8, 1.0])
def test_bernsteins_bound_is_valid_and_tighter_on_steady_rewards(gamma):
    world = envs.random_rewards(2, states=3, actions=2, ending=0.5, gamma=gamma)
    log = logged(world, world.uniform, 100_000, 0)
    fits = [
        surefoot.fit(log, "pevi", gamma=gamma, holdout=0, bonus=bonus) for bonus in ("hoeffding", "bernstein")
    ]
    hoeffding, bernstein = (fit.training["lower_bound"] for fit in fits)
    assert hoeffding < bernstein < world.value(table_of(fits[1].policy, world))


def test_the_lectures_two_arms():
    assert share_choosing_the_bad_arm("mle", range(120)) == approx(1 / 8, abs=0.07)
    assert share_choosing_the_bad_arm("pevi", range(40)) == share_choosing_the_bad_arm("auto", range(40)) == 0


def test_spibb_keeps_the_logged_chance_of_rare_actions():
    log = bandit(["A"] * 75 + ["B"] * 20 + ["C"] * 5, [0] * 75 + [1] * 20 + [9] * 5)
    policy = surefoot.fit(log, "spibb", holdout=0).policy
    assert policy.probabilities({"state": ["s"]})[0] == approx([0, 0.95, 0.05])
    assert np.mean(policy.act({"state": ["s"] * 4000}) == "C") == approx(0.05, abs=0.015)
    assert np.mean([policy.act({"state": ["s"]})[0] == "C" for _ in range(2000)]) == approx(0.05, abs=0.03)


def test_the_default_leaves_a_bad_habit_once_the_log_shows_it():
    random = np.random.default_rng(0)
    better = random.random(5000) < 0.02
    log = bandit(np.where(better, "new", "habit"), 1.0 * (random.random(5000) < 0.4 + 0.3 * better))
    assert advice(surefoot.fit(log, holdout=0), "s") == "new"


def test_the_default_is_ahead_with_a_good_logger():
    worlds = [envs.random_goal(seed) for seed in range(10)]
    logs = [logged(world, envs.good_logger(world, seed), 150, seed) for seed, world in enumerate(worlds)]
    means = [
        np.mean([learned_value(*case, method=m) for case in zip(worlds, logs)])
        for m in ("auto", "mle", "pevi", "spibb")
    ]
    assert means[0] > max(means[1:])


@pytest.mark.parametrize("method", ["auto", "mle"])
def test_an_undiscounted_policy_does_not_wait_for_ever(method):
    episodes = [[("s", "wait", 0)] * (n % 9) + [("s", "finish", 1)] for n in range(900)]
    assert (
        advice(surefoot.fit(log_of(episodes, terminal=True), method, holdout=0, stages="shared"), "s")
        == "finish"
    )


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1e-9, 1e9]), st.sampled_from(["auto", "mle", "pevi", "spibb"]))
def test_the_unit_of_reward_does_not_matter(seed, unit, method):
    world = envs.random_rewards(seed, states=4, gamma=0.9)
    log = logged(world, world.uniform, 100, seed)
    plain, scaled = (
        surefoot.fit(x, method, gamma=0.9) for x in (log, replace(log, reward=log.reward * unit))
    )
    assert np.array_equal(table_of(plain.policy, world), table_of(scaled.policy, world))
    assert scaled.judgement.value.low == approx(plain.judgement.value.low * unit, rel=1e-6, abs=0)
    assert scaled.verdict == plain.verdict


def test_held_out_episodes_cannot_touch_the_policy():
    world = envs.random_rewards(0)
    log = logged(world, world.uniform, 200, 0)
    held = np.isin(log.episode_key, next(Holdout(0.5, 0).splits(log))[1].episode_key)
    spoiled = replace(log, reward=np.where(held[log.episode], 50.0 * log.action, log.reward))
    for method in ("auto", "pevi"):
        policies = (surefoot.fit(x, method, holdout=0.5).policy for x in (log, spoiled))
        assert np.array_equal(*(table_of(policy, world) for policy in policies))


@pytest.mark.parametrize("method", ["auto", "mle"])
@pytest.mark.parametrize("goal", [{"gamma": 0.9}, {"horizon": 10}])
def test_a_state_never_seen_is_no_way_out_of_a_bad_one(method, goal):
    """Waiting in debt costs 2 a step, and ruin 5. The log stops before any outcome of borrowing."""
    debt = [("debt", "wait", -2)] * 4 + [("debt", "borrow", -2)]
    episodes = [[("fine", "wait", 1)] * 10] * 200 + [debt, [("ruin", "wait", -5)] * 5] * 40
    result = surefoot.fit(log_of(episodes, terminal=False), method, holdout=0, stages="shared", **goal)
    assert advice(result, "debt") == "wait"
