"""The same data gives the same log, however it was saved."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from surefoot.core.validation import SurefootError
from surefoot.data.schema import Column
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.read import read

STATE = ["ward", "level", "smoker", "code", "card"]
TABLE = {
    "episode": ["p2", "p1", "p1"],
    "time": [date(2026, 1, 13), date(2026, 2, 1), date(2026, 1, 30)],
    "ward": ["Süd", None, "east"],
    "level": [0.1, 2.0, None],
    "smoker": [True, False, None],
    "code": ["007", "7", "007"],
    "card": [2**60 + 1, None, 2**60],
    "action": [3, 0, 2],
    "reward": [-1.5, 1234.5, 0.0],
    "terminal": [False, True, False],
}


def saved(method, name):
    def save(frame, folder):
        getattr(frame, method)(folder / name)
        return folder / name

    return save


def in_parts(frame, folder):
    frame[:1].write_csv(folder / "part[1].csv")
    frame[1:].select(reversed(frame.columns)).write_csv(folder / "part[2].csv", separator=";")
    return folder / "part*.csv"


def partitioned(frame, folder):
    frame.write_parquet(folder / "log", partition_by="episode")
    return folder / "log"


FORMS = {
    "csv": saved("write_csv", "it's [1].csv"),
    "parquet": saved("write_parquet", "a.parquet"),
    "jsonl": saved("write_ndjson", "a.jsonl"),
    "glob": in_parts,
    "folder": partitioned,
    "polars": lambda frame, _: frame,
    "lazy": lambda frame, _: frame.lazy(),
    "float32": lambda frame, _: frame.cast({"level": pl.Float32, "action": pl.UInt8, "ward": pl.Categorical}),
    "arrow": lambda frame, _: pa.table(TABLE),
    "pandas": lambda frame, _: pd.DataFrame(TABLE | {"card": pd.array(TABLE["card"])}).set_index("episode"),
    "pandas on arrow": lambda frame, _: frame.to_pandas(use_pyarrow_extension_array=True),
    "records": lambda frame, _: frame.to_dicts(),
}


def test_cells_mean_what_they_say():
    log = read(TABLE, state=STATE)
    assert log.states.columns == (
        Column("ward", ("Süd", "east")),
        Column("level"),
        Column("smoker", ("false", "true")),
        Column("code", ("007", "7")),
        Column("card", ("1152921504606846976", "1152921504606846977")),
    )
    assert (log.actions, log.reward.tolist(), log.state.tolist()) == ((0, 2, 3), [-1.5, 0, 1234.5], [0, 1, 2])
    assert log.start_time.tolist() == [1768262400, 1769731200]
    written = as_columns(log.states)
    assert (written["ward"].tolist(), written["smoker"].tolist()) == (
        ["Süd", "east", None],
        [True, None, False],
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_log(form, tmp_path, contents):
    source = FORMS[form](pl.DataFrame(TABLE), tmp_path)
    assert contents(read(source, state=STATE)) == contents(read(TABLE, state=STATE))


CLEAN = "episode,state,action,reward,terminal / 1,1.5,é,1234.5,0 / 1,2,B,-1,1 / "
ROWS = [[1, 1.5, "é", 1234.5, False], [1, 2, "B", -1, True]]
HEADER = ["episode", "state", "action", "reward", "terminal"]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1234", "1.234"),
        SEMICOLONS.replace(";", "\t").replace("1234", "1\u202f234"),
        "sep=; / " + SEMICOLONS,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("1234.5", '"1,234.50"').replace("-1", "−1"),
        CLEAN.replace("é", "e\u0301"),
        "\ufeff" + CLEAN.replace(" / ", "\r\n"),
        "Visits, by ward /  / " + CLEAN,
        "Visits,,,, / ,,,, / " + CLEAN + ",,,, /  / ",
        ",Episode, STATE ,Action,reward,terminal / 0,1,1.50,é,1234.5,No / 1,1.0,2.0,B,-1,Yes",
    ],
)
def test_ordinary_files(file, contents, text):
    assert contents(read(file(text))) == contents(read(file(CLEAN, "clean.csv.gz")))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_are_asked_for(file, encoding):
    path = file(CLEAN, encoding=encoding)
    with pytest.raises(SurefootError, match="encoding"):
        read(path)
    assert read(path, encoding=encoding).actions == ("B", "é")


def test_workbooks(workbook, file, contents):
    path = workbook(notes=[["Read", "me"]], visits=[[], ["Visits"], HEADER, ROWS[0], [], ROWS[1]])
    with pytest.raises(SurefootError, match="has the sheets notes, visits; choose one with `sheet`"):
        read(path)
    assert (
        contents(read(path, sheet="visits")) == contents(read(path, sheet=2)) == contents(read(file(CLEAN)))
    )
    with pytest.raises(SurefootError, match='xlsx, row 6: reward "lots" is not a number'):
        read(
            workbook(
                visits=[[], ["Visits"], HEADER, ROWS[0], [], [1, 2, "B", "lots", True]], notes=[["Read me"]]
            )
        )


@pytest.mark.parametrize(
    ("row", "point", "comma"), [('1,A,"1,234"', 1234, 1.234), ("1;A;1.234", 1.234, 1234)]
)
def test_a_doubtful_mark_is_asked_about(file, row, point, comma):
    path = file(row[1].join(["state", "action", "reward"]) + " / " + row)
    with pytest.raises(SurefootError, match=r"row 2: reward .1.234. may be a decimal .* decimal="):
        read(path, one_step=True)
    assert [read(path, one_step=True, decimal=mark).reward[0] for mark in ".,"] == [point, comma]


def test_one_column_settles_the_mark_for_the_others(file):
    log = read(file("state\taction\treward / 1.234\tA\t2,5"), one_step=True)
    assert (log.states.values.tolist(), log.reward.tolist()) == ([[1234]], [2.5])


def lone(state):
    return read({"state": state, "action": [0] * len(state), "reward": [0] * len(state)}, one_step=True)


def test_doubtful_labels_are_kept_apart_and_pointed_out():
    assert "--decimal" in lone(["1,1", "1,10"]).warnings[0]
    assert 'row 3: state "?" is not a number' in lone([1, 2, 3, "?"]).warnings[0]
    assert lone(["East", "east"]).warnings == ('state has both "East" and "east", which count as different.',)


def test_na_is_a_blank_among_numbers_and_a_word_among_words():
    assert lone(["1", "NA", "", "1.0"]).state.tolist() == [0, 1, 1, 0]
    assert lone(["NA", "ZA", ""]).states.columns[0].labels == ("NA", "ZA")


@pytest.mark.parametrize(
    ("cells", "actions"),
    [
        ("3 0 2", (0, 2, 3)),
        ("1.0 0.5", (0.5, 1.0)),
        ("TRUE False", (False, True)),
        ("2 None a", ("2", "None", "a")),
    ],
)
def test_actions_are_the_logs_own_labels(file, cells, actions):
    log = read(
        file("state,action,reward" + "".join(f" / x,{cell},0" for cell in cells.split())), one_step=True
    )
    assert repr(log.actions) == repr(actions)


def test_a_late_fraction_is_not_rounded(file):
    path = file("state,action,reward / " + "x,A,1 / " * 100_000 + "x,A,0.4")
    assert read(path, one_step=True).reward[-1] == 0.4


def test_json_with_many_keys(file):
    row = {f"x{place}": place for place in range(210)} | {"action": 1, "reward": 2}
    assert read(file(json.dumps(row), "a.jsonl"), state="x209", one_step=True).states.values.tolist() == [
        [209]
    ]


def test_names_are_never_sql(file):
    name = 'a"); DROP TABLE source; --'
    path = file('"' + name.replace('"', '""') + '",action,reward / 1,A,2')
    assert read(path, state=name, one_step=True).states.names == (name,)


def test_a_row_is_placed_in_its_own_file(file, tmp_path):
    file("state,action,reward / x,A,1", "1.csv")
    file("state,action,reward / x,A,1 / x,A,?", "2.csv")
    file('{"state": 1, "action": 1, "reward": 1}', "1.jsonl")
    file('{"state": 1, "action": 1, "reward": null}', "2.jsonl")
    for pattern, place in ("*.csv", "2.csv, row 3"), ("*.jsonl", "2.jsonl, row 1"):
        with pytest.raises(SurefootError, match=f"^{place}: reward"):
            read(tmp_path / pattern, one_step=True)


def starts(times, **options):
    rows = {
        "episode": [0, 1],
        "time": times,
        "state": [0, 0],
        "action": [0, 0],
        "reward": [0, 0],
        "terminal": [1, 1],
    }
    return read(rows, **options).start_time.tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["1970-01-02", "1970-01-13 13:30"],
        ["1970-01-01T19:00:00-05:00", "1970-01-13T13:30:00Z"],
        ["2/1/1970", "13/01/1970 13:30"],
        ["1/2/70", "1/13/70 1:30:00 PM"],
        ["02.01.1970", "13.01.1970 15:30 +0200"],
        ["2-Jan-70", "Tuesday, January 13, 1970 13:30"],
        ["1970/01/02 12:00 AM", "13 Jan 1970, 13:30:00.0"],
        pd.to_datetime([86400, 1085400], unit="s", utc=True).tz_convert("Asia/Tokyo").to_series(),
    ],
)
def test_dates(times):
    assert starts(times) == [86400, 1085400]


def test_day_and_month_are_never_guessed():
    times = ["01/01/1970", "01/02/1970 00:01"]
    with pytest.raises(SurefootError, match=r"row 1: .* may have the day or the month first.* date_format="):
        starts(times)
    assert starts(times, date_format="%m/%d/%Y") == [0, 86460]


def test_nanoseconds_keep_their_order(file):
    path = file("time,state,action,reward / 1700000000000000002,x,A,2 / 1700000000000000001,x,A,1")
    assert read(path, one_trajectory=True).reward.tolist() == [1, 2]


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.text("0017.-+e_ ", max_size=4) | st.sampled_from(["NA", "nan", "9" * 17, "1e30"]),
        min_size=1,
        max_size=3,
    )
)
def test_duckdb_and_python_agree_on_what_is_a_number(file, contents, cells):
    path = file("state,action,reward" + "".join(f"\n{cell},0,0" for cell in cells))
    assert contents(read(path, one_step=True)) == contents(lone(cells))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(*[st.sampled_from([-3, 0, 0.5, 1e30, np.inf])] * 3), min_size=1, max_size=20))
def test_states_are_distinct_and_sorted_with_blanks_last(rows):
    cells = np.where(np.isinf(rows), np.nan, rows)
    table = dict(zip("abc", cells.T)) | {"action": [0] * len(rows), "reward": [0] * len(rows)}
    log = read(table, state=list("abc"), one_step=True)
    assert log.state.tolist() == [sorted(set(rows)).index(row) for row in rows]
    np.testing.assert_array_equal(log.states.values[log.state], cells)


def test_reading_needs_no_frame_library_and_memory_no_database(file):
    script = f"""
import sys
from surefoot import read
read({{"state": ["x"], "action": [1], "reward": [1]}}, one_step=True)
assert "duckdb" not in sys.modules
read({str(file(CLEAN))!r})
assert not {{"pandas", "polars", "pyarrow", "numba"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
