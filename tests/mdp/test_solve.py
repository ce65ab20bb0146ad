"""Every method keeps the promise of its bound."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.core import parallel as threads
from surefoot.envs import maze, wet_chicken
from surefoot.mdp import ConvergenceWarning
from surefoot.mdp.bellman import backup
from surefoot.mdp.solvers import linear_system as evaluator
from surefoot.mdp.solvers.solve import DISCOUNTED
from surefoot.mdp.solvers.sweeps import Sweeper
from tests.mdp.models import mdp_of, random_arrays, true_optimum, true_values

seeded = settings(derandomize=True, deadline=None, max_examples=60)
seeds = st.integers(0, 10**6)


def assert_within_bound(transitions, rewards, gamma, solution, tolerance=1e-6):
    optimum = true_optimum(transitions, rewards, gamma)
    reference_error = 1e-15 * np.abs(optimum).max() / (1 - gamma)
    assert solution.converged
    assert solution.bound <= tolerance
    assert np.abs(solution.values - optimum).max() <= solution.bound + reference_error
    achieved = true_values(transitions, rewards, solution.policy, gamma)
    assert (optimum - achieved).max() <= solution.bound + reference_error


@pytest.mark.parametrize("method", ["auto", *DISCOUNTED])
@seeded
@given(
    seed=seeds,
    shape=st.tuples(st.integers(1, 70), st.integers(1, 5), st.sampled_from([1, 2, 5, 200])),
    gamma=st.sampled_from([0.0, 0.5, 0.9, 0.98]),
    tolerance=st.sampled_from([3.0, 0.1, 1e-8]),
    band=st.sampled_from([None, 1, 4]),
    some_end=st.booleans(),
    sparse=st.booleans(),
)
def test_values_and_policy_are_within_the_bound(
    method, seed, shape, gamma, tolerance, band, some_end, sparse
):
    random = np.random.default_rng(seed)
    ending = some_end * random.choice([0, 0, 0.1, 1], (*shape[:2], 1))
    transitions, rewards = random_arrays(seed, *shape, ending, band)
    rewards += random.choice([-5, 0, 5])
    rewards[:, 1:][random.random(rewards[:, 1:].shape) < 0.2] = -np.inf
    solution = surefoot.solve(mdp_of(transitions, rewards, sparse), gamma, tolerance=tolerance, method=method)
    assert_within_bound(transitions, rewards, gamma, solution, tolerance)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:infinite horizon")
def test_agrees_with_quantecon(seed):
    markov = pytest.importorskip("quantecon.markov")
    transitions, rewards = random_arrays(seed, 120, 4, band=[None, 2][seed % 2])
    mdp = mdp_of(transitions, rewards, sparse=seed > 1)
    for gamma in 0.9, 0.999:
        theirs, ours = markov.DiscreteDP(rewards, transitions, gamma).solve("pi"), surefoot.solve(mdp, gamma)
        assert ours.values == pytest.approx(theirs.v, abs=1e-6)
        assert (ours.policy == theirs.sigma).all()
    values, policy = markov.backward_induction(markov.DiscreteDP(rewards, transitions, 1.0), 40)
    ours = surefoot.solve(mdp, horizon=40)
    assert ours.stage_values == pytest.approx(values, abs=1e-11)
    assert (ours.policy == policy).all()


def slow_chain(kind, states=400):
    transitions, rewards = random_arrays(1, states, 3, band=None if kind in ("leaky", "dense") else 3)
    if kind == "shuffled":
        order = np.random.default_rng(0).permutation(states)
        return transitions[order][..., order], rewards
    if kind == "reset":
        transitions[:, 0] = np.eye(states)[0]
    if kind == "leaky":
        transitions[::50] *= 0.99
    if kind == "dense":
        transitions = 0.999 * np.eye(states)[:, None] + 0.001 / states + 0 * transitions
    return transitions, rewards + 1


@pytest.mark.parametrize("kind", ["ring", "shuffled", "reset", "leaky", "dense"])
@pytest.mark.parametrize("without", ["", "envelope", "envelope and krylov", "envelope, krylov and lu"])
def test_slow_chains_are_solved_by_every_fallback(kind, without, monkeypatch):
    if "envelope" in without:
        monkeypatch.setattr(evaluator, "ENVELOPE_PER_STATE", 0)
    if "krylov" in without:
        monkeypatch.setattr(evaluator, "krylov_values", lambda *_: None)
    if "lu" in without:
        monkeypatch.setattr(evaluator.Evaluator, "_fills_little", False)
    transitions, rewards = slow_chain(kind, 220)
    for method in "auto", "policy_iteration":
        solution = surefoot.solve(mdp_of(transitions, rewards), 0.995, method=method)
        assert_within_bound(transitions, rewards, 0.995, solution)
    assert solution.iterations < 30


@seeded
@given(seed=seeds, band=st.sampled_from([None, 2]), gamma=st.sampled_from([0.7, 1.0]), ties=st.booleans())
def test_skipping_pairs_changes_nothing(seed, band, gamma, ties):
    random = np.random.default_rng(seed)
    ending = 0.5 * (random.random((150, 4, 1)) < 0.1)
    transitions, rewards = random_arrays(seed, 150, 4, 1 if ties else 3, ending, band)
    model = mdp_of(transitions, rewards.round() if ties else rewards - 2).models[0]
    sweeper = Sweeper(model, gamma)
    for step in range(15):
        if step % 5 == 4:
            sweeper.values = sweeper.values + random.integers(-9, 9, 150) * (random.random(150) < 0.05)
        elif step % 3 == 2:
            sweeper.follow()
        full = backup(model, sweeper.values, gamma)
        sweeper.improve()
        assert sweeper.values == pytest.approx(full.values, abs=1e-12)
        assert full.q[sweeper.choice] == pytest.approx(full.values, abs=1e-12)


def test_threads_give_the_same_answer_to_the_bit(monkeypatch):
    mdp = mdp_of(*random_arrays(0, 300, 4, band=5))
    alone = [surefoot.solve(mdp, 0.95, horizon=horizon) for horizon in (None, 9)]
    monkeypatch.setattr(threads, "EDGES_PER_THREAD", 10)
    monkeypatch.setattr(threads, "thread_limit", lambda: 3)
    for one, horizon in zip(alone, (None, 9)):
        shared = surefoot.solve(mdp, 0.95, horizon=horizon)
        assert (shared.values == one.values).all()
        assert (shared.q == one.q).all()


def test_each_stage_has_its_own_model():
    transitions, rewards = map(np.array, zip(*(random_arrays(seed, 9, 3) for seed in range(5))))
    rewards[2, :, 0] = -np.inf
    solution, values = surefoot.solve(surefoot.MDP(transitions, rewards), 0.9), np.zeros(9)
    for h in reversed(range(5)):
        q = rewards[h] + 0.9 * transitions[h] @ values
        values = q.max(axis=1)
        assert solution.q[h] == pytest.approx(q)
        assert (solution.policy[h] == q.argmax(axis=1)).all()
    assert solution.values == pytest.approx(values)


@pytest.mark.parametrize("world", [wet_chicken(), maze(0)])
def test_known_worlds(world):
    solution = surefoot.solve(mdp_of(world.transitions, world.rewards, start=world.start), world.gamma)
    assert solution.value == pytest.approx(world.optimum, abs=1e-6)


def test_stopping_short_is_announced_and_the_bound_still_holds():
    transitions, rewards = random_arrays(0, 40, 3, band=1)
    with pytest.warns(ConvergenceWarning, match="max_iterations=3"):
        solution = surefoot.solve(
            mdp_of(transitions, rewards), 0.99, method="value_iteration", max_iterations=3
        )
    assert not solution.converged
    assert 1e-3 < np.abs(solution.values - true_optimum(transitions, rewards, 0.99)).max() <= solution.bound


@pytest.mark.parametrize("method", ["auto", *DISCOUNTED])
def test_a_tolerance_below_rounding_is_announced(method):
    transitions, rewards = random_arrays(0, 40, 3, band=2)
    with pytest.warns(ConvergenceWarning, match="rounding"):
        solution = surefoot.solve(mdp_of(transitions, 1e9 * rewards), 0.95, tolerance=1e-9, method=method)
    assert solution.values == pytest.approx(true_optimum(transitions, 1e9 * rewards, 0.95), rel=1e-11)
