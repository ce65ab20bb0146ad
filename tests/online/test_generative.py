"""Planning by sampling, scored exactly in every state."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.online.generative import loss, ties
from surefoot import MDP, SurefootError, solve
from surefoot.core.arrays import pick
from surefoot.envs import random_rewards
from surefoot.mdp import policy_values
from surefoot.online import Simulator, plan_by_sampling


def simulator_of(world):
    def sample(state, action, rng):
        outcome = state, action, pick(world.chance[state, action], rng)
        return world.reward[outcome], world.successor[outcome]

    return Simulator(world.states, world.actions, sample, (-1, 1))


def coins(*probabilities):
    return Simulator(
        1, len(probabilities), lambda s, a, rng: (rng.random(len(a)) < np.array(probabilities)[a], s - 1)
    )


@settings(derandomize=True, deadline=None, max_examples=16)
@given(st.integers(0, 10**6), st.sampled_from([(1.0, 2), (0.7, 3), (0.5, None)]), st.booleans())
def test_the_policy_loses_no_more_than_its_bound(seed, goal, adaptive):
    world = random_rewards(seed, states=3, actions=3)
    world = replace(world, reward=2 * world.reward - 1, gamma=goal[0], clock=goal[1])
    options = {"gamma": goal[0], "horizon": goal[1], "adaptive": adaptive, "seed": seed}
    plan = plan_by_sampling(simulator_of(world), epsilon=0.25, **options)
    assert loss(world, plan.policy) - 1e-8 <= plan.bound <= 0.25


def test_the_fixed_number_of_samples_is_the_stated_one():
    mdp = MDP(np.full((2, 3, 2), 0.5), np.eye(2, 3))
    plan = plan_by_sampling(mdp, epsilon=0.5, delta=0.1, horizon=2, adaptive=False)
    assert plan.samples == pytest.approx(6 * 2 * 2**4 * np.log(8 * 6 * 2**2 / 0.1) / 0.5**2, rel=0.005)
    assert plan.policy.tolist() == [[0, 1], [0, 1]]


def test_it_stops_once_certain_and_drops_beaten_actions():
    plan = plan_by_sampling(coins(0.1, 0.6, 0.7), epsilon=1e-4, horizon=1)
    samples = np.bincount(plan.counts.pair, plan.counts.n)
    assert (plan.policy.tolist(), plan.bound) == ([[2]], 0)
    assert 8 * samples[0] <= samples[1] == samples[2] < 50_000


def test_close_actions_are_told_apart_as_often_as_promised():
    runs = [plan_by_sampling(coins(0.5, 0.61), epsilon=0.1, horizon=1, seed=seed) for seed in range(40)]
    assert sum(plan.policy.item() == 0 for plan in runs) <= 2


def test_a_tie_costs_about_the_fixed_number():
    fixed, adaptive = (plan_by_sampling(coins(0.5, 0.5), epsilon=0.05, horizon=1, adaptive=a) for a in (0, 1))
    assert adaptive.samples <= fixed.samples
    assert adaptive.bound <= 0.05


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        ("FrozenLake-v1", {}, "expected a Simulator or an MDP"),
        (coins(0.5), {"horizon": None}, "below 1 where there is no horizon"),
        (coins(0.5), {"epsilon": 0}, "epsilon must be"),
        (coins(0.5, 0.5), {"epsilon": 1e-3, "max_samples": 1000}, "max_samples is 1,000"),
        (Simulator(1, 1, lambda s, a, rng: (a + 2.0, s)), {}, "reward must be from 0 to 1"),
        (Simulator(1, 1, lambda s, a, rng: (a, s + 1)), {}, "next state must be from -1 to 0"),
        (Simulator(1, 1, lambda s, a, rng: (0, 0)), {}, "sample must give"),
    ],
)
def test_bad_input_is_explained(simulator, options, message):
    with pytest.raises(SurefootError, match=message):
        plan_by_sampling(simulator, **{"epsilon": 0.1, "horizon": 1} | options)


def test_where_all_ties_the_count_grows_as_the_cube_of_the_horizon():
    short, long = (plan_by_sampling(ties(2, 2, h), epsilon=0.5, horizon=h).samples for h in (3, 12))
    assert 4**2.5 <= long / short <= 4**3.5


@pytest.mark.parametrize("goal", [{"horizon": 6}, {"gamma": 0.85}])
def test_the_bound_holds_where_no_action_stands_out(goal):
    """The actions' chances of going on differ too little to be told apart, so every step loses a little."""
    losses = []
    for seed in range(10):
        going_on = 0.8 + np.random.default_rng(seed).uniform(0, 0.01, (3, 3))
        mdp = MDP(going_on[..., None] * np.eye(3)[:, None], np.ones((3, 3)), ending=1 - going_on)
        plan = plan_by_sampling(mdp, epsilon=0.5, seed=seed, **goal)
        achieved = np.atleast_2d(policy_values(mdp, plan.policy, **goal))[0]
        losses.append((solve(mdp, **goal).values - achieved).max())
        assert losses[-1] <= plan.bound <= 0.5
    assert max(losses) > 1e-3
