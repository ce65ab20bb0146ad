import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.cli.app import app
from tests.customers import customers, decisions, read_decisions


def by_sql(policy, rows):
    query = f"SELECT {policy.sql()} FROM customers"
    with sqlite3.connect(":memory:") as lite, duckdb.connect() as duck:
        rows.to_sql("customers", lite)
        duck.register("customers", rows)
        first, second = ([row[0] for row in engine.execute(query).fetchall()] for engine in (lite, duck))
    assert first == second
    return first


def test_a_plain_rule_comes_back_as_one_round_question():
    result = surefoot.fit(read_decisions(decisions(6000)), "tree")
    assert result.policy.text() == "if income <= 50000:\n    action = A\nelse:\n    action = B"
    assert "if income <= 50000:" in repr(result)
    assert result.judgement.value.low <= 1 <= result.judgement.value.high


def test_it_looks_past_a_first_question_that_gains_nothing():
    def best(table):
        return np.where((table["income"] > 60_000) & table["member"], "B", "A")

    policy, rows = (
        surefoot.fit(read_decisions(decisions(6000, best)), "tree", depth=2).policy,
        customers(500, 1),
    )
    assert np.mean(policy.act(rows) == best(rows)) > 0.98


def test_the_tree_is_judged_and_not_the_fit_behind_it():
    def best(table):
        return np.where(table["income"] // 12_500 % 2 == 1, "B", "A")

    result, rows = surefoot.fit(read_decisions(decisions(6000, best)), "tree", depth=1), customers(20_000, 1)
    assert result.judgement.value.low <= np.mean(result.policy.act(rows) == best(rows))
    assert result.judgement.value.high < 0.8


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 10_000), st.booleans())
def test_sql_gives_the_same_actions(seed, forbidding):
    rng, table = np.random.default_rng(seed), customers(1500)
    table.loc[rng.random(1500) < 0.15, "region"] = None
    signs = [
        table["age"].isna(),
        table["age"] > 50,
        table["region"].isna(),
        table["region"] == "o'er the sea",
    ]
    worth = np.column_stack([*signs, table["member"], table["income"] > 30_000]) @ rng.normal(size=(6, 3))
    action = rng.integers(3, size=1500)
    table["action"], table["reward"] = np.array(["A", "B", "C's"])[action], worth[np.arange(1500), action]
    bans = pd.DataFrame({"region": ["north", "south"], "member": [True, None], "action": ["A", "B"]})
    if forbidding:
        north = (table["region"] == "north") & table["member"] & (action == 0)
        table = table[~north & ~((table["region"] == "south") & (action == 1))]
    log = read_decisions(table, forbidden=bans if forbidding else None)
    policy, rows = surefoot.fit(log, "tree", depth=4, holdout=0).policy, customers(400, 1)
    rows.loc[:40, "region"], rows.loc[41:60, "region"], rows.loc[61:70, "region"] = None, "moon", ""
    advised = policy.act(rows)
    assert by_sql(policy, rows) == list(advised)
    assert not forbidding or "B" not in advised[rows["region"] == "south"]


def test_the_command_prints_rules_and_sql(tmp_path, capsys):
    log, path = read_decisions(decisions(1000)), tmp_path / "p"
    (policy := surefoot.fit(log, "tree").policy).save(path)
    app(["rules", str(path), "--sql"], result_action="return_value")
    assert capsys.readouterr().out == policy.sql() + "\n"
    surefoot.fit(log).policy.save(path)
    with pytest.raises(surefoot.SurefootError, match="is not a tree"):
        app(["rules", str(path)], result_action="return_value")
