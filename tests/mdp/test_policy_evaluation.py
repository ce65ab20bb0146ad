"""Policy evaluation, occupancy and simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.envs import random_rewards
from surefoot.mdp import occupancy, policy_value, policy_values, simulate, stage_occupancy, visits
from tests.mdp.models import mdp_of, random_arrays

WORLD = random_rewards(0)
MDP = mdp_of(WORLD.transitions, WORLD.rewards, start=WORLD.start)


def random_policy(seed, *stages):
    return np.random.default_rng(seed).dirichlet(np.ones(3), (*stages, 12))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    gamma=st.sampled_from([0.5, 0.999, 1.0]),
    horizon=st.sampled_from([None, 1, 7]),
)
def test_values_and_visits_match_the_world(seed, gamma, horizon):
    world = random_rewards(seed, gamma=gamma)
    mdp = mdp_of(world.transitions, world.rewards, start=world.start)
    policy = random_policy(seed, *[horizon] * bool(horizon and seed % 2))
    truth = world.value(policy, horizon)
    assert policy_value(mdp, policy, gamma, horizon=horizon) == pytest.approx(truth, abs=1e-9)
    assert np.sum(visits(mdp, policy, gamma, horizon=horizon) * world.rewards) == pytest.approx(
        truth, abs=1e-9
    )


def test_occupancies_are_distributions():
    mdp, policy = mdp_of(*random_arrays(0, 12, 3)), random_policy(0)
    w = stage_occupancy(mdp, policy, 300)
    assert w.sum(axis=(1, 2)) == pytest.approx(np.ones(300))
    assert occupancy(mdp, policy, 0.9) == pytest.approx(0.1 * np.tensordot(0.9 ** np.arange(300), w, 1))


def test_an_absorbing_state_is_visited_for_ever_and_ends_a_simulation():
    mdp = surefoot.MDP([[[0.5, 0.5, 0]], [[0, 1, 0]], [[0, 0, 1]]], [[1], [0], [0]], start=[1, 0, 0])
    assert visits(mdp, [0, 0, 0]).ravel().tolist() == [2, np.inf, 0]
    table = simulate(mdp, [0, 0, 0], 4000)
    assert (table["state"] == 0).all()
    assert table["reward"].sum() / 4000 == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("horizon", [None, 4])
def test_simulated_episodes_follow_the_occupancy(horizon):
    policy, episodes = random_policy(1, *[horizon] * bool(horizon)), 20_000
    table = simulate(MDP, policy, episodes, seed=1)
    seen = np.bincount(table["state"] * 3 + table["action"], minlength=36).reshape(12, 3) / episodes
    assert seen == pytest.approx(visits(MDP, policy), abs=0.02)
    assert table["terminal"].sum() == episodes == (table["step"] == 0).sum()
    chosen = table["state"], table["action"]
    assert table["propensity"] == pytest.approx(policy[(table["step"], *chosen) if horizon else chosen])


def test_a_simulated_log_gives_the_model_back():
    log = surefoot.read(simulate(MDP, WORLD.uniform, 30_000))
    assert surefoot.solve(surefoot.MDP.from_log(log)).value == pytest.approx(WORLD.optimum, rel=0.03)
    by_stage = surefoot.MDP.from_log(log.first_steps(3), by_stage=True)
    assert surefoot.solve(by_stage).value == pytest.approx(surefoot.solve(MDP, horizon=3).value, rel=0.02)


def test_a_log_never_offers_an_unseen_pair():
    rows = {
        "episode": [0, 0, 1],
        "step": [0, 1, 0],
        "state": [0, 1, 0],
        "action": [0, 1, 0],
        "reward": [-1, -2, -3],
    }
    solution = surefoot.solve(surefoot.MDP.from_log(surefoot.read({k: np.array(v) for k, v in rows.items()})))
    assert solution.policy.tolist() == [0, 1]
    assert solution.values == pytest.approx([-3, -2])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0] * 11, r"shape \(12,\).*got \(11,\)"),
        ([0] * 11 + [3], r"state 11: the policy must be one of the allowed actions \[0, 1, 2\], not 3"),
        (np.full((12, 3), 0.3), "state 0: the policy must be probabilities that sum to 1"),
        (np.tile([1.0, 0.5, -0.5], (12, 1)), "state 0"),
        (np.zeros((2, 12), dtype=int), "the horizon is 3, but the policy has only 2 stages"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(surefoot.SurefootError, match=message):
        policy_values(MDP, policy, horizon=3)


def test_an_endless_simulation_is_refused():
    with pytest.raises(surefoot.SurefootError, match="never ends: give a horizon"):
        simulate(mdp_of(*random_arrays(0, 12, 3)), random_policy(0), 5)
