"""Each condition of the guarantee, kept and then ignored, over many logs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import surefoot
from benchmarks.common import logged
from surefoot import envs
from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.settings import Settings
from surefoot.core.task import ReturnBounds, TimeStructure
from surefoot.data.splitting import Holdout
from surefoot.diagnostics.time_structure import infer_return_bounds
from surefoot.envs import World
from surefoot.ope.bounds import replay
from surefoot.ope.bounds.betting import lower_bound
from surefoot.ope.bounds.guarantee import logged_ceiling, replay_evidence, weighted_evidence
from surefoot.ope.context import EvaluationContext
from surefoot.policy import PolicyTable
from tests.tables import bandit, log_of

SEEDS = range(40)
RARELY, OFTEN = 0.13, 0.5
"""At δ = 0.05, more than 5 failures in 40 has a chance of 1%."""


def world_of(outcomes, gamma=1.0, clock=None):
    """`outcomes[state][action]`, starting in state 0."""
    return World.of(lambda s, a: outcomes[s][a], len(outcomes[0]), np.eye(len(outcomes))[0], gamma, clock)


def always(action, log):
    return PolicyTable.certain(np.full((1, len(log.states)), action), len(log.actions))


def failures(
    world, action=0, episodes=400, cut_after=lambda seed: 10_000, logger=None, spoil=None, **declared
):
    """The share of logs whose replay bound for one constant action is above the truth."""
    bounds = []
    for seed in SEEDS:
        log = logged(world, world.uniform if logger is None else logger, episodes, seed, cut_after(seed))
        task = EvaluationContext(log, Settings(world.gamma, **declared)).task
        task = replace(task, ranges=task.possible)
        task = spoil(log, task) if spoil else task
        bounds.append(replay_evidence(log, always(action, log), task, seed).bound(0.05))
    truth = world.value(np.eye(world.actions)[[action] * world.states])
    return np.mean(np.array(bounds) > truth)


WIN_OR_DRAG = world_of([[[(0.4, TERMINATED, 1), (0.6, 0, 0)]]], gamma=0.7)


def test_a_cut_off_row_is_never_dropped_for_its_outcome(monkeypatch):
    def at_random(seed):
        return np.random.default_rng(seed + 1000).geometric(0.6, 400)

    assert failures(WIN_OR_DRAG, cut_after=at_random) < RARELY
    assert failures(WIN_OR_DRAG, cut_after=lambda seed: 2) < RARELY
    monkeypatch.setattr(replay, "usable_rows", lambda log, stats: log.next_state != UNKNOWN_NEXT)
    assert failures(WIN_OR_DRAG, cut_after=at_random) > OFTEN
    assert failures(WIN_OR_DRAG, cut_after=lambda seed: 2) > OFTEN


def test_a_clock_is_matched_on():
    """Action 1 costs 1 a step and lasts; action 0 ends at once, so few logged episodes meet the clock."""
    world = world_of([[[(1, TERMINATED, 0)], [(1, 0, -1)]]], clock=2)

    def no_clock(log, task):
        return replace(task, timing=TimeStructure(1.0, 2))

    assert failures(world, action=1) == 0
    assert failures(world, action=1, spoil=no_clock) > OFTEN


def test_the_floor_holds_for_the_new_policy():
    """The logger soon stops. The new policy never does, and loses more than any logged episode."""
    world = world_of([[[(1, TERMINATED, 0)], [(1, 0, -1)]]], gamma=0.95)
    careful = np.array([[0.9, 0.1]])

    def worst_logged_return(log, task):
        return replace(task, ranges=replace(task.ranges, returns=(log.returns(0.95).min(), 0)))

    assert failures(world, action=1, logger=careful) == 0
    assert failures(world, action=1, logger=careful, spoil=worst_logged_return) > OFTEN


def test_a_range_read_off_the_log_would_miss_a_rare_loss():
    world = world_of([[[(0.99, TERMINATED, 1), (0.01, TERMINATED, -100)]]])
    assert failures(world, episodes=40, reward_range=(-100, 1)) < RARELY
    assert failures(world, episodes=40) > OFTEN


@pytest.mark.parametrize(
    ("rows", "best", "verdict"), [(50, 1, "likely"), (200, 1, "certified"), (200, 2, "likely")]
)
def test_only_a_known_range_certifies(rows, best, verdict):
    """Case 34: rewards that are only 0 and 1 show their range, and no others do."""
    log = bandit(list("AB") * (rows // 2), [0, best] * (rows // 2))
    claims = surefoot.fit(log, holdout=0.5).to_dict()
    assert claims["verdict"] == verdict
    assert verdict == "certified" or "--reward-range" in claims["why_no_guarantee"]
    assert surefoot.fit(log, holdout=0.5, reward_range=(0, 2)).judgement.guarantee.value is not None


def test_a_replay_takes_only_later_rows():
    """The only row of y comes before the only row of x that leads there."""
    log = log_of([[("y", "A", 1)], [("x", "A", 0), ("z", "A", 0)]], terminal=True)
    log = replace(log, next_state=np.array([TERMINATED, log.state[0], TERMINATED]), adaptive=True)
    arguments = always(0, log), TimeStructure(1.0, 2), infer_return_bounds(log, 1.0, 2), 0
    assert replay.replayed_returns(log, log.state[1:2], *arguments).tolist() == [0]
    assert replay.replayed_returns(log.take(np.array([1, 0])), log.state[1:2], *arguments).tolist() == [1]


def test_earlier_replays_choose_first_and_no_row_serves_twice():
    log = replace(log_of([[("s", "A", reward)] for reward in (5, 7)] + [[("s", "B", 1)]]), adaptive=True)
    arguments = always(0, log), TimeStructure(1.0, 1), infer_return_bounds(log, 1.0, 1, (-9, 9)), 0
    assert replay.replayed_returns(log, log.starts, *arguments).tolist() == [5, 7, -9]


def adaptive_log(seed, **options):
    """A fair coin, flipped under the name A only while A's flips so far have averaged at least a half."""
    reward = np.random.default_rng(seed).integers(0, 2, 200)
    behind = np.flatnonzero(np.cumsum(2 * reward - 1) < -3)
    action = np.where(np.arange(200) <= behind.min(initial=200), "A", "B")
    return bandit(action, reward, **options)


