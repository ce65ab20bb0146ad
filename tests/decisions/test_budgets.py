"""Policies that keep to a budget, against the best possible ones."""

import json
from dataclasses import replace

import numpy as np
import pytest

import surefoot
from benchmarks.decisions.costed import SHAPING, Chain, outreach
from surefoot.api.training import Trainer, context_for
from surefoot.cli import main
from surefoot.core.settings import Settings
from surefoot.ingest.writing import write_rows
from surefoot.learners.registry import Recipe


def mailing(rows, seed, effect=lambda x: 1 + x, cost=lambda x, rng: 1.0):
    rng = np.random.default_rng(seed)
    x, action = rng.uniform(-1, 1, rows), rng.integers(2, size=rows)
    reward = action * effect(x) + rng.normal(0, 0.5, rows)
    return {"x": x, "action": action, "reward": reward, "cost": action * cost(x, rng)}


def read(table, **options):
    return surefoot.read(table, state="x", cost="cost", one_step=True, **options)


GRID = {"x": np.linspace(-1, 1, 2001)}


@pytest.fixture(scope="module")
def fifth():
    return surefoot.fit(read(mailing(3000, 0)), max_cost=0.2)


@pytest.mark.parametrize(("name", "episodes"), [("Outreach", 3000), ("Outreach, real-valued", 1200)])
def test_several_steps_get_nearly_the_best_gain_within_the_budget(name, episodes, tmp_path):
    world = SHAPING[name]()
    surefoot.fit(world.log(episodes, 0), holdout=0, max_cost=0.9).policy.save(tmp_path / "a.policy")
    policy, base = surefoot.load(tmp_path / "a.policy"), world.at(1e6)[0]
    reward, cost = world.truth(policy)
    assert cost <= 0.9 * 1.05
    assert reward - base >= 0.9 * (world.best(0.9) - base)
    # Values are rewards, with no price taken off.
    rows = world.show(np.arange(8).repeat(50), np.random.default_rng(0)) | {"step": np.zeros(400, dtype=int)}
    assert (policy.values(rows) * policy.probabilities(rows)).sum(axis=1).mean() == pytest.approx(
        reward, abs=0.3
    )


def test_a_fifth_goes_to_those_who_gain_most(fifth):
    treated = fifth.policy.probabilities(GRID)[:, 1]
    assert 0.17 <= treated.mean() <= 0.21
    assert treated[GRID["x"] < 0.5].max() == 0
    assert np.diff(fifth.policy.values({"x": np.array([0.9])}))[0, 0] == pytest.approx(1.9, abs=0.15)


def test_the_curve_covers_the_true_gains_and_the_baseline_is_affordable(fifth):
    found = json.loads(json.dumps(fifth.to_dict(), allow_nan=False))
    assert [point["max_cost"] for point in found["budget_curve"]] == pytest.approx(
        [0, 0.2, 0.5, 0.75, 1], abs=0.06
    )
    for point in found["budget_curve"]:
        spent = point["cost"]["estimate"]
        assert spent == pytest.approx(point["max_cost"], abs=0.04)
        assert point["gain"]["low"] < 2 * spent - spent**2 - 0.5 < point["gain"]["high"]
    assert found["best_constant"]["action"] == 0
    assert "a budget of 0.2" in " ".join(repr(fifth).split())
    assert "which spends more than the budget allows" in " ".join(repr(fifth).split())
    assert "What a budget buys" in fifth._repr_html_()


def test_evaluate_on_the_training_log_repeats_the_fit(fifth, tmp_path):
    fifth.policy.save(tmp_path / "a.policy")
    again = surefoot.evaluate(tmp_path / "a.policy", read(mailing(3000, 0)))
    assert again.to_dict()["gain"] == pytest.approx(fifth.to_dict()["gain"])


def test_a_folds_policy_does_not_depend_on_the_folds_costs():
    log = read(mailing(600, 1, cost=lambda x, rng: rng.exponential(size=len(x))))
    context = context_for(log, Settings())
    dearer = replace(log, cost=log.cost * np.where(context.folds.fold_of(log) == 0, 10, 1))
    tables = []
    for each in (context, context_for(dearer, Settings())):
        trainer = Trainer(each, Recipe(max_cost=0.2))
        table = trainer.table(next(each.folds.training_sets(each.log)))
        tables.append(table.table[table.index])
    assert np.array_equal(*tables)


def test_it_mixes_where_everybody_is_alike():
    table = mailing(2000, 0, effect=lambda x: 1.0) | {"x": np.zeros(2000, dtype=int)}
    policy = surefoot.fit(read(table), max_cost=0.3, holdout=0).policy
    assert policy.probabilities({"x": np.array([0])})[0] == pytest.approx([0.7, 0.3], abs=0.005)


