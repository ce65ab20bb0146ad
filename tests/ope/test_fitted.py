import numpy as np
import pandas as pd
import pytest

import surefoot
from benchmarks.verdicts.calibration import rates
from benchmarks.verdicts.feature_calibration import FAMILIES, confounded, wear
from surefoot import envs
from surefoot.ope.nuisance import fqe as fitted_model
from surefoot.ope.nuisance.bias import unfitted_confounding
from tests.customers import decisions, read_decisions
from tests.regress.tables import one_step


def test_case_13_noise_gives_no_claim(monkeypatch):
    # Grouping the changes for the summary takes a third of the time, and plays no part in a claim.
    monkeypatch.setattr("surefoot.learners.policy_tree._cuts", lambda *_: ())
    names, claims = [f"x{column}" for column in range(30)], 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        table = dict(zip(names, rng.normal(size=(30, 500))))
        table |= {
            "action": rng.integers(20, size=500),
            "reward": rng.integers(2, size=500),
            "p": np.full(500, 0.05),
        }
        log = surefoot.read(table, state=names, one_step=True, propensity="p" if seed % 2 else None)
        result = surefoot.fit(log, seed=seed)
        claims += result.verdict in ("certified", "likely") or (result.judgement.guarantee.value or 0) > 0.5
    assert claims <= 10


@pytest.mark.parametrize("name", FAMILIES)
def test_a_slice_of_the_calibration(name):
    found = rates(FAMILIES[name], FAMILIES[name].sizes[1], range(12))
    assert max(found["guarantee fails"], found["false gain"]) < 0.1
    assert min(found["policy covered"], found["logged covered"]) > 0.8


def test_only_logged_propensities_carry_a_guarantee():
    table = decisions(3000).assign(p=0.5)
    table["reward"] = 1.0 * (table["reward"] > 0.5)
    without, known = (surefoot.fit(read_decisions(table, propensity=name)) for name in (None, "p"))
    assert (without.verdict, without.judgement.guarantee.value) == ("likely", None)
    assert "--propensity" in without.judgement.guarantee.why_not
    assert known.verdict == "certified"
    assert 0.8 < known.judgement.guarantee.value < 1


def blurred(table, seed=0):
    """A discrete world's log, in which no state ever recurs."""
    noise = np.random.default_rng(seed).uniform(-0.2, 0.2, len(table["state"]))
    return surefoot.read(table | {"state": table["state"] + noise})


@pytest.mark.parametrize(("horizon", "cut_after"), [(None, 1000), (None, 3), (3, 1000), (12, 4)])
def test_estimates_match_exact_values(horizon, cut_after):
    world = envs.random_rewards(1, states=6, ending=0.15, gamma=0.9)
    log, best = blurred(world.draw(world.uniform, 4000, 0, cut_after)), world.optimal_q.argmax(axis=1)
    found = surefoot.evaluate(
        lambda rows: best[np.round(rows["state"]).astype(int)],
        log,
        gamma=0.9,
        horizon=horizon,
        batch=True,
        all_estimators=True,
    )
    truth, value = world.value(np.eye(world.actions)[best], horizon), found.judgement.value
    assert value.estimate == pytest.approx(truth, rel=0.06)
    assert value.high - value.low < 0.5 * abs(truth)
    assert all(each.low <= truth <= each.high for each in found.judgement.estimators.values())
    assert found.logged.low <= world.value(world.uniform, horizon) <= found.logged.high


def test_one_long_trajectory_is_valued_from_the_states_it_shows():
    world = envs.random_rewards(1, states=6, ending=0.0, gamma=0.8)
    table = world.draw(world.uniform, 1, 0, cut_after=6000)
    values = np.linalg.solve(np.eye(6) - 0.8 * world.transitions.mean(axis=1), world.rewards.mean(axis=1))
    result = surefoot.fit(blurred(table), gamma=0.8)
    assert result.logged.low <= values[table["state"]].mean() <= result.logged.high
    assert result.judgement.value.estimate == pytest.approx(
        world.optimal_q.max(axis=1)[table["state"]].mean(), rel=0.1
    )


