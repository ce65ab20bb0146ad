"""Tables of rules: what is forbidden, and a user's own policy."""

import numpy as np
import pytest

from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.shifts import AS_TODAY
from surefoot.ingest.read import read
from surefoot.ingest.rule_tables import NO_RULE, read_rule_table

ROWS = {"ward": ["e", "e", "w"], "level": [1, 2, 1], "dose": [0, 5, 10], "reward": [0, 0, 0]}


def log_with(forbidden=None, state=("ward", "level")):
    return read(ROWS, state=state, action="dose", one_step=True, forbidden=forbidden)


def test_a_blank_forbids_everywhere_and_broken_rules_are_counted(file):
    path = file("Level,ward,dose / ,e,5.0 / 1,,0", "never.csv")
    log = log_with(path)
    assert log.allowed.tolist() == [[False, False, True], [True, False, True], [False, True, True]]
    assert log.rows == 3 and log.sources == (path,)
    assert log.warnings[0].startswith("2 of 3 logged rows take a forbidden action")


@pytest.mark.parametrize(
    "rules",
    [
        "level < 2 and dose > 0",
        ["2 > level and dose = 5", "Level between 0 and 1.5 and dose in (10)"],
        {"level": ["<2"], "dose": ["> 0"]},
        {"level": ["level ≤ 1"], "dose": ["5 to 10"]},
        {"when": ["(ward is E or ward = 'w') and 0.5 <= level < 2"], "dose": ["not 0"]},
    ],
)
def test_forbidden_ranges(rules):
    assert log_with(rules).allowed.tolist() == [[True, False, False], [True] * 3, [True, False, False]]


def test_a_label_that_looks_like_a_range_is_the_label():
    table = ROWS | {"ward": ["<50", "<50", "50+"]}
    log = read(table, state="ward", action="dose", one_step=True, forbidden={"<50": [10]})
    assert log.allowed.tolist() == [[True, True, True], [True, True, False]]


def test_a_range_misses_blanks_and_says_so():
    def allowed(rule):
        table = ROWS | {"level": [1, 2, None]}
        log = read(table, state="level", action="dose", one_step=True, forbidden=rule)
        return log.allowed[:, 2].tolist(), "is sometimes blank" in str(log.warnings)

    assert allowed("level < 2 and dose = 10") == ([False, True, True], True)
    assert allowed({"level": ["<2 or blank"], "dose": [10]}) == ([False, True, False], False)


def test_a_mapping_serves_one_state_column():
    assert log_with({"e": [10], "w": 0}, "ward").allowed.tolist() == [
        [True, True, False],
        [False, True, True],
    ]


def test_rules_that_match_nothing_are_pointed_out():
    log = log_with({"ward": ["e", "north"], "dose": [7, 0]})
    assert log.allowed.all()
    assert 'dose "7" is never logged' in log.warnings[0] and 'ward "north" is never logged' in log.warnings[1]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"wrad": ["e"], "dose": [0]}, 'Did you mean "ward"'),
        ({"ward": ["w"] * 3, "dose": [0, 5, 10]}, "every logged action is forbidden where ward=w, level=1"),
        ({"ward": ["w"], "dose": [None]}, "dose is blank"),
        ({"ward": ["<5"], "dose": [0]}, "ward holds labels .e, w., which have no order"),
        ({"level": ["low"], "dose": [0]}, 'level holds numbers, and "low" is not a number'),
        ("level < and dose = 0", "a value is missing after level"),
        ("(level < 2 and dose = 0", r'"\)" is missing'),
        ("level < 2", "Each rule names the action"),
        ({"e": [0]}, "with several state columns"),
    ],
)
def test_bad_prohibitions(rules, message):
    with pytest.raises(SurefootError, match=message):
        log_with(rules)


def rules_in(source):
    log = log_with()
    return read_rule_table(source, log.roles, log.states, log.actions)


def rules_met(rules, step=0, **options):
    """By the states (e, 1), (e, 2) and (w, 1)."""
    return rules.rule_for(log_with().states, np.full(3, step), **options).tolist()