def test_a_logger_that_learned_keeps_its_order():
    log = adaptive_log(0, adaptive=True)
    [split] = Holdout(0.25, 0).splits(log)
    assert split.test.episode_key.tolist() == list(range(150, 200))
    task, as_logged = EvaluationContext(log, Settings()).task, log.reward[log.action == 0]
    assert (
        replay_evidence(log, always(0, log), task, 0).gains[: len(as_logged)].tolist() == as_logged.tolist()
    )
    shuffled = replay_evidence(replace(log, adaptive=False), always(0, log), task, 0)
    assert shuffled.gains[: len(as_logged)].tolist() != as_logged.tolist()


def test_one_trajectory_needs_a_declared_start():
    """Where a run spends its time is no start: from state 0 the value is far lower."""
    world = world_of([[[(0.05, 1, 0), (0.95, 0, 0)]], [[(0.99, 1, 1), (0.01, 0, 1)]]], gamma=0.8)
    log = logged(world, world.uniform, 1, 0, cut_after=8000)
    vague, declared = (surefoot.fit(log, gamma=0.8, start=start).to_dict() for start in (None, 0))
    assert vague["policy"]["guarantee"] is None and "--start" in vague["why_no_guarantee"]
    assert 0 < declared["policy"]["guarantee"] < world.optimum < vague["policy"]["low"]
    assert declared["policy"]["low"] < world.optimum < declared["policy"]["high"]


