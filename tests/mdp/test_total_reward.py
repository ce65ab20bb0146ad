"""γ = 1 with no horizon."""

from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.mdp import ConvergenceWarning, policy_value, policy_values
from tests.mdp.models import mdp_of, random_arrays, true_optimum, true_values


def test_icu_sepsis():
    pytest.importorskip("icu_sepsis")
    arrays = np.load(Path(find_spec("icu_sepsis").origin).parent / "envs" / "assets" / "dynamics.npz")
    transitions = arrays["tx_mat"]
    mdp = surefoot.MDP(
        transitions, np.einsum("sat,sat->sa", transitions, arrays["r_mat"]), start=arrays["d_0"]
    )
    uniform, clinicians = np.full((716, 25), 1 / 25), arrays["expert_policy"]
    clinicians[713:] = 1 / 25  # they take no decisions once a stay is over
    solution = surefoot.solve(mdp)
    values = [policy_value(mdp, uniform), policy_value(mdp, clinicians), solution.value]
    assert values == pytest.approx([0.7801, 0.7818, 0.8751], abs=5e-5)
    assert policy_value(mdp, solution.policy) == pytest.approx(solution.value, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "value"),
    [("FrozenLake-v1", 14 / 17), ("FrozenLake8x8-v1", 1), ("CliffWalking-v1", -13), ("Taxi-v4", 7.93)],
)
def test_toy_text_worlds(name, value):
    pytest.importorskip("gymnasium")
    mdp = surefoot.MDP.from_gymnasium(name)
    solution = surefoot.solve(mdp)
    assert solution.value == pytest.approx(value, abs=1e-6)
    assert policy_value(mdp, solution.policy, horizon=3000) == pytest.approx(value, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(seed=st.integers(0, 10**6), successors=st.integers(1, 2))
def test_free_and_costly_loops_against_every_policy(seed, successors):
    random = np.random.default_rng(seed)
    ending = random.choice([0.5, 1.0], (4, 3, 1)) * [[0], [0], [1]]
    transitions, rewards = random_arrays(seed, 4, 3, successors, ending)
    rewards[:, :2] = -np.abs(rewards[:, :2]) * (random.random((4, 2)) < 0.4)
    solution, nearly_one = surefoot.solve(mdp_of(transitions, rewards)), 1 - 1e-10
    every = [
        true_values(transitions, rewards, np.array(policy), nearly_one)
        for policy in product(range(3), repeat=4)
    ]
    assert solution.values == pytest.approx(np.max(every, axis=0), abs=1e-4)
    assert true_values(transitions, rewards, solution.policy, nearly_one) == pytest.approx(
        solution.values, abs=1e-4
    )


@pytest.mark.parametrize("band", [None, 2])
def test_long_episodes_are_within_the_bound(band):
    transitions, rewards = random_arrays(3, 260, 3, ending=0.001, band=band)
    solution = surefoot.solve(mdp_of(transitions, rewards), tolerance=1e-6)
    assert np.abs(solution.values - true_optimum(transitions, rewards, 1.0)).max() <= solution.bound <= 1e-6


def test_a_walk_across_a_free_loop_reaches_its_exit():
    stay_or_step = np.stack([np.eye(5), np.eye(5, k=1)], axis=1)
    rewards = np.zeros((5, 2))
    rewards[4, 1] = 1
    solution = surefoot.solve(mdp_of(stay_or_step, rewards))
    assert solution.values == pytest.approx(np.ones(5))
    assert solution.policy.tolist() == [1] * 5


def test_nothing_to_earn_is_worth_exactly_nothing():
    solution = surefoot.solve(mdp_of(random_arrays(0, 6, 2)[0], np.zeros((6, 2))))
    assert (solution.values == 0).all()
    assert solution.bound == 0


def test_an_infinite_total_is_refused():
    stay_or_end = np.array([[[1.0], [0.0]]])
    with pytest.raises(surefoot.SurefootError, match=r"state 0 can enter a loop.*gamma below 1 or a horizon"):
        surefoot.solve(mdp_of(stay_or_end, np.array([[0.01, 5.0]])))
    with pytest.raises(surefoot.SurefootError, match="state 0 never ends"):
        policy_values(mdp_of(stay_or_end, np.array([[-1.0, 5.0]])), [0])


def test_stopping_short_is_announced():
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        solution = surefoot.solve(mdp_of(*random_arrays(0, 20, 3, ending=0.1)), max_iterations=1)
    assert solution.bound == np.inf
