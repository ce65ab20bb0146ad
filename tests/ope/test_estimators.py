from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import surefoot
from benchmarks.common import logged
from benchmarks.verdicts.calibration import FAMILIES, rates
from surefoot import envs
from surefoot.core.reducers import Span
from surefoot.ope.estimate import Estimate, Moments
from tests.tables import bandit


@pytest.mark.parametrize("propensities", [True, False])
@pytest.mark.parametrize(
    ("gamma", "clock", "horizon", "cut_after"),
    [(1, None, None, 99), (0.9, 4, None, 99), (1, None, 3, 99), (0.6, None, None, 5)],
)
def test_every_estimator_finds_the_exact_value(propensities, gamma, clock, horizon, cut_after):
    world = replace(envs.random_rewards(5, states=4, actions=2, ending=0.35, gamma=gamma), clock=clock)
    policy = 0.5 * world.uniform + 0.5 * np.eye(2)[world.optimal_q.argmax(axis=1)]
    log = logged(world, world.uniform, 10_000, 0, cut_after, propensities)
    result = surefoot.evaluate(
        lambda row: policy[row["state"]], log, gamma=gamma, horizon=horizon, delta=0.002, all_estimators=True
    )
    assert len(result.judgement.estimators) == (6 if cut_after == 99 else 3)
    for found in result.judgement.estimators.values():
        assert found.low < world.value(policy, horizon) < found.high
        assert found.estimate == approx(world.value(policy, horizon), rel=0.05)
    assert result.logged.low < world.value(world.uniform, horizon) < result.logged.high


def test_the_interval_of_a_share_is_wilsons():
    """Wilson's for 0 of 20 is [0, 0.161]."""

    def interval(wins):
        moments = Moments.of(bandit(["A"] * len(wins), wins), wins=wins)
        return Estimate.mean(moments, Span(0, 1), wins=1).interval(0.05, (0, 1))

    assert interval(np.zeros(20)).high == approx(0.161, abs=0.035)
    half = interval(np.arange(1000) % 2 * 1.0)
    assert (half.low, half.high) == approx((0.469, 0.531), abs=0.001)


@pytest.mark.parametrize("name", list(FAMILIES)[:8])
def test_a_slice_of_the_calibration(name):
    family = FAMILIES[name]
    found = rates(family, family.sizes[1] // 2, range(40))
    assert found["guarantee fails"] <= 0.125 and found["false gain"] <= 0.1
    assert found["policy covered"] >= 0.875 and found["logged covered"] >= 0.85


def test_a_worse_policy_is_called_worse():
    world = envs.random_rewards(0)
    rules = dict(enumerate(world.optimal_q.argmin(axis=1)))
    assert surefoot.evaluate(rules, logged(world, world.uniform, 3000, 0)).verdict == "worse"


def test_one_persons_decisions_are_not_independent_evidence():
    """Forty people each always get the same action, which does nothing, and always fare alike."""
    verdicts = []
    for seed in range(40):
        action, fares = np.random.default_rng(seed).integers(0, 2, (2, 40)).repeat(50, axis=1)
        table = {"episode": np.arange(2000) // 50, "state": [0] * 2000, "action": action, "reward": fares}
        claims = surefoot.fit(surefoot.read(table, one_step=True)).to_dict()
        assert claims["policy"]["guarantee"] is None
        verdicts.append(claims["logged"]["low"] < 0.5 < claims["logged"]["high"] and claims["verdict"])
    assert verdicts.count("unproven") >= 37


def test_counted_propensities_do_not_inflate_the_weights():
    """With about 12 rows a pair, leaving a row out of its own count would add 9%."""
    random = np.random.default_rng(0)
    sizes = {"state": 1000, "action": 4, "reward": 2}
    log = surefoot.read(
        {name: random.integers(0, size, 50_000) for name, size in sizes.items()}, one_step=True
    )
    judged = surefoot.evaluate(lambda row: 0, log, all_estimators=True).judgement
    assert judged.estimators["is"].estimate == approx(0.5, abs=0.015)
