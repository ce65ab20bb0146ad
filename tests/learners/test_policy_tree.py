import numpy as np
import pytest

import surefoot
from surefoot.cli.app import app
from surefoot.data.schema import Column
from surefoot.learners import policy_tree
from surefoot.policy.tree_nodes import Branch, Leaf, essential, leaf_numbers, simplified
from surefoot.policy.tree_nodes import Test as Question
from tests.customers import customers, decisions, read_decisions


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


def test_no_rule_rests_on_fewer_rows_than_asked(monkeypatch):
    monkeypatch.setattr(policy_tree, "MAX_ROWS", 400)
    log = read_decisions(
        decisions(2000, lambda table: np.where(table["income"] > np.quantile(table["income"], 0.8), "B", "A"))
    )
    sizes = []
    for least in (None, 600):
        tree = surefoot.fit(log, "tree", min_leaf=least, holdout=0, function_class="linear").policy
        sizes.append(np.bincount(leaf_numbers(tree.root, tree.columns, log.states.values[log.state])).min())
    assert sizes[0] < 600 <= sizes[1]


def test_a_tree_asks_about_the_step_where_that_matters(tmp_path):
    random, month = np.random.default_rng(0), np.tile([1, 2, 3], 400)
    action = random.choice(["sow", "reap"], 1200)
    table = {"episode": np.repeat(range(400), 3), "month": month, "state": random.normal(size=1200)}
    log = surefoot.read(
        table | {"action": action, "reward": 1.0 * ((action == "reap") == (month == 3))}, time="month"
    )
    surefoot.fit(log, "tree", stages="separate", holdout=0).policy.save(tmp_path / "p")
    tree = surefoot.load(tmp_path / "p")
    assert tree.text() == "if month <= 2:\n    action = sow\nelse:\n    action = reap"
    assert tree.act({"state": [0, 0, 0], "month": [2, 3, 9]}).tolist() == ["sow", "reap", "reap"]


def test_a_question_that_changes_nothing_is_dropped():
    columns, (first, second) = (Column("x"),), (Leaf((0, 1)), Leaf((1, 0)))
    inner = Branch(Question(0, 30), first, second)
    assert simplified(Branch(Question(0, 50), inner, second), columns, lambda leaf, _: leaf) == inner
    # Blanks go one way at the top and the other way below, so both questions count.
    needed = Branch(Question(0, 50), Branch(Question(0, 30, True), first, second), second)
    assert simplified(needed, columns, lambda leaf, _: leaf).test == Question(0, 50)
    path = ((Question(0, 50), True), (Question(0, 30), True))
    assert essential(path, columns) == path[1:]


def test_the_command_prints_rules_and_sql(tmp_path, capsys):
    log, path = read_decisions(decisions(1000)), tmp_path / "p"
    (policy := surefoot.fit(log, "tree").policy).save(path)
    app(["rules", str(path), "--sql"], result_action="return_value")
    assert capsys.readouterr().out == policy.sql() + "\n"
    surefoot.fit(log).policy.save(path)
    with pytest.raises(surefoot.SurefootError, match="is not a tree"):
        app(["rules", str(path)], result_action="return_value")