def test_confounding_that_the_fits_only_partly_catch_gives_no_gain(monkeypatch):
    rng = np.random.default_rng(2)
    log = surefoot.read(confounded(rng).draw(30_000, rng), state=[f"x{column}" for column in range(8)])

    def always_one(rows):
        return np.ones(len(rows["x0"]), dtype=int)

    assert surefoot.evaluate(always_one, log, batch=True).verdict == "unproven"
    monkeypatch.setattr(fitted_model, "unfitted_confounding", lambda *_: 0.0)
    assert surefoot.evaluate(always_one, log, batch=True).verdict == "likely"


def test_confounding_is_allowed_for_even_where_the_fit_of_the_outcome_shows_none():
    rng = np.random.default_rng(0)
    healthy = rng.random(20_000) < 0.5
    propensity = np.where(healthy, 0.8, 0.2)
    treated = rng.random(20_000) < propensity
    data, weight = one_step(healthy, treated, healthy), treated / propensity / 20_000
    flat, error = np.full(20_000, 0.5), healthy - 0.5
    # The treated are healthy 80% of the time, and everyone 50%.
    assert unfitted_confounding(data, propensity, weight, flat, error) == pytest.approx(0.3, abs=0.02)


def test_a_policy_that_leaves_the_log_behind_gets_no_gain(monkeypatch):
    # Cost grows with age, and a renewal costs 40. Never renewing looks best, but only at the logged ages.
    rng, parts = np.random.default_rng(0), []
    age = rng.uniform(0, 5, 150)
    for step in range(60):
        renews = rng.random(150) < 0.1
        columns = {"episode": np.arange(150), "step": step, "age": age, "action": renews, "terminal": False}
        parts.append(pd.DataFrame(columns | {"reward": -0.05 * age - 40 * renews}))
        age = age * ~renews + rng.uniform(0.5, 1.5, 150)
    log = surefoot.read(pd.concat(parts), state="age")
    truth = -0.05 * (2.5 / 0.005 + 0.995 / 0.005**2)

    def never():
        return surefoot.evaluate(lambda rows: np.zeros(len(rows["age"]), bool), log, gamma=0.995, batch=True)

    found = never()
    assert found.judgement.value.low <= truth < found.logged.low
    monkeypatch.setattr(fitted_model, "past_the_edge", lambda *_: ((0.0, 0.0), 0.0))
    assert never().judgement.value.low > truth


@pytest.mark.parametrize("changed", [False, True])
def test_drift_is_found_though_no_state_recurs(changed):
    rng = np.random.default_rng(0)
    table = wear(rng).draw(800, rng)
    table["reward"] = table["reward"] * np.where(changed & (table["episode"] >= 400), 0.7, 1)
    result = surefoot.fit(surefoot.read(table, state=["x0", "x1"]), gamma=0.85)
    assert result.checks["drift"].status == ("failed" if changed else "passed")
    assert result.verdict == ("unproven" if changed else "likely")


@pytest.mark.parametrize("confounded", [False, True])
def test_a_weekday_that_sways_both_decisions_and_outcomes_voids_the_gain(confounded):
    rng = np.random.default_rng(0)
    day = rng.integers(364, size=3000)
    weekend = day % 7 > 4
    table = {
        "time": np.datetime64("2024-01-01") + day,
        "age": rng.normal(size=3000),
        "action": rng.random(3000) < 0.2 + 0.6 * weekend * confounded,
        "reward": 1.0 * (rng.random(3000) < 0.3 + 0.3 * weekend),
    }
    result = surefoot.fit(surefoot.read(table, state="age", one_step=True))
    assert result.checks["markov"].status == ("failed" if confounded else "untested")
    assert result.verdict == "unproven"
