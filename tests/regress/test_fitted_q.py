import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.validation import SurefootError
from surefoot.regress import FiniteSet, Forest, Goal, Linear, Table, fitted_q_evaluation
from surefoot.regress import fitted_q as loop
from surefoot.regress.anderson import Anderson
from surefoot.regress.censoring import NextValueImputer
from tests.regress.tables import corridor, learn, plug_in_q, random_table, transitions

seeded = settings(derandomize=True, deadline=None, max_examples=20)
seeds = st.integers(0, 10_000)


@seeded
@given(seeds, st.sampled_from([0.0, 0.5, 0.95]))
def test_the_table_gives_the_plug_in(seed, gamma):
    data = random_table(seed)
    policy, fitted = learn(data, Table(), Goal(gamma), pessimism=0)
    assert fitted.converged
    np.testing.assert_allclose(policy.scores(data.features), plug_in_q(data, gamma, 500)[-1], atol=1e-6)


@seeded
@given(seeds, st.integers(1, 14))
def test_each_stage_of_the_table_is_the_plug_ins(seed, horizon):
    data = random_table(seed)
    policy, _ = learn(data, Table(), Goal(1.0, horizon, staged=True), pessimism=0)
    for left, q in enumerate(plug_in_q(data, 1.0, horizon), start=1):
        np.testing.assert_allclose(policy.scores(data.features, left), q, atol=1e-9)


@seeded
@given(seeds)
def test_evaluation_gives_the_policys_value_in_the_empirical_model(seed):
    data, rng = random_table(seed), np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(data.actions), data.states)
    fitted = fitted_q_evaluation(data, lambda step: probabilities, Table(), Goal(0.9), rng)
    q = plug_in_q(data, 0.9, 300, lambda q: (q * probabilities).sum(axis=1))[-1]
    np.testing.assert_allclose(fitted.values, (q * probabilities).sum(axis=1), atol=1e-6)


def test_a_linear_class_on_indicators_is_a_table():
    data = random_table(1)
    policy, _ = learn(data, Linear(ridge=1e-6), Goal(0.5), pessimism=0)
    np.testing.assert_allclose(policy.scores(data.features), plug_in_q(data, 0.5, 60)[-1], atol=0.05)


def test_a_finite_set_that_holds_the_iterates_reaches_the_last():
    data = random_table(2)
    iterates = plug_in_q(data, 0.5, 60)
    decoys = [q + np.random.default_rng(0).normal(size=q.shape) for q in iterates]
    functions = [lambda features, q=q: features @ q for q in decoys + iterates]
    policy, fitted = learn(data, FiniteSet(functions), Goal(0.5), pessimism=0)
    assert fitted.converged
    np.testing.assert_allclose(policy.scores(data.features), iterates[-1], atol=1e-6)


def test_a_finite_set_of_the_wrong_shape_is_refused():
    with pytest.raises(SurefootError, match=r"shape \(5, 3\)"):
        learn(random_table(0), FiniteSet([lambda features: features]), Goal(0.5))


@pytest.mark.parametrize("function_class", [Table(), Forest(), Linear()])
def test_cut_off_is_not_ended(function_class):
    data = transitions([0.0], [0] * 50, [0] * 50, [1] * 50, [0, 0, 0, 0, UNKNOWN_NEXT] * 10)
    assert learn(data, function_class, Goal(0.9))[1].values[0] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize("function_class", [Table(), Forest()])
def test_cut_off_rows_do_not_tilt_toward_ending(function_class):
    # A tenth of rows win, a tenth lose, and half of the rest are cut off. Dropping those would give 0.417.
    data = transitions(
        [0.0], [0] * 100, [0] * 100, [1] * 10 + [0] * 90, [TERMINATED] * 20 + [0] * 40 + [UNKNOWN_NEXT] * 40
    )
    assert learn(data, function_class, Goal(0.9))[1].values[0] == pytest.approx(0.1 / 0.28, abs=0.01)


def test_a_cut_off_row_in_a_new_state_moves_as_its_neighbour_did():
    data = transitions([0.0, 0.1, 5.0, 9.0], [0, 1, 2], [0, 0, 0], [0, 0, 0], [3, UNKNOWN_NEXT, 0])
    following = NextValueImputer(data).values(np.array([1.0, 1.5, 4.0, 7.0]), np.array(-99.0), np.array(99.0))
    np.testing.assert_allclose(following, [7, 7.5, 1])


def test_a_loop_that_pays_stops_at_the_horizon():
    data = transitions([0.0], [0] * 40, [0, 1] * 20, [1] * 40, [0, TERMINATED] * 20)
    policy, fitted = learn(data, Forest(), Goal(1.0, 6))
    assert fitted.values[0] == 6
    assert policy.choose(data.features)[0] == 0


@pytest.mark.parametrize("function_class", [Table(), Forest()])
def test_backups_use_no_forbidden_action(function_class):
    state, action = np.tile([0, 0, 1, 1], 50), np.tile([0, 1, 0, 1], 50)
    reward, after = np.tile([0, 2, 1, 10], 50), np.tile([1, TERMINATED, TERMINATED, TERMINATED], 50)
    allowed = np.array([[True, True], [True, False]])
    data = transitions([0.0, 1.0], state, action, reward, after, allowed=allowed)
    policy, fitted = learn(data, function_class, Goal(0.9))
    np.testing.assert_allclose(fitted.values, [2, 1], atol=0.15)
    assert list(policy.choose(data.features, allowed=allowed)) == [1, 0]


@seeded
@given(seeds, st.sampled_from([0.5, 1.0]), st.integers(1, 4))
def test_the_possible_range_is_that_of_all_reward_sequences(seed, gamma, horizon):
    going, ending = np.random.default_rng(seed).normal(size=(2, 2))
    data = transitions([0.0], [0] * 4, [0] * 4, [*going, *ending], [0, 0, TERMINATED, TERMINATED])
    paths = list(itertools.product(going, repeat=horizon))
    paths += [
        (*path, last)
        for n in range(horizon)
        for path in itertools.product(going, repeat=n)
        for last in ending
    ]
    returns = [sum(gamma**t * reward for t, reward in enumerate(path)) for path in paths]
    np.testing.assert_allclose(Goal(gamma, horizon).possible_range(data), [min(returns), max(returns)])


def test_it_says_when_it_has_not_converged(monkeypatch):
    assert learn(corridor(0), Forest(), Goal(0.95))[1].converged
    monkeypatch.setattr(loop, "ITERATIONS_PER_REBUILD", 1)
    monkeypatch.setattr(loop, "MAX_ITERATIONS", 2)
    assert not learn(corridor(0), Forest(), Goal(0.95))[1].converged


def test_an_undiscounted_goal_needs_a_horizon():
    with pytest.raises(SurefootError, match="horizon"):
        Goal(1.0)


def test_a_fit_that_swings_to_and_fro_settles_between():
    anderson, v = Anderson(np.zeros(2)), np.array([1.0, -3.0])
    for _ in range(12):
        backed_up = -np.sign(v) * np.abs(v) ** 0.9
        v = anderson.next(backed_up, backed_up - v)
    assert np.abs(v).max() < 0.05
