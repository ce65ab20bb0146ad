import numpy as np
import pytest

from surefoot.core.arrays import TERMINATED
from surefoot.policy.file.records import pack, unpack
from surefoot.regress import Auto, Forest, Goal, Linear
from surefoot.regress.control.afterstates import Afterstates, fit_dynamics
from surefoot.regress.control.extrapolation import add_lqr_penalty, extrapolation_penalty
from tests.regress.tables import column, learn, one_step, transitions

ONE_STEP = Goal(1.0, 1)


@pytest.mark.parametrize("function_class", [Forest(), Linear()])
def test_an_action_is_not_recommended_where_it_was_never_taken(function_class):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2000)
    action = (x > 0) & (rng.random(2000) < 0.5)
    policy, _ = learn(one_step(x, action, action - 2.0, actions=3), function_class, ONE_STEP)
    assert list(policy.choose(column(-0.9, -0.4, 0.4, 0.9))) == [0, 0, 1, 1]


@pytest.mark.parametrize("function_class", [Forest(), Linear(), Auto()])
def test_a_rare_action_needs_more_than_luck(function_class):
    def share_of_rare(seed, pessimism):
        rng = np.random.default_rng(seed)
        x, action = rng.normal(size=(600, 3)), rng.random(600) < 0.08
        data = one_step(x, action, rng.normal(size=600) - 0.05 * action)
        return learn(data, function_class, ONE_STEP, pessimism=pessimism)[0].choose(data.features).mean()

    careful, careless = (
        np.mean([share_of_rare(seed, pessimism) for seed in range(20)]) for pessimism in (1, 0)
    )
    assert careful < 0.7 * careless


def test_the_elliptical_bonus_is_the_textbooks():
    rng = np.random.default_rng(0)
    data = one_step(rng.normal(size=(200, 2)), rng.integers(2, size=200), rng.normal(size=200))
    ellipse = Linear(ridge=2.0).prepare(data, rng).width()
    phi = ellipse.basis(data.features).astype(np.float64)
    taken = phi[data.action == 1]
    bonus = np.sqrt(np.diag(phi @ np.linalg.solve(taken.T @ taken + 2 * np.eye(3), phi.T)))
    np.testing.assert_allclose(ellipse(data.features)[:, 1] + ellipse.typical, bonus, rtol=1e-4)


def test_support_is_zero_far_from_the_log_and_in_its_empty_corners():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1)) + rng.normal(0, 0.05, size=(4000, 2))
    coverage = learn(one_step(x, rng.integers(2, size=4000), np.zeros(4000)), Forest(), ONE_STEP)[0].coverage
    support = coverage.support(np.array([[0, 0], [1, 1], [30, 30], [2, -2]], np.float32), np.zeros(4, int))
    assert min(support[:2]) > 10
    assert list(support[2:]) == [0, 0]


def test_an_action_that_leads_outside_the_logs_range_is_not_taken_for_a_flat_fit():
    # Speed pays, and no episode went fast enough to show what happens above 1.
    rng = np.random.default_rng(0)
    x, action = rng.uniform(-1, 1, 4000), rng.integers(2, size=4000)
    after = x + 0.4 * action - 0.2
    x, action, after = (part[np.abs(after) < 1] for part in (x, action, after))
    rows = np.arange(len(x))
    data = transitions(np.concatenate([x, after]), rows, action, after, len(x) + rows)
    plain, fitted = learn(data, Afterstates(fit_dynamics(data, rng).dynamics, Forest()), Goal(0.5))
    fenced, speeds = unpack(*pack(extrapolation_penalty(plain, data, fitted.values))), column(0.0, 0.6, 0.99)
    assert list(plain.stages[0].function(speeds).argmax(axis=1)) == [1, 1, 1]
    assert list(fenced.stages[0].function(speeds).argmax(axis=1)) == [1, 1, 0]


def balance(state, action):
    """A pole on a cart, linearised. Only the pole's falling ends an episode."""
    push = 2.0 * action - 1
    x, v, angle, spin = state.T
    return np.column_stack(
        [x + 0.02 * v, v + 0.2 * push, angle + 0.02 * spin, spin + 0.3 * angle - 0.3 * push]
    )


def test_a_balancing_policy_does_not_wander_off_the_log():
    rng, scale = np.random.default_rng(0), np.array([0.1, 0.5, 0.1, 0.8])
    states, actions, episodes = [], [], []
    state, alive = rng.uniform(-0.05, 0.05, (400, 4)), np.arange(400)
    while len(alive):
        states.append(state), actions.append(rng.integers(2, size=len(alive))), episodes.append(alive)
        state = balance(state, actions[-1])
        alive, state = (part[np.abs(state[:, 2]) < 0.2] for part in (alive, state))
    order = np.argsort(np.concatenate(episodes), kind="stable")
    x, action, episode = (np.concatenate(part)[order] for part in (states, actions, episodes))
    rows = np.arange(len(x))
    after = np.where(np.diff(episode, append=-1) == 0, rows + 1, TERMINATED)
    goal, data = Goal(0.98), transitions(x / scale, rows, action, np.ones(len(x)), after, episode)
    plain, fitted = learn(data, Forest(), goal)

    def farthest(policy):
        state, most = np.random.default_rng(1).uniform(-0.05, 0.05, (20, 4)), 0
        for _ in range(250):
            state = balance(state, policy.choose((state / scale).astype(np.float32)))
            most = max(most, np.abs(state[:, 0]).max())
        return most

    assert (
        farthest(add_lqr_penalty(plain, data, fitted.values, goal, fit_dynamics(data, rng).dynamics, rng))
        < np.abs(x[:, 0]).max()
        < farthest(plain)
    )
