"""Tables of rules: what is forbidden, and a user's own policy."""

import pytest

from surefoot.core.validation import SurefootError
from surefoot.ingest.read import read
from surefoot.ingest.rule_tables import read_rule_table

ROWS = {"ward": ["e", "e", "w"], "level": [1, 2, 1], "dose": [0, 5, 10], "reward": [0, 0, 0]}


def log_with(forbidden=None, state=("ward", "level")):
    return read(ROWS, state=state, action="dose", one_step=True, forbidden=forbidden)


def test_a_blank_forbids_everywhere_and_broken_rules_are_counted(file):
    path = file("Level,ward,dose / ,e,5.0 / 1,,0", "never.csv")
    log = log_with(path)
    assert log.allowed.tolist() == [[False, False, True], [True, False, True], [False, True, True]]
    assert log.rows == 3 and log.sources == (path,)
    assert log.warnings[0].startswith("2 of 3 logged rows take a forbidden action")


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
        ({"e": [0]}, "with several state columns"),
    ],
)
def test_bad_prohibitions(rules, message):
    with pytest.raises(SurefootError, match=message):
        log_with(rules)


def rules_in(source):
    log = log_with()
    return read_rule_table(source, log.roles, log.states.columns, log.actions)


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
    assert rules.step is None
    assert rules.states.find(log_with().states).tolist() == [0, 0, 1]
    assert rules.probabilities.tolist() == [pytest.approx(first), [0, 0, 1]]


def test_rules_by_step_alone():
    rules = rules_in({"step": [1, 0], "dose": [5, 0]})
    assert (rules.states.names, rules.step.tolist()) == ((), [0, 1])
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
        ("ward,choice / e,5", 'needs a column "dose" or "recommended_action"'),
    ],
)
def test_bad_policies(file, text, message):
    with pytest.raises(SurefootError, match=message):
        rules_in(file(text))
