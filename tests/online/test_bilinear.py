"""Bilinear-UCB against exact Bellman errors and exact values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.online.bilinear import KINDS, LEVELS, linear_run, one_good_room
from benchmarks.online.rooms import Rooms
from benchmarks.online.worlds import random_model
from surefoot import MDP, SurefootError, solve
from surefoot.online import Hypotheses, LinearHypotheses, Simulator, bilinear_ucb
from surefoot.online.hypotheses import summed_losses
from surefoot.online.rollouts import Simulated
from surefoot.theory import average_bellman_errors


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["Q", "V"]))
def test_the_loss_averages_to_the_bellman_error(seed, kind):
    world, random = random_model(seed, 4, 3, 2, 1.0), np.random.default_rng(seed)
    mdp, tables = MDP(world.transitions, world.rewards), random.random((5, 2, 4, 3))
    sampler = Simulated(Simulator.of(mdp), random)
    steps = sampler.roll(lambda states, step: tables[0, step, states].argmax(axis=1), 4000, 1)
    for step, data in enumerate(steps):
        data = data if kind == "Q" else sampler.every_action(data)
        sums = summed_losses(Hypotheses.from_tables(tables), np.arange(5), step, data, 3, kind == "V")
        assert np.allclose(sums / 4000, average_bellman_errors(mdp, tables, kind)[step, 0], atol=0.03)


def test_the_rooms_class_holds_q_star():
    world = Rooms([0.2, 0.8, 0.5], 3)
    grid, truth = world.grid(LEVELS), solve(world.mdp(), horizon=world.horizon)
    for step in range(world.horizon):
        states = np.arange((2**step - 1) * 3, (2 ** (step + 1) - 1) * 3)
        assert np.allclose(
            grid.q(np.array([world.true_member(grid)]), step, states, 2)[0], truth.q[step, states]
        )
    assert world.optimum == pytest.approx(truth.value)


@pytest.mark.parametrize("kind", KINDS)
def test_it_keeps_the_truth_and_finds_the_best_policy(kind):
    kept = 0
    for seed in range(20):
        world = one_good_room(3, 5, seed)
        found = bilinear_ucb(world.simulator, grid := world.grid(LEVELS), kind, batch=500, seed=seed)
        kept += world.true_member(grid) in found.version_space
        assert len(found.version_space) <= grid.size / 3
        assert world.optimum - world.value(found.act) <= min(found.bound, 0.05)
    assert kept >= 19


@pytest.mark.parametrize("kind", ["Q", "V"])
def test_rounds_follow_the_rank_and_not_the_states(kind):
    for rooms, copies in (2, 1), (2, 3000), (4, 1), (4, 3000):
        world = one_good_room(rooms, copies, 0)
        assert rooms <= bilinear_ucb(world.simulator, world.grid(LEVELS), kind).rounds <= rooms + 1


@pytest.mark.parametrize("kind", ["Q", "V"])
def test_candidate_models_in_a_gymnasium_environment(kind):
    worlds = [random_model(seed, 3, 2, 2, 1.0) for seed in range(12)]
    truth = min(worlds, key=lambda world: world.optimum)
    candidates = Hypotheses.from_models([MDP(world.transitions, world.rewards) for world in worlds], 2)
    found = bilinear_ucb(truth, candidates, kind, batch=600, return_range=(0, 2))
    policy = np.eye(2)[[found.act(np.arange(3), step) for step in range(2)]]
    assert worlds.index(truth) in found.version_space
    assert found.rounds > 1
    assert truth.optimum - truth.value(policy) <= found.bound


def test_an_empty_version_space_is_an_error():
    world = Rooms([0.2, 0.2], 1)
    with pytest.raises(SurefootError, match="the class is wrong"):
        bilinear_ucb(world.simulator, world.grid([0.7, 0.9]))
    with pytest.raises(SurefootError, match="radius 1e-06 is too small"):
        bilinear_ucb(world.simulator, world.grid(LEVELS), radius=1e-6)


def test_running_out_of_rounds_is_said_and_an_own_radius_voids_the_bound():
    world = one_good_room(4, 1, 0)
    found = bilinear_ucb(world.simulator, world.grid(LEVELS), rounds=2, radius=0.1)
    assert (found.converged, found.rounds, found.bound) == (False, 2, None)


def run(hypotheses=None, env=None, **options):
    world = Rooms([0.2, 0.5], 1)
    return bilinear_ucb(env or world.simulator, hypotheses or world.grid(LEVELS), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(kind="W"), "kind must be"),
        (lambda: run(batch=0), "batch must be"),
        (lambda: run(return_range=(0, 0.5)), "rewards summed to 1"),
        (lambda: run(env="FrozenLake-v1", kind="generative"), "expected a Simulator"),
        (lambda: run(env=random_model(0, 3, 2, 1)), "cut off after 1"),
        (lambda: run(Hypotheses.from_tables(np.zeros((1, 2, 3, 5)))), "expected values of shape"),
        (lambda: run(Hypotheses.from_tables(np.zeros((1, 2, 1, 2)))), "the tables hold states 0 to 0"),
        (lambda: run(Hypotheses.from_grid(lambda step, states, a: a * np.nan, 2, a=[1])), "finite"),
        (lambda: Hypotheses.from_grid(max, 2, a=[]), "a grid needs"),
        (lambda: Hypotheses.from_models([], 2), "expected models"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(SurefootError, match=message):
        call()


@pytest.mark.parametrize("kind", ["Q", "V", "generative"])
def test_a_linear_class_solves_a_linear_mdp(kind):
    loss, at_random, rounds = linear_run(kind, 0)
    assert loss < 0.02 < 0.1 < at_random
    assert rounds < 30


@pytest.mark.parametrize("kind", ["Q", "V", "generative"])
@pytest.mark.parametrize("seed", range(3))
def test_a_linear_class_is_hopeful_enough_to_open_a_lock(kind, seed):
    """One key of three keeps the lock's state at each of four steps. Any other pays 0.1 and ends."""
    keys = np.random.default_rng(seed).integers(3, size=4)

    def sample(state, action, rng):
        right = action == keys[state]
        return np.where(right, state == 3, 0.1), np.where(right & (state < 3), state + 1, -1)

    one_hot = LinearHypotheses(lambda step, states: np.tile(np.eye(3), (len(states), 1, 1)), 4, (0, 1))
    found = bilinear_ucb(Simulator(4, 3, sample, start=np.eye(4)[0]), one_hot, kind, seed=seed)
    assert [found.act([step], step)[0] for step in range(4)] == keys.tolist()
    assert (found.member.shape, found.bound) == ((4, 3), None)
