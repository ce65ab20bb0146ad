"""Explanations of policies whose rules are known."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.explain.changes import Explanation, changes_of
from surefoot.explain.profiles import bands_of, overlap_histogram
from surefoot.policy import PolicyTable

RANDOM = np.random.default_rng(0)
ROWS = 3000
AGE, INCOME, NOISE = RANDOM.uniform(20, 80, ROWS), RANDOM.uniform(0, 1e5, ROWS), RANDOM.normal(size=ROWS)
TOSS = RANDOM.choice(["a", "b"], ROWS)


def read(action, **columns):
    table = columns | {"action": action, "reward": np.zeros(len(action))}
    return surefoot.read(table, state=list(columns), one_step=True)


def following(log, rule):
    """The policy that takes the action numbered `rule(*columns)`."""
    return PolicyTable.certain(rule(*log.states.values.T).astype(int)[None], len(log.actions))


def test_a_rule_is_recovered_in_round_numbers_with_the_columns_that_it_uses():
    idle = {f"idle{number}": RANDOM.normal(size=ROWS) for number in range(30)}
    log = read(TOSS, **idle, age=AGE, echo=AGE + 8 * NOISE, income=INCOME)
    changes = changes_of(log, following(log, lambda *each: (each[-3] > 50) & (each[-1] <= 70_000)))
    [treated] = [rule for rule in changes.rules if rule.advised == "b"]
    assert set(treated.state.split(", and ")) == {"age > 50", "income ≤ 70000"}
    assert changes.fidelity > 0.99
    assert [column.column for column in changes.columns] == ["age", "income"]
    assert treated.share == pytest.approx(0.35, abs=0.02)


def test_fidelity_is_the_share_of_the_advice_that_the_rules_give():
    log = read(TOSS, age=AGE, noise=NOISE)
    scattered = lambda age, noise: (age > 50) ^ (noise * 1e6 % 1 < 0.1)  # noqa: E731
    changes = changes_of(log, following(log, scattered))
    assert len(changes.rules) == 2
    assert changes.fidelity == pytest.approx(0.9, abs=0.02)


def test_columns_that_matter_only_together_share_the_credit():
    log = read(TOSS, x=1.0 * (AGE > 50), noise=NOISE, y=1.0 * (INCOME > 5e4))
    columns = changes_of(log, following(log, lambda x, noise, y: x != y)).columns
    assert {each.column: each.share for each in columns} == pytest.approx({"x": 0.5, "y": 0.5}, abs=0.02)


def test_a_rule_that_the_tree_meets_twice_is_told_once():
    log = read(RANDOM.choice(list("abc"), ROWS), x=1.0 * (AGE > 50), y=1.0 * (INCOME > 15_000))
    rules = changes_of(log, following(log, lambda x, y: y * (1 + x))).rules
    assert [rule.advised for rule in rules if rule.state == "y is 0"] == ["a"]


def test_a_rare_action_gets_its_rule():
    log = read(TOSS, noise=NOISE, age=AGE)
    rules = changes_of(log, following(log, lambda noise, age: age > 79.6)).rules
    assert [(rule.state[:10], rule.advised) for rule in rules] == [("age ≤ 79.6", "a"), ("age > 79.6", "b")]


def test_a_coin_toss_has_no_usual_action_and_is_a_change_either_way():
    log = read(TOSS, old=1.0 * (AGE > 50))
    for action in (0, 1):
        changes = changes_of(log, following(log, lambda old, action=action: action + 0 * old))
        assert [change.usual for change in changes.largest] == [None, None]
        assert changes.share == pytest.approx(np.mean("ab"[action] != TOSS))


def test_a_policy_that_mixes_as_practice_does_changes_nothing():
    log = read(np.array(["a", "a", "a", "b"] * 50), same=np.zeros(200))
    assert changes_of(log, PolicyTable(np.zeros((1, 1), dtype=int), np.array([[0.75, 0.25]]))).share == 0


def test_the_finding_is_where_practice_does_not_already_follow_the_rule():
    log = read(np.where(AGE > 40, "b", TOSS), age=AGE, noise=NOISE)
    changes = changes_of(log, following(log, lambda age, noise: 1 + 0 * age))
    assert [rule.state for rule in changes.rules] == [""]
    assert max(changes.finding, key=lambda change: change.rows).state == "age ≤ 40"


def test_states_are_listed_where_no_few_rules_fit():
    log = read(TOSS, code=RANDOM.integers(0, 60, ROWS))
    changes = changes_of(log, following(log, lambda code: code % 2))
    assert (changes.finding_unit, changes.finding[0].state[:5]) == ("state", "code=")


def test_a_rule_may_depend_on_the_step():
    table = {"who": np.arange(ROWS) // 4, "week": 1 + np.arange(ROWS) % 4, "state": 1 * (AGE > 50)}
    log = surefoot.read(table | {"action": TOSS, "reward": NOISE}, episode="who", time="week")
    explanation = Explanation(log, PolicyTable.certain(np.array([[1, 1], [1, 1], [0, 0]]), 2))
    early, late = explanation.changes.rules
    assert (early.state, early.advised, early.share, late.state) == (
        "week ≤ 2",
        "b",
        0.5,
        "week > 2",
    )
    assert explanation.finding.where(early).tolist() == [[True, True], [True, True], [False, False]]


def test_amounts_are_told_by_their_means_and_by_where_they_move():
    dose = (AGE // 10).astype(int) + RANDOM.integers(0, 3, ROWS)
    log = read(dose, age=AGE, income=INCOME)
    changes = changes_of(log, following(log, lambda age, income: (age // 10 - 1 - (income > 5e4)).clip(0)))
    moves = {each.state: each.amounts["advised"] - each.amounts["logged"] for each in changes.finding}
    assert moves == pytest.approx({"income ≤ 50000": 0, "income > 50000": -1}, abs=0.1)
    assert changes.columns[0].column == "age"


def test_blanks_are_said_to_be_where_they_go():
    log = read(TOSS, age=np.where(NOISE > 1, np.nan, AGE))
    changes = changes_of(log, following(log, lambda age: ~(age <= 50)))
    assert [rule.state for rule in changes.rules] == ["age ≤ 50", "age > 50 (or blank)"]


def test_a_label_that_few_ids_have_is_not_named_even_by_its_complement():
    ward = np.where(np.arange(ROWS) < 600, "secret", np.where(AGE > 50, "east", "west"))
    table = {"episode": np.maximum(np.arange(ROWS), 599), "ward": ward, "action": TOSS, "reward": NOISE}
    log = surefoot.read(table, state="ward", one_step=True)
    policy = following(log, lambda ward: ward == 1)
    assert "secret" in repr(changes_of(log, policy))
    explanation = Explanation(log, policy, min_ids=10)
    assert "secret" not in repr([explanation.changes, bands_of(explanation.decisions, 0, 10)])


@pytest.mark.parametrize("age", [AGE, 1.0 * (AGE > 60) * 70], ids=["measured", "discrete"])
def test_overlap_shows_the_share_of_advice_that_was_never_tried(age):
    log = read(np.where((AGE <= 60) & (NOISE > -0.6), "b", "a"), age=age)
    shares = overlap_histogram(Explanation(log, following(log, lambda age: 1 + 0 * age)))
    assert shares == pytest.approx([1 / 3, 0, 0, 0, 2 / 3], abs=0.04)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 400), st.integers(1, 9), st.sampled_from([1e-8, 1.0, 1e30]))
def test_rules_divide_any_log_and_have_distinct_names(seed, rows, actions, scale):
    random = np.random.default_rng(seed)
    number = np.where(random.random(rows) < 0.2, np.nan, scale * random.normal(size=rows).round(seed % 3))
    number[0] = 0
    log = read(random.integers(0, actions, rows), number=number, word=random.choice(list("pqrs"), rows))
    advice = lambda number, word: ((number > 0) + 2 * word) % len(log.actions)  # noqa: E731
    explanation = Explanation(log, following(log, advice))
    changes = explanation.changes
    assert sum(rule.share for rule in changes.rules) == pytest.approx(1)
    assert sum(rule.rows for rule in changes.rules) == pytest.approx(changes.share * rows)
    assert not re.search(r"\bnan\b", repr(changes))
    for named in (
        [rule.state for rule in changes.rules],
        [b.name for b in bands_of(explanation.decisions, 0, 1)],
    ):
        assert len(set(named)) == len(named)
