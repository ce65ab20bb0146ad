"""Plans, followed in worlds whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from benchmarks.collect import start
from benchmarks.common import table_of
from surefoot.cli import main
from surefoot.core.arrays import TERMINATED
from surefoot.envs import World, habit_logger, random_goal, random_rewards, wet_chicken
from surefoot.ingest.writing import write_rows
from surefoot.ope.nuisance.tabular.fqe import TabularFQE

WORLD = random_goal(0)
LOGGER = habit_logger(WORLD, 0)


def corridor(length=8):
    """Action 0 ends with a small coin, action 1 goes on. At the far end, action 2 pays 1."""

    def outcomes(state, action):
        if action == 1 and state < length - 1:
            return [(1, state + 1, 0)]
        return (
            [(1, TERMINATED, 1)]
            if (state, action) == (length - 1, 2)
            else [(0.2, TERMINATED, 1), (0.8, TERMINATED, 0)]
        )

    logger = np.tile([0.3, 0.5, 0.2], (length, 1))
    logger[-1] = [0.5, 0.5, 0]
    return World.of(outcomes, 3, np.eye(length)[0]), logger


def test_following_the_plan_certifies_where_the_same_number_of_usual_episodes_does_not():
    runs = [start(WORLD, LOGGER, 300, seed) for seed in range(8)]
    runs = [run for run in runs if run.plan.outlook == "promising"]
    planned = [run.certifies(run.followed(2 * run.plan.forecast)) for run in runs]
    usual = [run.certifies(run.as_usual(2 * run.plan.forecast)) for run in runs]
    too_few = [run.certifies(run.followed(run.plan.forecast / 4)) for run in runs]
    assert sum(planned) >= 6
    assert sum(usual) <= 3
    assert sum(too_few) <= 3


def test_the_policy_that_is_tried_is_the_one_that_fit_saves():
    run = start(WORLD, LOGGER, 300, 0)
    saved = surefoot.fit(run.followed(2000), gamma=WORLD.gamma).policy
    seen = np.unique(run.old["state"])
    assert (table_of(saved, WORLD)[:, seen] == table_of(run.plan.policy, WORLD)[:, seen]).all()


def test_cross_fitting_undoes_the_flattery_of_a_policys_own_model():
    world = random_rewards(0, states=100, actions=4, ending=0.5)
    log = surefoot.read(world.draw(world.uniform, 3000, 0))
    truth = world.value(table_of(surefoot.fit(log, holdout=0).policy, world))
    plan = surefoot.collect(log)
    context, table = plan.trainer.context, plan.trainer.table(log)
    flattery = TabularFQE.of(log, table, context.task).value - truth
    assert abs(plan.trainer.cross_fit(table).estimates.found["mdr"].value - truth) < 0.75 * flattery
    assert abs(context.logged.value + plan.to_dict()["gain"]["estimate"] - truth) < flattery


def test_planned_rows_are_the_rows_that_come():
    world = random_rewards(1)
    plan = surefoot.collect(world.draw(world.uniform, 3000, 0), 20_000, aim="certify")
    new, table = world.draw(table_of(plan.policy, world), plan.arms["trial-1"], 1), plan.table()
    came = [
        ((new["state"] == int(s.split("=")[1])) & (new["action"] == a)).sum()
        for s, a in zip(table["state"], table["action"])
    ]
    assert came == pytest.approx(table["planned_rows"], rel=0.25)
    assert sum(came) == len(new["state"])


def test_exploring_reaches_a_far_gain_that_even_choices_would_miss():
    world, logger = corridor()
    run = start(world, logger, 1500, 0, budget=300)
    assert (run.plan.outlook, run.plan.forecast, run.plan.arms) == (
        "unclear",
        None,
        {"explore-1": 300, "usual-1": 0},
    )
    table = run.followed(300)
    assert ((table["state"] == 7) & (table["action"] == 2)).sum() >= 20  # even choices would bring 0.05
    assert run.plan.table()["planned_rows"].sum() == pytest.approx(
        (table["surefoot_arm"] != "").sum(), rel=0.15
    )
    again = surefoot.collect(table)
    assert (again.outlook, [*again.arms]) == ("promising", ["trial-2", "usual-2"])
    assert world.value(table_of(again.policy, world)) == pytest.approx(1)


def test_no_gain_is_said_only_of_a_log_that_could_show_one():
    world = random_rewards(0, states=4, ending=0.4)
    world = replace(
        world, **{name: getattr(world, name)[:, [0] * 3] for name in ("chance", "successor", "reward")}
    )
    plans = [surefoot.collect(world.draw(world.uniform, 4000, seed)) for seed in range(5)]
    assert sum(plan.outlook == "no gain" and not any(plan.arms.values()) for plan in plans) >= 4
    assert surefoot.collect(world.draw(world.uniform, 30, 0)).outlook == "unclear"


def test_a_certified_log_needs_nothing():
    plan = surefoot.collect(corridor(2)[0].draw(np.full((2, 3), 1 / 3), 1000, 0))
    assert (plan.outlook, plan.forecast, sum(plan.arms.values())) == ("certified", 0, 0)


def test_more_data_is_not_promised_to_mend_a_hidden_state():
    world = random_rewards(0, ending=0.3)
    table = world.draw(world.uniform, 3000, 0)
    plan = surefoot.collect(table | {"state": table["state"] % 3}, stages="shared")
    assert (plan.outlook, plan.forecast, plan.to_dict()["gain"]) == ("blocked", None, None)
    assert "leaves out something" in repr(plan)


def test_episodes_cut_off_too_soon_get_no_forecast():
    world = wet_chicken()
    table = world.draw(habit_logger(world, 0), 3000, 0, cut_after=8)
    plan = surefoot.collect(table, gamma=world.gamma, reward_range=(0, world.reward.max()))
    assert (plan.outlook, plan.forecast) == ("promising", None)
    assert "Follow episodes for longer" in " ".join(repr(plan).split())


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    episodes=st.sampled_from([4, 9, 150]),
    budget=st.sampled_from([1, 37, 10**6]),
    aim=st.sampled_from(["certify", "explore"]),
    shape=st.sampled_from([{}, {"ending": 1.0}, {"gamma": 0.8}]),
    limit=st.sampled_from([{}, {"horizon": 2}, {"stages": "separate"}]),
    cut_after=st.sampled_from([3, 100]),
)
def test_any_plan_keeps_to_the_budget_and_the_forbidden_actions(
    seed, episodes, budget, aim, shape, limit, cut_after
):
    world = random_rewards(seed, states=5, **({"ending": 0.4} | shape))
    table = world.draw(world.uniform, episodes, seed, 100 if "stages" in limit else cut_after)
    banned = {int(table["state"][0]): [int(table["action"][0])]}
    log = surefoot.read(table, forbidden=banned)
    plan = surefoot.collect(log, budget, aim=aim, gamma=world.gamma, **limit)
    probabilities = table_of(plan.policy, world)
    assert sum(plan.arms.values()) == budget
    assert probabilities.sum(axis=2) == pytest.approx(1)
    assert (probabilities[:, table["state"][0], table["action"][0]] == 0).all()
    assert json.loads(json.dumps(plan.to_dict(), allow_nan=False))["outlook"].upper() in repr(plan)


def test_the_command_saves_a_policy_that_acts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    world, logger = corridor()
    table = world.draw(logger, 1500, 0)
    write_rows(table, {"terminal": table.pop("terminal")}, "log.csv")
    assert main(["collect", "log.csv", "--budget", "300", "--table", "pairs.csv", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert plan["arms"] == {"explore-1": 300, "usual-1": 0}
    assert ("state=7", 2, 0) in [
        (pair["state"], pair["action"], pair["logged_rows"]) for pair in plan["pairs"][:3]
    ]
    assert "\nstate=7,2,0," in (tmp_path / "pairs.csv").read_text()
    assert surefoot.load("log-logging.policy").probabilities({"state": np.array([0])})[0, 1] > 0.8
    assert main(["act", "log-logging.policy", "log.csv"]) == 0
    assert "recommended_action" in capsys.readouterr().out


def test_bad_requests():
    table = WORLD.draw(LOGGER, 100, 0)
    for log, options, message in [
        (table, {"budget": 0}, "budget must be a whole number"),
        (table, {"aim": "win"}, "aim must be one of"),
        (WORLD.draw(LOGGER, 3, 0), {}, "needs at least 4, but it has 3"),
        (wet_chicken().draw(wet_chicken().uniform, 1, 0, 500), {"gamma": 0.9}, "not grouped into episodes"),
    ]:
        with pytest.raises(surefoot.SurefootError, match=message):
            surefoot.collect(log, **options)
