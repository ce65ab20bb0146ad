"""Undiscounted, and with no deadline, the tabular learners plan to the episode's end."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from benchmarks.common import logged, table_of
from surefoot import envs
from surefoot.core.arrays import TERMINATED
from tests.tables import advice, log_of

every_method = pytest.mark.parametrize("method", ["auto", "mle", "pevi", "spibb"])
REPAIR, PATCH = range(2)


def machine(patch, breakdown, hazard=0.04):
    outcomes = [[(1.0, TERMINATED, -100.0)], [(1 - hazard, 0, patch), (hazard, TERMINATED, breakdown)]]
    return envs.World.of(lambda _, action: outcomes[action], 2, np.ones(1))


@every_method
@pytest.mark.parametrize(("patch", "breakdown"), [(-1, -120), (0, -120), (1, -150)])
def test_a_cost_put_off_is_still_counted(method, patch, breakdown):
    """Case 32, and the same where putting off is free or pays a little."""
    world = machine(patch, breakdown)
    log = logged(world, world.uniform, 20_000, 0)
    assert advice(surefoot.fit(log, method, holdout=0), 0) == REPAIR


@pytest.mark.parametrize("method", ["auto", "mle", "spibb"])
def test_a_gain_past_the_longest_episode_is_counted(method):
    world = machine(1, -115, hazard=0.02)  # worth -66, though it takes 50 steps and the log shows under 20
    assert advice(surefoot.fit(logged(world, world.uniform, 20_000, 0), method, holdout=0), 0) == PATCH


@every_method
def test_a_loop_that_costs_is_no_way_out(method):
    """The loop has a step that pays, and is never seen to end."""
    lap = [("s", "loop", 1), ("t", "loop", -2)]
    log = log_of([lap * (n % 3) + [("s", "finish", -100)] for n in range(9000)], terminal=True)
    assert advice(surefoot.fit(log, method, holdout=0, stages="shared"), "s") == "finish"


@pytest.mark.parametrize(("prize", "action", "value"), [(1, "stay", 6), (50, "go", 50)])
def test_a_loop_that_pays_lasts_as_long_as_the_longest_episode(prize, action, value):
    """Case 7."""
    log = log_of([[("s", "stay", 1)] * (n % 6) + [("s", "go", prize)] for n in range(600)], terminal=True)
    result = surefoot.fit(log, "mle", holdout=0, stages="shared")
    assert advice(result, "s") == action
    assert result.training["own_estimate"] == pytest.approx(value, rel=1e-4)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6))
def test_the_plug_in_is_optimal_in_the_logs_own_model(seed):
    world = envs.random_rewards(seed, states=4, ending=0.3)
    log = logged(replace(world, reward=world.reward - 0.6), world.uniform, 500, seed)
    result, mdp = surefoot.fit(log, "mle", holdout=0, stages="shared"), surefoot.MDP.from_log(log)
    best = surefoot.solve(mdp)
    assert result.training["own_estimate"] == pytest.approx(best.value, abs=1e-4)
    assert table_of(result.policy, world)[0].argmax(axis=1).tolist() == best.policy.tolist()