@pytest.mark.parametrize(
    ("text", "met"),
    [
        ("when,dose / ward = e and level <= 1,5", [0, NO_RULE, NO_RULE]),
        ("ward,level,dose / E,>1,5 / ,,0", [1, 0, 1]),
        ("ward,level,dose / w,,5", [NO_RULE, NO_RULE, 0]),
        ("where;dose / level < 1,5;5 / otherwise;as today", [0, 1, 0]),
        ("if,dose / step >= 1,5 / ward != w,0", [1, 1, NO_RULE]),
    ],
)
def test_rules_with_conditions_cover_some_cases_and_the_first_wins(file, text, met):
    assert rules_met(rules_in(file(text))) == met


def test_a_condition_on_the_step_needs_a_stage_beyond_it():
    rules = rules_in({"when": ["step = 2"], "dose": [5]})
    assert [rules_met(rules, step)[0] for step in range(rules.n_stages)] == [NO_RULE, NO_RULE, 0, NO_RULE]


@pytest.mark.parametrize(
    ("cell", "amount"),
    [("-10%", 18), ("10% less", 18), ("+2", 22), ("-2", 18), ("2 more", 22), ("x1.5", 30), ("As today", 20)],
)
def test_an_action_may_shift_todays_amount(file, cell, amount):
    rules = rules_in(file(f"ward,dose / e,{cell} / w,5"))
    assert (rules.shifts[0](20.0), rules.shifts[1]) == (pytest.approx(amount), None)
    assert rules.probabilities.tolist() == [[0, 0, 0], [0, 1, 0]]


def test_a_sign_is_no_shift_among_negative_amounts_or_labels():
    for actions in ([-2, 0, 2], ["-2", "+2", "none"]):
        log = read(ROWS | {"dose": actions}, state="ward", action="dose", one_step=True)
        table = {"ward": ["e", "w"], "dose": ["-2", "as today"]}
        assert read_rule_table(table, log.roles, log.states, log.actions).shifts == (None, AS_TODAY)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("ward,dose / w,10 / e,0 / w,10", [1, 0, 0]),
        ("ward,dose,recommended_action,support / w,0,10,4 / e,5,0,2", [1, 0, 0]),
        ("ward,dose,probability / e,0,.2 / w,10,1 / e,5,.8 / e,0,.2", [0.2, 0.8, 0]),
        ("ward,0,5,10 / w,,,1 / e,.33,.33,.33", [1 / 3] * 3),
        ("ward,p_10,p_5 / w,1,0 / e,0,1", [0, 1, 0]),
    ],
)
def test_forms_of_a_policy(file, text, first):
    rules = rules_in(file(text))
    assert (rules.n_stages, rules_met(rules)) == (1, [0, 0, 1])
    assert rules.probabilities.tolist() == [pytest.approx(first), [0, 0, 1]]


def test_rules_by_step_alone():
    rules = rules_in({"step": [1, 0], "dose": [5, 0]})
    assert [rules_met(rules, step)[0] for step in range(rules.n_stages)] == [0, 1, NO_RULE]
    assert rules_met(rules, 7, hold_last=True) == [1, 1, 1]
    assert rules.probabilities.tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ward,dose / e,0 / w,0 / e,5", 'rows 2 and 4: dose is "0" and "5" for the same case'),
        ("ward,dose,probability / e,0,.5 / e,5,.4", "row 2: the probabilities for ward=e sum to 0.9"),
        ("ward,0,5 / e,1.5,-.5", "is not a probability"),
        ("ward,0,7 / e,.5,.5", "sum to 0.5, not 1. The log's actions are: 0, 5, 10"),
        ("ward,dose / e,7", 'row 2: dose "7" is never logged'),
        ("ward,levle,dose / e,1,5", 'Did you mean "level"'),
        ("when,dose / level > 0,5 / level > 1 and ward = e,0", "rows 2 and 3: the first rule that fits"),
        ("when,dose / levle > 0,5", 'row 2: when "levle > 0" cannot be read.*Did you mean "level"'),
        ("ward,dose,probability / e,+2,1", "cannot have a probability"),
        ("ward,choice / e,5", 'needs a column "dose" or "recommended_action"'),
    ],
)
def test_bad_policies(file, text, message):
    with pytest.raises(SurefootError, match=message):
        rules_in(file(text))
