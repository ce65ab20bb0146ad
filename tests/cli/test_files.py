"""Tables as people save them, labels that look like code, and sizes past the limits."""

import csv
import io
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot import SurefootError

FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(";1\n", ";1,0\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "a mark and Windows line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title and blank rows": lambda text: "Visits,,,,\n\n" + text.replace("\n9,", "\n,,,,\n9,"),
    "an index and loose headers": lambda text: "".join(
        f"{n},{line}" if n else f",{line.upper().replace(',', ' , ')}"
        for n, line in enumerate(text.splitlines(keepends=True))
    ),
    "yes and no": lambda text: text.replace(",1\n", ",Yes\n").replace(",0\n", ",no\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(run, fitted, form):
    Path("saved.csv").write_text(FORMS[form](Path("log.csv").read_text()), encoding="utf-8", newline="")
    assert run("fit saved.csv --json").json["policy"] == fitted["policy"]
    assert run("evaluate log.policy saved.csv --json").json["policy"] == fitted["policy"]
    advice = []
    for name in ("log", "saved"):
        run(f"act log.policy {name}.csv -o {name}.jsonl")
        advice.append(pd.read_json(f"{name}.jsonl", lines=True)[["recommended_action", "support"]])
    assert advice[0].equals(advice[1])


def read_cells(column, cells):
    table = decisions(len(cells), **{column: cells})
    return surefoot.read(table, one_step=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "-$5.00", "$0"],
        ["£1,200.50", "(£5.00)", "£ 0"],
        ["1.200,50 €", "-5,00 €", "0 €"],
        ["1200.5", "5-", "0"],
    ],
)
def test_a_reward_may_be_written_as_money(cells):
    assert read_cells("reward", cells).reward.tolist() == [1200.5, -5, 0]


@pytest.mark.parametrize("cell", ["€5", "$", "(-5)", "($1,200)"])
def test_money_in_doubt_is_refused(cell):
    with pytest.raises(SurefootError, match="reward"):
        read_cells("reward", ["$5", cell])


def test_prices_as_actions_keep_their_labels():
    assert read_cells("action", ["$5", "$10"]).actions == ("$10", "$5")


@pytest.mark.parametrize(
    "cells", [["July 1st, 2026", "1 Oct 2026"], ["2026Q3", "Q4 2026"], ["2026-Q3", "Sept 30th 2026 24:00"]]
)
def test_dates_in_words_and_quarters(cells):
    days = read_cells("time", cells).start_time.astype("datetime64[s]").astype("datetime64[D]")
    assert days.astype(str).tolist() == ["2026-07-01", "2026-10-01"]


def test_a_spreadsheets_error_cell_is_a_blank_number(run):
    Path("log.csv").write_text("state,action,reward\n1,A,1\n#DIV/0!,B,0\n")
    assert surefoot.read("log.csv", one_step=True).states.columns[0].labels is None


STATE, ACTION = "[red]\x1b[2J'; DROP TABLE t; --", "=cmd|' /C calc'!A0"


@pytest.fixture
def hostile(run):
    text = Path("log.csv").read_text()
    Path("log.csv").write_text(text.replace(",x,", f",{STATE},").replace(",B,", f",{ACTION},"))


def test_labels_stay_text_in_the_terminal(run, hostile, monkeypatch):
    shown = run("fit log.csv").out + run("inspect log.csv").out + run("fit log.csv --state '\x1b[2J'").err
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown += run("act log.policy log.csv").out
    assert "[red]" in shown
    assert "\x1b" not in shown


def test_labels_stay_text_in_a_spreadsheet(run, hostile):
    run("fit log.csv")
    pd.DataFrame({"state": [STATE], "step": [0], "note": ["@SUM(1)"], "debt": ["-5"]}).to_parquet(
        "rows.parquet"
    )
    [row] = csv.DictReader(io.StringIO(run("act log.policy rows.parquet").out))
    assert (row["recommended_action"], row["note"], row["debt"]) == (f"'{ACTION}", "'@SUM(1)", "-5")
    run("collect log.csv --aim explore --budget 50 --table plan.csv")
    assert set(pd.read_csv("plan.csv")["action"]) == {"A", f"'{ACTION}"}


def test_labels_stay_text_in_sql(run, hostile):
    run("fit log.csv --method tree --function-class table")
    query = f"SELECT {run('rules log.policy --sql').out} FROM (SELECT unnest($1) AS state)"
    assert duckdb.connect().execute(query, [[STATE, "y"]]).fetchall() == [(ACTION,), ("A",)]


def decisions(rows, **columns):
    return {"state": np.zeros(rows), "action": np.arange(rows) % 2, "reward": np.ones(rows)} | columns


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"action": [f"a{n % 2000}" for n in range(120_000)]}, "Group them into fewer"),
        ({"state": np.arange(120_000).astype(str).astype(object) + "th"}, "leave it out of `state`"),
        (
            {"state": np.arange(120_000), "action": [f"a{n % 900}" for n in range(120_000)]},
            "past the limit of 100,000,000",
        ),
    ],
)
def test_sizes_past_the_limits_bring_advice(columns, advice):
    with pytest.raises(SurefootError, match=advice):
        surefoot.read(decisions(120_000, **columns), one_step=True)


@pytest.mark.parametrize(
    ("state", "warned"),
    [
        (np.arange(200) // 2 + 5000, True),
        ([f"patient {n // 2}" for n in range(200)], True),
        (np.arange(200) * 997, False),
        (np.arange(200) / 7, False),
        (np.arange(200) % 40, False),
    ],
)
def test_an_id_as_state_brings_a_warning(state, warned):
    log = surefoot.read(decisions(200, state=state, episode=np.arange(200) // 2))
    assert any("looks like an id" in warning for warning in log.warnings) == warned
