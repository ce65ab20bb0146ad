"""Notes, and how an error names an option."""

import pickle

import pytest

import surefoot
from surefoot import SurefootError
from surefoot.core.notes import Note, merge_notes, warnings_in


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("--reward-range must be", "reward_range must be"),
        ("leave it out of --state.", "leave it out of `state`."),
        ("pass --one-step, or --holdout=0", "pass one_step=True, or holdout=0"),
        ('pass --last-row=cut-off or --decimal ","', 'pass last_row="cut-off" or decimal=","'),
        ('a --b.csv, row 2: x--y "a --gamma" is odd', 'a --b.csv, row 2: x--y "a --gamma" is odd'),
    ],
)
def test_an_option_is_spelled_for_where_it_is_read(written, in_python):
    error = pickle.loads(pickle.dumps(SurefootError(written)))
    assert str(error) == in_python
    assert error.for_command == written.replace("=", " ")


def test_a_bad_keyword_is_named_as_a_keyword():
    """Case 62."""
    with pytest.raises(SurefootError, match=r"^gamma must") as caught:
        surefoot.fit({"episode": [1, 2], "state": [0, 0], "action": [0, 1], "reward": [0, 1]}, gamma=2)
    assert caught.value.options == ("gamma",) and caught.value.for_command.startswith("--gamma must")


def test_notes_merge_by_code_and_subject():
    notes = [
        Note.warning("blank", "x has {#} blanks.", 600, subject="x"),
        Note.warning("blank", "y has {#} blanks.", 1, subject="y"),
        Note.warning("blank", "Other words: {#}.", 700, subject="x", withdraws_claim=True),
        Note.assumption("order", "Rows are in order."),
    ]
    merged = merge_notes(notes)
    assert warnings_in(merged) == ["x has 1,300 blanks.", "y has 1 blanks."]
    assert [note.withdraws_claim for note in merged] == [True, False, False]


def test_a_report_withholds_only_the_warnings_that_quote_cells(tmp_path):
    """Case 62."""
    rows = range(200)
    table = {
        "ward": ["East", "east"] * 100,
        "action": [row // 2 % 2 for row in rows],
        "reward": [None, 1] * 100,
    }
    log = surefoot.read(table, state="ward", one_step=True, missing_reward="zero")
    log = log.noted(Note.warning("named", 'The column "ward" is odd.'))
    surefoot.fit(log).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "is odd." in page and "missing or infinite" in page and "which count as different" not in page
