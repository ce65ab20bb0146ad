"""UCB-VI against dense arithmetic and exactly scored worlds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from benchmarks.common import table_of
from benchmarks.online.worlds import gaps_of, random_model, regret_of, useless_logger
from surefoot.core.arrays import TERMINATED
from surefoot.core.settings import Settings
from surefoot.envs import World, random_rewards, river_swim
from surefoot.envs.gyms import WorldEnv
from surefoot.online.buffer import Buffer, experience_of, record_type
from surefoot.online.counts import ENDINGS, FIRST, REWARDS, STOP, VISITS, OnlineCounts
from surefoot.online.optimistic import BonusChoice, UcbVi
from surefoot.online.spaces import ObservationEncoder
from tests.online import worlds as hybrid


def spaces_of(world):
    env = WorldEnv(world)
    return ObservationEncoder(env.observation_space, env.action_space).spaces


def regret(world, episodes, seed, **options):
    rows = surefoot.improve(world, None, episodes, 1.0, seed, **options).rows
    return regret_of(world, rows["step"], rows["state"], rows["action"])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.integers(0, 400), st.integers(1, 5))
def test_a_tally_equals_dense_counts_however_the_rows_arrive(seed, size, parts):
    random, rows = np.random.default_rng(seed), np.zeros(size, record_type(spaces_of(river_swim(9))))
    for name, top in ("state", 9), ("action", 2), ("next_state", 9), ("reward", 5):
        rows[name] = random.integers(top, size=size)
    rows["outcome"] = random.choice([0, 0, 0, -1, -2], size)
    tally, pair = OnlineCounts(9, 2), rows["state"] * 2 + rows["action"]
    for part in np.array_split(rows, parts):
        tally.add(part)
    expected, found = np.zeros((2, 18, 9))
    np.add.at(expected, (pair, rows["next_state"]), rows["outcome"] == 0)
    for row, edges in zip(found, tally.edges):
        row[tally.successor[edges[FIRST] : edges[STOP]]] = tally.count[edges[FIRST] : edges[STOP]]
    assert np.array_equal(found, expected)
    for column, weights in (VISITS, None), (ENDINGS, rows["outcome"] == -1), (REWARDS, rows["reward"]):
        assert np.array_equal(tally.sums[:, column], np.bincount(pair, weights, 18))


def planned(world, episodes, seed, optimism, horizon):
    spaces = spaces_of(world)
    rows = experience_of(surefoot.read(world.draw(world.uniform, episodes, seed)), spaces)
    agent = UcbVi(spaces, Settings(world.gamma, horizon, reward_range=(0, 1)), optimism, 10, Buffer(spaces))
    agent.remember(rows)
    agent.begin(0)
    return agent, rows


def test_the_theory_is_the_lectures_recursion_with_the_bonus_added():
    world, horizon = random_rewards(0, states=4, actions=2), 3
    agent, rows = planned(world, 3000, 0, BonusChoice("hoeffding", "theory"), horizon)
    n, paid, moves = np.zeros((4, 2)), np.zeros((4, 2)), np.zeros((4, 2, 4))
    np.add.at(n, pair := (rows["state"], rows["action"]), 1)
    np.add.at(paid, pair, rows["reward"])
    np.add.at(moves, (*pair, rows["next_state"]), rows["outcome"] == 0)
    bonus, values = horizon * np.sqrt(np.log(8 * 4 * 2 * horizon * 10 / 0.05) / (2 * n)), np.zeros(4)
    for step in reversed(range(horizon)):
        q = (paid + moves @ values) / n + bonus
        values = np.minimum(q.max(axis=1), horizon - step)
        assert np.allclose(agent.values[step], values)
        assert np.array_equal(agent.choice[step], q.argmax(axis=1))
    assert values.max() < horizon


@pytest.mark.parametrize("bonus", ["hoeffding", "bernstein"])
@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([2, 100, 3000]), st.sampled_from([None, 3]))
def test_the_theorys_values_are_optimistic(bonus, seed, episodes, horizon):
    world = random_rewards(seed, states=4, actions=2, gamma=0.8)
    agent, _ = planned(world, episodes, seed, BonusChoice(bonus, "theory"), horizon)
    assert (agent.values[0] >= replace(world, clock=horizon).optimal_q.max(axis=1)).all()


def test_gaps_add_up_to_the_exact_regret():
    world = river_swim()
    table = world.draw(world.uniform, 2000, 0)
    mean = gaps_of(world)[table["step"], table["state"], table["action"]].sum() / 2000
    assert mean == pytest.approx(world.optimum - world.value(world.uniform), rel=0.02)


@pytest.mark.parametrize("bonus", ["hoeffding", "bernstein"])
@pytest.mark.parametrize("world", [river_swim(), random_model(0, 8, 3, 10)], ids=["river", "random"])
def test_regret_grows_slower_than_the_root_of_the_episodes(world, bonus):
    mean = np.mean([regret(world, 1600, seed, bonus=bonus) for seed in range(2)], axis=0)
    assert mean[-1] < 2 * mean[399]
    assert mean[-1] < 0.05 * 1600 * (world.optimum - world.value(world.uniform))


def test_the_default_regrets_far_less_than_the_theory():
    theory = regret(river_swim(), 500, 0, constants="theory", reward_range=(0, 1))
    assert regret(river_swim(), 500, 0)[-1] < theory[-1] / 4


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e4, 0), (1, -1)])
def test_the_units_of_reward_do_not_matter(scale, shift):
    world = river_swim()
    policy = surefoot.improve(replace(world, reward=world.reward * scale + shift), None, 300, 1.0).policy
    assert world.value(table_of(policy, world)) > 0.95 * world.optimum


@pytest.mark.parametrize("goal", [{"gamma": 0.99}, {"gamma": 1, "horizon": 20}])
def test_small_costs_do_not_hide_a_distant_prize(goal):
    def outcomes(state, action):
        if action == state % 2:
            return [(1.0, TERMINATED, 0.0)]
        return [(1.0, state + 1, -0.001) if state < 19 else (1.0, TERMINATED, 1.0)]

    world = World.of(outcomes, 2, np.eye(20)[0])
    assert world.value(table_of(surefoot.improve(world, episodes=60, **goal).policy, world)) > 0.9


def test_a_log_spares_most_of_the_exploring():
    world, logger, size = hybrid.taxi()
    log = surefoot.read(world.draw(logger, size // 4, 0, 200))
    assert world.value(table_of(surefoot.fit(log, gamma=0.99, holdout=0).policy, world)) < 0
    assert hybrid.value_after(world, log, 8, 0) > 5 > 0 > hybrid.value_after(world, None, 8, 0)


def test_hybrid_explores_only_where_the_log_leaves_doubt():
    world, logger, size = hybrid.lock(stages=14, actions=4)
    rows = surefoot.improve(world, world.draw(logger, size, 0), 40, epsilon=0).rows
    covered = rows[rows["state"] < 10]
    assert (covered["action"] == world.optimal_q.argmax(axis=1)[covered["state"]]).all()
    assert rows["reward"].max() == 1


def test_a_useless_log_does_no_harm():
    world = river_swim()
    useless = world.draw(useless_logger(world), 2000, 0)
    assert hybrid.value_after(world, useless, 100, 0) > 0.97 * world.optimum
