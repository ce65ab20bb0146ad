from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import surefoot
from benchmarks.checks import discrete as checks
from benchmarks.common import logged
from surefoot import envs
from surefoot.diagnostics.time_structure import infer_time_structure
from surefoot.ope import context
from tests.tables import bandit, log_of


def test_markov_worlds_rarely_fire():
    assert sum(checks.firing(checks.markov, 300, range(100)).values()) <= 0.03


@pytest.mark.parametrize(
    ("make", "check"),
    [(checks.merged_states, "markov"), (checks.hidden_type, "markov"), (checks.drifting, "drift")],
)
def test_broken_assumptions_fire(make, check):
    assert checks.firing(make, 2000, range(10))[check] >= 0.9


@pytest.mark.parametrize("make", [checks.merged_states, checks.drifting])
def test_a_failed_check_withdraws_the_claims(make):
    claims = surefoot.fit(make(0, 4000)).to_dict()
    assert (claims["verdict"], claims["policy"]["guarantee"]) == ("unproven", None)
    assert claims["why_no_guarantee"] and claims["warnings"]


def test_a_discrete_state_that_lacks_the_last_action_is_told_so():
    random = np.random.default_rng(0)
    action, step = random.integers(2, size=3000), np.arange(3000) % 5
    table = {"episode": np.arange(3000) // 5, "state": random.integers(3, size=3000), "action": action}
    table["reward"] = 1 * (random.random(3000) < 0.3 + 0.4 * np.roll(action, 1) * (step > 0))
    found = [surefoot.inspect(surefoot.read(table, history=n)).to_dict()["checks"]["markov"] for n in (0, 1)]
    assert (found[0]["breaks"], found[0]["columns"], found[0]["history"]) == ("model", ["action[-1]"], 1)
    assert found[1]["status"] == "passed"
    table["action"] = np.where(random.random(3000) < 0.3, action, np.repeat(action[::5], 5))
    table["reward"] = 1 * (random.random(3000) < 0.3 + 0.4 * np.roll(table["action"], 1) * (step > 0))
    assert surefoot.inspect(surefoot.read(table)).to_dict()["checks"]["markov"]["breaks"] == "ignorability"


def test_a_group_that_fares_well_is_no_drift():
    random = np.random.default_rng(0)
    school = np.arange(4000) // 100
    table = {"episode": np.arange(4000), "school": school, "state": random.integers(3, size=4000)}
    table |= {
        "action": random.integers(2, size=4000),
        "reward": random.normal(random.normal(size=40)[school]),
    }
    found = [
        surefoot.inspect(surefoot.read(table, **{use: "school"})).to_dict() for use in ("group", "ignore")
    ]
    assert [report["checks"]["drift"]["status"] for report in found] == ["passed", "failed"]


def test_propensities_keep_a_claim_that_needs_no_markov_state():
    world = envs.random_rewards(0, ending=0.5)
    table = world.draw(world.uniform, 20_000, 0)
    log = surefoot.read(table | {"state": table["state"] // 2}, propensity="propensity")
    result = surefoot.fit(log, holdout=0.5, return_range=(0, 20))
    assert result.checks["markov"].failed
    assert (result.judgement.estimator, result.judgement.guarantee.method) == ("dr", "importance weights")
    assert surefoot.fit(log).verdict == "likely"


def test_a_logger_who_knew_more_gives_no_false_gain():
    """B does nothing, but went mostly to those who would have done well anyway."""
    random = np.random.default_rng(0)
    healthy = random.random(4000) < 0.5
    probability = np.where(healthy, 0.8, 0.2)
    treated = random.random(4000) < probability
    result = surefoot.fit(
        bandit(np.where(treated, "B", "A"), 1.0 * healthy, np.where(treated, probability, 1 - probability))
    )
    assert result.verdict == "unproven"
    assert result.judgement.value.low < 0.5 < result.judgement.value.high


def test_estimators_that_disagree_are_reported(monkeypatch):
    """With the checks switched off, the model takes a second step's reward for a first's."""
    monkeypatch.setattr(context.EvaluationContext, "broken", "nothing")
    episodes = [
        [("s", "B", 0)],
        [("s", "A", 0), ("s", "B", 1)],
        [("s", "A", 0), ("s", "B", 1)],
        [("s", "A", 0)],
    ]
    result = surefoot.evaluate({"s": "B"}, log_of(episodes * 500, terminal=True), stages="shared", gamma=0.9)
    assert any("disagree sharply" in warning for warning in result.warnings)
    assert result.verdict == "unproven"


def test_a_leaking_column_is_named():
    world = envs.random_goal(0)
    table = replace(world, gamma=1.0).draw(world.uniform, 400, 0)
    won = np.random.default_rng(0).integers(0, 2, 400)[table["episode"]]
    table |= {"reward": table["reward"] * won, "discharged": won}
    found = [
        surefoot.inspect(surefoot.read(table, state=state)).to_dict()
        for state in (["state", "discharged"], "state")
    ]
    assert '"discharged"' in found[0]["checks"]["leak"]["message"]
    assert [report["checks"]["leak"]["status"] for report in found] == ["failed", "passed"]


def test_poor_overlap_is_named():
    log = bandit(list("AB") * 100, [0, 1] * 100, state=["x", "y"] * 100)
    assert surefoot.inspect(log).to_dict()["checks"]["overlap"]["status"] == "failed"
    judged = surefoot.evaluate({"x": {"A": 0.5, "B": 0.5}, "y": "B"}, log).judgement
    assert (judged.overlap.unseen_decisions, judged.verdict) == (approx(0.25), "unproven")


def test_the_strength_of_confounding_has_its_closed_form():
    """B wins 70% and A 50%. Under Γ, those denied B would lose with it 0.3·Γ of the time: no gain at 5/3."""
    reward = np.tile(np.column_stack([np.arange(10) < 5, np.arange(10) < 7]).ravel(), 500)
    judged = surefoot.evaluate({"s": "B"}, bandit(list("AB") * 5000, 1.0 * reward)).judgement
    assert judged.confounding == approx(5 / 3, rel=0.02)


def test_the_step_enters_the_model_only_when_it_matters():
    world = envs.random_rewards(0)
    free, clocked = (logged(w, w.uniform, 2000, 0) for w in (world, replace(world, clock=6)))
    ageing = replace(clocked, reward=clocked.reward - 0.05 * clocked.step * clocked.action)
    found = [infer_time_structure(log, 1.0, None) for log in (free, clocked, ageing)]
    assert [(line.clock, line.separate) for line in found] == [(None, False), (6, False), (6, True)]
    assert surefoot.fit(free).policy.rules == 1


def test_inspect_counts_what_is_there():
    found = surefoot.inspect(log_of([[("x", "A", 1), ("y", "B", 0)], [("x", "B", 2)]] * 20, terminal=False))
    report = found.to_dict()
    assert (report["episodes"], report["rows"], report["logged"]) == (40, 60, None)
    assert report["endings"] == {"ended": 0, "cut_off": 40, "clock": None}
    assert (report["coverage"]["pairs_seen"], report["coverage"]["effective_rows"]) == (3, approx(60))
    assert "3 of 4 state and action pairs" in repr(found)


def dated_trial(seed, rows, lift):
    """No action matters. `lift(day)` raises both the chance of B and the chance of a win."""
    random = np.random.default_rng(seed)
    day = random.integers(0, 364, rows)
    action = np.where(random.random(rows) < 0.1 + 0.8 * lift(day), "B", "A")
    table = {"time": day.astype("datetime64[D]"), "state": random.integers(0, 3, rows), "action": action}
    return table | {"reward": random.random(rows) < 0.4 + 0.2 * lift(day)}


@pytest.mark.parametrize(
    ("check", "lift"), [("drift", lambda day: day / 364), ("markov", lambda day: day % 7 < 2)]
)
def test_a_trend_or_a_weekday_gives_no_false_gain(check, lift):
    fits = [surefoot.fit(surefoot.read(dated_trial(seed, 2000, lift), one_step=True)) for seed in range(30)]
    assert sum(fit.checks[check].failed for fit in fits) >= 23
    assert sum(fit.verdict in ("likely", "certified") for fit in fits) <= 3


def test_a_weekday_that_sways_only_outcomes_is_noise():
    table = dated_trial(0, 4000, lambda day: day % 7 < 2)
    table["action"] = np.random.default_rng(1).permutation(table["action"])
    assert not surefoot.fit(surefoot.read(table, one_step=True)).checks["markov"].failed
