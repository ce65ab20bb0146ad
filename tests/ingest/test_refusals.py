"""Bad input gets a message that names the file, the row, the column and the way out."""

import numpy as np
import pytest

from surefoot.core.validation import SurefootError
from surefoot.ingest.read import read

HEAD = "episode,time,state,action,reward"
GOOD = f"{HEAD} / 1,0,x,A,1"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            f"{GOOD} / 2,0,x,A,1 / 1,0,y,B,1",
            {},
            'visits.csv, rows 2 and 4: episode "1" has two rows at time "0"',
        ),
        (
            f"{HEAD},terminal / 1,1,x,A,1,0 / 1,0,x,A,1,1",
            {},
            "rows 2 and 3: the episode goes on after terminal",
        ),
        (f"{HEAD},terminal / 1,0,x,A,1,2", {}, 'row 2: terminal "2" is not a flag'),
        (f"{HEAD},next_state / 1,0,x,A,1,y / 1,1,z,A,1,x", {}, 'rows 2 and 3: next_state is "y", but'),
        (f"{GOOD} / 1,1,x,A,n/a", {}, 'visits.csv, row 3: reward "n/a" is not a number'),
        (f"Title /  / {GOOD} /  / ,,,, / 1,1,x,A,", {}, "visits.csv, row 7: reward is blank"),
        (
            f"{GOOD} / 2,0,x,A,inf / 1,1,x,A,nan / 1,2,x,A,",
            {},
            'row 3: reward "inf" is not a number (the first of 3 such rows). '
            "Mend them, or pass --missing-reward zero",
        ),
        (f"{GOOD} / 1,1,x,A,lots", {"missing_reward": "zero"}, 'row 3: reward "lots" is not a number'),
        (f"{GOOD} / 1,1,x,,1", {}, "row 3: action is blank"),
        (f"{GOOD} / ,1,x,A,1", {}, "row 3: episode is blank"),
        (f"{GOOD} / 1,,x,A,1", {}, "row 3: time is blank"),
        (f"{GOOD} / 1,1,x,A,1 / 1,soon,x,A,1", {}, 'row 4: time "soon" is not a number'),
        (f"{HEAD} / 1,0,inf,A,1", {}, 'row 2: state "inf" is not finite'),
        *(
            (
                f"{HEAD},p / 1,0,x,A,1,.5 / 1,1,x,A,1,{p}",
                {"propensity": "p"},
                f'row 3: p "{p}" is not a probability',
            )
            for p in (0, -0.69, 50)
        ),
        (f"{HEAD},p / 1,0,x,A,1,1 / 2,0,x,B,1,1", {"propensity": "p"}, "rows 2 and 3: p is always 1"),
        (f"{GOOD} / 1,1,x,A", {}, "row 3: the header on row 1 has 5 cells, but this row has 4"),
        (f"{GOOD} / 1,1,x,A,1,000", {}, "row 3: the header on row 1 has 5 cells, but this row has 6"),
        (f'{GOOD} / 1,1,"x,A,1 / 1,2,x,A,1', {}, "row 3: the header on row 1 has 5 cells"),
        (f"{HEAD},reward / 1,0,x,A,1,2", {}, 'has 2 columns named "reward"'),
        (HEAD, {}, "visits.csv has no rows"),
        ("", {}, "visits.csv is empty"),
        (
            "state,action,reward / x,A,1",
            {},
            "--episode; or pass --one-step if each row stands alone, or --one-tr",
        ),
        (
            "who,dose,gain / 1,A,1",
            {"action": "dose"},
            "visits.csv --action dose --episode COLUMN --time COLUMN --state",
        ),
        (GOOD, {"state": "reward", "reward": "reward"}, '"reward" is given as both --state and --reward'),
        (GOOD, {"state": ["state", "action"]}, '"action" is given as both --state and --action'),
        (GOOD, {"state": ["state", "episode"]}, "An id never recurs"),
        (GOOD, {"state": ["state", "state"]}, "twice in --state"),
        (GOOD, {"state": [f"x{n}" for n in range(2001)]}, "the limit is 2,000"),
        (GOOD, {"one_step": True, "one_trajectory": True}, "contradict"),
        (GOOD, {"reward_on_next_row": True}, "needs episodes of two rows or more"),
        (GOOD, {"missing_reward": "drop"}, "--missing-reward must be one of error, zero"),
        (GOOD, {"last_row": "over"}, "--last-row must be one of"),
    ],
)
def test_message(file, text, options, message):
    with pytest.raises(SurefootError) as caught:
        read(file(text), **options)
    assert message in caught.value.for_command


@pytest.mark.parametrize(
    "role", ["episode", "time", "state", "action", "reward", "terminal", "propensity", "next_state"]
)
def test_a_misspelt_column_gets_the_nearest_name(role):
    with pytest.raises(SurefootError, match=f'no column "patinet" for `{role}`. Did you mean "patient"'):
        read({"patient": [1], "state": [1], "action": [1], "reward": [1]}, **{role: "patinet"})


def test_missing_rewards_may_count_as_zero_and_no_row_is_lost(file):
    log = read(file(f"{GOOD} / 1,1,x,A, / 1,2,x,A,NA / 1,3,x,A,-inf"), missing_reward="zero")
    assert log.reward.tolist() == [1, 0, 0, 0]
    assert log.warnings == ("reward is missing or infinite on 3 rows, which count as 0.",)


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("action", [f"a{n}" for n in range(1001)], "1,001 different labels, and the limit is 1,000"),
        ("state", [f"id{n}" for n in range(1001)], "1,001 different labels in 1,001 rows"),
        ("state", [[1, 2]] * 1001, 'column "state" holds lists'),
        ("episode", np.zeros(1_000_001, dtype=np.int8), "the limit is 1,000,000 steps"),
    ],
)
def test_limits(role, cells, message):
    zeros = np.zeros(len(cells), dtype=np.int8)
    with pytest.raises(SurefootError, match=message):
        read(dict.fromkeys(("episode", "state", "action", "reward"), zeros) | {role: cells})


def test_sources_that_are_no_table(file, tmp_path):
    file(GOOD)
    for source, message in [
        (tmp_path / "visit.csv", 'no such file. Did you mean "visits.csv"'),
        (file(GOOD, "a.parquet"), "a.parquet cannot be read"),
        (file(GOOD, "a.xlsx"), "a.xlsx cannot be read"),
        (file('{"state": 1} / {"sta', "a.jsonl"), "a.jsonl cannot be read"),
        (tmp_path / "a.*", "several formats"),
        (3, "but got int"),
        ({"episode": [1], "state": [1, 2], "action": [1], "reward": [1]}, 'column "state" has 2 rows'),
    ]:
        with pytest.raises(SurefootError, match=message):
            read(source)