def test_importance_weights_need_no_markov_state():
    """The state hides which of two rooms a row is in, and the logger knew."""
    world = world_of([[[(1, 1, 0)], [(1, TERMINATED, 0.3)]], [[(1, TERMINATED, 0)], [(1, TERMINATED, 1)]]])
    weighted, replayed = [], []
    for seed in SEEDS:
        table = world.draw(np.array([[0.8, 0.2], [0.1, 0.9]]), 400, seed)
        log = surefoot.read(table | {"state": 0 * table["state"]}, propensity="propensity")
        task = replace(EvaluationContext(log, Settings()).task, timing=TimeStructure(1.0, 2))
        weighted.append(weighted_evidence(log, always(1, log), task).bound(0.05))
        replayed.append(replay_evidence(log, always(1, log), task, seed).bound(0.05))
    assert np.mean(np.array(weighted) > 0.3) < RARELY and np.mean(weighted) > 0.2
    assert np.mean(np.array(replayed) > 0.3) > OFTEN


def test_estimated_propensities_never_carry_a_guarantee():
    world = envs.random_rewards(0)
    result = surefoot.fit(
        logged(world, world.uniform, 500, 0), holdout=0.5, return_range=(0, 99), all_estimators=True
    )
    assert "is" in result.judgement.estimators and result.judgement.guarantee.method == "replay"


@pytest.mark.parametrize("cut_after", [3, 10_000])
def test_the_logged_ceiling_is_above_the_logger_and_near_it(cut_after):
    world = envs.random_rewards(0, states=4, ending=0.3, gamma=0.8)
    logs = [logged(world, world.uniform, 2000, seed, cut_after) for seed in SEEDS]
    ceilings = np.array(
        [logged_ceiling(log, EvaluationContext(log, Settings(0.8)).task, 0.05, 0, True) for log in logs]
    )
    assert np.mean(ceilings < world.value(world.uniform)) < RARELY
    assert ceilings.mean() < 1.15 * world.value(world.uniform)


def test_betting_is_valid_and_close_to_the_normal_bound():
    bounds = np.array(
        [lower_bound(np.random.default_rng(seed).exponential(1, 1000), 0.05) for seed in range(400)]
    )
    assert np.mean(bounds > 1) < 0.07
    assert bounds.mean() == approx(1 - 3 / 1000**0.5, abs=0.03)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 10), st.floats(0, 1)), min_size=1, max_size=80))
def test_lowering_returns_never_raises_the_bound(pairs):
    """This is what bets that adapt to the returns would lose."""
    gains, kept = np.array(pairs).T
    assert lower_bound(gains * kept, 0.05) <= lower_bound(gains, 0.05) + 1e-6


@settings(derandomize=True, deadline=None)
@given(st.floats(0.3, 1), st.integers(1, 6), st.floats(-2, 2), st.floats(-2, 2))
def test_the_worst_continuation_is_the_worst_of_all_ways_to_end(gamma, steps, going, ending):
    ways = [going * sum(gamma**t for t in range(k)) + gamma**k * ending for k in range(steps)]
    ways.append(going * sum(gamma**t for t in range(steps)))
    assert ReturnBounds(gamma, steps, (going, 5), (ending, 5)).floor == approx(min(ways))


def test_a_declared_range_must_hold_the_log():
    log = log_of([[("s", "A", 2), ("s", "A", 2)]] * 40)
    with pytest.raises(surefoot.SurefootError, match=r"reward of 2 is outside `reward_range` \[0, 1\]"):
        surefoot.fit(log, reward_range=(0, 1))
    with pytest.raises(surefoot.SurefootError, match=r"return of 4 is outside `return_range` \[0, 3\]"):
        surefoot.fit(log, return_range=(0, 3))
    assert 3.5 < surefoot.fit(log, holdout=0.5, return_range=(3, 4)).judgement.guarantee.value < 4
