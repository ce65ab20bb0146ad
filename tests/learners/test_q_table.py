"""The Q that a tabular policy keeps, against exact dynamic programming."""

from dataclasses import replace

import numpy as np
import pytest

import surefoot
from benchmarks.common import logged, table_of
from benchmarks.discrete.advantages import intervals, true_q
from surefoot import envs

every_method = pytest.mark.parametrize("method", ["auto", "mle", "pevi", "spibb"])


@every_method
@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_values_are_the_policys_own_q(method, gamma):
    world = envs.random_rewards(0, states=4, ending=0.3, gamma=gamma)
    policy = surefoot.fit(logged(world, world.uniform, 5000, 0), method, gamma=gamma, holdout=0).policy
    truth = true_q(world, table_of(policy, world)[0])
    assert policy.values({"state": range(4)}) == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("stages", ["shared", "separate"])
def test_with_a_deadline_they_depend_on_the_step(stages):
    world = replace(envs.random_rewards(0, states=4, ending=0), clock=3)
    policy = surefoot.fit(logged(world, world.uniform, 5000, 0), holdout=0, stages=stages).policy
    rules, values = table_of(policy, world), np.zeros(4)
    for step in (2, 1, 0):
        q = world.rewards + world.transitions @ values
        values = (rules[min(step, len(rules) - 1)] * q).sum(axis=1)
        assert policy.values({"state": range(4), "step": [step] * 4}) == pytest.approx(q, abs=0.05)


def test_the_advantages_interval_covers_and_shows_gains():
    worlds = [envs.random_rewards(seed, gamma=0.9) for seed in range(15)]
    runs = [intervals(world, world.uniform, 3000, seed, 100, "auto") for seed, world in enumerate(worlds)]
    _, truth, _, low, high = np.concatenate(runs).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert np.mean(low > 0) > 0.3
