"""Plans for logs whose states do not recur, or that cannot give a proof."""

import json

import numpy as np
import pytest

import surefoot
from benchmarks.decisions.costed import outreach
from benchmarks.decisions.forecasts import Trialled, drawn, followed, read
from benchmarks.worlds import WORLDS
from surefoot.cli import main
from surefoot.ingest.writing import write_rows


def verdicts(world, old, plan, new, rounds=4):
    return [surefoot.fit(followed(world, old, plan, new, seed)).verdict for seed in range(10, 10 + rounds)]


def test_a_real_valued_log_gets_a_trial_that_leads_to_likely():
    world = WORLDS["Curved"](0)
    plan = surefoot.collect(read(world, old := drawn(world, 1000, 0)))
    assert (plan.target, [*plan.arms]) == ("likely", ["trial-1", "usual-1"])
    assert verdicts(world, old, plan, 3 * plan.forecast).count("likely") >= 3
    assert verdicts(world, old, plan, plan.forecast / 4, 10).count("likely") <= 4
    saved = surefoot.fit(followed(world, old, plan, 200, 1)).policy
    assert np.array_equal(saved.act(old), plan.policy.act(old))


def test_with_propensities_and_a_known_range_it_leads_to_certified():
    world = Trialled(1)
    plan = surefoot.collect(read(world, old := drawn(world, 1500, 0)))
    assert (plan.outlook, plan.target) == ("promising", "certified")
    assert verdicts(world, old, plan, 3 * plan.forecast).count("certified") >= 3


def test_it_names_the_option_that_a_proof_needs():
    log = outreach().log(150, 0)
    plan = surefoot.collect(log)
    assert plan.target == "likely"
    assert "--reward-range" in repr(plan)
    assert surefoot.collect(log, return_range=(-20, 40)).target == "certified"


def test_exploring_is_random_as_said_and_keeps_clear_of_forbidden_actions():
    rng = np.random.default_rng(0)
    table = {
        "x": rng.normal(size=300),
        "action": rng.choice(["a", "b", "c"], 300),
        "reward": rng.normal(size=300),
    }
    plan = surefoot.collect(
        surefoot.read(table, state="x", one_step=True, forbidden="action = c and x > 0"), 500
    )
    found = json.loads(json.dumps(plan.to_dict(), allow_nan=False))
    assert (found["outlook"], found["epsilon"], sum(found["arms"].values())) == ("unclear", 0.5, 500)
    chances = plan.policy.probabilities({"x": np.array([-1.0, 1.0])})
    assert chances[0].min() == pytest.approx(0.5 / 3)
    assert (chances[1, :2].min(), chances[1, 2]) == (0.25, 0)


def test_a_trial_keeps_to_the_budget_and_minimises_losses():
    world = outreach()
    table = world.table(1500, 0)
    log = surefoot.read(table | {"reward": -table["reward"]}, state="level", cost="cost")
    reward, cost = world.truth(surefoot.collect(log, aim="certify", minimize=True, max_cost=1.5).policy)
    assert cost <= 1.5 * 1.05
    assert reward > world.following(world.logger)[0]


def test_the_command_plans_for_real_valued_states(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = drawn(Trialled(1), 600, 0)
    write_rows(table, {"terminal": table.pop("terminal")}, "log.csv")
    assert main(["collect", "log.csv", "--state", "x0,x1"]) == 0
    assert "--propensity" in capsys.readouterr().out
    assert main(["act", "log-logging.policy", "log.csv"]) == 0
    assert main(["collect", "log.csv", "--state", "x0,x1", "--table", "pairs.csv"]) != 0
    assert "do not recur" in capsys.readouterr().err