def test_luck_in_the_costs_does_not_lead_to_overspending():
    """Every paid action truly costs 1, so any that looks cheap is luck."""
    world = Chain(
        np.zeros((40, 4, 40)), *np.tile([0.0, 1, 1, 1], (2, 40, 1)), np.full((40, 4), 0.25), 1, noise=0.3
    )
    spent = []
    for seed in range(6):
        table = world.table(2400, seed)
        table["cost"] *= np.random.default_rng(seed).exponential(size=2400)
        log = surefoot.read(table, state="level", categorical="level", cost="cost")
        spent.append(world.truth(surefoot.fit(log, max_cost=0.4, holdout=0).policy)[1])
    assert 0.3 < np.mean(spent) < 0.42


def test_a_loose_budget_changes_nothing_and_none_buys_nothing():
    log = outreach().log(800, 0)
    free, loose, none = (surefoot.fit(log, holdout=0, max_cost=limit).policy for limit in (None, 9, 0))
    assert np.array_equal(outreach().chances(free), outreach().chances(loose))
    assert outreach().truth(none)[1] == 0


@pytest.mark.parametrize("method", ["fqi", "tree"])
def test_an_export_gives_the_policys_probabilities(method, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    table = mailing(800, 2, effect=lambda x: 1.0, cost=lambda x, rng: 1 + (x > 0))
    surefoot.fit(read(table), method, max_cost=0.25, holdout=0).policy.save(tmp_path / "a.policy")
    policy = surefoot.load(tmp_path / "a.policy")
    surefoot.export(policy, tmp_path / "a.onnx")
    session = runtime.InferenceSession(tmp_path / "a.onnx")
    [chances] = session.run(
        ["probabilities"], {"x": GRID["x"].reshape(-1, *session.get_inputs()[0].shape[1:])}
    )
    assert chances == pytest.approx(policy.probabilities(GRID), abs=1e-6)
    assert chances[:, 1] @ (1 + (GRID["x"] > 0)) / 2001 == pytest.approx(0.24, abs=0.03)


def test_forbidden_actions_stay_so_at_any_price():
    log = read(mailing(800, 0), forbidden="action = 0 and x < -0.8")
    treated = surefoot.fit(log, max_cost=0.3, holdout=0).policy.probabilities(GRID)[:, 1]
    assert treated[GRID["x"] < -0.8].min() == 1
    assert treated.mean() <= 0.315


def test_bad_budgets_are_refused():
    table = mailing(500, 0)
    for log, budget, message in [
        (read(table | {"cost": 2 + table["cost"]}), 1, 'least within reach is about 2 in "cost"'),
        (
            surefoot.read(
                {name: table[name] for name in ("x", "action", "reward")}, state="x", one_step=True
            ),
            1,
            "needs `cost`",
        ),
        (read(table), float("nan"), "max_cost must be a number"),
        (read(table), "a fifth", "max_cost must be a number"),
    ]:
        with pytest.raises(surefoot.SurefootError, match=message):
            surefoot.fit(log, max_cost=budget)


def test_the_command_takes_a_budget(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = outreach().table(600, 0)
    write_rows(table, {"terminal": table.pop("terminal")}, "log.csv")
    assert (
        main(
            [
                "fit",
                "log.csv",
                "--state",
                "level",
                "--cost",
                "cost",
                "--max-cost",
                "1",
                "--holdout",
                "0.5",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["cost"]["policy"]["estimate"] == pytest.approx(1, abs=0.2)
    assert main(["act", "log.policy", "log.csv", "--values"]) == 0
    assert "value_1" in capsys.readouterr().out


def test_two_mixed_trees_are_both_printed(tmp_path, capsys):
    result = surefoot.fit(read(mailing(800, 2, effect=lambda x: 1.0)), "tree", max_cost=0.25, holdout=0)
    assert "at each decision:" in repr(result)
    result.policy.save(tmp_path / "a.policy")
    assert main(["rules", str(tmp_path / "a.policy")]) != 0
    assert "mixes two trees" in capsys.readouterr().err


def test_a_log_kept_on_disk_gives_the_same_policy(tmp_path):
    world = outreach()
    table = world.table(6000, 0)
    write_rows(table, {"terminal": table.pop("terminal")}, tmp_path / "log.parquet")
    logs = [
        surefoot.read(tmp_path / "log.parquet", state="level", cost="cost", memory_limit=limit)
        for limit in (None, "1MB")
    ]
    assert type(logs[0]) is not type(logs[1])
    whole, parted = (surefoot.fit(log, max_cost=1, holdout=0.3) for log in logs)
    assert world.chances(parted.policy) == pytest.approx(world.chances(whole.policy), abs=1e-4)
    assert len(parted.to_dict()["budget_curve"]) == 5
