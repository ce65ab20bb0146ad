"""Rows to act on, and writing them back."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from surefoot.core.validation import SurefootError
from surefoot.data.schema import Column, Roles
from surefoot.ingest.inference_rows import read_rows
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.read import read
from surefoot.ingest.writing import write_rows

COLUMNS = (Column("level"), Column("code", ("007", "7", "x")), Column("smoker", ("false", "true")))
LEVEL = COLUMNS[:1]


def values(source, columns=COLUMNS):
    rows = read_rows(source, columns, Roles(), steps=False)
    assert rows.step is None
    return np.nan_to_num(rows.states.values[rows.state], nan=99).tolist()


def test_files_and_memory_are_coded_alike_in_the_tables_order(file):
    table = {
        "smoker": [True, False, None],
        "other": [0, 0, 0],
        "code": [7.0, "007", "new"],
        "level": [2, None, 0.5],
    }
    path = file("Smoker;other;code;level / TRUE;0;7;2 / ;;; / no;0;007;NA / ;0;new;0,5")
    assert (
        values(path) == values(table) == values(pd.DataFrame(table)) == [[2, 1, 1], [99, 0, 0], [0.5, -1, 99]]
    )


def test_one_row_arrays_and_no_rows(file):
    assert values({"level": 3, "code": "x", "smoker": 1}) == [[3, 2, 1]]
    assert values(np.array([3, 7, 0])) == values([[3, "7", False]]) == [[3, 1, 0]]
    assert values(pd.Series({"level": 3, "code": "x", "smoker": True})) == [[3, 2, 1]]
    assert (
        values(np.array([3, 7], dtype=np.float32), LEVEL)
        == values(file(",level / 0,3 / 1,7"), LEVEL)
        == [[3], [7]]
    )
    assert values({"level": []}, LEVEL) == values(file("level,code,smoker")) == []


def test_text_in_a_numeric_column_names_the_row(file):
    with pytest.raises(SurefootError, match='csv, row 3: level "high" is not a number'):
        values(file("level / 1 / high"), LEVEL)


def test_whole_numbers_come_back_as_ints():
    columns = as_columns(
        read_rows({"level": [1.0], "code": [7], "smoker": [1]}, COLUMNS, Roles(), steps=False).states
    )
    assert repr({name: cells.tolist() for name, cells in columns.items()}) == repr(
        {"level": [1], "code": ["7"], "smoker": [True]}
    )


def steps(time, logged, **rows):
    """The steps of `rows` for a policy whose log had the times `logged` in the column `time`."""
    log = read({time: logged} | dict.fromkeys(("episode", "state", "action", "reward"), (0, 0)), time=time)
    level = [0] * len(next(iter(rows.values())))
    return read_rows(rows | {"level": level}, LEVEL, log.roles, steps=True).step.tolist()


def test_steps_come_from_a_step_column_or_from_each_episodes_history():
    assert steps("hour", [8, 12], step=[3, 0]) == [3, 0]
    assert steps("hour", [8, 12], episode=["a", "b", "a"], hour=[20, 9, 7]) == [1, 0, 0]
    assert steps("day", ["2026-01-01", "2026-01-02"], episode=[1, 1], day=["2027-05-02", "2027-05-01"]) == [
        1,
        0,
    ]


def test_a_time_that_counted_steps_needs_no_history():
    assert steps("stage", [1, 2], episode=[1, 2], stage=[2, 1]) == [1, 0]
    assert steps("step", [0, 1], episode=[1, 1], step=[4, 2]) == [4, 2]


def test_a_step_column_keeps_the_meaning_it_had_in_the_log():
    assert steps("step", [1, 2], step=[1, 2]) == [0, 1]
    assert steps("step", [100, 250], episode=[1, 1], step=[900, 700]) == [1, 0]
    with pytest.raises(SurefootError, match='step "0" is not a whole number from 1 up'):
        steps("step", [1, 2], step=[0])
    with pytest.raises(SurefootError, match='needs each episode\'s rows so far, with "episode" and "step"'):
        steps("step", [100, 250], step=[900])


def test_steps_that_cannot_be_known_are_asked_for():
    with pytest.raises(SurefootError, match='needs a column "step" that counts from 0'):
        steps("hour", [8, 12], hour=[8])
    with pytest.raises(SurefootError, match=r'step "0\.5" is not a whole number'):
        steps("hour", [8, 12], step=[0.5])


ADDED = {"advice": np.array(["=1+1", "-2"], dtype=object), "support": np.array([3, -1])}


def test_written_rows_keep_every_cell_and_disarm_added_formulas(file, capsys):
    write_rows(file('Title / id,"a.b ""c""",Support / 007,1.50,=A1 /  / #7,"x,y",'), ADDED, None, [])
    assert capsys.readouterr().out.splitlines() == [
        'id,"a.b ""c""",Support_previous,advice,support',
        "007,1.50,=A1,'=1+1,3",
        '"#7","x,y",,-2,-1',
    ]


def test_a_workbooks_cells_come_back_as_they_were(workbook, capsys):
    """Case 56."""
    rows = [["note", "=f()", "code"], ["n/a", 1.5, "007"], ["NA", "n/a", "null"]]
    write_rows(workbook(rows=rows), {"advice": [1, 2]}, None, [])
    assert capsys.readouterr().out.splitlines() == [
        "note,'=f(),code,advice",
        "n/a,1.5,007,1",
        "NA,n/a,null,2",
    ]


def test_semicolons_stay_semicolons(file, tmp_path):
    write_rows(file("a;b / 1,5;x"), {"dose": [0.5]}, tmp_path / "out.csv", [])
    assert (tmp_path / "out.csv").read_text() == "a;b;dose\n1,5;x;0,5\n"


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx", "dict", "pandas", "polars"])
def test_typed_outputs(file, workbook, tmp_path, kind, suffix):
    table = {"id": ["007", "7"], "n": [1, 2], "x": [0.5, None]}
    source = {
        "csv": file("id,n,x / 007,1,0.5 / 7,2,"),
        "jsonl": file(" / ".join(map(json.dumps, pl.DataFrame(table).to_dicts())), "in.jsonl"),
        "xlsx": workbook(rows=[list(table), *zip(*table.values())]),
        "dict": table,
        "pandas": pd.DataFrame(table),
        "polars": pl.DataFrame(table),
    }[kind]
    write_rows(source, ADDED, tmp_path / f"out.{suffix}", [])
    written = (pl.read_parquet if suffix == "parquet" else pl.read_ndjson)(tmp_path / f"out.{suffix}")
    assert repr(written.to_dict(as_series=False)) == repr(
        table | {"advice": ["=1+1", "-2"], "support": [3, -1]}
    )


def test_a_large_file_keeps_its_order(tmp_path):
    rows = np.arange(300_000)
    pl.DataFrame({"n": rows}).write_parquet(tmp_path / "in.parquet", row_group_size=10_000)
    write_rows(tmp_path / "in.parquet", {"same": rows}, tmp_path / "out.tsv", [])
    written = pl.read_csv(tmp_path / "out.tsv", separator="\t")
    assert written["n"].to_list() == written["same"].to_list() == rows.tolist()


def test_no_input_is_overwritten_and_no_format_guessed(file, tmp_path):
    path = file("a / 1 / 2")
    for output, message in (path, "is an input"), (tmp_path / "out.xlsx", "must end in .csv"):
        with pytest.raises(SurefootError, match=message):
            write_rows(path, ADDED, output, [])
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]
